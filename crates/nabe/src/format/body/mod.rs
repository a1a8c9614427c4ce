//! The body of every format, frozen. The names of these fields and variants are in users' files, so
//! they never change. A field may be added if its absence means what older files mean.

mod arrays;
mod columns;
mod curves;
mod indexes;
mod learned;
mod specs;
mod words;

use serde::{Deserialize, Serialize};

use super::convert::{Stored, convert_enum, convert_struct};
use crate::models::ModelState;
use crate::{Result, data};
use arrays::Growing;
use columns::{Encoder, Examples};
use indexes::Prebuilt;
pub(super) use indexes::VectorSet;
use learned::{Learned, ShardStats};
use specs::Spec;
use words::Names;

#[derive(Serialize, Deserialize)]
pub(super) struct Body {
    spec: Spec,
    roles: Roles,
    settings: Settings,
    target: Target,
    encoder: Encoder,
    totals: Vec<f64>,
    rows_read: usize,
    #[serde(default)]
    rows_tuned: Option<usize>,
    learned: Learned,
    rows: Option<Growing<Examples>>,
    names: Growing<Names>,
    census: Option<ShardStats>,
    #[serde(default)]
    prebuilt: Vec<Prebuilt>,
    #[serde(default)]
    errors: curves::HeldOutErrors,
}

convert_struct! {
    Body <=> ModelState {
        spec, roles, settings, target, encoder, totals, rows_read, learned, rows, names, prebuilt,
        errors, rows_tuned
    }
    renamed { census <=> stats }
}

#[derive(Serialize, Deserialize)]
struct Roles {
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
    unsaved { target_is_guess, id_is_guess }
}

#[derive(Serialize, Deserialize)]
struct Settings {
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
}

convert_struct! {
    Settings <=> data::Settings {
        metric, positive, priors, costs, column_weights, precision, folds, seed, note
    }
    unsaved { time_limit }
}

#[derive(Serialize, Deserialize)]
struct Target {
    name: String,
    task: Task,
    classes: Vec<String>,
    as_given: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    notation: Option<columns::Notation>,
}

convert_struct! {
    Target <=> data::Target { name, task, classes, as_given, notation }
    unsaved { appends }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Task {
    Classification,
    Regression,
}

convert_enum! {
    Task <=> data::Task { Classification <=> Classification, Regression <=> Regression }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Metric {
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
