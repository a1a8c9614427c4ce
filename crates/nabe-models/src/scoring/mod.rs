//! Folds, and scores of predictions.

mod evaluation;
mod folds;
mod metrics;

pub use evaluation::EvaluationAccumulator;
pub use evaluation::{Calibration, ClassScores, Coverage, Evaluation};
pub use folds::{MAX_TESTED, folds, inner_folds, sampled_folds, stratified, test_train_ratio};
pub use metrics::{MetricAccumulator, TuningScore};
