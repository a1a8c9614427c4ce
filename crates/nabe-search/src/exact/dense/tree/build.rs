//! Splitting rows into leaves.

use std::hint::select_unpredictable;

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::quantized::QuantizedBlock;

use super::nodes::{Interval, Node, Split};
use crate::exact::dense::embedding::EmbeddedRows;

/// The number of rows that choose a split.
const SAMPLE: usize = 31;
/// A leaf of over so many rows is split further while one axis has this share of its spread, since that
/// axis sets the step of all its codes. Kriging then predicts flights in 0.55 of the time, and at a share
/// of 0.5 in 0.8.
const MIN_SPLIT_ROWS: usize = 512;
const MAX_AXIS_SHARE: f64 = 0.3;

struct Choice {
    axis: usize,
    pivot: f64,
    /// The axis's share of the squared spreads.
    share: f64,
}

pub(super) struct Builder<'a> {
    pub embedded: &'a EmbeddedRows<'a>,
    pub leaf_rows: usize,
    pub progress: &'a dyn Monitor,
}

impl Builder<'_> {
    /// Splits `rows`, which have `first` rows to their left. `spare` is as long as `rows`, and
    /// `above` holds the axis and interval of each split on the way here.
    pub fn build(
        &self,
        rows: &mut [u32],
        spare: &mut [u32],
        first: usize,
        above: &[(usize, Interval)],
    ) -> Result<Node> {
        let split =
            (rows.len() > self.leaf_rows.min(MIN_SPLIT_ROWS)).then(|| self.choose_split(rows));
        let is_due = |split: &Choice| rows.len() > self.leaf_rows || split.share > MAX_AXIS_SHARE;
        let Some(Choice { axis, pivot, .. }) = split.filter(is_due) else {
            self.progress.check()?;
            return Ok(Node::Leaf(first as u32, Box::new(self.leaf(rows))));
        };
        let outer =
            above.iter().rfind(|split| split.0 == axis).map_or(Interval::ALL, |split| split.1);
        let (mut count, mut intervals) = self.partition(rows, spare, axis, pivot);
        // Where no value parts the rows well, any halves will do, and the tree stays shallow.
        if count.min(rows.len() - count) < rows.len() / 16 {
            (count, intervals) = (rows.len() / 2, [outer; 2]);
        }
        let (rows, spare) = (rows.split_at_mut(count), spare.split_at_mut(count));
        let side = |rows, spare, first, interval| {
            Ok((interval, self.build(rows, spare, first, &[above, &[(axis, interval)]].concat())?))
        };
        let (left, right): (Result<_>, Result<_>) = rayon::join(
            || side(rows.0, spare.0, first, intervals[0]),
            || side(rows.1, spare.1, first + count, intervals[1]),
        );
        Ok(Node::Split(Box::new(Split { axis, threshold: pivot, outer, sides: [left?, right?] })))
    }

    fn leaf(&self, rows: &[u32]) -> QuantizedBlock {
        let embedding = self.embedded.embedding;
        let ahead = 1 + 256 / embedding.width().max(16);
        let write = |at: usize, point: &mut [f64]| {
            if let Some(&row) = rows.get(at + ahead) {
                self.embedded.prefetch(row as usize);
            }
            self.embedded.write(rows[at] as usize, point);
        };
        QuantizedBlock::new(embedding.isa, embedding.norm, embedding.width(), rows, &write)
    }

    /// The axis along which a sample strays most from its mean, and a value near its median.
    fn choose_split(&self, rows: &[u32]) -> Choice {
        let mut sample = Vec::new();
        for i in 0..SAMPLE {
            self.embedded
                .push_keys(rows[(2 * i + 1) * rows.len() / (2 * SAMPLE)] as usize, &mut sample);
        }
        let width = sample.len() / SAMPLE;
        sample.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 0.0);
        let (mut means, mut spreads) = (vec![0.0; width], vec![0.0; width]);
        for keys in sample.chunks_exact(width) {
            means.iter_mut().zip(keys).for_each(|(mean, key)| *mean += key * (1.0 / SAMPLE as f64));
        }
        for keys in sample.chunks_exact(width) {
            let deviations = keys.iter().zip(&means).map(|(key, mean)| (key - mean).abs());
            spreads.iter_mut().zip(deviations).for_each(|(spread, deviation)| *spread += deviation);
        }
        let axis = (0..width).max_by(|&a, &b| spreads[a].total_cmp(&spreads[b])).unwrap_or(0);
        let mut values: Vec<_> = sample[axis..].iter().step_by(width).copied().collect();
        let median = *values.select_nth_unstable_by(SAMPLE / 2, f64::total_cmp).1;
        // Rows at the median stay together, on the side that has fewer.
        let below = values.iter().filter(|&&value| value < median).count();
        let beyond = values.iter().filter(|&&value| value > median).count();
        let pivot = if below > beyond { median.next_down() } else { median };
        let whole: f64 = spreads.iter().map(|spread| spread * spread).sum();
        Choice { axis, pivot, share: spreads[axis].powi(2) / whole }
    }

    /// Moves the rows beyond `pivot` to the end, in order. Counts the others, and spans both.
    fn partition(
        &self,
        rows: &mut [u32],
        spare: &mut [u32],
        axis: usize,
        pivot: f64,
    ) -> (usize, [Interval; 2]) {
        let (mut left, mut right) = (0, 0);
        let mut intervals = [Interval { low: f64::INFINITY, high: f64::NEG_INFINITY }; 2];
        let (mut values, mut has_missing) = ([0.0; 256], false);
        for start in (0..rows.len()).step_by(values.len()) {
            // Loads go first and alone, so that many cache misses overlap.
            let values = &mut values[..(rows.len() - start).min(256)];
            self.embedded.keys(&rows[start..], axis, values);
            for (at, &value) in (start..).zip(&*values) {
                let (row, beyond) = (rows[at], value > pivot);
                (rows[left], spare[right]) = (row, row);
                (left, right) = (left + usize::from(!beyond), right + usize::from(beyond));

                // Through the bits, since a choice between floats would compile to a branch.
                let only = |wanted| {
                    f64::from_bits(select_unpredictable(
                        wanted,
                        value.to_bits(),
                        f64::NAN.to_bits(),
                    ))
                };
                intervals[0].include(only(!beyond));
                intervals[1].include(only(beyond));
                has_missing |= value.is_nan();
            }
        }
        rows[left..].copy_from_slice(&spare[..right]);
        // A row with no value here goes left, and is no farther from any query for that.
        (left, if has_missing { [Interval::ALL, intervals[1]] } else { intervals })
    }
}
