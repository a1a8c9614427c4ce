//! The loss of predicting a row from its nearest neighbour, and whether more rows would lower it.
//!
//! The least possible error follows from that loss only once neighbours are so near that they
//! differ by noise alone. So, as in the Gamma test, the loss is also measured for further
//! neighbours, and extrapolated to distance 0. With few rows for their dimension all neighbours
//! are about equally far, and that extrapolation says nothing.

use nabe_core::stats::{dot, effective_size, magnitude};
use nabe_models::data::Examples;
use nabe_models::families::knn::{
    Cutoff, KnnSpec, LeaveOneOut, Relevance, Scale, Voter, Weights, with_distance,
};
use nabe_models::family::FitContext;
use nabe_models::scoring::sampled_folds;
use nabe_search::distance::Distance;

use crate::Result;

/// The numbers of near neighbours and of further ones. Four have well under half the variance of
/// one, and in two dimensions the further ones lie nearly three times as far.
const NEAR: usize = 4;
const FURTHER: usize = 32;
/// The loss has settled if, at distance 0 and less two standard errors, this fraction of it is
/// left.
const MIN_LEFT: f64 = 0.5;

/// Returns enough leave-one-out queries to estimate an error within about half a point, or within
/// one point if the table is large and each query costs more.
fn queries(examples: &Examples) -> usize {
    if examples.is_small() { 8000 } else { 2500 }
}

/// The nearest neighbour's loss: the error rate for classification, or RMSE / √2 for regression.
/// Tied neighbours count as if one were drawn. The loss is NaN if no row can be left out.
#[derive(Clone, Copy)]
pub(super) struct NearestLoss {
    pub loss: f64,
    /// A lower bound on the loss for any number of rows, or `None` if the loss has not settled.
    pub limit: Option<f64>,
    /// Whether nearer neighbours are clearly better than further ones.
    pub is_falling: bool,
}

impl NearestLoss {
    /// Measures the loss under a few distances, and returns the lowest with its spec.
    pub fn best(examples: &Examples, context: FitContext) -> Result<(Self, KnnSpec)> {
        let layout = &examples.layout;
        let plain = with_distance(KnnSpec::default(), layout);
        let learned = KnnSpec { relevance: Relevance::Learn, ..plain };
        let ranked =
            KnnSpec { scale: Scale::Quantile, distance: Some(Distance::Manhattan), ..learned };
        // Learning a weight for each feature of a file takes longer than all the models, and gains little.
        let learns = layout.dense_columns() > 1 && !layout.has_media;
        let ranks = learns && layout.numbers() > 0 && !layout.has_sparse && examples.is_small();
        // On a large table the distance is chosen on a quarter of the rows, and only the best is
        // run on all.
        let is_large = examples.rows() > 2 * queries(examples);
        let count = if is_large { examples.rows() / 4 } else { examples.rows() };
        let trial = examples.sample(count, context.seed.wrapping_add(1));
        let mut best = (Self::of(&plain, &trial, &|row| trial.weight(row), context)?, plain);
        for (spec, applies) in [(learned, learns), (ranked, ranks)] {
            if applies && !context.is_past_deadline() {
                let found = Self::of(&spec, &trial, &|row| trial.weight(row), context)?;
                best = if found.loss < best.0.loss { (found, spec) } else { best };
            }
        }
        if is_large {
            best.0 = Self::of(&best.1, examples, &|row| examples.weight(row), context)?;
        }
        Ok(best)
    }

    /// Measures the loss under `spec`. `weight` says how much each left-out row counts.
    pub fn of(
        spec: &KnnSpec,
        examples: &Examples,
        weight: &dyn Fn(usize) -> f64,
        context: FitContext,
    ) -> Result<Self> {
        let (folds, step) =
            (sampled_folds(examples, queries(examples), 2, context.seed), examples.k_step());
        let (left_out, _) = LeaveOneOut::by_folds(spec, examples, &folds, FURTHER * step, context)?;
        // In this unit no square overflows.
        let unit = if examples.layout.classes == 0 { magnitude(&examples.targets) } else { 1.0 };
        // The mean loss and distance of the first k neighbours.
        let among = |row: usize, voters: &[Voter], k: usize| {
            let loss = |voter: &Voter| match examples.layout.classes {
                // Equal rows vote as their mean, which has less noise than one of them.
                0 => {
                    let rows = (voter.multiplicity / step as f64).round().max(1.0);
                    (voter.answer / unit - examples.targets[row] / unit).powi(2)
                        / (1.0 + 1.0 / rows)
                }
                _ => f64::from(voter.answer != examples.targets[row]),
            };
            let votes = Cutoff::at(voters, k).votes(voters, Weights::Uniform);
            [&loss as &dyn Fn(&Voter) -> f64, &|voter| voter.distance]
                .map(|of| mean(&Vec::from_iter(voters.iter().map(of)), &votes))
        };
        let tested = left_out.rows.iter().zip(&left_out.voter_lists).filter(|it| !it.1.is_empty());
        let (rows, found): (Vec<usize>, Vec<_>) = tested
            .map(|(&row, voters)| (row, [1, NEAR, FURTHER].map(|k| among(row, voters, k * step))))
            .unzip();
        let weights = Vec::from_iter(rows.iter().map(|&row| weight(row)));
        let groups =
            examples.groups.as_ref().map(|all| Vec::from_iter(rows.iter().map(|&it| all[it])));
        let each = |of: &dyn Fn(&[[f64; 2]; 3]) -> f64| Vec::from_iter(found.iter().map(of));
        let less_noise = |values: Vec<f64>| {
            let centre = mean(&values, &weights);
            let squares = Vec::from_iter(values.iter().map(|it| (it - centre).powi(2)));
            // Neighbours judge each other, so a pair is often counted from both sides.
            let size = effective_size(&values, &weights, groups.as_deref()) / 1.5;
            centre - 2.0 * (mean(&squares, &weights) / size).sqrt()
        };
        let [nearest, near, far] = [0, 1, 2].map(|at| mean(&each(&|it| it[at][1]), &weights));
        let loss = mean(&each(&|it| it[0][0]), &weights);
        let lever = near / (far - near);
        // Where every row has an equal one, the distance is 0 already.
        let at_zero = match nearest > 0.0 {
            true => less_noise(each(&|it| it[1][0] - lever * (it[2][0] - it[1][0]))),
            false => less_noise(each(&|it| it[0][0])),
        };
        let limit =
            (at_zero >= MIN_LEFT * loss).then(|| at_zero.min(less_noise(each(&|it| it[0][0]))));
        let is_falling = nearest > 0.0 && less_noise(each(&|it| it[2][0] - it[1][0])) > 0.0;
        // A regression's losses are returned as roots, in the target's unit.
        let scaled = |it: f64| {
            if examples.layout.classes == 0 { unit * it.max(0.0).sqrt() } else { it.max(0.0) }
        };
        let loss = if loss.is_nan() { loss } else { scaled(loss) };
        Ok(Self { loss, limit: limit.map(scaled), is_falling })
    }
}

fn mean(values: &[f64], weights: &[f64]) -> f64 {
    dot(values, weights) / weights.iter().sum::<f64>()
}
