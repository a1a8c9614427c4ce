//! The rows that may be among one query's nearest, by their estimated distances.
//!
//! Invariant: what is kept in the end does not depend on the order in which rows came. The limit
//! is the k-th least upper end of them all, and the rows kept are the first by lower end and
//! position among those within it.

use std::collections::BinaryHeap;

use crate::floats::ordered;

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub low: f32,
    pub position: u32,
}

pub(super) struct Shortlist {
    k: usize,
    /// The least upper ends, as integers that order alike.
    highs: BinaryHeap<i32>,
    pub limit: f32,
    pub candidates: Vec<Candidate>,
}

fn float(key: i32) -> f32 {
    f32::from_bits(ordered(key).cast_unsigned())
}

impl Shortlist {
    pub fn new(k: usize) -> Self {
        let (highs, candidates) = (BinaryHeap::with_capacity(k), Vec::with_capacity(4 * k + 16));
        Self { k, highs, limit: f32::INFINITY, candidates }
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
            self.limit = self.highs.peek().map_or(self.limit, |&key| float(key));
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

    /// The limit that each k from 1 on would have.
    pub fn limits(&self) -> Vec<f32> {
        let mut limits =
            Vec::from_iter(self.highs.clone().into_sorted_vec().into_iter().map(float));
        limits.resize(self.k, f32::INFINITY);
        limits
    }
}
