//! The stored forms of inverted files and postings.

use std::ops::Range;
use std::sync::Arc;

use nabe_core::store::arrays::{ByteMatrix, NibbleMatrix, Positions, Section};
use nabe_core::store::{Opened, Sections, Stored};
use nabe_core::{Result, stored_structs};

use crate::approximate;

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
        // Format 2 has `parts` of another layout, which are built again.
        #[serde(default, rename = "inverted_files")]
        parts: Vec<Ivf>,
        exact_at: usize,
    }
    unsaved { exact }

    pub struct Ivf <=> approximate::Ivf {
        rows: Range<usize>,
        frame: Frame,
        centroids: Section,
        centroid_codes: Codes,
        spans: Section,
        spreads: Section,
        extents: Section,
        codes: Codes,
        short: Option<ShortCodes>,
        members: Section,
        copies: Section,
        witnesses: Section,
        calibration: Option<Calibration>,
        #[serde(default)]
        graph: Option<Graph>,
    }
    unsaved { positions, copied }

    pub struct ShortCodes <=> approximate::ShortCodes {
        projection: ByteMatrix,
        centroids: Section,
        ranking: ByteMatrix,
        squared_norms: Section,
        deviations: Section,
        lines: Section,
        homes: Section,
        offsets: Section,
    }

    pub struct Graph <=> approximate::Graph {
        projection: NibbleMatrix,
        deviations: Section,
        coding: Coding,
        nodes: Section,
        ranking: NibbleMatrix,
        squared_norms: Section,
        lists: Section,
        noisy_lists: Vec<u32>,
        largest_norm: f32,
        level: Option<WalkLevel>,
    }

    pub struct Coding <=> approximate::Coding {
        lowest: Option<f32>,
        origin: Section,
    }

    pub struct WalkLevel <=> approximate::WalkLevel {
        target: f64,
        slack: f32,
        caution: f32,
        threshold: f32,
        usual_novelty: f32,
        max_novelty: f32,
        patience: usize,
        max_lines: usize,
        recall: f64,
        finds_first: bool,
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
        tiers: Vec<Tier>,
        max_novelties: Vec<[f32; 2]>,
        max_stretch: f32,
        max_missed: f32,
        share_scanned: f32,
        tightest: Option<Tightest>,
    }

    pub struct Tightest <=> approximate::Tightest {
        target: f64,
        k: usize,
        level: Level,
    }

    pub struct Tier <=> approximate::Tier {
        target: f64,
        levels: Vec<Level>,
    }

    pub struct Level <=> approximate::Level {
        threshold: f32,
        margin: f32,
        cautious_margin: f32,
        recall: f64,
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

impl Stored<approximate::LazyGraph> for Option<Graph> {
    fn store(live: &approximate::LazyGraph, sections: &mut Sections) -> Self {
        live.get().map(|graph| Graph::store(graph, sections))
    }

    fn load(self, file: &Opened) -> Result<approximate::LazyGraph> {
        let lazy = approximate::LazyGraph::default();
        self.map_or(Ok(()), |graph| graph.load(file).map(|graph| lazy.set(graph))).map(|()| lazy)
    }
}
