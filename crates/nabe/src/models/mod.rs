//! The model families: what each learns, and how it predicts.
//!
//! A model takes three steps. Its spec is *tuned* (in `eval`), plain data is *learned* from rows,
//! and an estimator is *built* from that data. Only the plain data is saved or merged.

pub(crate) mod additive;
mod baseline;
pub(crate) mod bayes;
pub(crate) mod conformal;
mod context;
pub(crate) mod density;
pub(crate) mod ensemble;
mod estimator;
pub(crate) mod knn;
pub(crate) mod kriging;
mod model_state;
mod prebuilt;

pub(crate) use context::{FitContext, TrainingInfo};
pub(crate) use estimator::{Estimator, LearnedParams, State};
pub(crate) use model_state::ModelState;
pub(crate) use prebuilt::Prebuilt;
