//! What format 2 adds: inverted files, tables that were built, and the vectors of an index.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::arrays::{Positions, Section, SparseMatrix};
use super::learned::ShardStats;
use crate::Result;
use crate::format::convert::{Opened, Sections, Stored, convert_enum, convert_struct};
use crate::models::{self, bayes, knn};
use crate::parallel::BuiltOnce;
use crate::search::{self, approximate, vectors};

#[derive(Serialize, Deserialize)]
pub(super) struct Prebuilt {
    stats: Option<ShardStats>,
    index: StoredIndex,
    class_indexes: Vec<StoredIndex>,
    quantiles: Quantiles,
    weighted_terms: Option<SparseMatrix>,
    postings: Option<Postings>,
    word_logs: Option<WordLogs>,
}

convert_struct! {
    Prebuilt <=> models::Prebuilt {
        stats, index, class_indexes, quantiles, weighted_terms, postings, word_logs
    }
}

#[derive(Serialize, Deserialize)]
struct Quantiles {
    quartiles: Vec<[f64; 3]>,
    knots: Vec<Section>,
}

convert_struct! { Quantiles <=> knn::Quantiles { quartiles, knots } }

#[derive(Serialize, Deserialize)]
struct Postings {
    rows: Section,
    sizes: Section,
    columns: Section,
    starts: Positions,
    positions: Section,
    values: Section,
}

convert_struct! {
    Postings <=> search::Postings { rows, sizes, columns, starts, positions, values }
}

#[derive(Serialize, Deserialize)]
struct WordLogs {
    logs: Section,
    empty: Vec<f64>,
}

convert_struct! { WordLogs <=> bayes::WordLogs { logs, empty } }

#[derive(Serialize, Deserialize)]
struct StoredIndex {
    parts: Vec<Ivf>,
    exact_at: usize,
}

convert_struct! { StoredIndex <=> approximate::StoredIndex { parts, exact_at } }

#[derive(Serialize, Deserialize)]
struct Ivf {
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

impl Stored<Arc<BuiltOnce<approximate::Ivf>>> for Option<Ivf> {
    fn store(live: &Arc<BuiltOnce<approximate::Ivf>>, sections: &mut Sections) -> Self {
        live.get().map(|ivf| Ivf::store(ivf, sections))
    }

    fn load(self, file: &Opened) -> Result<Arc<BuiltOnce<approximate::Ivf>>> {
        let ivf: Option<approximate::Ivf> = self.load(file)?;
        Ok(Arc::new(ivf.map(BuiltOnce::from).unwrap_or_default()))
    }
}

#[derive(Serialize, Deserialize)]
struct Frame {
    centre: Vec<f64>,
    unit: f64,
}

convert_struct! { Frame <=> approximate::Frame { centre, unit } }

#[derive(Serialize, Deserialize)]
struct Codes {
    bytes: Section,
    factors: Section,
}

convert_struct! { Codes <=> approximate::Codes { bytes, factors } }

#[derive(Serialize, Deserialize)]
struct Calibration {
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
pub(in crate::format) struct VectorSet {
    metric: Metric,
    recall: f64,
    width: usize,
    next_id: Option<i64>,
    segments: Vec<Segment>,
}

convert_struct! { VectorSet <=> vectors::VectorSet { metric, recall, width, next_id, segments } }

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Metric {
    Euclidean,
    Cosine,
    Dot,
}

convert_enum! { Metric <=> vectors::IndexMetric { Euclidean <=> Euclidean, Cosine <=> Cosine, Dot <=> Dot } }

#[derive(Serialize, Deserialize)]
struct Segment {
    elements: Elements,
    ids: Section,
    has_ascending_ids: bool,
    removed: Removed,
    ivf: Option<Ivf>,
}

convert_struct! {
    Segment <=> vectors::Segment { elements, ids, has_ascending_ids, removed, ivf }
    unsaved { positions }
}

/// A bit for each row, up to the last that is set.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Removed(Section);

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
enum Elements {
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
