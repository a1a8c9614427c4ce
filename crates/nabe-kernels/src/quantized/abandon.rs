//! Early abandoning: a tile of wide rows stops once its first columns rule out all its pairs.
//!
//! By Cauchy–Schwarz, the columns after a checkpoint add to a dot product at most the product of
//! the two points' norms in them.

use super::euclidean::Euclidean;
use super::scan::{load, splat};
use super::segments::SEGMENT;
use super::tile::{EncodedQuery, Tile, TileKernel, Totals};
use super::{Aligned, CodeFactors};

/// Narrower rows are summed in less time than a test takes to repay.
pub(super) const MIN_WIDTH: usize = 2 * SEGMENT + 1;
/// The most parts that checkpoints divide a row into.
const PARTS: usize = 8;
/// The first test comes where the limit is likely to be this many standard deviations short of
/// the distance so far. Earlier, too few tiles would have no pair within it.
const DEVIATIONS: f32 = 2.3;

/// What the codes from one checkpoint on add up to.
#[derive(Clone, Copy, Debug)]
struct Tail {
    /// Rounded up.
    norm: f32,
    sum: i32,
}

/// Each checkpoint's tail, from the start of the row to its end.
#[inline(always)]
fn tails(codes: &[u8], part: usize, zero_point: u8) -> [Tail; PARTS + 1] {
    let (mut tails, mut sum, mut squares) = (QueryTails::NONE.tails, 0, 0);
    for (tail, codes) in tails.iter_mut().zip(codes.chunks(part)).rev() {
        for &code in codes {
            let code = i32::from(code.wrapping_sub(zero_point).cast_signed());
            (sum, squares) = (sum + code, squares + code * code);
        }
        *tail = Tail { norm: (squares as f32).sqrt() * (1.0 + 1e-6), sum };
    }
    tails
}

/// The checkpoints of one block.
#[derive(Debug)]
pub(super) struct Checkpoints {
    width: usize,
    /// The columns in each part but the last, and the number of parts.
    part: usize,
    parts: usize,
    /// For each panel and checkpoint, the norms of the rows' tails.
    norms: Aligned<f32>,
    /// The mean squared norm of the rows' residuals.
    spread: f32,
    rows: usize,
}

/// A query at a block's checkpoints.
#[derive(Clone, Copy, Debug)]
pub(super) struct QueryTails {
    /// The first checkpoint that is worth a test.
    first: usize,
    tails: [Tail; PARTS + 1],
}

impl QueryTails {
    pub const NONE: Self = Self { first: 0, tails: [Tail { norm: 0.0, sum: 0 }; PARTS + 1] };
}

impl Checkpoints {
    /// Room for `padded` rows.
    pub fn new(width: usize, padded: usize) -> Self {
        let part = width.div_ceil(PARTS).next_multiple_of(SEGMENT);
        let parts = width.div_ceil(part);
        let norms = Aligned::new(0.0, padded * (parts - 1));
        Self { width, part, parts, norms, spread: 0.0, rows: 0 }
    }

    /// Takes the next row.
    #[inline(always)]
    pub fn push<V: Tile>(&mut self, codes: &[u8], step: f32) {
        let tails = tails(&codes[..self.width], self.part, Euclidean::zero_point::<V>());
        let (row, panel) = (self.rows, V::DOTS.rows);
        let home = &mut self.norms[row / panel * panel * (self.parts - 1) + row % panel..];
        (1..self.parts).for_each(|at| home[(at - 1) * panel] = tails[at].norm);
        self.rows += 1;
        self.spread += ((tails[0].norm * step).powi(2) - self.spread) / self.rows as f32;
    }

    /// Nothing where the limit is too near the distance of a typical row.
    #[inline(always)]
    pub fn query(&self, codes: &[u8], query: CodeFactors<f32>, limit: f32) -> Option<QueryTails> {
        let share = (limit + 2.0 * query.error).powi(2) / (query.term + self.spread);
        // A share s of n like columns holds s (1 ± 1 / √(s n)) of a squared distance.
        let is_enough = |at: &usize| {
            let (columns, width) = ((at * self.part) as f32, self.width as f32);
            columns - DEVIATIONS * columns.sqrt() >= share * width
        };
        let first = (1..self.parts).find(is_enough)?;
        Some(QueryTails { first, tails: tails(&codes[..self.width], self.part, 0) })
    }

    /// The totals of the panel that starts at `row`, or nothing if none can reach its `least` score.
    #[inline(always)]
    pub fn totals<V: Tile, const Q: usize>(
        &self,
        (row, codes, factors): (usize, &[u8], &[f32]),
        (queries, stride): (&[u8], usize),
        (encoded, tails, least): (&[EncodedQuery], &[&QueryTails; Q], &[f32; Q]),
    ) -> Option<Totals<V, Q>> {
        let (panel, mut totals) = (V::DOTS.rows, [[V::splat(0.0); _]; Q]);
        let (mut start, mut end) = (0, tails.iter().fold(0, |end, query| query.first.max(end)));
        loop {
            let mut biases = [0; Q];
            for q in 0..Q {
                biases[q] = Euclidean::bias(tails[q].tails[start].sum - tails[q].tails[end].sum);
            }
            let span = start * self.part * panel..codes.len().min(end * self.part * panel);
            let first = start * self.part / SEGMENT;
            let more = V::segment_dots::<Q>(&codes[span], first, queries, stride, biases);
            for q in 0..Q {
                for vector in 0..panel / V::COUNT {
                    totals[q][vector] = totals[q][vector] + more[q][vector];
                }
            }
            if end == self.parts {
                return Some(totals);
            }
            let norms = &self.norms[row * (self.parts - 1) + (end - 1) * panel..][..panel];
            let mut best = V::splat(f32::NEG_INFINITY);
            for q in 0..Q {
                let (query, norm) = (splat(encoded[q].factors), V::splat(tails[q].tails[end].norm));
                for vector in 0..panel / V::COUNT {
                    let most =
                        V::load(&norms[vector * V::COUNT..]).mul_add(norm, totals[q][vector]);
                    let score =
                        Euclidean::score(most, query, load::<V, Euclidean>(factors, vector));
                    best = (score - V::splat(least[q])).max(best);
                }
            }
            if V::splat(0.0).at_most(best) == 0 {
                return None;
            }
            (start, end) = (end, (end + self.parts).div_ceil(2));
        }
    }
}
