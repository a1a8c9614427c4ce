//! Search at a stated recall, in inverted files that measure themselves against exact search.
//!
//! The same codes give exact answers when every error is fully allowed for. Reported distances are
//! always the reference ones, and no answer depends on the threads or the instruction set.

mod backend;
mod calibration;
mod copies;
mod ivf;
mod probe;
mod shortlist;
mod space;

use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_core::{Error, Result};
use rayon::prelude::*;

pub(super) use backend::Approximate;
pub use backend::{Approximation, StoredIndex};
pub use calibration::Calibration;
pub use ivf::{Codes, Ivf};
pub use space::{Frame, RowSource, Space};

use crate::{Filter, Hit};
use probe::{Block, Effort};

/// The floats that a block of queries may hold. The more queries it has, the fewer times the codes
/// come from memory.
const BLOCK_FLOATS: usize = 6 << 20;
/// Newer rows are merged with older ones once there are at least this share as many.
const MERGE_RATIO: usize = 4;

/// Rows, and how they are compared.
#[derive(Clone, Copy)]
pub struct Corpus<'a> {
    pub source: &'a dyn RowSource,
    pub space: &'a Space,
}

/// A batch of queries.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub corpus: Corpus<'a>,
    pub queries: &'a Points,
    pub k: usize,
    pub filter: Filter<'a>,
    /// The fraction of the rows that pass the filter, or 0 if that is not known.
    pub kept: f64,
    pub progress: &'a dyn Monitor,
}

pub fn check_recall(recall: f64) -> Result<()> {
    if recall > 0.0 && recall <= 1.0 {
        return Ok(());
    }
    Err(Error::Setting(format!(
        "recall is a share above 0 and at most 1, such as 0.95, not {recall}"
    )))
}

/// Whether a run of `newer` rows should be indexed together with the `older` run before it. This
/// keeps the runs few, and rebuilds each row a logarithmic number of times.
pub fn should_merge(older: usize, newer: usize) -> bool {
    MERGE_RATIO * newer > older
}

/// Sorts by distance and then by row, and keeps the first `k` and as many again that tie with them.
pub fn keep_nearest(hits: &mut Vec<Hit>, k: usize) {
    hits.sort_unstable_by_key(Hit::rank);
    if let Some(last) = hits.get(k - 1).map(Hit::last_tie) {
        let ties = hits[k..].iter().take(4 * k + 32).take_while(|hit| hit.distance <= last);
        hits.truncate(k + ties.count());
    }
}

impl Ivf {
    /// With its effort set for a recall, which is measured at `k`. A recall of 1 needs none.
    pub fn calibrated(
        mut self,
        corpus: Corpus,
        (recall, k): (f64, usize),
        progress: &dyn Monitor,
    ) -> Result<Self> {
        if recall < 1.0 {
            self.calibration = Calibration::new(&self, corpus, (recall, k), progress)?;
        }
        Ok(self)
    }

    /// The share of the `k` true neighbours that held-out rows found.
    pub fn recall(&self, k: usize) -> f64 {
        self.calibration.as_ref().map_or(1.0, |calibration| calibration.recall(k))
    }

    /// The calibration that holds for this k, which may have to be made first.
    pub fn calibration_for(
        &self,
        corpus: Corpus,
        k: usize,
        progress: &dyn Monitor,
    ) -> Result<Option<&Calibration>> {
        self.calibration.as_ref().map_or(Ok(None), |first| first.for_k(self, corpus, k, progress))
    }

    /// Each query's nearest rows, in order.
    pub fn search(&self, task: Task) -> Result<Vec<Vec<Hit>>> {
        let calibration = self.calibration_for(task.corpus, task.k, task.progress)?;
        let effort = calibration.map(|calibration| calibration.effort(self, task));
        let numbers = Vec::from_iter(0..task.queries.rows() as u32);
        self.search_with(task, &numbers, effort.unwrap_or(Ok(Effort::EXACT))?)
    }

    fn search_with(&self, task: Task, numbers: &[u32], effort: Effort) -> Result<Vec<Vec<Hit>>> {
        let answer = |numbers: &[u32]| Block::scanned(self, task, numbers, effort)?.finish();
        if numbers.len() <= 1 {
            return answer(numbers);
        }
        let most = (BLOCK_FLOATS / (self.stride() + self.lists() + 16 * task.k)).max(1);
        let blocks = numbers.len().div_ceil(most).next_multiple_of(rayon::current_num_threads());
        let found = numbers.par_chunks(numbers.len().div_ceil(blocks)).map(answer);
        Ok(found.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}
