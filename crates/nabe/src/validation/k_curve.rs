//! Training and validation scores against k.

use nabe_core::monitor::CancelOnly;
use nabe_models::data::Prepared;
use nabe_models::families::Params;
use nabe_models::families::knn::{LeaveOneOut, Weights, all_ks, index, with_distance};
use nabe_models::family::FitContext;
use nabe_models::scoring::sampled_folds;

use super::Progress;
use crate::{Dataset, Error, Metric, Result, Settings, Spec};

/// A neighbour model's score at each k.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KCurve {
    /// The values of k, counting from 1 or in steps of a typical row's weight and duplicates.
    pub k: Vec<usize>,
    /// The scores on the training rows, each of which is its own nearest neighbour.
    pub training: Vec<f64>,
    /// The leave-one-out scores.
    pub validation: Vec<f64>,
}

/// Scores a `knn` spec at every k, with uniform votes unless it states others.
pub fn k_curve(
    data: &Dataset,
    spec: &Spec,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<KCurve> {
    data.require_one_label()?;
    let Params::Knn(knn) = spec.params else {
        return Err(Error::unsupported(spec, "be scored against k", "only knn can"));
    };
    let cancel_only = CancelOnly(&progress);
    let Prepared { examples, objective, .. } =
        data.prepare_for_folds(knn.tokens, settings, &cancel_only)?.0;
    let mut knn = with_distance(knn, &examples.layout);
    knn.median |= objective.metric == Metric::Mae;
    let context = FitContext::under(settings, &objective, &cancel_only);
    let mut k = all_ks(&examples);
    k.extend((k[k.len() - 1]..=knn.k.unwrap_or(1)).step_by(examples.k_step()).skip(1));
    let largest = k[k.len() - 1];
    let folds = sampled_folds(&examples, 10_000, settings.folds, settings.seed);
    let (left_out, relevance) = LeaveOneOut::by_folds(&knn, &examples, &folds, largest, context)?;
    let index = index(&knn, &relevance, &examples, context)?;
    let voters = index.collect(&examples.points.select(&left_out.rows), largest, &cancel_only)?;
    let training = LeaveOneOut::from_voters(&knn, voters, left_out.rows.clone(), &examples);
    let weights = [knn.weights.unwrap_or(Weights::Uniform)];
    let scores = |found: &LeaveOneOut| {
        let each = found.accumulators(&k, &weights, &objective);
        each.iter().map(|sums| sums.score(objective.metric, objective.positive)).collect()
    };
    Ok(KCurve { training: scores(&training), validation: scores(&left_out), k })
}
