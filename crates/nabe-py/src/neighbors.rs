//! Imputing, outlier factors, densities and radius queries, on a model's rows.

use std::sync::Arc;

use nabe::neighbors::{Kernel, KernelDensity, Reachability, Smoothing, threshold};
use numpy::prelude::*;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{Result, require_cells, value_error};
use crate::model::{Model, indices, rows};
use crate::threads::{query, run};
use crate::{Array, Jobs, Object, Rows, arrays, table};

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
) -> Result<Rows<'py>> {
    let (classes, model) = (model.0.classes().len(), model.0.clone());
    let outputs = query(data.py(), n_jobs, table::read(data)?, move |table, progress| {
        Ok(model.outputs_within(table, radius, progress)?)
    })?;
    rows(data.py(), outputs, classes)
}

/// Counts votes. Query `q` has the voters from `starts[q]` to `starts[q + 1]`. See `nabe::vote`.
#[pyfunction]
pub fn vote<'py>(
    k: Option<usize>,
    weights: &str,
    totals: Vec<f64>,
    prior_factors: Option<Vec<f64>>,
    starts: Vec<usize>,
    voters: PyReadonlyArray2<'py, f64>,
) -> Result<Rows<'py>> {
    let (py, classes) = (voters.py(), totals.len());
    let rule = (k.unwrap_or(usize::MAX), weights.parse().map_err(value_error)?);
    require_cells(starts.len(), classes, "the votes")?;
    let voters = voters.to_vec().map_err(value_error)?;
    let outputs = run(py, None, move |_| {
        let lists = starts.windows(2).filter_map(|ends| voters.as_chunks().0.get(ends[0]..ends[1]));
        Ok(nabe::vote(rule, &totals, prior_factors.as_deref(), lists)?)
    })?;
    rows(py, outputs, classes)
}

/// Runs `work` with a search in Python. `search(queries, count)` gives the flat distances and
/// positions of those queries' neighbours.
fn searching<T>(search: &Object, work: impl FnOnce(nabe::Search) -> nabe::Result<T>) -> Result<T> {
    let mut raised = None;
    let result = work(&mut |queries, count| {
        let found = search
            .call1((indices(search.py(), queries.to_vec()), count))
            .and_then(|it| it.extract());
        found.map(|(distances, rows)| (rows, distances)).map_err(|error| {
            raised = Some(error);
            nabe::Error::Cancelled
        })
    });
    raised.map_or(Ok(()), Err)?;
    Ok(result?)
}

/// Distances, rows and each query's start. See `nabe::with_ties`.
#[pyfunction]
pub fn with_ties<'py>(
    search: &Object<'py>,
    sizes: (usize, usize, usize),
    multiplicities: Vec<f64>,
) -> Result<(Array<'py>, Array<'py, isize>, Array<'py, isize>)> {
    let (py, mut starts) = (search.py(), vec![0]);
    let lists = searching(search, |search| nabe::with_ties(sizes, &multiplicities, search))?;
    lists.iter().for_each(|list| starts.push(starts[starts.len() - 1] + list.len()));
    let (rows, distances): (_, Vec<_>) = lists.into_iter().flatten().unzip();
    Ok((distances.into_pyarray(py), indices(py, rows), indices(py, starts)))
}

/// The arrays that an `outlier-factor` model has, under a search of the rows among themselves.
#[pyfunction]
pub fn outlier_factors<'py>(
    search: &Object<'py>,
    rows: usize,
    k: usize,
    contamination: Option<f64>,
) -> Result<Bound<'py, PyDict>> {
    let (found, lists) = searching(search, |search| Reachability::new(rows, k, search))?;
    let factors = found.factors(&lists);
    arrays::write(search.py(), &found.arrays(&factors, threshold(&factors, contamination)))
}

/// The factors of queries with these neighbours, among rows with those arrays.
#[pyfunction]
pub fn outlier_scores<'py>(
    k_distances: PyReadonlyArray1<'py, f64>,
    mean_distances: PyReadonlyArray1<f64>,
    distances: PyReadonlyArray2<f64>,
    rows: Vec<usize>,
) -> Result<Array<'py>> {
    // Only the neighbours' entries are copied, so that one query costs little.
    let of_rows = |all: &PyReadonlyArray1<f64>| {
        rows.iter().map(|&row| all.get(row).copied().unwrap_or(f64::NAN)).collect()
    };
    let near = Reachability {
        k: distances.shape()[1].max(1),
        k_distances: of_rows(&k_distances),
        mean_distances: of_rows(&mean_distances),
    };
    let lists = ((0..rows.len()).collect(), distances.as_array().iter().copied().collect());
    Ok(near.factors(&lists).into_pyarray(k_distances.py()))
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
            Ok(density.score_rows(&table, smoothing, progress)?)
        })?;
        Ok(logs.into_pyarray(data.py()))
    }
}
