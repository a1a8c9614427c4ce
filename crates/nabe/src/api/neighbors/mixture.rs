//! A Gaussian mixture over rows with no classes.

use std::sync::Arc;

use super::{CovarianceType, MixtureParameters, array, fit};
use crate::{Dataset, Model, Result, Roles, Rows, Settings};

/// The settings for fitting a mixture. Start from [`MixtureSettings::new`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MixtureSettings {
    /// The number of Gaussians.
    pub components: usize,
    /// The form of the components' covariances.
    pub covariance_type: CovarianceType,
    /// The constant that is added to every variance.
    pub floor: f64,
    /// The maximum number of expectation-maximisation iterations.
    pub rounds: usize,
    /// Fitting stops when an iteration changes the mean log-likelihood by less than this.
    pub tolerance: f64,
    /// The seed of the random initialisation.
    pub seed: u64,
}

impl MixtureSettings {
    /// Returns the defaults: full covariances, a floor of 10⁻⁶, up to 100 iterations and a
    /// tolerance of 10⁻³.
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
    /// The fitted parameters.
    pub parameters: MixtureParameters,
    /// The mean log-likelihood before each iteration.
    pub history: Vec<f64>,
    /// Whether the fit met the tolerance.
    pub converged: bool,
    model: Arc<Model>,
}

impl GaussianMixture {
    /// Fits a mixture to rows of numbers and categories.
    pub fn new(rows: &(impl Rows + ?Sized), settings: MixtureSettings) -> Result<Self> {
        let MixtureSettings { components, covariance_type, floor, rounds, tolerance, seed } =
            settings;
        let spec = format!(
            "mixture:components={components},covariance={covariance_type},floor={floor},\
             iterations={rounds},tolerance={tolerance}"
        );
        let data = Dataset::new(rows.to_table()?, &Roles::without_target())?;
        let model = fit(&data, &spec, &Settings::default().with_seed(seed))?;
        Ok(Self {
            parameters: model.estimator(&())?.downcast().cloned().unwrap_or_default(),
            history: array(&model, "history")?,
            converged: array(&model, "converged")? == [1.0],
            model: model.into(),
        })
    }

    /// Returns ln P(component) + ln p(row | component) for each component of each row.
    pub fn log_joint(&self, rows: &(impl Rows + ?Sized)) -> Result<Vec<f64>> {
        self.model.log_joint(&rows.to_table()?, &())
    }

    /// Returns the logarithm of the density at each row.
    pub fn log_densities(&self, rows: &(impl Rows + ?Sized)) -> Result<Vec<f64>> {
        self.model.score_rows(&rows.to_table()?, &())
    }

    /// Returns each row's likeliest component.
    pub fn predict(&self, rows: &(impl Rows + ?Sized)) -> Result<Vec<usize>> {
        Ok(self.model.outputs(&rows.to_table()?, &())?.iter().map(|&it| it as usize).collect())
    }

    /// Returns the underlying model.
    pub fn model(&self) -> &Model {
        &self.model
    }
}
