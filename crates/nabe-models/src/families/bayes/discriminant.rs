//! What `lda` and `qda` learned, as covariances, linear coefficients and discriminant axes.

use nabe_core::Result;
use nabe_core::stats::{Eigen, proportions};
use nabe_core::table::{Arrays, Matrix};
use nabe_kernels::Isa;
use nabe_kernels::dense::{add_scaled, dot};

use super::columns::PooledVariances;
use super::covariance::{estimate, require_matrices};
use super::normals::Covariances;
use super::pseudo_inverse::{Axis, axes, span};
use super::singular_vectors::left_singular_vectors;
use super::{BayesSpec, BayesStats, Density, Solver, with_numbers};
use crate::data::Examples;
use crate::family::FitContext;

/// A matrix W with W Wᵀ the inverse of the shared covariance, or its pseudo-inverse.
struct Whitening {
    scales: Vec<f64>,
    axes: Vec<Axis>,
    /// Whether the scaled covariance is the identity plus the axes, and not the axes alone.
    adds_identity: bool,
}

impl Whitening {
    fn contracted(&self, mut row: Vec<f64>) -> Vec<f64> {
        for (value, axis) in &self.axes {
            let change = dot(Isa::current(), axis, &row) * ((1.0 + value).sqrt().recip() - 1.0);
            add_scaled(Isa::current(), &mut row, change, axis);
        }
        row
    }

    fn scaled(&self, row: &[f64]) -> Vec<f64> {
        row.iter().zip(&self.scales).map(|(entry, scale)| entry * scale).collect()
    }

    /// Multiplies a row by Wᵀ.
    fn forward(&self, row: &[f64]) -> Vec<f64> {
        let row = self.scaled(row);
        let along = |(value, axis): &Axis| dot(Isa::current(), axis, &row) / value.sqrt();
        if self.adds_identity {
            self.contracted(row)
        } else {
            self.axes.iter().map(along).collect()
        }
    }

    /// Multiplies a whitened row by W.
    fn backward(&self, row: &[f64]) -> Vec<f64> {
        let factors =
            self.axes.iter().zip(row).map(|(axis, entry)| (entry / axis.0.sqrt(), &axis.1[..]));
        self.scaled(&if self.adds_identity {
            self.contracted(row.to_vec())
        } else {
            combine(factors, self.scales.len())
        })
    }
}

fn combine<'a>(terms: impl Iterator<Item = (f64, &'a [f64])>, width: usize) -> Vec<f64> {
    let mut sum = vec![0.0; width];
    terms.for_each(|(factor, row)| add_scaled(Isa::current(), &mut sum, factor, row));
    sum
}

fn less(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// A source of the arrays of `lda` and `qda`. They cover every numeric column, and are 0 in those
/// that no Gaussian covers.
pub(super) struct Discriminant<'a> {
    priors: &'a [f64],
    statistics: PooledVariances<'a>,
    means: Vec<Vec<f64>>,
}

impl Discriminant<'_> {
    pub fn arrays(
        spec: BayesSpec,
        stats: &BayesStats,
        priors: &[f64],
        group: &str,
    ) -> Result<Arrays> {
        let mut statistics = PooledVariances::of(&spec, stats);
        // A covariance is shown as it was measured, even in a column where its class is constant.
        statistics.pools_constants &= group != "covariances" && group != "spectra";
        let this = Discriminant { priors, means: statistics.class_means(), statistics };
        let (width, found) = (this.width(), Arrays::default());
        match group {
            "solution" | "eigen-solution" => this.solution(group == "eigen-solution"),
            "covariances" => {
                let all = this.covariances()?;
                Ok(found.with("covariances", &[all.len(), width, width], all.concat()))
            }
            "spectra" => {
                let all =
                    this.covariances()?.into_iter().map(|matrix| Eigen::of(matrix, width, &()));
                let (values, axes): (Vec<_>, Vec<_>) =
                    all.map(|it| it.map(|it| (it.values, it.vectors))).collect::<Result<_>>()?;
                let found = found.with("variances", &[values.len(), width], values.concat());
                Ok(found.with("axes", &[axes.len(), width, width], axes.concat()))
            }
            _ => Ok(found),
        }
    }

    fn width(&self) -> usize {
        self.statistics.overall.mean.len()
    }

    fn widened(&self, row: &[f64]) -> Vec<f64> {
        let mut wide = vec![0.0; self.width()];
        self.statistics.columns.iter().zip(row).for_each(|(&at, &entry)| wide[at] = entry);
        wide
    }

    /// Each covariance as rows over the covered columns. Given `weights`, they pool the classes.
    fn matrices(&self, weights: Option<&[f64]>) -> Result<Vec<Vec<Vec<f64>>>> {
        let (spec, size) = (self.statistics.spec, self.statistics.columns.len());
        let solver = if weights.is_some() { Solver::Lsqr } else { spec.solver };
        let count = if spec.density == Density::Qda { self.means.len() as f64 } else { 1.0 };
        require_matrices(spec, 3.0 * count, size)?;
        let all = estimate(&self.statistics, solver, weights.unwrap_or(self.priors), &())?;
        let row = |at, i| (0..size).map(|j| all.entry(at, size, i, j)).collect();
        Ok((0..all.count()).map(|at| (0..size).map(|i| row(at, i)).collect()).collect())
    }

    /// Returns a covariance for each class of `qda`, or for `lda` a single one that is pooled by
    /// the priors.
    fn covariances(&self) -> Result<Vec<Vec<f64>>> {
        let (width, is_shared) = (self.width(), self.statistics.spec.density == Density::Lda);
        let widened = |rows: &Vec<Vec<f64>>| {
            let mut wide = vec![0.0; width * width];
            for (at, row) in self.statistics.columns.iter().zip(rows) {
                wide[at * width..][..width].copy_from_slice(&self.widened(row));
            }
            wide
        };
        let all = self.matrices(is_shared.then_some(self.priors))?;
        let count = if is_shared { 1 } else { self.means.len() };
        Ok(all.iter().cycle().take(count).map(widened).collect())
    }

    fn whitening(&self) -> Result<Whitening> {
        let (statistics, spec) = (&self.statistics, self.statistics.spec);
        let covariance = estimate(statistics, spec.solver, self.priors, &())?;
        if let Some((scales, axes)) = span(statistics, &covariance, &())? {
            return Ok(Whitening { scales, axes, adds_identity: false });
        }
        let covariance = covariance.plus_diagonal(&statistics.floors());
        let size = statistics.columns.len();
        let adds_identity = matches!(covariance, Covariances::LowRank(_));
        let variance = |at: usize| match &covariance {
            Covariances::LowRank(all) => all[0].diagonal[at],
            _ => covariance.entry(0, size, at, at),
        };
        let scales = Vec::from_iter((0..size).map(|at| variance(at).sqrt().recip()));
        let axes =
            axes(spec, &covariance, &scales, &(), &|value, largest| value > 1e-15 * largest)?;
        Ok(Whitening { scales, axes, adds_identity })
    }

    fn mean_by(&self, weights: &[f64]) -> Vec<f64> {
        let means = self.means.iter().map(Vec::as_slice);
        combine(weights.iter().copied().zip(means), self.statistics.columns.len())
    }

    /// Returns the linear solution. A class's score is `coefficients` · row + `intercepts`. The
    /// `axes` tell the classes apart, and `explained` has the variance between the classes along
    /// each.
    fn solution(&self, is_by_eigenvalues: bool) -> Result<Arrays> {
        let (isa, whitening, centre) =
            (Isa::current(), self.whitening()?, self.mean_by(self.priors));
        let is_lsqr = self.statistics.spec.solver == Solver::Lsqr;
        let origin = if is_lsqr { vec![0.0; centre.len()] } else { centre.clone() };
        let linear = |(mean, prior): (&Vec<f64>, &f64)| {
            let whitened = whitening.forward(&less(mean, &origin));
            let slopes = whitening.backward(&whitened);
            let intercept = prior.ln() - dot(isa, &whitened, &whitened) / 2.0;
            (self.widened(&slopes), intercept - dot(isa, &slopes, &origin))
        };
        let (coefficients, intercepts): (Vec<_>, Vec<_>) =
            self.means.iter().zip(self.priors).map(linear).unzip();
        let is_full = !whitening.adds_identity && whitening.axes.len() == self.width();
        let (explained, axes) = match is_by_eigenvalues && is_full {
            true => self.generalised_axes(&whitening)?,
            false => self.between_axes(&whitening, &centre),
        };
        let axes = Vec::from_iter(axes.iter().map(|axis| self.widened(&whitening.backward(axis))));
        Ok(Arrays::default()
            .with("coefficients", &[coefficients.len(), self.width()], coefficients.concat())
            .with("intercepts", &[intercepts.len()], intercepts)
            .with("axes", &[axes.len(), self.width()], axes.concat())
            .with("explained", &[explained.len()], explained))
    }

    /// The whitened axes through the class means, less those that the spec's tolerance drops.
    fn between_axes(&self, whitening: &Whitening, centre: &[f64]) -> (Vec<f64>, Vec<Vec<f64>>) {
        let apart = |(mean, prior): (&Vec<f64>, &f64)| {
            Vec::from_iter(
                whitening.forward(&less(mean, centre)).iter().map(|it| it * prior.sqrt()),
            )
        };
        let rows = Vec::from_iter(self.means.iter().zip(self.priors).map(apart));
        let pairs = left_singular_vectors(rows.clone());
        let tolerance = self.statistics.spec.rank_tolerance.max(1e-12);
        let kept = pairs.iter().filter(|pair| pair.0 > tolerance * pairs[0].0);
        let axis = |(value, left): &Axis| {
            combine(left.iter().zip(&rows).map(|(it, row)| (it / value, &row[..])), rows[0].len())
        };
        (pairs.iter().map(|pair| pair.0 * pair.0).collect(), kept.map(axis).collect())
    }

    /// Returns the axes as scikit-learn's `eigen` solver finds them, from the total covariance
    /// minus the within-class one.
    fn generalised_axes(&self, whitening: &Whitening) -> Result<(Vec<f64>, Vec<Vec<f64>>)> {
        let frequencies = self.statistics.frequencies();
        let (centre, size) = (self.mean_by(&frequencies), self.width());
        let offsets = Vec::from_iter(self.means.iter().map(|mean| less(mean, &centre)));
        let between = |i: usize, j: usize| {
            offsets.iter().zip(&frequencies).map(|(it, by)| by * it[i] * it[j]).sum::<f64>()
        };
        let BayesSpec { spherical, diagonal, .. } = *self.statistics.spec;
        let level = spherical * (0..size).map(|at| between(at, at)).sum::<f64>() / size as f64;
        let (total, within) =
            (self.matrices(Some(&frequencies))?.remove(0), self.matrices(None)?.remove(0));
        let entry = |i: usize, j: usize| {
            let (kept, added) =
                if i == j { (1.0, level) } else { (1.0 - diagonal.unwrap_or(0.0), 0.0) };
            total[i][j] - within[i][j] + kept * (1.0 - spherical) * between(i, j) + added
        };
        let half = Vec::from_iter(
            (0..size).map(|i| whitening.forward(&Vec::from_iter((0..size).map(|j| entry(i, j))))),
        );
        let whole = (0..size)
            .flat_map(|j| whitening.forward(&Vec::from_iter(half.iter().map(|row| row[j]))));
        let eigen = Eigen::of(whole.collect(), size, &())?;
        Ok(eigen.pairs().map(|(value, axis)| (value, axis.to_vec())).unzip())
    }
}

/// The axes of `lda` for these rows with the classes of `examples`, one after another.
pub(crate) fn discriminant_axes(
    rows: &Matrix,
    examples: &Examples,
    context: FitContext,
) -> Result<Vec<f64>> {
    let examples = with_numbers(examples, rows);
    let spec = BayesSpec {
        diagonal: Some(0.0),
        solver: Solver::Svd,
        floor: 0.0,
        ..BayesSpec::new(Density::Lda)
    };
    let stats = BayesStats::new(&spec, &examples, context)?;
    let found = Discriminant::arrays(spec, &stats, &proportions(&examples.totals()), "solution")?;
    Ok(found.get("axes").map_or_else(Vec::new, |axes| axes.1.to_vec()))
}
