//! The coordinates that the learned metric maps: each column's value, its rank and its curve.

use nabe_core::features::Points;
use nabe_core::stats::{dot, magnitude, moments, proportions};

use crate::data::Examples;
use crate::families::additive::{Additive, Axis, Reading, Term};

/// Only the columns with the largest curves are measured, since a step of learning costs their
/// number. A class says less than an amount does, and supports half as many.
/// Halved or doubled, it changes the mean loss by +0.07% or -0.04%.
const MAX_AXES: usize = 64;
/// A function of a column is left out if an earlier one is this close to it.
/// Halved or doubled, it changes the mean loss by +0.21% or -0.08%.
const MAX_CORRELATION: f64 = 0.97;
/// Standard deviations past which a value is compressed, so that outliers do not stand alone.
/// Halved or doubled, it changes the mean loss by -0.19% or +0.05%.
const SOFT_LIMIT: f64 = 4.0;

/// A function of one column, with mean 0 and variance 1 before any stated column weight.
#[derive(Clone, Debug)]
pub struct Coordinate {
    pub axis: Axis,
    /// The function's value in each cell.
    pub values: Vec<f64>,
}

impl Coordinate {
    pub fn at(&self, points: &Points, row: usize) -> f64 {
        let position = self.axis.locate(self.axis.read(points, row));
        position.map_or(0.0, |position| position.interpolate(&self.values))
    }
}

/// The candidate parts of a metric.
#[derive(Default)]
pub(super) struct Candidates {
    pub coordinates: Vec<Coordinate>,
    /// Each coordinate's covariance with its column's curve.
    pub effects: Vec<f64>,
    /// The category columns that have over two values, each with the size of its curve.
    pub categories: Vec<(usize, f64)>,
}

impl Candidates {
    pub fn of(additive: &Additive, examples: &Examples, weights: &[f64]) -> Self {
        let (layout, mut found) = (&examples.layout, Self::default());
        let stated = [&layout.number_weights[..], &layout.category_weights].concat();
        let most = if layout.classes > 0 { MAX_AXES / 2 } else { MAX_AXES };
        // A correction that changed with a monotone column could undo its trend.
        let is_free = |column: usize| stated[column] > 0.0 && layout.direction(column).is_none();
        let is_used = |term: &&Term| term.axes.len() == 1 && is_free(term.axes[0].column);
        for term in additive.terms.iter().filter(is_used).take(most) {
            let axis = &term.axes[0];
            let masses = axis.masses(&axis.positions(&examples.points), weights);
            let curve = principal_curve(term, &masses);
            let mut kept: Vec<Vec<f64>> = Vec::new();
            for values in shapes(axis, &masses).into_iter().chain([curve.clone()]) {
                let Some(values) = standardised(&values, &masses) else { continue };
                if kept.iter().all(|it| covariance(it, &values, &masses).abs() < MAX_CORRELATION) {
                    kept.push(values);
                }
            }
            // The last of them follows the curve most closely.
            let last = kept.len().saturating_sub(1);
            for (at, mut values) in kept.into_iter().enumerate() {
                found.effects.push(f64::from(at == last) * covariance(&values, &curve, &masses));
                values.iter_mut().for_each(|value| *value *= stated[axis.column]);
                found.coordinates.push(Coordinate { axis: axis.clone(), values });
            }
            if axis.reading == Reading::Category && axis.cells() > 2 {
                found.categories.push((axis.column - layout.numbers(), moments(&curve, &masses).1));
            }
        }
        found
    }
}

/// Returns the functions of a column that do not depend on the target: its value, its rank, and
/// whether it is missing.
fn shapes(axis: &Axis, masses: &[f64]) -> Vec<Vec<f64>> {
    if !axis.is_ordered() {
        return if axis.cells() == 2 { vec![vec![0.0, 1.0]] } else { Vec::new() };
    }
    let present = proportions(&masses[..axis.knots.len()]);
    let values = Vec::from_iter(axis.knots.iter().map(|&knot| axis.relative(knot)));
    let mut values = standardised(&values, &present).unwrap_or(values);
    values.iter_mut().for_each(|it| *it /= (1.0 + (*it / SOFT_LIMIT).powi(2)).sqrt().sqrt());
    let rank = |below: &mut f64, mass: &f64| {
        *below += mass;
        Some(*below - mass / 2.0)
    };
    let mut shapes = vec![values, present.iter().scan(0.0, rank).collect()];
    if axis.has_rest {
        for shape in &mut shapes {
            let mean = moments(shape, &present).0;
            shape.push(mean);
        }
        if masses[present.len()] > 0.05 {
            shapes.push((0..masses.len()).map(|cell| f64::from(cell == present.len())).collect());
        }
    }
    shapes
}

/// The one curve that keeps most of the variance of a term's curves for several classes.
fn principal_curve(term: &Term, masses: &[f64]) -> Vec<f64> {
    let largest = magnitude(&term.values);
    let centred = |curve: &[f64]| {
        let curve = Vec::from_iter(curve.iter().map(|value| value / largest));
        let mean = moments(&curve, masses).0;
        Vec::from_iter(curve.iter().map(|value| value - mean))
    };
    let curves = Vec::from_iter(term.values.chunks_exact(masses.len()).map(centred));
    let sizes = Vec::from_iter(curves.iter().map(|curve| moments(curve, masses).1));
    let mut found = curves[nabe_core::stats::argmax(&sizes)].clone();
    for _ in 0..if curves.len() > 1 { 10 } else { 0 } {
        let Some(unit) = standardised(&found, masses) else { break };
        let loadings = Vec::from_iter(curves.iter().map(|it| covariance(it, &unit, masses)));
        let length = dot(&loadings, &loadings).sqrt();
        for (cell, value) in found.iter_mut().enumerate() {
            *value = curves.iter().zip(&loadings).map(|(it, by)| it[cell] * by / length).sum();
        }
    }
    found.iter().map(|value| value * largest).collect()
}

fn standardised(values: &[f64], masses: &[f64]) -> Option<Vec<f64>> {
    let largest = magnitude(values);
    let values = Vec::from_iter(values.iter().map(|value| value / largest));
    let (mean, deviation) = moments(&values, masses);
    (deviation > 1e-9).then(|| values.iter().map(|value| (value - mean) / deviation).collect())
}

/// Returns the weighted covariance of `a` and `b`, where `a` has mean 0.
fn covariance(a: &[f64], b: &[f64], masses: &[f64]) -> f64 {
    a.iter().zip(b).zip(masses).map(|((a, b), mass)| a * b * mass).sum()
}
