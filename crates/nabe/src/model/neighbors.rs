//! Listing a query's nearest training rows.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use nabe_core::features::Points;
use nabe_core::memory;
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::table::Table;
use nabe_models::data::Examples;
use nabe_models::explanation::Answer;
use nabe_models::families::Fitted;
use nabe_models::families::knn::{Knn, KnnSpec, with_distance};
use nabe_models::family::TrainingInfo;
use nabe_search::{Hit, SearchResult, Selection};

use super::Model;
use super::radius::check_radius;
use crate::{Error, Progress, Result};

/// Each query's neighbours, nearest first. Ties are in training order.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Neighbors {
    /// Query `q` has the entries from `starts[q]` up to `starts[q + 1]`.
    pub starts: Vec<usize>,
    /// The neighbours' positions among all the rows that training read, from 0.
    pub rows: Vec<usize>,
    /// The distance to each of `rows`.
    pub distances: Vec<f64>,
}

impl Neighbors {
    /// The answer to no queries.
    pub(crate) fn none() -> Self {
        Self { starts: vec![0], ..Self::default() }
    }

    /// Returns the number of queries.
    pub fn queries(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// Iterates over each query's rows and their distances.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[usize], &[f64])> {
        let of_query =
            |ends: &[usize]| (&self.rows[ends[0]..ends[1]], &self.distances[ends[0]..ends[1]]);
        self.starts.windows(2).map(of_query)
    }
}

impl Model {
    /// Returns the k-NN that lists neighbours. For an ensemble it is the k-NN member with the
    /// largest weight.
    pub(crate) fn knn(&self) -> Result<&Knn> {
        if let Some(knn) = self.estimator(&())?.knn().or(self.plain_knn.get()) {
            return Ok(knn);
        }
        if self.k().is_none() {
            let reason = "it keeps no rows to search; train a knn model";
            return Err(Error::unsupported(self.spec(), "list neighbours", reason));
        }
        let training =
            TrainingInfo { prebuilt: &[], ..self.state.training_info(&self.layout, None) };
        let knn = Knn::new(&with_distance(KnnSpec::default(), &self.layout), &[], training, &())?;
        Ok(self.plain_knn.get_or_init(|| knn))
    }

    /// Returns the number of neighbours that vote, or how many to list if no k-NN votes. Returns
    /// `None` if the model cannot list neighbours.
    pub fn k(&self) -> Option<usize> {
        const LISTED: usize = 5;
        let stated = |member: &Fitted| match member {
            Fitted::Knn(spec, _) => Some(spec.k.unwrap_or(1)),
            _ => None,
        };
        let voting = self.state.learned.members().into_iter().find_map(stated);
        let is_listing =
            |it: &&Fitted| it.params().properties().keeps_rows && !matches!(it, Fitted::Bayes(..));
        let lists = self.state.learned.members().iter().any(is_listing);
        // Weights can make k larger than the number of rows.
        let rows = |k: usize| match &self.state.rows {
            Some(rows) if k > rows.rows() => k.div_ceil(rows.k_step()),
            _ => k,
        };
        voting.map(rows).or(lists.then(|| LISTED.min(self.kept_count())))
    }

    pub(super) fn query_points(&self, table: Option<&Table>) -> Result<Points> {
        let neighbor_index = &self.knn()?.neighbor_index;
        let points = match table {
            Some(table) => self.encode(table)?,
            None => {
                self.state.check_lent_rows(true).map(|()| neighbor_index.rows.points.clone())?
            }
        };
        neighbor_index.preprocessor.require_memory(&points, points.numbers.has_missing())?;
        Ok(neighbor_index.preprocessor.apply(&points))
    }

    /// Finds the `k` nearest training rows of each row. With no table, the queries are the training
    /// rows, and each is among its own neighbours. Progress advances by rows.
    pub fn neighbors<'a>(
        &self,
        table: impl Into<Option<&'a Table>>,
        k: usize,
        progress: &dyn Progress,
    ) -> Result<Neighbors> {
        self.estimator(&progress)?;
        self.guarded(|| self.nearest(table.into(), k, &progress))
    }

    fn nearest(
        &self,
        table: Option<&Table>,
        k: usize,
        progress: &dyn Monitor,
    ) -> Result<Neighbors> {
        let neighbor_index = &self.knn()?.neighbor_index;
        if k == 0 {
            return Err(Error::Setting("k is 1 or more, not 0".into()));
        }
        if k > neighbor_index.rows.rows() {
            return Err(Error::TooFewRows { k, rows: neighbor_index.rows.rows() });
        }
        let queries = self.query_points(table)?;
        // A query's slot and its start take the room of three more neighbours.
        require_memory(queries.rows() as f64 * (k + 3) as f64, "a smaller k")?;
        let (mut rows, mut distances) =
            (vec![0; queries.rows() * k], vec![0.0; queries.rows() * k]);
        // Where no row was left out, looking each one up would only miss the cache.
        let origins = Some(&neighbor_index.rows.origins)
            .filter(|origins| origins.last() != Some(&(origins.len() - 1)));
        let write = |_, found: SearchResult, (rows, distances): (&mut [usize], &mut [f64])| {
            for ((hit, row), distance) in found.rows(k).iter().zip(rows).zip(distances) {
                *row = origins.map_or(hit.row as usize, |origins| origins[hit.row as usize]);
                *distance = hit.distance;
            }
        };
        let slots = rows.chunks_exact_mut(k).zip(distances.chunks_exact_mut(k)).collect();
        let index = &neighbor_index.index;
        index.search(&queries, Selection::Nearest(k), None, slots, &write, progress)?;
        let starts = (0..=queries.rows()).map(|query| query * k).collect();
        Ok(Neighbors { starts, rows, distances })
    }

    /// Finds all training rows within `radius` of each query, taking queries as
    /// [`neighbors`](Self::neighbors) does.
    pub fn neighbors_within<'a>(
        &self,
        table: impl Into<Option<&'a Table>>,
        radius: f64,
        progress: &dyn Progress,
    ) -> Result<Neighbors> {
        check_radius(radius)?;
        self.guarded(|| self.within(table.into(), radius, progress))
    }

    fn within(
        &self,
        table: Option<&Table>,
        radius: f64,
        progress: &dyn Progress,
    ) -> Result<Neighbors> {
        self.estimator(&progress)?;
        let neighbor_index = &self.knn()?.neighbor_index;
        let queries = self.query_points(table)?;
        self.require_room_within(&queries, radius, &progress)?;
        let mut lists = vec![Vec::new(); queries.rows()];
        // A sample may miss the crowded rows, so memory is checked each time the result doubles.
        let (listed, failure) = (AtomicUsize::new(0), OnceLock::new());
        let keep = |_, found: SearchResult, list: &mut Vec<Hit>| {
            if failure.get().is_some() {
                return;
            }
            *list = found.rows(usize::MAX).into_owned();
            let before = listed.fetch_add(list.len(), Ordering::Relaxed);
            if (before + list.len()).leading_zeros() < before.leading_zeros()
                && let Err(error) =
                    require_memory(4.0 * (before + list.len()) as f64, "a smaller radius")
            {
                failure.get_or_init(|| error);
            }
        };
        let (within, slots) = (Selection::Within(radius), lists.iter_mut().collect());
        neighbor_index.index.search(&queries, within, None, slots, &keep, &progress)?;
        if let Some(error) = failure.into_inner() {
            return Err(error);
        }
        let mut found = Neighbors::none();
        found.rows.reserve_exact(listed.into_inner());
        found.distances.reserve_exact(found.rows.capacity());
        for list in lists {
            found.rows.extend(list.iter().map(|hit| neighbor_index.rows.origins[hit.row as usize]));
            found.distances.extend(list.iter().map(|hit| hit.distance));
            found.starts.push(found.rows.len());
        }
        Ok(found)
    }

    /// Counts a sample's neighbours, so that a huge answer is refused before any is listed.
    fn require_room_within(
        &self,
        queries: &Points,
        radius: f64,
        progress: &dyn Monitor,
    ) -> Result<()> {
        const SAMPLE: usize = 64;
        let most = queries.rows() as f64 * self.kept_count() as f64;
        if queries.rows() < 16 * SAMPLE || most < 1e8 {
            return Ok(());
        }
        let sample =
            queries.select(&Vec::from_iter((0..SAMPLE).map(|at| at * queries.rows() / SAMPLE)));
        let found: usize =
            self.count_points_within(&sample, radius, &CancelOnly(progress))?.iter().sum();
        // Each neighbour is held twice while the lists are joined.
        let held = 2.0 * found as f64 * queries.rows() as f64 / SAMPLE as f64;
        require_memory(held, "a smaller radius")
    }

    /// Returns the stored training rows, numbered as in [`Neighbors::rows`].
    pub fn kept_rows(&self) -> &[usize] {
        self.checked_rows().map_or(&[], |rows| &rows.origins)
    }

    /// Returns the number of stored training rows.
    pub fn kept_count(&self) -> usize {
        self.state.rows.as_ref().map_or(0, |rows| rows.origins.len())
    }

    /// Returns one more than the last of [`kept_rows`](Self::kept_rows), without reading the
    /// others.
    #[doc(hidden)]
    pub fn kept_end(&self) -> Result<usize> {
        let last = self.kept_count().saturating_sub(1)..self.kept_count();
        let last = self.state.rows.as_ref().and_then(|rows| rows.origins.part(last).first());
        self.intact(Ok(last.map_or(0, |last| last.saturating_add(1))))
    }

    /// Returns the stored rows, or `None` if the file is damaged.
    fn checked_rows(&self) -> Option<&Examples> {
        let is_checked = || self.file.is_none() || self.is_built() || self.estimator(&()).is_ok();
        self.state.rows.as_ref().filter(|_| is_checked())
    }

    /// Returns the class or regression value of one of [`Neighbors::rows`].
    pub fn row_label(&self, row: usize) -> Option<Answer> {
        let rows = self.checked_rows().filter(|_| !self.state.roles.unlabelled)?;
        Some(Answer::new(rows.targets[rows.origins.binary_search(&row).ok()?], self.classes()))
    }

    /// Returns whether the model stores its rows' names, which it does only if
    /// [`Roles::id`](nabe_models::data::Roles::id) was set in training.
    pub fn has_row_names(&self) -> bool {
        self.state.names.len() > 0
    }

    /// Returns the name of one of [`Neighbors::rows`], if the model [has
    /// names](Self::has_row_names).
    pub fn row_name(&self, row: usize) -> Option<&str> {
        self.checked_rows().and(self.state.names.get(row)).filter(|name| !name.is_empty())
    }
}

fn require_memory(neighbors: f64, remedy: &str) -> Result<()> {
    memory::require(neighbors * size_of::<Hit>() as f64, || {
        let fix = format!("ask for {remedy}, or fewer rows at once");
        ("listing these neighbours".into(), fix.into())
    })
}
