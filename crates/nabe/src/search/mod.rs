//! Exact nearest-neighbour search.
//!
//! [`space`] defines the distance. Everything else only rules rows out, under a proof, so that
//! few need measuring: [`chart`] gives dense rows coordinates, [`tree`] bounds their distances,
//! [`inverted`] does so for sparse rows, and [`shortlist`] measures what is left.

mod axes;
mod chart;
mod duplicates;
mod found;
mod index;
mod inverted;
mod points;
mod rare;
mod shortlist;
mod space;
#[cfg(test)]
mod tests;
mod tree;
mod worker;

pub(crate) use duplicates::Duplicates;
pub(crate) use found::Found;
pub(crate) use index::Index;
pub(crate) use points::{Points, UNSEEN};
pub(crate) use space::{Metric, Space};

/// Distances this close, relative to their size, are tied.
pub(crate) const TIE: f64 = 1e-9;

/// A row that a search found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Hit {
    pub distance: f64,
    pub row: u32,
}

/// How far a search goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reach {
    /// This many rows, and all that are tied with the last of them.
    Nearest(usize),
    /// Every row at this distance or less.
    Within(f64),
}

impl Reach {
    /// The number of rows asked for, or zero.
    fn count(self) -> usize {
        if let Self::Nearest(k) = self { k } else { 0 }
    }
}

/// Which rows may answer: takes a query's number and the first row of a set of duplicates.
pub(crate) type Allow<'a> = Option<&'a (dyn Fn(usize, u32) -> bool + Sync)>;
