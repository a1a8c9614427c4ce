//! The inner loop: a few queries against a panel of rows, with every sum in a register.
//!
//! Which rows pass cannot be predicted, so nothing here branches on it. A sweep notes the panels
//! in which a query has some row, and a second loop turns those notes into candidates.

#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(not(target_arch = "x86_64"))]
mod portable;
#[cfg(target_arch = "x86_64")]
mod sse2;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::Range;

use super::{
    Aligned, Candidates, CodeScale, Prune, QuantizedBlock, Quantizer, QueryBatch, set_bits,
};
use crate::lanes::{Lanes, prefetch};

/// The most vectors of rows in a panel.
const VECTORS: usize = 4;
/// All queries pass over this many bytes of rows before the next, which then stay in the L1 cache.
const CHUNK_BYTES: usize = 16 << 10;
/// Nor is a chunk more panels than this, so that a sweep's notes are the bits of one word.
const CHUNK_PANELS: usize = 8;

/// More bytes than this, asked for at once, only queue up.
const MOST_AHEAD: usize = 2048;

/// Repeats a block for each query of a group. A loop would move the sums to memory.
macro_rules! for_each_query {
    ($q:ident in $count:ident $body:block) => {
        for_each_query!($q in $count $body 0 1 2 3 4 5)
    };
    ($q:ident in $count:ident $body:block $($place:literal)+) => {$(
        if $place < $count {
            let $q = $place % $count;
            $body
        }
    )+};
}

/// How rows are packed. A panel holds the first group of bytes of each of its rows, then the
/// second, and so on.
#[derive(Clone, Copy)]
pub(super) struct Panel {
    /// A multiple of the lanes, of at most [`VECTORS`] vectors.
    pub rows: usize,
    /// A divisor of 16.
    pub group: usize,
}

/// For each query, its sums with the rows of a panel.
pub(super) type Totals<V, const Q: usize> = [[V; VECTORS]; Q];

/// The integer loops of one instruction level. Queries lie `stride` bytes apart.
pub(super) trait Tile: Lanes {
    /// Queries in a tile: four or six.
    const QUERIES: usize;
    /// The largest size of a query's byte that [`Self::dots`] multiplies exactly.
    const SIGNED_PEAK: f32 = 127.0;
    const DOTS: Panel;
    const DIFFERENCES: Panel;

    /// Each query's bias, plus the products of its signed bytes and a row's unsigned ones.
    fn dots<const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        biases: [i32; Q],
    ) -> Totals<Self, Q>;

    /// The sums of the absolute differences of unsigned bytes.
    fn differences<const Q: usize>(panel: &[u8], queries: &[u8], stride: usize) -> Totals<Self, Q>;

    /// Multiplies as fast as the level can, and gives the number of products.
    fn spin(rounds: usize) -> usize;
}

/// A query as one block sees it.
#[derive(Clone, Copy, Debug)]
pub(super) struct EncodedQuery {
    pub scales: CodeScale<f32>,
    /// What its sums start from.
    pub bias: i32,
}

/// A distance that integer instructions can sum.
pub(super) trait TileKernel: Quantizer {
    fn encode_query<V: Tile>(offsets: &[f32], step: f32, codes: &mut [u8]) -> EncodedQuery;

    /// The integer sums between `Q` queries and a panel.
    fn totals<V: Tile, const Q: usize>(
        panel: &[u8],
        queries: &[u8],
        stride: usize,
        biases: [i32; Q],
    ) -> Totals<V, Q>;

    /// A quick test: a row within `limit` scores at least [`Self::least_score`].
    fn score<V: Lanes>(total: V, query: CodeScale<V>, rows: CodeScale<V>) -> V;

    fn least_score(query: CodeScale<f32>, limit: f32) -> f32;

    /// The lower and upper bounds.
    fn bounds<V: Lanes>(total: V, query: CodeScale<V>, rows: CodeScale<V>) -> (V, V);
}

#[inline(always)]
pub(super) fn scan<V: Tile, T: TileKernel>(
    block: &QuantizedBlock,
    batch: &mut QueryBatch,
    queries: &[u32],
    prune: Prune,
) {
    let QueryBatch { points, lists, offsets, codes, encoded, totals } = batch;
    let stride = block.origin.len();
    codes.resize(codes.len().max(queries.len() * stride), 0);
    encoded.clear();
    for (&query, codes) in queries.iter().zip(codes.chunks_exact_mut(stride)) {
        block.offsets::<V>(&points[query as usize * stride..][..stride], offsets);
        encoded.push(T::encode_query::<V>(offsets, block.step, codes));
    }
    let panel = T::panel::<V>();
    let chunk = panel * (CHUNK_BYTES / block.width / panel).clamp(1, CHUNK_PANELS);
    let bytes = block.row_bytes::<V, T>();
    let fraction =
        (chunk * bytes * V::QUERIES / queries.len().max(1)).min(MOST_AHEAD) / 64 * 64 + 64;
    let room = queries.len().min(V::QUERIES) * chunk;
    if totals.len() < room {
        *totals = Aligned::new(0.0, room);
    }
    for start in (0..block.rows.len()).step_by(chunk) {
        let rows = start..block.rows.len().min(start + chunk);
        // Each group asks for a share of the next chunk, which may be as far away as main memory.
        let next = &block.codes[rows.end * bytes..block.rows.len().min(rows.end + chunk) * bytes];
        let mut slices = next.chunks(fraction);
        let mut at = 0;
        while at < queries.len() {
            prefetch(slices.next().unwrap_or_default());
            let left = queries.len() - at;
            let size = if left >= V::QUERIES { V::QUERIES } else { left.min(2) };
            let group = Group {
                block,
                queries: &queries[at..at + size],
                encoded: &encoded[at..at + size],
                codes: &codes[at * stride..],
            };
            let passed_panels = match size {
                6 => group.scan_chunk::<V, T, 6>(rows.clone(), lists, totals),
                4 => group.scan_chunk::<V, T, 4>(rows.clone(), lists, totals),
                2 => group.scan_chunk::<V, T, 2>(rows.clone(), lists, totals),
                _ => group.scan_chunk::<V, T, 1>(rows.clone(), lists, totals),
            };
            if passed_panels != 0 {
                group.collect::<V, T>(passed_panels, start, totals, lists, prune);
            }
            at += size;
        }
    }
}

/// Queries that pass over a chunk together.
struct Group<'a> {
    block: &'a QuantizedBlock,
    queries: &'a [u32],
    encoded: &'a [EncodedQuery],
    codes: &'a [u8],
}

impl Group<'_> {
    /// Writes the totals of `rows` for the `Q` queries. Bit `8 × panel + query` of the notes is set
    /// where a row may pass.
    #[inline(always)]
    fn scan_chunk<V: Tile, T: TileKernel, const Q: usize>(
        &self,
        rows: Range<usize>,
        lists: &[Candidates],
        totals: &mut [f32],
    ) -> u64 {
        let (queries, encoded) = (&self.queries[..Q], &self.encoded[..Q]);
        let (mut least, mut biases) = ([0.0; Q], [0; Q]);
        for q in 0..Q {
            biases[q] = encoded[q].bias;
            least[q] = T::least_score(encoded[q].scales, lists[queries[q] as usize].limit);
        }
        let (block, panel, bytes) = (self.block, T::panel::<V>(), self.block.row_bytes::<V, T>());
        let mut codes = &block.codes[rows.start * bytes..];
        let scales = block.scales[3 * rows.start..3 * rows.end].chunks_exact(3 * panel);
        let mut passed_panels = 0;
        for (at, (scales, totals)) in scales.zip(totals.chunks_exact_mut(Q * panel)).enumerate() {
            let sums =
                T::totals::<V, Q>(&codes[..panel * bytes], self.codes, block.origin.len(), biases);
            codes = &codes[panel * bytes..];
            let mut passed = 0;
            for_each_query!(q in Q {
                let (query, mut best) = (splat(encoded[q].scales), V::splat(f32::NEG_INFINITY));
                for vector in 0..panel / V::COUNT {
                    let total = sums[q][vector];
                    total.store(&mut totals[q * panel + vector * V::COUNT..]);
                    best = T::score(total, query, load::<V, T>(scales, vector)).max(best);
                }
                passed |= u64::from(V::splat(least[q]).at_most(best) != 0) << q;
            });
            passed_panels |= passed << (8 * at);
        }
        passed_panels
    }

    /// Adds the rows that pass to their lists, from a sweep that began at row `start`.
    #[inline(always)]
    fn collect<V: Tile, T: TileKernel>(
        &self,
        passed_panels: u64,
        start: usize,
        totals: &[f32],
        lists: &mut [Candidates],
        prune: Prune,
    ) {
        let panel = T::panel::<V>();
        for bit in set_bits(passed_panels) {
            let (first, q) = (start + bit / 8 * panel, bit % 8);
            let totals = &totals[(bit / 8 * self.queries.len() + q) * panel..][..panel];
            let (scales, rows) =
                (&self.block.scales[3 * first..][..3 * panel], &self.block.rows[first..][..panel]);
            let (list, query) = (&mut lists[self.queries[q] as usize], self.encoded[q].scales);
            list.reserve(panel);
            let (least, limit) =
                (V::splat(T::least_score(query, list.limit)), V::splat(list.limit));
            let mut vectors = 0;
            for vector in 0..panel / V::COUNT {
                let score = T::score(
                    V::load(&totals[vector * V::COUNT..]),
                    splat(query),
                    load::<V, T>(scales, vector),
                );
                vectors |= u64::from(least.at_most(score) != 0) << vector;
            }
            for vector in set_bits(vectors) {
                let (lows, highs) = T::bounds(
                    V::load(&totals[vector * V::COUNT..]),
                    splat(query),
                    load::<V, T>(scales, vector),
                );
                list.extend(lows.at_most(limit), V::load(&rows[vector * V::COUNT..]), lows, highs);
            }
        }
        for &query in self.queries {
            let list = &mut lists[query as usize];
            if list.len() >= list.crowded {
                prune(query as usize, list);
            }
        }
    }
}

/// One vector's share of a panel's terms.
#[inline(always)]
fn load<V: Tile, T: TileKernel>(scales: &[f32], vector: usize) -> CodeScale<V> {
    let (at, panel) = (vector * V::COUNT, T::panel::<V>());
    CodeScale {
        step: V::load(&scales[at..]),
        size: V::load(&scales[at + panel..]),
        error: V::load(&scales[at + 2 * panel..]),
    }
}

#[inline(always)]
fn splat<V: Lanes>(scales: CodeScale<f32>) -> CodeScale<V> {
    CodeScale {
        step: V::splat(scales.step),
        size: V::splat(scales.size),
        error: V::splat(scales.error),
    }
}
