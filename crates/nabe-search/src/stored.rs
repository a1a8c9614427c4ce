//! The stored forms of inverted files, postings and the vectors of an index.

use std::ops::Range;
use std::sync::Arc;

use nabe_core::error::ensure_valid;
use nabe_core::parallel::BuiltOnce;
use nabe_core::store::arrays::{Positions, Section};
use nabe_core::store::{Content, Contents, Opened, Sections, Stored, check_intact};
use nabe_core::{Error, Result, stored_enums, stored_structs};
use serde::{Deserialize, Serialize};

use crate::{approximate, vectors};

stored_structs! {
    pub struct Postings <=> crate::Postings {
        rows: Section,
        sizes: Section,
        columns: Section,
        starts: Positions,
        positions: Section,
        values: Section,
    }

    pub struct StoredIndex <=> approximate::StoredIndex {
        parts: Vec<Ivf>,
        exact_at: usize,
    }

    pub struct Ivf <=> approximate::Ivf {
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

    pub struct Frame <=> approximate::Frame {
        centre: Vec<f64>,
        unit: f64,
    }

    pub struct Codes <=> approximate::Codes {
        bytes: Section,
        factors: Section,
    }

    pub struct Calibration <=> approximate::Calibration {
        target: f64,
        levels: Vec<[f64; 3]>,
        margin: f32,
        share_scanned: f32,
        median_novelty: f32,
        max_novelty: f32,
        #[serde(default)]
        skips_copies: bool,
    }
    unsaved { others }

    pub struct VectorSet <=> vectors::VectorSet {
        metric: Metric,
        recall: f64,
        width: usize,
        next_id: Option<i64>,
        segments: Vec<Segment>,
    }

    pub struct Segment <=> vectors::Segment {
        elements: Elements,
        ids: Section,
        has_ascending_ids: bool,
        removed: Removed,
        ivf: LazyIvf,
    }
    unsaved { positions }
}

stored_enums! {
    pub enum Metric <=> vectors::IndexMetric {
        Euclidean,
        Cosine,
        Dot,
    }

    pub enum Elements <=> vectors::Elements {
        I8(values: Section),
        U8(values: Section),
        F16(values: Section),
        F32(values: Section),
        F64(values: Section),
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
