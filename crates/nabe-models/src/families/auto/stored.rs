//! The stored form of a blend.

use nabe_core::stored_structs;

use super::ensemble;
use crate::families::StoredFit;

stored_structs! {
    pub struct Ensemble <=> ensemble::Ensemble {
        members: Vec<Member>,
        calibration: Option<Calibration>,
        #[serde(rename = "lean")]
        decision_weights: Option<Vec<f64>>,
        #[serde(default)]
        stops_at_zero: bool,
    }
    unsaved { conformal }

    pub struct Member <=> ensemble::Member {
        #[serde(rename = "share")]
        weight: f64,
        learned: StoredFit,
    }

    pub struct Calibration <=> super::Calibration {
        floor: f64,
        power: f64,
        #[serde(default)]
        tail: f64,
        #[serde(default)]
        slope: f64,
    }
}
