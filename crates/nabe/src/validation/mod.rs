//! Scores of whole models on rows that they never saw, with all their tuning inside each fold.

mod bayes_error;
mod held_out;
mod importance;
mod k_curve;
mod nearest_loss;
mod noise_floor;
mod progress;
mod ranked;
mod references;

pub use bayes_error::{BayesError, ErrorRange, bayes_error};
pub(crate) use bayes_error::{Errors, NearestError};
pub use held_out::{HeldOut, score, score_learned_features};
pub(crate) use held_out::{joined, out_of_fold, out_of_fold_cached, required_folds};
pub use importance::{Importance, importance};
pub use k_curve::{KCurve, k_curve};
pub use noise_floor::NoiseFloor;
pub use progress::Progress;
pub use ranked::Ranked;
pub(crate) use references::references;
