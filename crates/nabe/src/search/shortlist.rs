//! From bounds to the answer.
//!
//! Invariant: a query's limit is never below the distance of a row that belongs in its answer.
//! The limit falls to the k-th smallest upper bound, or the k-th reference distance, each widened
//! by more than [`TIE`]. Reference distances cost a trip to memory, so they wait until the end
//! wherever upper bounds can stand in for them.

use nabe_kernels::screen::{Candidates, LARGEST};
use nabe_kernels::{Isa, sort_short};

use super::space::Ruler;
use super::{Allow, Hit, Reach, TIE};

/// Covers [`TIE`], and `f32` arithmetic on the limit itself.
const WIDEN: f64 = 1.0 + 1e-5;
/// Candidates beyond four times k that may wait, before the bounds count as too loose to help.
const MOST_WAITING: usize = 512;

/// How a distance reads in the units of the bounds.
#[derive(Clone, Copy)]
pub(super) enum Gauge {
    Times(f64),
    /// From 1 − cos to the distance between unit vectors.
    Chord,
}

/// How well the bounds see from one query.
#[derive(Clone, Copy, Default)]
pub(super) struct Sight {
    /// What they may be off by.
    pub slack: f64,
    /// Whether upper bounds hold. Lower bounds always do.
    pub faithful: bool,
}

/// What is known about one query, beside its [`Candidates`].
#[derive(Default)]
pub(super) struct Shortlist {
    query: usize,
    sight: Sight,
    /// Candidates that are known to be allowed.
    vetted: usize,
    pub hits: Vec<Hit>,
}

/// Keeps shortlists, for one thread.
pub(super) struct Judge<'a> {
    pub ruler: Ruler<'a>,
    isa: Isa,
    reach: Reach,
    allow: Allow<'a>,
    gauge: Gauge,
    rows: Vec<u32>,
    distances: Vec<f64>,
    spare: Vec<Hit>,
}

impl<'a> Judge<'a> {
    pub fn new(ruler: Ruler<'a>, isa: Isa, reach: Reach, allow: Allow<'a>, gauge: Gauge) -> Self {
        Self {
            ruler,
            isa,
            reach,
            allow,
            gauge,
            rows: Vec::new(),
            distances: Vec::new(),
            spare: Vec::new(),
        }
    }

    /// Starts a query on a shortlist and an empty list.
    pub fn open(&self, query: usize, sight: Sight, short: &mut Shortlist, list: &mut Candidates) {
        (short.query, short.sight, short.vetted) = (query, sight, 0);
        short.hits.clear();
        list.limit = f32::INFINITY;
        list.crowded = match self.reach {
            Reach::Nearest(k) => k,
            Reach::Within(radius) => {
                lower(list, sight, self.gauged(radius));
                MOST_WAITING
            }
        };
    }

    /// Lowers the limit, and drops the candidates beyond it.
    pub fn thin(&mut self, short: &mut Shortlist, list: &mut Candidates) {
        let k = self.reach.count();
        self.narrow(short, list);
        if !short.sight.faithful || list.len() >= 4 * k + MOST_WAITING {
            self.settle(short, list);
            self.cut(short, list);
        }
        short.vetted = list.len();
        // Thinning costs as much as the list is long, so it waits for the list to grow by half.
        list.crowded = list.len() + (list.len() + short.hits.len()) / 2 + 4;
    }

    /// The answer, once every row has been screened. Leaves the list empty.
    pub fn close<'s>(&mut self, short: &'s mut Shortlist, list: &mut Candidates) -> &'s [Hit] {
        if list.len() > short.vetted {
            self.narrow(short, list);
        }
        self.settle(short, list);
        sort_short(
            self.isa,
            &mut short.hits,
            &mut self.spare,
            |hit| hit.distance as f32,
            Hit::rank,
        );
        let last = match self.reach {
            Reach::Nearest(k) => short.hits.get(k - 1).map_or(f64::INFINITY, Hit::last_tie),
            Reach::Within(radius) => radius,
        };
        let beyond = short.hits.iter().rev().take_while(|hit| hit.distance > last).count();
        &short.hits[..short.hits.len() - beyond]
    }

    fn narrow(&self, short: &Shortlist, list: &mut Candidates) {
        if let Some(allow) = self.allow {
            list.retain_from(short.vetted, |row| allow(short.query, row));
        }
        if let (Reach::Nearest(k), true) = (self.reach, short.sight.faithful) {
            // An upper bound as large as this may be that of a row that the chart has clamped.
            let high = f64::from(list.kth_high(self.isa, k));
            if high < LARGEST / 4.0 {
                lower(list, short.sight, high);
                list.trim(self.isa);
            }
        }
    }

    /// Turns candidates into hits. The likeliest go first, since they may rule the others out.
    fn settle(&mut self, short: &mut Shortlist, list: &mut Candidates) {
        let k = self.reach.count();
        if k > 0 && list.len() > k + k / 2 + 8 {
            let high = list.kth_high(self.isa, k);
            self.measure(short, list, high);
            self.cut(short, list);
            list.trim(self.isa);
        }
        self.measure(short, list, f32::INFINITY);
    }

    fn measure(&mut self, short: &mut Shortlist, list: &mut Candidates, high: f32) {
        list.take_up_to(self.isa, high, &mut self.rows);
        self.distances.resize(self.rows.len(), 0.0);
        self.ruler.distances(short.query, &self.rows, &mut self.distances);
        let measured = self.distances.iter().zip(&self.rows);
        short.hits.extend(measured.map(|(&distance, &row)| Hit { distance, row }));
    }

    /// Drops the hits that are out of reach, and lowers the limit to match.
    fn cut(&self, short: &mut Shortlist, list: &mut Candidates) {
        let last = match self.reach {
            Reach::Nearest(k) if short.hits.len() < k => return,
            Reach::Nearest(k) => {
                short.hits.select_nth_unstable_by_key(k - 1, Hit::rank).1.last_tie()
            }
            Reach::Within(radius) => radius,
        };
        short.hits.retain(|hit| hit.distance <= last);
        lower(list, short.sight, self.gauged(last));
    }

    fn gauged(&self, distance: f64) -> f64 {
        match self.gauge {
            Gauge::Times(factor) => distance * factor,
            Gauge::Chord => (2.0 * distance).sqrt(),
        }
        .max(0.0)
    }
}

fn lower(list: &mut Candidates, sight: Sight, bound: f64) {
    list.limit = list.limit.min((bound * WIDEN + sight.slack) as f32);
}

impl Hit {
    /// Orders by distance, then by row.
    fn rank(&self) -> i128 {
        let bits = self.distance.to_bits() as i64;
        i128::from(bits ^ (bits >> 63 & i64::MAX)) << 64 | i128::from(self.row)
    }

    /// The greatest distance that is tied with this one.
    fn last_tie(&self) -> f64 {
        self.distance * (1.0 + TIE.copysign(self.distance))
    }
}
