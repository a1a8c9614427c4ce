//! Vectors that were added together, with their ids and their own inverted file.

use std::sync::Arc;

use foldhash::HashMap;
use nabe_core::features::Points;
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::parallel::BuiltOnce;
use nabe_core::{Result, memory};
use nabe_kernels::{Buffer, ForkSafeOnce};
use rayon::prelude::*;

use super::Elements;
use crate::Hit;
use crate::approximate::{Corpus, Ivf, Space, Task, keep_nearest};

/// Fewer rows than this are each measured, with no index.
const MIN_INDEXED_ROWS: usize = 256;
/// Measuring a row costs about as much as scanning the codes of this many.
const MEASURE_COST: usize = 64;
/// The k at which a recall is confirmed by a whole search.
const USUAL_K: usize = 10;

/// An id, a copy that is being made of it, and its place in a hash table that has just doubled.
pub(super) const ID_BYTES: usize = 56;

/// Clones share everything until they change.
#[derive(Clone)]
pub struct Segment {
    pub elements: Elements,
    pub ids: Buffer<i64>,
    pub has_ascending_ids: bool,
    pub removed: RowSet,
    /// Built at the first search. The segment then takes no more rows.
    pub ivf: Arc<BuiltOnce<Ivf>>,
    /// Each id's last row, made at the first lookup unless the ids ascend.
    pub positions: Arc<ForkSafeOnce<HashMap<i64, u32>>>,
}

/// A bit for each row.
#[derive(Clone, Default)]
pub struct RowSet {
    words: Arc<Vec<u64>>,
    count: usize,
}

impl RowSet {
    pub fn from_words(words: &Buffer<u64>) -> Self {
        let count = words.iter().map(|word| word.count_ones() as usize).sum();
        Self { words: words.to_vec().into(), count }
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    pub fn contains(&self, row: u32) -> bool {
        self.words.get(row as usize / 64).is_some_and(|word| word >> (row % 64) & 1 == 1)
    }

    pub fn insert(&mut self, row: u32) {
        self.count += usize::from(!self.contains(row));
        let (words, at) = (Arc::make_mut(&mut self.words), row as usize / 64);
        words.resize(words.len().max(at + 1), 0);
        words[at] |= 1 << (row % 64);
    }

    pub fn len(&self) -> usize {
        self.count
    }

    fn iter(&self) -> impl Iterator<Item = u32> {
        let used = (0..).zip(self.words.iter()).filter(|(_, word)| **word != 0);
        used.flat_map(|(at, _)| 64 * at..=64 * at + 63).filter(|&row| self.contains(row))
    }
}

impl Segment {
    pub fn new(elements: Elements, ids: Buffer<i64>) -> Self {
        let (has_ascending_ids, (removed, ivf, positions)) =
            (ids.is_sorted_by(|a, b| a < b), Default::default());
        Self { elements, ids, has_ascending_ids, removed, ivf, positions }
    }

    /// With those that are removed.
    pub fn rows(&self) -> usize {
        self.ids.len()
    }

    pub fn len(&self) -> usize {
        self.rows() - self.removed.len()
    }

    /// The row of an id, unless it is removed.
    pub fn find(&self, id: i64) -> Option<u32> {
        let row = match self.has_ascending_ids {
            true => self.ids.binary_search(&id).ok()? as u32,
            false => *self
                .positions
                .get_or_init(|| self.ids.iter().copied().zip(0..).collect())
                .get(&id)?,
        };
        (!self.removed.contains(row)).then_some(row)
    }

    /// Takes the ids of rows that were just appended to its elements.
    pub fn push_ids(&mut self, ids: &[i64]) {
        self.has_ascending_ids &= self.ids.last().into_iter().chain(ids).is_sorted_by(|a, b| a < b);
        if let Some(positions) = Arc::make_mut(&mut self.positions).get_mut() {
            positions.extend(ids.iter().copied().zip(self.ids.len() as u32..));
        }
        self.ids.extend_from_slice(ids);
        self.ivf = Arc::default();
    }

    /// The bytes of a row and its id, with room to look that up.
    pub fn row_bytes(&self) -> usize {
        self.elements.bytes() / self.rows() + ID_BYTES
    }

    /// Drops the removed rows for good.
    pub fn compact(&mut self, width: usize) {
        if self.removed.len() > 0 {
            let kept =
                Vec::from_iter((0..self.rows()).filter(|&row| !self.removed.contains(row as u32)));
            *self = Self::new(
                self.elements.select(&kept, width),
                kept.iter().map(|&row| self.ids[row]).collect(),
            );
        }
    }

    pub fn is_valid(&self, width: usize) -> bool {
        let stride = nabe_kernels::quantized::stride(width);
        (1..=u32::MAX as usize).contains(&self.rows())
            && self.rows().checked_mul(width) == Some(self.elements.len())
            && self.removed.words().len() <= self.rows().div_ceil(64)
            && self.removed.len() <= self.rows()
            && self.ivf.get().is_none_or(|ivf| ivf.rows == (0..self.rows()) && ivf.is_valid(stride))
    }

    pub fn is_built(&self) -> bool {
        self.rows() < MIN_INDEXED_ROWS || self.ivf.get().is_some()
    }

    /// Its inverted file, unless it is too small for one.
    pub fn index(
        &self,
        space: &Space,
        recall: f64,
        progress: &dyn Monitor,
    ) -> Result<Option<&Ivf>> {
        let build = || {
            // The codes, and in single precision the 50 √n rows on which k-means is trained.
            let sample = (50.0 * (self.rows() as f64).sqrt()).min(self.rows() as f64);
            memory::require((self.rows() as f64 + 4.0 * sample) * space.width() as f64, || {
                (format!("indexing {} vectors", self.rows()), "split them among indexes".into())
            })?;
            let (source, progress) = (&self.elements.rows(space.width()), &CancelOnly(progress));
            let corpus = Corpus { source, space };
            Ivf::new(corpus, 0..self.rows(), progress)?.calibrated(
                corpus,
                (recall, USUAL_K),
                progress,
            )
        };
        (self.rows() >= MIN_INDEXED_ROWS).then(|| self.ivf.get_or_build(build)).transpose()
    }

    /// Each query's nearest rows, among some that are not removed, or else among all of those.
    pub fn search(
        &self,
        (space, recall): (&Space, f64),
        (queries, k): (&Points, usize),
        among: Option<&RowSet>,
        progress: &dyn Monitor,
    ) -> Result<Vec<Vec<Hit>>> {
        let (source, count) =
            (&self.elements.rows(space.width()), among.map_or(self.len(), RowSet::len));
        let allows = |_: usize, row: u32| {
            among.map_or_else(|| !self.removed.contains(row), |it| it.contains(row))
        };
        if count * MEASURE_COST > self.rows()
            && let Some(ivf) = self.index(space, recall, progress)?
        {
            let (corpus, filter) =
                (Corpus { source, space }, (count < self.rows()).then_some(&allows as _));
            let (k, kept) = (k.min(count), count as f64 / self.rows() as f64);
            return ivf.search(Task { corpus, queries, k, filter, kept, progress });
        }
        let all = || (0..self.rows() as u32).filter(|&row| allows(0, row)).collect();
        let rows: Vec<u32> = among.map_or_else(all, |among| among.iter().collect());
        let measure = |query| {
            let mut hits = Vec::new();
            for rows in rows.chunks(MIN_INDEXED_ROWS.max(k)) {
                space.measure((queries, query), source, rows, &mut hits);
                keep_nearest(&mut hits, k);
            }
            hits.shrink_to_fit();
            progress.check().map(|()| hits)
        };
        match queries.rows() {
            1 => Ok(vec![measure(0)?]),
            count => (0..count).into_par_iter().map(measure).collect(),
        }
    }
}
