//! Intervals that are wider where errors are larger, and that follow their skew.

use std::sync::Arc;

use nabe_core::Result;
use nabe_core::error::ensure_valid;
use nabe_core::features::{Layout, Points, Terms};
use nabe_core::hash::hash_pair;
use nabe_core::monitor::Monitor;
use nabe_core::stats::Ranks;
use nabe_core::table::Matrix;
use statrs::distribution::{ContinuousCDF, Normal};

use super::horizon::persistence;
use super::{Conformal, Horizon, Sample};
use crate::data::{Examples, Fold, Metric};
use crate::families::additive::{self, Additive, AdditiveSpec, Link};
use crate::family::FitContext;

/// The spread is fitted to errors that are cut at this multiple of their 98th percentile, so that
/// a wild value cannot shape it.
const MAX_ERROR: f64 = 2.0;
/// The least spread, as a fraction of the mean error.
const MIN_SPREAD: f64 = 0.02;
/// Errors that persist through a fold are as few as the folds, so a quantile of them is widened by
/// this times their persistence. Student's t with four degrees of freedom asks for 0.3 at 90%, and
/// 0.6 also covers the choice of the model on the same folds (`benchmarks/promises.py`).
const MARGIN_PER_PERSISTENCE: f64 = 0.6;
/// Each end gets a quantile of its own where this many rows lie beyond it. With fewer, two noisy
/// quantiles make a wider interval than one.
const MIN_TAIL_ROWS: f64 = 10.0;
/// An extreme value is a bound where this fraction of the rows has it, and at least so many.
const MIN_PILE: (f64, usize) = (0.05, 10);

/// The size of error to expect, from a row's columns and its prediction.
#[derive(Clone, Debug)]
pub struct Spread {
    pub model: Additive,
    /// The least that it gives.
    pub floor: f64,
    /// The least and the largest value that the target can take.
    pub bounds: [f64; 2],
    /// Whether the scores keep their signs. A forecast's do not, since its bias need not last.
    pub is_signed: bool,
    pub horizon: Option<Horizon>,
}

/// The dense columns, with the prediction as one more number and zeros in the `hidden` column.
fn with_predictions(points: &Points, predictions: &[f64], hidden: Option<usize>) -> Points {
    let width = points.numbers.width();
    let numbers = Matrix::filled(points.rows(), width + 1, |first, block| {
        for (row, cells) in (first..).zip(block.chunks_exact_mut(width + 1)) {
            (0..width).for_each(|column| cells[column] = points.numbers.get(row, column));
            hidden.inspect(|&column| cells[column] = 0.0);
            cells[width] = predictions[row];
        }
    });
    Points { numbers, sparse: None, ..points.clone() }
}

fn widened(layout: &Layout) -> Layout {
    let mut layout = Layout { terms: Terms::default(), has_sparse: false, ..layout.clone() };
    layout.number_weights.push(1.0);
    layout
}

/// The bounds that the target plainly has: 0, 1 for shares, or a value at which rows pile up.
fn bounds(rows: &Examples) -> [f64; 2] {
    let targets = &rows.targets;
    let [least, most] =
        [f64::min, f64::max].map(|end| targets.iter().copied().fold(targets[0], end));
    let is_pile = |end: f64| {
        let count = targets.iter().filter(|&&answer| answer == end).count();
        // A series may simply have stayed at one level for a while.
        rows.order.is_none()
            && count as f64 >= MIN_PILE.0 * targets.len() as f64
            && count >= MIN_PILE.1 * targets.len() / rows.distinct_rows().max(1)
    };
    let are_shares = least >= 0.0 && most == 1.0;
    [
        if is_pile(least) {
            least
        } else if least >= 0.0 {
            0.0
        } else {
            f64::MIN
        },
        if is_pile(most) || are_shares { most } else { f64::MAX },
    ]
}

/// Two halves of the rows that share no twins, and no period.
fn halves(tested: &Examples) -> (Vec<usize>, Vec<usize>) {
    let periods = tested.order.as_ref().map(|order| Fold::periods(order, 2));
    (0..tested.rows()).partition(|&row| match (&periods, &tested.groups) {
        (Some(periods), _) => periods[row] == 0,
        (None, Some(groups)) => hash_pair(0, groups[row].into()).is_multiple_of(2),
        (None, None) => row.is_multiple_of(2),
    })
}

impl Spread {
    /// Also returns each row's score, under a spread that was fitted to the other half of the rows.
    pub(super) fn fit(
        outputs: &[f64],
        (rows, folds): (&Examples, &[Fold]),
        tested: &Examples,
        context: FitContext,
    ) -> Result<(Self, Vec<f64>)> {
        const SPEC: AdditiveSpec = AdditiveSpec { pairs: Some(2), link: Link::Log };
        let for_means = context.objective.measuring(Metric::Rmse);
        let (context, bounds) = (FitContext { objective: &for_means, ..context }, bounds(rows));
        let centres = Vec::from_iter(outputs.iter().map(|it| it.max(bounds[0]).min(bounds[1])));
        let errors = tested.targets.iter().zip(&centres);
        let mut errors = Vec::from_iter(errors.map(|(a, b)| (a - b).clamp(f64::MIN, f64::MAX)));
        let sizes_of = |errors: &[f64]| {
            let sizes = errors.iter().map(|error| error.abs());
            let [large] = Ranks::quantiles(sizes.clone().map(|size| (size, 1.0)), [0.98]);
            Vec::from_iter(sizes.map(|it| if large > 0.0 { it.min(MAX_ERROR * large) } else { it }))
        };
        let signed = errors.iter().zip(sizes_of(&errors)).map(|(it, size)| size.copysign(*it));
        let persistence =
            if rows.order.is_some() { persistence(&Vec::from_iter(signed), folds) } else { 0.0 };
        let horizon = Horizon::fit(&sizes_of(&errors), persistence, (rows, folds));
        let horizon = horizon.map(|(horizon, ahead)| {
            errors.iter_mut().zip(ahead).for_each(|(error, it)| *error /= horizon.factor(it));
            horizon
        });
        let sizes = Examples {
            points: with_predictions(
                &tested.points,
                &centres,
                horizon.as_ref().map(|it| it.column),
            ),
            layout: Arc::new(widened(&tested.layout)),
            targets: sizes_of(&errors).into(),
            ..tested.clone()
        };
        let mean: f64 = sizes.targets.iter().map(|size| size / sizes.rows() as f64).sum();
        // A calm fold among a few says little about the rows that resemble it.
        let floor = (MIN_SPREAD.max(persistence) * mean).max(f64::MIN_POSITIVE);
        let (model, (first, second)) = (additive::fit(SPEC, &sizes, context)?, halves(tested));
        let (is_signed, margin) =
            (rows.order.is_none(), 1.0 + MARGIN_PER_PERSISTENCE * persistence);
        for (train, test) in [(&first, &second), (&second, &first)] {
            let other =
                (!train.is_empty()).then(|| additive::fit(SPEC, &sizes.select(train), context));
            let other = other.transpose()?;
            let spreads =
                other.as_ref().unwrap_or(&model).predict(&sizes.points.select(test), &())?;
            for (&row, spread) in test.iter().zip(spreads) {
                errors[row] = (margin * errors[row] / spread.max(floor)).clamp(f64::MIN, f64::MAX);
            }
        }
        Ok((Self { model, floor, bounds, is_signed, horizon }, errors))
    }

    pub(super) fn validate(&self, layout: &Layout) -> Result<()> {
        let has_time = self.horizon.as_ref().is_none_or(|it| it.column < layout.numbers());
        ensure_valid(has_time, "held-out errors")?;
        self.model.validate(&widened(layout))
    }
}

impl Conformal {
    /// The scores between which a new row's lies for the share `coverage` of rows.
    fn ends(&self, coverage: f64, is_signed: bool) -> Result<[f64; 2]> {
        let sample =
            |form: fn(f64) -> f64| Sample::new(self.weighted().map(|it| (form(it.0), it.1)));
        let (sizes, tail) = (sample(f64::abs), (1.0 - coverage) / 2.0);
        if !is_signed || tail * sizes.rows() < MIN_TAIL_ROWS {
            return sizes.quantile(coverage).map(|size| [-size, size]);
        }
        let below = sample(|score| -score).quantile(1.0 - tail)?;
        let above = sample(|score| score).quantile(1.0 - tail)?;
        // An interval holds its prediction. What that adds at one end comes off the other.
        let passed = |side: f64| {
            self.weighted().filter(|it| side * it.0 < 0.0).map(|it| it.1).sum::<f64>()
                / sizes.rows()
        };
        Ok(match (below < 0.0, above < 0.0) {
            (true, _) => [0.0, sample(|score| score).quantile(coverage + passed(1.0))?],
            (_, true) => [-sample(|score| -score).quantile(coverage + passed(-1.0))?, 0.0],
            _ => [-below, above],
        })
    }

    /// The lower and the upper end for each prediction.
    pub fn intervals(
        &self,
        coverage: f64,
        points: &Points,
        outputs: &[f64],
        progress: &dyn Monitor,
    ) -> Result<Vec<[f64; 2]>> {
        let ends = self.ends(coverage, self.spread.as_ref().is_some_and(|it| it.is_signed))?;
        let Some(Spread { model, floor, bounds, horizon, .. }) = &self.spread else {
            return Ok(Vec::new());
        };
        let bounded = |value: f64| value.max(bounds[0]).min(bounds[1]);
        let centres = Vec::from_iter(outputs.iter().copied().map(bounded));
        let inputs = with_predictions(points, &centres, horizon.as_ref().map(|it| it.column));
        let z = Normal::standard().inverse_cdf(coverage.midpoint(1.0));
        let interval = |(row, spread): (usize, f64)| {
            let (factor, cut, swing) = horizon.as_ref().map_or((1.0, 0.0, 0.0), |it| {
                let ahead = it.ahead(points, row);
                (it.factor(ahead), it.cut_trend(ahead), z * it.swing * (ahead / it.reach).sqrt())
            });
            let [lower, upper] = ends.map(|end| centres[row] + end * factor * spread.max(*floor));
            [lower + cut.min(0.0) - swing, upper + cut.max(0.0) + swing].map(bounded)
        };
        Ok(model.predict(&inputs, progress)?.into_iter().enumerate().map(interval).collect())
    }
}
