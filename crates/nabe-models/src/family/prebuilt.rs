//! The data that building an estimator computes from all its rows or words. It is saved too, so
//! that a large model opens at once.

use nabe_core::table::{Arrays, SparseMatrix};
use nabe_search::Postings;
use nabe_search::approximate::StoredIndex;

use crate::families::bayes::WordLogs;
use crate::families::knn::{Quantiles, TrainingStats};

/// The precomputed data of one member. Whatever is absent is computed again.
#[derive(Clone, Debug, Default)]
pub struct Prebuilt {
    pub stats: Option<TrainingStats>,
    pub index: StoredIndex,
    /// The index of each class for `knn-density`, which searches each class separately.
    pub class_indexes: Vec<StoredIndex>,
    pub quantiles: Quantiles,
    /// The sparse part of the rows, as it is searched.
    pub weighted_terms: Option<SparseMatrix>,
    pub postings: Option<Postings>,
    pub word_logs: Option<WordLogs>,
    /// Any other arrays that a family precomputes.
    pub arrays: Arrays,
}

impl Prebuilt {
    /// Forgets all that later rows outdate. An index finds out for itself whether it still holds.
    pub fn keep_indexes(&mut self) {
        let Self { index, class_indexes, .. } = std::mem::take(self);
        *self = Self { index, class_indexes, ..Self::default() };
    }
}
