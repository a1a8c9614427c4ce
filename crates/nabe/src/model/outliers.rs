//! Scoring new rows against the training rows of an `outlier-factor` model.

use nabe_core::table::Table;
use nabe_models::families::outlier_factor::OutlierFactor;

use super::Model;
use crate::{Error, Outlier, Progress, Result};

impl Model {
    /// Ranks every row of the table by its outlier factor among the training rows, highest first.
    pub fn outliers(&self, table: &Table, progress: &dyn Progress) -> Result<Vec<Outlier>> {
        let Some(model) = self.estimator(&progress)?.downcast::<OutlierFactor>() else {
            return Err(Error::unsupported(
                self.spec(),
                "find outliers",
                "that takes outlier-factor",
            ));
        };
        let found = self.guarded(|| model.judge(&self.encode(table)?, None, &progress))?;
        let rows = (0..).zip(found).collect();
        Ok(Outlier::ranked(rows, (&self.state.encoder, &self.layout), &[]))
    }
}
