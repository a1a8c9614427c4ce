//! A block of queries on its way through an inverted file.
//!
//! Each query first scans its nearest lists, which gives it a limit. It then scans the other lists
//! that its [`Effort`] calls for. In both steps a list is scanned once, for all its queries.

use nabe_core::Result;
use nabe_kernels::quantized::stored::{self, CodedQueries, PANEL, Rounded};
use nabe_kernels::quantized::{LARGEST, SMALLEST};

use super::ivf::BATCH;
use super::shortlist::{Candidate, Shortlist};
use super::{Frame, Ivf, Task, keep_nearest};
use crate::Hit;

/// The first step scans this many rows for each neighbour of its [`size_class`].
const FIRST_ROWS_PER_NEIGHBOR: usize = 4;
/// The codes of this many bytes of queries stay in the L2 cache while a list passes.
const GROUP_BYTES: usize = 128 << 10;

/// The largest k that shares a first step, and so a calibration, with this one.
pub(super) fn size_class(k: usize) -> usize {
    k.max(32).next_power_of_two()
}

/// How hard a search tries.
#[derive(Clone, Copy, Debug)]
pub(super) struct Effort {
    /// A list is scanned if its [`Block::remoteness`] is at most this. With none, it is scanned
    /// unless it is proved to be out of reach.
    pub threshold: Option<f32>,
    /// The share of the worst rounding error that is allowed for. At 1 no row of a scanned list
    /// is lost.
    pub margin: f32,
}

impl Effort {
    pub const EXACT: Self = Self { threshold: None, margin: 1.0 };
}

struct Query {
    /// Its position in the task.
    number: usize,
    rounded: Rounded,
    /// Its least estimate for a centroid.
    nearest: f32,
    shortlist: Shortlist,
    /// Candidates that had to be measured early, to bound the memory.
    hits: Vec<Hit>,
    /// The rows that it has scanned.
    scanned: usize,
}

pub(super) struct Block<'a> {
    ivf: &'a Ivf,
    task: Task<'a>,
    effort: Effort,
    points: Vec<f32>,
    /// For each query and centroid, the estimate of the squared distance or the negated product.
    /// NaN marks a list that the first step scanned.
    estimates: Vec<f32>,
    queries: Vec<Query>,
}

/// How far an estimate from codes can be from the truth, as a function of the row's factors.
#[derive(Clone, Copy)]
struct ErrorBound {
    query_norm: f32,
    query_error: f32,
    /// The norm of the origin about which both were rounded.
    origin: f32,
    margin: f32,
    /// The relative error of a sum in `f32`.
    arithmetic: f32,
    is_inner_product: bool,
}

impl ErrorBound {
    /// By Cauchy–Schwarz, |q·x − q̂·x̂| ≤ |q| e_x + e_q |x̂|. The rest is for the arithmetic, and
    /// for narrowing the coordinates. It never falls as either argument grows.
    #[inline]
    fn of(self, norm: f32, error: f32) -> f32 {
        let size = self.query_norm + norm;
        if size + self.origin >= LARGEST as f32 / 2.0 {
            return f32::INFINITY;
        }
        let rounding = self.margin * (self.query_norm * error + self.query_error * (norm + error));
        if self.is_inner_product {
            let product = self.query_norm * (norm + self.origin);
            return rounding
                + self.arithmetic * product
                + SMALLEST as f32 * (size + self.origin + 1.0);
        }
        let shift = 4.0 * f32::EPSILON * self.origin + SMALLEST as f32;
        2.0 * rounding + self.arithmetic * size * size + shift * (2.0 * size + shift)
    }
}

impl<'a> Block<'a> {
    /// Scores the task's queries with these `numbers` against the centroids.
    pub fn new(ivf: &'a Ivf, task: Task<'a>, numbers: &[u32], effort: Effort) -> Self {
        let (space, stride, centroids) =
            (task.corpus.space, ivf.stride(), ivf.centroid_codes.all());
        // Moving the rows adds the same to all of a query's products. Moving the query would not.
        let centre =
            if space.is_inner_product { vec![0.0; stride] } else { ivf.frame.centre.clone() };
        let (frame, mut points) = (Frame { centre, unit: ivf.frame.unit }, Vec::new());
        space.coordinates(task.queries, numbers, &frame, &mut points);
        let mut coded = CodedQueries::new(space.isa, stride, space.is_inner_product);
        let (mut estimates, origin) =
            (vec![0.0; numbers.len() * centroids.rows()], vec![0.0; stride]);
        let mut queries = Vec::with_capacity(numbers.len());
        let batches =
            points.chunks(BATCH * stride).zip(estimates.chunks_mut(BATCH * centroids.rows()));
        for (points, estimates) in batches {
            coded.clear();
            let all = Vec::from_iter(points.chunks(stride).map(|it| coded.push(it, &origin, &[])));
            coded.scores(centroids, estimates);
            for (rounded, estimates) in all.into_iter().zip(estimates.chunks_mut(centroids.rows()))
            {
                if !space.is_inner_product {
                    estimates.iter_mut().for_each(|estimate| *estimate += rounded.squared_norm);
                }
                queries.push(Query {
                    number: numbers[queries.len()] as usize,
                    rounded,
                    nearest: stored::least(space.isa, estimates).map_or(0.0, |at| estimates[at]),
                    shortlist: Shortlist::new(task.k),
                    hits: Vec::new(),
                    scanned: 0,
                });
            }
        }
        Self { ivf, task, effort, points, estimates, queries }
    }

    /// As [`new`](Self::new), after both steps.
    pub fn scanned(ivf: &'a Ivf, task: Task<'a>, numbers: &[u32], effort: Effort) -> Result<Self> {
        let mut block = Self::new(ivf, task, numbers, effort);
        block.scan_nearest()?;
        block.scan_rest().map(|()| block)
    }

    fn estimates(&self, at: usize) -> &[f32] {
        &self.estimates[at * self.ivf.centroid_codes.rows()..][..self.ivf.lists()]
    }

    fn is_inner_product(&self) -> bool {
        self.task.corpus.space.is_inner_product
    }

    /// How far a query lies from the rows, in a unit that only compares queries.
    pub fn novelty(&self, at: usize) -> f32 {
        let Query { nearest, rounded, .. } = self.queries[at];
        match self.is_inner_product() {
            true => nearest / rounded.squared_norm.sqrt().max(f32::MIN_POSITIVE),
            false => nearest.max(0.0).sqrt(),
        }
    }

    /// Whether calibration has seen nothing like this query, which then scans every list in reach.
    pub fn is_novel(&self, at: usize) -> bool {
        self.ivf.calibration.as_ref().is_some_and(|known| self.novelty(at) > known.max_novelty)
    }

    /// The estimate of a list whose remoteness is 0, and what a unit of it adds for a spread of 1.
    fn scale(&self, at: usize, limit: f32) -> (f32, f32) {
        let query = &self.queries[at];
        match self.is_inner_product() {
            true => (limit, query.rounded.squared_norm.sqrt()),
            false => (query.nearest, limit.max(0.0).sqrt()),
        }
    }

    /// The least threshold at which a query with this limit scans a list: how much farther its
    /// centroid is than the nearest, over the query's radius times the list's spread.
    pub fn remoteness(&self, at: usize, list: usize, limit: f32) -> f32 {
        let (estimate, spread) = (self.estimates(at)[list], self.ivf.spreads[list]);
        let (base, slope) = self.scale(at, limit);
        match estimate.is_nan() || self.is_typically_within(estimate, spread, limit) {
            true => f32::NEG_INFINITY,
            false => (estimate - base) / (slope * spread).max(f32::MIN_POSITIVE),
        }
    }

    /// The largest threshold at which these queries scan hardly more rows than at `usual`. Where
    /// the rows lie in clusters, a few lists serve any query that is like them. One that lies
    /// between clusters needs a far higher threshold, which then costs the others nothing.
    pub fn spare_threshold(&self, limits: &[Vec<f32>], usual: f32) -> f32 {
        /// The work that may be added, as a fraction of that on centroids and rows.
        const SPARE: f64 = 0.1;
        let mut work =
            self.queries.iter().map(|it| it.scanned + self.ivf.lists()).sum::<usize>() as f64;
        let mut beyond = Vec::new();
        for (at, limits) in limits.iter().enumerate() {
            for (list, span) in self.ivf.spans.iter().enumerate() {
                match self.remoteness(at, list, limits[0]) {
                    _ if self.estimates(at)[list].is_nan() => {}
                    remoteness if remoteness <= usual => work += f64::from(span[1]),
                    remoteness => beyond.push((remoteness, span[1])),
                }
            }
        }
        beyond.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut left = SPARE * work;
        let affordable = beyond.iter().take_while(|list| {
            left -= f64::from(list.1);
            left >= 0.0
        });
        affordable.last().map_or(usual, |last| last.0.min(1e6))
    }

    #[inline(always)]
    fn is_typically_within(&self, estimate: f32, spread: f32, limit: f32) -> bool {
        estimate + f32::from(!self.is_inner_product()) * spread * spread <= limit
    }

    pub fn shortlist(&self, at: usize) -> &Shortlist {
        &self.queries[at].shortlist
    }

    /// The mean share of the rows that a query has scanned.
    pub fn share_scanned(&self) -> f64 {
        let scanned: usize = self.queries.iter().map(|query| query.scanned).sum();
        scanned as f64 / (self.queries.len() * self.ivf.rows.len()) as f64
    }

    /// The first step.
    pub fn scan_nearest(&mut self) -> Result<()> {
        let (ivf, wanted) = (self.ivf, FIRST_ROWS_PER_NEIGHBOR * size_class(self.task.k));
        let mut visitors = vec![Vec::new(); ivf.lists()];
        for (at, estimates) in (0..).zip(self.estimates.chunks_mut(ivf.centroid_codes.rows())) {
            let mut rows = 0;
            while rows < wanted
                && let Some(list) = stored::least(self.task.corpus.space.isa, estimates)
            {
                estimates[list] = f32::NAN;
                visitors.get_mut(list).into_iter().for_each(|visitors| visitors.push(at));
                rows += ivf.spans.get(list).map_or(0, |span| span[1] as usize);
            }
        }
        self.scan(&visitors)
    }

    /// The second step.
    fn scan_rest(&mut self) -> Result<()> {
        let (spreads, mut visitors) = (&self.ivf.spreads[..], vec![Vec::new(); self.ivf.lists()]);
        for (at, query) in self.queries.iter().enumerate() {
            let limit = query.shortlist.limit;
            let mut visit = |list: usize| visitors[list].push(at as u32);
            let Some(threshold) = self.effort.threshold.filter(|_| !self.is_novel(at)) else {
                (0..spreads.len()).filter(|&list| self.may_reach(at, list)).for_each(visit);
                continue;
            };
            let (base, slope) = self.scale(at, limit);
            let is_wanted = |(&estimate, &spread): (&f32, &f32)| {
                (estimate - base <= threshold * slope * spread)
                    | self.is_typically_within(estimate, spread, limit)
            };
            let pieces = self.estimates(at).chunks(2 * PANEL).zip(spreads.chunks(2 * PANEL));
            for (first, (estimates, spreads)) in (0..).step_by(2 * PANEL).zip(pieces) {
                let pairs = || estimates.iter().zip(spreads);
                // Folding does not stop early, and so it vectorises.
                if pairs().fold(false, |any, pair| any | is_wanted(pair)) {
                    (first..).zip(pairs()).filter(|it| is_wanted(it.1)).for_each(|it| visit(it.0));
                }
            }
        }
        self.scan(&visitors)
    }

    fn error_bound(&self, query: Rounded, origin: f32, margin: f32) -> ErrorBound {
        ErrorBound {
            query_norm: query.squared_norm.sqrt(),
            query_error: query.error,
            origin,
            margin,
            arithmetic: (self.ivf.stride() / 16 + 32) as f32 * f32::EPSILON,
            is_inner_product: self.is_inner_product(),
        }
    }

    /// Whether a list that the query has not scanned may hold a row within its limit.
    fn may_reach(&self, at: usize, list: usize) -> bool {
        let (query, estimate) = (&self.queries[at], self.estimates(at)[list]);
        let ([radius, _, norm], limit) = (self.ivf.extents[list], query.shortlist.limit);
        let bound = self.error_bound(query.rounded, 0.0, 1.0);
        // Taking the centroid as long as the farthest row covers that row's own arithmetic.
        let low =
            estimate - bound.of(norm + radius, self.ivf.centroid_codes.all().rounded(list).error);
        let is_beyond = match self.is_inner_product() {
            true => low - 1.001 * bound.query_norm * radius > limit,
            false => low.max(0.0).sqrt() > 1.001 * (radius + limit.max(0.0).sqrt()),
        };
        !estimate.is_nan() && !is_beyond
    }

    fn scan(&mut self, visitors: &[Vec<u32>]) -> Result<()> {
        let (ivf, space, stride) = (self.ivf, self.task.corpus.space, self.ivf.stride());
        let mut coded = CodedQueries::new(space.isa, stride, space.is_inner_product);
        for (list, visitors) in visitors.iter().enumerate().filter(|it| ivf.spans[it.0][1] > 0) {
            for group in visitors.chunks((GROUP_BYTES / stride / 12).max(1) * 12) {
                self.task.progress.check()?;
                self.scan_list(list, group, &mut coded);
            }
        }
        Ok(())
    }

    fn scan_list(&mut self, list: usize, group: &[u32], coded: &mut CodedQueries) {
        let (ivf, task, stride) = (self.ivf, self.task, self.ivf.stride());
        let (centroid, positions) =
            (ivf.centroids.part(list * stride..(list + 1) * stride), ivf.positions(list));
        let [radius, max_error, norm] = ivf.extents[list];
        let zeros = vec![0.0; if self.is_inner_product() { stride } else { 0 }];
        let point = |at: &u32| &self.points[*at as usize * stride..][..stride];
        let mut terms = Vec::with_capacity(group.len());
        coded.clear();
        for (turn, at) in group.iter().enumerate() {
            let upcoming = group.get(turn + 1).map_or(&[][..], point);
            let rounded =
                coded.push(point(at), if zeros.is_empty() { centroid } else { &zeros }, upcoming);
            let offset = match self.is_inner_product() {
                true => -product(point(at), centroid),
                false => rounded.squared_norm,
            };
            let bound = self.error_bound(rounded, norm, self.effort.margin);
            // A row can pass only if its score is within this of the limit, whatever its factors.
            terms.push((offset, bound, 1.01 * bound.of(radius, max_error) - offset));
        }
        let mut limits = Vec::with_capacity(group.len());
        for (&at, term) in group.iter().zip(&terms) {
            self.queries[at as usize].scanned += positions.len();
            limits.push(self.queries[at as usize].shortlist.limit + term.2);
        }
        let (panels, most) = (ivf.codes.panels(positions.clone(), stride), self.max_candidates());
        coded.scan(panels, &mut limits, &mut |turn, row, score| {
            let (query, (offset, bound, slack)) =
                (&mut self.queries[group[turn] as usize], terms[turn]);
            let (rounded, position) = (panels.rounded(row), (positions.start + row) as u32);
            let (estimate, error) =
                (offset + score, bound.of(rounded.squared_norm.sqrt(), rounded.error));
            if estimate - error <= query.shortlist.limit
                && task.filter.is_none_or(|allows| allows(query.number, member(ivf, position)))
            {
                query
                    .shortlist
                    .push(Candidate { low: estimate - error, position }, estimate + error);
                if query.shortlist.candidates.len() >= 8 * task.k + 64 {
                    query.shortlist.trim(most);
                    if query.shortlist.candidates.len() > 4 * task.k + 32 {
                        query.measure(ivf, task);
                    }
                }
            }
            query.shortlist.limit + slack
        });
    }

    /// Where errors are not fully allowed for, rows that the codes cannot tell apart are not all
    /// measured either.
    fn max_candidates(&self) -> usize {
        if self.effort.margin < 1.0 { 4 * self.task.k + 32 } else { usize::MAX }
    }

    /// Each query's nearest rows, in order.
    pub fn finish(mut self) -> Result<Vec<Vec<Hit>>> {
        let (most, ivf, task) = (self.max_candidates(), self.ivf, self.task);
        let finish = |query: &mut Query| {
            query.shortlist.trim(most);
            query.measure(ivf, task);
            task.progress.check().map(|()| std::mem::take(&mut query.hits))
        };
        self.queries.iter_mut().map(finish).collect()
    }
}

impl Query {
    fn measure(&mut self, ivf: &Ivf, task: Task) {
        let rows = self.shortlist.candidates.drain(..).map(|it| member(ivf, it.position));
        let (rows, corpus) = (Vec::from_iter(rows), task.corpus);
        corpus.space.measure((task.queries, self.number), corpus.source, &rows, &mut self.hits);
        keep_nearest(&mut self.hits, task.k);
    }
}

/// A damaged file may name any row, so it is kept among those that exist.
fn member(ivf: &Ivf, position: u32) -> u32 {
    let row = ivf.members.part(position as usize..position as usize + 1)[0];
    row.clamp(ivf.rows.start as u32, ivf.rows.end as u32 - 1)
}

pub(super) fn product(a: &[f32], b: &[f32]) -> f32 {
    let mut lanes = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        (0..16).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    lanes.iter().sum()
}
