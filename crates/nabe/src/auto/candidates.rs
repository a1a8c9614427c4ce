//! The models that may join a blend, each tuned and with its out-of-fold predictions.

use rayon::prelude::*;

use super::words;
use crate::bayes::{Summary, Trials, aode_has_room};
use crate::data::Examples;
use crate::estimator::{Learned, State};
use crate::eval::Fold;
use crate::features::{Layout, Sort};
use crate::job::Job;
use crate::neighbors::{LeftOut, largest_k, with_distance};
use crate::spec::{
    BayesSpec, Categories, Density, Distance, Family, KnnSpec, Numeric, Relevance, Scale, Weights,
};
use crate::{Error, Result};

/// Neighbouring values of k predict almost alike, so a blend needs only a few.
const KS: [usize; 13] = [1, 2, 3, 5, 7, 10, 14, 19, 26, 36, 50, 80, 130];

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

    fn knn(spec: KnnSpec, examples: &Examples, folds: &[Fold], job: Job) -> Result<Self> {
        let ks: Vec<usize> = KS.into_iter().filter(|&k| k <= largest_k(examples)).collect();
        let (left_out, relevance) =
            LeftOut::by_folds(&spec, examples, folds, ks[ks.len() - 1], job)?;
        let (k, weights) = left_out.best_of(
            &ks,
            &[Weights::Uniform, Weights::Inverse, Weights::InverseSquare],
            job.goal,
        );
        let family = Family::Knn(KnnSpec { k: Some(k), weights: Some(weights), ..spec });
        Ok(Self { family, relevance, outputs: left_out.outputs(k, weights) })
    }

    fn bayes(spec: BayesSpec, examples: &Examples, folds: &[Fold], job: Job) -> Result<Self> {
        let trials = Trials::new(&spec, examples, folds, job)?;
        let spec = trials.settle(spec, job)?;
        Ok(Self {
            family: Family::Bayes(spec),
            relevance: Vec::new(),
            outputs: trials.predict(&spec, job)?.concat(),
        })
    }
}

/// For rows that cannot be folded.
pub(super) fn fallback(examples: &Examples, job: Job) -> Result<Learned> {
    let nearest =
        Family::Knn(KnnSpec { k: Some(1), weights: Some(Weights::Uniform), ..KnnSpec::default() });
    let naive = Family::Bayes(BayesSpec::new(Density::NaiveBayes));
    Learned::new(if examples.layout.classes == 0 { nearest } else { naive }, examples, job)
}

/// At least one. A model that cannot take these columns is passed over, and once time is up so
/// are all that are left.
pub(super) fn all(
    examples: &Examples,
    folds: &[Fold],
    tested: &Examples,
    job: Job,
) -> Result<Vec<Candidate>> {
    let layout = &examples.layout;
    let naive = match words::tune(examples, folds, tested, job.hurried(0.7)) {
        Err(Error::NegativeCount) => Vec::new(),
        found => found?,
    };
    let text_alone = layout.is_only_sparse()
        && !naive.is_empty()
        && layout.terms.iter().all(|term| term.sort != Sort::Given);
    let bayes = bayes_specs(layout, &naive).into_iter().map(Family::Bayes);
    let families: Vec<Family> = bayes
        .chain(knn_specs(examples).into_iter().filter(|_| !text_alone).map(Family::Knn))
        .collect();
    let run = |(at, family): (usize, &Family)| match *family {
        _ if at > 0 && job.is_late() => None,
        Family::Knn(spec) => Some(Candidate::knn(spec, examples, folds, job)),
        Family::Bayes(spec) => Some(Candidate::bayes(spec, examples, folds, job)),
        _ => None,
    };
    // Side by side, candidates fill the gaps in each other's work, but each holds its own copies.
    let results: Vec<Result<Candidate>> = match job.deadline.is_none() && examples.is_small() {
        true => families.par_iter().enumerate().filter_map(run).collect(),
        false => families.iter().enumerate().filter_map(run).collect(),
    };
    job.progress.check()?;
    match results.iter().any(Result::is_ok) {
        true => Ok(results.into_iter().flatten().collect()),
        false => results.into_iter().collect(),
    }
}

/// `naive` holds the best ways of counting any words, the best first.
fn bayes_specs(layout: &Layout, naive: &[BayesSpec]) -> Vec<BayesSpec> {
    let Some(&words) = naive.first().filter(|_| !layout.is_only_sparse()) else {
        return naive.to_vec();
    };
    let spec = |density| BayesSpec {
        text: words.text,
        tokens: words.tokens,
        presence: words.presence,
        alpha: words.alpha,
        ..BayesSpec::new(density)
    };
    let (numbers, indicators) = (
        layout.numbers(),
        layout.values.iter().map(|&values| if values > 2 { values } else { 1 }).sum::<usize>(),
    );
    let joint_up_to = |most| {
        if indicators > 0 && numbers + indicators <= most {
            Categories::Joint
        } else {
            Categories::Independent
        }
    };
    // Supervised bins are few, so ten for each column is a generous guess.
    let sizes = [&layout.values[..], &vec![10; numbers]].concat();
    let mut specs = vec![BayesSpec {
        numeric: if numbers > 0 { Numeric::Bins } else { Numeric::Gaussian },
        ..spec(Density::NaiveBayes)
    }];
    if layout.dense_columns() > 1 && aode_has_room(&sizes, 4 * layout.classes) {
        specs.push(BayesSpec { gaps: true, backoff: 2.0, ..spec(Density::Aode) });
    }
    // A shared covariance costs the cube of the columns once, and own ones once for each class.
    for (density, most_joint, most) in [(Density::Lda, 160, 1000), (Density::Qda, 64, 200)] {
        let categories = joint_up_to(most_joint);
        if (1..=most).contains(&numbers) || categories == Categories::Joint {
            specs.push(BayesSpec { categories, ..spec(density) });
        }
    }
    specs
}

fn knn_specs(examples: &Examples) -> Vec<KnnSpec> {
    let layout = &examples.layout;
    let plain = with_distance(KnnSpec::default(), layout);
    let manhattan = KnnSpec { distance: Some(Distance::Manhattan), ..plain };
    let learned = |spec| KnnSpec { relevance: Relevance::Learn, ..spec };
    // These two scalings copy the rows, and the other distance has no fast path over words.
    let (rescales, learns) = (
        layout.numbers() > 0 && examples.is_small(),
        layout.dense_columns() > 1 && !layout.is_only_sparse(),
    );
    let ranked =
        KnnSpec { scale: Scale::Quantile, ..if layout.has_sparse { plain } else { manhattan } };
    let specs = [
        (plain, true),
        (learned(ranked), learns && rescales),
        (learned(plain), learns),
        (learned(manhattan), learns && rescales && layout.classes == 0 && !layout.has_sparse),
        (ranked, rescales),
        (
            KnnSpec { scale: Scale::Whiten, ..plain },
            rescales && (2..=200).contains(&layout.numbers()),
        ),
    ];
    specs.into_iter().filter(|(_, suits)| *suits).map(|(spec, _)| spec).collect()
}
