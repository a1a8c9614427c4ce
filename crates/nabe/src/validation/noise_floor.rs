//! The lowest RMSE that any regression can reach on these columns, as a range.

use serde::Serialize;

use super::HeldOut;
use crate::Result;
use crate::data::Examples;
use crate::eval::sampled_folds;
use crate::eval::tuning::LeaveOneOut;
use crate::inspection::rounded_to;
use crate::models::FitContext;
use crate::models::knn::with_distance;
use crate::search::TIE;
use crate::spec::{KnnSpec, Relevance, Weights};

const MAX_QUERIES: usize = 8000;

/// Where the noise floor lies, in the target's units. The lower end is an estimate, not a bound.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NoiseFloor {
    /// From the error of the nearest neighbour.
    pub lower: f64,
    /// The lowest held-out RMSE that was seen.
    pub upper: f64,
    /// The RMSE of the nearest neighbour under the best distance found.
    pub nearest_neighbor_error: f64,
    /// What the range means.
    pub message: String,
}

/// Of pairs of an error and its weight.
fn root_mean_square(errors: impl Iterator<Item = (f64, f64)>) -> f64 {
    let add = |(length, total): (f64, f64), (error, weight): (f64, f64)| {
        (length.hypot(error * weight.sqrt()), total + weight)
    };
    let (length, total) = errors.fold((0.0, 0.0), add);
    length / total.sqrt()
}

impl NoiseFloor {
    /// With the best of these models at its upper end.
    pub(crate) fn measure<'a>(
        examples: &Examples,
        models: impl IntoIterator<Item = &'a HeldOut>,
        context: FitContext,
    ) -> Result<Self> {
        let error = |model: &HeldOut| {
            let errors = model.outputs.iter().zip(&model.answers).map(|(a, b)| a - b);
            root_mean_square(errors.zip(model.weights.iter().copied()))
        };
        let upper = models.into_iter().map(error).fold(f64::NAN, f64::min);
        let plain = with_distance(KnnSpec::default(), &examples.layout);
        let mut nearest = nearest_error(&plain, examples, context)?;
        if examples.layout.dense_columns() > 1 && !context.is_past_deadline() {
            let learned = KnnSpec { relevance: Relevance::Learn, ..plain };
            nearest = nearest.min(nearest_error(&learned, examples, context)?);
        }
        // Two rows at one point differ by the noise of both (Cover, 1968). Where a model beats that
        // estimate, neighbours are too far apart for it, and the range widens by as much.
        let estimate = nearest / std::f64::consts::SQRT_2;
        let is_sparse = estimate > 1.1 * upper;
        let lower = if estimate > upper { upper * (upper / estimate) } else { estimate.min(upper) };
        let message = if is_sparse {
            "Rows lie too far apart to measure the noise well, so the lower end is rough, and more rows may lower both ends.".into()
        } else if lower >= 0.9 * upper {
            "A better model has little room here: only better columns will help much.".into()
        } else {
            let room = rounded_to(upper - lower, 3);
            format!(
                "A better model could cut the RMSE by up to {room}; past that, only better columns help."
            )
        };
        Ok(Self { lower, upper, nearest_neighbor_error: nearest, message })
    }
}

/// Tied neighbours count as if one were drawn. NaN if no row can be left out.
fn nearest_error(spec: &KnnSpec, examples: &Examples, context: FitContext) -> Result<f64> {
    let folds = sampled_folds(examples, MAX_QUERIES, 2, context.seed);
    let (left_out, _) = LeaveOneOut::by_folds(spec, examples, &folds, 1, context)?;
    let outputs = left_out.outputs(1, Weights::Uniform);
    let tested = left_out.rows.iter().zip(&left_out.voter_lists).zip(outputs);
    let errors = tested.filter_map(|((&row, voters), output)| {
        let reach = voters.first()?.distance * (1.0 + TIE);
        let tied = voters.iter().filter(|it| it.distance <= reach).map(|it| it.multiplicity);
        // The mean of m rows has 1/m of the noise of one.
        let scale = (2.0 / (1.0 + tied.sum::<f64>().max(1.0).recip())).sqrt();
        Some((scale * (examples.answers[row] - output), examples.weight(row)))
    });
    Ok(root_mean_square(errors))
}
