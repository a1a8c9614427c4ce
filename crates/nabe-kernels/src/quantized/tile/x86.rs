//! The integer loops of AVX2, AVX-VNNI and AVX-512.

use std::arch::x86_64::*;
use std::hint::black_box;

use super::{Panel, Tile, Totals, VECTORS};
use crate::lanes::avx2::Avx2;
use crate::lanes::avx512::Avx512;
use crate::lanes::{Lanes, instructions, prefetch_line};
use crate::quantized::nibble_matrix::COLUMNS;
use crate::quantized::segments::SEGMENT;
use crate::quantized::two_bit::Line;

/// A vector's integer instructions.
pub(in crate::quantized) trait Integers: Lanes {
    /// The number of vectors of rows in a tile: with six queries, as many as the registers hold.
    const TILE: usize;
    /// Whether [`Self::add_dots`] is one instruction, and exact for any bytes.
    const VNNI: bool;
    /// The same register as bytes or integers.
    type Bits: Copy;

    fn load_bytes(from: &[u8]) -> Self::Bits;
    fn load_16(from: &[i16]) -> Self::Bits;
    /// Half a vector of unsigned bytes, as 16 bits each.
    fn load_widened(from: &[u8]) -> Self::Bits;
    fn splat_32(value: i32) -> Self::Bits;
    fn splat_64(value: i64) -> Self::Bits;
    /// Adds to each 32 bits the dot product of the four bytes there.
    fn add_dots(sums: Self::Bits, unsigned: Self::Bits, signed: Self::Bits) -> Self::Bits;
    /// Adds to each 64 bits the absolute differences of the eight bytes there.
    fn add_differences(sums: Self::Bits, a: Self::Bits, b: Self::Bits) -> Self::Bits;
    /// Adds to each 16 bits the dot product of the two bytes there, and wraps around.
    fn add_byte_pairs(sums: Self::Bits, unsigned: Self::Bits, signed: Self::Bits) -> Self::Bits;
    /// Adds to each 32 bits the dot product of the two signed halves there.
    fn add_pairs_16(sums: Self::Bits, a: Self::Bits, b: Self::Bits) -> Self::Bits;
    /// Adds to each 32 bits 256 times those of `highs`, and wraps around.
    fn add_shifted_32(sums: Self::Bits, highs: Self::Bits) -> Self::Bits;
    /// The `field`-th group of `bits` in each byte.
    fn bit_field(bytes: Self::Bits, bits: usize, field: usize) -> Self::Bits;
    /// The sum of the 32-bit lanes of each vector.
    fn sums_32(vectors: [Self::Bits; 4]) -> [i32; 4];
    fn from_32(integers: Self::Bits) -> Self;
    /// The integers must be below 2³¹.
    fn from_64(first: Self::Bits, second: Self::Bits) -> Self;
}

impl<V: Integers> Tile for V {
    const QUERIES: usize = 6;
    // Without VNNI, two products must fit 16 bits: 2 × 255 × 64 does.
    const SIGNED_PEAK: f32 = if V::VNNI { 127.0 } else { 64.0 };
    const USES_SEGMENTS: bool = !V::VNNI;
    const DOTS: Panel = Panel { rows: V::TILE * V::COUNT, group: 4 };
    const DIFFERENCES: Panel = Panel { rows: V::TILE * V::COUNT / 2, group: 8 };

    #[inline(always)]
    fn dots<const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        biases: [i32; Q],
    ) -> Totals<V, Q> {
        to_floats(sums::<V, Q, 4>(panel, queries, stride, biases))
    }

    #[inline(always)]
    fn segment_dots<const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        biases: [i32; Q],
    ) -> Totals<V, Q> {
        if V::VNNI {
            return Self::dots(panel, queries, stride, biases);
        }
        let segment_bytes = SEGMENT * Self::DOTS.rows;
        let (mut sums, ones) = ([[V::splat_32(0); VECTORS]; Q], V::splat_32(0x1_0001));
        // With one segment, the 32-bit sums need never be in memory.
        if panel.len() <= segment_bytes {
            add_segment::<V, Q>(&mut sums, ones, panel, 0, queries, stride);
        } else {
            for (number, segment) in panel.chunks(segment_bytes).enumerate() {
                add_segment::<V, Q>(&mut sums, ones, segment, number, queries, stride);
            }
        }
        to_floats(sums)
    }

    #[inline(always)]
    fn pack_query(line: &mut [i16; 64]) {
        if V::VNNI {
            // A code is 256 times one signed byte, plus another. The high bytes go first.
            let codes = *line;
            for (at, pair) in codes.as_chunks::<2>().0.iter().enumerate() {
                line[at] = i16::from_le_bytes(pair.map(|code| ((code + 128) >> 8) as u8));
                line[32 + at] = i16::from_le_bytes(pair.map(|code| code as u8));
            }
        }
    }

    #[inline(always)]
    fn row_dots<const N: usize>(
        rows: [&[[u8; 64]]; N],
        next: [&[[u8; 64]]; N],
        query: &[[i16; 64]],
    ) -> [i32; N] {
        let [mut highs, mut sums] = [[V::splat_32(0); 4]; 2];
        let (all, next) = (rows.map(|row| &row[..query.len()]), next.map(<[_]>::as_ptr));
        for (line, query) in query.iter().enumerate() {
            // All at once, the prefetches would fill the miss queue and hold up the products.
            for row in next {
                prefetch_line(row.wrapping_add(line));
            }
            for at in (0..16 / V::COUNT).map(|vector| vector * V::COUNT * 4) {
                for n in 0..N {
                    if V::VNNI {
                        let row = V::load_bytes(&all[n][line][at..]);
                        highs[n] = V::add_dots(highs[n], row, V::load_16(&query[at / 2..]));
                        sums[n] = V::add_dots(sums[n], row, V::load_16(&query[32 + at / 2..]));
                    } else {
                        for at in [at, at + V::COUNT * 2] {
                            let row = V::load_widened(&all[n][line][at..]);
                            sums[n] = V::add_pairs_16(sums[n], row, V::load_16(&query[at..]));
                        }
                    }
                }
            }
        }
        for n in 0..N {
            sums[n] = V::add_shifted_32(sums[n], highs[n]);
        }
        let sums = V::sums_32(sums);
        std::array::from_fn(|n| sums[n])
    }

    #[inline(always)]
    fn consecutive_dots(rows: &[u8], stride: usize, query: &[[u8; 64]]) -> [i32; 4] {
        // A row's last vector reaches into the next row, where the query is zero.
        let bytes = stride.next_multiple_of(4 * V::COUNT);
        let Some(rows) = rows.get(..3 * stride + bytes) else {
            return super::plain_consecutive_dots(rows, stride, query);
        };
        let (query, mut sums) = (&query.as_flattened()[..bytes], [V::splat_32(0); 4]);
        for (at, query) in query.chunks_exact(4 * V::COUNT).enumerate() {
            // The processor's own prefetching loses track of four interleaved rows.
            for line in 0..V::COUNT / 4 {
                prefetch_line(
                    rows.as_ptr().wrapping_add(8 * stride + 16 * V::COUNT * at + 64 * line),
                );
            }
            for n in 0..4 {
                let start = n * stride + at * 4 * V::COUNT;
                // SAFETY: the vector ends within `bytes` of the start of one of the four rows.
                let row = unsafe { rows.get_unchecked(start..start + 4 * V::COUNT) };
                sums[n] = V::add_dots(sums[n], V::load_bytes(row), V::load_bytes(query));
            }
        }
        V::sums_32(sums)
    }

    #[inline(always)]
    fn two_bit_dots<const Q: usize>(
        lines: &[Line],
        queries: [&[[u8; 16]]; Q],
        next: *const Line,
    ) -> Totals<V, Q> {
        super::x86_packed::dots(lines, queries, next)
    }

    #[inline(always)]
    fn nibble_dots(lines: &[Line], vector: &[[u8; COLUMNS]]) -> Totals<V, 1> {
        super::x86_packed::nibble_dots(lines, vector)
    }

    #[inline(always)]
    fn int16_dots(left: [&[[i16; 32]]; 3], right: [&[[i16; 32]]; 4]) -> [[i32; 4]; 3] {
        let mut sums = [[V::splat_32(0); 4]; 3];
        if V::VNNI {
            sums = int16_sums::<V, 4>(left, right);
        } else {
            // A product needs a register of its own, so twelve sums would spill. Left in sight, the
            // first six would too.
            let first = black_box(int16_sums::<V, 2>(left, [right[0], right[1]]));
            let second = int16_sums::<V, 2>(left, [right[2], right[3]]);
            for i in 0..3 {
                sums[i] = [first[i][0], first[i][1], second[i][0], second[i][1]];
            }
        }
        [V::sums_32(sums[0]), V::sums_32(sums[1]), V::sums_32(sums[2])]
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

/// The lanes of the dot product of each of `left` with each of `right`.
#[inline(always)]
fn int16_sums<V: Integers, const N: usize>(
    left: [&[[i16; 32]]; 3],
    right: [&[[i16; 32]]; N],
) -> [[V::Bits; N]; 3] {
    let (lines, mut sums) = (left[0].len(), [[V::splat_32(0); N]; 3]);
    assert!(left.iter().chain(&right).all(|row| row.len() == lines));
    for at in (0..32 * lines).step_by(2 * V::COUNT) {
        let mut lefts = [V::splat_32(0); 3];
        for i in 0..3 {
            // SAFETY: every row has `lines` lines, and a line is a whole number of vectors.
            let values = unsafe { left[i].as_flattened().get_unchecked(at..at + 2 * V::COUNT) };
            lefts[i] = V::load_16(values);
        }
        for j in 0..N {
            // SAFETY: as above.
            let values = unsafe { right[j].as_flattened().get_unchecked(at..at + 2 * V::COUNT) };
            for i in 0..3 {
                sums[i][j] = V::add_pairs_16(sums[i][j], lefts[i], V::load_16(values));
            }
        }
    }
    sums
}

#[inline(always)]
fn to_floats<V: Integers, const Q: usize>(sums: [[V::Bits; VECTORS]; Q]) -> Totals<V, Q> {
    let mut totals = [[V::splat(0.0); VECTORS]; Q];
    for q in 0..Q {
        for vector in 0..V::TILE {
            totals[q][vector] = V::from_32(sums[q][vector]);
        }
    }
    totals
}

/// Sums the `number`-th segment of a panel in 16 bits, and adds that to the 32-bit `sums`.
#[inline(always)]
fn add_segment<V: Integers, const Q: usize>(
    sums: &mut [[V::Bits; VECTORS]; Q],
    ones: V::Bits,
    segment: &[u8],
    number: usize,
    queries: &[u8],
    stride: usize,
) {
    let (lines, start) = (segment.chunks_exact(V::TILE * V::COUNT * 4), number * SEGMENT);
    assert!(lines.len() > 0 && start + 4 * lines.len() <= stride && Q * stride <= queries.len());
    let word = |q: usize, at: usize| {
        // SAFETY: by the assertion, each `at` below is at least four bytes short of the stride.
        let bytes = unsafe { queries.get_unchecked(q * stride + at..q * stride + at + 4) };
        i32::from_le_bytes(bytes.as_chunks().0[0])
    };
    let mut halves = [[V::splat_32(0); VECTORS]; Q];
    for q in 0..Q {
        halves[q] = [V::splat_32(word(q, stride - 4 - 4 * number)); VECTORS];
    }
    for (group, line) in lines.enumerate() {
        let mut rows = [V::splat_32(0); VECTORS];
        for vector in 0..V::TILE {
            rows[vector] = V::load_bytes(&line[vector * V::COUNT * 4..]);
        }
        for q in 0..Q {
            let query = V::splat_32(word(q, start + 4 * group));
            for vector in 0..V::TILE {
                halves[q][vector] = V::add_byte_pairs(halves[q][vector], rows[vector], query);
            }
        }
    }
    for q in 0..Q {
        for vector in 0..V::TILE {
            sums[q][vector] = V::add_pairs_16(sums[q][vector], halves[q][vector], ones);
        }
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
    const TILE: usize = 2;
    const VNNI: bool = VNNI;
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
        fn load_widened(from: &[u8]) -> __m256i {
            _mm256_cvtepu8_epi16(_mm_loadu_si128(from[..16].as_ptr().cast()))
        }
        fn load_16(from: &[i16]) -> __m256i { _mm256_loadu_si256(from[..16].as_ptr().cast()) }
        fn add_byte_pairs(sums: __m256i, unsigned: __m256i, signed: __m256i) -> __m256i {
            _mm256_add_epi16(sums, _mm256_maddubs_epi16(unsigned, signed))
        }
        fn add_pairs_16(sums: __m256i, a: __m256i, b: __m256i) -> __m256i {
            if VNNI {
                _mm256_dpwssd_avx_epi32(sums, a, b)
            } else {
                _mm256_add_epi32(sums, _mm256_madd_epi16(a, b))
            }
        }
        fn add_shifted_32(sums: __m256i, highs: __m256i) -> __m256i {
            _mm256_add_epi32(sums, _mm256_slli_epi32::<8>(highs))
        }
        fn bit_field(bytes: __m256i, bits: usize, field: usize) -> __m256i {
            let shifted = _mm256_srl_epi32(bytes, _mm_cvtsi32_si128((bits * field) as i32));
            _mm256_and_si256(shifted, _mm256_set1_epi8((1 << bits) - 1))
        }
        fn sums_32(vectors: [__m256i; 4]) -> [i32; 4] {
            let [a, b, c, d] = vectors;
            let halves = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));
            let high = _mm256_extracti128_si256::<1>(halves);
            let mut sums = [0; 4];
            let total = _mm_add_epi32(_mm256_castsi256_si128(halves), high);
            _mm_storeu_si128(sums.as_mut_ptr().cast(), total);
            sums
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
    const VNNI: bool = true;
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
        fn load_widened(from: &[u8]) -> __m512i {
            _mm512_cvtepu8_epi16(_mm256_loadu_si256(from[..32].as_ptr().cast()))
        }
        fn load_16(from: &[i16]) -> __m512i { _mm512_loadu_si512(from[..32].as_ptr().cast()) }
        fn add_byte_pairs(sums: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
            _mm512_add_epi16(sums, _mm512_maddubs_epi16(unsigned, signed))
        }
        fn add_pairs_16(sums: __m512i, a: __m512i, b: __m512i) -> __m512i {
            _mm512_dpwssd_epi32(sums, a, b)
        }
        fn add_shifted_32(sums: __m512i, highs: __m512i) -> __m512i {
            _mm512_add_epi32(sums, _mm512_slli_epi32::<8>(highs))
        }
        fn bit_field(bytes: __m512i, bits: usize, field: usize) -> __m512i {
            let shifted = _mm512_srl_epi32(bytes, _mm_cvtsi32_si128((bits * field) as i32));
            _mm512_and_si512(shifted, _mm512_set1_epi8((1 << bits) - 1))
        }
        fn sums_32(vectors: [__m512i; 4]) -> [i32; 4] {
            let mut halves = [_mm256_setzero_si256(); 4];
            for at in 0..4 {
                let high = _mm512_extracti64x4_epi64::<1>(vectors[at]);
                halves[at] = _mm256_add_epi32(_mm512_castsi512_si256(vectors[at]), high);
            }
            Avx2::<false>::sums_32(halves)
        }
        fn from_32(integers: __m512i) -> Self { Self(_mm512_cvtepi32_ps(integers)) }
        fn from_64(first: __m512i, second: __m512i) -> Self {
            let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            Self::from_32(_mm512_permutex2var_epi32(first, even, second))
        }
    }
}
