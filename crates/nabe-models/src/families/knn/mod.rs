//! Nearest-neighbour classification and regression, on top of the search.

mod duplicate_votes;
mod explain;
mod external_vote;
mod family;
mod impute;
mod neighbor_index;
mod prebuilt;
mod preprocessor;
mod relevance;
mod row_transform;
mod spec;
#[cfg(test)]
mod tests;
mod training_stats;
mod tuning;
mod vote;
mod whiten;

pub(crate) use explain::largest_differences;
pub use external_vote::{Search, vote, with_ties};
pub use impute::cell;
pub(crate) use neighbor_index::may_vote;
pub use neighbor_index::{NeighborIndex, NeighborLists};
pub use preprocessor::{Preprocessor, Quantiles};
pub use relevance::learn_relevance;
pub use spec::{KnnSpec, Recall, Relevance, Scale, Weights};
pub use training_stats::TrainingStats;
pub use tuning::{LeaveOneOut, WEIGHTINGS, all_ks, index, sparse_ks, tune_knn};
pub use vote::{Cutoff, VoteCounter, Voter};

use nabe_core::error::ensure_valid;
use nabe_core::features::{Layout, Points};
use nabe_core::monitor::Monitor;
use nabe_core::{Error, Result};
use nabe_search::distance::Distance;

use crate::family::{Prebuilt, TrainingInfo};

pub struct Knn {
    pub neighbor_index: NeighborIndex,
    pub counter: VoteCounter,
    pub k: usize,
    pub weights: Weights,
    pub stats: TrainingStats,
}

/// Defaults to cosine distance when all columns are text or sparse, since documents differ in
/// length.
pub fn with_distance(spec: KnnSpec, layout: &Layout) -> KnnSpec {
    let distance = spec.distance.or(layout.is_only_sparse().then_some(Distance::Cosine));
    KnnSpec { distance, ..spec }
}

fn is_relevance(relevance: &[f64], layout: &Layout) -> bool {
    [0, layout.dense_columns()].contains(&relevance.len())
        && relevance.iter().all(|weight| weight.is_finite() && *weight >= 0.0)
}

impl Knn {
    pub fn new(
        spec: &KnnSpec,
        relevance: &[f64],
        training: TrainingInfo,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let rows = training.rows()?;
        ensure_valid(is_relevance(relevance, training.layout), "column weights")?;
        TrainingStats::require_memory(spec, training.layout)?;
        let nothing = Prebuilt::default();
        let prebuilt = training.prebuilt.first().unwrap_or(&nothing);
        let stats = training.stats.or(prebuilt.stats.as_ref());
        ensure_valid(stats.is_none_or(|stats| stats.is_valid_for(training.layout)), "statistics")?;
        let stats = stats.cloned().unwrap_or_else(|| TrainingStats::of(spec, rows));
        let (k, weights) = (spec.k.unwrap_or(1), spec.weights.unwrap_or(Weights::Uniform));
        let counter =
            VoteCounter::new(training.layout.classes, training.totals, training.prior_ratios)
                .with_median(spec.median);
        let known = prebuilt.quantiles.clone();
        let preprocessor = Preprocessor::reusing(known, spec, relevance, rows, &stats, progress)?;
        let neighbor_index =
            NeighborIndex::reusing(prebuilt, preprocessor, rows, &stats, progress)?;
        Ok(Self { neighbor_index, counter, k, weights, stats })
    }

    /// Fails if k exceeds the total multiplicity of the training rows.
    pub fn check_k(&self) -> Result<()> {
        let rows = self.neighbor_index.total_multiplicity.round() as usize;
        if self.k > rows { Err(Error::TooFewRows { k: self.k, rows }) } else { Ok(()) }
    }

    fn count(
        &self,
        points: &Points,
        k: usize,
        vote: &(dyn Fn(&[Voter], &mut [f64]) + Sync),
        progress: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        let slot = size_of::<&mut [f64]>() + 8 * self.counter.outputs();
        nabe_core::memory::require_per_row("predicting", points.rows(), slot)?;
        let mut outputs = vec![0.0; points.rows() * self.counter.outputs()];
        let slots = outputs.chunks_exact_mut(self.counter.outputs()).collect();
        let vote = |voters: Vec<Voter>, output: &mut [f64]| vote(&voters, output);
        self.neighbor_index.find_voters(points, k, slots, &vote, progress)?;
        Ok(outputs)
    }
}
