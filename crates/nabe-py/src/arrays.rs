//! Named arrays of parameters, as a dict of NumPy arrays.

use nabe::table::Arrays;
use numpy::prelude::*;
use numpy::{AllowTypeChange, PyArray1, PyArrayLikeDyn};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{Result, require_cells};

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
