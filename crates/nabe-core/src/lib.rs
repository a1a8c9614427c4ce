//! The lowest layer of nabe: errors, tables and their encoding, statistics, and files.

#![expect(clippy::len_without_is_empty, reason = "only nabe calls these, and never asks that")]
#![allow(missing_docs, reason = "the public API is what the crate `nabe` exports")]

pub mod advice;
pub mod deferred;
pub mod error;
pub mod features;
pub mod hash;
mod kind;
pub mod memory;
pub mod monitor;
pub mod parallel;
pub mod stats;
pub mod store;
pub mod table;
pub mod warning;
pub mod writer;

pub use error::{Error, Result};
pub use warning::{Code, Warning};
