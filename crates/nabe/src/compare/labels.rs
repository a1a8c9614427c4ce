//! Compares models on a multi-label target. Every label has the same folds, and a score pools the
//! decisions of all labels.

use std::time::Instant;

use nabe_core::advice::{Advice, OptionName};
use nabe_core::monitor::CancelOnly;
use nabe_core::table::Table;
use nabe_models::data::{Examples, LabelSets, Objective, Prepared};
use nabe_models::families::Params;
use nabe_models::family::FitContext;
use nabe_models::scoring::{LabelPredictions, evaluate_labels};

use super::{
    Comparison, TestRows, is_optional, rank, skipped_for, skipped_for_time, specs_to_run, verdict,
};
use crate::validation::{joined, out_of_fold};
use crate::{
    Code, Dataset, Error, HeldOut, Metric, Progress, Ranked, Result, Settings, Spec, Warning, audit,
};

/// The defaults are few, since each is fitted for every label.
const DEFAULTS: [&str; 5] = ["zero-r", "naive-bayes", "knn", "additive", "auto"];
/// The labels are imbalanced if a smaller fraction of them is present.
const MIN_PRESENT: f64 = 0.25;

pub(super) fn compare(
    (data, mut sets): (&Dataset, LabelSets),
    specs: &[Spec],
    test: Option<Table>,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Comparison> {
    let (binary, cancel_only) = (LabelSets::binary_settings(settings)?, CancelOnly(&progress));
    let objective = &Objective::new(&binary, &LabelSets::binary_target(data.target()), &[0.0; 2])?;
    let mut unconstrained = settings.clone();
    unconstrained.monotone.clear();
    let tokens = super::tokens(specs);
    let (prepared, twins) = data.prepare_for_folds(tokens, &unconstrained, &cancel_only)?;
    let Prepared { examples, encoder, .. } = &prepared;
    let (mut warnings, mut target) = (data.warnings().to_vec(), data.target.for_testing());
    let test_set = TestRows::new(test, (data, &prepared), settings, &mut target, &mut warnings)?;
    // A new combination of known labels is no mistake.
    warnings.retain(|it| (it.code, it.column.as_deref()) != (Code::Unseen, Some(data.target())));
    let findings = audit::score_warnings(data, &prepared, &twins, settings).into_iter();
    warnings.extend(findings.filter(|it| it.code == Code::Duplicates));
    sets.extend(&target.classes);
    let layout = binary.layout(encoder, &LabelSets::binary_target(data.target()))?;
    let for_label = |rows: &Examples, label: &str| Examples {
        targets: sets.indicator(label, &target.classes, &rows.targets).into(),
        layout: layout.clone(),
        ..rows.clone()
    };
    let mut specs_to_run = specs_to_run(specs, &for_label(examples, &sets.labels[0]));
    specs_to_run.retain(|spec| {
        let is_wanted = DEFAULTS.contains(&spec.to_string().as_str())
            || specs.iter().any(|named| named.params == spec.params);
        is_wanted && spec.params.check_constraints(settings).is_ok()
    });
    let context = FitContext::under(settings, objective, &cancel_only);
    // Each model's held-out probabilities are kept, for every label.
    layout.require_outputs((specs_to_run.len() + 3) * sets.labels.len() * examples.rows())?;
    let (mut models, mut evaluations) = (Vec::new(), Vec::new());
    for spec in &specs_to_run {
        let optional = is_optional(spec, specs);
        if optional && let Some(skipped) = skipped_for_time(spec, &models, context) {
            warnings.push(skipped);
            continue;
        }
        let start = Instant::now();
        progress.begin(&spec.to_string(), sets.labels.len());
        let share = if spec.params == Params::AUTO { 1.0 } else { 1.0 / specs_to_run.len() as f64 };
        let context = context.with_time_fraction(share);
        let of_label = |(at, label): (usize, &String)| {
            let context = context.with_time_fraction(1.0 / (sets.labels.len() - at) as f64);
            let train = for_label(examples, label);
            let found = match &test_set {
                TestRows::Folds(folds) => out_of_fold(spec.params, &train, folds, context, &()),
                TestRows::Test(test) => {
                    HeldOut::on_test(spec.params, &train, &for_label(test, label), context)
                }
            };
            found.inspect(|_| progress.advance(1))
        };
        let parts = match sets.labels.iter().enumerate().map(of_label).collect::<Result<Vec<_>>>() {
            Err(error) if optional && !matches!(error, Error::Cancelled) => {
                warnings.push(skipped_for(spec, &error));
                continue;
            }
            parts => parts?,
        };
        let predicted = parts.iter().map(|HeldOut { outputs, decisions, targets, .. }| {
            LabelPredictions { outputs, decisions, targets }
        });
        let scores =
            evaluate_labels(&sets.labels, &Vec::from_iter(predicted), &parts[0].weights, objective);
        evaluations.push((spec.to_string(), scores));
        let ranked =
            Ranked::new(spec.clone(), joined(parts, objective), start.elapsed().as_secs_f64());
        progress.scored(&ranked);
        models.push(ranked);
    }
    let ratio = test_set.ratio();
    let [over_baseline, over_runner_up] = rank(&mut models, objective, ratio);
    let best = models[0].name.clone();
    evaluations.sort_by_key(|it| it.0 != best);
    let evaluation = evaluations.swap_remove(0).1;
    if objective.metric == Metric::Accuracy && evaluation.calibration.observed < MIN_PRESENT {
        let finding = "most rows lack most labels, so predicting none has a high accuracy; use ";
        let advice = Advice::new(finding).option(OptionName::Metric, Metric::F1);
        warnings.push(Warning::advising(Some(data.target()), Code::Imbalance, advice));
    }
    let leads = [over_baseline.as_ref(), over_runner_up.as_ref()];
    Ok(Comparison {
        rows: data.rows(),
        target: data.target().to_owned(),
        task: data.task(),
        metric: objective.metric,
        folds: test_set.folds(),
        columns: data.columns().to_vec(),
        best,
        verdict: verdict::sentence(&models, leads, objective, ratio),
        over_baseline,
        over_runner_up,
        over_exportable: None,
        evaluation,
        bayes_error: None,
        noise_floor: None,
        warnings,
        models,
    })
}
