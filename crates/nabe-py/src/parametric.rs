//! Centroids, neighbourhood components and mixtures, whose parameters Python keeps as arrays.

use nabe::Distance;
use nabe::neighbors::{
    GaussianMixture, MixtureParameters, MixtureSettings, NearestCentroid, NeighborhoodComponents,
};
use nabe::table::Cells;
use numpy::{PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::error::{Result, require_cells, value_error};
use crate::model::rows;
use crate::table;
use crate::threads::run;

type Object<'py> = Bound<'py, PyAny>;
type Rows<'py> = Bound<'py, PyArray2<f64>>;
type Lists = Vec<Vec<f64>>;
type Jobs = Option<isize>;

/// The centroids, their deviations, and the columns' spreads.
#[pyfunction]
pub fn centroids(
    data: &Object,
    classes: Vec<usize>,
    distance: &str,
    shrinkage: Option<f64>,
) -> Result<(Lists, Lists, Vec<f64>)> {
    let (table, distance) =
        (table::read(data)?, distance.parse::<Distance>().map_err(value_error)?);
    run(data.py(), None, move |_| {
        let fitted = shrinkage
            .into_iter()
            .fold(NearestCentroid::new(&table, &classes, distance)?, NearestCentroid::shrunk);
        Ok((fitted.centroids, fitted.deviations, fitted.spreads))
    })
}

#[pyfunction]
pub fn centroid_distances<'py>(
    data: &Object<'py>,
    centroids: PyReadonlyArray2<f64>,
    weights: Vec<f64>,
    p: f64,
) -> Result<Rows<'py>> {
    let centroids: Lists =
        centroids.as_array().rows().into_iter().map(|row| row.to_vec()).collect();
    let (table, count) = (table::read(data)?, centroids.len());
    require_cells(table.rows(), count, "the distances")?;
    let distances = run(data.py(), None, move |_| {
        Ok(NearestCentroid::distances(&table, &centroids, &weights, p)?)
    })?;
    rows(data.py(), distances, count)
}

#[pyfunction]
pub fn components_objective(
    data: &Object,
    classes: Vec<usize>,
    components: Vec<f64>,
    n_jobs: Jobs,
) -> Result<(f64, Vec<f64>)> {
    let Cells::Vectors(numbers) = table::cells(data)? else {
        return Err(value_error("neighbourhood components need dense numbers"));
    };
    run(data.py(), n_jobs, move |progress| {
        Ok(NeighborhoodComponents::objective(&numbers, &classes, &components, progress)?)
    })
}

/// Weights, means, covariances, and the probabilities of the categories.
type Mixture = (Vec<f64>, Lists, Lists, Vec<Lists>);

fn unpacked(
    form: &str,
    (weights, means, covariances, probabilities): Mixture,
) -> Result<MixtureParameters> {
    let covariance_type = form.parse().map_err(value_error)?;
    Ok(MixtureParameters { covariance_type, weights, means, covariances, probabilities })
}

fn packed(it: MixtureParameters) -> Mixture {
    (it.weights, it.means, it.covariances, it.probabilities)
}

fn settings(form: &str, components: usize, floor: f64) -> Result<MixtureSettings> {
    let mut settings = MixtureSettings::new(components);
    (settings.covariance_type, settings.floor) = (form.parse().map_err(value_error)?, floor);
    Ok(settings)
}

#[pyfunction]
pub fn mixture_start(
    data: &Object,
    form: &str,
    floor: f64,
    responsibilities: PyReadonlyArray2<f64>,
    n_jobs: Jobs,
) -> Result<Mixture> {
    let (table, shares) = (table::read(data)?, responsibilities.as_array());
    let (settings, shares) =
        (settings(form, shares.ncols(), floor)?, Vec::from_iter(shares.iter().copied()));
    run(data.py(), n_jobs, move |_| {
        Ok(packed(GaussianMixture::estimate(&table, &shares, settings)?))
    })
}

/// `stop` has the most rounds, the tolerance, and the log-likelihood of the round before.
#[pyfunction]
pub fn mixture_fit(
    data: &Object,
    form: &str,
    floor: f64,
    start: Mixture,
    stop: (usize, f64, f64),
    n_jobs: Jobs,
) -> Result<(Mixture, Vec<f64>, bool)> {
    let (table, mut settings) = (table::read(data)?, settings(form, start.0.len(), floor)?);
    let start = unpacked(form, start)?;
    (settings.rounds, settings.tolerance) = (stop.0, stop.1);
    run(data.py(), n_jobs, move |progress| {
        let fitted = GaussianMixture::resume(&table, start, stop.2, settings, progress)?;
        Ok((packed(fitted.parameters), fitted.history, fitted.converged))
    })
}

#[pyfunction]
pub fn mixture_log_joint<'py>(
    data: &Object<'py>,
    form: &str,
    mixture: Mixture,
    n_jobs: Jobs,
) -> Result<Rows<'py>> {
    let (table, count, mixture) = (table::read(data)?, mixture.0.len(), unpacked(form, mixture)?);
    let logs = run(data.py(), n_jobs, move |progress| {
        Ok(GaussianMixture::log_joint_of(&mixture, &table, progress)?)
    })?;
    rows(data.py(), logs, count)
}
