//! Rows of numbers that are nearly all zero.

use nabe_kernels::Buffer;
use serde::{Deserialize, Serialize};

use super::Matrix;
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
struct Parts {
    width: usize,
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

/// A matrix in compressed sparse rows, with ascending columns in each row. Clones share it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Parts", into = "Parts")]
pub struct SparseMatrix {
    width: usize,
    /// The offset of each row's first entry, and then the end of the last row. It is never empty.
    #[doc(hidden)]
    pub starts: Buffer<usize>,
    #[doc(hidden)]
    pub columns: Buffer<u32>,
    #[doc(hidden)]
    pub values: Buffer<f64>,
}

impl SparseMatrix {
    /// Creates a matrix from compressed sparse rows. Row `r` holds the entries from `starts[r]` up
    /// to `starts[r + 1]`.
    pub fn new(
        width: usize,
        starts: Vec<usize>,
        columns: Vec<u32>,
        values: Vec<f64>,
    ) -> Result<Self> {
        let matrix = Self::unchecked(width, starts.into(), columns.into(), values.into());
        matrix.validate().map(|()| matrix)
    }

    /// Assembles a matrix from parts that are known to fit, or that will be
    /// [validated](Self::validate) before use.
    pub(crate) fn unchecked(
        width: usize,
        starts: Buffer<usize>,
        columns: Buffer<u32>,
        values: Buffer<f64>,
    ) -> Self {
        Self { width, starts, columns, values }
    }

    /// Returns these rows followed by the later ones, at the later rows' width, which must be no
    /// less.
    #[doc(hidden)]
    pub fn followed_by(&self, later: &Self) -> Self {
        let starts = Vec::from_iter(later.starts[1..].iter().map(|at| at + self.columns.len()));
        Self {
            width: later.width,
            starts: self.starts.followed_by(&starts),
            columns: self.columns.followed_by(&later.columns),
            values: self.values.followed_by(&later.values),
        }
    }

    /// Returns the same entries in a matrix with more columns.
    #[doc(hidden)]
    pub fn widened(&self, width: usize) -> Self {
        Self { width, ..self.clone() }
    }

    /// Builds a matrix from rows, which must have ascending columns below `width`.
    #[doc(hidden)]
    pub fn from_rows<R: IntoIterator<Item = (u32, f64)>>(
        width: usize,
        rows: impl IntoIterator<Item = R>,
    ) -> Self {
        let (mut starts, mut entries) = (vec![0], (Vec::new(), Vec::new()));
        for row in rows {
            entries.extend(row);
            starts.push(entries.0.len());
        }
        Self::unchecked(width, starts.into(), entries.0.into(), entries.1.into())
    }

    /// Converts a dense matrix, and leaves out zeros and missing cells.
    #[doc(hidden)]
    pub fn from_dense(matrix: &Matrix) -> Self {
        let cells = |row| (0..matrix.width()).map(move |at| (at as u32, matrix.get(row, at)));
        let entries = |row| cells(row).filter(|entry| entry.1 != 0.0 && !entry.1.is_nan());
        Self::from_rows(matrix.width(), (0..matrix.rows()).map(entries))
    }

    /// Counts how often each column occurs in each row's ascending list of columns.
    pub(crate) fn counting<'a>(
        width: usize,
        rows: impl Iterator<Item = &'a [u32]> + Clone,
    ) -> Self {
        let capacity = rows.clone().map(<[u32]>::len).sum();
        let (mut starts, mut columns, mut values) =
            (vec![0], vec![0; capacity], vec![0.0; capacity]);
        let mut end = 0;
        for row in rows {
            // Whether a column repeats cannot be predicted, so nothing branches on it.
            let (mut previous, mut run) = (None, 0);
            for &column in row {
                let repeats = usize::from(previous.replace(column) == Some(column));
                (run, end) = (run * repeats as u32 + 1, end + 1 - repeats);
                (columns[end - 1], values[end - 1]) = (column, run.into());
            }
            starts.push(end);
        }
        columns.truncate(end);
        values.truncate(end);
        Self::unchecked(width, starts.into(), columns.into(), values.into())
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of columns.
    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    /// One row's columns and their values.
    #[inline]
    pub fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let span = self.starts[row]..self.starts[row + 1];
        (&self.columns[span.clone()], &self.values[span])
    }

    /// One row as (column, value) pairs.
    pub fn entries(&self, row: usize) -> impl Iterator<Item = (u32, f64)> + Clone + '_ {
        let (columns, values) = self.row(row);
        columns.iter().copied().zip(values.iter().copied())
    }

    /// Returns the given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self::from_rows(self.width(), rows.iter().map(|&row| self.entries(row)))
    }

    #[doc(hidden)]
    pub fn validate(&self) -> Result<()> {
        let Self { width, starts, columns, values } = self;
        let valid_starts = starts.first() == Some(&0)
            && starts.last() == Some(&columns.len())
            && starts.is_sorted()
            && columns.len() == values[..].len();
        if !valid_starts {
            return Err(Error::Shape("a sparse matrix's row starts do not fit its entries".into()));
        }
        for (row, span) in starts.windows(2).enumerate() {
            let columns = &columns[span[0]..span[1]];
            let inside = columns.last().is_none_or(|&last| (last as usize) < *width);
            if !inside || !columns.is_sorted_by(|a, b| a < b) {
                return Err(Error::Shape(format!(
                    "the columns of sparse row {} must ascend and stay below {width}",
                    row + 1
                )));
            }
        }
        Ok(())
    }
}

impl TryFrom<Parts> for SparseMatrix {
    type Error = Error;

    fn try_from(Parts { width, starts, columns, values }: Parts) -> Result<Self> {
        Self::new(width, starts, columns, values)
    }
}

impl From<SparseMatrix> for Parts {
    fn from(SparseMatrix { width, starts, columns, values }: SparseMatrix) -> Self {
        Self { width, starts: starts.to_vec(), columns: columns.to_vec(), values: values.to_vec() }
    }
}
