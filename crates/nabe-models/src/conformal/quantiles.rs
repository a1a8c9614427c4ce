//! Quantiles of a numeric target, and the intervals that lie between two of them.

use nabe_core::Result;
use nabe_core::error::ensure_valid;
use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use statrs::distribution::{ContinuousCDF, Normal};

use super::spread::{unit, with_predictions};
use super::{Conformal, Doubt, Sample, Shape, Spread};

/// Each end gets a quantile of its own where this many rows lie beyond it. With fewer, two noisy
/// quantiles make a wider interval than one.
const MIN_TAIL_ROWS: f64 = 10.0;

/// Rows with a model's predictions for them.
#[derive(Clone, Copy)]
pub struct Predicted<'a> {
    pub points: &'a Points,
    pub outputs: &'a [f64],
    /// One for each row if the errors [take them](Conformal::takes_doubts), and otherwise none.
    pub doubts: &'a [Doubt],
}

impl Conformal {
    fn sample(&self, form: fn(f64) -> f64) -> Sample {
        Sample::new(self.weighted().map(|it| (form(it.0), it.1)))
    }

    fn is_signed(&self) -> bool {
        self.spread.as_ref().is_some_and(|it| it.is_signed)
    }

    /// Returns the `level` quantile of a new row's score, rounded away from the median.
    fn score_at(&self, level: f64) -> Result<f64> {
        match level {
            0.5 if !self.is_signed() => Ok(0.0),
            _ if !self.is_signed() => {
                let size = self.sample(f64::abs).quantile((2.0 * level - 1.0).abs())?;
                Ok(size.copysign(level - 0.5))
            }
            ..0.5 => Ok(-self.sample(|score| -score).quantile(1.0 - level)?),
            _ => self.sample(|score| score).quantile(level),
        }
    }

    /// Returns the bounds that contain a new row's score for the fraction `coverage` of rows.
    fn ends(&self, coverage: f64) -> Result<[f64; 2]> {
        let (sizes, tail) = (self.sample(f64::abs), (1.0 - coverage) / 2.0);
        if !self.is_signed() || tail * sizes.rows() < MIN_TAIL_ROWS {
            return sizes.quantile(coverage).map(|size| [-size, size]);
        }
        let [lower, upper] = [self.score_at(tail)?, self.score_at(1.0 - tail)?];
        // An interval holds its prediction. What that adds at one end comes off the other.
        let passed = |side: f64| {
            self.weighted().filter(|it| side * it.0 < 0.0).map(|it| it.1).sum::<f64>()
                / sizes.rows()
        };
        Ok(match (lower > 0.0, upper < 0.0) {
            (true, _) => [0.0, self.sample(|score| score).quantile(coverage + passed(1.0))?],
            (_, true) => [-self.sample(|score| -score).quantile(coverage + passed(-1.0))?, 0.0],
            _ => [lower, upper],
        })
    }

    /// Returns each prediction's quantile at each of `levels`.
    pub fn quantiles(
        &self,
        levels: &[f64],
        predicted: Predicted,
        progress: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        let scores = levels.iter().map(|&level| Ok((level, self.score_at(level)?)));
        self.amounts(&scores.collect::<Result<Vec<_>>>()?, predicted, progress)
    }

    /// Returns the lower and then the upper end of each prediction's interval.
    pub fn intervals(
        &self,
        coverage: f64,
        predicted: Predicted,
        progress: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        let ([lower, upper], tail) = (self.ends(coverage)?, (1.0 - coverage) / 2.0);
        let mut ends = self.amounts(&[(tail, lower), (1.0 - tail, upper)], predicted, progress)?;
        let [least, most] = self.spread.as_ref().map_or([f64::MIN, f64::MAX], |it| it.bounds);
        for (ends, output) in ends.as_chunks_mut().0.iter_mut().zip(predicted.outputs) {
            let centre = output.max(least).min(most);
            *ends = [centre.min(ends[0]), centre.max(ends[1])];
        }
        Ok(ends)
    }

    /// Converts each (level, score) pair to a target value, for each prediction.
    fn amounts(
        &self,
        scores: &[(f64, f64)],
        Predicted { points, outputs, doubts }: Predicted,
        progress: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        let Some(Spread { model, floor, bounds, horizon, shape, overdispersion, .. }) =
            &self.spread
        else {
            return Ok(Vec::new());
        };
        let bounded = |value: f64| value.max(bounds[0]).min(bounds[1]);
        let centres = Vec::from_iter(outputs.iter().copied().map(bounded));
        ensure_valid(
            doubts.len() == outputs.len() * usize::from(self.takes_doubts()),
            "held-out errors",
        )?;
        let hidden = horizon.as_ref().map(|it| it.column);
        let inputs =
            with_predictions(Predicted { points, outputs: &centres, doubts }, *floor, hidden);
        let normal = Vec::from_iter(scores.iter().map(|it| Normal::standard().inverse_cdf(it.0)));
        let skews = Shape::predict(shape.as_ref(), &inputs, progress)?;
        let mut found = Vec::with_capacity(outputs.len() * scores.len());
        for (row, (spread, skew)) in model.predict(&inputs, progress)?.iter().zip(skews).enumerate()
        {
            let (factor, cut, swing) = horizon.as_ref().map_or((1.0, 0.0, 0.0), |it| {
                let ahead = it.ahead(points, row);
                (it.factor(ahead), it.cut_trend(ahead), it.swing * (ahead / it.reach).sqrt())
            });
            found.extend(scores.iter().zip(&normal).map(|(&(level, score), z)| {
                // The trend may have gone on, so the quantiles on its side allow for that.
                let cut = if cut * (level - 0.5) > 0.0 { cut } else { 0.0 };
                let error = skew.error(score)
                    * factor
                    * spread.max(*floor)
                    * unit(*overdispersion, centres[row]);
                bounded(centres[row] + error + cut + z * swing)
            }));
        }
        Ok(found)
    }
}
