//! The exposures of the rows that a model of counts is asked about.

use nabe_core::stats::rounded_to;
use nabe_core::table::Table;

use super::Model;
use crate::{Code, Result, Warning};

/// The mean exposure may change by this factor. It is under 12, the change from years to months.
const MAX_RATIO: f64 = 10.0;
/// The mean of fewer exposures says little.
const MIN_ROWS: usize = 20;

impl Model {
    /// Returns each row's exposure, if the model predicts counts.
    pub(super) fn exposures(&self, table: &Table) -> Result<Option<Vec<f64>>> {
        self.state.roles.exposure.as_ref().map_or(Ok(None), |_| self.state.target.exposures(table))
    }

    /// Warns if the exposures seem to be in another unit than those of the training rows.
    pub(super) fn note_exposures(&self, exposures: &[f64]) -> Option<Warning> {
        let name = self.state.roles.exposure.as_deref()?;
        let mean = exposures.iter().sum::<f64>() / exposures.len() as f64;
        let trained = self.state.totals[0] / self.state.rows_read as f64;
        // Exposures of 1 ask for the rates.
        let is_stated = exposures.len() >= MIN_ROWS && exposures.iter().any(|&it| it != 1.0);
        (is_stated && (mean / trained).ln().abs() > MAX_RATIO.ln()).then(|| {
            let [mean, trained] = [mean, trained].map(|it| rounded_to(it, 3));
            let message = format!(
                "the mean of {name:?} is {mean}, and was {trained} in training; check its unit"
            );
            Warning::about(name, Code::Drift, message)
        })
    }
}
