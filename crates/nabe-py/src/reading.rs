//! Where the rows of `compare`, `audit` and `plot` come from, and how they are read.

use std::collections::BTreeMap;
use std::path::PathBuf;

use nabe::Progress;
use nabe::table::{Column, Kind, Table};
use nabe_io::{Data, Decimal, Format, Options, Reader};
use pyo3::prelude::*;
use serde::Deserialize;

use crate::error::{Result, value_error};
use crate::table;

/// What a caller can tell the reader.
#[derive(Deserialize)]
pub struct Reading {
    format: Option<String>,
    delimiter: Option<char>,
    decimal: Option<char>,
    header: Option<bool>,
    skip: Option<usize>,
    sheet: Option<String>,
    missing: Option<Vec<String>>,
    encoding: Option<String>,
    date_format: Option<String>,
    encoder: Option<String>,
    exact_spelling: Option<bool>,
    labels: Option<PathBuf>,
    label: Option<String>,
    types: BTreeMap<String, Kind>,
}

impl Reading {
    pub fn options(self) -> Result<Options> {
        let mut options = Options::default();
        options.format = self.format.as_deref().map(format).transpose()?;
        options.delimiter = match self.delimiter {
            None => None,
            Some(mark) if mark.is_ascii() && !"\"\n\r".contains(mark) => Some(mark as u8),
            Some(mark) => {
                return Err(value_error(format!(
                    "delimiter is one ASCII character other than a quote or a line end, not {mark:?}"
                )));
            }
        };
        options.decimal = match self.decimal {
            None => None,
            Some('.') => Some(Decimal::Point),
            Some(',') => Some(Decimal::Comma),
            Some(mark) => {
                return Err(value_error(format!("decimal is \".\" or \",\", not {mark:?}")));
            }
        };
        (options.header, options.skip, options.sheet) = (self.header, self.skip, self.sheet);
        (options.missing, options.encoding) = (self.missing, self.encoding);
        (options.labels, options.label) = (self.labels, self.label);
        (options.date_format, options.encoder) = (self.date_format, self.encoder);
        options.exact_spelling = self.exact_spelling.unwrap_or_default();
        options.types = self.types.into_iter().collect();
        Ok(options)
    }
}

fn format(name: &str) -> Result<Format> {
    let found = Format::NAMED.iter().find(|known| known.0 == name).map(|known| known.1);
    let names = || Format::NAMED.map(|known| known.0).join(", ");
    found.ok_or_else(|| value_error(format!("format is one of {}, not {name:?}", names())))
}

pub enum Source {
    Path(PathBuf),
    Columns(Table),
}

impl Source {
    pub fn new(data: &Bound<PyAny>) -> Result<Self> {
        data.extract().map(Self::Path).or_else(|_| table::read_kept(data).map(Self::Columns))
    }

    pub fn path(&self) -> Option<&PathBuf> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    pub fn read(self, options: &Options, progress: &dyn Progress) -> Result<Data> {
        let is_matrix =
            |column: &Column| matches!(column.cells.kind(), Kind::Vector | Kind::Sparse);
        match self {
            Self::Path(path) => Ok(Reader::open(path, options)?.whole(progress)?),
            Self::Columns(table) if table.column(Table::ARRAY).is_ok_and(is_matrix) => {
                let mut data = Data::default();
                (data.table, data.target) = (table, options.target.clone());
                data.file = nabe_io::Place::file("the array");
                Ok(data)
            }
            Self::Columns(table) => table::reread(table, options, progress),
        }
    }
}
