//! Every metric and the confusion matrix of one set of predictions.

use indexmap::IndexMap;
use nabe_core::stats::argmax;
use serde::{Serialize, Serializer};
use strum::VariantArray;

use super::{LabelScores, MetricAccumulator};
use crate::data::{Metric, Objective, Task};
use crate::inspection::{Count, count};

/// The scores of predictions against the true values.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The number of labelled rows.
    pub rows: usize,
    /// The task's metrics, except those that are undefined on these rows.
    pub metrics: IndexMap<Metric, f64>,
    /// The model's classes, and then any that only these rows have.
    pub classes: Vec<String>,
    /// The positive class of `f1` and `auc`, unless they are averaged over all classes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positive: Option<String>,
    /// The confusion matrix. Rows are true classes, and columns are predicted ones.
    #[serde(serialize_with = "counts")]
    pub confusion: Vec<Vec<f64>>,
    /// The scores of each class.
    pub per_class: Vec<ClassScores>,
    /// The mean prediction beside the mean true value.
    pub calibration: Calibration,
    /// The same scores for each value of a column, if those were asked for.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub groups: IndexMap<String, Self>,
    /// The coverage of the intervals or sets, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// The scores of a multi-label target. The other fields then count each pair of a row and a
    /// label as one case, with the classes 0 and 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multi_label: Option<LabelScores>,
}

/// The mean prediction beside the mean truth. For classes, both are about the positive class, or
/// else about the likeliest class of each row.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Calibration {
    /// The mean predicted probability or regression value.
    pub predicted: f64,
    /// The fraction of rows that have the class, or the mean true value.
    pub observed: f64,
}

/// The coverage and width of prediction intervals or sets.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The fraction of rows that the intervals or sets were meant to cover.
    pub stated: f64,
    /// The fraction of rows that they covered.
    pub held: f64,
    /// The mean width of an interval, or the mean number of classes in a set.
    pub mean_width: f64,
}

impl Coverage {
    /// Computes the coverage from the weighted sums of all rows, of covered rows, and of widths.
    #[doc(hidden)]
    pub fn new(stated: f64, [rows, held, widths]: [f64; 3]) -> Self {
        Self { stated, held: held / rows, mean_width: widths / rows }
    }
}

/// One class's scores. A score that no row defines is NaN, and `null` in JSON.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ClassScores {
    /// The class label.
    pub class: String,
    /// The total weight of the class's rows.
    #[serde(serialize_with = "count")]
    pub rows: f64,
    /// The fraction of the class's predictions that are correct.
    pub precision: f64,
    /// The fraction of the class's rows that are predicted correctly.
    pub recall: f64,
    /// The harmonic mean of precision and recall.
    pub f1: f64,
}

fn counts<S: Serializer>(
    matrix: &[Vec<f64>],
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer
        .collect_seq(matrix.iter().map(|row| row.iter().copied().map(Count).collect::<Vec<_>>()))
}

/// Running sums for an [`Evaluation`].
pub struct EvaluationAccumulator {
    sums: MetricAccumulator,
    confusion: Vec<Vec<f64>>,
    /// The weighted sums of rows, of predictions and of truths.
    means: [f64; 3],
    pub rows: usize,
}

impl EvaluationAccumulator {
    pub fn new(objective: &Objective) -> Self {
        let sums = MetricAccumulator::new(objective, true);
        Self { sums, confusion: Vec::new(), means: [0.0; 3], rows: 0 }
    }

    pub fn add(
        &mut self,
        objective: &Objective,
        output: &[f64],
        decided: usize,
        answer: f64,
        weight: f64,
    ) {
        self.sums.add(objective, output, decided, answer, weight);
        self.rows += 1;
        let class = objective.positive.unwrap_or_else(|| argmax(output));
        let truth =
            if objective.classes > 0 { f64::from(answer as usize == class) } else { answer };
        self.means
            .iter_mut()
            .zip([1.0, output[class], truth])
            .for_each(|(sum, it)| *sum += weight * it);
        if objective.classes > 0 {
            self.confusion.resize_with(self.sums.actual.len(), || vec![0.0; objective.classes]);
            self.confusion[answer as usize][decided] += weight;
        }
    }

    pub fn finish(mut self, objective: &Objective, classes: &[String]) -> Evaluation {
        let sums = &self.sums;
        let task = if objective.classes == 0 { Task::Regression } else { Task::Classification };
        let applies = |metric: &&Metric| {
            metric.task() == task && (**metric != Metric::Cost || objective.costs.is_some())
        };
        let metrics = Metric::VARIANTS
            .iter()
            .filter(applies)
            .map(|&metric| (metric, sums.score(metric, objective.positive)));
        let classes = classes[..sums.actual.len()].to_vec();
        let scores = |(at, class): (usize, &String)| ClassScores {
            class: class.clone(),
            rows: sums.actual[at],
            precision: sums.right[at] / sums.predicted[at],
            recall: sums.right[at] / sums.actual[at],
            f1: sums.f1(at),
        };
        self.confusion.iter_mut().for_each(|row| row.resize(classes.len(), 0.0));
        Evaluation {
            rows: self.rows,
            metrics: metrics.filter(|(_, score)| !score.is_nan()).collect(),
            positive: objective.positive.map(|class| classes[class].clone()),
            confusion: self.confusion,
            per_class: classes.iter().enumerate().map(scores).collect(),
            classes,
            calibration: Calibration {
                predicted: self.means[1] / self.means[0],
                observed: self.means[2] / self.means[0],
            },
            groups: IndexMap::new(),
            coverage: None,
            multi_label: None,
        }
    }
}
