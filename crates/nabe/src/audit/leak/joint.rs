//! Columns that give the answer together, though none does alone.

use nabe_models::data::Examples;
use rayon::prelude::*;

use super::{MAX_LOSS_FRACTION, loss_by, loss_within};
use crate::audit::cell;

/// An identity leaves only rounding. A real relation leaves more than this fraction of the
/// variance.
const MAX_UNEXPLAINED: f64 = 1e-4;
const MAX_TERMS: usize = 8;
/// Pairs are tried among this many columns at most, since the search is quadratic.
const MAX_PAIRED: usize = 40;

/// Finds columns whose sum or product is the target, or a pair that determines the class.
pub(super) fn find(examples: &Examples, columns: &[usize]) -> Option<Vec<usize>> {
    if examples.layout.classes > 0 {
        return deciding_pair(examples, &columns[..columns.len().min(MAX_PAIRED)]);
    }
    let numbers =
        Vec::from_iter(columns.iter().copied().filter(|&it| it < examples.layout.numbers()));
    identity(examples, &numbers, |value| value).or_else(|| identity(examples, &numbers, f64::ln))
}

/// Two categories whose joint value gives the class, or two numbers whose difference does.
fn deciding_pair(examples: &Examples, columns: &[usize]) -> Option<Vec<usize>> {
    let (rows, numbers) = (Vec::from_iter(0..examples.rows()), examples.layout.numbers());
    let blind = loss_within(examples, &rows);
    let pairs = (0..columns.len()).flat_map(|b| (0..b).map(move |a| [columns[a], columns[b]]));
    let decides = |&[a, b]: &[usize; 2]| {
        let joint = |row| match a < numbers {
            true => cell(examples, row, a) - cell(examples, row, b),
            false => nabe_core::hash::hash_pair(
                cell(examples, row, a) as u64,
                cell(examples, row, b) as u64,
            ) as f64,
        };
        (a < numbers) == (b < numbers)
            && loss_by(examples, &joint, a < numbers, blind) < MAX_LOSS_FRACTION * blind
    };
    Vec::from_iter(pairs).into_par_iter().find_first(decides).map(Vec::from)
}

/// The fewest columns of which the target is a linear function, after `transform`.
fn identity(
    examples: &Examples,
    columns: &[usize],
    transform: fn(f64) -> f64,
) -> Option<Vec<usize>> {
    let rows = Vec::from_iter(
        (0..examples.rows()).filter(|&it| transform(examples.targets[it]).is_finite()),
    );
    let standardised = |cell: &dyn Fn(usize) -> f64| {
        let mut values = Vec::from_iter(rows.iter().map(|&row| transform(cell(row))));
        let mean = values.iter().map(|value| value / rows.len() as f64).sum::<f64>();
        let length = values.iter().fold(0.0, |length: f64, value| length.hypot(value - mean));
        values.iter_mut().for_each(|value| *value = (*value - mean) / length);
        length.is_normal().then_some(values)
    };
    let target =
        standardised(&|row| examples.targets[row]).filter(|_| 2 * rows.len() > examples.rows())?;
    let of_column =
        |&column: &usize| Some((column, standardised(&|row| cell(examples, row, column))?));
    let mut chosen = select(&target, columns.iter().filter_map(of_column).collect())?;
    // A column that was chosen early may only have stood in for later ones.
    for column in chosen.clone() {
        let others = chosen.iter().filter(|&&it| it != column).filter_map(of_column);
        chosen = select(&target, others.collect()).unwrap_or(chosen);
    }
    chosen.sort_unstable();
    (chosen.len() > 1).then_some(chosen)
}

/// Runs forward selection by least squares. Returns the chosen columns if they explain all of the
/// target, which has unit length.
fn select(target: &[f64], mut open: Vec<(usize, Vec<f64>)>) -> Option<Vec<usize>> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (mut left, mut chosen) = (target.to_vec(), Vec::new());
    // With few rows for each term, a fit proves nothing.
    while chosen.len() < MAX_TERMS.min(target.len() / 10) && !open.is_empty() {
        let gains = open.iter().map(|it| dot(&it.1, &left).powi(2) / (dot(&it.1, &it.1) + 1e-12));
        let (column, taken) = open.remove(nabe_core::stats::argmax(&Vec::from_iter(gains)));
        for values in open.iter_mut().map(|it| &mut it.1).chain([&mut left]) {
            let slope = dot(values, &taken) / (dot(&taken, &taken) + 1e-12);
            values.iter_mut().zip(&taken).for_each(|(value, it)| *value -= slope * it);
        }
        chosen.push(column);
        if dot(&left, &left) < MAX_UNEXPLAINED {
            return Some(chosen);
        }
    }
    None
}
