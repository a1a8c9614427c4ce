//! The integer loops in plain Rust, for the compiler to vectorise on any architecture.
//!
//! A line holds one byte of each row, so the loop over rows needs no shuffle and no sum across
//! lanes. It is all in 16 bits, which the compiler keeps at eight lanes where widening would not.

use std::hint::black_box;

use super::{Panel, Tile, Totals, VECTORS};
use crate::lanes::portable::Portable;

const ROWS: usize = 4 * VECTORS;
/// The number of columns whose terms add up within 16 bits.
const STEP: usize = 4;
/// The number of columns for which a [`SplitSum`] lasts.
const RUN: usize = 128 * STEP;

impl Tile for Portable {
    const QUERIES: usize = 6;
    // Four products must fit 16 bits: 4 × 128 × 63 does.
    const SIGNED_PEAK: f32 = 63.0;
    const DOTS: Panel = Panel { rows: ROWS, group: 1 };
    const DIFFERENCES: Panel = Self::DOTS;

    #[inline(always)]
    fn dots<const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        _: [i32; Q],
    ) -> Totals<Self, Q> {
        // This subtracts the 128 that the biases would.
        totals(panel, queries, stride, |row, query| (row - 128) * i16::from(query as i8))
    }

    #[inline(always)]
    fn differences<const Q: usize>(panel: &[u8], queries: &[u8], stride: usize) -> Totals<Self, Q> {
        totals(panel, queries, stride, |row, query| (row - i16::from(query)).abs())
    }

    #[inline(always)]
    fn spin(rounds: usize) -> usize {
        let (panel, queries) = ([1; RUN * ROWS], [3; 6 * RUN]);
        for _ in 0..rounds / RUN {
            black_box(Self::dots(black_box(&panel), black_box(&queries), RUN, [0; 6]));
        }
        rounds / RUN * 6 * panel.len()
    }
}

/// A sum for each row, of up to 256 terms of 16 bits.
#[derive(Clone, Copy, Default)]
struct SplitSum {
    /// The sum's low 16 bits.
    wrapped: [i16; ROWS],
    /// The sum of the terms' high bytes.
    high: [i16; ROWS],
}

impl SplitSum {
    #[inline(always)]
    fn total(&self, row: usize) -> i32 {
        // The low bytes come to under 2¹⁶, so the wrapped sum has them all.
        let low = self.wrapped[row].wrapping_sub(self.high[row] << 8) as u16;
        (i32::from(self.high[row]) << 8) + i32::from(low)
    }
}

#[inline(always)]
fn totals<const Q: usize>(
    panel: &[u8],
    queries: &[u8],
    stride: usize,
    term: impl Fn(i16, u8) -> i16 + Copy,
) -> Totals<Portable, Q> {
    let mut totals = [[0; ROWS]; Q];
    for (run, lines) in panel.as_chunks::<ROWS>().0.chunks(RUN).enumerate() {
        let (mut sums, (steps, rest)) = ([SplitSum::default(); Q], lines.as_chunks());
        add::<STEP>(&mut sums, steps, &queries[run * RUN..], stride, term);
        let queries = &queries[run * RUN + STEP * steps.len()..];
        add::<1>(&mut sums, rest.as_chunks().0, queries, stride, term);
        for (totals, sums) in totals.iter_mut().zip(&sums) {
            (0..ROWS).for_each(|row| totals[row] += sums.total(row));
        }
    }
    let mut floats = [[Portable([0.0; 4]); VECTORS]; Q];
    for (floats, totals) in floats.iter_mut().zip(&totals) {
        (0..ROWS).for_each(|row| floats[row / 4].0[row % 4] = totals[row] as f32);
    }
    floats
}

// Compiled apart, with the sums in memory. Else the compiler vectorises across the columns.
#[inline(never)]
fn add<const N: usize>(
    sums: &mut [SplitSum],
    steps: &[[[u8; ROWS]; N]],
    queries: &[u8],
    stride: usize,
    term: impl Fn(i16, u8) -> i16,
) {
    for (step, lines) in steps.iter().enumerate() {
        let mut wide = [[0; ROWS]; N];
        for (wide, &byte) in wide.as_flattened_mut().iter_mut().zip(lines.as_flattened()) {
            *wide = i16::from(byte);
        }
        for (q, sums) in sums.iter_mut().enumerate() {
            let query = &queries[q * stride + N * step..][..N];
            for row in 0..ROWS {
                let sum: i16 = (0..N).map(|column| term(wide[column][row], query[column])).sum();
                sums.wrapped[row] = sums.wrapped[row].wrapping_add(sum);
                sums.high[row] += sum >> 8;
            }
        }
    }
}
