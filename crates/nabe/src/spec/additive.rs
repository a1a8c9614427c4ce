//! The settings of `additive` and `kriging`.

use std::fmt;

use strum::{Display, EnumString, VariantNames};

use super::keys::{Keys, SpecWriter};
use crate::{Error, Result};

/// How the sum of the curves becomes an amount.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Link {
    #[default]
    Identity,
    /// The sum is the logarithm of the mean, so the columns' effects multiply.
    Log,
}

/// What kriging starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Trend {
    #[default]
    Additive,
    /// The mean, or the classes' shares.
    Constant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct AdditiveSpec {
    /// The most pairs of columns that get a joint table. None lets it grow with the rows.
    pub pairs: Option<usize>,
    pub link: Link,
}

/// What is `None` is tuned.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct KrigingSpec {
    pub k: Option<usize>,
    pub trend: Trend,
    pub link: Option<Link>,
}

impl AdditiveSpec {
    pub(super) fn read(keys: &mut Keys) -> Result<Self> {
        keys.is_auto("pairs");
        let is_count = |pairs: f64| pairs.fract() == 0.0 && (0.0..=1e6).contains(&pairs);
        let pairs = keys.number("pairs", "auto or a whole number from 0", is_count)?;
        Ok(Self {
            pairs: pairs.map(|it| it as usize),
            link: keys.word("link")?.unwrap_or_default(),
        })
    }
}

impl KrigingSpec {
    /// Each prediction costs the cube of k.
    pub const MAX_K: usize = 1024;

    pub(super) fn read(keys: &mut Keys) -> Result<Self> {
        let k = keys.count_or_auto("k")?;
        if let Some(k) = k.filter(|&k| k > Self::MAX_K) {
            return Err(Error::Spec(format!("kriging: k is at most {}, not {k}", Self::MAX_K)));
        }
        keys.is_auto("link");
        Ok(Self { k, trend: keys.word("trend")?.unwrap_or_default(), link: keys.word("link")? })
    }

    /// That of its trend and its coordinates.
    pub fn additive(self) -> AdditiveSpec {
        AdditiveSpec { pairs: None, link: self.link.unwrap_or_default() }
    }
}

impl fmt::Display for AdditiveSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spec = SpecWriter::new("additive", f);
        spec.stated("pairs", self.pairs).changed("link", self.link, Link::Identity).finish(f)
    }
}

impl fmt::Display for KrigingSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spec = SpecWriter::new("kriging", f);
        spec.stated("k", self.k).changed("trend", self.trend, Trend::Additive);
        spec.stated("link", self.link).finish(f)
    }
}
