//! The inner loop: six queries against a panel of rows, with every sum in a register.

use std::ops::Range;

use super::{Batch, Candidates, Cell, PADDED_ROWS, Rounding, Terms, Thin};
use crate::lanes::Lanes;

const QUERIES: usize = 6;
/// The largest [`Lanes::TILE`].
const VECTORS: usize = 4;
/// All queries pass over this many bytes of rows before the next, which then stay in the L1 cache.
const CHUNK_BYTES: usize = 16 << 10;
/// Lists are thinned between chunks, so a chunk is also no longer than this.
const CHUNK_ROWS: usize = 512;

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

    /// Which lower bounds are within `limit`, in as few instructions as can be.
    fn within<V: Lanes>(total: V, query: Terms<V>, rows: Terms<V>, limit: V) -> u32;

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
    let Batch { points, lists, offsets, codes, probes } = batch;
    let stride = cell.origin.len();
    codes.resize(codes.len().max(queries.len() * stride), 0);
    probes.clear();
    for (&query, codes) in queries.iter().zip(codes.chunks_exact_mut(stride)) {
        cell.offsets(&points[query as usize * stride..][..stride], offsets);
        probes.push(T::round_query::<V>(offsets, cell.step, codes));
    }
    let chunk = (CHUNK_BYTES / cell.width).clamp(1, CHUNK_ROWS).next_multiple_of(PADDED_ROWS);
    for start in (0..cell.rows.len()).step_by(chunk) {
        let rows = start..cell.rows.len().min(start + chunk);
        let mut at = 0;
        while at < queries.len() {
            let group = Group {
                queries: &queries[at..],
                probes: &probes[at..],
                codes: &codes[at * stride..],
            };
            at += match queries.len() - at {
                QUERIES.. => group.sweep::<V, T, QUERIES>(cell, rows.clone(), lists, thin),
                2.. => group.sweep::<V, T, 2>(cell, rows.clone(), lists, thin),
                _ => group.sweep::<V, T, 1>(cell, rows.clone(), lists, thin),
            };
        }
    }
}

/// The queries that have yet to pass over a chunk.
struct Group<'a> {
    queries: &'a [u32],
    probes: &'a [Probe],
    codes: &'a [u8],
}

impl Group<'_> {
    /// Screens `rows` for the first `Q` queries, and returns `Q`.
    #[inline(always)]
    fn sweep<V: Lanes, T: Tiled, const Q: usize>(
        &self,
        cell: &Cell,
        rows: Range<usize>,
        lists: &mut [Candidates],
        thin: Thin,
    ) -> usize {
        let (queries, probes) = (&self.queries[..Q], &self.probes[..Q]);
        let limits: [f32; Q] = std::array::from_fn(|q| lists[queries[q] as usize].limit);
        let (panel, vectors) = (T::panel::<V>(), T::panel::<V>() / V::COUNT);
        for first in rows.step_by(panel) {
            let sums = self.sums::<V, T, Q>(cell, first);
            let mut terms = [splat(Terms::default()); VECTORS];
            for vector in 0..vectors {
                terms[vector] = load(cell, first + vector * V::COUNT);
            }
            let mut totals = [[V::splat(0.0); VECTORS]; Q];
            let mut found = 0_u32;
            for q in 0..Q {
                let (query, limit) = (splat(probes[q].terms), V::splat(limits[q]));
                for vector in 0..vectors {
                    totals[q][vector] = T::total::<V>(&sums[q], vector);
                    let mask = T::within(totals[q][vector], query, terms[vector], limit);
                    found |= u32::from(mask != 0) << (q * VECTORS + vector);
                }
            }
            while found != 0 {
                let bit = found.trailing_zeros() as usize;
                found &= found - 1;
                let (q, vector) = (bit / VECTORS, bit % VECTORS);
                let (list, row) = (&mut lists[queries[q] as usize], first + vector * V::COUNT);
                let (lows, highs) =
                    T::bounds(totals[q][vector], splat(probes[q].terms), load(cell, row));
                list.reserve(V::COUNT);
                list.extend(
                    lows.at_most(V::splat(limits[q])),
                    V::load(&cell.rows[row..]),
                    lows,
                    highs,
                );
            }
        }
        for &query in queries {
            let list = &mut lists[query as usize];
            if list.len() >= list.crowded {
                thin(query as usize, list);
            }
        }
        Q
    }

    /// The integer sums between `Q` queries and the panel that starts at row `first`.
    #[inline(always)]
    fn sums<V: Lanes, T: Tiled, const Q: usize>(
        &self,
        cell: &Cell,
        first: usize,
    ) -> [[V::Bits; VECTORS]; Q] {
        let (bytes, stride) = (cell.row_bytes::<T>(), cell.origin.len());
        let panel = &cell.codes[cell.start + first * bytes..][..T::panel::<V>() * bytes];
        assert!(bytes <= stride && Q * stride <= self.codes.len());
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
}

#[inline(always)]
fn splat<V: Lanes>(terms: Terms<f32>) -> Terms<V> {
    Terms { step: V::splat(terms.step), size: V::splat(terms.size), error: V::splat(terms.error) }
}

#[inline(always)]
fn load<V: Lanes>(cell: &Cell, row: usize) -> Terms<V> {
    let Terms { step, size, error } = &cell.terms;
    Terms {
        step: V::load(&step[row..]),
        size: V::load(&size[row..]),
        error: V::load(&error[row..]),
    }
}
