//! What a fitted model can do.

use std::any::Any;

use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_core::stats::reweigh;
use nabe_core::table::Matrix;
use nabe_core::{Error, Result};

use super::{Prebuilt, TrainingInfo};
use crate::conformal::Doubt;
use crate::data::Examples;
use crate::explanation::Explanation;
use crate::families::knn::Knn;
use crate::inspection::{Inspection, Names};
use crate::sql;

/// One row whose prediction is to be explained.
pub struct Query<'a> {
    pub point: &'a Points,
    /// The estimator's prediction for the row.
    pub output: &'a [f64],
    /// The classes that evidence is for and against, or `None` for regression.
    pub versus: Option<[usize; 2]>,
    pub names: &'a Names<'a>,
    /// The training rows, if the model keeps them.
    pub rows: Option<&'a Examples>,
}

fn cannot<T>(action: &'static str, reason: &str) -> Result<T> {
    Err(Error::unsupported("this model", action, reason))
}

/// A model that is ready for queries. A family implements the methods that apply to it.
pub trait Estimator: Any + Send + Sync {
    /// Returns each row's class probabilities, or else one value.
    fn predict(&self, _points: &Points, _progress: &dyn Monitor) -> Result<Vec<f64>> {
        cannot("predict", "it only transforms or scores rows")
    }

    /// Returns the outputs that sets of classes are ranked by.
    fn predict_graded(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        self.predict(points, progress)
    }

    /// Returns each row's regression value, and its doubts if the model has any.
    fn predict_with_doubts(
        &self,
        points: &Points,
        progress: &dyn Monitor,
    ) -> Result<(Vec<f64>, Vec<Doubt>)> {
        Ok((self.predict(points, progress)?, Vec::new()))
    }

    /// Returns ln P(c) + ln p(row | c) for each class or component c of each row.
    fn log_joint(&self, _points: &Points, _progress: &dyn Monitor) -> Result<Vec<f64>> {
        cannot("give densities", "only the Bayes classifiers and mixtures have them")
    }

    /// Returns one number for each row, such as its log density or its outlier factor.
    fn score_rows(&self, _points: &Points, _progress: &dyn Monitor) -> Result<Vec<f64>> {
        cannot("score rows", "that takes a density or an outlier factor")
    }

    /// Returns new columns of numbers for each row.
    fn transform(&self, _points: &Points, _progress: &dyn Monitor) -> Result<Matrix> {
        cannot("transform rows", "it learns no projection")
    }

    /// Returns SQL for the regression value, or for each class's unnormalised log probability.
    fn sql(&self, _query: &mut sql::Query) -> Result<Vec<String>> {
        cannot("be exported", "it is not a sum over columns")
    }

    /// Writes what the model learned, for a person to read.
    fn describe(&self, _names: &Names, _into: &mut Inspection) {}

    /// Writes the reasons for a prediction.
    fn explain(&self, _query: &Query, _into: &mut Explanation) -> Result<()> {
        Ok(())
    }

    /// Returns the model's k-NN, which lists its nearest training rows.
    fn knn(&self) -> Option<&Knn> {
        None
    }

    /// Returns the precomputed parts that are saved. A table of words is made for this only if
    /// `with_words`.
    fn prebuilt(&self, _with_words: bool) -> Prebuilt {
        self.knn().map(Knn::prebuilt).unwrap_or_default()
    }

    /// Returns the fraction of the true neighbours that its search was measured to find.
    fn recall(&self) -> f64 {
        self.knn().map_or(1.0, |knn| knn.neighbor_index.recall())
    }
}

impl dyn Estimator {
    /// Returns the estimator as its own type, if that is `T`.
    pub fn downcast<T: Estimator>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}

/// A model that was fitted at the training rows' class frequencies.
pub struct WithPriors<T> {
    pub model: T,
    /// Each class's prior over its frequency.
    pub ratios: Option<Vec<f64>>,
}

impl<T> WithPriors<T> {
    pub fn new(model: T, training: TrainingInfo) -> Self {
        Self { model, ratios: training.prior_ratios.map(<[f64]>::to_vec) }
    }

    pub fn reweigh(&self, mut outputs: Vec<f64>) -> Vec<f64> {
        self.ratios.iter().for_each(|ratios| reweigh(&mut outputs, ratios));
        outputs
    }
}
