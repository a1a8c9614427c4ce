//! A search over all the parts of a snapshot.

use std::sync::atomic::Ordering::Relaxed;

use nabe_core::error::IndexError;
use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_core::{Error, Result, memory};
use rayon::prelude::*;

use super::views::View;
use super::{Elements, Filter, Id, IdList, Ids, IndexMetric, Part, State, VectorSet, bits};
use crate::Hit;
use crate::approximate::{Corpus, Subset, Task, check_recall, keep_nearest};

/// Measuring a row costs about as much as scanning the long codes of this many.
const MEASURE_COST: usize = 16;
/// Measuring this few rows is quicker than coding a query.
const FEW_ROWS: usize = 32;
/// A filter's rows are searched exactly if their codes take no more than the first of these. They then
/// come from the L2 cache, in less time than it takes to find them among the lists. The second bounds
/// the memory of a filter's own codes.
const NARROW_BYTES: [f32; 2] = [1.05e6, 4.2e6];
/// Between those, the limit is this many times the bytes that a query scans without a filter. With a
/// tenth of the word vectors kept, the lists took twice as long as an exact search.
const NARROW_RATIO: f32 = 3.0;
/// A scan's cost for a row besides its codes, as an equivalent number of bytes of codes.
const ROW_BYTES: usize = 96;
/// Coding a row costs about as much as measuring it for this many queries.
const NARROW_COST: usize = 3;
/// Indexing a row costs about as much as scanning it for this many queries.
const BUILD_COST: usize = 1024;
/// Queries within a radius go this many at a time, between checks that their answers fit in memory.
const RADIUS_QUERIES: usize = 64;

/// The parameters of a search of an [`Index`](nabe::Index).
#[derive(Clone, Debug)]
pub struct Query<'a> {
    k: usize,
    radius: Option<f64>,
    #[doc(hidden)]
    pub among: Option<IdList<'a>>,
    #[doc(hidden)]
    pub filter: Option<&'a Filter>,
    #[doc(hidden)]
    pub recall: Option<f64>,
}

impl<'a> Query<'a> {
    /// The `k` nearest vectors, or all that there are.
    pub fn nearest(k: usize) -> Self {
        Self { k, radius: None, among: None, filter: None, recall: None }
    }

    /// Asks for every vector at this distance or less. Such a search is always exact.
    pub fn within(radius: f64) -> Self {
        Self { radius: Some(radius), ..Self::nearest(usize::MAX) }
    }

    /// Restricts the search to vectors with these ids, which must all be in the index.
    pub fn among<K: Id>(self, ids: &'a [K]) -> Self {
        Self { among: Some(K::list(ids)), ..self }
    }

    /// Restricts the search to vectors whose fields pass the filter.
    pub fn filter(self, filter: &'a Filter) -> Self {
        Self { filter: Some(filter), ..self }
    }

    /// Sets the recall, in place of the one that the index was made with.
    pub fn recall(self, recall: f64) -> Self {
        Self { recall: Some(recall), ..self }
    }

    fn check(&self, state: &State) -> Result<()> {
        if self.k == 0 {
            return Err(Error::Setting("k is 1 or more, not 0".into()));
        }
        // A negated product may be below 0.
        if let Some(radius) =
            self.radius.filter(|it| it.is_nan() || *it < 0.0 && state.metric != IndexMetric::Dot)
        {
            return Err(Error::Setting(format!("a radius is 0 or more, not {radius}")));
        }
        self.recall.map_or(Ok(()), check_recall)?;
        match self.recall {
            Some(1.0) if state.is_compact => Err(Error::Index(IndexError::CompactIsInexact)),
            _ => Ok(()),
        }
    }
}

/// The matches of each query in turn: nearest first, and between equals the oldest first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Matches {
    /// The reference distances, whatever the recall.
    pub distances: Vec<f64>,
    /// The id for each of `distances`.
    pub ids: Ids,
    /// The offset of each query's first match, and then the end of the last query's matches.
    pub starts: Vec<usize>,
}

/// A hit, and the position of its part.
type Placed = (Hit, usize);

impl VectorSet {
    /// Searches for each row of `queries`, which has `width` numbers a row.
    pub fn search(
        &self,
        (queries, width): (&Elements, usize),
        query: &Query,
        progress: &dyn Monitor,
    ) -> Result<Matches> {
        let mut state = self.0.state.load();
        query.check(&state)?;
        let count = state.check_rows(queries, width)?;
        if let Some(run) = state.due(false) {
            let parts = state.parts[run].iter();
            let flat: usize = parts.clone().filter(|it| !it.segment.is_built).map(Part::len).sum();
            // A batch so large is answered sooner by building first.
            if count * flat > BUILD_COST * parts.map(Part::len).sum::<usize>() {
                self.0.build(false, progress)?;
                state = self.0.state.load();
            } else {
                self.0.build_behind();
            }
        }
        state.build_graphs_behind();
        self.0.guarded(|| {
            let (among, filter) = (query.among.as_ref(), query.filter);
            let is_restricted = among.is_some() || filter.is_some();
            let views = if is_restricted {
                self.0.restrictions.views(&state, among, filter)?
            } else {
                Vec::new()
            };
            let views = Vec::from_iter(views.iter().map(|view| &**view));
            let mut found: Vec<Vec<Placed>> = Vec::new();
            let at_once = if query.radius.is_some() { RADIUS_QUERIES } else { count.max(1) };
            for start in (0..count).step_by(at_once) {
                let some = queries.slice(start * width..count.min(start + at_once) * width);
                let last = found.iter().rev().take(at_once).map(Vec::len).sum::<usize>();
                let hits =
                    if query.radius.is_some() { last } else { count * query.k.min(state.len()) };
                require_hits(hits)?;
                found.extend(state.search((&some, width), query, &views, progress)?);
            }
            let mut starts = Vec::with_capacity(count + 1);
            starts.push(0);
            found.iter().for_each(|hits| starts.push(starts[starts.len() - 1] + hits.len()));
            require_hits(starts[count])?;
            let mut all = Vec::with_capacity(starts[count]);
            found.into_iter().for_each(|hits| all.extend(hits));
            let ids = all.iter().map(|(hit, part)| state.parts[*part].segment.ids.get(hit.row));
            let distances = all.iter().map(|hit| hit.0.distance).collect();
            Ok(Matches { distances, ids: Ids::of(state.has_string_ids, ids), starts })
        })
    }
}

fn require_hits(hits: usize) -> Result<()> {
    memory::require(64.0 * hits as f64, || {
        (
            "listing these neighbours".into(),
            "ask for fewer of them, or for fewer rows at once".into(),
        )
    })
}

impl State {
    /// The large parts come first, and what they find limits the search of the others.
    fn search(
        &self,
        (elements, width): (&Elements, usize),
        query: &Query,
        views: &[&View],
        progress: &dyn Monitor,
    ) -> Result<Vec<Vec<Placed>>> {
        let queries: Points = elements.to_points(width);
        let mut found: Vec<Vec<Placed>> = vec![Vec::new(); queries.rows()];
        let mut reach =
            Vec::from_iter(query.radius.into_iter().flat_map(|it| vec![it; queries.rows()]));
        let recall = if query.radius.is_some() { 1.0 } else { query.recall.unwrap_or(self.recall) };
        for (at, part) in self.parts.iter().enumerate().filter(|it| it.1.len() > 0) {
            let corpus = Corpus { source: &part.segment.vectors, space: &self.space };
            let task = Task {
                recall,
                reach: &reach,
                ..Task::new(corpus, &queries, query.k.min(part.rows()), progress)
            };
            let bits = Some(elements).filter(|_| self.metric == IndexMetric::Hamming);
            for (found, hits) in
                found.iter_mut().zip(part.search(task, bits, views.get(at).copied())?)
            {
                found.extend(hits.into_iter().take(query.k).map(|hit| (hit, at)));
                found.sort_by(|a, b| a.0.distance.total_cmp(&b.0.distance));
                found.truncate(query.k);
            }
            if query.radius.is_none() && at + 1 < self.parts.len() {
                let last = |found: &Vec<Placed>| {
                    found.get(query.k - 1).map_or(f64::INFINITY, |it| it.0.distance)
                };
                reach = found.iter().map(last).collect();
            }
        }
        Ok(found)
    }
}

impl Part {
    /// Searches this part. `bits` has the queries of a Hamming index.
    fn search(
        &self,
        task: Task,
        bits: Option<&Elements>,
        view: Option<&View>,
    ) -> Result<Vec<Vec<Hit>>> {
        let count = view.map_or(self.len(), |view| view.rows.len());
        let allows = |_: usize, row: u32| {
            !self.removed.contains(row) && view.is_none_or(|it| it.rows.contains(row))
        };
        if let Some(ivf) = self.segment.ivf.as_ref().filter(|_| bits.is_none()) {
            let is_approximate = view.is_some() && ivf.is_approximate(task.recall, task.k);
            let most = (NARROW_RATIO * ivf.scanned_bytes()).clamp(NARROW_BYTES[0], NARROW_BYTES[1]);
            let bytes = (count * (ivf.stride() + ROW_BYTES)) as f32;
            let narrow_view = view.filter(|_| bytes <= most && count < self.rows());
            if let Some(view) = narrow_view {
                let batch = task.queries.rows();
                if count > FEW_ROWS && view.queries.fetch_add(batch, Relaxed) + batch > NARROW_COST
                {
                    let narrow =
                        || ivf.narrowed(task.corpus, &Vec::from_iter(view.rows.iter())).ok();
                    if let Some(narrowed) = view.narrowed.get_or_init(narrow) {
                        return narrowed.search(Task { filter: Some(&allows), ..task });
                    }
                }
            }
            // Until a filter has its own codes, only the narrowest are measured row by row.
            let is_measured = narrow_view.is_some() && bytes <= NARROW_BYTES[0];
            if !is_measured
                && (is_approximate || view.is_none() || count > self.rows() / MEASURE_COST)
            {
                let view = view.filter(|_| count < self.rows());
                let subset = view
                    .filter(|_| is_approximate)
                    .map(|it| it.subset.get_or_init(|| Subset::new(ivf, &it.rows)));
                let filter = (self.removed.len() > 0 || view.is_some()).then_some(&allows as _);
                return ivf.search(Task { filter, subset, ..task });
            }
        }
        let rows: Vec<u32> = match view {
            _ if bits.is_some() => Vec::new(),
            Some(view) => view.rows.iter().filter(|&row| allows(0, row)).collect(),
            None => self.live_rows().collect(),
        };
        let (Corpus { source, space }, width) = (task.corpus, self.segment.vectors.width());
        let measure = |query: usize| {
            let (reach, mut hits) =
                (task.reach.get(query).copied().unwrap_or(f64::INFINITY), Vec::new());
            if let Some(Elements::U8(bits)) = bits {
                let own = &bits[query * width..][..width];
                hits = bits::nearest(&self.segment.vectors, own, (task.k, reach), |row| {
                    allows(0, row)
                });
            }
            for rows in rows.chunks(task.k.max(256)) {
                space.measure((task.queries, query), source, rows, &mut hits);
                hits.retain(|hit| hit.distance <= reach);
                keep_nearest(&mut hits, task.k);
            }
            hits.shrink_to_fit();
            task.progress.check().map(|()| hits)
        };
        match task.queries.rows() {
            1 => Ok(vec![measure(0)?]),
            count => (0..count).into_par_iter().map(measure).collect(),
        }
    }
}
