//! Predictions with an interval or a set that holds the truth for a stated share of rows.

use super::{Model, Predictions};
use crate::data::Examples;
use crate::eval::inner_folds;
use crate::metric::Input;
use crate::models::conformal::{Conformal, HeldOutErrors};
use crate::models::{FitContext, LearnedParams, State};
use crate::monitor::CancelOnly;
use crate::spec::Family;
use crate::table::Table;
use crate::validation::out_of_fold;
use crate::{Error, Progress, Result};

impl Model {
    /// As [`predict`](Self::predict), with [`Predictions::intervals`] or [`Predictions::sets`] that
    /// hold the truth for the share `coverage` of rows like the training rows.
    pub fn predict_covering(
        &self,
        table: &Table,
        coverage: f64,
        progress: &dyn Progress,
    ) -> Result<Predictions> {
        if !(coverage > 0.0 && coverage < 1.0) {
            let fault = format!("coverage is a share between 0 and 1, such as 0.9, not {coverage}");
            return Err(Error::Setting(fault));
        }
        let conformal = self.conformal(progress)?;
        let threshold = conformal.threshold(coverage)?;
        let mut found = self.predict(table, progress)?;
        if self.classes().is_empty() {
            let points = self.state.encoder.encode(table, &mut Vec::new())?;
            found.intervals =
                conformal.intervals(threshold, &points, &found.outputs, &CancelOnly(&progress))?;
        } else {
            found.sets = Conformal::sets(threshold, &found.outputs, &found.classes);
        }
        Ok(found)
    }

    fn conformal(&self, progress: &dyn Progress) -> Result<&Conformal> {
        let (state, cancel_only) = (&self.state, CancelOnly(&progress));
        let rows = state.rows.as_ref().filter(|_| can_measure(&state.learned));
        let rows = match (&state.errors, rows, self.deferred_errors.get()) {
            (HeldOutErrors::Measured(found), ..) | (.., Some(found)) => return Ok(found),
            (HeldOutErrors::Absent, ..) => return Err(Error::NoHeldOutErrors),
            (_, Some(rows), _) if !state.roles.unlabelled && state.stats.is_none() => rows,
            _ if state.learned.family == Family::Auto => {
                return Err(Error::TooFewToFold("its training rows".into()));
            }
            _ => {
                let reason = "that takes auto, additive, kriging, or knn on labelled columns";
                return Err(Error::unsupported(self.spec(), "give intervals or sets", reason));
            }
        };
        let context = FitContext::new(&self.objective, state.settings.seed, &cancel_only);
        let found = measure(state.learned.family, rows, context)?;
        Ok(self.deferred_errors.get_or_init(|| found))
    }
}

/// Whether it can be fitted again to a part of its stored rows.
fn can_measure(learned: &LearnedParams) -> bool {
    match learned.family {
        Family::Knn(spec) => spec.input() != Input::Distances,
        Family::Additive(_) | Family::Kriging(_) => true,
        Family::Bayes(spec) => spec.keeps_rows(),
        Family::Baseline(_) | Family::Auto => false,
    }
}

/// `auto` has measured its errors already. Others wait until they are needed, unless the folds
/// depend on groups or an order, which a model does not keep.
pub(super) fn errors_at_training(
    learned: &mut LearnedParams,
    rows: &Examples,
    context: FitContext,
) -> Result<HeldOutErrors> {
    if let State::Ensemble(ensemble) = &mut learned.state {
        return Ok(ensemble
            .conformal
            .take()
            .map_or(HeldOutErrors::Deferred, HeldOutErrors::Measured));
    }
    if !can_measure(learned) || (rows.groups.is_none() && rows.order.is_none()) {
        return Ok(HeldOutErrors::Deferred);
    }
    match measure(learned.family, rows, context) {
        // With no scores, any coverage is refused for lack of rows.
        Err(Error::TooFewToFold(_) | Error::TooFewRows { .. }) => {
            Ok(HeldOutErrors::Measured(Conformal::default()))
        }
        found => found.map(HeldOutErrors::Measured),
    }
}

fn measure(family: Family, rows: &Examples, context: FitContext) -> Result<Conformal> {
    let folds = inner_folds(rows, context.seed);
    if folds.is_empty() {
        return Err(Error::TooFewToFold("its training rows".into()));
    }
    let held_out = out_of_fold(family, rows, &folds, context, &())?;
    Conformal::fit(&held_out.outputs, &rows.select(&held_out.rows), context)
}
