//! From what is written to what it means: a plan for each column, made once and then followed.

mod clock;
mod codes;
pub mod date;
mod guess;
pub mod missing;
pub mod number;
mod plan;
mod roles;

pub use plan::{Plan, Reading};
pub use roles::{Plans, is_positional, supply_absent};
