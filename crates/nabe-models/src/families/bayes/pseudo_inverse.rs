//! `lda` with a singular covariance, as scikit-learn's solvers treat it: the directions in which
//! no class varies carry no evidence. A variance floor would make them decisive instead.

use std::f64::consts::TAU;

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_core::stats::Eigen;
use nabe_kernels::Isa;
use nabe_kernels::dense::{Cholesky, LANES, add_scaled, dot};

use super::columns::PooledVariances;
use super::covariance::require_matrices;
use super::missing::has_missing;
use super::normals::{Block, Covariances, Normals};
use crate::families::bayes::{BayesSpec, Solver};

/// An eigenvalue of a correlation matrix below this may be only rounding.
const NEGLIGIBLE: f64 = 1e-12;

pub(super) struct PseudoInverse {
    centre: Vec<f64>,
    /// Each row is an axis of the span, scaled to give a variance of 1.
    whitening: Vec<Vec<f64>>,
    whitened_means: Vec<Vec<f64>>,
    constant: f64,
    /// The Gaussians for rows with missing values. The means are projected onto the span, so that
    /// every class is equally far from a row in the other directions, which get a small variance.
    marginals: Normals,
}

/// An eigenvalue and its unit eigenvector.
pub(super) type Axis = (f64, Vec<f64>);

impl PseudoInverse {
    /// Builds the pseudo-inverse, or returns `None` if the shared covariance, which has no floor
    /// yet, can simply be inverted.
    pub fn new(
        statistics: &PooledVariances,
        means: &[Vec<f64>],
        covariance: &Covariances,
        progress: &dyn Monitor,
    ) -> Result<Option<Self>> {
        let (isa, columns, overall) = (Isa::current(), &statistics.columns, &statistics.overall);
        let size = columns.len();
        let Some((scales, axes)) = span(statistics, covariance, progress)? else {
            return Ok(None);
        };
        let centre: Vec<f64> = columns.iter().map(|&c| overall.mean[c]).collect();
        let (mut whitened_means, mut projected_means) = (Vec::new(), Vec::new());
        for mean in means {
            progress.check()?;
            let offset: Vec<f64> = (0..size).map(|i| (mean[i] - centre[i]) * scales[i]).collect();
            let (mut projected, mut whitened) = (vec![0.0; size], Vec::new());
            for (value, axis) in &axes {
                let along = dot(isa, axis, &offset);
                add_scaled(isa, &mut projected, along, axis);
                whitened.push(along / value.sqrt());
            }
            let unscaled = |i: usize| if scales[i] > 0.0 { projected[i] / scales[i] } else { 0.0 };
            projected_means.push((0..size).map(|i| centre[i] + unscaled(i)).collect());
            whitened_means.push(whitened);
        }
        let floor = |i: usize| match scales[i] > 0.0 {
            true => 1e-7 * covariance.entry(0, size, i, i),
            false => overall.variance(columns[i]) + statistics.floor(columns[i]),
        };
        let floored = covariance.clone().plus_diagonal(&(0..size).map(floor).collect::<Vec<_>>());
        let constant = axes.iter().map(|axis| (TAU * axis.0).ln()).sum::<f64>()
            - 2.0 * scales.iter().filter(|&&scale| scale > 0.0).map(|s| s.ln()).sum::<f64>();
        let whiten = |(value, axis): Axis| {
            axis.iter().zip(&scales).map(|(entry, scale)| entry * scale / value.sqrt()).collect()
        };
        Ok(Some(Self {
            whitening: axes.into_iter().map(whiten).collect(),
            marginals: Normals::new(columns.clone(), projected_means, floored, progress)?,
            centre,
            whitened_means,
            constant,
        }))
    }

    /// Adds each class's log density on the span for each row to `logs`.
    pub fn add(&self, block: Block, logs: &mut [f64], progress: &dyn Monitor) -> Result<()> {
        let (isa, count) = (Isa::current(), self.whitened_means.len());
        let (mut incomplete, mut cells) = (Vec::new(), Vec::new());
        for (row, logs) in logs.chunks_exact_mut(count).enumerate() {
            progress.check()?;
            let columns = self.marginals.columns.iter().zip(&self.centre);
            let offset: Vec<f64> = columns.map(|(&c, centre)| block.row(row)[c] - centre).collect();
            if has_missing(&offset) {
                cells.extend(block.row(row));
                incomplete.push(logs);
                continue;
            }
            let whitened: Vec<f64> = self.whitening.iter().map(|w| dot(isa, w, &offset)).collect();
            for (log, mean) in logs.iter_mut().zip(&self.whitened_means) {
                let square: f64 = whitened.iter().zip(mean).map(|(z, m)| (z - m).powi(2)).sum();
                *log -= 0.5 * (square + self.constant);
            }
        }
        let mut marginal = vec![0.0; incomplete.len() * count];
        self.marginals.add(Block { cells: &cells, ..block }, &mut marginal, progress)?;
        incomplete.into_iter().flatten().zip(marginal).for_each(|(log, more)| *log += more);
        Ok(())
    }
}

/// The column scales and the axes that the spec's solver keeps of a singular covariance.
pub(super) fn span(
    PooledVariances { spec, columns, overall, .. }: &PooledVariances,
    covariance: &Covariances,
    progress: &dyn Monitor,
) -> Result<Option<(Vec<f64>, Vec<Axis>)>> {
    let standardise = |(at, &c): (usize, &usize)| {
        let deviation = covariance.entry(0, columns.len(), at, at).sqrt();
        let rounding = 1e-13 * (overall.mean[c].abs() + overall.variance(c).sqrt());
        if deviation > rounding { deviation.recip() } else { 0.0 }
    };
    let mut scales = Vec::from_iter(columns.iter().enumerate().map(standardise));
    let tolerance = if spec.solver == Solver::Svd { spec.rank_tolerance } else { 0.0 };
    let min_eigenvalue = tolerance.powi(2).max(NEGLIGIBLE);
    if spec.solver == Solver::Cholesky
        || is_invertible(covariance, &scales, min_eigenvalue, progress)?
    {
        return Ok(None);
    }
    if spec.solver == Solver::Lsqr {
        scales.iter_mut().for_each(|scale| *scale = f64::from(*scale > 0.0));
    }
    let axes = axes(spec, covariance, &scales, progress, &|value, largest| match spec.solver {
        Solver::Lsqr => value > 1e-14 * largest,
        Solver::Svd | Solver::Cholesky => value > min_eigenvalue,
    })?;
    Ok((!axes.is_empty()).then_some((scales, axes)))
}

/// Whether every eigenvalue of the scaled covariance is surely above `min_eigenvalue`. The trace of
/// the inverse bounds the smallest, at a fraction of the cost of finding it.
fn is_invertible(
    covariance: &Covariances,
    scales: &[f64],
    min_eigenvalue: f64,
    progress: &dyn Monitor,
) -> Result<bool> {
    let (isa, size) = (Isa::current(), scales.len());
    let matrix = match covariance {
        Covariances::LowRank(all) => return Ok(all[0].diagonal.iter().all(|&added| added > 0.0)),
        _ if scales.contains(&0.0) => return Ok(false),
        Covariances::Full(all) => &all[0],
        Covariances::Diagonal(_) => return Ok(true),
    };
    let entry = |i: usize, j: usize| matrix[i * size + j] * scales[i] * scales[j];
    let (factor, mut trace) = (Cholesky::checked(isa, size, entry, || progress.check())?, 0.0);
    for first in (0..size).step_by(LANES) {
        progress.check()?;
        let columns = factor.inverse_columns(isa, first);
        trace += dot(isa, &columns, &columns);
    }
    Ok(trace * min_eigenvalue < 1.0)
}

/// The axes of the scaled covariance whose eigenvalue passes `keep(value, largest value)`.
pub(super) fn axes(
    spec: &BayesSpec,
    covariance: &Covariances,
    scales: &[f64],
    progress: &dyn Monitor,
    keep: &dyn Fn(f64, f64) -> bool,
) -> Result<Vec<Axis>> {
    let (isa, size) = (Isa::current(), scales.len());
    let eigen = |matrix: Vec<f64>, size: usize| -> Result<Vec<Axis>> {
        let eigen = Eigen::of(matrix, size, progress)?;
        let kept = eigen.pairs().filter(|pair| keep(pair.0, eigen.values[0]));
        Ok(kept.map(|(value, vector)| (value, vector.to_vec())).collect())
    };
    match covariance {
        Covariances::Diagonal(_) => Ok(Vec::new()),
        Covariances::Full(all) => {
            require_matrices(spec, 5.0, size)?;
            let scaled = |at: usize| all[0][at] * scales[at / size] * scales[at % size];
            eigen((0..size * size).map(scaled).collect(), size)
        }
        // FᵀF and FFᵀ have the same eigenvalues, and Fᵀ maps the one's vectors to the other's.
        Covariances::LowRank(all) => {
            let low = &all[0];
            let gram =
                low.gram(&scales.iter().copied().enumerate().collect::<Vec<_>>(), progress)?;
            let lift = |(value, vector): Axis| {
                progress.check()?;
                let entry = |i: usize| scales[i] * dot(isa, low.column(i), &vector) / value.sqrt();
                Ok((value, (0..size).map(entry).collect()))
            };
            eigen(gram, low.rank)?.into_iter().map(lift).collect()
        }
    }
}
