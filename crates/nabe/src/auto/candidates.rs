//! The models that may join a blend, each tuned and with its out-of-fold predictions.

use crate::Result;
use crate::bayes::{Summary, Trials};
use crate::data::Examples;
use crate::estimator::{Learned, State};
use crate::eval::Fold;
use crate::job::Job;
use crate::neighbors::{LeftOut, largest_k, with_distance};
use crate::spec::{BayesSpec, Density, Family, KnnSpec, Numeric, Relevance, Scale, Weights};

pub(super) struct Candidate {
    family: Family,
    relevance: Vec<f64>,
    /// For the test rows of the folds, in their order.
    pub outputs: Vec<f64>,
}

impl Candidate {
    pub fn learn(self, examples: &Examples, job: Job) -> Result<Learned> {
        let state = match &self.family {
            Family::Bayes(spec) => State::Summary(Summary::new(spec, examples, job)?),
            _ => State::Relevance(self.relevance),
        };
        Ok(Learned { family: self.family, state })
    }
}

/// For rows that cannot be folded.
pub(super) fn fallback(examples: &Examples, job: Job) -> Result<Learned> {
    let nearest =
        Family::Knn(KnnSpec { k: Some(1), weights: Some(Weights::Uniform), ..KnnSpec::default() });
    Learned::new(
        if examples.layout.classes == 0 {
            nearest
        } else {
            Family::Bayes(BayesSpec::new(Density::NaiveBayes))
        },
        examples,
        job,
    )
}

pub(super) fn all(
    examples: &Examples,
    folds: &[Fold],
    _tested: &Examples,
    job: Job,
) -> Result<Vec<Candidate>> {
    let mut found = Vec::new();
    let layout = &examples.layout;
    if layout.classes == 0 || !layout.is_only_sparse() {
        for (relevance, scale) in [
            (Relevance::Equal, Scale::Standard),
            (Relevance::Learn, Scale::Standard),
            (Relevance::Learn, Scale::Quantile),
        ] {
            let spec = with_distance(KnnSpec { relevance, scale, ..KnnSpec::default() }, layout);
            let (left_out, relevance) =
                LeftOut::by_folds(&spec, examples, folds, largest_k(examples), job)?;
            let (k, weights) = left_out.best(&spec, largest_k(examples), job.goal);
            found.push(Candidate {
                family: Family::Knn(KnnSpec { k: Some(k), weights: Some(weights), ..spec }),
                relevance,
                outputs: left_out.outputs(k, weights),
            });
        }
    }
    if layout.classes > 0 {
        for spec in [
            BayesSpec { numeric: Numeric::Bins, ..BayesSpec::new(Density::NaiveBayes) },
            BayesSpec::new(Density::Lda),
            BayesSpec::new(Density::Qda),
        ] {
            let trials = Trials::new(&spec, examples, folds, job)?;
            let spec = trials.settle(spec, job)?;
            found.push(Candidate {
                family: Family::Bayes(spec),
                relevance: Vec::new(),
                outputs: trials.predict(&spec, job)?.concat(),
            });
        }
    }
    Ok(found)
}
