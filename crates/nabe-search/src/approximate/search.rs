//! Answering a batch from an inverted file: which queries go which way, and in which blocks.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::quantized::two_bit::Line;
use rayon::prelude::*;

use super::calibration::Effort;
use super::exact::Block;
use super::kmeans::{BATCH, Nearest};
use super::probe::Probe;
use super::{
    Calibration, Codes, Corpus, Ivf, RowSource, ShortCodes, Task, keep_nearest, most_ties,
};
use crate::Hit;

/// The floats that a block of exact queries may hold. The more queries it has, the fewer times the
/// codes come from memory.
const BLOCK_FLOATS: usize = 6 << 20;
/// The queries in a block at a stated recall. Fewer share a list less often, and more outgrow the cache:
/// with 128 or 2,048, word vectors take up to a tenth longer.
const PROBE_QUERIES: usize = 384;
/// The number of queries that are sorted together by their nearest list, so that a block reads the
/// same rows.
const SORTED_QUERIES: usize = 1 << 17;

impl Ivf {
    /// Calibrates the effort for each recall, and measures the stated one at `k`. For `unrounded`,
    /// see [`Calibration::new`].
    pub fn calibrated(
        mut self,
        (corpus, unrounded): (Corpus, Option<&dyn RowSource>),
        wanted: (f64, usize),
        progress: &dyn Monitor,
    ) -> Result<Self> {
        if let Some(short) = &self.short {
            self.calibration =
                Calibration::new((&self, short), (corpus, unrounded), wanted, progress)?;
        }
        self.positions = Default::default();
        Ok(self)
    }

    /// The share of the `k` true neighbours that held-out rows found at the `stated` recall.
    pub fn recall(&self, stated: f64, k: usize) -> f64 {
        let of_lists = self.calibration.as_ref().map_or(1.0, |it| it.recall(stated, k));
        let of_walks = self.graph.get().and_then(|graph| graph.level_for(stated, k));
        of_walks.map_or(of_lists, |level| level.recall.min(of_lists))
    }

    /// The bytes of short codes that a usual query scans at the stated recall.
    pub fn scanned_bytes(&self) -> f32 {
        let share = self.calibration.as_ref().map_or(1.0, |it| it.share_scanned);
        share * self.short.as_ref().map_or(0, |short| short.lines.len() * size_of::<Line>()) as f32
    }

    pub fn is_approximate(&self, recall: f64, k: usize) -> bool {
        self.effort(recall, k).is_some()
    }

    /// The short codes and the effort to search with. Returns `None` for an exact search, which is
    /// as quick where k is large.
    fn effort(&self, recall: f64, k: usize) -> Option<(&ShortCodes, Effort)> {
        let effort = self.calibration.as_ref()?.effort(recall, k);
        self.short.as_ref().zip(effort).filter(|_| k < self.rows.len() / 16)
    }

    /// Each query's nearest rows, in order.
    pub fn search(&self, task: Task) -> Result<Vec<Vec<Hit>>> {
        let is_tied = |query: usize| task.corpus.space.ties_all(task.queries, query);
        let numbers =
            Vec::from_iter((0..task.queries.rows() as u32).filter(|&it| !is_tied(it as usize)));
        let is_single = numbers.len() == 1 && task.queries.rows() == 1;
        let found = if is_single && let Some(hits) = self.graph.search(self, task) {
            vec![hits]
        } else if let Some((short, effort)) = self.effort(task.recall, task.k) {
            self.search_roughly(short, task, &numbers, effort)?
        } else {
            self.search_exactly(task, &numbers)?
        };
        if self.copies.is_empty() && found.len() == task.queries.rows() {
            return Ok(found);
        }
        let (mut found, most) = (found.into_iter(), task.k.saturating_add(most_ties(task.k)));
        let copied =
            if self.is_approximate(task.recall, task.k) { self.most_copied() } else { &[] };
        let complete = |query: usize| {
            let (allows, mut hits) =
                (|&row: &u32| task.filter.is_none_or(|it| it(query, row)), Vec::new());
            let measure = |rows: &[u32], hits: &mut Vec<Hit>| {
                let Corpus { source, space } = task.corpus;
                space.measure((task.queries, query), source, rows, hits);
                task.keep_within_reach(query, hits);
            };
            if is_tied(query) {
                let rows = (self.rows.start as u32..self.rows.end as u32).filter(allows).take(most);
                measure(&Vec::from_iter(rows), &mut hits);
                return hits;
            }
            let mut members = found.next().unwrap_or_default();
            let is_missed = |row: &u32| members.iter().all(|hit| hit.row != *row);
            if let missed @ [_, ..] = &Vec::from_iter(copied.iter().copied().filter(is_missed))[..]
            {
                let last = members.get(task.k - 1).map_or(f64::INFINITY, Hit::last_tie);
                measure(missed, &mut members);
                members.retain(|hit| hit.distance <= last);
            }
            for hit in members {
                let rows = std::iter::once(hit.row).chain(self.copies_of(hit.row)).filter(allows);
                hits.extend(rows.take(most).map(|row| Hit { row, ..hit }));
            }
            keep_nearest(&mut hits, task.k);
            hits
        };
        Ok((0..task.queries.rows()).map(complete).collect())
    }

    /// Finds members alone, each of which stands for its copies.
    pub(super) fn search_exactly(&self, task: Task, numbers: &[u32]) -> Result<Vec<Vec<Hit>>> {
        let answer = |numbers: &[u32]| Block::new(self, task, numbers).run();
        if numbers.len() <= 1 {
            return answer(numbers);
        }
        let each = self.stride() + self.lists() + 16 * task.k.min(self.rows.len() / 16);
        let blocks = numbers.len().div_ceil((BLOCK_FLOATS / each).max(1));
        let size = numbers.len().div_ceil(blocks.next_multiple_of(rayon::current_num_threads()));
        let found = numbers.par_chunks(size).map(answer);
        Ok(found.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Searches like [`search_exactly`](Self::search_exactly), but with only this effort.
    pub(super) fn search_roughly(
        &self,
        short: &ShortCodes,
        task: Task,
        numbers: &[u32],
        effort: Effort,
    ) -> Result<Vec<Vec<Hit>>> {
        let answer = |numbers: &[u32], projected| {
            let found = Probe::new((self, short), task, (numbers, projected), effort).run()?;
            let exactly = |number| self.search_exactly(task, &[number]).map(|it| it.concat());
            let complete =
                |(hits, &number): (Option<_>, _)| hits.map_or_else(|| exactly(number), Ok);
            found.into_iter().zip(numbers).map(complete).collect::<Result<Vec<_>>>()
        };
        if numbers.len() <= 1 {
            return answer(numbers, Vec::new());
        }
        let (isa, width) = (task.corpus.space.isa, short.width());
        let (centroids, mut all) = (Codes::of_points(isa, &short.centroids, width), Vec::new());
        for numbers in numbers.chunks(SORTED_QUERIES) {
            let locate = |(nearest, points): &mut (Nearest, Vec<f32>), numbers: &[u32]| {
                task.coordinates(numbers, &self.frame, points);
                let projected = task.corpus.project(points, &short.projection);
                (nearest.lists(&projected), projected)
            };
            let (lists, projected): (Vec<_>, Vec<_>) = numbers
                .par_chunks(BATCH)
                .map_init(|| (Nearest::new(isa, &centroids, width), Vec::new()), locate)
                .unzip();
            let mut order = Vec::from_iter(0..numbers.len());
            order.sort_by_key(|at| lists[at / BATCH][at % BATCH]);
            let size = order.len().div_ceil(rayon::current_num_threads()).min(PROBE_QUERIES);
            let of_block = |block: &[usize]| {
                let point = |at: &usize| &projected[at / BATCH][at % BATCH * width..][..width];
                let points = Vec::from_iter(block.iter().map(point)).concat();
                answer(&Vec::from_iter(block.iter().map(|&at| numbers[at])), points)
            };
            let found =
                order.par_chunks(size).with_max_len(1).map(of_block).collect::<Result<Vec<_>>>()?;
            let start = all.len();
            all.resize(start + numbers.len(), Vec::new());
            order
                .iter()
                .zip(found.into_iter().flatten())
                .for_each(|(at, hits)| all[start + at] = hits);
        }
        Ok(all)
    }
}
