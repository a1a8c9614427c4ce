//! Writing an index to a file, whole or by adding what has changed.

use std::io::Write;
use std::sync::Arc;

use nabe_core::error::ensure_valid;
use nabe_core::monitor::Monitor;
use nabe_core::store::{Content, Contents, Opened, Saved, check_intact, watching};
use nabe_core::writer::{Audience, Lock};
use nabe_core::{Error, Result};

use super::{State, VectorSet, stored};

/// The file that an index was last opened from or saved to.
pub(super) struct LastFile {
    saved: Saved,
    /// The file holds nothing of the vectors that this many [`State::removals`] took out.
    erased: u64,
}

impl VectorSet {
    pub fn read_from(file: Opened) -> Result<Self> {
        if file.content != Content::Index {
            return Err(Error::HoldsModel);
        }
        let state = watching(file.source.as_deref(), || {
            let state: State = file.body::<stored::VectorSet, _>()?;
            ensure_valid(state.is_valid(file.size()), "segments")?;
            check_intact(file.mapping().as_deref()).map(|()| state)
        })?;
        let is_old =
            state.parts.iter().any(|part| part.segment.ivf.is_none() && !part.segment.is_built);
        let last =
            file.source.as_ref().map(|it| Arc::new(LastFile { saved: it.saved(), erased: 0 }));
        let set = Self::with(state, (file.source, file.audience), last);
        if is_old {
            // The inverted files of format 2 have another layout, so they are built again.
            let index = |state: &mut State| {
                let whole = super::Segment::joined(&state.parts, state)?;
                let part =
                    (whole.ids.len() > 0).then(|| whole.indexed(state, true, &())).transpose()?;
                state.parts = part.into_iter().map(Into::into).collect();
                Ok(())
            };
            let threads = rayon::current_num_threads();
            nabe_core::parallel::on_new_threads(threads, || set.0.change(&(), index))?;
        }
        Ok(set)
    }

    /// The contents that a file would now have, with nothing of the first `erased` removals.
    fn contents(&self, erased: u64) -> Result<Contents> {
        let mut state = State::clone(&self.0.state.load());
        state.removals -= erased;
        // It has nothing that a write changes, so that one can be saved in place.
        let header = serde_json::json!({
            "metric": state.metric.to_string(),
            "recall": state.recall,
            "width": Some(state.width).filter(|&width| width > 0),
        });
        Contents::new::<stored::VectorSet, _>(Content::Index, header.to_string(), &state)
    }

    /// A whole file, with every vector indexed and no trace of those that were removed or replaced.
    /// With `graphs` it is ready for a service.
    fn purged(&self, graphs: bool, progress: &dyn Monitor) -> Result<(Contents, u64)> {
        let erased = self.0.state.load().removals;
        self.0.build(true, progress)?;
        if graphs {
            self.0.build_graphs(progress)?;
        }
        Ok((self.contents(erased)?, erased))
    }

    pub fn write_to(&self, file: &mut dyn Write) -> Result<()> {
        let (contents, _) = self.purged(false, &())?;
        self.0.guarded(|| contents.write(file).map(drop))
    }

    pub fn to_bytes(&self, progress: &dyn Monitor) -> Result<Vec<u8>> {
        let (contents, _) = self.purged(false, progress)?;
        self.0.guarded(|| contents.to_bytes())
    }

    /// Adds to the file if that is the one that it last knew. With `erase`, a file that may hold a
    /// removed vector is written anew.
    pub fn save(
        &self,
        lock: &Lock,
        (erase, audience): (bool, Audience),
        progress: &dyn Monitor,
    ) -> Result<()> {
        let shared = &self.0;
        let is_kept = |last: &Arc<LastFile>| !erase || last.erased == shared.state.load().removals;
        let last = shared.last_file.load_full().filter(is_kept);
        let written = std::cell::Cell::new(None);
        let append = |file: &std::fs::File| {
            let Some(last) = last.filter(|last| last.saved.is_current(file).unwrap_or(false))
            else {
                return Ok(false);
            };
            self.build(progress)?;
            let check = || shared.guarded(|| progress.check());
            let saved = self.contents(last.erased)?.append(&last.saved, check, file)?;
            let is_done = saved.is_some();
            written.set(saved.map(|saved| LastFile { saved, erased: last.erased }));
            Ok(is_done)
        };
        let write = |file: &mut dyn Write| {
            let (contents, erased) = self.purged(true, progress)?;
            written.set(
                shared.guarded(|| contents.write(file))?.map(|saved| LastFile { saved, erased }),
            );
            Ok(())
        };
        lock.update(shared.audience.and(audience), progress, append, write)?;
        shared.last_file.store(written.take().map(Arc::new));
        Ok(())
    }
}
