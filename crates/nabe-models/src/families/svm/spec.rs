//! The settings of `svm`.

use std::fmt;

use nabe_core::{Error, Result};
use strum::{Display, EnumString, VariantNames};

use crate::family::{Keys, SpecWriter};

/// How alike two rows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Kernel {
    /// Their inner product.
    Linear,
    /// e^(−gamma × their squared distance).
    Rbf,
}

/// What is `None` is tuned.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SvmSpec {
    pub kernel: Option<Kernel>,
    /// What a row on the wrong side costs.
    pub c: Option<f64>,
    pub gamma: Option<f64>,
}

impl SvmSpec {
    pub(crate) fn from_keys(keys: &mut Keys) -> Result<Self> {
        let mut positive = |key| {
            keys.is_auto(key);
            keys.number(key, "auto or a number from 1e-6 to 1e6", |it| (1e-6..=1e6).contains(&it))
        };
        let (c, gamma) = (positive("c")?, positive("gamma")?);
        keys.is_auto("kernel");
        match keys.word("kernel")?.or(gamma.map(|_| Kernel::Rbf)) {
            Some(Kernel::Linear) if gamma.is_some() => {
                Err(Error::Spec("svm: gamma is for kernel=rbf".into()))
            }
            kernel => Ok(Self { kernel, c, gamma }),
        }
    }
}

impl fmt::Display for SvmSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spec = SpecWriter::new("svm", f);
        spec.stated("kernel", self.kernel).stated("c", self.c).stated("gamma", self.gamma).finish(f)
    }
}
