//! The stored forms of roles, settings, the target and training rows.

use nabe_core::store::arrays::{Array, NamedArrays, Positions};
use nabe_core::store::encoder::{Notation, Points};
use nabe_core::{convert_enum, convert_struct};
use serde::{Deserialize, Serialize};

use crate::data;

#[derive(Serialize, Deserialize)]
pub struct Roles {
    target: Option<String>,
    task: Option<Task>,
    unlabelled: bool,
    ignore: Vec<String>,
    id: Option<String>,
    weight: Option<String>,
    group: Option<String>,
    order: Option<String>,
    stated: Vec<String>,
    as_given: bool,
}

convert_struct! {
    Roles <=> data::Roles {
        target, task, unlabelled, ignore, id, weight, group, order, stated, as_given
    }
    unsaved { counts, target_is_guess, id_is_guess }
}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    metric: Option<Metric>,
    positive: Option<String>,
    priors: Vec<(String, f64)>,
    costs: Vec<(String, String, f64)>,
    column_weights: Vec<(String, f64)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    precision: Vec<f64>,
    folds: usize,
    seed: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(default)]
    arrays: NamedArrays,
}

convert_struct! {
    Settings <=> data::Settings {
        metric, positive, priors, costs, column_weights, precision, folds, seed, note, arrays
    }
    unsaved { time_limit }
}

#[derive(Serialize, Deserialize)]
pub struct Target {
    name: String,
    task: Task,
    classes: Vec<String>,
    as_given: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    notation: Option<Notation>,
}

convert_struct! {
    Target <=> data::Target { name, task, classes, as_given, notation }
    unsaved { appends }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    Classification,
    Regression,
}

convert_enum! {
    Task <=> data::Task { Classification <=> Classification, Regression <=> Regression }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Metric {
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
}

convert_enum! {
    Metric <=> data::Metric {
        Accuracy <=> Accuracy,
        BalancedAccuracy <=> BalancedAccuracy,
        F1 <=> F1,
        Auc <=> Auc,
        LogLoss <=> LogLoss,
        Brier <=> Brier,
        Cost <=> Cost,
        Rmse <=> Rmse,
        Mae <=> Mae,
        R2 <=> R2,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Examples {
    points: Points,
    answers: Array<f64>,
    weights: Option<Array<f64>>,
    origins: Positions,
    #[serde(default)]
    groups: Option<Array<u32>>,
    #[serde(default)]
    order: Option<Array<f64>>,
    #[serde(default)]
    redundancy: Option<Redundancy>,
}

convert_struct! {
    Examples <=> data::Examples { points, weights, origins, groups, order, redundancy }
    renamed { answers <=> targets }
    unsaved { layout }
}

#[derive(Serialize, Deserialize)]
pub struct Redundancy {
    evidence: f64,
    copies: f64,
}

convert_struct! { Redundancy <=> data::Redundancy { evidence, copies } }
