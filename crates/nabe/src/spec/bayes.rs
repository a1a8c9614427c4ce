//! The settings of the Bayes classifiers.

use std::fmt;

use strum::{Display, EnumString, VariantNames};

use super::keys::{Keys, Written};
use crate::Result;
use crate::features::Tokens;

/// `None` leaves a setting to the data. Settings of other densities stay at their defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct BayesSpec {
    pub density: Density,
    pub numeric: Numeric,
    pub shrinkage: Option<f64>,
    pub diagonal: Option<f64>,
    pub categories: Categories,
    pub components: Option<usize>,
    pub covariance: Covariance,
    pub rounds: usize,
    pub tolerance: f64,
    pub k: Option<usize>,
    /// How many rows' worth of `aode`'s smoothing follows the naive estimate.
    pub backoff: f64,
    /// The least variance, as a share of the column's own.
    pub floor: f64,
    pub alpha: f64,
    /// Whether a missing category is a value, and not skipped.
    pub gaps: bool,
    /// Whether values that were declared but never seen take part in the smoothing.
    pub declared: bool,
    pub text: TextModel,
    pub tokens: Tokens,
    /// Whether a word counts once in a document, however often it occurs.
    pub presence: bool,
    /// Whether complement weights are divided by their sum.
    pub norm: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Density {
    NaiveBayes,
    Aode,
    Lda,
    Qda,
    Gmm,
    #[expect(clippy::enum_variant_names, reason = "it spells the name in a spec")]
    KnnDensity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Numeric {
    Gaussian,
    Kernel,
    Bins,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Categories {
    Independent,
    /// As indicator columns inside the covariance.
    Joint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Covariance {
    Full,
    Diag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum TextModel {
    Multinomial,
    Bernoulli,
    Complement,
}

impl BayesSpec {
    pub fn new(density: Density) -> Self {
        Self {
            density,
            numeric: if density == Density::Aode { Numeric::Bins } else { Numeric::Gaussian },
            shrinkage: (density != Density::Qda).then_some(1.0),
            diagonal: (!matches!(density, Density::Lda | Density::Qda)).then_some(0.0),
            categories: Categories::Independent,
            components: (density != Density::Gmm).then_some(1),
            covariance: Covariance::Full,
            rounds: 100,
            tolerance: 1e-3,
            k: (density != Density::KnnDensity).then_some(1),
            backoff: 0.0,
            floor: usual_floor(density, None),
            alpha: 1.0,
            gaps: false,
            declared: false,
            text: TextModel::Multinomial,
            tokens: Tokens::default(),
            presence: false,
            norm: false,
        }
    }

    /// Whether all that it learns is sums over rows.
    pub fn is_counts_and_moments(&self) -> bool {
        matches!(self.density, Density::NaiveBayes | Density::Lda | Density::Qda)
            && self.numeric == Numeric::Gaussian
            && self.categories == Categories::Independent
    }

    pub(super) fn read(density: Density, keys: &mut Keys) -> Result<Self> {
        let mut spec = Self::new(density);
        match density {
            Density::NaiveBayes => spec.numeric = keys.word("numeric")?.unwrap_or(spec.numeric),
            Density::Aode => spec.backoff = keys.amount("backoff")?.unwrap_or(spec.backoff),
            Density::Lda | Density::Qda => spec.read_discriminant(keys)?,
            Density::Gmm => {
                spec.components = keys.count_or_auto("components")?;
                spec.covariance = keys.word("covariance")?.unwrap_or(spec.covariance);
                spec.rounds = keys.count("rounds")?.unwrap_or(spec.rounds);
                spec.tolerance = keys.amount("tolerance")?.unwrap_or(spec.tolerance);
            }
            Density::KnnDensity => spec.k = keys.count_or_auto("k")?,
        }
        spec.floor = keys.amount("floor")?.unwrap_or(usual_floor(density, spec.components));
        spec.alpha = keys.amount("alpha")?.unwrap_or(spec.alpha);
        spec.gaps = keys.flag("gaps")?;
        spec.declared = keys.flag("declared")?;
        spec.text = keys.word("text")?.unwrap_or(spec.text);
        spec.tokens = keys.tokens()?;
        spec.presence = keys.flag("presence")?;
        spec.norm = keys.flag("norm")?;
        Ok(spec)
    }

    fn read_discriminant(&mut self, keys: &mut Keys) -> Result<()> {
        if self.density == Density::Qda {
            keys.is_auto("shrinkage");
            self.shrinkage = keys.share("shrinkage")?;
        }
        let tuned = keys.is_auto("diagonal") || !self.states_shrinkage();
        self.diagonal = keys.share("diagonal")?.or((!tuned).then_some(0.0));
        self.categories = keys.word("categories")?.unwrap_or(self.categories);
        Ok(())
    }

    fn states_shrinkage(&self) -> bool {
        self.density == Density::Qda && self.shrinkage.is_some()
    }
}

/// A component that collapses onto repeated values would win any choice of how many to have.
fn usual_floor(density: Density, components: Option<usize>) -> f64 {
    match (density, components) {
        (Density::Gmm, None) => 1e-3,
        (Density::Gmm, Some(_)) => 1e-6,
        _ => 1e-9,
    }
}

impl fmt::Display for BayesSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let usual = Self::new(self.density);
        let tuned_diagonal = self.states_shrinkage() && self.diagonal.is_none();
        Written::new(self.density)
            .changed("numeric", self.numeric, usual.numeric)
            .stated("shrinkage", self.shrinkage.filter(|_| usual.shrinkage.is_none()))
            .stated("diagonal", self.diagonal.filter(|_| usual.diagonal.is_none()))
            .stated("diagonal", tuned_diagonal.then_some("auto"))
            .changed("categories", self.categories, usual.categories)
            .stated("components", self.components.filter(|_| usual.components.is_none()))
            .changed("covariance", self.covariance, usual.covariance)
            .changed("rounds", self.rounds, usual.rounds)
            .changed("tolerance", self.tolerance, usual.tolerance)
            .stated("k", self.k.filter(|_| usual.k.is_none()))
            .changed("backoff", self.backoff, usual.backoff)
            .changed("floor", self.floor, usual_floor(self.density, self.components))
            .changed("alpha", self.alpha, usual.alpha)
            .changed("gaps", self.gaps, usual.gaps)
            .changed("declared", self.declared, usual.declared)
            .changed("text", self.text, usual.text)
            .tokens(self.tokens)
            .changed("presence", self.presence, usual.presence)
            .changed("norm", self.norm, usual.norm)
            .finish(f)
    }
}
