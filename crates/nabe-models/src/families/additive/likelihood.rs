//! The likelihood of the targets, and its quadratic approximation in one score at a time.

use nabe_core::stats::{magnitude, median, moments, proportions};

use super::score_count;
use crate::data::Examples;
use crate::families::additive::Link;

/// Scores are held within this when they are exponentiated.
const MAX_SCORE: f64 = 30.0;
/// No row asks for a longer step, which keeps Newton's method stable far from the optimum.
/// Halved or doubled, it changes the mean loss by +0.15% or +0.22%.
const MAX_STEP: f64 = 4.0;
/// A median is fitted by Huber's loss, which is squared only up to this fraction of the median
/// absolute residual.
const HUBER_WIDTH: f64 = 0.3;

/// Each row's derivative of the log-likelihood by one score, and its negated second derivative.
#[derive(Clone, Default)]
pub(super) struct Quadratic {
    pub gradients: Vec<f64>,
    pub curvatures: Vec<f64>,
}

pub(super) struct Likelihood {
    classes: usize,
    link: Link,
    /// The targets. Numeric ones have `centre` subtracted and are divided by `unit`.
    targets: Vec<f64>,
    pub centre: f64,
    pub unit: f64,
    pub weights: Vec<f64>,
    /// The current scores, indexed by score and then by row.
    pub scores: Vec<Vec<f64>>,
    /// Each row's sum of its classes' exponentiated scores.
    sums: Vec<f64>,
    /// The variance of a numeric target about its mean. Under the log link it is divided by that
    /// mean.
    dispersion: f64,
    /// The Pearson residual past which a row pulls no harder, if a median is fitted.
    limit: Option<f64>,
    /// Whether the variance goes with the square of the mean, under the log link.
    pub is_gamma: bool,
}

fn bounded_exp(score: f64) -> f64 {
    score.clamp(-MAX_SCORE, MAX_SCORE).exp()
}

impl Likelihood {
    /// Creates the likelihood at the scores of a model that has no terms.
    pub fn new(examples: &Examples, link: Link, is_median: bool) -> Self {
        let (classes, weights) = (examples.layout.classes, examples.counts());
        let (mut targets, mut centre, mut unit) = (examples.tamed_targets().into_owned(), 0.0, 1.0);
        let mut intercepts = vec![0.0; score_count(classes)];
        if classes == 0 {
            if link == Link::Log {
                // An update may bring a negative amount.
                targets.iter_mut().for_each(|answer| *answer = answer.max(0.0));
            }
            let largest = magnitude(&targets);
            targets.iter_mut().for_each(|answer| *answer /= largest);
            let (mean, deviation) = moments(&targets, &proportions(&weights));
            (centre, unit) = if link == Link::Log { (0.0, mean) } else { (mean, deviation) };
            unit = unit.max(1e-12);
            targets.iter_mut().for_each(|answer| *answer = (*answer - centre) / unit);
            (centre, unit) = (centre * largest, (unit * largest).max(f64::MIN_POSITIVE));
        } else {
            // A class with no rows gets a thousandth of one.
            let mut totals = vec![1e-3; classes];
            targets.iter().zip(&weights).for_each(|(&class, it)| totals[class as usize] += it);
            let base = if classes == 2 { totals[0] } else { totals.iter().sum() };
            let own = &totals[classes - intercepts.len()..];
            intercepts = own.iter().map(|total| (total / base).ln()).collect();
        }
        let scores = intercepts.iter().map(|&score| vec![score; targets.len()]).collect();
        let (sums, dispersion, limit) = (Vec::new(), 1.0, is_median.then_some(1.0));
        let mut found = Self {
            classes,
            link,
            targets,
            centre,
            unit,
            weights,
            scores,
            sums,
            dispersion,
            limit,
            is_gamma: false,
        };
        found.refresh(0.0);
        found
    }

    /// The scores that some row has, the commonest first so that class names do not matter.
    pub fn score_order(&self) -> Vec<usize> {
        if self.classes <= 2 {
            return vec![0];
        }
        let mut totals = vec![0.0; self.classes];
        self.targets.iter().zip(&self.weights).for_each(|(&at, it)| totals[at as usize] += it);
        let mut order = Vec::from_iter((0..self.classes).filter(|&class| totals[class] > 0.0));
        order.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
        order
    }

    /// Returns a row's target minus its mean, and the variance that goes with that mean.
    #[inline]
    fn residual(&self, score: usize, row: usize) -> (f64, f64) {
        let (answer, value) = (self.targets[row], self.scores[score][row]);
        match (self.classes, self.link) {
            (0, Link::Identity) => (answer - value, 1.0),
            (0, Link::Log) => {
                let mean = bounded_exp(value);
                if self.is_gamma { (answer / mean - 1.0, 1.0) } else { (answer - mean, mean) }
            }
            (classes, _) => {
                let own = bounded_exp(value);
                let (class, sum) =
                    if classes > 2 { (score, self.sums[row].max(own)) } else { (1, 1.0 + own) };
                let p = own / sum;
                (f64::from(answer as usize == class) - p, p * (1.0 - p))
            }
        }
    }

    pub fn expand(&self, score: usize) -> Quadratic {
        let is_exact = self.classes == 0 && self.link == Link::Identity;
        let of_row = |(row, weight): (usize, &f64)| {
            let (residual, variance) = self.residual(score, row);
            let floor = if is_exact { 0.0 } else { residual.abs() / MAX_STEP + 1e-9 };
            let pull = self.limit.map_or(1.0, |limit| (limit / self.pearson(row).abs()).min(1.0));
            let weight = weight * pull / self.dispersion;
            (weight * residual, weight * variance.max(floor))
        };
        let (gradients, curvatures) = self.weights.iter().enumerate().map(of_row).unzip();
        Quadratic { gradients, curvatures }
    }

    /// Moves a score by as much as took its gradients from `before` to those of `after`.
    pub fn advance(&mut self, score: usize, before: &[f64], after: &Quadratic) {
        for (row, value) in self.scores[score].iter_mut().enumerate() {
            let moved = *value + (before[row] - after.gradients[row]) / after.curvatures[row];
            if let Some(sum) = self.sums.get_mut(row) {
                *sum += bounded_exp(moved) - bounded_exp(*value);
            }
            *value = moved;
        }
    }

    /// Ends a sweep whose terms have this many degrees of freedom.
    pub fn refresh(&mut self, freedom: f64) {
        let rows = 0..self.targets.len();
        if self.classes > 2 {
            let sum = |row: usize| self.scores.iter().map(|it| bounded_exp(it[row])).sum();
            self.sums = rows.map(sum).collect();
        } else if self.classes == 0 {
            let residuals = Vec::from_iter(rows.map(|row| self.pearson(row).abs()));
            let weighted = || residuals.iter().copied().zip(self.weights.iter().copied());
            self.limit = self.limit.map(|_| (HUBER_WIDTH * median(weighted())).max(1e-9));
            let limit = self.limit.unwrap_or(f64::INFINITY);
            let total: f64 = self.weights.iter().sum();
            // Only the rows within the limit tell where the centre is.
            let within =
                weighted().filter(|row| row.0 <= limit).map(|row| row.1).sum::<f64>() / total;
            let left = (total - freedom).max(total / 4.0) * within.max(HUBER_WIDTH / 2.0);
            let squares: f64 = weighted().map(|(it, weight)| weight * it.min(limit).powi(2)).sum();
            self.dispersion = (squares / left).max(1e-8 * limit.min(1.0).powi(2));
        }
    }

    /// A regression's residual over the root of the variance that goes with its mean.
    fn pearson(&self, row: usize) -> f64 {
        let (residual, variance) = self.residual(0, row);
        residual / variance.max(0.01).sqrt()
    }

    /// The root of a regression's summed squared errors, or for a median the sum of its absolute
    /// ones, over `unit`.
    pub fn error(&self) -> f64 {
        let errors = self.weights.iter().enumerate().map(|(row, it)| (self.residual(0, row).0, it));
        match self.limit {
            Some(_) => errors.map(|(error, weight)| weight * error.abs()).sum(),
            None => errors.map(|(error, weight)| weight * error * error).sum::<f64>().sqrt(),
        }
    }
}
