//! Model and index files: the [`container`], and the frozen structs of the [`body`] inside it.

mod body;
mod container;
mod convert;
mod replace;

use std::io::Write;

pub(crate) use container::{Opened, check_intact};
pub(crate) use replace::replace;

use crate::error::ensure_valid;
use crate::models::ModelState;
use crate::search::vectors::VectorSet;
use crate::{Error, Result};
use container::Content;

pub(crate) fn write_model(header: &str, state: &ModelState, file: &mut dyn Write) -> Result<()> {
    container::write::<body::Body, _>(Content::Model, header, state, file)
}

pub(crate) fn write_index(header: &str, set: &VectorSet, file: &mut dyn Write) -> Result<()> {
    container::write::<body::VectorSet, _>(Content::Index, header, set, file)
}

impl Opened {
    pub fn model(&self) -> Result<ModelState> {
        if self.content != Content::Model {
            return Err(Error::Shape(
                "this file holds an index, not a model; open it as an Index".into(),
            ));
        }
        let mut state: ModelState = self.body::<body::Body, _>()?;
        // Some files count documents for the sparse columns too, which come before the words.
        if let Some(stats) = &mut state.stats {
            let words = state.encoder.vocabulary.len();
            stats.documents.drain(..stats.documents.len().saturating_sub(words));
        }
        ensure_valid(state.target.is_valid(), "classes")?;
        state.encoder.validate(self.size())?;
        Ok(state)
    }

    pub fn index(&self) -> Result<VectorSet> {
        if self.content != Content::Index {
            return Err(Error::Shape(
                "this file holds a model, not an index; open it with load".into(),
            ));
        }
        let set: VectorSet = self.body::<body::VectorSet, _>()?;
        ensure_valid(set.is_valid(self.size()), "segments")?;
        check_intact(self.mapping().as_deref()).map(|()| set)
    }
}
