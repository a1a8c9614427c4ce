//! A block of queries on its way through an inverted file, at a stated recall.
//!
//! The search goes in rounds, each of which scans some lists' short codes for candidates. The most
//! promising are refined by their long codes, which lowers the query's limit. In a round a list is
//! scanned once for all its queries, and no query's course depends on the others.

mod planning;
mod scanning;

use std::cell::Cell;

use nabe_core::Result;
use nabe_kernels::quantized::lists::least;
use nabe_kernels::quantized::{Candidates, RoundedVectors, stored, two_bit};

use super::calibration::{Effort, MAX_K, MIN_K};
use super::shortlist::Shortlist;
use super::{Ivf, ShortCodes, Task, is_tame, to_estimates};
use crate::Hit;

/// The first round scans this many rows for each neighbour.
const FIRST_ROWS_PER_NEIGHBOR: usize = 8;
/// Neighbours start to count as near copies below this share of the squared distance to the centroid.
/// Those of images and words lie at about 1.
const COPY_SHARE: f32 = 0.5;
/// They also do below this multiple of what the projection misses. A group of noisy copies draws a
/// centroid to itself, and without this its queries found 0.87 to 0.94 of their neighbours.
const NOISY_COPY_RATIO: f32 = 3.0;
/// That holds only where the missed part is under this share of the list's squared spread. A query that
/// is merely noisy has more, and with those a batch of image patches took twice as long.
const MAX_COPY_MISSED: f32 = 0.5;
/// The share of a residual that the projection is taken to miss under an inner product.
const MISSED_SHARE: f32 = 0.3;

static ORIGIN: [f32; two_bit::MAX_WIDTH] = [0.0; _];

struct Query {
    /// The query's position in the task.
    number: usize,
    norm: f32,
    /// See [`ShortCodes::stretch`].
    stretch: f32,
    /// The query's least estimate for a centroid whose list has rows to find.
    nearest: f32,
    /// The squared norm of the part of its residual from that centroid which the projection misses.
    missed: f32,
    /// The squared distance below which its neighbours start to count as near copies.
    copy_limit: f32,
    /// The query's [`two_bit::Terms::shift`].
    shift: f32,
    /// Whether the query may be unlike those of the calibration, and so judges its own effort.
    is_cautious: bool,
    /// Whether the query is so far from the rows or from its neighbours, or so stretched, that few
    /// calibration queries were.
    is_novel: bool,
    /// The remoteness up to which it has scanned.
    threshold: f32,
    /// The number of lists that it has scanned since it had a limit.
    visited: usize,
    /// Candidates that the filter has passed, and has refused.
    met: [usize; 2],
    shortlist: Shortlist,
}

/// Memory that a thread keeps for its next search. Allocating it again took a tenth of a query.
#[derive(Default)]
struct Room {
    points: Vec<f32>,
    rounded: RoundedVectors,
    /// The estimated squared distance or negated product for each query and centroid.
    estimates: Vec<f32>,
    /// A copy of `estimates`, with NaN for a list that was scanned or has nothing to find.
    unvisited: Vec<f32>,
    /// The true value of each estimate whose list was scanned.
    bases: Vec<f32>,
    waiting: Vec<Candidates>,
    /// The lists of the coming round, each with a query.
    visits: Vec<(u32, u32)>,
    taken: Vec<u32>,
    products: Vec<f32>,
}

thread_local!(static SPARE: Cell<Room> = Cell::default());

pub(super) struct Probe<'a> {
    ivf: &'a Ivf,
    short: &'a ShortCodes,
    task: Task<'a>,
    effort: Effort,
    /// The neighbours that each query looks for, which are never so few as to make its limit noisy.
    depth: usize,
    projected: Vec<f32>,
    queries: Vec<Query>,
    room: Room,
}

impl<'a> Probe<'a> {
    /// Ranks the lists for the task's queries with these `numbers`. `projected` has their
    /// projections, if those are known.
    pub fn new(
        (ivf, short): (&'a Ivf, &'a ShortCodes),
        task: Task<'a>,
        (numbers, mut projected): (&[u32], Vec<f32>),
        effort: Effort,
    ) -> Self {
        let (space, padded) = (task.corpus.space, short.ranking.rows());
        let (mut room, stride, width) = (SPARE.take(), ivf.stride(), short.width());
        let Room { points, rounded, estimates, .. } = &mut room;
        task.coordinates(numbers, &ivf.frame, points);
        if projected.is_empty() {
            projected.resize(numbers.len() * width, 0.0);
            short.projection.multiply(space.isa, (points, stride), rounded, &mut projected);
        }
        estimates.resize(numbers.len() * padded, 0.0);
        short.ranking.multiply(space.isa, (&projected, width), rounded, estimates);
        rounded.set(space.isa, points, stride);
        let (depth, mut queries) = (task.k.max(MIN_K), Vec::with_capacity(numbers.len()));
        for (point, estimates) in points.chunks(stride).zip(estimates.chunks_mut(padded)) {
            to_estimates(estimates, &short.squared_norms, space.is_inner_product);
            for (estimate, &count) in
                estimates.iter_mut().zip(task.subset.map_or(&[][..], |it| &it.counts))
            {
                *estimate = if count == 0 { f32::NAN } else { *estimate };
            }
            // What the projection leaves out is taken to be the same for every list.
            let first = least(space.isa, estimates).unwrap_or(0);
            let nearest = ivf.score(space, point, first);
            let rest = nearest - estimates[first];
            estimates.iter_mut().for_each(|estimate| *estimate += rest);
            let norm = (-stored::score(space.isa, (point, true), point, (&[], 0.0))).sqrt();
            let own = (&projected[queries.len() * width..][..width], false);
            let seen = stored::score(space.isa, own, short.centroid(first), (&[], 0.0));
            let spread = ivf.spreads[first].powi(2);
            let missed = match space.is_inner_product {
                true => MISSED_SHARE * spread,
                false => (nearest - seen).max(0.0),
            };
            let noise = if missed < MAX_COPY_MISSED * spread { missed } else { 0.0 };
            let stretch = match space.is_inner_product {
                true => short.stretch(own.0, &ORIGIN, norm * norm),
                false => short.stretch(own.0, short.centroid(first), nearest),
            };
            // The best products with such a query are those of extreme rows, whose codes are clipped.
            let is_novel = space.is_inner_product && stretch > effort.max_stretch;
            queries.push(Query {
                stretch,
                missed,
                copy_limit: (COPY_SHARE * nearest).max(NOISY_COPY_RATIO * noise),
                number: numbers[queries.len()] as usize,
                norm,
                nearest,
                shift: f32::from(space.is_inner_product)
                    * (2.0 * norm * ivf.spreads[first] - nearest),
                is_cautious: is_novel || task.subset.is_some() || task.k > MAX_K,
                is_novel,
                threshold: f32::NEG_INFINITY,
                visited: 0,
                met: [0; 2],
                shortlist: Shortlist::new(depth, f32::INFINITY),
            });
        }
        room.unvisited.clone_from(&room.estimates);
        room.bases.resize(room.estimates.len(), 0.0);
        room.waiting.resize_with(numbers.len(), Candidates::default);
        for list in &mut room.waiting {
            (list.limit, list.crowded) = (f32::INFINITY, 2 * FIRST_ROWS_PER_NEIGHBOR * depth);
            list.clear();
        }
        room.visits.clear();
        Self { ivf, short, task, effort, depth, projected, queries, room }
    }

    fn is_inner_product(&self) -> bool {
        self.task.corpus.space.is_inner_product
    }

    /// The distances of a query with this limit from the nearest centroid and from its neighbours,
    /// in units that only compare queries.
    pub fn novelty(&self, at: usize, limit: f32) -> [f32; 2] {
        let query = &self.queries[at];
        let unit = if self.is_inner_product() { query.norm.max(f32::MIN_POSITIVE) } else { 1.0 };
        [query.nearest / unit, limit / unit]
    }

    /// The share of a query's squared distance from the nearest centroid that the projection misses.
    pub fn missed_share(&self, at: usize) -> f32 {
        let Query { missed, nearest, .. } = self.queries[at];
        if self.is_inner_product() { 0.0 } else { missed / nearest.max(f32::MIN_POSITIVE) }
    }

    pub fn stretch(&self, at: usize) -> f32 {
        self.queries[at].stretch
    }

    /// A query's squared distance from the nearest centroid, over the largest that is usual.
    fn excess(&self, at: usize) -> f32 {
        let is_known = !self.is_inner_product() && self.task.subset.is_none();
        if is_known { self.queries[at].nearest / self.effort.max_novelty[0] } else { 1.0 }
    }

    /// Returns each query's nearest rows in order, or `None` for a query beyond the range of `f32`.
    pub fn run(mut self) -> Result<Vec<Option<Vec<Hit>>>> {
        let mut open = Vec::from_iter(0..self.queries.len());
        open.retain(|&at| is_tame(self.queries[at].norm));
        let mut wanted = FIRST_ROWS_PER_NEIGHBOR * self.depth;
        while !open.is_empty() {
            open.retain(|&at| self.plan(at, wanted));
            self.scan()?;
            open.iter().for_each(|&at| self.settle(at, false));
            wanted = wanted.saturating_mul(2);
        }
        let Self { ivf, task, room, .. } = self;
        SPARE.set(room);
        let finish = |query: &mut Query| {
            is_tame(query.norm).then(|| {
                let mut hits = Vec::new();
                query.shortlist.narrow(task.k, task.limit(query.number, &ivf.frame));
                query.shortlist.measure(ivf, (task, query.number), &mut hits);
                hits
            })
        };
        Ok(self.queries.iter_mut().map(finish).collect())
    }
}
