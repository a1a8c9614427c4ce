//! An index's fields and filters, in and out of the forms that `nabe/_fields.py` describes.

use nabe::{FieldValues, Filter};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyList, PyString};
use serde_json::Value;

use crate::Object;
use crate::error::{Result, value_error};

/// This depth exceeds that of any accepted filter, so it only stops a dict that contains itself.
const MAX_DEPTH: usize = 100;

/// A field's name, its kind, its values, and which of those are missing.
#[derive(FromPyObject)]
pub struct Column<'py>(String, String, Object<'py>, PyReadonlyArray1<'py, bool>);

impl Column<'_> {
    pub fn values(&self) -> Result<(String, FieldValues)> {
        fn present<T: numpy::Element + Copy>(column: &Column) -> Result<Vec<Option<T>>> {
            let values: PyReadonlyArray1<T> = column.2.extract().map_err(value_error)?;
            let (values, missing) = (values.as_array(), column.3.as_array());
            Ok(values
                .iter()
                .zip(missing)
                .map(|(&value, &missing)| (!missing).then_some(value))
                .collect())
        }
        let values = match &*self.1 {
            "integer" => FieldValues::Integers(present(self)?),
            "date" => FieldValues::Dates(present(self)?),
            "number" => FieldValues::Numbers(present(self)?),
            "flag" => FieldValues::Flags(present(self)?),
            _ => FieldValues::Strings(self.2.extract()?),
        };
        Ok((self.0.clone(), values))
    }
}

/// Each field's name, its kind, and a list of its values.
pub fn to_python(py: Python, fields: Vec<(String, FieldValues)>) -> PyResult<Bound<PyList>> {
    let all = PyList::empty(py);
    for (name, values) in fields {
        match values {
            FieldValues::Integers(values) => all.append((name, "integer", values)),
            FieldValues::Dates(values) => all.append((name, "date", values)),
            FieldValues::Numbers(values) => all.append((name, "number", values)),
            FieldValues::Flags(values) => all.append((name, "flag", values)),
            FieldValues::Strings(values) => all.append((name, "string", values)),
            _ => Ok(()),
        }?;
    }
    Ok(all)
}

pub fn filter(given: &Object) -> Result<Filter> {
    Ok(json(given, 0)?.try_into()?)
}

fn json(value: &Object, depth: usize) -> Result<Value> {
    Ok(if depth > MAX_DEPTH {
        return Err(value_error("the filter nests too deeply"));
    } else if let Ok(dict) = value.cast::<PyDict>() {
        let entry =
            |(key, value): (Object, Object)| Ok((key.str()?.to_string(), json(&value, depth + 1)?));
        Value::Object(dict.iter().map(entry).collect::<Result<_>>()?)
    } else if let Ok(text) = value.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(flag) = value.cast::<PyBool>() {
        flag.is_true().into()
    } else if let Ok(number) = value.cast::<PyFloat>() {
        // JSON has no infinity. NaN becomes null, which is a missing value.
        number.value().clamp(f64::MIN, f64::MAX).into()
    } else if value.is_none() {
        Value::Null
    } else if let Ok(list) = value.cast::<PyList>() {
        Value::Array(list.iter().map(|item| json(&item, depth + 1)).collect::<Result<_>>()?)
    } else if let (true, Ok(whole)) =
        (value.is_exact_instance_of::<pyo3::types::PyInt>(), value.extract::<i64>())
    {
        whole.into()
    } else {
        json(&value.py().import("nabe._fields")?.call_method1("plain", (value,))?, depth + 1)?
    })
}
