//! Target leakage: columns that predict the target almost perfectly by themselves.

use rayon::prelude::*;

use super::{cell, scalar_columns};
use crate::Warning;
use crate::advice::{Advice, OptionName};
use crate::data::Examples;
use crate::features::Encoder;
use crate::inspection::Names;

/// A column leaks if its loss alone is below this fraction of the loss of a random guess.
const MAX_LOSS_FRACTION: f64 = 0.02;
/// With fewer rows, a legitimate column may separate the classes by chance.
const MIN_ROWS: usize = 30;

pub(super) fn find(examples: &Examples, names: &Names, encoder: &Encoder) -> Vec<Warning> {
    let all_rows: Vec<usize> = (0..examples.rows()).collect();
    let baseline_loss = loss_within(examples, &all_rows);
    let leaks = |&column: &usize| {
        examples.rows() >= MIN_ROWS
            && loss_alone(examples, column, baseline_loss) < MAX_LOSS_FRACTION * baseline_loss
    };
    let warn = |column: usize| {
        let name = names.column(column);
        let advice = Advice::new(format!(
            "column {name:?} gives the answer almost by itself; if it is not known when a prediction is needed, leave it out with "
        ));
        Warning::advising(Some(name), "leak", advice.option(OptionName::Ignore, name))
    };
    scalar_columns(encoder).into_par_iter().filter(leaks).map(warn).collect()
}

/// The loss of predicting each row from another with the same value, or else the next smaller one.
fn loss_alone(examples: &Examples, column: usize, baseline_loss: f64) -> f64 {
    let mut cells: Vec<(f64, usize)> =
        (0..examples.rows()).map(|row| (cell(examples, row, column), row)).collect();
    cells.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let (mut loss, mut previous) = (0.0, None);
    for run in cells.chunk_by(|a, b| a.0.total_cmp(&b.0).is_eq()) {
        let rows: Vec<usize> = run.iter().map(|cell| cell.1).collect();
        loss += match (&rows[..], previous.replace(rows[0])) {
            ([_], None) => 0.0,
            (&[row], Some(before)) if column < examples.layout.numbers() => {
                loss_within(examples, &[before, row]) / 2.0
            }
            ([_], _) => baseline_loss / examples.rows() as f64,
            _ => loss_within(examples, &rows),
        };
    }
    loss
}

/// The summed 0-1 or squared loss of predicting each of these rows from a random other one.
fn loss_within(examples: &Examples, rows: &[usize]) -> f64 {
    let mut answers: Vec<f64> = rows.iter().map(|&row| examples.answers[row]).collect();
    let count = answers.len() as f64;
    if examples.layout.classes == 0 {
        return 2.0 * count * crate::stats::mean_and_variance(&answers).1;
    }
    answers.sort_unstable_by(f64::total_cmp);
    let misses =
        answers.chunk_by(|a, b| a == b).map(|same| same.len() as f64 * (count - same.len() as f64));
    misses.sum::<f64>() / (count - 1.0).max(1.0)
}
