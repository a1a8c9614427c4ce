//! What a model learned, in the data's own names and units. See
//! [`Model::inspect`](crate::Model::inspect).

pub use nabe_models::inspection::*;

use serde::Serialize;

use crate::{Direction, Feature, Task};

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
    /// The column of exposures, if the target is a count. `rows` is then the total exposure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exposure: Option<String>,
    /// The monotone constraints.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub monotone: Vec<(String, Direction)>,
    /// The class that the constraints are about, if the target has classes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constrained_class: Option<String>,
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
