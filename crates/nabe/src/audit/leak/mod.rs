//! Target leakage: columns that predict the target almost perfectly alone or together.

mod joint;
mod words;

use nabe_core::advice::{Advice, OptionName};
use nabe_core::features::Encoder;
use nabe_models::data::Examples;
use nabe_models::inspection::Names;
use rayon::prelude::*;

use super::{cell, scalar_columns};
use crate::{Code, Warning};

/// A column leaks if its loss alone is below this fraction of the loss of a random guess.
const MAX_LOSS_FRACTION: f64 = 0.02;
/// With fewer rows, a legitimate column may separate the classes by chance.
const MIN_ROWS: usize = 30;
/// The search over sets of columns sees this many rows, in which 2% is still twenty.
const MAX_JOINT_ROWS: usize = 1000;

pub(super) fn find(examples: &Examples, names: &Names, encoder: &Encoder) -> Vec<Warning> {
    let all_rows: Vec<usize> = (0..examples.rows()).collect();
    let baseline_loss = loss_within(examples, &all_rows);
    if examples.rows() < MIN_ROWS {
        return Vec::new();
    }
    let (columns, numbers) = (scalar_columns(encoder), examples.layout.numbers());
    let leaks = |&column: &usize| {
        let loss =
            loss_by(examples, &|row| cell(examples, row, column), column < numbers, baseline_loss);
        loss < MAX_LOSS_FRACTION * baseline_loss
    };
    let warn = |name: &str, finding: String| {
        let advice = Advice::new(format!(
            "{finding}; if it is not known when a prediction is needed, leave it out with "
        ));
        advice.option(OptionName::Ignore, name)
    };
    let alone = |column: usize| {
        let name = names.column(column);
        let mut advice = warn(name, format!("column {name:?} gives the answer almost by itself"));
        // Leaving out the name of a clip or a patient would hide the leak, and not end it.
        let values = column.checked_sub(numbers).map_or(0, |at| examples.layout.cardinalities[at]);
        if values >= 3 * examples.layout.classes.max(2) {
            advice = advice
                .text(", but if it names rows that belong together, use ")
                .option(OptionName::Group, name);
        }
        Warning::advising(Some(name), Code::Leak, advice)
    };
    let mut found: Vec<_> = columns.par_iter().copied().filter(leaks).map(alone).collect();
    let together =
        found.is_empty().then(|| joint::find(&examples.sample(MAX_JOINT_ROWS, 0), &columns));
    if let Some(columns) = together.flatten() {
        let listed = Vec::from_iter(columns.iter().map(|&it| format!("{:?}", names.column(it))));
        let advice = Advice::new(format!(
            "columns {} together give the answer; if they are not known when a prediction is needed, leave them out with ",
            listed.join(" and ")
        ));
        let advice = advice.options(OptionName::Ignore, columns.iter().map(|&it| names.column(it)));
        found.push(Warning::advising(Some(names.column(columns[0])), Code::Leak, advice));
    }
    for (term, class) in words::markers(examples) {
        let name = &encoder.fields[examples.layout.terms.get(term).field_index as usize].name;
        let (word, class) = (names.term(term as usize), &names.classes[class]);
        let finding =
            format!("column {name:?} has the word {word:?} just where the class is {class:?}");
        found.push(Warning::advising(Some(name), Code::Leak, warn(name, finding)));
    }
    found
}

/// The loss of predicting each row from another with the same value, or else, if the values are
/// ordered, from the next smaller one.
fn loss_by(
    examples: &Examples,
    value: &dyn Fn(usize) -> f64,
    is_ordered: bool,
    baseline_loss: f64,
) -> f64 {
    let mut cells = Vec::from_iter((0..examples.rows()).map(|row| (value(row), row)));
    cells.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let (mut loss, mut previous) = (0.0, None);
    for run in cells.chunk_by(|a, b| a.0.total_cmp(&b.0).is_eq()) {
        let rows: Vec<usize> = run.iter().map(|cell| cell.1).collect();
        // Copies agree whatever the column says, so they count as one row.
        let is_one = |groups: &[u32]| rows.iter().all(|&row| groups[row] == groups[rows[0]]);
        let is_alone = rows.len() == 1 || examples.groups.as_deref().is_some_and(is_one);
        loss += match previous.replace(rows[0]) {
            _ if !is_alone => loss_within(examples, &rows),
            None => 0.0,
            Some(before) if is_ordered => {
                rows.len() as f64 * loss_within(examples, &[before, rows[0]]) / 2.0
            }
            Some(_) => rows.len() as f64 * baseline_loss / examples.rows() as f64,
        };
    }
    loss
}

/// The summed 0-1 or squared loss of predicting each of these rows from a random other one.
fn loss_within(examples: &Examples, rows: &[usize]) -> f64 {
    let mut targets: Vec<f64> = rows.iter().map(|&row| examples.targets[row]).collect();
    let count = targets.len() as f64;
    if examples.layout.classes == 0 {
        return 2.0 * count * nabe_core::stats::mean_and_variance(&targets).1;
    }
    targets.sort_unstable_by(f64::total_cmp);
    let misses =
        targets.chunk_by(|a, b| a == b).map(|same| same.len() as f64 * (count - same.len() as f64));
    misses.sum::<f64>() / (count - 1.0).max(1.0)
}
