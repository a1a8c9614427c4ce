//! Search at a stated recall, in inverted files that measure themselves against exact search.
//!
//! The long codes give exact answers when every error is fully allowed for. Reported distances are
//! always the reference ones, and no answer depends on the threads or the instruction set.

mod backend;
mod build;
mod calibration;
mod copies;
mod exact;
mod graph;
mod held_out;
mod ivf;
mod kmeans;
mod probe;
mod projection;
mod search;
mod shortlist;
mod space;
mod subset;
mod trial;

use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_core::{Error, Result};
use nabe_kernels::quantized::{ByteMatrix, LARGEST, RoundedVectors};

pub(super) use backend::Approximate;
pub use backend::{Approximation, StoredIndex};
pub use build::{MIN_CLUSTERED_ROWS, Shape};
pub use calibration::{Calibration, Level, Tier, Tightest};
pub use graph::{Coding, Graph, LazyGraph, WalkLevel, build_behind};
pub use ivf::{Codes, Ivf, ShortCodes};
pub use space::{Frame, RowSource, Space};
pub use subset::{RowSet, Subset};

use crate::{Filter, Hit};

/// Newer rows are merged with older ones once there are at least this share as many.
const MERGE_RATIO: usize = 4;

/// Rows, and how they are compared.
#[derive(Clone, Copy)]
pub struct Corpus<'a> {
    pub source: &'a dyn RowSource,
    pub space: &'a Space,
}

impl Corpus<'_> {
    /// The rows' coordinates, from [`Space::coordinates`].
    fn coordinates(self, rows: &[u32], frame: &Frame) -> Vec<f32> {
        let mut points = Vec::new();
        self.space.coordinates(self.source, rows, frame, &mut points);
        points
    }

    /// Each point's products with the rows of `projection`.
    fn project(self, points: &[f32], projection: &ByteMatrix) -> Vec<f32> {
        let (stride, room) = (self.space.stride(), &mut RoundedVectors::default());
        let mut projected = vec![0.0; points.len() / stride * projection.rows()];
        projection.multiply(self.space.isa, (points, stride), room, &mut projected);
        projected
    }
}

/// A batch of queries.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub corpus: Corpus<'a>,
    pub queries: &'a Points,
    pub k: usize,
    pub recall: f64,
    /// The greatest distance that is of use to each query. It is empty where any distance is.
    pub reach: &'a [f64],
    pub filter: Filter<'a>,
    /// A superset of the rows that the filter passes for any query.
    pub subset: Option<&'a Subset>,
    pub progress: &'a dyn Monitor,
}

impl<'a> Task<'a> {
    /// An exact search among all the rows.
    pub fn new(
        corpus: Corpus<'a>,
        queries: &'a Points,
        k: usize,
        progress: &'a dyn Monitor,
    ) -> Self {
        Self { corpus, queries, k, recall: 1.0, reach: &[], filter: None, subset: None, progress }
    }

    /// Sets `points` to the coordinates of the queries with these `numbers`.
    fn coordinates(self, numbers: &[u32], frame: &Frame, points: &mut Vec<f32>) {
        let space = self.corpus.space;
        // Moving the rows adds the same to all of a query's products. Moving the query would not.
        let unmoved = (space.is_inner_product)
            .then(|| Frame { centre: vec![0.0; frame.centre.len()], ..*frame });
        space.coordinates(self.queries, numbers, unmoved.as_ref().unwrap_or(frame), points);
    }

    /// A query's reach, as codes in this frame estimate it.
    fn limit(self, query: usize, frame: &Frame) -> f32 {
        let reach = self.reach.get(query).filter(|reach| reach.is_finite());
        reach.map_or(f32::INFINITY, |&it| self.corpus.space.scale((self.queries, query), frame)(it))
    }

    fn keep_within_reach(self, query: usize, hits: &mut Vec<Hit>) {
        hits.retain(|hit| self.reach.get(query).is_none_or(|&reach| hit.distance <= reach));
    }

    /// Sorts a query's hits, and keeps the nearest of those within its reach.
    pub fn keep_nearest(self, query: usize, hits: &mut Vec<Hit>) {
        self.keep_within_reach(query, hits);
        keep_nearest(hits, self.k);
    }

    /// Whether the filter passes a member or any of its copies.
    fn allows(self, ivf: &Ivf, query: usize, row: u32) -> bool {
        self.filter.is_none_or(|allows| {
            allows(query, row) || ivf.copies_of(row).any(|it| allows(query, it))
        })
    }
}

/// Whether the estimates for a query of this norm stay within the range of `f32`.
fn is_tame(norm: f32) -> bool {
    norm < LARGEST as f32 / 2.0
}

/// Turns a point's products with the centroids into its squared distances from them, less a
/// constant, or else negates them. The padding becomes NaN.
fn to_estimates(products: &mut [f32], squared_norms: &[f32], is_inner_product: bool) {
    let (weight, gain) = if is_inner_product { (0.0, 1.0) } else { (1.0, 2.0) };
    for (product, norm) in products.iter_mut().zip(squared_norms) {
        *product = weight * norm - gain * *product;
    }
    products[squared_norms.len()..].fill(f32::NAN);
}

pub fn check_recall(recall: f64) -> Result<()> {
    if recall > 0.0 && recall <= 1.0 {
        return Ok(());
    }
    Err(Error::Setting(format!(
        "recall is a share above 0 and at most 1, such as 0.95, not {recall}"
    )))
}

/// Whether a run of `newer` rows should be indexed together with the `older` run before it. This
/// keeps the runs few, and rebuilds each row a logarithmic number of times.
pub fn should_merge(older: usize, newer: usize) -> bool {
    MERGE_RATIO * newer > older
}

/// The rows past the k-th that are kept where they tie with it.
fn most_ties(k: usize) -> usize {
    k.saturating_mul(4).saturating_add(32)
}

/// Sorts by distance and then by row, and keeps the first `k` and some that tie with them.
pub fn keep_nearest(hits: &mut Vec<Hit>, k: usize) {
    hits.sort_unstable_by_key(Hit::rank);
    if let Some(last) = hits.get(k - 1).map(Hit::last_tie) {
        let ties = hits[k..].iter().take(most_ties(k)).take_while(|hit| hit.distance <= last);
        hits.truncate(k + ties.count());
    }
}
