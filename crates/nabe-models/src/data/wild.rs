//! Extreme outliers: lone values that lie far beyond all the others, such as mistyped ones.

use std::borrow::Cow;
use std::collections::BTreeSet;

use nabe_core::stats::rounded;
use nabe_core::{Code, Warning};

use super::Examples;

/// A value is an extreme outlier if it is this many times as far from the median as any ordinary
/// one. The largest of 1,000 log-normal values with a deviation of 1.5 is that far in under 1% of
/// samples.
const MIN_RATIO: f64 = 8.0;
/// More extreme rows than this are a population of their own, not mistakes.
const MAX_WILD: usize = 3;
/// With fewer rows, the others do not show what is ordinary.
const MIN_ROWS: usize = 30;

/// Returns the range of the ordinary values, if there are extreme outliers. Each row may come
/// `copies` times.
fn ordinary_range(values: &[f64], copies: usize) -> Option<[f64; 2]> {
    if values.len() < MIN_ROWS.saturating_mul(copies) {
        return None;
    }
    let (mut sizes, most) = (values.to_vec(), MAX_WILD * copies);
    let median = *sizes.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1;
    sizes.iter_mut().for_each(|value| *value = (*value - median).abs());
    sizes.select_nth_unstable_by(most, |a, b| b.total_cmp(a));
    sizes[..most].sort_unstable_by(|a, b| b.total_cmp(a));
    let gap =
        sizes[..=most].windows(2).rfind(|pair| pair[1] > 0.0 && pair[0] > MIN_RATIO * pair[1])?;
    Some([median - gap[1], median + gap[1]])
}

/// Warns of the first extreme outlier in a table's targets. Those are the last of `all`, and
/// `origins` has their positions in the table.
pub fn note(target: &str, all: &[f64], origins: &[usize]) -> Option<Warning> {
    let values = &all[all.len().checked_sub(origins.len())?..];
    let Some((row, [low, high])) = first(values, all) else {
        return note_repeated(target, values, all);
    };
    let message = format!(
        "{target:?} is {} in row {}, far beyond the other rows; it counts in every score, but \
         auto, additive, kriging and svm take it as {}; check it against its source",
        rounded(values[row]),
        origins[row] + 1,
        rounded(values[row].clamp(low, high))
    );
    Some(Warning::about(target, Code::Wild, message))
}

/// Warns of a wild value that is too common for a mistake. It may stand for a missing one, or be real,
/// such as a total loss among claims.
fn note_repeated(target: &str, values: &[f64], all: &[f64]) -> Option<Warning> {
    let mut distinct = all.to_vec();
    distinct.sort_unstable_by(f64::total_cmp);
    distinct.dedup();
    let value = values[first(values, &distinct)?.0];
    let rows = values.iter().filter(|&&it| it == value).count();
    let message = format!(
        "{target:?} is {value} in {rows} of the rows, far beyond the others, and is taken as real; \
         if it stands for a missing value, add --missing={value}"
    );
    Some(Warning::about(target, Code::Wild, message))
}

/// Warns of the first wild count or exposure, which every model takes as it is.
pub(super) fn note_unclipped(column: &str, values: &[f64], origins: &[usize]) -> Option<Warning> {
    let row = first(values, values)?.0;
    let (value, row) = (rounded(values[row]), origins[row] + 1);
    let message = format!(
        "{column:?} is {value} in row {row}, far beyond the other rows; check it against its source"
    );
    Some(Warning::about(column, Code::Wild, message))
}

/// Returns the position of the first wild value, and the range of the ordinary ones among `all`.
fn first(values: &[f64], all: &[f64]) -> Option<(usize, [f64; 2])> {
    let [low, high] = ordinary_range(all, 1)?;
    let reach = MIN_RATIO / 2.0 * (high - low);
    let row = values.iter().position(|value| (value - low.midpoint(high)).abs() > reach)?;
    Some((row, [low, high]))
}

impl Examples {
    /// Returns the rows with an extreme outlier in a numeric column, unless there are too many to
    /// be mistakes.
    pub fn wild_rows(&self) -> Vec<usize> {
        /// Wide rows are pixels or embeddings, where one cell hardly moves a model.
        const MAX_COLUMNS: usize = 200;
        let numbers = &self.points.numbers;
        let of_column = |column: usize| {
            let cells = (0..self.rows()).map(|row| numbers.get(row, column));
            let range = ordinary_range(&Vec::from_iter(cells.clone().filter(|it| !it.is_nan())), 1);
            let is_wild = |cell: f64| {
                range.is_some_and(|[low, high]| (cell - low.midpoint(high)).abs() > high - low)
            };
            Vec::from_iter(cells.enumerate().filter(|cell| is_wild(cell.1)).map(|cell| cell.0))
        };
        let columns = 0..if numbers.width() <= MAX_COLUMNS { numbers.width() } else { 0 };
        let rows = BTreeSet::from_iter(columns.flat_map(of_column));
        if rows.len() <= MAX_WILD { Vec::from_iter(rows) } else { Vec::new() }
    }

    /// Returns the targets, with a regression's extreme outliers clipped to the ordinary range.
    /// Least squares would bend every curve toward them. Models from files of format 2 took them as
    /// they were.
    pub fn tamed_targets(&self) -> Cow<'_, [f64]> {
        let copies =
            self.redundancy.filter(|_| self.layout.classes == 0).map(|it| it.copies.round());
        match copies.and_then(|copies| ordinary_range(&self.targets, copies as usize)) {
            Some([low, high]) => self.targets.iter().map(|it| it.max(low).min(high)).collect(),
            None => Cow::Borrowed(&self.targets),
        }
    }

    /// Returns these rows with their [tamed targets](Self::tamed_targets).
    pub fn tamed(&self) -> Cow<'_, Self> {
        match self.tamed_targets() {
            Cow::Owned(targets) => Cow::Owned(Self { targets: targets.into(), ..self.clone() }),
            Cow::Borrowed(_) => Cow::Borrowed(self),
        }
    }
}
