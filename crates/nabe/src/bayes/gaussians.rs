//! Gaussian densities of the numbers: independent, with a shared or an own covariance, or mixed.

use std::f64::consts::TAU;

use nabe_kernels::Isa;
use nabe_kernels::dense::{Cholesky, LANES, Line};
use rand_chacha::ChaCha8Rng;

use super::normals::{Normals, Spreads};
use super::summary::overall;
use super::{ClassSummary, Drawn, Likelihood, mixture, pick};
use crate::Result;
use crate::inspection::{Correlation, Gaussian, Inspection, Names};
use crate::search::Points;
use crate::spec::{BayesSpec, Density};
use crate::stats::{Moments, log_sum};

/// The correlations that `inspect` lists for each Gaussian.
const STRONGEST: usize = 5;

pub(super) struct Gaussians {
    normals: Normals,
    /// For each class, the shares of its Gaussians, which follow those of the class before.
    shares: Vec<Vec<f64>>,
    /// What is drawn for the columns that never vary.
    constants: Vec<f64>,
}

/// What every class's estimate leans on: the spread of all the rows, which sets the floor and so
/// keeps units from mattering, and the spread within classes.
pub(super) struct Background {
    pub columns: Vec<usize>,
    pub overall: Moments,
    pub pooled: Moments,
    floor: f64,
}

impl Background {
    pub fn new(spec: &BayesSpec, classes: &[ClassSummary]) -> Self {
        let overall = overall(classes);
        let columns =
            (0..overall.mean.len()).filter(|&column| overall.variance(column) > 0.0).collect();
        let pooled = Moments::pooled(classes.iter().map(|class| &class.moments));
        Self { columns, overall, pooled, floor: spec.floor.max(1e-14) }
    }

    pub fn floor(&self, column: usize) -> f64 {
        self.floor * self.overall.variance(column)
    }

    /// In a column of which a class has no value, it looks like all the rows.
    pub fn mean(&self, own: &Moments) -> Vec<f64> {
        self.columns
            .iter()
            .map(|&c| if own.weight[c] > 0.0 { own.mean[c] } else { self.overall.mean[c] })
            .collect()
    }

    pub fn variance(&self, own: &Moments, column: usize) -> f64 {
        if own.weight[column] > 0.0 { own.variance(column) } else { self.overall.variance(column) }
    }

    /// A full matrix over the columns that vary, from its entries by column number.
    pub fn matrix(
        &self,
        variance: impl Fn(usize) -> f64,
        covariance: impl Fn(usize, usize) -> f64,
    ) -> Vec<f64> {
        let size = self.columns.len();
        let mut matrix = vec![0.0; size * size];
        for (i, &later) in self.columns.iter().enumerate() {
            matrix[i * size + i] = variance(later) + self.floor(later);
            for (j, &earlier) in self.columns[..i].iter().enumerate() {
                matrix[i * size + j] = covariance(later, earlier);
                matrix[j * size + i] = matrix[i * size + j];
            }
        }
        matrix
    }
}

impl Gaussians {
    pub fn new(spec: &BayesSpec, classes: &[ClassSummary]) -> Self {
        let background = Background::new(spec, classes);
        let Moments { mean, weight, .. } = &background.overall;
        let constants = mean
            .iter()
            .zip(weight)
            .map(|(&mean, &weight)| if weight > 0.0 { mean } else { f64::NAN })
            .collect();
        if spec.density == Density::Gmm {
            let parts: Vec<_> =
                classes.iter().map(|class| class.mixture.parts_or(&class.moments)).collect();
            let shares = parts.iter().map(|parts| mixture::shares(parts)).collect();
            return Self {
                normals: mixture::normals(spec, &parts.concat(), &background),
                shares,
                constants,
            };
        }
        let moments = || classes.iter().map(|class| &class.moments);
        let (shared, kept) = (spec.shrinkage.unwrap_or(1.0), 1.0 - spec.diagonal.unwrap_or(0.0));
        let Background { pooled, columns, .. } = &background;
        let matrix = |own: &Moments| {
            let mix = |own: f64, i, j| (1.0 - shared) * own + shared * pooled.covariance(i, j);
            background.matrix(
                |c| mix(background.variance(own, c), c, c),
                |i, j| kept * mix(own.covariance(i, j), i, j),
            )
        };
        let variances = |own: &Moments| {
            columns.iter().map(|&c| background.variance(own, c).max(background.floor(c))).collect()
        };
        let spreads = match spec.density {
            Density::NaiveBayes => Spreads::Diagonal(moments().map(variances).collect()),
            _ if shared == 1.0 => Spreads::Full(vec![matrix(pooled)]),
            _ => Spreads::Full(moments().map(matrix).collect()),
        };
        let normals = Normals::new(
            columns.clone(),
            moments().map(|own| background.mean(own)).collect(),
            spreads,
        );
        Self { normals, shares: vec![vec![1.0]; classes.len()], constants }
    }

    /// The log-likelihood of the rows behind `own`, which are centred on this Gaussian's mean.
    fn log_likelihood(&self, normal: usize, own: &Moments) -> Option<f64> {
        let (columns, isa) = (&self.normals.columns, Isa::current());
        let Some(factor) = self.normals.factor(normal) else {
            let column = |(i, &c): (usize, &usize)| {
                let variance = self.normals.covariance(normal, i, i);
                -0.5 * own.weight[c] * ((TAU * variance).ln() + own.variance(c) / variance)
            };
            return Some(columns.iter().enumerate().map(column).sum());
        };
        if own.has_gaps() {
            return None;
        }
        // The trace of Σ⁻¹S is the sum of the squared lengths of the columns of S's factor.
        let (size, mut solved, mut trace) = (columns.len(), Vec::new(), 0.0);
        let scatter = Cholesky::new(isa, size, |i, j| {
            own.covariance(columns[i], columns[j])
                + if i == j { 1e-12 * self.normals.covariance(normal, i, i) } else { 0.0 }
        });
        for first in (0..size).step_by(LANES) {
            let lanes = |i| {
                let entry = |lane| scatter.row(i).get(first + lane).copied().unwrap_or(0.0);
                Line(std::array::from_fn(entry))
            };
            trace += factor
                .solve(
                    isa,
                    &(0..size).map(lanes).collect::<Vec<_>>(),
                    &vec![0.0; size],
                    &mut solved,
                )
                .iter()
                .sum::<f64>();
        }
        let rows = columns.first().map_or(0.0, |&column| own.weight[column]);
        Some(-0.5 * rows * (size as f64 * TAU.ln() + factor.log_determinant() + trace))
    }

    fn view(&self, normal: usize, class: &str, share: f64, names: &Names) -> Gaussian {
        let Normals { columns, means, .. } = &self.normals;
        let covariance = |i, j| self.normals.covariance(normal, i, j);
        let deviations: Vec<f64> = (0..columns.len()).map(|i| covariance(i, i).sqrt()).collect();
        let paired = if self.normals.is_full() { columns.len() } else { 0 };
        let correlation =
            |(i, j): (usize, usize)| (covariance(i, j) / (deviations[i] * deviations[j]), [j, i]);
        let mut pairs: Vec<_> =
            (0..paired).flat_map(|i| (0..i).map(move |j| (i, j))).map(correlation).collect();
        pairs.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
        let name = |at: usize| names.numbers[columns[at]].clone();
        Gaussian {
            class: class.to_owned(),
            share,
            columns: (0..columns.len()).map(name).collect(),
            means: means[normal].clone(),
            correlations: pairs
                .iter()
                .take(STRONGEST)
                .map(|&(value, pair)| Correlation { columns: pair.map(name), value })
                .collect(),
            covariance: (0..paired)
                .map(|i| (0..paired).map(|j| covariance(i, j)).collect())
                .collect(),
            deviations,
        }
    }
}

impl Likelihood for Gaussians {
    fn add(&self, points: &Points, first: usize, logs: &mut [f64]) -> Result<()> {
        let (classes, count, width) =
            (self.shares.len(), self.normals.means.len(), points.numbers.width());
        let (rows, mut scratch) = (logs.len() / classes, Vec::new());
        let cells = points.numbers.block(first..first + rows, &mut scratch);
        if count == classes {
            self.normals.add(cells, width, logs);
            return Ok(());
        }
        let mut parts =
            self.shares.iter().flatten().map(|share| share.ln()).collect::<Vec<_>>().repeat(rows);
        self.normals.add(cells, width, &mut parts);
        let mut rest = &parts[..];
        for (log, shares) in logs.iter_mut().zip(self.shares.iter().cycle()) {
            *log += rest.split_off(..shares.len()).map_or(0.0, log_sum);
        }
        Ok(())
    }

    fn draw(
        &self,
        class: usize,
        rng: &mut ChaCha8Rng,
        row: &mut Drawn,
    ) -> std::result::Result<(), &'static str> {
        let normal = self.shares[..class].iter().map(Vec::len).sum::<usize>()
            + pick(&self.shares[class], rng);
        row.numbers.clone_from(&self.constants);
        self.normals.draw(normal, rng, &mut row.numbers);
        Ok(())
    }

    fn describe(
        &self,
        classes: &[ClassSummary],
        names: &Names,
        into: &mut Inspection,
    ) -> Option<f64> {
        let parts = self
            .shares
            .iter()
            .zip(names.classes)
            .flat_map(|(shares, class)| shares.iter().map(move |&share| (class, share)));
        into.gaussians = parts
            .enumerate()
            .map(|(normal, (class, share))| self.view(normal, class, share, names))
            .collect();
        if classes.iter().any(|class| class.mixture.is_fitted()) {
            into.rounds = classes.iter().map(|class| class.mixture.history.clone()).collect();
            return Some(classes.iter().map(|class| class.mixture.log_likelihood).sum());
        }
        classes
            .iter()
            .enumerate()
            .map(|(normal, class)| self.log_likelihood(normal, &class.moments))
            .sum()
    }
}
