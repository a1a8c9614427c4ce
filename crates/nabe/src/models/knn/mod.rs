//! Nearest-neighbour classification and regression, on top of the search.

mod duplicate_votes;
mod explain;
mod external_vote;
mod impute;
mod neighbor_index;
mod outlier_factor;
mod prebuilt;
mod preprocessor;
mod relevance;
mod row_transform;
#[cfg(test)]
mod tests;
mod training_stats;
mod vote;
mod whiten;

pub use external_vote::{vote, vote_with_priors};
pub(crate) use impute::cell;
pub(crate) use neighbor_index::NeighborIndex;
pub use outlier_factor::{NeighborLists, Reachability};
pub(crate) use preprocessor::{Preprocessor, Quantiles};
pub(crate) use relevance::learn_relevance;
pub(crate) use row_transform::check_latitudes;
pub(crate) use training_stats::TrainingStats;
pub(crate) use vote::{Cutoff, VoteCounter, Voter};

use crate::error::ensure_valid;
use crate::features::{Layout, Points};
use crate::models::{Prebuilt, TrainingInfo};
use crate::monitor::Monitor;
use crate::spec::{Distance, KnnSpec, Weights};
use crate::{Error, Result};

pub(crate) struct Knn {
    pub neighbor_index: NeighborIndex,
    pub counter: VoteCounter,
    pub k: usize,
    pub weights: Weights,
    pub stats: TrainingStats,
}

/// Defaults to cosine distance when all columns are text or sparse, since documents differ in
/// length.
pub(crate) fn with_distance(spec: KnnSpec, layout: &Layout) -> KnnSpec {
    KnnSpec {
        distance: spec.distance.or(layout.is_only_sparse().then_some(Distance::Cosine)),
        ..spec
    }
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
        let preprocessor = Preprocessor::reusing(
            prebuilt.quantiles.clone(),
            spec,
            relevance,
            rows,
            &stats,
            progress,
        )?;
        let neighbor_index =
            NeighborIndex::reusing(prebuilt, preprocessor, rows, &stats, progress)?;
        Ok(Self { neighbor_index, counter, k, weights, stats })
    }

    /// Fails if k exceeds the total multiplicity of the training rows.
    pub fn check_k(&self) -> Result<()> {
        let rows = self.neighbor_index.total_multiplicity().round() as usize;
        if self.k > rows { Err(Error::TooFewRows { k: self.k, rows }) } else { Ok(()) }
    }

    pub fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        self.check_k()?;
        let vote = |voters: &[Voter], output: &mut [f64]| {
            self.counter.vote(voters, self.k, self.weights, output)
        };
        self.count(points, self.k, &vote, progress)
    }

    /// As [`predict`](Self::predict), with a little of a wider vote mixed in. That ranks the
    /// classes that none of the k neighbours has, so that a set need not take them all.
    pub fn predict_graded(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        const WIDER: usize = 16;
        const WIDER_SHARE: f64 = 0.01;
        /// Past this many neighbours, the vote itself grades the classes.
        const MAX_WIDER: usize = 200;
        let step = self.neighbor_index.rows.k_step();
        let wider = match self.counter.outputs() {
            1 => self.k,
            _ => self.k.max((WIDER * self.k.max(4 * step)).min(MAX_WIDER * step)),
        };
        let vote = |voters: &[Voter], output: &mut [f64]| {
            self.counter.vote(voters, self.k, self.weights, output);
            if wider > self.k {
                let mut more = output.to_vec();
                self.counter.vote(voters, wider, Weights::InverseSquare, &mut more);
                output
                    .iter_mut()
                    .zip(more)
                    .for_each(|(it, more)| *it += WIDER_SHARE * (more - *it));
            }
        };
        self.count(points, wider, &vote, progress)
    }

    fn count(
        &self,
        points: &Points,
        k: usize,
        vote: &(dyn Fn(&[Voter], &mut [f64]) + Sync),
        progress: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        let slot = size_of::<&mut [f64]>() + 8 * self.counter.outputs();
        crate::memory::require_per_row("predicting", points.rows(), slot)?;
        let mut outputs = vec![0.0; points.rows() * self.counter.outputs()];
        let slots = outputs.chunks_exact_mut(self.counter.outputs()).collect();
        let vote = |voters: Vec<Voter>, output: &mut [f64]| vote(&voters, output);
        self.neighbor_index.find_voters(points, k, slots, &vote, progress)?;
        Ok(outputs)
    }
}
