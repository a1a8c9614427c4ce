//! Folds, and scores of predictions.

mod evaluation;
mod folds;
mod labels;
mod metrics;

pub use evaluation::EvaluationAccumulator;
pub use evaluation::{Calibration, ClassScores, Coverage, Evaluation};
pub use folds::{MAX_TESTED, folds, inner_folds, sampled_folds, stratified, test_train_ratio};
pub use labels::{LabelPredictions, LabelScores, evaluate_labels};
pub use metrics::{MetricAccumulator, TuningScore};
