//! What a model learned, in the data's own names and units. See
//! [`Model::inspect`](crate::Model::inspect).

pub use nabe_models::inspection::*;

use serde::Serialize;

use crate::{Feature, Task};

/// A summary of a fitted model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Overview {
    /// The spec as it was requested, before tuning.
    pub name: String,
    /// The name of the target column, if the model was fitted with one.
    pub target: Option<String>,
    /// The task, if the model was fitted with a target.
    pub task: Option<Task>,
    /// The total weight of the training rows.
    #[serde(serialize_with = "count")]
    pub rows: f64,
    /// The columns that the model reads.
    pub columns: Vec<Feature>,
    /// The classes, which are empty for regression.
    pub classes: Vec<Class>,
    /// What the model learned.
    #[serde(flatten)]
    pub learned: Inspection,
}

/// A class in the training rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Class {
    /// The class label.
    pub name: String,
    /// The total weight of the class's rows.
    #[serde(serialize_with = "count")]
    pub rows: f64,
    /// The class's prior probability.
    pub prior: f64,
}
