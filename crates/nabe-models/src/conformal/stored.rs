//! The stored form of the held-out errors behind intervals and sets.

use nabe_core::store::{Opened, Sections, Stored};
use nabe_core::{Result, convert_enum, stored_structs};
use serde::{Deserialize, Serialize};

use crate::conformal;
use crate::families::additive::stored::Additive;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::large_enum_variant, reason = "a file has only one")]
pub enum HeldOutErrors {
    #[default]
    Absent,
    Deferred,
    Measured(Conformal),
}

convert_enum! {
    HeldOutErrors <=> conformal::HeldOutErrors {
        Absent <=> Absent,
        Deferred <=> Deferred,
        Measured(errors) <=> Measured,
    }
}

stored_structs! {
    pub struct Conformal <=> conformal::Conformal {
        scores: Vec<f64>,
        weights: Vec<f64>,
        #[serde(default)]
        classes: Vec<u32>,
        spread: Option<Spread>,
    }

    pub struct Shape <=> conformal::Shape {
        median: Additive,
        below: Additive,
        above: Additive,
    }

    pub struct Horizon <=> conformal::Horizon {
        column: usize,
        period: [f64; 2],
        reach: f64,
        growth: f64,
        drift: f64,
        #[serde(default)]
        swing: f64,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Spread {
    model: Additive,
    floor: f64,
    /// Format 2 has this in place of `bounds`.
    #[serde(default, skip_serializing)]
    is_non_negative: bool,
    #[serde(default)]
    bounds: Option<[f64; 2]>,
    #[serde(default)]
    is_signed: bool,
    #[serde(default)]
    horizon: Option<Horizon>,
    #[serde(default)]
    shape: Option<Shape>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    overdispersion: Option<f64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    takes_doubts: bool,
}

impl Stored<conformal::Spread> for Spread {
    fn store(live: &conformal::Spread, sections: &mut Sections) -> Self {
        let conformal::Spread {
            model,
            floor,
            bounds,
            is_signed,
            horizon,
            shape,
            overdispersion,
            takes_doubts,
        } = live;
        Self {
            model: Stored::store(model, sections),
            floor: *floor,
            is_non_negative: false,
            bounds: Some(*bounds),
            is_signed: *is_signed,
            horizon: Stored::store(horizon, sections),
            shape: Stored::store(shape, sections),
            overdispersion: *overdispersion,
            takes_doubts: *takes_doubts,
        }
    }

    fn load(self, file: &Opened) -> Result<conformal::Spread> {
        let least = if self.is_non_negative { 0.0 } else { f64::MIN };
        Ok(conformal::Spread {
            model: self.model.load(file)?,
            floor: self.floor,
            bounds: self.bounds.unwrap_or([least, f64::MAX]),
            is_signed: self.is_signed,
            horizon: self.horizon.load(file)?,
            shape: self.shape.load(file)?,
            overdispersion: self.overdispersion,
            takes_doubts: self.takes_doubts,
        })
    }
}
