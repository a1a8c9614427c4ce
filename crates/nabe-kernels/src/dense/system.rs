//! Matrix products and Cholesky elimination for systems that fit in the cache.

use crate::Isa;
use crate::lanes::{Doubles, Lanes, dispatch};

/// Widths are multiples of this.
const PADDING: usize = 8;
const BLOCK_ROWS: usize = 4;

/// The first `width` columns of a row-major matrix whose rows begin `stride` apart.
#[derive(Clone, Copy)]
pub struct Panel<'a> {
    /// The values, from the first entry on.
    pub values: &'a [f64],
    /// The offset from one row's start to the next.
    pub stride: usize,
    /// The width, as [`padded_width`](super::padded_width) gives it.
    pub width: usize,
}

impl<'a> Panel<'a> {
    /// A whole matrix.
    pub fn new(values: &'a [f64], width: usize) -> Self {
        Self { values, stride: width, width }
    }

    #[inline(always)]
    fn rows_from(self, column: usize) -> std::slice::Chunks<'a, f64> {
        self.values.get(column..).unwrap_or_default().chunks(self.stride)
    }
}

/// Writes `leftᵀ · right` to `out`, whose rows begin `stride` apart. With `upper`, entries well
/// below the diagonal are left as they were.
pub fn product(isa: Isa, left: Panel, right: Panel, upper: bool, out: &mut [f64], stride: usize) {
    assert!(left.width.is_multiple_of(PADDING) && right.width.is_multiple_of(PADDING));
    dispatch!(isa, V => multiply::<<V as Lanes>::Doubles>(left, right, upper, out, stride));
}

#[inline(always)]
fn multiply<D: Doubles>(left: Panel, right: Panel, upper: bool, out: &mut [f64], stride: usize) {
    for j in (0..right.width).step_by(PADDING) {
        let end = if upper { left.width.min(j + PADDING) } else { left.width };
        for i in (0..end).step_by(BLOCK_ROWS) {
            let sums = block::<D>(left, i, right, j);
            for line in 0..BLOCK_ROWS {
                out[(i + line) * stride + j..][..PADDING].copy_from_slice(&sums[line]);
            }
        }
    }
}

/// The entries of `leftᵀ · right` from line `i` and column `j` on.
#[inline(always)]
fn block<D: Doubles>(
    left: Panel,
    i: usize,
    right: Panel,
    j: usize,
) -> [[f64; PADDING]; BLOCK_ROWS] {
    let vectors = PADDING / D::COUNT;
    // No vector has fewer than two lanes.
    let mut sums = [[D::splat(0.0); PADDING / 2]; BLOCK_ROWS];
    let mut rights = right.rows_from(j);
    for left in left.rows_from(i) {
        let Some(right) = rights.next() else { break };
        let (left, right) = (&left[..BLOCK_ROWS], &right[..PADDING]);
        for line in 0..BLOCK_ROWS {
            for n in 0..vectors {
                let term = D::splat(left[line]).times(D::load(&right[n * D::COUNT..]));
                sums[line][n] = sums[line][n].plus(term);
            }
        }
    }
    let mut out = [[0.0; PADDING]; BLOCK_ROWS];
    for line in 0..BLOCK_ROWS {
        for n in 0..vectors {
            sums[line][n].store(&mut out[line][n * D::COUNT..]);
        }
    }
    out
}

/// Turns the rows `[A | B]` into `[Lᵀ | L⁻¹B]`, where `L Lᵀ = A`. Only the upper triangle of `A`
/// counts, and what is left below it means nothing. No pivot falls below `min_pivot`.
pub fn eliminate(isa: Isa, rows: &mut [f64], stride: usize, min_pivot: f64) {
    assert!(stride.is_multiple_of(PADDING) && rows.len().is_multiple_of(BLOCK_ROWS * stride));
    dispatch!(isa, V => eliminate_with::<<V as Lanes>::Doubles>(rows, stride, stride, min_pivot));
}

/// Given the rows `[A | I]`, writes at least the upper triangle of `A⁻¹` to `out`. It gives the same as
/// [`eliminate`] and a [`product`], but skips the zeros of the triangular `L⁻¹`.
pub fn invert(isa: Isa, rows: &mut [f64], size: usize, min_pivot: f64, out: &mut [f64]) {
    assert!(size.is_multiple_of(PADDING) && rows.len() == 2 * size * size);
    dispatch!(isa, V => eliminate_with::<<V as Lanes>::Doubles>(rows, 2 * size, size, min_pivot));
    for j in (0..size).step_by(PADDING) {
        let left =
            Panel { values: &rows[(2 * j + 1) * size..], stride: 2 * size, width: j + PADDING };
        let right = Panel { values: &left.values[j..], width: PADDING, ..left };
        product(isa, left, right, false, &mut out[j..], size);
    }
}

/// The columns from `identity` on are those of the identity matrix, whose zeros are skipped.
#[inline(always)]
fn eliminate_with<D: Doubles>(rows: &mut [f64], stride: usize, identity: usize, min_pivot: f64) {
    for i in (0..rows.len() / stride).step_by(BLOCK_ROWS) {
        let (done, rest) = rows.split_at_mut(i * stride);
        let first = i - i % PADDING;
        // The factor of the block on the diagonal, with reciprocals on its own diagonal.
        let mut corner = [[0.0; BLOCK_ROWS]; BLOCK_ROWS];
        for j in (first..stride.min(identity + first + PADDING)).step_by(PADDING) {
            let done = Panel::new(&done[j.saturating_sub(identity) * stride..], stride);
            let mut cells = block::<D>(done, i, done, j);
            for line in 0..BLOCK_ROWS {
                let row = &mut rest[line * stride + j..][..PADDING];
                for lane in 0..PADDING {
                    cells[line][lane] = row[lane] - cells[line][lane];
                }
                for above in 0..line {
                    for lane in 0..PADDING {
                        cells[line][lane] -= corner[above][line] * cells[above][lane];
                    }
                }
                if j == first {
                    let pivot = cells[line][i - first + line].max(min_pivot);
                    cells[line][i - first + line] = pivot;
                    corner[line][line] = pivot.sqrt().recip();
                    for later in line + 1..BLOCK_ROWS {
                        corner[line][later] = cells[line][i - first + later] * corner[line][line];
                    }
                }
                for lane in 0..PADDING {
                    cells[line][lane] *= corner[line][line];
                }
                row.copy_from_slice(&cells[line]);
            }
        }
    }
}
