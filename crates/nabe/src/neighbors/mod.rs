//! Nearest-neighbour classification and regression, on top of the exact search.

mod census;
mod choose;
mod explain;
mod geometry;
mod listed;
mod neighborhood;
mod pooled;
mod relevance;
#[cfg(test)]
mod tests;
mod vote;
mod whiten;

pub(crate) use census::Census;
pub(crate) use choose::{LeftOut, largest_k};
pub(crate) use geometry::Geometry;
pub use listed::{vote, vote_with_priors};
pub(crate) use neighborhood::Neighborhood;
pub(crate) use relevance::learn_relevance;
pub(crate) use vote::{Ballot, Cut, Jury};

use crate::data::Examples;
use crate::error::intact;
use crate::estimator::Ground;
use crate::features::Layout;
use crate::job::Job;
use crate::search::Points;
use crate::spec::{Distance, KnnSpec, Relevance, Weights};
use crate::{Error, Progress, Result};

pub(crate) struct Knn {
    pub neighborhood: Neighborhood,
    pub jury: Jury,
    pub k: usize,
    pub weights: Weights,
}

/// Documents differ in length, so alone they are compared by angle.
pub(crate) fn with_distance(spec: KnnSpec, layout: &Layout) -> KnnSpec {
    KnnSpec {
        distance: spec.distance.or(layout.is_only_sparse().then_some(Distance::Cosine)),
        ..spec
    }
}

/// States what the spec leaves open, and learns the column relevances if it asks for them.
pub(crate) fn tune(spec: KnnSpec, examples: &Examples, job: Job) -> Result<(KnnSpec, Vec<f64>)> {
    let mut spec = with_distance(spec, &examples.layout);
    if spec.distance == Some(Distance::Precomputed)
        && let Some(row) = examples.points.numbers.first_negative_row()
    {
        return Err(Error::NegativeDistance { row: examples.origins[row] + 1 });
    }
    Census::require_memory(&spec, &examples.layout)?;
    let relevance = match spec.relevance {
        Relevance::Equal => Vec::new(),
        Relevance::Learn => {
            learn_relevance(&spec, examples, &Vec::from_iter(0..examples.rows()), job)?
        }
    };
    if spec.k.is_none() || spec.weights.is_none() {
        let largest = spec.k.unwrap_or_else(|| largest_k(examples));
        let left_out = LeftOut::new(&spec, &relevance, examples, largest, job)?;
        (spec.k, spec.weights) = Some(left_out.best(&spec, largest, job.goal)).unzip();
    }
    Ok((spec, relevance))
}

impl Knn {
    pub fn new(
        spec: &KnnSpec,
        relevance: &[f64],
        ground: Ground,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let rows = ground.rows()?;
        let is_weight = |weight: &f64| weight.is_finite() && *weight >= 0.0;
        let fits = [0, ground.layout.dense_columns()].contains(&relevance.len())
            && relevance.iter().all(is_weight);
        intact(fits, "column weights")?;
        Census::require_memory(spec, ground.layout)?;
        let census = ground.census.cloned().unwrap_or_else(|| Census::of(spec, rows));
        let (k, weights) = (spec.k.unwrap_or(1), spec.weights.unwrap_or(Weights::Uniform));
        let jury = Jury::new(ground.layout.classes, ground.totals, ground.boost);
        let geometry = Geometry::new(spec, relevance, rows, &census, progress)?;
        Ok(Self {
            neighborhood: Neighborhood::new(geometry, rows, &census, progress)?,
            jury,
            k,
            weights,
        })
    }

    /// Refuses a k that the rows cannot fill.
    pub fn check_k(&self) -> Result<()> {
        let rows = self.neighborhood.places().round() as usize;
        if self.k > rows { Err(Error::TooFewRows { k: self.k, rows }) } else { Ok(()) }
    }

    pub fn predict(&self, points: &Points, progress: &dyn Progress) -> Result<Vec<f64>> {
        self.check_k()?;
        let mut outputs = vec![0.0; points.rows() * self.jury.outputs()];
        let slots = outputs.chunks_exact_mut(self.jury.outputs()).collect();
        let vote = |ballots: Vec<Ballot>, output: &mut [f64]| {
            self.jury.vote(&ballots, self.k, self.weights, output)
        };
        self.neighborhood.poll(points, self.k, slots, &vote, progress)?;
        Ok(outputs)
    }
}
