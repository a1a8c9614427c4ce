//! Computes the reference distance from a query to chosen rows.
//!
//! It is summed directly in `f64`. A sum that comes near the ends of that range is taken again
//! in units of its largest term, so no distance overflows or underflows unless its value does.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use nabe_core::features::{Points, UNSEEN};
use nabe_kernels::{Floats, Isa, Pairs, Reduction};

use super::{Distance, WeightedDistance};
use crate::duplicates::Content;

/// A sum in this range has lost no significant term to underflow or overflow, and neither has the
/// product of two such sums.
pub(super) const SAFE: RangeInclusive<f64> = 1e-140..=1e140;

pub struct DistanceComputer<'a> {
    pub(super) metric: &'a WeightedDistance,
    pub(super) isa: Isa,
    pub(super) queries: &'a Points,
    pub(super) rows: &'a Points,
    pub(super) matrix: Floats<'a>,
    /// Scratch space for a query in double precision, and for the rows' squared lengths.
    widened: Vec<f64>,
    pub(super) squares: Vec<f64>,
}

impl<'a> DistanceComputer<'a> {
    pub fn new(
        metric: &'a WeightedDistance,
        isa: Isa,
        queries: &'a Points,
        rows: &'a Points,
    ) -> Self {
        let matrix = rows.numbers.floats();
        Self { metric, isa, queries, rows, matrix, widened: Vec::new(), squares: Vec::new() }
    }

    pub fn distances(&mut self, query: usize, rows: &[u32], distances: &mut [f64]) {
        let one_row = match self.metric.distance {
            Distance::Euclidean | Distance::Mahalanobis => {
                return self.norms(2.0, query, rows, distances);
            }
            Distance::Manhattan => return self.norms(1.0, query, rows, distances),
            Distance::Chebyshev => return self.norms(f64::INFINITY, query, rows, distances),
            Distance::Minkowski(p) => return self.norms(p, query, rows, distances),
            Distance::Cosine | Distance::Correlation => {
                return self.cosines(query, rows, distances);
            }
            Distance::Haversine | Distance::HaversineDegrees => {
                return self.arcs(query, rows, distances);
            }
            Distance::NanEuclidean => Self::nan_euclidean,
            Distance::Gower => Self::gower,
            Distance::Hamming => Self::hamming,
            Distance::Jaccard => Self::jaccard,
            Distance::Precomputed => Self::precomputed,
        };
        for (distance, &row) in distances.iter_mut().zip(rows) {
            *distance = one_row(self, query, row);
        }
    }

    pub(super) fn are_equal(&self, query: usize, row: u32) -> bool {
        let is_single = |points: &Points| matches!(points.numbers.floats(), Floats::F32(_));
        is_single(self.queries) == is_single(self.rows)
            && Content::new(self.queries, query) == Content::new(self.rows, row as usize)
    }

    fn precomputed(&self, query: usize, row: u32) -> f64 {
        // Adding zero turns −0 into 0, which sorts with it.
        self.queries.numbers.get(query, row as usize) + 0.0
    }

    /// Runs a vector kernel over the numbers.
    pub(super) fn reduce(
        &mut self,
        reduction: Reduction,
        query: usize,
        rows: &[u32],
        results: &mut [f64],
    ) {
        let query = self.queries.numbers.block(query..query + 1, &mut self.widened);
        let weights = &self.metric.number_weights;
        Pairs { query, weights, matrix: self.matrix, rows }.reduce(self.isa, reduction, results);
    }

    /// Every coordinate in which the query or the row may be other than zero.
    pub(super) fn coordinates(&self, query: usize, row: u32) -> impl Iterator<Item = Pair> + Clone {
        let codes = self.codes(query, row).zip(&self.metric.category_weights);
        let indicators = codes.flat_map(|((q, x), &weight)| {
            let (in_query, in_row) = (f64::from(q != UNSEEN), f64::from(x != UNSEEN));
            let shared = if q == x { in_row } else { 0.0 };
            [(in_query, shared, weight), (0.0, in_row - shared, weight)]
        });
        self.numbers(query, row).chain(indicators).chain(self.entries(query, row))
    }

    pub(super) fn numbers(&self, query: usize, row: u32) -> impl Iterator<Item = Pair> + Clone {
        let (of_query, of_row) = (self.queries.numbers.floats(), self.matrix);
        let weights = &self.metric.number_weights;
        let starts = (query * weights.len(), row as usize * weights.len());
        let pair =
            move |(at, &weight)| (of_query.get(starts.0 + at), of_row.get(starts.1 + at), weight);
        weights.iter().enumerate().map(pair)
    }

    pub(super) fn codes(&self, query: usize, row: u32) -> impl Iterator<Item = (u32, u32)> + Clone {
        let (of_query, of_row) = (self.queries.codes_of(query), self.rows.codes_of(row as usize));
        of_query.iter().copied().zip(of_row.iter().copied())
    }

    /// The sparse columns in which either has an entry.
    pub(super) fn entries(&self, query: usize, row: u32) -> impl Iterator<Item = Pair> + Clone {
        let of = |points: &'a Points, row| {
            points.sparse.as_ref().map(|sparse| sparse.row(row)).unwrap_or_default()
        };
        let (of_query, of_row) = (of(self.queries, query), of(self.rows, row as usize));
        let (mut i, mut j) = (0, 0);
        std::iter::from_fn(move || {
            let order = match (of_query.0.get(i), of_row.0.get(j)) {
                (Some(a), Some(b)) => a.cmp(b),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => return None,
            };
            let q = if order.is_le() { of_query.1[i] } else { 0.0 };
            let x = if order.is_ge() { of_row.1[j] } else { 0.0 };
            (i, j) = (i + usize::from(order.is_le()), j + usize::from(order.is_ge()));
            Some((q, x, 1.0))
        })
    }
}

/// A coordinate of the query, the same of the row, and its weight.
pub(super) type Pair = (f64, f64, f64);

pub(super) fn difference((q, x, weight): Pair) -> f64 {
    if (q - x).is_infinite() { q * weight - x * weight } else { (q - x) * weight }.abs()
}
