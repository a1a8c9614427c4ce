//! The containers that the typed API takes rows from.

use nabe_core::table::{Matrix, SparseMatrix, Table};

use crate::{Error, Result};

/// Training or query rows. A missing value is NaN.
///
/// | Container | Copied |
/// |---|---|
/// | A slice, array or `Vec` of [`Row`]s | Yes |
/// | [`MatrixView`], over one flat slice | Yes |
/// | An `ndarray` array or view in any memory order, with the `ndarray` feature | Yes |
/// | [`Matrix`] and [`SparseMatrix`] | No, shared |
/// | [`Table`], for named columns, categories and text | All but its matrices |
pub trait Rows {
    /// Converts the rows to a table. Fails if they differ in length.
    fn to_table(&self) -> Result<Table>;
}

/// The element type of rows: `f32` or `f64`. Rows keep their precision, and distances are computed
/// in `f64`.
pub trait Float: Copy + sealed::Sealed {}

mod sealed {
    use super::{Matrix, Result};

    pub trait Sealed: Sized {
        fn matrix(values: Vec<Self>, rows: usize, width: usize) -> Result<Matrix>;
    }

    impl Sealed for f32 {
        fn matrix(values: Vec<Self>, rows: usize, width: usize) -> Result<Matrix> {
            Matrix::from_f32(values, rows, width)
        }
    }

    impl Sealed for f64 {
        fn matrix(values: Vec<Self>, rows: usize, width: usize) -> Result<Matrix> {
            Matrix::from_f64(values, rows, width)
        }
    }
}

impl Float for f32 {}
impl Float for f64 {}

/// One row of numbers: an array, a slice or a `Vec`.
pub trait Row {
    /// The row's element type.
    type Number: Float;

    /// Returns the row's values.
    fn numbers(&self) -> &[Self::Number];
}

impl<T: Float, const N: usize> Row for [T; N] {
    type Number = T;

    fn numbers(&self) -> &[T] {
        self
    }
}

impl<T: Float> Row for Vec<T> {
    type Number = T;

    fn numbers(&self) -> &[T] {
        self
    }
}

impl<T: Float> Row for &[T] {
    type Number = T;

    fn numbers(&self) -> &[T] {
        self
    }
}

fn table_of<T: Float>(values: Vec<T>, rows: usize, width: usize) -> Result<Table> {
    T::matrix(values, rows, width).map(Table::from)
}

impl<R: Row> Rows for [R] {
    fn to_table(&self) -> Result<Table> {
        let width = self.first().map_or(0, |row| row.numbers().len());
        if let Some(at) = self.iter().position(|row| row.numbers().len() != width) {
            let found = self[at].numbers().len();
            return Err(Error::Shape(format!(
                "the row at index {at} has {found} numbers, but the first has {width}"
            )));
        }
        let mut values = Vec::with_capacity(self.len() * width);
        self.iter().for_each(|row| values.extend_from_slice(row.numbers()));
        table_of(values, self.len(), width)
    }
}

impl<R: Row> Rows for Vec<R> {
    fn to_table(&self) -> Result<Table> {
        self[..].to_table()
    }
}

impl<R: Row, const N: usize> Rows for [R; N] {
    fn to_table(&self) -> Result<Table> {
        self[..].to_table()
    }
}

/// A flat slice, read as rows of one width.
#[derive(Clone, Copy, Debug)]
pub struct MatrixView<'a, T> {
    values: &'a [T],
    width: usize,
}

impl<'a, T: Float> MatrixView<'a, T> {
    /// Creates a view of `values`, which holds one row after another. Its length is checked when
    /// the rows are read.
    pub fn new(values: &'a [T], width: usize) -> Self {
        Self { values, width }
    }
}

impl<T: Float> Rows for MatrixView<'_, T> {
    fn to_table(&self) -> Result<Table> {
        table_of(self.values.to_vec(), self.values.len() / self.width.max(1), self.width)
    }
}

#[cfg(feature = "ndarray")]
impl<S: ndarray::Data<Elem: Float>> Rows for ndarray::ArrayBase<S, ndarray::Ix2> {
    fn to_table(&self) -> Result<Table> {
        table_of(self.iter().copied().collect(), self.nrows(), self.ncols())
    }
}

impl Rows for Matrix {
    fn to_table(&self) -> Result<Table> {
        Ok(self.clone().into())
    }
}

impl Rows for SparseMatrix {
    fn to_table(&self) -> Result<Table> {
        Ok(self.clone().into())
    }
}

impl Rows for Table {
    fn to_table(&self) -> Result<Table> {
        Ok(self.clone())
    }
}
