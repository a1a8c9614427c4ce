//! The rows that may be among one query's nearest, by their estimated distances.
//!
//! Invariant: what is kept in the end does not depend on the order in which rows came. The limit
//! is the k-th least upper end of them all, and the rows kept are those within it.

use std::collections::BinaryHeap;

use nabe_kernels::prefetch;
use nabe_kernels::quantized::RoundedVectors;

use super::{Ivf, Task};
use crate::Hit;
use crate::floats::ordered;

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub low: f32,
    pub position: u32,
}

/// A long code's estimate is trusted to this many standard deviations of its rounding error.
const ERROR_DEVIATIONS: f32 = 3.0;

/// An estimate from a row's 8-bit code, which has a `step`, and a `product` with the query.
/// Rounding errors are about uniform, and rarely line up with the query.
#[derive(Clone, Copy)]
pub(super) struct LongEstimate {
    pub value: f32,
    pub error: f32,
}

impl LongEstimate {
    /// Estimates a negated product. `base` is that of the code's origin, and `norm` the query's.
    #[inline]
    pub fn of_product(base: f32, (step, product): (f32, f32), norm: f32) -> Self {
        let error = ERROR_DEVIATIONS * norm * (step * step / 12.0).sqrt();
        Self::new(base - step * product, error, base)
    }

    /// Estimates a squared distance. `base` is that of the code's origin, and `offset` what the code
    /// adds for any query. `norm` is the query's, and `square` the squared norm of the code.
    #[inline]
    pub fn of_distance(
        (base, offset): (f32, f32),
        (step, product): (f32, f32),
        (norm, square, stride): (f32, f32, usize),
    ) -> Self {
        let (value, variance) =
            ((base + (offset - 2.0 * step * product)).max(0.0), step * step / 12.0);
        let of_query = (RoundedVectors::ERROR * norm).powi(2) * square;
        let deviation = 2.0 * (value * variance + of_query).sqrt();
        Self::new(value, ERROR_DEVIATIONS * deviation + stride as f32 * variance, base)
    }

    /// Adds the error of the arithmetic.
    fn new(value: f32, error: f32, base: f32) -> Self {
        Self { value, error: error + 1e-5 * value.abs() + 1e-6 * base.abs() }
    }
}

pub(super) struct Shortlist {
    k: usize,
    /// The k least upper ends, as integers that order alike.
    highs: BinaryHeap<i32>,
    pub limit: f32,
    pub candidates: Vec<Candidate>,
}

fn float(key: i32) -> f32 {
    f32::from_bits(ordered(key).cast_unsigned())
}

impl Shortlist {
    pub fn new(k: usize, limit: f32) -> Self {
        let room = k.min(256);
        let (highs, candidates) =
            (BinaryHeap::with_capacity(room), Vec::with_capacity(4 * room + 16));
        Self { k, highs, limit, candidates }
    }

    #[inline]
    pub fn push(&mut self, candidate: Candidate, high: f32) {
        self.candidates.push(candidate);
        let key = ordered(high.to_bits().cast_signed());
        if self.highs.len() < self.k {
            self.highs.push(key);
        } else if let Some(mut largest) = self.highs.peek_mut().filter(|largest| key < **largest) {
            *largest = key;
        }
        if self.highs.len() == self.k {
            self.limit = self.highs.peek().map_or(self.limit, |&key| float(key).min(self.limit));
        }
    }

    /// Adds the row at a position, if it may be within the limit.
    #[inline]
    pub fn offer(&mut self, ivf: &Ivf, position: u32, LongEstimate { value, error }: LongEstimate) {
        if value - error <= self.limit {
            prefetch(ivf.members.part(position as usize..position as usize + 1));
            self.push(Candidate { low: value - error, position }, value + error);
        }
    }

    /// The positions that may be within the limit.
    pub fn positions(&self) -> impl Iterator<Item = u32> {
        self.candidates.iter().filter(|it| it.low <= self.limit).map(|it| it.position)
    }

    /// Drops the rows beyond the limit.
    pub fn trim(&mut self) {
        self.candidates.retain(|candidate| candidate.low <= self.limit);
    }

    /// Keeps what may be among the `k` nearest and within `reach`.
    pub fn narrow(&mut self, k: usize, reach: f32) {
        while self.highs.len() > k {
            self.highs.pop();
        }
        let kth = self.highs.peek().filter(|_| self.highs.len() == k);
        self.limit = kth.map_or(self.limit, |&key| float(key)).min(reach + 1e-3 * reach.abs());
        self.trim();
    }

    /// Gives the candidates their reference distances, and leaves the nearest in `hits`.
    pub fn measure(&mut self, ivf: &Ivf, (task, query): (Task, usize), hits: &mut Vec<Hit>) {
        let rows = Vec::from_iter(self.candidates.drain(..).map(|it| ivf.member(it.position)));
        task.corpus.space.measure((task.queries, query), task.corpus.source, &rows, hits);
        task.keep_nearest(query, hits);
    }
}
