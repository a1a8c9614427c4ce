//! Setting a search's effort from a sample of queries whose true neighbours are known.

use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use nabe_core::Result;
use nabe_core::features::Points;
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::parallel::BuiltOnce;
use rayon::prelude::*;

use super::copies::near_copies;
use super::ivf::draw;
use super::probe::{Block, Effort, size_class};
use super::{Corpus, Ivf, Task};
use crate::Hit;

/// Rows that act as queries. They take no part in k-means, and neither they nor their copies are
/// their neighbours.
pub(super) const HELD_OUT: usize = 512;
/// A sample's recall must pass the stated one by this many standard errors.
const STANDARD_ERRORS: f64 = 2.0;
/// Rounding errors rarely line up with a query, and then shrink with the root of the width. This
/// many over that root, on both rows of a comparison, is about 2.5 standard deviations.
const ERROR_DEVIATIONS: f32 = 1.25;
/// Past this k, a search is exact.
const MAX_K: usize = 4096;
/// A query is novel past the median novelty by this many times the way from there to the ninth
/// decile. Rows that far out are too few to count in a mean recall, but may be all that is asked.
const MAX_NOVELTY: f32 = 3.0;
/// A batch of this many queries checks itself, with a sample of at most so many.
const MIN_CHECKED_BATCH: usize = 64;
const MAX_SAMPLE: usize = 400;
/// The share of a batch's time for its check, unless it looks unlike the rows.
const CHECK_BUDGET: f64 = 0.06;
const MIN_SAMPLE: usize = 12;
/// The usual effort serves a filter that keeps this fraction of the rows, as removals do.
const MIN_KEPT: f64 = 0.75;

#[derive(Clone, Debug)]
pub struct Calibration {
    /// The recall that was asked for.
    pub target: f64,
    /// For each k from 1 on: the threshold, the recall that it gave, and its standard deviation
    /// over the queries.
    pub levels: Vec<[f64; 3]>,
    /// See [`Effort::margin`].
    pub margin: f32,
    /// The mean share of the rows that a query scans.
    pub share_scanned: f32,
    /// See [`Block::novelty`].
    pub median_novelty: f32,
    pub max_novelty: f32,
    /// Files of format 2 were calibrated with the help of copies, so their levels are not used.
    pub skips_copies: bool,
    pub others: OtherSizes,
}

/// The calibration for each power of two of k, made when a search first needs it.
#[derive(Clone, Default)]
pub struct OtherSizes(Arc<[BuiltOnce<Option<Calibration>>; MAX_K.ilog2() as usize + 1]>);

impl fmt::Debug for OtherSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OtherSizes")
    }
}

/// For each query of a sample, the true neighbours' lists, and the search after its first step.
struct Trial<'a> {
    block: Block<'a>,
    truth: Vec<Vec<Hit>>,
    lists: Vec<Vec<usize>>,
    limits: Vec<Vec<f32>>,
}

impl<'a> Trial<'a> {
    fn new(ivf: &'a Ivf, task: Task<'a>, numbers: &[u32], margin: f32) -> Result<Self> {
        let truth = ivf.search_with(task, numbers, Effort::EXACT)?;
        let wanted = HashMap::from_iter(truth.iter().flatten().map(|hit| (hit.row, ())));
        let of_list = |list: usize| {
            let start = ivf.positions(list).start;
            let rows = ivf.members.part(start..start + ivf.spans[list][1] as usize).iter();
            rows.filter(|row| wanted.contains_key(row)).map(move |&row| (row, list))
        };
        let homes: HashMap<u32, usize> =
            (0..ivf.lists()).into_par_iter().flat_map_iter(of_list).collect();
        let home = |hit: &Hit| homes.get(&hit.row).copied().unwrap_or(0);
        let lists = truth.iter().map(|hits| hits.iter().map(home).collect()).collect();
        let mut block = Block::new(ivf, task, numbers, Effort { threshold: None, margin });
        block.scan_nearest()?;
        let limits = (0..numbers.len()).map(|at| block.shortlist(at).limits()).collect();
        Ok(Self { block, truth, lists, limits })
    }

    /// The threshold at which each true neighbour is found, with its query, in ascending order.
    fn thresholds(&self, k: usize) -> Vec<(f32, usize)> {
        let mut found = Vec::new();
        for (at, (lists, limits)) in self.lists.iter().zip(&self.limits).enumerate() {
            let needed = |rank: usize| match lists.get(rank).filter(|_| !self.block.is_novel(at)) {
                Some(&list) => self.block.remoteness(at, list, limits[k - 1]),
                None => f32::NEG_INFINITY,
            };
            found.extend((0..k).map(|rank| (needed(rank), at)));
        }
        found.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        found
    }

    /// The least threshold that is likely to give new queries this recall. See
    /// [`Calibration::levels`].
    fn level(&self, k: usize, target: f64) -> [f64; 3] {
        let (queries, thresholds) = (self.truth.len() as f64, self.thresholds(k));
        let (mut counts, mut squares, mut level) =
            (vec![0.0; self.truth.len()], 0.0, [0.0, 1.0, 0.0]);
        for (found, &(threshold, at)) in (1..).zip(&thresholds) {
            squares += 2.0 * counts[at] + 1.0;
            counts[at] += 1.0;
            let mean = f64::from(found) / (queries * k as f64);
            let deviation = (squares / (queries * (k * k) as f64) - mean * mean).max(0.0).sqrt();
            level = [threshold.clamp(-1e6, 1e6).into(), mean, deviation];
            let is_last_alike =
                thresholds.get(found as usize).is_none_or(|next| next.0 > threshold);
            if is_last_alike && mean - STANDARD_ERRORS * deviation / queries.sqrt() >= target {
                break;
            }
        }
        // The search tests the same inequality in another form, which may round differently.
        level[0] += 1e-4 * level[0].abs();
        level
    }
}

impl Calibration {
    /// Measures every k up to the [`size_class`] of `k`. Nothing for a single list, or where only exact
    /// search reaches the recall.
    pub fn new(
        ivf: &Ivf,
        corpus: Corpus,
        (target, k): (f64, usize),
        progress: &dyn Monitor,
    ) -> Result<Option<Self>> {
        if ivf.lists() == 1 {
            return Ok(None);
        }
        let (rows, k) =
            (draw(ivf.rows.clone(), 0..HELD_OUT), k.clamp(1, MAX_K.min(ivf.rows.len() / 2)));
        let mut queries = Points::from(nabe_core::table::Matrix::owning(Vec::new(), 0, 0));
        corpus.source.with_rows(&rows, &mut |points, positions| {
            queries = points.select(&Vec::from_iter(positions.iter().map(|&at| at as usize)));
        });
        let (copies, most) = (near_copies(ivf, corpus, &rows), size_class(k));
        let others = |query: usize, row| copies[query].binary_search(&row).is_err();
        let task =
            Task { corpus, queries: &queries, k: most, filter: Some(&others), kept: 1.0, progress };
        let numbers = Vec::from_iter(0..rows.len() as u32);
        let mut margin = (ERROR_DEVIATIONS / (corpus.space.width() as f32).sqrt()).min(1.0);
        let trial = Trial::new(ivf, task, &numbers, margin)?;
        let mut levels: Vec<_> =
            (1..=most).into_par_iter().map(|k| trial.level(k, target)).collect();
        let spare = trial.block.spare_threshold(&trial.limits, levels[0][0] as f32);
        levels.iter_mut().for_each(|level| level[0] = level[0].max(spare.into()));
        let mut novelties = Vec::from_iter((0..rows.len()).map(|at| trial.block.novelty(at)));
        novelties.sort_unstable_by(f32::total_cmp);
        let (median_novelty, largest) = (novelties[rows.len() / 2], novelties[rows.len() - 1]);
        let decile = novelties[9 * rows.len() / 10] - median_novelty;
        let max_novelty =
            median_novelty + (1.5 * (largest - median_novelty)).min(MAX_NOVELTY * decile);
        // A whole search shows what rounding loses, which the thresholds do not.
        let (level, task) = (&mut levels[k - 1], Task { k, ..task });
        loop {
            let effort = Effort { threshold: Some(level[0] as f32), margin };
            let block = Block::scanned(ivf, task, &numbers, effort)?;
            let share_scanned = block.share_scanned() as f32;
            let near = |(found, truth): (&Vec<Hit>, &Vec<Hit>)| {
                let reach = truth.get(k - 1).map_or(f64::INFINITY, |last| last.distance);
                found.iter().take(k).filter(|hit| hit.distance <= reach).count()
            };
            let found: usize = block.finish()?.iter().zip(&trial.truth).map(near).sum();
            let recall = found as f64 / (rows.len() * k) as f64;
            if recall >= level[1].midpoint(target).max(target) {
                level[1] = recall;
                return Ok(Some(Self {
                    target,
                    levels,
                    margin,
                    share_scanned,
                    median_novelty,
                    max_novelty,
                    skips_copies: true,
                    others: OtherSizes::default(),
                }));
            }
            if margin == 1.0 {
                return Ok(None);
            }
            margin = (4.0 * margin).min(1.0);
        }
    }

    pub fn is_valid(&self) -> bool {
        !self.levels.is_empty()
    }

    fn level(&self, k: usize) -> [f64; 3] {
        self.levels[k.clamp(1, self.levels.len()) - 1]
    }

    /// The recall that was measured for this k, or for the largest one that was tried.
    pub fn recall(&self, k: usize) -> f64 {
        self.level(k)[1]
    }

    /// The calibration that holds for this k. None where the search must be exact.
    pub(super) fn for_k(
        &self,
        ivf: &Ivf,
        corpus: Corpus,
        k: usize,
        progress: &dyn Monitor,
    ) -> Result<Option<&Self>> {
        let size = size_class(k);
        if self.skips_copies && size == self.levels.len() {
            return Ok(Some(self));
        }
        let slot = self.others.0.get(size.ilog2() as usize).filter(|_| 2 * size <= ivf.rows.len());
        let Some(slot) = slot else { return Ok(None) };
        let build = || Self::new(ivf, corpus, (self.target, size), &CancelOnly(progress));
        Ok(slot.get_or_build(build)?.as_ref())
    }

    /// The effort for a batch: the usual one, unless a sample of it needs more.
    pub(super) fn effort(&self, ivf: &Ivf, task: Task) -> Result<Effort> {
        let ([usual, _, deviation], count) = (self.level(task.k), task.queries.rows());
        let usual = usual as f32;
        let effort = |threshold| Effort { threshold: Some(threshold), margin: self.margin };
        // A filter may keep only rows that are far from the query, which no held-out row has tried.
        let is_narrow = task.kept < MIN_KEPT;
        if count < MIN_CHECKED_BATCH || (is_narrow && count <= MAX_SAMPLE) {
            return Ok(if is_narrow { Effort::EXACT } else { effort(usual) });
        }
        let sample = draw(0..count, 0..MAX_SAMPLE);
        let size = sample.len().min(MAX_SAMPLE / 2);
        let probe = Block::new(ivf, task, &sample[..size], effort(usual));
        let beyond = (0..size).filter(|&at| probe.novelty(at) > self.median_novelty).count();
        // Three standard errors of a share of a half, in this sample and in the held-out rows.
        let allowed = 0.5 + 1.5 * (1.0 / size as f64 + 1.0 / HELD_OUT as f64).sqrt();
        if !is_narrow && beyond as f64 <= allowed * size as f64 {
            let size = (CHECK_BUDGET * count as f64 * f64::from(self.share_scanned)) as usize;
            if size < MIN_SAMPLE && count < 10 * MAX_SAMPLE {
                return Ok(effort(usual));
            }
            let few = &sample[..size.max(MIN_SAMPLE).min(sample.len())];
            let thresholds = Trial::new(ivf, task, few, self.margin)?.thresholds(task.k);
            let recall =
                thresholds.partition_point(|it| it.0 <= usual) as f64 / thresholds.len() as f64;
            if recall + STANDARD_ERRORS * deviation / (few.len() as f64).sqrt() >= self.target {
                return Ok(effort(usual));
            }
        }
        let [needed, ..] = Trial::new(ivf, task, &sample, self.margin)?.level(task.k, self.target);
        Ok(effort(usual.max(needed as f32)))
    }
}
