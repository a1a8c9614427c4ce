//! Rows made ready for search, and the choice of a path for them.

use std::sync::Mutex;

use nabe_kernels::Isa;
use nabe_kernels::screen::Screen;
use rayon::prelude::*;

use super::chart::Chart;
use super::inverted::Inverted;
use super::tree::Tree;
use super::twins::{self, Twins};
use super::worker::{Job, Ticket, Worker};
use super::{Allow, Hit, Metric, Points, Reach, Space};
use crate::{Error, Progress, Result};

pub(super) enum Path {
    Tree {
        chart: Chart,
        tree: Tree,
        faithful: bool,
    },
    Inverted(Inverted),
    /// Every row gets its reference distance.
    Scan,
}

pub(crate) struct Index {
    points: Points,
    space: Space,
    twins: Twins,
    pub(super) isa: Isa,
    /// The rows that are searched: all but the twins.
    pub(super) rows: Vec<u32>,
    pub(super) path: Path,
}

impl Index {
    /// May merge identical rows.
    pub fn new(points: Points, space: Space, progress: &dyn Progress) -> Result<Self> {
        Self::build(points, space, true, Isa::current(), progress)
    }

    /// Keeps every row apart, as a search that allows only some rows needs.
    pub fn unmerged(points: Points, space: Space, progress: &dyn Progress) -> Result<Self> {
        Self::build(points, space, false, Isa::current(), progress)
    }

    pub(super) fn build(
        points: Points,
        space: Space,
        merge: bool,
        isa: Isa,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let Ok(count) = u32::try_from(points.rows()) else {
            return Err(Error::Shape(format!("a search holds at most {} rows", u32::MAX)));
        };
        let (rows, twins) = match merge && space.metric != Metric::Precomputed {
            true => twins::merge(&points),
            false => ((0..count).collect(), Twins::default()),
        };
        let path = Path::choose(&points, &rows, &space, isa, progress)?;
        Ok(Self { points, space, twins, isa, rows, path })
    }

    pub fn points(&self) -> &Points {
        &self.points
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The other rows that were merged into this one, ascending.
    pub fn twins(&self, row: u32) -> &[u32] {
        self.twins.get(&row).map_or(&[], Vec::as_slice)
    }

    pub fn has_twins(&self) -> bool {
        !self.twins.is_empty()
    }

    /// A name for the way rows are searched.
    pub fn path(&self) -> &'static str {
        match &self.path {
            Path::Tree { chart, .. } if matches!(chart.screen(), Screen::Minkowski(_)) => "tree",
            Path::Tree { .. } => "int8",
            Path::Inverted(_) => "inverted",
            Path::Scan => "scan",
        }
    }

    /// Calls `visit` once for each query, from any thread, with its number, hits and slot.
    ///
    /// Hits ascend by distance and then by row. Merged rows count as one, under the first's
    /// number. `allow(query, row)` says which rows may answer.
    pub fn search<S: Send>(
        &self,
        queries: &Points,
        reach: Reach,
        allow: Allow,
        slots: Vec<S>,
        visit: &(dyn Fn(usize, &[Hit], S) + Sync),
        progress: &dyn Progress,
    ) -> Result<()> {
        let job = Job::new(self, queries, reach, allow, progress);
        let answer = |worker: &mut Worker, block: &mut [(Ticket, Option<S>)]| {
            let tickets: Vec<_> = block.iter().map(|entry| entry.0).collect();
            worker.answer(&tickets, &mut |at, hits| {
                let (ticket, slot) = &mut block[at];
                slot.take().into_iter().for_each(|slot| visit(ticket.query, hits, slot));
            })
        };
        let ticket = |(query, slot)| (job.ticket(query), Some(slot));
        if slots.len() <= 1 {
            let mut block: Vec<_> = slots.into_iter().enumerate().map(ticket).collect();
            return answer(&mut Worker::new(&job), &mut block);
        }
        // Queries that fall in the same leaf go together, and so share the leaves around it.
        let mut queue: Vec<_> =
            slots.into_par_iter().with_min_len(1024).enumerate().map(ticket).collect();
        queue.par_sort_unstable_by_key(|entry| entry.0.home);
        let size = job.block_size(queue.len());
        // Each thread keeps one worker, whose buffers have grown to size, and takes blocks in turn.
        let blocks = Mutex::new(queue.chunks_mut(size));
        let next = || blocks.lock().ok()?.next();
        (0..rayon::current_num_threads()).into_par_iter().try_for_each(|_| {
            let mut worker = Worker::new(&job);
            std::iter::from_fn(next).try_for_each(|block| answer(&mut worker, block))
        })
    }
}

impl Path {
    fn choose(
        points: &Points,
        rows: &[u32],
        space: &Space,
        isa: Isa,
        progress: &dyn Progress,
    ) -> Result<Self> {
        progress.check()?;
        match (space.metric, &points.sparse) {
            _ if rows.is_empty() => return Ok(Self::Scan),
            (Metric::Precomputed, _) | (Metric::Gower, Some(_)) => return Ok(Self::Scan),
            (metric, Some(_)) if metric.exponent().is_infinite() => return Ok(Self::Scan),
            (_, Some(sparse)) => {
                return Ok(Self::Inverted(Inverted::new(points, sparse, rows, space, isa)));
            }
            (_, None) => {}
        }
        let Some(chart) = Chart::new(points, space, isa) else { return Ok(Self::Scan) };
        let Some(placed) = chart.place_rows(points, space) else { return Ok(Self::Scan) };
        let tree = Tree::new(&placed, rows.to_vec(), isa, progress)?;
        let faithful = !placed.has_zero_rows();
        Ok(Self::Tree { chart, tree, faithful })
    }
}
