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
use crate::conformal::Doubt;
use crate::data::Examples;
use sites::Sites;
use solver::{Solution, Solver};

#[derive(Clone, Debug)]
pub struct KrigingFit {
    pub trend: Additive,
    pub kernel: Kernel,
    pub correction: Correction,
    /// Whether sites with large residuals [count for less](Sites::discount_outliers).
    pub is_robust: bool,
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
        let sites = Sites::new(rows, trend, params.is_robust, progress)?;
        let solver = Solver::new(kernel, sites, &rows.points, progress)?;
        Ok(Self { params: params.clone(), k, solver })
    }

    /// Returns the outputs and their doubts, which mean something only for a regression.
    pub fn predict(
        &self,
        points: &Points,
        progress: &dyn Monitor,
    ) -> Result<(Vec<f64>, Vec<Doubt>)> {
        let KrigingFit { trend, kernel, correction, .. } = &self.params;
        let mut outputs = trend.predict(points, &CancelOnly(progress))?;
        let mut doubts = vec![Doubt::default(); points.rows()];
        let slots = outputs.chunks_exact_mut(trend.classes.max(1)).zip(&mut doubts).collect();
        let correct = |_, solution: Solution, (output, doubt): (&mut [f64], &mut Doubt)| {
            let mut residuals = vec![0.0; self.solver.sites.width];
            solution.estimate(self.k, &mut residuals);
            *doubt = in_target_units(solution.doubt(), trend, output);
            correction.apply(trend, output, &residuals);
        };
        self.solver.solve_each(&kernel.embed(points), self.k, None, slots, &correct, progress)?;
        Ok((outputs, doubts))
    }
}

/// Converts the doubt of a residual to that of the prediction whose trend is `output`.
fn in_target_units(doubt: Doubt, trend: &Additive, output: &[f64]) -> Doubt {
    Doubt { deviation: doubt.deviation * sites::sensitivity(trend, output), ..doubt }
}
