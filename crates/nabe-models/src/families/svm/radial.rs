//! The Gaussian and Laplacian kernels, over the dense columns.

use std::ops::Range;

use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_core::{Result, memory};
use nabe_kernels::Isa;
use nabe_kernels::singles::{self, Packed, sum_of};
use rayon::prelude::*;

use super::solver::Machine;
use super::{Kernel, Scaling, SvmFit};
use crate::data::Examples;

/// The number of rows that share one pass over the anchors.
pub const BLOCK: usize = 96;

/// Rows to measure others against.
pub struct Anchors {
    count: usize,
    numbers: Numbers,
    /// Each row's code in each categorical column.
    codes: Vec<Vec<u32>>,
}

enum Numbers {
    /// The rows, and their squared norms.
    Euclidean(Packed, Vec<f32>),
    /// One column after another.
    Manhattan(Vec<f32>),
}

impl Anchors {
    pub fn new(kernel: Kernel, scaling: &Scaling, points: &Points) -> Self {
        let (numbers, width) = (scaling.numbers(points, 0..points.rows()), points.numbers.width());
        let row = |row: usize| &numbers[row * width..][..width];
        let column = |at: usize| (0..points.rows()).map(|row| points.codes_of(row)[at]).collect();
        let count = points.rows();
        let numbers = match kernel {
            Kernel::Laplacian => Numbers::Manhattan(
                (0..count * width).map(|at| row(at % count)[at / count]).collect(),
            ),
            Kernel::Rbf | Kernel::Linear => Numbers::Euclidean(
                Packed::new(Isa::current(), count, width, |at, column| row(at)[column]),
                (0..count).map(|at| sum_of(row(at), |it| it * it)).collect(),
            ),
        };
        Self { count, numbers, codes: (0..points.category_columns).map(column).collect() }
    }

    /// Writes what gamma multiplies, for each of `rows` and each anchor, into `exponents`, which must
    /// hold zeros. That is the squared distance, or the Manhattan one.
    pub fn measure(
        &self,
        scaling: &Scaling,
        points: &Points,
        rows: Range<usize>,
        exponents: &mut [f32],
    ) {
        let (numbers, width) = (scaling.numbers(points, rows.clone()), points.numbers.width());
        let (count, weights) = (self.count.max(1), scaling.category_weights().iter());
        let mismatches: Vec<f32> = match &self.numbers {
            Numbers::Euclidean(anchors, squared_norms) => {
                anchors.add_products::<false>(
                    rows.len(),
                    (&numbers, width),
                    (exponents, self.count),
                );
                for (at, products) in exponents.chunks_exact_mut(count).enumerate() {
                    to_squared_distances(&numbers[at * width..][..width], squared_norms, products);
                }
                weights.map(|weight| (2.0 * weight * weight) as f32).collect()
            }
            Numbers::Manhattan(columns) => {
                // The weights' squares add up to 1, and under this unit the weights themselves do.
                let unit = scaling.weights.iter().sum::<f64>().max(1.0).recip();
                for (at, sums) in exponents.chunks_exact_mut(count).enumerate() {
                    add_differences(&numbers[at * width..][..width], columns, unit as f32, sums);
                }
                weights.map(|weight| (2.0 * weight * unit) as f32).collect()
            }
        };
        for (row, sums) in rows.zip(exponents.chunks_exact_mut(count)) {
            let categories = self.codes.iter().zip(points.codes_of(row)).zip(&mismatches);
            Isa::current().vectorise(
                #[inline(always)]
                || {
                    for ((codes, own), &mismatch) in categories {
                        for (sum, code) in sums.iter_mut().zip(codes) {
                            *sum += if code == own { 0.0 } else { mismatch };
                        }
                    }
                },
            );
        }
    }

    /// The distance that goes with an exponent from [`measure`](Self::measure).
    pub fn distance(&self, exponent: f32) -> f64 {
        match self.numbers {
            Numbers::Euclidean(..) => f64::from(exponent).sqrt(),
            Numbers::Manhattan(_) => exponent.into(),
        }
    }

    /// The kernel between every one of `points` and every anchor.
    pub fn kernel(
        &self,
        scaling: &Scaling,
        points: &Points,
        gamma: f64,
        progress: &dyn Monitor,
    ) -> Result<Vec<f32>> {
        let count = self.count;
        memory::require(4.0 * count as f64 * points.rows() as f64, || {
            (
                format!("the kernel between {count} rows"),
                "use svm:kernel=linear, or fewer rows".into(),
            )
        })?;
        let mut kernel = vec![0.0; points.rows() * count];
        kernel.par_chunks_mut(BLOCK * count).enumerate().try_for_each(|(at, block)| {
            self.measure(scaling, points, at * BLOCK..at * BLOCK + block.len() / count, block);
            to_kernel(block, gamma);
            progress.check()
        })?;
        Ok(kernel)
    }
}

/// Turns a row's products with the anchors into its squared distances from them.
fn to_squared_distances(row: &[f32], squared_norms: &[f32], products: &mut [f32]) {
    Isa::current().vectorise(
        #[inline(always)]
        || {
            let own = sum_of(row, |it| it * it);
            for (product, other) in products.iter_mut().zip(squared_norms) {
                *product = (own + other - 2.0 * *product).max(0.0);
            }
        },
    );
}

/// Adds `unit` times a row's Manhattan distance from each anchor.
fn add_differences(row: &[f32], columns: &[f32], unit: f32, sums: &mut [f32]) {
    Isa::current().vectorise(
        #[inline(always)]
        || {
            for (column, own) in columns.chunks_exact(sums.len()).zip(row) {
                for (sum, other) in sums.iter_mut().zip(column) {
                    *sum += (own - other).abs() * unit;
                }
            }
        },
    );
}

pub fn to_kernel(exponents: &mut [f32], gamma: f64) {
    singles::map(
        Isa::current(),
        exponents,
        // Smaller values would make subnormal products, which are slow.
        #[inline(always)]
        |exponent| singles::exp((-gamma as f32 * exponent).max(-20.0)),
    );
}

/// The training rows' scores, which every change of a coefficient keeps up to date.
pub struct Gram<'a> {
    kernel: &'a [f32],
    rows: usize,
    /// The scores, indexed by output and then by row.
    scores: Vec<f32>,
}

impl<'a> Gram<'a> {
    pub fn new(kernel: &'a [f32], examples: &Examples) -> Self {
        let rows = examples.rows();
        Self { kernel, rows, scores: vec![0.0; rows * examples.layout.outputs()] }
    }
}

impl Machine for Gram<'_> {
    fn diagonal(&self, _: usize) -> f32 {
        1.0
    }

    fn scores(&self, row: usize, scores: &mut [f32]) {
        scores
            .iter_mut()
            .zip(self.scores[row..].iter().step_by(self.rows))
            .for_each(|(to, from)| *to = *from);
    }

    fn add(&mut self, row: usize, output: usize, change: f32) {
        let (scores, kernel) =
            (&mut self.scores[output * self.rows..], &self.kernel[row * self.rows..]);
        singles::add_scaled(Isa::current(), scores, change, &kernel[..self.rows]);
    }
}

pub struct Radial {
    pub gamma: f64,
    /// The rows that have a coefficient.
    pub support: Vec<usize>,
    pub anchors: Anchors,
    coefficients: Packed,
}

impl Radial {
    pub fn new(fit: &SvmFit, (kernel, gamma): (Kernel, f64), rows: &Examples) -> Self {
        let outputs = rows.layout.outputs();
        let (mut support, mut dense) = (Vec::new(), Vec::new());
        for (place, &coefficient) in fit.places.iter().zip(&*fit.coefficients) {
            if support.last() != Some(&(place / outputs)) {
                support.push(place / outputs);
                dense.resize(support.len() * outputs, 0.0);
            }
            dense[(support.len() - 1) * outputs + place % outputs] = coefficient;
        }
        let coefficients = Packed::new(Isa::current(), outputs, support.len(), |output, at| {
            dense[at * outputs + output]
        });
        Self {
            gamma,
            anchors: Anchors::new(kernel, &fit.scaling, &rows.points.select(&support)),
            support,
            coefficients,
        }
    }

    pub fn scores(&self, scaling: &Scaling, points: &Points, rows: Range<usize>) -> Vec<f32> {
        let (count, outputs) = (rows.len(), self.coefficients.outputs());
        let (mut kernel, mut scores) =
            (vec![0.0; count * self.support.len()], vec![0.0; count * outputs]);
        self.anchors.measure(scaling, points, rows, &mut kernel);
        to_kernel(&mut kernel, self.gamma);
        self.coefficients.add_products::<false>(
            count,
            (&kernel, self.support.len()),
            (&mut scores, outputs),
        );
        scores
    }
}
