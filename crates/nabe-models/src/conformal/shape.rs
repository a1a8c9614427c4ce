//! How the errors' skew differs from row to row.
//!
//! An error is measured from its row's median error, in units of the mean distance on that side.
//! Such scores have about one distribution even where some rows have a long tail and others none.

use nabe_core::Result;
use nabe_core::features::{Layout, Points};
use nabe_core::monitor::Monitor;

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

impl Shape {
    /// Fits the shape to rows whose targets are errors. Returns `None` unless some lie on each side
    /// of their median.
    pub(super) fn fit(errors: &Examples, context: FitContext) -> Result<Option<Self>> {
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
