//! A Gaussian mixture over rows with no classes.

mod arrays;
mod em;
mod start;

pub use em::{CovarianceType, MixtureParameters};

use std::fmt;

use nabe_core::stats::{argmax, log_sum};
use rand::RngExt;

use em::MixtureRows;

use crate::family::prelude::*;

/// The settings of `mixture`. Stated arrays replace parts of the start: `start.weights`,
/// `start.means`, `start.covariances` and `start.probabilities`. `start.draws` replaces the random
/// numbers, and `start.previous` is the log-likelihood of an earlier fit that this one goes on
/// from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MixtureSpec {
    components: usize,
    covariance: CovarianceType,
    /// The constant that is added to every variance.
    floor: f64,
    iterations: usize,
    tolerance: f64,
    start: start::Start,
    /// The number of starts, of which the likeliest result is kept.
    starts: usize,
}

impl fmt::Display for MixtureSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spec = SpecWriter::new("mixture", f);
        spec.always("components", self.components).always("covariance", self.covariance);
        spec.always("floor", self.floor).always("iterations", self.iterations);
        spec.always("tolerance", self.tolerance).always("start", self.start);
        spec.always("starts", self.starts).finish(f)
    }
}

impl Family for MixtureSpec {
    const NAMES: &'static [&'static str] = &["mixture"];
    type Learned = Arrays;
    type Stored = NamedArrays;

    fn read(_: &str, keys: &mut Keys) -> Result<Self> {
        let is_count = |it: f64| it >= 0.0 && it.fract() == 0.0;
        let iterations = keys.number("iterations", "a whole number", is_count)?;
        Ok(Self {
            components: keys.count("components")?.unwrap_or(1),
            covariance: keys.word("covariance")?.unwrap_or_default(),
            floor: keys.non_negative("floor")?.unwrap_or(1e-6),
            iterations: iterations.map_or(100, |count| count as usize),
            tolerance: keys.non_negative("tolerance")?.unwrap_or(1e-3),
            start: keys.word("start")?.unwrap_or_default(),
            starts: keys.count("starts")?.unwrap_or(1),
        })
    }

    fn properties(self) -> Properties {
        Properties::whole(Targets::Unused)
    }

    fn fit(self, examples: &Examples, context: FitContext) -> Result<(Self, Arrays)> {
        let (layout, count) = (&examples.layout, self.components);
        if layout.has_sparse || examples.weights.is_some() {
            let action = "take text, sparse columns or weights";
            return Err(Error::unsupported("a mixture", action, "leave them out"));
        }
        if count > examples.rows() {
            let rows = examples.rows();
            return Err(Error::Setting(format!(
                "{rows} rows cannot be fitted by {count} components"
            )));
        }
        let rows = MixtureRows {
            points: &examples.points,
            cardinalities: &layout.cardinalities,
            covariance_type: self.covariance,
            floor: self.floor,
            progress: context.progress,
        };
        let mut stated =
            layout.stated.get("start.draws").map_or(&[][..], |it| it.1).iter().copied();
        let mut rng = context.rng(0);
        let mut draw =
            || stated.next().filter(|it| (0.0..1.0).contains(it)).unwrap_or_else(|| rng.random());
        let previous =
            layout.stated.shaped("start.previous", &[])?.map_or(f64::NEG_INFINITY, |it| it[0]);
        let mut best = (MixtureParameters::default(), Vec::new(), false);
        for attempt in 0..self.starts {
            let mut mixture = self.first_guess(&rows, examples, &mut draw)?;
            let (history, converged) =
                rows.converge(&mut mixture, self.iterations, self.tolerance, previous)?;
            if attempt == 0 || history.last() > best.1.last() {
                best = (mixture, history, converged);
            }
        }
        let learned = best.0.arrays(layout).with("history", &[best.1.len()], best.1);
        Ok((self, learned.with("converged", &[], vec![f64::from(best.2)])))
    }

    fn build(self, learned: &Arrays, training: TrainingInfo, _: &dyn Monitor) -> Built {
        Ok(Box::new(MixtureParameters::of(learned, self.covariance, training.layout)?))
    }

    fn arrays(
        self,
        learned: &Arrays,
        _: &dyn Estimator,
        training: TrainingInfo,
        group: &str,
    ) -> Result<Arrays> {
        match group {
            "factors" => MixtureParameters::of(learned, self.covariance, training.layout)?
                .factors(training.layout),
            _ => Ok(learned.clone()),
        }
    }
}

impl Estimator for MixtureParameters {
    /// The number of each row's likeliest component, from 0.
    fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        let logs = self.log_joint(points, progress)?;
        Ok(logs.chunks_exact(self.weights.len()).map(|logs| argmax(logs) as f64).collect())
    }

    fn log_joint(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        self.log_terms(points, progress)
    }

    fn score_rows(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        let logs = self.log_joint(points, progress)?;
        Ok(logs.chunks_exact(self.weights.len()).map(log_sum).collect())
    }
}
