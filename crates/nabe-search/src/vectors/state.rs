//! One snapshot of an index, and the changes that make the next.

use std::sync::Arc;

use nabe_core::error::IndexError;
use nabe_core::monitor::Monitor;
use nabe_core::parallel::on_new_threads;
use nabe_core::{Error, Result};
use nabe_kernels::quantized::MAX_WIDTH;

use super::segment::MIN_CODED_ROWS;
use super::{
    Chunks, Elements, Field, FieldColumn, FieldKind, FieldValues, IdColumn, IdList, IdRef, Ids,
    IndexMetric, Part, Segment,
};
use crate::approximate::{MIN_CLUSTERED_ROWS, Space, check_recall, should_merge};
use crate::distance::{Distance, WeightedDistance};

type NamedFields = Vec<(String, FieldValues)>;

/// A snapshot of an index. Clones share the segments.
#[derive(Clone)]
pub struct State {
    pub metric: IndexMetric,
    pub recall: f64,
    pub is_compact: bool,
    /// The length of a vector, or 0 until the first vector comes.
    pub width: usize,
    /// The bits in a vector, if the first came unpacked. Other numbers of them pack to the same width.
    pub bits: Option<usize>,
    pub space: Arc<Space>,
    pub has_string_ids: bool,
    /// The column of a table that the command took the ids from.
    pub id_column: Option<String>,
    /// The command's note on the sound, pictures or text that the vectors were drawn from.
    pub source: Option<String>,
    /// One more than the largest id so far, or 0. It is `None` once that id was the largest
    /// possible.
    pub next_id: Option<i64>,
    pub fields: Vec<Field>,
    /// The parts, oldest first.
    pub parts: Vec<Part>,
    /// The calls that have removed vectors.
    pub removals: u64,
}

/// Vectors that are to be written.
pub struct Batch<'a> {
    pub vectors: Elements,
    pub width: usize,
    /// The bits that were packed into each vector, if they came unpacked.
    pub bits: Option<usize>,
    pub ids: Option<IdList<'a>>,
    pub fields: &'a [(String, FieldValues)],
    /// Whether a vector replaces one that has its id.
    pub replaces: bool,
}

pub fn space(metric: IndexMetric, width: usize) -> Arc<Space> {
    let distance =
        if metric == IndexMetric::Cosine { Distance::Cosine } else { Distance::Euclidean };
    let (number_weights, (category_weights, column_weights)) =
        (vec![1.0; width], Default::default());
    let weighted = WeightedDistance { distance, number_weights, category_weights, column_weights };
    Space::plain(weighted, metric == IndexMetric::Dot).into()
}

impl State {
    pub fn new(metric: IndexMetric) -> Self {
        let (fields, parts, space) = (Vec::new(), Vec::new(), space(metric, 0));
        let (recall, is_compact, has_string_ids, next_id) = (1.0, false, false, Some(0));
        Self {
            metric,
            recall,
            is_compact,
            width: 0,
            bits: None,
            space,
            has_string_ids,
            id_column: None,
            source: None,
            next_id,
            fields,
            parts,
            removals: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.parts.iter().map(Part::len).sum()
    }

    /// Whether one from a file of this many bytes can be used.
    pub fn is_valid(&self, bytes: usize) -> bool {
        check_recall(self.recall).is_ok()
            && (usize::from(!self.parts.is_empty())..=MAX_WIDTH).contains(&self.width)
            && self.parts.iter().all(|part| part.is_valid(self))
            && self.parts.iter().map(Part::rows).sum::<usize>() <= bytes
    }

    /// Whether nothing is left to be done behind the searches.
    pub fn is_built(&self) -> bool {
        self.due(false).is_none() && self.without_graphs().next().is_none()
    }

    /// The share of the `k` true neighbours that held-out vectors found.
    pub fn measured_recall(&self, k: usize) -> f64 {
        self.mean_recall(|segment| Some(segment.ivf.as_ref()?.recall(self.recall, k)))
    }

    /// The highest recall that a search may ask for, given what rounding loses.
    pub(super) fn highest_recall(&self) -> f64 {
        let of_segment = |segment: &Segment| {
            let calibration = segment.ivf.as_ref()?.calibration.as_ref()?;
            segment.vectors.is_rounded().then(|| calibration.highest_recall())
        };
        self.mean_recall(of_segment).max(self.recall)
    }

    /// The mean over the vectors of their segment's recall, which is 1 where there is none.
    fn mean_recall(&self, recall: impl Fn(&Segment) -> Option<f64>) -> f64 {
        let missed = |part: &Part| (1.0 - recall(&part.segment).unwrap_or(1.0)) * part.len() as f64;
        1.0 - self.parts.iter().map(missed).sum::<f64>() / self.len().max(1) as f64
    }

    /// Fails unless rows of this many unpacked bits are as wide as the first that were added.
    pub fn check_bits(&self, found: usize) -> Result<()> {
        match self.bits.filter(|&bits| bits != found) {
            Some(expected) => Err(Error::Index(IndexError::Width { expected, found })),
            None => Ok(()),
        }
    }

    /// The types in which vectors are held, each once.
    pub fn element_types(&self) -> Vec<&'static str> {
        let runs = self.parts.iter().flat_map(|part| &part.segment.vectors.runs);
        std::collections::BTreeSet::from_iter(runs.map(Elements::type_name)).into_iter().collect()
    }

    pub fn contains(&self, ids: &IdList) -> bool {
        ids.iter().all(|id| self.find(id).is_some())
    }

    /// The part and row of an id.
    fn find(&self, id: IdRef) -> Option<(usize, u32)> {
        self.parts.iter().enumerate().find_map(|(at, part)| Some((at, part.find(id)?)))
    }

    /// The part and row of each of these ids, which must all be in the index.
    pub(super) fn find_all(&self, ids: &IdList) -> Result<Vec<(usize, u32)>> {
        self.check_kind(ids)?;
        let unknown = |id: IdRef| Error::Index(IndexError::UnknownId(id.to_string()));
        ids.iter().map(|id| self.find(id).ok_or_else(|| unknown(id))).collect()
    }

    fn check_kind(&self, ids: &IdList) -> Result<()> {
        match self.width > 0 && ids.len() > 0 && ids.are_strings() != self.has_string_ids {
            true => Err(Error::Index(IndexError::MixedIds { has_strings: self.has_string_ids })),
            false => Ok(()),
        }
    }

    /// All the ids, oldest first.
    pub fn ids(&self) -> Ids {
        let ids = self
            .parts
            .iter()
            .flat_map(|part| part.live_rows().map(|row| part.segment.ids.get(row)));
        Ids::of(self.has_string_ids, ids)
    }

    /// The vectors with these ids, one after another, and their fields.
    pub fn get(&self, ids: &IdList) -> Result<(Vec<f64>, NamedFields)> {
        nabe_core::memory::require_per_row("a copy of", ids.len(), 8 * self.width)?;
        let (places, mut vectors) =
            (self.find_all(ids)?, Vec::with_capacity(ids.len() * self.width));
        let cells = || places.iter().map(|&(part, row)| (&*self.parts[part].segment, row));
        cells().for_each(|(segment, row)| segment.vectors.read(&[row], &mut vectors));
        let field = |(at, field): (usize, &Field)| {
            let cells = cells().map(|(segment, row)| (segment.fields.get(at), row));
            (field.name.clone(), FieldColumn::values(field.kind, cells))
        };
        Ok((vectors, self.fields.iter().enumerate().map(field).collect()))
    }

    /// The number of rows, if they are whole, usable and as wide as the others.
    pub fn check_rows(&self, vectors: &Elements, width: usize) -> Result<usize> {
        if self.width != 0 && width != self.width {
            return Err(Error::Index(IndexError::Width { expected: self.width, found: width }));
        }
        if !(1..=MAX_WIDTH).contains(&width) || !vectors.len().is_multiple_of(width) {
            return Err(Error::Shape(format!(
                "{} numbers do not make vectors of {width}, a width from 1 to {MAX_WIDTH}",
                vectors.len()
            )));
        }
        if self.metric == IndexMetric::Hamming && !matches!(vectors, Elements::U8(_)) {
            return Err(Error::Index(IndexError::NotBits));
        }
        vectors
            .check_numbers(width, self.metric == IndexMetric::Dot)
            .map(|()| vectors.len() / width)
    }

    /// Gives the ids, if it chose them. After an error this snapshot must be dropped.
    pub fn insert(&mut self, batch: Batch, progress: &dyn Monitor) -> Result<Vec<i64>> {
        let (rows, mut chosen) = (self.check_rows(&batch.vectors, batch.width)?, Vec::new());
        if batch.ids.is_none() {
            let next = self.next_id.filter(|next| next.checked_add(rows as i64).is_some());
            let next =
                next.ok_or_else(|| Error::Shape("no larger id is left; state the ids".into()))?;
            chosen.extend(next..next + rows as i64);
        }
        let ids = batch.ids.unwrap_or(IdList::Integers(&chosen));
        if ids.len() != rows {
            return Err(Error::Shape(format!("there are {rows} vectors, but {} ids", ids.len())));
        }
        let held: usize = self.parts.iter().map(Part::rows).sum();
        if u32::try_from(held + rows).is_err() {
            return Err(Error::Shape(format!("an index holds at most {} vectors", u32::MAX)));
        }
        require_growth(held, rows, batch.width)?;
        self.check_kind(&ids)?;
        let (column, fields) = (distinct(&ids)?, self.admit(batch.fields, rows)?);
        if rows == 0 {
            return Ok(chosen);
        }
        // Ids that it chose are larger than any that it holds.
        for id in ids.iter().filter(|_| chosen.is_empty()) {
            match self.find(id) {
                Some((part, row)) if batch.replaces => self.parts[part].removed.insert(row),
                Some(_) => return Err(Error::Index(IndexError::ExistingId(id.to_string()))),
                None => {}
            }
        }
        if let Some(largest) = column.integers.iter().max() {
            self.next_id = self.next_id.zip(largest.checked_add(1)).map(|(a, b)| a.max(b));
        }
        if self.width == 0 {
            (self.width, self.space) = (batch.width, space(self.metric, batch.width));
            (self.bits, self.has_string_ids) = (batch.bits, ids.are_strings());
        }
        let vectors = Chunks::new(vec![batch.vectors], self.width);
        self.push(Segment { vectors, ids: column, fields, ivf: None, is_built: false }, progress)?;
        Ok(chosen)
    }

    /// A column for each field, of which there may now be more.
    fn admit(&mut self, given: &[(String, FieldValues)], rows: usize) -> Result<Vec<FieldColumn>> {
        let mut columns = Vec::new();
        for (number, (name, values)) in given.iter().enumerate() {
            if given[..number].iter().any(|earlier| earlier.0 == *name) {
                return Err(Error::RepeatedColumn(name.clone()));
            }
            let at =
                self.fields.iter().position(|field| field.name == *name).unwrap_or_else(|| {
                    self.fields.push(Field { name: name.clone(), kind: FieldKind::Empty });
                    self.fields.len() - 1
                });
            let stored = self.parts.iter().filter_map(|part| part.segment.fields.get(at));
            columns.resize_with(columns.len().max(at + 1), FieldColumn::default);
            columns[at] = self.fields[at].admit((values, rows), stored)?;
        }
        Ok(columns)
    }

    /// Adds a segment, after merging it with the small ones before it that are not far larger.
    fn push(&mut self, mut segment: Segment, progress: &dyn Monitor) -> Result<()> {
        let (mut rows, mut start) = (segment.ids.len(), self.parts.len());
        // An index that is mostly new would be slow until this is built, so the caller waits for it.
        let in_full = rows >= self.len().max(MIN_CLUSTERED_ROWS);
        while let [.., older] = &self.parts[..start]
            && !older.is_large()
            && (older.len() < MIN_CODED_ROWS
                || rows >= MIN_CODED_ROWS && should_merge(older.len(), rows))
        {
            (rows, start) = (rows + older.len(), start - 1);
        }
        if start < self.parts.len() {
            let mut run = self.parts.split_off(start);
            run.push(segment.into());
            segment = Segment::joined(&run, self)?;
        }
        let index = || segment.indexed(self, in_full, progress);
        let segment = match in_full || rows >= 2 * MIN_CLUSTERED_ROWS {
            true => on_new_threads(rayon::current_num_threads(), index)?,
            false => index()?,
        };
        self.parts.push(segment.into());
        Ok(())
    }

    /// Marks these ids as removed. After an error this snapshot must be dropped.
    pub fn remove(&mut self, ids: &IdList) -> Result<()> {
        let places = distinct(ids).and_then(|_| self.find_all(ids))?;
        places.into_iter().for_each(|(part, row)| self.parts[part].removed.insert(row));
        self.removals += u64::from(ids.len() > 0);
        Ok(())
    }
}

/// Fails if there is no memory for the new rows. Small writes are each below notice, so memory is
/// checked whenever they have added up to a megabyte.
fn require_growth(held: usize, rows: usize, width: usize) -> Result<()> {
    // A vector, its codes, its id and its places in the lists.
    let megabytes = |rows: usize| (rows * (5 * width + 100)) >> 20;
    let step = if megabytes(held + rows) > megabytes(held) { 2 << 20 } else { 0 };
    nabe_core::memory::require(f64::from(step), || {
        let fix = "save the index and open it again, which maps its vectors";
        (format!("adding {rows} vectors"), fix.into())
    })
}

fn distinct(ids: &IdList) -> Result<IdColumn> {
    nabe_core::memory::require_per_row("the ids of", ids.len(), 48)?;
    let column = IdColumn::new(ids.iter());
    match column.repeated() {
        Some(id) => Err(Error::Index(IndexError::RepeatedId(id.to_string()))),
        None => Ok(column),
    }
}
