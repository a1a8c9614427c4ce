//! Named arrays of parameters, as a dict of NumPy arrays.

use nabe::table::Arrays;
use numpy::prelude::*;
use numpy::{AllowTypeChange, PyArray1, PyArrayLikeDyn, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::Rows;
use crate::error::{Result, require_cells, value_error};
use crate::model::rows;
use crate::threads::run;

pub fn read(given: &Bound<PyDict>) -> Result<Arrays> {
    given.iter().try_fold(Arrays::default(), |all, (name, array)| {
        let array: PyArrayLikeDyn<f64, AllowTypeChange> = array.extract()?;
        let values = Vec::from_iter(array.as_array().iter().copied());
        Ok(all.with(&name.extract::<String>()?, array.shape(), values))
    })
}

pub fn write<'py>(py: Python<'py>, arrays: &Arrays) -> Result<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (name, shape, values) in arrays.iter() {
        require_cells(values.len(), 1, name)?;
        dict.set_item(name, PyArray1::from_slice(py, values).reshape(shape)?)?;
    }
    Ok(dict)
}

fn square(matrix: &PyReadonlyArray2<f64>) -> Result<(Vec<f64>, usize)> {
    let cells = Vec::from_iter(matrix.as_array().iter().copied());
    let is_valid = matrix.shape()[0] == matrix.shape()[1] && cells.iter().all(|it| it.is_finite());
    is_valid
        .then(|| (cells, matrix.shape()[0]))
        .ok_or_else(|| value_error("the matrix must be square and finite"))
}

/// Returns the eigenvalues of a symmetric matrix, in descending order.
#[pyfunction]
pub fn eigenvalues(matrix: PyReadonlyArray2<f64>) -> Result<Vec<f64>> {
    let (cells, size) = square(&matrix)?;
    run(matrix.py(), None, move |progress| Ok(nabe::Eigen::of(cells, size, &progress)?.values))
}

/// Inverts a symmetric, positive-definite matrix.
#[pyfunction]
pub fn inverse<'py>(matrix: PyReadonlyArray2<'py, f64>) -> Result<Rows<'py>> {
    let (cells, size) = square(&matrix)?;
    let found = run(matrix.py(), None, move |progress| Ok(nabe::inverse(&cells, size, &progress)?));
    rows(matrix.py(), found?, size)
}
