//! Tables written a batch at a time: CSV, or by the file's extension TSV, Parquet or xlsx.

use std::io::{self, Write};

use nabe::table::{Cells, Column, Kind, Labels};
use rayon::prelude::*;

use super::Output;
use super::printable;
use crate::cells::date;
use crate::cells::formula::{MARK, is_formula};
use crate::error::{At, excerpt};
use crate::{Cause, Result};

/// One column of results.
#[non_exhaustive]
pub enum Field {
    /// Numbers. NaN is written as a missing cell.
    Numbers(Vec<f64>),
    /// Whole numbers, such as row numbers.
    Counts(Vec<i64>),
    /// Strings, which stay strings in every format.
    Strings(Labels),
    /// Days since 1970, with no time zone.
    Dates(Vec<f64>),
    /// Truth values.
    Flags(Vec<Option<bool>>),
}

pub(super) enum Cell<'a> {
    Missing,
    Number(f64),
    String(&'a str),
    Date(f64),
    Flag(bool),
}

impl Field {
    /// Converts a column like [`Self::from_cells`], but keeps the percent sign, time form, unit or
    /// zone without which a model would not read the column back.
    pub fn from_column(Column { name, cells, notation, .. }: Column) -> Vec<(String, Self)> {
        let has_unit = notation.percent || notation.clock || notation.unit.is_some();
        let (kind, values) = match &cells {
            Cells::Numbers(values) if has_unit => (Kind::Number, values),
            Cells::Dates(days) if notation.zoned == Some(true) => (Kind::Date, days),
            _ => return Self::from_cells(&name, cells),
        };
        let cells = values.iter().map(|&value| notation.spell(kind, value));
        vec![(name, Self::Strings(cells.collect()))]
    }

    /// Converts a table's column to one field or, for vectors, one for each position. Dates are
    /// written as in ISO 8601.
    pub fn from_cells(name: &str, cells: Cells) -> Vec<(String, Self)> {
        let spread = |width: usize, rows: usize, get: &dyn Fn(usize, usize) -> f64| {
            let numbers = |at| Self::Numbers((0..rows).map(|row| get(row, at)).collect());
            (0..width).map(|at| (format!("{name}{}", at + 1), numbers(at))).collect()
        };
        let field = match cells {
            Cells::Numbers(values) => Self::Numbers(values),
            Cells::Dates(days) => Self::Strings(days.into_iter().map(date::written).collect()),
            Cells::Categories(labels) | Cells::Text(labels) => Self::Strings(labels),
            Cells::Vectors(matrix) => {
                return spread(matrix.width(), matrix.rows(), &|row, at| matrix.get(row, at));
            }
            Cells::Sparse(matrix) => {
                let pair = |(at, value)| format!("{at}:{value}");
                let pairs = |row| Some(Vec::from_iter(matrix.entries(row).map(pair)).join(" "));
                Self::Strings((0..matrix.rows()).map(pairs).collect())
            }
            _ => return Vec::new(),
        };
        vec![(name.to_owned(), field)]
    }

    pub(super) fn rows(&self) -> usize {
        match self {
            Self::Numbers(values) | Self::Dates(values) => values.len(),
            Self::Flags(values) => values.len(),
            Self::Counts(values) => values.len(),
            Self::Strings(labels) => labels.codes().len(),
        }
    }

    pub(super) fn cell(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Numbers(values) | Self::Dates(values) if values[row].is_nan() => Cell::Missing,
            Self::Dates(days) => Cell::Date(days[row]),
            Self::Flags(values) => values[row].map_or(Cell::Missing, Cell::Flag),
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
    marked: Option<String>,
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
            ending if !Self::is_text(ending) => {
                let detail = format!(
                    "these rows cannot be written as .{ending}; use .csv, .tsv, .parquet or .xlsx"
                );
                return Err(io::Error::new(io::ErrorKind::Unsupported, detail)).at(&output.place);
            }
            ending => Form::Delimited(Delimited {
                delimiter: if ending == "tsv" { '\t' } else { ',' },
                terminal,
                verbatim: false,
            }),
        };
        Ok(Self { output, form, rows: None, marked: None })
    }

    /// Sets whether a cell of delimited text is written as it is, even if a spreadsheet would run
    /// it as a formula. By default it gets a leading `'`.
    pub fn verbatim(mut self, verbatim: bool) -> Self {
        #[allow(irrefutable_let_patterns)] // it is the only form in a build without features
        if let Form::Delimited(form) = &mut self.form {
            form.verbatim = verbatim;
        }
        self
    }

    /// Whether a file with this ending may hold delimited text.
    pub(crate) fn is_text(ending: &str) -> bool {
        const OTHERS: [&str; 18] = [
            "gz", "zst", "bz2", "zip", "json", "jsonl", "ndjson", "xlsx", "xlsm", "xlsb", "xls",
            "ods", "parquet", "pq", "arrow", "feather", "npy", "arff",
        ];
        !OTHERS.contains(&ending)
    }

    /// Whether the format keeps numbers, dates and strings apart.
    pub(crate) fn has_types(&self) -> bool {
        !matches!(self.form, Form::Delimited(_))
    }

    /// Adds rows. The first call also writes the names.
    pub fn write(&mut self, fields: &[(String, Field)]) -> Result<()> {
        let rows = fields.first().map_or(0, |(_, field)| field.rows());
        let before = self.rows.replace(self.rows.unwrap_or(0) + rows);
        let written = match &mut self.form {
            Form::Delimited(form) => {
                if !form.verbatim && self.marked.is_none() {
                    self.marked = first_formula(fields).map(excerpt);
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

    /// The first cell that has been given a leading `'`.
    pub fn marked(&self) -> Option<&str> {
        self.marked.as_deref()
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
    fields.iter().find_map(|(name, field)| {
        let cells = match field {
            Field::Strings(labels) => Some((0..field.rows()).filter_map(|row| labels.get(row))),
            _ => None,
        };
        std::iter::once(name.as_str())
            .chain(cells.into_iter().flatten())
            .find(|cell| is_formula(cell))
    })
}

struct Delimited {
    delimiter: char,
    terminal: bool,
    verbatim: bool,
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
                Cell::Date(days) => text.extend(date::written(days)),
                Cell::Flag(flag) => text.push_str(if flag { "true" } else { "false" }),
                Cell::String(cell) => {
                    let mut cell = if self.terminal { printable(cell) } else { cell.into() };
                    if !self.verbatim && is_formula(&cell) {
                        cell.to_mut().insert(0, MARK);
                    }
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
