//! The files that make up one table, opened one after another.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use nabe::Warning;

use crate::block::Source;
use crate::error::At;
use crate::formats::{self, catch_panic, labels};
use crate::{Cause, Options, Place, Result};

#[derive(Default)]
pub struct Parts {
    root: PathBuf,
    /// The files that are not yet opened.
    files: VecDeque<PathBuf>,
    /// The labels of the remaining files' rows, where one file has those of several parts.
    labels: Option<std::vec::IntoIter<String>>,
    notes: Vec<Warning>,
    /// The bytes of all the files, if that is known, and those read so far.
    pub size: Option<u64>,
    pub consumed: Arc<AtomicU64>,
}

impl Parts {
    pub fn find(root: &Path, options: &Options) -> Result<Self> {
        let (files, notes) = formats::parts(root, options)?;
        let sizes = files.iter().map(|file| file.metadata().ok().filter(|file| file.is_file()));
        let size = sizes.map(|file| Some(file?.len())).sum();
        let mut parts =
            Self { root: root.to_owned(), files: files.into(), notes, size, ..Self::default() };
        if let Some(path) = options.labels.as_ref().filter(|_| parts.files.len() > 1) {
            let all = labels::fitted(labels::read(path, options)?, parts.count_rows(options)?);
            parts.labels = Some(all.at(&Place::of(root))?.into_iter());
        }
        Ok(parts)
    }

    /// Opens the next file. One with nothing in it, as Spark writes for an empty partition, is
    /// passed over.
    pub fn open_next(&mut self, options: &Options) -> Result<Option<(Place, Source)>> {
        while let Some(path) = self.files.pop_front() {
            if let Some(source) = self.open(&path, options, &self.consumed)? {
                let whole = Place::of(&self.root);
                let mut source = labels::attach(source, options, &whole, self.labels.as_mut())?;
                source.notes.append(&mut self.notes);
                return Ok(Some((Place::of(&path), source)));
            }
        }
        Ok(None)
    }

    /// The files that are still to come, opened for a look ahead and without any labels.
    pub fn preview(&self, options: &Options) -> impl Iterator<Item = Result<(Place, Source)>> {
        self.files.iter().filter_map(move |path| {
            let source = self.open(path, options, &Arc::default()).transpose()?;
            Some(source.map(|source| (Place::of(path), source)))
        })
    }

    fn open(
        &self,
        path: &Path,
        options: &Options,
        read: &Arc<AtomicU64>,
    ) -> Result<Option<Source>> {
        match formats::open(path, &self.root, options, read) {
            Err(error) if path != self.root && matches!(*error.cause, Cause::Empty) => Ok(None),
            source => source.map(Some),
        }
    }

    fn count_rows(&self, options: &Options) -> Result<usize> {
        let rows = |part: Result<(Place, Source)>| {
            let (file, source) = part?;
            catch_panic(&file, || {
                source.tasks.map(|task| Ok(task?()?.places.rows())).sum::<Result<usize>>()
            })
        };
        self.preview(options).map(rows).sum()
    }
}
