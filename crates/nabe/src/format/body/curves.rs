//! Additive models, kriging, and the held-out errors behind intervals and sets.

use serde::{Deserialize, Serialize};

use crate::format::convert::{Stored, convert_enum, convert_struct};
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
}

convert_struct! {
    Additive <=> additive::Additive { classes, link, intercepts, terms, words, ceiling }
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
    spread: Option<Spread>,
}

convert_struct! { Conformal <=> conformal::Conformal { scores, weights, spread } }

#[derive(Serialize, Deserialize)]
struct Spread {
    model: Additive,
    floor: f64,
    is_non_negative: bool,
}

convert_struct! { Spread <=> conformal::Spread { model, floor, is_non_negative } }
