//! Kriging: a Gaussian process over each query's nearest rows, under a learned metric, for what a
//! trend leaves unexplained.
//!
//! The losses beside the constants are from `benchmarks/constants.py`, where 0.3% is noise.

mod block;
mod coordinates;
mod correction;
mod describe;
mod family;
mod kernel;
mod learning;
mod pool;
mod sites;
mod solver;
mod spec;
mod stored;
mod tuning;

pub use coordinates::Coordinate;
pub use correction::Correction;
pub use kernel::Kernel;
pub use spec::{KrigingSpec, Trend};
pub use tuning::{Trial, fit, refine, trend, try_on};

use nabe_core::Result;
use nabe_core::error::ensure_valid;
use nabe_core::features::Points;
use nabe_core::monitor::{CancelOnly, Monitor};

use super::additive::Additive;
use crate::data::Examples;
use sites::Sites;
use solver::{Solution, Solver};

#[derive(Clone, Debug)]
pub struct KrigingFit {
    pub trend: Additive,
    pub kernel: Kernel,
    pub correction: Correction,
}

pub struct Kriging {
    pub params: KrigingFit,
    k: usize,
    solver: Solver,
}

impl Kriging {
    pub fn new(
        spec: KrigingSpec,
        params: &KrigingFit,
        rows: &Examples,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let KrigingFit { trend, kernel, .. } = params;
        trend.validate(&rows.layout)?;
        let k = spec.k.unwrap_or(1);
        ensure_valid(
            kernel.is_valid_for(&rows.layout) && (1..=KrigingSpec::MAX_K).contains(&k),
            "metric",
        )?;
        let progress = &CancelOnly(progress);
        let sites =
            Sites::new(rows, &rows.counts(), trend, &trend.predict(&rows.points, progress)?);
        let solver = Solver::new(kernel, sites, &rows.points, progress)?;
        Ok(Self { params: params.clone(), k, solver })
    }

    pub fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        let KrigingFit { trend, kernel, correction } = &self.params;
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
