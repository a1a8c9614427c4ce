//! The names that the methods of [`Family`] and [`Estimator`] mention.

pub use nabe_core::features::{Layout, Points, Renumbering};
pub use nabe_core::monitor::Monitor;
pub use nabe_core::store::arrays::NamedArrays;
pub use nabe_core::table::Arrays;
pub use nabe_core::{Error, Result};

pub use super::{Built, Estimator, Family, FitContext, Keys, Prebuilt, Properties, Query};
pub use super::{SpecWriter, Targets, TrainingInfo, WithPriors};
pub use crate::data::Examples;
pub use crate::explanation::Explanation;
pub use crate::inspection::{Inspection, Names};
