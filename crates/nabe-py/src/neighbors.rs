//! Imputing, outlier factors, densities and radius queries, on a model's rows.

use std::sync::Arc;

use nabe::neighbors::{
    Kernel, KernelDensity, LocalOutlierFactor, NeighborLists, Reachability, Smoothing,
};
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::error::{Result, require_cells, value_error};
use crate::model::{Model, indices, rows};
use crate::table;
use crate::threads::{query, run};

type Object<'py> = Bound<'py, PyAny>;
type Array<'py, T = f64> = Bound<'py, PyArray1<T>>;
type Jobs = Option<isize>;

#[pyfunction]
pub fn impute<'py>(
    model: &Model,
    data: &Object<'py>,
    n_jobs: Jobs,
) -> Result<Vec<table::Written<'py>>> {
    let model = model.0.clone();
    let filled = query(data.py(), n_jobs, table::read(data)?, move |table, progress| {
        Ok(model.impute(table, progress)?)
    })?;
    table::write(data.py(), filled)
}

#[pyfunction]
pub fn count_within<'py>(
    model: &Model,
    data: &Object<'py>,
    radius: f64,
    n_jobs: Jobs,
) -> Result<Array<'py, isize>> {
    let model = model.0.clone();
    let counts = query(data.py(), n_jobs, table::read(data)?, move |table, progress| {
        Ok(model.count_within(table, radius, progress)?)
    })?;
    Ok(indices(data.py(), counts))
}

#[pyfunction]
pub fn outputs_within<'py>(
    model: &Model,
    data: &Object<'py>,
    radius: f64,
    n_jobs: Jobs,
) -> Result<Bound<'py, PyArray2<f64>>> {
    let (classes, model) = (model.0.classes().len(), model.0.clone());
    let outputs = query(data.py(), n_jobs, table::read(data)?, move |table, progress| {
        Ok(model.outputs_within(table, radius, progress)?)
    })?;
    rows(data.py(), outputs, classes)
}

/// As `vote`, where query `q` has the voters from `starts[q]` to `starts[q + 1]`, and all count.
#[pyfunction]
pub fn vote_in_full<'py>(
    weights: &str,
    totals: Vec<f64>,
    starts: Vec<usize>,
    voters: numpy::PyReadonlyArray2<'py, f64>,
) -> Result<Bound<'py, PyArray2<f64>>> {
    let (py, classes) = (voters.py(), totals.len());
    let spec = format!("knn:k={},weights={weights}", u32::MAX).parse()?;
    let voters = voters.as_slice().map_err(value_error)?.as_chunks().0;
    let lists: Option<Vec<_>> =
        starts.windows(2).map(|ends| voters.get(ends[0]..ends[1])).collect();
    require_cells(starts.len(), classes, "the votes")?;
    rows(
        py,
        nabe::vote(
            &spec,
            &totals,
            lists.ok_or_else(|| value_error("a start lies past the voters"))?,
        )?,
        classes,
    )
}

/// Each training row's k-distance, mean reachability distance and outlier factor.
fn arrays(py: Python<'_>, (found, factors): (Reachability, Vec<f64>)) -> [Array<'_>; 3] {
    [found.k_distances, found.mean_distances, factors].map(|values| values.into_pyarray(py))
}

#[pyfunction]
pub fn outlier_factors<'py>(
    py: Python<'py>,
    model: &Model,
    k: usize,
    n_jobs: Jobs,
) -> Result<[Array<'py>; 3]> {
    let model = model.0.clone();
    Ok(arrays(
        py,
        run(py, n_jobs, move |progress| Ok(LocalOutlierFactor::measure(&model, k, progress)?))?,
    ))
}

/// `search(rows, count)` gives the flat distances and positions of those training rows' neighbours.
#[pyfunction]
pub fn outlier_factors_by<'py>(
    search: &Object<'py>,
    rows: usize,
    k: usize,
) -> Result<[Array<'py>; 3]> {
    let (py, mut raised) = (search.py(), None);
    let call = |rows: &[usize], count| -> PyResult<NeighborLists> {
        let (distances, found): (Vec<f64>, Vec<usize>) =
            search.call1((indices(py, rows.to_vec()), count))?.extract()?;
        Ok((found, distances))
    };
    let result = Reachability::with_factors(rows, k, &mut |rows, count| {
        call(rows, count).map_err(|error| {
            raised = Some(error);
            nabe::Error::Cancelled
        })
    });
    raised.map_or(Ok(()), Err)?;
    Ok(arrays(py, result?))
}

fn kernel(name: &str) -> Result<Kernel> {
    name.parse().map_err(|_| value_error(format!("there is no kernel {name:?}")))
}

/// The logarithm of a kernel that integrates to 1, at each distance.
#[pyfunction]
pub fn log_kernel<'py>(
    name: &str,
    bandwidth: f64,
    dimensions: usize,
    distances: PyReadonlyArray1<'py, f64>,
) -> Result<Array<'py>> {
    let kernel = kernel(name)?;
    let integral = kernel.log_integral(dimensions, bandwidth);
    Ok(distances
        .as_array()
        .mapv(|distance| kernel.log_at(distance / bandwidth) - integral)
        .into_pyarray(distances.py()))
}

#[pyclass(frozen, module = "nabe._core")]
pub struct Density {
    model: Py<Model>,
    weights: Option<Arc<Vec<f64>>>,
    density: Arc<KernelDensity>,
}

#[pymethods]
impl Density {
    #[new]
    fn new(py: Python, model: Py<Model>, weights: Option<Vec<f64>>, n_jobs: Jobs) -> Result<Self> {
        let weights = weights.map(Arc::new);
        let (rows, shared) = (model.get().0.clone(), weights.clone());
        let density = run(py, n_jobs, move |progress| {
            Ok(KernelDensity::of(rows, shared.as_ref().map(|it| &it[..]), progress)?)
        })?;
        Ok(Self { model, weights, density: density.into() })
    }

    fn __getnewargs__(&self, py: Python) -> (Py<Model>, Option<Vec<f64>>, Jobs) {
        (self.model.clone_ref(py), self.weights.as_deref().cloned(), None)
    }

    fn best_bandwidth(&self, py: Python, name: &str, n_jobs: Jobs) -> Result<f64> {
        let (density, kernel) = (self.density.clone(), kernel(name)?);
        run(py, n_jobs, move |progress| Ok(density.best_bandwidth(kernel, progress)?))
    }

    fn log_densities<'py>(
        &self,
        data: &Object<'py>,
        name: &str,
        bandwidth: f64,
        tolerances: (f64, f64),
        n_jobs: Jobs,
    ) -> Result<Array<'py>> {
        let (density, mut smoothing) =
            (self.density.clone(), Smoothing::new(kernel(name)?, bandwidth));
        (smoothing.absolute_tolerance, smoothing.relative_tolerance) = tolerances;
        let table = table::read(data)?;
        let logs = run(data.py(), n_jobs, move |progress| {
            Ok(density.log_densities_with(&table, smoothing, progress)?)
        })?;
        Ok(logs.into_pyarray(data.py()))
    }
}
