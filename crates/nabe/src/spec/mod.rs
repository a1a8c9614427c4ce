//! Model specs, such as `knn:k=5,weights=inverse`.

mod additive;
mod bayes;
mod keys;
mod knn;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumDiscriminants, EnumString, VariantArray, VariantNames};

pub(crate) use crate::metric::Distance;
pub(crate) use additive::{AdditiveSpec, KrigingSpec, Link, Trend};
pub use bayes::Covariance;
pub(crate) use bayes::{BayesSpec, Categories, Density, Numeric, Solver, TextModel};
pub(crate) use knn::{KnnSpec, Recall, Relevance};
pub use knn::{Scale, Weights};

use crate::error::{closest, suggestion};
use crate::features::TokenizerOptions;
use crate::metric::Input;
use crate::{Error, Result};
use keys::Keys;

/// A model by name, with any settings. It prints as it was written.
///
/// ```
/// let spec: nabe::Spec = "knn:k=5,weights=inverse".parse()?;
/// assert_eq!(spec.name(), "knn");
/// assert!("knn:k=0".parse::<nabe::Spec>().is_err());
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Spec {
    pub(crate) text: String,
    pub(crate) family: Family,
}

/// A parsed spec: the model family and its settings. `{:#}` displays the default settings too.
#[derive(Clone, Copy, Debug, PartialEq, EnumDiscriminants)]
#[strum_discriminants(name(FamilyKind), derive(VariantArray))]
pub(crate) enum Family {
    Baseline(Baseline),
    Knn(KnnSpec),
    Bayes(BayesSpec),
    Additive(AdditiveSpec),
    Kriging(KrigingSpec),
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Baseline {
    Random,
    ZeroR,
    RandomPrior,
    Mean,
    Median,
}

impl Spec {
    /// A placeholder for a model from outside this crate, of which only the name is known.
    pub(crate) fn external(name: &str) -> Self {
        Self { text: name.to_owned(), family: Family::Baseline(Baseline::ZeroR) }
    }

    /// The part before any settings.
    pub fn name(&self) -> &str {
        self.text.split(':').next().unwrap_or_default().trim()
    }

    /// Whether the model looks at no column.
    pub fn is_baseline(&self) -> bool {
        matches!(self.family, Family::Baseline(_))
    }

    /// Whether a [`Trainer`](crate::Trainer) can fit it in batches, with the same result as at
    /// once and in memory that does not grow with the rows.
    pub fn streams(&self) -> bool {
        match self.family {
            Family::Baseline(baseline) => baseline != Baseline::Median,
            Family::Bayes(spec) => spec.is_counts_and_moments(),
            Family::Knn(_) | Family::Additive(_) | Family::Kriging(_) | Family::Auto => false,
        }
    }
}

impl Family {
    /// The kinds of term that text must be split into.
    pub fn tokens(&self) -> TokenizerOptions {
        match self {
            Self::Baseline(_) | Self::Additive(_) | Self::Kriging(_) => TokenizerOptions::default(),
            Self::Knn(spec) => spec.tokens,
            Self::Bayes(spec) => spec.tokens,
            Self::Auto => TokenizerOptions { pairs: true, shapes: true },
        }
    }

    /// Whether it needs the training rows, to predict or to be updated. `auto` leaves that to its
    /// members.
    pub fn keeps_rows(&self) -> bool {
        match self {
            Self::Knn(_) | Self::Additive(_) | Self::Kriging(_) => true,
            Self::Bayes(spec) => spec.keeps_rows(),
            Self::Baseline(_) | Self::Auto => false,
        }
    }

    /// Why rows cannot be added to it or taken out, if they cannot.
    pub fn why_not_updatable(&self) -> Option<&'static str> {
        match self {
            Self::Knn(spec) => {
                (spec.input() == Input::Distances).then_some("its distances came ready-made")
            }
            Self::Bayes(spec) => spec.why_not_updatable(),
            Self::Baseline(Baseline::Median) => Some("a median takes all the rows at once"),
            Self::Baseline(_) | Self::Additive(_) | Self::Kriging(_) | Self::Auto => None,
        }
    }

    /// Fails unless it can predict this many classes, where none means a regression.
    pub fn check_task(self, classes: usize) -> Result<()> {
        let (classifies, regresses) = match self {
            Self::Baseline(Baseline::Mean | Baseline::Median) => (false, true),
            Self::Baseline(Baseline::Random | Baseline::ZeroR | Baseline::RandomPrior)
            | Self::Bayes(_) => (true, false),
            Self::Knn(_) | Self::Additive(_) | Self::Kriging(_) | Self::Auto => (true, true),
        };
        let (action, reason) = match classes {
            0 if !regresses => {
                ("predict amounts", "knn, additive, kriging, auto, mean and median do regression")
            }
            1.. if !classifies => ("predict classes", "zero-r is their baseline"),
            _ => return Ok(()),
        };
        Err(Error::unsupported(self, action, reason))
    }
}

impl FamilyKind {
    /// The names that a spec of this family may start with.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Baseline => Baseline::VARIANTS,
            Self::Knn => &["knn"],
            Self::Bayes => <Density as VariantNames>::VARIANTS,
            Self::Additive => &["additive"],
            Self::Kriging => &["kriging"],
            Self::Auto => &["auto"],
        }
    }

    fn read(self, name: &str, keys: &mut Keys) -> Result<Option<Family>> {
        Ok(match self {
            _ if !self.names().contains(&name) => None,
            Self::Baseline => name.parse().ok().map(Family::Baseline),
            Self::Knn => Some(Family::Knn(KnnSpec::read(keys)?)),
            Self::Bayes => {
                let spec = name.parse().ok().map(|density| BayesSpec::read(density, keys));
                spec.transpose()?.map(Family::Bayes)
            }
            Self::Additive => Some(Family::Additive(AdditiveSpec::read(keys)?)),
            Self::Kriging => Some(Family::Kriging(KrigingSpec::read(keys)?)),
            Self::Auto => Some(Family::Auto),
        })
    }
}

impl FromStr for Family {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, settings) = text.split_once(':').unwrap_or((text, ""));
        let name = name.trim();
        let mut keys = Keys::parse(name, settings)?;
        for kind in FamilyKind::VARIANTS {
            if let Some(family) = kind.read(name, &mut keys)? {
                return keys.finish().map(|()| family);
            }
        }
        let kinds = FamilyKind::VARIANTS.iter().rev();
        let known = Vec::from_iter(kinds.flat_map(|kind| kind.names()).copied());
        let hint = suggestion(&closest(name, known.iter().copied()));
        Err(Error::Spec(format!("no model is named {name:?} ({}){hint}", known.join(", "))))
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Baseline(baseline) => baseline.fmt(f),
            Self::Knn(spec) => spec.fmt(f),
            Self::Bayes(spec) => spec.fmt(f),
            Self::Additive(spec) => spec.fmt(f),
            Self::Kriging(spec) => spec.fmt(f),
            Self::Auto => f.write_str("auto"),
        }
    }
}

impl From<Family> for Spec {
    fn from(family: Family) -> Self {
        Self { text: family.to_string(), family }
    }
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self { text: text.to_owned(), family: text.parse()? })
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl From<Spec> for String {
    fn from(spec: Spec) -> Self {
        spec.text
    }
}

impl TryFrom<String> for Spec {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
