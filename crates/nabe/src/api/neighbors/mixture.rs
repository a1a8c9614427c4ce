//! A Gaussian mixture over rows with no classes.

use nabe_core::features::{Encoder, Points};
use nabe_core::stats::{ColumnStats, argmax, log_sum};
use nabe_core::table::Table;
use nabe_models::families::bayes::MixtureRows;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{CovarianceType, MixtureParameters, encoded};
use crate::{Error, Progress, Result, Rows};

/// How a mixture is fitted. Start from [`MixtureSettings::new`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MixtureSettings {
    /// The number of Gaussians.
    pub components: usize,
    /// The form of their covariances.
    pub covariance_type: CovarianceType,
    /// What is added to every variance.
    pub floor: f64,
    /// The most rounds of expectation-maximisation.
    pub rounds: usize,
    /// It stops when a round changes the mean log-likelihood by less than this.
    pub tolerance: f64,
    /// Fixes the start.
    pub seed: u64,
}

impl MixtureSettings {
    /// Full covariances with a floor of 10⁻⁶, for up to 100 rounds with a tolerance of 10⁻³.
    pub fn new(components: usize) -> Self {
        let covariance_type = CovarianceType::Full;
        Self { components, covariance_type, floor: 1e-6, rounds: 100, tolerance: 1e-3, seed: 0 }
    }
}

/// A mixture of Gaussians. Missing cells are integrated out, and within a component a category is
/// independent of the other columns.
///
/// ```
/// use nabe::neighbors::{GaussianMixture, MixtureSettings};
///
/// let rows = [[0.0], [0.2], [0.4], [9.0], [9.4]];
/// let mixture = GaussianMixture::new(&rows, MixtureSettings::new(2))?;
/// let component = mixture.predict(&[[9.1]])?[0];
/// assert!((mixture.parameters.means[component][0] - 9.2).abs() < 1e-9);
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GaussianMixture {
    /// What was learned.
    pub parameters: MixtureParameters,
    /// The mean log-likelihood before each round.
    pub history: Vec<f64>,
    /// Whether it met the tolerance.
    pub converged: bool,
    encoder: Encoder,
}

fn with_rows<T>(
    table: &Table,
    settings: MixtureSettings,
    progress: &dyn Progress,
    work: impl FnOnce(&MixtureRows) -> Result<T>,
) -> Result<(Encoder, T)> {
    let (encoder, points) = encoded(table)?;
    if points.sparse.is_some() {
        return Err(Error::unsupported(
            "a mixture",
            "model text or sparse columns",
            "leave them out",
        ));
    }
    if !(1..=points.rows()).contains(&settings.components) {
        let (rows, components) = (points.rows(), settings.components);
        return Err(Error::Setting(format!(
            "{rows} rows cannot be fitted by {components} components"
        )));
    }
    let cardinalities = &Vec::from_iter(encoder.categories().map(|(_, values)| values.len()));
    let MixtureSettings { covariance_type, floor, .. } = settings;
    let rows =
        MixtureRows { points: &points, cardinalities, covariance_type, floor, progress: &progress };
    work(&rows).map(|result| (encoder, result))
}

/// Gives each row to the nearest of some seeds, which are drawn as in k-means++.
fn seeded(points: &Points, settings: MixtureSettings) -> Vec<f64> {
    let (rows, mut rng) = (points.rows(), ChaCha8Rng::seed_from_u64(settings.seed));
    let deviations = ColumnStats::of(&points.numbers, None).deviation;
    let square = |a: usize, b: usize| {
        let number = |(at, deviation): (usize, f64)| {
            ((points.numbers.get(a, at) - points.numbers.get(b, at)) / deviation).powi(2).max(0.0)
        };
        let unequal =
            points.codes_of(a).iter().zip(points.codes_of(b)).filter(|(a, b)| a != b).count();
        deviations.iter().copied().enumerate().map(number).sum::<f64>() + 2.0 * unequal as f64
    };
    let (mut nearest, mut seed) = (vec![(f64::INFINITY, 0); rows], rng.random_range(0..rows));
    for component in 0..settings.components {
        for (row, nearest) in nearest.iter_mut().enumerate() {
            let square = square(row, seed);
            *nearest = if square < nearest.0 { (square, component) } else { *nearest };
        }
        let mut left = rng.random::<f64>() * nearest.iter().map(|it| it.0).sum::<f64>();
        let passes = |it: &(f64, usize)| {
            left -= it.0;
            left < 0.0
        };
        seed = nearest.iter().position(passes).unwrap_or(seed);
    }
    let one_hot =
        |&(_, own): &(f64, usize)| (0..settings.components).map(move |at| f64::from(at == own));
    nearest.iter().flat_map(one_hot).collect()
}

impl GaussianMixture {
    /// Fits rows of numbers and categories.
    pub fn new(rows: &(impl Rows + ?Sized), settings: MixtureSettings) -> Result<Self> {
        Self::of_table(&rows.to_table()?, settings)
    }

    fn of_table(table: &Table, settings: MixtureSettings) -> Result<Self> {
        let start =
            |rows: &MixtureRows| rows.start(&seeded(rows.points, settings), settings.components);
        Self::resume(
            table,
            with_rows(table, settings, &(), start)?.1,
            f64::NEG_INFINITY,
            settings,
            &(),
        )
    }

    /// The parameters that follow from each row's responsibility for each component.
    pub fn estimate(
        table: &Table,
        responsibilities: &[f64],
        settings: MixtureSettings,
    ) -> Result<MixtureParameters> {
        Ok(with_rows(table, settings, &(), |rows| {
            rows.start(responsibilities, settings.components)
        })?
        .1)
    }

    /// Goes on from these parameters, which followed a round with the log-likelihood `previous`.
    pub fn resume(
        table: &Table,
        mut parameters: MixtureParameters,
        previous: f64,
        settings: MixtureSettings,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let converge = |rows: &MixtureRows| {
            rows.converge(&mut parameters, settings.rounds, settings.tolerance, previous)
        };
        let (encoder, (history, converged)) = with_rows(table, settings, progress, converge)?;
        Ok(Self { parameters, history, converged, encoder })
    }

    /// ln P(component) + ln p(row | component), for each component of each row.
    pub fn log_joint(&self, rows: &(impl Rows + ?Sized)) -> Result<Vec<f64>> {
        self.parameters.log_joint(&self.encoder.encode(&rows.to_table()?, &mut Vec::new())?, &())
    }

    /// The same for a table whose categories list their values as the training table's did.
    #[doc(hidden)]
    pub fn log_joint_of(
        parameters: &MixtureParameters,
        table: &Table,
        progress: &dyn Progress,
    ) -> Result<Vec<f64>> {
        parameters.log_joint(&encoded(table)?.1, &progress)
    }

    /// The logarithm of the density at each row.
    pub fn log_densities(&self, rows: &(impl Rows + ?Sized)) -> Result<Vec<f64>> {
        Ok(self.log_joint(rows)?.chunks_exact(self.parameters.weights.len()).map(log_sum).collect())
    }

    /// Each row's likeliest component.
    pub fn predict(&self, rows: &(impl Rows + ?Sized)) -> Result<Vec<usize>> {
        Ok(self.log_joint(rows)?.chunks_exact(self.parameters.weights.len()).map(argmax).collect())
    }
}
