//! The stored forms of column statistics.

use crate::{stats, stored_structs};

stored_structs! {
    pub struct Moments <=> stats::Moments {
        weight: Vec<f64>,
        mean: Vec<f64>,
        squares: Vec<f64>,
        products: Option<Vec<f64>>,
        overlaps: Option<Vec<Overlap>>,
    }

    pub struct Overlap <=> stats::Overlap {
        weight: f64,
        sums: [f64; 2],
    }

    pub struct ColumnStats <=> stats::ColumnStats {
        weight: Vec<f64>,
        mean: Vec<f64>,
        deviation: Vec<f64>,
        low: Vec<f64>,
        high: Vec<f64>,
        #[serde(rename = "has_gaps")]
        has_missing: bool,
    }
}
