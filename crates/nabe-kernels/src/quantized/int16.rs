//! Matrix products of rows rounded to 16 bits: twice the speed of `f32`, and exact once rounded.
//! The symbols are those of [`super`].
//!
//! Invariant: any dot product fits 32 bits. A row is scaled to a norm of 32,600 steps. The `f32`
//! norm is off by under 9 steps, and rounding adds at most √n / 2 < 91.
//!
//! Rounding moves each coordinate by half a step, and by 3u of up to 32,600 steps. So a row moves
//! by at most 0.51 √n / 32,600 + 10⁻⁶ of its norm.

use std::array::from_fn;

use super::tile::Tile;
use super::{Aligned, ROUNDER};
use crate::Isa;
use crate::lanes::{Lanes, WIDEST, dispatch};

/// Each row is scaled to this norm. Rounding adds at most 91, so any dot product fits 32 bits.
/// It also keeps each code within the limit of [`Tile::pack_query`].
pub(super) const NORM: f32 = 32_600.0;
/// An amount that is added to each norm, for what underflow took from it.
const MIN_NORM: f32 = 1e-16;
/// Rows are padded to a multiple of this many numbers.
const LINE: usize = 32;
/// This many bytes of the left rows stay in the L1 cache while the right ones pass.
const BLOCK_BYTES: usize = 20 << 10;

/// Rows of 16-bit codes, each with its own step.
#[derive(Debug)]
pub struct Int16Matrix {
    isa: Isa,
    stride: usize,
    codes: Aligned<i16>,
    pub(super) steps: Vec<f32>,
}

impl Int16Matrix {
    /// Creates a matrix with no rows. `width` is a multiple of 16, as [`stride`](super::stride)
    /// gives.
    pub fn new(isa: Isa, width: usize) -> Self {
        assert!((1..=super::MAX_WIDTH).contains(&width) && width.is_multiple_of(WIDEST));
        Self { isa, stride: width, codes: Aligned::default(), steps: Vec::new() }
    }

    /// Rounds `values`, which are rows of `width` numbers.
    pub fn from_rows(isa: Isa, width: usize, values: &[f32]) -> Self {
        let mut matrix = Self::new(isa, width);
        matrix.set_rows(values);
        matrix
    }

    /// Replaces the rows. Their numbers are at most twice [`LARGEST`](super::LARGEST) in size.
    pub fn set_rows(&mut self, values: &[f32]) {
        let (rows, padded) = (values.chunks_exact(self.stride), self.padded());
        if self.codes.len() < rows.len() * padded {
            self.codes = Aligned::new(0, rows.len() * padded);
        }
        self.steps.clear();
        dispatch!(self.isa, V => for (row, codes) in rows.zip(self.codes.chunks_exact_mut(padded)) {
            self.steps.push(encode::<V>(row, codes));
        });
    }

    /// The greatest distance that rounding moves a row, as a share of its norm.
    pub fn relative_error(&self) -> f64 {
        relative_error(self.stride)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.steps.len()
    }

    /// The squared norm of a rounded row.
    pub fn squared_norm(&self, row: usize) -> f64 {
        let codes = self.row(row).as_flattened();
        let sum: i32 = self.isa.vectorise(
            #[inline(always)]
            || codes.iter().map(|&code| i32::from(code) * i32::from(code)).sum(),
        );
        f64::from(sum) * f64::from(self.steps[row]).powi(2)
    }

    /// Sets `products` to the dot products of each rounded row with all those of `other`.
    pub fn products(&self, other: &Self, products: &mut Vec<f64>) {
        assert_eq!(self.stride, other.stride);
        products.resize(self.rows() * other.rows(), 0.0);
        dispatch!(self.isa, V => self.multiply::<V>(other, false, products));
    }

    /// Sets `products` to the rows' Gram matrix, of which only the diagonal and what is below it hold.
    pub fn lower_gram(&self, products: &mut Vec<f64>) {
        products.resize(self.rows() * self.rows(), 0.0);
        dispatch!(self.isa, V => self.multiply::<V>(self, true, products));
    }

    #[inline(always)]
    fn multiply<V: Tile>(&self, other: &Self, is_lower: bool, products: &mut [f64]) {
        let (height, width) = (self.rows(), other.rows());
        let block = (BLOCK_BYTES / 2 / self.padded() / 3).max(1) * 3;
        for first in (0..height).step_by(block) {
            for j in (0..width).step_by(4) {
                // At an edge the last row is repeated.
                let columns: [usize; 4] = from_fn(|n| (j + n).min(width - 1));
                let right = columns.map(|column| other.row(column));
                let steps = columns.map(|column| f64::from(other.steps[column]));
                let start = if is_lower { first.max(j) } else { first };
                for i in (start..height.min(first + block)).step_by(3) {
                    let rows: [usize; 3] = from_fn(|n| (i + n).min(height - 1));
                    let left = [self.row(rows[0]), self.row(rows[1]), self.row(rows[2])];
                    for (sums, row) in V::int16_dots(left, right).into_iter().zip(rows) {
                        let step = f64::from(self.steps[row]);
                        let values: [f64; 4] = from_fn(|n| f64::from(sums[n]) * steps[n] * step);
                        let line = &mut products[row * width..][j..width];
                        match line.first_chunk_mut() {
                            Some(four) => *four = values,
                            None => line.copy_from_slice(&values[..width - j]),
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn padded(&self) -> usize {
        self.stride.next_multiple_of(LINE)
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[[i16; LINE]] {
        self.codes[row * self.padded()..][..self.padded()].as_chunks().0
    }
}

pub(super) fn relative_error(width: usize) -> f64 {
    0.51 * (width as f64).sqrt() / f64::from(NORM) + 1e-6
}

/// Gives the step.
#[inline(always)]
pub(super) fn encode<V: Lanes>(row: &[f32], codes: &mut [i16]) -> f32 {
    // Sixteen lanes in a fixed order give every level the same step.
    let mut squares = [V::splat(0.0); WIDEST / 4];
    for values in row.as_chunks::<WIDEST>().0 {
        for vector in 0..WIDEST / V::COUNT {
            let values = V::load(&values[vector * V::COUNT..]);
            squares[vector] = squares[vector] + values * values;
        }
    }
    let step = (V::total(squares).sqrt() + MIN_NORM) / NORM;
    let inverse = 1.0 / step;
    for (code, value) in codes.iter_mut().zip(row) {
        *code = (value * inverse + ROUNDER).to_bits() as i16;
    }
    step
}
