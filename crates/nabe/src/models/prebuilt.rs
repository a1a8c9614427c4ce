//! What building an estimator works out from all its rows or words. It is saved too, so that a
//! large model opens at once.

use super::Estimator;
use super::bayes::WordLogs;
use super::knn::{Quantiles, TrainingStats};
use crate::search::Postings;
use crate::search::approximate::StoredIndex;
use crate::table::SparseMatrix;

/// For one member. Whatever is absent is worked out again.
#[derive(Clone, Debug, Default)]
pub(crate) struct Prebuilt {
    pub stats: Option<TrainingStats>,
    pub index: StoredIndex,
    /// For `knn-density`, which searches each class apart.
    pub class_indexes: Vec<StoredIndex>,
    pub quantiles: Quantiles,
    /// The sparse part of the rows, as it is searched.
    pub weighted_terms: Option<SparseMatrix>,
    pub postings: Option<Postings>,
    pub word_logs: Option<WordLogs>,
}

impl Prebuilt {
    /// Forgets all that later rows outdate. An index finds out for itself whether it still holds.
    pub fn keep_indexes(&mut self) {
        let Self { index, class_indexes, .. } = std::mem::take(self);
        *self = Self { index, class_indexes, ..Self::default() };
    }
}

impl Estimator {
    /// One for each member. The table of words is made for this if `with_words`, and else left out.
    pub fn prebuilt(&self, with_words: bool) -> Vec<Prebuilt> {
        let of_member = |member: &Self| match member {
            Self::Knn(knn) => knn.prebuilt(),
            Self::Bayes(bayes) => Prebuilt {
                class_indexes: bayes.class_indexes(),
                word_logs: with_words.then(|| bayes.word_logs()).flatten(),
                ..Prebuilt::default()
            },
            _ => Prebuilt::default(),
        };
        self.members().iter().map(of_member).collect()
    }

    /// The least share of the true neighbours that any member was measured to find.
    pub fn recall(&self) -> f64 {
        let of_member = |member: &Self| match member {
            Self::Knn(knn) => knn.neighbor_index.recall(),
            Self::Bayes(bayes) => bayes.recall(),
            _ => 1.0,
        };
        self.members().iter().map(of_member).fold(1.0, f64::min)
    }
}
