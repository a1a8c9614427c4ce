//! Vectors in 16 bits, for their products with rows of bytes that lie anywhere in memory.

use super::tile::Tile;
use super::{Aligned, MAX_WIDTH, int16};
use crate::Isa;
use crate::lanes::{dispatch, prefetch};

pub(super) const LINE: usize = 64;
/// The number of rows that share the loads of a vector. The next as many are prefetched meanwhile.
const GROUP: usize = 4;

/// Rounded vectors of one length. Products with them have the same bits on every processor.
#[derive(Debug, Default)]
pub struct RoundedVectors {
    codes: Aligned<i16>,
    /// Each vector's step, and the sum of its codes.
    factors: Vec<(f32, i32)>,
    lines: usize,
}

impl RoundedVectors {
    /// A product with a row is off by about this times the product of their norms. It is the
    /// standard deviation of a rounding error, as a share of the vector's norm.
    pub const ERROR: f32 = 0.29 / int16::NORM;

    /// Replaces the vectors. `width` is a [`stride`](super::stride).
    pub fn set(&mut self, isa: Isa, values: &[f32], width: usize) {
        let (padded, vectors) = (width.next_multiple_of(LINE), values.chunks_exact(width));
        assert!(padded <= MAX_WIDTH);
        if self.codes.len() < vectors.len() * padded {
            self.codes = Aligned::new(0, vectors.len() * padded);
        }
        self.lines = padded / LINE;
        self.factors.clear();
        dispatch!(isa, V => for (vector, codes) in vectors.zip(self.codes.chunks_exact_mut(padded)) {
            codes[width..].fill(0);
            let step = int16::encode::<V>(vector, codes);
            self.factors.push((step, codes.iter().map(|&code| i32::from(code)).sum()));
            for line in codes.as_chunks_mut().0 {
                V::pack_query(line);
            }
        });
    }

    /// The bytes that are read of each row. Those past the vectors' width count for nothing.
    pub fn padded(&self) -> usize {
        self.lines * LINE
    }

    /// The product of the first vector with a row of bytes less `zero_point`. Meanwhile as much of
    /// `upcoming` is brought into the cache.
    #[inline]
    pub fn product(&self, isa: Isa, (row, zero_point): (&[u8], u8), upcoming: &[u8]) -> f32 {
        let (codes, (step, sum)) = (&self.codes.as_chunks().0[..self.lines], self.factors[0]);
        let [row, upcoming] = [row, upcoming].map(|bytes| &bytes.as_chunks().0[..self.lines]);
        let [dot] = dispatch!(isa, V => V::row_dots([row], [upcoming], codes));
        dot.wrapping_sub(sum.wrapping_mul(zero_point.into())) as f32 * step
    }

    /// Writes the products of the vector `at` with rows of bytes less `zero_point`. `row` gives the
    /// [`padded`](Self::padded) bytes for each place in `products`.
    #[inline(always)]
    pub fn products<'a>(
        &self,
        (isa, at): (Isa, usize),
        (row, zero_point): (impl Fn(usize) -> &'a [u8], u8),
        products: &mut [f32],
    ) {
        let (Some(last), (step, sum)) = (products.len().checked_sub(1), self.factors[at]) else {
            return;
        };
        let codes = &self.codes.as_chunks().0[at * self.lines..][..self.lines];
        let bias = sum.wrapping_mul(zero_point.into());
        dispatch!(isa, V => {
            let mut next = [&[][..]; GROUP];
            for n in 0..GROUP {
                // At the end the last row is repeated.
                next[n] = &row(n.min(last)).as_chunks().0[..self.lines];
                prefetch(next[n]);
            }
            for (first, products) in (0..).step_by(GROUP).zip(products.chunks_mut(GROUP)) {
                let rows = next;
                for n in (0..GROUP).filter(|_| first + GROUP <= last) {
                    next[n] = &row((first + GROUP + n).min(last)).as_chunks().0[..self.lines];
                }
                let sums = V::row_dots(rows, next, codes);
                for (product, sum) in products.iter_mut().zip(sums) {
                    *product = sum.wrapping_sub(bias) as f32 * step;
                }
            }
        });
    }
}
