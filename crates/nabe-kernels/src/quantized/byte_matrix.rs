//! A matrix of bytes that multiplies one vector at a time, to the same bits on every processor.

use super::tile::Tile;
use super::{Aligned, MAX_WIDTH, int16};
use crate::lanes::{WIDEST, dispatch};
use crate::{Buffer, Isa};

const LINE: usize = 64;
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

/// The memory that [`ByteMatrix::multiply`] reuses.
#[derive(Debug, Default)]
pub struct RoundedVector(Aligned<i16>);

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

    /// Writes each row's product with `vector`, whose length is a [`stride`](super::stride).
    pub fn multiply(&self, isa: Isa, vector: &[f32], room: &mut RoundedVector, out: &mut [f32]) {
        let (padded, steps) = (vector.len().next_multiple_of(LINE), &self.steps[..]);
        assert!(padded <= MAX_WIDTH && self.has_width(padded) && out.len() == steps.len());
        if room.0.len() < padded {
            room.0 = Aligned::new(0, padded);
        }
        let (codes, lines) = (&mut room.0[..padded], self.codes.as_chunks::<LINE>().0);
        codes[vector.len()..].fill(0);
        dispatch!(isa, V => {
            let step = int16::encode::<V>(vector, codes);
            let bias = codes.iter().map(|&code| i32::from(code)).sum::<i32>() * i32::from(ZERO_POINT);
            let codes = codes.as_chunks_mut::<LINE>().0;
            for line in &mut *codes {
                V::pack_query(line);
            }
            let count = codes.len();
            let groups = lines.chunks_exact(4 * count).zip(steps.as_chunks::<4>().0);
            for ((lines, steps), out) in groups.zip(out.as_chunks_mut::<4>().0) {
                let ((a, b), (c, d)) = (lines[..2 * count].split_at(count), lines[2 * count..].split_at(count));
                let sums = V::row_dots::<false>([a, b, c, d], [a; 4], codes);
                for n in 0..4 {
                    out[n] = sums[n].wrapping_sub(bias) as f32 * steps[n] * step;
                }
            }
        });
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
                let room = &mut RoundedVector::default();
                ByteMatrix::new(rows, width).multiply(isa, vector, room, &mut products);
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
