//! Predictions for rows that had no part in the model that made them, tuning included.

use indexmap::IndexSet;
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::stats::mean_and_variance;
use nabe_core::table::Column;
use nabe_models::data::{DecisionRule, Examples, Fold, Objective, Prepared};
use nabe_models::families::Params;
use nabe_models::families::additive::Cache;
use nabe_models::family::FitContext;
use nabe_models::scoring::{
    Evaluation, EvaluationAccumulator, MetricAccumulator, folds, stratified,
};
use rayon::prelude::*;

use super::{Errors, Progress};
use crate::{Dataset, Error, Metric, Result, Settings, Spec};

/// A test set is scored in this many stratified parts to find its standard error.
const TEST_PARTS: usize = 10;

/// One model's held-out predictions and their score.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HeldOut {
    /// The score under the settings' metric.
    pub score: f64,
    /// The standard error of the score, from its spread over the folds.
    pub stderr: f64,
    /// The rows that were tested, as positions in the dataset or the test table.
    pub rows: Vec<usize>,
    /// Each tested row's true regression value or class index.
    pub targets: Vec<f64>,
    /// Each tested row's weight.
    pub weights: Vec<f64>,
    /// Each tested row's class probabilities, or its predicted regression value.
    pub outputs: Vec<f64>,
    /// Each tested row's predicted class, or 0 for regression.
    pub decisions: Vec<usize>,
    /// The score of each fold.
    pub fold_scores: Vec<f64>,
    /// The position of the positive class of `f1` and `auc`, unless they are averaged over all
    /// classes.
    pub positive: Option<usize>,
    /// Each row's fold, or its part of the test table.
    parts: Vec<usize>,
    is_one_model: bool,
    /// The members' parameters as tuned in the first fold.
    pub(crate) members: Vec<Params>,
}

impl HeldOut {
    /// Learns from `train` and predicts `test`, with draws from `seed`. The classes are numbered
    /// by their first rows meanwhile, so that no tie or random draw depends on their names.
    fn fit_and_test(
        family: Params,
        train: &Examples,
        test: &Examples,
        context: FitContext,
        seed: u64,
    ) -> Result<Self> {
        let classes = context.objective.classes;
        let seen = train.targets.iter().chain(&*test.targets).map(|&answer| answer as usize);
        let order = IndexSet::<_>::from_iter(seen.filter(|&it| it < classes).chain(0..classes));
        let new_index = Vec::from_iter((0..classes).filter_map(|class| order.get_index_of(&class)));
        let renumber =
            |&answer: &f64| if classes > 0 { new_index[answer as usize] as f64 } else { answer };
        let targets = train.targets.iter().map(renumber).collect();
        let (train, objective) =
            (Examples { targets, ..train.clone() }, context.objective.renumbered(&new_index));
        let context = FitContext { objective: &objective, is_trial: true, ..context };
        let learned = family.fit(&train, context)?;
        let mut outputs =
            learned.predict_from(&train, &test.points, FitContext { seed, ..context })?;
        let (rule, mut row) = (learned.rule(&objective), Vec::new());
        let restore = |output: &mut [f64]| {
            output.clone_into(&mut row);
            output.iter_mut().zip(&new_index).for_each(|(output, &index)| *output = row[index]);
            order.get_index(rule.decide(&row)).copied().unwrap_or(0)
        };
        Ok(Self {
            decisions: outputs.chunks_exact_mut(classes.max(1)).map(restore).collect(),
            outputs,
            targets: test.targets.to_vec(),
            weights: (0..test.rows()).map(|row| test.weight(row)).collect(),
            members: learned.members().iter().map(|member| member.params()).collect(),
            ..Self::default()
        })
    }

    /// Gives `add` each row's position, output, decision, target and weight.
    fn each(&self, objective: &Objective, mut add: impl FnMut(usize, &[f64], usize, f64, f64)) {
        for (row, output) in self.outputs.chunks_exact(objective.classes.max(1)).enumerate() {
            add(row, output, self.decisions[row], self.targets[row], self.weights[row]);
        }
    }

    /// Returns the score under this objective, and that of each fold. Probabilities from different
    /// folds are not on one scale, so there AUC is a mean of folds.
    pub(crate) fn rescored(&self, objective: &Objective) -> (f64, Vec<f64>) {
        let empty = MetricAccumulator::new(objective, false);
        let mut parts = vec![empty.clone(); self.parts.iter().max().map_or(0, |last| last + 1)];
        self.each(objective, |row, output, decision, target, weight| {
            parts[self.parts[row]].add(objective, output, decision, target, weight);
        });
        let score = |sums: &MetricAccumulator| sums.score(objective.metric, objective.positive);
        let folds = Vec::from_iter(parts.iter().map(score));
        let mean = mean_and_variance(&defined(&folds)).0;
        if objective.metric == Metric::Auc && !self.is_one_model && !mean.is_nan() {
            return (mean, folds);
        }
        (score(&parts.iter().fold(empty, MetricAccumulator::merge)), folds)
    }

    pub(crate) fn scored(mut self, objective: &Objective) -> Self {
        (self.score, self.fold_scores) = self.rescored(objective);
        let scores = defined(&self.fold_scores);
        self.stderr = (mean_and_variance(&scores).1 / scores.len().max(1) as f64).sqrt();
        self.positive = objective.positive;
        self
    }

    /// Returns the error rate of predicting the likeliest class, and the balanced error rate. The
    /// latter is the lower of those with and without dividing each probability by its prior.
    pub(crate) fn errors(&self, objective: &Objective, priors: &[f64]) -> Errors {
        let inverses =
            Vec::from_iter(priors.iter().map(|&it| if it > 0.0 { 1.0 / it } else { 0.0 }));
        let rules = [DecisionRule::MostProbable, DecisionRule::Weighted(&inverses)];
        let [plain, adjusted] = rules.map(|rule| {
            let mut sums = MetricAccumulator::new(&objective.measuring(Metric::Accuracy), false);
            self.each(objective, |_, output, _, target, weight| {
                sums.add(objective, output, rule.decide(output), target, weight);
            });
            [Metric::Accuracy, Metric::BalancedAccuracy]
                .map(|metric| (1.0 - sums.score(metric, None)).max(0.0))
        });
        Errors { plain: plain[0], balanced: plain[1].min(adjusted[1]) }
    }

    pub(crate) fn evaluation(&self, objective: &Objective, classes: &[String]) -> Evaluation {
        let mut sums = EvaluationAccumulator::new(objective);
        self.each(objective, |_, output, decision, target, weight| {
            sums.add(objective, output, decision, target, weight);
        });
        sums.finish(objective, classes)
    }

    pub(crate) fn on_test(
        family: Params,
        train: &Examples,
        test: &Examples,
        context: FitContext,
    ) -> Result<Self> {
        let has_classes = context.objective.classes > 0;
        let found = Self {
            rows: test.origins.to_vec(),
            parts: stratified(&test.targets, has_classes, TEST_PARTS, context.seed),
            is_one_model: true,
            ..Self::fit_and_test(family, train, test, context, context.seed)?
        };
        Ok(found.scored(context.objective))
    }
}

fn defined(scores: &[f64]) -> Vec<f64> {
    scores.iter().copied().filter(|score| !score.is_nan()).collect()
}

pub(crate) fn required_folds(examples: &Examples, settings: &Settings) -> Result<Vec<Fold>> {
    if settings.folds < 2 {
        return Err(Error::Setting("cross-validation needs at least 2 folds".into()));
    }
    let mut found = folds(examples, settings.folds, settings.seed);
    // The final model learns a wild row. A fold that tested it would score a model that had not.
    let is_alone = |&row: &usize| match &examples.groups {
        Some(all) => all.iter().filter(|&&it| it == all[row]).count() == 1,
        None => true,
    };
    let wild = if examples.order.is_none() { examples.wild_rows() } else { Vec::new() };
    for row in wild.into_iter().filter(is_alone) {
        for Fold { train, test } in found.iter_mut().filter(|fold| fold.test.len() > 1) {
            if let Ok(at) = test.binary_search(&row) {
                train.insert(train.partition_point(|&other| other < row), test.remove(at));
            }
        }
    }
    let what = match (&examples.order, &examples.groups) {
        (Some(_), _) => "rows that are all of one moment or group",
        (_, Some(_)) => "a single group, or copies of one row,",
        _ => "a single row",
    };
    if found.is_empty() { Err(Error::TooFewToFold(what.into())) } else { Ok(found) }
}

/// Tunes and fits inside each fold. `steps` advances by folds.
pub(crate) fn out_of_fold(
    family: Params,
    examples: &Examples,
    folds: &[Fold],
    context: FitContext,
    steps: &dyn Monitor,
) -> Result<HeldOut> {
    out_of_fold_cached(family, examples, (folds, &[]), context, steps)
}

/// Runs [`out_of_fold`] with a cache for each fold that several families share.
pub(crate) fn out_of_fold_cached(
    family: Params,
    examples: &Examples,
    (folds, caches): (&[Fold], &[Cache]),
    context: FitContext,
    steps: &dyn Monitor,
) -> Result<HeldOut> {
    examples.layout.require_outputs(3 * examples.rows())?;
    examples.require_copies(1)?;
    let one_by_one = context.deadline.is_some() || !examples.is_small();
    let run = |at: usize| {
        let context = FitContext { cache: caches.get(at), ..context };
        of_fold(family, examples, folds, at, context).inspect(|_| steps.advance(1))
    };
    let parts: Vec<HeldOut> = match one_by_one {
        true => (0..folds.len()).map(run).collect::<Result<_>>()?,
        false => (0..folds.len()).into_par_iter().map(run).collect::<Result<_>>()?,
    };
    Ok(joined(parts, context.objective))
}

fn of_fold(
    family: Params,
    examples: &Examples,
    folds: &[Fold],
    at: usize,
    context: FitContext,
) -> Result<HeldOut> {
    let fold = &folds[at];
    let (train, test) = (examples.select(&fold.train), examples.select(&fold.test));
    let context = context.with_time_fraction(0.8 / (folds.len() - at) as f64);
    let seed = context.seed.wrapping_add(at as u64);
    Ok(HeldOut {
        rows: fold.test.clone(),
        parts: vec![at; test.rows()],
        ..HeldOut::fit_and_test(family, &train, &test, context, seed)?
    })
}

pub(crate) fn joined(parts: Vec<HeldOut>, objective: &Objective) -> HeldOut {
    let join = |mut all: HeldOut, part: HeldOut| {
        all.rows.extend(part.rows);
        all.targets.extend(part.targets);
        all.weights.extend(part.weights);
        all.outputs.extend(part.outputs);
        all.decisions.extend(part.decisions);
        all.parts.extend(part.parts);
        all
    };
    parts.into_iter().reduce(join).unwrap_or_default().scored(objective)
}

/// Prepares the rows and their folds, and hands them to `run`.
pub(super) fn with_folds<T>(
    (data, spec, settings): (&Dataset, &Spec, &Settings),
    progress: &dyn Progress,
    run: impl FnOnce(&Examples, &[Fold], FitContext) -> Result<T>,
) -> Result<T> {
    data.require_one_label()?;
    spec.params.check_constraints(settings)?;
    let cancel_only = CancelOnly(&progress);
    let Prepared { examples, objective, .. } =
        data.prepare_for_folds(spec.params.tokens(), settings, &cancel_only)?.0;
    let folds = required_folds(&examples, settings)?;
    progress.begin(spec.name(), folds.len());
    run(&examples, &folds, FitContext::under(settings, &objective, &cancel_only))
}

/// Cross-validates one model, with all its tuning inside each fold.
pub fn score(
    data: &Dataset,
    spec: &Spec,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<HeldOut> {
    with_folds((data, spec, settings), progress, |examples, folds, context| {
        out_of_fold(spec.params, examples, folds, context, &progress)
    })
}

/// Cross-validates like [`score`], on features that are themselves learned, such as a projection.
/// Given a fold's training rows, `features` makes its columns for all the rows.
pub fn score_learned_features(
    data: &Dataset,
    features: &dyn Fn(&[usize]) -> Result<Vec<Column>>,
    spec: &Spec,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<HeldOut> {
    with_folds((data, spec, settings), progress, |examples, folds, context| {
        let run = |at: usize| {
            let seen = data.with_features(features(&folds[at].train)?)?;
            let prepared = seen.prepare(spec.params.tokens(), &settings.for_columns(&seen))?;
            let (groups, redundancy) = (examples.groups.clone(), examples.redundancy);
            let examples = Examples { groups, redundancy, ..prepared.examples };
            of_fold(spec.params, &examples, folds, at, context).inspect(|_| progress.advance(1))
        };
        Ok(joined((0..folds.len()).map(run).collect::<Result<_>>()?, context.objective))
    })
}
