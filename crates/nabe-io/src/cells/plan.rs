//! Reading one column of one block, by its plan.

use nabe::table::{Cells, Folding, Labels, MISSING, Matrix, Medium, Notation};

use super::date::Pattern;
use super::missing::is_missing_marker;
use super::number::{Style, parse_list};
use crate::block::{Block, Raw, Strings};
use crate::error::{correct_or_blank, excerpt};
#[cfg(feature = "arrow")]
use crate::formats::arrow;
use crate::{Cause, Decimal, Result, limits};

/// The plan for reading one column.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub name: String,
    /// The column's position in the source.
    pub position: usize,
    pub reading: Reading,
    /// The spellings of a missing cell, besides an empty one.
    pub missing: Vec<String>,
    /// Whether a cell that does not fit is missing, and not an error.
    pub lenient: bool,
    /// The rule for merging spellings, if any are merged.
    pub folding: Option<Folding>,
    /// Whether this is the target or a model's column, which cannot be ignored or given another
    /// kind.
    pub required: bool,
    /// Whether the first cells were all missing, so that the column's kind is only a default.
    pub empty: bool,
    pub notation: Notation,
    /// Whether this is a model's column.
    pub is_expected: bool,
    /// The medium of the cells, if they may become numbers.
    pub medium: Option<Medium>,
}

#[derive(Clone, Debug, Default)]
pub enum Reading {
    Number(Style),
    Date(Pattern),
    #[default]
    Category,
    Text,
    /// A target: as typed, along with the number that each value stands for.
    Target(TargetNumbers),
    /// Vectors of this width.
    Vector(usize),
    Sparse,
}

/// Whether a target's values are numbers.
#[derive(Clone, Debug)]
pub enum TargetNumbers {
    Never,
    Maybe(Style),
    Always(Style),
}

/// A row of the block, and what is wrong with it.
type RowError = (usize, Cause);

impl Plan {
    /// Adds to `markers` the spellings that are taken as missing.
    pub fn read(&self, block: &Block, markers: &mut Vec<String>) -> Result<Cells> {
        match self.cells(&block.columns[self.position], markers) {
            Err(_) if self.lenient && matches!(self.reading, Reading::Category) => {
                Ok(Cells::Categories((0..block.places.rows()).map(|_| None::<&str>).collect()))
            }
            cells => cells.map_err(|(row, cause)| cause.at(&block.places.get(row))),
        }
    }

    fn cells(&self, raw: &Raw, markers: &mut Vec<String>) -> Result<Cells, RowError> {
        let native = match (raw, &self.reading) {
            (Raw::Ready(cells), Reading::Vector(_) | Reading::Sparse) => Some(cells.clone()),
            #[cfg(feature = "arrow")]
            (Raw::Arrow(array), Reading::Number(style)) => {
                let values = arrow::numbers(array).map(|values| self.without_codes(values));
                let misfit = |&value: &f64| !style.fits("", value, true);
                if !(style.is_plain() || arrow::is_time(array) || self.lenient)
                    && let Some(values) = &values
                    && let Some(row) = values.iter().position(misfit)
                {
                    return Err(self.stray(row, &values[row].to_string()));
                }
                values.map(Cells::Numbers)
            }
            #[cfg(feature = "arrow")]
            (Raw::Arrow(array), Reading::Date(_)) => {
                if !self.fits_zone(raw.is_zoned()) {
                    return Err((0, self.other_zone()));
                }
                arrow::dates(array).map(Cells::Dates)
            }
            #[cfg(feature = "arrow")]
            (Raw::Arrow(array), &Reading::Vector(width)) => {
                arrow::vectors(array, width).transpose().map_err(|row| self.stray(row, "[…]"))?
            }
            _ => None,
        };
        if let Some(cells) = native {
            return Ok(cells);
        }
        let strings = raw.strings(&self.name).map_err(|cause| (0, cause))?;
        let unread = || vec![f64::NAN; strings.iter().len()];
        Ok(match &self.reading {
            Reading::Number(style) => {
                let parse = |cell: &str, is_literal| style.read(cell, is_literal);
                let known = match style.is_plain() && style.decimal == Decimal::Point {
                    true => strings.decimals().to_vec(),
                    false => unread(),
                };
                Cells::Numbers(self.scalars(&strings, known, markers, parse)?)
            }
            Reading::Date(pattern) => {
                let parse = |cell: &str, _| {
                    Some(pattern.moment(cell).filter(|moment| self.fits_zone(moment.zoned))?.days)
                };
                Cells::Dates(self.scalars(&strings, unread(), markers, parse)?)
            }
            Reading::Category => Cells::Categories(self.labels(&strings, markers)),
            Reading::Text => Cells::Text(self.labels(&strings, markers)),
            Reading::Target(amounts) => Cells::Categories(self.target(&strings, markers, amounts)?),
            &Reading::Vector(width) => Cells::Vectors(self.vectors(&strings, width)?),
            Reading::Sparse => return Err(self.stray(0, strings.iter().next().unwrap_or(""))),
        })
    }

    /// Whether a time agrees with the column on having a zone. A time with no zone cannot be placed
    /// among times that have one.
    fn fits_zone(&self, zoned: Option<bool>) -> bool {
        self.notation.zoned.zip(zoned).is_none_or(|(usual, zoned)| usual == zoned)
    }

    fn other_zone(&self) -> Cause {
        let (here, usual, fix) = match self.notation.zoned {
            Some(true) => ("no", "one", "add the offset, as in 06:30+09:00"),
            _ => ("a", "none", "write local times with no offset, or give every time its offset"),
        };
        let name = &self.name;
        let reason = format!("column {name:?} has {here} time zone here, but {usual} before");
        Cause::refused(reason, fix)
    }

    /// The numbers, such as -999, that were named as missing.
    fn codes(&self) -> impl Iterator<Item = f64> {
        self.missing.iter().filter_map(|it| it.parse().ok()).filter(|code: &f64| !code.is_nan())
    }

    fn without_codes(&self, mut values: Vec<f64>) -> Vec<f64> {
        for code in self.codes() {
            values.iter_mut().filter(|value| **value == code).for_each(|value| *value = f64::NAN);
        }
        values
    }

    pub fn is_missing(&self, cell: &str) -> bool {
        cell.is_empty() || self.missing.iter().any(|spelling| spelling == cell)
    }

    /// Reads the cells whose place in `values` is still NaN.
    fn scalars(
        &self,
        strings: &Strings,
        mut values: Vec<f64>,
        markers: &mut Vec<String>,
        mut parse: impl FnMut(&str, bool) -> Option<f64>,
    ) -> Result<Vec<f64>, RowError> {
        for (row, value) in values.iter_mut().enumerate().filter(|(_, value)| value.is_nan()) {
            let (cell, is_literal) = strings.get(row);
            *value = match parse(cell, is_literal) {
                Some(value) => value,
                None if self.is_missing(cell) || is_missing_marker(cell) => {
                    remember(markers, cell);
                    f64::NAN
                }
                None if self.lenient => f64::NAN,
                None => return Err(self.stray(row, cell)),
            };
        }
        Ok(self.without_codes(values))
    }

    fn labels<'a>(&self, strings: &'a Strings, markers: &mut Vec<String>) -> Labels {
        let amounts = matches!(self.reading, Reading::Target(TargetNumbers::Always(_)));
        let codes =
            Vec::from_iter(self.codes().filter(|_| matches!(self.reading, Reading::Target(_))));
        let present = |cell: &'a str| {
            if codes.iter().any(|&code| cell.parse() == Ok(code)) {
                return None;
            }
            if self.is_missing(cell) || amounts && is_missing_marker(cell) {
                remember(markers, cell);
                return None;
            }
            Some(cell)
        };
        strings.iter().map(present).collect()
    }

    fn target(
        &self,
        strings: &Strings,
        markers: &mut Vec<String>,
        amounts: &TargetNumbers,
    ) -> Result<Labels, RowError> {
        let labels = self.labels(strings, markers);
        let style = match amounts {
            TargetNumbers::Never => None,
            TargetNumbers::Maybe(style) | TargetNumbers::Always(style) => Some(style),
        };
        let number =
            |value: &String| style.and_then(|it| it.read(value, false)).unwrap_or(f64::NAN);
        let mut numbers: Vec<f64> = labels.values().iter().map(number).collect();
        if let Some(style) = style.filter(|_| strings.has_literals()) {
            for ((cell, is_literal), &code) in strings.tagged().zip(labels.codes()) {
                if let Some(number) = numbers.get_mut(code as usize).filter(|_| is_literal) {
                    *number = style.read(cell, true).unwrap_or(*number);
                }
            }
        }
        let is_word = |&code: &u32| code != MISSING && numbers[code as usize].is_nan();
        if let TargetNumbers::Always(_) = amounts
            && let Some(row) = labels.codes().iter().position(is_word)
        {
            return Err(self.stray(row, labels.get(row).unwrap_or("")));
        }
        labels.with_numbers(numbers).map_err(|error| (0, error.into()))
    }

    fn vectors(&self, strings: &Strings, width: usize) -> Result<Matrix, RowError> {
        let rows = strings.iter().len();
        limits::check_memory(rows.saturating_mul(width).saturating_mul(8))
            .map_err(|cause| (0, cause))?;
        let mut values = Vec::new();
        for (row, cell) in strings.iter().enumerate() {
            if parse_list(cell, &mut values) != Some(width) {
                if !(self.lenient || self.is_missing(cell) || is_missing_marker(cell)) {
                    return Err(self.stray(row, cell));
                }
                values.truncate(row * width);
                values.resize((row + 1) * width, f64::NAN);
            }
        }
        Matrix::from_f64(values, rows, width).map_err(|error| (0, error.into()))
    }

    fn stray(&self, row: usize, cell: &str) -> RowError {
        let wanted = match &self.reading {
            Reading::Date(pattern) if pattern.parse(cell).is_some() => {
                return (row, self.other_zone());
            }
            Reading::Date(pattern) => format!("a date of the form {}", pattern.text),
            Reading::Vector(width) => format!("a list of {width} numbers"),
            Reading::Sparse => "a sparse row".to_owned(),
            Reading::Number(style) | Reading::Target(TargetNumbers::Always(style)) => {
                style.wanted(cell)
            }
            _ => "a number".to_owned(),
        };
        let (value, column) = (excerpt(cell), self.name.clone());
        let fix = correct_or_blank(&value);
        let cause = Cause::Stray { column, value, wanted };
        (row, if self.required { Cause::refused(cause, fix) } else { cause })
    }
}

fn remember(markers: &mut Vec<String>, cell: &str) {
    if !cell.is_empty() && !markers.iter().any(|marker| marker == cell) {
        markers.push(cell.to_owned());
    }
}
