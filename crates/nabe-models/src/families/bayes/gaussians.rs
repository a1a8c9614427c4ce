//! Gaussian densities of the number columns: diagonal, shared or per-class covariance, or a
//! mixture.

use std::f64::consts::TAU;

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_core::stats::log_sum;
use nabe_kernels::Isa;
use nabe_kernels::dense::{Cholesky, LANES, Line};
use rand_chacha::ChaCha8Rng;

use super::columns::{ConstantColumns, PooledVariances};
use super::normals::{Block, Covariances, Normals};
use super::pseudo_inverse::PseudoInverse;
use super::{Batch, ClassStats, Drawn, Likelihood, SampledRow, covariance, mixture, pick, sql};
use crate::inspection::{Correlation, Gaussian, Inspection, Names};
use crate::sql::Query;

/// How many correlations `inspect` lists for each Gaussian.
const TOP_CORRELATIONS: usize = 5;

pub(super) struct Gaussians {
    normals: Normals,
    /// Scores rows in place of `normals`, where `lda`'s solver meets a singular covariance.
    singular: Option<PseudoInverse>,
    /// The mixing weights of each class's Gaussians, which follow those of the class before.
    weights: Vec<Vec<f64>>,
    constant_in_class: ConstantColumns,
    /// The values sampled for constant columns.
    constants: Vec<f64>,
}

impl Gaussians {
    /// Creates a density with one Gaussian for each class. `unpooled` is the fraction of its
    /// covariance that is not pooled.
    fn new(normals: Normals, statistics: &PooledVariances, unpooled: f64) -> Self {
        let columns = statistics.overall.mean.iter().zip(&statistics.overall.weight);
        Self {
            normals,
            singular: None,
            weights: vec![vec![1.0]; statistics.classes.len()],
            constant_in_class: ConstantColumns::new(statistics, unpooled),
            constants: columns.map(|(&mean, &n)| if n > 0.0 { mean } else { f64::NAN }).collect(),
        }
    }

    /// Creates the diagonal Gaussians of naive Bayes.
    pub fn independent(statistics: &PooledVariances, progress: &dyn Monitor) -> Result<Self> {
        let PooledVariances { spec, classes, columns, overall, .. } = statistics;
        let largest = columns.iter().map(|&column| overall.variance(column)).fold(0.0, f64::max);
        let added = spec.smoothing.map_or(0.0, |fraction| fraction * largest);
        let variances = |class: &ClassStats| {
            let variance = |&c: &usize| statistics.variance(&class.moments, c) + added;
            columns.iter().map(|c| variance(c).max(statistics.floor(*c))).collect()
        };
        let covariances = Covariances::Diagonal(classes.iter().map(variances).collect());
        let normals =
            Normals::new(columns.clone(), statistics.class_means(), covariances, progress)?;
        Ok(Self::new(normals, statistics, 1.0))
    }

    /// Creates the full-covariance Gaussians of `lda` and `qda`.
    pub fn full(
        statistics: &PooledVariances,
        priors: &[f64],
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let (spec, means) = (statistics.spec, statistics.class_means());
        let covariances = covariance::estimate(statistics, spec.solver, priors, progress)?;
        let singular = PseudoInverse::new(statistics, &means, &covariances, progress)?;
        let floored = covariances.plus_diagonal(&statistics.floors());
        let normals = Normals::new(statistics.columns.clone(), means, floored, progress)?;
        let unpooled = 1.0 - spec.shrinkage.unwrap_or(1.0);
        Ok(Self { singular, ..Self::new(normals, statistics, unpooled) })
    }

    /// Creates the Gaussian mixtures of `gmm`.
    pub fn mixture(statistics: &PooledVariances, progress: &dyn Monitor) -> Result<Self> {
        let of_class = |class: &ClassStats| class.mixture.components_or(&class.moments);
        let components = Vec::from_iter(statistics.classes.iter().map(of_class));
        let weights = components.iter().map(|class| mixture::mixing_weights(class)).collect();
        let normals = mixture::normals(&components.concat(), statistics, progress)?;
        Ok(Self { weights, ..Self::new(normals, statistics, 1.0) })
    }

    /// The log-likelihood of a class's rows, which are centred on its Gaussian's mean.
    fn log_likelihood(&self, normal: usize, class: &ClassStats) -> Option<f64> {
        let (columns, isa, moments) = (&self.normals.columns, Isa::current(), &class.moments);
        if let Covariances::Diagonal(variances) = &self.normals.covariances {
            let column = |(&c, variance): (&usize, &f64)| {
                -0.5 * moments.weight[c] * ((TAU * variance).ln() + moments.variance(c) / variance)
            };
            return Some(columns.iter().zip(&variances[normal]).map(column).sum());
        }
        let factor = &self.normals.factor(normal).filter(|_| self.singular.is_none())?.cholesky;
        let moments = class.full_moments(&()).ok().filter(|moments| !moments.has_missing())?;
        // The trace of Σ⁻¹S is the sum of the squared lengths of the columns of S's factor.
        let (size, mut solved, mut trace) = (columns.len(), Vec::new(), 0.0);
        let scatter = Cholesky::new(isa, size, |i, j| {
            moments.covariance(columns[i], columns[j])
                + if i == j { 1e-12 * self.normals.covariance(normal, i, i) } else { 0.0 }
        });
        for first in (0..size).step_by(LANES) {
            let lanes = |i| {
                let entry = |lane| scatter.row(i).get(first + lane).copied().unwrap_or(0.0);
                Line(std::array::from_fn(entry))
            };
            let tile = Vec::from_iter((0..size).map(lanes));
            trace += factor.solve(isa, &tile, &vec![0.0; size], &mut solved).iter().sum::<f64>();
        }
        let rows = columns.first().map_or(0.0, |&column| moments.weight[column]);
        Some(-0.5 * rows * (size as f64 * TAU.ln() + factor.log_determinant() + trace))
    }

    fn summarise(&self, normal: usize, class: &str, share: f64, names: &Names) -> Gaussian {
        let Normals { columns, means, .. } = &self.normals;
        let covariance = |i, j| self.normals.covariance(normal, i, j);
        let deviations: Vec<f64> = (0..columns.len()).map(|i| covariance(i, i).sqrt()).collect();
        let paired = if self.normals.factor(normal).is_some() { columns.len() } else { 0 };
        let correlation =
            |(i, j): (usize, usize)| (covariance(i, j) / (deviations[i] * deviations[j]), [j, i]);
        let mut pairs: Vec<_> =
            (0..paired).flat_map(|i| (0..i).map(move |j| (i, j))).map(correlation).collect();
        let stronger = |a: &(f64, [usize; 2]), b: &(f64, [usize; 2])| {
            b.0.abs().total_cmp(&a.0.abs()).then((a.1[1], a.1[0]).cmp(&(b.1[1], b.1[0])))
        };
        if pairs.len() > TOP_CORRELATIONS {
            pairs.select_nth_unstable_by(TOP_CORRELATIONS, stronger);
            pairs.truncate(TOP_CORRELATIONS);
        }
        pairs.sort_by(stronger);
        let name = |at: usize| names.numbers[columns[at]].clone();
        let named =
            |&(value, pair): &(f64, [usize; 2])| Correlation { columns: pair.map(name), value };
        let row = |i| (0..paired).map(|j| covariance(i, j)).collect();
        Gaussian {
            class: class.to_owned(),
            share,
            columns: (0..columns.len()).map(name).collect(),
            means: means[normal].clone(),
            correlations: pairs.iter().map(named).collect(),
            covariance: (0..paired).map(row).collect(),
            deviations,
        }
    }
}

impl Likelihood for Gaussians {
    fn add(&self, Batch { points, first, progress }: Batch, logs: &mut [f64]) -> Result<()> {
        let (classes, width) = (self.weights.len(), points.numbers.width());
        let (rows, mut scratch) = (logs.len() / classes, Vec::new());
        let block = Block { cells: points.numbers.block(first..first + rows, &mut scratch), width };
        let pairs = block.cells.chunks_exact(width).zip(logs.chunks_exact_mut(classes));
        self.constant_in_class.add(pairs);
        if let Some(singular) = &self.singular {
            return singular.add(block, logs, progress);
        }
        if self.normals.means.len() == classes {
            return self.normals.add(block, logs, progress);
        }
        let log_weights = self.weights.iter().flatten().map(|weight| weight.ln());
        let mut components = Vec::from_iter(log_weights).repeat(rows);
        self.normals.add(block, &mut components, progress)?;
        let mut rest = &components[..];
        for (log, weights) in logs.iter_mut().zip(self.weights.iter().cycle()) {
            *log += rest.split_off(..weights.len()).map_or(0.0, log_sum);
        }
        Ok(())
    }

    fn sql(&self, query: &mut Query, inputs: &sql::Inputs, terms: &mut sql::Terms) -> Result<()> {
        if self.singular.is_some() {
            return Err(sql::refusal("its columns are collinear, so leave one of them out"));
        }
        self.constant_in_class.add_sql(&inputs.numbers, terms);
        self.normals.add_sql(query, inputs, terms)
    }

    fn draw(&self, class: usize, rng: &mut ChaCha8Rng, row: &mut SampledRow) -> Drawn {
        let normal = self.weights[..class].iter().map(Vec::len).sum::<usize>()
            + pick(&self.weights[class], rng);
        row.numbers.clone_from(&self.constants);
        self.normals.draw(normal, rng, &mut row.numbers);
        Ok(())
    }

    fn describe(&self, stats: &[ClassStats], names: &Names, into: &mut Inspection) -> Option<f64> {
        let mut all = Vec::new();
        for (weights, class) in self.weights.iter().zip(names.classes) {
            for &share in weights {
                all.push(self.summarise(all.len(), class, share, names));
            }
        }
        into.gaussians = all;
        if stats.iter().any(|class| !class.mixture.components.is_empty()) {
            into.rounds = stats.iter().map(|class| class.mixture.history.clone()).collect();
            return Some(stats.iter().map(|class| class.mixture.log_likelihood).sum());
        }
        stats.iter().enumerate().map(|(normal, class)| self.log_likelihood(normal, class)).sum()
    }
}
