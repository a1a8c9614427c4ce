//! Clustering and merging large segments, behind the searches and the writes.
//!
//! A job builds a new segment from a snapshot, and then swaps it in. Only the holder of
//! [`Shared::building`] replaces a large segment, so the run that a job took is still there.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use nabe_core::monitor::Monitor;
use nabe_core::parallel::on_new_threads;
use nabe_core::{Error, Result};

use super::{Part, Segment, Shared, State};
use crate::approximate::should_merge;

/// A segment is built again once one of this many of its rows is removed.
const MAX_REMOVED_RATIO: usize = 4;
/// A write looks its ids up in every part.
const MAX_PARTS: usize = 64;

impl State {
    /// The parts that should become one. With `purge`, that includes any with a removed row.
    pub(super) fn due(&self, purge: bool) -> Option<Range<usize>> {
        let end = self.parts.iter().rposition(Part::is_large)? + 1;
        let (mut start, mut newer) = (end, 0);
        for (at, part) in self.parts[..end].iter().enumerate().rev() {
            let allowed = if purge { 0 } else { part.rows() / MAX_REMOVED_RATIO };
            if !part.segment.is_built
                || part.removed.len() > allowed
                || should_merge(part.len(), newer)
            {
                start = at;
            }
            newer += part.len();
        }
        (start < end).then_some(start..end)
    }

    /// Whether writes have left so much to do that it should not wait for a search.
    pub(super) fn is_overdue(&self) -> bool {
        let removed: usize = self.parts.iter().map(|part| part.removed.len()).sum();
        (removed > self.len() || self.parts.len() > MAX_PARTS) && self.due(false).is_some()
    }

    /// Rebuilds a run of parts as one. Returns `None` if every row of the run is removed.
    fn rebuilt(&self, run: Range<usize>, progress: &dyn Monitor) -> Result<Option<Part>> {
        let segment = Segment::joined(&self.parts[run], self)?;
        (segment.ids.len() > 0)
            .then(|| segment.indexed(self, true, progress).map(Part::from))
            .transpose()
    }
}

/// A monitor that stops a job in the background once its index is dropped, or a caller wants the
/// work done.
struct Background<'a>(&'a Shared);

impl Monitor for Background<'_> {
    fn check(&self) -> Result<()> {
        let is_wanted = self.0.waiting.load(SeqCst) == std::process::id();
        if is_wanted || self.0.is_closed.load(SeqCst) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

impl Shared {
    /// Starts a job on one thread, unless one is running. Searches call this, so that loading in
    /// batches builds nothing twice.
    pub(super) fn build_behind(self: &Arc<Self>) {
        let process = std::process::id();
        if self.started.swap(process, SeqCst) == process {
            return;
        }
        let shared = self.clone();
        let job = move || {
            let guard = shared.building.lock();
            let outcome = shared.build_once((false, 1), &Background(&shared));
            // After a failure, such as too little memory, searches go on with the flat lists. The
            // next save tries again, and reports the cause.
            if matches!(outcome, Ok(_) | Err(Error::Cancelled)) {
                shared.started.store(0, SeqCst);
            }
            drop(guard);
        };
        if std::thread::Builder::new().name("nabe-index".into()).spawn(job).is_err() {
            self.started.store(0, SeqCst);
        }
    }

    /// Does all that is due, on as many threads as the current pool has. With `purge`, no vector
    /// that was removed before the call is left.
    pub(super) fn build(&self, purge: bool, progress: &dyn Monitor) -> Result<()> {
        if !purge && self.state.load().due(false).is_none() {
            return Ok(());
        }
        let guard = loop {
            self.waiting.store(std::process::id(), SeqCst);
            if let Some(guard) = self.building.try_lock() {
                break Ok(guard);
            }
            std::thread::sleep(std::time::Duration::from_micros(500));
            if let Err(cancelled) = progress.check() {
                break Err(cancelled);
            }
        };
        self.waiting.store(0, SeqCst);
        let _guard = guard?;
        if purge {
            // This comes first, since meanwhile a writer may merge small parts into a large one.
            self.change(progress, |state| {
                let small = state.parts.iter().rposition(Part::is_large).map_or(0, |at| at + 1);
                for at in (small..state.parts.len()).rev() {
                    if state.parts[at].removed.len() > 0 {
                        let part = state.rebuilt(at..at + 1, progress)?;
                        state.parts.splice(at..=at, part);
                    }
                }
                Ok(())
            })?;
        }
        self.build_once((purge, rayon::current_num_threads()), progress)?;
        self.started.store(0, SeqCst);
        Ok(())
    }

    fn build_once(&self, (purge, threads): (bool, usize), progress: &dyn Monitor) -> Result<()> {
        let then = self.state.load_full();
        let Some(run) = then.due(purge) else { return Ok(()) };
        let build = || self.guarded(|| then.rebuilt(run.clone(), progress));
        let mut merged = on_new_threads(threads, build)?;
        self.change(progress, |now| {
            // The rows that were removed meanwhile are marked in their new places.
            let pairs = then.parts[run.clone()].iter().zip(&now.parts[run.clone()]);
            let marks =
                pairs.flat_map(|(then, now)| then.live_rows().map(|row| now.removed.contains(row)));
            for (row, _) in (0..).zip(marks).filter(|mark| mark.1) {
                merged.iter_mut().for_each(|part| part.removed.insert(row));
            }
            now.parts.splice(run.clone(), merged);
            Ok(())
        })
    }
}
