//! Chooses the settings that a spec leaves open, on the training rows alone.

mod bayes;
mod knn;

pub(crate) use bayes::{CrossValidation, tune_bayes};
pub(crate) use knn::{LeaveOneOut, WEIGHTINGS, all_ks, sparse_ks, tune_knn};
