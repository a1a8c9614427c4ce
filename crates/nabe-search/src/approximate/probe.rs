//! A block of queries on its way through an inverted file, at a stated recall.
//!
//! The search goes in rounds, each of which scans some lists' short codes for candidates. The most
//! promising are refined by their long codes, which lowers the query's limit. In a round a list is
//! scanned once for all its queries, and no query's course depends on the others.

use std::cell::Cell;

use nabe_core::Result;
use nabe_kernels::prefetch;
use nabe_kernels::quantized::lists::{Reach, least};
use nabe_kernels::quantized::stored::{self, PANEL};
use nabe_kernels::quantized::two_bit::{self, Terms};
use nabe_kernels::quantized::{Candidates, RoundedVectors};

use super::calibration::{Effort, MAX_K, MIN_K};
use super::shortlist::{Candidate, LongEstimate, Shortlist};
use super::{Ivf, ShortCodes, Task, is_tame, to_estimates};
use crate::Hit;

/// The first round scans this many rows for each neighbour.
const FIRST_ROWS_PER_NEIGHBOR: usize = 8;
/// The second round scans to this fraction of the threshold. Going all the way scans a tenth more.
const NEARER_LISTS: f32 = 0.6;
/// A list counts as farther by this share of its squared spread, since its rows lie farther than its
/// centroid. Usual queries of words then scan an eighth less. The query's radius caps that spread, so
/// near copies are sought by centroids alone.
const SPREAD_PENALTY: f32 = 0.3;
/// A novel query scans this much farther. One between two topics needs it.
const NOVEL_THRESHOLD: f32 = 1.25;
/// A query that lies several times as far out as is usual scans up to this much farther.
const MAX_NOVEL_THRESHOLD: f32 = 3.0;
/// From this multiple of the usual squared distance from a centroid, a query is taken to be of a rare
/// topic. Without that, such queries found as few as 0.86 of their neighbours, and at 1.5 only 0.97.
const RARE_EXCESS: f32 = 1.25;
/// Neighbours start to count as near copies below this share of the squared distance to the centroid.
/// Those of images and words lie at about 1.
const COPY_SHARE: f32 = 0.5;
/// They also do below this multiple of what the projection misses. A group of noisy copies draws a
/// centroid to itself, and without this its queries found 0.87 to 0.94 of their neighbours.
const NOISY_COPY_RATIO: f32 = 3.0;
/// That holds only where the missed part is under this share of the list's squared spread. A query that
/// is merely noisy has more, and with those a batch of image patches took twice as long.
const MAX_COPY_MISSED: f32 = 0.5;
/// The share of the squared distance to the centroid by which rounding may move an estimate.
const COPY_ERROR: f32 = 0.03;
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
    /// The query's [`Terms::shift`].
    shift: f32,
    /// Whether the query may be unlike those of the calibration, and so judges its own effort.
    is_cautious: bool,
    /// Whether the query is so far from the rows or from its neighbours, or so stretched, that few
    /// calibration queries were.
    is_novel: bool,
    /// The remoteness up to which it has scanned.
    threshold: f32,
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

    pub fn stretch(&self, at: usize) -> f32 {
        self.queries[at].stretch
    }

    fn estimates(&self, at: usize) -> &[f32] {
        &self.room.estimates[at * self.short.ranking.rows()..][..self.short.ranking.rows()]
    }

    /// The lists whose [`remoteness`](Self::remoteness) is at most `threshold`.
    fn reach(&self, at: usize, limit: f32, threshold: f32) -> Reach {
        let Query { norm, stretch, .. } = self.queries[at];
        let slope = threshold * norm * stretch;
        let reach = Reach { base: limit, slope, limit, weight: 0.0, penalty: 0.0 };
        if self.is_inner_product() {
            return reach;
        }
        let slope = threshold * limit.max(0.0).sqrt() * stretch;
        let reach = Reach { slope, weight: 1.0, penalty: SPREAD_PENALTY, ..reach };
        reach.based_on(self.task.corpus.space.isa, self.estimates(at), &self.ivf.spreads)
    }

    /// The least threshold at which a query with this limit scans each list: how much farther it is
    /// than the nearest, over the query's radius times the list's spread along it. It is 0 where the
    /// list's typical row is within the limit.
    pub fn remoteness(&self, at: usize, limit: f32) -> impl Fn(usize) -> f32 {
        let (reach, estimates) = (self.reach(at, limit, 1.0), self.estimates(at));
        move |list| reach.remoteness(estimates[list], self.ivf.spreads[list])
    }

    /// A query of a rare topic lies far from every centroid, on the same side as its neighbours. The
    /// errors of their short codes then line up with it, and more so the farther it is. They also
    /// share the part that the projection misses, which raises their estimates by twice that.
    fn margin(&self, at: usize) -> f32 {
        let (margins, excess) = (self.effort.margins, self.excess(at));
        let Query { missed, nearest, is_cautious, .. } = self.queries[at];
        let shared =
            || 2.0 * (missed / nearest).sqrt() * ((excess - 1.0) / (RARE_EXCESS - 1.0)).min(1.0);
        match excess > 1.0 {
            true => (margins[1].max(0.0) * excess).max(shared()).min(1.0),
            false => margins[usize::from(is_cautious)],
        }
    }

    /// A query's squared distance from the nearest centroid, over the largest that is usual.
    fn excess(&self, at: usize) -> f32 {
        let is_known = !self.is_inner_product() && self.task.subset.is_none();
        if is_known { self.queries[at].nearest / self.effort.max_novelty[0] } else { 1.0 }
    }

    /// The greatest lower end that is worth refining. A near copy of the query shares the part that
    /// the projection misses, so its estimate is too high by twice that. No held-out row has near
    /// copies, so the margin need not cover it.
    fn candidate_limit(&self, at: usize) -> f32 {
        let Query { nearest, missed, copy_limit, norm, ref shortlist, .. } = self.queries[at];
        let allowance = if self.is_inner_product() {
            // The query may have any scale, so what its neighbours gain on the centroid stands in.
            MISSED_SHARE * (nearest - shortlist.limit) - self.margin(at) * norm * missed.sqrt()
        } else {
            let closeness = (2.0 - 2.0 * shortlist.limit / copy_limit).clamp(0.0, 1.0);
            let covered = self.margin(at) * (nearest * missed).sqrt();
            closeness * (2.0 * missed + COPY_ERROR * nearest - covered)
        };
        shortlist.limit + allowance.max(0.0)
    }

    fn terms(&self, at: usize, list: usize, margin: f32) -> Terms {
        let (query, stride) = (&self.queries[at], self.ivf.stride());
        let point = &self.room.points[at * stride..][..stride];
        let base = self.ivf.score(self.task.corpus.space, point, list);
        let (gain, size) =
            if self.is_inner_product() { (1.0, query.norm) } else { (2.0, base.sqrt()) };
        Terms { query: at, base, gain, slack: margin * size * query.stretch, shift: query.shift }
    }

    fn push(
        &self,
        coded: &mut two_bit::Queries,
        [at, next]: [usize; 2],
        list: usize,
        terms: Terms,
    ) {
        let origin = if self.is_inner_product() { &ORIGIN } else { self.short.centroid(list) };
        let [point, upcoming] = [at, next].map(|at| &self.projected[at * self.short.width()..]);
        coded.push((point, origin), upcoming, terms);
    }

    /// The estimate of a row from its short code, and what each unit of margin takes from that.
    pub fn appraise(&self, at: usize, position: usize, found: &mut Candidates) -> (f32, f32) {
        let (panel, lane) = (position / PANEL, position % PANEL);
        let mut coded = two_bit::Queries::new(self.task.corpus.space.isa, &self.short.deviations);
        let (lines, masks) = (self.short.lines(panel..panel + 1), &[1 << lane]);
        let (list, found) = (self.short.home(position), std::slice::from_mut(found));
        let terms = Terms { query: 0, ..self.terms(at, list, 1.0) };
        self.push(&mut coded, [at; 2], list, terms);
        found[0].clear();
        found[0].limit = f32::INFINITY;
        coded.scan(two_bit::Panels { lines, masks, first: 0 }, Default::default(), found);
        let (low, unit) =
            (found[0].entries().next(), terms.slack * self.short.factors(position).error);
        (low.map_or(f32::INFINITY, |it| it.1 + unit), unit)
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

    /// Chooses a query's lists for the coming round. False once it is done.
    fn plan(&mut self, at: usize, mut wanted: usize) -> bool {
        let (isa, padded) = (self.task.corpus.space.isa, self.short.ranking.rows());
        let (before, range) = (self.room.visits.len(), at * padded..(at + 1) * padded);
        if self.queries[at].shortlist.limit == f32::INFINITY {
            let unvisited = &mut self.room.unvisited[range];
            while let Some(list) = least(isa, unvisited).filter(|_| wanted > 0) {
                unvisited[list] = f32::NAN;
                self.room.visits.push((list as u32, at as u32));
                let rows = self.task.subset.map_or(self.ivf.spans[list][1], |it| it.counts[list]);
                wanted = wanted.saturating_sub(rows as usize);
            }
            let query = &mut self.queries[at];
            query.is_cautious |= query.met != [0; 2] && !self.effort.is_trial;
            return self.room.visits.len() > before;
        }
        while self.room.visits.len() == before {
            let Some(threshold) = self.next_threshold(at) else { return false };
            self.queries[at].threshold = threshold;
            let reach = self.reach(at, self.queries[at].shortlist.limit, threshold);
            let visit = |list| self.room.visits.push((list as u32, at as u32));
            reach.take(isa, &mut self.room.unvisited[range.clone()], &self.ivf.spreads, visit);
        }
        true
    }

    /// The nearer lists go first, since they lower the limit that the others are chosen by.
    fn next_threshold(&mut self, at: usize) -> Option<f32> {
        let query = &mut self.queries[at];
        // Rows that the filter refuses may lie nearer than the neighbours, as in no calibration.
        query.is_cautious |= !self.effort.is_trial && 4 * query.met[1] > query.met[0];
        let farther = f32::max(self.excess(at).sqrt().min(MAX_NOVEL_THRESHOLD), NOVEL_THRESHOLD);
        let [far, lonely] = self.novelty(at, self.queries[at].shortlist.limit);
        let (query, [max_far, max_lonely]) = (&mut self.queries[at], self.effort.max_novelty);
        // The limit says little until the usual lists are scanned, or under a filter.
        let is_lonely = lonely > max_lonely && query.threshold >= self.effort.thresholds[0];
        query.is_novel |= self.task.subset.is_none() && (far > max_far || is_lonely);
        query.is_cautious |= query.is_novel;
        let usual = self.effort.thresholds[usize::from(query.is_cautious)]
            * if query.is_novel { farther } else { 1.0 };
        if query.threshold < usual {
            return Some(if query.threshold < 0.0 { NEARER_LISTS * usual } else { usual });
        }
        self.settle(at, true);
        let Query { is_cautious, threshold, ref shortlist, .. } = self.queries[at];
        if !is_cautious {
            return None;
        }
        // Neighbours thin out about exponentially with their lists' remoteness, at a rate that
        // those found so far reveal.
        let (mut sum, mut count, remoteness) = (0.0, 0.0, self.remoteness(at, shortlist.limit));
        for hit in shortlist.candidates.iter().filter(|it| it.low <= shortlist.limit) {
            let list = self.short.home(hit.position as usize);
            (sum, count) = (sum + remoteness(list).powi(2), count + 1.0);
        }
        let needed = self.effort.caution * (sum / count).sqrt();
        (needed > 1.02 * threshold).then_some(needed)
    }

    /// Scans the lists of a round, in order.
    fn scan(&mut self) -> Result<()> {
        let (ivf, short, subset) = (self.ivf, self.short, self.task.subset);
        let mut visits = std::mem::take(&mut self.room.visits);
        if self.queries.len() > 1 {
            visits = by_list(&visits, ivf.lists());
        } else {
            visits.sort_unstable();
        }
        let panels = |visitors: &[(u32, u32)]| {
            let range = ivf.panels(visitors[0].0 as usize);
            let masks = subset.map_or(&[][..], |subset| &subset.masks[range.clone()]);
            two_bit::Panels {
                first: (range.start * PANEL) as u32,
                lines: short.lines(range),
                masks,
            }
        };
        let mut coded = two_bit::Queries::new(self.task.corpus.space.isa, &short.deviations);
        let mut groups = visits.chunk_by(|a, b| a.0 == b.0).map(|it| (it, panels(it))).peekable();
        while let Some((visitors, rows)) = groups.next() {
            coded.clear();
            for (turn, &(list, at)) in visitors.iter().enumerate() {
                let next = visitors.get(turn + 1).map_or(at, |visit| visit.1) as usize;
                let terms = self.terms(at as usize, list as usize, self.margin(at as usize));
                self.room.bases[at as usize * short.ranking.rows() + list as usize] = terms.base;
                self.push(&mut coded, [at as usize, next], list as usize, terms);
            }
            if let Some((next, _)) = groups.peek() {
                prefetch(ivf.centroid(next[0].0 as usize));
                prefetch(short.centroid(next[0].0 as usize));
            }
            coded.scan(
                rows,
                groups.peek().map(|next| next.1).unwrap_or_default(),
                &mut self.room.waiting,
            );
            for at in visitors.iter().map(|visit| visit.1 as usize) {
                if self.room.waiting[at].len() >= self.room.waiting[at].crowded {
                    self.settle(at, false);
                }
            }
        }
        drop(groups);
        visits.clear();
        self.room.visits = visits;
        self.task.progress.check()
    }

    /// Refines the most promising candidates, or `all` that stay within the limit.
    fn settle(&mut self, at: usize, all: bool) {
        let isa = self.task.corpus.space.isa;
        for attempt in 0_u32.. {
            let (list, query) = (&mut self.room.waiting[at], &self.queries[at]);
            if list.is_empty() {
                break;
            }
            // A refused row is only made up for at first, so that a trial goes as any search does.
            let missing = self.depth.saturating_sub(query.met[0]);
            let wanted = if missing > 0 { missing } else { self.depth } << (attempt / 2).min(16);
            let cut = match all {
                true => list.kth_high(isa, 4 * wanted),
                false => list.kth_high(isa, wanted).min(list.limit + query.shift),
            };
            list.take_up_to(isa, cut, &mut self.room.taken);
            self.refine(at);
            let (limit, list) = (self.candidate_limit(at), &mut self.room.waiting[at]);
            list.limit = limit;
            list.trim(isa);
            if !all && list.limit < f32::INFINITY {
                break;
            }
        }
        self.room.waiting[at].crowded = 2 * self.room.waiting[at].len() + 8 * self.depth;
    }

    /// Moves the candidates that were taken to the shortlist, with far better estimates.
    fn refine(&mut self, at: usize) {
        let Self { ivf, short, task, .. } = *self;
        let (query, stride, space) = (&mut self.queries[at], ivf.stride(), task.corpus.space);
        if task.filter.is_some() {
            let before = self.room.taken.len();
            self.room
                .taken
                .retain(|&position| task.allows(ivf, query.number, ivf.member(position)));
            query.met[1] += before - self.room.taken.len();
        }
        query.met[0] += self.room.taken.len();
        if ivf.codes.rows() == 0 {
            let (rows, mut hits) = (self.room.taken.iter().map(|&it| ivf.member(it)), Vec::new());
            let queries = (task.queries, query.number);
            space.measure(queries, task.corpus.source, &Vec::from_iter(rows), &mut hits);
            let scale = space.scale(queries, &ivf.frame);
            for (hit, &position) in hits.iter().zip(&self.room.taken) {
                let low = scale(hit.distance);
                query.shortlist.push(Candidate { low, position }, low);
            }
            return;
        }
        let Room { rounded, taken, products, bases, .. } = &mut self.room;
        let (bytes, padded) = (&ivf.codes.bytes, rounded.padded());
        // Whole lines are read, which for the last rows would reach past the end.
        let (end, mut last) = (bytes.len().saturating_sub(padded) / stride * stride, Vec::new());
        for &position in &*taken {
            prefetch(short.offsets.part(position as usize..position as usize + 1));
            prefetch(&short.factor_lines(position as usize)[..1]);
            if position as usize * stride >= end && last.is_empty() {
                last = [bytes.part(end..bytes.len()), &vec![0; padded]].concat();
            }
        }
        let codes = |turn: usize| match taken[turn] as usize * stride {
            start if start < end => bytes.part(start..start + padded),
            start => &last[start - end..],
        };
        products.resize(taken.len(), 0.0);
        rounded.products((space.isa, at), (codes, stored::ZERO_POINT), products);
        for (&position, product) in taken.iter().zip(&*products) {
            let place = position as usize;
            let two_bit::Factors { step, term, .. } = short.factors(place);
            let base = bases[at * short.ranking.rows() + short.home(place)];
            let estimate = if space.is_inner_product {
                LongEstimate::of_product(base, (step, *product), query.norm)
            } else {
                let offset = short.offsets.part(place..place + 1)[0];
                LongEstimate::of_distance(
                    (base, offset),
                    (step, *product),
                    (query.norm, term, stride),
                )
            };
            query.shortlist.offer(ivf, position, estimate);
        }
    }
}

/// Orders visits by list, with a counting sort.
fn by_list(visits: &[(u32, u32)], lists: usize) -> Vec<(u32, u32)> {
    let (mut starts, mut sorted) = (vec![0; lists + 1], vec![(0, 0); visits.len()]);
    visits.iter().for_each(|visit| starts[visit.0 as usize + 1] += 1);
    (1..lists).for_each(|list| starts[list] += starts[list - 1]);
    for &visit in visits {
        sorted[starts[visit.0 as usize]] = visit;
        starts[visit.0 as usize] += 1;
    }
    sorted
}
