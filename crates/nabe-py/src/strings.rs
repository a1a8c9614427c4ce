//! A frame's columns of strings: taken from Arrow, and parsed as the file reader would.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use nabe::table::{Cells, Kind, Labels, Notation, value_key};
use nabe_io::{Expected, Options};
use numpy::{PyArray1, ToPyArray};
use pyo3::prelude::*;
use pyo3_arrow::PyChunkedArray;
use serde::{Deserialize, Serialize};

use crate::error::{Result, value_error};
use crate::table::{self, Written};
use crate::threads::run;

/// How a column of strings was read in training.
#[derive(Serialize, Deserialize)]
pub struct Parsing {
    kind: Kind,
    #[serde(flatten)]
    pub notation: Notation,
}

type Strings<'a> = Box<dyn Iterator<Item = Option<&'a str>> + 'a>;

/// The distinct strings of an Arrow stream and each cell's code, unless it has another type.
#[pyfunction]
pub fn factorise_strings(
    py: Python<'_>,
    stream: PyChunkedArray,
) -> Option<(Vec<String>, Bound<'_, PyArray1<u32>>)> {
    let chunks: Option<Vec<_>> = stream.chunks().iter().map(|chunk| strings(chunk)).collect();
    let labels: Labels = chunks?.into_iter().flatten().collect();
    Some((labels.values().to_vec(), labels.codes().to_pyarray(py)))
}

fn strings(array: &dyn Array) -> Option<Strings<'_>> {
    if let Some(array) = array.as_string_opt::<i32>() {
        return Some(Box::new(array.iter()));
    }
    if let Some(array) = array.as_string_opt::<i64>() {
        return Some(Box::new(array.iter()));
    }
    if let Some(array) = array.as_string_view_opt() {
        return Some(Box::new(array.iter()));
    }
    // Arrow panics at the keys of a dictionary with no values.
    let array = array.as_any_dictionary_opt().filter(|array| !array.values().is_empty())?;
    let values = Vec::from_iter(strings(array.values())?);
    let cell = move |(row, key): (usize, usize)| values[key].filter(|_| array.is_valid(row));
    Some(Box::new(array.normalized_keys().into_iter().enumerate().map(cell)))
}

/// Keys that are equal for the spellings of one label, such as `1`, `1.0` and `True`.
#[pyfunction]
pub fn value_keys(values: Vec<String>) -> Vec<String> {
    values.iter().map(|value| value_key(value)).collect()
}

/// The column as numbers or dates, with its `Parsing` as JSON, unless it holds words. `trained` is
/// the `Parsing` of the training column.
#[pyfunction]
pub fn parse_strings<'py>(
    name: String,
    cells: &Bound<'py, PyAny>,
    trained: Option<&str>,
) -> Result<Option<(Written<'py>, String)>> {
    let (Cells::Categories(labels) | Cells::Text(labels)) = table::cells(cells)? else {
        return Err(value_error(format!("column {name:?} does not hold strings")));
    };
    let mut options = Options::default();
    options.exact_spelling = true;
    if let Some(Parsing { kind, notation }) = trained.map(serde_json::from_str).transpose()? {
        options.expected = Some(vec![Expected::new(&name, kind, 1, notation)]);
    }
    let (column, _) =
        run(cells.py(), None, move |_| Ok(nabe_io::read_strings(&name, &labels, &options)?))?;
    let parsing = Parsing { kind: column.cells.kind(), notation: column.notation.clone() };
    if !matches!(parsing.kind, Kind::Number | Kind::Date) {
        return Ok(None);
    }
    Ok(Some((table::write_column(cells.py(), column)?, serde_json::to_string(&parsing)?)))
}
