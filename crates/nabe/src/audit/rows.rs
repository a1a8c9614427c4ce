//! Findings about rows: duplicates and class sizes.

use std::collections::HashMap;

use nabe_core::advice::{Advice, OptionName};
use nabe_core::stats::{is_imbalanced, proportions};
use nabe_models::data::{Examples, Partition, Twins};

use crate::{Code, Dataset, Metric, Warning};

const MAX_NAMED: usize = 10;

/// Warns of duplicates and near-duplicates, where they are at least `min_fraction` of the rows.
pub(super) fn duplicates(
    (data, examples): (&Dataset, &Examples),
    twins: &Twins,
    min_fraction: f64,
) -> Vec<Warning> {
    let rows = examples.rows();
    let kinds = [(Some(&twins.copies), "repeat"), (twins.near.as_ref(), "nearly repeat")];
    let warn = |(sets, verb): (Option<&Partition>, &str)| {
        let (firsts, repeats) = (sets?.clone().labels(), rows - sets?.sets());
        let later = (0..rows).find(|&row| firsts[row] as usize != row)?;
        let [earlier, later] = [firsts[later] as usize, later].map(|row| examples.origins[row] + 1);
        let name = |row: usize| {
            data.labelled.names.get(examples.origins[row]).filter(|_| examples.layout.has_media)
        };
        let pair =
            |row: usize| Some(format!("{:?} (like {:?})", name(row)?, name(firsts[row] as usize)?));
        let pairs = (0..rows).filter(|&row| firsts[row] as usize != row).filter_map(pair);
        let first =
            Vec::from_iter(pairs.take(if min_fraction > 0.0 { 1 } else { MAX_NAMED })).join(", ");
        let first = if first.is_empty() { format!("row {later} (row {earlier})") } else { first };
        let message = format!(
            "{repeats} of {rows} rows {verb} an earlier row, first {first}; \
             each stays in one fold with the rows like it, so the scores are for rows that are new"
        );
        (repeats as f64 >= min_fraction * rows as f64)
            .then(|| Warning::new(Code::Duplicates, message))
    };
    kinds.into_iter().filter_map(warn).chain(conflicting_files(data, examples)).collect()
}

/// Warns of identical files that have different labels.
fn conflicting_files(data: &Dataset, examples: &Examples) -> Option<Warning> {
    let (mut firsts, layout) = (HashMap::new(), &examples.layout);
    let name = |row: usize| data.labelled.names.get(examples.origins[row]);
    let conflict = |row: usize| {
        let first = *firsts.entry(examples.fingerprint(row)).or_insert(row);
        let differ = examples.targets[first] != examples.targets[row];
        Some(format!("{:?} and {:?}", name(first).filter(|_| differ)?, name(row)?))
    };
    let rows = if layout.has_media && layout.classes > 0 { examples.rows() } else { 0 };
    let pairs = Vec::from_iter((0..rows).filter_map(conflict).take(MAX_NAMED));
    let message = format!("equal files have different labels: {}", pairs.join("; "));
    (!pairs.is_empty()).then(|| Warning::new(Code::Duplicates, message))
}

/// Warns of test rows that duplicate training rows.
pub(crate) fn shared_rows(train: &Examples, test: &Examples) -> Option<Warning> {
    const MIN_FRACTION: f64 = 0.01;
    let plain =
        |rows: &Examples| Examples { groups: None, order: None, weights: None, ..rows.clone() };
    let known =
        Vec::from_iter((0..test.rows()).filter(|&row| test.stratum(row) < test.layout.outputs()));
    let firsts = Twins::copies(&plain(train).followed_by(&plain(test).select(&known), 0)).labels();
    let shared =
        firsts[train.rows()..].iter().filter(|&&first| (first as usize) < train.rows()).count();
    let message = format!(
        "{shared} of {} test rows are copies of training rows, which flatters the scores unless \
         new rows repeat old ones as often; remove them from one of the files",
        test.rows()
    );
    (shared as f64 > MIN_FRACTION * test.rows() as f64)
        .then(|| Warning::new(Code::Duplicates, message))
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
    let classes = data.classes().iter().zip(&sizes);
    let tiny = classes.filter(|(_, size)| (1..folds).contains(*size)).min_by_key(|class| class.1);
    if data.rows() < MIN_ROWS {
        let rows = data.rows();
        let message =
            format!("with {rows} rows every score is rough; more rows would firm them up");
        warnings.push(Warning::new(Code::SmallSample, message));
    } else if let Some((name, size)) = tiny {
        let message = format!(
            "class {name:?} is in only {size} of the rows, too few for {folds} folds; merge rare classes or collect more"
        );
        warnings.push(Warning::new(Code::SmallSample, message));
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
        Warning::advising(Some(data.target()), Code::Imbalance, advice)
    }));
    warnings
}
