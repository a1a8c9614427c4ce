//! Rows as a model sees them: numbers, category codes and sparse entries, side by side.

use nabe_kernels::Buffer;

use crate::table::{MISSING, Matrix, SparseMatrix, pick_rows};

/// The code of a category that training never saw.
pub const UNSEEN: u32 = MISSING - 1;

/// Encoded rows. Clones share the cells.
#[derive(Clone, Debug)]
pub struct Points {
    /// The dense numbers. The matrix holds the row count even when its width is 0.
    pub numbers: Matrix,
    /// The category codes, row-major with `category_columns` a row. Each is a value's code,
    /// [`MISSING`] or [`UNSEEN`].
    pub codes: Buffer<u32>,
    pub category_columns: usize,
    pub sparse: Option<SparseMatrix>,
}

impl Points {
    #[inline]
    pub fn rows(&self) -> usize {
        self.numbers.rows()
    }

    #[inline]
    pub fn codes_of(&self, row: usize) -> &[u32] {
        &self.codes[row * self.category_columns..][..self.category_columns]
    }

    /// Every row's code in one category.
    pub fn codes_in(&self, category: usize) -> impl Iterator<Item = u32> + Clone {
        self.codes.iter().skip(category).step_by(self.category_columns).copied()
    }

    /// One more than the largest code that a value has in this category.
    pub fn cardinality(&self, category: usize) -> u32 {
        self.codes_in(category).filter(|&code| code < UNSEEN).max().map_or(0, |last| last + 1)
    }

    /// A row's sparse columns and their values, if there are any.
    #[inline]
    pub fn entries(&self, row: usize) -> impl Iterator<Item = (u32, f64)> {
        self.sparse.iter().flat_map(move |sparse| sparse.entries(row))
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            numbers: self.numbers.select(rows),
            codes: pick_rows(&self.codes, rows, self.category_columns).into(),
            category_columns: self.category_columns,
            sparse: self.sparse.as_ref().map(|sparse| sparse.select(rows)),
        }
    }
}

impl From<Matrix> for Points {
    fn from(numbers: Matrix) -> Self {
        Self { numbers, codes: Buffer::default(), category_columns: 0, sparse: None }
    }
}
