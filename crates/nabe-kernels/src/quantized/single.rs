//! Bounds from rows in single precision, for too few queries to repay 8-bit codes. The symbols are
//! those of [`super`].
//!
//! Invariant: the distance between the `f32` points is within a factor 1 ± m of the computed one.
//! Differences are summed directly, so nothing cancels, and m = (n / lanes + 16) × 2u is twice the
//! error of a lane's sum and the operations around it.

use super::{Candidates, Norm};
use crate::Isa;
use crate::lanes::{Lanes, WIDEST, dispatch, prefetch};

/// Zeros and then ones. A window of them keeps only a vector's last lanes.
const RAMP: [[f32; WIDEST]; 2] = [[0.0; WIDEST], [1.0; WIDEST]];

/// Some rows that fit in the first-level cache.
#[derive(Clone, Copy, Debug)]
pub struct SingleRows<'a> {
    /// The row numbers that the candidate lists will use.
    pub numbers: &'a [u32],
    /// The rows' coordinates, one row after another.
    pub values: &'a [f32],
    /// The bytes to prefetch during the scan.
    pub upcoming: &'a [u8],
    /// The coordinates of a row or a query: at least [`Self::MIN_WIDTH`].
    pub width: usize,
    /// The factor that turns a distance between these coordinates into the unit of the lists.
    pub scale: f32,
}

impl SingleRows<'_> {
    /// A row fills the widest vector.
    pub const MIN_WIDTH: usize = WIDEST;

    /// Adds to each query's list the rows that may be within its limit. A Minkowski norm counts as
    /// the largest difference, which is below it.
    pub fn scan(&self, isa: Isa, norm: Norm, queries: &[f32], lists: &mut [Candidates]) {
        assert!(self.width >= Self::MIN_WIDTH && queries.len() == lists.len() * self.width);
        dispatch!(isa, V => match norm {
            Norm::Euclidean => self.scan_all::<V, 2>(queries, lists),
            Norm::Manhattan => self.scan_all::<V, 1>(queries, lists),
            Norm::Minkowski(_) => self.scan_all::<V, 0>(queries, lists),
        });
    }

    /// Scans the rows for every query. `P` is the exponent, or 0 for infinity. Eight sums at once
    /// hide an addition's latency.
    #[inline(always)]
    fn scan_all<V: Lanes, const P: u8>(&self, mut queries: &[f32], mut lists: &mut [Candidates]) {
        let tiles = (lists.len() * self.numbers.len() / 8).max(1);
        let shares = &mut self.upcoming.chunks((self.upcoming.len() / tiles / 64 + 1) * 64);
        while !lists.is_empty() {
            let count = match lists.len() {
                4.. => self.scan_group::<V, P, 4, 2>(queries, lists, shares),
                2.. => self.scan_group::<V, P, 2, 4>(queries, lists, shares),
                _ => self.scan_group::<V, P, 1, 4>(queries, lists, shares),
            };
            (queries, lists) = (&queries[count * self.width..], &mut lists[count..]);
        }
    }

    /// Takes the first `Q` queries over the rows, `R` at a time. Gives `Q`.
    #[inline(always)]
    fn scan_group<V: Lanes, const P: u8, const Q: usize, const R: usize>(
        &self,
        queries: &[f32],
        lists: &mut [Candidates],
        shares: &mut std::slice::Chunks<u8>,
    ) -> usize {
        let (width, count) = (self.width, self.numbers.len());
        // Twice the relative error of a lane's sum and the few operations around it.
        let margin = (width / V::COUNT + 16) as f32 * f32::EPSILON;
        let (mut points, mut most) = ([queries; Q], [0.0; Q]);
        for q in 0..Q {
            let reach = lists[q].limit / (self.scale * (1.0 - margin));
            points[q] = &queries[q * width..][..width];
            most[q] = if P == 2 { reach * reach } else { reach };
        }
        for first in (0..count).step_by(R) {
            prefetch(shares.next().unwrap_or_default());
            let mut rows = [queries; R];
            for r in 0..R {
                rows[r] = &self.values[(first + r).min(count - 1) * width..][..width];
            }
            let sums = sums::<V, P, Q, R>(points, rows);
            for q in 0..Q {
                for r in 0..R {
                    // A sum that overflowed is still beyond the largest number.
                    let total = if P == 0 { sums[q][r].largest() } else { sums[q][r].sum() };
                    let total = total.min(f32::MAX);
                    if total <= most[q] && first + r < count {
                        let distance = if P == 2 { total.sqrt() } else { total } * self.scale;
                        let low = (distance * (1.0 - margin)).min(f32::MAX);
                        lists[q].push(self.numbers[first + r], low, distance * (1.0 + margin));
                    }
                }
            }
        }
        Q
    }
}

#[inline(always)]
fn sums<V: Lanes, const P: u8, const Q: usize, const R: usize>(
    queries: [&[f32]; Q],
    rows: [&[f32]; R],
) -> [[V; R]; Q] {
    let (width, mut sums) = (rows[0].len(), [[V::splat(0.0); R]; Q]);
    assert!(width >= V::COUNT && queries.iter().chain(&rows).all(|it| it.len() == width));
    // Loads from `at`, and multiplies the differences by `mask` if there is one.
    macro_rules! add {
        ($at:expr $(, $mask:expr)?) => {
            for q in 0..Q {
                for r in 0..R {
                    // SAFETY: both are `width` long, and each `at` is a vector short of that.
                    let [query, row] = unsafe {
                        let span = $at..$at + V::COUNT;
                        [queries[q].get_unchecked(span.clone()), rows[r].get_unchecked(span)]
                    };
                    let difference = (V::load(query) - V::load(row)) $(* $mask)?;
                    sums[q][r] = match P {
                        2 => difference.mul_add(difference, sums[q][r]),
                        1 => difference.abs() + sums[q][r],
                        _ => difference.abs().max(sums[q][r]),
                    };
                }
            }
        };
    }
    for vector in 0..width / V::COUNT {
        add!(vector * V::COUNT);
    }
    if let left @ 1.. = width % V::COUNT {
        // The last vector overlaps the one before it.
        let mask = V::load(&RAMP.as_flattened()[WIDEST - V::COUNT + left..]);
        add!(width - V::COUNT, mask);
    }
    sums
}
