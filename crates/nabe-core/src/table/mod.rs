//! Named, typed columns: the one form in which data enters the library.

mod arrays;
mod labels;
mod loan;
mod matrix;
mod notation;
mod recipe;
mod sparse;
mod spelling;
mod strings;

use std::collections::HashSet;

pub use crate::kind::Kind;
#[doc(hidden)]
pub use arrays::Arrays;
pub use labels::{Labels, MISSING, printable};
pub use matrix::{Matrix, Storage, Values, pick_rows};
pub use notation::{ClockForm, Notation, USUAL_MISSING};
pub use recipe::{Medium, Pretrained, Recipe};
pub use sparse::SparseMatrix;
#[doc(hidden)]
pub use spelling::{Folding, loose_key, value_key};
pub use spelling::{is_same_value, number_key, truth};
pub use strings::StringBuffer;

use crate::{Error, Result};

/// A column's cells. A missing number is NaN.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Cells {
    /// Cells of [`Kind::Number`]: one number for each row.
    Numbers(Vec<f64>),
    /// Cells of [`Kind::Date`]: days since 1970.
    Dates(Vec<f64>),
    /// Cells of [`Kind::Category`]: one of a set of values for each row.
    Categories(Labels),
    /// Cells of [`Kind::Text`]: a document for each row.
    Text(Labels),
    /// Cells of [`Kind::Vector`]: the rows of a dense matrix.
    Vectors(Matrix),
    /// Cells of [`Kind::Sparse`]: the rows of a sparse matrix.
    Sparse(SparseMatrix),
}

impl Cells {
    /// Wraps strings as text or as categories, whichever they look like.
    pub fn from_strings(labels: Labels) -> Self {
        if labels.looks_like_text() { Self::Text(labels) } else { Self::Categories(labels) }
    }

    /// The kind of data in the column.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Numbers(_) => Kind::Number,
            Self::Dates(_) => Kind::Date,
            Self::Categories(_) => Kind::Category,
            Self::Text(_) => Kind::Text,
            Self::Vectors(_) => Kind::Vector,
            Self::Sparse(_) => Kind::Sparse,
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::Numbers(values) | Self::Dates(values) => values.len(),
            Self::Categories(labels) | Self::Text(labels) => labels.codes().len(),
            Self::Vectors(matrix) => matrix.rows(),
            Self::Sparse(matrix) => matrix.rows(),
        }
    }

    /// The number of missing cells.
    pub fn missing(&self) -> usize {
        match self {
            Self::Numbers(values) | Self::Dates(values) => {
                values.iter().filter(|value| value.is_nan()).count()
            }
            Self::Categories(labels) | Self::Text(labels) => {
                labels.codes().iter().filter(|&&code| code == MISSING).count()
            }
            Self::Vectors(matrix) => matrix.missing_cells(),
            Self::Sparse(_) => 0,
        }
    }

    /// Returns the given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Self {
        let pick = |values: &[f64]| rows.iter().map(|&row| values[row]).collect();
        match self {
            Self::Numbers(values) => Self::Numbers(pick(values)),
            Self::Dates(values) => Self::Dates(pick(values)),
            Self::Categories(labels) => Self::Categories(labels.select(rows)),
            Self::Text(labels) => Self::Text(labels.select_texts(rows)),
            Self::Vectors(matrix) => Self::Vectors(matrix.select(rows)),
            Self::Sparse(matrix) => Self::Sparse(matrix.select(rows)),
        }
    }
}

/// A name and its cells.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Column {
    /// The column's name, which is unique within its table.
    pub name: String,
    /// The cells, one for each row.
    pub cells: Cells,
    /// The notation in which the cells were written.
    pub notation: Notation,
}

impl Column {
    /// A column with the default notation.
    pub fn new(name: impl Into<String>, cells: Cells) -> Self {
        Self { name: name.into(), cells, notation: Notation::default() }
    }

    /// The kind of the cells, or of the medium that their numbers were extracted from.
    pub fn kind(&self) -> Kind {
        self.notation.recipe.as_ref().map_or(self.cells.kind(), |recipe| recipe.medium.kind())
    }
}

/// Columns of equal length with distinct names.
#[derive(Clone, Debug, Default)]
pub struct Table {
    columns: Vec<Column>,
}

impl Table {
    /// The name of the one column that a bare array becomes.
    pub const ARRAY: &str = "x";

    /// Checks that the names differ and the lengths agree.
    pub fn new(columns: Vec<Column>) -> Result<Self> {
        let mut names = HashSet::new();
        for column in &columns {
            if !names.insert(column.name.as_str()) {
                return Err(Error::RepeatedColumn(column.name.clone()));
            }
            let (first, found) = (&columns[0], column.cells.rows());
            if found != first.cells.rows() {
                return Err(Error::Shape(format!(
                    "column {:?} has {found} rows, but column {:?} has {}",
                    column.name,
                    first.name,
                    first.cells.rows()
                )));
            }
        }
        Ok(Self { columns })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.cells.rows())
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Takes the table apart.
    pub fn into_columns(self) -> Vec<Column> {
        self.columns
    }

    /// The column with this name.
    pub fn column(&self, name: &str) -> Result<&Column> {
        let names = self.columns.iter().map(|column| column.name.as_str());
        let found = self.columns.iter().find(|column| column.name == name);
        found.ok_or_else(|| Error::unknown_column(name, names))
    }

    /// Returns the given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Self {
        let pick = |column: &Column| Column {
            name: column.name.clone(),
            cells: column.cells.select(rows),
            notation: column.notation.clone(),
        };
        Self { columns: self.columns.iter().map(pick).collect() }
    }
}

impl From<Matrix> for Table {
    fn from(matrix: Matrix) -> Self {
        Self { columns: vec![Column::new(Self::ARRAY, Cells::Vectors(matrix))] }
    }
}

impl From<SparseMatrix> for Table {
    fn from(matrix: SparseMatrix) -> Self {
        Self { columns: vec![Column::new(Self::ARRAY, Cells::Sparse(matrix))] }
    }
}
