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
mod plan;
mod roles;

pub use plan::{Plan, Reading, TargetNumbers};
pub use roles::{Plans, adopt_names, is_positional, name_key, supply_absent};

/// More distinct numbers than this are amounts, and not classes.
const MOST_CLASSES: usize = 20;
/// More distinct words than this among numbers or dates make a column of codes, and are no slips.
const MOST_STRAY_WORDS: usize = 5;
