//! Rows that act as queries, from which they and their copies are hidden.

use std::ops::Range;

use nabe_core::features::Points;
use nabe_core::table::Matrix;

use super::copies::near_copies;
use super::ivf::draw;
use super::kmeans::TRAINING_ROWS_PER_LIST;
use super::{Corpus, Ivf};

/// The number of rows that calibrate the lists. They take no part in k-means.
pub(super) const HELD_OUT: usize = 512;

pub(super) struct HeldOut {
    pub queries: Points,
    pub rows: Vec<u32>,
    /// Each query's own row and its near copies, in ascending order.
    pub near: Vec<Vec<u32>>,
    /// The members in ascending order, or nothing if every row is one.
    members: Vec<u32>,
}

impl HeldOut {
    pub fn for_lists(ivf: &Ivf, corpus: Corpus) -> Self {
        Self::new(ivf, corpus, |_| 0..HELD_OUT)
    }

    /// Takes rows that k-means did not see, as far as there are any.
    pub fn for_graph(ivf: &Ivf, corpus: Corpus, count: usize) -> Self {
        Self::new(ivf, corpus, |rows| {
            let end = rows.min(HELD_OUT + ivf.lists() * TRAINING_ROWS_PER_LIST + count);
            end.saturating_sub(count)..end
        })
    }

    /// `turns` gives the part of the [`draw`] to take, for a number of distinct rows.
    fn new(ivf: &Ivf, corpus: Corpus, turns: impl Fn(usize) -> Range<usize>) -> Self {
        let distinct = ivf.distinct_rows();
        let drawn = draw(0..distinct.len(), turns(distinct.len()));
        let rows = Vec::from_iter(drawn.into_iter().map(|at| distinct[at as usize]));
        let mut queries = Points::from(Matrix::owning(Vec::new(), 0, 0));
        corpus.source.with_rows(&rows, &mut |points, positions| {
            queries = points.select(&Vec::from_iter(positions.iter().map(|&at| at as usize)));
        });
        let members = if ivf.copies.is_empty() { Vec::new() } else { distinct };
        Self { queries, near: near_copies(ivf, corpus, &rows), rows, members }
    }

    /// Whether a row is a member that may be this query's neighbour.
    pub fn is_other(&self, query: usize, row: u32) -> bool {
        self.near[query].binary_search(&row).is_err()
            && (self.members.is_empty() || self.members.binary_search(&row).is_ok())
    }
}
