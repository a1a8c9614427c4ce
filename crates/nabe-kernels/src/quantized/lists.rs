//! Choosing among the lists of an inverted file, by a score for each. Scores fill whole panels,
//! and NaN stands for a list that is not to be chosen.

use super::stored::PANEL;
use crate::Isa;
use crate::groups::set_bits;
use crate::lanes::{Lanes, dispatch, total};

/// No list is more remote than this.
pub const MAX_REMOTENESS: f32 = 1e6;

/// Scores that with `penalty × min(spread², limit)` are at most `base + slope × spread`, and those that
/// are at most `limit − weight × spread²`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)] // the formula above says what each is
pub struct Reach {
    pub base: f32,
    pub slope: f32,
    pub limit: f32,
    pub weight: f32,
    pub penalty: f32,
}

impl Reach {
    /// The same reach, whose base is the least score with its penalty.
    pub fn based_on(self, isa: Isa, scores: &[f32], spreads: &[f32]) -> Self {
        dispatch!(isa, V => {
            let mut least = V::splat(f32::INFINITY);
            for (scores, spreads) in scores.chunks_exact(V::COUNT).zip(spreads.chunks_exact(V::COUNT)) {
                least = (V::load(scores) + self.penalties(V::load(spreads))).min(least);
            }
            Self { base: smallest(least), ..self }
        })
    }

    /// A soft count of the lists within reach: each adds 1 / (1 + its remoteness²)².
    pub fn soft_count(self, isa: Isa, scores: &[f32], spreads: &[f32]) -> f32 {
        let panels = scores.as_chunks::<PANEL>().0.iter().zip(spreads.as_chunks::<PANEL>().0);
        isa.vectorise(
            #[inline(always)]
            || {
                let mut sums = [0.0; PANEL];
                for (scores, spreads) in panels {
                    for at in 0..PANEL {
                        let (excess, unit) =
                            (self.excess(scores[at], spreads[at]), self.slope * spreads[at]);
                        let share = unit * unit / (unit * unit + excess * excess);
                        sums[at] += if share > 0.0 { share * share } else { 0.0 };
                    }
                }
                total(sums)
            },
        )
    }

    #[inline(always)]
    fn excess(self, score: f32, spread: f32) -> f32 {
        score + self.penalty * (spread * spread).min(self.limit) - self.base
    }

    #[inline(always)]
    fn penalties<V: Lanes>(self, spreads: V) -> V {
        V::splat(self.penalty) * (spreads * spreads).min(V::splat(self.limit))
    }

    /// The least multiple of the slope at which a list is within reach.
    pub fn remoteness(self, score: f32, spread: f32) -> f32 {
        let excess = self.excess(score, spread);
        match score <= self.limit - self.weight * spread * spread {
            true => 0.0,
            false => {
                (excess / (self.slope * spread).max(f32::MIN_POSITIVE)).clamp(0.0, MAX_REMOTENESS)
            }
        }
    }

    /// Gives `visit` each list that is within reach, in order, and sets its score to NaN.
    pub fn take(self, isa: Isa, scores: &mut [f32], spreads: &[f32], mut visit: impl FnMut(usize)) {
        dispatch!(isa, V => {
            let pairs = scores.chunks_exact_mut(V::COUNT).zip(spreads.chunks_exact(V::COUNT));
            for (at, (scores, spreads)) in pairs.enumerate() {
                let spreads = V::load(spreads);
                let near = V::splat(self.base) + V::splat(self.slope) * spreads - self.penalties(spreads);
                let inside = V::splat(self.limit) - V::splat(self.weight) * spreads * spreads;
                for lane in set_bits(V::load(scores).at_most(near.max(inside)).into()) {
                    scores[lane] = f32::NAN;
                    visit(at * V::COUNT + lane);
                }
            }
        });
    }
}

#[inline(always)]
fn smallest<V: Lanes>(lanes: V) -> f32 {
    -(V::splat(0.0) - lanes).largest()
}

/// The position of the first least score.
pub fn least(isa: Isa, scores: &[f32]) -> Option<usize> {
    dispatch!(isa, V => {
        let mut lanes = [V::splat(f32::INFINITY); 2];
        for values in scores.as_chunks::<PANEL>().0 {
            for vector in 0..PANEL / V::COUNT {
                lanes[vector % 2] = V::load(&values[vector * V::COUNT..]).min(lanes[vector % 2]);
            }
        }
        let least = V::splat(smallest(lanes[0].min(lanes[1])));
        for (at, values) in scores.chunks_exact(V::COUNT).enumerate() {
            if let mask @ 1.. = V::load(values).at_most(least) {
                return Some(at * V::COUNT + mask.trailing_zeros() as usize);
            }
        }
        None
    })
}
