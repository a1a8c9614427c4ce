//! The settings of `knn`.

use std::fmt;

use strum::{Display, EnumString, VariantNames};

use super::keys::{Keys, Written};
use crate::features::Tokens;
use crate::{Error, Result};

/// `None` leaves a setting to the data.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct KnnSpec {
    pub k: Option<usize>,
    pub weights: Option<Weights>,
    pub distance: Option<Distance>,
    pub p: Option<f64>,
    pub scale: Scale,
    pub relevance: Relevance,
    pub tokens: Tokens,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Weights {
    Uniform,
    Inverse,
    InverseSquare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Distance {
    Euclidean,
    Manhattan,
    Chebyshev,
    Minkowski,
    Mahalanobis,
    Cosine,
    Gower,
    /// A query's numbers are its distances to the training rows.
    Precomputed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Scale {
    #[default]
    Standard,
    None,
    Range,
    Robust,
    Quantile,
    Whiten,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Relevance {
    #[default]
    Equal,
    Learn,
}

impl KnnSpec {
    /// Whether the distance rests on a covariance.
    pub fn whitens(&self) -> bool {
        self.scale == Scale::Whiten || self.distance == Some(Distance::Mahalanobis)
    }

    pub(super) fn read(keys: &mut Keys) -> Result<Self> {
        let k = keys.count_or_auto("k")?;
        let tuned = keys.is_auto("weights") || k.is_none();
        let weights = keys.word("weights")?.or((!tuned).then_some(Weights::Uniform));
        let distance = keys.word("distance")?;
        let p = keys.number("p", "a number above 0", |p| p > 0.0)?;
        let distance = distance.or(p.map(|_| Distance::Minkowski));
        if p.is_some() && distance != Some(Distance::Minkowski) {
            return Err(Error::Spec("knn: p goes only with distance=minkowski".into()));
        }
        let scale = keys.word("scale")?.unwrap_or_default();
        let relevance = keys.word("relevance")?.unwrap_or_default();
        Ok(Self { k, weights, distance, p, scale, relevance, tokens: keys.tokens()? })
    }
}

impl fmt::Display for KnnSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tuned = self.k.is_some() && self.weights.is_none();
        Written::new("knn")
            .stated("k", self.k)
            .stated("weights", self.weights)
            .stated("weights", tuned.then_some("auto"))
            .stated("distance", self.distance)
            .stated("p", self.p)
            .changed("scale", self.scale, Scale::default())
            .changed("relevance", self.relevance, Relevance::default())
            .tokens(self.tokens)
            .finish(f)
    }
}
