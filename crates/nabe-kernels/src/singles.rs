//! Arithmetic in `f32`, for kernel machines, neural encoders and the features of sound and pictures.
//!
//! Unless a product is asked to fuse, every instruction set gives the same bits.

use std::f32::consts::{LN_2, LOG2_E};

use crate::lanes::{Lanes, WIDEST, dispatch};
use crate::{Buffer, Isa};

/// The number of rows of the left factor in a tile. With four vectors each, they fill three
/// quarters of the registers.
const ROWS: usize = 6;
const MAX_VECTORS: usize = 4;
/// Sums are written back after this many terms, so that a panel stays in the L2 cache.
const DEPTH: usize = 512;

/// The vectors across a tile: four where there are 32 registers.
const fn vectors<V: Lanes>() -> usize {
    if V::COUNT == WIDEST || cfg!(target_arch = "aarch64") && V::COUNT == 4 {
        MAX_VECTORS
    } else {
        2
    }
}

/// The right factor of a matrix product, laid out for one instruction set.
#[derive(Clone, Debug)]
pub struct Packed {
    isa: Isa,
    outputs: usize,
    depth: usize,
    panels: Buffer<f32>,
}

impl Packed {
    /// Packs a matrix. `entry(output, at)` is what the `at`-th of `depth` inputs is multiplied by
    /// for that output.
    pub fn new(
        isa: Isa,
        outputs: usize,
        depth: usize,
        entry: impl Fn(usize, usize) -> f32,
    ) -> Self {
        let width = dispatch!(isa, V => vectors::<V>() * V::COUNT);
        let panels = Buffer::aligned(outputs.next_multiple_of(width) * depth, |panels| {
            for (number, panel) in panels.chunks_exact_mut(width * depth.max(1)).enumerate() {
                for (at, line) in panel.chunks_exact_mut(width).enumerate() {
                    for (cell, output) in line.iter_mut().zip(number * width..outputs) {
                        *cell = entry(output, at);
                    }
                }
            }
        });
        Self { isa, outputs, depth, panels }
    }

    /// Packs a matrix that has a row of `depth` numbers for each output.
    pub fn of_rows(isa: Isa, rows: &[f32], depth: usize) -> Self {
        Self::new(isa, rows.len() / depth.max(1), depth, |output, at| rows[output * depth + at])
    }

    /// The numbers that it gives for each row.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The outputs of consecutive rows of inputs.
    pub fn times(&self, rows: &[f32]) -> Vec<f32> {
        let count = rows.len() / self.depth.max(1);
        let mut outputs = vec![0.0; count * self.outputs];
        self.add_products::<false>(count, (rows, self.depth), (&mut outputs, self.outputs));
        outputs
    }

    /// Adds the outputs of `count` rows to those of `sums`. Each comes with the distance between its
    /// rows. With `FUSED` it is up to twice as fast, and the last bits depend on the processor.
    pub fn add_products<const FUSED: bool>(
        &self,
        count: usize,
        (rows, stride): (&[f32], usize),
        (sums, sums_stride): (&mut [f32], usize),
    ) {
        dispatch!(self.isa, V => {
            let width = vectors::<V>() * V::COUNT;
            for start in (0..self.depth).step_by(DEPTH) {
                let depth = DEPTH.min(self.depth - start);
                for first in (0..self.outputs).step_by(width) {
                    let panel = &self.panels[first * self.depth + start * width..][..depth * width];
                    let columns = width.min(self.outputs - first);
                    for top in (0..count).step_by(ROWS) {
                        let mut left = [&[][..]; ROWS];
                        for row in 0..ROWS {
                            left[row] = &rows[(top + row).min(count - 1) * stride + start..][..depth];
                        }
                        let tile = tile::<V, FUSED>(left, panel);
                        for row in 0..ROWS.min(count - top) {
                            let sums = &mut sums[(top + row) * sums_stride + first..][..columns];
                            sums.iter_mut().zip(&tile[row]).for_each(|(sum, term)| *sum += term);
                        }
                    }
                }
            }
        });
    }
}

#[inline(always)]
fn tile<V: Lanes, const FUSED: bool>(
    left: [&[f32]; ROWS],
    panel: &[f32],
) -> [[f32; MAX_VECTORS * WIDEST]; ROWS] {
    let lines = panel.chunks_exact(vectors::<V>() * V::COUNT);
    assert!(left.iter().all(|row| row.len() == lines.len()));
    let mut sums = [[V::splat(0.0); MAX_VECTORS]; ROWS];
    for (at, line) in lines.enumerate() {
        let mut right = [V::splat(0.0); MAX_VECTORS];
        for vector in 0..vectors::<V>() {
            right[vector] = V::load(&line[vector * V::COUNT..]);
        }
        for row in 0..ROWS {
            // SAFETY: by the assertion, each row has a number for each line.
            let factor = V::splat(unsafe { *left[row].get_unchecked(at) });
            for vector in 0..vectors::<V>() {
                let sum = sums[row][vector];
                sums[row][vector] = if FUSED {
                    right[vector].mul_add(factor, sum)
                } else {
                    right[vector] * factor + sum
                };
            }
        }
    }
    let mut tile = [[0.0; MAX_VECTORS * WIDEST]; ROWS];
    for row in 0..ROWS {
        for vector in 0..vectors::<V>() {
            sums[row][vector].store(&mut tile[row][vector * V::COUNT..]);
        }
    }
    tile
}

/// Replaces each value by what `change` makes of it, with the instructions of `isa`.
#[inline(always)]
pub fn map(isa: Isa, values: &mut [f32], change: impl Fn(f32) -> f32) {
    isa.vectorise(
        #[inline(always)]
        || {
            for value in values {
                *value = change(*value);
            }
        },
    );
}

/// Adds `factor · more` to `sums`.
#[inline]
pub fn add_scaled(isa: Isa, sums: &mut [f32], factor: f32, more: &[f32]) {
    isa.vectorise(
        #[inline(always)]
        || sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += factor * more),
    );
}

/// Sets each of `sums` to the weighted sum of the value at its position and of those that follow,
/// `stride` apart. It is a convolution, or a weighted sum of rows.
pub fn weighted_sums(
    isa: Isa,
    sums: &mut [f32],
    (values, stride): (&[f32], usize),
    weights: &[f32],
) {
    #[inline(always)]
    fn run<V: Lanes, const N: usize>(
        sums: &mut [f32],
        (values, stride): (&[f32], usize),
        weights: &[f32],
    ) {
        let width = N * V::COUNT;
        for start in (0..sums.len()).step_by(width) {
            // The last stretch overlaps the one before it.
            let (start, mut totals) = (start.min(sums.len() - width), [V::splat(0.0); N]);
            for (at, &weight) in weights.iter().enumerate() {
                let line = &values[start + at * stride..][..width];
                for n in 0..N {
                    totals[n] = totals[n] + V::load(&line[n * V::COUNT..]) * V::splat(weight);
                }
            }
            for n in 0..N {
                totals[n].store(&mut sums[start + n * V::COUNT..]);
            }
        }
    }
    dispatch!(isa, V => match sums.len() / V::COUNT {
        4.. => run::<V, 4>(sums, (values, stride), weights),
        1.. => run::<V, 1>(sums, (values, stride), weights),
        0 => for (start, sum) in sums.iter_mut().enumerate() {
            *sum = weights.iter().enumerate().fold(0.0, |sum, (at, weight)| sum + values[start + at * stride] * weight);
        },
    });
}

/// The sum of what `term` makes of each value, in an order that vectorises.
#[inline(always)]
pub fn sum_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let ((lines, rest), mut sums) = (values.as_chunks::<WIDEST>(), [0.0; WIDEST]);
    for line in lines {
        for at in 0..WIDEST {
            sums[at] += term(line[at]);
        }
    }
    rest.iter().fold(crate::lanes::total(sums), |sum, &value| sum + term(value))
}

/// Turns each row of logarithms into shares of their sum.
pub fn softmax_rows(isa: Isa, logs: &mut [f32], width: usize) {
    dispatch!(isa, V => for row in logs.chunks_exact_mut(width) {
        let (mut tops, vectors) = (V::splat(f32::MIN), row.chunks_exact(V::COUNT));
        let top = vectors.remainder().iter().copied().fold(f32::MIN, f32::max);
        for vector in vectors {
            tops = V::load(vector).max(tops);
        }
        let top = top.max(tops.largest());
        for log in row.iter_mut() {
            // Smaller shares would make subnormal products, which are slow.
            *log = exp((*log - top).max(-40.0));
        }
        let inverse = sum_of(row, |share| share).recip();
        row.iter_mut().for_each(|share| *share *= inverse);
    });
}

/// `eˣ` to six digits, in a form that vectorises. It stays between e⁻⁸⁰ and e⁸⁰.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest whole number in the low bits of the sum.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    // So few bits of ln 2 that their multiples are exact.
    const LN2_HIGH: f32 = 355.0 / 512.0;
    const LN2_LOW: f32 = (std::f64::consts::LN_2 - LN2_HIGH as f64) as f32;
    let x = x.clamp(-80.0, 80.0);
    let shifted = x * LOG2_E + ROUNDER;
    let exponent = shifted - ROUNDER;
    let (rest, mut series) = (x - exponent * LN2_HIGH - exponent * LN2_LOW, 0.0);
    for power in (0..7).rev() {
        series = series * rest + crate::dense::TAYLOR[power] as f32;
    }
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// The natural logarithm of a normal, positive number, within 10⁻⁵, in a form that vectorises.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    let least = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    let exponent = x.to_bits().wrapping_sub(least).cast_signed() >> 23;
    let mantissa = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23).cast_unsigned()));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    exponent as f32 * LN_2
        + ratio * (2.0 + square * (2.0 / 3.0 + square * (0.4 + square * (2.0 / 7.0))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_are_right_and_the_same_at_every_level() {
        for (count, outputs, depth) in [(1, 1, 1), (7, 70, 33), (13, 16, 600)] {
            let left = Vec::from_iter((0..count * depth).map(|at| (at as f32 * 0.7).sin()));
            let right = Vec::from_iter((0..outputs * depth).map(|at| (at as f32 * 1.3).cos()));
            let product = |at: usize| {
                let pairs = left[at / outputs * depth..].iter().zip(&right[at % outputs * depth..]);
                pairs.take(depth).map(|(a, b)| f64::from(a * b)).sum::<f64>() as f32
            };
            let run = |isa| {
                let (packed, mut fused) =
                    (Packed::of_rows(isa, &right, depth), vec![1.0; count * outputs]);
                packed.add_products::<true>(count, (&left, depth), (&mut fused, outputs));
                assert!((0..fused.len()).all(|at| (fused[at] - 1.0 - product(at)).abs() < 1e-3));
                packed.times(&left)
            };
            let all = Vec::from_iter(Isa::available().map(run));
            assert!(all.iter().all(|one| *one == all[0]));
            assert!((0..count * outputs).all(|at| (all[0][at] - product(at)).abs() < 1e-3));
        }
    }

    #[test]
    fn weighted_sums_are_exact_for_whole_numbers_at_any_width() {
        let values = Vec::from_iter((0..300).map(|at| at as f32));
        for (isa, width) in Isa::available().flat_map(|isa| [1, 7, 20, 64, 99].map(|it| (isa, it)))
        {
            let mut sums = vec![0.0; width];
            weighted_sums(isa, &mut sums, (&values, 100), &[1.0, -2.0, 3.0]);
            assert!(sums.iter().zip(&values).all(|(sum, first)| *sum == 2.0 * first + 400.0));
        }
    }

    #[test]
    fn the_exponential_and_the_logarithm_hold_their_digits() {
        for x in (-790..790).map(|tenths| tenths as f32 / 10.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-6, "{x}");
            assert!((ln(x.exp()) - x).abs() < 1e-5, "{x}");
        }
    }
}
