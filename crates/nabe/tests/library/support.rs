//! Tables written inline or drawn from a seed, and short ways to fit and ask.

use nabe::table::{Cells, Column, Labels, Table};
use nabe::{Dataset, Model, Roles, Settings};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// One model of each kind, with nothing left to chance.
pub const STATED: [&str; 12] = [
    "knn:k=5",
    "knn:k=4,weights=inverse,distance=manhattan,scale=robust",
    "knn:k=4,distance=cosine,scale=quantile",
    "knn:k=4,weights=inverse-square,distance=mahalanobis",
    "knn:k=3,distance=gower",
    "naive-bayes",
    "lda:diagonal=0.1",
    "qda:shrinkage=0.3",
    "knn-density:k=4",
    "aode",
    "naive-bayes:numeric=bins",
    "naive-bayes:numeric=kernel",
];

/// Rows end at `;` or a new line. A column named `text` is text, and an empty cell is missing.
pub fn table(text: &str) -> Table {
    let rows: Vec<Vec<&str>> =
        text.trim().split([';', '\n']).map(|row| row.split(',').map(str::trim).collect()).collect();
    let column = |at: usize| {
        let cells =
            rows[1..].iter().map(|row| Some(row[at]).filter(|cell| !matches!(*cell, "" | "NA")));
        let numbers = cells.clone().map(|cell| cell.map_or(Ok(f64::NAN), str::parse)).collect();
        let cells = match (rows[0][at], numbers) {
            ("text", _) => Cells::Text(cells.collect()),
            (_, Ok(numbers)) => Cells::Numbers(numbers),
            _ => Cells::Categories(cells.collect()),
        };
        Column::new(rows[0][at], cells)
    };
    Table::new((0..rows[0].len()).map(column).collect()).unwrap()
}

/// Mixed columns with gaps, and the species last.
pub fn penguins() -> Table {
    let mut columns = table(include_str!("../../../../examples/penguins.csv")).into_columns();
    columns.rotate_left(1);
    Table::new(columns).unwrap()
}

pub fn noise(rows: usize, columns: usize, seed: u64) -> Vec<Vec<f64>> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    (0..rows).map(|_| (0..columns).map(|_| rng.sample(StandardNormal)).collect()).collect()
}

/// Columns `x0`, `x1`, … and the class `y`, which is `a`, `b`, ….
pub fn labelled(rows: &[Vec<f64>], class: impl Fn(usize) -> usize) -> Table {
    let numbers = |at: usize| {
        Column::new(format!("x{at}"), Cells::Numbers(rows.iter().map(|row| row[at]).collect()))
    };
    let labels: Labels =
        (0..rows.len()).map(|row| Some(char::from(b'a' + class(row) as u8).to_string())).collect();
    Table::new(
        (0..rows[0].len())
            .map(numbers)
            .chain([Column::new("y", Cells::Categories(labels))])
            .collect(),
    )
    .unwrap()
}

/// Two unit Gaussians whose means are `gap` apart in the first column.
pub fn two_clouds(rows: usize, columns: usize, gap: f64) -> Table {
    let mut cells = noise(rows, columns, 1);
    cells.iter_mut().skip(1).step_by(2).for_each(|row| row[0] += gap);
    labelled(&cells, |row| row % 2)
}

/// One row in twenty is `b`, and lies `gap` further along the first column.
pub fn rare_class(rows: usize, gap: f64) -> Table {
    let mut cells = noise(rows, 2, 3);
    cells.iter_mut().step_by(20).for_each(|row| row[0] += gap);
    labelled(&cells, |row| usize::from(row % 20 == 0))
}

pub fn with_column(table: Table, name: &str, cells: Cells) -> Table {
    Table::new([vec![Column::new(name, cells)], table.into_columns()].concat()).unwrap()
}

pub fn rows(table: &Table, rows: impl IntoIterator<Item = usize>) -> Table {
    table.select(&Vec::from_iter(rows))
}

/// A default with some fields changed.
pub fn changed<T: Default>(change: impl FnOnce(&mut T)) -> T {
    let mut value = T::default();
    change(&mut value);
    value
}

pub fn data(table: Table) -> Dataset {
    Dataset::new(table, &Roles::default()).unwrap()
}

pub fn try_fit(
    table: &Table,
    spec: &str,
    roles: &Roles,
    settings: &Settings,
) -> nabe::Result<Model> {
    Model::fit(&Dataset::new(table.clone(), roles)?, &spec.parse()?, settings, &())
}

pub fn fit(table: &Table, spec: &str) -> Model {
    try_fit(table, spec, &Roles::default(), &Settings::default()).unwrap()
}

pub fn outputs(model: &Model, queries: &Table) -> Vec<f64> {
    model.outputs(queries, &()).unwrap()
}

pub fn score(table: &Table, spec: &str) -> f64 {
    nabe::score(&data(table.clone()), &spec.parse().unwrap(), &Settings::default(), &())
        .unwrap()
        .score
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance * expected.abs().max(1.0),
            "{what}: {found} is not {expected}, at {at}"
        );
    }
}
