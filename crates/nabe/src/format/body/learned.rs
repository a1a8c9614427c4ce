//! What each model family learned.

use serde::{Deserialize, Serialize};

use super::curves::{Additive, Kriging};
use super::specs::Spec;
use super::words::{Count, TermCounts};
use crate::format::convert::{Stored, convert_enum, convert_struct};
use crate::models::{self, bayes, ensemble, knn};
use crate::{Result, stats};

#[derive(Serialize, Deserialize)]
pub(super) struct Learned {
    family: Spec,
    state: State,
}

convert_struct! { Learned <=> models::LearnedParams { family, state } }

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum State {
    Sum(f64),
    Relevance(Vec<f64>),
    Summary(BayesStats),
    Recipe(Ensemble),
    Additive(Additive),
    Kriging(Kriging),
}

convert_enum! {
    State <=> models::State {
        Sum(sum) <=> Baseline,
        Relevance(weights) <=> Knn,
        Summary(stats) <=> Bayes,
        Recipe(ensemble) <=> Ensemble,
        Additive(model) <=> Additive,
        Kriging(params) <=> Kriging,
    }
}

#[derive(Serialize, Deserialize)]
struct Ensemble {
    members: Vec<Member>,
    calibration: Option<Calibration>,
    lean: Option<Vec<f64>>,
}

convert_struct! {
    Ensemble <=> ensemble::Ensemble { members, calibration }
    renamed { lean <=> decision_weights }
    unsaved { conformal }
}

#[derive(Serialize, Deserialize)]
struct Member {
    share: f64,
    learned: Learned,
}

convert_struct! { Member <=> ensemble::Member { learned } renamed { share <=> weight } }

#[derive(Serialize, Deserialize)]
struct Calibration {
    floor: f64,
    power: f64,
    #[serde(default)]
    tail: f64,
}

convert_struct! { Calibration <=> ensemble::Calibration { floor, power, tail } }

#[derive(Serialize, Deserialize)]
struct BayesStats {
    lens: Transform,
    nodes: Vec<Vec<f64>>,
    classes: Vec<ClassStats>,
    #[serde(default)]
    pools_constants: bool,
}

convert_struct! {
    BayesStats <=> bayes::BayesStats { nodes, classes, pools_constants }
    renamed { lens <=> transform }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Transform {
    Clear,
    Bins(Vec<Vec<f64>>),
    Indicators(Vec<(usize, u32)>),
}

convert_enum! {
    Transform <=> bayes::Transform {
        Clear <=> Identity,
        Bins(edges) <=> Bins,
        Indicators(values) <=> Indicators,
    }
}

#[derive(Serialize, Deserialize)]
struct ClassStats {
    weight: f64,
    moments: Moments,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rows: Option<ClassRows>,
    #[serde(default)]
    ledoit_wolf: f64,
    values: Vec<Vec<f64>>,
    pairs: Vec<Count>,
    terms: TermCounts,
    masses: Vec<Vec<f64>>,
    mixture: Mixture,
}

convert_struct! {
    ClassStats <=> bayes::ClassStats {
        weight, moments, rows, ledoit_wolf, values, pairs, terms, masses, mixture
    }
}

#[derive(Serialize, Deserialize)]
struct ClassRows {
    weights: Vec<f64>,
    cells: Vec<f64>,
}

convert_struct! { ClassRows <=> bayes::ClassRows { weights, cells } }

#[derive(Serialize, Deserialize)]
struct Mixture {
    parts: Vec<Component>,
    log_likelihood: f64,
    history: Vec<f64>,
}

convert_struct! {
    Mixture <=> bayes::Mixture { log_likelihood, history }
    renamed { parts <=> components }
}

#[derive(Serialize, Deserialize)]
struct Component {
    weight: f64,
    moments: Moments,
}

convert_struct! { Component <=> bayes::Component { weight, moments } }

#[derive(Serialize, Deserialize)]
struct Moments {
    weight: Vec<f64>,
    mean: Vec<f64>,
    squares: Vec<f64>,
    products: Option<Vec<f64>>,
    overlaps: Option<Vec<Overlap>>,
}

convert_struct! { Moments <=> stats::Moments { weight, mean, squares, products, overlaps } }

#[derive(Serialize, Deserialize)]
struct Overlap {
    weight: f64,
    sums: [f64; 2],
}

convert_struct! { Overlap <=> stats::Overlap { weight, sums } }

#[derive(Serialize, Deserialize)]
pub(super) struct ShardStats {
    survey: Option<ColumnStats>,
    moments: Vec<Moments>,
    seen: Vec<Vec<bool>>,
    documents: Vec<f64>,
    rows: usize,
    weight: f64,
    whole_weights: bool,
}

convert_struct! {
    ShardStats <=> knn::TrainingStats { moments, seen, documents, rows, weight, whole_weights }
    renamed { survey <=> column_stats }
}

#[derive(Serialize, Deserialize)]
struct ColumnStats {
    weight: Vec<f64>,
    mean: Vec<f64>,
    deviation: Vec<f64>,
    low: Vec<f64>,
    high: Vec<f64>,
    has_gaps: bool,
}

convert_struct! {
    ColumnStats <=> stats::ColumnStats { weight, mean, deviation, low, high }
    renamed { has_gaps <=> has_missing }
}
