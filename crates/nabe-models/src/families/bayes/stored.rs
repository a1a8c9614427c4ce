//! The stored form of what a Bayes classifier learned.

use nabe_core::store::moments::Moments;
use nabe_core::store::words::{Count, TermCounts};
use nabe_core::{convert_enum, convert_struct};
use serde::{Deserialize, Serialize};

use crate::families::bayes;

#[derive(Serialize, Deserialize)]
pub struct BayesStats {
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
pub enum Transform {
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
pub struct ClassStats {
    weight: f64,
    moments: Moments,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rows: Option<ClassRows>,
    #[serde(default)]
    ledoit_wolf: f64,
    values: Vec<Vec<f64>>,
    pairs: Vec<Count>,
    terms: TermCounts,
    #[serde(default = "no_counts")]
    missing_terms: TermCounts,
    masses: Vec<Vec<f64>>,
    mixture: Mixture,
}

convert_struct! {
    ClassStats <=> bayes::ClassStats {
        weight, moments, rows, ledoit_wolf, values, pairs, terms, missing_terms, masses, mixture
    }
}

#[derive(Serialize, Deserialize)]
pub struct ClassRows {
    weights: Vec<f64>,
    cells: Vec<f64>,
}

convert_struct! { ClassRows <=> bayes::ClassRows { weights, cells } }

#[derive(Serialize, Deserialize)]
pub struct Mixture {
    parts: Vec<Component>,
    log_likelihood: f64,
    history: Vec<f64>,
}

convert_struct! {
    Mixture <=> bayes::Mixture { log_likelihood, history }
    renamed { parts <=> components }
}

#[derive(Serialize, Deserialize)]
pub struct Component {
    weight: f64,
    moments: Moments,
}

convert_struct! { Component <=> bayes::Component { weight, moments } }

fn no_counts() -> TermCounts {
    TermCounts::List(Vec::new())
}
