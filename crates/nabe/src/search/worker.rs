//! One search, and the state with which a thread answers blocks of its queries.

use nabe_kernels::screen::{Batch, Candidates, stride};

use super::chart::Placed;
use super::index::Path;
use super::inverted::Inverted;
use super::shortlist::{Gauge, Judge, Shortlist, Sight};
use super::space::Ruler;
use super::tree::Tree;
use super::{Allow, Hit, Index, Points, Reach};
use crate::{Progress, Result};

/// Enough queries to hide the fetch of a leaf from memory; more would crowd the L2 cache.
const BLOCK: usize = 384;
/// The hits that a block may hold. A query with more than its share is searched again, alone.
const BLOCK_HITS: usize = 1 << 20;

/// A query, and the leaf that it falls in.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub query: usize,
    pub home: u32,
}

/// Takes the position of a ticket, and its hits.
type Deliver<'a> = &'a mut dyn FnMut(usize, &[Hit]);

/// What the threads of one search share.
pub(super) struct Job<'a> {
    index: &'a Index,
    queries: &'a Points,
    placed: Option<Placed<'a>>,
    reach: Reach,
    allow: Allow<'a>,
    progress: &'a dyn Progress,
}

impl<'a> Job<'a> {
    pub fn new(
        index: &'a Index,
        queries: &'a Points,
        reach: Reach,
        allow: Allow<'a>,
        progress: &'a dyn Progress,
    ) -> Self {
        let placed = match &index.path {
            Path::Tree { chart, .. } => Some(chart.place(queries, index.space())),
            _ => None,
        };
        let reach = match reach {
            Reach::Nearest(k) => Reach::Nearest(k.min(index.rows.len()).max(1)),
            within => within,
        };
        Self { index, queries, placed, reach, allow, progress }
    }

    pub fn ticket(&self, query: usize) -> Ticket {
        match (&self.index.path, &self.placed) {
            (Path::Tree { tree, .. }, Some(placed)) => {
                Ticket { query, home: tree.home(placed, query) }
            }
            _ => Ticket { query, home: 0 },
        }
    }

    /// A size that gives every thread the same number of blocks.
    pub fn block_size(&self, queries: usize) -> usize {
        let most = match self.placed {
            Some(_) => (BLOCK_HITS / 4 / self.reach.count().max(1)).clamp(1, BLOCK),
            None => 16,
        };
        queries.div_ceil(queries.div_ceil(most).next_multiple_of(rayon::current_num_threads()))
    }
}

pub(super) struct Worker<'a> {
    job: &'a Job<'a>,
    judge: Judge<'a>,
    batch: Batch,
    shortlists: Vec<Shortlist>,
    sums: Vec<f64>,
}

impl<'a> Worker<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        let Job { index, queries, reach, allow, .. } = *job;
        let gauge = match &index.path {
            Path::Tree { chart, .. } => chart.gauge(),
            Path::Inverted(inverted) => inverted.gauge(),
            Path::Scan => Gauge::Times(1.0),
        };
        let ruler = Ruler::new(index.space(), index.isa, queries, index.searched());
        let judge = Judge::new(ruler, index.isa, reach, allow, gauge);
        Self { job, judge, batch: Batch::default(), shortlists: Vec::new(), sums: Vec::new() }
    }

    pub fn answer(&mut self, tickets: &[Ticket], deliver: Deliver) -> Result<()> {
        let job = self.job;
        job.progress.check()?;
        if let (Path::Tree { tree, faithful, .. }, Some(placed)) = (&job.index.path, &job.placed) {
            for at in self.walk(tree, placed, *faithful, tickets, deliver)? {
                self.walk(tree, placed, *faithful, &tickets[at..=at], &mut |_, hits| {
                    deliver(at, hits)
                })?;
            }
        } else {
            let (mut short, mut list) = Default::default();
            for (at, ticket) in tickets.iter().enumerate() {
                job.progress.check()?;
                match &job.index.path {
                    Path::Inverted(inverted) => {
                        self.look_up(inverted, ticket.query, &mut short, &mut list)
                    }
                    _ => self.scan(ticket.query, &mut short, &mut list),
                }
                deliver(at, self.judge.close(&mut short, &mut list));
            }
        }
        job.progress.advance(tickets.len());
        Ok(())
    }

    /// Answers a block from the tree. Returns the positions of those that had too many hits.
    fn walk(
        &mut self,
        tree: &Tree,
        placed: &Placed,
        faithful: bool,
        tickets: &[Ticket],
        deliver: Deliver,
    ) -> Result<Vec<usize>> {
        let Self { job, judge, batch, shortlists, .. } = self;
        let stride = stride(placed.chart.width());
        if shortlists.len() < tickets.len() {
            shortlists.resize_with(tickets.len(), Default::default);
            batch.lists.resize_with(tickets.len(), Default::default);
            batch.points.resize(tickets.len() * stride, 0.0);
        }
        tickets.iter().for_each(|ticket| placed.prefetch(ticket.query));
        for (at, ticket) in tickets.iter().enumerate() {
            let mut sight = placed.sight(ticket.query, &mut batch.points[at * stride..][..stride]);
            sight.faithful &= faithful;
            judge.open(ticket.query, sight, &mut shortlists[at], &mut batch.lists[at]);
        }
        let mut postponed = Vec::new();
        let most_hits = if tickets.len() > 1 { BLOCK_HITS / tickets.len() } else { usize::MAX };
        let mut thin = |at: usize, list: &mut Candidates| {
            judge.thin(&mut shortlists[at], list);
            if shortlists[at].hits.len() > most_hits {
                shortlists[at].hits = Vec::new();
                *list = Candidates::closed();
                postponed.push(at);
            }
        };
        let homes: Vec<_> = tickets.iter().map(|ticket| ticket.home).collect();
        let projections = tickets.iter().filter_map(|ticket| placed.projections.get(ticket.query));
        let projections: Vec<_> = projections.flatten().copied().collect();
        tree.walk(batch, &homes, &projections, &mut thin, job.progress)?;
        for (at, (short, list)) in
            shortlists.iter_mut().zip(&mut batch.lists).take(tickets.len()).enumerate()
        {
            if !list.limit.is_nan() {
                deliver(at, judge.close(short, list));
            }
        }
        Ok(postponed)
    }

    fn look_up(
        &mut self,
        inverted: &Inverted,
        query: usize,
        short: &mut Shortlist,
        list: &mut Candidates,
    ) {
        let Job { index, queries, .. } = *self.job;
        self.judge.open(query, Inverted::SIGHT, short, list);
        self.sums.clear();
        self.sums.resize(index.rows.len(), 0.0);
        if queries.numbers.width() + queries.category_columns > 0 {
            self.judge.ruler.dense_sums(query, &index.rows, &mut self.sums);
        }
        inverted.add_shared(queries, query, &mut self.sums);
        let size = inverted.size(queries, query, index.space());
        inverted.screen((size, &self.sums), &index.rows, &mut self.judge, short, list);
    }

    fn scan(&mut self, query: usize, short: &mut Shortlist, list: &mut Candidates) {
        self.judge.open(query, Sight::default(), short, list);
        self.job.index.rows.iter().for_each(|&row| list.push(row, 0.0, 0.0));
        self.judge.thin(short, list);
    }
}
