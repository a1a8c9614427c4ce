//! Fills each missing cell by the vote of its donors: the nearest rows that have that column.
//!
//! One search finds a row's donors for nearly all its gaps. The rest are searched again, each
//! among just the rows that have its column.

use nabe_core::Result;
use nabe_core::features::Points;
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::stats::argmax;
use nabe_core::table::{MISSING, Matrix};
use nabe_search::{Filter, Hit, SearchResult, Selection, TIE};

use super::{NeighborIndex, VoteCounter, Voter};
use crate::families::knn::Weights;

/// The number of rows that are searched at once, which bounds the memory for their gaps.
const BATCH: usize = 1 << 16;

/// A dense column's cell: a number, a category's code, or NaN.
pub fn cell(points: &Points, row: usize, column: usize) -> f64 {
    match column.checked_sub(points.numbers.width()).map(|at| points.codes_of(row)[at]) {
        None => points.numbers.get(row, column),
        Some(MISSING) => f64::NAN,
        Some(code) => code.into(),
    }
}

struct Gap {
    row: usize,
    column: usize,
    value: Option<f64>,
}

struct Donors<'a> {
    neighbors: &'a NeighborIndex,
    k: usize,
    weights: Weights,
    /// Each column's vote counter, and its mean or commonest value if it has any.
    columns: Vec<(VoteCounter, f64)>,
}

impl NeighborIndex {
    /// Fills the missing cells. A row with nothing in common with any donor gets the column's mean
    /// or commonest value. A column that no training row has stays missing.
    pub fn impute(
        &self,
        points: &Points,
        k: usize,
        weights: Weights,
        progress: &dyn Monitor,
    ) -> Result<Points> {
        let donors = Donors::new(self, k, weights);
        let (rows, width) = (points.rows(), points.numbers.width());
        let mut numbers = points.numbers.block(0..rows, &mut Vec::new()).to_vec();
        let mut codes = points.codes.to_vec();
        for first in (0..rows).step_by(BATCH) {
            let mut gaps = Vec::new();
            for row in first..rows.min(first + BATCH) {
                let missing = |&column: &usize| cell(points, row, column).is_nan();
                let lacking = Vec::from_iter((0..donors.columns.len()).filter(missing));
                let is_blank = lacking.len() == donors.columns.len();
                for column in lacking.into_iter().filter(|&at| !donors.columns[at].1.is_nan()) {
                    let value = is_blank.then_some(donors.columns[column].1);
                    gaps.push(Gap { row, column, value });
                }
            }
            donors.fill(points, &mut gaps, &CancelOnly(progress))?;
            for Gap { row, column, value } in gaps {
                let value = value.unwrap_or(donors.columns[column].1);
                match column.checked_sub(width) {
                    None => numbers[row * width + column] = value,
                    Some(at) => codes[row * points.category_columns + at] = value as u32,
                }
            }
            progress.advance(BATCH.min(rows - first));
        }
        let numbers = Matrix::owning(numbers, rows, width);
        Ok(Points { numbers, codes: codes.into(), ..points.clone() })
    }
}

impl<'a> Donors<'a> {
    fn new(neighbors: &'a NeighborIndex, k: usize, weights: Weights) -> Self {
        let (rows, stats) = (&neighbors.rows, neighbors.rows.column_stats());
        let numbers = stats.mean.iter().zip(&stats.weight).map(|(&mean, &weight)| {
            (VoteCounter::new(0, &[], None), if weight > 0.0 { mean } else { f64::NAN })
        });
        let categories = rows.layout.cardinalities.iter().enumerate().map(|(at, &count)| {
            let mut totals = vec![0.0; count];
            let codes = (0..rows.rows()).map(|row| rows.points.codes_of(row)[at]);
            codes.filter(|&code| code != MISSING).for_each(|code| totals[code as usize] += 1.0);
            let commonest = totals.iter().any(|&total| total > 0.0).then(|| argmax(&totals) as f64);
            (VoteCounter::new(count, &totals, None), commonest.unwrap_or(f64::NAN))
        });
        Self { neighbors, k, weights, columns: numbers.chain(categories).collect() }
    }

    fn fill(&self, points: &Points, gaps: &mut [Gap], progress: &dyn Monitor) -> Result<()> {
        let NeighborIndex { index, preprocessor, rows, .. } = self.neighbors;
        let search = |slots: Vec<&mut [Gap]>, count: usize, filter: Filter| {
            if slots.is_empty() {
                return Ok(());
            }
            let vote = |_, found: SearchResult, gaps: &mut [Gap]| {
                // Among just its donors, a gap has all that it can get.
                let last = if filter.is_none() { found.hits.get(count - 1) } else { None };
                let complete = last.map_or(f64::INFINITY, |hit| hit.distance);
                gaps.iter_mut().for_each(|gap| gap.value = self.vote(found, gap.column, complete));
            };
            let queries = points.select(&Vec::from_iter(slots.iter().map(|gaps| gaps[0].row)));
            let queries = preprocessor.apply(&queries);
            index.search(&queries, Selection::Nearest(count), filter, slots, &vote, progress)
        };
        let by_row = gaps.chunk_by_mut(|a, b| a.row == b.row);
        let slots = Vec::from_iter(by_row.filter(|gaps| gaps[0].value.is_none()));
        search(slots, self.k.saturating_mul(2).saturating_add(1), None)?;
        let slots = Vec::from_iter(gaps.chunks_mut(1).filter(|gaps| gaps[0].value.is_none()));
        let columns = Vec::from_iter(slots.iter().map(|gaps| gaps[0].column));
        let gives =
            |query: usize, row: u32| !cell(&rows.points, row as usize, columns[query]).is_nan();
        search(slots, self.k, Some(&gives))
    }

    /// Returns the donors' vote, or `None` if the k-th donor lies beyond `complete`, up to which
    /// every row was found.
    fn vote(&self, found: SearchResult, column: usize, complete: f64) -> Option<f64> {
        let voters = self.voters(found, column);
        let near = voters.iter().filter(|voter| voter.distance <= complete);
        if complete.is_finite() && near.map(|voter| voter.multiplicity).sum::<f64>() < self.k as f64
        {
            return None;
        }
        let (counter, typical) = &self.columns[column];
        if voters.is_empty() {
            return Some(*typical);
        }
        if column < self.neighbors.rows.layout.numbers() {
            let mut mean = [0.0];
            counter.vote(&voters, self.k, self.weights, &mut mean);
            // Rounding must not carry a mean past its donors, which often all agree.
            let ends =
                |pick: fn(f64, f64) -> f64| voters.iter().map(|it| it.answer).fold(f64::NAN, pick);
            return Some(mean[0].max(ends(f64::min)).min(ends(f64::max)));
        }
        let (codes, counter, voters) = counter.among_voters(&voters);
        let mut shares = vec![0.0; codes.len()];
        counter.vote(&voters, self.k, self.weights, &mut shares);
        Some(codes[argmax(&shares)] as f64)
    }

    /// Returns the donors, nearest first, including at least all that tie with the k-th.
    fn voters(&self, found: SearchResult, column: usize) -> Vec<Voter> {
        let NeighborIndex { rows, index, .. } = self.neighbors;
        let voter = |Hit { distance, row }, count: usize| {
            let answer = cell(&rows.points, row as usize, column);
            let voter = Voter { distance, answer, multiplicity: count as f64 };
            (!answer.is_nan() && distance.is_finite() && count > 0).then_some(voter)
        };
        let mut voters =
            Vec::from_iter(found.same_rare_value.iter().filter_map(|&hit| voter(hit, 1)));
        let may_differ =
            column.checked_sub(rows.layout.numbers()).is_some_and(|at| index.pools_values_of(at));
        let (mut filled, mut last) = (0, f64::INFINITY);
        for &hit in found.hits {
            if hit.distance > last * (1.0 + TIE) {
                break;
            }
            let (nearer, before) = (found.same_rare_value_in(hit.row), voters.len());
            let count = index.duplicates().size_of(hit.row) - nearer.len();
            if may_differ {
                let others = index.duplicates().rows_of(hit.row);
                let others =
                    others.filter(|row| nearer.binary_search_by_key(row, |it| it.row).is_err());
                voters.extend(others.filter_map(|row| voter(Hit { row, ..hit }, 1)));
            } else {
                voters.extend(voter(hit, count));
            }
            filled += if voters.len() > before { count } else { 0 };
            last = if filled >= self.k { last.min(hit.distance) } else { last };
        }
        voters.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        voters
    }
}
