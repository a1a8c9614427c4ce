//! Each model family's parameters. They are checked when a model is fitted.

use std::fmt::Display;

use nabe_core::table::{Cells, Column, SparseMatrix, Table};
use nabe_models::families::Params;
use nabe_models::families::additive::{AdditiveSpec, Link};
use nabe_models::families::bayes::{BayesSpec, Density, Numeric, TextModel};
use nabe_models::families::knn::{KnnSpec, Recall, Relevance};
use nabe_models::families::kriging::KrigingSpec;

use super::{Classifier, Regressor, Rows};
use crate::{Covariance, Distance, Error, Result, Scale, Settings, Spec, Weights};

/// Parameters of k-nearest-neighbour classification or regression. Columns are not scaled unless
/// [`scale`](Self::scale) says so.
///
/// ```
/// use nabe::{Distance, KnnParams, Weights};
///
/// let params = KnnParams::new(2).distance(Distance::Manhattan).weights(Weights::Inverse);
/// let model = params.fit_regression(&[[0.0], [4.0], [20.0]], &[10.0, 50.0, 0.0])?;
/// assert!((model.predict(&[[1.0]])?[0] - 20.0).abs() < 1e-12);
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KnnParams {
    spec: KnnSpec,
    settings: Settings,
}

impl KnnParams {
    /// Creates parameters for `k` neighbours with uniform votes, under Euclidean distance. Rows
    /// that are only text or sparse columns are compared by cosine.
    pub fn new(k: usize) -> Self {
        let mut params = Self::tuned();
        (params.spec.k, params.spec.weights) = (Some(k), Some(Weights::Uniform));
        params
    }

    /// Creates parameters like [`new`](Self::new), but k and the weights are chosen by
    /// leave-one-out validation.
    pub fn tuned() -> Self {
        let spec = KnnSpec { scale: Scale::None, ..KnnSpec::default() };
        Self { spec, settings: Settings::default() }
    }

    /// Sets how much each neighbour's vote counts.
    pub fn weights(mut self, weights: Weights) -> Self {
        self.spec.weights = Some(weights);
        self
    }

    /// Sets the distance between rows.
    pub fn distance(mut self, distance: Distance) -> Self {
        self.spec.distance = Some(distance);
        self
    }

    /// Sets how each numeric column is scaled, by statistics of the training rows.
    pub fn scale(mut self, scale: Scale) -> Self {
        self.spec.scale = scale;
        self
    }

    /// Sets the fraction of the true neighbours to find, above 0 and at most 1. The default is 1,
    /// which is exact. [`Model::recall`](crate::Model::recall) returns the measured recall.
    pub fn recall(mut self, recall: f64) -> Self {
        self.spec.recall = Recall(recall);
        self
    }

    /// Sets whether a weight is learned for each column, by neighbourhood components analysis.
    pub fn learn_relevance(mut self, learn: bool) -> Self {
        self.spec.relevance = if learn { Relevance::Learn } else { Relevance::Equal };
        self
    }

    fn family(&self) -> Params {
        Params::Knn(self.spec)
    }
}

/// Parameters of naive Bayes. The constructor says how numbers are modelled; categories are always
/// counted.
///
/// ```
/// let counts = [[3.0, 0.0], [2.0, 1.0], [0.0, 4.0]];
/// let model = nabe::NaiveBayesParams::multinomial().fit(&counts, &["ham", "ham", "spam"])?;
/// assert_eq!(model.predict(&[[0.0, 2.0]])?, ["spam"]);
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct NaiveBayesParams {
    spec: BayesSpec,
    /// Whether dense rows hold counts, and not measurements.
    takes_counts: bool,
    settings: Settings,
}

impl NaiveBayesParams {
    fn of_numbers(numeric: Numeric) -> Self {
        let spec = BayesSpec { numeric, ..BayesSpec::new(Density::NaiveBayes) };
        Self { spec, takes_counts: false, settings: Settings::default() }
    }

    fn of_counts(text: TextModel) -> Self {
        let spec = BayesSpec { text, ..BayesSpec::new(Density::NaiveBayes) };
        Self { spec, takes_counts: true, settings: Settings::default() }
    }

    /// Models each column with a normal density.
    pub fn gaussian() -> Self {
        Self::of_numbers(Numeric::Gaussian)
    }

    /// Models each column with a kernel density estimate.
    pub fn kernel() -> Self {
        Self::of_numbers(Numeric::Kernel)
    }

    /// Cuts each column into bins and counts the rows in each.
    pub fn binned() -> Self {
        Self::of_numbers(Numeric::Bins)
    }

    /// Models counts, such as word counts, with a multinomial distribution.
    pub fn multinomial() -> Self {
        Self::of_counts(TextModel::Multinomial)
    }

    /// Models whether each count is above 0.
    pub fn bernoulli() -> Self {
        Self::of_counts(TextModel::Bernoulli)
    }

    /// Models counts by complement naive Bayes, which suits imbalanced classes.
    pub fn complement() -> Self {
        Self::of_counts(TextModel::Complement)
    }

    /// Sets the pseudocount that is added to every count. The default is 1.
    pub fn alpha(mut self, alpha: f64) -> Self {
        self.spec.alpha = alpha;
        self
    }

    fn family(&self) -> Params {
        Params::Bayes(self.spec)
    }

    /// Stores dense counts as sparse columns. A model takes sparse columns as counts, and dense
    /// ones as measurements.
    fn training_table(&self, rows: Table) -> Result<Table> {
        let convert = |mut column: Column| {
            let needs = match (&column.cells, self.takes_counts) {
                (Cells::Vectors(matrix), true) => {
                    column.cells = Cells::Sparse(SparseMatrix::from_dense(matrix));
                    return Ok(column);
                }
                (Cells::Numbers(_), true) => "counts go in one matrix, not in separate columns",
                (Cells::Sparse(_), false) => {
                    "sparse rows are counts, for `multinomial` and its kin"
                }
                _ => return Ok(column),
            };
            Err(Error::Shape(format!("column {:?}: {needs}", column.name)))
        };
        Table::new(rows.into_columns().into_iter().map(convert).collect::<Result<_>>()?)
    }
}

/// Linear discriminant analysis: a Gaussian for each class, with one shared covariance.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LdaParams {
    diagonal: Option<f64>,
    settings: Settings,
}

impl LdaParams {
    /// Creates parameters whose shrinkage is chosen by cross-validation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how far the covariance is shrunk toward its own diagonal, from 0 to 1.
    pub fn diagonal(self, diagonal: f64) -> Self {
        Self { diagonal: Some(diagonal), ..self }
    }

    fn family(&self) -> Params {
        Params::Bayes(BayesSpec { diagonal: self.diagonal, ..BayesSpec::new(Density::Lda) })
    }
}

/// Quadratic discriminant analysis: a Gaussian for each class, with its own covariance.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct QdaParams {
    pooling: Option<f64>,
    diagonal: Option<f64>,
    settings: Settings,
}

impl QdaParams {
    /// Creates parameters in which each shrinkage is chosen by cross-validation unless it is set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how far each covariance is shrunk toward the shared one, from 0 to 1. In a spec, and so
    /// in messages, this is `shrinkage`.
    pub fn pooling(self, pooling: f64) -> Self {
        Self { pooling: Some(pooling), ..self }
    }

    /// Sets how far each covariance is shrunk toward its own diagonal, from 0 to 1.
    pub fn diagonal(self, diagonal: f64) -> Self {
        Self { diagonal: Some(diagonal), ..self }
    }

    fn family(&self) -> Params {
        let (shrinkage, diagonal) = (self.pooling, self.diagonal);
        Params::Bayes(BayesSpec { shrinkage, diagonal, ..BayesSpec::new(Density::Qda) })
    }
}

/// A Gaussian mixture for each class, fitted by EM.
#[derive(Clone, Debug)]
#[must_use]
pub struct GmmParams {
    spec: BayesSpec,
    settings: Settings,
}

impl GmmParams {
    /// Creates parameters for `components` components per class, with full covariances.
    pub fn new(components: usize) -> Self {
        Self { spec: BayesSpec::mixture(Some(components)), settings: Settings::default() }
    }

    /// Creates parameters in which each class's number of components is chosen by the Bayesian
    /// information criterion.
    pub fn tuned() -> Self {
        Self { spec: BayesSpec::mixture(None), settings: Settings::default() }
    }

    /// Sets the form of each component's covariance.
    pub fn covariance(mut self, covariance: Covariance) -> Self {
        self.spec.covariance = covariance;
        self
    }

    /// Sets the maximum number of EM iterations. The default is 100.
    pub fn rounds(mut self, rounds: usize) -> Self {
        self.spec.rounds = rounds;
        self
    }

    /// Sets the gain in log-likelihood per row below which EM stops.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.spec.tolerance = tolerance;
        self
    }

    fn family(&self) -> Params {
        Params::Bayes(self.spec)
    }
}

/// Parameters of an additive model for classification or regression. It has one curve or table per
/// column, and all are fitted together.
///
/// ```
/// let rows = Vec::from_iter((0..100).map(|x| [f64::from(x)]));
/// let targets = Vec::from_iter(rows.iter().map(|[x]| 3.0 * x));
/// let model = nabe::AdditiveParams::new().fit_regression(&rows, &targets)?;
/// assert!((model.predict(&[[110.0]])?[0] - 330.0).abs() < 1.0);
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AdditiveParams {
    spec: AdditiveSpec,
    settings: Settings,
}

impl AdditiveParams {
    /// Creates parameters that allow as many pairwise interactions as the rows support.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the maximum number of pairwise interactions.
    pub fn pairs(mut self, pairs: usize) -> Self {
        self.spec.pairs = Some(pairs);
        self
    }

    /// Uses a log link, for non-negative targets: the curves add up to the logarithm of the mean.
    pub fn log_link(mut self) -> Self {
        self.spec.link = Link::Log;
        self
    }

    fn family(&self) -> Params {
        Params::Additive(self.spec)
    }
}

/// Parameters of kriging for classification or regression. It fits the residuals of an additive
/// model under a learned metric.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct KrigingParams {
    spec: KrigingSpec,
    settings: Settings,
}

impl KrigingParams {
    /// Creates parameters whose number of neighbours is chosen by leave-one-out validation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of neighbours in each row's kernel system.
    pub fn k(mut self, k: usize) -> Self {
        self.spec.k = Some(k);
        self
    }

    fn family(&self) -> Params {
        Params::Kriging(self.spec)
    }
}

/// A calibrated blend of the other models, for classification or regression. Each member is tuned
/// on the training rows, and scales the columns as it needs.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AutoParams {
    settings: Settings,
}

impl AutoParams {
    /// Creates parameters that tune for accuracy, or for RMSE in regression, with no time limit.
    pub fn new() -> Self {
        Self::default()
    }

    fn family(&self) -> Params {
        Params::AUTO
    }
}

/// The methods that all parameters share. They are inherent, so that no trait need be imported.
macro_rules! impl_classifier_methods {
    ($($params:ident $(by $prepare:ident)?),*) => {$(
        impl $params {
            /// Sets the class priors, the costs, the metric to tune for, the seed and the time
            /// limit.
            pub fn settings(mut self, settings: Settings) -> Self {
                self.settings = settings;
                self
            }

            /// Returns the same model as a spec, for [`compare`](crate::compare) or
            /// [`Model::fit`](crate::Model::fit), which take only text and sparse columns as
            /// counts. Fails if a parameter is out of range.
            pub fn spec(&self) -> Result<Spec> {
                self.family().to_string().parse()
            }

            /// Fits a classifier to rows and their labels.
            pub fn fit<L: Clone + Ord + Display>(
                &self,
                rows: &(impl Rows + ?Sized),
                labels: &[L],
            ) -> Result<Classifier<L>> {
                let rows = rows.to_table()$(.and_then(|rows| self.$prepare(rows)))?;
                Classifier::fit(&self.spec()?, &self.settings, rows?, labels, None)
            }

            /// Fits like [`fit`](Self::fit), where a row of weight 2 counts as two rows. For k-NN,
            /// weights that are not all whole are first rescaled to a mean of 1.
            pub fn fit_weighted<L: Clone + Ord + Display>(
                &self,
                rows: &(impl Rows + ?Sized),
                labels: &[L],
                weights: &[f64],
            ) -> Result<Classifier<L>> {
                let rows = rows.to_table()$(.and_then(|rows| self.$prepare(rows)))?;
                Classifier::fit(&self.spec()?, &self.settings, rows?, labels, Some(weights))
            }
        }
    )*};
}

macro_rules! impl_regressor_methods {
    ($($params:ident),*) => {$(
        impl $params {
            /// Fits a regressor to rows and their numeric targets.
            pub fn fit_regression(
                &self,
                rows: &(impl Rows + ?Sized),
                targets: &[f64],
            ) -> Result<Regressor> {
                Regressor::fit(&self.spec()?, &self.settings, rows.to_table()?, targets, None)
            }

            /// Fits like [`fit_regression`](Self::fit_regression), where a row of weight 2 counts
            /// as two rows.
            pub fn fit_regression_weighted(
                &self,
                rows: &(impl Rows + ?Sized),
                targets: &[f64],
                weights: &[f64],
            ) -> Result<Regressor> {
                let rows = rows.to_table()?;
                Regressor::fit(&self.spec()?, &self.settings, rows, targets, Some(weights))
            }
        }
    )*};
}

impl_classifier_methods!(KnnParams, NaiveBayesParams by training_table, LdaParams, QdaParams, GmmParams, AdditiveParams, KrigingParams, AutoParams);
impl_regressor_methods!(KnnParams, AdditiveParams, KrigingParams, AutoParams);
