//! Type inference and cell parsing. Each column gets a plan from its first cells, which then
//! parses all of them.

mod clock;
mod codes;
pub mod date;
pub mod decimal;
mod guess;
pub mod missing;
pub mod number;
mod plan;
mod roles;

pub use plan::{Plan, Reading};
pub use roles::{Plans, is_positional, supply_absent};
