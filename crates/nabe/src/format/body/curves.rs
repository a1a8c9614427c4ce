//! Additive models, kriging, and the held-out errors behind intervals and sets.

use serde::{Deserialize, Serialize};

use crate::format::convert::{Opened, Sections, Stored, convert_enum, convert_struct};
use crate::models::{additive, conformal, kriging};
use crate::{Result, spec};

#[derive(Serialize, Deserialize)]
pub(super) struct Additive {
    classes: usize,
    link: Link,
    intercepts: Vec<f64>,
    terms: Vec<Term>,
    words: Words,
    ceiling: f64,
    #[serde(default)]
    is_median: bool,
}

convert_struct! {
    Additive <=> additive::Additive { classes, link, intercepts, terms, words, ceiling, is_median }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Link {
    Identity,
    Log,
}

convert_enum! { Link <=> spec::Link { Identity <=> Identity, Log <=> Log } }

#[derive(Serialize, Deserialize)]
struct Term {
    axes: Vec<Axis>,
    values: Vec<f64>,
    slopes: Vec<f64>,
    size: f64,
}

convert_struct! { Term <=> additive::Term { axes, values, slopes, size } }

#[derive(Serialize, Deserialize)]
struct Axis {
    column: usize,
    reading: Reading,
    knots: Vec<f64>,
    has_rest: bool,
}

convert_struct! { Axis <=> additive::Axis { column, reading, knots, has_rest } }

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Reading {
    Number,
    Category,
    Weekday,
    Season,
    TimeOfDay,
}

convert_enum! {
    Reading <=> additive::Reading {
        Number <=> Number,
        Category <=> Category,
        Weekday <=> Weekday,
        Season <=> Season,
        TimeOfDay <=> TimeOfDay,
    }
}

#[derive(Serialize, Deserialize)]
struct Words {
    terms: Vec<u32>,
    first_word: usize,
    weights: Vec<f64>,
}

convert_struct! { Words <=> additive::Words { terms, first_word, weights } }

#[derive(Serialize, Deserialize)]
pub(super) struct Kriging {
    trend: Additive,
    kernel: Kernel,
    correction: Correction,
}

convert_struct! { Kriging <=> kriging::KrigingParams { trend, kernel, correction } }

#[derive(Serialize, Deserialize)]
struct Kernel {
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
struct Coordinate {
    axis: Axis,
    values: Vec<f64>,
}

convert_struct! { Coordinate <=> kriging::Coordinate { axis, values } }

#[derive(Serialize, Deserialize)]
struct Correction {
    multipliers: [f64; 2],
}

convert_struct! { Correction <=> kriging::Correction { multipliers } }

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum HeldOutErrors {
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

#[derive(Serialize, Deserialize)]
pub(super) struct Conformal {
    scores: Vec<f64>,
    weights: Vec<f64>,
    #[serde(default)]
    classes: Vec<u32>,
    spread: Option<Spread>,
}

convert_struct! { Conformal <=> conformal::Conformal { scores, weights, classes, spread } }

#[derive(Serialize, Deserialize)]
struct Spread {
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
}

impl Stored<conformal::Spread> for Spread {
    fn store(live: &conformal::Spread, sections: &mut Sections) -> Self {
        let conformal::Spread { model, floor, bounds, is_signed, horizon } = live;
        Self {
            model: Stored::store(model, sections),
            floor: *floor,
            is_non_negative: false,
            bounds: Some(*bounds),
            is_signed: *is_signed,
            horizon: Stored::store(horizon, sections),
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
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Horizon {
    column: usize,
    period: [f64; 2],
    reach: f64,
    growth: f64,
    drift: f64,
}

convert_struct! { Horizon <=> conformal::Horizon { column, period, reach, growth, drift } }
