//! The back end for rows that were added to an exact index: that index answers for the earlier rows,
//! and the later ones are each measured.
//!
//! New rows may move a column's scaling a little. A norm under the new weights is then at least the
//! old one times the least ratio of the weights, so the old index still bounds it.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::quality::FixedState;
use nabe_core::Result;
use nabe_core::features::Points;
use nabe_core::monitor::CancelOnly;
use nabe_core::parallel::BuiltOnce;
use rayon::prelude::*;

use crate::backend::{self, Backend, IndexedRows, Plan, Request};
use crate::distance::{Bounds, DistanceComputer, WeightedDistance};
use crate::duplicates::Content;
use crate::{Hit, Selection, TIE};

/// An index of fewer rows is built again in under a millisecond.
const MIN_ROWS: usize = 1024;
/// The later rows may number this many times the root of the earlier ones.
const MAX_LATER_RATIO: usize = 4;
/// The index is kept while no two weights have moved against each other by more than this factor.
const MAX_DRIFT: f64 = 1.02;
/// Indexing a row costs about as much as measuring it this many times.
const BUILD_COST: usize = 32;
const WITNESSES: usize = 16;

/// An exact index that outlasts the adding of rows. It is not saved.
#[derive(Clone)]
pub struct KeptIndex {
    backend: Arc<dyn Backend>,
    rows: Arc<[u32]>,
    metric: WeightedDistance,
    /// The [`fingerprint`] of the indexed rows.
    fingerprint: u64,
}

impl fmt::Debug for KeptIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeptIndex({} rows)", self.rows.len())
    }
}

/// A hash of a few of `rows` and of each category's size, which shows whether the points are still
/// those that were indexed.
fn fingerprint(points: &Points, rows: &[u32]) -> u64 {
    let some = rows.iter().step_by(rows.len().div_ceil(WITNESSES));
    let some = Vec::from_iter(some.map(|&row| Content::new(points, row as usize)));
    let sizes =
        Vec::from_iter((0..points.category_columns).map(|column| points.cardinality(column)));
    FixedState::default().hash_one((some, sizes))
}

impl KeptIndex {
    /// Keeps a back end's index. Returns `None` where building again is as quick, or sparse rows
    /// may be weighted anew.
    pub(crate) fn new(
        data: IndexedRows,
        rows: &Arc<[u32]>,
        backend: &Arc<dyn Backend>,
    ) -> Option<Self> {
        let is_worth_it =
            rows.len() >= MIN_ROWS && data.points.sparse.is_none() && backend.name() != "scan";
        is_worth_it.then(|| Self {
            backend: backend.clone(),
            rows: rows.clone(),
            metric: data.metric.clone(),
            fingerprint: fingerprint(data.points, rows),
        })
    }

    /// The least ratio of a new weight to its old one. Nothing unless the old index still bounds
    /// the new distance closely.
    fn shrinkage(&self, new: &WeightedDistance) -> Option<f64> {
        let weights =
            |it: &WeightedDistance| [&it.number_weights[..], &it.category_weights].concat();
        let (old, now) = (weights(&self.metric), weights(new));
        if self.metric.distance != new.distance || self.metric.column_weights != new.column_weights
        {
            return None;
        }
        let ratios =
            now.iter().zip(&old).filter(|pair| pair != &(&0.0, &0.0)).map(|(now, old)| now / old);
        let (least, most) =
            (ratios.clone().fold(f64::INFINITY, f64::min), ratios.fold(0.0, f64::max));
        let is_norm = matches!(new.distance.bounds(), Bounds::Norm(_)) && old.len() == now.len();
        match old == now {
            true => Some(1.0),
            false => (is_norm && least > 0.0 && most < MAX_DRIFT * least)
                .then_some(least.min(1.0) * (1.0 - TIE)),
        }
    }
}

pub(crate) struct Appended {
    kept: KeptIndex,
    /// The [`KeptIndex::shrinkage`] under the present weights.
    shrinkage: f64,
    /// The later rows that have been measured so far.
    spent: AtomicUsize,
    /// An index of all the rows, built once measuring the later ones has cost as much.
    whole: BuiltOnce<Box<dyn Backend>>,
}

impl Appended {
    /// Reuses a kept index. Returns `None` unless `kept` covers the first of these rows, and few
    /// follow.
    pub fn new(data: IndexedRows, kept: &KeptIndex) -> Option<Self> {
        let later = data.rows.strip_prefix(&kept.rows[..])?;
        let shrinkage = kept.shrinkage(data.metric)?;
        let holds = later.len() <= MAX_LATER_RATIO * kept.rows.len().isqrt()
            && data.points.sparse.is_none()
            && fingerprint(data.points, &kept.rows) == kept.fingerprint;
        let (spent, whole) = Default::default();
        holds.then(|| Self { kept: kept.clone(), shrinkage, spent, whole })
    }

    /// The hits that the old index finds for each query, under the old weights.
    fn earlier(&self, request: &Request, selection: Selection) -> Result<Vec<Vec<Hit>>> {
        let data = IndexedRows { rows: &self.kept.rows, metric: &self.kept.metric, ..request.data };
        let request =
            Request { data, selection, progress: &CancelOnly(request.progress), ..*request };
        let mut found = vec![Vec::new(); request.queries.rows()];
        let keep = |_, hits: &[Hit], slot: &mut Vec<Hit>| slot.extend_from_slice(hits);
        backend::run(&*self.kept.backend, &request, found.iter_mut().collect(), &keep)?;
        Ok(found)
    }

    /// A query's answer among the rows of `hits` and the later ones, and its greatest distance.
    fn complete(&self, request: &Request, query: usize, hits: &[Hit]) -> (Vec<Hit>, f64) {
        let IndexedRows { points, rows, metric, isa, .. } = request.data;
        let later = rows[self.kept.rows.len()..].iter().copied();
        let later = later.filter(|&row| request.filter.is_none_or(|allows| allows(query, row)));
        let rows = Vec::from_iter(hits.iter().map(|hit| hit.row).chain(later));
        let mut distances = vec![0.0; rows.len()];
        DistanceComputer::new(metric, isa, request.queries, points).distances(
            query,
            &rows,
            &mut distances,
        );
        let mut hits = Vec::from_iter(
            distances.into_iter().zip(rows).map(|(distance, row)| Hit { distance, row }),
        );
        let last = match request.selection {
            Selection::Nearest(k) if hits.len() < k => f64::INFINITY,
            Selection::Nearest(k) => hits.select_nth_unstable_by_key(k - 1, Hit::rank).1.last_tie(),
            Selection::Within(radius) => radius,
        };
        hits.retain(|hit| hit.distance <= last);
        hits.sort_unstable_by_key(Hit::rank);
        hits.shrink_to_fit();
        (hits, last)
    }
}

impl Backend for Appended {
    fn name(&self) -> &'static str {
        self.kept.backend.name()
    }

    fn plan<'a>(&'a self, request: &'a Request<'a>) -> Result<Plan<'a>> {
        let (&Request { data, queries, progress, .. }, earlier) = (request, self.kept.rows.len());
        if self.shrinkage == 1.0 && data.rows.len() == earlier {
            return self.kept.backend.plan(request);
        }
        let cost = queries.rows() * (data.rows.len() - earlier + request.selection.count());
        if self.spent.fetch_add(cost, Ordering::Relaxed) + cost > BUILD_COST * earlier {
            return self.whole.get_or_build(|| backend::choose(data, progress))?.plan(request);
        }
        let selection = match request.selection {
            Selection::Nearest(k) if self.shrinkage == 1.0 => Selection::Nearest(k.min(earlier)),
            Selection::Nearest(k) => Selection::Nearest((2 * k + 8).min(earlier)),
            Selection::Within(radius) => Selection::Within(radius / self.shrinkage),
        };
        let answer = |(query, old): (usize, &Vec<Hit>)| {
            let (hits, last) = self.complete(request, query, old);
            let is_cut = (1..=old.len()).contains(&selection.count()) && self.shrinkage != 1.0;
            if !is_cut || old[old.len() - 1].distance * self.shrinkage > last {
                return Ok(hits);
            }
            // A row that the old weights put beyond these may be within reach under the new ones.
            let (alone, allows) =
                (queries.select(&[query]), |_, row| request.filter.is_none_or(|it| it(query, row)));
            let again = Request { queries: &alone, filter: Some(&allows), ..*request };
            let all = self.earlier(&again, Selection::Within(last / self.shrinkage))?;
            Ok(self.complete(request, query, &all[0]).0)
        };
        let found = self.earlier(request, selection)?;
        Ok(Plan::answered(match &found[..] {
            [only] => vec![answer((0, only))?],
            all => all.par_iter().enumerate().map(answer).collect::<Result<_>>()?,
        }))
    }
}
