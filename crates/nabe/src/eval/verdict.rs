//! Whether one model's lead over another is larger than the noise.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::{Metric, Ranked};
use crate::stats::mean_and_variance;

/// The best model against another.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Lead {
    /// The other model's name.
    pub over: String,
    /// How much better the score is.
    pub margin: f64,
    /// The two-sided chance of such a margin between equally good models.
    pub p_value: f64,
    /// Whether that chance is under 5%.
    pub real: bool,
}

impl Lead {
    /// A paired t-test over the folds. Folds share training rows, so their scores vary less than
    /// independent ones would; Nadeau and Bengio's correction adds `overlap`, the ratio of test
    /// rows to training rows, to 1/folds.
    pub(super) fn new(best: &Ranked, other: &Ranked, metric: Metric, overlap: f64) -> Self {
        let pairs = best.held_out.fold_scores.iter().zip(&other.held_out.fold_scores);
        let gaps: Vec<f64> =
            pairs.map(|(a, b)| metric.gain(a - b)).filter(|gap| !gap.is_nan()).collect();
        let (mean, variance) = mean_and_variance(&gaps);
        let t = mean / (variance * (1.0 / gaps.len() as f64 + overlap)).sqrt();
        let p_value = match StudentsT::new(0.0, 1.0, gaps.len() as f64 - 1.0) {
            Ok(spread) if t > 0.0 => 2.0 * spread.sf(t),
            _ => 1.0,
        };
        Self {
            over: other.name.clone(),
            margin: metric.gain(best.score - other.score),
            p_value,
            real: p_value < 0.05,
        }
    }
}

pub(super) fn sentence(best: &Ranked, baseline: Option<&Lead>, runner_up: Option<&Lead>) -> String {
    let name = &best.name;
    let first = match baseline {
        _ if best.baseline => {
            return format!(
                "No model beats the baseline {name}: these columns say little about the target."
            );
        }
        Some(lead) if lead.real => {
            format!("{name} beats the best baseline, {}, by more than the noise.", lead.over)
        }
        Some(lead) => {
            format!("{name} leads the best baseline, {}, but by no more than the noise.", lead.over)
        }
        None => format!("{name} is first."),
    };
    match runner_up {
        Some(lead) if lead.real => format!("{first} Its lead over {} is real.", lead.over),
        Some(lead) => format!("{first} It cannot be told apart from {}.", lead.over),
        None => first,
    }
}
