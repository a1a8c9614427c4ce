//! Vectors with ids and fields that come and go, as a log-structured list of segments.
//!
//! A write makes a new [`State`] and publishes it, and a search reads whichever was published last,
//! so neither waits for the other. New rows get codes at once, in one flat list. Clustering them,
//! merging segments and dropping removed rows are left to [`merging`].

mod bits;
mod chunks;
mod elements;
mod fields;
mod filter;
mod graphs;
mod ids;
mod merging;
mod part_search;
mod rounded;
mod saving;
mod search;
mod segment;
mod state;
mod stored;
mod views;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use arc_swap::{ArcSwap, ArcSwapOption};
use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_core::store::{Source, watching};
use nabe_core::writer::Audience;
use nabe_kernels::ForkSafeLock;
use strum::{Display, EnumString};

use chunks::Chunks;
pub use elements::{Element, Elements};
use fields::FieldColumn;
pub use fields::{Field, FieldKind, FieldValues};
pub use filter::Filter;
pub use ids::{Id, IdList, Ids};
use ids::{IdColumn, IdRef};
use rounded::Rounded;
use saving::LastFile;
pub use search::{Matches, Query};
use segment::{Part, Segment};
pub use state::{Batch, State};
use views::Restrictions;

/// The distance by which an [`Index`](nabe::Index) compares vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum IndexMetric {
    /// The root of the summed squared differences.
    #[default]
    Euclidean,
    /// Cosine distance, 1 − cos. A zero vector is at distance 1 from everything.
    Cosine,
    /// The inner product, negated.
    Dot,
    /// The number of unequal bits, where each `u8` holds eight. Its searches are always exact.
    Hamming,
}

/// The vectors of an index. Any thread may call any method. Clones share the vectors, and do not
/// see each other's changes.
pub struct VectorSet(Arc<Shared>);

/// The state that a background job shares with the index.
struct Shared {
    state: ArcSwap<State>,
    /// A lock that is held while the next state is made.
    writing: ForkSafeLock,
    /// A lock that is held while large segments are built.
    building: ForkSafeLock,
    /// The id of the process that has started a job, and of one that waits to do the work itself, or
    /// 0. A forked child has neither thread, and so must not take these for its own.
    started: AtomicU32,
    waiting: AtomicU32,
    is_closed: AtomicBool,
    restrictions: Restrictions,
    /// The mapped file that it was opened from, and who may read that.
    source: Option<Arc<Source>>,
    audience: Audience,
    last_file: ArcSwapOption<LastFile>,
}

impl Shared {
    /// Withholds what `work` gives if the file that it read from is damaged or was overwritten.
    fn guarded<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        watching(self.source.as_deref(), || {
            let answer = work();
            self.source.iter().try_for_each(|source| source.check_blocks()).and(answer)
        })
    }

    fn change<T>(
        &self,
        progress: &dyn Monitor,
        change: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        let _guard = self.writing.lock();
        let mut state = State::clone(&self.state.load());
        let answer = self.guarded(|| change(&mut state))?;
        progress.check()?;
        self.state.store(state.into());
        Ok(answer)
    }
}

impl VectorSet {
    pub fn new(state: State) -> Self {
        Self::with(state, Default::default(), None)
    }

    fn with(
        state: State,
        (source, audience): (Option<Arc<Source>>, Audience),
        last_file: Option<Arc<LastFile>>,
    ) -> Self {
        let (writing, building, started, waiting, is_closed, restrictions) = Default::default();
        let (state, last_file) = (ArcSwap::from_pointee(state), ArcSwapOption::new(last_file));
        Self(Arc::new(Shared {
            state,
            writing,
            building,
            started,
            waiting,
            is_closed,
            restrictions,
            source,
            audience,
            last_file,
        }))
    }

    /// The latest snapshot, for what it says of itself. Its rows are read through [`read`](Self::read).
    pub fn state(&self) -> Arc<State> {
        self.0.state.load_full()
    }

    pub fn read<T>(&self, work: impl FnOnce(&State) -> Result<T>) -> Result<T> {
        self.0.guarded(|| work(&self.0.state.load()))
    }

    /// Publishes what `change` makes of the latest snapshot. An error changes nothing.
    pub fn change<T>(
        &self,
        progress: &dyn Monitor,
        change: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        let answer = self.0.change(progress, change)?;
        if self.0.state.load().is_overdue() {
            self.0.build_behind();
        }
        Ok(answer)
    }

    /// Does now the building that would otherwise run in the background.
    pub fn build(&self, progress: &dyn Monitor) -> Result<()> {
        self.build_lists(progress).and_then(|()| self.0.build_graphs(progress))
    }

    /// Does now the part of that building which batches gain from.
    pub fn build_lists(&self, progress: &dyn Monitor) -> Result<()> {
        self.0.build(false, progress)
    }

    /// Reads all of the file that it was opened from, and fails if any part is damaged.
    pub fn verify(&self) -> Result<()> {
        self.0.guarded(|| {
            self.0.source.iter().for_each(|source| source.read_all());
            Ok(())
        })
    }
}

impl Clone for VectorSet {
    fn clone(&self) -> Self {
        let Shared { source, audience, last_file, .. } = &*self.0;
        // The file is read first, since it must not be newer than the state.
        let last_file = last_file.load_full();
        Self::with(State::clone(&self.state()), (source.clone(), *audience), last_file)
    }
}

impl Drop for VectorSet {
    fn drop(&mut self) {
        self.0.is_closed.store(true, Ordering::SeqCst);
    }
}
