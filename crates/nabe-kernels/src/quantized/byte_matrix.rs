//! A matrix of bytes that multiplies vectors, to the same bits on every processor and in any batch.

use super::rounded_vectors::LINE;
use super::tile::Tile;
use super::{Aligned, Int16Matrix, RoundedVectors};
use crate::lanes::{WIDEST, dispatch};
use crate::{Buffer, Isa};

/// From this many vectors, widening the rows once costs less than it does for each of them.
const MIN_BATCH: usize = 12;
/// This many bytes of rounded vectors stay in the L2 cache while the rows pass.
const BATCH_BYTES: usize = 80 << 10;
const ZERO_POINT: u8 = 128;
const MAX_CODE: f32 = 127.0;

/// Rows of 8-bit codes, each with its own step.
#[derive(Clone, Debug)]
pub struct ByteMatrix {
    /// The codes. Each row is padded to whole cache lines.
    pub codes: Buffer<u8>,
    /// The step of each row. Rows of zeros pad them to a multiple of 16.
    pub steps: Buffer<f32>,
}

impl ByteMatrix {
    /// Rounds `values`, which are rows of `width` numbers.
    pub fn new(values: &[f32], width: usize) -> Self {
        let (padded, rows) = (width.next_multiple_of(LINE), values.len() / width);
        let mut steps = vec![0.0; rows.next_multiple_of(WIDEST)];
        let codes = Buffer::aligned(steps.len() * padded, |codes| {
            codes.fill(ZERO_POINT);
            let rows = values.chunks_exact(width).zip(codes.chunks_exact_mut(padded));
            for ((row, codes), step) in rows.zip(&mut steps) {
                *step = row.iter().fold(1e-30, |most, value| value.abs().max(most)) / MAX_CODE;
                for (code, value) in codes.iter_mut().zip(row) {
                    *code = (value / *step + (f32::from(ZERO_POINT) + 0.5)) as u8;
                }
            }
        });
        Self { codes, steps: steps.into() }
    }

    /// The number of rows, with the padding.
    pub fn rows(&self) -> usize {
        self.steps.len()
    }

    /// Whether one from a file has rows of this many numbers.
    pub fn has_width(&self, width: usize) -> bool {
        self.rows().is_multiple_of(WIDEST)
            && self.rows().checked_mul(width.next_multiple_of(LINE)) == Some(self.codes.len())
    }

    /// Writes each vector's products with all the rows. `width` is a [`stride`](super::stride), and
    /// `room` is memory to reuse.
    pub fn multiply(
        &self,
        isa: Isa,
        (vectors, width): (&[f32], usize),
        room: &mut RoundedVectors,
        out: &mut [f32],
    ) {
        let (count, codes, steps) = (vectors.len() / width, &self.codes[..], &self.steps[..]);
        assert!(self.has_width(width) && out.len() == count * steps.len());
        if count >= MIN_BATCH {
            let batch = (BATCH_BYTES / 2 / width / MIN_BATCH).max(1) * MIN_BATCH;
            let mut rounded = Int16Matrix::new(isa, width);
            for (some, out) in
                vectors.chunks(batch * width).zip(out.chunks_mut(batch * steps.len()))
            {
                rounded.set_rows(some);
                dispatch!(isa, V => self.multiply_tiles::<V>(&rounded, out));
            }
            return;
        }
        room.set(isa, vectors, width);
        for (at, out) in out.chunks_exact_mut(steps.len()).enumerate() {
            room.products((isa, at), (|row| &codes[row * room.padded()..], ZERO_POINT), out);
            out.iter_mut().zip(steps).for_each(|(product, step)| *product *= step);
        }
    }

    #[inline(always)]
    fn multiply_tiles<V: Tile>(&self, vectors: &Int16Matrix, out: &mut [f32]) {
        let (padded, last) = (self.codes.len() / self.rows(), vectors.rows() - 1);
        let mut widened = Aligned::new(0, 4 * padded);
        let groups = self.codes.chunks_exact(4 * padded).zip(self.steps.as_chunks::<4>().0);
        for (group, (codes, steps)) in groups.enumerate() {
            for (wide, &code) in widened.iter_mut().zip(codes) {
                *wide = i16::from(code) - i16::from(ZERO_POINT);
            }
            let row = |n: usize| &widened[n * padded..].as_chunks().0[..vectors.row(0).len()];
            let rows = [row(0), row(1), row(2), row(3)];
            for first in (0..=last).step_by(3) {
                // At the end the last vector is repeated.
                let ats = [first, last.min(first + 1), last.min(first + 2)];
                let three = [vectors.row(ats[0]), vectors.row(ats[1]), vectors.row(ats[2])];
                for (sums, at) in V::int16_dots(three, rows).into_iter().zip(ats) {
                    let (out, step) =
                        (&mut out[at * self.rows() + 4 * group..][..4], vectors.steps[at]);
                    for n in 0..4 {
                        out[n] = sums[n] as f32 * step * steps[n];
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_gives_the_same_products_near_the_true_ones() {
        for width in [16, 80, 784] {
            let values = Vec::from_iter((0..6 * width).map(|at| (at as f32 * 0.71).sin()));
            let (vector, rows) = values.split_at(width);
            let run = |isa| {
                let mut products = [1.0; 16];
                let (matrix, room) = (ByteMatrix::new(rows, width), &mut RoundedVectors::default());
                matrix.multiply(isa, (vector, width), room, &mut products);
                let batch = [rows, vector].concat().repeat(MIN_BATCH);
                let mut together = vec![1.0; 16 * batch.len() / width];
                matrix.multiply(isa, (&batch, width), room, &mut together);
                assert!(together.chunks(16).skip(5).step_by(6).all(|it| it == products));
                products
            };
            let all = Vec::from_iter(Isa::available().map(run));
            assert!(all.iter().all(|one| *one == all[0]) && all[0][5..] == [0.0; 11]);
            for (row, product) in rows.chunks(width).zip(all[0]) {
                let truth: f32 = row.iter().zip(vector).map(|(a, b)| a * b).sum();
                assert!((truth - product).abs() < 0.01 * (width as f32).sqrt());
            }
        }
    }
}
