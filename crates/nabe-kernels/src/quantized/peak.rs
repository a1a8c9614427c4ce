//! The ceiling that the scan is tuned against.

use std::hint::black_box;
use std::time::Instant;

use crate::Isa;
use crate::lanes::{Lanes, dispatch};

/// The products of two bytes that one core sums in a second, with nothing to load or test.
pub fn peak(isa: Isa) -> f64 {
    let start = Instant::now();
    dispatch!(isa, V => spin::<V>()) as f64 / start.elapsed().as_secs_f64()
}

#[inline(always)]
fn spin<V: Lanes>() -> usize {
    const ROUNDS: usize = 10_000_000;
    // Enough independent sums to hide the instruction's latency.
    const SUMS: usize = 12;
    let (mut sums, signed) = black_box(([V::splat_32(1); SUMS], V::splat_32(3)));
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            // Each product rests on the sum, so that none can be lifted out of the loop.
            *sum = V::add_dots(*sum, *sum, signed);
        }
    }
    black_box(sums);
    ROUNDS * SUMS * 4 * V::COUNT
}
