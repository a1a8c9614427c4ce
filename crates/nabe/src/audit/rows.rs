//! Findings about rows: repeats, class sizes and doubtful labels.

use std::collections::HashMap;

use rayon::prelude::*;
use serde::Serialize;

use super::cell;
use crate::data::Examples;
use crate::job::scramble;
use crate::stats::{argmax, shares};
use crate::{Dataset, HeldOut, Warning};

/// A row whose label disagrees with what the other rows predict for it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Suspect {
    /// Its number in the data, from 1.
    pub row: usize,
    /// Its name, where rows have names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The label that it has.
    pub label: String,
    /// The label that it looks like.
    pub likely: String,
    /// The probability of the label that it has, from a model that never saw it.
    pub probability: f64,
}

/// Few columns with few values repeat by nature, so repeats count only beyond what independent
/// columns would give, and beyond the share `least` of the rows.
pub(super) fn duplicates(examples: &Examples, least: f64) -> Option<Warning> {
    let rows = examples.rows();
    let fingerprints: Vec<u64> = (0..rows)
        .into_par_iter()
        .map(|row| examples.cells(row).into_iter().fold(0, scramble))
        .collect();
    let (mut first, mut repeats, mut conflicts, mut example) = (HashMap::new(), 0, 0, None);
    for (row, fingerprint) in fingerprints.into_iter().enumerate() {
        let earlier = *first.entry(fingerprint).or_insert(row);
        if earlier != row {
            repeats += 1;
            conflicts += usize::from(examples.answers[earlier] != examples.answers[row]);
            example.get_or_insert((examples.origins[earlier] + 1, examples.origins[row] + 1));
        }
    }
    let (earlier, later) = example?;
    if (repeats as f64) < least * rows as f64
        || !examples.layout.has_sparse && repeats <= 2 * repeats_by_chance(examples)
    {
        return None;
    }
    let disagree = if conflicts > 0 {
        format!(", {conflicts} of them with another answer")
    } else {
        String::new()
    };
    let message = format!(
        "{repeats} of {rows} rows repeat an earlier row (row {later} repeats row {earlier}){disagree}; \
         copies flatter a score, so remove them or keep them in one fold with --group"
    );
    Some(Warning::new("duplicates", message))
}

/// The repeats after each column is turned by its own amount, which parts it from the others.
fn repeats_by_chance(examples: &Examples) -> usize {
    let rows = examples.rows();
    let turned = |row: usize, column: usize| {
        cell(examples, (row + scramble(0, column as u64) as usize % rows) % rows, column).to_bits()
    };
    let fingerprint = |row| {
        (0..examples.layout.dense_columns()).map(|column| turned(row, column)).fold(0, scramble)
    };
    let mut fingerprints: Vec<u64> = (0..rows).into_par_iter().map(fingerprint).collect();
    fingerprints.sort_unstable();
    fingerprints.dedup();
    rows - fingerprints.len()
}

pub(super) fn class_sizes(
    data: &Dataset,
    examples: &Examples,
    folds: usize,
    mind_imbalance: bool,
) -> Vec<Warning> {
    const FEWEST_ROWS: usize = 50;
    const IMBALANCE: f64 = 5.0;
    let mut warnings = Vec::new();
    let sizes: Vec<usize> = examples.by_class().iter().map(Vec::len).collect();
    let tiny = data
        .classes()
        .iter()
        .zip(&sizes)
        .filter(|(_, size)| (1..folds).contains(*size))
        .min_by_key(|class| class.1);
    if data.rows() < FEWEST_ROWS {
        warnings.push(Warning::new(
            "small-sample",
            format!("with {} rows every score is rough; more rows would firm them up", data.rows()),
        ));
    } else if let Some((name, size)) = tiny {
        let message = format!(
            "class {name:?} is in only {size} of the rows, too few for {folds} folds; merge rare classes or collect more"
        );
        warnings.push(Warning::new("small-sample", message));
    }
    let shares = shares(&examples.totals());
    let present = data.classes().iter().zip(&shares).filter(|class| *class.1 > 0.0);
    let rarest = present
        .min_by(|a, b| a.1.total_cmp(b.1))
        .filter(|rarest| mind_imbalance && shares[argmax(&shares)] >= IMBALANCE * rarest.1);
    warnings.extend(rarest.map(|(name, share)| {
        let message = format!(
            "class {name:?} has only {:.1}% of the rows, so accuracy hides how it fares; try --metric balanced-accuracy, f1 or auc, or give --cost",
            100.0 * share
        );
        Warning::about(data.target(), "imbalance", message)
    }));
    warnings
}

/// Overlapping classes give a few surprising labels by nature, and calibrated probabilities say
/// how many. Only a clear excess, or classes that barely overlap, earns a warning.
pub(super) fn suspects(
    data: &Dataset,
    held_out: &HeldOut,
    warnings: &mut Vec<Warning>,
) -> Vec<Suspect> {
    const MOST: usize = 100;
    const DOUBTFUL: f64 = 0.1;
    const GLARING: f64 = 0.02;
    let (classes, labelled) = (data.classes(), &data.labelled);
    let suspect = |((&row, &answer), output): ((&usize, &f64), &[f64])| {
        let (likely, probability, origin) =
            (argmax(output), output[answer as usize], labelled.origins[row]);
        (probability < DOUBTFUL && output[likely] > 0.5).then(|| Suspect {
            row: origin + 1,
            id: labelled.names.get(origin).cloned(),
            label: classes[answer as usize].clone(),
            likely: classes[likely].clone(),
            probability,
        })
    };
    let tested = held_out
        .rows
        .iter()
        .zip(&held_out.answers)
        .zip(held_out.outputs.chunks_exact(classes.len()));
    let mut found: Vec<Suspect> = tested.filter_map(suspect).collect();
    found.sort_by(|a, b| a.probability.total_cmp(&b.probability).then(a.row.cmp(&b.row)));
    let glaring = found.iter().filter(|suspect| suspect.probability < GLARING).count();
    let mistakes = held_out
        .decisions
        .iter()
        .zip(&held_out.answers)
        .filter(|(decided, answer)| **decided as f64 != **answer)
        .count();
    if glaring > 0 && 4 * glaring > mistakes {
        let message = format!(
            "{glaring} of the labels contradict the rows around them, first in row {}; check the suspects against their source",
            found[0].row
        );
        warnings.push(Warning::about(data.target(), "doubtful", message));
    }
    found.truncate(MOST);
    found
}
