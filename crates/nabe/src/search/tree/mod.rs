//! The back end for dense rows: a k-d tree whose leaves are quantized to one byte a number.
//!
//! With few columns the tree skips nearly every leaf. With many it skips none, but still helps: a
//! query starts in its own leaf, which sets a tight limit early, and a column with a much larger
//! spread than the others is split until it no longer dominates the quantization error.

mod axes;
mod build;
mod embedding;
mod nodes;

use std::sync::Arc;

use nabe_kernels::quantized::{Candidates, Norm, QueryBatch, stride};

pub(super) use embedding::MOST_INDICATORS;

use super::backend::{Backend, Deliver, IndexedRows, Plan, QueuedQuery, Request};
use super::refine::{Refiner, Shortlist};
use crate::Result;
use crate::metric::Bounds;
use crate::monitor::Monitor;
use embedding::{EmbeddedRows, Embedding};
use nodes::KdTree;

/// Enough queries to hide the fetch of a leaf from memory; more would crowd the L2 cache.
const BLOCK: usize = 384;
/// The most hits that a block may hold. A query with more than its part is searched again, alone.
const BLOCK_HITS: usize = 1 << 20;

pub(super) struct QuantizedTree {
    embedding: Embedding,
    tree: KdTree,
    /// False where a row of zeros under cosine lies nearer in the embedding than it really is.
    has_upper_bounds: bool,
}

impl QuantizedTree {
    /// Nothing where the rows cannot be embedded.
    pub fn new(data: IndexedRows, bounds: Bounds, progress: &dyn Monitor) -> Result<Option<Self>> {
        let Some(embedding) = Embedding::new(data.points, data.metric, bounds, data.isa) else {
            return Ok(None);
        };
        let Some(embedded) = embedding.embed_rows(data.points, data.metric) else {
            return Ok(None);
        };
        let tree = KdTree::new(&embedded, data.rows.to_vec(), data.isa, progress)?;
        let has_upper_bounds = !embedded.has_zero_rows();
        Ok(Some(Self { embedding, tree, has_upper_bounds }))
    }
}

impl Backend for QuantizedTree {
    fn name(&self) -> &'static str {
        match self.embedding.norm() {
            Norm::Euclidean | Norm::Manhattan => "int8",
            Norm::Minkowski(_) => "tree",
        }
    }

    fn plan<'a>(&'a self, request: &'a Request<'a>) -> Plan<'a> {
        let queries = Arc::new(self.embedding.embed(request.queries, request.data.metric));
        let shared = queries.clone();
        Plan {
            partition: Box::new(move |query| self.tree.leaf_of(&shared, query)),
            block: (BLOCK_HITS / 4 / request.selection.count().max(1)).clamp(1, BLOCK),
            worker: Box::new(move || {
                let mut worker = TreeWorker {
                    index: self,
                    queries: queries.clone(),
                    progress: request.progress,
                    refiner: request.refiner(self.embedding.bound_unit()),
                    batch: QueryBatch::default(),
                    shortlists: Vec::new(),
                };
                Box::new(move |block, deliver| {
                    for at in worker.answer(block, deliver)? {
                        worker.answer(&block[at..=at], &mut |_, hits| deliver(at, hits))?;
                    }
                    Ok(())
                })
            }),
        }
    }
}

/// One thread's buffers, which are kept from block to block.
struct TreeWorker<'a> {
    index: &'a QuantizedTree,
    queries: Arc<EmbeddedRows<'a>>,
    progress: &'a dyn Monitor,
    refiner: Refiner<'a>,
    batch: QueryBatch,
    shortlists: Vec<Shortlist>,
}

impl TreeWorker<'_> {
    /// Answers a block, except for queries with too many hits, whose positions it returns.
    fn answer(&mut self, block: &[QueuedQuery], deliver: Deliver) -> Result<Vec<usize>> {
        let Self { index, queries, progress, refiner, batch, shortlists } = self;
        let stride = stride(index.embedding.width());
        if shortlists.len() < block.len() {
            shortlists.resize_with(block.len(), Default::default);
            batch.lists.resize_with(block.len(), Default::default);
            batch.points.resize(block.len() * stride, 0.0);
        }
        block.iter().for_each(|queued| queries.prefetch(queued.query));
        for (at, &QueuedQuery { query, .. }) in block.iter().enumerate() {
            let mut quality =
                queries.write_query(query, &mut batch.points[at * stride..][..stride]);
            quality.has_upper_bounds &= index.has_upper_bounds;
            refiner.start(query, quality, &mut shortlists[at], &mut batch.lists[at]);
        }
        let mut postponed = Vec::new();
        let most_hits = if block.len() > 1 { BLOCK_HITS / block.len() } else { usize::MAX };
        let mut prune = |at: usize, list: &mut Candidates| {
            refiner.prune(&mut shortlists[at], list);
            if shortlists[at].hits.len() > most_hits {
                shortlists[at].hits = Vec::new();
                *list = Candidates::closed();
                postponed.push(at);
            }
        };
        let own_leaves: Vec<_> = block.iter().map(|queued| queued.partition).collect();
        let projections = block.iter().filter_map(|queued| queries.projections.get(queued.query));
        let projections: Vec<_> = projections.flatten().copied().collect();
        index.tree.traverse(batch, &own_leaves, &projections, &mut prune, *progress)?;
        let lists = shortlists.iter_mut().zip(&mut batch.lists).take(block.len());
        for (at, (shortlist, list)) in lists.enumerate() {
            if !list.limit.is_nan() {
                deliver(at, refiner.finish(shortlist, list));
            }
        }
        Ok(postponed)
    }
}
