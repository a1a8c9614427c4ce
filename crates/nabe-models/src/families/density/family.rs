//! The `Family` and `Estimator` implementations of `kernel-density`.

use std::fmt;
use std::sync::Arc;

use nabe_search::distance::Input;

use super::{Density, Smoothing};
use crate::families::knn::{Knn, KnnSpec, NeighborIndex, Weights};
use crate::family::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DensitySpec {
    /// The kernel, bandwidth and tolerances. A bandwidth of 0 is tuned.
    smoothing: Smoothing,
    search: KnnSpec,
}

pub struct DensityEstimate {
    knn: Knn,
    pub density: Arc<Density>,
    smoothing: Smoothing,
}

impl fmt::Display for DensitySpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Smoothing { kernel, bandwidth, absolute_tolerance, relative_tolerance } =
            self.smoothing;
        let mut spec = self.search.writer("kernel-density", f);
        spec.always("kernel", kernel).stated("bandwidth", (bandwidth > 0.0).then_some(bandwidth));
        spec.always("atol", absolute_tolerance).always("rtol", relative_tolerance).finish(f)
    }
}

impl Family for DensitySpec {
    const NAMES: &'static [&'static str] = &["kernel-density"];
    type Learned = ();
    type Stored = ();

    fn read(name: &str, keys: &mut Keys) -> Result<Self> {
        keys.is_auto("bandwidth");
        let bandwidth =
            keys.number("bandwidth", "auto or above 0", |it| it > 0.0 && it.is_finite())?;
        let smoothing = Smoothing {
            kernel: keys.word("kernel")?.unwrap_or_default(),
            bandwidth: bandwidth.unwrap_or(0.0),
            absolute_tolerance: keys.non_negative("atol")?.unwrap_or(0.0),
            relative_tolerance: keys.non_negative("rtol")?.unwrap_or(0.0),
        };
        Ok(Self { smoothing, search: KnnSpec::of_search(name, keys, None, Weights::Uniform)? })
    }

    fn file_defaults(name: &str, spec: &str) -> Vec<&'static str> {
        KnnSpec::file_defaults(name, spec)
    }

    fn properties(self) -> Properties {
        Properties { targets: Targets::Unused, has_coverage: false, ..self.search.properties() }
    }

    fn fit(mut self, examples: &Examples, context: FitContext) -> Result<(Self, ())> {
        if self.smoothing.bandwidth == 0.0 {
            let (totals, progress) = (examples.totals(), context.progress);
            let knn = Knn::new(&self.search, &[], TrainingInfo::of(examples, &totals), progress)?;
            let density = Density::of(&knn, examples.weights.as_deref(), progress)?;
            self.smoothing.bandwidth = density.best_bandwidth(self.smoothing.kernel, progress)?;
        }
        Ok((self, ()))
    }

    fn build(self, (): &(), training: TrainingInfo, progress: &dyn Monitor) -> Built {
        let knn = Knn::new(&self.search, &[], training, progress)?;
        let density = Density::of(&knn, training.rows()?.weights.as_deref(), progress)?.into();
        Ok(Box::new(DensityEstimate { knn, density, smoothing: self.smoothing }))
    }

    fn arrays(self, (): &(), _: &dyn Estimator, training: TrainingInfo, _: &str) -> Result<Arrays> {
        let (rows, numbers) = (training.rows()?, &training.rows()?.points.numbers);
        let cells = numbers.block(0..rows.rows(), &mut Vec::new()).to_vec();
        Ok(rows.targets_and_weights().with("rows", &[rows.rows(), numbers.width()], cells))
    }
}

impl Density {
    /// Estimates the density of a k-NN's rows, under its distance.
    pub fn of(knn: &Knn, weights: Option<&[f64]>, progress: &dyn Monitor) -> Result<Self> {
        let NeighborIndex { preprocessor, rows, .. } = &knn.neighbor_index;
        if preprocessor.metric.distance.input() == Input::Distances {
            return Err(Error::unsupported("this model", "give a density", "it has no columns"));
        }
        let points = preprocessor.apply(&rows.points);
        Self::new((&points, &preprocessor.metric), &rows.layout, weights, progress)
    }

    /// Returns the log density at each point. `knn` is the model that this density was made from.
    pub fn score(
        &self,
        knn: &Knn,
        points: &Points,
        smoothing: Smoothing,
        progress: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        let preprocessor = &knn.neighbor_index.preprocessor;
        let queries = match preprocessor.keeps_columns_apart() && points.sparse.is_none() {
            true => preprocessor.apply_with_missing(points, false),
            false => preprocessor.apply(points),
        };
        self.log_densities(&queries, smoothing, progress)
    }
}

impl Estimator for DensityEstimate {
    fn score_rows(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        self.density.score(&self.knn, points, self.smoothing, progress)
    }

    fn knn(&self) -> Option<&Knn> {
        Some(&self.knn)
    }
}
