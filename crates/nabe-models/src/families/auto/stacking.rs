//! Stacking: a blend of predictions, with non-negative weights that minimise the squared error.

use nabe_core::stats::{dot, median};

use crate::data::Examples;
use crate::families::auto::ensemble::blend;

/// A member stays only if the blend's squared error would rise by more than this fraction without
/// it.
/// Halved or doubled, it changes the mean loss by +0.01% or +0.07%.
const MIN_GAIN: f64 = 0.002;
/// Weights are pulled toward equal with the strength of this many rows' loss, which steadies them
/// on small tables.
const RIDGE_ROWS: f64 = 4.0;
/// The strength of a prior on the weights, in the same unit. On 60 small tables, 60 to 120 are as good.
const PRIOR_ROWS: f64 = 80.0;

/// Each prediction's differences from the truth, scaled so that squares carry the row weights.
fn residuals(outputs: &[f64], tested: &Examples) -> Vec<f64> {
    let width = tested.layout.outputs();
    let residual = |(at, output): (usize, &f64)| {
        let row = at / width;
        let is_class = || f64::from(tested.class(row) == at % width);
        let truth = if tested.layout.classes == 0 { tested.targets[row] } else { is_class() };
        tested.weight(row).sqrt() * (output - truth)
    };
    outputs.iter().enumerate().map(residual).collect()
}

pub(crate) fn squared_error(outputs: &[f64], tested: &Examples) -> f64 {
    residuals(outputs, tested).iter().map(|residual| residual * residual).sum()
}

/// Weights that add up to 1, with 0 for each candidate that the blend can do without.
pub(super) fn weights(outputs: &[&[f64]], tested: &Examples) -> Vec<f64> {
    weights_near(&[], outputs, tested)
}

/// Finds [`weights`] under a Gaussian prior about the `expected` ones, if there are any. The candidates
/// were tuned on these rows, so where those are few, the one that looks best has mostly been lucky.
pub(super) fn weights_near(expected: &[f64], outputs: &[&[f64]], tested: &Examples) -> Vec<f64> {
    let residuals: Vec<_> = outputs.iter().map(|outputs| residuals(outputs, tested)).collect();
    let mut products: Vec<Vec<f64>> =
        residuals.iter().map(|a| residuals.iter().map(|b| dot(a, b)).collect()).collect();
    let total = tested.totals().iter().sum::<f64>();
    // A candidate that is never in doubt may only have been lucky. So, as in Laplace's rule of
    // succession, it is charged one more mistake.
    for (at, outputs) in outputs.iter().enumerate().filter(|_| tested.layout.classes > 0) {
        let is_certain = outputs.iter().all(|&p| p == 0.0 || p == 1.0);
        products[at][at] += f64::from(is_certain) * 2.0 * total / tested.rows() as f64;
    }
    let min_error = (0..outputs.len()).map(|at| products[at][at]).fold(f64::MAX, f64::min);
    let (row_loss, square) = (min_error / tested.rows() as f64, dot(expected, expected));
    // The weights add up to 1, so their squared distance from the expected is a quadratic form too.
    for (i, a) in expected.iter().enumerate() {
        for (j, b) in expected.iter().enumerate() {
            products[i][j] += PRIOR_ROWS * row_loss * (f64::from(i == j) - a - b + square);
        }
    }
    let problem = Problem { products, ridge: RIDGE_ROWS * row_loss };

    let mut kept: Vec<usize> = (0..outputs.len()).collect();
    let (mut weights, best) = problem.solve(&kept);
    // Where every candidate is nearly perfect, a tiny error must not keep them all.
    let allowed =
        best * (1.0 + MIN_GAIN) + 1e-4 * MIN_GAIN * tested.layout.classes.min(1) as f64 * total;
    while kept.len() > 1 {
        // Candidates come cheapest first, so between equals the last is dropped.
        let without = |dropped| Vec::from_iter(kept.iter().copied().filter(|at| at != dropped));
        let solved =
            kept.iter().rev().map(without).map(|members| (problem.solve(&members), members));
        match solved.reduce(|a, b| if b.0.1 < a.0.1 * (1.0 - 1e-9) { b } else { a }) {
            Some(((found, error), members)) if error <= allowed => {
                (weights, kept) = (found, members)
            }
            _ => break,
        }
    }
    weights
}

/// Finds [`weights`] for the absolute error, by iteratively reweighted least squares.
pub(super) fn weights_for_median(outputs: &[&[f64]], tested: &Examples) -> Vec<f64> {
    /// The weights then move by less than the noise of their estimate.
    const ROUNDS: usize = 6;
    let mut found = vec![1.0 / outputs.len() as f64; outputs.len()];
    for _ in 0..ROUNDS {
        let blended = blend(outputs, &found).into_iter().zip(tested.targets.iter());
        let errors = Vec::from_iter(blended.map(|(output, answer)| (output - answer).abs()));
        let floor = (0.1 * median(errors.iter().map(|&it| (it, 1.0)))).max(f64::MIN_POSITIVE);
        let pull = |(row, error): (usize, &f64)| tested.weight(row) * floor / error.max(floor);
        let pulls = errors.iter().enumerate().map(pull).collect();
        found = weights(outputs, &Examples { weights: Some(pulls), ..tested.clone() });
    }
    found
}

/// Finds [`weights`] for counts, whose variance is proportional to their mean.
pub(super) fn weights_for_counts(outputs: &[&[f64]], tested: &Examples) -> Vec<f64> {
    /// No row's variance counts as less than this fraction of the mean.
    const MIN_VARIANCE: f64 = 0.1;
    let means = blend(outputs, &vec![1.0 / outputs.len() as f64; outputs.len()]);
    let floor = MIN_VARIANCE * means.iter().sum::<f64>() / means.len() as f64 + f64::MIN_POSITIVE;
    let pull = |(row, mean): (usize, &f64)| tested.weight(row) * floor / mean.max(floor);
    let pulls = means.iter().enumerate().map(pull).collect();
    weights(outputs, &Examples { weights: Some(pulls), ..tested.clone() })
}

struct Problem {
    /// The inner products of each pair of candidates' residuals.
    products: Vec<Vec<f64>>,
    ridge: f64,
}

impl Problem {
    /// Coordinate descent on pairs of members' weights. Returns the weights and the squared error.
    fn solve(&self, members: &[usize]) -> (Vec<f64>, f64) {
        const SWEEPS: usize = 60;
        let Self { products, ridge } = self;
        let mut weights = vec![0.0; products.len()];
        members.iter().for_each(|&member| weights[member] = 1.0 / members.len() as f64);
        let gradient = |weights: &[f64], on: usize| dot(weights, &products[on]);
        let pairs = (0..members.len()).flat_map(|i| (0..i).map(move |j| (members[i], members[j])));
        for (a, b) in std::iter::repeat_n(pairs, SWEEPS).flatten() {
            let slope =
                gradient(&weights, a) - gradient(&weights, b) + ridge * (weights[a] - weights[b]);
            let curvature = products[a][a] + products[b][b] - 2.0 * products[a][b] + 2.0 * ridge;
            let newton = (-slope / curvature).max(-weights[a]).min(weights[b]);
            let step = if curvature > 0.0 { newton } else { 0.0 };
            (weights[a], weights[b]) = (weights[a] + step, weights[b] - step);
        }
        let error =
            members.iter().map(|&member| weights[member] * gradient(&weights, member)).sum();
        (weights, error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Dataset, Roles, Settings};
    use nabe_core::features::TokenizerOptions;
    use nabe_core::table::{Cells, Column, Table};

    #[test]
    fn expected_weights_count_on_few_rows_and_give_way_to_many() {
        let weight_of_worse = |rows: u32| {
            let wave =
                |step: f64| Vec::from_iter((0..rows).map(|row| (f64::from(row) * step).sin()));
            let columns =
                [("x", 0.7), ("y", 1.3)].map(|it| Column::new(it.0, Cells::Numbers(wave(it.1))));
            let data =
                Dataset::new(Table::new(columns.into()).unwrap(), &Roles::default()).unwrap();
            let tested =
                data.prepare(TokenizerOptions::default(), &Settings::default()).unwrap().examples;
            let off = |size: f64| {
                Vec::from_iter(wave(1.3).iter().zip(wave(2.9)).map(|(y, error)| y + size * error))
            };
            weights_near(&[0.0, 1.0], &[&off(1.0), &off(1.5)], &tested)[1]
        };
        // In rows' loss, the weight w costs n (1 + w / 2)², 160 (1 − w)² and 4 (w² + (1 − w)²).
        assert!((weight_of_worse(40) - 144.0 / 178.0).abs() < 1e-6);
        assert_eq!(weight_of_worse(1000), 0.0);
    }
}
