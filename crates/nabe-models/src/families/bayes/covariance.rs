//! The covariances of `lda` and `qda`. In order, each class's own is shrunk by Ledoit and Wolf's
//! rule, mixed with the pooled one, and then with its diagonal, a multiple of the identity and the
//! identity, each as far as the spec says.

use nabe_core::advice::{Advice, OptionName};
use nabe_core::monitor::Monitor;
use nabe_core::stats::Moments;
use nabe_core::table::Matrix;
use nabe_core::{Result, memory};
use nabe_kernels::Isa;
use nabe_kernels::dense::dot;

use super::ClassStats;
use super::class_rows::{ClassRows, is_wide};
use super::columns::PooledVariances;
use super::low_rank::LowRank;
use super::normals::Covariances;
use crate::families::bayes::{BayesSpec, Solver};

/// Fails if `count` matrices of columns × columns would not fit in memory.
pub(super) fn require_matrices(spec: &BayesSpec, count: f64, columns: usize) -> Result<()> {
    require_cells(count * (columns as f64).powi(2), || {
        format!("{}, with full covariances over {columns} columns,", spec.density)
    })
}

fn require_cells(cells: f64, job: impl FnOnce() -> String) -> Result<()> {
    let fix = || Advice::new("use fewer columns, or ").option(OptionName::Model, "naive-bayes");
    memory::require(8.0 * cells, || (job(), fix()))
}

/// The diagonal of a covariance.
struct Diagonal {
    variances: Vec<f64>,
    /// The part of each variance that the rows' deviations do not supply.
    added: Vec<f64>,
}

impl Diagonal {
    fn mixed(mut self, weight: f64, other: &Self, other_weight: f64) -> Self {
        let entries = self.variances.iter_mut().chain(&mut self.added);
        entries
            .zip(other.variances.iter().chain(&other.added))
            .for_each(|(entry, other)| *entry = weight * *entry + other_weight * other);
        self
    }

    fn uniform(variance: f64, size: usize) -> Self {
        Self { variances: vec![variance; size], added: vec![variance; size] }
    }
}

struct CovarianceEstimator<'a> {
    spec: &'a BayesSpec,
    statistics: &'a PooledVariances<'a>,
    classes: &'a [ClassStats],
    /// The weight of each class's covariance in the pooled one. With `None`, their scatter matrices
    /// are added up.
    class_weights: Option<Vec<f64>>,
    /// The weight of the pooled covariance in each class's covariance.
    pooling: f64,
    progress: &'a dyn Monitor,
}

/// Estimates one covariance for each class, or one for all. The variance floor is not yet applied.
pub(super) fn estimate(
    statistics: &PooledVariances,
    solver: Solver,
    priors: &[f64],
    progress: &dyn Monitor,
) -> Result<Covariances> {
    let PooledVariances { spec, classes, .. } = *statistics;
    let class_weights = match solver {
        Solver::Lsqr => Some(priors.to_vec()),
        Solver::Cholesky | Solver::Svd => spec.ledoit_wolf.then(|| statistics.frequencies()),
    };
    let pooling = spec.shrinkage.unwrap_or(1.0);
    let estimator =
        CovarianceEstimator { spec, statistics, classes, class_weights, pooling, progress };
    let rows: Option<Vec<&ClassRows>> = classes.iter().map(|class| class.rows.as_ref()).collect();
    let is_low_rank = |rows: &Vec<&ClassRows>| {
        let counts = rows.iter().map(|rows| rows.len());
        let rank = if pooling > 0.0 { counts.sum() } else { counts.max().unwrap_or(0) };
        is_wide(rank, statistics.columns.len())
    };
    match rows.filter(is_low_rank) {
        Some(rows) => estimator.low_rank(&rows).map(Covariances::LowRank),
        None => estimator.full().map(Covariances::Full),
    }
}

impl CovarianceEstimator<'_> {
    /// Returns the class of each covariance, or `None` for one that all share.
    fn covariance_classes(&self) -> Vec<Option<usize>> {
        if self.pooling == 1.0 { vec![None] } else { (0..self.classes.len()).map(Some).collect() }
    }

    /// The factor by which the last three shrinkage steps multiply the off-diagonal entries.
    fn off_diagonal_scale(&self) -> f64 {
        let BayesSpec { diagonal, spherical, identity, .. } = self.spec;
        (1.0 - diagonal.unwrap_or(0.0)) * (1.0 - spherical) * (1.0 - identity)
    }

    fn class_diagonal(&self, class: &ClassStats) -> Diagonal {
        let (columns, own) = (&self.statistics.columns, &class.moments);
        let variances: Vec<f64> =
            columns.iter().map(|&column| self.statistics.variance(own, column)).collect();
        let added = columns.iter().zip(&variances).map(|(&c, v)| (v - own.variance(c)).max(0.0));
        // On standardised columns the target is the mean variance, where a constant one has 0.
        let varied = variances.iter().filter(|&&variance| variance > 0.0).count();
        let level = varied as f64 / columns.len() as f64;
        let target: Vec<f64> =
            variances.iter().map(|&v| level * if v > 0.0 { v } else { 1.0 }).collect();
        let (added, target) =
            (added.collect(), Diagonal { variances: target.clone(), added: target });
        Diagonal { variances, added }.mixed(1.0 - class.ledoit_wolf, &target, class.ledoit_wolf)
    }

    fn pooled_diagonal(&self) -> Diagonal {
        let PooledVariances { columns, pooled, .. } = self.statistics;
        let zeros = Diagonal::uniform(0.0, columns.len());
        let Some(weights) = &self.class_weights else {
            let variances = columns.iter().map(|&c| pooled.covariance(c, c)).collect();
            return Diagonal { variances, ..zeros };
        };
        let classes = self.classes.iter().zip(weights).filter(|(class, _)| class.weight > 0.0);
        classes.fold(zeros, |sum, (class, &w)| sum.mixed(1.0, &self.class_diagonal(class), w))
    }

    fn diagonal(&self, class_index: Option<usize>, pooled: &Diagonal) -> Diagonal {
        let (size, &BayesSpec { spherical, identity, .. }) = (pooled.added.len(), self.spec);
        let own = class_index.map(|class| self.class_diagonal(&self.classes[class]));
        let own = own.unwrap_or_else(|| Diagonal::uniform(0.0, size));
        let mut mixed = own.mixed(1.0 - self.pooling, pooled, self.pooling);
        let shrinkage = self.spec.diagonal.unwrap_or(0.0);
        for (added, variance) in mixed.added.iter_mut().zip(&mixed.variances) {
            *added += shrinkage * (variance - *added);
        }
        let mean = mixed.variances.iter().sum::<f64>() / size as f64;
        let toward = |from: Diagonal, variance, share: f64| {
            from.mixed(1.0 - share, &Diagonal::uniform(variance, size), share)
        };
        toward(toward(mixed, mean, spherical), 1.0, identity)
    }

    /// The pooled covariance, with only the entries off its diagonal filled in.
    fn pooled_matrix(&self) -> Result<Vec<f64>> {
        let zeros = vec![0.0; self.statistics.columns.len()];
        let Some(weights) = &self.class_weights else {
            let mut scatter = self.classes[0].full_moments(self.progress)?.into_owned();
            for class in &self.classes[1..] {
                scatter.add_group(&*class.full_moments(self.progress)?);
            }
            return Ok(self.statistics.matrix(&zeros, |i, j| scatter.covariance(i, j)));
        };
        let mut sums = vec![0.0; zeros.len() * zeros.len()];
        for (class, weight) in self.classes.iter().zip(weights) {
            let own = class.full_moments(self.progress)?;
            let matrix = self.statistics.matrix(&zeros, |i, j| own.covariance(i, j));
            let weight = weight * (1.0 - class.ledoit_wolf);
            sums.iter_mut().zip(matrix).for_each(|(sum, entry)| *sum += weight * entry);
        }
        Ok(sums)
    }

    fn full(&self) -> Result<Vec<Vec<f64>>> {
        let (covariance_classes, size) = (self.covariance_classes(), self.statistics.columns.len());
        // Each matrix and its factor, and a few while they are made.
        require_matrices(self.spec, 2.0 * covariance_classes.len() as f64 + 3.0, size)?;
        let (pooled, diagonal, off_diagonal_scale) =
            (self.pooled_matrix()?, self.pooled_diagonal(), self.off_diagonal_scale());
        let covariance_of = |class_index: Option<usize>| {
            self.progress.check()?;
            let variances = self.diagonal(class_index, &diagonal).variances;
            let mut matrix = match class_index.map(|class| &self.classes[class]) {
                None => vec![0.0; size * size],
                Some(class) => {
                    let own = class.full_moments(self.progress)?;
                    let weight = (1.0 - self.pooling) * (1.0 - class.ledoit_wolf);
                    self.statistics.matrix(&variances, |i, j| weight * own.covariance(i, j))
                }
            };
            for (entry, pooled) in matrix.iter_mut().zip(&pooled) {
                *entry = off_diagonal_scale * (*entry + self.pooling * pooled);
            }
            matrix.iter_mut().step_by(size + 1).zip(variances).for_each(|(entry, v)| *entry = v);
            Ok(matrix)
        };
        covariance_classes.into_iter().map(covariance_of).collect()
    }

    fn low_rank(&self, rows: &[&ClassRows]) -> Result<Vec<LowRank>> {
        let (covariance_classes, columns) = (self.covariance_classes(), &self.statistics.columns);
        let all_rows: usize = rows.iter().map(|rows| rows.len()).sum();
        let copies = if self.pooling > 0.0 { covariance_classes.len() + 1 } else { 1 };
        let job = || format!("{} on {} columns", self.spec.density, columns.len());
        require_cells((copies * all_rows) as f64 * columns.len() as f64, job)?;
        let (diagonal, off_diagonal_scale) = (self.pooled_diagonal(), self.off_diagonal_scale());
        let covariance_of = |class_index: Option<usize>| {
            // Each source is a class's rows, their multiplier, and the weights that divide them.
            let mut sources: Vec<(usize, f64, &Moments)> = Vec::new();
            let own = |class: usize, weight: f64| {
                let ClassStats { moments, ledoit_wolf, .. } = &self.classes[class];
                (class, weight * (1.0 - ledoit_wolf), moments)
            };
            sources.extend(class_index.map(|class| own(class, 1.0 - self.pooling)));
            sources.extend((0..rows.len()).map(|class| match &self.class_weights {
                Some(weights) => own(class, self.pooling * weights[class]),
                None => (class, self.pooling, &self.statistics.pooled),
            }));
            sources.retain(|source| off_diagonal_scale * source.1 > 0.0);
            let rank: usize = sources.iter().map(|source| rows[source.0].len()).sum();
            let mut factor = Vec::with_capacity(rank * columns.len());
            for &column in columns {
                self.progress.check()?;
                for &(class, multiplier, divisor) in &sources {
                    let weight = divisor.weight[column];
                    let root = (off_diagonal_scale * multiplier / weight).sqrt();
                    let scale = if weight > 0.0 { root } else { 0.0 };
                    let deviations = rows[class].deviations(&self.classes[class].moments, column);
                    factor.extend(deviations.map(|deviation| scale * deviation));
                }
            }
            Ok(LowRank { diagonal: self.diagonal(class_index, &diagonal).added, factor, rank })
        };
        covariance_classes.into_iter().map(covariance_of).collect()
    }
}

/// Ledoit and Wolf's shrinkage intensity for a class's standardised columns: the sampling variance
/// of the correlation matrix over its squared distance from the target, and at most 1.
pub(super) fn ledoit_wolf(
    class: &ClassStats,
    numbers: &Matrix,
    rows: &[usize],
    weight: impl Fn(usize) -> f64,
    progress: &dyn Monitor,
) -> Result<f64> {
    let (isa, own, width) = (Isa::current(), &class.moments, numbers.width());
    let scale = |c: usize| if own.variance(c) > 0.0 { own.variance(c).sqrt().recip() } else { 0.0 };
    let scales: Vec<f64> = (0..width).map(scale).collect();
    let standardised = |&row: &usize| -> Vec<f64> {
        let cells = (0..width).map(|c| (numbers.get(row, c) - own.mean[c]) * scales[c]);
        cells.map(|z| if z.is_nan() { 0.0 } else { z }).collect()
    };
    let mut fourth_moment = 0.0;
    for row in rows {
        let z = standardised(row);
        fourth_moment += weight(*row) / class.weight * dot(isa, &z, &z).powi(2);
    }
    // The sum of the squared correlations, through the smaller of the two Gram matrices.
    let mut squares = 0.0;
    if class.rows.is_some() {
        let all: Vec<_> = rows.iter().map(|row| (standardised(row), weight(*row))).collect();
        for (a, first) in &all {
            progress.check()?;
            let products = all.iter().map(|(b, second)| second * dot(isa, a, b).powi(2));
            squares += first * products.sum::<f64>() / class.weight.powi(2);
        }
    } else {
        let correlation = |i: usize, j: usize| own.covariance(i, j) * scales[i] * scales[j];
        squares = (0..width * width).map(|at| correlation(at / width, at % width).powi(2)).sum();
    }
    let trace = scales.iter().filter(|&&scale| scale > 0.0).count() as f64;
    let (noise, distance) =
        ((fourth_moment - squares) / class.weight, squares - trace * trace / width as f64);
    Ok(if noise > 0.0 && distance > 0.0 { (noise / distance).min(1.0) } else { 0.0 })
}
