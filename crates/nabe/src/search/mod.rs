//! Nearest-neighbour search, which is exact unless a recall is stated.
//!
//! An [`Index`] hands its rows to one [`Backend`](backend::Backend): [`dense`] for dense rows,
//! [`inverted`] for sparse ones, [`bits`] and [`incomplete`] for the distances that count columns,
//! and [`scan`] where none has bounds for the distance. A back end only rules rows out, under a
//! proof. [`refine`] gives the rest their reference distances.
//! Only [`approximate`] may miss a row.

pub(crate) mod approximate;
mod backend;
mod bits;
mod boxes;
mod dense;
mod duplicates;
mod incomplete;
mod index;
mod inverted;
mod rare;
mod refine;
mod result;
mod scan;
mod schedule;
#[cfg(test)]
mod tests;
pub(crate) mod vectors;

pub(crate) use boxes::{BoxBuilder, BoxTree, Content, Side};
pub(crate) use duplicates::Duplicates;
pub(crate) use index::Index;
pub(crate) use inverted::Postings;
pub(crate) use result::SearchResult;

/// Distances this close, relative to their size, are tied.
pub(crate) const TIE: f64 = 1e-9;

/// A row that a search found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Hit {
    pub distance: f64,
    pub row: u32,
}

/// Which rows a search returns.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Selection {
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

/// Which rows may answer: takes a query's number and the first row of a set of duplicates.
pub(crate) type Filter<'a> = Option<&'a (dyn Fn(usize, u32) -> bool + Sync)>;
