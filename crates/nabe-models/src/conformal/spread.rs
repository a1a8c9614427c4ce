//! The size of error to expect of each row.

use std::sync::Arc;

use nabe_core::Result;
use nabe_core::error::ensure_valid;
use nabe_core::features::{Layout, Points, Terms};
use nabe_core::hash::hash_pair;
use nabe_core::stats::{Ranks, dot};
use nabe_core::table::Matrix;
use rayon::prelude::*;

use super::horizon::persistence;
use super::{Doubt, Horizon, Predicted, Shape};
use crate::data::{Examples, Fold, Metric};
use crate::families::additive::{self, Additive};
use crate::family::FitContext;

/// The spread is fitted to errors that are cut at this multiple of their 98th percentile, so that
/// an extreme outlier cannot shape it.
const MAX_ERROR: f64 = 2.0;
/// The least spread, as a fraction of the mean error.
const MIN_SPREAD: f64 = 0.02;
/// Errors that persist through a fold are as few as the folds, so a quantile of them is widened by
/// this times their persistence. Student's t with four degrees of freedom asks for 0.3 at 90%, and
/// 0.6 also covers the choice of the model on the same folds (`benchmarks/promises.py`).
const MARGIN_PER_PERSISTENCE: f64 = 0.6;
/// With fewer independent rows than this, a [`Shape`] adds more noise than it removes.
const MIN_SHAPED_ROWS: f64 = 1000.0;
/// An extreme value is a bound where this fraction of the rows has it, and at least so many.
const MIN_PILE: (f64, usize) = (0.05, 10);

/// The size of error to expect, from a row's columns, its prediction and any doubts about that.
#[derive(Clone, Debug)]
pub struct Spread {
    pub model: Additive,
    /// The minimum predicted spread.
    pub floor: f64,
    /// The least and the largest value that the target can take.
    pub bounds: [f64; 2],
    /// Whether the scores keep their signs. A forecast's do not, since its bias need not last.
    pub is_signed: bool,
    pub horizon: Option<Horizon>,
    pub shape: Option<Shape>,
    /// The φ of counts, whose variance is μ + φμ². The model then predicts a multiple of its root.
    pub overdispersion: Option<f64>,
    pub takes_doubts: bool,
}

/// Returns the unit in which the error of this prediction is measured.
pub(super) fn unit(overdispersion: Option<f64>, mean: f64) -> f64 {
    overdispersion.map_or(1.0, |phi| (mean.max(0.0) * (1.0 + phi * mean)).sqrt())
}

/// The dense columns, with the prediction and any doubts as more numbers, and zeros in the `hidden`
/// column.
pub(super) fn with_predictions(
    Predicted { points, outputs, doubts }: Predicted,
    floor: f64,
    hidden: Option<usize>,
) -> Points {
    let own = points.numbers.width();
    let width = own + added_columns(!doubts.is_empty());
    let numbers = Matrix::filled(points.rows(), width, |first, block| {
        for (row, cells) in (first..).zip(block.chunks_exact_mut(width)) {
            (0..own).for_each(|column| cells[column] = points.numbers.get(row, column));
            hidden.inspect(|&column| cells[column] = 0.0);
            cells[own] = outputs[row];
            doubts.get(row).inspect(|it| cells[own + 1..].copy_from_slice(&it.inputs(floor)));
        }
    });
    Points { numbers, sparse: None, ..points.clone() }
}

fn added_columns(takes_doubts: bool) -> usize {
    if takes_doubts { 1 + Doubt::COUNT } else { 1 }
}

fn widened(layout: &Layout, takes_doubts: bool) -> Layout {
    let mut layout = Layout { terms: Terms::default(), has_sparse: false, ..layout.clone() };
    layout.monotone.clear();
    layout.number_weights.extend(vec![1.0; added_columns(takes_doubts)]);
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

/// Splits the rows into parts that share no related rows and no period. Returns, for each part that
/// has rows, the other rows and its own.
fn cross_fitting(tested: &Examples) -> Vec<(Vec<usize>, Vec<usize>)> {
    /// With two parts, the scores come from much worse models than the final one, and an interval
    /// holds about two points too many. A forecast keeps two, so that each is a long period.
    const PARTS: usize = 5;
    let periods = tested.order.as_ref().map(|order| Fold::periods(order, 2));
    let part_of = |row: usize| match (&periods, &tested.groups) {
        (Some(periods), _) => periods[row],
        (None, Some(groups)) => (hash_pair(0, groups[row].into()) % PARTS as u64) as usize,
        (None, None) => row % PARTS,
    };
    let split = |part| (0..tested.rows()).partition::<Vec<_>, _>(|&row| part_of(row) != part);
    (0..PARTS).map(split).filter(|split| !split.1.is_empty()).collect()
}

impl Spread {
    /// Fits the spread. Also returns each row's score, under a spread that was fitted to the other
    /// parts of the rows.
    pub(super) fn fit(
        (outputs, doubts): (&[f64], &[Doubt]),
        (rows, folds): (&Examples, &[Fold]),
        tested: &Examples,
        context: FitContext,
    ) -> Result<(Self, Vec<f64>)> {
        // A forecast's doubts grow with its distance in time, which the horizon already follows.
        let takes_doubts = rows.order.is_none() && doubts.iter().any(|it| *it != Doubt::default());
        let doubts = if takes_doubts { doubts } else { &[] };
        let is_poisson = context.objective.is_poisson();
        let for_means = context.objective.measuring(Metric::Rmse);
        let (context, bounds) = (FitContext { objective: &for_means, ..context }, bounds(rows));
        let centres = Vec::from_iter(outputs.iter().map(|it| it.max(bounds[0]).min(bounds[1])));
        let errors = tested.targets.iter().zip(&centres);
        let mut errors = Vec::from_iter(errors.map(|(a, b)| (a - b).clamp(f64::MIN, f64::MAX)));
        let overdispersion = is_poisson.then(|| {
            let excess: f64 = errors.iter().zip(&centres).map(|(it, mean)| it * it - mean).sum();
            (excess / dot(&centres, &centres)).max(0.0)
        });
        for (error, &centre) in errors.iter_mut().zip(&centres).filter(|_| is_poisson) {
            *error /= unit(overdispersion, centre).max(1e-9);
        }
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
        let sizes = sizes_of(&errors);
        let mean: f64 = sizes.iter().map(|size| size / sizes.len() as f64).sum();
        // A calm fold among a few says little about the rows that resemble it.
        let floor = (MIN_SPREAD.max(persistence) * mean).max(f64::MIN_POSITIVE);
        let predicted = Predicted { points: &tested.points, outputs: &centres, doubts };
        let sizes = Examples {
            points: with_predictions(predicted, floor, horizon.as_ref().map(|it| it.column)),
            layout: Arc::new(widened(&tested.layout, takes_doubts)),
            targets: sizes.iter().map(|size| size.max(MIN_SPREAD * mean)).collect(),
            ..tested.clone()
        };
        let (model, parts) = (additive::fit_sizes(&sizes, context)?, cross_fitting(tested));
        let (is_signed, margin) =
            (rows.order.is_none(), 1.0 + MARGIN_PER_PERSISTENCE * persistence);
        let tested_rows = || parts.iter().flat_map(|part| part.1.iter().copied());
        let spreads = |(train, test): &(Vec<usize>, Vec<usize>)| {
            let other =
                (!train.is_empty()).then(|| additive::fit_sizes(&sizes.select(train), context));
            other.transpose()?.as_ref().unwrap_or(&model).predict(&sizes.points.select(test), &())
        };
        let spreads = parts.par_iter().map(spreads).collect::<Result<Vec<_>>>()?;
        let mut units = vec![floor; errors.len()];
        for (row, spread) in tested_rows().zip(spreads.concat()) {
            units[row] = spread.max(floor);
            errors[row] = (margin * errors[row] / units[row]).clamp(f64::MIN, f64::MAX);
        }
        let (scaled, mut shape) = (Examples { targets: errors.clone().into(), ..sizes }, None);
        if is_signed && parts.len() > 1 && scaled.counts().iter().sum::<f64>() >= MIN_SHAPED_ROWS {
            (shape, errors) = Shape::cross_fit(&scaled, &units, &parts, context)?;
        }
        let spread =
            Self { model, floor, bounds, is_signed, horizon, shape, overdispersion, takes_doubts };
        Ok((spread, errors))
    }

    pub(super) fn validate(&self, layout: &Layout) -> Result<()> {
        let has_time = self.horizon.as_ref().is_none_or(|it| it.column < layout.numbers());
        ensure_valid(has_time, "held-out errors")?;
        let inputs = widened(layout, self.takes_doubts);
        self.shape.iter().try_for_each(|shape| shape.validate(&inputs))?;
        self.model.validate(&inputs)
    }
}
