//! Columns that give the answer away by themselves.

use rayon::prelude::*;

use super::{cell, own_columns};
use crate::Warning;
use crate::advice::{Advice, OptionName};
use crate::data::Examples;
use crate::features::Encoder;
use crate::inspection::Names;

/// A column leaks if alone it leaves less than this share of a blind guess's loss.
const LEFT: f64 = 0.02;
/// With fewer rows, an honest column may separate the classes by luck.
const FEWEST_ROWS: usize = 30;

pub(super) fn find(examples: &Examples, names: &Names, encoder: &Encoder) -> Vec<Warning> {
    let everyone: Vec<usize> = (0..examples.rows()).collect();
    let blind = loss_within(examples, &everyone);
    let leaks = |&column: &usize| {
        examples.rows() >= FEWEST_ROWS && loss_alone(examples, column, blind) < LEFT * blind
    };
    let warn = |column: usize| {
        let name = names.column(column);
        let advice = Advice::new(format!(
            "column {name:?} gives the answer almost by itself; if it is not known when a prediction is needed, leave it out with "
        ));
        Warning::advising(Some(name), "leak", advice.option(OptionName::Ignore, name))
    };
    own_columns(encoder).into_par_iter().filter(leaks).map(warn).collect()
}

/// Each row is guessed by another with the same cell, or failing that by the next smaller number.
fn loss_alone(examples: &Examples, column: usize, blind: f64) -> f64 {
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
            ([_], _) => blind / examples.rows() as f64,
            _ => loss_within(examples, &rows),
        };
    }
    loss
}

/// The summed loss of guessing each of these rows by a random other one: a miss, or a square.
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
