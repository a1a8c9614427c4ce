//! Refinement for a block of queries that are scanned together, within a cap on memory.

use nabe_core::Result;
use nabe_kernels::quantized::Candidates;

use super::embedding::Embedding;
use super::tree::Visitor;
use crate::backend::{Deliver, Plan, QueuedQuery, Request, Worker};
use crate::refine::{BoundQuality, Refiner, Shortlist};

/// The most hits that a block may hold. A query with more than its part is searched again, alone.
const BLOCK_HITS: usize = 1 << 20;

/// One thread's state for each query of its block. The buffers are kept from block to block.
pub(super) struct Collector<'a> {
    refiner: Refiner<'a>,
    shortlists: Vec<Shortlist>,
    queries: usize,
    postponed: Vec<usize>,
}

/// Plans a search in blocks of `most` queries, or fewer if their hits would be too many. `worker`
/// makes each thread's function, which returns what [`Collector::finish`] does, and gets those
/// queries again, alone.
pub(super) fn plan<'a, A: FnMut(&[QueuedQuery], Deliver) -> Result<Vec<usize>> + 'a>(
    request: &Request,
    partitions: Vec<u32>,
    most: usize,
    worker: impl Fn() -> A + Sync + 'a,
) -> Plan<'a> {
    let worker = move || -> Worker<'a> {
        let mut answer = worker();
        Box::new(move |block, deliver| {
            for at in answer(block, deliver)? {
                answer(&block[at..=at], &mut |_, hits| deliver(at, hits))?;
            }
            Ok(())
        })
    };
    let block = (BLOCK_HITS / 4 / request.selection.count().max(1)).clamp(1, most);
    Plan { partitions, block, worker: Box::new(worker) }
}

impl<'a> Collector<'a> {
    pub fn new(request: &Request<'a>, embedding: &Embedding) -> Self {
        let refiner = Refiner::new(request, embedding.bound_unit());
        Self { refiner, shortlists: Vec::new(), queries: 0, postponed: Vec::new() }
    }

    /// Begins a block of this many queries, and makes sure that each has a list.
    pub fn begin(&mut self, queries: usize, lists: &mut Vec<Candidates>) {
        self.queries = queries;
        self.shortlists.resize_with(queries.max(self.shortlists.len()), Default::default);
        lists.resize_with(queries.max(lists.len()), Default::default);
    }

    /// Starts the query at position `at` of the block.
    pub fn start(&mut self, at: usize, query: usize, quality: BoundQuality, list: &mut Candidates) {
        self.refiner.start(query, quality, &mut self.shortlists[at], list);
    }

    /// Delivers the answers, except those with too many hits, whose positions it returns.
    pub fn finish(&mut self, lists: &mut [Candidates], deliver: Deliver) -> Vec<usize> {
        let open = Vec::from_iter((0..self.queries).filter(|&at| !lists[at].limit.is_nan()));
        // Answers go to places far apart. Written in a run, their cache misses overlap.
        for run in open.chunks(32) {
            run.iter()
                .for_each(|&at| _ = self.refiner.finish(&mut self.shortlists[at], &mut lists[at]));
            run.iter().for_each(|&at| deliver(at, &self.shortlists[at].hits));
        }
        std::mem::take(&mut self.postponed)
    }
}

impl Visitor for Collector<'_> {
    fn prune(&mut self, at: usize, list: &mut Candidates) {
        let shortlist = &mut self.shortlists[at];
        self.refiner.prune(shortlist, list);
        if self.queries > 1 && shortlist.hits.len() * self.queries > BLOCK_HITS {
            (shortlist.hits, *list) = (Vec::new(), Candidates::closed());
            self.postponed.push(at);
        }
    }
}
