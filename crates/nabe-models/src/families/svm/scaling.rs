//! The dense columns as a kernel sees them: standardised, and weighted by what each says alone.

use std::ops::Range;

use nabe_core::features::{Layout, Points};

use crate::data::Examples;

/// A cell counts as at most this many deviations from the mean.
const MAX_DEVIATIONS: f64 = 4.0;
/// A cell beyond this many deviations has no part in its column's mean and deviation.
const WILD_DEVIATIONS: f64 = 5.0;
/// A column of vectors weighs as much as this many single ones, or else those would never be heard.
const VECTOR_SHARE: f64 = 8.0;

#[derive(Clone, Debug, Default)]
pub struct Scaling {
    pub(super) centres: Vec<f64>,
    pub(super) deviations: Vec<f64>,
    /// The weights of the numeric and then the categorical columns. Their squares add up to 1.
    pub(super) weights: Vec<f64>,
}

/// Each number column's mean and deviation over the cells that `keeps` allows.
fn moments(
    examples: &Examples,
    counts: &[f64],
    keeps: impl Fn(usize, f64) -> bool,
) -> Vec<[f64; 2]> {
    let (mut sums, mut room) = (vec![[0.0; 3]; examples.layout.numbers()], Vec::new());
    for (row, count) in counts.iter().enumerate() {
        let cells = examples.points.numbers.block(row..row + 1, &mut room).iter();
        for (at, (&cell, [total, mean, squares])) in cells.zip(&mut sums).enumerate() {
            if keeps(at, cell) {
                let step = cell - *mean;
                *total += count;
                *mean += step * (count / *total);
                *squares += count * step * (cell - *mean);
            }
        }
    }
    sums.iter().map(|[total, mean, squares]| [*mean, (squares / total).max(0.0).sqrt()]).collect()
}

impl Scaling {
    pub fn new(examples: &Examples) -> Self {
        let (layout, counts) = (&examples.layout, examples.counts());
        let all = moments(examples, &counts, |_, cell| cell.abs() < 1e150);
        let tame = moments(examples, &counts, |at, cell| {
            (cell - all[at][0]).abs() <= WILD_DEVIATIONS * all[at][1]
        });
        let chosen =
            all.iter().zip(tame).map(|(all, tame)| if tame[1] > 0.0 { tame } else { *all });
        // A spread within the rounding of the mean is no signal.
        let spread = |[mean, deviation]: [f64; 2]| {
            (mean, if deviation > 1e-13 * mean.abs() { deviation } else { 0.0 })
        };
        let (centres, deviations): (Vec<_>, Vec<_>) = chosen.map(spread).unzip();
        let mut scaling = Self { centres, deviations, weights: vec![1.0; layout.dense_columns()] };
        let explained = scaling.explained(examples, &counts);
        // The fourth root of the ratio of explained to unexplained variance. On sound, pictures and
        // sentences it is within a point of the best power from 0 to 1.
        let relevance = |share: f64| (share / (1.02 - share) + 0.01).sqrt().sqrt();
        let stated = layout.number_weights.iter().chain(&layout.category_weights);
        let varies = |at: usize| f64::from(scaling.deviations.get(at).is_none_or(|&it| it > 0.0));
        let weight = |(at, (stated, share))| varies(at) * stated * relevance(share);
        let mut weights = Vec::from_iter(stated.zip(explained).enumerate().map(weight));
        for span in layout.vectors.iter().cloned() {
            let share = (VECTOR_SHARE / span.len() as f64).min(1.0).sqrt();
            weights[span].iter_mut().for_each(|weight| *weight *= share);
        }
        let length = weights.iter().copied().fold(0.0, f64::hypot).max(f64::MIN_POSITIVE);
        scaling.weights = weights.iter().map(|weight| weight / length).collect();
        scaling
    }

    /// Returns the share of variance that each dense column has in common with the target, less
    /// what chance gives.
    fn explained(&self, examples: &Examples, counts: &[f64]) -> Vec<f64> {
        let (layout, total) = (&examples.layout, counts.iter().sum::<f64>());
        let (outputs, width, targets) =
            (layout.outputs(), layout.numbers(), super::solver::amounts(examples).0);
        // A row's target as a position among the outputs, and its value there.
        let target = |row: usize| {
            if layout.classes > 0 { (examples.class(row), 1.0) } else { (0, targets[row]) }
        };
        let (mut sums, mut masses) = (vec![0.0; outputs * width], vec![0.0; outputs]);
        for (row, count) in counts.iter().enumerate() {
            let ((output, value), cells) =
                (target(row), self.numbers(&examples.points, row..row + 1));
            masses[output] += count * value * value;
            sums[output * width..]
                .iter_mut()
                .zip(cells)
                .for_each(|(sum, cell)| *sum += count * value * f64::from(cell));
        }
        let of_number = |at: usize| {
            let present = masses.iter().enumerate().filter(|it| *it.1 > 0.0);
            let between = present.map(|(output, mass)| sums[output * width + at].powi(2) / mass);
            (between.sum::<f64>() - outputs.max(2) as f64 + 1.0) / total
        };
        let of_category = |(at, &values): (usize, &usize)| {
            let (mut sums, mut sizes) =
                (indexmap::IndexMap::<_, f64>::new(), vec![0.0; values + 1]);
            for (row, count) in counts.iter().enumerate() {
                let (code, (output, value)) =
                    (values.min(examples.points.codes_of(row)[at] as usize), target(row));
                *sums.entry((code, output)).or_default() += count * value;
                sizes[code] += count;
            }
            let squares = sums
                .iter()
                .map(|(&(code, output), sum)| sum * sum / sizes[code] / masses[output].max(1e-300));
            let free = |sizes: &[f64]| {
                (sizes.iter().filter(|&&size| size > 0.0).count() as f64 - 1.0).max(1.0)
            };
            let excess = squares.sum::<f64>()
                - f64::from(layout.classes > 0)
                - free(&sizes) * free(&masses) / total;
            excess / free(&sizes).min(free(&masses))
        };
        let categories = layout.cardinalities.iter().enumerate().map(of_category);
        (0..width).map(of_number).chain(categories).map(|share| share.clamp(0.0, 1.0)).collect()
    }

    /// The numbers of some rows, with 0 for a missing one.
    pub fn numbers(&self, points: &Points, rows: Range<usize>) -> Vec<f32> {
        let (mut scaled, mut room) =
            (Vec::with_capacity(rows.len() * self.centres.len()), Vec::new());
        for cells in points.numbers.block(rows, &mut room).chunks_exact(self.centres.len().max(1)) {
            let terms = cells.iter().zip(&self.centres).zip(&self.deviations).zip(&self.weights);
            scaled.extend(terms.map(|(((cell, centre), deviation), weight)| {
                let score = ((cell - centre) / deviation).clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS);
                if score.is_nan() || *deviation == 0.0 { 0.0 } else { (score * weight) as f32 }
            }));
        }
        scaled
    }

    pub fn category_weights(&self) -> &[f64] {
        &self.weights[self.centres.len()..]
    }

    pub fn is_valid_for(&self, layout: &Layout) -> bool {
        [self.centres.len(), self.deviations.len()] == [layout.numbers(); 2]
            && self.weights.len() == layout.dense_columns()
            && self.weights.iter().all(|weight| weight.abs() <= 2.0)
    }
}
