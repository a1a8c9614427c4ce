//! What a way of searching must provide, and the choice between them.

use std::sync::{Arc, Mutex};

use nabe_core::Result;
use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_kernels::Isa;
use rayon::prelude::*;

use crate::distance::{Bounds, WeightedDistance};
use crate::exact::bits::Bits;
use crate::exact::dense::{Dense, Method};
use crate::exact::incomplete::Incomplete;
use crate::exact::inverted::{InvertedIndex, Postings};
use crate::exact::scan::Scan;
use crate::schedule::block_sizes;
use crate::{Filter, Hit, Selection};

/// A way to find each query's candidates. It passes them, with bounds on their distances, to a
/// [`Refiner`](crate::refine::Refiner), which computes the reference distances and applies the rule
/// for ties.
pub(crate) trait Backend: Send + Sync {
    /// The name that `inspect` shows.
    fn name(&self) -> &'static str;

    /// Does whatever all the threads of one search share.
    fn plan<'a>(&'a self, request: &'a Request<'a>) -> Result<Plan<'a>>;

    /// The back end's inverted index, which is worth saving.
    fn postings(&self) -> Option<&Postings> {
        None
    }

    /// The method by which dense rows are searched at present.
    #[cfg(test)]
    fn method(&self) -> Option<Method> {
        None
    }
}

/// The rows that a back end indexes.
#[derive(Clone, Copy)]
pub(crate) struct IndexedRows<'a> {
    pub points: &'a Points,
    /// The positions to index: one for each set of duplicates.
    pub rows: &'a [u32],
    pub metric: &'a WeightedDistance,
    pub isa: Isa,
    /// The method to use for dense rows, wherever it is valid.
    pub forced: Option<Method>,
}

/// The fastest back end whose bounds hold for these rows and their distance.
pub(crate) fn choose(data: IndexedRows, progress: &dyn Monitor) -> Result<Box<dyn Backend>> {
    progress.check()?;
    let bounds = if data.rows.is_empty() { Bounds::None } else { data.metric.distance.bounds() };
    let chosen = match bounds {
        Bounds::None => None,
        Bounds::UnequalColumns | Bounds::Sets => {
            Bits::new(data, bounds).map(boxed).or_else(|| InvertedIndex::new(data, None).map(boxed))
        }
        Bounds::SharedColumns => Incomplete::new(data, progress)?.map(boxed),
        _ if data.points.sparse.is_some() => InvertedIndex::new(data, None).map(boxed),
        _ => Dense::new(data, bounds, progress)?.map(boxed),
    };
    Ok(chosen.unwrap_or_else(|| boxed(Scan)))
}

pub(crate) fn boxed(backend: impl Backend + 'static) -> Box<dyn Backend> {
    Box::new(backend)
}

/// One batch of queries.
pub(crate) struct Request<'a> {
    pub data: IndexedRows<'a>,
    pub queries: &'a Points,
    pub selection: Selection,
    pub filter: Filter<'a>,
    pub progress: &'a dyn Monitor,
}

/// The division of a request between threads.
pub(crate) struct Plan<'a> {
    /// Each query's partition, such as its leaf, or nothing. Queries are answered in that order, so
    /// that a block of them reads the same rows.
    pub partitions: Vec<u32>,
    /// The most queries in a block.
    pub block: usize,
    /// Makes a worker. It is called once on each thread.
    pub worker: Box<dyn Fn() -> Worker<'a> + Sync + 'a>,
}

/// Answers a block, giving each query's position in it and its hits to the second argument.
pub(crate) type Worker<'a> = Box<dyn FnMut(&[QueuedQuery], Deliver) -> Result<()> + 'a>;
pub(crate) type Deliver<'a> = &'a mut dyn FnMut(usize, &[Hit]);

#[derive(Clone, Copy)]
pub(crate) struct QueuedQuery {
    pub query: usize,
    pub partition: u32,
}

impl<'a> Plan<'a> {
    /// A plan for a back end whose queries share no work.
    pub fn unordered(worker: impl Fn() -> Worker<'a> + Sync + 'a) -> Self {
        Self { partitions: Vec::new(), block: 16, worker: Box::new(worker) }
    }

    /// A plan for a back end that has found each query's hits already.
    pub fn answered(found: Vec<Vec<Hit>>) -> Self {
        let found = Arc::new(found);
        let worker = move || -> Worker {
            let found = found.clone();
            Box::new(move |block, deliver| {
                (0..).zip(block).for_each(|(at, queued)| deliver(at, &found[queued.query]));
                Ok(())
            })
        };
        Self { block: 256, ..Self::unordered(worker) }
    }
}

/// Calls `complete` once for each query, from any thread, with its position, its hits and its item
/// of `slots`.
pub(crate) fn run<S: Send>(
    backend: &dyn Backend,
    request: &Request,
    slots: Vec<S>,
    complete: &(dyn Fn(usize, &[Hit], S) + Sync),
) -> Result<()> {
    let progress = request.progress;
    // Each query's place in the queue, its partition and its norm.
    let queued = size_of::<(QueuedQuery, Option<S>)>() + 16;
    nabe_core::memory::require_per_row("searching for", slots.len(), queued)?;
    let plan = backend.plan(request)?;
    let answer = |worker: &mut Worker, block: &mut [(QueuedQuery, Option<S>)]| {
        progress.check()?;
        worker(&Vec::from_iter(block.iter().map(|entry| entry.0)), &mut |at, hits| {
            let (queued, slot) = &mut block[at];
            slot.take().into_iter().for_each(|slot| complete(queued.query, hits, slot));
        })?;
        assert!(block.iter().all(|entry| entry.1.is_none()), "a query got no answer");
        progress.advance(block.len());
        Ok(())
    };
    let enqueue = |(query, slot): (usize, S)| {
        let partition = plan.partitions.get(query).copied().unwrap_or(0);
        (QueuedQuery { query, partition }, Some(slot))
    };
    if slots.len() <= 1 {
        let mut block: Vec<_> = slots.into_iter().enumerate().map(enqueue).collect();
        return answer(&mut (plan.worker)(), &mut block);
    }
    let mut queue: Vec<_> =
        slots.into_par_iter().with_min_len(1024).enumerate().map(enqueue).collect();
    queue.par_sort_unstable_by_key(|entry| entry.0.partition);
    let threads = rayon::current_num_threads();
    let mut rest = &mut queue[..];
    let sizes = block_sizes(rest.len(), plan.block, threads);
    let blocks = Mutex::new(sizes.map_while(|size| rest.split_off_mut(..size)));
    let next = || blocks.lock().ok()?.next();
    // Each thread keeps one worker with its buffers.
    (0..threads).into_par_iter().try_for_each(|_| {
        let mut worker = (plan.worker)();
        std::iter::from_fn(next).try_for_each(|block| answer(&mut worker, block))
    })
}
