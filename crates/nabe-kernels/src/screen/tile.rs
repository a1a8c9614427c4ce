//! The inner loop: a few queries against a panel of rows, with every sum in a register.
//!
//! Which rows pass cannot be predicted, so nothing here branches on it. A sweep notes the panels
//! in which a query has some row, and a second loop turns those notes into candidates.

use std::ops::Range;

use super::{Aligned, Batch, Candidates, Cell, Rounding, Terms, Thin, set_bits};
use crate::lanes::{Lanes, prefetch};

/// The largest [`Lanes::TILE`].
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

/// A query as one cell sees it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Probe {
    pub terms: Terms<f32>,
    /// What its sums start from.
    pub bias: i32,
}

/// A distance that integer instructions can sum.
pub(super) trait Tiled: Rounding {
    fn round_query<V: Lanes>(offsets: &[f32], step: f32, codes: &mut [u8]) -> Probe;

    /// Repeats a group of a query's bytes across a vector.
    fn spread<V: Lanes>(group: &[u8]) -> V::Bits;

    fn accumulate<V: Lanes>(sums: V::Bits, rows: V::Bits, query: V::Bits) -> V::Bits;

    /// The sums of a panel's `vector`-th set of rows.
    fn total<V: Lanes>(sums: &[V::Bits], vector: usize) -> V;

    /// A quick test: a row within `limit` scores at least [`Self::least_score`].
    fn score<V: Lanes>(total: V, query: Terms<V>, rows: Terms<V>) -> V;

    fn least_score(query: Terms<f32>, limit: f32) -> f32;

    /// The lower and upper bounds.
    fn bounds<V: Lanes>(total: V, query: Terms<V>, rows: Terms<V>) -> (V, V);
}

#[inline(always)]
pub(super) fn screen<V: Lanes, T: Tiled>(
    cell: &Cell,
    batch: &mut Batch,
    queries: &[u32],
    thin: Thin,
) {
    let Batch { points, lists, offsets, codes, probes, totals } = batch;
    let stride = cell.origin.len();
    codes.resize(codes.len().max(queries.len() * stride), 0);
    probes.clear();
    for (&query, codes) in queries.iter().zip(codes.chunks_exact_mut(stride)) {
        cell.offsets::<V>(&points[query as usize * stride..][..stride], offsets);
        probes.push(T::round_query::<V>(offsets, cell.step, codes));
    }
    let panel = T::panel::<V>();
    let chunk = panel * (CHUNK_BYTES / cell.width / panel).clamp(1, CHUNK_PANELS);
    let bytes = cell.row_bytes::<T>();
    let share = (chunk * bytes * V::QUERIES / queries.len().max(1)).min(MOST_AHEAD) / 64 * 64 + 64;
    let room = queries.len().min(V::QUERIES) * chunk;
    if totals.len() < room {
        *totals = Aligned::new(0.0, room);
    }
    for start in (0..cell.rows.len()).step_by(chunk) {
        let rows = start..cell.rows.len().min(start + chunk);
        // Each group asks for a share of the next chunk, which may be as far away as main memory.
        let next = &cell.codes[rows.end * bytes..cell.rows.len().min(rows.end + chunk) * bytes];
        let mut shares = next.chunks(share);
        let mut at = 0;
        while at < queries.len() {
            prefetch(shares.next().unwrap_or_default());
            let left = queries.len() - at;
            let size = if left >= V::QUERIES { V::QUERIES } else { left.min(2) };
            let group = Group {
                cell,
                queries: &queries[at..at + size],
                probes: &probes[at..at + size],
                codes: &codes[at * stride..],
            };
            let notes = match size {
                6 => group.sweep::<V, T, 6>(rows.clone(), lists, totals),
                4 => group.sweep::<V, T, 4>(rows.clone(), lists, totals),
                2 => group.sweep::<V, T, 2>(rows.clone(), lists, totals),
                _ => group.sweep::<V, T, 1>(rows.clone(), lists, totals),
            };
            if notes != 0 {
                group.collect::<V, T>(notes, start, totals, lists, thin);
            }
            at += size;
        }
    }
}

/// Queries that pass over a chunk together.
struct Group<'a> {
    cell: &'a Cell,
    queries: &'a [u32],
    probes: &'a [Probe],
    codes: &'a [u8],
}

impl Group<'_> {
    /// Writes the totals of `rows` for the `Q` queries. Bit `8 × panel + query` of the notes is set
    /// where a row may pass.
    #[inline(always)]
    fn sweep<V: Lanes, T: Tiled, const Q: usize>(
        &self,
        rows: Range<usize>,
        lists: &[Candidates],
        totals: &mut [f32],
    ) -> u64 {
        let (queries, probes) = (&self.queries[..Q], &self.probes[..Q]);
        let mut least = [0.0; Q];
        for q in 0..Q {
            least[q] = T::least_score(probes[q].terms, lists[queries[q] as usize].limit);
        }
        let (cell, panel, bytes) = (self.cell, T::panel::<V>(), self.cell.row_bytes::<T>());
        let mut codes = &cell.codes[rows.start * bytes..];
        let terms = cell.terms[3 * rows.start..3 * rows.end].chunks_exact(3 * panel);
        let mut notes = 0;
        for (at, (terms, totals)) in terms.zip(totals.chunks_exact_mut(Q * panel)).enumerate() {
            let sums = self.sums::<V, T, Q>(&codes[..panel * bytes]);
            codes = &codes[panel * bytes..];
            let mut passed = 0;
            for_each_query!(q in Q {
                let (query, mut best) = (splat(probes[q].terms), V::splat(f32::NEG_INFINITY));
                for vector in 0..panel / V::COUNT {
                    let total = T::total::<V>(&sums[q], vector);
                    total.store(&mut totals[q * panel + vector * V::COUNT..]);
                    best = T::score(total, query, load::<V, T>(terms, vector)).max(best);
                }
                passed |= u64::from(V::splat(least[q]).at_most(best) != 0) << q;
            });
            notes |= passed << (8 * at);
        }
        notes
    }

    /// The integer sums between `Q` queries and a panel.
    #[inline(always)]
    fn sums<V: Lanes, T: Tiled, const Q: usize>(&self, panel: &[u8]) -> [[V::Bits; VECTORS]; Q] {
        let (bytes, stride) = (panel.len() / T::panel::<V>(), self.cell.origin.len());
        assert!(T::GROUP <= bytes && bytes <= stride && Q * stride <= self.codes.len());
        let mut sums = [[V::splat_32(0); VECTORS]; Q];
        for q in 0..Q {
            sums[q] = [V::splat_32(self.probes[q].bias); VECTORS];
        }
        for (group, line) in panel.chunks_exact(T::panel::<V>() * T::GROUP).enumerate() {
            let mut rows = [V::splat_32(0); VECTORS];
            for vector in 0..V::TILE {
                rows[vector] = V::load_bytes(&line[vector * V::COUNT * 4..]);
            }
            for q in 0..Q {
                let at = q * stride + group * T::GROUP;
                // SAFETY: a panel has `bytes / GROUP` lines, so the assertion covers this range.
                let query = T::spread::<V>(unsafe { self.codes.get_unchecked(at..at + T::GROUP) });
                for vector in 0..V::TILE {
                    sums[q][vector] = T::accumulate::<V>(sums[q][vector], rows[vector], query);
                }
            }
        }
        sums
    }

    /// Adds the rows that pass to their lists, from a sweep that began at row `start`.
    #[inline(always)]
    fn collect<V: Lanes, T: Tiled>(
        &self,
        notes: u64,
        start: usize,
        totals: &[f32],
        lists: &mut [Candidates],
        thin: Thin,
    ) {
        let panel = T::panel::<V>();
        for note in set_bits(notes) {
            let (first, q) = (start + note / 8 * panel, note % 8);
            let totals = &totals[(note / 8 * self.queries.len() + q) * panel..][..panel];
            let (terms, rows) =
                (&self.cell.terms[3 * first..][..3 * panel], &self.cell.rows[first..][..panel]);
            let (list, query) = (&mut lists[self.queries[q] as usize], self.probes[q].terms);
            list.reserve(panel);
            let (least, limit) =
                (V::splat(T::least_score(query, list.limit)), V::splat(list.limit));
            let mut vectors = 0;
            for vector in 0..panel / V::COUNT {
                let score = T::score(
                    V::load(&totals[vector * V::COUNT..]),
                    splat(query),
                    load::<V, T>(terms, vector),
                );
                vectors |= u64::from(least.at_most(score) != 0) << vector;
            }
            for vector in set_bits(vectors) {
                let (lows, highs) = T::bounds(
                    V::load(&totals[vector * V::COUNT..]),
                    splat(query),
                    load::<V, T>(terms, vector),
                );
                list.extend(lows.at_most(limit), V::load(&rows[vector * V::COUNT..]), lows, highs);
            }
        }
        for &query in self.queries {
            let list = &mut lists[query as usize];
            if list.len() >= list.crowded {
                thin(query as usize, list);
            }
        }
    }
}

/// One vector's share of a panel's terms.
#[inline(always)]
fn load<V: Lanes, T: Tiled>(terms: &[f32], vector: usize) -> Terms<V> {
    let (at, panel) = (vector * V::COUNT, T::panel::<V>());
    Terms {
        step: V::load(&terms[at..]),
        size: V::load(&terms[at + panel..]),
        error: V::load(&terms[at + 2 * panel..]),
    }
}

#[inline(always)]
fn splat<V: Lanes>(terms: Terms<f32>) -> Terms<V> {
    Terms { step: V::splat(terms.step), size: V::splat(terms.size), error: V::splat(terms.error) }
}
