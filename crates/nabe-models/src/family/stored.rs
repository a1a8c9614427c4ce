//! The stored form of an estimator's precomputed data.

use nabe_core::store::arrays::{NamedArrays, Section, SparseMatrix};
use nabe_core::store::moments::{ColumnStats, Moments};
use nabe_core::stored_structs;
use nabe_search::stored::{Postings, StoredIndex};

use crate::families::{bayes, knn};

stored_structs! {
    pub struct Prebuilt <=> super::Prebuilt {
        stats: Option<ShardStats>,
        index: StoredIndex,
        class_indexes: Vec<StoredIndex>,
        quantiles: Quantiles,
        weighted_terms: Option<SparseMatrix>,
        postings: Option<Postings>,
        word_logs: Option<WordLogs>,
        #[serde(default)]
        arrays: NamedArrays,
    }

    pub struct Quantiles <=> knn::Quantiles {
        quartiles: Vec<[f64; 3]>,
        knots: Vec<Section>,
    }

    pub struct WordLogs <=> bayes::WordLogs {
        logs: Section,
        empty: Vec<f64>,
    }

    pub struct ShardStats <=> knn::TrainingStats {
        #[serde(rename = "survey")]
        column_stats: Option<ColumnStats>,
        moments: Vec<Moments>,
        seen: Vec<Vec<bool>>,
        documents: Vec<f64>,
        rows: usize,
        weight: f64,
        whole_weights: bool,
    }
}
