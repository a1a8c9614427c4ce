//! The stored forms of roles, settings, the target and training rows.

use nabe_core::store::arrays::{Array, NamedArrays, Positions};
use nabe_core::store::encoder::{Notation, Points};
use nabe_core::{stored_enums, stored_structs};

use crate::data;

stored_structs! {
    pub struct Roles <=> data::Roles {
        target: Option<String>,
        task: Option<Task>,
        unlabelled: bool,
        ignore: Vec<String>,
        id: Option<String>,
        weight: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        exposure: Option<String>,
        group: Option<String>,
        order: Option<String>,
        stated: Vec<String>,
        as_given: bool,
    }
    unsaved { counts, separator, target_is_guess, id_is_guess }

    pub struct Settings <=> data::Settings {
        metric: Option<Metric>,
        positive: Option<String>,
        priors: Vec<(String, f64)>,
        costs: Vec<(String, String, f64)>,
        column_weights: Vec<(String, f64)>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        monotone: Vec<(String, Direction)>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        precision: Vec<f64>,
        folds: usize,
        seed: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
        #[serde(default)]
        arrays: NamedArrays,
    }
    unsaved { time_limit }

    pub struct Target <=> data::Target {
        name: String,
        task: Task,
        classes: Vec<String>,
        as_given: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        notation: Option<Notation>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        exposure: Option<String>,
    }
    unsaved { appends }

    pub struct Examples <=> data::Examples {
        points: Points,
        #[serde(rename = "answers")]
        targets: Array<f64>,
        weights: Option<Array<f64>>,
        origins: Positions,
        #[serde(default)]
        groups: Option<Array<u32>>,
        #[serde(default)]
        order: Option<Array<f64>>,
        #[serde(default)]
        redundancy: Option<Redundancy>,
    }
    unsaved { layout }

    pub struct Redundancy <=> data::Redundancy {
        evidence: f64,
        copies: f64,
    }
}

stored_enums! {
    pub enum Direction <=> data::Direction {
        Up,
        Down,
    }

    pub enum Task <=> data::Task {
        Classification,
        Regression,
    }

    pub enum Metric <=> data::Metric {
        Accuracy,
        BalancedAccuracy,
        F1,
        Auc,
        LogLoss,
        Brier,
        Cost,
        Rmse,
        Mae,
        R2,
        PoissonDeviance,
    }
}
