//! Training rows, indexed, that answer a query with ballots.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Ballot, Census, Geometry};
use crate::data::Examples;
use crate::search::{Hit, Index, Metric, Points, Reach};
use crate::table::Matrix;
use crate::{Progress, Result};

pub(crate) struct Neighborhood {
    pub geometry: Geometry,
    pub index: Index,
    pub rows: Examples,
    unit: f64,
    places: f64,
    /// Identical rows vote as one: by the first of them, an answer and its mass for each class.
    crowds: HashMap<u32, Vec<(f64, f64)>, foldhash::fast::RandomState>,
    /// The running sum of the masses, lightest first; empty if none is below 1.
    lightest: Vec<f64>,
}

impl Neighborhood {
    /// Identical rows may be merged if `merge`, which rules out leaving groups out.
    pub fn new(
        geometry: Geometry,
        rows: &Examples,
        census: &Census,
        merge: bool,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let points = match geometry.space.metric {
            Metric::Precomputed => Matrix::owning(Vec::new(), rows.rows(), 0).into(),
            _ => {
                let has_gaps = census.survey.as_ref().is_some_and(|survey| survey.has_gaps);
                geometry.place_known(&rows.points, has_gaps)
            }
        };
        let index = if merge { Index::new } else { Index::unmerged }(
            points,
            geometry.space.clone(),
            progress,
        )?;
        let unit = census.unit();
        let mut lightest: Vec<f64> = rows
            .weights
            .iter()
            .flat_map(|weights| weights.iter().map(|weight| weight * unit))
            .collect();
        if lightest.iter().all(|&mass| mass >= 1.0) {
            lightest.clear();
        }
        lightest.sort_by(f64::total_cmp);
        (1..lightest.len()).for_each(|at| lightest[at] += lightest[at - 1]);
        let (rows, places) = (rows.clone(), census.weight * unit);
        let mut neighborhood =
            Self { geometry, index, rows, unit, places, crowds: HashMap::default(), lightest };
        if neighborhood.index.has_twins() {
            let firsts = (0..neighborhood.rows.rows() as u32)
                .filter(|&row| !neighborhood.index.twins(row).is_empty());
            neighborhood.crowds = firsts.map(|first| (first, neighborhood.crowd(first))).collect();
        }
        Ok(neighborhood)
    }

    fn crowd(&self, first: u32) -> Vec<(f64, f64)> {
        let rows = self.index.twins(first).iter().chain([&first]).map(|&row| row as usize);
        let mut votes: Vec<(f64, f64)> =
            rows.map(|row| (self.rows.answers[row], self.mass(row))).collect();
        if self.rows.layout.classes == 0 {
            let mass: f64 = votes.iter().map(|vote| vote.1).sum();
            return vec![(votes.iter().map(|vote| vote.0 * vote.1).sum::<f64>() / mass, mass)];
        }
        votes.sort_by(|a, b| a.0.total_cmp(&b.0));
        votes
            .chunk_by(|a, b| a.0 == b.0)
            .map(|same| (same[0].0, same.iter().map(|vote| vote.1).sum()))
            .collect()
    }

    /// The places that all the rows fill together.
    pub fn places(&self) -> f64 {
        self.places
    }

    /// The places that one row fills.
    pub fn mass(&self, row: usize) -> f64 {
        self.rows.weight(row) * self.unit
    }

    /// Enough rows to fill k places, however light they are.
    pub fn reach(&self, k: usize) -> usize {
        k.max(self.lightest.partition_point(|&mass| mass < k as f64) + 1).min(self.rows.rows())
    }

    /// Gives `visit` each query's ballots, nearest first, for k places and all ties.
    pub fn poll<S: Send>(
        &self,
        queries: &Points,
        k: usize,
        slots: Vec<S>,
        visit: &(dyn Fn(Vec<Ballot>, S) + Sync),
        progress: &dyn Progress,
    ) -> Result<()> {
        let visit = |_, hits: &[Hit], slot| visit(self.ballots(hits, None), slot);
        self.index.search(
            &self.geometry.place(queries),
            Reach::Nearest(self.reach(k)),
            None,
            slots,
            &visit,
            progress,
        )
    }

    pub fn collect(
        &self,
        queries: &Points,
        k: usize,
        progress: &dyn Progress,
    ) -> Result<Vec<Vec<Ballot>>> {
        let mut polls = vec![Vec::new(); queries.rows()];
        self.poll(
            queries,
            k,
            polls.iter_mut().collect(),
            &|ballots, slot| *slot = ballots,
            progress,
        )?;
        Ok(polls)
    }

    /// The ballots for some of the training rows, each without itself, its group or its future.
    pub fn collect_left_out(
        &self,
        rows: &[usize],
        k: usize,
        progress: &dyn Progress,
    ) -> Result<Vec<Vec<Ballot>>> {
        let Examples { groups, order, points, .. } = &self.rows;
        let allow = |query: usize, row: u32| {
            let (own, row) = (rows[query], row as usize);
            groups.as_ref().is_none_or(|groups| groups[own] != groups[row])
                && order.as_ref().is_none_or(|order| order[row] < order[own])
        };
        let allow = (groups.is_some() || order.is_some())
            .then_some(&allow as &(dyn Fn(usize, u32) -> bool + Sync));
        let queries = match self.geometry.space.metric {
            Metric::Precomputed => self.geometry.place(&points.select(rows)),
            _ if rows.len() == self.rows.rows() && rows.is_sorted() => self.index.points().clone(),
            _ => self.index.points().select(rows),
        };
        let mut polls = vec![Vec::new(); rows.len()];
        let visit = |query: usize, hits: &[Hit], slot: &mut Vec<Ballot>| {
            *slot = self.ballots(hits, Some(rows[query]))
        };
        let reach = Reach::Nearest((self.reach(k) + 1).min(self.rows.rows()));
        self.index.search(&queries, reach, allow, polls.iter_mut().collect(), &visit, progress)?;
        Ok(polls)
    }

    fn ballots(&self, hits: &[Hit], without: Option<usize>) -> Vec<Ballot> {
        let mut ballots = Vec::with_capacity(hits.len());
        for &Hit { distance, row } in hits {
            let Some(crowd) = self.crowds.get(&row) else {
                let (answer, mass) = (self.rows.answers[row as usize], self.mass(row as usize));
                ballots.extend((without != Some(row as usize)).then_some(Ballot {
                    distance,
                    answer,
                    mass,
                }));
                continue;
            };
            let is_member = |&own: &usize| {
                own as u32 == row || self.index.twins(row).binary_search(&(own as u32)).is_ok()
            };
            let own = without.filter(is_member).map(|own| (self.rows.answers[own], self.mass(own)));
            for &(answer, all) in crowd {
                let (answer, mass) = match own {
                    Some((own, mass)) if self.rows.layout.classes == 0 => {
                        ((answer * all - own * mass) / (all - mass), all - mass)
                    }
                    Some((own, mass)) if own == answer => (answer, all - mass),
                    _ => (answer, all),
                };
                ballots.extend((mass > 1e-12 * all).then_some(Ballot { distance, answer, mass }));
            }
        }
        ballots
    }

    /// The first `most` rows among these hits and their twins, by distance and then by row.
    pub fn with_twins<'a>(&self, hits: &'a [Hit], most: usize) -> Cow<'a, [Hit]> {
        if !self.index.has_twins() {
            return hits[..most.min(hits.len())].into();
        }
        let twins = |&hit: &Hit| {
            self.index.twins(hit.row).iter().take(most).map(move |&row| Hit { row, ..hit })
        };
        let mut all: Vec<Hit> = hits.iter().flat_map(twins).chain(hits.iter().copied()).collect();
        all.sort_by(|a, b| a.distance.total_cmp(&b.distance).then(a.row.cmp(&b.row)));
        all.truncate(most);
        all.into()
    }
}
