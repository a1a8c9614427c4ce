//! Fits the joint table of two columns to what the other terms leave.
//!
//! Its prior is a product of one for each axis: neighbouring knots are correlated, as in an
//! autoregression, and categories are independent.

use std::sync::Arc;

use nabe_core::stats::dot;

use super::axis::{Axis, Position};
use super::band::Band;
use super::likelihood::Quadratic;
use super::prior::{Part, Prior};
use super::{Term, isotonic};

/// The correlation between the two ends of an axis is e to the minus this.
/// Halved or doubled, it changes the mean loss by -0.06% or +0.03%.
const DECAY: f64 = 3.0;
/// Some of a table's degrees of freedom repeat the two columns' own curves. The rows hold those at
/// 0, and counting them would shrink the whole table, so only this share is counted.
/// At 1, the mean loss of amounts is about 0.5% higher.
const JOINT_SHARE: f64 = 0.6;

/// An axis of few cells, with the rows' positions on it.
pub(super) struct Grid {
    pub axis: Axis,
    pub positions: Vec<Position>,
    /// The column's monotone constraint. See
    /// [`Layout::direction`](nabe_core::features::Layout::direction).
    pub direction: Option<f64>,
}

impl Grid {
    /// How many of its cells follow a knot.
    fn links(&self) -> usize {
        if self.axis.is_ordered() { self.axis.knots.len().saturating_sub(1) } else { 0 }
    }

    /// The non-zero entries of a precision matrix whose inverse has ones on its diagonal.
    fn precision(&self) -> Vec<(usize, usize, f64)> {
        let links = self.links();
        let correlation = (-DECAY / links.max(1) as f64).exp();
        let scale = 1.0 / (1.0 - correlation * correlation);
        let mut entries = Vec::from_iter((0..self.axis.cells()).map(|at| (at, at, 1.0)));
        for at in 0..links {
            entries[at].2 += scale - 1.0;
            entries[at + 1].2 += scale - 1.0;
            entries.extend([(at, at + 1), (at + 1, at)].map(|(i, j)| (i, j, -correlation * scale)));
        }
        entries
    }
}

pub(super) struct Surface {
    pub term: Term,
    pub prior: Prior,
    grids: [Arc<Grid>; 2],
    reach: usize,
    precision: Band,
}

impl Surface {
    pub fn new(mut grids: [Arc<Grid>; 2], scores: usize) -> Self {
        // The band is narrowest with an unordered or a longer axis first.
        grids.sort_by_key(|grid| (grid.links() > 0, std::cmp::Reverse(grid.axis.cells())));
        let [first, second] = &grids;
        let (width, cells) = (second.axis.cells(), first.axis.cells() * second.axis.cells());
        let reach = first.links().min(1) * width + second.links().min(1);
        let (mut precision, inner) = (Band::zeros(cells, reach), second.precision());
        for (i, j, a) in first.precision() {
            for &(k, l, b) in inner.iter().filter(|it| i * width + it.0 <= j * width + it.1) {
                precision.add(i * width + k, j * width + l, a * b);
            }
        }
        let term = Term::zeros(vec![first.axis.clone(), second.axis.clone()], scores);
        Self { term, prior: Prior::new(), grids, reach, precision }
    }

    /// Each row's first corner, and its fractions along the two axes.
    fn corners(&self) -> impl Iterator<Item = (usize, f64, f64)> {
        let [first, second] = &self.grids;
        let width = second.axis.cells();
        first.positions.iter().zip(&second.positions).map(move |(a, b)| {
            (a.cell as usize * width + b.cell as usize, a.fraction.into(), b.fraction.into())
        })
    }

    /// Each cell's share of the weight of the rows.
    pub fn masses(&self, weights: &[f64]) -> Vec<f64> {
        let (width, cells) = (self.grids[1].axis.cells(), self.term.cells());
        let mut masses = vec![0.0; cells + width + 1];
        for ((cell, s, t), weight) in self.corners().zip(weights) {
            for (first, weight) in [(cell, weight * (1.0 - s)), (cell + width, weight * s)] {
                masses[first] += weight * (1.0 - t);
                masses[first + 1] += weight * t;
            }
        }
        nabe_core::stats::proportions(&masses[..cells])
    }

    /// The rows' information about the cells, and their gradient.
    fn equations(&self, rows: &Quadratic) -> (Band, Vec<f64>) {
        let (width, cells) = (self.grids[1].axis.cells(), self.term.cells());
        // For each step along the second axis, or pair of steps, those along the first.
        let mut sums = vec![([[0.0; 2]; 2], [[0.0; 3]; 3]); cells];
        for (((cell, s, t), g), h) in self.corners().zip(&rows.gradients).zip(&rows.curvatures) {
            let ((gradients, curvatures), u, v) = (&mut sums[cell], 1.0 - s, 1.0 - t);
            for (sums, g) in gradients.iter_mut().zip([g * v, g * t]) {
                *sums = [sums[0] + g * u, sums[1] + g * s];
            }
            for (sums, h) in curvatures.iter_mut().zip([h * v * v, h * v * t, h * t * t]) {
                *sums = [sums[0] + h * (u * u), sums[1] + h * (u * s), sums[2] + h * (s * s)];
            }
        }
        let (mut information, mut right) =
            (Band::zeros(cells, self.reach), vec![0.0; cells + width + 1]);
        const CORNERS: [(usize, usize); 4] = [(0, 0), (0, 1), (1, 0), (1, 1)];
        for (cell, (gradients, curvatures)) in sums.iter().enumerate() {
            for (at, (i, k)) in CORNERS.into_iter().enumerate() {
                right[cell + i * width + k] += gradients[k][i];
                for (j, l) in &CORNERS[at..] {
                    let value = curvatures[k + l][i + j];
                    information.add(cell + i * width + k, cell + j * width + l, value);
                }
            }
        }
        right.truncate(cells);
        (information, right)
    }

    /// Makes a table monotone along each axis that has a direction. Every line has the same
    /// weights, so that the second axis does not undo the first.
    fn constrain(&self, table: &mut [f64], information: &Band, sign: f64) {
        let width = self.grids[1].axis.cells();
        for (at, (grid, [along, across])) in
            self.grids.iter().zip([[width, 1], [1, width]]).enumerate()
        {
            let Some(direction) = grid.direction else { continue };
            let (knots, lines) = (0..grid.axis.knots.len(), 0..self.grids[1 - at].axis.cells());
            let masses = information.times(&vec![1.0; table.len()]);
            let mass = |knot| lines.clone().map(|line| masses[knot * along + line * across]).sum();
            let weights = Vec::from_iter(knots.clone().map(mass));
            for line in lines.clone() {
                let cells = knots.clone().map(|knot| knot * along + line * across);
                let mut values = Vec::from_iter(cells.clone().map(|cell| table[cell]));
                isotonic::project(&mut values, &weights, sign * direction);
                cells.zip(values).for_each(|(cell, value)| table[cell] = value);
            }
        }
    }

    /// Updates the table as [`Curve::update`](super::curve::Curve::update) does a curve.
    pub fn update(&mut self, (score, sign): (usize, f64), rows: &mut Quadratic, step: f64) {
        let (width, cells) = (self.grids[1].axis.cells(), self.term.cells());
        let (information, mut best) = self.equations(rows);
        let old = &self.term.values[score * cells..][..cells];
        best.iter_mut().zip(information.times(old)).for_each(|(right, more)| *right += more);
        let variance = self.prior.variance(Part::Surface);
        let covariance = information.clone().plus(1.0 / variance, &self.precision).solve(&mut best);
        let size = dot(&best, &self.precision.times(&best)).max(0.0).sqrt();
        self.prior
            .spread(Part::Surface)
            .add(size, JOINT_SHARE * covariance.trace_with(&information).max(0.0));
        self.constrain(&mut best, &information, sign);
        let old = &mut self.term.values[score * cells..][..cells];
        let mut changes = vec![0.0; cells + width + 1];
        for ((change, old), best) in changes.iter_mut().zip(old).zip(best) {
            *change = step * (best - *old);
            *old += *change;
        }
        for (((cell, s, t), g), h) in self.corners().zip(&mut rows.gradients).zip(&rows.curvatures)
        {
            let along = |pair: &[f64]| pair[0] + t * (pair[1] - pair[0]);
            let (low, high) = (along(&changes[cell..][..2]), along(&changes[cell + width..][..2]));
            *g -= h * (low + s * (high - low));
        }
    }
}
