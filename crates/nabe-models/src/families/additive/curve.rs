//! Fits one column's curve or table to what the other terms leave.
//!
//! A curve is a straight line plus a random walk over the knots. Each increment of the walk has a
//! heavy-tailed prior, so that a curve can be smooth in one place and jump in another.

use nabe_core::stats::{dot, median, moments};

use super::axis::{Axis, Position};
use super::likelihood::Quadratic;
use super::prior::{Part, Prior};
use super::{Term, isotonic};

/// An increment's variance follows the distance between its knots for this share, and the rows
/// between them for the rest.
/// Halved or doubled, it changes the mean loss by -0.13% or -0.01%. At 0, one table loses 2%.
const SHARE_BY_VALUE: f64 = 0.3;
/// Standard deviations past which the line flattens, so that outliers have little leverage.
/// Halved or doubled, it changes the mean loss by +0.15% or -0.01%.
const SOFT_LIMIT: f64 = 4.0;
/// The degrees of freedom of the Student's t on each increment.
/// At 2.0, the mean loss is about 0.45% higher.
const TAIL_FREEDOM: f64 = 1.0;
/// An effect of up to this many median effects always counts in full toward its table's variance.
const MAX_EFFECT: f64 = 4.0;
/// A curve that is held stiff takes at most about this share of the cycle that it must leave.
const CYCLE_LEAK: f64 = 0.2;

pub(super) struct Curve {
    pub term: Term,
    pub prior: Prior,
    pub positions: Vec<Position>,
    pub masses: Vec<f64>,
    /// While this is set, the curve is too stiff to follow so many cycles over its range.
    pub stiff_to: Option<f64>,
    /// The column's monotone constraint. See
    /// [`Layout::direction`](nabe_core::features::Layout::direction).
    pub direction: Option<f64>,
    /// The knots, standardised and with outliers drawn in.
    line: Vec<f64>,
    /// How far the line would rise over the range of the knots, at its slope in the longer tail.
    end_slope: f64,
    /// Each increment's share of the walk's variance, before any adapts.
    shares: Vec<f64>,
    /// The multiplier of each share.
    stretches: Vec<f64>,
    /// Each increment's expected square over its prior variance, summed over the scores.
    surprises: Vec<f64>,
    updates: f64,
}

/// The normal equations of one term: a tridiagonal matrix and a right-hand side.
struct Equations {
    diagonal: Vec<f64>,
    /// The off-diagonal entries, between each cell and the next.
    beside: Vec<f64>,
    right: Vec<f64>,
}

impl Equations {
    fn times(&self, values: &[f64]) -> Vec<f64> {
        let entry = |at: usize| {
            let below = if at > 0 { self.beside[at - 1] * values[at - 1] } else { 0.0 };
            let above = values.get(at + 1).map_or(0.0, |next| self.beside[at] * next);
            below + self.diagonal[at] * values[at] + above
        };
        (0..values.len()).map(entry).collect()
    }
}

impl Curve {
    pub fn new(axis: Axis, positions: Vec<Position>, weights: &[f64], scores: usize) -> Self {
        let masses = axis.masses(&positions, weights);
        let knots = if axis.is_ordered() { axis.knots.len() } else { 0 };
        let present = nabe_core::stats::proportions(&masses[..knots]);
        let mut line = Vec::from_iter(axis.knots[..knots].iter().map(|&it| axis.relative(it)));
        let share = |at: usize| {
            let by_rank = (present[at] + present[at - 1]) / 2.0;
            SHARE_BY_VALUE * (line[at] - line[at - 1])
                + (1.0 - SHARE_BY_VALUE) * by_rank.min(4.0 / knots as f64)
                + 1e-9
        };
        let shares = Vec::from_iter((1..knots).map(share));
        let (mean, deviation) = moments(&line, &present);
        line.iter_mut().for_each(|it| *it = (*it - mean) / deviation.max(1e-9));
        let furthest = line.iter().fold(SOFT_LIMIT, |top, it| it.abs().max(top));
        let end_slope = (SOFT_LIMIT / furthest).powi(2) / deviation.max(1e-9);
        line.iter_mut()
            .filter(|it| it.abs() > SOFT_LIMIT)
            .for_each(|it| *it = (SOFT_LIMIT * (2.0 - SOFT_LIMIT / it.abs())).copysign(*it));
        Self {
            term: Term::zeros(vec![axis], scores),
            prior: Prior::new(),
            positions,
            masses,
            stiff_to: None,
            direction: None,
            line,
            end_slope,
            stretches: vec![1.0; shares.len()],
            surprises: vec![0.0; shares.len()],
            updates: 0.0,
            shares,
        }
    }

    pub fn axis(&self) -> &Axis {
        &self.term.axes[0]
    }

    /// Returns the curve's [`Term::size`].
    pub fn size(&self) -> f64 {
        self.term.size_over(&self.masses)
    }

    /// Gives equal shares to curves of columns that agree in every row, such as one reading in two
    /// units. Only their order would decide otherwise.
    pub fn share_among_equals(curves: &mut [Self]) {
        let agree = |a: &Self, b: &Self| {
            let place = |at: &Position| f64::from(at.cell) + f64::from(at.fraction);
            let mut pairs = a.positions.iter().zip(&b.positions);
            (a.masses.len(), a.line.len(), a.direction)
                == (b.masses.len(), b.line.len(), b.direction)
                && pairs.all(|(a, b)| (place(a) - place(b)).abs() < 1e-4)
        };
        let mut is_shared = vec![false; curves.len()];
        for first in 0..curves.len() {
            let others = (first + 1..curves.len()).filter(|&at| !is_shared[at]);
            let mut equals =
                Vec::from_iter(others.filter(|&at| agree(&curves[first], &curves[at])));
            if equals.is_empty() || is_shared[first] {
                continue;
            }
            equals.push(first);
            let mean = |part: fn(&Term) -> &Vec<f64>| {
                let sum = |cell: usize| {
                    equals.iter().map(|&at| part(&curves[at].term)[cell]).sum::<f64>()
                };
                Vec::from_iter(
                    (0..part(&curves[first].term).len()).map(|it| sum(it) / equals.len() as f64),
                )
            };
            let (values, slopes) = (mean(|term| &term.values), mean(|term| &term.slopes));
            for at in equals {
                (curves[at].term.values, curves[at].term.slopes) = (values.clone(), slopes.clone());
                is_shared[at] = true;
            }
        }
    }

    /// Measures how far the cells' gradients are from 0, beyond what chance gives.
    pub fn size_alone(&self, rows: &Quadratic) -> f64 {
        let found = self.equations(&vec![0.0; self.masses.len()], rows);
        let weights = found.times(&vec![1.0; self.masses.len()]);
        found.right.iter().zip(weights).map(|(g, h)| (g * g - h) / (h + 1.0)).sum()
    }

    fn equations(&self, old: &[f64], rows: &Quadratic) -> Equations {
        let mut sums = vec![[0.0; 5]; old.len()];
        for ((at, g), h) in self.positions.iter().zip(&rows.gradients).zip(&rows.curvatures) {
            let (sums, t) = (&mut sums[at.cell as usize], f64::from(at.fraction));
            for (sum, term) in sums.iter_mut().zip([*g, *h, g * t, h * t, h * t * t]) {
                *sum += term;
            }
        }
        let zeros = || vec![0.0; old.len() + 1];
        let mut found = Equations { diagonal: zeros(), beside: zeros(), right: zeros() };
        for (cell, [g, h, gt, ht, htt]) in sums.into_iter().enumerate() {
            found.diagonal[cell] += (h - 2.0 * ht + htt).max(0.0);
            found.diagonal[cell + 1] += htt;
            found.beside[cell] = ht - htt;
            found.right[cell] += g - gt;
            found.right[cell + 1] += gt;
        }
        let fitted = found.times(old);
        found.right.iter_mut().zip(fitted).for_each(|(right, more)| *right += more);
        found
    }

    /// Moves one score's curve the fraction `step` of the way to its best fit, and returns what the
    /// intercept gains. `sign` is −1 for a score that works against the positive class.
    pub fn update(&mut self, (score, sign): (usize, f64), rows: &mut Quadratic, step: f64) -> f64 {
        let cells = self.masses.len();
        let equations = self.equations(&self.term.values[score * cells..][..cells], rows);
        let (mut best, level) = match self.line.len() {
            0 => self.solve_table(&equations),
            _ => self.solve_curve(score, &equations),
        };
        if let Some(direction) = self.direction.map(|it| sign * it) {
            let knots = self.line.len();
            isotonic::project(&mut best[..knots], &equations.times(&vec![1.0; knots]), direction);
            self.term.slopes[score] = direction * (direction * self.term.slopes[score]).max(0.0);
        }
        let old = &mut self.term.values[score * cells..][..cells];
        let mut changes = Vec::with_capacity(cells + 1);
        for (old, best) in old.iter_mut().zip(best) {
            changes.push(step * (best - *old));
            *old += step * (best - level - *old);
        }
        changes.push(0.0);
        for ((at, g), h) in self.positions.iter().zip(&mut rows.gradients).zip(&rows.curvatures) {
            let pair = &changes[at.cell as usize..][..2];
            *g -= h * (pair[0] + f64::from(at.fraction) * (pair[1] - pair[0]));
        }
        step * level
    }

    /// Solves for the table's values. Also returns the level that they are shrunk toward.
    fn solve_table(&mut self, equations: &Equations) -> (Vec<f64>, f64) {
        let variance = self.prior.variance(Part::Cells);
        let cells = || equations.diagonal.iter().zip(&equations.right).take(self.masses.len());
        let total: f64 = cells().map(|(h, _)| h / (1.0 + variance * h)).sum();
        let level = cells().map(|(h, b)| b / (1.0 + variance * h)).sum::<f64>() / total;
        let effect = |(h, b): (&f64, &f64)| variance * (b - h * level) / (1.0 + variance * h);
        let effects = Vec::from_iter(cells().map(effect));
        // One wild row in a rare category must not free the whole table from shrinkage. So in the
        // variance, a cell's squared effect counts for at most its rows times the noise's variance.
        let middle = median(effects.iter().map(|&effect| (effect, 1.0)));
        let usual = MAX_EFFECT * median(effects.iter().map(|it| ((it - middle).abs(), 1.0)));
        let excess = |((effect, (h, _)), mass): ((&f64, (&f64, &f64)), &f64)| {
            let limit = usual.max(mass * self.positions.len() as f64 / h.sqrt());
            ((effect - middle).abs() - limit).max(0.0).copysign(effect - middle)
        };
        let excesses = Vec::from_iter(effects.iter().zip(cells()).zip(&self.masses).map(excess));
        let shift = excesses.iter().sum::<f64>() / excesses.len() as f64;
        for ((effect, excess), (h, _)) in effects.iter().zip(excesses).zip(cells()) {
            let own = h / (1.0 + variance * h);
            self.prior
                .spread(Part::Cells)
                .add(effect - excess + shift, variance * own * (1.0 - own / total));
        }
        (effects.iter().map(|effect| level + effect).collect(), level)
    }

    /// Solves for the curve's values. Also returns their mean.
    fn solve_curve(&mut self, score: usize, equations: &Equations) -> (Vec<f64>, f64) {
        let (knots, Equations { diagonal, beside, right }) = (self.line.len(), equations);
        let weights = equations.times(&vec![1.0; knots]);
        let present: f64 = weights.iter().sum();
        // A walk of variance v follows a wave of angular frequency ω by 1 / (1 + ω² / (v · present)).
        let limit = |cycles: f64| CYCLE_LEAK * (std::f64::consts::TAU * cycles).powi(2) / present;
        let walk = self.prior.variance(Part::Walk).min(self.stiff_to.map_or(f64::INFINITY, limit));
        let precisions = Vec::from_iter(
            self.shares.iter().zip(&self.stretches).map(|(share, it)| 1.0 / (walk * share * it)),
        );
        // Elimination carries each pivot less its increment's precision, so that nothing cancels.
        let (mut pivots, mut carried) = (Vec::with_capacity(knots), diagonal[0]);
        for (at, q) in precisions.iter().enumerate() {
            pivots.push(carried + q);
            let passed = (q * (carried + 2.0 * beside[at]) - beside[at].powi(2)) / (carried + q);
            carried = (diagonal[at + 1] + passed).max(1e-12);
        }
        pivots.push(carried);
        let pulls =
            Vec::from_iter((0..knots - 1).map(|at| (precisions[at] - beside[at]) / pivots[at]));
        let solve = |right: &[f64]| {
            let mut found = right[..knots].to_vec();
            (1..knots).for_each(|at| found[at] += pulls[at - 1] * found[at - 1]);
            found.iter_mut().zip(&pivots).for_each(|(it, pivot)| *it /= pivot);
            (1..knots).rev().for_each(|at| found[at - 1] += pulls[at - 1] * found[at]);
            found
        };
        let along = equations.times(&self.line);
        let (free, absorbed) = (solve(right), solve(&along));
        let information = (dot(&self.line, &along) - dot(&along, &absorbed)).max(0.0);
        let precision = information + 1.0 / self.prior.variance(Part::Slope);
        let slope = (dot(&self.line, right) - dot(&along, &free)) / precision;
        self.prior.spread(Part::Slope).add(slope, information / precision);

        let mut values = Vec::from_iter(free.iter().zip(&absorbed).map(|(a, b)| a - slope * b));
        let mut variance = 1.0 / pivots[knots - 1];
        for at in (0..knots - 1).rev() {
            let (rise, q) = (values[at + 1] - values[at], precisions[at]);
            let doubt = (1.0 - pulls[at]).powi(2) * variance
                + 1.0 / pivots[at]
                + (absorbed[at + 1] - absorbed[at]).powi(2) / precision;
            variance = pulls[at].powi(2) * variance + 1.0 / pivots[at];
            self.prior.spread(Part::Walk).add(rise * (q * walk).sqrt(), (1.0 - doubt * q).max(0.0));
            self.surprises[at] += (rise * rise + doubt) * q * self.stretches[at];
        }
        self.updates += 1.0;
        values.iter_mut().zip(&self.line).for_each(|(value, x)| *value += slope * x);
        self.term.slopes[score] = slope * self.end_slope;

        let mut level = dot(&weights, &values) / present;
        if self.axis().has_rest {
            let (missing, own) = (diagonal[knots], right[knots] / diagonal[knots]);
            let variance = self.prior.variance(Part::Cells);
            let trust = variance / (variance + 1.0 / missing + 1.0 / present);
            let (gap, share) = (trust * (own - level), missing / (missing + present));
            self.prior.spread(Part::Cells).add(gap, trust);
            let mean = level + share * (own - level);
            values.iter_mut().for_each(|value| *value += mean - share * gap - level);
            values.push(mean + (1.0 - share) * gap);
            level = mean;
        }
        (values, level)
    }

    /// Ends a sweep: one round of EM for Student's t on each increment.
    pub fn adapt(&mut self) {
        for (stretch, surprise) in self.stretches.iter_mut().zip(&mut self.surprises) {
            let best = (TAIL_FREEDOM + std::mem::take(surprise)) / (TAIL_FREEDOM + self.updates);
            *stretch = if self.stiff_to.is_some() { 1.0 } else { best };
        }
        self.updates = 0.0;
    }

    /// The axis with at most `most` knots, which crowd where the rows are and where the curve
    /// moves.
    pub fn coarse_axis(&self, most: usize) -> Axis {
        let (mut axis, mut masses) = (self.axis().clone(), self.masses.clone());
        let mut moves = vec![0.0; self.line.len()];
        for curve in self.term.values.chunks_exact(masses.len()) {
            for at in 1..moves.len() {
                let rise = (curve[at] - curve[at - 1]).abs();
                (moves[at - 1], moves[at]) = (moves[at - 1] + rise, moves[at] + rise);
            }
        }
        nabe_core::stats::normalise(&mut moves);
        for (mass, moved) in masses.iter_mut().zip(moves) {
            *mass = (*mass + moved).min(2.0 / most as f64);
        }
        axis.thin(&masses, most);
        axis
    }
}
