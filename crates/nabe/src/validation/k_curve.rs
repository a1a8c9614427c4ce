//! Training and validation scores against k.

use nabe_core::monitor::CancelOnly;
use nabe_models::data::Prepared;
use nabe_models::families::Params;
use nabe_models::families::knn::{
    LeaveOneOut, NeighborIndex, Preprocessor, TrainingStats, Weights, all_ks, with_distance,
};
use nabe_models::family::FitContext;
use nabe_models::scoring::sampled_folds;

use super::Progress;
use crate::{Dataset, Error, Metric, Result, Settings, Spec};

/// A neighbour model's score at each k.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KCurve {
    /// From 1 up, or in steps of a typical row's weight and copies.
    pub k: Vec<usize>,
    /// On the training rows, each of which is its own nearest neighbour.
    pub training: Vec<f64>,
    /// On rows that are left out in turn.
    pub validation: Vec<f64>,
}

/// Scores a `knn` spec at every k, with uniform votes unless it states others.
pub fn k_curve(
    data: &Dataset,
    spec: &Spec,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<KCurve> {
    let Params::Knn(knn) = spec.params else {
        return Err(Error::unsupported(spec, "be scored against k", "only knn can"));
    };
    let cancel_only = CancelOnly(&progress);
    let Prepared { examples, objective, .. } =
        data.prepare_for_folds(knn.tokens, settings, &cancel_only)?.0;
    let mut knn = with_distance(knn, &examples.layout);
    knn.median |= objective.metric == Metric::Mae;
    let context =
        FitContext::new(&objective, settings.seed, &cancel_only).within(settings.time_limit);
    let mut k = all_ks(&examples);
    k.extend((k[k.len() - 1]..=knn.k.unwrap_or(1)).step_by(examples.k_step()).skip(1));
    let largest = k[k.len() - 1];
    let (left_out, relevance) = LeaveOneOut::by_folds(
        &knn,
        &examples,
        &sampled_folds(&examples, 10_000, settings.folds, settings.seed),
        largest,
        context,
    )?;
    let stats = TrainingStats::of(&knn, &examples);
    let neighbor_index = NeighborIndex::new(
        Preprocessor::new(&knn, &relevance, &examples, &stats, &cancel_only)?,
        &examples,
        &stats,
        &cancel_only,
    )?;
    let voter_lists =
        neighbor_index.collect(&examples.points.select(&left_out.rows), largest, &cancel_only)?;
    let weights = [knn.weights.unwrap_or(Weights::Uniform)];
    let scores = |found: &LeaveOneOut| {
        found
            .accumulators(&k, &weights, &objective)
            .iter()
            .map(|accumulator| accumulator.score(objective.metric, objective.positive))
            .collect()
    };
    Ok(KCurve {
        training: scores(&LeaveOneOut::from_voters(
            &knn,
            voter_lists,
            left_out.rows.clone(),
            &examples,
        )),
        validation: scores(&left_out),
        k,
    })
}
