//! Vectors that are indexed together, with their ids and fields.

use std::sync::Arc;

use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::{Result, memory};

use super::{Chunks, Elements, FieldColumn, IdColumn, IdRef, IndexMetric, State};
use crate::approximate::{Corpus, Ivf, MIN_CLUSTERED_ROWS, RowSet, Shape};

/// Fewer rows than this are each measured, with no codes.
pub(super) const MIN_CODED_ROWS: usize = 32;
/// The k at which a recall is confirmed by a whole search.
const USUAL_K: usize = 10;

/// An immutable run of vectors, with their ids and fields.
pub struct Segment {
    pub vectors: Chunks,
    pub ids: IdColumn,
    /// The columns of the index's first few fields. The others are missing in every row.
    pub fields: Vec<FieldColumn>,
    pub ivf: Option<Ivf>,
    /// Whether the segment is fully indexed. It is false while it has only a flat list, and is
    /// large enough to be clustered.
    pub is_built: bool,
}

/// A segment as one snapshot sees it.
#[derive(Clone)]
pub struct Part {
    pub segment: Arc<Segment>,
    pub removed: RowSet,
}

impl From<Segment> for Part {
    fn from(segment: Segment) -> Self {
        Self { segment: segment.into(), removed: RowSet::default() }
    }
}

impl Part {
    /// The number of rows, including those that are removed.
    pub fn rows(&self) -> usize {
        self.segment.ids.len()
    }

    pub fn len(&self) -> usize {
        self.rows() - self.removed.len()
    }

    /// A small part is merged by the writer, and a large one behind the searches.
    pub fn is_large(&self) -> bool {
        self.rows() >= MIN_CLUSTERED_ROWS
    }

    pub fn live_rows(&self) -> impl Iterator<Item = u32> {
        (0..self.rows() as u32).filter(|&row| !self.removed.contains(row))
    }

    pub fn find(&self, id: IdRef) -> Option<u32> {
        self.segment.ids.find(id).filter(|&row| !self.removed.contains(row))
    }

    pub fn is_valid(&self, state: &State) -> bool {
        let (Segment { vectors, ids, fields, ivf, .. }, width) = (&*self.segment, state.width);
        let (rows, stride) = (self.rows(), nabe_kernels::quantized::stride(width));
        let fits = |run: &Elements| {
            run.has_width(width)
                && (state.metric != IndexMetric::Hamming || matches!(run, Elements::U8(_)))
        };
        (1..=u32::MAX as usize).contains(&rows)
            && vectors.rows() == rows
            && vectors.width() == width
            && vectors.runs.iter().all(fits)
            && ids.is_valid(state.has_string_ids)
            && fields.len() <= state.fields.len()
            && fields.iter().zip(&state.fields).all(|(column, field)| column.is_valid(field, rows))
            && self.removed.iter().all(|row| (row as usize) < rows)
            && ivf.as_ref().is_none_or(|ivf| ivf.rows == (0..rows) && ivf.is_valid(stride))
    }
}

impl Segment {
    /// The rows of some parts that are not removed, without codes.
    pub fn joined(parts: &[Part], state: &State) -> Result<Self> {
        let copied = parts.iter().filter(|part| part.removed.len() > 0);
        let rows: usize = parts.iter().map(Part::len).sum();
        let bytes = copied.map(|part| part.segment.vectors.bytes()).sum::<usize>() + rows * 48;
        memory::require(bytes as f64, || {
            let fix = "free some memory, or split the vectors among indexes";
            (format!("a copy of the {rows} vectors that stay"), fix.into())
        })?;
        let cells =
            || parts.iter().flat_map(|part| part.live_rows().map(|row| (&*part.segment, row)));
        let column = |(at, field): (usize, &super::Field)| match parts {
            [only] if only.removed.len() == 0 => {
                only.segment.fields.get(at).cloned().unwrap_or_default()
            }
            _ => FieldColumn::new(&FieldColumn::values(
                field.kind,
                cells().map(|it| (it.0.fields.get(at), it.1)),
            )),
        };
        Ok(Self {
            vectors: Chunks::joined(
                parts.iter().map(|it| (&it.segment.vectors, &it.removed)),
                state.width,
            ),
            ids: IdColumn::new(cells().map(|(segment, row)| segment.ids.get(row))),
            fields: state.fields.iter().enumerate().map(column).collect(),
            ivf: None,
            is_built: false,
        })
    }

    /// Indexes the segment with a flat list or, if `in_full`, with all that makes a search quick.
    pub fn indexed(mut self, state: &State, in_full: bool, progress: &dyn Monitor) -> Result<Self> {
        let (rows, space, progress) = (self.ids.len(), &*state.space, &CancelOnly(progress));
        let is_flat = !in_full || rows < MIN_CLUSTERED_ROWS;
        self.is_built =
            in_full || rows < MIN_CLUSTERED_ROWS || state.metric == IndexMetric::Hamming;
        if rows < MIN_CODED_ROWS || state.metric == IndexMetric::Hamming {
            return Ok(self);
        }
        let index = |source: &Chunks, shape| {
            let (corpus, dithered) = (Corpus { source, space }, source.dithered());
            let unrounded = source.is_rounded().then_some(&dithered as _);
            let ivf = Ivf::new(corpus, 0..rows, shape, progress)?;
            ivf.calibrated((corpus, unrounded), (state.recall, USUAL_K), progress)
        };
        if state.is_compact && !is_flat {
            let vectors = self.vectors.rounded();
            let ivf = index(&vectors, Shape::Small)?;
            // Where rounding alone would lose too many neighbours, the vectors stay as they are.
            if [1, USUAL_K].into_iter().all(|k| ivf.is_approximate(state.recall, k)) {
                let ivf = Ivf { witnesses: Default::default(), ..ivf.compact() };
                return Ok(Self { vectors, ivf: Some(ivf), ..self });
            }
        }
        let ivf = index(&self.vectors, if is_flat { Shape::Flat } else { Shape::Fast })?;
        Ok(Self { ivf: Some(Ivf { witnesses: Default::default(), ..ivf }), ..self })
    }
}
