//! How the errors of a forecast grow with its distance from the training period.

use nabe_core::features::Points;
use nabe_core::stats::{mean_and_variance, median};

use crate::data::{Examples, Fold};
use crate::families::additive::MAX_EXTRAPOLATION;

/// Past the furthest horizon that was tested, the spread grows by at least this fraction for each
/// such horizon more. A random walk's grows by 0.41 over the first.
const MIN_GROWTH_BEYOND: f64 = 0.5;
/// The spread at the furthest tested horizon is at most one more than this times that at the
/// nearest, since a few folds cannot show more.
const MAX_GROWTH: f64 = 4.0;
/// Persistent errors accumulate. A random walk's errors grow by about this times their persistence.
const GROWTH_PER_PERSISTENCE: f64 = 2.0;

#[derive(Clone, Debug)]
pub struct Horizon {
    /// The position of the time column among the numeric columns.
    pub column: usize,
    /// The first and the last time of the training rows.
    pub period: [f64; 2],
    /// The furthest horizon that was tested.
    pub reach: f64,
    /// The fraction by which the spread grew up to that horizon.
    pub growth: f64,
    /// The slope of the target over time.
    pub drift: f64,
    /// The standard deviation of level changes that the folds did not test. See [`untested_swing`].
    pub swing: f64,
}

impl Horizon {
    /// Fits the growth to the absolute errors of the folds' test rows, and also returns each row's
    /// horizon. Returns `None` unless the rows are ordered by one of their columns.
    pub(super) fn fit(
        errors: &[f64],
        persistence: f64,
        (rows, folds): (&Examples, &[Fold]),
    ) -> Option<(Self, Vec<f64>)> {
        let (order, column) = (rows.order.as_deref()?, rows.time_column()?);
        let ahead = Vec::from_iter(folds.iter().flat_map(|fold| {
            let origin = fold.train.iter().map(|&row| order[row]).fold(f64::MIN, f64::max);
            fold.test.iter().map(move |&row| order[row] - origin)
        }));
        let reach = ahead.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let fractions = Vec::from_iter(ahead.iter().map(|it| it / reach));
        let rise = slope(&fractions, errors);
        let nearest = mean_and_variance(errors).0 - rise * mean_and_variance(&fractions).0;
        let growth = if rise > 0.0 { (rise / nearest.max(0.0)).min(MAX_GROWTH) } else { 0.0 };
        let growth = growth.max(GROWTH_PER_PERSISTENCE * persistence);
        let period = [f64::min, f64::max].map(|end| order.iter().copied().fold(order[0], end));
        let (drift, swing) = (slope(order, &rows.targets), untested_swing(order, rows));
        Some((Self { column, period, reach, growth, drift, swing }, ahead))
    }

    /// Returns how far a row lies past the training period. It is 0 where its time is missing.
    pub(super) fn ahead(&self, points: &Points, row: usize) -> f64 {
        (points.numbers.get(row, self.column) - self.period[1]).max(0.0)
    }

    /// Returns the factor on the spread at this horizon.
    pub(super) fn factor(&self, ahead: f64) -> f64 {
        let steps = ahead / self.reach;
        let grown = 1.0 + self.growth * steps;
        grown + (MIN_GROWTH_BEYOND - self.growth).max(0.0) * (steps - 1.0).max(0.0)
    }

    /// Returns what the trend would have added past the time at which predictions stop following
    /// it.
    pub(super) fn cut_trend(&self, ahead: f64) -> f64 {
        self.drift * (ahead - MAX_EXTRAPOLATION * (self.period[1] - self.period[0])).max(0.0)
    }
}

/// The deviation of the moves in the target's level over a quarter of the rows, beyond those in the
/// later half. Only that half is forecast, and it may be the calm part of a year.
fn untested_swing(order: &[f64], rows: &Examples) -> f64 {
    const PERIODS: usize = 16;
    let (periods, targets) = (Fold::periods(order, PERIODS), rows.tamed_targets());
    let mut cells = vec![Vec::new(); PERIODS];
    (0..).zip(periods).for_each(|(row, at)| cells[at].push((targets[row], rows.weight(row))));
    cells.retain(|own| !own.is_empty());
    let levels = Vec::from_iter(cells.into_iter().map(|own| median(own.into_iter())));
    let moves = levels.iter().zip(&levels[levels.len() / 4..]).map(|(a, b)| (b - a).powi(2));
    let moves = Vec::from_iter(moves);
    let [all, later] = [0, levels.len() / 2].map(|from| mean_and_variance(&moves[from..]).0);
    // The moves are so few that half the variance is ordinary chance.
    Some((all - 2.0 * later).sqrt()).filter(|it| it.is_finite()).unwrap_or(0.0)
}

/// The share of the squared error that each fold's rows have in common, beyond chance. It is 0 for
/// independent errors, and about two thirds for a random walk.
pub(super) fn persistence(mut errors: &[f64], folds: &[Fold]) -> f64 {
    let total: f64 = errors.iter().map(|error| error * error).sum();
    let (chance, mut shared) = (folds.len() as f64 / errors.len() as f64, 0.0);
    for fold in folds {
        let own;
        (own, errors) = errors.split_at(fold.test.len());
        shared += own.iter().sum::<f64>().powi(2) / own.len() as f64;
    }
    Some(shared / total - chance).filter(|share| *share > 0.0).unwrap_or(0.0).min(1.0)
}

/// The least-squares slope, or 0 where there is none.
fn slope(x: &[f64], y: &[f64]) -> f64 {
    let (mean, variance) = mean_and_variance(x);
    let products: f64 = x.iter().zip(y).map(|(x, y)| (x - mean) * y).sum();
    Some(products / (x.len() as f64 - 1.0) / variance).filter(|it| it.is_finite()).unwrap_or(0.0)
}
