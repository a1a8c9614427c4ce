//! `auto`: tune a few Bayes, additive, neighbour and kernel models on inner folds, blend their
//! out-of-fold predictions, and calibrate the result.
//!
//! The losses beside the constants are from `benchmarks/constants.py`, where 0.3% is noise.

mod calibration;
mod candidates;
mod curves;
mod ensemble;
mod family;
mod stacking;
mod stored;
mod threshold;
mod words;

pub use calibration::Calibration;
pub use ensemble::Ensemble;
pub use family::Auto;
pub(crate) use stacking::squared_error;

use ensemble::{Member, blend};
use nabe_core::Result;
use nabe_core::stats::{proportions, reweigh};

use crate::conformal::{Conformal, Doubt};
use crate::data::{Examples, Fold, Metric};
use crate::family::FitContext;
use crate::scoring::{MAX_TESTED, inner_folds};
use candidates::{Candidate, CandidateSpec};

/// From this many rows, kriging takes nearly all the time of a prediction. So a second one, which
/// doubles that time, must cut the squared error by this fraction.
const LARGE_ROWS: usize = 64_000;
const SECOND_KRIGING_GAIN: f64 = 0.02;

fn fit(examples: &Examples, context: FitContext) -> Result<Ensemble> {
    let folds = inner_folds(examples, context.seed);
    if folds.is_empty() || has_unique_labels(examples) {
        let members =
            vec![Member { weight: 1.0, learned: candidates::fallback(examples, context)? }];
        return Ok(Ensemble { members, ..Ensemble::default() });
    }
    let tested = examples.tamed().select(&Fold::tested(&folds));
    // Squared error is smooth, and it is what the blend minimises; the user's metric sets the
    // threshold. Only the absolute error asks for another prediction, the median.
    let is_median = context.objective.metric == Metric::Mae;
    let smooth = context.objective.measuring(match context.objective.classes {
        0 if is_median => Metric::Mae,
        0 if context.objective.is_poisson() => Metric::PoissonDeviance,
        0 => Metric::Rmse,
        _ => Metric::Brier,
    });
    let tuning = FitContext { objective: &smooth, ..context.with_time_fraction(0.7) };
    let candidates = candidates::all(examples, &folds, &tested, tuning)?;
    let outputs: Vec<&[f64]> = candidates.iter().map(|candidate| &candidate.outputs[..]).collect();
    let stack = match smooth.metric {
        Metric::Mae => stacking::weights_for_median,
        Metric::PoissonDeviance => stacking::weights_for_counts,
        _ => stacking::weights,
    };
    let mut weights = match smooth.metric {
        Metric::Mae | Metric::PoissonDeviance => stack(&outputs, &tested),
        _ => stacking::weights_near(&candidates::expected_weights(&candidates), &outputs, &tested),
    };
    let without = |dropped: usize| {
        let mut weights = stack(&[&outputs[..dropped], &outputs[dropped + 1..]].concat(), &tested);
        weights.insert(dropped, 0.0);
        weights
    };
    if candidates::keeps_rows_for_little(&candidates, &weights, &tested, context.progress)? {
        weights = without(outputs.len() - 1);
    }
    if let Some(fewer) = second_kriging(&candidates, &weights, examples).map(without) {
        let error = |weights| squared_error(&blend(&outputs, weights), &tested);
        if error(&fewer) <= (1.0 + SECOND_KRIGING_GAIN) * error(&weights) {
            weights = fewer;
        }
    }
    let mut blended = blend(&outputs, &weights);
    let stops_at_zero = piles_at_zero(examples);
    blended.iter_mut().filter(|_| stops_at_zero).for_each(|it| *it = it.max(0.0));
    let parts =
        candidates.iter().zip(&weights).map(|(it, &by)| (by, &it.outputs[..], &it.doubts[..]));
    let doubts = match context.objective.classes {
        0 => Doubt::of_blend(&Vec::from_iter(parts), &blended),
        _ => Vec::new(),
    };
    // Among more than two classes, calibrating the others could turn the positive one's trend.
    let most_classes = if examples.layout.monotone.is_empty() { usize::MAX } else { 2 };
    let calibration = (1..=most_classes)
        .contains(&context.objective.classes)
        .then(|| Calibration::fit(&blended, &tested, context.progress))
        .transpose()?;
    calibration.inspect(|calibration| calibration.apply(&mut blended, context.objective.classes));
    let (kept, weights): (Vec<_>, Vec<_>) =
        candidates.into_iter().zip(weights).filter(|(_, weight)| *weight > 0.0).unzip();
    let learned = Candidate::learn_all(kept, examples, context)?.into_iter().zip(weights);
    let mut members = Vec::from_iter(learned.map(|(learned, weight)| Member { weight, learned }));
    members.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let decision_weights = threshold::tune(&blended, &tested, context.objective);
    if let Some(ratios) = context.objective.prior_ratios(&examples.totals()) {
        reweigh(&mut blended, &ratios);
    }
    let measure = || Conformal::fit((&blended, &doubts), (examples, &folds), context);
    let conformal = (!context.is_trial).then(measure).transpose()?;
    Ok(Ensemble { members, calibration, decision_weights, stops_at_zero, conformal })
}

/// Whether the targets are amounts that cannot be negative, such as counts or claims.
fn piles_at_zero(examples: &Examples) -> bool {
    /// With fewer zeros than this fraction, 0 may only be where the rows happen to end. So may a
    /// single zero in a small table.
    const MIN_ZEROS: f64 = 0.05;
    let weights = proportions(&examples.counts());
    let zeros = weights.iter().zip(examples.targets.iter()).filter(|it| *it.1 == 0.0);
    examples.layout.classes == 0
        && examples.targets.iter().all(|&target| target >= 0.0)
        && zeros.map(|it| it.0).sum::<f64>() > MIN_ZEROS.max(1.5 / examples.rows() as f64)
}

/// Fails if the folds, or the candidates' predictions for them, would not fit in memory.
fn require_memory(examples: &Examples) -> Result<()> {
    // About eight candidates, each held twice while they are stacked, and the blend's own copies.
    const COPIES: usize = 20;
    let tested = if has_unique_labels(examples) { 0 } else { examples.rows().min(MAX_TESTED) };
    examples.require_copies(2).and_then(|()| examples.layout.require_outputs(COPIES * tested))
}

/// Whether most rows are alone in their class, as when the target is a column of names. No
/// held-out row could then be right, so there is nothing to tune by.
fn has_unique_labels(examples: &Examples) -> bool {
    let alone = || examples.by_class().iter().filter(|rows| rows.len() == 1).count();
    examples.layout.classes > 20 && 2 * alone() > examples.rows()
}

/// Returns the position of the lighter kriging, if a blend on a large table has two.
fn second_kriging(candidates: &[Candidate], weights: &[f64], examples: &Examples) -> Option<usize> {
    let is_kept = |&at: &usize| {
        weights[at] > 0.0 && matches!(candidates[at].spec, CandidateSpec::Kriging(..))
    };
    match Vec::from_iter((0..weights.len()).filter(is_kept))[..] {
        [a, b] if examples.rows() >= LARGE_ROWS => {
            Some(if weights[a] < weights[b] { a } else { b })
        }
        _ => None,
    }
}
