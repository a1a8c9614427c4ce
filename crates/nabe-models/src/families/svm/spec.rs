//! The settings of `svm`.

use std::fmt;

use nabe_core::{Error, Result};
use strum::{Display, EnumString, VariantNames};

use crate::family::{Keys, SpecWriter};

/// The similarity between two rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Kernel {
    /// The rows' inner product.
    Linear,
    /// The Gaussian kernel e^(−gamma × squared distance).
    Rbf,
    /// The kernel e^(−gamma × Manhattan distance). Like a tree, it follows steps in single columns.
    Laplacian,
}

/// The settings of `svm`. Those that are `None` are tuned.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SvmSpec {
    pub kernel: Option<Kernel>,
    /// The penalty on a row that is on the wrong side of the margin.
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
                Err(Error::Spec("svm: gamma is for kernel=rbf or laplacian".into()))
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
