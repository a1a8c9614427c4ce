//! A cascade for wide rows with correlated columns, under Euclidean distance.
//!
//! A tree of 8-bit codes over the rows' [`projection`]s gives lower bounds from a small share of
//! the products. The rows that those leave are reranked by their whole 8-bit codes and the query's
//! 16-bit ones, and then refined as usual.
//!
//! Invariant: if a row is within a query's limit r, their images are within
//!
//! ```text
//! r (1 + γ + 10⁻⁵) + 2.01 γ ‖φ(q)‖
//! ```
//!
//! Here φ and γ are as in [`projection`], and the other symbols as in [`nabe_kernels::quantized`].
//!
//! Proof: the images are off by γ ‖q‖ and γ ‖x‖, and ‖x‖ ≤ ‖q‖ + d. The norm of φ(q) is that of q̂,
//! which is within γ < 0.003 of ‖q‖.

mod projection;

use std::sync::Arc;

use nabe_core::Result;
use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_core::table::Matrix;
use nabe_kernels::quantized::{
    Candidates, Norm, QueryBatch, RecordWriter, RerankCodes, RerankQuery, SMALLEST,
};
use rayon::prelude::*;

use super::Method;
use super::collector::{self, Collector};
use super::embedding::{EmbeddedRows, Embedding};
use super::tree::{Tree, Visitor};
use crate::backend::{Deliver, IndexedRows, Plan, QueuedQuery, Request};
use projection::Projection;

/// With narrower or fewer rows than these, a cascade saves less than it costs.
const MIN_WIDTH: usize = 128;
const MIN_ROWS: usize = 8192;
/// The numbers of rows that are projected together, and of rows in one thread's task.
const BATCH: usize = 12;
const TASK: usize = 64 * BATCH;
/// The number of queries in a block. The more there are, the fewer times a row's codes come from
/// memory.
const BLOCK: usize = 768;
/// A leaf's whole codes should fit the L2 cache.
const LEAF_ROWS: usize = 512;

pub(super) struct Cascade {
    projection: Projection,
    /// The identity embedding, for the projected rows.
    identity: Embedding,
    /// The tree over the images. It numbers the rows by their positions among those indexed, and so
    /// do the codes.
    tree: Tree,
    codes: RerankCodes,
}

impl Cascade {
    /// Builds a cascade, or returns `None` where it would not pay.
    pub fn new(
        embedded: &EmbeddedRows,
        data: IndexedRows,
        progress: &dyn Monitor,
    ) -> Result<Option<Self>> {
        let (embedding, rows) = (embedded.embedding, data.rows);
        let may_pay = embedding.width() >= MIN_WIDTH && rows.len() >= MIN_ROWS;
        let is_wanted = data.forced.map_or(may_pay, |method| method == Method::Cascade);
        let projection = (is_wanted && embedding.norm == Norm::Euclidean)
            .then(|| Projection::train(embedded, rows, data.forced.is_some()));
        let Some(projection) = projection.flatten() else { return Ok(None) };
        let mut codes = RerankCodes::new(data.isa, embedding.width(), rows.len());
        let writers = codes.writers(TASK).into_iter().map(Some).collect();
        let images = project(&projection, embedded, rows, writers, progress)?;
        let identity = Embedding::identity(projection.width(), data.isa);
        let (images, positions) =
            (identity.embed_with(&images, &[]), Vec::from_iter(0..rows.len() as u32));
        let leaf_rows = LEAF_ROWS.min(rows.len().div_ceil(4)).max(64);
        let tree = Tree::new(&images, &positions, None, leaf_rows, progress)?;
        Ok(Some(Self { projection, identity, tree, codes }))
    }

    pub fn plan<'a>(
        &'a self,
        queries: EmbeddedRows<'a>,
        request: &'a Request<'a>,
    ) -> Result<Plan<'a>> {
        let numbers = Vec::from_iter(0..queries.rows() as u32);
        let writers = numbers.chunks(TASK).map(|_| None).collect();
        let images = project(&self.projection, &queries, &numbers, writers, request.progress)?;
        let embedded = self.identity.embed_with(&images, &[]);
        let partitions = self.tree.leaves_of(&embedded, request.progress)?;
        let queries = Arc::new(queries);
        Ok(collector::plan(request, partitions, BLOCK, move || {
            let mut worker = CascadeWorker {
                queries: queries.clone(),
                images: images.clone(),
                progress: request.progress,
                batch: QueryBatch::default(),
                reranker: Reranker {
                    cascade: self,
                    k: request.selection.count(),
                    collector: Collector::new(request, queries.embedding),
                    queries: Vec::new(),
                    lists: Vec::new(),
                    positions: Default::default(),
                },
            };
            move |block: &[QueuedQuery], deliver: Deliver| worker.answer(block, deliver)
        }))
    }
}

/// The rows' images. Each run of [`TASK`] rows has one of `writers`, which codes their residuals
/// while those are in the cache.
fn project(
    projection: &Projection,
    embedded: &EmbeddedRows,
    rows: &[u32],
    writers: Vec<Option<RecordWriter>>,
    progress: &dyn Monitor,
) -> Result<Points> {
    let width = projection.width();
    let mut images = vec![0.0; rows.len() * width];
    let parts = rows.par_chunks(TASK).zip(images.par_chunks_mut(TASK * width)).zip(writers);
    parts.try_for_each(|((rows, images), mut writer)| {
        let (mut scratch, mut residuals) = (projection.scratch(), Vec::new());
        for (rows, images) in rows.chunks(BATCH).zip(images.chunks_mut(BATCH * width)) {
            embedded.write_residuals(rows, &projection.centre, &mut residuals);
            writer.iter_mut().for_each(|writer| writer.write(rows, &residuals));
            projection.apply(&residuals, images, &mut scratch);
        }
        progress.check()
    })?;
    Ok(Matrix::from_f32(images, rows.len(), width)?.into())
}

/// One thread's buffers, which are kept from block to block.
struct CascadeWorker<'a> {
    queries: Arc<EmbeddedRows<'a>>,
    images: Points,
    progress: &'a dyn Monitor,
    /// The queries' images, and the rows that wait to be reranked.
    batch: QueryBatch,
    reranker: Reranker<'a>,
}

impl CascadeWorker<'_> {
    fn answer(&mut self, block: &[QueuedQuery], deliver: Deliver) -> Result<Vec<usize>> {
        let Self { queries, images, progress, batch, reranker } = self;
        let Cascade { projection, identity, tree, codes } = reranker.cascade;
        let (embedded, stride) = (identity.embed_with(images, &[]), identity.stride());
        reranker.collector.begin(block.len(), &mut reranker.lists);
        reranker.queries.clear();
        batch.lists.resize_with(reranker.lists.len(), Candidates::closed);
        batch.points.resize(batch.lists.len() * stride, 0.0);
        let (mut point, mut residual) = (vec![0.0; projection.centre.len()], Vec::new());
        for (at, &QueuedQuery { query, .. }) in block.iter().enumerate() {
            let quality = queries.write_query(query, &mut point);
            reranker.collector.start(at, query, quality, &mut reranker.lists[at]);
            queries.write_residuals(&[query as u32], &projection.centre, &mut residual);
            embedded.write(query, &mut batch.points[at * stride..][..stride]);
            // The image keeps the residual's norm.
            let image = (0..stride).map(|column| images.numbers.get(query, column).powi(2));
            let slack = 2.01 * projection.relative_error() * image.sum::<f64>().sqrt() + SMALLEST;
            reranker.queries.push(Query { codes: codes.encode_query(&residual), slack });
            batch.lists[at].limit = reranker.image_limit(at);
        }
        let own_leaves: Vec<_> = block.iter().map(|queued| queued.partition).collect();
        tree.traverse(batch, &own_leaves, &[], reranker, *progress)?;
        Ok(reranker.collector.finish(&mut reranker.lists, deliver))
    }
}

struct Query {
    codes: RerankQuery,
    /// The errors of the query's image, and of that of a row in the same place.
    slack: f64,
}

/// The second stage, which follows each leaf of the first.
struct Reranker<'a> {
    cascade: &'a Cascade,
    k: usize,
    collector: Collector<'a>,
    queries: Vec<Query>,
    /// The candidates that reranking leaves.
    lists: Vec<Candidates>,
    /// Buffers for one query's rows and the next one's.
    positions: [Vec<u32>; 2],
}

impl Reranker<'_> {
    /// The farthest that the image of a row within a query's limit can be from the query's image.
    fn image_limit(&self, at: usize) -> f32 {
        let stretch = 1.0 + self.cascade.projection.relative_error() + 1e-5;
        (f64::from(self.lists[at].limit) * stretch + self.queries[at].slack) as f32
    }

    /// Reranks the first of [`Self::positions`], and lowers the limit of `waiting` to match.
    fn rerank(&mut self, at: usize, waiting: &mut Candidates) {
        let list = &mut self.lists[at];
        self.cascade.codes.rerank(&self.queries[at].codes, &self.positions[0], list);
        if list.len() >= list.crowded {
            self.collector.prune(at, list);
            waiting.limit = self.image_limit(at);
        }
    }
}

impl Visitor for Reranker<'_> {
    /// The lists of the first stage are never crowded: a leaf adds few enough.
    fn prune(&mut self, _: usize, _: &mut Candidates) {}

    fn leaf_done(&mut self, queries: &[u32], waiting: &mut [Candidates]) {
        let (isa, mut pending) = (self.cascade.identity.isa, None);
        for at in queries.iter().map(|&at| at as usize) {
            if waiting[at].is_empty() {
                continue;
            }
            // The likeliest rows go first, since they may rule the others out.
            let is_first_leaf = self.k > 0 && waiting[at].limit == f32::INFINITY;
            if is_first_leaf {
                let cut = waiting[at].kth_high(isa, 2 * self.k + 8);
                waiting[at].take_up_to(isa, cut, &mut self.positions[1]);
                self.positions.swap(0, 1);
                self.rerank(at, &mut waiting[at]);
                self.positions.swap(0, 1);
                waiting[at].trim(isa);
            }
            // A query's first rows are prefetched while the query before it is reranked.
            waiting[at].take_up_to(isa, f32::INFINITY, &mut self.positions[1]);
            if is_first_leaf {
                // Every row of that leaf waited, and no later one needs as much room.
                let limit = waiting[at].limit;
                waiting[at] = Candidates::closed();
                waiting[at].limit = limit;
            }
            self.cascade.codes.prefetch(&self.queries[at].codes, &self.positions[1]);
            if let Some(earlier) = pending.replace(at) {
                self.rerank(earlier, &mut waiting[earlier]);
            }
            self.positions.swap(0, 1);
        }
        if let Some(last) = pending {
            self.rerank(last, &mut waiting[last]);
        }
    }
}
