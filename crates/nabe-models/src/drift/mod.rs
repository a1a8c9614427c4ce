//! Whether new rows differ from the training rows.

mod histogram;
mod neighbors;
mod pairs;
mod profile;
mod shares;
pub mod stored;

pub use histogram::Histogram;
pub use pairs::Pairs;
pub use profile::{Profile, sample};

use nabe_core::features::{Encoder, Points};
use nabe_core::monitor::Monitor;
use nabe_core::table::MISSING;
use nabe_core::{Result, Warning};
use serde::Serialize;

use crate::data::Examples;
use crate::inspection::Names;

/// A report of how new rows differ from a model's training rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Drift {
    /// The number of new rows.
    pub rows: usize,
    /// Whether any column, any pair of columns or the neighbours show a change.
    pub drifted: bool,
    /// The findings for every column that the model reads. Those that drifted come first, and then
    /// larger changes.
    pub columns: Vec<ColumnDrift>,
    /// The pairs of columns that each look as they did, but now go together in another way.
    pub pairs: Vec<ColumnDrift>,
    /// The test of whole rows. It needs a model that keeps its rows, and 50 independent new ones.
    pub neighbors: Option<NeighborTest>,
    /// Warnings about the new rows.
    pub warnings: Vec<Warning>,
}

/// The change in a column, or in a pair of columns.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnDrift {
    /// The name of the column or pair.
    pub name: String,
    /// Whether the change is both beyond chance and large enough to matter.
    pub drifted: bool,
    /// Cohen's h of the change: 0.2 is small, 0.8 is large, and π is from no row to all.
    pub size: f64,
    /// The fraction of rows that shows the change best.
    pub change: Option<Change>,
    /// Both samples' distributions, for plotting.
    #[serde(skip)]
    pub distribution: Distribution,
}

/// The fraction of rows that meet a condition, in training and in the new rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The condition, such as `under 120` or `missing`.
    pub rows: String,
    /// The fraction of the training rows that meet the condition.
    pub training: f64,
    /// The fraction of the new rows that meet the condition.
    pub new: f64,
}

/// A column's distribution in the training rows and in the new rows.
#[derive(Clone, Debug)]
pub enum Distribution {
    /// The fractions of rows that lie under each number.
    Cumulative(Vec<(f64, [f64; 2])>),
    /// The fractions of rows that have each value or word.
    Values(Vec<(String, [f64; 2])>),
}

/// A two-sample test of whether rows lie nearer to those of their own sample than chance would
/// explain.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct NeighborTest {
    /// Whether the samples lie apart by enough to matter.
    pub drifted: bool,
    /// The effect size, from 0 where the samples mix freely to 1 where they lie apart.
    pub size: f64,
    /// The number of standard deviations by which the statistic exceeds chance.
    pub z: f64,
}

/// A dense column's number or code, or NaN if it is missing.
#[inline]
pub fn cell(points: &Points, row: usize, column: usize) -> f64 {
    match column.checked_sub(points.numbers.width()).map(|at| points.codes_of(row)[at]) {
        None => points.numbers.get(row, column),
        Some(MISSING) => f64::NAN,
        Some(code) => code.into(),
    }
}

impl Drift {
    /// Summarises the findings in a sentence.
    pub fn verdict(&self) -> String {
        const MAX_NAMED: usize = 8;
        let moved = self.columns.iter().chain(self.pairs.first()).filter(|it| it.drifted);
        let mut names = Vec::from_iter(moved.map(|it| it.name.as_str()).take(MAX_NAMED + 1));
        names.iter_mut().skip(MAX_NAMED).for_each(|last| *last = "…");
        let rows = if self.rows == 1 {
            "The row has".into()
        } else {
            format!("The {} rows have", self.rows)
        };
        match (self.drifted, &names[..]) {
            (false, _) => format!("{rows} not drifted from the training rows."),
            (true, []) => format!("{rows} drifted, though no single column shows it."),
            (true, _) => format!("{rows} drifted in {}.", names.join(", ")),
        }
    }

    /// Drops these columns from the findings, and the test of whole rows with them.
    pub fn leave_out(&mut self, columns: &[String]) {
        let count = self.columns.len();
        self.columns.retain(|it| !columns.contains(&it.name));
        self.neighbors.take_if(|_| self.columns.len() < count);
        self.drifted = self.shows_change();
    }

    /// Lists a column that is no feature, and that has changed its scale altogether.
    #[doc(hidden)]
    pub fn add_rescaled(&mut self, name: &str) {
        let (name, size, distribution) =
            (name.into(), std::f64::consts::PI, Distribution::Values(Vec::new()));
        self.columns
            .insert(0, ColumnDrift { name, drifted: true, size, change: None, distribution });
        self.drifted = true;
    }

    fn shows_change(&self) -> bool {
        let mut findings = self.columns.iter().chain(&self.pairs);
        findings.any(|it| it.drifted) || self.neighbors.is_some_and(|it| it.drifted)
    }

    /// Compares the profiles of the training rows and of `rows` new ones, and any samples of both.
    /// `is_time` says which numbers are dates or give the order.
    #[doc(hidden)]
    pub fn between(
        (profiles, rows): ([&Profile; 2], usize),
        samples: Option<[&Examples; 2]>,
        (names, encoder): (&Names, &Encoder),
        is_time: &dyn Fn(usize) -> bool,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let field = |bin: &[f64; 2]| names.layout.terms.get(bin[0] as u32).field_index as usize;
        let bags = profiles[0].words.bins.iter().map(|bin| encoder.fields[field(bin)].name.clone());
        let mut columns = shares::columns(profiles, is_time, (names, &Vec::from_iter(bags)));
        let mut pairs = shares::pairs(profiles, &|at| !columns[at].drifted && !is_time(at), names);
        let mut end = names.layout.numbers();
        for field in encoder.fields.iter().rev() {
            if field.notation.recipe.is_some() {
                let features = columns.drain(end - field.numbers()..end).collect();
                columns.extend(of_media(&field.name, features));
            }
            end -= field.numbers();
        }
        for all in [&mut columns, &mut pairs] {
            all.sort_by(|a, b| b.drifted.cmp(&a.drifted).then(b.size.total_cmp(&a.size)));
        }
        let neighbors =
            samples.map(|it| neighbors::test(it, is_time, progress)).transpose()?.flatten();
        let mut found =
            Self { rows, drifted: false, columns, pairs, neighbors, warnings: Vec::new() };
        // A query need not have a constant column, and its cells are not read.
        let constants = encoder.fields.iter().filter(|field| field.is_constant());
        constants.for_each(|field| found.columns.retain(|it| it.name != field.name));
        found.drifted = found.shows_change();
        Ok(found)
    }
}

/// Reports a column of sound, pictures or encoded text by the feature that has moved most.
fn of_media(name: &str, features: Vec<ColumnDrift>) -> Option<ColumnDrift> {
    let most = features
        .into_iter()
        .max_by(|a, b| a.drifted.cmp(&b.drifted).then(a.size.total_cmp(&b.size)))?;
    let change = most.change.map(|it| Change { rows: format!("{} {}", most.name, it.rows), ..it });
    Some(ColumnDrift { name: name.to_owned(), change, ..most })
}
