//! One line of a comparison.

use serde::Serialize;

use super::HeldOut;
use crate::Spec;

/// One model's result.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ranked {
    /// The spec as it was requested, before tuning.
    pub name: String,
    /// The spec with the settings that tuning on all the rows chooses.
    pub spec: Spec,
    /// The score under the comparison's metric.
    pub score: f64,
    /// The standard error of the score.
    pub stderr: f64,
    /// The time that scoring took, in seconds.
    pub seconds: f64,
    /// Whether the model is a baseline, which reads no column.
    pub baseline: bool,
    /// Whether this is an [`External`](crate::External) model. Its `spec` then only names it, and
    /// is not for fitting.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub external: bool,
    /// The members that `auto` blended in the first fold. It is empty for other models.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Spec>,
    /// The predictions behind the score.
    #[serde(skip)]
    pub held_out: HeldOut,
}

impl Ranked {
    /// Creates the result of a model of this crate that blends no others, and whose spec was not
    /// tuned.
    pub(crate) fn new(spec: Spec, held_out: HeldOut, seconds: f64) -> Self {
        let (name, baseline, members) = (spec.to_string(), spec.is_baseline(), Vec::new());
        let HeldOut { score, stderr, .. } = held_out;
        Self { name, spec, score, stderr, seconds, baseline, external: false, members, held_out }
    }
}
