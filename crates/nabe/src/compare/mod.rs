//! Scores baselines and models on the same rows, and ranks them.

mod external;
mod labels;
mod test_rows;
mod verdict;

use std::time::Instant;

use nabe_core::features::TokenizerOptions;
use nabe_core::monitor::CancelOnly;
use nabe_core::stats::rounded_to;
use nabe_core::table::Table;
use nabe_models::data::{Examples, Objective, Prepared};
use nabe_models::families::Params;
use nabe_models::families::additive::Cache;
use nabe_models::family::FitContext;
use serde::Serialize;

pub use external::{External, splits};
pub use verdict::Lead;

use test_rows::TestRows;

use crate::validation::{NearestError, NoiseFloor, out_of_fold_cached, references};
use crate::{
    BayesError, Code, ColumnUse, Dataset, Error, Evaluation, HeldOut, Metric, Progress, Ranked,
    Result, Settings, Spec, Task, Warning, audit,
};

/// A ranking of models, with an estimate of the lowest achievable error.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The number of training rows.
    pub rows: usize,
    /// The name of the target column.
    pub target: String,
    /// The task: classification or regression.
    pub task: Task,
    /// The metric of the scores.
    pub metric: Metric,
    /// The number of folds, or `None` if a test table was scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folds: Option<usize>,
    /// How each column other than the target is used.
    pub columns: Vec<ColumnUse>,
    /// The models, best first. Ties keep the order in which the models were run.
    pub models: Vec<Ranked>,
    /// The name of the best model.
    pub best: String,
    /// The best model's lead over the best baseline.
    pub over_baseline: Option<Lead>,
    /// The best model's lead over the next model that is not a baseline.
    pub over_runner_up: Option<Lead>,
    /// The best model's lead over the best one that can be [exported as SQL](crate::Model::to_sql),
    /// unless they are the same model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub over_exportable: Option<Lead>,
    /// A summary of the leads in words.
    pub verdict: String,
    /// The best model's held-out scores under every metric.
    pub evaluation: Evaluation,
    /// The estimated Bayes error, or `None` for regression.
    pub bayes_error: Option<BayesError>,
    /// The estimated noise floor, or `None` for classification.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noise_floor: Option<NoiseFloor>,
    /// Warnings about what was guessed or left out, and what may make the scores misleading.
    pub warnings: Vec<Warning>,
}

impl Comparison {
    /// Describes the cost of choosing the best exportable model, if that is not the best model.
    pub fn cost_of_export(&self) -> Option<String> {
        let Lead { over, margin, real, .. } = self.over_exportable.as_ref()?;
        let margin = match self.metric {
            Metric::Accuracy | Metric::BalancedAccuracy => {
                format!("{:.1} points of", 100.0 * margin)
            }
            _ => format!("{} in", rounded_to(*margin, 2)),
        };
        let noise = if *real { "more than" } else { "within" };
        Some(format!(
            "To export SQL, choose {over}: it costs {margin} {}, which is {noise} the noise.",
            self.metric
        ))
    }
}

/// Scores the baselines and `specs`, or with none given every family that suits the data, by
/// cross-validation or on `test`. Each result goes to [`Progress::scored`] as it comes.
pub fn compare(
    data: &Dataset,
    specs: &[Spec],
    test: Option<Table>,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Comparison> {
    compare_external(data, specs, &[], test, settings, progress)
}

/// Runs [`compare`], and ranks models that the caller has fitted beside those of `specs`.
pub fn compare_external(
    data: &Dataset,
    specs: &[Spec],
    external: &[External],
    test: Option<Table>,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Comparison> {
    data.require_two_classes()?;
    specs.iter().try_for_each(|spec| spec.params.check_constraints(settings))?;
    if let Some(sets) = data.label_sets()?.filter(|_| external.is_empty()) {
        return labels::compare((data, sets), specs, test, settings, progress);
    }
    data.require_one_label()?;
    let cancel_only = CancelOnly(&progress);
    let (prepared, twins) = data.prepare_for_folds(tokens(specs), settings, &cancel_only)?;
    let Prepared { examples, objective, .. } = &prepared;
    let context = FitContext::under(settings, objective, &cancel_only);
    let (mut warnings, mut target) = (data.warnings().to_vec(), data.target.for_testing());
    let test_set = TestRows::new(test, (data, &prepared), settings, &mut target, &mut warnings)?;
    warnings.extend(data.note_constrained_class(settings));
    warnings.extend(audit::score_warnings(data, &prepared, &twins, settings));

    let mut models: Vec<Ranked> = Vec::new();
    let mut specs_to_run = specs_to_run(specs, examples);
    specs_to_run.retain(|spec| spec.params.check_constraints(settings).is_ok());
    // Any external model counts as a named one, so the default families are not run.
    specs_to_run.retain(|spec| external.is_empty() || !specs.is_empty() || spec.is_baseline());
    // Each model's held-out probabilities are kept.
    examples.layout.require_outputs((specs_to_run.len() + 3) * examples.rows())?;
    let caches = Vec::from_iter((0..test_set.folds().unwrap_or(1)).map(|_| Cache::default()));
    for (at, spec) in specs_to_run.iter().enumerate() {
        let optional = is_optional(spec, specs);
        if optional && let Some(skipped) = skipped_for_time(spec, &models, context) {
            warnings.push(skipped);
            continue;
        }
        let time_fraction =
            if spec.params == Params::AUTO { 0.9 } else { 1.0 / (specs_to_run.len() - at) as f64 };
        match run(
            spec,
            examples,
            (&test_set, &caches),
            context.with_time_fraction(time_fraction),
            progress,
        ) {
            Err(error) if optional && !matches!(error, Error::Cancelled) => {
                warnings.push(skipped_for(spec, &error));
            }
            ranked => {
                models.push(ranked?);
                progress.scored(&models[models.len() - 1]);
            }
        }
    }
    for model in external {
        models.push(model.ranked(&models[0].held_out, objective, &examples.totals())?);
    }
    let (folds, test_train_ratio) = (test_set.folds(), test_set.ratio());
    let [over_baseline, over_runner_up] = rank(&mut models, objective, test_train_ratio);
    let best = &models[0];
    let has_sql = |it: &&Ranked| !it.external && it.spec.params.properties().has_sql;
    let over_exportable = models
        .iter()
        .find(has_sql)
        .filter(|it| it.name != best.name && !best.baseline)
        .filter(|_| !examples.layout.has_sparse && !examples.layout.has_media)
        .map(|other| Lead::new(best, other, objective.metric, test_train_ratio));
    // `auto` would take as long again, and its members show the same.
    let tried = || models.iter().filter(|model| !model.baseline && !model.external);
    if let Some(model) = tried().find(|it| it.spec.params != Params::AUTO).or(tried().next())
        && folds.is_some()
        && !context.is_past_deadline()
    {
        let (spec, candidates) = (model.name.parse()?, audit::split_candidates(data, examples));
        let usual = (&spec, &model.held_out);
        warnings.extend(audit::other_scores(data, &candidates, usual, settings, progress)?);
    }
    let is_regression = data.task() == Task::Regression;
    progress.begin(if is_regression { "noise floor" } else { "Bayes error" }, 1);
    let families = Vec::from_iter(specs_to_run.iter().map(|spec| spec.params));
    let references = references(examples, &families, settings.folds, context)?;
    let seen = || models.iter().map(|model| &model.held_out).chain(&references);
    let noise_floor =
        is_regression.then(|| NoiseFloor::measure(examples, seen(), context)).transpose()?;
    let nearest = (!is_regression).then(|| NearestError::measure(examples, context)).transpose()?;
    let leads = [over_baseline.as_ref(), over_runner_up.as_ref()];
    Ok(Comparison {
        rows: data.rows(),
        target: data.target().to_owned(),
        task: data.task(),
        metric: objective.metric,
        folds,
        columns: data.columns().to_vec(),
        best: best.name.clone(),
        verdict: verdict::sentence(&models, leads, objective, test_train_ratio),
        over_baseline,
        over_runner_up,
        over_exportable,
        evaluation: best.held_out.evaluation(objective, &target.classes),
        bayes_error: nearest.map(|nearest| nearest.with_best(seen(), objective)),
        noise_floor,
        warnings,
        models,
    })
}

/// Whether a comparison may go on without this model, which nobody `named` and no verdict needs.
fn is_optional(spec: &Spec, named: &[Spec]) -> bool {
    named.is_empty() && !matches!(spec.params, Params::AUTO | Params::Baseline(_))
}

/// The warning for an optional model whose time has passed, once another has been `scored`.
fn skipped_for_time(spec: &Spec, scored: &[Ranked], context: FitContext) -> Option<Warning> {
    let message = || format!("{spec} was skipped, since the time limit had passed");
    (scored.iter().any(|model| !model.baseline) && context.is_past_deadline())
        .then(|| Warning::new(Code::Skipped, message()))
}

fn skipped_for(spec: &Spec, error: &Error) -> Warning {
    Warning::new(Code::Skipped, format!("{spec} was skipped: {error}"))
}

/// The kinds of term that these models read, or that the default ones do.
fn tokens(specs: &[Spec]) -> TokenizerOptions {
    let each = specs.iter().map(|spec| spec.params.tokens());
    each.reduce(TokenizerOptions::union).unwrap_or(Params::AUTO.tokens())
}

/// Puts the best model first. Returns its leads over the best baseline and over the runner-up.
fn rank(models: &mut [Ranked], objective: &Objective, test_train_ratio: f64) -> [Option<Lead>; 2] {
    let gain = |model: &Ranked| {
        if model.score.is_nan() { f64::MIN } else { objective.metric.gain(model.score) }
    };
    models.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
    [true, false].map(|baseline| {
        let mut others = models[1..].iter().filter(|_| !models[0].baseline);
        let other = others.find(|other| other.baseline == baseline)?;
        Some(Lead::new(&models[0], other, objective.metric, test_train_ratio))
    })
}

fn run(
    spec: &Spec,
    examples: &Examples,
    (test_set, caches): (&TestRows, &[Cache]),
    context: FitContext,
    steps: &dyn Progress,
) -> Result<Ranked> {
    let start = Instant::now();
    steps.begin(&spec.to_string(), test_set.folds().unwrap_or(1));
    let held_out = match test_set {
        TestRows::Folds(folds) => {
            out_of_fold_cached(spec.params, examples, (folds, caches), context, &steps)?
        }
        TestRows::Test(test) => HeldOut::on_test(
            spec.params,
            examples,
            test,
            FitContext { cache: caches.first(), ..context },
        )?,
    };
    let (tuned, members) = match (spec.params, test_set) {
        (Params::AUTO, _) => {
            (Params::AUTO, held_out.members.iter().map(|&member| member.into()).collect())
        }
        // Its k comes with its metric, so one more fit would take long and say no more.
        (Params::Kriging(_), _) => (held_out.members[0], Vec::new()),
        (family, TestRows::Folds(_)) if held_out.members[0] != family => {
            (family.fit(examples, context)?.params(), Vec::new())
        }
        _ => (held_out.members[0], Vec::new()),
    };
    let ranked = Ranked::new(spec.clone(), held_out, start.elapsed().as_secs_f64());
    Ok(Ranked { spec: tuned.into(), members, ..ranked })
}

/// Lists the specs to run, with baselines first and `auto` last, so that the simpler model wins a
/// tie.
fn specs_to_run(named: &[Spec], examples: &Examples) -> Vec<Spec> {
    let (mut specs, defaults): (Vec<_>, Vec<_>) =
        Params::compared(examples).into_iter().map(Spec::from).partition(Spec::is_baseline);
    for spec in if named.is_empty() { &defaults } else { named } {
        if !specs.iter().any(|known| known.to_string() == spec.to_string()) {
            specs.push(spec.clone());
        }
    }
    specs
}
