//! Choosing k and the weighting: one search at the largest k scores every smaller one.

use rayon::prelude::*;

use crate::data::{DecisionRule, Examples, Objective};
use crate::eval::{Fold, MetricAccumulator, TuningScore};
use crate::models::FitContext;
use crate::models::knn::{
    NeighborIndex, Preprocessor, TrainingStats, VoteCounter, Voter, learn_relevance, with_distance,
};
use crate::parallel::{for_blocks, sum_halves};
use crate::spec::{Distance, KnnSpec, Relevance, Weights};
use crate::{Error, Metric, Result};

/// With this many rows left out in turn, a score's standard error is at most half a point.
const MAX_QUERIES: usize = 10_000;

/// Tunes the parameters that the spec leaves unset, and learns the column relevances if it asks for
/// them.
pub(crate) fn tune_knn(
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
    let relevance = match spec.relevance {
        Relevance::Equal => Vec::new(),
        Relevance::Learn => {
            learn_relevance(&spec, examples, &Vec::from_iter(0..examples.rows()), context)?
        }
    };
    if spec.k.is_none() || spec.weights.is_none() {
        let largest = spec.k.unwrap_or_else(|| largest_k(examples));
        let left_out = LeaveOneOut::new(&spec, &relevance, examples, largest, context)?;
        (spec.k, spec.weights) = Some(left_out.best(&spec, largest, context.objective)).unzip();
    }
    Ok((spec, relevance))
}

/// The best k grows with the rows, about as their square root.
pub(crate) fn largest_k(examples: &Examples) -> usize {
    (examples.rows().isqrt() / 2).clamp(50, 150).min(examples.rows() - 1).max(1)
}

fn find_voters(
    spec: &KnnSpec,
    relevance: &[f64],
    examples: &Examples,
    rows: &[usize],
    k: usize,
    context: FitContext,
) -> Result<Vec<Vec<Voter>>> {
    let stats = TrainingStats::of(spec, examples);
    let preprocessor = Preprocessor::new(spec, relevance, examples, &stats, context.progress)?;
    let neighbor_index = NeighborIndex::new(preprocessor, examples, &stats, context.progress)?;
    neighbor_index.collect_left_out(rows, k, context.progress)
}

/// Each query row's voters, found with that row left out.
pub(crate) struct LeaveOneOut {
    /// Positions in `examples`.
    pub rows: Vec<usize>,
    pub voter_lists: Vec<Vec<Voter>>,
    examples: Examples,
    counter: VoteCounter,
}

impl LeaveOneOut {
    /// Leaves out each of a sample of the rows in turn, with its group and all later rows.
    pub fn new(
        spec: &KnnSpec,
        relevance: &[f64],
        examples: &Examples,
        k: usize,
        context: FitContext,
    ) -> Result<Self> {
        let rows = examples.sample_rows(examples.affordable_queries(MAX_QUERIES), context.seed);
        Ok(Self::from_voters(
            find_voters(spec, relevance, examples, &rows, k, context)?,
            rows,
            examples,
        ))
    }

    /// Leaves out each test row of the folds in turn. Any column weights are learned without the
    /// row's fold, and their mean over the folds is returned too.
    pub fn by_folds(
        spec: &KnnSpec,
        examples: &Examples,
        folds: &[Fold],
        k: usize,
        context: FitContext,
    ) -> Result<(Self, Vec<f64>)> {
        let rows: Vec<usize> = folds.iter().flat_map(|fold| &fold.test).copied().collect();
        if spec.relevance == Relevance::Equal {
            return Ok((
                Self::from_voters(
                    find_voters(spec, &[], examples, &rows, k, context)?,
                    rows,
                    examples,
                ),
                Vec::new(),
            ));
        }
        let of_fold = |fold: &Fold| {
            let relevance = learn_relevance(spec, examples, &fold.train, context)?;
            Ok((find_voters(spec, &relevance, examples, &fold.test, k, context)?, relevance))
        };
        let (voter_lists, relevances): (Vec<_>, Vec<_>) =
            folds.par_iter().map(of_fold).collect::<Result<_>>()?;
        let mean = |column: usize| {
            relevances.iter().map(|all| all[column]).sum::<f64>() / folds.len() as f64
        };
        let columns = relevances.iter().map(Vec::len).min().unwrap_or(0);
        Ok((
            Self::from_voters(voter_lists.into_iter().flatten().collect(), rows, examples),
            (0..columns).map(mean).collect(),
        ))
    }

    pub fn from_voters(
        voter_lists: Vec<Vec<Voter>>,
        rows: Vec<usize>,
        examples: &Examples,
    ) -> Self {
        Self {
            rows,
            voter_lists,
            examples: examples.clone(),
            counter: VoteCounter::new(examples.layout.classes, &examples.totals(), None),
        }
    }

    /// One accumulator for each k and, within it, each weighting.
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
                let (answer, weight) = (self.examples.answers[row], self.examples.weight(row));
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
                    let true_probability = true_index.map_or(0.0, |true_index| output[true_index]);
                    let outcome = [answer as usize, classes[winner]];
                    accumulators[at].add_decision(
                        objective,
                        output,
                        true_probability,
                        outcome,
                        weight,
                    );
                });
            }
            accumulators
        };
        let add = |first: Vec<MetricAccumulator>, second: Vec<MetricAccumulator>| {
            first.into_iter().zip(&second).map(|(a, b)| a.merge(b)).collect()
        };
        sum_halves(0..self.rows.len(), 512, &leaf, &add)
    }

    /// The best of what the spec leaves open, with k up to `largest`.
    pub fn best(&self, spec: &KnnSpec, largest: usize, objective: &Objective) -> (usize, Weights) {
        let ks: Vec<usize> = spec.k.map_or_else(|| (1..=largest).collect(), |k| vec![k]);
        let all = vec![Weights::Uniform, Weights::Inverse, Weights::InverseSquare];
        self.best_of(&ks, &spec.weights.map_or(all, |weights| vec![weights]), objective)
    }

    pub fn best_of(
        &self,
        ks: &[usize],
        weightings: &[Weights],
        objective: &Objective,
    ) -> (usize, Weights) {
        let accumulators = self.accumulators(ks, weightings, objective);
        let best = TuningScore::best(
            accumulators.iter().map(|accumulator| accumulator.tuning_score(objective)).enumerate(),
        )
        .unwrap_or(0);
        (ks[best / weightings.len()], weightings[best % weightings.len()])
    }

    /// The predictions for `rows`.
    pub fn outputs(&self, k: usize, weights: Weights) -> Vec<f64> {
        let width = self.counter.outputs();
        let mut outputs = vec![0.0; self.rows.len() * width];
        let Ok(()) =
            for_blocks::<std::convert::Infallible>(&mut outputs, width, 1024, |first, block| {
                for (voters, output) in
                    self.voter_lists[first..].iter().zip(block.chunks_exact_mut(width))
                {
                    self.counter.vote(voters, k, weights, output);
                }
                Ok(())
            });
        outputs
    }
}
