//! The rows that may be among one query's nearest, by their estimated distances.
//!
//! Invariant: what is kept in the end does not depend on the order in which rows came. The limit
//! is the k-th least upper end of them all, and the rows kept are the first by lower end and
//! position among those within it.

use std::collections::BinaryHeap;

use super::{Ivf, Task, keep_nearest};
use crate::Hit;
use crate::floats::ordered;

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub low: f32,
    pub position: u32,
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

    /// Drops the rows beyond the limit, and all but the first `most`.
    pub fn trim(&mut self, most: usize) {
        self.candidates.retain(|candidate| candidate.low <= self.limit);
        if self.candidates.len() > most {
            let key = |it: &Candidate| (ordered(it.low.to_bits().cast_signed()), it.position);
            self.candidates.select_nth_unstable_by_key(most, key);
            self.candidates.truncate(most);
        }
    }

    /// Keeps what may be among the first `k` and within `limit`. Rows that the codes cannot tell
    /// apart are not all kept.
    pub fn narrow(&mut self, k: usize, limit: f32) {
        while self.highs.len() > k {
            self.highs.pop();
        }
        let kth = self.highs.peek().filter(|_| self.highs.len() == k);
        self.limit = kth.map_or(self.limit, |&key| float(key)).min(limit);
        self.trim(k.saturating_mul(4).saturating_add(32));
    }

    /// Gives the candidates their reference distances, and leaves the nearest in `hits`.
    pub fn measure(&mut self, ivf: &Ivf, (task, query): (Task, usize), hits: &mut Vec<Hit>) {
        let rows = Vec::from_iter(self.candidates.drain(..).map(|it| ivf.member(it.position)));
        task.corpus.space.measure((task.queries, query), task.corpus.source, &rows, hits);
        hits.retain(|hit| task.reach.get(query).is_none_or(|&reach| hit.distance <= reach));
        keep_nearest(hits, task.k);
    }
}
