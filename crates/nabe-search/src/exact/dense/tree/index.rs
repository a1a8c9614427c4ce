//! A tree over the rows' own coordinates.

use std::sync::Arc;

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::quantized::QueryBatch;

use super::Tree;
use crate::backend::{Deliver, IndexedRows, Plan, QueuedQuery, Request};
use crate::exact::dense::Method;
use crate::exact::dense::axes::PrincipalAxes;
use crate::exact::dense::collector::{self, Collector};
use crate::exact::dense::embedding::EmbeddedRows;
use crate::exact::dense::kmeans::Centroids;

/// The number of queries in a block. It is enough to hide the fetch of a leaf from memory; more
/// would crowd the L2 cache.
const BLOCK: usize = 384;

pub(in crate::exact::dense) struct TreeIndex {
    tree: Tree,
    /// The axes that the tree splits along, where they are not the coordinates.
    axes: Option<PrincipalAxes>,
}

impl TreeIndex {
    pub fn new(
        mut embedded: EmbeddedRows,
        data: IndexedRows,
        queries: usize,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let is_forced = data.forced == Some(Method::Clusters);
        let train = || Centroids::train(&embedded, data.rows, queries, is_forced);
        let centroids = (is_forced || data.forced.is_none()).then(train).flatten();
        let axes = centroids.is_none().then(|| PrincipalAxes::find(&embedded, data.rows)).flatten();
        axes.iter().for_each(|axes| embedded.project_on(axes));
        // Entering a leaf costs a query as much as a few hundred rows do. Small leaves repay that
        // where they can be skipped, which takes few columns or good axes, or where they are a good
        // start.
        let most = if axes.is_some() { 1024 } else { 4096 };
        let leaf_rows = match centroids {
            Some(_) => (data.rows.len() / 16).clamp(64, most),
            None => (64 * embedded.embedding.width())
                .min((data.rows.len() / 16).max(1024))
                .clamp(256, most),
        };
        Ok(Self { tree: Tree::new(&embedded, data.rows, centroids, leaf_rows, progress)?, axes })
    }

    #[cfg(test)]
    pub fn has_clusters(&self) -> bool {
        self.tree.clusters.is_some()
    }

    pub fn plan<'a>(
        &'a self,
        mut queries: EmbeddedRows<'a>,
        request: &'a Request<'a>,
    ) -> Result<Plan<'a>> {
        self.axes.iter().for_each(|axes| queries.project_on(axes));
        let progress = request.progress;
        let partitions = self.tree.leaves_of(&queries, progress)?;
        let queries = Arc::new(queries);
        Ok(collector::plan(request, partitions, BLOCK, move || {
            // One thread's buffers, which are kept from block to block.
            let mut collector = Collector::new(request, queries.embedding);
            let (mut batch, queries) = (QueryBatch::default(), queries.clone());
            move |block: &[QueuedQuery], deliver: Deliver| {
                let stride = queries.embedding.stride();
                collector.begin(block.len(), &mut batch.lists);
                batch.points.resize(batch.lists.len() * stride, 0.0);
                block.iter().for_each(|queued| queries.prefetch(queued.query));
                for (at, &QueuedQuery { query, .. }) in block.iter().enumerate() {
                    let point = &mut batch.points[at * stride..][..stride];
                    let quality = queries.write_query(query, point);
                    collector.start(at, query, quality, &mut batch.lists[at]);
                }
                let own_leaves: Vec<_> = block.iter().map(|queued| queued.partition).collect();
                let keys = block.iter().filter_map(|queued| queries.projections.get(queued.query));
                let keys: Vec<_> = keys.flatten().copied().collect();
                self.tree.traverse(&mut batch, &own_leaves, &keys, &mut collector, progress)?;
                Ok(collector.finish(&mut batch.lists, deliver))
            }
        }))
    }
}
