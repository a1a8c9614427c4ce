//! Fast, exact nearest-neighbour and Bayes classification.
//!
//! ```
//! use nabe::KnnParams;
//!
//! let rows = [[23.0, 4.0], [26.0, 5.0], [150.0, 450.0], [170.0, 600.0]];
//! let model = KnnParams::new(3).fit(&rows, &["cat", "cat", "horse", "horse"])?;
//! assert_eq!(model.predict(&[[140.0, 400.0]])?, ["horse"]);
//! # Ok::<(), nabe::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Classify or predict numbers | [`KnnParams`], [`NaiveBayesParams`], [`LdaParams`], [`QdaParams`], [`GmmParams`], [`AdditiveParams`], [`KrigingParams`] or [`AutoParams`], which fit into a [`Classifier`] or a [`Regressor`] |
//! | Search vectors that come and go, under filters on their fields, exactly or at a stated recall | [`Index`] |
//! | Search under any distance | [`NearestNeighbors`] |
//! | Fill gaps, find outliers, estimate densities | [`neighbors`] |
//! | Pass rows | Slices, `ndarray` views, or anything else that is [`Rows`] |
//! | Work as the command does | A [`Table`](table::Table) as a [`Dataset`], with [`compare()`], [`audit()`] and [`Model`] |
//!
//! Positions count from 0. This crate opens no data file and prints nothing; `nabe-io` reads files.

mod api;
mod audit;
mod compare;
mod index;
pub mod inspection;
mod model;
mod multi_label;
mod validation;

pub use api::{
    AdditiveParams, AutoParams, Classifier, Float, GmmParams, KnnParams, KrigingParams, LdaParams,
    MatrixView, NaiveBayesParams, NearestNeighbors, QdaParams, Regressor, Row, Rows, neighbors,
};
pub use audit::{Audit, Outlier, Suspect, audit, outliers};
pub use compare::{Comparison, External, Lead, compare, compare_external, splits};
#[doc(hidden)]
pub use index::padded;
pub use index::{
    Element, Field, FieldKind, FieldValues, Filter, Found, Id, Ids, Index, IndexMetric, Matches,
    Query, Records, Retrieved,
};
pub use model::{
    Change, ClassStatistics, Evaluator, Model, Neighbors, Predictions, Reason, Threshold, Trainer,
    shards,
};
pub use multi_label::MultiLabel;
pub use nabe_core::error::IndexError;
pub use nabe_core::features::Feature;
#[doc(hidden)]
pub use nabe_core::stats::{Eigen, dot, inverse};
pub use nabe_core::warning::{Code, Severity, Warning};
pub use nabe_core::{Error, Result, table};
#[doc(hidden)]
pub use nabe_core::{advice, memory, writer};
pub use nabe_models::data::{ColumnUse, Dataset, Direction, Metric, Roles, Settings, Task};
pub use nabe_models::explanation;
pub use nabe_models::families::bayes::Covariance;
pub use nabe_models::families::knn::{Scale, Weights};
#[doc(hidden)]
pub use nabe_models::families::knn::{Search, vote, with_ties};
pub use nabe_models::scoring::{Calibration, ClassScores, Coverage, Evaluation, LabelScores};
pub use nabe_models::spec::Spec;
pub use nabe_search::distance::Distance;
#[doc(hidden)]
pub use nabe_search::vectors::IdList;
#[doc(hidden)]
pub use validation::score_learned_features;
pub use validation::{
    BayesError, ErrorRange, HeldOut, Importance, KCurve, NoiseFloor, Progress, Ranked, bayes_error,
    importance, k_curve, score,
};

pub mod drift {
    //! How new rows differ from a model's training rows. See [`Model::drift`](crate::Model::drift).

    pub use nabe_models::drift::{Change, ColumnDrift, Distribution, Drift, NeighborTest};
}

/// Returns the name of the instruction set in use, or an error message if `NABE_SIMD` is invalid.
pub fn instruction_set() -> std::result::Result<&'static str, String> {
    nabe_kernels::Isa::check_environment().map(|()| nabe_kernels::Isa::current().name())
}

/// Runs the examples in the guide as tests.
#[cfg(all(doctest, feature = "ndarray"))]
#[doc = include_str!("../../../docs/reference/rust.md")]
struct Guide;
