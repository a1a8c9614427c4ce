//! The settings of `knn`.

use std::fmt;

use nabe_core::features::TokenizerOptions;
use nabe_core::{Error, Result};
use nabe_search::distance::{Distance, Input};
use strum::{Display, EnumString, VariantNames};

use crate::family::{Keys, SpecWriter};

/// The settings of `knn`. `None` means that a setting is tuned or chosen from the data.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct KnnSpec {
    pub k: Option<usize>,
    pub weights: Option<Weights>,
    pub distance: Option<Distance>,
    pub scale: Scale,
    /// Whether cosine is taken about each column's centre, and not about zero.
    pub centred: bool,
    pub relevance: Relevance,
    pub recall: Recall,
    /// Whether a regression takes the neighbours' median in place of their mean.
    pub median: bool,
    pub tokens: TokenizerOptions,
}

/// The share of the true neighbours that a search must find.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recall(pub f64);

impl Default for Recall {
    fn default() -> Self {
        Self(1.0)
    }
}

impl Recall {
    pub(crate) fn read(keys: &mut Keys) -> Result<Self> {
        let expected = "a share above 0 and at most 1, such as 0.95";
        let stated = keys.number("recall", expected, |recall| recall > 0.0 && recall <= 1.0)?;
        Ok(stated.map(Self).unwrap_or_default())
    }
}

/// The weighting of neighbours' votes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Weights {
    /// All votes count equally.
    Uniform,
    /// Votes are weighted by 1 / distance.
    Inverse,
    /// Votes are weighted by 1 / distance².
    InverseSquare,
}

/// The scaling of numeric columns before distances are taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Scale {
    /// Scales each column to unit standard deviation.
    #[default]
    Standard,
    /// Leaves the columns unscaled.
    None,
    /// Scales each column to a range of 1.
    Range,
    /// Scales each column to an interquartile range of 1.
    Robust,
    /// Replaces each value by its rank, from 0 to 1.
    Quantile,
    /// Transforms the columns so that the within-class covariance is the identity.
    Whiten,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Relevance {
    #[default]
    Equal,
    Learn,
}

impl KnnSpec {
    /// The form in which its distance takes the rows.
    pub fn input(&self) -> Input {
        self.distance.unwrap_or_default().input()
    }

    /// Whether the distance needs a covariance.
    pub fn whitens(&self) -> bool {
        self.scale == Scale::Whiten || self.input() == Input::Whitened
    }

    pub(crate) fn from_keys(keys: &mut Keys) -> Result<Self> {
        let refuse = |reason: &str| Err(Error::Spec(format!("knn: {reason}")));
        let k = keys.count_or_auto("k")?;
        let tuned = keys.is_auto("weights") || k.is_none();
        let weights = keys.word("weights")?.or((!tuned).then_some(Weights::Uniform));
        let distance = keys.word("distance")?;
        let p = keys.number("p", "a number above 0", |p| p > 0.0)?;
        let distance = match (distance, p) {
            (Some(Distance::Minkowski(_)), p) | (None, p @ Some(_)) => {
                Some(Distance::Minkowski(p.unwrap_or(2.0)))
            }
            (_, Some(_)) => return refuse("p goes only with distance=minkowski"),
            (distance, None) => distance,
        };
        let scale = keys.word("scale")?.unwrap_or_default();
        let relevance = keys.word("relevance")?.unwrap_or_default();
        let name = distance.unwrap_or_default();
        match (relevance, scale, name.input()) {
            (Relevance::Learn, _, Input::Unscaled) => {
                return refuse("relevance=learn needs a distance that measures amounts");
            }
            (Relevance::Learn, _, Input::Incomplete | Input::Profiles | Input::Angles) => {
                return refuse(&format!("relevance=learn does not go with distance={name}"));
            }
            (_, Scale::Whiten, Input::Incomplete) => {
                return refuse(&format!("scale=whiten does not go with distance={name}"));
            }
            _ => {}
        }
        let centred = distance == Some(Distance::Cosine) && keys.flag("centred")?;
        let (recall, median) = (Recall::read(keys)?, keys.flag("median")?);
        let tokens = keys.tokens()?;
        Ok(Self { k, weights, distance, scale, centred, relevance, recall, median, tokens })
    }
}

impl fmt::Display for KnnSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.writer("knn", f).finish(f)
    }
}

impl KnnSpec {
    /// Reads the settings of a family that searches its rows but tunes nothing. Without a default
    /// `k`, the family has no such key.
    pub(crate) fn of_search(
        name: &str,
        keys: &mut Keys,
        k: Option<usize>,
        weights: Weights,
    ) -> Result<Self> {
        let spec = Self::from_keys(keys)?;
        if spec.relevance == Relevance::Learn || k.is_none() && spec.k.is_some() {
            let key = if spec.relevance == Relevance::Learn { "relevance" } else { "k" };
            return Err(Error::Spec(format!("{name} has no key {key:?}")));
        }
        Ok(Self { k: spec.k.or(k), weights: spec.weights.or(Some(weights)), ..spec })
    }

    /// A spec of this name with these settings, to which more can be added.
    pub(crate) fn writer(&self, name: &str, f: &fmt::Formatter<'_>) -> SpecWriter {
        // A saved spec is this text, so a new field must not compile until it is written.
        let Self { k, weights, distance, scale, centred, relevance, recall, median, tokens } =
            *self;
        let tuned = k.is_some() && weights.is_none();
        let p = if let Some(Distance::Minkowski(p)) = distance { Some(p) } else { None };
        let is_cosine = distance == Some(Distance::Cosine);
        let mut writer = SpecWriter::new(name, f);
        writer
            .stated("k", k)
            .stated("weights", weights)
            .stated("weights", tuned.then_some("auto"))
            .stated("distance", distance)
            .stated("p", p)
            .changed("scale", scale, Scale::default())
            .stated("centred", (centred || is_cosine && f.alternate()).then_some(centred))
            .changed("relevance", relevance, Relevance::default())
            .changed("recall", recall.0, 1.0)
            .changed("median", median, false)
            .tokens(tokens);
        writer
    }
}
