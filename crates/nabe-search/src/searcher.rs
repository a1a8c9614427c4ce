//! Rows made ready for search. It handles what all back ends share: duplicates, rare category
//! values, and the division of queries between threads.

use std::sync::Arc;

use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_core::{Error, Result};
use nabe_kernels::Isa;

use crate::approximate::{Approximate, Approximation, StoredIndex};
use crate::backend::{self, Backend, IndexedRows, Request};
use crate::distance::{DistanceComputer, Input, WeightedDistance};
use crate::exact::appended::{Appended, KeptIndex};
use crate::exact::dense::Method;
use crate::exact::inverted::{InvertedIndex, Postings};
use crate::exact::rare::RareValues;
use crate::{Duplicates, Filter, Hit, SearchResult, Selection, TIE};

pub struct Searcher {
    points: Points,
    metric: WeightedDistance,
    rare: Option<RareValues>,
    duplicates: Duplicates,
    isa: Isa,
    /// The rows that are searched: the first of each set of duplicates.
    pub(crate) rows: Arc<[u32]>,
    forced: Option<Method>,
    pub(crate) backend: Arc<dyn Backend>,
    stored: StoredIndex,
}

impl Searcher {
    pub fn new(points: Points, metric: WeightedDistance, progress: &dyn Monitor) -> Result<Self> {
        Self::build(points, metric, Isa::current(), None, progress)
    }

    /// Creates a searcher like [`new`](Self::new), which may miss a few neighbours where that makes
    /// the search quicker.
    pub fn with_recall(
        points: Points,
        metric: WeightedDistance,
        wanted: Approximation,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let (count, isa) = (row_count(&points)?, Isa::current());
        let data = IndexedRows { points: &points, rows: &[], metric: &metric, isa, forced: None };
        let (backend, stored) = Approximate::new(data, wanted, progress)?;
        let Some(backend) = backend else {
            return Self::exact(points, metric, stored, progress);
        };
        let (rows, backend) = ((0..count).collect(), Arc::new(backend));
        let (rare, duplicates, forced) = Default::default();
        Ok(Self { points, metric, rare, duplicates, isa, rows, forced, backend, stored })
    }

    /// Keeps the exact index of the earlier rows, where `stored` has one that still holds.
    fn exact(
        points: Points,
        metric: WeightedDistance,
        stored: StoredIndex,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let is_kept = std::cell::Cell::new(false);
        let mut searcher = Self::with_backend(points, metric, Isa::current(), None, &|data| {
            let appended = stored.exact.as_ref().and_then(|kept| Appended::new(data, kept));
            is_kept.set(appended.is_some());
            appended.map_or_else(|| backend::choose(data, progress), |it| Ok(backend::boxed(it)))
        })?;
        let Self { points, rare, rows, metric, isa, backend, .. } = &searcher;
        let data = IndexedRows { points, rows, metric, isa: *isa, forced: None };
        // Which category values are rare changes with the rows.
        let new = || KeptIndex::new(data, rows, backend).filter(|_| rare.is_none());
        let exact = if is_kept.get() { stored.exact } else { new() };
        searcher.stored = StoredIndex { exact, ..stored };
        Ok(searcher)
    }

    /// Creates a searcher like [`new`](Self::new), with the inverted index that was built for these
    /// sparse rows.
    pub fn with_postings(
        points: Points,
        metric: WeightedDistance,
        stored: &Postings,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        Self::with_backend(points, metric, Isa::current(), None, &|data| {
            let index = InvertedIndex::new(data, Some(stored));
            index.map_or_else(|| backend::choose(data, progress), |index| Ok(backend::boxed(index)))
        })
    }

    pub(crate) fn build(
        points: Points,
        metric: WeightedDistance,
        isa: Isa,
        forced: Option<Method>,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        Self::with_backend(points, metric, isa, forced, &|data| backend::choose(data, progress))
    }

    fn with_backend(
        points: Points,
        metric: WeightedDistance,
        isa: Isa,
        forced: Option<Method>,
        choose: &dyn Fn(IndexedRows) -> Result<Box<dyn Backend>>,
    ) -> Result<Self> {
        let count = row_count(&points)?;
        let rare = RareValues::find(&points);
        let searched = rare.as_ref().map_or(&points, |rare| &rare.rows);
        let duplicates = match metric.distance.input() {
            Input::Distances => Duplicates::default(),
            _ => Duplicates::find(searched),
        };
        let rows = Arc::from_iter((0..count).filter(|&row| duplicates.set_of(row) == row));
        let data = IndexedRows { points: searched, rows: &rows, metric: &metric, isa, forced };
        let backend = choose(data)?.into();
        let stored = StoredIndex::default();
        Ok(Self { points, metric, rare, duplicates, isa, rows, forced, backend, stored })
    }

    pub fn stored(&self) -> &StoredIndex {
        &self.stored
    }

    pub fn postings(&self) -> Option<&Postings> {
        self.backend.postings()
    }

    pub fn points(&self) -> &Points {
        &self.points
    }

    pub fn metric(&self) -> &WeightedDistance {
        &self.metric
    }

    /// Rows that are searched as one. They may differ in rare category values.
    pub fn duplicates(&self) -> &Duplicates {
        &self.duplicates
    }

    /// Whether duplicates may differ in this category.
    pub fn pools_values_of(&self, category: usize) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.pools(category))
    }

    pub fn backend_name(&self) -> &'static str {
        self.backend.name()
    }

    /// Calls `visit` once for each query, from any thread, with the query's position, its result
    /// and its item of `slots`, such as a place to write to. `selection` counts a set of duplicates
    /// as one row.
    pub fn search<S: Send>(
        &self,
        queries: &Points,
        selection: Selection,
        filter: Filter,
        slots: Vec<S>,
        visit: &(dyn Fn(usize, SearchResult, S) + Sync),
        progress: &dyn Monitor,
    ) -> Result<()> {
        if self.metric.distance.input() == Input::Distances
            && let Some(row) = queries.numbers.first_negative_row()
        {
            return Err(Error::NegativeDistance { row: row + 1 });
        }
        let complete = |query: usize, hits: &[Hit], slot: S| {
            let limit = match selection {
                Selection::Nearest(_) => {
                    hits.last().map_or(0.0, |last| last.distance * (1.0 + TIE))
                }
                Selection::Within(radius) => radius,
            };
            let same_rare_value = &self.rare_value_hits(queries, query, limit);
            visit(query, SearchResult { hits, same_rare_value, duplicates: &self.duplicates }, slot)
        };
        let pooled = self.rare.as_ref().map(|rare| rare.pool_queries(queries));
        let points = self.rare.as_ref().map_or(&self.points, |rare| &rare.rows);
        let Self { ref rows, ref metric, isa, forced, .. } = *self;
        let data = IndexedRows { points, rows, metric, isa, forced };
        let selection = match selection {
            Selection::Nearest(k) => Selection::Nearest(k.min(self.rows.len()).max(1)),
            within => within,
        };
        let searched = pooled.as_ref().unwrap_or(queries);
        let request = Request { data, queries: searched, selection, filter, progress };
        backend::run(&*self.backend, &request, slots, &complete)
    }

    /// Finds a query's [`SearchResult::same_rare_value`].
    fn rare_value_hits(&self, queries: &Points, query: usize, limit: f64) -> Vec<Hit> {
        let Some(rare) = &self.rare else { return Vec::new() };
        let mut rows = rare.rows_sharing(queries, query);
        rows.sort_by_key(|&row| self.duplicates.set_of(row));
        let mut distances = vec![0.0; rows.len()];
        let mut computer = DistanceComputer::new(&self.metric, self.isa, queries, &self.points);
        computer.distances(query, &rows, &mut distances);
        let hits = distances.into_iter().zip(rows).map(|(distance, row)| Hit { distance, row });
        hits.filter(|hit| hit.distance <= limit).collect()
    }
}

fn row_count(points: &Points) -> Result<u32> {
    u32::try_from(points.rows())
        .map_err(|_| Error::Shape(format!("a search holds at most {} rows", u32::MAX)))
}
