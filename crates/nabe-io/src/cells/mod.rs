//! Type inference and cell parsing. Each column gets a plan from its first cells, which then
//! parses all of them.

mod amounts;
mod categories;
pub mod clock;
pub mod codes;
pub mod date;
mod dates;
pub mod decimal;
pub mod formula;
mod guess;
pub mod missing;
pub mod number;
mod paths;
mod plan;
mod roles;

pub use plan::{Plan, Reading, TargetNumbers};
pub use roles::{Plans, adopt_names, is_positional, name_key, supply_absent};

/// More distinct numbers than this are amounts, and not classes.
const MOST_CLASSES: usize = 20;
/// More distinct words than this among numbers or dates make a column of codes, and are no slips.
const MOST_STRAY_WORDS: usize = 5;

/// Whether there are more distinct cells than [`MOST_CLASSES`].
fn are_many<'a>(mut cells: impl Iterator<Item = &'a str>) -> bool {
    let mut seen = foldhash::HashSet::default();
    cells.any(|cell| seen.insert(cell) && seen.len() > MOST_CLASSES)
}

/// The commonest value, the larger of equals, and its count.
pub fn commonest<T: Copy + Ord + std::hash::Hash>(
    values: impl Iterator<Item = T>,
) -> Option<(T, usize)> {
    let mut counts = foldhash::HashMap::default();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(value, count)| (count, value))
}
