//! The stored form of a support vector machine.

use nabe_core::store::arrays::{Array, Positions};
use nabe_core::stored_structs;

stored_structs! {
    pub struct Svm <=> super::SvmFit {
        scaling: Scaling,
        places: Positions,
        coefficients: Array<f32>,
        offset: f64,
        gain: f64,
    }

    pub struct Scaling <=> super::Scaling {
        centres: Vec<f64>,
        deviations: Vec<f64>,
        weights: Vec<f64>,
    }
}
