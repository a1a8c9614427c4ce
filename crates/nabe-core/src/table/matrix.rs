//! Rows of numbers in one block of memory, which may belong to the caller.

use std::convert::Infallible;
use std::fmt;
use std::sync::{Arc, OnceLock};

use nabe_kernels::{Buffer, Floats};

use super::loan::Loan;
use crate::parallel::{any, for_blocks};
use crate::{Error, Result};

#[derive(Clone)]
pub enum Storage {
    F32(Buffer<f32>),
    F64(Buffer<f64>),
}

/// A matrix's numbers, row after row, at the precision in which they came.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    /// Numbers in single precision.
    F32(&'a [f32]),
    /// Numbers in double precision.
    F64(&'a [f64]),
}

/// A row-major matrix. Clones share the numbers, and so does a model fitted on it.
#[derive(Clone)]
pub struct Matrix {
    #[doc(hidden)]
    pub storage: Storage,
    rows: usize,
    width: usize,
    /// Whether every cell is finite. One pass finds out, and serves the checks for missing and for
    /// infinite cells.
    is_finite: Arc<OnceLock<bool>>,
    pub(super) loan: Loan,
}

impl Matrix {
    /// Wraps `values` without copying them.
    pub fn from_f64(
        values: impl AsRef<[f64]> + Send + Sync + 'static,
        rows: usize,
        width: usize,
    ) -> Result<Self> {
        Self::new(Storage::F64(Buffer::sharing(values)), rows, width)
    }

    /// Wraps `values` without copying them.
    pub fn from_f32(
        values: impl AsRef<[f32]> + Send + Sync + 'static,
        rows: usize,
        width: usize,
    ) -> Result<Self> {
        Self::new(Storage::F32(Buffer::sharing(values)), rows, width)
    }

    #[doc(hidden)]
    pub fn new(storage: Storage, rows: usize, width: usize) -> Result<Self> {
        let length = match &storage {
            Storage::F32(values) => values.len(),
            Storage::F64(values) => values.len(),
        };
        if rows.checked_mul(width) != Some(length) {
            return Err(Error::Shape(format!(
                "{length} numbers do not make {rows} rows of {width}"
            )));
        }
        Ok(Self::of_shape(storage, rows, width))
    }

    fn of_shape(storage: Storage, rows: usize, width: usize) -> Self {
        Self { storage, rows, width, is_finite: Arc::default(), loan: Loan::None }
    }

    /// Whether the numbers are in a file that [`values`](Self::values) would read whole.
    #[doc(hidden)]
    pub fn is_unchecked(&self) -> bool {
        match &self.storage {
            Storage::F32(values) => values.is_unchecked(),
            Storage::F64(values) => values.is_unchecked(),
        }
    }

    /// Returns the matrix for a reader of only these rows. See [`Buffer::for_rows`].
    #[doc(hidden)]
    pub fn for_rows(&self, rows: &[u32]) -> Option<Self> {
        let storage = match &self.storage {
            Storage::F32(values) => Storage::F32(values.for_rows(rows, self.width)?),
            Storage::F64(values) => Storage::F64(values.for_rows(rows, self.width)?),
        };
        Some(Self::of_shape(storage, self.rows, self.width))
    }

    /// Wraps `values`, which the caller has just filled to this shape. Only debug builds check the
    /// shape.
    #[doc(hidden)]
    pub fn owning(values: Vec<f64>, rows: usize, width: usize) -> Self {
        debug_assert_eq!(values.len(), rows * width);
        Self::of_shape(Storage::F64(values.into()), rows, width)
    }

    /// A matrix whose zeroed rows `fill` writes in parallel blocks, given each block's first row.
    #[doc(hidden)]
    pub fn filled(rows: usize, width: usize, fill: impl Fn(usize, &mut [f64]) + Sync) -> Self {
        let mut values = vec![0.0; rows * width];
        // Small enough to stay in cache while it is written column by column.
        let block = ((1 << 14) / width.max(1)).max(16);
        let Ok(()) = for_blocks::<Infallible>(&mut values, width, block, |first, cells| {
            fill(first, cells);
            Ok(())
        });
        Self::owning(values, rows, width)
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    /// All the numbers.
    #[inline]
    pub fn values(&self) -> Values<'_> {
        match &self.storage {
            Storage::F32(shared) => Values::F32(shared),
            Storage::F64(shared) => Values::F64(shared),
        }
    }

    /// All the numbers, as the kernels take them.
    #[doc(hidden)]
    pub fn floats(&self) -> Floats<'_> {
        match self.values() {
            Values::F32(values) => Floats::F32(values),
            Values::F64(values) => Floats::F64(values),
        }
    }

    /// The number at this row and column.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        let at = row * self.width + column;
        match &self.storage {
            Storage::F32(values) => values.part(at..at + 1)[0].into(),
            Storage::F64(values) => values.part(at..at + 1)[0],
        }
    }

    /// Returns consecutive rows in double precision: in place if they are stored so, or else
    /// through `scratch`.
    #[inline]
    pub fn block<'a>(
        &'a self,
        rows: std::ops::Range<usize>,
        scratch: &'a mut Vec<f64>,
    ) -> &'a [f64] {
        let span = rows.start * self.width..rows.end * self.width;
        match self.values() {
            Values::F64(values) => &values[span],
            Values::F32(values) => {
                scratch.clear();
                scratch.extend(values[span].iter().map(|&value| f64::from(value)));
                scratch
            }
        }
    }

    /// Returns the given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Self {
        let storage = match &self.storage {
            Storage::F32(values) => Storage::F32(pick_rows(values, rows, self.width).into()),
            Storage::F64(values) => Storage::F64(pick_rows(values, rows, self.width).into()),
        };
        Self::of_shape(storage, rows.len(), self.width)
    }

    #[doc(hidden)]
    pub fn row_bytes(&self) -> usize {
        self.width * if let Storage::F32(_) = self.storage { 4 } else { 8 }
    }

    /// The bytes that [`followed_by`](Self::followed_by) would allocate.
    #[doc(hidden)]
    pub fn growth(&self, later: &Self) -> usize {
        let more = later.rows * later.width;
        match (&self.storage, &later.storage) {
            (Storage::F32(a), Storage::F32(_)) => a.growth(more, false),
            (Storage::F32(a), Storage::F64(_)) => 8 * (a.len() + more),
            (Storage::F64(a), _) => a.growth(more, false) + 8 * more,
        }
    }

    /// Takes time for the later rows alone, amortised.
    #[doc(hidden)]
    pub fn followed_by(&self, later: &Self) -> Self {
        let (rows, mut scratch) = (self.rows + later.rows, Vec::new());
        let storage = match (&self.storage, later.values()) {
            (Storage::F32(a), Values::F32(b)) => Storage::F32(a.followed_by(b)),
            (Storage::F32(a), Values::F64(b)) => {
                Storage::F64(a.iter().map(|&it| it.into()).chain(b.iter().copied()).collect())
            }
            (Storage::F64(a), _) => {
                Storage::F64(a.followed_by(later.block(0..later.rows, &mut scratch)))
            }
        };
        Self::of_shape(storage, rows, self.width)
    }

    /// The count of missing cells.
    pub(crate) fn missing_cells(&self) -> usize {
        match self.values() {
            Values::F32(values) => values.iter().filter(|value| value.is_nan()).count(),
            Values::F64(values) => values.iter().filter(|value| value.is_nan()).count(),
        }
    }

    #[doc(hidden)]
    pub fn first_negative_row(&self) -> Option<usize> {
        let at = match self.values() {
            Values::F32(values) => values.iter().position(|&value| value < 0.0),
            Values::F64(values) => values.iter().position(|&value| value < 0.0),
        };
        at.map(|at| at / self.width)
    }

    /// Whether no cell is missing or infinite.
    pub(crate) fn is_finite(&self) -> bool {
        // Computed outside the lock: a thread that waits for the pass may steal another job.
        self.is_finite.get().copied().unwrap_or_else(|| {
            let is_finite = self.scan_loan().unwrap_or_else(|| match self.values() {
                Values::F32(values) => !any(values, |value| !value.is_finite()),
                Values::F64(values) => !any(values, |value| !value.is_finite()),
            });
            *self.is_finite.get_or_init(|| is_finite)
        })
    }

    #[doc(hidden)]
    pub fn has_missing(&self) -> bool {
        match self.values() {
            _ if self.is_finite() => false,
            Values::F32(values) => any(values, f32::is_nan),
            Values::F64(values) => any(values, f64::is_nan),
        }
    }
}

/// Copies some rows. In a mapped file, only their blocks are read.
pub fn pick_rows<T: bytemuck::Pod + Send + Sync>(
    values: &Buffer<T>,
    rows: &[usize],
    width: usize,
) -> Vec<T> {
    let mut picked = Vec::with_capacity(rows.len() * width);
    rows.iter()
        .for_each(|row| picked.extend_from_slice(values.part(row * width..(row + 1) * width)));
    picked
}

impl fmt::Debug for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Matrix({} × {})", self.rows, self.width)
    }
}
