//! A block of queries on its way through an inverted file, with every error allowed for.
//!
//! Each query first scans its nearest lists, which gives it a limit. It then scans every list that
//! is not proved to be out of reach. In both steps a list is scanned once, for all its queries.

use nabe_core::Result;
use nabe_kernels::quantized::lists::least;
use nabe_kernels::quantized::stored::{CodedQueries, Rounded};
use nabe_kernels::quantized::{LARGEST, SMALLEST};

use super::kmeans::BATCH;
use super::shortlist::{Candidate, Shortlist};
use super::{Codes, Ivf, Task};
use crate::Hit;

/// The first step scans this many rows for each neighbour, and for 32 at least.
const FIRST_ROWS_PER_NEIGHBOR: usize = 4;
/// The codes of this many bytes of queries stay in the L2 cache while a list passes.
const GROUP_BYTES: usize = 128 << 10;

struct Query {
    /// The query's position in the task.
    number: usize,
    rounded: Rounded,
    shortlist: Shortlist,
    /// Candidates that had to be measured early, to bound the memory.
    hits: Vec<Hit>,
}

pub(super) struct Block<'a> {
    ivf: &'a Ivf,
    task: Task<'a>,
    points: Vec<f32>,
    /// The estimated squared distance or negated product for each query and centroid. NaN marks a
    /// list that the first step scanned.
    estimates: Vec<f32>,
    queries: Vec<Query>,
}

/// A bound on the error of an estimate from codes, as a function of the row's factors.
#[derive(Clone, Copy)]
struct ErrorBound {
    query_norm: f32,
    query_error: f32,
    /// The norm of the origin about which both were rounded.
    origin: f32,
    /// The relative error of a sum in `f32`.
    arithmetic: f32,
    is_inner_product: bool,
}

impl ErrorBound {
    /// Evaluates the bound. By Cauchy–Schwarz, |q·x − q̂·x̂| ≤ |q| e_x + e_q |x̂|. The rest is for
    /// the arithmetic, and for narrowing the coordinates. It never falls as either argument grows.
    #[inline]
    fn of(self, norm: f32, error: f32) -> f32 {
        let size = self.query_norm + norm;
        if size + self.origin >= LARGEST as f32 / 2.0 {
            return f32::INFINITY;
        }
        let rounding = self.query_norm * error + self.query_error * (norm + error);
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
    pub fn new(ivf: &'a Ivf, task: Task<'a>, numbers: &[u32]) -> Self {
        let (rows, mut points) = (ivf.centroid_codes.rows(), Vec::new());
        task.coordinates(numbers, &ivf.frame, &mut points);
        let start = |&number: &u32| {
            // The bounds cover the rounding of the codes, and this that of the limit itself.
            let limit = task.limit(number as usize, &ivf.frame);
            let shortlist = Shortlist::new(task.k, limit + 1e-5 * limit.abs());
            Query {
                number: number as usize,
                rounded: Rounded::default(),
                shortlist,
                hits: Vec::new(),
            }
        };
        let (queries, estimates) =
            (numbers.iter().map(start).collect(), vec![f32::NAN; numbers.len() * rows]);
        let mut block = Self { ivf, task, points, estimates, queries };
        match ivf.lists() {
            // A lone list is always scanned, whatever its estimate.
            1 => block.estimates.iter_mut().step_by(rows).for_each(|estimate| *estimate = 0.0),
            _ => block.score_centroids(),
        }
        block
    }

    fn score_centroids(&mut self) {
        let (space, stride, centroids) =
            (self.task.corpus.space, self.ivf.stride(), self.ivf.centroid_codes.all());
        let (mut coded, origin) =
            (CodedQueries::new(space.isa, stride, space.is_inner_product), vec![0.0; stride]);
        let outputs =
            self.queries.chunks_mut(BATCH).zip(self.estimates.chunks_mut(BATCH * centroids.rows()));
        for (points, (queries, estimates)) in self.points.chunks(BATCH * stride).zip(outputs) {
            coded.clear();
            for (query, point) in queries.iter_mut().zip(points.chunks(stride)) {
                query.rounded = coded.push(point, &origin, &[]);
            }
            coded.scores(centroids, estimates);
            for (query, estimates) in queries.iter().zip(estimates.chunks_mut(centroids.rows())) {
                if !space.is_inner_product {
                    estimates
                        .iter_mut()
                        .for_each(|estimate| *estimate += query.rounded.squared_norm);
                }
            }
        }
    }

    /// Each query's nearest rows, in order.
    pub fn run(mut self) -> Result<Vec<Vec<Hit>>> {
        self.scan_nearest()?;
        let mut visitors = vec![Vec::new(); self.ivf.lists()];
        for at in 0..self.queries.len() {
            let lists = (0..visitors.len()).filter(|&list| self.may_reach(at, list));
            lists.for_each(|list| visitors[list].push(at as u32));
        }
        self.scan(&visitors)?;
        let Self { ivf, task, .. } = self;
        let finish = |mut query: Query| {
            query.shortlist.trim();
            query.shortlist.measure(ivf, (task, query.number), &mut query.hits);
            task.progress.check().map(|()| query.hits)
        };
        self.queries.into_iter().map(finish).collect()
    }

    fn estimates(&self, at: usize) -> &[f32] {
        &self.estimates[at * self.ivf.centroid_codes.rows()..][..self.ivf.lists()]
    }

    fn is_inner_product(&self) -> bool {
        self.task.corpus.space.is_inner_product
    }

    fn scan_nearest(&mut self) -> Result<()> {
        // A search within a radius has its limit from the start.
        let has_limit = self.task.k >= self.ivf.rows.len();
        let (ivf, k) = (self.ivf, if has_limit { 0 } else { self.task.k.max(32) });
        let mut visitors = vec![Vec::new(); ivf.lists()];
        for (at, estimates) in (0..).zip(self.estimates.chunks_mut(ivf.centroid_codes.rows())) {
            let mut rows = 0;
            while rows < FIRST_ROWS_PER_NEIGHBOR * k
                && let Some(list) = least(self.task.corpus.space.isa, estimates)
            {
                estimates[list] = f32::NAN;
                visitors.get_mut(list).into_iter().for_each(|visitors| visitors.push(at));
                rows += ivf.spans.get(list).map_or(0, |span| span[1] as usize);
            }
        }
        self.scan(&visitors)
    }

    fn error_bound(&self, query: Rounded, origin: f32) -> ErrorBound {
        ErrorBound {
            query_norm: query.squared_norm.sqrt(),
            query_error: query.error,
            origin,
            arithmetic: (self.ivf.stride() / 16 + 32) as f32 * f32::EPSILON,
            is_inner_product: self.is_inner_product(),
        }
    }

    /// Whether a list that the query has not scanned may hold a row within its limit.
    fn may_reach(&self, at: usize, list: usize) -> bool {
        let (query, estimate) = (&self.queries[at], self.estimates(at)[list]);
        let ([radius, _, norm], limit) = (self.ivf.extents[list], query.shortlist.limit);
        let bound = self.error_bound(query.rounded, 0.0);
        // Taking the centroid as long as the farthest row covers that row's own arithmetic.
        let low =
            estimate - bound.of(norm + radius, self.ivf.centroid_codes.all().rounded(list).error);
        let is_beyond = match self.is_inner_product() {
            true => low - 1.001 * bound.query_norm * radius > limit,
            false => low.max(0.0).sqrt() > 1.001 * (radius + limit.max(0.0).sqrt()),
        };
        !estimate.is_nan() && (!is_beyond || self.ivf.lists() == 1)
    }

    fn scan(&mut self, visitors: &[Vec<u32>]) -> Result<()> {
        let (ivf, space, stride) = (self.ivf, self.task.corpus.space, self.ivf.stride());
        if visitors.iter().all(Vec::is_empty) {
            return Ok(());
        }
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
        let (centroid, positions) = (ivf.centroid(list), ivf.span(list));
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
                true => ivf.score(task.corpus.space, point(at), list),
                false => rounded.squared_norm,
            };
            let bound = self.error_bound(rounded, norm);
            // A row can pass only if its score is within this of the limit, whatever its factors.
            terms.push((offset, bound, 1.01 * bound.of(radius, max_error) - offset));
        }
        let mut limits = Vec::with_capacity(group.len());
        for (&at, term) in group.iter().zip(&terms) {
            limits.push(self.queries[at as usize].shortlist.limit + term.2);
        }
        let packed = (ivf.codes.rows() == 0).then(|| {
            let rows = Vec::from_iter(ivf.members_of(list).iter().map(|&row| ivf.existing(row)));
            Codes::about(
                task.corpus.space.isa,
                &task.corpus.coordinates(&rows, &ivf.frame),
                centroid,
            )
        });
        let panels =
            packed.as_ref().map_or_else(|| ivf.codes.panels(positions.clone(), stride), Codes::all);
        let crowded = 8 * task.k.min(ivf.rows.len()) + 64;
        coded.scan(panels, &mut limits, &mut |turn, row, score| {
            let (query, (offset, bound, slack)) =
                (&mut self.queries[group[turn] as usize], terms[turn]);
            let (rounded, position) = (panels.rounded(row), (positions.start + row) as u32);
            let (estimate, error) =
                (offset + score, bound.of(rounded.squared_norm.sqrt(), rounded.error));
            if estimate - error <= query.shortlist.limit
                && (task.filter.is_none() || task.allows(ivf, query.number, ivf.member(position)))
            {
                query
                    .shortlist
                    .push(Candidate { low: estimate - error, position }, estimate + error);
                if query.shortlist.candidates.len() >= crowded {
                    query.shortlist.trim();
                    if query.shortlist.candidates.len() > crowded / 2 {
                        query.shortlist.measure(ivf, (task, query.number), &mut query.hits);
                    }
                }
            }
            query.shortlist.limit + slack
        });
    }
}
