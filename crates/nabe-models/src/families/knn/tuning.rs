//! Choosing k and the weighting: one search at the largest k scores every smaller one.

use std::convert::Infallible;

use nabe_core::parallel::{for_blocks, sum_halves};
use nabe_core::{Error, Result};
use nabe_search::distance::Distance;
use rayon::prelude::*;

use crate::data::{DecisionRule, Examples, Fold, Metric, Objective};
use crate::families::knn::{
    KnnSpec, NeighborIndex, Preprocessor, Relevance, TrainingStats, VoteCounter, Voter, Weights,
    learn_relevance, with_distance,
};
use crate::family::FitContext;
use crate::scoring::{MetricAccumulator, TuningScore};

/// With this many rows left out in turn, a score's standard error is at most half a point.
const MAX_QUERIES: usize = 10_000;
pub const WEIGHTINGS: [Weights; 3] = [Weights::Uniform, Weights::Inverse, Weights::InverseSquare];

/// Tunes the parameters that the spec leaves unset, and learns the column relevances if it asks for
/// them.
pub fn tune_knn(
    spec: KnnSpec,
    examples: &Examples,
    context: FitContext,
) -> Result<(KnnSpec, Vec<f64>)> {
    let mut spec = with_distance(spec, &examples.layout);
    if spec.distance == Some(Distance::Precomputed)
        && let Some(row) = examples.points.numbers.first_negative_row()
    {
        return Err(Error::NegativeDistance { row: examples.origins[row] + 1 });
    }
    TrainingStats::require_memory(&spec, &examples.layout)?;
    spec.median |= context.objective.metric == Metric::Mae;
    if spec.relevance == Relevance::Equal && spec.k.is_some() && spec.weights.is_some() {
        return Ok((spec, Vec::new()));
    }
    let examples = &examples.with_twins(context.progress)?;
    let relevance = match spec.relevance {
        Relevance::Equal => Vec::new(),
        Relevance::Learn => {
            learn_relevance(&spec, examples, &Vec::from_iter(0..examples.rows()), context)?
        }
    };
    if spec.k.is_none() || spec.weights.is_none() {
        // A median takes a sort for each k.
        let open = || if spec.median { sparse_ks(examples) } else { all_ks(examples) };
        let ks = spec.k.map_or_else(open, |k| vec![k]);
        // Each of a sample of the rows is left out in turn, with its twins and all later rows.
        let rows = examples.sample_rows(examples.affordable_queries(MAX_QUERIES), context.seed);
        let index = index(&spec, &relevance, examples, context)?;
        let voters = index.collect_left_out(&rows, ks[ks.len() - 1], context.progress)?;
        let left_out = LeaveOneOut::from_voters(&spec, voters, rows, examples);
        let weightings = spec.weights.map_or(WEIGHTINGS.to_vec(), |weights| vec![weights]);
        (spec.k, spec.weights) = Some(left_out.best(&ks, &weightings, context.objective)).unzip();
    }
    Ok((spec, relevance))
}

/// The values of k to try. The best grows with the rows, about as their square root. A row fills
/// as many places as its weight and its copies say, so they go in steps of that.
pub fn all_ks(examples: &Examples) -> Vec<usize> {
    let (rows, step) = (examples.distinct_rows(), examples.k_step());
    let total = (examples.totals().iter().sum::<f64>() as usize).max(examples.rows());
    let largest = (rows.isqrt() / 2).clamp(50, 150).min(rows.saturating_sub(1)).min(total / step);
    (1..=largest.max(1)).map(|k| (k * step).min(total)).collect()
}

/// A few of [`all_ks`], since neighbouring values predict almost alike.
pub fn sparse_ks(examples: &Examples) -> Vec<usize> {
    const PLACES: [usize; 13] = [1, 2, 3, 5, 7, 10, 14, 19, 26, 36, 50, 80, 130];
    let all = all_ks(examples);
    PLACES.iter().filter_map(|place| all.get(place - 1)).copied().collect()
}

/// Indexes the rows for search under this spec.
pub fn index(
    spec: &KnnSpec,
    relevance: &[f64],
    examples: &Examples,
    context: FitContext,
) -> Result<NeighborIndex> {
    let stats = TrainingStats::of(spec, examples);
    let preprocessor = Preprocessor::new(spec, relevance, examples, &stats, context.progress)?;
    NeighborIndex::new(preprocessor, examples, &stats, context.progress)
}

/// Each query row's voters, found with that row left out.
pub struct LeaveOneOut {
    /// The query rows, as positions in `examples`.
    pub rows: Vec<usize>,
    pub voter_lists: Vec<Vec<Voter>>,
    examples: Examples,
    counter: VoteCounter,
}

impl LeaveOneOut {
    /// Leaves out each test row of the folds in turn. Any column weights are learned without the
    /// row's fold, and their mean over the folds is returned too.
    pub fn by_folds(
        spec: &KnnSpec,
        examples: &Examples,
        folds: &[Fold],
        k: usize,
        context: FitContext,
    ) -> Result<(Self, Vec<f64>)> {
        let voters = |relevance: &[f64], rows: &[usize]| {
            index(spec, relevance, examples, context)?.collect_left_out(rows, k, context.progress)
        };
        if spec.relevance == Relevance::Equal {
            let rows = Fold::tested(folds);
            return Ok((Self::from_voters(spec, voters(&[], &rows)?, rows, examples), Vec::new()));
        }
        let of_fold = |relevance: &[f64], fold: &Fold| voters(relevance, &fold.test);
        Self::of_folds(spec, examples, folds, of_fold, context)
    }

    /// Works like [`by_folds`](Self::by_folds), but only a fold's training rows vote, as for any
    /// other model. Leaving out one row would forecast one step ahead, and would tie each
    /// prediction to its own target wherever rows are equal. Its extra voters would also win it too
    /// much of a blend, which on nine small tables of amounts cost 0.9%.
    pub fn from_training_rows(
        spec: &KnnSpec,
        examples: &Examples,
        folds: &[Fold],
        k: usize,
        context: FitContext,
    ) -> Result<(Self, Vec<f64>)> {
        let voters = |relevance: &[f64], fold: &Fold| {
            let index = index(spec, relevance, &examples.select(&fold.train), context)?;
            index.collect(&examples.points.select(&fold.test), k, context.progress)
        };
        Self::of_folds(spec, examples, folds, voters, context)
    }

    fn of_folds(
        spec: &KnnSpec,
        examples: &Examples,
        folds: &[Fold],
        voters: impl Fn(&[f64], &Fold) -> Result<Vec<Vec<Voter>>> + Sync,
        context: FitContext,
    ) -> Result<(Self, Vec<f64>)> {
        let of_fold = |fold: &Fold| {
            let relevance = match spec.relevance {
                Relevance::Equal => Vec::new(),
                Relevance::Learn => learn_relevance(spec, examples, &fold.train, context)?,
            };
            Ok((voters(&relevance, fold)?, relevance))
        };
        let (voter_lists, relevances): (Vec<_>, Vec<_>) =
            folds.par_iter().map(of_fold).collect::<Result<_>>()?;
        let mean = |column: usize| {
            relevances.iter().map(|all| all[column]).sum::<f64>() / folds.len() as f64
        };
        let columns = relevances.iter().map(Vec::len).min().unwrap_or(0);
        let voter_lists = voter_lists.into_iter().flatten().collect();
        let found = Self::from_voters(spec, voter_lists, Fold::tested(folds), examples);
        Ok((found, (0..columns).map(mean).collect()))
    }

    pub fn from_voters(
        spec: &KnnSpec,
        voter_lists: Vec<Vec<Voter>>,
        rows: Vec<usize>,
        examples: &Examples,
    ) -> Self {
        let counter = VoteCounter::new(examples.layout.classes, &examples.totals(), None);
        let counter = counter.with_median(spec.median);
        Self { rows, voter_lists, examples: examples.clone(), counter }
    }

    /// Returns one accumulator for each k and, within it, each weighting.
    pub fn accumulators(
        &self,
        ks: &[usize],
        weightings: &[Weights],
        objective: &Objective,
    ) -> Vec<MetricAccumulator> {
        // Unless costs or a ranking need every class, those that get no vote need not be visited.
        let skips_absent =
            objective.classes > 16 && objective.costs.is_none() && objective.metric != Metric::Auc;
        let leaf = |queries: std::ops::Range<usize>| {
            let mut accumulators =
                vec![MetricAccumulator::new(objective, false); ks.len() * weightings.len()];
            for (voters, &row) in self.voter_lists[queries.clone()].iter().zip(&self.rows[queries])
            {
                let (answer, weight) = (self.examples.targets[row], self.examples.weight(row));
                if !skips_absent || voters.is_empty() {
                    self.counter.sweep(voters, ks, weightings, |at, output, winner| {
                        let decided = match objective.rule() {
                            DecisionRule::MostProbable => winner,
                            rule => rule.decide(output),
                        };
                        accumulators[at].add(objective, output, decided, answer, weight);
                    });
                    continue;
                }
                let (classes, counter, voters) = self.counter.among_voters(voters);
                let true_index = classes.binary_search(&(answer as usize)).ok();
                counter.sweep(&voters, ks, weightings, |at, output, winner| {
                    let truth = true_index.map_or(0.0, |true_index| output[true_index]);
                    let outcome = [answer as usize, classes[winner]];
                    accumulators[at].add_decision(objective, output, truth, outcome, weight);
                });
            }
            accumulators
        };
        let add = |first: Vec<MetricAccumulator>, second: Vec<MetricAccumulator>| {
            first.into_iter().zip(&second).map(|(a, b)| a.merge(b)).collect()
        };
        sum_halves(0..self.rows.len(), 512, &leaf, &add)
    }

    pub fn best(
        &self,
        ks: &[usize],
        weightings: &[Weights],
        objective: &Objective,
    ) -> (usize, Weights) {
        let accumulators = self.accumulators(ks, weightings, objective);
        let scores = accumulators.iter().map(|accumulator| accumulator.tuning_score(objective));
        let best = TuningScore::best(scores.enumerate()).unwrap_or(0);
        (ks[best / weightings.len()], weightings[best % weightings.len()])
    }

    /// The predictions for `rows`.
    pub fn outputs(&self, k: usize, weights: Weights) -> Vec<f64> {
        let width = self.counter.outputs();
        let mut outputs = vec![0.0; self.rows.len() * width];
        let Ok(()) = for_blocks::<Infallible>(&mut outputs, width, 1024, |first, block| {
            for (row, output) in (first..).zip(block.chunks_exact_mut(width)) {
                self.counter.vote(&self.voter_lists[row], k, weights, output);
            }
            Ok(())
        });
        outputs
    }
}
