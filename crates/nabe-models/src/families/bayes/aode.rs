//! Averaged one-dependence estimators: each column in turn is a parent of all the others, and
//! p(x | class) is the mean over parents of P(parent | class) · Π P(child | parent, class).

use nabe_core::Result;
use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_core::stats::log_sum;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::categorical::Categorical;
use super::{Batch, ClassStats, Drawn, Likelihood, SampledRow, add_row, slot};
use crate::data::Examples;
use crate::families::bayes::BayesSpec;
use crate::inspection::{Inspection, Names};

/// The limit on value pairs times classes. At the limit the tables take about 400 MB.
const MAX_CELLS: usize = 1 << 24;

pub(super) struct Aode {
    naive: Categorical,
    classes: usize,
    starts: Vec<usize>,
    /// The log probabilities for each slot that can be a parent, indexed by child slot and class.
    /// The parent's own column holds P(parent | class).
    tables: Vec<Option<Vec<f64>>>,
}

/// Where each column's slots start among all slots, and where they end.
fn starts(sizes: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut starts = vec![0];
    sizes.for_each(|size| starts.push(starts[starts.len() - 1] + size + 1));
    starts
}

fn cell(a: usize, b: usize) -> usize {
    a.max(b) * (a.max(b) + 1) / 2 + a.min(b)
}

pub(super) fn cells(sizes: &[usize]) -> usize {
    cell(sizes.iter().map(|size| size + 1).sum(), 0)
}

pub(super) fn within_limit(sizes: &[usize], classes: usize) -> bool {
    cells(sizes).saturating_mul(classes) <= MAX_CELLS
}

/// Whether to try AODE by default. The tables grow as the square of the values, so with many values
/// they would be nearly empty and cost far more than reading the rows.
pub fn is_worth_trying(examples: &Examples) -> bool {
    let layout = &examples.layout;
    // Supervised bins are few, so ten for each column is a generous guess.
    let sizes = [&layout.cardinalities[..], &vec![10; layout.numbers()]].concat();
    let pairs_in_rows = examples.rows().saturating_mul(cell(sizes.len().saturating_sub(1), 0));
    sizes.len() > 1
        && within_limit(&sizes, 4 * layout.classes)
        && cells(&sizes) <= pairs_in_rows.saturating_mul(4).max(1 << 16)
}

pub(super) fn count_pairs(
    points: &Points,
    sizes: &[usize],
    rows: &[usize],
    weight: impl Fn(usize) -> f64,
    progress: &dyn Monitor,
) -> Result<Vec<f64>> {
    let (starts, mut pairs, mut slots) =
        (starts(sizes.iter().copied()), vec![0.0; cells(sizes)], Vec::new());
    for &row in rows {
        progress.check()?;
        slots.clear();
        slots.extend(
            points.codes_of(row).iter().zip(&starts).map(|(&code, start)| start + slot(code)),
        );
        let weight = weight(row);
        for (at, &later) in slots.iter().enumerate() {
            let line = &mut pairs[cell(later, 0)..];
            slots[..at].iter().for_each(|&earlier| line[earlier] += weight);
        }
    }
    Ok(pairs)
}

/// The pair counts with each column's slots renumbered by `slot_maps`, for columns of the new
/// `sizes`.
pub(super) fn renumber_pairs(
    pairs: &[f64],
    old: &[Vec<f64>],
    slot_maps: &[Vec<usize>],
    sizes: &[usize],
) -> Vec<f64> {
    if pairs.is_empty() {
        return Vec::new();
    }
    let columns = old.iter().zip(slot_maps).zip(starts(sizes.iter().copied()));
    let new_slots = Vec::from_iter(columns.flat_map(|((old, slot_maps), start)| {
        slot_maps[..old.len()].iter().map(move |slot| start + slot)
    }));
    let mut moved = vec![0.0; cells(sizes)];
    for a in 0..new_slots.len() {
        (0..a).for_each(|b| moved[cell(new_slots[a], new_slots[b])] = pairs[cell(a, b)]);
    }
    moved
}

impl Aode {
    pub fn new(spec: &BayesSpec, classes: &[ClassStats]) -> Self {
        let (naive, count) = (Categorical::new(spec, classes), classes.len());
        let starts = starts(classes[0].values.iter().map(|counts| counts.len() - 1));
        let slots = starts[starts.len() - 1];
        let marginals: Vec<f64> =
            naive.columns.iter().flat_map(|column| &column.logs).map(|log| log.exp()).collect();
        let table = |parent: usize| {
            let parent_column = starts.partition_point(|&start| start <= parent) - 1;
            let known = &naive.columns[parent_column].known;
            // A column with one value would only add the naive estimate to the mean.
            let slot = parent - starts[parent_column];
            known.binary_search(&slot).ok().filter(|_| known.len() > 1)?;
            let mut logs = vec![0.0; slots * count];
            logs[starts[parent_column] * count..starts[parent_column + 1] * count]
                .copy_from_slice(&naive.columns[parent_column].logs);
            for (child, column) in naive.columns_except(parent_column) {
                let children = column.known.iter().map(|slot| starts[child] + slot);
                for (class, stats) in classes.iter().enumerate() {
                    let marginal = |child: usize| marginals[child * count + class];
                    let pseudocount = |child| {
                        if spec.backoff > 0.0 { spec.backoff * marginal(child) } else { spec.alpha }
                    };
                    let smoothed = |child| stats.pairs[cell(parent, child)] + pseudocount(child);
                    let total: f64 = children.clone().map(smoothed).sum();
                    for child in children.clone() {
                        let p = if total > 0.0 { smoothed(child) / total } else { marginal(child) };
                        logs[child * count + class] = p.ln();
                    }
                }
            }
            Some(logs)
        };
        let tables = (0..slots).into_par_iter().map(table).collect();
        Self { naive, classes: count, starts, tables }
    }
}

impl Likelihood for Aode {
    fn add(&self, Batch { points, first, progress }: Batch, logs: &mut [f64]) -> Result<()> {
        let (mut slots, mut by_parent, mut of_class) = (Vec::new(), Vec::new(), Vec::new());
        for (row, logs) in (first..).zip(logs.chunks_exact_mut(self.classes)) {
            progress.check()?;
            let cells = points.codes_of(row).iter().zip(self.starts.windows(2));
            slots.clear();
            slots.extend(cells.filter_map(|(&code, span)| {
                Some(span[0] + slot(code)).filter(|&slot| slot < span[1])
            }));
            by_parent.clear();
            for table in slots.iter().filter_map(|&parent| self.tables[parent].as_ref()) {
                let start = by_parent.len();
                by_parent.resize(start + self.classes, 0.0);
                slots.iter().for_each(|&child| add_row(&mut by_parent[start..], table, child, 1.0));
            }
            for (class, log) in logs.iter_mut().enumerate().filter(|_| !by_parent.is_empty()) {
                of_class.clear();
                of_class.extend(by_parent[class..].iter().step_by(self.classes));
                *log += log_sum(&of_class) - (of_class.len() as f64).ln();
            }
        }
        Ok(())
    }

    fn draw(&self, class: usize, rng: &mut ChaCha8Rng, row: &mut SampledRow) -> Drawn {
        self.naive.draw(class, rng, row)?;
        let parent = rng.random_range(0..row.codes.len());
        let Some(table) = &self.tables[self.starts[parent] + slot(row.codes[parent])] else {
            return Ok(());
        };
        for (child, column) in self.naive.columns_except(parent) {
            row.codes[child] =
                column.draw(&table[self.starts[child] * self.classes..], self.classes, class, rng);
        }
        Ok(())
    }

    /// Describes the naive estimates. Returns no log-likelihood, since that of a mean over parents
    /// does not follow from the counts.
    fn describe(&self, stats: &[ClassStats], names: &Names, into: &mut Inspection) -> Option<f64> {
        self.naive.describe(stats, names, into).and(None)
    }
}
