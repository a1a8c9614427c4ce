//! Refinement: from candidates with bounds to the exact answer.
//!
//! A plain `f64` sum, the reference distance, decides every answer. Everything else in exact search
//! only rules rows out, and a row is dropped only when its lower bound is above its query's limit.
//! The symbols are those of [`nabe_kernels::quantized`].
//!
//! Invariant: a query's limit is never below the distance of a row that belongs in its answer. The
//! limit starts at infinity, or at the radius. It falls to the k-th smallest upper bound, or to the
//! k-th reference distance, with two margins.
//!
//! - It is multiplied by 1 + 10⁻⁵. Distances within [`TIE`] = 10⁻⁹ of the k-th are ties and belong
//!   in the answer. The reference sum is off by under 10⁻¹¹. The limit is stored and squared in
//!   `f32`, at a few u.
//! - It gains the query's [`BoundQuality::tolerance`], for the absolute errors that each back end
//!   derives.
//!
//! Reference distances cost a trip to memory, so they wait until the end wherever upper bounds can
//! stand in for them.

use nabe_kernels::quantized::{Candidates, LARGEST};
use nabe_kernels::{Isa, sort_short};

use crate::backend::Request;
use crate::distance::{DistanceComputer, chord};
use crate::{Filter, Hit, Selection, TIE};

/// A factor that covers [`TIE`], and `f32` arithmetic on the limit itself.
const LIMIT_MARGIN: f64 = 1.0 + 1e-5;
/// The number of candidates beyond four times k that may wait, before the bounds count as too loose
/// to help.
const MAX_WAITING: usize = 512;

/// The conversion of a distance to the unit that a back end's bounds are in.
#[derive(Clone, Copy)]
pub(crate) enum BoundUnit {
    /// The distance times this factor.
    Scaled(f64),
    /// The conversion from 1 − cos to the distance between unit vectors.
    Chord,
    /// The conversion from an angle to its chord of the unit sphere, times this factor.
    Arc(f64),
}

/// The accuracy of one query's bounds.
#[derive(Clone, Copy, Default)]
pub(crate) struct BoundQuality {
    /// The greatest absolute error of the bounds.
    pub tolerance: f64,
    /// Whether upper bounds hold. Lower bounds always do.
    pub has_upper_bounds: bool,
}

/// The state of one query, beside its [`Candidates`].
#[derive(Default)]
pub(crate) struct Shortlist {
    query: usize,
    quality: BoundQuality,
    /// The number of candidates that have passed the filter.
    filtered: usize,
    pub hits: Vec<Hit>,
}

/// Prunes candidates by their bounds, and measures the rest. Each thread has its own.
pub(crate) struct Refiner<'a> {
    pub computer: DistanceComputer<'a>,
    isa: Isa,
    selection: Selection,
    filter: Filter<'a>,
    unit: BoundUnit,
    rows: Vec<u32>,
    distances: Vec<f64>,
    spare: Vec<Hit>,
}

impl<'a> Refiner<'a> {
    /// Creates a refiner for one thread, whose bounds are in `unit`.
    pub fn new(request: &Request<'a>, unit: BoundUnit) -> Self {
        let Request { data, queries, selection, filter, .. } = *request;
        let computer = DistanceComputer::new(data.metric, data.isa, queries, data.points);
        let (rows, distances, spare) = Default::default();
        Self { computer, isa: data.isa, selection, filter, unit, rows, distances, spare }
    }

    /// Starts a query on a shortlist and an empty list.
    pub fn start(
        &self,
        query: usize,
        quality: BoundQuality,
        shortlist: &mut Shortlist,
        list: &mut Candidates,
    ) {
        (shortlist.query, shortlist.quality, shortlist.filtered) = (query, quality, 0);
        shortlist.hits.clear();
        list.limit = f32::INFINITY;
        list.crowded = match self.selection {
            Selection::Nearest(k) => k,
            Selection::Within(radius) => {
                lower_limit(list, quality, self.to_bound_unit(radius));
                MAX_WAITING
            }
        };
    }

    /// Lowers the limit, and drops the candidates beyond it.
    pub fn prune(&mut self, shortlist: &mut Shortlist, list: &mut Candidates) {
        let k = self.selection.count();
        self.prune_by_bounds(shortlist, list);
        if !shortlist.quality.has_upper_bounds || list.len() >= 4 * k + MAX_WAITING {
            self.measure_all(shortlist, list);
            self.prune_by_distance(shortlist, list);
        }
        shortlist.filtered = list.len();
        // Pruning costs as much as the list is long, so it waits for the list to grow by half.
        list.crowded = list.len() + (list.len() + shortlist.hits.len()) / 2 + 4;
    }

    /// The answer, once every row has been scanned. Leaves the list empty.
    pub fn finish<'s>(&mut self, shortlist: &'s mut Shortlist, list: &mut Candidates) -> &'s [Hit] {
        if list.len() > shortlist.filtered {
            self.prune_by_bounds(shortlist, list);
        }
        self.measure_all(shortlist, list);
        sort_short(
            self.isa,
            &mut shortlist.hits,
            &mut self.spare,
            |hit| hit.distance as f32,
            Hit::rank,
        );
        let last = match self.selection {
            Selection::Nearest(k) => shortlist.hits.get(k - 1).map_or(f64::INFINITY, Hit::last_tie),
            Selection::Within(radius) => radius,
        };
        let beyond = shortlist.hits.iter().rev().take_while(|hit| hit.distance > last).count();
        shortlist.hits.truncate(shortlist.hits.len() - beyond);
        &shortlist.hits
    }

    fn prune_by_bounds(&self, shortlist: &Shortlist, list: &mut Candidates) {
        if let Some(filter) = self.filter {
            list.retain_from(shortlist.filtered, |row| filter(shortlist.query, row));
        }
        if let (Selection::Nearest(k), true) = (self.selection, shortlist.quality.has_upper_bounds)
        {
            // An upper bound as large as this may be that of a row that the embedding has clamped.
            let high = f64::from(list.kth_high(self.isa, k));
            if high < LARGEST / 4.0 {
                lower_limit(list, shortlist.quality, high);
                list.trim(self.isa);
            }
        }
    }

    /// Turns candidates into hits. The likeliest go first, since they may rule the others out.
    fn measure_all(&mut self, shortlist: &mut Shortlist, list: &mut Candidates) {
        let k = self.selection.count();
        if k > 0 && list.len() > k + k / 2 + 8 {
            let high = list.kth_high(self.isa, k);
            self.measure(shortlist, list, high);
            self.prune_by_distance(shortlist, list);
            list.trim(self.isa);
        }
        self.measure(shortlist, list, f32::INFINITY);
    }

    fn measure(&mut self, shortlist: &mut Shortlist, list: &mut Candidates, high: f32) {
        list.take_up_to(self.isa, high, &mut self.rows);
        self.distances.resize(self.rows.len(), 0.0);
        self.computer.distances(shortlist.query, &self.rows, &mut self.distances);
        let measured = self.distances.iter().zip(&self.rows);
        shortlist.hits.extend(measured.map(|(&distance, &row)| Hit { distance, row }));
    }

    /// Drops the hits that are out of reach, and lowers the limit to match.
    fn prune_by_distance(&self, shortlist: &mut Shortlist, list: &mut Candidates) {
        let last = match self.selection {
            Selection::Nearest(k) if shortlist.hits.len() < k => return,
            Selection::Nearest(k) => {
                shortlist.hits.select_nth_unstable_by_key(k - 1, Hit::rank).1.last_tie()
            }
            Selection::Within(radius) => radius,
        };
        shortlist.hits.retain(|hit| hit.distance <= last);
        lower_limit(list, shortlist.quality, self.to_bound_unit(last));
    }

    fn to_bound_unit(&self, distance: f64) -> f64 {
        match self.unit {
            BoundUnit::Scaled(factor) => distance * factor,
            BoundUnit::Arc(factor) => chord(distance) * factor,
            BoundUnit::Chord => (2.0 * distance).sqrt(),
        }
        .max(0.0)
    }
}

fn lower_limit(list: &mut Candidates, quality: BoundQuality, bound: f64) {
    list.limit = list.limit.min((bound * LIMIT_MARGIN + quality.tolerance) as f32);
}

impl Hit {
    /// Orders by distance, then by row.
    pub(crate) fn rank(&self) -> i128 {
        let bits = self.distance.to_bits() as i64;
        i128::from(bits ^ (bits >> 63 & i64::MAX)) << 64 | i128::from(self.row)
    }

    /// The greatest distance that is tied with this one.
    pub(crate) fn last_tie(&self) -> f64 {
        self.distance * (1.0 + TIE.copysign(self.distance))
    }
}
