//! The stored form of an index.

use nabe_core::store::arrays::Section;
use nabe_core::store::words::StringBuffer;
use nabe_core::store::{Opened, Sections, Stored};
use nabe_core::{Result, stored_enums, stored_structs};
use nabe_kernels::Buffer;
use nabe_kernels::quantized::MAX_WIDTH;
use serde::{Deserialize, Serialize};

use crate::approximate::RowSet;
use crate::stored::Ivf;
use crate::vectors;

#[derive(Serialize, Deserialize)]
pub struct VectorSet {
    metric: Metric,
    recall: f64,
    width: usize,
    next_id: Option<i64>,
    #[serde(default)]
    bits: Option<usize>,
    #[serde(default)]
    is_compact: bool,
    #[serde(default)]
    has_string_ids: bool,
    #[serde(default)]
    id_column: Option<String>,
    #[serde(default)]
    source: Option<String>,
    /// Whether the file may still hold a vector that was removed.
    #[serde(default)]
    holds_removed: bool,
    #[serde(default)]
    fields: Vec<Field>,
    #[serde(default)]
    parts: Vec<Part>,
    #[serde(default, skip_serializing)]
    segments: Vec<Format2Segment>,
}

#[derive(Serialize, Deserialize)]
struct Part {
    vectors: Vec<Elements>,
    ids: IdColumn,
    fields: Vec<FieldColumn>,
    ivf: Option<Ivf>,
    is_built: bool,
    /// A bit for each row, up to the last that is set.
    removed: Section,
}

/// A segment in format 2. Its inverted file is not read.
#[derive(Deserialize)]
struct Format2Segment {
    elements: Elements,
    ids: Section,
    removed: Section,
}

stored_structs! {
    pub struct IdColumn <=> vectors::IdColumn {
        integers: Section,
        strings: StringBuffer,
        order: Section,
    }

    pub struct Field <=> vectors::Field {
        name: String,
        kind: FieldKind,
    }

    pub struct FieldColumn <=> vectors::FieldColumn {
        kind: FieldKind,
        keys: Section,
        words: StringBuffer,
    }

    pub struct Rounded <=> vectors::Rounded {
        codes: Section,
        centre: Section,
        scales: Section,
    }
}

stored_enums! {
    pub enum Metric <=> vectors::IndexMetric {
        Euclidean,
        Cosine,
        Dot,
        Hamming,
    }

    pub enum FieldKind <=> vectors::FieldKind {
        Empty,
        Integer,
        Number,
        String,
        Flag,
        Date,
    }

    pub enum Elements <=> vectors::Elements {
        I8(values: Section),
        U8(values: Section),
        F16(values: Section),
        F32(values: Section),
        F64(values: Section),
        Rounded(values: Rounded),
    }
}

impl Part {
    fn store(vectors::Part { segment, removed }: &vectors::Part, sections: &mut Sections) -> Self {
        Self {
            vectors: Stored::store(&segment.vectors.runs, sections),
            ids: Stored::store(&segment.ids, sections),
            fields: Stored::store(&segment.fields, sections),
            ivf: Stored::store(&segment.ivf, sections),
            is_built: segment.is_built,
            removed: Section::store(&Buffer::from(removed.words().to_vec()), sections),
        }
    }

    fn load(self, file: &Opened, width: usize) -> Result<vectors::Part> {
        let segment = vectors::Segment {
            vectors: vectors::Chunks::new(self.vectors.load(file)?, width),
            ids: self.ids.load(file)?,
            fields: self.fields.load(file)?,
            ivf: self.ivf.load(file)?,
            is_built: self.is_built,
        };
        Ok(vectors::Part { segment: segment.into(), removed: row_set(self.removed, file)? })
    }
}

impl Format2Segment {
    fn load(self, file: &Opened, width: usize) -> Result<vectors::Part> {
        let segment = vectors::Segment {
            vectors: vectors::Chunks::new(vec![self.elements.load(file)?], width),
            ids: vectors::IdColumn { integers: self.ids.load(file)?, ..Default::default() },
            fields: Vec::new(),
            ivf: None,
            is_built: false,
        };
        Ok(vectors::Part { segment: segment.into(), removed: row_set(self.removed, file)? })
    }
}

fn row_set(words: Section, file: &Opened) -> Result<RowSet> {
    words.load(file).map(|words: Buffer<u64>| RowSet::from_words(words.to_vec()))
}

impl Stored<vectors::State> for VectorSet {
    fn store(live: &vectors::State, sections: &mut Sections) -> Self {
        let vectors::State { recall, width, next_id, is_compact, has_string_ids, .. } = *live;
        Self {
            metric: Stored::store(&live.metric, sections),
            recall,
            width,
            next_id,
            is_compact,
            has_string_ids,
            bits: live.bits,
            id_column: live.id_column.clone(),
            source: live.source.clone(),
            holds_removed: live.removals > 0,
            fields: Stored::store(&live.fields, sections),
            parts: live.parts.iter().map(|part| Part::store(part, sections)).collect(),
            segments: Vec::new(),
        }
    }

    fn load(self, file: &Opened) -> Result<vectors::State> {
        let Self { recall, width, next_id, is_compact, has_string_ids, .. } = self;
        let metric = self.metric.load(file)?;
        let old = self.segments.into_iter().map(|segment| segment.load(file, width.max(1)));
        let parts = old.chain(self.parts.into_iter().map(|part| part.load(file, width.max(1))));
        Ok(vectors::State {
            metric,
            recall,
            is_compact,
            width,
            space: super::state::space(metric, width.min(MAX_WIDTH)),
            has_string_ids,
            bits: self.bits,
            id_column: self.id_column,
            source: self.source,
            next_id,
            fields: self.fields.load(file)?,
            parts: parts.collect::<Result<_>>()?,
            removals: self.holds_removed.into(),
        })
    }
}
