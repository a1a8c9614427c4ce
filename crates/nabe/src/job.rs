//! What every piece of fitting needs to know besides its rows.

use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::Progress;
use crate::eval::Goal;

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub goal: &'a Goal,
    pub seed: u64,
    pub deadline: Option<Instant>,
    pub progress: &'a dyn Progress,
}

impl<'a> Job<'a> {
    pub fn new(goal: &'a Goal, seed: u64, progress: &'a dyn Progress) -> Self {
        Self { goal, seed, deadline: None, progress }
    }

    pub fn within(self, limit: Option<Duration>) -> Self {
        Self { deadline: limit.and_then(|limit| Instant::now().checked_add(limit)), ..self }
    }

    /// This job with a share of the time that is left.
    pub fn hurried(self, share: f64) -> Self {
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        self.within(left.map(|left| left.mul_f64(share)))
    }

    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() > deadline)
    }

    /// Random numbers for one use, so that parallel uses never share a stream.
    pub fn rng(&self, stream: usize) -> ChaCha8Rng {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        rng.set_stream(stream as u64);
        rng
    }
}

/// A fixed scramble of two numbers, for draws that must not depend on batches or threads.
pub(crate) fn scramble(a: u64, b: u64) -> u64 {
    let fold = |x: u64, odd: u64| {
        let product = u128::from(x) * u128::from(odd);
        (product >> 64) as u64 ^ product as u64
    };
    let first = fold(a ^ 0x243f_6a88_85a3_08d3, 0x9e37_79b9_7f4a_7c15);
    fold(first ^ b, 0xb7e1_5162_8aed_2a6b)
}
