//! Measuring how far a walk must go for the stated recall, with whole walks of held-out rows.
//!
//! The slack alone must reach the recall. Further lists and caution come on top, for queries that are
//! unlike the rows: calibrated together, the three found as little as 0.88 of such queries' neighbours.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::quantized::two_bit::Line;
use rayon::prelude::*;

use super::Graph;
use super::walk::{Found, Walk};
use crate::approximate::calibration::{MIN_K, assured};
use crate::approximate::held_out::HeldOut;
use crate::approximate::{Corpus, Ivf, Task};

/// The greatest k that walks serve. At 30, those from a rare topic of 20 rows found only 0.9 of their
/// neighbours, where the lists found enough.
const MAX_K: usize = MIN_K;
/// The values of k that are measured, each with its number of queries.
const KS: [(usize, usize); 1] = [(MAX_K, 2048)];
/// The shares of the held-out rows that are less novel than a query that starts to walk farther, and
/// than one that the lists answer.
const NOVELTY_QUANTILES: [f64; 2] = [0.8, 0.995];
/// The share of the held-out rows that scan a further list. Blends of two rows then find 0.93 to
/// 0.98 of their neighbours at a stated 0.95, and with none 0.85 to 0.96.
const REMOTENESS_QUANTILE: f64 = 0.3;
/// The most novel query gets as much more slack as makes a usual walk this many times as long.
const CAUTIOUS_GROWTH: f32 = 2.0;
const MAX_CAUTION: f32 = 0.3;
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
const NODE_COST: f32 = 1.5;
/// The lists' work besides scanning, in the same bytes.
const FIXED_BYTES: f32 = 96e3;
/// A query that the lists take over costs this many usual ones, since it is unusual there too.
const FALLBACK_COST: f32 = 2.0;
/// A graph is worth its memory only if a walk costs less than this share of what the lists do.
const MAX_COST: f32 = 0.7;

/// How far a walk goes for one k, and when it gives up.
#[derive(Clone, Copy, Debug)]
pub struct WalkLevel {
    pub k: usize,
    /// A node is visited if its estimate is at most this many times the k-th squared distance.
    pub slack: f32,
    /// The slack that the most novel query gets besides.
    pub caution: f32,
    /// A list is scanned if its [remoteness](Found::remoteness) is at most this.
    pub threshold: f32,
    /// Past this [novelty](Found::novelty) a walk goes farther, and past the next it gives up.
    pub usual_novelty: f32,
    pub max_novelty: f32,
    /// The lines after which the lists would be quicker.
    pub max_lines: usize,
    /// The recall that held-out rows reached by the slack alone.
    pub recall: f64,
}

impl Graph {
    /// Whether a task is of a kind that a graph can answer.
    pub(super) fn may_serve(task: Task) -> bool {
        task.k <= MAX_K && task.subset.is_none()
    }

    /// The level for this recall and `k`. Between two that were measured, it has the greater slack.
    pub(super) fn level(&self, recall: f64, k: usize) -> Option<WalkLevel> {
        let above = *self.levels.iter().find(|it| it.k >= k && recall <= self.target)?;
        let below = self.levels.iter().rfind(|it| it.k <= k).unwrap_or(&above);
        Some(WalkLevel { slack: above.slack.max(below.slack), ..above })
    }

    /// The levels for as many of [`KS`] as reach the target sooner than the lists do.
    pub(super) fn calibrate(
        &self,
        ivf: &Ivf,
        corpus: Corpus,
        progress: &dyn Monitor,
    ) -> Result<Vec<WalkLevel>> {
        let held_out = HeldOut::for_graph(ivf, corpus, KS[0].1);
        let (positions, mut levels) = (ivf.positions(), Vec::<WalkLevel>::new());
        let nodes = |rows: &Vec<u32>| {
            Vec::from_iter(rows.iter().map(|&row| positions[row as usize - ivf.rows.start]))
        };
        let hidden = Vec::from_iter(held_out.near.iter().map(nodes));
        let others = |query: usize, row| held_out.is_other(query, row);
        for (k, count) in KS.into_iter().take_while(|it| it.1 <= hidden.len()) {
            let (task, numbers) = (
                Task::new(corpus, &held_out.queries, k, progress),
                Vec::from_iter(0..count as u32),
            );
            let truths = ivf.search_exactly(Task { filter: Some(&others), ..task }, &numbers)?;
            let walk = |query: usize, level| {
                let (found, lines) =
                    Walk::new((self, ivf), (task, query), level, &hidden[query]).run();
                // A true neighbour, or one that ties with the last, is found once it is on the shortlist.
                let is_true = |row: &u32| truths[query].iter().any(|hit| hit.row == *row);
                let recall = |it: &Found| {
                    it.shortlist.rows(ivf).filter(is_true).count().min(k) as f64 / k as f64
                };
                progress.check().map(|()| {
                    (
                        found.map(|it| Ended {
                            recall: recall(&it),
                            novelty: it.novelty,
                            remoteness: it.remoteness,
                        }),
                        lines,
                    )
                })
            };
            let trials = Trials { walk: &walk, count, k, budget: lines_like_lists(ivf, k) };
            match trials.level(self.target, FIRST_SLACK)? {
                Some(level) => levels.push(level),
                None => break,
            }
        }
        Ok(levels)
    }
}

/// The lines of a graph that take about as long to read as the lists take to answer.
fn lines_like_lists(ivf: &Ivf, k: usize) -> f32 {
    let share = ivf.calibration.as_ref().map_or(1.0, |it| it.share_scanned);
    let lines = share * ivf.short.as_ref().map_or(0, |short| short.lines.len()) as f32;
    // The rows to scan grow about as the root of k, and each neighbour has three long codes read.
    let scanned = lines * size_of::<Line>() as f32 * (k as f32 / MIN_K as f32).sqrt();
    let bytes = FIXED_BYTES + scanned + NODE_COST * (3 * k * ivf.stride()) as f32;
    bytes / (NODE_COST * size_of::<Line>() as f32)
}

/// Rounds a slack that comes of a logarithm, whose last bits differ between systems.
fn rounded(slack: f64) -> f32 {
    (slack * 2048.0).round() as f32 / 2048.0
}

/// A walk that did not give up.
#[derive(Clone, Copy)]
struct Ended {
    recall: f64,
    novelty: f32,
    remoteness: f32,
}

/// How a walk ended, and the lines that it read.
type Outcome = (Option<Ended>, usize);

/// Walks of held-out rows for one k.
struct Trials<'a> {
    walk: &'a (dyn Fn(usize, WalkLevel) -> Result<Outcome> + Sync),
    count: usize,
    k: usize,
    /// The lines that take as long as the lists do.
    budget: f32,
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
            k: self.k,
            slack,
            caution: 0.0,
            threshold: -1.0,
            usual_novelty: f32::MAX,
            max_novelty: f32::MAX,
            max_lines: (2.0 * FALLBACK_COST * self.budget) as usize,
            recall: 0.0,
        }
    }

    /// The level for the target, or `None` if that is not worth its cost. `slack` is a first guess.
    fn level(&self, target: f64, slack: f32) -> Result<Option<WalkLevel>> {
        let Some((plain, ended)) = self.least_slack(target, slack)? else { return Ok(None) };
        let quantile = |of: fn(&Ended) -> f32, share: f64| {
            let mut values = Vec::from_iter(ended.iter().map(of));
            values.sort_unstable_by(f32::total_cmp);
            values[(share * values.len() as f64) as usize]
        };
        let cost = |level| self.run(level, self.count / PILOT_RATIO).map(|it| it.1);
        let growth = cost(self.plain(plain.slack + MAX_CHANGE))? / cost(plain)?;
        let [usual_novelty, max_novelty] =
            NOVELTY_QUANTILES.map(|it| quantile(|it| it.novelty, it));
        let level = WalkLevel {
            caution: rounded(f64::from(MAX_CHANGE * CAUTIOUS_GROWTH.log(growth)))
                .abs()
                .min(MAX_CAUTION),
            threshold: quantile(|it| it.remoteness, REMOTENESS_QUANTILE),
            usual_novelty,
            max_novelty,
            ..plain
        };
        Ok((cost(level)? < MAX_COST).then_some(level))
    }

    /// Seeks the least slack that assures the target, by the secant method on the logarithm of the
    /// misses. Gives its level with the walks that ended, of which there are some.
    fn least_slack(&self, target: f64, mut slack: f32) -> Result<Option<(WalkLevel, Vec<Ended>)>> {
        let (mut count, mut best, mut before) = (self.count / PILOT_RATIO, None, None);
        // The fall of that logarithm for a unit of slack is 10 to 40 on real vectors.
        let mut slope = 25.0;
        for _ in 0..MAX_TRIALS {
            let (ended, cost) = self.run(self.plain(slack), count)?;
            let (recall, assured) = assured(&Vec::from_iter(ended.iter().map(|it| it.recall)));
            // A pilot aims at the margin that all the queries will need.
            let margin = (recall - assured) * (count as f64 / self.count as f64).sqrt();
            let excess = ((1.0 - recall + margin).max(1e-4) / (1.0 - target)).ln();
            if ended.is_empty() || excess > 0.0 && (cost > MAX_COST || best.is_some()) {
                break;
            }
            if count == self.count && assured >= target {
                best = Some((WalkLevel { recall, ..self.plain(slack) }, ended));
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
