//! Prediction intervals, quantiles and prediction sets with a stated coverage.

use std::sync::OnceLock;

use nabe_core::features::Points;
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::table::Table;
use nabe_models::conformal::{Conformal, HeldOutErrors, Predicted};
use nabe_models::data::{Examples, Fold, Objective};
use nabe_models::families::knn::Knn;
use nabe_models::families::{Fitted, Params};
use nabe_models::family::{Estimator, FitContext, TrainingInfo};
use nabe_models::scoring::inner_folds;
use rayon::prelude::*;

use super::{Model, Predictions};
use crate::model::ModelState;
use crate::{Error, Progress, Result};

/// The errors that a model measures on its stored rows when they are first needed.
#[derive(Default)]
pub(super) struct DeferredErrors {
    usual: OnceLock<Conformal>,
    /// Each date column with its last training date and the errors on later rows.
    later: OnceLock<Vec<(usize, f64, OnceLock<Conformal>)>>,
}

impl Model {
    /// Runs [`predict`](Self::predict) and adds [`Predictions::intervals`] or
    /// [`Predictions::sets`]. They contain the true value for the fraction `coverage` of rows like
    /// the training rows.
    pub fn predict_covering(
        &self,
        table: &Table,
        coverage: f64,
        progress: &dyn Progress,
    ) -> Result<Predictions> {
        check_share("coverage", coverage)?;
        let cancel_only = &CancelOnly(&progress);
        self.check_coverable()?;
        let mut found = self.predict(table, progress)?;
        let (points, classes) = (self.encode(table)?, self.layout.classes);
        if classes == 0 {
            let ends =
                self.by_errors((&points, &found.outputs), 2, cancel_only, |errors, rows| {
                    errors.intervals(coverage, rows, cancel_only)
                })?;
            found.intervals = ends.as_chunks().0.to_vec();
            return self.intact(Ok(found));
        }
        let outputs = match self.estimator(cancel_only)?.downcast::<Knn>() {
            Some(knn) => knn.predict_graded(&points, cancel_only)?,
            None => found.outputs.clone(),
        };
        found.sets =
            self.by_errors((&points, &outputs), classes, cancel_only, |errors, rows| {
                errors.sets(coverage, rows.outputs, classes)
            })?;
        found.include_decisions();
        self.intact(Ok(found))
    }

    /// Predicts each row's quantiles of the target at these levels. They never cross. `predicted`
    /// holds this model's predictions for the table.
    pub fn quantiles(
        &self,
        table: &Table,
        predicted: &Predictions,
        levels: &[f64],
        progress: &dyn Progress,
    ) -> Result<Vec<f64>> {
        self.check_quantiles(levels)?;
        let (points, progress) = (self.encode_again(table, predicted)?, &CancelOnly(&progress));
        nabe_core::memory::require_per_row("the quantiles of", table.rows(), 16 * levels.len())?;
        self.intact(self.by_errors(
            (&points, &predicted.outputs),
            levels.len(),
            progress,
            |errors, rows| errors.quantiles(levels, rows, progress),
        ))
    }

    /// Fails unless the model can give [`quantiles`](Self::quantiles) at these levels.
    pub fn check_quantiles(&self, levels: &[f64]) -> Result<()> {
        if self.layout.classes > 0 {
            return Err(Error::Setting(
                "quantiles need amounts, and this model has classes".into(),
            ));
        } else if levels.is_empty() {
            return Err(Error::Setting("no quantile is named; give shares such as 0.9".into()));
        }
        levels.iter().try_for_each(|&level| check_share("a quantile", level))?;
        self.check_coverable()
    }

    /// Returns the `width` results that `answer` gives for each row from the errors that apply to
    /// it. A row that is later than the training rows is a forecast, with or without an order.
    fn by_errors<T: Copy + Default>(
        &self,
        (points, outputs): (&Points, &[f64]),
        width: usize,
        progress: &dyn Monitor,
        answer: impl Fn(&Conformal, Predicted) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let dates = self.last_dates();
        let later_in =
            |row: usize| dates.iter().position(|it| points.numbers.get(row, it.0) > it.1);
        let kinds = Vec::from_iter((0..points.rows()).map(later_in));
        let mut found = vec![T::default(); points.rows() * width];
        for kind in [None].into_iter().chain((0..dates.len()).map(Some)) {
            let rows = Vec::from_iter((0..kinds.len()).filter(|&row| kinds[row] == kind));
            if rows.is_empty() {
                continue;
            }
            let errors = self.errors(kind.map(|at| &dates[at]), progress)?;
            let stride = self.layout.outputs();
            let own =
                Vec::from_iter(rows.iter().map(|row| &outputs[row * stride..][..stride])).concat();
            let points = &points.select(&rows);
            let doubts = &match errors.takes_doubts() {
                true => {
                    self.guarded(|| {
                        self.estimator(progress)?.predict_with_doubts(points, progress)
                    })?
                    .1
                }
                false => Vec::new(),
            };
            let answers = answer(errors, Predicted { points, outputs: &own, doubts })?;
            for (row, answers) in rows.iter().zip(answers.chunks_exact(width)) {
                found[row * width..][..width].copy_from_slice(answers);
            }
        }
        Ok(found)
    }

    /// Returns the rows on which the model's errors can be measured.
    fn measurable_rows(&self) -> Option<&Examples> {
        let state = &self.state;
        let can_refit = state.learned.params().properties().has_coverage;
        let is_whole = !state.roles.unlabelled && state.stats.is_none();
        state.rows.as_ref().filter(|_| can_refit && is_whole)
    }

    fn check_coverable(&self) -> Result<()> {
        match (&self.state.errors, self.measurable_rows()) {
            (HeldOutErrors::Absent, _) => Err(Error::NoHeldOutErrors),
            (HeldOutErrors::Measured(_), _) | (_, Some(_)) => Ok(()),
            _ if self.state.learned.params() == Params::AUTO => Err(too_few_to_fold()),
            _ => {
                let reason = "that takes auto, additive, kriging, or knn on labelled columns";
                Err(Error::unsupported(self.spec(), "give intervals, quantiles or sets", reason))
            }
        }
    }

    /// Returns each date column's last training date and errors. The list is empty under a stated
    /// order, where all errors are measured on later rows.
    fn last_dates(&self) -> &[(usize, f64, OnceLock<Conformal>)] {
        self.deferred_errors.later.get_or_init(|| {
            let rows = self.measurable_rows().filter(|_| self.state.roles.order.is_none());
            let last = |rows: &Examples, column: usize| {
                let dates = (0..rows.rows()).map(|row| rows.points.numbers.get(row, column));
                (column, dates.fold(f64::NAN, f64::max), OnceLock::new())
            };
            let varied =
                self.layout.dates.iter().filter(|&&it| self.layout.number_weights[it] > 0.0);
            rows.map_or_else(Vec::new, |rows| varied.map(|&column| last(rows, column)).collect())
        })
    }

    /// The usual errors, or those on rows that are later in one date column.
    fn errors<'a>(
        &'a self,
        date: Option<&'a (usize, f64, OnceLock<Conformal>)>,
        progress: &dyn Monitor,
    ) -> Result<&'a Conformal> {
        let slot = date.map_or(&self.deferred_errors.usual, |date| &date.2);
        let rows = match (&self.state.errors, date, slot.get()) {
            (HeldOutErrors::Measured(found), None, _) | (.., Some(found)) => return Ok(found),
            _ => self.measurable_rows().ok_or(Error::NoHeldOutErrors)?,
        };
        let rows = date.map_or_else(|| rows.clone(), |date| rows.ordered_by(date.0));
        let context = FitContext::new(&self.objective, self.state.settings.seed, progress);
        let rows = Examples { redundancy: None, ..rows };
        let found = self.guarded(|| self.measure(&rows.with_twins(progress)?, context))?;
        Ok(slot.get_or_init(|| found))
    }

    fn measure(&self, rows: &Examples, context: FitContext) -> Result<Conformal> {
        let folds = inner_folds(rows, context.seed);
        if folds.is_empty() {
            return Err(too_few_to_fold());
        }
        rows.layout.require_outputs(3 * rows.rows())?;
        let of_fold = |fold: &Fold| {
            let train = rows.select(&fold.train);
            let estimator =
                self.refitted(&train, rows.rows(), context)?.built_on(&train, context)?;
            let test = rows.points.select(&fold.test);
            match rows.layout.classes {
                0 => estimator.predict_with_doubts(&test, context.progress),
                _ => Ok((estimator.predict_graded(&test, context.progress)?, Vec::new())),
            }
        };
        let found: Result<Vec<_>> = match rows.is_small() {
            true => folds.par_iter().map(of_fold).collect(),
            false => folds.iter().map(of_fold).collect(),
        };
        let (outputs, doubts): (Vec<_>, Vec<_>) = found?.into_iter().unzip();
        Conformal::fit((&outputs.concat(), &doubts.concat()), (rows, &folds), context)
    }

    /// Refits this model to a subset of its rows. Metrics and bins that have seen most of the rows
    /// would flatter it, so they are learned again. Those that updates have outgrown are kept,
    /// since new ones would flatter it too.
    fn refitted(&self, train: &Examples, rows: usize, context: FitContext) -> Result<Fitted> {
        let learned = &self.state.learned;
        if self.state.rows_tuned.is_some_and(|tuned| rows >= 2 * tuned) {
            let mut kept = learned.learn_more(train, context)?;
            return kept.refit(&mut None, train, context).map(|()| kept);
        }
        let fit = |member: &Fitted| member.params().fit(train, context);
        match learned {
            Fitted::Auto(auto, blend) => Ok(Fitted::Auto(*auto, blend.map(fit)?)),
            _ => fit(learned),
        }
    }
}

fn check_share(name: &str, share: f64) -> Result<()> {
    let fault = || format!("{name} is a share between 0 and 1, such as 0.9, not {share}");
    if share > 0.0 && share < 1.0 { Ok(()) } else { Err(Error::Setting(fault())) }
}

fn too_few_to_fold() -> Error {
    Error::TooFewToFold("its training rows".into())
}

/// Returns the held-out errors of a new model. `auto` has measured them already, and other models
/// defer that until they are needed.
pub(super) fn errors_at_training(learned: &mut Fitted) -> HeldOutErrors {
    let measured = match learned {
        Fitted::Auto(_, ensemble) => ensemble.conformal.take(),
        _ => None,
    };
    measured.map_or(HeldOutErrors::Deferred, HeldOutErrors::Measured)
}

impl ModelState {
    /// Marks the errors for measuring again, because the stored rows are about to change.
    pub(super) fn outdate_errors(&mut self) {
        let Some(rows) = &self.rows else { return };
        self.rows_tuned.get_or_insert(rows.rows());
        // Files of format 2 keep neither groups nor an order.
        let can_fold = self.roles.group.is_some() <= rows.groups.is_some()
            && self.roles.order.is_some() <= rows.order.is_some();
        if let HeldOutErrors::Measured(_) = self.errors {
            self.errors = if can_fold { HeldOutErrors::Deferred } else { HeldOutErrors::Absent };
        }
    }

    /// A model that keeps no rows cannot be tested later, so it is tested on the rows that it is
    /// about to learn.
    pub(super) fn test_before_learning(
        &mut self,
        new: &Examples,
        progress: &dyn Monitor,
    ) -> Result<()> {
        /// The same limit on tested rows as in training.
        const MAX_ROWS: usize = 5000;
        if self.rows.is_some()
            || !matches!(self.errors, HeldOutErrors::Measured(_))
            || new.rows() == 0
        {
            return Ok(());
        }
        let share = new.totals().iter().sum::<f64>() / self.totals.iter().sum::<f64>();
        let sample = new.sample(MAX_ROWS, self.settings.seed).with_twins(progress)?;
        let ratios =
            Objective::new(&self.settings, &self.target, &self.totals)?.prior_ratios(&self.totals);
        let training =
            TrainingInfo { prebuilt: &[], ..self.training_info(&new.layout, ratios.as_deref()) };
        let outputs = self.learned.build(training, progress)?.predict(&sample.points, progress)?;
        if let HeldOutErrors::Measured(errors) = &mut self.errors {
            errors.absorb(&outputs, &sample, share);
        }
        Ok(())
    }
}
