//! The public index of vectors.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use nabe_core::memory;
use nabe_core::store::{Contents, Opened, Source, watching};
use nabe_core::writer::{Audience, Lock};
use nabe_search::approximate::check_recall;
use nabe_search::vectors::VectorSet;

use crate::{Progress, Result};
pub use nabe_search::vectors::{Element, IndexMetric};

/// Vectors with 64-bit ids, searched exactly or at a stated recall.
///
/// It copies the vectors, and keeps them at the width in which they came. New ones are indexed at
/// the next search or save. Any number of threads may search at once, and a clone is a cheap
/// snapshot that later changes do not reach.
///
/// ```
/// use nabe::{Index, IndexMetric};
///
/// let mut index = Index::with_recall(IndexMetric::Euclidean, 0.95)?;
/// index.add_with_ids(&[0.0_f32, 0.0, 3.0, 4.0, 9.0, 9.0], 2, &[10, 20, 30])?;
/// index.remove(&[10])?;
/// let found = index.search(&[3.0_f32, 3.0], 2)?;
/// assert_eq!((found.ids, found.distances[0]), (vec![20, 30], 1.0));
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Clone)]
pub struct Index {
    set: VectorSet,
    /// The mapped file that it was opened from.
    source: Option<Arc<Source>>,
    /// Who may read the file that it was opened from.
    audience: Audience,
}

/// Each query's k nearest vectors in turn: nearest first, and between equals the oldest first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Found {
    /// The reference distances, whatever the recall.
    pub distances: Vec<f64>,
    /// One for each of `distances`.
    pub ids: Vec<i64>,
}

impl Index {
    /// An empty index whose searches are exact.
    pub fn new(metric: IndexMetric) -> Self {
        let set =
            VectorSet { metric, recall: 1.0, width: 0, next_id: Some(0), segments: Vec::new() };
        Self { set, source: None, audience: Audience::Everyone }
    }

    /// An empty index whose searches find this share of the true neighbours, above 0 and at most 1.
    pub fn with_recall(metric: IndexMetric, recall: f64) -> Result<Self> {
        let mut index = Self::new(metric);
        index.set.recall = check_recall(recall).map(|()| recall)?;
        Ok(index)
    }

    /// How vectors are compared.
    pub fn metric(&self) -> IndexMetric {
        self.set.metric
    }

    /// The recall that was stated.
    pub fn recall(&self) -> f64 {
        self.set.recall
    }

    /// The share of the `k` true neighbours that held-out vectors found. It indexes any new ones.
    pub fn measured_recall(&self, k: usize, progress: &dyn Progress) -> Result<f64> {
        guarded(&self.source, || self.set.build(k, &progress))
    }

    /// Whether every vector is indexed, so that the next search has nothing to build.
    pub fn is_built(&self) -> bool {
        self.set.segments.iter().all(|segment| segment.is_built())
    }

    /// The numbers in a vector, once the first has been added.
    pub fn width(&self) -> Option<usize> {
        Some(self.set.width).filter(|&width| width > 0)
    }

    /// The number of vectors.
    pub fn len(&self) -> usize {
        self.set.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a vector has this id.
    pub fn contains(&self, id: i64) -> Result<bool> {
        guarded(&self.source, || Ok(self.set.find(id).is_some()))
    }

    /// Adds vectors of `width` numbers, one after another. Gives their ids, which count on from the
    /// largest so far. An error changes nothing.
    pub fn add<T: Element>(&mut self, vectors: &[T], width: usize) -> Result<Vec<i64>> {
        guarded(&self.source, || self.set.add(vectors, width, None))
    }

    /// As [`add`](Self::add), with a new id for each vector.
    pub fn add_with_ids<T: Element>(
        &mut self,
        vectors: &[T],
        width: usize,
        ids: &[i64],
    ) -> Result<()> {
        guarded(&self.source, || self.set.add(vectors, width, Some(ids)).map(drop))
    }

    /// Fails, and changes nothing, if an id is unknown or repeated.
    pub fn remove(&mut self, ids: &[i64]) -> Result<()> {
        guarded(&self.source, || self.set.remove(ids))
    }

    /// Frees the removed vectors, and leaves those that were added with them to be indexed again.
    /// A save does this on a clone, so calling it first saves doing so at every save.
    pub fn compact(&mut self) -> Result<()> {
        guarded(&self.source, || self.set.compact())
    }

    /// The `k` nearest vectors to each of `queries`, which lie one after another.
    pub fn search<T: Element>(&self, queries: &[T], k: usize) -> Result<Found> {
        self.search_cancellable(queries, self.set.width.max(1), k, None, &())
    }

    /// As [`search`](Self::search), among the vectors with these ids.
    pub fn search_among<T: Element>(&self, queries: &[T], k: usize, ids: &[i64]) -> Result<Found> {
        self.search_cancellable(queries, self.set.width.max(1), k, Some(ids), &())
    }

    /// Either search, with the queries' width checked, and a way to cancel.
    #[doc(hidden)]
    pub fn search_cancellable<T: Element>(
        &self,
        queries: &[T],
        width: usize,
        k: usize,
        among: Option<&[i64]>,
        progress: &dyn Progress,
    ) -> Result<Found> {
        self.set.check_rows(queries, width)?;
        // A copy of them, and for narrow ones another in single precision.
        let widened = if size_of::<T>() < 4 { 4 * queries.len() } else { 0 };
        memory::require((size_of_val(queries) + widened) as f64, || {
            ("a copy of the queries".into(), "search for fewer at once".into())
        })?;
        let search = || self.set.search(&T::wrap(queries.to_vec().into()), k, among, &progress);
        guarded(&self.source, search).map(|(distances, ids)| Found { distances, ids })
    }

    /// Writes a temporary file beside `path` and renames it, so that an existing file is replaced
    /// atomically. It first waits for any other writer of that file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_cancellable(path.as_ref(), &())
    }

    /// As [`save`](Self::save). Once `progress` cancels, the file stays as it is.
    #[doc(hidden)]
    pub fn save_cancellable(&self, path: &Path, progress: &dyn Progress) -> Result<()> {
        let contents = self.contents(progress)?;
        let write = |file: &mut dyn Write| guarded(&self.source, || contents.write(file));
        Lock::save(path, self.audience, &progress, write)
    }

    /// Writes its file, with every vector indexed and no trace of those that were removed.
    pub fn write_to(&self, file: &mut dyn Write) -> Result<()> {
        guarded(&self.source, || self.contents(&())?.write(file))
    }

    /// The bytes of its file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        guarded(&self.source, || self.contents(&())?.to_bytes())
    }

    fn contents(&self, progress: &dyn Progress) -> Result<Contents> {
        let mut index = self.clone();
        index.compact()?;
        index.measured_recall(1, progress)?;
        let header = serde_json::json!({
            "metric": self.metric().to_string(),
            "recall": self.recall(),
            "width": self.width(),
            "vectors": self.len(),
        });
        index.set.contents(header.to_string())
    }

    /// Opens a saved index. A large file is mapped, and each block is checked when it is first
    /// used. Such a file may be replaced or removed meanwhile. If it is overwritten, as by `cp`,
    /// every later call fails with [`Overwritten`](nabe_core::Error::Overwritten).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_file(Opened::from_path(path.as_ref())?)
    }

    /// Reads what [`write_to`](Self::write_to) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_file(Opened::from_bytes(bytes)?)
    }

    fn from_file(file: Opened) -> Result<Self> {
        let set = guarded(&file.source, || VectorSet::read_from(&file))?;
        Ok(Self { set, source: file.source, audience: file.audience })
    }
}

/// Withholds what `work` gives if the file that it read from is damaged or was overwritten.
fn guarded<T>(source: &Option<Arc<Source>>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    watching(source.as_deref(), || {
        let answer = work();
        source.iter().try_for_each(|source| source.check_blocks()).and(answer)
    })
}

impl std::fmt::Debug for Index {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Index({} vectors, {}, recall {})", self.len(), self.metric(), self.recall())
    }
}
