//! Tunes the decision threshold toward rare classes, for metrics that argmax does not optimise.

use nabe_core::stats::proportions;

use crate::data::{DecisionRule, Examples, Metric, Objective};
use crate::scoring::{MetricAccumulator, TuningScore};

/// Multipliers of calibrated probabilities. Costs, where given, decide in place of these.
pub(super) fn tune(outputs: &[f64], tested: &Examples, objective: &Objective) -> Option<Vec<f64>> {
    let frequencies = proportions(&tested.totals());
    let toward_rare = |power: f64| {
        frequencies.iter().map(|&it| if it > 0.0 { it.powf(-power) } else { 1.0 }).collect()
    };
    let toward = |positive: usize, odds: f64| {
        (0..frequencies.len()).map(|class| if class == positive { odds } else { 1.0 }).collect()
    };
    let candidates: Vec<Vec<f64>> = match (objective.metric, objective.positive) {
        _ if objective.costs.is_some() => return None,
        // The best threshold for F1 is half the best score, and so never above a half.
        (Metric::F1, Some(positive)) => {
            (0..30).map(|step| toward(positive, 1.15f64.powi(step))).collect()
        }
        (Metric::F1 | Metric::BalancedAccuracy, _) => {
            (0..=6).map(|step| toward_rare(f64::from(step) / 5.0)).collect()
        }
        _ => return None,
    };
    TuningScore::best(candidates.into_iter().map(|multipliers| {
        let rule = DecisionRule::Weighted(&multipliers);
        let score = MetricAccumulator::of(objective, rule, outputs, tested).tuning_score(objective);
        (multipliers, score)
    }))
}
