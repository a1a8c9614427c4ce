//! The public index of vectors.

use std::io::Write;
use std::path::Path;

use nabe_core::error::IndexError;
use nabe_core::memory;
use nabe_core::store::Opened;
use nabe_core::writer::{Audience, Lock};
use nabe_search::approximate::check_recall;
use nabe_search::vectors::{Batch, Elements, IdList, State, VectorSet};
pub use nabe_search::vectors::{
    Element, Field, FieldKind, FieldValues, Filter, Id, Ids, IndexMetric, Matches, Query,
};

use crate::{Error, Progress, Result};

/// Vectors with ids and fields, searched exactly or at a stated recall.
///
/// It copies the vectors, and keeps them in the type in which they came. Any thread may call any
/// method. A search sees every write that has returned, and waits for none. An error changes
/// nothing. A clone is a cheap snapshot that later changes do not reach.
///
/// ```
/// use nabe::{Ids, Index, IndexMetric, Query, Records};
///
/// let index = Index::with_recall(IndexMetric::Euclidean, 0.95)?;
/// let vectors = [0.0_f32, 0.0, 3.0, 4.0, 9.0, 9.0];
/// index.upsert(Records::new(&vectors, 2).ids(&["a", "b", "c"]).field("year", [1999, 2024, 2025]))?;
/// let recent = r#"{"year": {"$gte": 2020}}"#.parse()?;
/// let found = index.find(&[0.0_f32, 0.0], &Query::nearest(1).filter(&recent))?;
/// assert_eq!((found.ids, found.distances), (Ids::Strings(vec!["b".into()]), vec![5.0]));
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Clone)]
pub struct Index(VectorSet);

/// Vectors that are to be written to an [`Index`], with any ids and fields.
pub struct Records<'a, T> {
    vectors: &'a [T],
    width: usize,
    #[doc(hidden)]
    pub bits: Option<usize>,
    #[doc(hidden)]
    pub ids: Option<IdList<'a>>,
    #[doc(hidden)]
    pub fields: Vec<(String, FieldValues)>,
}

impl<'a, T: Element> Records<'a, T> {
    /// Creates records from vectors of `width` numbers, stored one after another. Unless ids are
    /// set, they count on from the index's largest id.
    pub fn new(vectors: &'a [T], width: usize) -> Self {
        Self { vectors, width, bits: None, ids: None, fields: Vec::new() }
    }

    /// Sets the id of each vector.
    pub fn ids<K: Id>(self, ids: &'a [K]) -> Self {
        Self { ids: Some(K::list(ids)), ..self }
    }

    /// Sets the value of this field for each vector. A field that is not given is missing.
    pub fn field(mut self, name: impl Into<String>, values: impl Into<FieldValues>) -> Self {
        self.fields.push((name.into(), values.into()));
        self
    }
}

/// The k nearest vectors of each query in turn, nearest first. Ties go to the oldest vector.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Found {
    /// The distances, computed by the reference formula whatever the recall. If there are fewer
    /// than k vectors, the rest are infinite.
    pub distances: Vec<f64>,
    /// The id for each of `distances`, or −1 where the distance is infinite.
    pub ids: Vec<i64>,
}

/// The vectors and fields that an [`Index`] holds for some ids.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Retrieved {
    /// The vectors, stored one after another. An `f64` holds each number exactly.
    pub vectors: Vec<f64>,
    /// The name and values of every field of the index.
    pub fields: Vec<(String, FieldValues)>,
}

impl Index {
    /// Creates an empty index whose searches are exact.
    pub fn new(metric: IndexMetric) -> Self {
        Self(VectorSet::new(State::new(metric)))
    }

    /// Creates an empty index whose searches find this fraction of the true neighbours, above 0 and
    /// at most 1.
    pub fn with_recall(metric: IndexMetric, recall: f64) -> Result<Self> {
        check_recall(recall).map(|()| Self(VectorSet::new(State { recall, ..State::new(metric) })))
    }

    /// Creates an empty index that quantises its vectors to about one byte per number. Its recall
    /// must be below 1, and its distances are to the quantised vectors.
    pub fn compact(metric: IndexMetric, recall: f64) -> Result<Self> {
        check_recall(recall)?;
        if metric == IndexMetric::Hamming {
            return Err(Error::Setting(
                "packed bits are as small as they can be, so they are never compact".into(),
            ));
        }
        let state = State { recall, is_compact: true, ..State::new(metric) };
        (recall < 1.0)
            .then(|| Self(VectorSet::new(state)))
            .ok_or(Error::Index(IndexError::CompactIsInexact))
    }

    /// Returns the metric by which vectors are compared.
    pub fn metric(&self) -> IndexMetric {
        self.0.state().metric
    }

    /// Returns the recall that the index was created with.
    pub fn recall(&self) -> f64 {
        self.0.state().recall
    }

    /// Returns whether the index was created by [`compact`](Self::compact).
    pub fn is_compact(&self) -> bool {
        self.0.state().is_compact
    }

    /// Measures the fraction of the `k` true neighbours that held-out vectors find. It first
    /// finishes any clustering and merging.
    pub fn measured_recall(&self, k: usize, progress: &dyn Progress) -> Result<f64> {
        self.0.build_lists(&progress).map(|()| self.0.state().measured_recall(k))
    }

    /// Runs now the clustering, merging and building of graphs that would otherwise run in the
    /// background of later searches.
    pub fn build(&self, progress: &dyn Progress) -> Result<()> {
        self.0.build(&progress)
    }

    /// Returns whether [`build`](Self::build) has nothing to do.
    pub fn is_built(&self) -> bool {
        self.0.state().is_built()
    }

    /// Returns the vectors' dimension, or `None` before the first is added.
    pub fn width(&self) -> Option<usize> {
        Some(self.0.state().width).filter(|&width| width > 0)
    }

    /// Returns the number of vectors.
    pub fn len(&self) -> usize {
        self.0.state().len()
    }

    /// Returns whether the index holds no vectors.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the fields that any vector has been given.
    pub fn fields(&self) -> Vec<Field> {
        self.0.state().fields.clone()
    }

    /// Returns all the ids, oldest first.
    pub fn ids(&self) -> Result<Ids> {
        self.0.read(|state| Ok(state.ids()))
    }

    /// Returns whether a vector has this id.
    pub fn contains(&self, id: impl Id) -> Result<bool> {
        self.0.read(|state| Ok(state.contains(&Id::list(&[id]))))
    }

    /// Returns the vectors with these ids, and their fields.
    pub fn get<K: Id>(&self, ids: &[K]) -> Result<Retrieved> {
        let (vectors, fields) = self.0.read(|state| state.get(&K::list(ids)))?;
        Ok(Retrieved { vectors, fields })
    }

    /// Adds vectors of `width` numbers, one after another. Returns their ids, which count on from
    /// the largest so far.
    pub fn add<T: Element>(&self, vectors: &[T], width: usize) -> Result<Vec<i64>> {
        self.write(Records::new(vectors, width), false, &())
    }

    /// Adds vectors like [`add`](Self::add), under the given ids, which must be new.
    pub fn add_with_ids<T: Element, K: Id>(
        &self,
        vectors: &[T],
        width: usize,
        ids: &[K],
    ) -> Result<()> {
        self.insert(Records::new(vectors, width).ids(ids))
    }

    /// Adds vectors, and fails if one of their ids is there already.
    pub fn insert<T: Element>(&self, records: Records<T>) -> Result<()> {
        self.write(records, false, &()).map(drop)
    }

    /// Adds vectors. Each replaces any stored vector with the same id, along with all of its
    /// fields.
    pub fn upsert<T: Element>(&self, records: Records<T>) -> Result<()> {
        self.write(records, true, &()).map(drop)
    }

    /// Upserts if `replaces` is true and otherwise inserts, with cancellation through `progress`.
    /// Returns the ids if the index chose them.
    #[doc(hidden)]
    pub fn write<T: Element>(
        &self,
        records: Records<T>,
        replaces: bool,
        progress: &dyn Progress,
    ) -> Result<Vec<i64>> {
        let Records { vectors, width, bits, ids, ref fields } = records;
        let batch = Batch { vectors: Elements::new(vectors)?, width, bits, ids, fields, replaces };
        self.0.change(&progress, |state| state.insert(batch, &progress))
    }

    /// Removes the vectors with these ids. Fails if an id is unknown or repeated.
    pub fn remove<K: Id>(&self, ids: &[K]) -> Result<()> {
        self.0.change(&(), |state| state.remove(&K::list(ids)))
    }

    /// Runs `query` for each of `vectors`, which are stored one after another.
    pub fn find<T: Element>(&self, vectors: &[T], query: &Query) -> Result<Matches> {
        self.find_cancellable(vectors, self.width().unwrap_or(vectors.len().max(1)), query, &())
    }

    /// Runs [`find`](Self::find) with a check of the vectors' width and cancellation through
    /// `progress`.
    #[doc(hidden)]
    pub fn find_cancellable<T: Element>(
        &self,
        vectors: &[T],
        width: usize,
        query: &Query,
        progress: &dyn Progress,
    ) -> Result<Matches> {
        // Narrow ones are copied again in single precision.
        memory::require_per_row("a copy of", vectors.len() / width.max(1), 5 * width)?;
        self.0.search((&Elements::new(vectors)?, width), query, &progress)
    }

    /// Finds the `k` nearest vectors to each of `queries`, in an index with integer ids.
    pub fn search<T: Element>(&self, queries: &[T], k: usize) -> Result<Found> {
        Found::new(self.find(queries, &Query::nearest(k))?, k)
    }

    /// Runs [`search`](Self::search) among the vectors with these ids.
    pub fn search_among<T: Element>(&self, queries: &[T], k: usize, ids: &[i64]) -> Result<Found> {
        Found::new(self.find(queries, &Query::nearest(k).among(ids))?, k)
    }

    /// Saves the index, after waiting for any other writer of that file. A save that fails or is
    /// killed leaves the earlier file.
    ///
    /// To the large file that it was last opened from or saved to, it adds only what has changed.
    /// After a [`remove`](Self::remove) it writes the file anew, so that the vector is gone from it.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_cancellable(path.as_ref(), true, &())
    }

    /// Saves like [`save`](Self::save), but only marks removed vectors. They stay in the file until
    /// it is next rewritten.
    pub fn save_without_erasing(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_cancellable(path.as_ref(), false, &())
    }

    /// Saves the index, erasing removed vectors if `erase` is true. If `progress` cancels, the file
    /// is unchanged.
    #[doc(hidden)]
    pub fn save_cancellable(
        &self,
        path: &Path,
        erase: bool,
        progress: &dyn Progress,
    ) -> Result<()> {
        self.0.save(&Lock::wait(path, &progress)?, (erase, Audience::Everyone), &progress)
    }

    /// Saves the index to a file whose lock the caller holds. The file is readable by `audience` at
    /// most.
    #[doc(hidden)]
    pub fn save_locked(&self, lock: &Lock, audience: Audience) -> Result<()> {
        self.0.save(lock, (true, audience), &())
    }

    /// Writes the index file, with no trace of the vectors that were removed or replaced.
    pub fn write_to(&self, file: &mut dyn Write) -> Result<()> {
        self.0.write_to(file)
    }

    /// Returns the bytes that [`write_to`](Self::write_to) writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.to_bytes_cancellable(&())
    }

    /// Runs [`to_bytes`](Self::to_bytes) with cancellation through `progress`.
    #[doc(hidden)]
    pub fn to_bytes_cancellable(&self, progress: &dyn Progress) -> Result<Vec<u8>> {
        self.0.to_bytes(&progress)
    }

    /// Opens a saved index. A large file is mapped, and each block is checked when it is first
    /// used. Such a file may be saved to, replaced or removed meanwhile. If it is overwritten, as
    /// by `cp`, every later call fails with [`Overwritten`](nabe_core::Error::Overwritten).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        VectorSet::read_from(Opened::from_path(path.as_ref())?).map(Self)
    }

    /// Reads what [`write_to`](Self::write_to) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        VectorSet::read_from(Opened::from_bytes(bytes)?).map(Self)
    }

    /// Reads all of the file that the index was opened from, and fails if any part is damaged.
    pub fn verify(&self) -> Result<()> {
        self.0.verify()
    }

    /// Returns the latest snapshot, from which the command and Python describe the index.
    #[doc(hidden)]
    pub fn state(&self) -> std::sync::Arc<State> {
        self.0.state()
    }

    /// Records the name of the table column that the ids come from.
    #[doc(hidden)]
    pub fn set_id_column(&self, name: &str) -> Result<()> {
        self.0.change(&(), |state| {
            state.id_column = Some(name.into());
            Ok(())
        })
    }

    /// Records, as JSON, how the vectors were derived from a table's column.
    #[doc(hidden)]
    pub fn set_source(&self, source: String) -> Result<()> {
        self.0.change(&(), |state| {
            state.source = Some(source);
            Ok(())
        })
    }
}

impl Found {
    fn new(Matches { distances, ids, starts, .. }: Matches, k: usize) -> Result<Self> {
        let Ids::Integers(ids) = ids else {
            return Err(Error::Setting("this index has string ids, so search it with find".into()));
        };
        Ok(Self {
            distances: padded(distances, &starts, k, f64::INFINITY)?,
            ids: padded(ids, &starts, k, -1)?,
        })
    }
}

/// Pads each query's values to length `k` with `filler`.
#[doc(hidden)]
pub fn padded<T: Clone>(values: Vec<T>, starts: &[usize], k: usize, filler: T) -> Result<Vec<T>> {
    let queries = starts.len() - 1;
    if queries.checked_mul(k) == Some(values.len()) {
        return Ok(values);
    }
    memory::require(queries as f64 * k as f64 * size_of::<T>() as f64, || {
        (format!("listing {k} neighbours of each query"), "ask for a smaller k".into())
    })?;
    let mut all = Vec::with_capacity(queries * k);
    for (query, span) in (1..).zip(starts.windows(2)) {
        all.extend_from_slice(&values[span[0]..span[1]]);
        all.resize(query * k, filler.clone());
    }
    Ok(all)
}

impl std::fmt::Debug for Index {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Index({} vectors, {}, recall {})", self.len(), self.metric(), self.recall())
    }
}
