//! Rows whose labels may be wrong.

use nabe_core::stats::argmax;
use serde::Serialize;

use crate::{Code, Dataset, HeldOut, Warning};

/// A row whose label disagrees with what the other rows predict for it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Suspect {
    /// The row's position among the rows that were read, from 0. JSON has it as `row`, from 1.
    #[serde(rename = "row", serialize_with = "crate::explanation::from_one")]
    pub index: usize,
    /// The row's name, if rows have names. JSON has it as `name`.
    #[serde(rename = "name", skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The row's given label.
    pub label: String,
    /// The most probable label for the row.
    pub likely: String,
    /// The probability of the given label, from a model that never saw the row.
    pub probability: f64,
}

/// Finds rows whose labels may be wrong. Overlapping classes give a few surprising labels by
/// chance, and calibrated probabilities say how many. Only a clear excess, or classes that barely
/// overlap, earns a warning.
pub(super) fn find(
    data: &Dataset,
    held_out: &HeldOut,
    priors: &[f64],
    warnings: &mut Vec<Warning>,
) -> Vec<Suspect> {
    const MAX_SUSPECTS: usize = 100;
    const DOUBTFUL: f64 = 0.1;
    const FRACTION_OF_MEDIAN: f64 = 0.03;
    const VERY_DOUBTFUL: f64 = 0.02;
    let (classes, labelled) = (data.classes(), &data.labelled);
    let medians = median_probabilities(held_out, classes.len());
    // A rare label is improbable even where it is right. So its likelihood must be low as well, or
    // its probability far below that of the other rows with that label.
    let is_contradicted = |class: usize, output: &[f64]| {
        let likelihood = |class: usize| output[class] / priors[class].max(f64::MIN_POSITIVE);
        likelihood(class) < DOUBTFUL * (0..output.len()).map(likelihood).sum::<f64>()
            || output[class] < FRACTION_OF_MEDIAN * medians[class]
    };
    let suspect = |((&row, &answer), output): ((&usize, &f64), &[f64])| {
        let (likely, probability, origin) =
            (argmax(output), output[answer as usize], labelled.origins[row]);
        let is_unlikely = probability < DOUBTFUL && output[likely] > 0.5;
        (is_unlikely && is_contradicted(answer as usize, output)).then(|| Suspect {
            index: origin,
            id: labelled.names.get(origin).cloned(),
            label: classes[answer as usize].clone(),
            likely: classes[likely].clone(),
            probability,
        })
    };
    let outputs = held_out.outputs.chunks_exact(classes.len());
    let tested = held_out.rows.iter().zip(&held_out.targets).zip(outputs);
    let mut found: Vec<Suspect> = tested.filter_map(suspect).collect();
    found.sort_by(|a, b| a.probability.total_cmp(&b.probability).then(a.index.cmp(&b.index)));
    let very_doubtful = found.iter().filter(|suspect| suspect.probability < VERY_DOUBTFUL).count();
    let decided = held_out.decisions.iter().zip(&held_out.targets);
    let mistakes = decided.filter(|(class, target)| **class as f64 != **target).count();
    if very_doubtful > 0 && 4 * very_doubtful > mistakes {
        let message = format!(
            "{very_doubtful} of the labels contradict the rows around them, first in row {}; check the suspects against their source",
            found[0].index + 1
        );
        warnings.push(Warning::about(data.target(), Code::Doubtful, message));
    }
    found.truncate(MAX_SUSPECTS);
    found
}

/// Returns each class's median predicted probability among its own rows.
fn median_probabilities(held_out: &HeldOut, classes: usize) -> Vec<f64> {
    let mut by_class = vec![Vec::new(); classes];
    for (&answer, output) in held_out.targets.iter().zip(held_out.outputs.chunks_exact(classes)) {
        by_class[answer as usize].push(output[answer as usize]);
    }
    let median = |mut values: Vec<f64>| {
        values.sort_unstable_by(f64::total_cmp);
        values.get(values.len() / 2).copied().unwrap_or(0.0)
    };
    by_class.into_iter().map(median).collect()
}
