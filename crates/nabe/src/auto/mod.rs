//! `auto`: tune a few neighbour and Bayes models on inner folds, blend their out-of-fold
//! predictions, and calibrate the result.

mod candidates;
mod stacking;
mod threshold;
mod words;

use crate::data::Examples;
use crate::eval::sampled_folds;
use crate::models::FitContext;
use crate::models::ensemble::{Calibration, Ensemble, Member, blend};
use crate::{Metric, Result};

/// Larger tables are tuned on a sample of this size.
const MAX_ROWS: usize = 8000;
const FOLDS: usize = 5;

pub(crate) fn fit(examples: &Examples, context: FitContext) -> Result<Ensemble> {
    let folds = sampled_folds(
        examples,
        MAX_ROWS,
        if examples.is_small() { FOLDS } else { 2 },
        context.seed,
    );
    if folds.is_empty() || has_unique_labels(examples) {
        let members =
            vec![Member { weight: 1.0, learned: candidates::fallback(examples, context)? }];
        return Ok(Ensemble { members, calibration: None, decision_weights: None });
    }
    let tested =
        examples.select(&folds.iter().flat_map(|fold| &fold.test).copied().collect::<Vec<_>>());
    // Squared error is smooth, and it is what the blend minimises; the user's metric sets the
    // threshold.
    let smooth = context.objective.measuring(if context.objective.classes > 0 {
        Metric::Brier
    } else {
        Metric::Rmse
    });
    let candidates = candidates::all(
        examples,
        &folds,
        &tested,
        FitContext { objective: &smooth, ..context.with_time_fraction(0.7) },
    )?;
    let outputs: Vec<&[f64]> = candidates.iter().map(|candidate| &candidate.outputs[..]).collect();
    let weights = stacking::weights(&outputs, &tested);
    let mut blended = blend(&outputs, &weights);
    let calibration = (context.objective.classes > 0)
        .then(|| Calibration::fit(&blended, &tested, context.progress))
        .transpose()?;
    calibration.inspect(|calibration| calibration.apply(&mut blended, context.objective.classes));
    let kept = candidates.into_iter().zip(weights).filter(|(_, weight)| *weight > 0.0);
    let mut members = kept
        .map(|(candidate, weight)| {
            Ok(Member { weight, learned: candidate.learn(examples, context)? })
        })
        .collect::<Result<Vec<_>>>()?;
    members.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    Ok(Ensemble {
        members,
        calibration,
        decision_weights: threshold::tune(&blended, &tested, context.objective),
    })
}

/// Whether most rows are alone in their class, as when the target is a column of names. No
/// held-out row could then be right, so there is nothing to tune by.
fn has_unique_labels(examples: &Examples) -> bool {
    let alone = || examples.by_class().iter().filter(|rows| rows.len() == 1).count();
    examples.layout.classes > 20 && 2 * alone() > examples.rows()
}
