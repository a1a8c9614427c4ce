//! The scores of a multi-label target.

use serde::Serialize;

use super::{ClassScores, Evaluation, EvaluationAccumulator};
use crate::data::{Metric, Objective};

/// How the predicted sets of labels compare with the true ones.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LabelScores {
    /// The F1 of all labels' decisions together.
    pub micro_f1: f64,
    /// The mean of the labels' own F1 scores.
    pub macro_f1: f64,
    /// The fraction of the decisions that are wrong.
    pub hamming_loss: f64,
    /// The fraction of the rows whose labels are all right.
    pub subset_accuracy: f64,
    /// The scores of each label.
    pub per_label: Vec<ClassScores>,
}

/// One label's predictions, for the same rows as every other label's.
pub struct LabelPredictions<'a> {
    /// The probabilities of absence and of presence, row by row.
    pub outputs: &'a [f64],
    pub decisions: &'a [usize],
    pub targets: &'a [f64],
}

/// Scores the predictions of all labels. `objective` is that of one label's two classes.
pub fn evaluate_labels(
    labels: &[String],
    predicted: &[LabelPredictions],
    weights: &[f64],
    objective: &Objective,
) -> Evaluation {
    let classes = ["0", "1"].map(String::from);
    let (mut all, mut is_right) =
        (EvaluationAccumulator::new(objective), vec![true; weights.len()]);
    let of_label = |(label, it): (&String, &LabelPredictions)| {
        let mut own = EvaluationAccumulator::new(objective);
        for (row, output) in it.outputs.chunks_exact(2).enumerate() {
            for sums in [&mut own, &mut all] {
                sums.add(objective, output, it.decisions[row], it.targets[row], weights[row]);
            }
            is_right[row] &= it.decisions[row] as f64 == it.targets[row];
        }
        ClassScores { class: label.clone(), ..own.finish(objective, &classes).per_class.remove(1) }
    };
    let per_label = Vec::from_iter(labels.iter().zip(predicted).map(of_label));
    let defined = Vec::from_iter(per_label.iter().map(|it| it.f1).filter(|it| !it.is_nan()));
    let right: f64 = weights.iter().zip(is_right).map(|(weight, it)| weight * f64::from(it)).sum();
    let pooled = all.finish(objective, &classes);
    let scores = LabelScores {
        micro_f1: pooled.per_class[1].f1,
        macro_f1: defined.iter().sum::<f64>() / defined.len() as f64,
        hamming_loss: pooled.metrics.get(&Metric::Accuracy).map_or(f64::NAN, |it| 1.0 - it),
        subset_accuracy: right / weights.iter().sum::<f64>(),
        per_label,
    };
    Evaluation { rows: weights.len(), multi_label: Some(scores), ..pooled }
}
