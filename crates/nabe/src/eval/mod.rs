//! Honest scores: metrics, folds, and the comparison of models.

mod bayes_error;
mod compare;
mod evaluation;
mod external;
mod folds;
mod goal;
mod held_out;
mod scorecard;
mod verdict;

pub use bayes_error::{BayesError, ErrorRange, bayes_error};
pub(crate) use bayes_error::{Errors, NearestError};
pub use compare::{Comparison, Ranked, compare, compare_with};
pub use evaluation::{ClassScores, Evaluation, Evaluator};
pub use external::{External, splits};
pub(crate) use folds::{Fold, folds, sampled_folds};
pub use goal::Metric;
pub(crate) use goal::{Goal, Rule};
pub use held_out::{HeldOut, KCurve, k_curve, score, score_learned_features};
pub(crate) use held_out::{out_of_fold, required_folds};
pub(crate) use scorecard::{Merit, Scorecard};
pub use verdict::Lead;
