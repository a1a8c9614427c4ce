//! Choices that apply to any model.

use std::sync::Arc;
use std::time::Duration;

use nabe_core::Result;
use nabe_core::features::{Encoder, Layout};
use nabe_core::table::Arrays;
use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Direction, Metric, Target, Task};

/// Settings that say what to aim for and how to measure it. Start from `Settings::default()`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The metric by which models are tuned and ranked. The default is accuracy for classification,
    /// RMSE for regression, and the Poisson deviance for counts with an exposure.
    pub metric: Option<Metric>,
    /// The positive class for `f1` and `auc`. With two classes, the default is the rarer.
    pub positive: Option<String>,
    /// Class priors. Classes that are not named share the rest by their rows.
    pub priors: Vec<(String, f64)>,
    /// Each entry is a true class, a predicted class and the cost of that outcome.
    pub costs: Vec<(String, String, f64)>,
    /// Multipliers of a column's differences in every distance, after scaling. One position of a
    /// vector column is named as in `x[1]`.
    pub column_weights: Vec<(String, f64)>,
    /// Columns with which the predicted value, or the probability of the positive class, may only
    /// rise or only fall. `additive`, `kriging` and `auto` honour them, and other models are
    /// refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub monotone: Vec<(String, Direction)>,
    /// The inverse covariance of the numeric columns for the Mahalanobis distance, in row-major
    /// order. If it is empty, that of the training rows is used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub precision: Vec<f64>,
    /// The number of cross-validation folds.
    pub folds: usize,
    /// The seed of every random draw.
    pub seed: u64,
    /// The time after which tuning stops with the best settings so far.
    #[serde(skip)]
    pub time_limit: Option<Duration>,
    /// A note that is saved with the model and has no effect on it. Python records here which
    /// estimator class to load.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Settings that are arrays, such as a mixture's start. Each family names those that it reads.
    #[serde(skip)]
    pub arrays: Arrays,
}

impl Settings {
    /// Sets the metric to tune for and rank by.
    #[must_use]
    pub fn with_metric(self, metric: Metric) -> Self {
        Self { metric: Some(metric), ..self }
    }

    /// Sets the random seed.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the prior probability of a class.
    #[must_use]
    pub fn with_prior(mut self, class: impl ToString, prior: f64) -> Self {
        self.priors.push((class.to_string(), prior));
        self
    }

    /// Constrains predictions to move only in this direction as the column rises.
    #[must_use]
    pub fn with_monotone(mut self, column: impl ToString, direction: Direction) -> Self {
        self.monotone.push((column.to_string(), direction));
        self
    }

    /// Returns the metric that is stated, or else the target's default.
    #[doc(hidden)]
    pub fn metric_for(&self, target: &Target) -> Metric {
        self.metric.unwrap_or(match target.task {
            Task::Classification => Metric::Accuracy,
            Task::Regression if target.exposure.is_some() => Metric::PoissonDeviance,
            Task::Regression => Metric::Rmse,
        })
    }

    /// Returns a copy without the weights and constraints of columns that
    /// [`Dataset::with_features`] dropped.
    pub fn for_columns(&self, data: &Dataset) -> Self {
        let mut settings = self.clone();
        settings.column_weights.retain(|(name, _)| data.table().column(name).is_ok());
        settings.monotone.retain(|(name, _)| data.table().column(name).is_ok());
        settings
    }

    /// Returns what an estimator needs to know about this encoder's columns.
    #[doc(hidden)]
    pub fn layout(&self, encoder: &Encoder, target: &Target) -> Result<Arc<Layout>> {
        let layout =
            Layout::new(encoder, target.classes.len(), &self.column_weights, &self.precision)?;
        let monotone = super::monotone::resolve(&self.monotone, encoder, &layout)?;
        let has_exposure = target.exposure.is_some();
        Ok(Layout { stated: self.arrays.clone(), monotone, has_exposure, ..layout }.into())
    }

    /// Returns a copy without the weights and constraints of the group column.
    #[doc(hidden)]
    pub fn for_features(&self, data: &Dataset) -> Self {
        let mut settings = self.clone();
        settings.column_weights.retain(|(name, _)| data.roles().group.as_ref() != Some(name));
        settings.monotone.retain(|(name, _)| data.roles().group.as_ref() != Some(name));
        settings
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            metric: None,
            positive: None,
            priors: Vec::new(),
            costs: Vec::new(),
            column_weights: Vec::new(),
            monotone: Vec::new(),
            precision: Vec::new(),
            folds: 5,
            seed: 0,
            time_limit: None,
            note: None,
            arrays: Arrays::default(),
        }
    }
}
