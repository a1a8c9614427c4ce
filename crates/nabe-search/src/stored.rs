//! The stored forms of inverted files, postings and the vectors of an index.

use std::ops::Range;
use std::sync::Arc;

use nabe_core::error::ensure_valid;
use nabe_core::parallel::BuiltOnce;
use nabe_core::store::arrays::{Positions, Section};
use nabe_core::store::{Content, Contents, Opened, Sections, Stored, check_intact};
use nabe_core::{Error, Result, convert_enum, convert_struct};
use serde::{Deserialize, Serialize};

use crate::{approximate, vectors};

#[derive(Serialize, Deserialize)]
pub struct Postings {
    rows: Section,
    sizes: Section,
    columns: Section,
    starts: Positions,
    positions: Section,
    values: Section,
}

convert_struct! {
    Postings <=> crate::Postings { rows, sizes, columns, starts, positions, values }
}

#[derive(Serialize, Deserialize)]
pub struct StoredIndex {
    parts: Vec<Ivf>,
    exact_at: usize,
}

convert_struct! { StoredIndex <=> approximate::StoredIndex { parts, exact_at } }

#[derive(Serialize, Deserialize)]
pub struct Ivf {
    rows: Range<usize>,
    frame: Frame,
    centroids: Section,
    centroid_codes: Codes,
    spans: Section,
    spreads: Section,
    extents: Section,
    codes: Codes,
    members: Section,
    witnesses: Section,
    calibration: Option<Calibration>,
}

convert_struct! {
    Ivf <=> approximate::Ivf {
        rows, frame, centroids, centroid_codes, spans, spreads, extents, codes, members, witnesses,
        calibration
    }
}

impl Stored<Arc<approximate::Ivf>> for Ivf {
    fn store(live: &Arc<approximate::Ivf>, sections: &mut Sections) -> Self {
        Self::store(&**live, sections)
    }

    fn load(self, file: &Opened) -> Result<Arc<approximate::Ivf>> {
        Stored::<approximate::Ivf>::load(self, file).map(Arc::new)
    }
}

/// Absent until a search has built it.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct LazyIvf(Option<Ivf>);

impl Stored<Arc<BuiltOnce<approximate::Ivf>>> for LazyIvf {
    fn store(live: &Arc<BuiltOnce<approximate::Ivf>>, sections: &mut Sections) -> Self {
        Self(live.get().map(|ivf| Ivf::store(ivf, sections)))
    }

    fn load(self, file: &Opened) -> Result<Arc<BuiltOnce<approximate::Ivf>>> {
        let ivf: Option<approximate::Ivf> = self.0.load(file)?;
        Ok(Arc::new(ivf.map(BuiltOnce::from).unwrap_or_default()))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Frame {
    centre: Vec<f64>,
    unit: f64,
}

convert_struct! { Frame <=> approximate::Frame { centre, unit } }

#[derive(Serialize, Deserialize)]
pub struct Codes {
    bytes: Section,
    factors: Section,
}

convert_struct! { Codes <=> approximate::Codes { bytes, factors } }

#[derive(Serialize, Deserialize)]
pub struct Calibration {
    target: f64,
    levels: Vec<[f64; 3]>,
    margin: f32,
    share_scanned: f32,
    median_novelty: f32,
    max_novelty: f32,
    #[serde(default)]
    skips_copies: bool,
}

convert_struct! {
    Calibration <=> approximate::Calibration {
        target, levels, margin, share_scanned, median_novelty, max_novelty, skips_copies
    }
    unsaved { others }
}

#[derive(Serialize, Deserialize)]
pub struct VectorSet {
    metric: Metric,
    recall: f64,
    width: usize,
    next_id: Option<i64>,
    segments: Vec<Segment>,
}

convert_struct! { VectorSet <=> vectors::VectorSet { metric, recall, width, next_id, segments } }

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Metric {
    Euclidean,
    Cosine,
    Dot,
}

convert_enum! { Metric <=> vectors::IndexMetric { Euclidean <=> Euclidean, Cosine <=> Cosine, Dot <=> Dot } }

#[derive(Serialize, Deserialize)]
pub struct Segment {
    elements: Elements,
    ids: Section,
    has_ascending_ids: bool,
    removed: Removed,
    ivf: LazyIvf,
}

convert_struct! {
    Segment <=> vectors::Segment { elements, ids, has_ascending_ids, removed, ivf }
    unsaved { positions }
}

/// A bit for each row, up to the last that is set.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Removed(Section);

impl Stored<vectors::RowSet> for Removed {
    fn store(live: &vectors::RowSet, sections: &mut Sections) -> Self {
        Self(Section::store(&live.words().to_vec().into(), sections))
    }

    fn load(self, file: &Opened) -> Result<vectors::RowSet> {
        Ok(vectors::RowSet::from_words(&self.0.load(file)?))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Elements {
    I8(Section),
    U8(Section),
    F16(Section),
    F32(Section),
    F64(Section),
}

convert_enum! {
    Elements <=> vectors::Elements {
        I8(values) <=> I8,
        U8(values) <=> U8,
        F16(values) <=> F16,
        F32(values) <=> F32,
        F64(values) <=> F64,
    }
}

impl vectors::VectorSet {
    pub fn contents(&self, header: String) -> Result<Contents> {
        Contents::new::<VectorSet, _>(Content::Index, header, self)
    }

    pub fn read_from(file: &Opened) -> Result<Self> {
        if file.content != Content::Index {
            return Err(Error::Shape(
                "this file holds a model, not an index; open it with load".into(),
            ));
        }
        let set: Self = file.body::<VectorSet, _>()?;
        ensure_valid(set.is_valid(file.size()), "segments")?;
        check_intact(file.mapping().as_deref()).map(|()| set)
    }
}
