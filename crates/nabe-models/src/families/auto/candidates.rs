//! The models that may join a blend, each tuned and with its out-of-fold predictions.

use nabe_core::monitor::Monitor;
use nabe_core::stats::proportions;
use nabe_core::{Error, Result};
use nabe_search::distance::Distance;
use rayon::prelude::*;
use strum::VariantArray;

use super::{Calibration, blend, curves, stacking, words};
use crate::conformal::Doubt;
use crate::data::{Examples, Fold, Metric};
use crate::families::additive::{self, AdditiveSpec};
use crate::families::bayes::{
    BayesSpec, BayesStats, Categories, CrossValidation, Density, Numeric, aode_is_worth_trying,
};
use crate::families::knn::{
    KnnSpec, LeaveOneOut, Relevance, Scale, WEIGHTINGS, Weights, sparse_ks, with_distance,
};
use crate::families::kriging::{self, KrigingFit, KrigingSpec, Trend};
use crate::families::svm::{self, SvmSpec};
use crate::families::{Fitted, Params};
use crate::family::FitContext;

/// A table of up to this many rows also tries kernels over all its columns, whose cost is the square of
/// that. The Laplacian one lowers the mean loss of such tables by 0.5% to 2%.
const MAX_SVM_ROWS: usize = 2000;

/// A tuned model that is still to learn from all the rows.
pub(super) enum CandidateSpec {
    Bayes(BayesSpec),
    /// A k-NN spec with any learned column weights.
    Knn(KnnSpec, Vec<f64>),
    Additive(AdditiveSpec),
    /// A kriging spec with the first fold's metric, and the correction that suits all folds.
    Kriging(KrigingSpec, KrigingFit),
    /// An SVM spec with the gain of its scores.
    Svm(SvmSpec, f64),
}

pub(super) struct Candidate {
    pub spec: CandidateSpec,
    /// The predictions for the folds' test rows, in fold order.
    pub outputs: Vec<f64>,
    /// Their doubts, if the model has any.
    pub doubts: Vec<Doubt>,
}

impl Candidate {
    /// Fits each candidate to all the rows.
    pub fn learn_all(
        candidates: Vec<Self>,
        examples: &Examples,
        context: FitContext,
    ) -> Result<Vec<Fitted>> {
        let spec = candidates.iter().find_map(|candidate| match candidate.spec {
            CandidateSpec::Additive(spec) => Some(spec),
            CandidateSpec::Kriging(spec, _) => Some(spec.additive()),
            CandidateSpec::Bayes(_) | CandidateSpec::Knn(..) | CandidateSpec::Svm(..) => None,
        });
        let additive = match spec {
            Some(spec) => additive::fit_cached(spec, examples, context)?,
            None => additive::constant(examples),
        };
        let learn = |candidate: Self| {
            Ok(match candidate.spec {
                CandidateSpec::Bayes(spec) => {
                    Fitted::Bayes(spec, BayesStats::new(&spec, examples, context)?)
                }
                CandidateSpec::Knn(spec, relevance) => Fitted::Knn(spec, relevance),
                CandidateSpec::Svm(spec, gain) => {
                    Fitted::Svm(spec, svm::fit(spec, gain, examples, context)?)
                }
                CandidateSpec::Additive(spec) => Fitted::Additive(spec, additive.clone()),
                CandidateSpec::Kriging(spec, learned) => Fitted::Kriging(
                    spec,
                    kriging::refine(spec, learned, &additive, examples, context)?,
                ),
            })
        };
        candidates.into_par_iter().map(learn).collect()
    }

    fn knn(
        spec: KnnSpec,
        examples: &Examples,
        folds: &[Fold],
        context: FitContext,
    ) -> Result<Self> {
        let spec = KnnSpec { median: context.objective.metric == Metric::Mae, ..spec };
        let ks = sparse_ks(examples);
        let (left_out, relevance) =
            LeaveOneOut::from_training_rows(&spec, examples, folds, ks[ks.len() - 1], context)?;
        let (k, weights) = left_out.best(&ks, &WEIGHTINGS, context.objective);
        let spec =
            CandidateSpec::Knn(KnnSpec { k: Some(k), weights: Some(weights), ..spec }, relevance);
        Ok(Self { spec, outputs: left_out.outputs(k, weights), doubts: Vec::new() })
    }

    fn bayes(
        spec: BayesSpec,
        examples: &Examples,
        folds: &[Fold],
        context: FitContext,
    ) -> Result<Self> {
        let validation = CrossValidation::new(&spec, examples, folds, context)?;
        let spec = validation.choose(spec, context)?;
        let outputs = validation.predict(&spec, context)?.concat();
        Ok(Self { spec: CandidateSpec::Bayes(spec), outputs, doubts: Vec::new() })
    }
}

/// Returns the weights that suit a small table before its folds are seen, or none for another table.
/// As a prior, they lower the mean loss of 60 such tables by 0.5% to 1%.
pub(super) fn expected_weights(candidates: &[Candidate]) -> Vec<f64> {
    let is_laplacian = |it: &Candidate| {
        matches!(
            it.spec,
            CandidateSpec::Svm(SvmSpec { kernel: Some(svm::Kernel::Laplacian), .. }, _)
        )
    };
    let parts = |it: &Candidate| match it.spec {
        _ if is_laplacian(it) => 4.0,
        CandidateSpec::Kriging(..) => 2.0,
        CandidateSpec::Knn(
            KnnSpec { relevance: Relevance::Learn, scale: Scale::Quantile, .. },
            _,
        ) => 1.0,
        _ => 0.0,
    };
    match candidates.iter().any(is_laplacian) {
        true => proportions(&Vec::from_iter(candidates.iter().map(parts))),
        false => Vec::new(),
    }
}

/// Fits a default model to rows on which nothing can be tuned.
pub(super) fn fallback(examples: &Examples, context: FitContext) -> Result<Fitted> {
    if !examples.layout.monotone.is_empty() {
        return Params::Additive(AdditiveSpec::default()).fit(examples, context);
    }
    let nearest = KnnSpec { k: Some(1), weights: Some(Weights::Uniform), ..KnnSpec::default() };
    if examples.layout.classes == 0 || super::has_unique_labels(examples) {
        return Ok(Fitted::Knn(with_distance(nearest, &examples.layout), Vec::new()));
    }
    let spec = BayesSpec::new(Density::NaiveBayes);
    Ok(Fitted::Bayes(spec, BayesStats::new(&spec, examples, context)?))
}

/// Returns at least one candidate. Skips models that cannot take these columns, and all that remain
/// after the deadline.
pub(super) fn all(
    examples: &Examples,
    folds: &[Fold],
    tested: &Examples,
    context: FitContext,
) -> Result<Vec<Candidate>> {
    let layout = &examples.layout;
    let curves = |trends: &[Trend]| curves::candidates(examples, folds, tested, trends, context);
    if !layout.monotone.is_empty() {
        return curves(&[Trend::Additive]);
    }
    let naive = match words::tune(examples, folds, tested, context.with_time_fraction(0.7)) {
        Err(Error::NegativeCount) => Vec::new(),
        found => found?,
    };
    let text_alone =
        layout.is_only_sparse() && !naive.is_empty() && layout.terms.sparse_inputs.is_empty();
    // The other candidates can predict a count of 0, whose deviance has no bound.
    let is_count = context.objective.is_poisson() && additive::is_worth_trying(examples);
    if is_count || depends_on_dates(examples, context)? {
        return curves(&[Trend::Additive]);
    }
    // Under a time limit, those that give most for their time go first. Kriging is fitted along
    // with the additive model that it starts from.
    let mut jobs = Vec::from_iter(bayes_specs(examples, &naive).into_iter().map(Job::Bayes));
    let is_small = examples.rows() <= MAX_SVM_ROWS && !layout.has_sparse && !layout.has_media;
    if svm::is_worth_trying(examples) || is_small && layout.numbers() > 1 && layout.classes == 0 {
        jobs.insert(if layout.has_media { 0 } else { jobs.len() }, Job::Svm(SvmSpec::default()));
    }
    jobs.extend(additive::is_worth_trying(examples).then_some(Job::Curves));
    let laplacian = SvmSpec { kernel: Some(svm::Kernel::Laplacian), ..SvmSpec::default() };
    jobs.extend((is_small && layout.dense_columns() > 1).then_some(Job::Svm(laplacian)));
    jobs.extend(knn_specs(examples).into_iter().filter(|_| !text_alone).map(Job::Knn));
    let run = |(at, job): (usize, &Job)| {
        (at == 0 || !context.is_past_deadline()).then(|| match *job {
            Job::Knn(spec) => Ok(vec![Candidate::knn(spec, &examples.tamed(), folds, context)?]),
            Job::Bayes(spec) => Ok(vec![Candidate::bayes(spec, examples, folds, context)?]),
            Job::Svm(spec) => {
                let tuned = svm::tune(spec, examples, (folds, tested), context)?;
                Ok(vec![Candidate {
                    spec: CandidateSpec::Svm(tuned.spec, tuned.gain),
                    outputs: tuned.outputs,
                    doubts: Vec::new(),
                }])
            }
            Job::Curves => curves(&[Trend::Additive, Trend::Constant]),
        })
    };
    // Running candidates in parallel keeps every core busy, but each holds its own copies of rows.
    let mut results: Vec<Result<Vec<Candidate>>> =
        match context.deadline.is_none() && examples.is_small() {
            true => jobs.par_iter().enumerate().filter_map(run).collect(),
            false => jobs.iter().enumerate().filter_map(run).collect(),
        };
    context.progress.check()?;
    // The blend must not depend on how much memory happens to be free.
    if let Some(at) = results.iter().position(|it| matches!(it, Err(Error::OutOfMemory { .. }))) {
        return results.swap_remove(at);
    }
    match results.iter().any(Result::is_ok) {
        true => Ok(results.into_iter().flatten().flatten().collect()),
        false => results.into_iter().next().unwrap_or(Err(Error::NoRows)),
    }
}

/// Whether the last candidate is all that would make a model of text keep its rows, and gains too
/// little for that. Without rows a filter is small and private, and is corrected at once.
pub(super) fn keeps_rows_for_little(
    candidates: &[Candidate],
    weights: &[f64],
    tested: &Examples,
    progress: &dyn Monitor,
) -> Result<bool> {
    /// The fraction by which it must cut the squared error.
    const MIN_GAIN: f64 = 0.1;
    let Some((Candidate { spec: CandidateSpec::Svm(..), .. }, others @ [_, ..])) =
        candidates.split_last()
    else {
        return Ok(false);
    };
    if !others.iter().all(|it| matches!(it.spec, CandidateSpec::Bayes(_))) {
        return Ok(false);
    }
    // After calibration, which removes naive Bayes's overconfidence without any rows.
    let error = |candidates: &[Candidate], weights: Option<&[f64]>| {
        let outputs = Vec::from_iter(candidates.iter().map(|it| &it.outputs[..]));
        let weights = weights.map_or_else(|| stacking::weights(&outputs, tested), <[f64]>::to_vec);
        let mut blended = blend(&outputs, &weights);
        Calibration::fit(&blended, tested, progress)?.apply(&mut blended, tested.layout.classes);
        Ok::<_, Error>(stacking::squared_error(&blended, tested))
    };
    // One confident mistake adds 2, and is no reason.
    let unit = tested.totals().iter().sum::<f64>() / tested.rows() as f64;
    Ok(error(candidates, Some(weights))? + 2.0 * unit > (1.0 - MIN_GAIN) * error(others, None)?)
}

/// Whether dates matter while the folds are shuffled. Such folds cannot tell which models carry a
/// trend and a season forward, and only those that start from the additive model do.
fn depends_on_dates(examples: &Examples, context: FitContext) -> Result<bool> {
    /// The fraction of the curves' variance from which losing the dates costs more than the other
    /// candidates gain.
    const MIN_SHARE: f64 = 0.1;
    const MAX_ROWS: usize = 10_000;
    let dates = &examples.layout.dates;
    if dates.is_empty() || examples.order.is_some() || !additive::is_worth_trying(examples) {
        return Ok(false);
    }
    let spec = AdditiveSpec { pairs: Some(0), ..AdditiveSpec::default() };
    let curves = additive::fit(spec, &examples.sample(MAX_ROWS, context.seed), context)?;
    // Words have no size among the terms, and may say far more than any date.
    Ok(!examples.layout.has_sparse && curves.share_of(dates) >= MIN_SHARE)
}

enum Job {
    Bayes(BayesSpec),
    Knn(KnnSpec),
    Curves,
    Svm(SvmSpec),
}

/// Returns the Bayes specs to try. `naive` holds the tuned naive Bayes specs for any text, the best
/// first.
fn bayes_specs(examples: &Examples, naive: &[BayesSpec]) -> Vec<BayesSpec> {
    let layout = &examples.layout;
    // The features of a file repeat each other, and naive Bayes would count each as new evidence.
    if layout.has_media && !layout.has_sparse {
        return Vec::new();
    }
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
    let numbers = layout.numbers();
    let indicators: usize =
        layout.cardinalities.iter().map(|&values| if values > 2 { values } else { 1 }).sum();
    let discriminant = |density, max_joint, max_columns: usize| {
        let is_joint = indicators > 0 && numbers + indicators <= max_joint;
        let categories = if is_joint { Categories::Joint } else { Categories::Independent };
        (is_joint || (1..=max_columns).contains(&numbers))
            .then(|| BayesSpec { categories, ..spec(density) })
    };
    let candidate = |&density: &Density| match density {
        Density::NaiveBayes => {
            let numeric = if numbers > 0 { Numeric::Bins } else { Numeric::Gaussian };
            Some(BayesSpec { numeric, ..spec(density) })
        }
        Density::Aode => aode_is_worth_trying(examples).then(|| BayesSpec {
            missing_is_value: true,
            backoff: 2.0,
            ..spec(density)
        }),
        // A shared covariance costs the cube of the columns once, and per-class ones once for each
        // class.
        Density::Lda => discriminant(density, 160, 1000),
        Density::Qda => discriminant(density, 64, 200),
        // A mixture could not be updated, and the k-NN density would add nothing to k-NN.
        Density::Gmm | Density::KnnDensity => None,
    };
    Density::VARIANTS.iter().filter_map(candidate).collect()
}

fn knn_specs(examples: &Examples) -> Vec<KnnSpec> {
    let layout = &examples.layout;
    let plain = with_distance(KnnSpec::default(), layout);
    if layout.has_media {
        return vec![plain];
    }
    let manhattan = KnnSpec { distance: Some(Distance::Manhattan), ..plain };
    let learned = |spec| KnnSpec { relevance: Relevance::Learn, ..spec };
    // These two scalings copy the rows, and the other distance has no fast path over words.
    let rescales = layout.numbers() > 0 && examples.is_small();
    let learns = layout.dense_columns() > 1 && !layout.is_only_sparse();
    let ranked =
        KnnSpec { scale: Scale::Quantile, ..if layout.has_sparse { plain } else { manhattan } };
    // Beside kriging's learned metric, fixed ones seldom earn a share, least of all with many rows.
    let has_kriging = learns && additive::is_worth_trying(examples);
    // Nor, for classes, does one that is learned on the raw numbers beside one on their ranks.
    let ranks_suffice = has_kriging && rescales && !layout.has_sparse && layout.classes > 0;
    let specs = [
        (plain, !has_kriging || layout.has_sparse),
        (learned(ranked), learns && rescales),
        (learned(plain), learns && !ranks_suffice),
        (learned(manhattan), learns && rescales && layout.classes == 0 && !layout.has_sparse),
        (ranked, rescales && !(has_kriging && examples.rows() > 10_000)),
        (
            KnnSpec { scale: Scale::Whiten, ..plain },
            rescales && !has_kriging && (2..=200).contains(&layout.numbers()),
        ),
    ];
    specs.into_iter().filter(|(_, applies)| *applies).map(|(spec, _)| spec).collect()
}
