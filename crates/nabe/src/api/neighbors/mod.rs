//! Typed models beyond classification and regression by the k nearest rows. Each has a `model`,
//! which can be saved.
//!
//! | To | Use |
//! |---|---|
//! | Fill missing cells | [`Imputer`] |
//! | Find outliers | [`LocalOutlierFactor`], or [`outliers`](crate::outliers) for a dataset |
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
pub use nabe_models::families::density::{Kernel, Smoothing};
pub use nabe_models::families::mixture::{CovarianceType, MixtureParameters};
#[doc(hidden)]
pub use nabe_models::families::outlier_factor::{Reachability, threshold};
pub use outlier_factor::LocalOutlierFactor;

use nabe_core::table::{Cells, Column, Labels, Table};

use crate::{Dataset, Error, KnnParams, Model, Result, Roles, Rows, Settings, Task};

fn fit(data: &Dataset, spec: &str, settings: &Settings) -> Result<Model> {
    Model::fit(data, &spec.parse()?, settings, &())
}

/// A model of the family `name` that searches these rows as `params` say.
pub(super) fn searching(
    rows: &(impl Rows + ?Sized),
    name: &str,
    params: &KnnParams,
) -> Result<Model> {
    let data = Dataset::new(rows.to_table()?, &Roles::without_target())?;
    fit(&data, &params.spec()?.to_string().replacen("knn", name, 1), &Settings::default())
}

/// Builds a classification dataset. `classes` numbers each row's class from 0.
fn labelled(table: Table, classes: &[usize]) -> Result<Dataset> {
    let count =
        classes.iter().max().filter(|&&last| last < table.rows() && classes.len() == table.rows());
    let refusal =
        || Error::Shape(format!("{} rows need as many classes, numbered from 0", table.rows()));
    let names = (0..=*count.ok_or_else(refusal)?).map(|class| class.to_string()).collect();
    let labels = Labels::new(names, classes.iter().map(|&class| class as u32).collect())?;
    let mut roles = Roles::with_target("(class)");
    (roles.as_given, roles.task) = (true, Some(Task::Classification));
    let mut columns = table.into_columns();
    columns.push(Column::new("(class)", Cells::Categories(labels)));
    Dataset::new(Table::new(columns)?, &roles)
}

/// The values of one of a model's arrays.
fn array(model: &Model, name: &str) -> Result<Vec<f64>> {
    Ok(model.arrays("")?.get(name).map_or_else(Vec::new, |array| array.1.to_vec()))
}
