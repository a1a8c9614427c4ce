//! The stored forms of column statistics.

use serde::{Deserialize, Serialize};

use crate::{convert_struct, stats};

#[derive(Serialize, Deserialize)]
pub struct Moments {
    weight: Vec<f64>,
    mean: Vec<f64>,
    squares: Vec<f64>,
    products: Option<Vec<f64>>,
    overlaps: Option<Vec<Overlap>>,
}

convert_struct! { Moments <=> stats::Moments { weight, mean, squares, products, overlaps } }

#[derive(Serialize, Deserialize)]
pub struct Overlap {
    weight: f64,
    sums: [f64; 2],
}

convert_struct! { Overlap <=> stats::Overlap { weight, sums } }

#[derive(Serialize, Deserialize)]
pub struct ColumnStats {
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
