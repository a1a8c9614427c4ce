//! Kriging: a Gaussian process over each query's nearest rows, under a learned metric, for what a
//! trend leaves unexplained.

mod block;
mod coordinates;
mod correction;
mod describe;
mod kernel;
mod learning;
mod pool;
mod sites;
mod solver;
mod tuning;

pub(crate) use coordinates::Coordinate;
pub(crate) use correction::Correction;
pub(crate) use kernel::Kernel;
pub(crate) use tuning::{Trial, fit, trend, try_on};

use super::additive::Additive;
use crate::Result;
use crate::data::Examples;
use crate::error::ensure_valid;
use crate::features::Points;
use crate::monitor::{CancelOnly, Monitor};
use crate::spec::KrigingSpec;
use sites::Sites;
use solver::{Solution, Solver};

#[derive(Clone, Debug)]
pub(crate) struct KrigingParams {
    pub trend: Additive,
    pub kernel: Kernel,
    pub correction: Correction,
}

pub(crate) struct Kriging {
    pub params: KrigingParams,
    k: usize,
    solver: Solver,
}

impl Kriging {
    pub fn new(
        spec: KrigingSpec,
        params: &KrigingParams,
        rows: &Examples,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let KrigingParams { trend, kernel, .. } = params;
        trend.validate(&rows.layout)?;
        let k = spec.k.unwrap_or(1);
        ensure_valid(
            kernel.is_valid_for(&rows.layout) && (1..=KrigingSpec::MAX_K).contains(&k),
            "metric",
        )?;
        let progress = &CancelOnly(progress);
        let sites =
            Sites::new(rows, &rows.counts(), trend, &trend.predict(&rows.points, progress)?);
        Ok(Self {
            params: params.clone(),
            k,
            solver: Solver::new(kernel, sites, &rows.points, progress)?,
        })
    }

    pub fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        let KrigingParams { trend, kernel, correction } = &self.params;
        let mut outputs = trend.predict(points, &CancelOnly(progress))?;
        let slots = outputs.chunks_exact_mut(trend.classes.max(1)).collect();
        let correct = |_, solution: Solution, output: &mut [f64]| {
            let mut residuals = vec![0.0; self.solver.sites.width];
            solution.estimate(self.k, &mut residuals);
            correction.apply(trend, output, &residuals);
        };
        self.solver.solve_each(&kernel.embed(points), self.k, None, slots, &correct, progress)?;
        Ok(outputs)
    }
}
