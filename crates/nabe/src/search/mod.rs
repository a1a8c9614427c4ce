//! Exact nearest-neighbour search.

mod points;

pub(crate) use points::{Points, UNSEEN};
