//! One column's distribution, in a form that can be added to and taken from.
//!
//! A number's bin is the leading bits of its float, as in DDSketch. So bins need no range beforehand,
//! and two histograms merge exactly at the coarser one's width.

use nabe_core::features::Renumbering;

/// The trailing bits that a bin always drops, so that it holds no row's own value. Twelve stay.
const MIN_SHIFT: u32 = 40;

#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// The trailing bits that a bin drops; 0 for categories.
    pub shift: u32,
    /// Each bin's lower edge, or a category's code, and its weight. The bins are in ascending
    /// order.
    pub bins: Vec<[f64; 2]>,
    pub missing: f64,
    /// The number of independent rows that would give shares as precise as these.
    pub effective_rows: f64,
}

/// An integer that has the order of the floats.
fn ordinal(value: f64) -> i64 {
    let size = value.abs().to_bits() as i64;
    if value < 0.0 { -size } else { size }
}

/// The lower edge of the bin that lies `step` bins after this value's.
fn edge(value: f64, shift: u32, step: i64) -> f64 {
    let ordinal = ((ordinal(value) >> shift) + step).saturating_mul(1 << shift);
    let size = f64::from_bits(ordinal.unsigned_abs()).min(f64::MAX);
    if ordinal < 0 { -size } else { size }
}

impl Histogram {
    /// Builds a histogram from (value, weight) pairs. `max_bins` is None for the codes of a
    /// category.
    pub fn new(cells: impl Iterator<Item = [f64; 2]>, max_bins: Option<usize>) -> Self {
        let (absent, bins): (Vec<_>, Vec<_>) = cells.partition(|cell| cell[0].is_nan());
        let (shift, missing) =
            (max_bins.map_or(0, |_| MIN_SHIFT), absent.iter().map(|it| it[1]).sum());
        let mut found = Self { shift, bins, missing, effective_rows: 0.0 };
        found.coarsen(max_bins);
        found
    }

    /// Sorts the bins and merges equal ones, and widens them until there are few enough.
    fn coarsen(&mut self, max_bins: Option<usize>) {
        self.bins.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
        loop {
            self.bins.iter_mut().for_each(|bin| bin[0] = edge(bin[0], self.shift, 0));
            self.bins.dedup_by(|later, kept| {
                kept[1] += if later[0] == kept[0] { later[1] } else { 0.0 };
                later[0] == kept[0]
            });
            if max_bins.is_none_or(|most| self.bins.len() <= most) {
                break;
            }
            self.shift += 1;
        }
    }

    pub fn present(&self) -> f64 {
        self.bins.iter().map(|bin| bin[1]).sum()
    }

    pub fn total(&self) -> f64 {
        self.present() + self.missing
    }

    /// The weight of a category's code.
    pub fn weight_of(&self, code: f64) -> f64 {
        let found = self.bins.binary_search_by(|bin| bin[0].total_cmp(&code));
        found.map_or(0.0, |at| self.bins[at][1])
    }

    /// The edges of the bin that holds this quantile of the numbers, or NaN if there are none.
    pub fn quantile(&self, level: f64) -> [f64; 2] {
        let weights = Vec::from_iter(self.bins.iter().map(|bin| bin[1]));
        let bin = self.bins.get(nabe_core::stats::pick(&weights, level));
        bin.map_or([f64::NAN; 2], |bin| [0, 1].map(|step| edge(bin[0], self.shift, step)))
    }

    /// The median number or the commonest code, or NaN where a missing cell is more usual.
    pub fn typical(&self) -> f64 {
        let commonest = self.bins.iter().rev().max_by(|a, b| a[1].total_cmp(&b[1]));
        let [value, weight] = match self.shift {
            0 => commonest.copied().unwrap_or([f64::NAN, 0.0]),
            _ => [self.quantile(0.5)[0], self.present()],
        };
        if weight < self.missing { f64::NAN } else { value }
    }

    /// Returns both histograms' cumulative fractions at each edge of their common bins.
    pub fn cumulative(&self, other: &Self) -> Vec<(f64, [f64; 2])> {
        let (shift, both) = (self.shift.max(other.shift), [self, other]);
        let totals = both.map(|it| it.present().max(f64::MIN_POSITIVE));
        let bins = (0..2).flat_map(|side| both[side].bins.iter().map(move |bin| (side, bin)));
        let mut bins =
            Vec::from_iter(bins.map(|(side, bin)| (edge(bin[0], shift, 0), side, bin[1])));
        bins.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut found, mut below) = (Vec::new(), [0.0; 2]);
        for equal in bins.chunk_by(|a, b| a.0 == b.0) {
            found.push((equal[0].0, below));
            equal.iter().for_each(|&(_, side, weight)| below[side] += weight / totals[side]);
        }
        found.extend(bins.last().map(|last| (edge(last.0, shift, 1), below)));
        found
    }

    /// Adds another histogram's rows, or takes them out if `sign` is −1.
    pub fn add(&mut self, other: &Self, sign: f64, max_bins: usize) {
        let (before, more) = (self.total(), other.total());
        self.shift = self.shift.max(other.shift);
        self.bins.extend(other.bins.iter().map(|&[edge, weight]| [edge, sign * weight]));
        self.missing = (self.missing + sign * other.missing).max(0.0);
        self.coarsen((self.shift > 0).then_some(max_bins));
        if sign > 0.0 {
            let noise = |weight: f64, rows: f64| (weight / (before + more)).powi(2) / rows.max(1.0);
            self.effective_rows =
                (noise(before, self.effective_rows) + noise(more, other.effective_rows)).recip();
            return;
        }
        // A sampled row stands for several, and what is left of one that was removed must go too.
        let (least, shift) = (0.999 * before / self.effective_rows, self.shift);
        let is_touched = |bin: f64| other.bins.iter().any(|it| edge(it[0], shift, 0) == bin);
        self.bins.retain(|bin| bin[1] >= least || !is_touched(bin[0]));
        self.effective_rows *= (1.0 - more / before).max(0.0);
    }

    /// Gives each code of a category its new number.
    pub fn renumber(&mut self, codes: &[usize]) {
        for bin in &mut self.bins {
            bin[0] = *codes.get(bin[0] as usize).unwrap_or(&Renumbering::DROPPED) as f64;
        }
        self.coarsen(None);
    }

    pub fn is_valid(&self, is_number: bool) -> bool {
        (if is_number { MIN_SHIFT..=62 } else { 0..=0 }).contains(&self.shift)
            && self.bins.iter().all(|bin| bin[0].is_finite())
            && self.bins.is_sorted_by(|a, b| a[0] < b[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_add_up_to_the_whole() {
        let of = |rows: std::ops::Range<i32>| {
            Histogram::new(rows.map(|it| [f64::from(it).powi(3) / 7.0, 1.0]), Some(40))
        };
        let (mut parts, whole) = (of(-300..-290), of(-300..700));
        parts.add(&of(-290..700), 1.0, 40);
        assert_eq!((parts.shift, &parts.bins), (whole.shift, &whole.bins));
        let [low, high] = whole.quantile(0.5);
        assert!((low..high).contains(&(200f64.powi(3) / 7.0)));
    }
}
