//! The settings of `kriging`.

use std::fmt;

use nabe_core::{Error, Result};
use strum::{Display, EnumString, VariantNames};

use crate::families::additive::{AdditiveSpec, Link};
use crate::family::{Keys, SpecWriter};

/// The trend whose residuals kriging fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Trend {
    #[default]
    Additive,
    /// The mean, or the classes' shares.
    Constant,
}

/// The settings of `kriging`. Those that are `None` are tuned.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct KrigingSpec {
    pub k: Option<usize>,
    pub trend: Trend,
    pub link: Option<Link>,
}

impl KrigingSpec {
    /// Each prediction costs the cube of k.
    pub const MAX_K: usize = 1024;

    pub(crate) fn from_keys(keys: &mut Keys) -> Result<Self> {
        let k = keys.count_or_auto("k")?;
        if let Some(k) = k.filter(|&k| k > Self::MAX_K) {
            return Err(Error::Spec(format!("kriging: k is at most {}, not {k}", Self::MAX_K)));
        }
        keys.is_auto("link");
        Ok(Self { k, trend: keys.word("trend")?.unwrap_or_default(), link: keys.word("link")? })
    }

    /// Returns the spec of the additive model behind the trend and the coordinates.
    pub fn additive(self) -> AdditiveSpec {
        AdditiveSpec { pairs: None, link: self.link.unwrap_or_default() }
    }
}

impl fmt::Display for KrigingSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spec = SpecWriter::new("kriging", f);
        spec.stated("k", self.k).changed("trend", self.trend, Trend::Additive);
        spec.stated("link", self.link).finish(f)
    }
}
