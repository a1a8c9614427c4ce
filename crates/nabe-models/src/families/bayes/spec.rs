//! The settings of the Bayes classifiers.

use std::fmt;

use nabe_core::Result;
use nabe_core::features::TokenizerOptions;
use strum::{Display, EnumString, VariantNames};

use crate::families::knn::Recall;
use crate::family::{Keys, SpecWriter};

/// The settings of a Bayes classifier. `None` means that a setting is tuned. Settings of other
/// densities stay at their defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BayesSpec {
    pub density: Density,
    pub numeric: Numeric,
    /// Shrinkage toward the pooled covariance.
    pub shrinkage: Option<f64>,
    /// Shrinkage toward the covariance's own diagonal.
    pub diagonal: Option<f64>,
    /// Shrinkage toward the identity times the mean variance.
    pub spherical: f64,
    /// Shrinkage toward the identity.
    pub identity: f64,
    /// Whether each class's correlations are shrunk by Ledoit and Wolf's rule.
    pub ledoit_wolf: bool,
    pub solver: Solver,
    /// The smallest singular value that [`Solver::Svd`] keeps.
    pub rank_tolerance: f64,
    /// The fraction of the largest column's variance that naive Bayes adds to every variance.
    pub smoothing: Option<f64>,
    pub categories: Categories,
    pub components: Option<usize>,
    pub covariance: Covariance,
    /// The maximum number of EM iterations, and the gain in log-likelihood per row under which EM
    /// stops.
    pub rounds: usize,
    pub tolerance: f64,
    pub k: Option<usize>,
    pub recall: Recall,
    /// The pseudocount with which `aode` smooths toward the naive Bayes estimate.
    pub backoff: f64,
    /// The minimum variance, as a fraction of the column's overall variance.
    pub floor: f64,
    pub alpha: f64,
    /// Whether a missing category is a value, and not skipped.
    pub missing_is_value: bool,
    /// Whether values that were declared but never seen take part in the smoothing.
    pub declared: bool,
    pub text: TextModel,
    pub tokens: TokenizerOptions,
    /// Whether a word counts once in a document, however often it occurs.
    pub presence: bool,
    /// Whether Bernoulli treats a value as a fractional occurrence, and not as 1.
    pub fractions: bool,
    /// The value that a term must exceed to count, where terms count once.
    pub threshold: f64,
    /// Whether complement weights are divided by their sum.
    pub norm: bool,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Density {
    NaiveBayes,
    Aode,
    Lda,
    Qda,
    Gmm,
    KnnDensity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Numeric {
    Gaussian,
    Kernel,
    Bins,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Categories {
    Independent,
    /// Categories become indicator columns inside the covariance.
    Joint,
}

/// The form of a mixture component's covariance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Covariance {
    /// A full covariance matrix.
    Full,
    /// A diagonal matrix, which holds only variances.
    Diag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum TextModel {
    Multinomial,
    Bernoulli,
    Complement,
}

/// How `lda` pools and inverts its covariance. The last two are scikit-learn's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Solver {
    /// Pools by rows, and relies on the variance floor.
    Cholesky,
    /// Pools by rows, and takes the pseudo-inverse on standardised columns.
    Svd,
    /// Pools by the priors, and takes the pseudo-inverse in the columns' own units.
    Lsqr,
}

impl BayesSpec {
    pub fn new(density: Density) -> Self {
        Self {
            density,
            numeric: if density == Density::Aode { Numeric::Bins } else { Numeric::Gaussian },
            shrinkage: (density != Density::Qda).then_some(1.0),
            diagonal: (!matches!(density, Density::Lda | Density::Qda)).then_some(0.0),
            spherical: 0.0,
            identity: 0.0,
            ledoit_wolf: false,
            solver: Solver::Cholesky,
            rank_tolerance: 1e-4,
            smoothing: None,
            categories: Categories::Independent,
            components: (density != Density::Gmm).then_some(1),
            covariance: Covariance::Full,
            rounds: 100,
            tolerance: 1e-3,
            k: (density != Density::KnnDensity).then_some(1),
            recall: Recall::default(),
            backoff: 0.0,
            floor: default_floor(density, None),
            alpha: 1.0,
            missing_is_value: false,
            declared: false,
            text: TextModel::Multinomial,
            tokens: TokenizerOptions::default(),
            presence: false,
            fractions: false,
            threshold: 0.0,
            norm: false,
        }
    }

    pub fn mixture(components: Option<usize>) -> Self {
        let floor = default_floor(Density::Gmm, components);
        Self { components, floor, ..Self::new(Density::Gmm) }
    }

    /// Whether all that the model learns is sums over rows.
    pub fn is_counts_and_moments(&self) -> bool {
        let only_sums = match self.density {
            Density::NaiveBayes | Density::Lda | Density::Qda => !self.ledoit_wolf,
            Density::Aode | Density::Gmm | Density::KnnDensity => false,
        };
        only_sums && self.numeric == Numeric::Gaussian && self.categories == Categories::Independent
    }

    pub fn keeps_rows(&self) -> bool {
        self.density == Density::KnnDensity
    }

    /// Whether the model is fitted by EM, after the sums are taken.
    pub fn is_mixture(&self) -> bool {
        self.density == Density::Gmm
    }

    pub fn why_not_updatable(&self) -> Option<&'static str> {
        match self.numeric {
            _ if self.is_mixture() => {
                Some("its mixtures are fitted to all the rows at once; train it again")
            }
            Numeric::Kernel => {
                Some("its kernels rest on the range of all the rows; train it again")
            }
            Numeric::Gaussian | Numeric::Bins => None,
        }
    }

    /// Whether the model needs each class's sums of products of columns.
    pub fn needs_covariance(&self) -> bool {
        matches!(self.density, Density::Lda | Density::Qda)
    }

    /// Whether one of scikit-learn's regularisers adds to every variance, whatever the unit.
    pub fn adds_variance(&self) -> bool {
        self.smoothing.is_some() || self.spherical > 0.0 || self.identity > 0.0 || self.ledoit_wolf
    }

    /// Whether a term counts as 1 in a row, whatever its value.
    pub fn counts_once(&self) -> bool {
        self.presence || self.text == TextModel::Bernoulli && !self.fractions
    }

    pub(crate) fn from_keys(density: Density, keys: &mut Keys) -> Result<Self> {
        let mut spec = Self::new(density);
        match density {
            Density::NaiveBayes => {
                spec.numeric = keys.word("numeric")?.unwrap_or(spec.numeric);
                spec.smoothing = keys.non_negative("smoothing")?;
            }
            Density::Aode => spec.backoff = keys.non_negative("backoff")?.unwrap_or(spec.backoff),
            Density::Lda | Density::Qda => spec.read_discriminant(keys)?,
            Density::Gmm => {
                spec.components = keys.count_or_auto("components")?;
                spec.covariance = keys.word("covariance")?.unwrap_or(spec.covariance);
                spec.rounds = keys.count("rounds")?.unwrap_or(spec.rounds);
                spec.tolerance = keys.non_negative("tolerance")?.unwrap_or(spec.tolerance);
            }
            Density::KnnDensity => {
                (spec.k, spec.recall) = (keys.count_or_auto("k")?, Recall::read(keys)?)
            }
        }
        spec.floor = keys.non_negative("floor")?.unwrap_or(default_floor(density, spec.components));
        spec.alpha = keys.non_negative("alpha")?.unwrap_or(spec.alpha);
        spec.missing_is_value = keys.flag("gaps")?;
        spec.declared = keys.flag("declared")?;
        spec.text = keys.word("text")?.unwrap_or(spec.text);
        spec.tokens = keys.tokens()?;
        spec.presence = keys.flag("presence")?;
        spec.fractions = keys.flag("fractions")?;
        spec.threshold = keys.non_negative("threshold")?.unwrap_or(0.0);
        spec.norm = keys.flag("norm")?;
        Ok(spec)
    }

    fn read_discriminant(&mut self, keys: &mut Keys) -> Result<()> {
        if self.density == Density::Qda {
            keys.is_auto("shrinkage");
            self.shrinkage = keys.fraction("shrinkage")?;
        } else {
            self.solver = keys.word("solver")?.unwrap_or(self.solver);
            self.rank_tolerance = keys.non_negative("tol")?.unwrap_or(self.rank_tolerance);
        }
        let mut fraction =
            |key| keys.number(key, "a number from 0 to 1", |n| (0.0..=1.0).contains(&n));
        self.spherical = fraction("spherical")?.unwrap_or(0.0);
        self.identity = fraction("identity")?.unwrap_or(0.0);
        self.ledoit_wolf = keys.flag("ledoit-wolf")?;
        let tuned = keys.is_auto("diagonal") || !self.states_shrinkage();
        self.diagonal = keys.fraction("diagonal")?.or((!tuned).then_some(0.0));
        self.categories = keys.word("categories")?.unwrap_or(self.categories);
        Ok(())
    }

    fn states_shrinkage(&self) -> bool {
        self.density == Density::Qda && self.shrinkage.is_some()
    }
}

/// Returns the default variance floor. The floor is higher when the number of components is tuned,
/// since a component that collapses onto repeated values would otherwise always win.
fn default_floor(density: Density, components: Option<usize>) -> f64 {
    match (density, components) {
        (Density::Gmm, None) => 1e-3,
        (Density::Gmm, Some(_)) => 1e-6,
        (Density::NaiveBayes | Density::Aode | Density::KnnDensity, _) => 1e-9,
        (Density::Lda | Density::Qda, _) => 1e-9,
    }
}

impl fmt::Display for BayesSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A saved spec is this text, so a new field must not compile until it is written.
        let Self {
            density,
            numeric,
            shrinkage,
            diagonal,
            spherical,
            identity,
            ledoit_wolf,
            solver,
            rank_tolerance,
            smoothing,
            categories,
            components,
            covariance,
            rounds,
            tolerance,
            k,
            recall,
            backoff,
            floor,
            alpha,
            missing_is_value,
            declared,
            text,
            tokens,
            presence,
            fractions,
            threshold,
            norm,
        } = *self;
        let default = Self::new(density);
        let tuned_diagonal = self.states_shrinkage() && diagonal.is_none();
        SpecWriter::new(density, f)
            .changed("numeric", numeric, default.numeric)
            .stated("shrinkage", shrinkage.filter(|_| default.shrinkage.is_none()))
            .stated("diagonal", diagonal.filter(|_| default.diagonal.is_none()))
            .stated("diagonal", tuned_diagonal.then_some("auto"))
            .changed("spherical", spherical, default.spherical)
            .changed("identity", identity, default.identity)
            .changed("ledoit-wolf", ledoit_wolf, default.ledoit_wolf)
            .changed("solver", solver, default.solver)
            .changed("tol", rank_tolerance, default.rank_tolerance)
            .stated("smoothing", smoothing)
            .changed("categories", categories, default.categories)
            .stated("components", components.filter(|_| default.components.is_none()))
            .changed("covariance", covariance, default.covariance)
            .changed("rounds", rounds, default.rounds)
            .changed("tolerance", tolerance, default.tolerance)
            .stated("k", k.filter(|_| default.k.is_none()))
            .changed("recall", recall.0, 1.0)
            .changed("backoff", backoff, default.backoff)
            .changed("floor", floor, default_floor(density, components))
            .changed("alpha", alpha, default.alpha)
            .changed("gaps", missing_is_value, default.missing_is_value)
            .changed("declared", declared, default.declared)
            .changed("text", text, default.text)
            .tokens(tokens)
            .changed("presence", presence, default.presence)
            .changed("fractions", fractions, default.fractions)
            .changed("threshold", threshold, default.threshold)
            .changed("norm", norm, default.norm)
            .finish(f)
    }
}
