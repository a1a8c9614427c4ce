//! Matrix products whose every entry is summed in index order.

use crate::Isa;
use crate::lanes::{Doubles, Lanes, dispatch};

const PADDING: usize = 8;
const BLOCK_ROWS: usize = 4;

/// The row length that [`add_gram`] needs for `width` columns.
pub fn padded_width(width: usize) -> usize {
    width.next_multiple_of(PADDING)
}

/// Adds `rowsᵀ · rows` to the lower triangle of `gram`, and to some entries just above it.
/// Both have rows of `stride` numbers, which comes from [`padded_width`].
pub fn add_gram(isa: Isa, rows: &[f64], stride: usize, gram: &mut [f64]) {
    // Enough rows to hide the write-back, and few enough to stay in the first-level cache.
    const DEPTH: usize = 64;
    assert!(stride > 0 && stride.is_multiple_of(PADDING) && gram.len() == stride * stride);
    for rows in rows.chunks(DEPTH * stride) {
        dispatch!(isa, V => add_triangle::<<V as Lanes>::Doubles>(rows, stride, gram));
    }
}

#[inline(always)]
fn add_triangle<D: Doubles>(rows: &[f64], stride: usize, gram: &mut [f64]) {
    for i in (0..stride).step_by(BLOCK_ROWS) {
        let end = (i + BLOCK_ROWS).next_multiple_of(PADDING);
        for j in (0..end).step_by(2 * D::COUNT) {
            match end - j > D::COUNT {
                true => add_block::<D, 2>(rows, stride, (i, j), gram),
                false => add_block::<D, 1>(rows, stride, (i, j), gram),
            }
        }
    }
}

/// Adds [`BLOCK_ROWS`] lines of `N` vectors, whose first entry is at line `i` and column `j`.
#[inline(always)]
fn add_block<D: Doubles, const N: usize>(
    rows: &[f64],
    stride: usize,
    (i, j): (usize, usize),
    gram: &mut [f64],
) {
    let mut sums = [[D::splat(0.0); N]; BLOCK_ROWS];
    for row in rows.chunks_exact(stride) {
        let (left, right) = (&row[i..][..BLOCK_ROWS], &row[j..][..N * D::COUNT]);
        for line in 0..BLOCK_ROWS {
            for n in 0..N {
                let product = D::splat(left[line]).times(D::load(&right[n * D::COUNT..]));
                sums[line][n] = sums[line][n].plus(product);
            }
        }
    }
    for line in 0..BLOCK_ROWS {
        for n in 0..N {
            let cells = &mut gram[(i + line) * stride + j + n * D::COUNT..];
            D::load(cells).plus(sums[line][n]).store(cells);
        }
    }
}

/// Writes `(row − centre) · matrix` for each row, where `matrix` is square.
pub fn transform_rows(isa: Isa, rows: &[f64], centre: &[f64], matrix: &[f64], out: &mut [f64]) {
    // Rows that share one pass over the matrix.
    const GROUP: usize = 8;
    let width = centre.len();
    assert!(width > 0 && matrix.len() == width * width && rows.len() == out.len());
    out.fill(0.0);
    isa.vectorise(
        #[inline(always)]
        || {
            for (rows, out) in rows.chunks(GROUP * width).zip(out.chunks_mut(GROUP * width)) {
                for (j, line) in matrix.chunks_exact(width).enumerate() {
                    for (row, out) in rows.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
                        let offset = row[j] - centre[j];
                        out.iter_mut().zip(line).for_each(|(sum, factor)| *sum += offset * factor);
                    }
                }
            }
        },
    );
}
