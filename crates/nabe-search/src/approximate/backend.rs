//! The back end for a stated recall: an inverted file for each run of rows, oldest first.

use std::sync::Arc;

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_core::parallel::BuiltOnce;

use super::{Corpus, Ivf, RowSource, Shape, Space, Task, build_behind, keep_nearest, should_merge};
use crate::Selection;
use crate::backend::{self, Backend, IndexedRows, Plan, Request};
use crate::exact::appended::KeptIndex;

/// With fewer rows or columns than these, exact search is as quick.
const MIN_ROWS: usize = 8192;
const MIN_WIDTH: usize = 9;
/// Exact search is as quick where the recall takes a scan of this share of the rows' coordinates.
const MAX_SHARE_SCANNED: f32 = 0.5;
/// Up to this many rows may be saved unindexed, since opening indexes them in about a millisecond.
const MAX_UNINDEXED: usize = 1024;

/// The inputs from which a search with a recall below 1 is built.
#[derive(Clone, Copy)]
pub struct Approximation<'a> {
    pub recall: f64,
    /// The k at which to measure it.
    pub k: usize,
    pub stored: Option<&'a StoredIndex>,
}

impl Approximation<'_> {
    /// Whether an index of this many rows may be quicker than exact search.
    fn may_pay(self, rows: usize) -> bool {
        let exact_at = self.stored.map_or(0, |stored| stored.exact_at);
        self.recall < 1.0 && rows >= MIN_ROWS.max(exact_at.saturating_mul(2))
    }

    /// Whether [`Approximate::new`] would keep all that is stored, and have few of the source's
    /// `rows` left to index. It reads only a few of them.
    pub fn is_nearly_built(
        self,
        source: &dyn RowSource,
        rows: usize,
        space: Option<Space>,
    ) -> bool {
        let stored = self.stored.cloned().unwrap_or_default();
        let Some(space) = space.filter(|it| self.may_pay(rows) && it.width() >= MIN_WIDTH) else {
            return true;
        };
        let corpus = Corpus { source, space: &space };
        let leaves_few = |last: &Arc<Ivf>| {
            let rest = rows - last.rows.end;
            rest <= MAX_UNINDEXED && !should_merge(last.rows.len(), rest)
        };
        stored.parts.iter().all(|part| part.rows.end <= rows && part.describes(corpus))
            && stored.parts.last().is_some_and(leaves_few)
    }
}

/// The part of an index that is saved, and that outlasts the adding of rows.
#[derive(Clone, Debug, Default)]
pub struct StoredIndex {
    /// The inverted files for consecutive runs of rows, from the first on.
    pub parts: Vec<Arc<Ivf>>,
    /// The number of rows at which exact search was found to be as quick, or 0.
    pub exact_at: usize,
    pub exact: Option<KeptIndex>,
}

impl StoredIndex {
    /// The share of the `k` true neighbours that held-out rows found.
    pub fn recall(&self, (stated, k): (f64, usize)) -> f64 {
        let missed =
            self.parts.iter().map(|part| (1.0 - part.recall(stated, k)) * part.rows.len() as f64);
        1.0 - missed.sum::<f64>() / self.parts.last().map_or(1, |last| last.rows.end) as f64
    }
}

pub(crate) struct Approximate {
    space: Space,
    recall: f64,
    parts: Vec<Arc<Ivf>>,
    /// The exact back end, for radius queries.
    exact: BuiltOnce<Box<dyn Backend>>,
}

impl Approximate {
    /// Builds the back end, and the index to store. There is no back end where exact search is as
    /// quick, or the distance has no codes.
    pub fn new(
        data: IndexedRows,
        wanted: Approximation,
        progress: &dyn Monitor,
    ) -> Result<(Option<Self>, StoredIndex)> {
        let (rows, stored) = (data.points.rows(), wanted.stored.cloned().unwrap_or_default());
        let space = wanted.may_pay(rows).then(|| Space::of(data.points, data.metric, data.isa));
        let Some(space) = space.flatten().filter(|space| space.width() >= MIN_WIDTH) else {
            return Ok((None, StoredIndex { parts: Vec::new(), ..stored }));
        };
        let (corpus, mut parts) = (Corpus { source: data.points, space: &space }, Vec::new());
        let end = |parts: &[Arc<Ivf>]| parts.last().map_or(0, |last| last.rows.end);
        for part in stored.parts {
            if part.rows.start == end(&parts) && part.rows.end <= rows && part.describes(corpus) {
                parts.push(part);
            }
        }
        while parts.pop_if(|last| should_merge(last.rows.len(), rows - last.rows.end)).is_some() {}
        if end(&parts) < rows {
            let part = Ivf::new(corpus, end(&parts)..rows, Shape::Fast, progress)?;
            let part = part.calibrated((corpus, None), (wanted.recall, wanted.k), progress)?;
            let share = part.calibration.as_ref().map_or(1.0, |found| found.share_scanned);
            let directions = part.short.as_ref().map_or(part.stride(), |short| short.width());
            let share = share * directions as f32 / part.stride() as f32;
            if parts.is_empty() && (share > MAX_SHARE_SCANNED || part.calibration.is_none()) {
                return Ok((None, StoredIndex { parts, exact_at: rows, exact: None }));
            }
            parts.push(part.into());
        }
        let stored = StoredIndex { parts: parts.clone(), exact_at: 0, exact: None };
        Ok((
            Some(Self { space, recall: wanted.recall, parts, exact: BuiltOnce::default() }),
            stored,
        ))
    }
}

impl Backend for Approximate {
    fn name(&self) -> &'static str {
        "ivf"
    }

    fn plan<'a>(&'a self, request: &'a Request<'a>) -> Result<Plan<'a>> {
        let Request { data, queries, filter, progress, selection } = *request;
        let Selection::Nearest(k) = selection else {
            return self.exact.get_or_build(|| backend::choose(data, progress))?.plan(request);
        };
        let corpus = Corpus { source: data.points, space: &self.space };
        let task = Task { filter, recall: self.recall, ..Task::new(corpus, queries, k, progress) };
        for part in self.parts.iter().filter(|part| part.claim_graph(self.recall)) {
            let (points, space, recall) = (data.points.clone(), self.space.clone(), self.recall);
            build_behind(part, move |part, progress| {
                part.build_graph(Corpus { source: &points, space: &space }, recall, progress)
            });
        }
        let mut found = self.parts[0].search(task)?;
        for part in &self.parts[1..] {
            for (hits, more) in found.iter_mut().zip(part.search(task)?) {
                hits.extend(more);
                keep_nearest(hits, k);
            }
        }
        Ok(Plan::answered(found))
    }
}
