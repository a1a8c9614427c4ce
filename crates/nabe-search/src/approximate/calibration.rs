//! Setting a search's effort from rows that act as queries, whose true neighbours are known.
//!
//! A search finds a neighbour if it scans that row's list, and if the row's short code makes it a
//! candidate. So each true neighbour has a threshold and a margin that it needs, and the effort for
//! any recall and k is read from those. For the stated recall, whole searches then show how much
//! less will do.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::quantized::lists::MAX_REMOTENESS;
use rayon::prelude::*;

use super::held_out::{HELD_OUT, HeldOut};
use super::trial::{Need, Trial};
use super::{Corpus, Ivf, RowSource, ShortCodes, Task};
use crate::floats::quantile;

/// The values of k that are measured. One between two of them gets the greater effort of each.
const KS: [usize; 6] = [1, MIN_K, 16, 32, 64, MAX_K];
pub(super) const MAX_K: usize = 128;
/// A search looks for at least this many. The first of them may still be the hardest to find, as when
/// a zero vector is the nearest to most queries.
pub(super) const MIN_K: usize = 10;
/// The recalls that are measured beside the stated one, for a search that asks for its own.
const TARGETS: [f64; 7] = [0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995];
/// A sample's recall must pass the stated one by this many standard errors.
const STANDARD_ERRORS: f64 = 2.0;
/// The fraction of the misses that is kept for the margin. The lists that are skipped get the rest.
const MARGIN_MISSES: f64 = 0.2;
/// Where held-out rows' neighbours lie far inside the limit, those of other queries may not. So a
/// margin always covers this fraction of the errors.
const MIN_MARGIN_QUANTILE: f64 = 0.75;
/// A query is novel if it lies farther out than this fraction of the held-out rows.
const USUAL_NOVELTY: f64 = 0.93;
/// A query of which the projection misses this many times the median share lies in noise, where its
/// neighbours are all about as far. With the usual margin, those in groups of noisy copies found 0.92.
pub(super) const MISSED_RATIO: f32 = 2.0;
/// Where the projection misses almost nothing, twice the median is no sign of noise. Of groups of noisy
/// copies it misses 0.16 to 0.5, and of the noisiest list of image patches 0.12.
pub(super) const MIN_NOISY_SHARE: f32 = 0.125;
/// Below this, a query whose neighbours are half in one list and half far off stops too soon.
const MIN_CAUTION: f32 = 2.3;
/// The number of whole searches that lower the effort. They show about 0.6 of the misses that the
/// needs allow.
const TIGHTENINGS: usize = 3;
const FIRST_ALLOWANCE: f64 = 1.5;
const MAX_ALLOWANCE: f64 = 3.0;
/// A query's other work takes about as long as scanning this many rows, and a visit to a list as
/// long as this many.
const FIXED_ROWS: usize = 6000;
const VISIT_ROWS: usize = 64;
/// The work that may be added to raise the threshold, as a fraction of that other work.
const SPARE_WORK: f64 = 0.1;

#[derive(Clone, Debug)]
pub struct Calibration {
    /// The tiers, by ascending target.
    pub tiers: Vec<Tier>,
    /// The greatest usual [novelty](super::probe::Probe::novelty) for each of [`KS`].
    pub max_novelties: Vec<[f32; 2]>,
    /// The greatest usual [stretch](ShortCodes::stretch).
    pub max_stretch: f32,
    /// The greatest usual [share](super::probe::Probe::missed_share) that the projection misses.
    pub max_missed: f32,
    /// The fraction of the rows that a query scans at the stated recall.
    pub share_scanned: f32,
    /// The least effort with which whole searches reached the stated recall.
    pub tightest: Option<Tightest>,
}

#[derive(Clone, Debug)]
pub struct Tightest {
    pub target: f64,
    /// The k that the level serves. Up to [`MIN_K`], it also serves any smaller k, together with the
    /// level for the first neighbour.
    pub k: usize,
    pub level: Level,
}

/// The effort for one recall.
#[derive(Clone, Debug)]
pub struct Tier {
    pub target: f64,
    /// A level for each of [`KS`].
    pub levels: Vec<Level>,
}

#[derive(Clone, Copy, Debug)]
pub struct Level {
    /// The threshold of an [`Effort`]. It is infinite where only exact search will do.
    pub threshold: f32,
    pub margin: f32,
    pub cautious_margin: f32,
    /// The recall that held-out rows reach with this effort.
    pub recall: f64,
}

impl Level {
    /// The least level that does as much as both.
    fn covering(self, other: Self) -> Self {
        Self {
            threshold: self.threshold.max(other.threshold),
            margin: self.margin.max(other.margin),
            cautious_margin: self.cautious_margin.max(other.cautious_margin),
            recall: self.recall.min(other.recall),
        }
    }
}

/// The settings that decide how much a search scans.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Effort {
    /// A list is scanned if its [`remoteness`](super::probe::Probe::remoteness) is at most this, by a
    /// query that is not cautious and by one that is.
    pub thresholds: [f32; 2],
    /// The threshold of a search for [`MAX_K`] neighbours. A query whose own lie unusually far scans to
    /// it too, as when a filter has refused its topic. Without that, those found as few as 0.8.
    pub far_threshold: f32,
    /// The fraction of a short code's worst error that each of those allows for.
    pub margins: [f32; 2],
    /// A cautious query also scans to this many times the typical remoteness of its neighbours.
    pub caution: f32,
    pub max_novelty: [f32; 2],
    pub max_stretch: f32,
    pub max_missed: f32,
    /// Whether the filter only hides held-out rows and their copies.
    pub is_trial: bool,
}

/// The least value at which new queries are likely to find `target` of their `k` neighbours, and
/// the fraction that these then find. `values` has each one's query, and ascends.
fn least_value(values: impl Iterator<Item = (f32, usize)>, k: usize, target: f64) -> (f32, f64) {
    let (mut counts, mut squares, mut level) = ([0.0; HELD_OUT], 0.0, (f32::INFINITY, 0.0));
    let (queries, k) = (HELD_OUT as f64, k as f64);
    for (found, (value, query)) in (1..).zip(values.take_while(|it| it.0 < f32::INFINITY)) {
        squares += 2.0 * counts[query] + 1.0;
        counts[query] += 1.0;
        level.1 = f64::from(found) / (queries * k);
        let variance = || (squares / (queries * k * k) - level.1 * level.1).max(0.0);
        if level.1 >= target && level.1 - STANDARD_ERRORS * (variance() / queries).sqrt() >= target
        {
            // The search tests the same inequality in another form, which may round differently.
            return (value + 1e-4 * value.abs(), level.1);
        }
    }
    level
}

/// The mean of some queries' recalls, and the least that new queries are likely to reach.
pub(super) fn assured(recalls: &[f64]) -> (f64, f64) {
    let mean = recalls.iter().sum::<f64>() / recalls.len() as f64;
    let squares: f64 = recalls.iter().map(|it| (it - mean).powi(2)).sum();
    (mean, mean - STANDARD_ERRORS * squares.sqrt() / recalls.len() as f64)
}

/// The work of a typical query, in rows, as the threshold rises.
struct WorkCurve(Vec<(f32, f64)>);

impl WorkCurve {
    fn new(ivf: &Ivf, trial: &Trial) -> Self {
        const QUERIES: usize = HELD_OUT / 8;
        let mut steps = Vec::new();
        for at in 0..QUERIES {
            let rows = |list: usize| (ivf.spans[list][1] as usize + VISIT_ROWS) as f64;
            let remoteness = trial.probe.remoteness(at, trial.limit(at, MIN_K));
            let step = |list| (remoteness(list), rows(list) / QUERIES as f64);
            steps.extend((0..ivf.lists()).map(step).filter(|step| !step.0.is_nan()));
        }
        steps.sort_unstable_by_key(|step| (step.0.to_bits(), step.1.to_bits()));
        (1..steps.len()).for_each(|at| steps[at].1 += steps[at - 1].1);
        Self(steps)
    }

    fn at(&self, threshold: f32) -> f64 {
        self.0[..self.0.partition_point(|step| step.0 <= threshold)].last().map_or(0.0, |it| it.1)
    }

    /// The largest threshold that takes hardly more work. Where the rows lie in clusters, a few
    /// lists serve any query that is like them. One that lies between clusters needs a far higher
    /// threshold, which then costs the others nothing.
    fn raised(&self, threshold: f32) -> f32 {
        let work = self.at(threshold);
        let most = work + SPARE_WORK * FIXED_ROWS as f64;
        let affordable = &self.0[..self.0.partition_point(|step| step.1 <= most)];
        affordable.last().map_or(threshold, |last| last.0.max(threshold))
    }
}

/// The needs of every query's `k` neighbours, in order.
struct Needs {
    k: usize,
    by_margin: Vec<Need>,
    thresholds: Vec<(f32, usize)>,
    worst_margins: Vec<f32>,
}

impl Needs {
    fn new(trial: &Trial, k: usize) -> Self {
        let mut by_margin = trial.needs(k);
        let mut worst_margins = Vec::from_iter(by_margin.iter().map(|need| need.worst_margin));
        worst_margins.sort_unstable_by(f32::total_cmp);
        let mut thresholds =
            Vec::from_iter(by_margin.iter().map(|need| (need.threshold, need.query)));
        thresholds.sort_by(|a, b| a.0.total_cmp(&b.0));
        by_margin.sort_by(|a, b| a.margin.total_cmp(&b.margin));
        Self { k, by_margin, thresholds, worst_margins }
    }

    fn level(&self, target: f64, work: &WorkCurve) -> Level {
        let goal = target + MARGIN_MISSES * (1.0 - target);
        let (threshold, findable) = least_value(self.thresholds.iter().copied(), self.k, goal);
        let threshold = work.raised(threshold.max(1e-6));
        let scanned = self.by_margin.iter().filter(|need| need.threshold <= threshold);
        let (margin, recall) = least_value(scanned.map(|it| (it.margin, it.query)), self.k, target);
        let last = (self.worst_margins.len() - 1) as f64;
        let margin_for = |level: f64| self.worst_margins[(level * last) as usize].max(margin);
        match threshold.is_finite() && margin.is_finite() {
            true => Level {
                threshold,
                margin: margin_for(MIN_MARGIN_QUANTILE.min(target)),
                cautious_margin: margin_for(target),
                recall,
            },
            false => Level {
                threshold: f32::INFINITY,
                margin: 1.0,
                cautious_margin: 1.0,
                recall: findable,
            },
        }
    }
}

impl Calibration {
    /// Calibrates an index, or returns `None` where only exact search is known to suffice. The
    /// stated recall is measured at `k`. For `unrounded`, see [`Trial::new`].
    pub(super) fn new(
        (ivf, short): (&Ivf, &ShortCodes),
        (corpus, unrounded): (Corpus, Option<&dyn RowSource>),
        (stated, k): (f64, usize),
        progress: &dyn Monitor,
    ) -> Result<Option<Self>> {
        let held_out = HeldOut::for_lists(ivf, corpus);
        let others = |query: usize, row| held_out.is_other(query, row);
        let task = Task::new(corpus, &held_out.queries, MAX_K, progress);
        let task = Task { filter: Some(&others), ..task };
        let Some(mut trial) = Trial::new((ivf, short), task, unrounded)? else { return Ok(None) };
        unrounded.map_or(Ok(()), |source| trial.round_near_copies(&held_out, source))?;
        let (work, mut targets) = (WorkCurve::new(ivf, &trial), TARGETS.to_vec());
        targets.extend(Some(stated).filter(|it| *it < 1.0 && !TARGETS.contains(it)));
        targets.sort_by(f64::total_cmp);
        let needs: Vec<_> = KS.par_iter().map(|&k| Needs::new(&trial, k)).collect();
        let tier = |&target: &f64| Tier {
            target,
            levels: needs.iter().map(|it| it.level(target, &work)).collect(),
        };
        let mut calibration = Self {
            tiers: targets.par_iter().map(tier).collect(),
            max_novelties: KS.iter().map(|&k| usual_novelty(&trial, k)).collect(),
            max_stretch: quantile((0..HELD_OUT).map(|at| trial.probe.stretch(at)), USUAL_NOVELTY),
            max_missed: MISSED_RATIO
                * quantile((0..HELD_OUT).map(|at| trial.probe.missed_share(at)), 0.5),
            share_scanned: 1.0,
            tightest: None,
        };
        if let Some(effort) = calibration.effort(stated, k) {
            calibration.share_scanned =
                (work.at(effort.thresholds[0]) / work.at(f32::INFINITY)) as f32;
            if k <= MAX_K {
                calibration.tightest = tightest((&trial, &work), effort, (stated, k))?;
            }
        }
        Ok(Some(calibration))
    }

    pub fn is_valid(&self) -> bool {
        self.max_novelties.len() == KS.len()
            && self
                .tiers
                .iter()
                .all(|tier| tier.levels.len() == KS.len() && (0.0..1.0).contains(&tier.target))
    }

    /// The tier with the least target that is at least this recall.
    fn tier(&self, recall: f64) -> Option<&Tier> {
        self.tiers.iter().find(|tier| tier.target >= recall)
    }

    /// The level that covers those on either side of `k`.
    fn level(&self, recall: f64, k: usize) -> Option<Level> {
        let tier = self.tier(recall)?;
        let [below, above] = bracket(k).map(|at| tier.levels[at]);
        Some(below.covering(above))
    }

    fn tightest(&self, recall: f64, k: usize) -> Option<Level> {
        let serves =
            |it: &&Tightest| it.target == recall && (it.k == k || k < it.k && it.k <= MIN_K);
        let Tightest { level, k: own, .. } = *self.tightest.as_ref().filter(serves)?;
        Some(if k == own { level } else { level.covering(self.tier(recall)?.levels[0]) })
    }

    /// The effort for this recall and `k`, or `None` where the search must be exact.
    pub(super) fn effort(&self, recall: f64, k: usize) -> Option<Effort> {
        let level = self.level(recall, k)?;
        let usual = self.tightest(recall, k).unwrap_or(level);
        let effort = Effort {
            thresholds: [usual.threshold, level.threshold],
            far_threshold: self.level(recall, MAX_K)?.threshold.min(MAX_REMOTENESS),
            margins: [usual.margin, level.cautious_margin],
            // Where neighbours thin out exponentially, this leaves under half of the misses.
            caution: MIN_CAUTION.max((1.0 - recall).ln().abs() as f32),
            max_novelty: self.max_novelties[bracket(k)[1]],
            max_stretch: self.max_stretch,
            max_missed: self.max_missed,
            is_trial: false,
        };
        effort.thresholds.iter().all(|it| (0.0..f32::INFINITY).contains(it)).then_some(effort)
    }

    /// The highest recall that was measured. Among rounded rows, even an exact search has little more.
    pub fn highest_recall(&self) -> f64 {
        self.tiers.last().map_or(1.0, |tier| tier.levels[bracket(MIN_K)[0]].recall)
    }

    /// The fraction of their `k` true neighbours that held-out rows find at the stated recall.
    pub fn recall(&self, stated: f64, k: usize) -> f64 {
        self.tightest(stated, k).or(self.level(stated, k)).map_or(1.0, |level| level.recall)
    }
}

fn usual_novelty(trial: &Trial, k: usize) -> [f32; 2] {
    [0, 1].map(|kind| {
        let novelty = |at| trial.probe.novelty(at, trial.limit(at, k))[kind];
        quantile((0..HELD_OUT).map(novelty), USUAL_NOVELTY)
    })
}

/// The positions in [`KS`] on either side of `k`.
fn bracket(k: usize) -> [usize; 2] {
    let below = KS.iter().rposition(|&it| it <= k).unwrap_or(0);
    [below, KS.iter().position(|&it| it >= k.max(MIN_K)).unwrap_or(below)]
}

/// Tries levels that allow more misses than are stated, and keeps the last with which a whole search
/// still passes.
fn tightest(
    (trial, work): (&Trial, &WorkCurve),
    effort: Effort,
    (target, k): (f64, usize),
) -> Result<Option<Tightest>> {
    let (needs, mut allowance, mut best) = (Needs::new(trial, k.max(MIN_K)), FIRST_ALLOWANCE, None);
    for _ in 0..TIGHTENINGS {
        let level = needs.level((1.0 - allowance * (1.0 - target)).max(target / 2.0), work);
        let (thresholds, margins) =
            ([level.threshold, effort.thresholds[1]], [level.margin, effort.margins[1]]);
        let recalls = trial.recalls(k, Effort { thresholds, margins, ..effort })?;
        let (recall, assured) = assured(&recalls);
        let room = (1.0 - target) / (1.0 - assured);
        if room >= 1.0 {
            best = Some(Tightest { target, k, level: Level { recall, ..level } });
            if room < 1.1 || allowance == MAX_ALLOWANCE {
                break;
            }
        }
        allowance = (0.96 * allowance * room).clamp(1.0, MAX_ALLOWANCE);
    }
    Ok(best)
}
