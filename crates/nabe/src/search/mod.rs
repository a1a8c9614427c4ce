//! Exact nearest-neighbour search.

mod index;
mod points;
mod space;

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
