//! Choosing k and the weighting: one search at the largest k scores every smaller one.

use rayon::prelude::*;

use super::{Ballot, Census, Geometry, Jury, Neighborhood, learn_relevance};
use crate::data::Examples;
use crate::eval::{Fold, Goal, Merit, Rule, Scorecard};
use crate::job::Job;
use crate::parallel::{for_blocks, sum_halves};
use crate::spec::{KnnSpec, Relevance, Weights};
use crate::{Metric, Result};

/// With this many rows left out in turn, a score's standard error is at most half a point.
const MOST_QUERIES: usize = 10_000;

/// The best k grows with the rows, about as their square root.
pub(crate) fn largest_k(examples: &Examples) -> usize {
    (examples.rows().isqrt() / 2).clamp(50, 150).min(examples.rows() - 1).max(1)
}

fn poll(
    spec: &KnnSpec,
    relevance: &[f64],
    examples: &Examples,
    rows: &[usize],
    k: usize,
    job: Job,
) -> Result<Vec<Vec<Ballot>>> {
    let census = Census::of(spec, examples);
    let geometry = Geometry::new(spec, relevance, examples, &census, job.progress)?;
    let neighborhood = Neighborhood::new(geometry, examples, &census, job.progress)?;
    neighborhood.collect_left_out(rows, k, job.progress)
}

/// Ballots for rows that had no part in them.
pub(crate) struct LeftOut {
    /// Positions in `examples`.
    pub rows: Vec<usize>,
    pub polls: Vec<Vec<Ballot>>,
    examples: Examples,
    jury: Jury,
}

impl LeftOut {
    /// Leaves out each of a sample of the rows in turn, with its group and all later rows.
    pub fn new(
        spec: &KnnSpec,
        relevance: &[f64],
        examples: &Examples,
        k: usize,
        job: Job,
    ) -> Result<Self> {
        let rows = examples.sample_rows(examples.affordable_queries(MOST_QUERIES), job.seed);
        Ok(Self::from_polls(poll(spec, relevance, examples, &rows, k, job)?, rows, examples))
    }

    /// Leaves out each test row of the folds in turn. Any column weights are learned without the
    /// row's fold, and their mean over the folds is returned too.
    pub fn by_folds(
        spec: &KnnSpec,
        examples: &Examples,
        folds: &[Fold],
        k: usize,
        job: Job,
    ) -> Result<(Self, Vec<f64>)> {
        let rows: Vec<usize> = folds.iter().flat_map(|fold| &fold.test).copied().collect();
        if spec.relevance == Relevance::Equal {
            return Ok((
                Self::from_polls(poll(spec, &[], examples, &rows, k, job)?, rows, examples),
                Vec::new(),
            ));
        }
        let of_fold = |fold: &Fold| {
            let relevance = learn_relevance(spec, examples, &fold.train, job)?;
            Ok((poll(spec, &relevance, examples, &fold.test, k, job)?, relevance))
        };
        let (polls, relevances): (Vec<_>, Vec<_>) =
            folds.par_iter().map(of_fold).collect::<Result<_>>()?;
        let mean = |column: usize| {
            relevances.iter().map(|all| all[column]).sum::<f64>() / folds.len() as f64
        };
        let columns = relevances.iter().map(Vec::len).min().unwrap_or(0);
        Ok((
            Self::from_polls(polls.into_iter().flatten().collect(), rows, examples),
            (0..columns).map(mean).collect(),
        ))
    }

    pub fn from_polls(polls: Vec<Vec<Ballot>>, rows: Vec<usize>, examples: &Examples) -> Self {
        Self {
            rows,
            polls,
            examples: examples.clone(),
            jury: Jury::new(examples.layout.classes, &examples.totals(), None),
        }
    }

    /// A card for each k and, within it, each weighting.
    pub fn cards(&self, ks: &[usize], weightings: &[Weights], goal: &Goal) -> Vec<Scorecard> {
        // Unless costs or a ranking need every class, those that get no vote need not be visited.
        let skips_absent = goal.classes > 16 && goal.costs.is_none() && goal.metric != Metric::Auc;
        let leaf = |queries: std::ops::Range<usize>| {
            let mut cards = vec![Scorecard::new(goal, false); ks.len() * weightings.len()];
            for (ballots, &row) in self.polls[queries.clone()].iter().zip(&self.rows[queries]) {
                let (answer, weight) = (self.examples.answers[row], self.examples.weight(row));
                if !skips_absent || ballots.is_empty() {
                    self.jury.sweep(ballots, ks, weightings, |at, output, winner| {
                        let decided = match goal.rule() {
                            Rule::Likeliest => winner,
                            rule => rule.decide(output),
                        };
                        cards[at].add(goal, output, decided, answer, weight);
                    });
                    continue;
                }
                let (classes, jury, ballots) = self.jury.among_voters(ballots);
                let own = classes.binary_search(&(answer as usize)).ok();
                jury.sweep(&ballots, ks, weightings, |at, output, winner| {
                    let given = own.map_or(0.0, |own| output[own]);
                    let outcome = [answer as usize, classes[winner]];
                    cards[at].add_decision(goal, output, given, outcome, weight);
                });
            }
            cards
        };
        let add = |first: Vec<Scorecard>, second: Vec<Scorecard>| {
            first.into_iter().zip(&second).map(|(a, b)| a.and(b)).collect()
        };
        sum_halves(0..self.rows.len(), 512, &leaf, &add)
    }

    /// The best of what the spec leaves open, with k up to `largest`.
    pub fn best(&self, spec: &KnnSpec, largest: usize, goal: &Goal) -> (usize, Weights) {
        let ks: Vec<usize> = spec.k.map_or_else(|| (1..=largest).collect(), |k| vec![k]);
        let all = vec![Weights::Uniform, Weights::Inverse, Weights::InverseSquare];
        self.best_of(&ks, &spec.weights.map_or(all, |weights| vec![weights]), goal)
    }

    pub fn best_of(&self, ks: &[usize], weightings: &[Weights], goal: &Goal) -> (usize, Weights) {
        let cards = self.cards(ks, weightings, goal);
        let best = Merit::best(cards.iter().map(|card| card.merit(goal)).enumerate()).unwrap_or(0);
        (ks[best / weightings.len()], weightings[best % weightings.len()])
    }

    /// The predictions for `rows`.
    pub fn outputs(&self, k: usize, weights: Weights) -> Vec<f64> {
        let width = self.jury.outputs();
        let mut outputs = vec![0.0; self.rows.len() * width];
        let Ok(()) =
            for_blocks::<std::convert::Infallible>(&mut outputs, width, 1024, |first, block| {
                for (ballots, output) in
                    self.polls[first..].iter().zip(block.chunks_exact_mut(width))
                {
                    self.jury.vote(ballots, k, weights, output);
                }
                Ok(())
            });
        outputs
    }
}
