//! Learns a weight for each column (`relevance=learn`), by neighbourhood components analysis (NCA)
//! with a diagonal metric.
//!
//! An anchor row picks a reference row as its neighbour at random, and gradient descent on the
//! weights lowers the loss of predicting it from that neighbour. All columns act at once, so those
//! that matter only together are found. Steps, anchors and references are capped, so the cost
//! levels off.
//!
//! # Loss
//!
//! Numbers are first brought to unit deviation. With a weight `w_c` for each column, the
//! dissimilarity of rows i and j is
//!
//! ```text
//! d_ij = Σ_c w_c g_ijc      g = (x_ic − x_jc)², or |x_ic − x_jc| under Manhattan and Gower;
//!                           for a category, 1 if the values differ and else 0
//! ```
//!
//! With row weights r, anchor i picks row j with probability `p_ij`. It never picks itself, its
//! group or a later row. Let `v_j` be 1 if j has the anchor's class and else 0, or for regression
//! j's standardised target. Then
//!
//! ```text
//! p_ij = r_j e^(−d_ij) / Σ_l r_l e^(−d_il)
//! E_i  = Σ_j p_ij v_j
//!
//!                  Loss L_i          ∂L_i/∂E_i
//! Classification   −ln(E_i + 0.1)    −1 / (E_i + 0.1)
//! Regression       (E_i − v_i)²      2 (E_i − v_i)
//! ```
//!
//! The 0.1 keeps one mislabelled anchor from dominating.
//!
//! # Gradient
//!
//! Since p is a softmax of −d,
//!
//! ```text
//! ∂E_i/∂d_ij = p_ij (E_i − v_j)
//! ∂L_i/∂w_c  = ∂L_i/∂E_i · Σ_j p_ij (E_i − v_j) g_ijc
//! ```
//!
//! A test compares this with finite differences of the loss. Adam takes 60 steps of 64 anchors on
//! u = ln w, which keeps the weights positive, at a rate that falls from 0.3 to 0. Its gradient for
//! n rows is
//!
//! ```text
//! (∂L/∂w_c + 0.0005) w_c + tanh(u_c − mean u) / n
//! ```
//!
//! The 0.0005 is an L1 penalty that lets useless columns sink. The last term draws the weights
//! together where rows are few. A column's differences are finally multiplied by `√w_c`, or by
//! `w_c` where g is not squared.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_core::parallel::sum_halves;
use nabe_core::stats::{ColumnStats, mean_and_variance};
use nabe_kernels::Isa;
use nabe_kernels::dense::{Difference, References};
use nabe_search::distance::Bounds;
use rand::seq::SliceRandom;

use super::{Preprocessor, TrainingStats};
use crate::data::Examples;
use crate::families::knn::KnnSpec;
use crate::family::FitContext;
use crate::optimise::Adam;

/// Added to the probability of the right class, so that one outlier cannot dominate the gradient.
const SMOOTHING: f32 = 0.1;
const STEPS: usize = 60;
const ANCHORS: usize = 64;
const MAX_REFERENCES: usize = 4096;
/// The limit on references times columns, which keeps wide tables within about a second-level
/// cache.
const MAX_CELLS: usize = 1 << 18;

/// Learns multipliers for the numeric and then the categorical columns from these rows. The largest
/// is 1.
pub fn learn_relevance(
    spec: &KnnSpec,
    examples: &Examples,
    rows: &[usize],
    context: FitContext,
) -> Result<Vec<f64>> {
    let columns = examples.layout.dense_columns();
    if columns < 2 || rows.len() < 3 {
        return Ok(Vec::new());
    }
    let references = (MAX_CELLS / columns).clamp(1024, MAX_REFERENCES);
    let sample = examples.sample_among(rows.to_vec(), references, context.seed);
    let nca = Nca::new(spec, examples.select(&sample), context.progress)?;
    let mut order: Vec<usize> = (0..nca.rows.rows()).collect();
    order.shuffle(&mut context.rng(0));
    let mut adam = Adam::new(vec![(2.0 / (columns as f64).sqrt()).ln(); columns]);
    let mut anchors = order.iter().copied().cycle();
    for step in 0..STEPS {
        context.progress.check()?;
        if context.is_past_deadline() {
            break;
        }
        let batch: Vec<usize> = anchors.by_ref().take(ANCHORS.min(order.len())).collect();
        let gradient = nca.gradient(&batch, &weights_of(&adam));
        descend(&mut adam, &gradient, step, order.len());
    }
    Ok(nca.multipliers(&weights_of(&adam)))
}

struct Nca {
    rows: Examples,
    /// The cells in row-major order, with numbers at unit deviation and categories as codes.
    cells: Vec<f32>,
    references: References,
    /// Class indices, or standardised regression targets.
    targets: Vec<f32>,
    /// The logarithms of the row weights, if there are any.
    log_weights: Vec<f32>,
    /// The factors that turn a weight here into a multiplier of the scaled column.
    units: Vec<f64>,
    power: f64,
}

impl Nca {
    fn new(spec: &KnnSpec, rows: Examples, progress: &dyn Monitor) -> Result<Self> {
        let preprocessor =
            Preprocessor::new(spec, &[], &rows, &TrainingStats::of(spec, &rows), progress)?;
        let (transformed, metric) = (preprocessor.apply(&rows.points), &preprocessor.metric);
        let (numbers, columns) = (rows.layout.numbers(), rows.layout.dense_columns());
        let column_stats = ColumnStats::of(&transformed.numbers, None);
        let bounds = metric.distance.bounds();
        let (difference, power) = match bounds {
            Bounds::Norm(1.0) | Bounds::MeanDifference => (Difference::Absolute, 1.0),
            _ => (Difference::Squared, 2.0),
        };
        let spreads = metric.number_weights.iter().zip(&column_stats.deviation).map(|(a, b)| a * b);
        // Two different values differ in two indicators, except under Gower.
        let indicators =
            if bounds == Bounds::MeanDifference { 1.0 } else { 2f64.powf(1.0 / power) };
        let spreads: Vec<f64> = spreads
            .chain(metric.category_weights.iter().map(|weight| weight * indicators))
            .collect();
        let stated = rows.layout.number_weights.iter().chain(&rows.layout.category_weights);
        let unit =
            |(&spread, stated): (&f64, &f64)| if spread > 0.0 { stated / spread } else { 0.0 };
        let units = spreads.iter().zip(stated).map(unit).collect();
        let cell = |row: usize, column: usize| match column.checked_sub(numbers) {
            _ if spreads[column] == 0.0 => 0.0,
            Some(category) => transformed.codes_of(row)[category] as f32,
            None => {
                // In halves, so that the difference cannot overflow.
                let z = (transformed.numbers.get(row, column) / 2.0
                    - column_stats.mean[column] / 2.0)
                    / (column_stats.deviation[column] / 2.0);
                if z.is_nan() { 0.0 } else { z as f32 }
            }
        };
        let cells: Vec<f32> =
            (0..rows.rows() * columns).map(|at| cell(at / columns, at % columns)).collect();
        let differences = (0..columns)
            .map(|column| if column < numbers { difference } else { Difference::Unequal })
            .collect();
        let references =
            References::new(differences, rows.rows(), |row, column| cells[row * columns + column]);
        let (mean, variance) =
            if rows.layout.classes == 0 { mean_and_variance(&rows.targets) } else { (0.0, 1.0) };
        let deviation = variance.sqrt().max(f64::MIN_POSITIVE);
        let targets = rows.targets.iter().map(|it| ((it - mean) / deviation) as f32).collect();
        let log_weights =
            rows.weights.iter().flat_map(|it| it.iter()).map(|&it| (it as f32).ln()).collect();
        Ok(Self { rows, cells, references, targets, log_weights, units, power })
    }

    /// The gradient of the mean loss of these anchors by the weights.
    fn gradient(&self, anchors: &[usize], weights: &[f32]) -> Vec<f32> {
        let (isa, columns) = (Isa::current(), weights.len());
        let leaf = |span: std::ops::Range<usize>| {
            let (mut gradient, mut probabilities) = (vec![0.0; columns], Vec::new());
            for &anchor in &anchors[span] {
                let cells = &self.cells[anchor * columns..][..columns];
                self.references.distances(isa, cells, weights, &mut probabilities);
                self.mask_references(anchor, &mut probabilities);
                let sum = References::softmin(isa, &mut probabilities);
                if sum > 0.0 {
                    isa.vectorise(
                        #[inline(always)]
                        || self.to_distance_gradient(anchor, &mut probabilities, sum),
                    );
                    self.references.add_gradient(isa, cells, &mut probabilities, &mut gradient);
                }
            }
            gradient
        };
        let add = |first: Vec<f32>, second: Vec<f32>| {
            first.iter().zip(second).map(|(a, b)| a + b).collect()
        };
        let chunk_size = ((1 << 19) / self.cells.len()).max(4);
        let sums = sum_halves(0..anchors.len(), chunk_size, &leaf, &add);
        sums.iter().map(|slope| slope / anchors.len() as f32).collect()
    }

    /// Masks the anchor itself, its group and later rows, and weights the others by sample weight.
    fn mask_references(&self, anchor: usize, distances: &mut [f32]) {
        distances.iter_mut().zip(&self.log_weights).for_each(|(distance, log)| *distance -= log);
        distances[anchor] = f32::INFINITY;
        if let Some(groups) = self.rows.groups.as_deref() {
            hide(distances, groups, |group| group == groups[anchor]);
        }
        if let Some(order) = self.rows.order.as_deref() {
            hide(distances, order, |place| place >= order[anchor]);
        }
    }

    /// Turns unnormalised probabilities into the derivative of the anchor's loss by each distance.
    #[inline(always)]
    fn to_distance_gradient(&self, anchor: usize, probabilities: &mut [f32], sum: f32) {
        let (target, classes) = (self.targets[anchor], self.rows.layout.classes > 0);
        let value = |answer: f32| if classes { f32::from(answer == target) } else { answer };
        let mut sums = [0.0; 16];
        for (chunk, targets) in probabilities.chunks(16).zip(self.targets.chunks(16)) {
            for ((sum, probability), &answer) in sums.iter_mut().zip(chunk).zip(targets) {
                *sum += probability * value(answer);
            }
        }
        let expected = sums.iter().sum::<f32>() / sum;
        let loss_derivative =
            if classes { -1.0 / (expected + SMOOTHING) } else { 2.0 * (expected - target) };
        for (probability, &answer) in probabilities.iter_mut().zip(&self.targets) {
            *probability *= loss_derivative / sum * (expected - value(answer));
        }
    }

    fn multipliers(&self, weights: &[f32]) -> Vec<f64> {
        let root = |(&weight, unit): (&f32, &f64)| f64::from(weight).powf(1.0 / self.power) * unit;
        let multipliers: Vec<f64> = weights.iter().zip(&self.units).map(root).collect();
        let largest = multipliers.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        multipliers.iter().map(|multiplier| multiplier / largest).collect()
    }
}

fn hide<T: Copy>(distances: &mut [f32], keys: &[T], is_hidden: impl Fn(T) -> bool) {
    for (distance, &key) in distances.iter_mut().zip(keys) {
        *distance = if is_hidden(key) { f32::INFINITY } else { *distance };
    }
}

fn weights_of(logs: &Adam) -> Vec<f32> {
    logs.values.iter().map(|log| log.exp() as f32).collect()
}

/// A step on the logarithms of the weights. The fewer the rows, the more they are drawn together.
fn descend(logs: &mut Adam, gradient: &[f32], step: usize, rows: usize) {
    const RATE: f64 = 0.3;
    // An L1 penalty, which drives the weight of a useless column toward 0.
    const PENALTY: f64 = 0.0005;
    let mean = logs.values.iter().sum::<f64>() / gradient.len() as f64;
    let slope = |(&slope, log): (&f32, &f64)| {
        (f64::from(slope) + PENALTY) * log.exp() + (log - mean).tanh() / rows as f64
    };
    let slopes = Vec::from_iter(gradient.iter().zip(&logs.values).map(slope));
    logs.step(&slopes, |_| RATE * (1.0 - step as f64 / STEPS as f64));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Dataset, Roles, Settings};
    use nabe_core::features::TokenizerOptions;
    use nabe_core::table::{Cells, Column, Table};
    use nabe_search::distance::Distance;

    /// The loss from its definition, for two number columns and then a category.
    fn loss(nca: &Nca, weights: &[f64]) -> f64 {
        let rows = Vec::from_iter(nca.cells.chunks(3).zip(&nca.targets).enumerate());
        let of_anchor = |&(anchor, (own, &truth)): &(usize, (&[f32], &f32))| {
            let (mut sum, mut expected) = (0.0, 0.0);
            for &(_, (other, &answer)) in rows.iter().filter(|row| row.0 != anchor) {
                let term = |c: usize| match f64::from(own[c] - other[c]).abs() {
                    difference if c == 2 => f64::from(difference > 0.0),
                    difference => difference.powf(nca.power),
                };
                let kernel = (-(0..3).map(|c| weights[c] * term(c)).sum::<f64>()).exp();
                let is_class = nca.rows.layout.classes > 0;
                sum += kernel;
                expected +=
                    kernel * if is_class { f64::from(answer == truth) } else { answer.into() };
            }
            match nca.rows.layout.classes {
                0 => (expected / sum - f64::from(truth)).powi(2),
                _ => -(expected / sum + f64::from(SMOOTHING)).ln(),
            }
        };
        rows.iter().map(of_anchor).sum::<f64>() / rows.len() as f64
    }

    #[test]
    fn the_gradient_matches_finite_differences() {
        let wave = |step: f64| Vec::from_iter((0..40).map(|row| (f64::from(row) * step).sin()));
        let words = |values: Vec<f64>| {
            Cells::Categories(
                values.iter().map(|&it| Some(if it > 0.2 { "a" } else { "b" })).collect(),
            )
        };
        let cases = [
            (words(wave(1.3)), Distance::Euclidean),
            (Cells::Numbers(wave(1.3)), Distance::Manhattan),
        ];
        for (target, distance) in cases {
            let cells =
                [Cells::Numbers(wave(1.3)), Cells::Numbers(wave(2.9)), words(wave(0.7)), target];
            let columns =
                ["a", "b", "c", "y"].into_iter().zip(cells).map(|it| Column::new(it.0, it.1));
            let data =
                Dataset::new(Table::new(columns.collect()).unwrap(), &Roles::default()).unwrap();
            let examples =
                data.prepare(TokenizerOptions::default(), &Settings::default()).unwrap().examples;
            let spec = KnnSpec { distance: Some(distance), ..KnnSpec::default() };
            let (nca, weights) = (Nca::new(&spec, examples, &()).unwrap(), [0.7, 1.4, 0.3]);
            let gradient = nca.gradient(&Vec::from_iter(0..40), &weights);
            for (column, &found) in gradient.iter().enumerate() {
                let moved = |step: f64| {
                    let mut weights = weights.map(f64::from);
                    weights[column] += step;
                    loss(&nca, &weights)
                };
                let expected = (moved(1e-5) - moved(-1e-5)) / 2e-5;
                let error = (f64::from(found) - expected).abs();
                assert!(
                    error < 1e-3 * expected.abs(),
                    "{distance} {column}: {found} for {expected}"
                );
            }
        }
    }
}
