//! The reference distance, which decides every answer.
//!
//! It is summed directly in `f64`. A sum that comes near the ends of that range is taken again
//! in units of its largest term, so no distance overflows or vanishes unless its value does.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use nabe_kernels::{Floats, Fold, Isa, Pairs};
use serde::{Deserialize, Serialize};

use super::{Points, UNSEEN};
use crate::table::{MISSING, Matrix, Values};

/// Sums in this range have lost no term that matters, and neither has the product of two.
const SAFE: RangeInclusive<f64> = 1e-140..=1e140;
/// Below this, 1 − cos has cancelled, and is taken from the difference of the unit vectors.
const NEARLY_PARALLEL: f64 = 1e-4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Metric {
    Euclidean,
    Manhattan,
    Chebyshev,
    /// Any exponent above zero.
    Minkowski(f64),
    /// 1 − cos. A zero vector is at distance 1 from everything.
    Cosine,
    /// The mean difference over the numbers and categories that both rows have, or else 1.
    Gower,
    /// A query's numbers are its distances to the rows.
    Precomputed,
}

impl Metric {
    /// The exponent of the norm that the metric is built on.
    pub(super) fn exponent(self) -> f64 {
        match self {
            Self::Euclidean | Self::Cosine => 2.0,
            Self::Manhattan | Self::Gower | Self::Precomputed => 1.0,
            Self::Chebyshev => f64::INFINITY,
            Self::Minkowski(p) => p,
        }
    }
}

/// A metric, and how much each column counts in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Space {
    pub metric: Metric,
    /// Factors of the differences.
    pub number_weights: Vec<f64>,
    /// Factors of each value's indicator.
    pub category_weights: Vec<f64>,
    /// The weights of Gower's mean: numbers, then categories.
    pub gower_shares: Vec<f64>,
}

impl Space {
    /// The distance from row `i` of `a` to row `j` of `b`.
    pub fn distance(&self, a: &Points, i: usize, b: &Points, j: usize) -> f64 {
        let mut distance = [0.0];
        Ruler::new(self, Isa::current(), a, b).distances(i, &[j as u32], &mut distance);
        distance[0]
    }
}

/// Measures from queries to rows.
pub(super) struct Ruler<'a> {
    space: &'a Space,
    isa: Isa,
    queries: &'a Points,
    rows: &'a Points,
    matrix: Floats<'a>,
    widened: Vec<f64>,
    squares: Vec<f64>,
}

pub(super) fn floats(matrix: &Matrix) -> Floats<'_> {
    match matrix.values() {
        Values::F32(values) => Floats::F32(values),
        Values::F64(values) => Floats::F64(values),
    }
}

impl<'a> Ruler<'a> {
    pub fn new(space: &'a Space, isa: Isa, queries: &'a Points, rows: &'a Points) -> Self {
        let matrix = floats(&rows.numbers);
        Self { space, isa, queries, rows, matrix, widened: Vec::new(), squares: Vec::new() }
    }

    pub fn distances(&mut self, query: usize, rows: &[u32], distances: &mut [f64]) {
        match self.space.metric {
            Metric::Cosine => self.cosines(query, rows, distances),
            Metric::Gower => self.gowers(query, rows, distances),
            Metric::Precomputed => {
                // Adding zero turns −0 into 0, which sorts with it.
                let given = |&row| self.queries.numbers.get(query, row as usize) + 0.0;
                distances.iter_mut().zip(rows.iter().map(given)).for_each(|(to, from)| *to = from);
            }
            _ => self.norms(query, rows, distances),
        }
    }

    /// The sums of |difference|ᵖ over numbers and categories; for cosine, of the products.
    pub fn dense_sums(&mut self, query: usize, rows: &[u32], sums: &mut [f64]) {
        let (p, cosine) = (self.space.metric.exponent(), self.space.metric == Metric::Cosine);
        match p {
            _ if cosine => self.fold(Fold::Products, query, rows, sums),
            2.0 => self.fold(Fold::SquaredDifferences, query, rows, sums),
            1.0 => self.fold(Fold::Differences, query, rows, sums),
            f64::INFINITY => self.fold(Fold::LargestDifference, query, rows, sums),
            _ => sums.iter_mut().zip(rows).for_each(|(sum, &row)| {
                *sum = self.numbers(query, row).map(|pair| power(difference(pair), p)).sum();
            }),
        }
        let columns = self.queries.codes_of(query).iter().zip(&self.space.category_weights);
        for (column, (&ours, &weight)) in columns.enumerate() {
            let term = power(weight, p);
            for (sum, &row) in sums.iter_mut().zip(rows) {
                let theirs = self.rows.codes_of(row as usize)[column];
                let set = u8::from(ours != UNSEEN) + u8::from(theirs != UNSEEN);
                let count = if cosine {
                    u8::from(ours == theirs) * set / 2
                } else {
                    u8::from(ours != theirs) * set
                };
                let count = if p.is_infinite() { count.min(1) } else { count };
                *sum = join(*sum, term * f64::from(count), p);
            }
        }
    }

    /// The Euclidean length of a weighted row.
    pub fn length(space: &'a Space, isa: Isa, points: &'a Points, row: usize) -> f64 {
        let mut ruler = Self::new(space, isa, points, points);
        let mut squares = [0.0];
        ruler.squares(&[row as u32], &mut squares);
        match squares {
            [squares] if SAFE.contains(&squares) => squares.sqrt(),
            _ => careful_norm(ruler.pairs(row, row as u32).map(|(x, _, w)| (x * w).abs()), 2.0),
        }
    }

    fn norms(&mut self, query: usize, rows: &[u32], distances: &mut [f64]) {
        self.dense_sums(query, rows, distances);
        let p = self.space.metric.exponent();
        for (distance, &row) in distances.iter_mut().zip(rows) {
            let mut sum = *distance;
            if self.rows.sparse.is_some() {
                let terms = self.entries(query, row).map(|pair| power(difference(pair), p));
                sum = terms.fold(sum, |sum, term| join(sum, term, p));
            }
            *distance = match SAFE.contains(&sum) {
                true => root(sum, p),
                false => careful_norm(self.pairs(query, row).map(difference), p),
            };
        }
    }

    fn cosines(&mut self, query: usize, rows: &[u32], distances: &mut [f64]) {
        let mut ours = [0.0];
        Self::new(self.space, self.isa, self.queries, self.queries)
            .squares(&[query as u32], &mut ours);
        let mut squares = std::mem::take(&mut self.squares);
        squares.resize(rows.len(), 0.0);
        self.squares(rows, &mut squares);
        self.dense_sums(query, rows, distances);
        for ((distance, &row), theirs) in distances.iter_mut().zip(rows).zip(&squares) {
            let dot = self.entries(query, row).fold(*distance, |dot, (q, x, _)| dot + q * x);
            *distance = (1.0 - dot / (ours[0] * theirs).sqrt()).min(2.0);
            if !(SAFE.contains(&ours[0]) && SAFE.contains(theirs) && *distance >= NEARLY_PARALLEL) {
                *distance = careful_cosine(self.pairs(query, row).map(|(q, x, w)| (q * w, x * w)));
            }
        }
        self.squares = squares;
    }

    fn gowers(&self, query: usize, rows: &[u32], distances: &mut [f64]) {
        for (distance, &row) in distances.iter_mut().zip(rows) {
            let codes = self.queries.codes_of(query).iter().zip(self.rows.codes_of(row as usize));
            let unlike = codes
                .map(|(&q, &x)| if q.max(x) == MISSING { f64::NAN } else { f64::from(q != x) });
            let terms = self.numbers(query, row).map(difference).chain(unlike);
            let present = terms.zip(&self.space.gower_shares).filter(|(term, _)| !term.is_nan());
            let (sum, total) = present.fold((0.0, 0.0), |(sum, total), (term, share)| {
                (sum + term * share, total + share)
            });
            *distance = if total > 0.0 { sum / total } else { 1.0 };
        }
    }

    /// The squared lengths of weighted rows.
    fn squares(&mut self, rows: &[u32], squares: &mut [f64]) {
        let weights = &self.space.number_weights;
        Pairs { query: weights, weights, matrix: self.matrix, rows }.fold(
            self.isa,
            Fold::Squares,
            squares,
        );
        for (sum, &row) in squares.iter_mut().zip(rows) {
            let codes = self.rows.codes_of(row as usize).iter().zip(&self.space.category_weights);
            let set = codes.filter(|&(&code, _)| code != UNSEEN).map(|(_, weight)| weight);
            let entries = self.rows.sparse.iter().flat_map(|sparse| sparse.row(row as usize).1);
            *sum = set.chain(entries).fold(*sum, |sum, value| sum + value * value);
        }
    }

    fn fold(&mut self, fold: Fold, query: usize, rows: &[u32], results: &mut [f64]) {
        let query = self.queries.numbers.block(query..query + 1, &mut self.widened);
        let weights = &self.space.number_weights;
        Pairs { query, weights, matrix: self.matrix, rows }.fold(self.isa, fold, results);
    }

    /// Every coordinate in which the query or the row may be other than zero.
    fn pairs(&self, query: usize, row: u32) -> impl Iterator<Item = Pair> + Clone {
        let codes = self.queries.codes_of(query).iter().zip(self.rows.codes_of(row as usize));
        let indicators = codes.zip(&self.space.category_weights).flat_map(|((&q, &x), &weight)| {
            let (ours, theirs) = (f64::from(q != UNSEEN), f64::from(x != UNSEEN));
            let shared = if q == x { theirs } else { 0.0 };
            [(ours, shared, weight), (0.0, theirs - shared, weight)]
        });
        self.numbers(query, row).chain(indicators).chain(self.entries(query, row))
    }

    fn numbers(&self, query: usize, row: u32) -> impl Iterator<Item = Pair> + Clone {
        let (ours, theirs) = (floats(&self.queries.numbers), self.matrix);
        let weights = &self.space.number_weights;
        let starts = (query * weights.len(), row as usize * weights.len());
        let pair =
            move |(at, &weight)| (ours.get(starts.0 + at), theirs.get(starts.1 + at), weight);
        weights.iter().enumerate().map(pair)
    }

    /// The sparse columns in which either has an entry.
    fn entries(&self, query: usize, row: u32) -> impl Iterator<Item = Pair> + Clone {
        let of = |points: &'a Points, row| {
            points.sparse.as_ref().map(|sparse| sparse.row(row)).unwrap_or_default()
        };
        let (ours, theirs) = (of(self.queries, query), of(self.rows, row as usize));
        let (mut i, mut j) = (0, 0);
        std::iter::from_fn(move || {
            let order = match (ours.0.get(i), theirs.0.get(j)) {
                (Some(a), Some(b)) => a.cmp(b),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => return None,
            };
            let q = if order.is_le() { ours.1[i] } else { 0.0 };
            let x = if order.is_ge() { theirs.1[j] } else { 0.0 };
            (i, j) = (i + usize::from(order.is_le()), j + usize::from(order.is_ge()));
            Some((q, x, 1.0))
        })
    }
}

/// A coordinate of the query, the same of the row, and its weight.
type Pair = (f64, f64, f64);

fn difference((q, x, weight): Pair) -> f64 {
    if (q - x).is_infinite() { q * weight - x * weight } else { (q - x) * weight }.abs()
}

/// `size`ᵖ. At an infinite exponent, sizes stay as they are and [`join`] takes the largest.
pub(super) fn power(size: f64, p: f64) -> f64 {
    match p {
        2.0 => size * size,
        1.0 | f64::INFINITY => size,
        _ => size.powf(p),
    }
}

pub(super) fn root(sum: f64, p: f64) -> f64 {
    match p {
        2.0 => sum.sqrt(),
        1.0 | f64::INFINITY => sum,
        _ => sum.powf(1.0 / p),
    }
}

fn join(sum: f64, term: f64, p: f64) -> f64 {
    if p.is_infinite() { sum.max(term) } else { sum + term }
}

fn careful_norm(sizes: impl Iterator<Item = f64> + Clone, p: f64) -> f64 {
    let largest =
        sizes.clone().fold(0.0, |largest, size| if size > largest { size } else { largest });
    if largest == 0.0 || largest.is_infinite() || p.is_infinite() {
        return largest;
    }
    largest * root(sizes.map(|size| power(size / largest, p)).sum(), p)
}

fn careful_cosine(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let ours = careful_norm(pairs.clone().map(|(q, _)| q.abs()), 2.0);
    let theirs = careful_norm(pairs.clone().map(|(_, x)| x.abs()), 2.0);
    if ours == 0.0 || theirs == 0.0 {
        return 1.0;
    }
    pairs.map(|(q, x)| power(q / ours - x / theirs, 2.0)).sum::<f64>() / 2.0
}
