//! The loops over 2-bit and 4-bit codes on AVX2, AVX-VNNI and AVX-512.

use super::x86::Integers;
use super::{Totals, VECTORS};
use crate::lanes::prefetch_line;
use crate::quantized::nibble_matrix::COLUMNS;
use crate::quantized::two_bit::Line;

/// Without VNNI, the products of this many lines add up in 16 bits: 10 × 8 × 3 × 127 does.
const RUN: usize = 10;
/// The same for each half of 4-bit codes, as 16 × 2 × 15 × 63 does.
const NIBBLE_RUN: usize = 16;

/// The x86 version of [`Tile::two_bit_dots`](super::Tile::two_bit_dots).
#[inline(always)]
pub(super) fn dots<V: Integers, const Q: usize>(
    lines: &[Line],
    queries: [&[[u8; 16]]; Q],
    next: *const Line,
) -> Totals<V, Q> {
    assert!(queries.iter().all(|query| query.len() == lines.len()));
    let vectors = 16 / V::COUNT;
    // VNNI needs eight independent sums to hide its latency.
    let ways = if V::VNNI { (8 / (Q * vectors)).min(4) } else { 1 };
    let (mut totals, mut start) = ([[V::splat(0.0); VECTORS]; Q], 0);
    while start < lines.len() {
        let end = if V::VNNI { lines.len() } else { lines.len().min(start + RUN) };
        let mut sums = [[[V::splat_32(0); 2]; Q]; 4];
        for at in start..end {
            prefetch_line(next.wrapping_add(at));
            let line: &[u8] = bytemuck::cast_slice(&lines[at]);
            for field in 0..4 {
                let mut codes = [V::splat_32(0); 2];
                for vector in 0..vectors {
                    codes[vector] = V::bit_field(V::load_bytes(&line[vector * 32..]), 2, field);
                }
                for q in 0..Q {
                    // SAFETY: by the assertion, each query has as many lines as the panel.
                    let weights = unsafe { queries[q].get_unchecked(at) }.as_chunks().0;
                    let weights = V::splat_32(i32::from_le_bytes(weights[field]));
                    for vector in 0..vectors {
                        let sum = &mut sums[field % ways][q][vector];
                        *sum = match V::VNNI {
                            true => V::add_dots(*sum, codes[vector], weights),
                            false => V::add_byte_pairs(*sum, codes[vector], weights),
                        };
                    }
                }
            }
        }
        for q in 0..Q {
            for vector in 0..vectors {
                for way in 0..ways {
                    let mut sum = sums[way][q][vector];
                    if !V::VNNI {
                        sum = V::add_pairs_16(V::splat_32(0), sum, V::splat_32(0x1_0001));
                    }
                    totals[q][vector] = totals[q][vector] + V::from_32(sum);
                }
            }
        }
        start = end;
    }
    totals
}

/// The x86 version of [`Tile::nibble_dots`](super::Tile::nibble_dots).
#[inline(always)]
pub(super) fn nibble_dots<V: Integers>(lines: &[Line], vector: &[[u8; COLUMNS]]) -> Totals<V, 1> {
    let (vectors, mut sums) = (16 / V::COUNT, [V::splat_32(0); 2]);
    // A width is a multiple of 16, so the lines come in pairs.
    let (mut lines, mut vector) = (lines.as_chunks::<2>().0, vector.as_chunks::<2>().0);
    while let count @ 1.. = lines.len().min(NIBBLE_RUN / 2) {
        let mut halves = [[V::splat_32(0); 2]; 2];
        for (pair, weights) in lines[..count].iter().zip(&vector[..count]) {
            for (line, weights) in pair.iter().zip(weights) {
                let line: &[u8] = bytemuck::cast_slice(line);
                for field in 0..2 {
                    let weights = V::splat_32(i32::from_le_bytes(weights.as_chunks().0[field]));
                    for at in 0..vectors {
                        let codes = V::bit_field(V::load_bytes(&line[at * 32..]), 4, field);
                        halves[field][at] = V::add_byte_pairs(halves[field][at], codes, weights);
                    }
                }
            }
        }
        for half in halves {
            for at in 0..vectors {
                sums[at] = V::add_pairs_16(sums[at], half[at], V::splat_32(0x1_0001));
            }
        }
        (lines, vector) = (&lines[count..], &vector[count..]);
    }
    let mut totals = [V::splat(0.0); VECTORS];
    for at in 0..vectors {
        totals[at] = V::from_32(sums[at]);
    }
    [totals]
}
