//! Euclidean distance in up to four columns. The symbols are those of [`super`].
//!
//! With so few columns, `f32` coordinates take no more room than codes with their factors. So a
//! block keeps the residuals from its origin, a query needs no encoding, and the bounds are far
//! tighter.
//!
//! Invariant: the true distance lies between the bounds. Squared differences are summed directly
//! and nothing cancels, so two margins suffice.
//!
//! - The factor 1 ± 32u is over twice the relative error of the sum, its root, and the share u d of
//!   narrowing.
//! - The term 4u ‖q‖₁, where q is the residual, covers the rest of narrowing, which moves the two
//!   points by u (2 ‖q‖ + d).

use super::candidates::{MINIMA, bisect, lane_minima};
use super::{Aligned, Candidates, PADDED_ROWS, Prune, QuantizedBlock, QueryBatch, set_bits};
use crate::lanes::{Lanes, WIDEST, dispatch};

pub(super) const MAX_WIDTH: usize = 4;
/// The number of rows that are scanned between changes of a limit. Each vector of them has a bit in
/// one word.
const CHUNK: usize = 4 * PADDED_ROWS;
/// A margin of over twice the relative error of the sum, its root and the narrowing.
const MARGIN: f32 = 16.0 * f32::EPSILON;

/// Stores the residuals by column, [`WIDEST`] rows at a time. The padding's NaN fails every test.
pub(super) fn pack(block: &mut QuantizedBlock, rows: usize, point: &dyn Fn(usize, &mut [f64])) {
    let (width, mut values) = (block.width, [0.0; WIDEST]);
    block.factors = Aligned::new(f32::NAN, width * block.rows.len());
    for row in 0..rows {
        point(row, &mut values);
        let home = &mut block.factors[row / WIDEST * WIDEST * width + row % WIDEST..];
        for column in 0..width {
            home[column * WIDEST] = (values[column] - block.origin[column]) as f32;
        }
    }
}

pub(super) fn scan(block: &QuantizedBlock, batch: &mut QueryBatch, queries: &[u32], prune: Prune) {
    dispatch!(block.isa, V => match block.width {
        1 => scan_width::<V, 1>(block, batch, queries, prune),
        2 => scan_width::<V, 2>(block, batch, queries, prune),
        3 => scan_width::<V, 3>(block, batch, queries, prune),
        _ => scan_width::<V, MAX_WIDTH>(block, batch, queries, prune),
    });
}

#[inline(always)]
fn scan_width<V: Lanes, const WIDTH: usize>(
    block: &QuantizedBlock,
    batch: &mut QueryBatch,
    queries: &[u32],
    prune: Prune,
) {
    let columns = block.factors.as_chunks::<WIDEST>().0.as_chunks::<WIDTH>().0;
    let mut room = [0.0; CHUNK];
    for (rows, columns) in block.rows.chunks(CHUNK).zip(columns.chunks(CHUNK / WIDEST)) {
        let squares = &mut room[..rows.len()];
        for query in queries.iter().map(|&query| query as usize) {
            let point = &batch.points[query * WIDEST..][..WIDTH];
            let (mut residual, mut size) = ([V::splat(0.0); WIDTH], 0.0);
            for column in 0..WIDTH {
                let value = (point[column] - block.origin[column]) as f32;
                (residual[column], size) = (V::splat(value), size + value.abs());
            }
            // Narrowing moves the query, and a row near it, by half an epsilon of their size.
            let (error, list) = (2.0 * f32::EPSILON * size, &mut batch.lists[query]);
            let (most, mut vectors) = (V::splat(max_square(list, error)), 0);
            let groups = columns.iter().zip(squares.as_chunks_mut::<WIDEST>().0);
            for (columns, squares) in groups.rev() {
                for vector in (0..WIDEST / V::COUNT).rev() {
                    let mut sum = V::splat(0.0);
                    for column in 0..WIDTH {
                        let gap = V::load(&columns[column][vector * V::COUNT..]) - residual[column];
                        sum = gap.mul_add(gap, sum);
                    }
                    sum.store(&mut squares[vector * V::COUNT..]);
                    vectors = vectors << 1 | u64::from(sum.at_most(most) != 0);
                }
            }
            let (chunk, mut taken) = (Chunk { rows, squares, error }, f32::NEG_INFINITY);
            // With no limit yet, the nearest few go first, and set one for the others.
            if list.limit == f32::INFINITY && (1..=MINIMA / 2).contains(&list.crowded) {
                let cut = bisect::<V>(&lane_minima::<V>(squares), list.crowded);
                chunk.collect::<V>(chunk.vectors::<V>(taken, cut), [taken, cut], list);
                if list.len() >= list.crowded {
                    prune(query, list);
                }
                (taken, vectors) = (cut, chunk.vectors::<V>(cut, max_square(list, error)));
            }
            if vectors != 0 {
                chunk.collect::<V>(vectors, [taken, max_square(list, error)], list);
                if list.len() >= list.crowded {
                    prune(query, list);
                }
            }
        }
    }
}

/// The largest sum of squares that a row within the limit can have.
#[inline(always)]
fn max_square(list: &Candidates, error: f32) -> f32 {
    let reach = (list.limit + error) * (1.0 + MARGIN);
    reach * reach
}

/// Some rows, as one query sees them.
struct Chunk<'a> {
    rows: &'a [f32],
    squares: &'a [f32],
    error: f32,
}

impl Chunk<'_> {
    /// A bit for each vector that has a square beyond `low` and at most `high`.
    #[inline(always)]
    fn vectors<V: Lanes>(&self, low: f32, high: f32) -> u64 {
        let mut vectors = 0;
        for squares in self.squares.chunks_exact(V::COUNT).rev() {
            vectors = vectors << 1 | u64::from(between(V::load(squares), [low, high]) != 0);
        }
        vectors
    }

    #[inline(always)]
    fn collect<V: Lanes>(&self, vectors: u64, range: [f32; 2], list: &mut Candidates) {
        list.reserve(vectors.count_ones() as usize * V::COUNT);
        for at in set_bits(vectors).map(|vector| vector * V::COUNT) {
            let squares = V::load(&self.squares[at..]);
            let distance = squares.sqrt();
            let error = distance.mul_add(V::splat(MARGIN), V::splat(self.error));
            let rows = V::load(&self.rows[at..]);
            list.extend(between(squares, range), rows, distance - error, distance + error);
        }
    }
}

#[inline(always)]
fn between<V: Lanes>(values: V, [low, high]: [f32; 2]) -> u32 {
    values.at_most(V::splat(high)) & !values.at_most(V::splat(low))
}
