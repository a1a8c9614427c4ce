//! Measuring how far a walk must go for the stated recall, with whole walks of held-out rows.
//!
//! The slack alone must reach the recall. Further lists and caution come on top, for queries that are
//! unlike the rows: calibrated together, the three found as little as 0.88 of such queries' neighbours.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::quantized::two_bit::Line;
use rayon::prelude::*;

use super::walk::{Found, Walk};
use super::{Graph, MAX_K};
use crate::approximate::calibration::assured;
use crate::approximate::held_out::HeldOut;
use crate::approximate::{Corpus, Ivf, Task};
use crate::floats::quantile;

/// The held-out rows that walk.
const QUERIES: usize = 2048;
/// The shares of the held-out rows that are less novel than the median, than a query that starts to
/// walk farther, and than one that the lists answer.
const NOVELTY_QUANTILES: [f64; 3] = [0.5, 0.8, 0.995];
/// The share of the held-out rows that enter a further list. Blends of two rows then find 0.94 to
/// 0.98 of their neighbours at a stated 0.95, and with none 0.85 to 0.96.
const REMOTENESS_QUANTILE: f64 = 0.3;
/// The most novel query gets as much more slack as makes a usual walk this many times as long.
const CAUTIOUS_GROWTH: f32 = 3.0;
const MAX_CAUTION: f32 = 0.5;
/// A walk's patience, in usual walks. With none, the rarest 1% of image patches took a fifth of the time.
const PATIENCE: f32 = 4.0;
/// The slack that is tried first. Real vectors need 0.95 to 1.1 for a recall of 0.95.
const FIRST_SLACK: f32 = 1.0;
/// Below this, a walk hardly visits more than k nodes.
const MIN_SLACK: f32 = 0.85;
const MAX_CHANGE: f32 = 0.05;
const MAX_TRIALS: usize = 12;
/// The first trials only aim the slack, so they take one query in this many.
const PILOT_RATIO: usize = 4;
/// A slack is kept once the logarithm of its misses is this near to what is allowed.
const TOLERANCE: f64 = 0.1;
/// A node's byte costs as much as this many bytes of a list, which come in a stream.
const NODE_COST: f32 = 1.1;
/// The lists' work besides scanning, in the same bytes.
const FIXED_BYTES: f32 = 96e3;
/// A query that the lists take over costs this many usual ones, since it is unusual there too.
const FALLBACK_COST: f32 = 2.0;

/// How far a walk goes, and when it gives up.
#[derive(Clone, Copy, Debug)]
pub struct WalkLevel {
    /// The recall that it was calibrated for.
    pub target: f64,
    /// A node is visited if its estimate is at most this many times the k-th squared distance.
    pub slack: f32,
    /// The slack that the most novel query gets besides.
    pub caution: f32,
    /// A list is entered if its [remoteness](Found::remoteness) is at most this.
    pub threshold: f32,
    /// Past this [novelty](Found::novelty) a walk goes farther, and past the next it gives up.
    pub usual_novelty: f32,
    pub max_novelty: f32,
    /// The lines that a walk reads in vain before it drops its slack. Far from all rows, a great many
    /// are about as near as the k-th.
    pub patience: usize,
    /// The lines after which the lists would be quicker.
    pub max_lines: usize,
    /// The recall that held-out rows reached by the slack alone.
    pub recall: f64,
    /// Whether they found their first neighbours as often as the target, so that it serves a smaller k.
    pub finds_first: bool,
}

impl Graph {
    /// The level for the `target`, if walks reach that in under `max_cost` of the lists' time.
    pub(super) fn calibrate(
        &self,
        (ivf, corpus): (&Ivf, Corpus),
        (target, max_cost): (f64, f32),
        progress: &dyn Monitor,
    ) -> Result<Option<WalkLevel>> {
        let (held_out, positions) = (HeldOut::for_graph(ivf, corpus, QUERIES), ivf.positions());
        let nodes = |rows: &Vec<u32>| {
            Vec::from_iter(rows.iter().map(|&row| positions[row as usize - ivf.rows.start]))
        };
        let hidden = Vec::from_iter(held_out.near.iter().map(nodes));
        let others = |query: usize, row| held_out.is_other(query, row);
        let task = Task::new(corpus, &held_out.queries, MAX_K, progress);
        let numbers = Vec::from_iter(0..hidden.len() as u32);
        let truths = ivf.search_exactly(Task { filter: Some(&others), ..task }, &numbers)?;
        let walk = |query: usize, level| {
            let (found, lines) = Walk::new((self, ivf), (task, query), level, &hidden[query]).run();
            // A true neighbour, or one that ties with the last, is found once it is on the shortlist.
            let distance =
                |row: u32| truths[query].iter().find(|hit| hit.row == row).map(|hit| hit.distance);
            let ended = found.map(|Found { shortlist, novelty, remoteness }| {
                let rows = shortlist.positions().map(|at| ivf.member(at));
                let found = Vec::from_iter(rows.filter_map(distance));
                let has_first =
                    truths[query].first().is_some_and(|hit| found.contains(&hit.distance));
                Ended {
                    recall: found.len().min(MAX_K) as f64 / MAX_K as f64,
                    has_first,
                    novelty,
                    remoteness,
                }
            });
            progress.check().map(|()| (ended, lines))
        };
        let budget = lines_like_lists(ivf);
        Trials { walk: &walk, count: hidden.len(), target, budget, max_cost }.level()
    }
}

/// The lines of a graph that take about as long to read as the lists take to answer.
fn lines_like_lists(ivf: &Ivf) -> f32 {
    // Each neighbour has three long codes read.
    let refined = NODE_COST * (3 * MAX_K * ivf.stride()) as f32;
    (FIXED_BYTES + ivf.scanned_bytes() + refined) / (NODE_COST * size_of::<Line>() as f32)
}

/// Rounds a slack that comes of a logarithm, whose last bits differ between systems.
fn rounded(slack: f64) -> f32 {
    (slack * 2048.0).round() as f32 / 2048.0
}

/// A walk that did not give up.
#[derive(Clone, Copy)]
struct Ended {
    recall: f64,
    has_first: bool,
    novelty: f32,
    remoteness: f32,
}

/// How a walk ended, and the lines that it read.
type Outcome = (Option<Ended>, usize);

/// Walks of held-out rows.
struct Trials<'a> {
    walk: &'a (dyn Fn(usize, WalkLevel) -> Result<Outcome> + Sync),
    count: usize,
    target: f64,
    /// The lines that take as long as the lists do.
    budget: f32,
    max_cost: f32,
}

impl Trials<'_> {
    /// The first `count` queries' walks that ended, and the mean cost of all as a share of the budget.
    fn run(&self, level: WalkLevel, count: usize) -> Result<(Vec<Ended>, f32)> {
        let all = (0..count).into_par_iter().map(|query| (self.walk)(query, level));
        let all = all.collect::<Result<Vec<_>>>()?;
        let ended = Vec::from_iter(all.iter().filter_map(|outcome| outcome.0));
        let lines = all.iter().map(|outcome| outcome.1).sum::<usize>() as f32;
        let cost = lines / self.budget + (count - ended.len()) as f32 * FALLBACK_COST;
        Ok((ended, cost / count as f32))
    }

    /// A level that goes by its slack alone.
    fn plain(&self, slack: f32) -> WalkLevel {
        WalkLevel {
            target: self.target,
            slack,
            caution: 0.0,
            threshold: -1.0,
            usual_novelty: f32::MAX,
            max_novelty: f32::MAX,
            patience: usize::MAX,
            max_lines: (2.0 * FALLBACK_COST * self.budget) as usize,
            recall: 0.0,
            finds_first: false,
        }
    }

    /// The level for the target, or `None` if that is not worth its cost.
    fn level(&self) -> Result<Option<WalkLevel>> {
        let Some((plain, ended)) = self.least_slack()? else { return Ok(None) };
        let cost = |level| self.run(level, self.count / PILOT_RATIO).map(|it| it.1);
        let growth = cost(WalkLevel { slack: plain.slack + MAX_CHANGE, ..plain })? / cost(plain)?;
        let [median, usual_novelty, max_novelty] =
            NOVELTY_QUANTILES.map(|it| quantile(ended.iter().map(|it| it.novelty), it));
        // Rows of rare topics raise the last quantile, though their walks miss the most. A log-normal
        // novelty would reach it at this ratio to the power 2.1, so the fence is at 2.5.
        let ratio = usual_novelty / median;
        let fence = usual_novelty * ratio * ratio * ratio.sqrt();
        let level = WalkLevel {
            caution: rounded(f64::from(MAX_CHANGE * CAUTIOUS_GROWTH.log(growth)))
                .abs()
                .min(MAX_CAUTION),
            threshold: quantile(ended.iter().map(|it| it.remoteness), REMOTENESS_QUANTILE),
            finds_first: assured(&Vec::from_iter(ended.iter().map(|it| f64::from(it.has_first)))).1
                >= self.target,
            usual_novelty,
            max_novelty: max_novelty.min(fence),
            ..plain
        };
        Ok((cost(level)? < self.max_cost).then_some(level))
    }

    /// Seeks the least slack that assures the target, by the secant method on the logarithm of the
    /// misses. Gives its level with the walks that ended, of which there are some.
    fn least_slack(&self) -> Result<Option<(WalkLevel, Vec<Ended>)>> {
        let (target, mut slack, mut patience) = (self.target, FIRST_SLACK, usize::MAX);
        let (mut count, mut best, mut before) = (self.count / PILOT_RATIO, None, None);
        // The fall of that logarithm for a unit of slack is 10 to 40 on real vectors.
        let mut slope = 25.0;
        for _ in 0..MAX_TRIALS {
            let level = WalkLevel { patience, ..self.plain(slack) };
            let (ended, cost) = self.run(level, count)?;
            patience = (PATIENCE * cost * self.budget) as usize;
            let (recall, assured) = assured(&Vec::from_iter(ended.iter().map(|it| it.recall)));
            // A pilot aims at the margin that all the queries will need.
            let margin = (recall - assured) * (count as f64 / self.count as f64).sqrt();
            let excess = ((1.0 - recall + margin).max(1e-4) / (1.0 - target)).ln();
            if ended.is_empty() || excess > 0.0 && (cost > self.max_cost || best.is_some()) {
                break;
            }
            if count == self.count && assured >= target {
                best = Some((WalkLevel { recall, ..level }, ended));
                if excess > -TOLERANCE || slack == MIN_SLACK {
                    break;
                }
            }
            if let Some((earlier, then)) =
                before.replace((slack, excess)).filter(|it| it.0 != slack)
            {
                slope = ((then - excess) / f64::from(slack - earlier)).clamp(5.0, 60.0);
            }
            if count < self.count && (excess.abs() < 3.0 * TOLERANCE || slack == MIN_SLACK) {
                (count, before) = (self.count, None);
            }
            let change = rounded((excess + TOLERANCE / 2.0) / slope);
            slack = (slack + change.clamp(-MAX_CHANGE, MAX_CHANGE)).max(MIN_SLACK);
        }
        Ok(best)
    }
}
