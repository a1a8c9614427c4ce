//! How the errors' skew differs from row to row.
//!
//! An error is measured from its row's median error, in units of the mean distance on that side.
//! Such scores have about one distribution even where some rows have a long tail and others none.

use nabe_core::Result;
use nabe_core::features::{Layout, Points};
use nabe_core::monitor::Monitor;
use nabe_core::stats::Ranks;
use rayon::prelude::*;

use crate::data::{Examples, Metric};
use crate::families::additive::{self, Additive, AdditiveSpec, Link};
use crate::family::FitContext;

/// An error counts as at most this many spreads when the sides are fitted.
const MAX_DISTANCE: f64 = 8.0;
/// The least unit of a side, in spreads, since many errors may lie right at their median.
const MIN_UNIT: f64 = 0.1;
/// The side with the smaller unit also has the lighter tail. So a distance is raised to a power,
/// whose logarithm is at most these for the short and the long side. They bring the two sides of
/// exponential and log-normal errors closest to those of a normal one.
const TAIL_POWERS: [f64; 2] = [0.65, 0.35];
/// The unit is multiplied by the power to this exponent, which aligns their quartiles too.
const UNIT_EXPONENT: f64 = 0.3;

/// Models of the errors' median and of their size on each side of it. They take the inputs of a
/// [`Spread`](super::Spread), and work in units of that spread.
#[derive(Clone, Debug)]
pub struct Shape {
    pub median: Additive,
    pub below: Additive,
    pub above: Additive,
}

/// One row's median error, and its units below and above that.
#[derive(Clone, Copy)]
pub(super) struct Skew([f64; 3]);

impl Skew {
    pub const NONE: Self = Self([0.0, 1.0, 1.0]);

    /// The unit and the power of the side that has this sign.
    fn side(self, sign: f64) -> (f64, f64) {
        let [_, below, above] = self.0;
        let (own, other) = if sign < 0.0 { (below, above) } else { (above, below) };
        let longer = (own / other).ln().tanh();
        let power = (-longer * TAIL_POWERS[usize::from(longer > 0.0)]).exp();
        (own * power.powf(UNIT_EXPONENT), power)
    }

    pub fn score(self, error: f64) -> f64 {
        let gap = error - self.0[0];
        let (unit, power) = self.side(gap);
        (gap.abs() / unit).powf(power).min(f64::MAX).copysign(gap)
    }

    /// The inverse of [`score`](Self::score).
    pub fn error(self, score: f64) -> f64 {
        let (unit, power) = self.side(score);
        self.0[0] + (unit * score.abs().powf(1.0 / power)).copysign(score)
    }
}

/// The pinball loss of the quantiles that these skews give to the `errors`, in their own `units`.
fn pinball_loss(errors: &Examples, units: &[f64], skews: &[Skew]) -> f64 {
    const LEVELS: [f64; 5] = [0.05, 0.25, 0.5, 0.75, 0.95];
    let rows = || errors.targets.iter().zip(skews).enumerate();
    let scores = rows().map(|(row, (&error, skew))| (skew.score(error), errors.weight(row)));
    let quantiles = Ranks::quantiles(scores, LEVELS);
    let of_row = |(row, (error, skew)): (usize, (&f64, &Skew))| {
        let at = |(level, score): (f64, f64)| {
            let gap = error.clamp(-MAX_DISTANCE, MAX_DISTANCE) - skew.error(score);
            // The divisor makes the outer levels count as much as the median.
            f64::max(level * gap, (level - 1.0) * gap) / (level * (1.0 - level))
        };
        errors.weight(row) * units[row] * LEVELS.into_iter().zip(quantiles).map(at).sum::<f64>()
    };
    rows().map(of_row).sum()
}

impl Shape {
    /// Returns the shape, if it gives better quantiles on rows that it has not seen, and each row's
    /// score. The `errors` are in `units`, and `parts` has the training and test rows of each part.
    pub(super) fn cross_fit(
        errors: &Examples,
        units: &[f64],
        parts: &[(Vec<usize>, Vec<usize>)],
        context: FitContext,
    ) -> Result<(Option<Self>, Vec<f64>)> {
        let of_part = |(train, test): &(Vec<usize>, Vec<usize>)| {
            let shape = Self::fit(&errors.select(train), context)?;
            Self::predict(shape.as_ref(), &errors.points.select(test), &())
        };
        let found = parts.par_iter().map(of_part).collect::<Result<Vec<_>>>()?.concat();
        let mut skews = vec![Skew::NONE; errors.rows()];
        let plain = pinball_loss(errors, units, &skews);
        parts.iter().flat_map(|part| &part.1).zip(found).for_each(|(&row, it)| skews[row] = it);
        let gains = pinball_loss(errors, units, &skews) < plain;
        let shape = if gains { Self::fit(errors, context)? } else { None };
        let score =
            |(&error, skew): (&f64, Skew)| shape.as_ref().map_or(error, |_| skew.score(error));
        let scores = errors.targets.iter().zip(skews).map(score).collect();
        Ok((shape, scores))
    }

    /// Fits the shape to rows whose targets are errors. Returns `None` unless some lie on each side
    /// of their median.
    fn fit(errors: &Examples, context: FitContext) -> Result<Option<Self>> {
        let fit = |link, metric, rows: &Examples| {
            let objective = &context.objective.measuring(metric);
            let spec = AdditiveSpec { pairs: Some(0), link };
            additive::fit(spec, rows, FitContext { objective, ..context })
        };
        let median = fit(Link::Identity, Metric::Mae, errors)?;
        let medians = median.predict(&errors.points, &())?;
        let gaps = Vec::from_iter(errors.targets.iter().zip(medians).map(|(a, b)| a - b));
        let targets = gaps.iter().map(|gap| gap.abs().min(MAX_DISTANCE)).collect();
        let distances = Examples { targets, ..errors.clone() };
        let (lower, upper): (Vec<_>, Vec<_>) = (0..gaps.len()).partition(|&row| gaps[row] < 0.0);
        if lower.is_empty() || upper.is_empty() {
            return Ok(None);
        }
        let side = |rows: &[usize]| fit(Link::Log, Metric::Rmse, &distances.select(rows));
        let (below, above) = rayon::join(|| side(&lower), || side(&upper));
        Ok(Some(Self { median, below: below?, above: above? }))
    }

    pub(super) fn predict(
        shape: Option<&Self>,
        inputs: &Points,
        progress: &dyn Monitor,
    ) -> Result<Vec<Skew>> {
        let Some(Self { median, below, above }) = shape else {
            return Ok(vec![Skew::NONE; inputs.rows()]);
        };
        let [median, below, above] = [median, below, above].map(|it| it.predict(inputs, progress));
        let rows = median?.into_iter().zip(below?.into_iter().zip(above?));
        Ok(rows.map(|(median, (a, b))| Skew([median, a.max(MIN_UNIT), b.max(MIN_UNIT)])).collect())
    }

    pub(super) fn validate(&self, layout: &Layout) -> Result<()> {
        [&self.median, &self.below, &self.above].iter().try_for_each(|it| it.validate(layout))
    }
}
