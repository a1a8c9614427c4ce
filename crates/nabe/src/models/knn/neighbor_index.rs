//! Training rows, indexed, that answer a query with ballots.

use std::sync::Mutex;

use super::pooled::PooledVotes;
use super::{Cutoff, Preprocessor, TrainingStats, Voter};
use crate::advice::{Advice, OptionName};
use crate::data::Examples;
use crate::features::Points;
use crate::metric::Input;
use crate::monitor::{CancelOnly, Monitor};
use crate::search::{Hit, Index, SearchResult, Selection, TIE};
use crate::table::Matrix;
use crate::{Result, memory};

pub(crate) struct NeighborIndex {
    pub preprocessor: Preprocessor,
    pub index: Index,
    pub rows: Examples,
    unit: f64,
    places: f64,
    pooled: PooledVotes,
    /// The running sum of the masses, lightest first; empty if none is below 1.
    lightest: Vec<f64>,
}

/// Takes what a query found, its ballots and its slot.
type Visit<'a, S> = &'a (dyn Fn(SearchResult, Vec<Voter>, S) + Sync);

impl NeighborIndex {
    pub fn new(
        preprocessor: Preprocessor,
        rows: &Examples,
        stats: &TrainingStats,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let points = match preprocessor.metric.distance.input() {
            Input::Distances => Matrix::owning(Vec::new(), rows.rows(), 0).into(),
            _ => {
                let has_missing = stats
                    .column_stats
                    .as_ref()
                    .is_some_and(|column_stats| column_stats.has_missing);
                preprocessor.apply_known(&rows.points, has_missing)
            }
        };
        let index = Index::new(points, preprocessor.metric.clone(), progress)?;
        let unit = stats.unit();
        let mut lightest: Vec<f64> = rows
            .weights
            .iter()
            .flat_map(|weights| weights.iter().map(|weight| weight * unit))
            .collect();
        if lightest.iter().all(|&multiplicity| multiplicity >= 1.0) {
            lightest.clear();
        }
        lightest.sort_by(f64::total_cmp);
        (1..lightest.len()).for_each(|at| lightest[at] += lightest[at - 1]);
        let pooled = PooledVotes::new(index.duplicates(), rows, unit);
        let (rows, places) = (rows.clone(), stats.weight * unit);
        Ok(Self { preprocessor, index, rows, unit, places, pooled, lightest })
    }

    /// The places that all the rows fill together.
    pub fn places(&self) -> f64 {
        self.places
    }

    /// One training row's own ballot.
    pub fn voter(&self, Hit { distance, row }: Hit) -> Voter {
        let (answer, weight) = (self.rows.answers[row as usize], self.rows.weight(row as usize));
        Voter { distance, answer, multiplicity: weight * self.unit }
    }

    /// Enough rows to fill k places, however light they are.
    fn most_rows(&self, k: usize) -> usize {
        k.max(self.lightest.partition_point(|&multiplicity| multiplicity < k as f64) + 1)
            .min(self.rows.rows())
    }

    /// Enough rows to fill k places for most queries.
    fn usual_rows(&self, k: usize) -> usize {
        let Some(total) = self.lightest.last() else { return self.most_rows(k) };
        // No row fills more than k places. A sample will do, and keeps a single query cheap.
        let steps = self.lightest.windows(2).step_by(self.lightest.len() / 256 + 1);
        let multiplicities = steps.map(|pair| (pair[1] - pair[0]).min(k as f64));
        let mean = (multiplicities.len() > 0)
            .then(|| multiplicities.clone().sum::<f64>() / multiplicities.len() as f64);
        let rows = 1.5 * k as f64 / mean.unwrap_or(*total) + 4.0;
        (rows as usize).min(self.most_rows(k))
    }

    /// Gives `visit` each query's ballots, nearest first, for k places and all ties.
    pub fn find_voters<S: Send>(
        &self,
        queries: &Points,
        k: usize,
        slots: Vec<S>,
        visit: &(dyn Fn(Vec<Voter>, S) + Sync),
        progress: &dyn Monitor,
    ) -> Result<()> {
        let visit = |_: SearchResult, voters, slot| visit(voters, slot);
        self.fill(self.preprocessor.apply(queries), None, k, slots, &visit, progress)
    }

    /// The rows that fill k places for a single query, and perhaps some more, nearest first.
    pub fn nearest(&self, query: &Points, k: usize) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        let keep =
            |found: SearchResult, _, hits: &mut Vec<Hit>| *hits = found.rows(usize::MAX).into();
        self.fill(self.preprocessor.apply(query), None, k, vec![&mut hits], &keep, &())?;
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

    /// The ballots for some of the training rows, each without itself, its group or its future.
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
        let each = self.usual_rows(k);
        memory::require(queries.rows() as f64 * (each * size_of::<Voter>()) as f64, || {
            let fix = Advice::new("state a smaller k and its weights, as in ")
                .option(OptionName::Model, "knn:k=5,weights=uniform")
                .text(", or give the rows more even weights");
            (format!("keeping {each} neighbours for each of {} rows", queries.rows()), fix)
        })?;
        let (mut voter_lists, classes) =
            (vec![Vec::new(); queries.rows()], self.rows.layout.classes);
        let keep =
            |_: SearchResult, voters, slot: &mut Vec<Voter>| *slot = compact(voters, k, classes);
        self.fill(queries, left_out, k, voter_lists.iter_mut().collect(), &keep, progress)?;
        Ok(voter_lists)
    }

    /// Searches until each query's ballots fill k places. Light rows fill less than one each, so
    /// a query that falls short is asked again for more of them.
    fn fill<S: Send>(
        &self,
        mut queries: Points,
        mut left_out: Option<Vec<usize>>,
        k: usize,
        mut slots: Vec<S>,
        visit: Visit<S>,
        progress: &dyn Monitor,
    ) -> Result<()> {
        let (itself, cancel_only) = (usize::from(left_out.is_some()), CancelOnly(progress));
        let (mut count, most) = (self.usual_rows(k) + itself, self.most_rows(k) + itself);
        let is_restricted = self.rows.groups.is_some() || self.rows.order.is_some();
        let mut progress = progress;
        loop {
            let own = |query: usize| left_out.as_ref().map(|rows| rows[query]);
            let allow = |query, set| match self.pooled.of(set, &self.rows, own(query), &[]) {
                Some(mut votes) => votes.next().is_some(),
                None => self.may_vote(set as usize, own(query)),
            };
            let allow = (is_restricted && left_out.is_some()).then_some(&allow as _);
            let short = Mutex::new(Vec::new());
            let check = |query: usize, found: SearchResult, slot: S| {
                let voters = self.voters(found, k, own(query));
                let fills = |last: &Hit| {
                    let inside = voters.iter().filter(|voter| voter.distance <= last.distance);
                    inside.map(|voter| voter.multiplicity).sum::<f64>() >= k as f64
                };
                if count >= most || found.hits.get(count - 1).is_none_or(fills) {
                    visit(found, voters, slot);
                } else if let Ok(mut short) = short.lock() {
                    short.push((query, slot));
                }
            };
            self.index.search(
                &queries,
                Selection::Nearest(count),
                allow,
                slots,
                &check,
                progress,
            )?;
            let again: Vec<usize>;
            (again, slots) = short.into_inner().unwrap_or_default().into_iter().unzip();
            if again.is_empty() {
                return Ok(());
            }
            left_out = left_out.map(|rows| again.iter().map(|&query| rows[query]).collect());
            (queries, count, progress) =
                (queries.select(&again), (4 * count).min(most), &cancel_only);
        }
    }

    /// Whether a row is outside the group and the future of one that is left out.
    fn may_vote(&self, row: usize, left_out: Option<usize>) -> bool {
        let Examples { groups, order, .. } = &self.rows;
        left_out.is_none_or(|own| {
            groups.as_ref().is_none_or(|groups| groups[own] != groups[row])
                && order.as_ref().is_none_or(|order| order[row] < order[own])
        })
    }

    /// Nearest first, and at least through those that tie with the k-th place.
    fn voters(&self, found: SearchResult, k: usize, left_out: Option<usize>) -> Vec<Voter> {
        let votes =
            |row: u32| left_out != Some(row as usize) && self.may_vote(row as usize, left_out);
        let mut voters = Vec::with_capacity(found.hits.len() + found.matches.len());
        if self.index.duplicates().is_empty() && found.matches.is_empty() {
            let others = found.hits.iter().filter(|hit| left_out != Some(hit.row as usize));
            voters.extend(others.map(|&hit| self.voter(hit)));
            return voters;
        }
        let (mut filled, mut edge, mut without) = (0.0, f64::INFINITY, Vec::new());
        for &hit in found.hits {
            if hit.distance > edge * (1.0 + TIE) {
                break;
            }
            // Rows that are nearer than their set vote apart from it, and a left-out row not at all.
            let nearer = found.matches_in(hit.row).iter().map(|hit| hit.row);
            let own = left_out.filter(|&own| self.index.duplicates().set_of(own as u32) == hit.row);
            without.clear();
            without.extend(nearer.filter(|&row| votes(row)).map(|row| row as usize));
            without.extend(own.filter(|&own| self.may_vote(own, left_out)));
            let (start, distance) = (voters.len(), hit.distance);
            match self.pooled.of(hit.row, &self.rows, left_out, &without) {
                Some(set) => voters.extend(set.map(|(answer, multiplicity)| Voter {
                    distance,
                    answer,
                    multiplicity,
                })),
                None => voters.extend(without.is_empty().then(|| self.voter(hit))),
            }
            filled += voters[start..].iter().map(|voter| voter.multiplicity).sum::<f64>();
            edge = if filled >= k as f64 { edge.min(distance) } else { edge };
        }
        if !found.matches.is_empty() {
            let nearer = found.matches.iter().filter(|hit| votes(hit.row));
            voters.extend(nearer.map(|&hit| self.voter(hit)));
            voters.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        }
        voters
    }
}

/// For keeping: drops the ballots past the k-th place, and joins masses of exact ties by class.
fn compact(mut voters: Vec<Voter>, k: usize, classes: usize) -> Vec<Voter> {
    if voters.len() <= k + k / 4 + 1 {
        return voters;
    }
    voters.truncate(Cutoff::at(&voters, k).end);
    for tied in voters.chunk_by_mut(|a, b| a.distance == b.distance).filter(|_| classes > 0) {
        tied.sort_by(|a, b| a.answer.total_cmp(&b.answer));
    }
    voters.dedup_by(|next, kept| {
        let joins = next.distance == kept.distance && (classes == 0 || next.answer == kept.answer);
        if joins {
            kept.multiplicity += next.multiplicity;
            kept.answer += (next.answer - kept.answer) * (next.multiplicity / kept.multiplicity);
        }
        joins
    });
    voters.shrink_to_fit();
    voters
}
