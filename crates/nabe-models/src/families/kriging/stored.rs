//! The stored form of what kriging learned.

use nabe_core::convert_struct;
use serde::{Deserialize, Serialize};

use crate::families::additive::stored::{Additive, Axis};
use crate::families::kriging;

#[derive(Serialize, Deserialize)]
pub struct Kriging {
    trend: Additive,
    kernel: Kernel,
    correction: Correction,
}

convert_struct! { Kriging <=> kriging::KrigingFit { trend, kernel, correction } }

#[derive(Serialize, Deserialize)]
pub struct Kernel {
    coordinates: Vec<Coordinate>,
    scales: Vec<f64>,
    directions: Vec<f64>,
    mismatches: Vec<(usize, f64)>,
    smoothness: f64,
    nugget: f64,
}

convert_struct! {
    Kernel <=> kriging::Kernel { coordinates, scales, directions, mismatches, smoothness, nugget }
}

#[derive(Serialize, Deserialize)]
pub struct Coordinate {
    axis: Axis,
    values: Vec<f64>,
}

convert_struct! { Coordinate <=> kriging::Coordinate { axis, values } }

#[derive(Serialize, Deserialize)]
pub struct Correction {
    multipliers: [f64; 2],
}

convert_struct! { Correction <=> kriging::Correction { multipliers } }
