//! Other uses of neighbours than the vote of the k nearest.
//!
//! | To | Use |
//! |---|---|
//! | Fill missing cells | [`Imputer`] |
//! | Find strange rows | [`LocalOutlierFactor`], or [`outliers`](crate::outliers) for a dataset |
//! | Estimate a density | [`KernelDensity`], [`GaussianMixture`] |
//! | Classify by class means | [`NearestCentroid`] |
//! | Learn a projection that helps k-NN | [`NeighborhoodComponents`] |
//! | Vote or count within a radius | [`Model::outputs_within`], [`Model::count_within`] |

mod centroid;
mod components;
mod density;
mod imputer;
mod mixture;
mod outlier_factor;

pub use centroid::NearestCentroid;
pub use components::NeighborhoodComponents;
pub use density::KernelDensity;
pub use imputer::Imputer;
pub use mixture::{GaussianMixture, MixtureSettings};
pub use outlier_factor::LocalOutlierFactor;

pub use nabe_models::families::bayes::{CovarianceType, MixtureParameters};
pub use nabe_models::families::density::{Kernel, Smoothing};
#[doc(hidden)]
pub use nabe_models::families::knn::{NeighborLists, Reachability};

use nabe_core::features::{Encoder, Field, Points};
use nabe_core::table::Table;

use crate::{Dataset, Error, KnnParams, Model, Result, Roles, Rows, Settings};

/// A model that only holds these rows for search.
fn searchable(rows: &(impl Rows + ?Sized), params: &KnnParams) -> Result<Model> {
    let roles = Roles::without_target();
    Model::fit(&Dataset::new(rows.to_table()?, &roles)?, &params.spec()?, &Settings::default(), &())
}

/// A table's columns as they come, and the encoder for later rows.
fn encoded(table: &Table) -> Result<(Encoder, Points)> {
    table.columns().iter().try_for_each(nabe_core::features::refuse_infinite)?;
    let fields = table.columns().iter().map(|column| Field::new(column, true)).collect();
    let mut encoder = Encoder::new(fields, Vec::new(), true);
    let points = encoder.learn(table)?;
    Ok((encoder, points))
}

/// Rows that are all dense numbers or all sparse ones.
fn numbers(table: &Table) -> Result<Points> {
    let points = encoded(table)?.1;
    if points.category_columns > 0 || (points.sparse.is_some() && points.numbers.width() > 0) {
        return Err(Error::Shape(
            "these rows must be all numbers; give categories as indicators".into(),
        ));
    }
    Ok(points)
}

/// The number of classes, given each row's position among them.
fn class_count(classes: &[usize], rows: usize) -> Result<usize> {
    match classes.iter().max() {
        Some(&last) if classes.len() == rows && last < rows => Ok(last + 1),
        _ => Err(Error::Shape(format!("{rows} rows need as many classes, numbered from 0"))),
    }
}
