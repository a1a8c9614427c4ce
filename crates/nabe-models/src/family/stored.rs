//! The stored form of what building an estimator works out.

use nabe_core::convert_struct;
use nabe_core::store::arrays::{NamedArrays, Section, SparseMatrix};
use nabe_core::store::moments::{ColumnStats, Moments};
use nabe_search::stored::{Postings, StoredIndex};
use serde::{Deserialize, Serialize};

use crate::families::{bayes, knn};

#[derive(Serialize, Deserialize)]
pub struct Prebuilt {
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

convert_struct! {
    Prebuilt <=> super::Prebuilt {
        stats, index, class_indexes, quantiles, weighted_terms, postings, word_logs, arrays
    }
}

#[derive(Serialize, Deserialize)]
pub struct Quantiles {
    quartiles: Vec<[f64; 3]>,
    knots: Vec<Section>,
}

convert_struct! { Quantiles <=> knn::Quantiles { quartiles, knots } }

#[derive(Serialize, Deserialize)]
pub struct WordLogs {
    logs: Section,
    empty: Vec<f64>,
}

convert_struct! { WordLogs <=> bayes::WordLogs { logs, empty } }

#[derive(Serialize, Deserialize)]
pub struct ShardStats {
    survey: Option<ColumnStats>,
    moments: Vec<Moments>,
    seen: Vec<Vec<bool>>,
    documents: Vec<f64>,
    rows: usize,
    weight: f64,
    whole_weights: bool,
}

convert_struct! {
    ShardStats <=> knn::TrainingStats { moments, seen, documents, rows, weight, whole_weights }
    renamed { survey <=> column_stats }
}
