//! Rows made ready for search, and the choice of a path for them.

use std::sync::Mutex;

use nabe_kernels::Isa;
use nabe_kernels::screen::Screen;
use rayon::prelude::*;

use super::chart::Chart;
use super::inverted::Inverted;
use super::rare::RareValues;
use super::space::Ruler;
use super::tree::Tree;
use super::worker::{Job, Ticket, Worker};
use super::{Allow, Duplicates, Found, Hit, Metric, Points, Reach, Space, TIE};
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
    rare: Option<RareValues>,
    duplicates: Duplicates,
    pub(super) isa: Isa,
    /// The rows that are searched: the first of each set of duplicates.
    pub(super) rows: Vec<u32>,
    pub(super) path: Path,
}

impl Index {
    pub fn new(points: Points, space: Space, progress: &dyn Progress) -> Result<Self> {
        Self::build(points, space, Isa::current(), progress)
    }

    pub(super) fn build(
        points: Points,
        space: Space,
        isa: Isa,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let Ok(count) = u32::try_from(points.rows()) else {
            return Err(Error::Shape(format!("a search holds at most {} rows", u32::MAX)));
        };
        let rare = RareValues::find(&points);
        let searched = rare.as_ref().map_or(&points, |rare| &rare.rows);
        let duplicates = match space.metric {
            Metric::Precomputed => Duplicates::default(),
            _ => Duplicates::find(searched),
        };
        let rows = Vec::from_iter((0..count).filter(|&row| duplicates.set_of(row) == row));
        let path = Path::choose(searched, &rows, &space, isa, progress)?;
        Ok(Self { points, space, rare, duplicates, isa, rows, path })
    }

    /// The rows as the paths see them.
    pub(super) fn searched(&self) -> &Points {
        self.rare.as_ref().map_or(&self.points, |rare| &rare.rows)
    }

    pub fn points(&self) -> &Points {
        &self.points
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    /// Rows that are searched as one. They may differ in rare category values.
    pub fn duplicates(&self) -> &Duplicates {
        &self.duplicates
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

    /// Calls `visit` once for each query, from any thread, with its number, answer and slot.
    /// Toward `reach`, a set of duplicates counts as one row.
    pub fn search<S: Send>(
        &self,
        queries: &Points,
        reach: Reach,
        allow: Allow,
        slots: Vec<S>,
        visit: &(dyn Fn(usize, Found, S) + Sync),
        progress: &dyn Progress,
    ) -> Result<()> {
        if self.space.metric == Metric::Precomputed
            && let Some(row) = queries.numbers.first_negative_row()
        {
            return Err(Error::NegativeDistance { row: row + 1 });
        }
        let complete = |query: usize, hits: &[Hit], slot: S| {
            let limit = match reach {
                Reach::Nearest(_) => hits.last().map_or(0.0, |last| last.distance * (1.0 + TIE)),
                Reach::Within(radius) => radius,
            };
            let matches = &self.rare_matches(queries, query, limit);
            visit(query, Found { hits, matches, duplicates: &self.duplicates }, slot)
        };
        let pooled = self.rare.as_ref().map(|rare| rare.pool_queries(queries));
        self.search_sets(
            pooled.as_ref().unwrap_or(queries),
            reach,
            allow,
            slots,
            complete,
            progress,
        )
    }

    /// See [`Found::matches`].
    fn rare_matches(&self, queries: &Points, query: usize, limit: f64) -> Vec<Hit> {
        let Some(rare) = &self.rare else { return Vec::new() };
        let mut rows = rare.matches(queries, query);
        rows.sort_by_key(|&row| self.duplicates.set_of(row));
        let mut distances = vec![0.0; rows.len()];
        Ruler::new(&self.space, self.isa, queries, &self.points).distances(
            query,
            &rows,
            &mut distances,
        );
        let hits = distances.into_iter().zip(rows).map(|(distance, row)| Hit { distance, row });
        hits.filter(|hit| hit.distance <= limit).collect()
    }

    fn search_sets<S: Send>(
        &self,
        queries: &Points,
        reach: Reach,
        allow: Allow,
        slots: Vec<S>,
        visit: impl Fn(usize, &[Hit], S) + Sync,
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
