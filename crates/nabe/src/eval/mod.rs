//! Folds, metrics, and the tuning of a single model.

mod evaluation;
mod folds;
mod metrics;
pub(crate) mod tuning;

pub(crate) use evaluation::EvaluationAccumulator;
pub use evaluation::{ClassScores, Evaluation};
pub(crate) use folds::{Fold, folds, overlap, sampled_folds, stratified};
pub(crate) use metrics::{MetricAccumulator, TuningScore};
