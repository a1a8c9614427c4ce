//! The stored form of an additive model.

use nabe_core::{convert_enum, convert_struct};
use serde::{Deserialize, Serialize};

use crate::families::additive;

#[derive(Serialize, Deserialize)]
pub struct Additive {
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
pub enum Link {
    Identity,
    Log,
}

convert_enum! { Link <=> additive::Link { Identity <=> Identity, Log <=> Log } }

#[derive(Serialize, Deserialize)]
pub struct Term {
    axes: Vec<Axis>,
    values: Vec<f64>,
    slopes: Vec<f64>,
    size: f64,
}

convert_struct! { Term <=> additive::Term { axes, values, slopes, size } }

#[derive(Serialize, Deserialize)]
pub struct Axis {
    column: usize,
    reading: Reading,
    knots: Vec<f64>,
    has_rest: bool,
}

convert_struct! { Axis <=> additive::Axis { column, reading, knots, has_rest } }

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reading {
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
pub struct Words {
    terms: Vec<u32>,
    first_word: usize,
    weights: Vec<f64>,
}

convert_struct! { Words <=> additive::Words { terms, first_word, weights } }
