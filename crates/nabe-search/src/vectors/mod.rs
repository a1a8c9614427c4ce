//! Vectors with ids that come and go, as a log-structured list of segments.
//!
//! New rows join the last segment until a search indexes it. A segment is merged with the one
//! before it once it is nearly as large, and removed rows are only marked until there are many.

mod elements;
mod segment;

use std::mem::discriminant;

use foldhash::HashSet;
use nabe_core::monitor::Monitor;
use nabe_core::{Error, Result, memory};
use nabe_kernels::quantized::MAX_WIDTH;
use strum::{Display, EnumString};

pub use elements::{Element, Elements};
pub use segment::{RowSet, Segment};

use crate::approximate::{Corpus, Space, check_recall, should_merge};
use crate::distance::{Distance, WeightedDistance};
use segment::ID_BYTES;

/// A segment is compacted once one of this many of its rows is removed.
const MAX_REMOVED_RATIO: usize = 4;
/// The products of numbers up to this size add up to a finite double, at any width.
const MAX_FACTOR: f64 = 1e150;

/// How an [`Index`](nabe::Index) compares vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum IndexMetric {
    /// The root of the summed squared differences.
    #[default]
    Euclidean,
    /// 1 − cos. A zero vector is at distance 1 from everything.
    Cosine,
    /// The inner product, negated.
    Dot,
}

/// Clones share the vectors, and do not see each other's changes.
#[derive(Clone)]
pub struct VectorSet {
    pub metric: IndexMetric,
    pub recall: f64,
    /// 0 until the first vector comes.
    pub width: usize,
    /// One more than the largest id so far, or 0. None once that was the largest possible.
    pub next_id: Option<i64>,
    /// Oldest first.
    pub segments: Vec<Segment>,
}

fn unknown(id: i64) -> Error {
    Error::Shape(format!("the index has no id {id}; give only ids that were added and not removed"))
}

impl VectorSet {
    pub fn len(&self) -> usize {
        self.segments.iter().map(Segment::len).sum()
    }

    /// Whether one from a file of this many bytes can be used.
    pub fn is_valid(&self, bytes: usize) -> bool {
        check_recall(self.recall).is_ok()
            && (usize::from(!self.segments.is_empty())..=MAX_WIDTH).contains(&self.width)
            && self.segments.iter().all(|segment| segment.is_valid(self.width))
            && self.segments.iter().map(Segment::rows).sum::<usize>() <= bytes
    }

    /// The segment and row of an id.
    pub fn find(&self, id: i64) -> Option<(usize, u32)> {
        let is_known = self.next_id.is_none_or(|next| id < next);
        let mut segments = self.segments.iter().enumerate().rev().filter(|_| is_known);
        segments.find_map(|(at, segment)| Some((at, segment.find(id)?)))
    }

    /// The number of rows, if they are whole, finite and as wide as the others.
    pub fn check_rows<T: Element>(&self, values: &[T], width: usize) -> Result<usize> {
        if self.width != 0 && width != self.width {
            let expected = self.width;
            return Err(Error::Shape(format!(
                "the index holds vectors of {expected} numbers, but these have {width}"
            )));
        }
        if !(1..=MAX_WIDTH).contains(&width) || !values.len().is_multiple_of(width) {
            return Err(Error::Shape(format!(
                "{} numbers do not make vectors of {width}, a width from 1 to {MAX_WIDTH}",
                values.len()
            )));
        }
        if self.metric == IndexMetric::Dot
            && size_of::<T>() == size_of::<f64>()
            && let Some(at) = values.iter().position(|value| value.magnitude() > MAX_FACTOR)
            && values[at].is_finite_number()
        {
            return Err(Error::Shape(format!(
                "the vector at position {} holds a number past {MAX_FACTOR:e}, whose products \
                 may overflow; scale the vectors down",
                at / width
            )));
        }
        // Folding does not stop early, and so it vectorises.
        let is_finite =
            |row: &[T]| row.iter().fold(true, |all, value| all & value.is_finite_number());
        match values.chunks_exact(width).position(|row| !is_finite(row)) {
            Some(row) => Err(Error::Shape(format!(
                "the vector at position {row} holds NaN or infinity; fill it in or leave it out"
            ))),
            None => Ok(values.len() / width),
        }
    }

    fn check_new_ids(&self, ids: &[i64], rows: usize) -> Result<()> {
        if ids.len() != rows {
            return Err(Error::Shape(format!("there are {rows} vectors, but {} ids", ids.len())));
        }
        let (ascend, mut seen) = (ids.is_sorted_by(|a, b| a < b), HashSet::default());
        for &id in ids {
            let fault = match self.find(id) {
                Some(_) => "is in the index already; remove it first to replace its vector",
                None if !ascend && !seen.insert(id) => "is given twice; each vector needs its own",
                None => continue,
            };
            return Err(Error::Shape(format!("the id {id} {fault}")));
        }
        Ok(())
    }

    /// Gives the ids. An error changes nothing.
    pub fn add<T: Element>(
        &mut self,
        values: &[T],
        width: usize,
        ids: Option<&[i64]>,
    ) -> Result<Vec<i64>> {
        let rows = self.check_rows(values, width)?;
        let open = self.segments.last_mut().filter(|last| last.ivf.get().is_none());
        let growth = open.and_then(|last| {
            let ids = last.ids.growth(rows, true) / size_of::<i64>() * ID_BYTES;
            Some(T::buffer(&mut last.elements)?.growth(values.len(), true) + ids)
        });
        memory::require((growth.unwrap_or(size_of_val(values)) + rows * ID_BYTES) as f64, || {
            let fix = "save the index and open it again, which maps its vectors";
            (format!("adding {rows} vectors"), fix.into())
        })?;
        let ids = match (ids, self.next_id.filter(|next| next.checked_add(rows as i64).is_some())) {
            (Some(ids), _) => self.check_new_ids(ids, rows).map(|()| ids.to_vec())?,
            (None, Some(next)) => (next..next + rows as i64).collect(),
            (None, None) => return Err(Error::Shape("no larger id is left; state the ids".into())),
        };
        let Some(&largest) = ids.iter().max() else { return Ok(ids) };
        if u32::try_from(self.segments.iter().map(Segment::rows).sum::<usize>() + rows).is_err() {
            return Err(Error::Shape(format!("an index holds at most {} vectors", u32::MAX)));
        }
        self.width = width;
        self.next_id = self.next_id.zip(largest.checked_add(1)).map(|(a, b)| a.max(b));
        let open = self.segments.last_mut().filter(|last| last.ivf.get().is_none());
        let appended = open.and_then(|last| {
            T::buffer(&mut last.elements)?.extend_from_slice(values);
            last.push_ids(&ids);
            Some(())
        });
        if appended.is_none() {
            self.segments.push(Segment::new(T::wrap(values.to_vec().into()), ids.clone().into()));
        }
        self.merge();
        Ok(ids)
    }

    /// Whether two segments can be joined. Mapped ones may be more than memory holds.
    fn can_merge(&self, older: &Segment, newer: &Segment) -> bool {
        let is_alike = discriminant(&older.elements) == discriminant(&newer.elements);
        let row = if is_alike { older.row_bytes() } else { 8 * self.width + ID_BYTES };
        // Each may be compacted, and their union gets room for half as much again.
        memory::fits(2.5 * (older.len() + newer.len()) as f64 * row as f64)
    }

    fn merge(&mut self) {
        while let [.., older, newer] = &self.segments[..]
            && should_merge(older.len(), newer.len())
            && self.can_merge(older, newer)
            && let Some(mut newer) = self.segments.pop()
            && let Some(older) = self.segments.last_mut()
        {
            older.compact(self.width);
            newer.compact(self.width);
            older.elements.append(&newer.elements);
            older.push_ids(&newer.ids);
        }
    }

    /// An error changes nothing.
    pub fn remove(&mut self, ids: &[i64]) -> Result<()> {
        let places = ids.iter().map(|&id| self.find(id).ok_or_else(|| unknown(id)));
        let (places, mut seen) = (places.collect::<Result<Vec<_>>>()?, HashSet::default());
        if let Some(id) = ids.iter().find(|&&id| !seen.insert(id)) {
            return Err(Error::Shape(format!("the id {id} is given twice; name each one once")));
        }
        places.into_iter().for_each(|(at, row)| self.segments[at].removed.insert(row));
        self.segments.retain(|segment| segment.len() > 0);
        for at in 0..self.segments.len() {
            let segment = &self.segments[at];
            if MAX_REMOVED_RATIO * segment.removed.len() > segment.rows()
                && memory::fits((segment.len() * segment.row_bytes()) as f64)
            {
                self.segments[at].compact(self.width);
            }
        }
        Ok(())
    }

    /// Drops every removed vector. Its segment is indexed afresh, since the centroids and the
    /// calibration hold traces of it.
    pub fn compact(&mut self) -> Result<()> {
        for segment in self.segments.iter_mut().filter(|segment| segment.removed.len() > 0) {
            memory::require((segment.len() * segment.row_bytes()) as f64, || {
                let fix = "free some memory, or split the vectors among indexes";
                (format!("a copy of the {} vectors that stay", segment.len()), fix.into())
            })?;
            segment.compact(self.width);
        }
        Ok(())
    }

    fn space(&self) -> Space {
        let distance = match self.metric {
            IndexMetric::Cosine => Distance::Cosine,
            IndexMetric::Euclidean | IndexMetric::Dot => Distance::Euclidean,
        };
        let (number_weights, column_weights) = (vec![1.0; self.width], Vec::new());
        let metric = WeightedDistance {
            distance,
            number_weights,
            category_weights: Vec::new(),
            column_weights,
        };
        Space::plain(metric, self.metric == IndexMetric::Dot)
    }

    /// Indexes every segment. Gives the share of the `k` true neighbours that held-out rows found.
    pub fn build(&self, k: usize, progress: &dyn Monitor) -> Result<f64> {
        let (space, mut missed) = (self.space(), 0.0);
        for segment in &self.segments {
            let Some(ivf) = segment.index(&space, self.recall, progress)? else { continue };
            let corpus = Corpus { source: &segment.elements.rows(self.width), space: &space };
            let recall = ivf.calibration_for(corpus, k, progress)?.map_or(1.0, |it| it.recall(k));
            missed += (1.0 - recall) * segment.len() as f64;
        }
        Ok(1.0 - missed / self.len().max(1) as f64)
    }

    /// The distances and ids of each query's `k` nearest, in order and then oldest first.
    pub fn search(
        &self,
        queries: &Elements,
        k: usize,
        among: Option<&[i64]>,
        progress: &dyn Monitor,
    ) -> Result<(Vec<f64>, Vec<i64>)> {
        let mut allowed = vec![RowSet::default(); self.segments.len()];
        for &id in among.unwrap_or_default() {
            let (at, row) = self.find(id).ok_or_else(|| unknown(id))?;
            allowed[at].insert(row);
        }
        let count = among.map_or(self.len(), |_| allowed.iter().map(RowSet::len).sum());
        if !(1..=count).contains(&k) {
            return Err(Error::Setting(format!(
                "k is {k}, but it must be from 1 to the {count} vectors that are searched"
            )));
        }
        let (space, queries) = (self.space(), queries.to_points(self.width));
        memory::require(48.0 * queries.rows() as f64 * k as f64, || {
            ("listing these neighbours".into(), "ask for a smaller k, or fewer rows at once".into())
        })?;
        let mut found = vec![Vec::new(); queries.rows()];
        for (segment, allowed) in self.segments.iter().zip(&allowed).filter(|_| queries.rows() > 0)
        {
            let answers = segment.search(
                (&space, self.recall),
                (&queries, k),
                among.and(Some(allowed)),
                progress,
            )?;
            for (found, hits) in found.iter_mut().zip(answers) {
                let id = |row: u32| segment.ids.part(row as usize..row as usize + 1)[0];
                found.extend(hits.iter().take(k).map(|hit| (hit.distance, id(hit.row))));
                found.sort_by(|a, b| a.0.total_cmp(&b.0));
                found.truncate(k);
            }
        }
        nabe_core::error::ensure_valid(found.iter().all(|found| found.len() == k), "vectors")?;
        Ok(found.into_iter().flatten().unzip())
    }
}
