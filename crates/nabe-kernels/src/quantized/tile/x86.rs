//! The integer loops of AVX2, AVX-VNNI and AVX-512.

use std::arch::x86_64::*;
use std::hint::black_box;

use super::{Panel, Tile, Totals, VECTORS};
use crate::lanes::avx2::Avx2;
use crate::lanes::avx512::Avx512;
use crate::lanes::{Lanes, instructions};

/// A vector's integer instructions.
pub(in crate::quantized) trait Integers: Lanes {
    const QUERIES: usize = 6;
    /// Vectors of rows in a tile: with those queries, as many as the registers hold.
    const TILE: usize;
    /// The largest size of a signed byte that [`Self::add_dots`] multiplies exactly.
    const SIGNED_PEAK: f32 = 127.0;
    /// The same register as bytes or integers.
    type Bits: Copy;

    fn load_bytes(from: &[u8]) -> Self::Bits;
    fn splat_32(value: i32) -> Self::Bits;
    fn splat_64(value: i64) -> Self::Bits;
    /// Adds to each 32 bits the dot product of the four bytes there.
    fn add_dots(sums: Self::Bits, unsigned: Self::Bits, signed: Self::Bits) -> Self::Bits;
    /// Adds to each 64 bits the absolute differences of the eight bytes there.
    fn add_differences(sums: Self::Bits, a: Self::Bits, b: Self::Bits) -> Self::Bits;
    fn from_32(integers: Self::Bits) -> Self;
    /// The integers must be below 2³¹.
    fn from_64(first: Self::Bits, second: Self::Bits) -> Self;
}

impl<V: Integers> Tile for V {
    const QUERIES: usize = <V as Integers>::QUERIES;
    const SIGNED_PEAK: f32 = <V as Integers>::SIGNED_PEAK;
    const DOTS: Panel = Panel { rows: V::TILE * V::COUNT, group: 4 };
    const DIFFERENCES: Panel = Panel { rows: V::TILE * V::COUNT / 2, group: 8 };

    #[inline(always)]
    fn dots<const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        biases: [i32; Q],
    ) -> Totals<V, Q> {
        let sums = sums::<V, Q, 4>(panel, queries, stride, biases);
        let mut totals = [[V::splat(0.0); VECTORS]; Q];
        for q in 0..Q {
            for vector in 0..V::TILE {
                totals[q][vector] = V::from_32(sums[q][vector]);
            }
        }
        totals
    }

    #[inline(always)]
    fn differences<const Q: usize>(panel: &[u8], queries: &[u8], stride: usize) -> Totals<V, Q> {
        let sums = sums::<V, Q, 8>(panel, queries, stride, [0; Q]);
        let mut totals = [[V::splat(0.0); VECTORS]; Q];
        for q in 0..Q {
            for vector in 0..V::TILE / 2 {
                totals[q][vector] = V::from_64(sums[q][2 * vector], sums[q][2 * vector + 1]);
            }
        }
        totals
    }

    #[inline(always)]
    fn spin(rounds: usize) -> usize {
        // Enough independent sums to hide the instruction's latency.
        const SUMS: usize = 12;
        let (mut sums, signed) = black_box(([V::splat_32(1); SUMS], V::splat_32(3)));
        for _ in 0..rounds {
            for sum in &mut sums {
                // Each product rests on the sum, so that none can be lifted out of the loop.
                *sum = V::add_dots(*sum, *sum, signed);
            }
        }
        black_box(sums);
        rounds * SUMS * 4 * V::COUNT
    }
}

/// Sums products over groups of four bytes, or absolute differences over groups of eight.
#[inline(always)]
fn sums<V: Integers, const Q: usize, const GROUP: usize>(
    panel: &[u8],
    queries: &[u8],
    stride: usize,
    biases: [i32; Q],
) -> [[V::Bits; VECTORS]; Q] {
    let lines = panel.chunks_exact(V::TILE * V::COUNT * 4);
    assert!(lines.len() > 0 && lines.len() * GROUP <= stride && Q * stride <= queries.len());
    let mut sums = [[V::splat_32(0); VECTORS]; Q];
    for q in 0..Q {
        sums[q] = [V::splat_32(biases[q]); VECTORS];
    }
    for (group, line) in lines.enumerate() {
        let mut rows = [V::splat_32(0); VECTORS];
        for vector in 0..V::TILE {
            rows[vector] = V::load_bytes(&line[vector * V::COUNT * 4..]);
        }
        for q in 0..Q {
            let at = q * stride + group * GROUP;
            // SAFETY: the assertion covers this range for every line.
            let bytes = unsafe { queries.get_unchecked(at..at + GROUP) };
            let query = match GROUP {
                4 => V::splat_32(i32::from_le_bytes(bytes.as_chunks().0[0])),
                _ => V::splat_64(i64::from_le_bytes(bytes.as_chunks().0[0])),
            };
            for vector in 0..V::TILE {
                sums[q][vector] = match GROUP {
                    4 => V::add_dots(sums[q][vector], rows[vector], query),
                    _ => V::add_differences(sums[q][vector], rows[vector], query),
                };
            }
        }
    }
    sums
}

impl<const VNNI: bool> Integers for Avx2<VNNI> {
    const QUERIES: usize = if VNNI { 6 } else { 4 };
    const TILE: usize = 2;
    // Without VNNI, two products must fit 16 bits: 2 × 255 × 64 does.
    const SIGNED_PEAK: f32 = if VNNI { 127.0 } else { 64.0 };
    type Bits = __m256i;

    instructions! {
        fn load_bytes(from: &[u8]) -> __m256i { _mm256_loadu_si256(from[..32].as_ptr().cast()) }
        fn splat_32(value: i32) -> __m256i { _mm256_set1_epi32(value) }
        fn splat_64(value: i64) -> __m256i { _mm256_set1_epi64x(value) }
        fn add_dots(sums: __m256i, unsigned: __m256i, signed: __m256i) -> __m256i {
            if VNNI {
                _mm256_dpbusd_avx_epi32(sums, unsigned, signed)
            } else {
                let pairs = _mm256_maddubs_epi16(unsigned, signed);
                _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
            }
        }
        fn add_differences(sums: __m256i, a: __m256i, b: __m256i) -> __m256i {
            _mm256_add_epi64(sums, _mm256_sad_epu8(a, b))
        }
        fn from_32(integers: __m256i) -> Self { Self(_mm256_cvtepi32_ps(integers)) }
        fn from_64(first: __m256i, second: __m256i) -> Self {
            let mixed = _mm256_or_si256(first, _mm256_slli_epi64::<32>(second));
            let order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
            Self::from_32(_mm256_permutevar8x32_epi32(mixed, order))
        }
    }
}

impl Integers for Avx512 {
    const TILE: usize = 4;
    type Bits = __m512i;

    instructions! {
        fn load_bytes(from: &[u8]) -> __m512i { _mm512_loadu_si512(from[..64].as_ptr().cast()) }
        fn splat_32(value: i32) -> __m512i { _mm512_set1_epi32(value) }
        fn splat_64(value: i64) -> __m512i { _mm512_set1_epi64(value) }
        fn add_dots(sums: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
            _mm512_dpbusd_epi32(sums, unsigned, signed)
        }
        fn add_differences(sums: __m512i, a: __m512i, b: __m512i) -> __m512i {
            _mm512_add_epi64(sums, _mm512_sad_epu8(a, b))
        }
        fn from_32(integers: __m512i) -> Self { Self(_mm512_cvtepi32_ps(integers)) }
        fn from_64(first: __m512i, second: __m512i) -> Self {
            let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            Self::from_32(_mm512_permutex2var_epi32(first, even, second))
        }
    }
}
