//! Parses strings as the file reader would.

use nabe::table::{Cells, Kind, Notation, value_key};
use nabe_io::{Expected, Options};
use pyo3::prelude::*;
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
