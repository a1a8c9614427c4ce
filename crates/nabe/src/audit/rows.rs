//! Findings about rows: duplicates and class sizes.

use std::collections::HashMap;

use rayon::prelude::*;

use super::cell;
use crate::advice::{Advice, OptionName};
use crate::data::Examples;
use crate::hash::hash_pair;
use crate::stats::{is_imbalanced, proportions};
use crate::table::Kind;
use crate::{Dataset, Metric, Warning};

/// Few columns with few values give duplicates by chance. So duplicates are reported only beyond
/// what independent columns would give, and beyond `min_fraction` of the rows.
pub(super) fn duplicates(
    data: &Dataset,
    examples: &Examples,
    min_fraction: f64,
) -> Option<Warning> {
    let rows = examples.rows();
    let fingerprints: Vec<u64> = (0..rows)
        .into_par_iter()
        .map(|row| examples.cells(row).into_iter().fold(0, hash_pair))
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
    if (repeats as f64) < min_fraction * rows as f64
        || !examples.layout.has_sparse && repeats <= 2 * repeats_by_chance(examples)
    {
        return None;
    }
    let disagree = if conflicts > 0 {
        format!(", {conflicts} of them with another answer")
    } else {
        String::new()
    };
    let advice = Advice::new(format!(
        "{repeats} of {rows} rows repeat an earlier row (row {later} repeats row {earlier}){disagree}; \
         copies flatter a score, so remove them"
    ));
    // Duplicates have the same text, and a text column stays a feature when it defines the groups.
    let text = data.features().into_iter().find(|feature| feature.kind == Kind::Text);
    let advice = match text.filter(|_| data.roles().group.is_none()) {
        Some(text) => {
            advice.text(", or keep them in one fold with ").option(OptionName::Group, text.name)
        }
        None => advice,
    };
    Some(Warning::advising(None, "duplicates", advice))
}

/// The number of duplicates after each column is rotated by a different offset, which makes the
/// columns independent.
fn repeats_by_chance(examples: &Examples) -> usize {
    let rows = examples.rows();
    let rotated = |row: usize, column: usize| {
        cell(examples, (row + hash_pair(0, column as u64) as usize % rows) % rows, column).to_bits()
    };
    let fingerprint = |row| {
        (0..examples.layout.dense_columns()).map(|column| rotated(row, column)).fold(0, hash_pair)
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
    check_imbalance: bool,
) -> Vec<Warning> {
    const MIN_ROWS: usize = 50;
    let mut warnings = Vec::new();
    let sizes: Vec<usize> = examples.by_class().iter().map(Vec::len).collect();
    let tiny = data
        .classes()
        .iter()
        .zip(&sizes)
        .filter(|(_, size)| (1..folds).contains(*size))
        .min_by_key(|class| class.1);
    if data.rows() < MIN_ROWS {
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
    let frequencies = proportions(&examples.totals());
    let present = data.classes().iter().zip(&frequencies).filter(|class| *class.1 > 0.0);
    let rarest = present
        .min_by(|a, b| a.1.total_cmp(b.1))
        .filter(|_| check_imbalance && is_imbalanced(&frequencies));
    warnings.extend(rarest.map(|(name, frequency)| {
        let advice = Advice::new(format!(
            "class {name:?} has only {:.1}% of the rows, so accuracy hides how it fares; try ",
            100.0 * frequency
        ));
        let advice = advice
            .option(OptionName::Metric, Metric::BalancedAccuracy)
            .text(" (or f1 or auc), or state what each mistake costs with ")
            .name(OptionName::Cost);
        Warning::advising(Some(data.target()), "imbalance", advice)
    }));
    warnings
}
