//! A search over all the parts of a snapshot.

use nabe_core::error::IndexError;
use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_core::{Error, Result, memory};

use super::views::View;
use super::{Elements, Filter, Id, IdList, Ids, IndexMetric, Part, State, VectorSet};
use crate::Hit;
use crate::approximate::{Corpus, Task, check_recall};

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
            Some(asked) if state.is_compact && asked > state.highest_recall() => {
                let highest = (1000.0 * state.highest_recall()).floor() / 1000.0;
                Err(Error::Index(IndexError::RecallOutOfReach { asked, highest }))
            }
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
