//! Whether one model's lead over another is larger than the noise, and what a ranking means.

use nabe_core::stats::mean_and_variance;
use nabe_models::data::Objective;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::{Metric, Ranked};

const SIGNIFICANCE: f64 = 0.05;

/// The best model's lead over another model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Lead {
    /// The other model's name.
    pub over: String,
    /// The margin by which the best model's score is better.
    pub margin: f64,
    /// The two-sided p-value of the margin.
    pub p_value: f64,
    /// Whether the p-value is under 5%.
    pub real: bool,
}

impl Lead {
    pub(super) fn new(
        best: &Ranked,
        other: &Ranked,
        metric: Metric,
        test_train_ratio: f64,
    ) -> Self {
        let pairs = best.held_out.fold_scores.iter().zip(&other.held_out.fold_scores);
        let p_value = p_value(pairs.map(|(a, b)| metric.gain(a - b)), test_train_ratio);
        let (over, margin) = (other.name.clone(), metric.gain(best.score - other.score));
        Self { over, margin, p_value, real: p_value < SIGNIFICANCE }
    }
}

/// A paired t-test over the folds' margins. Folds share training rows, so their scores vary less
/// than independent ones would; Nadeau and Bengio's correction adds `test_train_ratio`, the ratio
/// of test rows to training rows, to 1/folds.
fn p_value(margins: impl Iterator<Item = f64>, test_train_ratio: f64) -> f64 {
    let margins = Vec::from_iter(margins.filter(|margin| !margin.is_nan()));
    let (mean, variance) = mean_and_variance(&margins);
    let t = mean / (variance * (1.0 / margins.len() as f64 + test_train_ratio)).sqrt();
    match StudentsT::new(0.0, 1.0, margins.len() as f64 - 1.0) {
        Ok(distribution) if t > 0.0 => 2.0 * distribution.sf(t),
        _ => 1.0,
    }
}

/// The model that ranks the rows best, with its AUC, and whether that is beyond chance.
///
/// A model can order the rows well and still never decide for a rare class, so a baseline that
/// nothing beats does not show that the columns are useless.
fn best_ranking<'a>(
    models: &'a [Ranked],
    objective: &Objective,
    test_train_ratio: f64,
) -> Option<(&'a str, f64, bool)> {
    let by_auc = objective.measuring(Metric::Auc);
    let tried = models.iter().filter(|model| !model.baseline && objective.classes > 0);
    let count = tried.clone().count() as f64;
    let scored = tried.map(|model| (&*model.name, model.held_out.rescored(&by_auc)));
    let (name, (auc, folds)) =
        scored.filter(|it| !it.1.0.is_nan()).max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
    // The test is one-sided, and the best of several models must pass a stricter one.
    let chance = count * p_value(folds.iter().map(|auc| auc - 0.5), test_train_ratio) / 2.0;
    Some((name, auc, chance < SIGNIFICANCE))
}

/// Writes the verdict. `models` has the best model first, and the leads are that model's.
pub(super) fn sentence(
    models: &[Ranked],
    [baseline, runner_up]: [Option<&Lead>; 2],
    objective: &Objective,
    test_train_ratio: f64,
) -> String {
    /// An AUC this high is worth a look, even where the rows are too few to prove it.
    const PROMISING: f64 = 0.6;
    let (best, name, metric) = (&models[0], &models[0].name, objective.metric);
    let is_clear = baseline.is_some_and(|lead| lead.real) || metric == Metric::Auc;
    let ranking = (!is_clear).then(|| best_ranking(models, objective, test_train_ratio)).flatten();
    let hidden = ranking.and_then(|(model, auc, is_real)| match is_real {
        true => Some(format!(
            "Yet the columns do tell the classes apart: {model} ranks the rows with an AUC of {auc:.2}, \
             where chance gives 0.50."
        )),
        false => (best.baseline && auc >= PROMISING).then(|| {
            format!("{model} ranks the rows with an AUC of {auc:.2}, but more rows are needed to tell that from chance.")
        }),
    });
    let first = match baseline {
        _ if best.baseline && hidden.is_some() => {
            format!("No model beats the baseline {name} on {metric}.")
        }
        _ if best.baseline => format!(
            "No model beats the baseline {name}: to the models tried, these columns say little about the target."
        ),
        Some(lead) if lead.real => {
            format!("{name} beats the best baseline, {}, by more than the noise.", lead.over)
        }
        Some(lead) => {
            format!("{name} leads the best baseline, {}, but by no more than the noise.", lead.over)
        }
        None => format!("{name} is first."),
    };
    let second = runner_up.map(|lead| match lead.real {
        true => format!("Its lead over {} is real.", lead.over),
        false => format!("It cannot be told apart from {}.", lead.over),
    });
    Vec::from_iter([Some(first), second, hidden].into_iter().flatten()).join(" ")
}
