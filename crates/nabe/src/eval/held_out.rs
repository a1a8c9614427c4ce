//! Predictions for rows that had no part in the model that made them, tuning included.

use rayon::prelude::*;

use super::evaluation::Ledger;
use super::{Evaluation, Fold, Goal, Metric, Scorecard, folds};
use crate::data::{Examples, Prepared};
use crate::estimator::Learned;
use crate::job::Job;
use crate::neighbors::{self, Census, Geometry, LeftOut, Neighborhood, largest_k};
use crate::progress::Muted;
use crate::spec::{Family, Weights};
use crate::stats::{argmax, mean_and_variance};
use crate::table::Column;
use crate::{Dataset, Error, Progress, Result, Settings, Spec};

/// A test set is scored in this many interleaved parts to find its standard error.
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
    parts: Vec<usize>,
    /// What the first fold tuned.
    pub(super) members: Vec<Family>,
}

impl HeldOut {
    fn push(
        &mut self,
        learned: &Learned,
        goal: &Goal,
        outputs: Vec<f64>,
        test: &Examples,
        part: impl Fn(usize) -> usize,
    ) {
        let rule = learned.rule(goal);
        self.decisions
            .extend(outputs.chunks_exact(test.layout.outputs()).map(|output| rule.decide(output)));
        self.outputs.extend(outputs);
        self.answers.extend(&*test.answers);
        self.weights.extend((0..test.rows()).map(|row| test.weight(row)));
        self.parts.extend((0..test.rows()).map(part));
        if self.members.is_empty() {
            self.members = learned.members().iter().map(|member| member.family).collect();
        }
    }

    fn each<'a>(&'a self, goal: &Goal) -> impl Iterator<Item = (usize, &'a [f64])> + use<'a> {
        self.outputs.chunks_exact(goal.classes.max(1)).enumerate()
    }

    /// Probabilities from different folds are not on one scale, so there AUC is a mean of folds.
    fn scored(mut self, goal: &Goal, one_model: bool) -> Self {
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
        self.fold_scores =
            cards.iter().map(|card| card.score(goal.metric, goal.positive)).collect();
        let defined: Vec<f64> =
            self.fold_scores.iter().copied().filter(|score| !score.is_nan()).collect();
        let (mean, variance) = mean_and_variance(&defined);
        let pooled = cards
            .iter()
            .fold(Scorecard::new(goal, false), Scorecard::and)
            .score(goal.metric, goal.positive);
        self.score = if goal.metric == Metric::Auc && !one_model && !defined.is_empty() {
            mean
        } else {
            pooled
        };
        self.positive = goal.positive;
        self.stderr = (variance / defined.len().max(1) as f64).sqrt();
        self
    }

    /// The share of rows whose likeliest class is wrong.
    pub(crate) fn error(&self, goal: &Goal) -> f64 {
        let wrong =
            self.each(goal).filter(|&(row, output)| argmax(output) as f64 != self.answers[row]);
        wrong.fold(0.0, |sum, (row, _)| sum + self.weights[row]) / self.weights.iter().sum::<f64>()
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
        let (learned, mut found) = (
            Learned::new(family, train, job)?,
            Self { rows: test.origins.to_vec(), ..Self::default() },
        );
        found.push(
            &learned,
            job.goal,
            learned.predict_from(train, &test.points, job)?,
            test,
            |row| row % TEST_PARTS,
        );
        Ok(found.scored(job.goal, true))
    }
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
    let learned = Learned::new(family, &train, job.hurried(0.8 / (folds.len() - at) as f64))?;
    let outputs = learned.predict_from(
        &train,
        &test.points,
        Job { seed: job.seed.wrapping_add(at as u64), ..job },
    )?;
    let mut part = HeldOut { rows: fold.test.clone(), ..HeldOut::default() };
    part.push(&learned, job.goal, outputs, &test, |_| at);
    Ok(part)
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
    parts.into_iter().reduce(join).unwrap_or_default().scored(goal, false)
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
        Geometry::new(&knn, &relevance, &examples, &census)?,
        &examples,
        &census,
        true,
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
