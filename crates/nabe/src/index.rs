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
    pub ids: Option<IdList<'a>>,
    #[doc(hidden)]
    pub fields: Vec<(String, FieldValues)>,
}

impl<'a, T: Element> Records<'a, T> {
    /// Vectors of `width` numbers, one after another. Without ids, theirs count on from the largest.
    pub fn new(vectors: &'a [T], width: usize) -> Self {
        Self { vectors, width, ids: None, fields: Vec::new() }
    }

    /// With an id for each vector.
    pub fn ids<K: Id>(self, ids: &'a [K]) -> Self {
        Self { ids: Some(K::list(ids)), ..self }
    }

    /// With a value of this field for each vector. A field that is not given is missing.
    pub fn field(mut self, name: impl Into<String>, values: impl Into<FieldValues>) -> Self {
        self.fields.push((name.into(), values.into()));
        self
    }
}

/// Each query's k nearest vectors in turn: nearest first, and between equals the oldest first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Found {
    /// The reference distances, whatever the recall. Where there are too few vectors, the rest are
    /// infinite.
    pub distances: Vec<f64>,
    /// One for each of `distances`, and −1 for an infinite one.
    pub ids: Vec<i64>,
}

/// What an [`Index`] holds under some ids.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Retrieved {
    /// One after another. A double holds each number exactly.
    pub vectors: Vec<f64>,
    /// Every field of the index, by name.
    pub fields: Vec<(String, FieldValues)>,
}

impl Index {
    /// An empty index whose searches are exact.
    pub fn new(metric: IndexMetric) -> Self {
        Self(VectorSet::new(State::new(metric)))
    }

    /// An empty index whose searches find this share of the true neighbours, above 0 and at most 1.
    pub fn with_recall(metric: IndexMetric, recall: f64) -> Result<Self> {
        check_recall(recall).map(|()| Self(VectorSet::new(State { recall, ..State::new(metric) })))
    }

    /// The same, for one that rounds its vectors to about a byte for each number. Its recall must be
    /// below 1, and its distances are to the rounded vectors.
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

    /// How vectors are compared.
    pub fn metric(&self) -> IndexMetric {
        self.0.state().metric
    }

    /// The recall that was stated.
    pub fn recall(&self) -> f64 {
        self.0.state().recall
    }

    /// Whether it was made by [`compact`](Self::compact).
    pub fn is_compact(&self) -> bool {
        self.0.state().is_compact
    }

    /// The share of the `k` true neighbours that held-out vectors found. It first calls
    /// [`build`](Self::build).
    pub fn measured_recall(&self, k: usize, progress: &dyn Progress) -> Result<f64> {
        self.build(progress).map(|()| self.0.state().measured_recall(k))
    }

    /// Does now the clustering and merging that would go on behind later searches.
    pub fn build(&self, progress: &dyn Progress) -> Result<()> {
        self.0.build(&progress)
    }

    /// Whether [`build`](Self::build) has nothing to do.
    pub fn is_built(&self) -> bool {
        self.0.state().is_built()
    }

    /// The numbers in a vector, once the first has been added.
    pub fn width(&self) -> Option<usize> {
        Some(self.0.state().width).filter(|&width| width > 0)
    }

    /// The number of vectors.
    pub fn len(&self) -> usize {
        self.0.state().len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The fields that any vector has been given.
    pub fn fields(&self) -> Vec<Field> {
        self.0.state().fields.clone()
    }

    /// All the ids, oldest first.
    pub fn ids(&self) -> Result<Ids> {
        self.0.read(|state| Ok(state.ids()))
    }

    /// Whether a vector has this id.
    pub fn contains(&self, id: impl Id) -> Result<bool> {
        self.0.read(|state| Ok(state.contains(&Id::list(&[id]))))
    }

    /// The vectors with these ids, and their fields.
    pub fn get<K: Id>(&self, ids: &[K]) -> Result<Retrieved> {
        let (vectors, fields) = self.0.read(|state| state.get(&K::list(ids)))?;
        Ok(Retrieved { vectors, fields })
    }

    /// Adds vectors of `width` numbers, one after another. Gives their ids, which count on from the
    /// largest so far.
    pub fn add<T: Element>(&self, vectors: &[T], width: usize) -> Result<Vec<i64>> {
        self.write(Records::new(vectors, width), false, &())
    }

    /// As [`add`](Self::add), with a new id for each vector.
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

    /// Adds vectors, each of which replaces any that has its id, with all that one's fields.
    pub fn upsert<T: Element>(&self, records: Records<T>) -> Result<()> {
        self.write(records, true, &()).map(drop)
    }

    /// Either write, with a way to cancel. Gives the ids, if it chose them.
    #[doc(hidden)]
    pub fn write<T: Element>(
        &self,
        records: Records<T>,
        replaces: bool,
        progress: &dyn Progress,
    ) -> Result<Vec<i64>> {
        let Records { vectors, width, ids, ref fields } = records;
        let batch = Batch { vectors: Elements::new(vectors)?, width, ids, fields, replaces };
        self.0.change(&progress, |state| state.insert(batch, &progress))
    }

    /// Fails if an id is unknown or repeated.
    pub fn remove<K: Id>(&self, ids: &[K]) -> Result<()> {
        self.0.change(&(), |state| state.remove(&K::list(ids)))
    }

    /// What `query` asks for, for each of `vectors`, which lie one after another.
    pub fn find<T: Element>(&self, vectors: &[T], query: &Query) -> Result<Matches> {
        self.find_cancellable(vectors, self.width().unwrap_or(vectors.len().max(1)), query, &())
    }

    /// The same, with the vectors' width checked, and a way to cancel.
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

    /// The `k` nearest vectors to each of `queries`, in an index with integer ids.
    pub fn search<T: Element>(&self, queries: &[T], k: usize) -> Result<Found> {
        Found::new(self.find(queries, &Query::nearest(k))?, k)
    }

    /// As [`search`](Self::search), among the vectors with these ids.
    pub fn search_among<T: Element>(&self, queries: &[T], k: usize, ids: &[i64]) -> Result<Found> {
        Found::new(self.find(queries, &Query::nearest(k).among(ids))?, k)
    }

    /// Saves it, after waiting for any other writer of that file. A save that fails or is killed
    /// leaves the earlier file.
    ///
    /// To the large file that it was last opened from or saved to, it adds only what has changed.
    /// After a [`remove`](Self::remove) it writes the file anew, so that the vector is gone from it.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_cancellable(path.as_ref(), true, &())
    }

    /// As [`save`](Self::save), but a removed vector is only marked. It stays in the file until that
    /// is next written anew.
    pub fn save_without_erasing(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_cancellable(path.as_ref(), false, &())
    }

    /// Either save. Once `progress` cancels, the file stays as it is.
    #[doc(hidden)]
    pub fn save_cancellable(
        &self,
        path: &Path,
        erase: bool,
        progress: &dyn Progress,
    ) -> Result<()> {
        self.0.save(&Lock::wait(path, &progress)?, (erase, Audience::Everyone), &progress)
    }

    /// Saves it to a file whose lock the caller holds, for no wider an audience than this.
    #[doc(hidden)]
    pub fn save_locked(&self, lock: &Lock, audience: Audience) -> Result<()> {
        self.0.save(lock, (true, audience), &())
    }

    /// Writes its file, with no trace of the vectors that were removed or replaced.
    pub fn write_to(&self, file: &mut dyn Write) -> Result<()> {
        self.0.write_to(file)
    }

    /// The bytes of that file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.0.to_bytes(&())
    }

    /// Opens a saved index. A large file is mapped, and each block is checked when it is first
    /// used. Such a file may be saved to, replaced or removed meanwhile. If it is overwritten, as by
    /// `cp`, every later call fails with [`Overwritten`](nabe_core::Error::Overwritten).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        VectorSet::read_from(Opened::from_path(path.as_ref())?).map(Self)
    }

    /// Reads what [`write_to`](Self::write_to) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        VectorSet::read_from(Opened::from_bytes(bytes)?).map(Self)
    }

    /// Reads all of the file that it was opened from, and fails if any part is damaged.
    pub fn verify(&self) -> Result<()> {
        self.0.verify()
    }

    /// The latest snapshot, for what the command and Python show of it.
    #[doc(hidden)]
    pub fn state(&self) -> std::sync::Arc<State> {
        self.0.state()
    }

    /// Notes the column of a table that its ids come from.
    #[doc(hidden)]
    pub fn set_id_column(&self, name: &str) -> Result<()> {
        self.0.change(&(), |state| {
            state.id_column = Some(name.into());
            Ok(())
        })
    }

    /// Notes how its vectors were drawn from a table's column, as JSON.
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

/// With each query's values filled up to `k`.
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
