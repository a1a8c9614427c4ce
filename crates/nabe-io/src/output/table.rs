//! Tables written a batch at a time: CSV, or by the file's extension TSV, Parquet or xlsx.

use std::io::{self, Write};

use nabe::Warning;
use nabe::advice::{Advice, OptionName};
use nabe::table::{Cells, Labels};

use rayon::prelude::*;

use super::Output;
use super::printable;
use crate::cells::number::is_number;
use crate::error::{At, excerpt};
use crate::{Cause, Result};

/// One column of results.
pub enum Field {
    /// NaN is written as a missing cell.
    Numbers(Vec<f64>),
    /// Whole numbers, such as row numbers.
    Counts(Vec<i64>),
    /// Strings, which stay strings in every format.
    Strings(Labels),
}

pub(super) enum Cell<'a> {
    Missing,
    Number(f64),
    String(&'a str),
}

impl Field {
    /// A table's column, as one field or, for vectors, one for each position. Dates are written
    /// as in ISO 8601.
    pub fn from_cells(name: &str, cells: Cells) -> Vec<(String, Self)> {
        let spread = |width: usize, rows: usize, get: &dyn Fn(usize, usize) -> f64| {
            let numbers = |at| Self::Numbers((0..rows).map(|row| get(row, at)).collect());
            (0..width).map(|at| (format!("{name}{}", at + 1), numbers(at))).collect()
        };
        let field = match cells {
            Cells::Numbers(values) => Self::Numbers(values),
            Cells::Dates(days) => {
                Self::Strings(days.into_iter().map(crate::cells::date::written).collect())
            }
            Cells::Categories(labels) | Cells::Text(labels) => Self::Strings(labels),
            Cells::Vectors(matrix) => {
                return spread(matrix.width(), matrix.rows(), &|row, at| matrix.get(row, at));
            }
            Cells::Sparse(matrix) => {
                let pairs = |row| {
                    matrix
                        .entries(row)
                        .map(|(at, value)| format!("{at}:{value}"))
                        .collect::<Vec<_>>()
                };
                Self::Strings((0..matrix.rows()).map(|row| Some(pairs(row).join(" "))).collect())
            }
            _ => return Vec::new(),
        };
        vec![(name.to_owned(), field)]
    }

    pub(super) fn rows(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Counts(values) => values.len(),
            Self::Strings(labels) => labels.codes().len(),
        }
    }

    pub(super) fn cell(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Numbers(values) if values[row].is_nan() => Cell::Missing,
            Self::Numbers(values) => Cell::Number(values[row]),
            Self::Counts(values) => Cell::Number(values[row] as f64),
            Self::Strings(labels) => labels.get(row).map_or(Cell::Missing, Cell::String),
        }
    }
}

/// Writes batches that all have the same fields.
pub struct TableWriter {
    output: Output,
    form: Form,
    rows: Option<usize>,
    /// The first cell of delimited text that a spreadsheet would take as a formula.
    formula: Option<String>,
}

enum Form {
    Delimited(Delimited),
    #[cfg(feature = "arrow")]
    Parquet(super::parquet::Writer),
    #[cfg(feature = "workbooks")]
    Workbook(Box<rust_xlsxwriter::Workbook>),
}

impl TableWriter {
    /// Chooses the format by the output's extension.
    pub fn new(output: Output) -> Result<Self> {
        let terminal = output.is_terminal();
        let form = match output.extension.as_str() {
            #[cfg(feature = "arrow")]
            "parquet" | "pq" => Form::Parquet(None),
            #[cfg(not(feature = "arrow"))]
            "parquet" | "pq" => return Err(Cause::not_built("Parquet", "arrow")).at(&output.place),
            #[cfg(feature = "workbooks")]
            "xlsx" => Form::Workbook(super::workbook::start()),
            #[cfg(not(feature = "workbooks"))]
            "xlsx" => return Err(Cause::not_built("workbooks", "workbooks")).at(&output.place),
            ending @ ("gz" | "zst" | "bz2" | "zip" | "json" | "jsonl" | "xls" | "ods" | "arrow"
            | "feather" | "npy") => {
                let detail = format!(
                    "nabe does not write .{ending} files; use .csv, .tsv, .parquet or .xlsx"
                );
                return Err(io::Error::new(io::ErrorKind::Unsupported, detail)).at(&output.place);
            }
            ending => Form::Delimited(Delimited {
                delimiter: if ending == "tsv" { '\t' } else { ',' },
                terminal,
            }),
        };
        Ok(Self { output, form, rows: None, formula: None })
    }

    /// Adds rows. The first call also writes the names.
    pub fn write(&mut self, fields: &[(String, Field)]) -> Result<()> {
        let rows = fields.first().map_or(0, |(_, field)| field.rows());
        let before = self.rows.replace(self.rows.unwrap_or(0) + rows);
        let written = match &mut self.form {
            Form::Delimited(form) => {
                if !form.terminal && self.formula.is_none() {
                    self.formula = first_formula(fields).map(excerpt);
                }
                form.write(fields, rows, before.is_none(), &mut self.output).map_err(Cause::from)
            }
            #[cfg(feature = "arrow")]
            Form::Parquet(writer) => super::parquet::write(writer, fields)
                .and_then(|bytes| self.output.write_all(&bytes))
                .map_err(Cause::from),
            #[cfg(feature = "workbooks")]
            Form::Workbook(book) => super::workbook::write(book, fields, rows, before),
        };
        written.at(&self.output.place)
    }

    /// A warning if a spreadsheet would take a cell written so far as a formula. Cells are never
    /// altered to prevent that, since programs need them as they were typed.
    pub fn warning(&self) -> Option<Warning> {
        let cell = self.formula.as_ref()?;
        let advice =
            Advice::new(format!("a spreadsheet would take the cell {cell:?} as a formula; "))
                .option(OptionName::Output, "FILE.xlsx")
                .text(" keeps it as text");
        Some(Warning::advising(None, "formula", advice))
    }

    /// Completes the file and puts it in its place.
    pub fn finish(self) -> Result<()> {
        let last: io::Result<Vec<u8>> = match self.form {
            #[cfg(feature = "arrow")]
            Form::Parquet(Some(writer)) => writer.into_inner().map_err(io::Error::other),
            #[cfg(feature = "workbooks")]
            Form::Workbook(mut book) => book.save_to_buffer().map_err(io::Error::other),
            _ => Ok(Vec::new()),
        };
        let last = last.at(&self.output.place)?;
        self.output.save(&last)
    }
}

fn first_formula(fields: &[(String, Field)]) -> Option<&str> {
    let is_formula = |cell: &&str| match cell.trim_start().as_bytes() {
        [b'=' | b'@', _, ..] => true,
        [b'+' | b'-', _, ..] => !is_number(cell),
        _ => false,
    };
    fields.iter().find_map(|(name, field)| {
        let cells = match field {
            Field::Strings(labels) => Some((0..field.rows()).filter_map(|row| labels.get(row))),
            _ => None,
        };
        std::iter::once(name.as_str()).chain(cells.into_iter().flatten()).find(is_formula)
    })
}

struct Delimited {
    delimiter: char,
    terminal: bool,
}

impl Delimited {
    fn write(
        &self,
        fields: &[(String, Field)],
        rows: usize,
        header: bool,
        output: &mut Output,
    ) -> io::Result<()> {
        let mut names = String::new();
        if header {
            self.line(&mut names, fields.iter().map(|(name, _)| Cell::String(name)));
        }
        let lines = |mut text: String, row| {
            self.line(&mut text, fields.iter().map(|(_, field)| field.cell(row)));
            text
        };
        let texts: Vec<String> =
            (0..rows).into_par_iter().with_min_len(4096).fold(String::new, lines).collect();
        std::iter::once(names).chain(texts).try_for_each(|text| output.write_all(text.as_bytes()))
    }

    fn line<'a>(&self, text: &mut String, cells: impl ExactSizeIterator<Item = Cell<'a>>) {
        let alone = cells.len() == 1;
        for cell in cells {
            match cell {
                Cell::Missing => text.push_str(if alone { "\"\"" } else { "" }),
                Cell::Number(value) => {
                    let mut buffer = zmij::Buffer::new();
                    let digits = buffer.format(value);
                    text.push_str(digits.strip_suffix(".0").unwrap_or(digits));
                }
                Cell::String(cell) => {
                    let cell = if self.terminal { printable(cell) } else { cell.into() };
                    if cell.contains([self.delimiter, '"', '\n', '\r']) {
                        text.extend(["\"", &cell.replace('"', "\"\""), "\""]);
                    } else {
                        text.push_str(&cell);
                    }
                }
            }
            text.push(self.delimiter);
        }
        text.pop();
        text.push('\n');
    }
}
