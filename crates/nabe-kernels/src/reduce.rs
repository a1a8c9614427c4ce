//! The sums behind the reference distance, in `f64`.
//!
//! The order of operations is fixed and nothing is fused, so every instruction set gives the
//! same bits.

use crate::Isa;
use crate::lanes::{prefetch, prefetch_line};

/// Row-major numbers at either precision.
#[derive(Clone, Copy, Debug)]
pub enum Floats<'a> {
    /// Numbers in single precision.
    F32(&'a [f32]),
    /// Numbers in double precision.
    F64(&'a [f64]),
}

impl<'a> Floats<'a> {
    /// The number at this index.
    #[inline]
    pub fn get(self, index: usize) -> f64 {
        match self {
            Self::F32(values) => values[index].into(),
            Self::F64(values) => values[index],
        }
    }

    /// The memory of `count` numbers.
    #[inline]
    pub fn bytes(self, start: usize, count: usize) -> &'a [u8] {
        match self {
            Self::F32(values) => bytemuck::cast_slice(&values[start..][..count]),
            Self::F64(values) => bytemuck::cast_slice(&values[start..][..count]),
        }
    }

    /// Asks for `count` numbers to be brought into the cache.
    #[inline]
    pub fn prefetch(self, start: usize, count: usize) {
        prefetch(self.bytes(start, count));
    }
}

/// A reduction over the columns, of a query's `q`, a row's `x` and a weight `w`.
#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    /// The sum of squared differences, Σ ((q − x) w)².
    SquaredDifferences,
    /// The sum of absolute differences, Σ |(q − x) w|.
    Differences,
    /// The largest absolute difference, max |(q − x) w|.
    LargestDifference,
    /// The sum of products, Σ (q w) (x w).
    Products,
    /// The sum of squares, Σ (x w)².
    Squares,
}

/// One query, to be compared with chosen rows of a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Pairs<'a> {
    /// The query, which is as long as a row.
    pub query: &'a [f64],
    /// The column weights, which are as long as a row.
    pub weights: &'a [f64],
    /// All the rows.
    pub matrix: Floats<'a>,
    /// The numbers of the chosen rows.
    pub rows: &'a [u32],
}

const LANES: usize = 8;
/// Rows lie anywhere in memory, so about this many bytes of them are requested in advance.
const AHEAD_BYTES: usize = 2048;

impl Pairs<'_> {
    /// Writes one result for each chosen row.
    pub fn reduce(&self, isa: Isa, reduction: Reduction, results: &mut [f64]) {
        isa.vectorise(
            #[inline(always)]
            || match self.matrix {
                Floats::F32(matrix) => self.reduce_matrix(matrix, reduction, results),
                Floats::F64(matrix) => self.reduce_matrix(matrix, reduction, results),
            },
        );
    }

    #[inline(always)]
    fn reduce_matrix<T: Copy + Into<f64>>(
        &self,
        matrix: &[T],
        reduction: Reduction,
        results: &mut [f64],
    ) {
        let add = |a, b| a + b;
        let larger = |a, b| if b > a { b } else { a };
        let square = |value: f64| value * value;
        let difference = |q: f64, x: f64, w: f64| ((q - x) * w).abs();
        match reduction {
            Reduction::SquaredDifferences => {
                self.run(matrix, |q, x, w| square((q - x) * w), add, results)
            }
            Reduction::Differences => self.run(matrix, difference, add, results),
            Reduction::LargestDifference => self.run(matrix, difference, larger, results),
            Reduction::Products => self.run(matrix, |q, x, w| (q * w) * (x * w), add, results),
            Reduction::Squares => self.run(matrix, |_, x, w| square(x * w), add, results),
        }
    }

    #[inline(always)]
    fn run<T: Copy + Into<f64>>(
        &self,
        matrix: &[T],
        term: impl Fn(f64, f64, f64) -> f64,
        join: impl Fn(f64, f64) -> f64,
        results: &mut [f64],
    ) {
        let width = self.query.len();
        let row_at = |row: u32| &matrix[row as usize * width..][..width];
        let (query, query_tail) = self.query.as_chunks::<LANES>();
        let (weights, weights_tail) = self.weights[..width].as_chunks::<LANES>();
        let mut upcoming = self.rows.iter();
        for &row in upcoming.by_ref().take(1 + AHEAD_BYTES / (width * size_of::<T>()).max(64)) {
            prefetch(row_at(row));
        }
        for (&row, result) in self.rows.iter().zip(results) {
            let next = row_at(upcoming.next().copied().unwrap_or(row));
            let (next, next_tail) = next.as_chunks::<LANES>();
            prefetch_line(next.as_ptr());
            prefetch_line(next_tail.as_ptr_range().end.wrapping_sub(1));
            let (row, row_tail) = row_at(row).as_chunks::<LANES>();
            let mut total = 0.0;
            if width >= LANES {
                let mut lanes = [0.0; LANES];
                for (((q, x), w), next) in query.iter().zip(row).zip(weights).zip(next) {
                    // All at once, the prefetches would fill the miss queue and hold up the sums.
                    prefetch_line(next[LANES - 1..].as_ptr());
                    for lane in 0..LANES {
                        lanes[lane] = join(lanes[lane], term(q[lane], x[lane].into(), w[lane]));
                    }
                }
                // Left in sight, the joins below make the compiler split the loop into pairs.
                let [a, b, c, d, e, f, g, h] = std::hint::black_box(lanes);
                total = join(join(join(a, e), join(c, g)), join(join(b, f), join(d, h)));
            }
            for ((&q, &x), &w) in query_tail.iter().zip(row_tail).zip(weights_tail) {
                total = join(total, term(q, x.into(), w));
            }
            *result = total;
        }
    }
}
