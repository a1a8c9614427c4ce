//! What a model learned, in the data's own names and units. See
//! [`Model::inspect`](crate::Model::inspect).

pub use nabe_models::inspection::*;

use serde::Serialize;

use crate::{Feature, Task};

/// A model as a whole.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Overview {
    /// The spec as it was asked for.
    pub name: String,
    /// The column that is predicted, if it was fitted with one.
    pub target: Option<String>,
    /// What is predicted.
    pub task: Option<Task>,
    /// The training rows, counted by their weights.
    #[serde(serialize_with = "count")]
    pub rows: f64,
    /// The columns that it reads.
    pub columns: Vec<Feature>,
    /// None for regression.
    pub classes: Vec<Class>,
    /// What it learned.
    #[serde(flatten)]
    pub learned: Inspection,
}

/// A class in the training rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Class {
    /// Its label.
    pub name: String,
    /// Its rows, counted by their weights.
    #[serde(serialize_with = "count")]
    pub rows: f64,
    /// Its prior probability.
    pub prior: f64,
}
