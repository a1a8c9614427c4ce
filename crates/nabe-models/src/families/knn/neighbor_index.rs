//! An index of the training rows that returns each query's voters.

use std::sync::Mutex;

use nabe_core::advice::{Advice, OptionName};
use nabe_core::error::ensure_valid;
use nabe_core::features::Points;
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::table::{Matrix, SparseMatrix};
use nabe_core::{Result, memory};
use nabe_search::approximate::Approximation;
use nabe_search::distance::Input;
use nabe_search::{Hit, SearchResult, Searcher, Selection, TIE};

use super::duplicate_votes::DuplicateVotes;
use super::{Cutoff, Preprocessor, TrainingStats, Voter};
use crate::data::Examples;
use crate::family::Prebuilt;

pub struct NeighborIndex {
    pub preprocessor: Preprocessor,
    pub index: Searcher,
    pub rows: Examples,
    weight_scale: f64,
    /// The sum of all rows' multiplicities, which is the largest possible k.
    pub total_multiplicity: f64,
    pooled: DuplicateVotes,
    /// The cumulative sum of the rows' multiplicities in ascending order; empty if all are 1.
    cumulative: Vec<f64>,
}

/// Receives a query's search result, its voters and its output slot.
type Visit<'a, S> = &'a (dyn Fn(SearchResult, Vec<Voter>, S) + Sync);

impl NeighborIndex {
    pub fn new(
        preprocessor: Preprocessor,
        rows: &Examples,
        stats: &TrainingStats,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        Self::reusing(&Prebuilt::default(), preprocessor, rows, stats, progress)
    }

    /// Keeps what was built for these rows, and what still holds of an index of their first ones.
    pub fn reusing(
        prebuilt: &Prebuilt,
        preprocessor: Preprocessor,
        rows: &Examples,
        stats: &TrainingStats,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let mut stored = prebuilt.index.clone();
        let points = match preprocessor.metric.distance.input() {
            Input::Distances => Matrix::owning(Vec::new(), rows.rows(), 0).into(),
            _ => {
                let has_missing = stats.column_stats.as_ref().is_some_and(|it| it.has_missing);
                preprocessor.require_memory(&rows.points, has_missing)?;
                // New rows move the means and ranks that earlier ones were transformed by.
                stored.exact.take_if(|_| has_missing || preprocessor.transforms_numbers());
                let dense = Points { sparse: None, ..rows.points.clone() };
                let weigh = |counts| weighted_terms(counts, prebuilt, &preprocessor);
                let sparse = rows.points.sparse.as_ref().map(weigh).transpose()?;
                Points { sparse, ..preprocessor.apply_with_missing(&dense, has_missing) }
            }
        };
        let ((recall, k), metric) = (preprocessor.recall, preprocessor.metric.clone());
        let wanted = Approximation { recall, k, stored: Some(&stored) };
        let index = match prebuilt.postings.as_ref().filter(|_| points.sparse.is_some()) {
            Some(postings) => Searcher::with_postings(points, metric, postings, progress)?,
            None => Searcher::with_recall(points, metric, wanted, progress)?,
        };
        let weight_scale = stats.weight_scale();
        let weights = rows.weights.as_deref().unwrap_or_default();
        let mut cumulative = Vec::from_iter(weights.iter().map(|weight| weight * weight_scale));
        if cumulative.iter().all(|&multiplicity| multiplicity == 1.0) {
            cumulative.clear();
        }
        cumulative.sort_by(f64::total_cmp);
        (1..cumulative.len()).for_each(|at| cumulative[at] += cumulative[at - 1]);
        let pooled =
            DuplicateVotes::new(index.duplicates(), rows, weight_scale, preprocessor.median);
        let (rows, total_multiplicity) = (rows.clone(), stats.weight * weight_scale);
        Ok(Self { preprocessor, index, rows, weight_scale, total_multiplicity, pooled, cumulative })
    }

    /// The share of the true neighbours that held-out rows found.
    pub fn recall(&self) -> f64 {
        self.index.stored().recall(self.preprocessor.recall)
    }

    /// One training row as a voter.
    pub fn voter(&self, Hit { distance, row }: Hit) -> Voter {
        let (answer, weight) = (self.rows.targets[row as usize], self.rows.weight(row as usize));
        Voter { distance, answer, multiplicity: weight * self.weight_scale }
    }

    /// The number of rows whose multiplicities are sure to reach k, however small their weights.
    fn max_rows(&self, k: usize) -> usize {
        let reached = self.cumulative.partition_point(|&multiplicity| multiplicity < k as f64) + 1;
        if self.cumulative.is_empty() { k } else { reached }.min(self.rows.rows())
    }

    /// The number of rows whose multiplicities reach k for most queries.
    fn typical_rows(&self, k: usize) -> usize {
        let Some(total) = self.cumulative.last() else { return self.max_rows(k) };
        // No row counts as more than k neighbours. A sample is enough, and keeps a single query
        // cheap.
        let steps = self.cumulative.windows(2).step_by(self.cumulative.len() / 256 + 1);
        let multiplicities = steps.map(|pair| (pair[1] - pair[0]).min(k as f64));
        let mean = (multiplicities.len() > 0)
            .then(|| multiplicities.clone().sum::<f64>() / multiplicities.len() as f64);
        let rows = 1.5 * k as f64 / mean.unwrap_or(*total) + 4.0;
        (rows as usize).min(self.max_rows(k))
    }

    /// Gives `visit` each query's voters, nearest first: k neighbours and all ties.
    pub fn find_voters<S: Send>(
        &self,
        queries: &Points,
        k: usize,
        slots: Vec<S>,
        visit: &(dyn Fn(Vec<Voter>, S) + Sync),
        progress: &dyn Monitor,
    ) -> Result<()> {
        let visit = |_: SearchResult, voters, slot| visit(voters, slot);
        self.preprocessor.require_memory(queries, queries.numbers.has_missing())?;
        self.search_until_k(self.preprocessor.apply(queries), None, k, slots, &visit, progress)
    }

    /// Gives `visit` all the voters within a radius of each transformed query, nearest first.
    pub fn find_voters_within<S: Send>(
        &self,
        queries: &Points,
        radius: f64,
        slots: Vec<S>,
        visit: &(dyn Fn(Vec<Voter>, S) + Sync),
        progress: &dyn Monitor,
    ) -> Result<()> {
        let visit =
            |_, found: SearchResult, slot| visit(self.voters(found, usize::MAX, None), slot);
        self.index.search(queries, Selection::Within(radius), None, slots, &visit, progress)
    }

    /// The k nearest neighbours of a single query, and perhaps some more, nearest first.
    pub fn nearest(&self, query: &Points, k: usize) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        let keep =
            |found: SearchResult, _, hits: &mut Vec<Hit>| *hits = found.rows(usize::MAX).into();
        self.search_until_k(self.preprocessor.apply(query), None, k, vec![&mut hits], &keep, &())?;
        Ok(hits)
    }

    pub fn collect(
        &self,
        queries: &Points,
        k: usize,
        progress: &dyn Monitor,
    ) -> Result<Vec<Vec<Voter>>> {
        self.collect_transformed(self.preprocessor.apply(queries), None, k, progress)
    }

    /// The leave-one-out voters of some training rows. Each excludes itself, its group and later
    /// rows.
    pub fn collect_left_out(
        &self,
        rows: &[usize],
        k: usize,
        progress: &dyn Monitor,
    ) -> Result<Vec<Vec<Voter>>> {
        let queries = match self.preprocessor.metric.distance.input() {
            Input::Distances => self.preprocessor.apply(&self.rows.points.select(rows)),
            _ if rows.len() == self.rows.rows() && rows.is_sorted() => self.index.points().clone(),
            _ => self.index.points().select(rows),
        };
        self.collect_transformed(queries, Some(rows.to_vec()), k, progress)
    }

    fn collect_transformed(
        &self,
        queries: Points,
        left_out: Option<Vec<usize>>,
        k: usize,
        progress: &dyn Monitor,
    ) -> Result<Vec<Vec<Voter>>> {
        let per_query = self.typical_rows(k);
        memory::require(queries.rows() as f64 * (per_query * size_of::<Voter>()) as f64, || {
            let fix = Advice::new("state a smaller k and its weights, as in ")
                .option(OptionName::Model, "knn:k=5,weights=uniform")
                .text(", or give the rows more even weights");
            (format!("keeping {per_query} neighbours for each of {} rows", queries.rows()), fix)
        })?;
        let mut voter_lists = vec![Vec::new(); queries.rows()];
        let is_mean = self.rows.layout.classes == 0 && !self.preprocessor.median;
        let keep =
            |_: SearchResult, voters, slot: &mut Vec<Voter>| *slot = compact(voters, k, is_mean);
        let slots = voter_lists.iter_mut().collect();
        self.search_until_k(queries, left_out, k, slots, &keep, progress)?;
        Ok(voter_lists)
    }

    /// Searches until each query's multiplicities sum to k. Rows of low weight count as less than
    /// one neighbour, so a query that falls short is searched again for more rows.
    fn search_until_k<S: Send>(
        &self,
        mut queries: Points,
        mut left_out: Option<Vec<usize>>,
        k: usize,
        mut slots: Vec<S>,
        visit: Visit<S>,
        progress: &dyn Monitor,
    ) -> Result<()> {
        let (itself, cancel_only) = (usize::from(left_out.is_some()), CancelOnly(progress));
        let (mut count, max_count) = (self.typical_rows(k) + itself, self.max_rows(k) + itself);
        let is_restricted = self.rows.groups.is_some() || self.rows.order.is_some();
        let mut progress = progress;
        loop {
            let query_row = |query: usize| left_out.as_ref().map(|rows| rows[query]);
            let allow = |query, set| match self.pooled.of(set, &self.rows, query_row(query), &[]) {
                Some(mut votes) => votes.next().is_some(),
                None => may_vote(&self.rows, set as usize, query_row(query)),
            };
            let allow = (is_restricted && left_out.is_some()).then_some(&allow as _);
            let short = Mutex::new(Vec::new());
            let check = |query: usize, found: SearchResult, slot: S| {
                let voters = self.voters(found, k, query_row(query));
                let reaches_k = |last: &Hit| {
                    let inside = voters.iter().filter(|voter| voter.distance <= last.distance);
                    inside.map(|voter| voter.multiplicity).sum::<f64>() >= k as f64
                };
                if count >= max_count || found.hits.get(count - 1).is_none_or(reaches_k) {
                    visit(found, voters, slot);
                } else if let Ok(mut short) = short.lock() {
                    short.push((query, slot));
                }
            };
            let nearest = Selection::Nearest(count);
            self.index.search(&queries, nearest, allow, slots, &check, progress)?;
            let again: Vec<usize>;
            (again, slots) = short.into_inner().unwrap_or_default().into_iter().unzip();
            if again.is_empty() {
                return Ok(());
            }
            left_out = left_out.map(|rows| again.iter().map(|&query| rows[query]).collect());
            (queries, count, progress) =
                (queries.select(&again), (4 * count).min(max_count), &cancel_only);
        }
    }

    /// Returns the voters, nearest first, including at least all that tie with the k-th neighbour.
    fn voters(&self, found: SearchResult, k: usize, left_out: Option<usize>) -> Vec<Voter> {
        let votes = |row: u32| {
            left_out != Some(row as usize) && may_vote(&self.rows, row as usize, left_out)
        };
        let mut voters = Vec::with_capacity(found.hits.len() + found.same_rare_value.len());
        if self.index.duplicates().is_empty() && found.same_rare_value.is_empty() {
            let others = found.hits.iter().filter(|hit| left_out != Some(hit.row as usize));
            voters.extend(others.map(|&hit| self.voter(hit)));
            return voters;
        }
        let (mut filled, mut kth_distance, mut excluded) = (0.0, f64::INFINITY, Vec::new());
        for &hit in found.hits {
            if hit.distance > kth_distance * (1.0 + TIE) {
                break;
            }
            // Rows that are nearer than their set of duplicates vote separately. A left-out row
            // does not vote.
            let nearer = found.same_rare_value_in(hit.row).iter().map(|hit| hit.row);
            let query_row = left_out
                .filter(|&query_row| self.index.duplicates().set_of(query_row as u32) == hit.row);
            excluded.clear();
            excluded.extend(nearer.filter(|&row| votes(row)).map(|row| row as usize));
            excluded.extend(query_row.filter(|&row| may_vote(&self.rows, row, left_out)));
            let (start, distance) = (voters.len(), hit.distance);
            let voter = |(answer, multiplicity)| Voter { distance, answer, multiplicity };
            match self.pooled.of(hit.row, &self.rows, left_out, &excluded) {
                Some(set) => voters.extend(set.map(voter)),
                None => voters.extend(excluded.is_empty().then(|| self.voter(hit))),
            }
            filled += voters[start..].iter().map(|voter| voter.multiplicity).sum::<f64>();
            kth_distance =
                if filled >= k as f64 { kth_distance.min(distance) } else { kth_distance };
        }
        if !found.same_rare_value.is_empty() {
            let nearer = found.same_rare_value.iter().filter(|hit| votes(hit.row));
            voters.extend(nearer.map(|&hit| self.voter(hit)));
            voters.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        }
        voters
    }
}

/// Whether a row is outside the left-out row's group, and earlier than it.
#[inline]
pub(crate) fn may_vote(rows: &Examples, row: usize, left_out: Option<usize>) -> bool {
    left_out.is_none_or(|query_row| {
        rows.groups.as_ref().is_none_or(|groups| groups[query_row] != groups[row])
            && rows.order.as_ref().is_none_or(|order| order[row] < order[query_row])
    })
}

/// The training rows' terms as they are searched.
fn weighted_terms(
    counts: &SparseMatrix,
    prebuilt: &Prebuilt,
    preprocessor: &Preprocessor,
) -> Result<SparseMatrix> {
    if let Some(stored) = &prebuilt.weighted_terms {
        let has_shape = (stored.rows(), stored.width()) == (counts.rows(), counts.width());
        ensure_valid(has_shape && stored.validate().is_ok(), "weighted terms")?;
        return Ok(stored.clone());
    }
    // Arrays that weighting leaves as they were are shared, in memory and in a file.
    let mut weighted = preprocessor.weigh_terms(counts);
    if weighted.columns.len() == counts.columns.len() {
        (weighted.starts, weighted.columns) = (counts.starts.clone(), counts.columns.clone());
    }
    if *weighted.values == *counts.values {
        weighted.values = counts.values.clone();
    }
    Ok(weighted)
}

/// Saves memory: drops the voters past the k-th neighbour, and merges exact ties of the same class.
fn compact(mut voters: Vec<Voter>, k: usize, is_mean: bool) -> Vec<Voter> {
    if voters.len() <= k + k / 4 + 1 {
        return voters;
    }
    voters.truncate(Cutoff::at(&voters, k).end);
    for tied in voters.chunk_by_mut(|a, b| a.distance == b.distance).filter(|_| !is_mean) {
        tied.sort_by(|a, b| a.answer.total_cmp(&b.answer));
    }
    voters.dedup_by(|next, kept| {
        let merges = next.distance == kept.distance && (is_mean || next.answer == kept.answer);
        if merges {
            kept.multiplicity += next.multiplicity;
            kept.answer += (next.answer - kept.answer) * (next.multiplicity / kept.multiplicity);
        }
        merges
    });
    voters.shrink_to_fit();
    voters
}

/// Rows and their distances: equally many for each query, nearest first.
pub type NeighborLists = (Vec<usize>, Vec<f64>);

impl NeighborIndex {
    /// Each query's `count` nearest rows, as positions among those that are kept.
    pub fn lists(
        &self,
        queries: &Points,
        count: usize,
        progress: &dyn Monitor,
    ) -> Result<NeighborLists> {
        memory::require(queries.rows() as f64 * count as f64 * 16.0, || {
            let job = format!("listing {count} neighbours of {} rows", queries.rows());
            (job, "ask for a smaller k".into())
        })?;
        let (mut rows, mut distances) =
            (vec![0; queries.rows() * count], vec![0.0; queries.rows() * count]);
        let write = |_, found: SearchResult, (rows, distances): (&mut [usize], &mut [f64])| {
            for (at, hit) in found.rows(count).iter().enumerate() {
                (rows[at], distances[at]) = (hit.row as usize, hit.distance);
            }
        };
        let slots = rows.chunks_exact_mut(count).zip(distances.chunks_exact_mut(count)).collect();
        self.index.search(queries, Selection::Nearest(count), None, slots, &write, progress)?;
        Ok((rows, distances))
    }
}
