//! The integer loops of the lowest level on x86-64, in the SSE2 that every such processor has.
//! From plain Rust the compiler leaves half of each `pmaddwd` empty, and finds no `psadbw`.
//!
//! A vector holds eight bytes of two rows.

use std::arch::x86_64::*;
use std::hint::black_box;
use std::mem::{MaybeUninit, transmute};

use super::{Panel, Tile, Totals, VECTORS};
use crate::lanes::instructions;
use crate::lanes::portable::Portable;

const ROWS: usize = 4 * VECTORS;
/// The number of lines for which the queries are prepared at once. That work serves all the rows of
/// a panel.
const RUN: usize = 64;

/// Eight bytes of each row, four rows to an entry.
type Line = [[[u8; 16]; 2]; VECTORS];

impl Tile for Portable {
    const QUERIES: usize = 4;
    const DOTS: Panel = Panel { rows: ROWS, group: 8 };
    const DIFFERENCES: Panel = Self::DOTS;

    #[inline(always)]
    fn dots<const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        biases: [i32; Q],
    ) -> Totals<Self, Q> {
        // SAFETY: every x86-64 has SSE2.
        unsafe { totals::<Q, true>(panel, queries, stride, biases) }
    }

    #[inline(always)]
    fn differences<const Q: usize>(panel: &[u8], queries: &[u8], stride: usize) -> Totals<Self, Q> {
        // SAFETY: every x86-64 has SSE2.
        unsafe { totals::<Q, false>(panel, queries, stride, [0; Q]) }
    }

    instructions! {
        fn spin(rounds: usize) -> usize {
            // Enough independent sums to hide the instructions' latency.
            const SUMS: usize = 12;
            let (mut sums, query) = black_box(([_mm_set1_epi16(1); SUMS], _mm_set1_epi16(3)));
            for _ in 0..rounds {
                for sum in &mut sums {
                    // Each product rests on the sum, so that none can be lifted out of the loop.
                    *sum = _mm_add_epi32(*sum, _mm_madd_epi16(*sum, query));
                }
            }
            black_box(sums);
            rounds * SUMS * 8
        }
    }
}

/// Sums products if `DOTS`, and absolute differences if not.
#[inline]
#[target_feature(enable = "sse2")]
fn totals<const Q: usize, const DOTS: bool>(
    panel: &[u8],
    queries: &[u8],
    stride: usize,
    biases: [i32; Q],
) -> Totals<Portable, Q> {
    let lines: &[Line] = panel.as_chunks().0.as_chunks().0.as_chunks().0;
    let mut totals = [[_mm_setzero_si128(); VECTORS]; Q];
    for q in 0..Q {
        totals[q] = [_mm_set1_epi32(biases[q]); VECTORS];
    }
    // Clearing this would take longer than a narrow panel's products.
    let mut prepared = [[MaybeUninit::<[__m128i; 2]>::uninit(); Q]; RUN];
    for (run, lines) in lines.chunks(RUN).enumerate() {
        for q in 0..Q {
            let groups = &queries[q * stride + 8 * RUN * run..].as_chunks().0[..lines.len()];
            for (prepared, &group) in prepared.iter_mut().zip(groups) {
                let bytes = _mm_set1_epi64x(i64::from_le_bytes(group));
                let even = _mm_srai_epi16::<8>(_mm_slli_epi16::<8>(bytes));
                prepared[q].write(if DOTS {
                    [even, _mm_srai_epi16::<8>(bytes)]
                } else {
                    [bytes; 2]
                });
            }
        }
        for vector in 0..VECTORS {
            let mut sums = [[_mm_setzero_si128(); 2]; Q];
            for (line, prepared) in lines.iter().zip(&prepared) {
                for pair in 0..2 {
                    // SAFETY: the array is as long as the vector.
                    let rows = unsafe { _mm_loadu_si128(line[vector][pair].as_ptr().cast()) };
                    let even = _mm_and_si128(rows, _mm_set1_epi16(255));
                    let odd = _mm_srli_epi16::<8>(rows);
                    for q in 0..Q {
                        // SAFETY: every query was prepared above for each of these lines.
                        let query = unsafe { prepared[q].assume_init_ref() };
                        let terms = match DOTS {
                            true => _mm_add_epi32(
                                _mm_madd_epi16(even, query[0]),
                                _mm_madd_epi16(odd, query[1]),
                            ),
                            false => _mm_sad_epu8(rows, query[0]),
                        };
                        sums[q][pair] = _mm_add_epi32(sums[q][pair], terms);
                    }
                }
            }
            for q in 0..Q {
                totals[q][vector] = _mm_add_epi32(totals[q][vector], row_sums(sums[q]));
            }
        }
    }
    let mut floats = [[Portable([0.0; 4]); VECTORS]; Q];
    for q in 0..Q {
        for vector in 0..VECTORS {
            // SAFETY: the vector is four `f32`.
            floats[q][vector].0 =
                unsafe { transmute::<__m128, [f32; 4]>(_mm_cvtepi32_ps(totals[q][vector])) };
        }
    }
    floats
}

/// Adds up the two lanes that each of four rows has.
#[inline]
#[target_feature(enable = "sse2")]
fn row_sums([a, b]: [__m128i; 2]) -> __m128i {
    let (a, b) = (_mm_castsi128_ps(a), _mm_castsi128_ps(b));
    let (first, second) =
        (_mm_shuffle_ps::<0b10_00_10_00>(a, b), _mm_shuffle_ps::<0b11_01_11_01>(a, b));
    _mm_add_epi32(_mm_castps_si128(first), _mm_castps_si128(second))
}
