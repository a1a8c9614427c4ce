//! The ceiling that the scan is tuned against.

use std::time::Instant;

use super::tile::Tile;
use crate::Isa;
use crate::lanes::dispatch;

/// The products of two bytes that one core sums in a second, with nothing to load or test.
pub fn peak(isa: Isa) -> f64 {
    let start = Instant::now();
    dispatch!(isa, V => V::spin(10_000_000)) as f64 / start.elapsed().as_secs_f64()
}
