//! The lowest RMSE that any regression can reach on these columns, as a range.

use nabe_core::stats::rounded_to;
use nabe_models::data::Examples;
use nabe_models::family::FitContext;
use serde::Serialize;

use super::HeldOut;
use super::nearest_loss::NearestLoss;
use crate::Result;

/// An estimated range for the noise floor, in the target's units.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NoiseFloor {
    /// A bound from the error of the nearest neighbour, or 0 where the rows are too few to show
    /// that this error has settled.
    pub lower: f64,
    /// The lowest held-out RMSE that was seen.
    pub upper: f64,
    /// The RMSE of the nearest neighbour under the best distance found.
    pub nearest_neighbor_error: f64,
    /// An interpretation of the range in words.
    pub message: String,
}

/// The weighted RMSE of (error, weight) pairs.
fn root_mean_square(errors: impl Iterator<Item = (f64, f64)>) -> f64 {
    let add = |(length, total): (f64, f64), (error, weight): (f64, f64)| {
        (length.hypot(error * weight.sqrt()), total + weight)
    };
    let (length, total) = errors.fold((0.0, 0.0), add);
    length / total.sqrt()
}

impl NoiseFloor {
    /// Estimates the range, with the best of these models at its upper end.
    pub(crate) fn measure<'a>(
        examples: &Examples,
        models: impl IntoIterator<Item = &'a HeldOut>,
        context: FitContext,
    ) -> Result<Self> {
        let error = |model: &HeldOut| {
            let errors = model.outputs.iter().zip(&model.targets).map(|(a, b)| a - b);
            root_mean_square(errors.zip(model.weights.iter().copied()))
        };
        let upper = models.into_iter().map(error).fold(f64::NAN, f64::min);
        // Two rows at one point differ by the noise of both (Cover, 1968). A model that beats that
        // estimate shows that the neighbours miss something.
        let nearest = NearestLoss::best(examples, context)?.0;
        let lower = nearest.limit.filter(|&lower| lower <= upper).unwrap_or(0.0);
        let message = if upper == 0.0 {
            "These columns settle the target.".into()
        } else if lower == 0.0 {
            "The rows are too few for their columns to show how much lower it may be, so a better model may help.".into()
        } else if lower >= 0.9 * upper {
            "A better model has little room here: only better columns will help much.".into()
        } else {
            let room = rounded_to(upper - lower, 3);
            format!(
                "A better model could cut the RMSE by up to {room}; past that, only better columns help."
            )
        };
        let nearest_neighbor_error = std::f64::consts::SQRT_2 * nearest.loss;
        Ok(Self { lower, upper, nearest_neighbor_error, message })
    }
}
