//! The stored form of an additive model.

use nabe_core::{stored_enums, stored_structs};

use crate::families::additive;

stored_structs! {
    pub struct Additive <=> additive::Additive {
        classes: usize,
        link: Link,
        intercepts: Vec<f64>,
        terms: Vec<Term>,
        words: Words,
        ceiling: f64,
        #[serde(default)]
        is_median: bool,
    }

    pub struct Term <=> additive::Term {
        axes: Vec<Axis>,
        values: Vec<f64>,
        slopes: Vec<f64>,
        size: f64,
    }

    pub struct Axis <=> additive::Axis {
        column: usize,
        reading: Reading,
        knots: Vec<f64>,
        has_rest: bool,
    }

    pub struct Words <=> additive::Words {
        terms: Vec<u32>,
        first_word: usize,
        weights: Vec<f64>,
    }
}

stored_enums! {
    pub enum Link <=> additive::Link {
        Identity,
        Log,
    }

    pub enum Reading <=> additive::Reading {
        Number,
        Category,
        Weekday,
        Season,
        TimeOfDay,
    }
}
