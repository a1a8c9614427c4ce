//! Nearest-neighbour and Bayes classification.

mod error;
mod progress;
mod search;
pub mod table;
mod warning;

pub use error::{Error, Result};
pub use progress::Progress;
pub use warning::Warning;
