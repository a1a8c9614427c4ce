//! The settings of `additive`.

use std::fmt;

use nabe_core::Result;
use strum::{Display, EnumString, VariantNames};

use crate::family::{Keys, SpecWriter};

/// The link function between the sum of the curves and a regression's prediction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Link {
    #[default]
    Identity,
    /// The sum is the logarithm of the mean, so the columns' effects multiply.
    Log,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AdditiveSpec {
    /// The most pairs of columns that get a joint table. None lets it grow with the rows.
    pub pairs: Option<usize>,
    pub link: Link,
}

impl AdditiveSpec {
    pub(crate) fn from_keys(keys: &mut Keys) -> Result<Self> {
        keys.is_auto("pairs");
        let is_count = |pairs: f64| pairs.fract() == 0.0 && (0.0..=1e6).contains(&pairs);
        let pairs = keys.number("pairs", "auto or a whole number from 0", is_count)?;
        let link = keys.word("link")?.unwrap_or_default();
        Ok(Self { pairs: pairs.map(|it| it as usize), link })
    }
}

impl fmt::Display for AdditiveSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spec = SpecWriter::new("additive", f);
        spec.stated("pairs", self.pairs).changed("link", self.link, Link::Identity).finish(f)
    }
}
