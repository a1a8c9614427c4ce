//! Model specs, such as `knn:k=5,weights=inverse`.

use std::fmt;
use std::str::FromStr;

use nabe_core::error::{closest, suggestion};
use nabe_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::families::Params;
use crate::families::baseline::Baseline;
use crate::family::Keys;

/// A model by name, with any settings. It prints as it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Spec {
    pub(crate) text: String,
    #[doc(hidden)]
    pub params: Params,
}

impl Spec {
    /// A placeholder for a model from outside this crate, of which only the name is known.
    #[doc(hidden)]
    pub fn external(name: &str) -> Self {
        Self { text: name.to_owned(), params: Params::Baseline(Baseline::ZeroR) }
    }

    /// Returns the model's name, which is the part before any settings.
    pub fn name(&self) -> &str {
        self.text.split(':').next().unwrap_or_default().trim()
    }

    /// Returns whether the model is a baseline, which reads no column.
    pub fn is_baseline(&self) -> bool {
        matches!(self.params, Params::Baseline(_))
    }

    /// Returns whether the model learns from a target, and does not only describe the rows.
    pub fn has_target(&self) -> bool {
        self.params.properties().targets != crate::family::Targets::Unused
    }

    /// Returns whether a `Trainer` can fit the model in batches, with the same result as at once
    /// and in memory that does not grow with the rows.
    pub fn streams(&self) -> bool {
        self.params.properties().streams
    }
}

impl FromStr for Params {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, settings) = text.split_once(':').unwrap_or((text, ""));
        let name = name.trim();
        let mut keys = Keys::parse(name, settings)?;
        if let Some(params) = Self::read(name, &mut keys).transpose()? {
            return keys.finish().map(|()| params);
        }
        let known = Self::names();
        let hint = suggestion(&closest(name, known.iter().copied()));
        Err(Error::Spec(format!("no model is named {name:?} ({}){hint}", known.join(", "))))
    }
}

impl From<Params> for Spec {
    fn from(params: Params) -> Self {
        Self { text: params.to_string(), params }
    }
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self { text: text.to_owned(), params: text.parse()? })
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
