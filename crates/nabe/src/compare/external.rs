//! Models from outside this crate, ranked in a comparison by the predictions that they made.

use nabe_core::features::TokenizerOptions;
use nabe_core::stats::reweigh;
use nabe_models::data::Objective;

use crate::validation::{HeldOut, Ranked, required_folds};
use crate::{Dataset, Error, Result, Settings, Spec};

/// Returns the training rows and the test rows of each fold that [`compare`](super::compare) uses,
/// as positions in the dataset. No row is tested twice.
pub fn splits(data: &Dataset, settings: &Settings) -> Result<Vec<(Vec<usize>, Vec<usize>)>> {
    data.require_two_classes()?;
    let (prepared, _) = data.prepare_for_folds(TokenizerOptions::default(), settings, &())?;
    let folds = required_folds(&prepared.examples, settings)?;
    Ok(folds.into_iter().map(|fold| (fold.train, fold.test)).collect())
}

/// The predictions of a model that the caller fitted, for
/// [`compare_external`](super::compare_external).
#[derive(Clone, Debug)]
pub struct External {
    name: String,
    outputs: Vec<f64>,
    decisions: Vec<usize>,
    seconds: f64,
}

impl External {
    /// Wraps a model's predictions. For every row of the test table, or else of the dataset,
    /// `outputs` has a probability for each class or one regression value, and `decisions` has a
    /// class or 0. A row of the dataset is predicted from the training rows of the one of
    /// [`splits`] that tests it, if any does.
    pub fn new(name: String, outputs: Vec<f64>, decisions: Vec<usize>, seconds: f64) -> Self {
        Self { name, outputs, decisions, seconds }
    }

    /// Scores the predictions on the same rows as `like`, with any priors and costs applied.
    pub(super) fn ranked(
        &self,
        like: &HeldOut,
        objective: &Objective,
        totals: &[f64],
    ) -> Result<Ranked> {
        let (width, rows) = (objective.classes.max(1), self.decisions.len());
        let is_complete = self.outputs.len() == rows * width
            && like.rows.iter().all(|&row| row < rows && self.decisions[row] < width);
        if !is_complete {
            return Err(Error::Shape(format!("{} does not predict every test row", self.name)));
        }
        let prior_factors = objective.prior_ratios(totals);
        let mut held_out = like.clone();
        let slots = held_out.outputs.chunks_exact_mut(width).zip(&mut held_out.decisions);
        for (&row, (output, decision)) in like.rows.iter().zip(slots) {
            output.copy_from_slice(&self.outputs[row * width..][..width]);
            if !output.iter().all(|value| value.is_finite()) {
                return Err(Error::Shape(format!("{} predicts NaN or infinity", self.name)));
            }
            prior_factors.iter().for_each(|factors| reweigh(output, factors));
            let decides_itself = prior_factors.is_none() && objective.costs.is_none();
            *decision =
                if decides_itself { self.decisions[row] } else { objective.rule().decide(output) };
        }
        let ranked =
            Ranked::new(Spec::external(&self.name), held_out.scored(objective), self.seconds);
        Ok(Ranked { baseline: false, external: true, ..ranked })
    }
}
