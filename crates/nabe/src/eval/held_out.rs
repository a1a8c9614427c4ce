//! Predictions for rows that had no part in the model that made them, tuning included.

use std::sync::Arc;

use indexmap::IndexSet;
use rayon::prelude::*;

use super::evaluation::Ledger;
use super::folds::stratified;
use super::{Errors, Evaluation, Fold, Goal, Metric, Rule, Scorecard, folds};
use crate::data::{Examples, Prepared};
use crate::estimator::Learned;
use crate::job::Job;
use crate::neighbors::{self, Census, Geometry, LeftOut, Neighborhood, largest_k};
use crate::progress::Muted;
use crate::spec::{Family, Weights};
use crate::stats::mean_and_variance;
use crate::table::Column;
use crate::{Dataset, Error, Progress, Result, Settings, Spec};

/// A test set is scored in this many stratified parts to find its standard error.
const TEST_PARTS: usize = 10;

/// One model's honest predictions and their score.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HeldOut {
    /// Under the settings' metric.
    pub score: f64,
    /// The standard error of the score, from its spread over the folds.
    pub stderr: f64,
    /// The rows that were tested, as positions in the dataset or the test table.
    pub rows: Vec<usize>,
    /// For each of them, the true amount or the position of the true class.
    pub answers: Vec<f64>,
    /// For each of them, how many times it counts.
    pub weights: Vec<f64>,
    /// For each of them, a probability for each class, or one amount.
    pub outputs: Vec<f64>,
    /// For each of them, the class that was decided; 0 for regression.
    pub decisions: Vec<usize>,
    /// The score of each fold.
    pub fold_scores: Vec<f64>,
    /// The position of the class that `f1` and `auc` are about, unless they are means over all.
    pub positive: Option<usize>,
    /// For each row, its fold or its part of the test table.
    parts: Vec<usize>,
    is_one_model: bool,
    /// What the first fold tuned.
    pub(super) members: Vec<Family>,
}

impl HeldOut {
    /// Learns from `train` and predicts `test`, with draws from `seed`. The classes are numbered
    /// by their first rows meanwhile, so that no tie or random draw depends on their names.
    fn fit_and_test(
        family: Family,
        train: &Examples,
        test: &Examples,
        job: Job,
        seed: u64,
    ) -> Result<Self> {
        let classes = job.goal.classes;
        let seen = train.answers.iter().chain(&*test.answers).map(|&answer| answer as usize);
        let order = IndexSet::<_>::from_iter(seen.filter(|&it| it < classes).chain(0..classes));
        let places = Vec::from_iter((0..classes).filter_map(|class| order.get_index_of(&class)));
        let renumber =
            |&answer: &f64| if classes > 0 { places[answer as usize] as f64 } else { answer };
        let answers = Arc::new(train.answers.iter().map(renumber).collect());
        let (train, goal) = (Examples { answers, ..train.clone() }, job.goal.renumbered(&places));
        let job = Job { goal: &goal, ..job };
        let learned = Learned::new(family, &train, job)?;
        let mut outputs = learned.predict_from(&train, &test.points, Job { seed, ..job })?;
        let (rule, mut row) = (learned.rule(&goal), Vec::new());
        let restore = |output: &mut [f64]| {
            output.clone_into(&mut row);
            output.iter_mut().zip(&places).for_each(|(output, &place)| *output = row[place]);
            order.get_index(rule.decide(&row)).copied().unwrap_or(0)
        };
        Ok(Self {
            decisions: outputs.chunks_exact_mut(classes.max(1)).map(restore).collect(),
            outputs,
            answers: test.answers.to_vec(),
            weights: (0..test.rows()).map(|row| test.weight(row)).collect(),
            members: learned.members().iter().map(|member| member.family).collect(),
            ..Self::default()
        })
    }

    fn each<'a>(&'a self, goal: &Goal) -> impl Iterator<Item = (usize, &'a [f64])> + use<'a> {
        self.outputs.chunks_exact(goal.classes.max(1)).enumerate()
    }

    /// The score under this goal, and that of each fold. Probabilities from different folds are
    /// not on one scale, so there AUC is a mean of folds.
    pub(super) fn rescored(&self, goal: &Goal) -> (f64, Vec<f64>) {
        let mut cards =
            vec![Scorecard::new(goal, false); self.parts.iter().max().map_or(0, |last| last + 1)];
        for (row, output) in self.each(goal) {
            cards[self.parts[row]].add(
                goal,
                output,
                self.decisions[row],
                self.answers[row],
                self.weights[row],
            );
        }
        let score = |card: &Scorecard| card.score(goal.metric, goal.positive);
        let folds = Vec::from_iter(cards.iter().map(score));
        let mean = mean_and_variance(&defined(&folds)).0;
        if goal.metric == Metric::Auc && !self.is_one_model && !mean.is_nan() {
            return (mean, folds);
        }
        (score(&cards.iter().fold(Scorecard::new(goal, false), Scorecard::and)), folds)
    }

    pub(super) fn scored(mut self, goal: &Goal) -> Self {
        (self.score, self.fold_scores) = self.rescored(goal);
        let scores = defined(&self.fold_scores);
        self.stderr = (mean_and_variance(&scores).1 / scores.len().max(1) as f64).sqrt();
        self.positive = goal.positive;
        self
    }

    /// The error of the likeliest class. And the mean of the classes' own errors, where each
    /// probability is first divided by the prior that it was made with.
    pub(crate) fn errors(&self, goal: &Goal, priors: &[f64]) -> Errors {
        let mut cards = [(); 2].map(|()| Scorecard::new(&goal.measuring(Metric::Accuracy), false));
        let inverses =
            Vec::from_iter(priors.iter().map(|&it| if it > 0.0 { 1.0 / it } else { 0.0 }));
        for (row, output) in self.each(goal) {
            for (card, rule) in cards.iter_mut().zip([Rule::Likeliest, Rule::Leaning(&inverses)]) {
                card.add(goal, output, rule.decide(output), self.answers[row], self.weights[row]);
            }
        }
        let error = |card: &Scorecard, metric| (1.0 - card.score(metric, None)).max(0.0);
        let [plain, adjusted] = cards.each_ref().map(|card| error(card, Metric::BalancedAccuracy));
        Errors { plain: error(&cards[0], Metric::Accuracy), balanced: plain.min(adjusted) }
    }

    pub(super) fn evaluation(&self, goal: &Goal, classes: &[String]) -> Evaluation {
        let mut ledger = Ledger::new(goal);
        self.each(goal).for_each(|(row, output)| {
            ledger.add(goal, output, self.decisions[row], self.answers[row], self.weights[row])
        });
        ledger.close(goal, classes)
    }

    pub(super) fn on_test(
        family: Family,
        train: &Examples,
        test: &Examples,
        job: Job,
    ) -> Result<Self> {
        let found = Self {
            rows: test.origins.to_vec(),
            parts: stratified(&test.answers, job.goal.classes > 0, TEST_PARTS, job.seed),
            is_one_model: true,
            ..Self::fit_and_test(family, train, test, job, job.seed)?
        };
        Ok(found.scored(job.goal))
    }
}

fn defined(scores: &[f64]) -> Vec<f64> {
    scores.iter().copied().filter(|score| !score.is_nan()).collect()
}

pub(crate) fn required_folds(examples: &Examples, settings: &Settings) -> Result<Vec<Fold>> {
    if settings.folds < 2 {
        return Err(Error::Setting("cross-validation needs at least 2 folds".into()));
    }
    let found = folds(examples, settings.folds, settings.seed);
    let what = match (&examples.order, &examples.groups) {
        (Some(_), _) => "rows that are all of one moment or group",
        (_, Some(_)) => "a single group",
        _ => "a single row",
    };
    if found.is_empty() { Err(Error::TooFewToFold(what.into())) } else { Ok(found) }
}

/// Tunes and fits inside each fold. `steps` advances by folds.
pub(crate) fn out_of_fold(
    family: Family,
    examples: &Examples,
    folds: &[Fold],
    job: Job,
    steps: &dyn Progress,
) -> Result<HeldOut> {
    examples.layout.require_outputs(3 * examples.rows())?;
    let one_by_one = job.deadline.is_some() || !examples.is_small();
    let run = |at| of_fold(family, examples, folds, at, job).inspect(|_| steps.advance(1));
    let parts: Vec<HeldOut> = match one_by_one {
        true => (0..folds.len()).map(run).collect::<Result<_>>()?,
        false => (0..folds.len()).into_par_iter().map(run).collect::<Result<_>>()?,
    };
    Ok(joined(parts, job.goal))
}

fn of_fold(
    family: Family,
    examples: &Examples,
    folds: &[Fold],
    at: usize,
    job: Job,
) -> Result<HeldOut> {
    let fold = &folds[at];
    let (train, test) = (examples.select(&fold.train), examples.select(&fold.test));
    let (job, seed) =
        (job.hurried(0.8 / (folds.len() - at) as f64), job.seed.wrapping_add(at as u64));
    Ok(HeldOut {
        rows: fold.test.clone(),
        parts: vec![at; test.rows()],
        ..HeldOut::fit_and_test(family, &train, &test, job, seed)?
    })
}

fn joined(parts: Vec<HeldOut>, goal: &Goal) -> HeldOut {
    let join = |mut all: HeldOut, part: HeldOut| {
        all.rows.extend(part.rows);
        all.answers.extend(part.answers);
        all.weights.extend(part.weights);
        all.outputs.extend(part.outputs);
        all.decisions.extend(part.decisions);
        all.parts.extend(part.parts);
        all
    };
    parts.into_iter().reduce(join).unwrap_or_default().scored(goal)
}

/// Cross-validates one model, with all its tuning inside each fold.
pub fn score(
    data: &Dataset,
    spec: &Spec,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<HeldOut> {
    let (Prepared { examples, goal, .. }, muted) =
        (data.prepare(spec.family.tokens(), settings)?, Muted(progress));
    let folds = required_folds(&examples, settings)?;
    progress.begin(spec.name(), folds.len());
    out_of_fold(
        spec.family,
        &examples,
        &folds,
        Job::new(&goal, settings.seed, &muted).within(settings.time_limit),
        progress,
    )
}

/// Like [`score`], on features that are themselves learned, such as a projection. Given a fold's
/// training rows, `features` makes its columns for all the rows.
pub fn score_learned_features(
    data: &Dataset,
    features: &dyn Fn(&[usize]) -> Result<Vec<Column>>,
    spec: &Spec,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<HeldOut> {
    let (Prepared { examples, goal, .. }, muted) =
        (data.prepare(spec.family.tokens(), settings)?, Muted(progress));
    let folds = required_folds(&examples, settings)?;
    let job = Job::new(&goal, settings.seed, &muted).within(settings.time_limit);
    progress.begin(spec.name(), folds.len());
    let run = |at: usize| {
        let seen = data.with_features(features(&folds[at].train)?)?;
        let prepared = seen.prepare(spec.family.tokens(), &settings.for_columns(&seen))?;
        of_fold(spec.family, &prepared.examples, &folds, at, job).inspect(|_| progress.advance(1))
    };
    Ok(joined((0..folds.len()).map(run).collect::<Result<_>>()?, &goal))
}

/// A neighbour model's score at each k.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KCurve {
    /// From 1 up.
    pub k: Vec<usize>,
    /// On the training rows, each of which is its own nearest neighbour.
    pub training: Vec<f64>,
    /// On rows that are left out in turn.
    pub validation: Vec<f64>,
}

/// Scores a `knn` spec at every k, with uniform votes unless it states others.
pub fn k_curve(
    data: &Dataset,
    spec: &Spec,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<KCurve> {
    let Family::Knn(knn) = spec.family else {
        return Err(Error::unsupported(spec, "be scored against k", "only knn can"));
    };
    let (Prepared { examples, goal, .. }, muted) =
        (data.prepare(knn.tokens, settings)?, Muted(progress));
    let (knn, job) =
        (neighbors::with_distance(knn, &examples.layout), Job::new(&goal, settings.seed, &muted));
    let largest = largest_k(&examples).max(knn.k.unwrap_or(1));
    let (left_out, relevance) = LeftOut::by_folds(
        &knn,
        &examples,
        &super::sampled_folds(&examples, 10_000, settings.folds, settings.seed),
        largest,
        job,
    )?;
    let census = Census::of(&knn, &examples);
    let neighborhood = Neighborhood::new(
        Geometry::new(&knn, &relevance, &examples, &census, &muted)?,
        &examples,
        &census,
        &muted,
    )?;
    let polls = neighborhood.collect(&examples.points.select(&left_out.rows), largest, &muted)?;
    let (k, weights): (Vec<usize>, _) =
        ((1..=largest).collect(), [knn.weights.unwrap_or(Weights::Uniform)]);
    let scores = |polled: &LeftOut| {
        polled
            .cards(&k, &weights, &goal)
            .iter()
            .map(|card| card.score(goal.metric, goal.positive))
            .collect()
    };
    Ok(KCurve {
        training: scores(&LeftOut::from_polls(polls, left_out.rows.clone(), &examples)),
        validation: scores(&left_out),
        k,
    })
}
