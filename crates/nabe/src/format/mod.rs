//! Model and index files: their [`layout`], and the frozen structs of the [`body`] inside it.

mod appending;
mod body;
mod convert;
mod layout;
mod reading;
mod watch;
mod writing;

pub(crate) use reading::{Opened, check_intact};
pub(crate) use watch::{Source, watching};
pub(crate) use writing::Contents;

use crate::error::ensure_valid;
use crate::models::ModelState;
use crate::search::vectors::VectorSet;
use crate::{Error, Result};
use layout::Content;

impl Contents {
    pub fn of_model(header: String, state: &ModelState) -> Result<Self> {
        Self::new::<body::Body, _>(Content::Model, header, state)
    }

    pub fn of_index(header: String, set: &VectorSet) -> Result<Self> {
        Self::new::<body::VectorSet, _>(Content::Index, header, set)
    }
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
