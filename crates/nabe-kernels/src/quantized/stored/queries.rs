//! Queries that scan panels of 8-bit codes.

use super::{FACTORS, PANEL, Panels, Rounded, Rounding};
use crate::Isa;
use crate::groups::set_bits;
use crate::lanes::{Lanes, WIDEST, dispatch, prefetch};
use crate::quantized::segments::{self, MAX_CODE, SEGMENT};
use crate::quantized::tile::{Panel, Tile};
use crate::quantized::{Aligned, MAX_WIDTH};

/// The largest code of a query that every level can multiply.
const MAX_QUERY_CODE: f32 = 63.0;
/// All queries pass over this many bytes of rows before the next, which then stay in the L1 cache.
const CHUNK_BYTES: usize = 16 << 10;
/// Up to this many queries read the rows as they lie. Repacking costs as much as three such passes.
const MAX_UNPACKED_QUERIES: usize = 2;

/// Queries, rounded about the origin of the rows that they will meet.
///
/// A row's score is |x|² − 2 q̂·x̂, or under an inner product −q̂·x̂.
#[derive(Debug)]
pub struct CodedQueries {
    isa: Isa,
    is_inner_product: bool,
    residual: Vec<f32>,
    codes: Vec<u8>,
    /// The factor for each query's products, and the initial value of its sums.
    factors: Vec<(f32, i32)>,
    repacked: Aligned<u8>,
}

/// Takes a query's position, a row and its score. Gives the query's new limit.
pub type Found<'a> = &'a mut dyn FnMut(usize, usize, f32) -> f32;

enum Output<'a> {
    All(&'a mut [f32]),
    Within(&'a mut [f32], Found<'a>),
}

impl CodedQueries {
    /// Creates an empty set of queries. Each will be `stride` long.
    pub fn new(isa: Isa, stride: usize, is_inner_product: bool) -> Self {
        assert!((1..=MAX_WIDTH).contains(&stride) && stride.is_multiple_of(WIDEST));
        let (codes, factors, repacked) = Default::default();
        Self { isa, is_inner_product, residual: vec![0.0; stride], codes, factors, repacked }
    }

    /// Removes all the queries.
    pub fn clear(&mut self) {
        self.factors.clear();
    }

    /// Adds `point` less `origin`. Meanwhile `upcoming` is brought into the cache.
    pub fn push(&mut self, point: &[f32], origin: &[f32], upcoming: &[f32]) -> Rounded {
        let (stride, bytes) = (self.residual.len(), self.query_bytes());
        assert!(point.len() == stride && origin.len() == stride);
        prefetch(upcoming);
        let start = self.factors.len() * bytes;
        self.codes.resize(self.codes.len().max(start + bytes), 0);
        let (codes, biases) = self.codes[start..start + bytes].split_at_mut(stride);
        let (rounded, sum) = dispatch!(self.isa, V => {
            let mut rounding = Rounding::new::<V>(point, origin, &mut self.residual, MAX_QUERY_CODE);
            let mut sum = 0.0;
            if V::USES_SEGMENTS {
                let pieces = self.residual.chunks(SEGMENT).zip(codes.chunks_mut(SEGMENT));
                for ((values, codes), bias) in pieces.zip(biases.as_chunks_mut().0.iter_mut().rev()) {
                    *bias = segments::biases(rounding.write::<V>(values, 0.0, codes));
                }
            } else {
                sum = rounding.write::<V>(&self.residual, 0.0, codes).sum();
            }
            (rounding.finish(), sum)
        });
        let factor = rounded.step * if self.is_inner_product { 1.0 } else { 2.0 };
        self.factors.push((factor, (sum as i32).wrapping_mul(-128)));
        rounded
    }

    fn query_bytes(&self) -> usize {
        self.residual.len() + segments::bias_bytes(self.residual.len())
    }

    /// Sets `scores` to each query's score for every row, padding included.
    pub fn scores(&mut self, rows: Panels, scores: &mut [f32]) {
        self.run(rows, Output::All(scores));
    }

    /// Calls `found` for each row whose score is at most the query's limit.
    pub fn scan<'a>(&mut self, rows: Panels, limits: &'a mut [f32], found: Found<'a>) {
        self.run(rows, Output::Within(limits, found));
    }

    fn run(&mut self, rows: Panels, mut output: Output) {
        let stride = self.residual.len();
        assert!(rows.rows().is_multiple_of(PANEL) && rows.codes.len() == rows.rows() * stride);
        if self.factors.len() <= MAX_UNPACKED_QUERIES {
            return (0..self.factors.len()).for_each(|at| match &mut output {
                Output::All(all) => self.score_alone(at, rows, &mut all[at * rows.rows()..]),
                Output::Within(limits, found) => {
                    let mut scores = vec![0.0; rows.rows()];
                    self.score_alone(at, rows, &mut scores);
                    self.report_alone(at, &scores, &mut limits[at], *found);
                }
            });
        }
        dispatch!(self.isa, V => {
            let unit = V::DOTS.rows.max(PANEL);
            let chunk = unit * (CHUNK_BYTES / stride / unit).min(rows.rows().div_ceil(unit)).max(1);
            let mut repacked = std::mem::take(&mut self.repacked);
            if repacked.len() < chunk * stride {
                repacked = Aligned::new(0, chunk * stride);
            }
            for first in (0..rows.rows()).step_by(chunk) {
                let end = rows.rows().min(first + chunk);
                repack::<V>(&rows.codes[first * stride..end * stride], stride, &mut repacked);
                let codes = &repacked[..(end - first).next_multiple_of(unit) * stride];
                self.scan_chunk::<V>(rows, first..end, codes, &mut output);
            }
            self.repacked = repacked;
        });
    }

    /// Scores one query against the rows where they lie.
    fn score_alone(&self, at: usize, rows: Panels, scores: &mut [f32]) {
        let stride = self.residual.len();
        let (codes, mut query) = (&self.codes[at * self.query_bytes()..][..stride], Vec::new());
        query.resize(stride.div_ceil(64), [0; 64]);
        query.as_flattened_mut()[..stride].copy_from_slice(codes);
        let bias =
            -(MAX_CODE as i32) * codes.iter().map(|&code| i32::from(code as i8)).sum::<i32>();
        let (factor, weight) = (self.factors[at].0, f32::from(!self.is_inner_product));
        let panels =
            rows.factors.chunks_exact(FACTORS * PANEL).zip(scores.as_chunks_mut::<PANEL>().0);
        dispatch!(self.isa, V => for (panel, (own, scores)) in panels.enumerate() {
            let mut dots = [[0; 4]; PANEL / 4];
            for (n, dots) in dots.iter_mut().enumerate() {
                let four = &rows.codes[(panel * PANEL + 4 * n) * stride..];
                *dots = V::consecutive_dots(four, stride, &query);
            }
            for (lane, dot) in dots.as_flattened().iter().enumerate() {
                scores[lane] = own[PANEL + lane] * weight - (dot + bias) as f32 * own[lane] * factor;
            }
        });
    }

    /// Reports one query's rows. The best of each lane go first, so that the limit falls at once.
    fn report_alone(&self, at: usize, scores: &[f32], limit: &mut f32, found: Found) {
        let (panels, mut least) = (scores.as_chunks::<PANEL>().0, [f32::INFINITY; PANEL]);
        dispatch!(self.isa, V => {
            for scores in panels {
                for lane in (0..PANEL).step_by(V::COUNT) {
                    V::load(&scores[lane..]).min(V::load(&least[lane..])).store(&mut least[lane..]);
                }
            }
            for flip in [0, u32::MAX] {
                for (panel, scores) in panels.iter().enumerate() {
                    let mut mask = 0;
                    for lane in (0..PANEL).step_by(V::COUNT) {
                        let scores = V::load(&scores[lane..]);
                        let is_due = scores.at_most(V::load(&least[lane..])) ^ flip;
                        mask |= (is_due & scores.at_most(V::splat(*limit))) << lane;
                    }
                    if mask != 0 {
                        report([at, panel * PANEL], &[mask], &[*scores], std::slice::from_mut(limit), found);
                    }
                }
            }
        });
    }

    #[inline(always)]
    fn scan_chunk<V: Tile>(
        &self,
        rows: Panels,
        span: std::ops::Range<usize>,
        codes: &[u8],
        output: &mut Output,
    ) {
        let (count, next) = (self.factors.len(), &rows.codes[span.end * self.residual.len()..]);
        // Each group of queries asks for a share of the next chunk.
        let share = (codes.len() * V::QUERIES / count.max(1)).min(4096) / 64 * 64 + 64;
        let (mut shares, mut at) = (next[..next.len().min(codes.len())].chunks(share), 0);
        while at < count {
            prefetch(shares.next().unwrap_or_default());
            at += match count - at {
                6.. if V::QUERIES == 6 => self.tiles::<V, 6>(at, rows, span.start, codes, output),
                4.. => self.tiles::<V, 4>(at, rows, span.start, codes, output),
                2.. => self.tiles::<V, 2>(at, rows, span.start, codes, output),
                _ => self.tiles::<V, 1>(at, rows, span.start, codes, output),
            };
        }
    }

    /// Scores `Q` queries from `at` on against a chunk that starts at row `first`. Gives `Q`.
    #[inline(always)]
    fn tiles<V: Tile, const Q: usize>(
        &self,
        at: usize,
        rows: Panels,
        first: usize,
        codes: &[u8],
        output: &mut Output,
    ) -> usize {
        let (bytes, factors, panel) = (self.query_bytes(), &self.factors[at..][..Q], V::DOTS.rows);
        let (mut biases, weight) = ([0; Q], V::splat(f32::from(!self.is_inner_product)));
        for q in 0..Q {
            biases[q] = factors[q].1;
        }
        for (number, codes) in codes.chunks_exact(panel * self.residual.len()).enumerate() {
            let dots = V::segment_dots::<Q>(codes, &self.codes[at * bytes..], bytes, biases);
            for vector in 0..panel / V::COUNT {
                let row = first + number * panel + vector * V::COUNT;
                let start = row / PANEL * FACTORS * PANEL + row % PANEL;
                let Some(own) = rows.factors.get(start..start + PANEL + V::COUNT) else { break };
                let (steps, terms) = (V::load(own), V::load(&own[PANEL..]) * weight);
                let mut scores = [terms; Q];
                for q in 0..Q {
                    scores[q] = terms - dots[q][vector] * steps * V::splat(factors[q].0);
                }
                match output {
                    Output::All(all) => {
                        for q in 0..Q {
                            scores[q].store(&mut all[(at + q) * rows.rows() + row..]);
                        }
                    }
                    Output::Within(limits, found) => {
                        let (limits, mut masks, mut any) = (&mut limits[at..][..Q], [0; Q], 0);
                        for q in 0..Q {
                            masks[q] = scores[q].at_most(V::splat(limits[q]));
                            any |= masks[q];
                        }
                        if any != 0 {
                            let mut lanes = [[0.0; WIDEST]; Q];
                            for q in 0..Q {
                                scores[q].store(&mut lanes[q]);
                            }
                            report([at, row], &masks, &lanes, limits, *found);
                        }
                    }
                }
            }
        }
        Q
    }
}

#[inline(never)]
fn report(
    [query, row]: [usize; 2],
    masks: &[u32],
    scores: &[[f32; WIDEST]],
    limits: &mut [f32],
    found: Found,
) {
    for (q, (&mask, limit)) in masks.iter().zip(limits).enumerate() {
        for lane in set_bits(mask.into()) {
            if scores[q][lane] <= *limit {
                *limit = found(query + q, row + lane, scores[q][lane]);
            }
        }
    }
}

/// Repacks stored rows into the level's own panels, with its own zero point.
#[inline(always)]
fn repack<V: Tile>(stored: &[u8], stride: usize, repacked: &mut [u8]) {
    let Panel { rows, group } = V::DOTS;
    let shift = if V::USES_SEGMENTS { 0 } else { 128 - MAX_CODE as u8 };
    for (row, four) in (0..).step_by(4).zip(stored.chunks_exact(4 * stride)) {
        let to = &mut repacked[row / rows * rows * stride + row % rows * group..];
        for column in (0..stride / 16).map(|block| 16 * block) {
            let mut block = [[0; 16]; 4];
            for n in 0..4 {
                block[n].copy_from_slice(&four[n * stride + column..][..16]);
                block[n].iter_mut().for_each(|code| *code = code.wrapping_add(shift));
            }
            let mut lines = [[0; 16]; 4];
            if group == 4 {
                lines = transpose_words(block);
            } else {
                for (n, at) in (0..4).flat_map(|n| (0..16 / group).map(move |at| (n, at * group))) {
                    lines.as_flattened_mut()[4 * at + n * group..][..group]
                        .copy_from_slice(&block[n][at..][..group]);
                }
            }
            for (at, line) in lines.as_flattened().chunks_exact(4 * group).enumerate() {
                to[column * rows + at * rows * group..][..4 * group].copy_from_slice(line);
            }
        }
    }
}

#[inline(always)]
fn transpose_words(block: [[u8; 16]; 4]) -> [[u8; 16]; 4] {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE2, and any sixteen bytes are a vector.
    unsafe {
        use std::arch::x86_64::*;
        let [a, b, c, d]: [__m128i; 4] = std::mem::transmute(block);
        let lows = [_mm_unpacklo_epi32(a, b), _mm_unpacklo_epi32(c, d)];
        let highs = [_mm_unpackhi_epi32(a, b), _mm_unpackhi_epi32(c, d)];
        std::mem::transmute([
            _mm_unpacklo_epi64(lows[0], lows[1]),
            _mm_unpackhi_epi64(lows[0], lows[1]),
            _mm_unpacklo_epi64(highs[0], highs[1]),
            _mm_unpackhi_epi64(highs[0], highs[1]),
        ])
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        let words: [[u32; 4]; 4] = bytemuck::cast(block);
        bytemuck::cast([0, 1, 2, 3].map(|column| words.map(|row| row[column])))
    }
}
