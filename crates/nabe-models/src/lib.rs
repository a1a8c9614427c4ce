//! The model families of nabe, and the datasets, folds and scores that they are fitted with.

#![expect(clippy::len_without_is_empty, reason = "only nabe calls these, and never asks that")]
#![allow(missing_docs, reason = "the public API is what the crate `nabe` exports")]

pub mod conformal;
pub mod data;
pub mod drift;
pub mod explanation;
pub mod families;
pub mod family;
pub mod inspection;
pub mod optimise;
pub mod scoring;
pub mod spec;
pub mod sql;
