//! The stored form of a profile.

use nabe_core::stored_structs;

use crate::drift;

stored_structs! {
    pub struct Profile <=> drift::Profile {
        columns: Vec<Histogram>,
        pairs: Pairs,
        words: Histogram,
        total: f64,
    }

    pub struct Histogram <=> drift::Histogram {
        shift: u32,
        bins: Vec<[f64; 2]>,
        missing: f64,
        effective_rows: f64,
    }

    pub struct Pairs <=> drift::Pairs {
        columns: Vec<(usize, Vec<f64>)>,
        weights: Vec<f64>,
    }
}
