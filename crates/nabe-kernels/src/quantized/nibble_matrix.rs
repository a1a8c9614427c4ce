//! A matrix of 4-bit codes, for rough products with one vector. It is small enough to stay in the
//! L2 cache from one query to the next, and gives the same bits on every processor.

use super::round;
use super::stored::PANEL;
use super::tile::Tile;
use super::two_bit::Line;
use crate::lanes::{Lanes, dispatch};
use crate::{Buffer, Isa};

/// The columns in a line. Byte b of a row's word holds columns b and, in its upper half, 4 + b.
pub(super) const COLUMNS: usize = 8;
const ZERO_POINT: f32 = 8.0;
const MAX_CODE: f32 = 7.0;
/// The largest code of a vector, with which [`Tile::nibble_dots`] can sum runs in 16 bits.
const MAX_VECTOR_CODE: f32 = 63.0;
/// The fractions of a row's largest value that are tried as its range. A few large values are
/// better clipped.
const RANGES: [f32; 4] = [1.0, 0.85, 0.7, 0.55];

/// Rows of 4-bit codes, each with its own step.
#[derive(Clone, Debug, Default)]
pub struct NibbleMatrix {
    /// The codes, a panel of rows at a time.
    pub lines: Buffer<Line>,
    /// The step of each row. Steps of zero pad them to whole panels.
    pub steps: Buffer<f32>,
}

impl NibbleMatrix {
    /// Rounds `values` in place, and keeps their codes. They are rows of `width`, a multiple of 16.
    pub fn new(values: &mut [f32], width: usize) -> Self {
        let code = |value: f32, step: f32| (value / step).round().clamp(-MAX_CODE, MAX_CODE);
        let mut steps = vec![0.0; (values.len() / width).next_multiple_of(PANEL)];
        let lines =
            Buffer::aligned(steps.len() / PANEL * width / COLUMNS, |lines: &mut [Line]| {
                for (row, values) in values.chunks_exact_mut(width).enumerate() {
                    let largest = values.iter().fold(1e-30, |most, value| value.abs().max(most));
                    let tried = RANGES.map(|range| range * largest / MAX_CODE).map(|step| {
                        let error = |&value: &f32| (value - step * code(value, step)).powi(2);
                        (values.iter().map(error).sum::<f32>(), step)
                    });
                    let step = tried.iter().fold(tried[0], |a, &b| if b.0 < a.0 { b } else { a }).1;
                    for (column, value) in values.iter_mut().enumerate() {
                        let bits = (code(*value, step) + ZERO_POINT) as u32;
                        lines[(row / PANEL * width + column) / COLUMNS][row % PANEL] |=
                            bits << (column % 4 * 8 + column % COLUMNS / 4 * 4);
                        *value = step * code(*value, step);
                    }
                    steps[row] = step;
                }
            });
        Self { lines, steps: steps.into() }
    }

    /// The number of rows, with the padding.
    pub fn rows(&self) -> usize {
        self.steps.len()
    }

    /// Whether one from a file has rows of this many numbers.
    pub fn has_width(&self, width: usize) -> bool {
        self.rows().is_multiple_of(PANEL)
            && (self.rows() / PANEL).checked_mul(width / COLUMNS) == Some(self.lines.len())
    }

    /// Sets `products` to those of the rows with a vector, which is rounded to 7 bits. `room`
    /// is memory to reuse.
    pub fn multiply(&self, isa: Isa, vector: &[f32], room: &mut Vec<u8>, products: &mut Vec<f32>) {
        assert!(self.has_width(vector.len()) && vector.len().is_multiple_of(2 * COLUMNS));
        room.resize(vector.len(), 0);
        products.resize(self.rows(), 0.0);
        let panels = self.lines.chunks_exact(vector.len() / COLUMNS);
        let outputs =
            self.steps.as_chunks::<PANEL>().0.iter().zip(products.as_chunks_mut::<PANEL>().0);
        dispatch!(isa, V => {
            let (step, sum) = round(#[inline(always)] |at| V::load(&vector[at..]), MAX_VECTOR_CODE, room);
            for (panel, (steps, products)) in panels.zip(outputs) {
                let [dots] = V::nibble_dots(panel, room.as_chunks().0);
                for vector in 0..PANEL / V::COUNT {
                    let lane = vector * V::COUNT;
                    let sums = dots[vector] - V::splat(ZERO_POINT * sum);
                    (sums * V::splat(step) * V::load(&steps[lane..])).store(&mut products[lane..]);
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_gives_the_same_products_of_the_rounded_rows() {
        for width in [16, 144, 784] {
            let wave = |at: usize| (at as f32 * 0.71).sin();
            let mut rows = Vec::from_iter((0..19 * width).map(wave));
            // With the flat vector, this row fills the 16-bit sums.
            rows[..width].fill(1.0);
            let (given, matrix) = (rows.clone(), NibbleMatrix::new(&mut rows, width));
            assert!(given.iter().zip(&rows).all(|(a, b)| (a - b).abs() < 0.16));
            for vector in [vec![-1.0; width], Vec::from_iter((5..5 + width).map(wave))] {
                let run = |isa| {
                    let mut products = Vec::new();
                    matrix.multiply(isa, &vector, &mut Vec::new(), &mut products);
                    products
                };
                let all = Vec::from_iter(Isa::available().map(run));
                assert!(all.iter().all(|one| *one == all[0]) && all[0][19..] == [0.0; 13]);
                for (row, product) in rows.chunks(width).zip(&all[0]) {
                    let truth: f32 = row.iter().zip(&vector).map(|(a, b)| a * b).sum();
                    assert!((truth - product).abs() < 0.02 * (width as f32).sqrt());
                }
            }
        }
    }
}
