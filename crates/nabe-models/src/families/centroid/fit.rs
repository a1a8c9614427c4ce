//! Each class's centre, and how far it lies from the mean of all rows.

use nabe_core::stats::median;
use nabe_core::table::Arrays;
use nabe_core::{Result, memory};
use rayon::prelude::*;

use super::{CentroidSpec, Norm};
use crate::data::Examples;

/// One class's statistics in one column.
#[derive(Clone, Copy, Default)]
struct Column {
    present: f64,
    /// The weight of the rows that do not store this cell, in which it is 0.
    zeros: f64,
    sum: f64,
    centre: f64,
    squares: f64,
}

fn class_columns(examples: &Examples, rows: &[usize], counts: &[f64], norm: Norm) -> Vec<Column> {
    let (layout, total) = (&examples.layout, rows.iter().map(|&row| counts[row]).sum());
    let of_row = |&row: &usize| {
        layout.flat_cells(&examples.points, row).map(move |it| (it.0, it.1, counts[row]))
    };
    let known = || rows.iter().flat_map(of_row).filter(|cell| !cell.1.is_nan());
    let mut columns = vec![Column::default(); layout.flat_width()];
    let mut values = vec![Vec::new(); if norm == Norm::Manhattan { columns.len() } else { 0 }];
    for (at, value, count) in known() {
        columns[at].present += count;
        columns[at].sum += count * value;
        values.get_mut(at).into_iter().for_each(|values| values.push((value, count)));
    }
    for (at, column) in columns.iter_mut().enumerate() {
        if at >= layout.numbers() {
            (column.zeros, column.present) = (f64::max(total - column.present, 0.0), total);
        }
        column.centre = match values.get(at) {
            Some(values) => median(values.iter().copied().chain([(0.0, column.zeros)])),
            None => column.sum / column.present.max(f64::MIN_POSITIVE),
        };
        column.squares = column.zeros * column.centre * column.centre;
    }
    known().for_each(|(at, it, count)| {
        columns[at].squares += count * (it - columns[at].centre).powi(2)
    });
    columns
}

/// The `centroids`, their `deviations` from the overall mean in standard errors, and the `spreads`
/// within the classes.
pub(super) fn centroids(spec: CentroidSpec, examples: &Examples) -> Result<Arrays> {
    let shape @ [classes, width] = [examples.layout.classes, examples.layout.flat_width()];
    memory::require(64.0 * classes as f64 * width as f64, || {
        (format!("{classes} centroids"), "use fewer columns".into())
    })?;
    let (counts, by_class) = (examples.counts(), examples.by_class());
    let all: Vec<_> = by_class
        .par_iter()
        .map(|rows| class_columns(examples, rows, &counts, spec.distance))
        .collect();
    let total = |at: usize, part: &dyn Fn(Column) -> f64| {
        all.iter().map(|class| part(class[at])).sum::<f64>()
    };
    let present = Vec::from_iter((0..width).map(|at| total(at, &|it| it.present).max(1e-300)));
    let means = Vec::from_iter((0..width).map(|at| total(at, &|it| it.sum) / present[at]));
    let spread = |at: usize| {
        let within =
            total(at, &|it| it.squares) / total(at, &|it| (it.present - 1.0).max(0.0)).max(1.0);
        let between = total(at, &|it| it.present * (it.centre - means[at]).powi(2)) / present[at];
        let spread = (within + spec.floor * between).sqrt();
        // What is no more than the rounding of a mean is no spread.
        if spread > 1e-13 * means[at].abs() { spread } else { 0.0 }
    };
    let spreads = Vec::from_iter((0..width).map(spread));
    // Adding the median keeps a column that barely varies from dominating.
    let typical = median(spreads.iter().map(|&spread| (spread, 1.0)));
    let shrunk = |(at, column): (usize, &Column)| {
        let centre = if column.present > 0.0 { column.centre } else { means[at] };
        let variance = column.present.max(1.0).recip() - present[at].max(1.0).recip();
        let error = variance.sqrt() * (spreads[at] + typical);
        let deviation = if centre == means[at] { 0.0 } else { (centre - means[at]) / error };
        let kept = (deviation.abs() - spec.shrink).max(0.0).copysign(deviation);
        if spec.shrink > 0.0 && error > 0.0 {
            (means[at] + error * kept, kept)
        } else {
            (centre, deviation)
        }
    };
    let (centroids, deviations): (Vec<_>, Vec<_>) =
        all.iter().flat_map(|class| class.iter().enumerate().map(shrunk)).unzip();
    let found = Arrays::default().with("centroids", &shape, centroids);
    Ok(found.with("deviations", &shape, deviations).with("spreads", &[width], spreads))
}
