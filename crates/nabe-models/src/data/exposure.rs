//! Counts with an exposure.
//!
//! A count y over an exposure e is learned as the rate y / e with the weight e. That has the Poisson
//! likelihood of the count with an offset of ln e, and suits every family that takes weights.

use nabe_core::features::{Feature, Field, as_numbers};
use nabe_core::table::{Cells, Column, Table};
use nabe_core::{Error, Result};

use super::{Examples, Redundancy, Roles, Target, Task};

impl Roles {
    /// The column of exposures, which a prediction needs beside the features.
    #[doc(hidden)]
    pub fn exposure_feature(&self) -> Option<Feature> {
        let column = Column::new(self.exposure.as_ref()?, Cells::Numbers(Vec::new()));
        Some(Field::new(&column, true).feature())
    }

    pub(super) fn check_exposure(&self) -> Result<()> {
        let fault = match self {
            Self { exposure: None, .. } => return Ok(()),
            Self { weight: Some(_), .. } => {
                "rows cannot have both a weight and an exposure; multiply the count and the exposure by the weight"
            }
            Self { task: Some(Task::Classification), .. }
            | Self { separator: Some(_), .. }
            | Self { unlabelled: true, .. } => "an exposure needs a target of counts",
            _ => return Ok(()),
        };
        Err(Error::Setting(fault.into()))
    }
}

impl Target {
    /// Names the quantity that is learned: the target, or its rate.
    pub fn quantity(&self) -> String {
        match &self.exposure {
            Some(exposure) => format!("{} per unit of {exposure}", self.name),
            None => self.name.clone(),
        }
    }

    /// Each row's exposure, if the target has one.
    pub fn exposures(&self, table: &Table) -> Result<Option<Vec<f64>>> {
        let Some(name) = &self.exposure else { return Ok(None) };
        let missing = |_| Error::MissingColumn { name: name.clone(), closest: None };
        let exposures = as_numbers(table.column(name).map_err(missing)?)?.into_owned();
        let Some(row) = exposures.iter().position(|it| !(it.is_finite() && *it >= 0.0)) else {
            return Ok(Some(exposures));
        };
        let (column, value, row) = (name.clone(), exposures[row], row + 1);
        Err(match value.is_nan() {
            true => Error::EmptyCell { column, row },
            false => Error::BadCount { column, row, value, rule: "an exposure is 0 or more" },
        })
    }

    /// Turns counts into rates, and multiplies the weights by the exposures.
    pub(super) fn to_rates(
        &self,
        table: &Table,
        counts: &mut [f64],
        weights: &mut Option<Vec<f64>>,
    ) -> Result<()> {
        let Some(exposures) = self.exposures(table)? else { return Ok(()) };
        require_counts(&self.name, counts, &Vec::from_iter(0..counts.len()))?;
        let weights = weights.get_or_insert_with(|| vec![1.0; counts.len()]);
        for (row, (count, exposure)) in counts.iter_mut().zip(exposures).enumerate() {
            if (*count / exposure).is_infinite() {
                let (column, rule) = (self.name.clone(), "the row has no exposure");
                return Err(Error::BadCount { column, row: row + 1, value: *count, rule });
            }
            *count /= if exposure > 0.0 { exposure } else { 1.0 };
            weights[row] *= exposure;
        }
        Ok(())
    }
}

pub(super) fn require_counts(column: &str, values: &[f64], origins: &[usize]) -> Result<()> {
    let Some(at) = values.iter().position(|&value| value < 0.0) else { return Ok(()) };
    let (column, row, value) = (column.to_owned(), origins[at] + 1, values[at]);
    Err(Error::BadCount { column, row, value, rule: "a count is 0 or more" })
}

impl Examples {
    /// Converts these rows of rates to unweighted rows of counts.
    pub fn as_counts(&self) -> Self {
        let counts = self.targets.iter().enumerate().map(|(row, rate)| rate * self.weight(row));
        let mean = self.totals()[0] / self.rows() as f64;
        let redundancy =
            self.redundancy.map(|it| Redundancy { evidence: it.evidence * mean, ..it });
        Self { targets: counts.collect(), weights: None, redundancy, ..self.clone() }
    }
}
