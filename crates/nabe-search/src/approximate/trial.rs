//! Rows that act as queries, with their true neighbours and what a search needs to find each.

use nabe_core::Result;
use nabe_core::features::Points;
use nabe_kernels::quantized::Candidates;
use rayon::prelude::*;

use super::calibration::{Effort, MIN_K};
use super::held_out::HeldOut;
use super::probe::Probe;
use super::{Ivf, RowSource, ShortCodes, Task};
use crate::Hit;

/// The effort that a search needs to find one true neighbour.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub query: usize,
    /// The threshold that it takes. It is infinite for a neighbour that rounding has put out of
    /// reach.
    pub threshold: f32,
    pub margin: f32,
    /// The margin that it would need if it lay right at the limit.
    pub worst_margin: f32,
}

struct Neighbor {
    /// The neighbour's rank among the query's hits.
    rank: usize,
    list: usize,
    /// The neighbour's estimate, from [`Probe::appraise`].
    estimate: f32,
    unit: f32,
}

struct Truth {
    hits: Vec<Hit>,
    /// The hits' distances, as codes estimate them.
    limits: Vec<f32>,
    /// The neighbours, nearest first as they were before any rounding.
    neighbors: Vec<Neighbor>,
    /// The ranks of its neighbours in that order, where its near copies are not hidden.
    ranks_with_copies: Vec<usize>,
}

impl Truth {
    /// The number of its `k` neighbours that rounding puts out of reach, without and with near copies.
    fn lost(&self, k: usize) -> [usize; 2] {
        let is_lost = |it: &&Neighbor| self.hits[it.rank].distance > self.hits[k - 1].distance;
        let with_copies = self.ranks_with_copies.iter().take(k).filter(|&&rank| rank >= k);
        [self.neighbors[..k].iter().filter(is_lost).count(), with_copies.count()]
    }
}

/// The ranks of a query's hits, nearest first by their distances in `source`.
fn reranked((task, query): (Task, usize), hits: &[Hit], source: &dyn RowSource) -> Vec<usize> {
    let (rows, mut again) = (Vec::from_iter(hits.iter().map(|hit| hit.row)), Vec::new());
    task.corpus.space.measure((task.queries, query), source, &rows, &mut again);
    let mut ranks = Vec::from_iter(0..hits.len());
    ranks.sort_by(|&a, &b| again[a].distance.total_cmp(&again[b].distance));
    ranks
}

pub(super) struct Trial<'a> {
    ivf: &'a Ivf,
    short: &'a ShortCodes,
    task: Task<'a>,
    pub probe: Probe<'a>,
    truths: Vec<Truth>,
}

impl<'a> Trial<'a> {
    /// Sets up a trial, or returns `None` unless each query has as many neighbours as the task asks
    /// for. `unrounded` stands in for the vectors that the rows were rounded from, whose neighbours
    /// are the true ones.
    pub fn new(
        (ivf, short): (&'a Ivf, &'a ShortCodes),
        task: Task<'a>,
        unrounded: Option<&dyn RowSource>,
    ) -> Result<Option<Self>> {
        let (queries, space): (&Points, _) = (task.queries, task.corpus.space);
        let numbers = Vec::from_iter(0..queries.rows() as u32);
        let all = ivf.search_exactly(task, &numbers)?;
        if all.iter().any(|hits| hits.len() < task.k) {
            return Ok(None);
        }
        let probe = Probe::new((ivf, short), task, (&numbers, Vec::new()), Effort::default());
        let positions = ivf.positions();
        let truth = |(query, hits): (usize, Vec<Hit>)| {
            let ranks = match unrounded {
                Some(source) => reranked((task, query), &hits, source),
                None => Vec::from_iter(0..hits.len()),
            };
            let mut found = Candidates::default();
            let neighbor = |&rank: &usize| {
                let position = positions[hits[rank].row as usize - ivf.rows.start] as usize;
                let (estimate, unit) = probe.appraise(query, position, &mut found);
                Neighbor { rank, list: short.home(position), estimate, unit }
            };
            let (neighbors, scale) = (
                ranks[..task.k].iter().map(neighbor).collect(),
                space.scale((queries, query), &ivf.frame),
            );
            let limits = hits.iter().map(|hit| scale(hit.distance)).collect();
            Truth { hits, limits, neighbors, ranks_with_copies: Vec::new() }
        };
        let truths = all.into_par_iter().enumerate().map(truth).collect();
        Ok(Some(Self { ivf, short, task, probe, truths }))
    }

    /// Measures what rounding loses among the queries' near copies. They are hidden because they are
    /// easy to find, but they are also the rows that rounding most often puts in another order.
    pub fn round_near_copies(
        &mut self,
        held_out: &HeldOut,
        unrounded: &dyn RowSource,
    ) -> Result<()> {
        let is_other = |query: usize, row| row != held_out.rows[query];
        let task = Task { filter: Some(&is_other), ..self.task };
        let has_copies = |&query: &u32| held_out.near[query as usize].len() > 1;
        let numbers = Vec::from_iter((0..self.truths.len() as u32).filter(has_copies));
        for (hits, query) in self.ivf.search_exactly(task, &numbers)?.iter().zip(numbers) {
            let query = query as usize;
            self.truths[query].ranks_with_copies = reranked((task, query), hits, unrounded);
        }
        Ok(())
    }

    /// The limit of a search for `k` neighbours that has found all that it looks for.
    pub fn limit(&self, query: usize, k: usize) -> f32 {
        self.truths[query].limits[k.max(MIN_K) - 1]
    }

    /// The needs of every query's `k` neighbours. They are on the safe side, since a search's limit
    /// is never below the true one.
    pub fn needs(&self, k: usize) -> Vec<Need> {
        let mut needs = Vec::with_capacity(self.truths.len() * k);
        for (query, truth @ Truth { limits, neighbors, .. }) in self.truths.iter().enumerate() {
            let limit = self.limit(query, k);
            let remoteness = self.probe.remoteness(query, limit);
            needs.extend(neighbors[..k].iter().map(|&Neighbor { rank, list, estimate, unit }| {
                // NaN comes of a query beyond the range of `f32`, which is searched exactly.
                let number = |value: f32| if value.is_nan() { 0.0 } else { value };
                let margin = |to: f32| number((estimate - to) / unit).clamp(-1.0, 1e6);
                let threshold = match limits[rank] > limit {
                    true => f32::INFINITY,
                    false => number(remoteness(list)),
                };
                Need { query, threshold, margin: margin(limit), worst_margin: margin(limits[rank]) }
            }));
            let [alone, with_copies] = truth.lost(k);
            let within_reach = needs.iter_mut().rev().take(k).filter(|it| it.threshold.is_finite());
            for need in within_reach.take(with_copies.saturating_sub(alone)) {
                need.threshold = f32::INFINITY;
            }
        }
        needs
    }

    /// The fraction of its `k` true neighbours that each query finds in a whole search.
    pub fn recalls(&self, k: usize, effort: Effort) -> Result<Vec<f64>> {
        let (numbers, task) =
            (Vec::from_iter(0..self.truths.len() as u32), Task { k, ..self.task });
        let found = self.ivf.search_roughly(
            self.short,
            task,
            &numbers,
            Effort { is_trial: true, ..effort },
        )?;
        let recall = |(found, truth): (&Vec<Hit>, &Truth)| {
            let (reach, [alone, with_copies]) = (truth.hits[k - 1].distance, truth.lost(k));
            let near = found.iter().take(k).filter(|hit| hit.distance <= reach).count();
            near.saturating_sub(alone.max(with_copies)) as f64 / k as f64
        };
        Ok(found.iter().zip(&self.truths).map(recall).collect())
    }
}
