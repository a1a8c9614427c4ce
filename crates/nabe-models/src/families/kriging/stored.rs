//! The stored form of what kriging learned.

use nabe_core::stored_structs;

use crate::families::additive::stored::{Additive, Axis};
use crate::families::kriging;

stored_structs! {
    pub struct Kriging <=> kriging::KrigingFit {
        trend: Additive,
        kernel: Kernel,
        correction: Correction,
        #[serde(default)]
        is_robust: bool,
    }

    pub struct Kernel <=> kriging::Kernel {
        coordinates: Vec<Coordinate>,
        scales: Vec<f64>,
        directions: Vec<f64>,
        mismatches: Vec<(usize, f64)>,
        smoothness: f64,
        nugget: f64,
    }

    pub struct Coordinate <=> kriging::Coordinate {
        axis: Axis,
        values: Vec<f64>,
    }

    pub struct Correction <=> kriging::Correction {
        multipliers: [f64; 2],
    }
}
