//! One Gaussian mixture over rows with no classes, by plain expectation-maximisation.
//!
//! Missing numbers are integrated out. A category is independent of the rest within a component.

use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_core::parallel::{for_blocks, sum_halves};
use nabe_core::stats::{ColumnStats, Moments, normalise};
use nabe_core::{Error, Result, memory};
use nabe_kernels::Isa;
use nabe_kernels::dense::softmax_rows;
use strum::{Display, EnumString};

use crate::families::bayes::missing::has_missing;
use crate::families::bayes::mixture::{expected_moments, incomplete_rows, moments};
use crate::families::bayes::normals::{Block, Covariances, Normals};

/// The number of rows whose responsibilities a thread holds at once.
const BLOCK: usize = 1024;
/// This floor keeps the logarithm of an empty component's weight finite.
const MIN_WEIGHT: f64 = 10.0 * f64::EPSILON;
/// The pseudocount added to each value's count in a component, so that no row is impossible.
const PSEUDO_COUNT: f64 = 0.01;

/// The form of a mixture's covariances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum CovarianceType {
    /// Each component has its own covariance matrix.
    #[default]
    Full,
    /// All components share one covariance matrix.
    Tied,
    /// Each component has a variance for each column.
    Diag,
    /// Each component has a single variance.
    Spherical,
}

/// A mixture's parameters, with an entry for each component in each list.
#[derive(Clone, Debug, Default)]
pub struct MixtureParameters {
    /// The layout of `covariances`.
    pub covariance_type: CovarianceType,
    /// The mixing weights, which add up to 1.
    pub weights: Vec<f64>,
    /// Each component's means of the numeric columns.
    pub means: Vec<Vec<f64>>,
    /// Each component's covariance: a row-major matrix, its diagonal, or one variance. A tied
    /// mixture has just one entry.
    pub covariances: Vec<Vec<f64>>,
    /// Each component's probability of each value of each categorical column.
    pub probabilities: Vec<Vec<Vec<f64>>>,
}

/// One component's responsibility-weighted sums.
struct Sums {
    weight: f64,
    moments: Moments,
    counts: Vec<Vec<f64>>,
}

/// The rows that a mixture is fitted to.
pub struct MixtureRows<'a> {
    pub points: &'a Points,
    pub cardinalities: &'a [usize],
    pub covariance_type: CovarianceType,
    /// The constant that is added to every variance.
    pub floor: f64,
    pub progress: &'a dyn Monitor,
}

impl CovarianceType {
    pub(super) fn is_full(self) -> bool {
        matches!(self, Self::Full | Self::Tied)
    }
}

impl MixtureParameters {
    fn normals(&self, points: &Points, progress: &dyn Monitor) -> Result<Normals> {
        let (count, width, all) = (self.weights.len(), points.numbers.width(), &self.covariances);
        let (entries, size) = match self.covariance_type {
            CovarianceType::Full => (count, width * width),
            CovarianceType::Tied => (1, width * width),
            CovarianceType::Diag => (count, width),
            CovarianceType::Spherical => (count, 1),
        };
        if count == 0
            || [self.means.len(), self.probabilities.len(), all.len()] != [count, count, entries]
            || self.means.iter().any(|mean| mean.len() != width)
            || all.iter().any(|covariance| covariance.len() != size)
            || self.probabilities.iter().any(|tables| tables.len() != points.category_columns)
        {
            return Err(Error::Shape(
                "the mixture's parameters do not fit each other, or these columns".into(),
            ));
        }
        let step = if self.covariance_type.is_full() { width + 1 } else { 1 };
        let mut variances = all.iter().flat_map(|covariance| covariance.iter().step_by(step));
        if width > 0 && variances.any(|variance| !(variance.is_finite() && *variance > 0.0)) {
            return Err(Error::Setting(
                "a component has an ill-defined empirical covariance, since its rows agree in a \
                 column; use fewer components, or add more to every variance"
                    .into(),
            ));
        }
        let covariances = match self.covariance_type {
            CovarianceType::Spherical => {
                Covariances::Diagonal(all.iter().map(|it| it.repeat(width)).collect())
            }
            CovarianceType::Diag => Covariances::Diagonal(all.clone()),
            _ => Covariances::Full(all.clone()),
        };
        Normals::new((0..width).collect(), self.means.clone(), covariances, progress)
    }

    /// Writes ln P(component) + ln p(row | component) for the rows from `first` on.
    fn write_log_joint(
        &self,
        normals: &Normals,
        (points, first): (&Points, usize),
        logs: &mut [f64],
        progress: &dyn Monitor,
    ) -> Result<()> {
        let (count, width) = (self.weights.len(), points.numbers.width());
        let log_weights = Vec::from_iter(self.weights.iter().map(|weight| weight.ln()));
        for (row, logs) in (first..).zip(logs.chunks_exact_mut(count)) {
            logs.copy_from_slice(&log_weights);
            for (log, tables) in logs.iter_mut().zip(&self.probabilities) {
                let known = tables
                    .iter()
                    .zip(points.codes_of(row))
                    .filter_map(|(table, &code)| table.get(code as usize));
                known.for_each(|probability| *log += probability.ln());
            }
        }
        let mut scratch = Vec::new();
        let cells = points.numbers.block(first..first + logs.len() / count, &mut scratch);
        progress.check()?;
        if width == 0 { Ok(()) } else { normals.add(Block { cells, width }, logs, progress) }
    }

    pub(super) fn log_terms(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        let (normals, count) = (self.normals(points, progress)?, self.weights.len());
        memory::require(8.0 * points.rows() as f64 * count as f64, || {
            (format!("scoring {} rows", points.rows()), "take fewer rows at a time".into())
        })?;
        let mut logs = vec![0.0; points.rows() * count];
        for_blocks(&mut logs, count, BLOCK, |first, logs| {
            self.write_log_joint(&normals, (points, first), logs, progress)
        })?;
        Ok(logs)
    }
}

impl MixtureRows<'_> {
    /// Computes starting parameters from `count` responsibilities for each row, with missing
    /// numbers at their column's mean.
    pub fn start(&self, responsibilities: &[f64], count: usize) -> Result<MixtureParameters> {
        let width = self.points.numbers.width();
        let cells =
            (width as f64).powi(1 + i32::from(self.covariance_type.is_full())) * count as f64;
        memory::require(8.0 * cells * (6 + 4 * rayon::current_num_threads()) as f64, || {
            (format!("{count} covariances of {width} columns"), "use diagonal covariances".into())
        })?;
        let means = ColumnStats::of(&self.points.numbers, None).mean;
        let block = |span: std::ops::Range<usize>| {
            let mut cells = self.points.numbers.block(span.clone(), &mut Vec::new()).to_vec();
            let gaps = cells.iter_mut().zip(means.iter().cycle()).filter(|it| it.0.is_nan());
            gaps.for_each(|(cell, mean)| *cell = *mean);
            let shares = &responsibilities[span.start * count..span.end * count];
            Ok((0.0, self.sums(None, (span.start, &cells), shares, count)?))
        };
        Ok(self.maximise(self.total(&block)?.1))
    }

    /// Improves `mixture` until a round gains less than `tolerance` over the one before, where the
    /// first follows `previous`. Gives each round's mean log-likelihood, and whether it converged.
    pub fn converge(
        &self,
        mixture: &mut MixtureParameters,
        rounds: usize,
        tolerance: f64,
        mut previous: f64,
    ) -> Result<(Vec<f64>, bool)> {
        let (mut history, count) = (Vec::new(), mixture.weights.len());
        for _ in 0..rounds {
            let normals = mixture.normals(self.points, self.progress)?;
            let block = |span: std::ops::Range<usize>| {
                let (mut shares, mut likelihood, mut scratch) =
                    (vec![0.0; span.len() * count], 0.0, Vec::new());
                let rows = (self.points, span.start);
                mixture.write_log_joint(&normals, rows, &mut shares, self.progress)?;
                softmax_rows(Isa::current(), &mut shares, count, |_, top, sum| {
                    likelihood += top + sum.ln()
                });
                let cells = self.points.numbers.block(span.clone(), &mut scratch);
                Ok((likelihood, self.sums(Some(&normals), (span.start, cells), &shares, count)?))
            };
            let (likelihood, sums) = self.total(&block)?;
            let likelihood = likelihood / self.points.rows() as f64;
            *mixture = self.maximise(sums);
            history.push(likelihood);
            if (likelihood - std::mem::replace(&mut previous, likelihood)).abs() < tolerance {
                return Ok((history, true));
            }
        }
        Ok((history, false))
    }

    fn total(
        &self,
        block: &(impl Fn(std::ops::Range<usize>) -> Result<(f64, Vec<Sums>)> + Sync),
    ) -> Result<(f64, Vec<Sums>)> {
        sum_halves(0..self.points.rows(), BLOCK, block, &|first, second| {
            let (mut all, more) = (first?, second?);
            for (sums, more) in all.1.iter_mut().zip(&more.1) {
                sums.weight += more.weight;
                sums.moments = std::mem::take(&mut sums.moments).plus(&more.moments, 1.0);
                sums.counts
                    .iter_mut()
                    .flatten()
                    .zip(more.counts.iter().flatten())
                    .for_each(|(a, b)| *a += b);
            }
            Ok((all.0 + more.0, all.1))
        })
    }

    fn sums(
        &self,
        normals: Option<&Normals>,
        (first, cells): (usize, &[f64]),
        shares: &[f64],
        count: usize,
    ) -> Result<Vec<Sums>> {
        let (width, is_full) = (self.points.numbers.width(), self.covariance_type.is_full());
        let block = Block { cells, width };
        let normals = normals.filter(|_| is_full && has_missing(cells));
        let normals = normals.map(|normals| (normals, incomplete_rows(normals, block)));
        let component = |at: usize| {
            // Far smaller shares would only bring slow subnormal numbers into the sums.
            let shares = shares.iter().skip(at).step_by(count);
            let weights =
                Vec::from_iter(shares.map(|&share| if share > 1e-30 { share } else { 0.0 }));
            let moments = match &normals {
                _ if width == 0 => Moments::empty(0, is_full),
                Some((normals, rows)) => {
                    expected_moments(normals, at, (block, rows), &weights, self.progress)?
                }
                None => moments(block, &weights, is_full),
            };
            let mut counts =
                Vec::from_iter(self.cardinalities.iter().map(|&values| vec![0.0; values]));
            for (row, weight) in (first..).zip(&weights) {
                let known = counts
                    .iter_mut()
                    .zip(self.points.codes_of(row))
                    .filter_map(|(counts, &code)| counts.get_mut(code as usize));
                known.for_each(|count| *count += weight);
            }
            Ok(Sums { weight: weights.iter().sum(), moments, counts })
        };
        (0..count).map(component).collect()
    }

    fn maximise(&self, mut all: Vec<Sums>) -> MixtureParameters {
        let width = self.points.numbers.width();
        let mut weights = Vec::from_iter(all.iter().map(|sums| sums.weight + MIN_WEIGHT));
        normalise(&mut weights);
        let entry =
            |moments: &Moments, i, j| moments.covariance(i, j) + f64::from(i == j) * self.floor;
        let matrix = |moments: &Moments| {
            (0..width * width).map(|at| entry(moments, at / width, at % width)).collect()
        };
        let diagonal =
            |moments: &Moments| Vec::from_iter((0..width).map(|at| entry(moments, at, at)));
        let each = all.iter().map(|sums| &sums.moments);
        let covariances = match self.covariance_type {
            CovarianceType::Full => each.map(matrix).collect(),
            CovarianceType::Tied => vec![matrix(&Moments::pooled(each))],
            CovarianceType::Diag => each.map(diagonal).collect(),
            CovarianceType::Spherical => each
                .map(|it| vec![diagonal(it).iter().sum::<f64>() / width.max(1) as f64])
                .collect(),
        };
        for counts in all.iter_mut().flat_map(|sums| &mut sums.counts) {
            counts.iter_mut().for_each(|count| *count += PSEUDO_COUNT);
            normalise(counts);
        }
        let (means, probabilities) =
            all.into_iter().map(|sums| (sums.moments.mean, sums.counts)).unzip();
        MixtureParameters {
            covariance_type: self.covariance_type,
            weights,
            means,
            covariances,
            probabilities,
        }
    }
}
