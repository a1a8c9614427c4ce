//! Finds the rows that are not independent of each other.
//!
//! Related rows, called *twins* in the code, are rows of one stated group, duplicates beyond what
//! chance explains, and near-duplicates. No row is validated by a model that has seen a related
//! row, and a set of related rows counts as one piece of evidence.

mod copies;
mod near;

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_core::stats::{agreement_within, correlation_within, sum_of_squared_totals};
use nabe_kernels::Buffer;

use super::Examples;

/// A measure of how much less the rows say than their number and their weights suggest.
#[derive(Clone, Copy, Debug)]
pub struct Redundancy {
    /// The number of independent rows that a weight of 1 is worth.
    pub evidence: f64,
    /// The mean number of rows in a set of copies, where a row without any is a set of one.
    pub copies: f64,
}

/// Disjoint sets of rows, each named by its first row.
#[derive(Clone)]
pub struct Partition(Vec<u32>);

impl Partition {
    fn singletons(rows: usize) -> Self {
        Self((0..rows as u32).collect())
    }

    fn first(&mut self, mut row: usize) -> usize {
        while self.0[row] as usize != row {
            self.0[row] = self.0[self.0[row] as usize];
            row = self.0[row] as usize;
        }
        row
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.first(a), self.first(b));
        self.0[a.max(b)] = a.min(b) as u32;
    }

    /// Joins the rows that have the same label.
    fn join_by(&mut self, labels: &[u32]) {
        let mut firsts = foldhash::HashMap::default();
        for (row, label) in labels.iter().enumerate() {
            self.join(*firsts.entry(label).or_insert(row), row);
        }
    }

    /// The first row of each row's set.
    pub fn labels(&mut self) -> Vec<u32> {
        (0..self.0.len()).map(|row| self.first(row) as u32).collect()
    }

    /// Whether the labels are equal within each set, and mostly differ between the sets.
    pub(super) fn is_named_by(&self, labels: &[u32]) -> bool {
        let mut by_label = Self::singletons(labels.len());
        by_label.join_by(labels);
        let is_constant = (0..labels.len()).all(|row| labels[row] == labels[self.0[row] as usize]);
        is_constant && 2 * by_label.sets() > self.sets()
    }

    pub fn sets(&self) -> usize {
        (0..).zip(&self.0).filter(|(row, parent)| row == *parent).count()
    }
}

/// The duplicates and near-duplicates among some rows.
pub struct Twins {
    pub copies: Partition,
    pub near: Option<Partition>,
    /// Whether the weights are the counts of a frequency table.
    are_counts: bool,
}

impl Twins {
    pub fn find(examples: &Examples, progress: &dyn Monitor) -> Result<Self> {
        let (copies, are_counts) = copies::find(examples);
        Ok(Self { copies, near: near::find(examples, progress)?, are_counts })
    }

    /// Finds only the exact duplicates.
    pub fn copies(examples: &Examples) -> Partition {
        copies::find(examples).0
    }

    /// Returns the same rows, with each set of related rows as a group.
    pub fn apply(&self, examples: &Examples) -> Examples {
        let (rows, mut all) = (examples.rows(), self.copies.clone());
        if let Some(near) = &self.near {
            near.0.iter().enumerate().for_each(|(row, &other)| all.join(row, other as usize));
        }
        let copies = rows as f64 / all.sets() as f64;
        // Relative to the largest, so that no square overflows.
        let largest = (0..rows).map(|row| examples.weight(row)).fold(0.0, f64::max);
        let weights = Vec::from_iter((0..rows).map(|row| examples.weight(row) / largest));
        let squares = sum_of_squared_totals(&weights, &all.labels());
        // With this factor the weights add up to Kish's effective sample size.
        let mut evidence = match self.are_counts {
            // A long exposure is more evidence, so it takes none from the other rows.
            _ if examples.layout.has_exposure => {
                rows as f64 / copies / weights.iter().sum::<f64>() / largest
            }
            true => 1.0,
            false => weights.iter().sum::<f64>() / squares / largest,
        };
        if let Some(groups) = &examples.groups {
            all.join_by(groups);
            let size = sum_of_squared_totals(&weights, &all.labels()) / squares;
            evidence /= 1.0 + (size - 1.0) * similarity(examples, &weights, groups);
        }
        let has_groups = examples.groups.is_some() || all.sets() < rows;
        Examples {
            groups: has_groups.then(|| Buffer::from(all.labels())),
            redundancy: Some(Redundancy { evidence, copies }),
            ..examples.clone()
        }
    }
}

/// How far the rows of a group repeat each other, from 0 to 1. As in Moulton's factor, it is the
/// product of the intraclass correlations of the target and of a column. The column that varies
/// most within the groups decides, so that its evidence is not discounted.
fn similarity(examples: &Examples, weights: &[f64], groups: &[u32]) -> f64 {
    /// Wide rows are judged by this many columns, evenly spread.
    const MAX_COLUMNS: usize = 64;
    let (layout, points, rows) = (&examples.layout, &examples.points, 0..examples.rows());
    let of_column = |column: usize| match column.checked_sub(layout.numbers()) {
        None => {
            let cells = rows.clone().map(|row| points.numbers.get(row, column));
            correlation_within(&Vec::from_iter(cells), weights, groups)
        }
        Some(at) => {
            let codes = rows.clone().map(|row| points.codes_of(row)[at]);
            agreement_within(&Vec::from_iter(codes), weights, groups)
        }
    };
    let columns = (0..layout.dense_columns()).step_by(layout.dense_columns() / MAX_COLUMNS + 1);
    let least = if layout.has_sparse { 0.0 } else { columns.map(of_column).fold(1.0, f64::min) };
    let classes = || Vec::from_iter(examples.targets.iter().map(|&class| class as u32));
    least
        * match layout.classes {
            0 => correlation_within(&examples.targets, weights, groups),
            _ => agreement_within(&classes(), weights, groups),
        }
}

impl Examples {
    /// Returns these rows with each set of related rows as a group, unless that has been done.
    pub fn with_twins(&self, progress: &dyn Monitor) -> Result<Self> {
        match self.redundancy {
            Some(_) => Ok(self.clone()),
            None => Ok(Twins::find(self, progress)?.apply(self)),
        }
    }

    /// How many independent rows each row counts for.
    pub fn counts(&self) -> Vec<f64> {
        let factor = self.redundancy.map_or_else(|| self.weight_scale(), |it| it.evidence);
        (0..self.rows()).map(|row| (factor * self.weight(row)).max(1e-12)).collect()
    }

    /// How many of k neighbours a weight of 1 fills. Weights that are not all whole are rescaled
    /// to a mean of 1.
    fn weight_scale(&self) -> f64 {
        let is_rescaled =
            |all: &&[f64]| self.layout.has_exposure || all.iter().any(|it| it.fract() != 0.0);
        match self.weights.as_deref().filter(is_rescaled) {
            Some(all) => all.iter().map(|weight| weight / all.len() as f64).sum::<f64>().recip(),
            None => 1.0,
        }
    }

    /// How many of k neighbours a typical row fills together with its copies.
    pub fn k_step(&self) -> usize {
        let mean = self.totals().iter().sum::<f64>() / self.rows() as f64 * self.weight_scale();
        ((mean * self.redundancy.map_or(1.0, |it| it.copies)).round() as usize).clamp(1, 1 << 40)
    }

    /// The number of rows, with each set of copies as one.
    pub fn distinct_rows(&self) -> usize {
        (self.rows() as f64 / self.redundancy.map_or(1.0, |it| it.copies)).round() as usize
    }
}
