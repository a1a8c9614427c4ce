//! The scan on AVX2 without VNNI, where a table lookup takes half the instructions of a product.
//!
//! A nibble holds two codes, so a byte shuffle finds their product with a query in a table of sixteen,
//! as in FAISS's fast scan. The tables are exact, so the sums are those of every other level.

use std::arch::x86_64::*;

use super::scan::{GROUP, run_length, select};
use super::{Line, PANEL, Panels, Terms, panel_lines};
use crate::Isa;
use crate::isa::Level;
use crate::lanes::avx2::Avx2;
use crate::lanes::{Lanes, WIDEST, instructions, prefetch};
use crate::quantized::Candidates;
use crate::quantized::tile::VECTORS;

/// Laying out a panel takes about as many instructions as lookups save for two queries.
const MIN_QUERIES: usize = 3;
/// This many lines are laid out at a time. At twice their size, they stay in the L2 cache.
const CHUNK_LINES: usize = 1024;

type V = Avx2<false>;
type Weights = [u8; 16];

/// Memory for a scan. Both layouts go by a word's byte, and then by line.
#[derive(Debug, Default)]
pub(super) struct Lookup {
    /// The nibbles of pairs of panels: the low ones of sixteen rows, and then the high ones.
    nibbles: Vec<[__m256i; 2]>,
    /// Their panels' numbers and masks.
    panels: Vec<(usize, u16)>,
    /// The tables of a group of queries, for the low nibble and the high one.
    tables: Vec<[__m256i; GROUP]>,
    /// The group's sums with a pair of panels, for each byte and run.
    sums: Vec<[[__m256i; GROUP]; 2]>,
}

/// Queries on a processor that has AVX2, whose weights have `count` lines each.
pub(super) struct Scan<'a> {
    room: &'a mut Lookup,
    weights: &'a [Weights],
    terms: &'a [(Terms, f32)],
    count: usize,
}

impl Lookup {
    /// Returns a scan by these queries, if lookups are the quicker way.
    pub fn scan_by<'a>(
        &'a mut self,
        isa: Isa,
        (weights, terms): (&'a [Weights], &'a [(Terms, f32)]),
        count: usize,
    ) -> Option<Scan<'a>> {
        let pays = isa.0 == Level::Avx2 && terms.len() >= MIN_QUERIES;
        pays.then_some(Scan { room: self, weights, terms, count })
    }
}

impl Scan<'_> {
    /// Does the work of [`Queries::scan`](super::Queries::scan).
    pub fn run(mut self, rows: Panels, upcoming: Panels, candidates: &mut [Candidates]) {
        let (count, size) = (self.count, panel_lines(self.count * WIDEST));
        let masks =
            (0..rows.lines.len() / size).map(|at| (at, *rows.masks.get(at).unwrap_or(&u16::MAX)));
        let mut allowed = masks.filter(|panel| panel.1 != 0).peekable();
        // Every pair of panels and group of queries asks for a share of the next list.
        let tiles = rows.lines.len().div_ceil(2 * size) * self.terms.len().div_ceil(GROUP);
        let mut shares =
            upcoming.lines.chunks((upcoming.lines.len() / tiles.max(1)).min(2 * size) + 1);
        V::enter(
            #[inline(always)]
            || {
                self.room.tables.resize(4 * count, [Self::zero(); GROUP]);
                self.room
                    .sums
                    .resize(4 * count.div_ceil(run_length(count)), [[Self::zero(); GROUP]; 2]);
                while allowed.peek().is_some() {
                    self.room.panels.clear();
                    self.room.panels.extend(allowed.by_ref().take(CHUNK_LINES / count / 2 * 2));
                    self.lay_out(rows.lines);
                    let mut at = 0;
                    while at < self.terms.len() {
                        at += match self.terms.len() - at {
                            GROUP.. => self.pass::<GROUP>(at, rows, &mut shares, candidates),
                            2.. => self.pass::<2>(at, rows, &mut shares, candidates),
                            _ => self.pass::<1>(at, rows, &mut shares, candidates),
                        };
                    }
                }
            },
        );
    }

    /// Lays out the chosen panels. After an odd number of them, the last pair keeps an earlier one.
    #[inline(always)]
    fn lay_out(&mut self, lines: &[Line]) {
        let (Lookup { nibbles, panels, .. }, count) = (&mut *self.room, self.count);
        nibbles.resize(nibbles.len().max(panels.len().div_ceil(2) * 4 * count), [Self::zero(); 2]);
        for (at, &(number, _)) in panels.iter().enumerate() {
            let to = &mut nibbles[at / 2 * 4 * count..][..4 * count];
            for (line, words) in
                lines[number * panel_lines(count * WIDEST)..][..count].iter().enumerate()
            {
                for (byte, nibbles) in Self::nibbles(words).into_iter().enumerate() {
                    to[byte * count + line][at % 2] = nibbles;
                }
            }
        }
    }

    /// Takes `Q` queries from `at` on over the panels that are laid out. Gives `Q`.
    #[inline(always)]
    fn pass<const Q: usize>(
        &mut self,
        at: usize,
        rows: Panels,
        shares: &mut std::slice::Chunks<Line>,
        candidates: &mut [Candidates],
    ) -> usize {
        let (Lookup { nibbles, panels, tables, sums }, count) = (&mut *self.room, self.count);
        let (mut terms, mut limits, run) = ([self.terms[at]; Q], [0.0; Q], run_length(count));
        for q in 0..Q {
            let mut lifts = Self::zero();
            for (line, weights) in self.weights[(at + q) * count..][..count].iter().enumerate() {
                for (byte, table) in Self::tables(weights, &mut lifts).into_iter().enumerate() {
                    tables[byte * count + line][q] = table;
                }
            }
            terms[q] = (self.terms[at + q].0, self.terms[at + q].1 + Self::lift(lifts));
            limits[q] = candidates[terms[q].0.query].limit;
        }
        for (pair, mut nibbles) in panels.chunks(2).zip(nibbles.chunks_exact(4 * count)) {
            prefetch(shares.next().unwrap_or_default());
            let (mut tables, mut left) = (&tables[..], count);
            for sums in sums.iter_mut() {
                let length = run.min(left);
                let found = Self::look_up::<Q>(&nibbles[..length], &tables[..length]);
                for q in 0..Q {
                    (sums[0][q], sums[1][q]) = (found[0][q], found[1][q]);
                }
                (nibbles, tables) = (&nibbles[length..], &tables[length..]);
                left = if left > run { left - run } else { count };
            }
            for (side, &(number, mask)) in pair.iter().enumerate() {
                let factors = &rows.lines[number * panel_lines(count * WIDEST) + count..][..2];
                let panel = (factors, rows.first + (number * PANEL) as u32, mask.into());
                select(panel, Self::totals::<Q>(sums, side % 2), (&terms, &limits), candidates);
            }
        }
        Q
    }

    /// Each query's sums with a pair of panels over a run, which fit a byte.
    #[inline(always)]
    fn look_up<const Q: usize>(
        nibbles: &[[__m256i; 2]],
        tables: &[[__m256i; GROUP]],
    ) -> [[__m256i; Q]; 2] {
        let mut sums = [[Self::zero(); Q]; 2];
        // Two lines at a time, to halve the loop's own instructions.
        let ((pairs, odd), (table_pairs, odd_table)) =
            (nibbles.as_chunks::<2>(), tables.as_chunks::<2>());
        for (nibbles, tables) in pairs.iter().zip(table_pairs) {
            Self::add_line(&mut sums, &nibbles[0], &tables[0]);
            Self::add_line(&mut sums, &nibbles[1], &tables[1]);
        }
        if let ([nibbles], [tables]) = (odd, odd_table) {
            Self::add_line(&mut sums, nibbles, tables);
        }
        sums
    }

    #[inline(always)]
    fn add_line<const Q: usize>(
        sums: &mut [[__m256i; Q]; 2],
        nibbles: &[__m256i; 2],
        tables: &[__m256i; GROUP],
    ) {
        for q in 0..Q {
            for side in 0..2 {
                sums[side][q] = Self::add_entries(sums[side][q], tables[q], nibbles[side]);
            }
        }
    }

    /// Each query's products with one panel of the pair.
    #[inline(always)]
    fn totals<const Q: usize>(sums: &[[[__m256i; GROUP]; 2]], side: usize) -> [[V; VECTORS]; Q] {
        let (mut words, mut totals) = ([[Self::zero(); 2]; Q], [[V::splat(0.0); VECTORS]; Q]);
        for sums in sums {
            for q in 0..Q {
                words[q] = Self::add_widened(words[q], sums[side][q]);
            }
        }
        for q in 0..Q {
            [totals[q][0], totals[q][1]] = Self::to_floats(words[q]);
        }
        totals
    }

    instructions! {
        fn zero() -> __m256i { _mm256_setzero_si256() }
        fn add_entries(sums: __m256i, table: __m256i, nibbles: __m256i) -> __m256i {
            _mm256_add_epi8(sums, _mm256_shuffle_epi8(table, nibbles))
        }
        // The first sum takes the odd bytes too, 256 times over, until `to_floats` takes them out.
        fn add_widened(words: [__m256i; 2], bytes: __m256i) -> [__m256i; 2] {
            let odd = _mm256_srli_epi16::<8>(bytes);
            [_mm256_add_epi16(words[0], bytes), _mm256_add_epi16(words[1], odd)]
        }
        fn to_floats(words: [__m256i; 2]) -> [V; 2] {
            let even = _mm256_sub_epi16(words[0], _mm256_slli_epi16::<8>(words[1]));
            let lows = _mm256_permute2x128_si256::<0x21>(even, words[1]);
            let highs = _mm256_blend_epi32::<0xf0>(even, words[1]);
            let (both, ones) = ([_mm256_unpacklo_epi16(lows, highs), _mm256_unpackhi_epi16(lows, highs)], _mm256_set1_epi16(1));
            [
                Avx2(_mm256_cvtepi32_ps(_mm256_madd_epi16(both[0], ones))),
                Avx2(_mm256_cvtepi32_ps(_mm256_madd_epi16(both[1], ones))),
            ]
        }
        // The rows go in the order that `to_floats` turns back into theirs.
        fn nibbles(line: &Line) -> [__m256i; 4] {
            let [first, second]: [__m256i; 2] = bytemuck::cast(*line);
            let by_byte = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
            let (first, second) = (_mm256_shuffle_epi8(first, by_byte), _mm256_shuffle_epi8(second, by_byte));
            let (shifts, mut found) = (_mm256_setr_epi64x(0, 0, 4, 4), [first; 4]);
            let halves = [_mm256_unpacklo_epi32(first, second), _mm256_unpackhi_epi32(first, second)];
            let order = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15));
            for at in 0..2 {
                found[2 * at] = _mm256_permute4x64_epi64::<0b10_00_10_00>(halves[at]);
                found[2 * at + 1] = _mm256_permute4x64_epi64::<0b11_01_11_01>(halves[at]);
            }
            for bytes in &mut found {
                let shifted = _mm256_srlv_epi64(_mm256_shuffle_epi8(*bytes, order), shifts);
                *bytes = _mm256_and_si256(shifted, _mm256_set1_epi8(15));
            }
            found
        }
        // A negative weight counts the levels downward, which lifts its products by three times its size.
        fn tables(weights: &Weights, lifts: &mut __m256i) -> [__m256i; 4] {
            let weights = _mm256_broadcastsi128_si256(bytemuck::cast(*weights));
            let (sizes, signs) = (_mm256_abs_epi8(weights), _mm256_cmpgt_epi8(Self::zero(), weights));
            *lifts = _mm256_add_epi64(*lifts, _mm256_sad_epu8(_mm256_and_si256(sizes, signs), Self::zero()));
            let mut multiples = [sizes; 2];
            for field in 0..2 {
                // Each weight of this field of both nibbles, four times.
                let places = _mm256_setr_epi32(0, 1, 2, 3, 8, 9, 10, 11);
                let places = _mm256_add_epi32(places, _mm256_set1_epi32(4 * field as i32));
                let places = _mm256_mullo_epi32(places, _mm256_set1_epi8(1));
                let sizes = _mm256_and_si256(_mm256_shuffle_epi8(sizes, places), _mm256_set1_epi16(255));
                let flips = _mm256_and_si256(_mm256_shuffle_epi8(signs, places), _mm256_set1_epi8(3));
                multiples[field] = _mm256_mullo_epi16(sizes, _mm256_xor_si256(flips, _mm256_set1_epi32(0x0302_0100)));
            }
            let lows = _mm256_set1_epi32(0x0302_0100);
            let highs = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3), _mm256_set1_epi8(1));
            let mut tables = [sizes; 4];
            for byte in 0..4 {
                let start = _mm256_set1_epi8(4 * byte as i8);
                tables[byte] = _mm256_add_epi8(
                    _mm256_shuffle_epi8(multiples[0], _mm256_add_epi8(lows, start)),
                    _mm256_shuffle_epi8(multiples[1], _mm256_add_epi8(highs, start)),
                );
            }
            tables
        }
        fn lift(lifts: __m256i) -> f32 {
            (3 * (_mm256_extract_epi64::<0>(lifts) + _mm256_extract_epi64::<1>(lifts))) as f32
        }
    }
}
