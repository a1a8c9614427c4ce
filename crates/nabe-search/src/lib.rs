//! Nearest-neighbour search, which is exact unless a recall is stated.
//!
//! A [`Searcher`] hands its rows to one back end. Those in `exact` only rule rows out, under a
//! proof, and `refine` gives the rest their reference distances. Only [`approximate`] may miss a
//! row. This crate knows nothing of labels or specs.

#![expect(clippy::len_without_is_empty, reason = "only nabe calls these, and never asks that")]
#![allow(missing_docs, reason = "the public API is what the crate `nabe` exports")]

pub mod approximate;
mod backend;
pub mod distance;
mod duplicates;
mod exact;
mod floats;
mod pca;
mod refine;
mod result;
mod schedule;
mod searcher;
pub mod stored;
#[cfg(test)]
mod tests;
pub mod vectors;

pub use duplicates::Duplicates;
pub use exact::boxes::{BoxBuilder, BoxTree, Content, Side};
pub use exact::inverted::Postings;
pub use result::SearchResult;
pub use searcher::Searcher;

/// Distances this close, relative to their size, are tied.
pub const TIE: f64 = 1e-9;

/// A row that a search found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub distance: f64,
    pub row: u32,
}

/// The rule for which rows a search returns.
#[derive(Clone, Copy, Debug)]
pub enum Selection {
    /// This many rows, and all that are tied with the last of them.
    Nearest(usize),
    /// Every row at this distance or less.
    Within(f64),
}

impl Selection {
    /// The number of rows asked for, or zero.
    fn count(self) -> usize {
        if let Self::Nearest(k) = self { k } else { 0 }
    }
}

/// A test of which rows may answer. It takes a query's number and the first row of a set of
/// duplicates.
pub type Filter<'a> = Option<&'a (dyn Fn(usize, u32) -> bool + Sync)>;
