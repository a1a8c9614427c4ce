//! The stored form of a blend.

use nabe_core::convert_struct;
use serde::{Deserialize, Serialize};

use super::ensemble;
use crate::families::StoredFit;

#[derive(Serialize, Deserialize)]
pub struct Ensemble {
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
pub struct Member {
    share: f64,
    learned: StoredFit,
}

convert_struct! { Member <=> ensemble::Member { learned } renamed { share <=> weight } }

#[derive(Serialize, Deserialize)]
pub struct Calibration {
    floor: f64,
    power: f64,
    #[serde(default)]
    tail: f64,
}

convert_struct! { Calibration <=> super::Calibration { floor, power, tail } }
