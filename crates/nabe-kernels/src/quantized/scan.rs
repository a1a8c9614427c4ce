//! A batch of queries against one block, a tile at a time.
//!
//! Which rows pass cannot be predicted, so nothing here branches on it. One loop lists the panels
//! in which a query may have some row, and a second turns those into candidates.

use super::hyperplane::Projections;
use super::tile::{EncodedQuery, Tile, TileKernel};
use super::{Aligned, Candidates, CodeFactors, Prune, QuantizedBlock, QueryBatch, set_bits};
use crate::lanes::{Lanes, prefetch};

/// All queries pass over this many bytes of rows before the next, which then stay in the L1 cache.
const CHUNK_BYTES: usize = 16 << 10;
/// The most panels in a chunk.
pub(super) const CHUNK_PANELS: usize = 32;
/// Limits fall only between chunks, so chunks are this short where some query has no limit yet.
const FIRST_CHUNK_PANELS: usize = 8;
/// More bytes than this, prefetched at once, only queue up.
const MAX_PREFETCH: usize = 2048;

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

/// Scans a block for these `queries`. With their `projections`, it skips the panels that those rule
/// out.
#[inline(always)]
pub(super) fn scan<V: Tile, T: TileKernel>(
    block: &QuantizedBlock,
    batch: &mut QueryBatch,
    queries: &[u32],
    projections: Option<&Projections>,
    prune: Prune,
) {
    let QueryBatch { points, lists, residual, codes, encoded, totals, .. } = batch;
    let stride = block.origin.len();
    let query_bytes = T::query_bytes::<V>(stride);
    codes.resize(codes.len().max(queries.len() * query_bytes), 0);
    encoded.clear();
    let mut most_panels = CHUNK_PANELS;
    for (&query, codes) in queries.iter().zip(codes.chunks_exact_mut(query_bytes)) {
        block.residual::<V>(&points[query as usize * stride..][..stride], residual);
        encoded.push(T::encode_query::<V>(residual, block.step, codes));
        if lists[query as usize].limit == f32::INFINITY {
            most_panels = FIRST_CHUNK_PANELS;
        }
    }
    let (panel, bytes) = (T::panel::<V>(), block.row_bytes::<V, T>());
    let chunk = panel * (CHUNK_BYTES / block.width / panel).clamp(1, most_panels);
    let share =
        (chunk * bytes * V::QUERIES / queries.len().max(1)).min(MAX_PREFETCH) / 64 * 64 + 64;
    let room = queries.len().min(V::QUERIES) * chunk;
    if totals.len() < room {
        *totals = Aligned::new(0.0, room);
    }
    let mut passed = [Passed::default(); CHUNK_PANELS];
    for start in (0..block.rows.len()).step_by(chunk) {
        let end = block.rows.len().min(start + chunk);
        let all_panels = u32::MAX >> (32 - (end - start) / panel);
        // Each group asks for a share of the next chunk, which may be as far away as main memory.
        let mut shares =
            block.codes[end * bytes..block.rows.len().min(end + chunk) * bytes].chunks(share);
        let mut at = 0;
        while at < queries.len() {
            let panels = match projections {
                Some(projections) => all_panels & projections.in_reach::<V>(at, start / panel),
                None => all_panels,
            };
            if panels == 0 {
                // The later queries reach no farther.
                break;
            }
            prefetch(shares.next().unwrap_or_default());
            let size = match queries.len() - at {
                left if left >= V::QUERIES => V::QUERIES,
                4.. => 4,
                left => left.min(2),
            };
            let group = Group {
                block,
                start,
                queries: &queries[at..at + size],
                encoded: &encoded[at..at + size],
                codes: &codes[at * query_bytes..],
            };
            let count = match size {
                6 => group.scan_chunk::<V, T, 6>(panels, lists, totals, &mut passed),
                4 => group.scan_chunk::<V, T, 4>(panels, lists, totals, &mut passed),
                2 => group.scan_chunk::<V, T, 2>(panels, lists, totals, &mut passed),
                _ => group.scan_chunk::<V, T, 1>(panels, lists, totals, &mut passed),
            };
            if count > 0 {
                group.collect::<V, T>(&passed[..count], totals, lists, prune);
            }
            at += size;
        }
    }
}

/// A panel of a chunk, with a bit for each query of the group that may have a row in it.
#[derive(Clone, Copy, Default)]
struct Passed {
    panel: u8,
    queries: u8,
}

/// Queries that pass over a chunk together.
struct Group<'a> {
    block: &'a QuantizedBlock,
    /// The chunk's first row.
    start: usize,
    queries: &'a [u32],
    encoded: &'a [EncodedQuery],
    codes: &'a [u8],
}

impl Group<'_> {
    /// Scores the `panels` for the `Q` queries. Lists and counts those that pass, with their
    /// totals.
    #[inline(always)]
    fn scan_chunk<V: Tile, T: TileKernel, const Q: usize>(
        &self,
        panels: u32,
        lists: &[Candidates],
        totals: &mut [f32],
        passed: &mut [Passed; CHUNK_PANELS],
    ) -> usize {
        let (queries, encoded) = (&self.queries[..Q], &self.encoded[..Q]);
        let (mut least, mut biases) = ([0.0; Q], [0; Q]);
        for q in 0..Q {
            biases[q] = encoded[q].bias;
            least[q] = T::min_score(encoded[q].factors, lists[queries[q] as usize].limit);
        }
        let (block, panel, bytes) = (self.block, T::panel::<V>(), self.block.row_bytes::<V, T>());
        let (codes, factors) = (&block.codes[..], &block.factors[..]);
        let (stride, mut count) = (T::query_bytes::<V>(block.origin.len()), 0);
        for at in set_bits(panels.into()) {
            let first = self.start + at * panel;
            let rows = &codes[first * bytes..][..panel * bytes];
            let sums = T::totals::<V, Q>(rows, self.codes, stride, biases);
            let factors = &factors[3 * first..][..3 * panel];
            let totals = &mut totals[count * Q * panel..][..Q * panel];
            let mut queries = 0;
            for_each_query!(q in Q {
                let (query, mut best) = (splat(encoded[q].factors), V::splat(f32::NEG_INFINITY));
                for vector in 0..panel / V::COUNT {
                    let total = sums[q][vector];
                    total.store(&mut totals[q * panel + vector * V::COUNT..]);
                    best = T::score(total, query, load::<V, T>(factors, vector)).max(best);
                }
                queries |= u8::from(V::splat(least[q]).at_most(best) != 0) << q;
            });
            passed[count % CHUNK_PANELS] = Passed { panel: at as u8, queries };
            count += usize::from(queries != 0);
        }
        count
    }

    /// Adds the rows that are within the limits to their lists.
    #[inline(always)]
    fn collect<V: Tile, T: TileKernel>(
        &self,
        passed: &[Passed],
        totals: &[f32],
        lists: &mut [Candidates],
        prune: Prune,
    ) {
        let panel = T::panel::<V>();
        // Eight panels make one word, so that the loop over its bits has one exit to mispredict.
        for (eighth, passed) in passed.chunks(8).enumerate() {
            let word = passed.iter().rfold(0, |word, it| word << 8 | u64::from(it.queries));
            for bit in set_bits(word) {
                let (first, q) = (self.start + usize::from(passed[bit / 8].panel) * panel, bit % 8);
                let slot = (8 * eighth + bit / 8) * self.queries.len() + q;
                let list = &mut lists[self.queries[q] as usize];
                self.collect_panel::<V, T>(first, q, &totals[slot * panel..][..panel], list);
            }
        }
        for &query in self.queries {
            let list = &mut lists[query as usize];
            if list.len() >= list.crowded {
                prune(query as usize, list);
            }
        }
    }

    #[inline(always)]
    fn collect_panel<V: Tile, T: TileKernel>(
        &self,
        first: usize,
        q: usize,
        totals: &[f32],
        list: &mut Candidates,
    ) {
        let (panel, query) = (T::panel::<V>(), self.encoded[q].factors);
        let factors = &self.block.factors[3 * first..][..3 * panel];
        let rows = &self.block.rows[first..][..panel];
        list.reserve(panel);
        let (least, limit) = (V::splat(T::min_score(query, list.limit)), V::splat(list.limit));
        // Two vectors cost less to bound than a mispredicted choice between them.
        let mut vectors = (1 << (panel / V::COUNT)) - 1;
        if panel > 2 * V::COUNT {
            vectors = 0;
            for vector in 0..panel / V::COUNT {
                let total = V::load(&totals[vector * V::COUNT..]);
                let score = T::score(total, splat(query), load::<V, T>(factors, vector));
                vectors |= u64::from(least.at_most(score) != 0) << vector;
            }
        }
        for vector in set_bits(vectors) {
            let total = V::load(&totals[vector * V::COUNT..]);
            let (lower, upper) = T::bounds(total, splat(query), load::<V, T>(factors, vector));
            list.extend(lower.at_most(limit), V::load(&rows[vector * V::COUNT..]), lower, upper);
        }
    }
}

/// One vector's share of a panel's factors.
#[inline(always)]
pub(super) fn load<V: Tile, T: TileKernel>(factors: &[f32], vector: usize) -> CodeFactors<V> {
    let (at, panel) = (vector * V::COUNT, T::panel::<V>());
    CodeFactors {
        step: V::load(&factors[at..]),
        term: V::load(&factors[at + panel..]),
        error: V::load(&factors[at + 2 * panel..]),
    }
}

#[inline(always)]
pub(super) fn splat<V: Lanes>(factors: CodeFactors<f32>) -> CodeFactors<V> {
    CodeFactors {
        step: V::splat(factors.step),
        term: V::splat(factors.term),
        error: V::splat(factors.error),
    }
}
