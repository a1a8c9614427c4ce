//! What building an estimator works out from all its rows or words. It is saved too, so that a
//! large model opens at once.

use super::Estimator;
use super::bayes::WordLogs;
use super::knn::TrainingStats;
use crate::search::approximate::StoredIndex;

/// For one member. Whatever is absent is worked out again.
#[derive(Clone, Debug, Default)]
pub(crate) struct Prebuilt {
    pub stats: Option<TrainingStats>,
    pub index: StoredIndex,
    pub word_logs: Option<WordLogs>,
}

impl Estimator {
    /// One for each member. The table of words is made for this if `with_words`, and else left out.
    pub fn prebuilt(&self, with_words: bool) -> Vec<Prebuilt> {
        let of_member = |member: &Self| {
            let mut prebuilt = Prebuilt::default();
            if let Self::Knn(knn) = member {
                prebuilt.stats = knn.stats.documents.is_empty().then(|| knn.stats.clone());
                prebuilt.index = knn.neighbor_index.index.stored().clone();
            } else if let (Self::Bayes(bayes), true) = (member, with_words) {
                prebuilt.word_logs = bayes.word_logs();
            }
            prebuilt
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
