//! The back end for dense rows, which builds an index once that is cheaper than going without.
//!
//! Until then a [`flat`] scan answers. The index is a [`tree`] of 8-bit codes, or where a few
//! principal components bound the distance well, a [`cascade`].

mod axes;
mod cascade;
mod collector;
mod embedding;
mod flat;
mod kmeans;
mod sample;
mod tree;

use std::sync::atomic::{AtomicUsize, Ordering};

use nabe_core::monitor::Monitor;
use nabe_core::parallel::BuiltOnce;
use nabe_core::{Result, memory};
use nabe_kernels::quantized::Norm;

pub(crate) use embedding::MAX_INDICATORS;

use crate::backend::{Backend, IndexedRows, Plan, Request};
use crate::distance::Bounds;
use cascade::Cascade;
use embedding::{EmbeddedRows, Embedding};
use tree::TreeIndex;

/// With fewer numbers than this, the index is built at once: it takes about a millisecond.
const MIN_LAZY_NUMBERS: usize = 1 << 20;
/// The costs of a flat scan's pass over the rows and of building, in queries of that scan.
const PASS_COST: usize = 12;
const BUILD_COST: usize = 100;

/// A way to search dense rows. Tests force one; otherwise a sample of the rows decides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Method {
    Flat,
    #[cfg(test)]
    KdTree,
    Clusters,
    Cascade,
}

pub(crate) struct Dense {
    embedding: Embedding,
    /// The rows' factors, from [`Embedding::row_factors`].
    row_factors: Vec<f64>,
    index: BuiltOnce<DenseIndex>,
    /// The cost of the flat scans so far.
    spent: AtomicUsize,
}

enum DenseIndex {
    Tree(Box<TreeIndex>),
    Cascade(Box<Cascade>),
}

impl Dense {
    /// Creates the back end, or returns `None` where the rows cannot be embedded.
    pub fn new(data: IndexedRows, bounds: Bounds, progress: &dyn Monitor) -> Result<Option<Self>> {
        let Some((embedding, row_factors)) = Embedding::new(data, bounds) else { return Ok(None) };
        let is_small = data.rows.len() * embedding.width() < MIN_LAZY_NUMBERS;
        let (index, spent) = Default::default();
        let mut dense = Self { embedding, row_factors, index, spent };
        if data.forced.map_or(is_small, |method| method != Method::Flat) {
            dense.index = dense.build(data, 0, progress)?.into();
        }
        Ok(Some(dense))
    }

    fn rows<'a>(&'a self, data: IndexedRows<'a>) -> EmbeddedRows<'a> {
        self.embedding.embed_with(data.points, &self.row_factors)
    }

    /// Builds the index. `queries` is the size of the batch that waits for the index.
    fn build(
        &self,
        data: IndexedRows,
        queries: usize,
        progress: &dyn Monitor,
    ) -> Result<DenseIndex> {
        let rows = self.rows(data);
        Ok(match Cascade::new(&rows, data, progress)? {
            Some(cascade) => DenseIndex::Cascade(Box::new(cascade)),
            None => DenseIndex::Tree(Box::new(TreeIndex::new(rows, data, queries, progress)?)),
        })
    }

    /// Whether the index fits in memory. Rows in a mapped file may be more than memory holds, and
    /// so may their codes.
    fn index_fits(&self, data: IndexedRows) -> bool {
        memory::fits(2.0 * data.rows.len() as f64 * (self.embedding.stride() + 16) as f64)
    }
}

impl Backend for Dense {
    fn name(&self) -> &'static str {
        match self.embedding.norm {
            Norm::Euclidean | Norm::Manhattan => "int8",
            Norm::Minkowski(_) => "tree",
        }
    }

    fn plan<'a>(&'a self, request: &'a Request<'a>) -> Result<Plan<'a>> {
        let Request { data, queries, progress, .. } = *request;
        let mut index = self.index.get();
        if index.is_none() && data.forced.is_none() {
            let cost = PASS_COST + queries.rows();
            let is_due = self.spent.fetch_add(cost, Ordering::Relaxed) + cost > BUILD_COST;
            if (is_due || !flat::has_tight_bounds(self.embedding.norm)) && self.index_fits(data) {
                index =
                    Some(self.index.get_or_build(|| self.build(data, queries.rows(), progress))?);
            }
        }
        let queries = self.embedding.embed(queries, data.metric);
        Ok(match index {
            Some(DenseIndex::Tree(tree)) => tree.plan(queries, request)?,
            Some(DenseIndex::Cascade(cascade)) => cascade.plan(queries, request)?,
            None => flat::plan(&self.rows(data), &queries, request)?,
        })
    }

    #[cfg(test)]
    fn method(&self) -> Option<Method> {
        Some(match self.index.get() {
            Some(DenseIndex::Tree(tree)) if tree.has_clusters() => Method::Clusters,
            Some(DenseIndex::Tree(_)) => Method::KdTree,
            Some(DenseIndex::Cascade(_)) => Method::Cascade,
            None => Method::Flat,
        })
    }
}
