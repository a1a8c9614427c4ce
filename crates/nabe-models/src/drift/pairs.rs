//! How often the low, middle and high values of two columns occur together.

use nabe_core::features::{Layout, Points, Renumbering};

use super::{Histogram, cell};
use crate::data::Examples;

/// A column's levels: thirds of its numbers and the missing, or three categories and the rest.
pub const LEVELS: usize = 4;
/// The tables of this many columns add about 25 kB to a file.
const MAX_COLUMNS: usize = 20;
/// Fewer rows than this would place the thirds badly for all the rows that follow.
const MIN_ROWS: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Pairs {
    /// Each dense column, with the two cuts of its numbers or the codes of its categories.
    pub columns: Vec<(usize, Vec<f64>)>,
    /// The weight of each combination of two levels, for each pair in the order of
    /// [`each`](Self::each).
    pub weights: Vec<f64>,
}

impl Pairs {
    /// Chooses the columns and their levels, and counts nothing.
    pub fn plan(histograms: &[Histogram], rows: &Examples) -> Self {
        let layout = &*rows.layout;
        let levels = |(column, histogram): (usize, &Histogram)| {
            if column < layout.numbers() {
                // The next value that occurs is a rounder cut than the end of a bin.
                let cut = |third: f64| {
                    let end = histogram.quantile(third / 3.0)[1];
                    histogram.bins.iter().map(|bin| bin[0]).find(|&it| it >= end).unwrap_or(end)
                };
                return (column, vec![cut(1.0), cut(2.0)]);
            }
            let mut bins = histogram.bins.clone();
            bins.sort_by(|a, b| b[1].total_cmp(&a[1]));
            (column, bins.iter().take(LEVELS - 1).map(|bin| bin[0]).collect())
        };
        let varied = histograms.iter().enumerate().filter(|it| it.1.bins.len() > 1);
        let wanted = varied.filter(|it| !layout.dates.contains(&it.0));
        let most = if rows.rows() < MIN_ROWS || layout.has_media { 0 } else { MAX_COLUMNS };
        Self { columns: wanted.take(most).map(levels).collect(), weights: Vec::new() }
    }

    /// Iterates over all pairs of positions in `columns`.
    pub fn each(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        (0..self.columns.len()).flat_map(|second| (0..second).map(move |first| [first, second]))
    }

    fn level(points: &Points, row: usize, (column, marks): &(usize, Vec<f64>)) -> usize {
        match cell(points, row, *column) {
            value if value.is_nan() => LEVELS - 1,
            value if *column < points.numbers.width() => marks.partition_point(|&it| it <= value),
            code => marks.iter().position(|&it| it == code).unwrap_or(LEVELS - 1),
        }
    }

    /// The tables of these rows, at the same levels.
    pub fn count(&self, points: &Points, weights: &[f64]) -> Self {
        let pairs = Vec::from_iter(self.each());
        let (mut tables, mut levels) = (vec![[0.0; LEVELS * LEVELS]; pairs.len()], Vec::new());
        for (row, weight) in weights.iter().enumerate() {
            levels.clear();
            levels.extend(self.columns.iter().map(|it| Self::level(points, row, it)));
            for (table, &[a, b]) in tables.iter_mut().zip(&pairs) {
                table[levels[a] * LEVELS + levels[b]] += weight;
            }
        }
        Self { columns: self.columns.clone(), weights: tables.into_flattened() }
    }

    /// Adds another's counts, or subtracts them if `sign` is −1. If the levels differ, all tables
    /// are dropped.
    pub fn add(&mut self, other: &Self, sign: f64) {
        if self.columns != other.columns {
            *self = Self::default();
        }
        let pairs = self.weights.iter_mut().zip(&other.weights);
        pairs.for_each(|(sum, more)| *sum = (*sum + sign * more).max(0.0));
    }

    pub fn renumber(&mut self, numbers: usize, change: &Renumbering) {
        for (column, codes) in self.columns.iter_mut().filter(|it| it.0 >= numbers) {
            let new = &change.values[*column - numbers];
            codes
                .iter_mut()
                .for_each(|it| *it = new.get(*it as usize).map_or(*it, |&it| it as f64));
        }
    }

    pub fn is_valid_for(&self, layout: &Layout) -> bool {
        self.columns.len() <= MAX_COLUMNS
            && self.columns.iter().all(|it| it.0 < layout.dense_columns() && it.1.len() < LEVELS)
            && self.weights.len() == self.each().count() * LEVELS * LEVELS
    }
}
