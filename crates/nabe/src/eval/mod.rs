//! Folds, metrics, and the tuning of a single model.

mod evaluation;
mod folds;
mod metrics;
pub(crate) mod tuning;

pub(crate) use evaluation::EvaluationAccumulator;
pub use evaluation::{ClassScores, Coverage, Evaluation};
pub(crate) use folds::{
    MAX_TESTED, folds, inner_folds, sampled_folds, stratified, test_train_ratio,
};
pub(crate) use metrics::{MetricAccumulator, TuningScore};
