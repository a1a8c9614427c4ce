//! Fast, exact nearest-neighbour and Bayes classification.
//!
//! Data takes one path: a [`Table`](table::Table) becomes a [`Dataset`], on which [`compare`]
//! scores models honestly and [`Model::fit`] fits the one to keep. This crate opens no data file
//! and prints nothing.
//!
//! ```
//! use nabe::table::{Cells, Column, Table};
//! use nabe::{Dataset, Model, Roles, Settings};
//!
//! let height = |values: &[f64]| Column::new("height", Cells::Numbers(values.to_vec()));
//! let animals = ["cat", "cat", "horse", "horse"].map(Some).into_iter().collect();
//! let table = Table::new(vec![
//!     height(&[23.0, 26.0, 150.0, 170.0]),
//!     Column::new("animal", Cells::Categories(animals)),
//! ])?;
//!
//! let data = Dataset::new(table, &Roles::default())?;
//! let model = Model::fit(&data, &"knn:k=3".parse()?, &Settings::default(), &())?;
//! let predicted = model.predict(&Table::new(vec![height(&[140.0])])?, &())?;
//! assert_eq!(model.classes()[predicted.classes[0]], "horse");
//! assert_eq!(predicted.outputs, [1.0 / 3.0, 2.0 / 3.0]);
//! # Ok::<(), nabe::Error>(())
//! ```

pub mod advice;
mod audit;
mod auto;
mod baseline;
mod bayes;
mod data;
mod error;
mod estimator;
mod eval;
pub mod explanation;
mod features;
pub mod inspection;
mod job;
#[doc(hidden)]
pub mod memory;
mod metric;
mod model;
mod neighbors;
mod parallel;
mod progress;
mod search;
mod settings;
mod spec;
mod stats;
pub mod table;
mod warning;

pub use audit::{Audit, Suspect, audit};
pub use data::{ColumnUse, Dataset, Roles, Task};
pub use error::{Error, Result};
pub use eval::{
    BayesError, ClassScores, Comparison, ErrorRange, Evaluation, Evaluator, HeldOut, KCurve, Lead,
    Metric, Ranked, bayes_error, compare, k_curve, score, score_learned_features,
};
pub use eval::{External, compare_with, splits};
pub use features::Feature;
pub use metric::Distance;
pub use model::{Change, ClassStatistics, Model, Neighbors, Predictions, Trainer, shards};
pub use neighbors::{vote, vote_with_priors};
pub use progress::Progress;
pub use settings::Settings;
pub use spec::Spec;
pub use warning::Warning;

/// The instruction set in use, or what is wrong with `NABE_SIMD`.
pub fn instruction_set() -> std::result::Result<&'static str, String> {
    nabe_kernels::Isa::check_environment().map(|()| nabe_kernels::Isa::current().name())
}
