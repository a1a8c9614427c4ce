//! The `Family` and `Estimator` implementations of `knn`.

use nabe_core::memory;
use nabe_search::Hit;
use nabe_search::distance::Input;

use super::row_transform::check_latitudes;
use super::{Knn, KnnSpec, Voter, Weights, tune_knn};
use crate::explanation::Neighbor;
use crate::families::Params;
use crate::family::prelude::*;
use crate::family::value_in;

impl Family for KnnSpec {
    const NAMES: &'static [&'static str] = &["knn"];
    /// The relevance of each numeric and categorical column. It is empty unless relevance is
    /// learned.
    type Learned = Vec<f64>;
    type Stored = Vec<f64>;

    fn read(_: &str, keys: &mut Keys) -> Result<Self> {
        Self::from_keys(keys)
    }

    fn file_defaults(_: &str, spec: &str) -> Vec<&'static str> {
        const ALL: &str = "scale=standard,relevance=equal,recall=1,median=false";
        match value_in(spec, "distance") {
            Some("minkowski") => vec![Keys::TOKEN_DEFAULTS, ALL, "p=2"],
            Some("cosine") => vec![Keys::TOKEN_DEFAULTS, ALL, "centred=true"],
            _ => vec![Keys::TOKEN_DEFAULTS, ALL],
        }
    }

    fn properties(self) -> Properties {
        let has_columns = self.input() != Input::Distances;
        Properties {
            keeps_rows: true,
            not_updatable: (!has_columns).then_some("its distances came ready-made"),
            has_coverage: has_columns,
            tokens: self.tokens,
            distance: self.distance.unwrap_or_default(),
            ..Properties::default()
        }
    }

    fn compared(_: &Examples) -> Vec<Self> {
        vec![Self::default()]
    }

    fn fit(self, examples: &Examples, context: FitContext) -> Result<(Self, Vec<f64>)> {
        tune_knn(self, examples, context)
    }

    fn build(self, relevance: &Vec<f64>, training: TrainingInfo, progress: &dyn Monitor) -> Built {
        Ok(Box::new(Knn::new(&self, relevance, training, progress)?))
    }

    fn add(relevance: &mut Vec<f64>, other: &Vec<f64>, _: f64) -> Result<bool> {
        Ok(relevance == other)
    }
}

impl Params {
    /// Refuses rows that its distance cannot measure. `origin` gives a row's position in its table.
    pub fn check_rows(
        self,
        layout: &Layout,
        points: &Points,
        origin: &dyn Fn(usize) -> usize,
    ) -> Result<()> {
        check_latitudes(self.properties().distance, layout, points, origin)
    }
}

impl Estimator for Knn {
    fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        self.check_k()?;
        let vote = |voters: &[Voter], output: &mut [f64]| {
            self.counter.vote(voters, self.k, self.weights, output)
        };
        self.count(points, self.k, &vote, progress)
    }

    /// Predicts like [`predict`](Self::predict), with a little of a wider vote mixed in. That ranks
    /// the classes that none of the k neighbours has, so that a set need not take them all.
    fn predict_graded(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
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

    fn explain(&self, query: &Query, into: &mut Explanation) -> Result<()> {
        into.neighbors = self.neighbors(query, self.voters(query.point)?);
        Ok(())
    }

    fn knn(&self) -> Option<&Knn> {
        Some(self)
    }
}

impl Knn {
    /// The vote of all training rows within `radius` of each point, or NaN where there is none.
    pub fn predict_within(
        &self,
        points: &Points,
        radius: f64,
        progress: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        let (index, width) = (&self.neighbor_index, self.counter.outputs());
        memory::require_per_row("predicting", points.rows(), size_of::<&[f64]>() + 8 * width)?;
        index.preprocessor.require_memory(points, points.numbers.has_missing())?;
        let mut outputs = vec![f64::NAN; points.rows() * width];
        let vote = |voters: Vec<Voter>, output: &mut [f64]| {
            if !voters.is_empty() {
                self.counter.vote(&voters, usize::MAX, self.weights, output);
            }
        };
        let (queries, slots) =
            (index.preprocessor.apply(points), outputs.chunks_exact_mut(width).collect());
        index.find_voters_within(&queries, radius, slots, &vote, progress)?;
        Ok(outputs)
    }

    /// Describes the training rows that voted, given each one's weight.
    pub fn neighbors(&self, query: &Query, voters: Vec<(Hit, f64)>) -> Vec<Neighbor> {
        let rows = voters.iter().map(|voter| voter.0.row as usize);
        let differences = self.differences(query.point, rows, query.names);
        let neighbor = |(voter, differences)| {
            Neighbor::new(&self.neighbor_index.rows, voter, differences, query.names)
        };
        voters.into_iter().zip(differences).map(neighbor).collect()
    }
}
