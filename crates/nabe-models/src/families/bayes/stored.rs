//! The stored form of what a Bayes classifier learned.

use nabe_core::store::moments::Moments;
use nabe_core::store::words::{Count, TermCounts};
use nabe_core::{convert_enum, stored_structs};
use serde::{Deserialize, Serialize};

use crate::families::bayes;

stored_structs! {
    pub struct BayesStats <=> bayes::BayesStats {
        #[serde(rename = "lens")]
        transform: Transform,
        nodes: Vec<Vec<f64>>,
        classes: Vec<ClassStats>,
        #[serde(default)]
        pools_constants: bool,
    }

    pub struct ClassStats <=> bayes::ClassStats {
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

    pub struct ClassRows <=> bayes::ClassRows {
        weights: Vec<f64>,
        cells: Vec<f64>,
    }

    pub struct Mixture <=> bayes::Mixture {
        #[serde(rename = "parts")]
        components: Vec<Component>,
        log_likelihood: f64,
        history: Vec<f64>,
    }

    pub struct Component <=> bayes::Component {
        weight: f64,
        moments: Moments,
    }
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

fn no_counts() -> TermCounts {
    TermCounts::List(Vec::new())
}
