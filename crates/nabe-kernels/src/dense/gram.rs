//! Matrix products whose every entry is summed in index order.

use crate::Isa;

const WIDE: usize = 8;
const TALL: usize = 4;

/// The row length that [`add_gram`] needs for `width` columns.
pub fn padded_width(width: usize) -> usize {
    width.next_multiple_of(WIDE)
}

/// Adds `rowsᵀ · rows` to the lower triangle of `gram`, and to some entries just above it.
/// Both have rows of `stride` numbers, which comes from [`padded_width`].
pub fn add_gram(isa: Isa, rows: &[f64], stride: usize, gram: &mut [f64]) {
    // Enough rows to hide the write-back, and few enough to stay in the first-level cache.
    const DEPTH: usize = 64;
    assert!(stride > 0 && stride.is_multiple_of(WIDE) && gram.len() == stride * stride);
    isa.vectorise(
        #[inline(always)]
        || {
            for rows in rows.chunks(DEPTH * stride) {
                for i in (0..stride).step_by(TALL) {
                    for j in (0..i + TALL).step_by(WIDE) {
                        let mut sums = [[0.0; WIDE]; TALL];
                        for row in rows.chunks_exact(stride) {
                            add_outer(&mut sums, &row[i..i + TALL], &row[j..j + WIDE]);
                        }
                        for (offset, sums) in sums.iter().enumerate() {
                            let cells = &mut gram[(i + offset) * stride + j..][..WIDE];
                            (0..WIDE).for_each(|lane| cells[lane] += sums[lane]);
                        }
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn add_outer(sums: &mut [[f64; WIDE]; TALL], left: &[f64], right: &[f64]) {
    for i in 0..TALL {
        for lane in 0..WIDE {
            sums[i][lane] += left[i] * right[lane];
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
