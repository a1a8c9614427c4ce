//! The rows that a scan could not rule out for one query.

use crate::Isa;
use crate::lanes::{Lanes, WIDEST, dispatch};

/// Rows, each with a lower and an upper bound on its distance.
#[derive(Clone, Debug, Default)]
pub struct Candidates {
    /// A scan adds only rows whose lower bound is at most this.
    pub limit: f32,
    /// A scan asks for the list to be pruned once it is this long.
    pub crowded: usize,
    len: usize,
    lows: Vec<f32>,
    highs: Vec<f32>,
    /// Row numbers as the bits of floats, so that they move through the same vectors.
    rows: Vec<f32>,
}

/// Bisection stops at this many representable numbers, about 10⁻⁴ of the value.
const RESOLUTION: u32 = 1 << 10;
/// The lanes of [`lane_minima`].
pub(super) const MINIMA: usize = 2 * WIDEST;

impl Candidates {
    /// A list that takes no rows, since its limit is NaN.
    pub fn closed() -> Self {
        Self { limit: f32::NAN, crowded: usize::MAX, ..Self::default() }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no candidates.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Removes all the rows.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Adds one row.
    pub fn push(&mut self, row: u32, low: f32, high: f32) {
        self.reserve(1);
        self.set(self.len, row, low, high);
        self.len += 1;
    }

    /// Keeps, of the rows from position `start` on, those that `keep` accepts.
    pub fn retain_from(&mut self, start: usize, keep: impl Fn(u32) -> bool) {
        for at in start..std::mem::replace(&mut self.len, start) {
            let row = self.rows[at].to_bits();
            self.set(self.len, row, self.lows[at], self.highs[at]);
            self.len += usize::from(keep(row));
        }
    }

    /// Moves the rows whose upper bound is at most `high` to `taken`.
    pub fn take_up_to(&mut self, isa: Isa, high: f32, taken: &mut Vec<u32>) {
        taken.clear();
        if high == f32::INFINITY {
            let len = std::mem::take(&mut self.len);
            return taken.extend(self.rows[..len].iter().map(|row| row.to_bits()));
        }
        taken.resize(self.len + WIDEST, 0);
        let (room, mut count): (&mut [f32], _) = (bytemuck::cast_slice_mut(taken), 0);
        dispatch!(isa, V => for at in (0..self.len).step_by(V::COUNT) {
            let present = (1 << (self.len - at).min(V::COUNT)) - 1;
            let wanted = V::load(&self.highs[at..]).at_most(V::splat(high)) & present;
            V::load(&self.rows[at..]).compress(wanted, &mut room[count..]);
            count += wanted.count_ones() as usize;
        });
        taken.truncate(count);
        dispatch!(isa, V => self.compact::<V, true>(high));
    }

    /// Drops the rows whose lower bound is beyond the limit.
    pub fn trim(&mut self, isa: Isa) {
        dispatch!(isa, V => self.compact::<V, false>(self.limit));
    }

    /// A distance that at least `k` upper bounds do not exceed, and few more than `k`.
    pub fn kth_high(&mut self, isa: Isa, k: usize) -> f32 {
        if self.len < k.max(1) {
            return f32::INFINITY;
        }
        self.highs[self.len..][..WIDEST].fill(f32::NAN);
        dispatch!(isa, V => bisect::<V>(&self.highs[..self.len.next_multiple_of(V::COUNT)], k))
    }

    /// Each row with its two bounds.
    pub fn entries(&self) -> impl Iterator<Item = (u32, f32, f32)> {
        (0..self.len).map(|at| (self.rows[at].to_bits(), self.lows[at], self.highs[at]))
    }

    /// Makes room for `more` rows, and for a whole vector after them.
    #[inline(always)]
    pub(super) fn reserve(&mut self, more: usize) {
        if self.len + more + WIDEST > self.rows.len() {
            self.grow(self.len + more + WIDEST);
        }
    }

    #[cold]
    fn grow(&mut self, size: usize) {
        // A short list doubles, since moving it costs more than the room does.
        for values in [&mut self.lows, &mut self.highs, &mut self.rows] {
            values.resize(size + (size / 4).max(size.min(256)), 0.0);
        }
    }

    fn set(&mut self, at: usize, row: u32, low: f32, high: f32) {
        (self.rows[at], self.lows[at], self.highs[at]) = (f32::from_bits(row), low, high);
    }

    /// Adds the lanes in `mask`, for which there must be room.
    #[inline(always)]
    pub(super) fn extend<V: Lanes>(&mut self, mask: u32, rows: V, lows: V, highs: V) {
        let len = self.len;
        rows.compress(mask, &mut self.rows[len..]);
        lows.compress(mask, &mut self.lows[len..]);
        highs.compress(mask, &mut self.highs[len..]);
        self.len = len + mask.count_ones() as usize;
    }

    /// Keeps the rows with an upper bound beyond `cut`, or those with a lower bound within it.
    #[inline(always)]
    fn compact<V: Lanes, const BEYOND: bool>(&mut self, cut: f32) {
        let (len, cut) = (std::mem::take(&mut self.len), V::splat(cut));
        for at in (0..len).step_by(V::COUNT) {
            let (lows, highs) = (V::load(&self.lows[at..]), V::load(&self.highs[at..]));
            let wanted = if BEYOND { !highs.at_most(cut) } else { lows.at_most(cut) };
            let present = (1 << (len - at).min(V::COUNT)) - 1;
            self.extend(wanted & present, V::load(&self.rows[at..]), lows, highs);
        }
    }
}

/// The least value in each of [`MINIMA`] lanes. For a small k, their k-th is near that of them all.
#[inline(always)]
pub(super) fn lane_minima<V: Lanes>(values: &[f32]) -> [f32; MINIMA] {
    let mut minima = [f32::INFINITY; MINIMA];
    for values in values.as_chunks::<MINIMA>().0 {
        for at in (0..MINIMA / V::COUNT).map(|vector| vector * V::COUNT) {
            V::load(&values[at..]).min(V::load(&minima[at..])).store(&mut minima[at..]);
        }
    }
    minima
}

/// Bisects on the bits, which order positive floats and are not thrown by a huge one.
#[inline(always)]
pub(super) fn bisect<V: Lanes>(values: &[f32], k: usize) -> f32 {
    let (mut least, mut most) = (V::splat(f32::INFINITY), V::splat(0.0));
    for values in values.chunks_exact(V::COUNT) {
        (least, most) = (V::load(values).min(least), V::load(values).max(most));
    }
    let mut low = (V::splat(0.0) - least).largest().abs().to_bits();
    let mut high = most.largest().to_bits();
    while high > low + RESOLUTION {
        let middle = low.midpoint(high);
        let cut = V::splat(f32::from_bits(middle));
        let mut count = 0;
        for values in values.chunks_exact(V::COUNT) {
            count += V::load(values).at_most(cut).count_ones() as usize;
        }
        (low, high) = std::hint::select_unpredictable(count < k, (middle, high), (low, middle));
        if count.wrapping_sub(k) <= k / 8 {
            break;
        }
    }
    f32::from_bits(high)
}
