//! The columns that could lie along an axis, read in place.

use nabe::advice::{Advice, OptionName};
use nabe::table::{Cells, Column, MISSING};
use nabe::{Dataset, Error, Result};

use super::{Dimension, Scale};

/// More names than this do not fit along an axis.
const MAX_CATEGORIES: usize = 24;
/// In a wider sparse column, no two entries are informative enough to plot.
const MAX_SPARSE: usize = 5000;

/// A column, or one number of an array's rows.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    column: &'a Column,
    part: usize,
}

impl<'a> Source<'a> {
    fn parts(column: &'a Column) -> impl Iterator<Item = Self> {
        let parts = match &column.cells {
            Cells::Numbers(_) | Cells::Dates(_) => 1,
            Cells::Categories(labels) => usize::from(labels.values().len() <= MAX_CATEGORIES),
            Cells::Vectors(matrix) => matrix.width(),
            Cells::Sparse(matrix) if matrix.width() <= MAX_SPARSE => matrix.width(),
            _ => 0,
        };
        (0..parts).map(move |part| Self { column, part })
    }

    /// All the sources among the features.
    pub fn all(data: &'a Dataset) -> Vec<Self> {
        super::features(data).flat_map(Self::parts).collect()
    }

    /// Finds a source by name. Any column but the target may be named, also one that models leave
    /// out.
    pub fn named(data: &'a Dataset, name: &str) -> Result<Self> {
        let refuse = |reason: &str| Err(Error::Setting(format!("column {name:?} {reason}")));
        if name == data.target() {
            let fault = format!("column {name:?} is the target, so it cannot be an axis; ");
            let advice = Advice::new(fault).name(OptionName::Target).text(" names another");
            return Err(Error::Options(advice));
        }
        let mut all = data.table().columns().iter().flat_map(Self::parts);
        match all.find(|source| source.name() == name) {
            Some(source) if (0..data.rows()).all(|row| source.get(row).is_nan()) => {
                refuse("is empty, so it cannot be an axis")
            }
            Some(source) => Ok(source),
            None => refuse(&match &data.table().column(name)?.cells {
                Cells::Categories(labels) => format!(
                    "has {} values, and an axis has room for {MAX_CATEGORIES}",
                    labels.values().len()
                ),
                Cells::Vectors(_) => format!("holds several numbers; name one, as in {name}[1]"),
                cells => format!("holds {} values, which cannot lie along an axis", cells.kind()),
            }),
        }
    }

    pub fn name(&self) -> String {
        match self.column.cells {
            Cells::Vectors(_) | Cells::Sparse(_) => {
                format!("{}[{}]", self.column.name, self.part + 1)
            }
            _ => self.column.name.clone(),
        }
    }

    pub fn is_category(&self) -> bool {
        matches!(self.column.cells, Cells::Categories(_))
    }

    /// A number, a category's code, or NaN for a missing cell.
    pub fn get(&self, row: usize) -> f64 {
        match &self.column.cells {
            Cells::Numbers(values) | Cells::Dates(values) => values[row],
            Cells::Categories(labels) if labels.codes()[row] != MISSING => {
                labels.codes()[row].into()
            }
            Cells::Vectors(matrix) => matrix.get(row, self.part),
            Cells::Sparse(matrix) => {
                let (parts, values) = matrix.row(row);
                parts.binary_search(&(self.part as u32)).map_or(0.0, |at| values[at])
            }
            _ => f64::NAN,
        }
    }

    pub fn at(&self, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|&row| self.get(row)).collect()
    }

    /// Converts the source to a dimension. Categories are put in order: of value where they are
    /// numbers, and then of name.
    pub fn dimension(&self) -> Dimension {
        let mut values = Vec::from_iter((0..self.column.cells.rows()).map(|row| self.get(row)));
        let scale = match &self.column.cells {
            Cells::Categories(labels) => {
                let (names, numbers) = (labels.values(), labels.numbers());
                let mut order = Vec::from_iter(0..names.len());
                order.sort_by(|&a, &b| {
                    numbers[a].total_cmp(&numbers[b]).then(names[a].cmp(&names[b]))
                });
                for value in &mut values {
                    let position = order.iter().position(|&code| code as f64 == *value);
                    *value = position.map_or(f64::NAN, |position| position as f64);
                }
                Scale::Categories(order.iter().map(|&code| names[code].clone()).collect())
            }
            Cells::Dates(_) => Scale::Dates,
            _ => Scale::Numbers,
        };
        let notation = &self.column.notation;
        let unit = (notation.unit.clone())
            .or(notation.currency.map(String::from))
            .or(notation.clock.then(|| "seconds".into()));
        Dimension { name: self.name(), unit, scale, values }
    }
}
