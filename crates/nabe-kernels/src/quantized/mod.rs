//! Scalar quantization: bounds on distances, from rows rounded to one byte a number.
//!
//! Invariant: a scan drops a row only if its distance from the query exceeds the query's limit.
//!
//! Proof: rounding moves the query by at most `e_q` and row x by at most `e_x`, and both are
//! measured. By the triangle inequality the true distance is within `e_q + e_x` of that between the
//! rounded points, which integers give exactly. A row is dropped when the lower end of that range
//! is beyond the limit. The errors are widened to cover the `f32` arithmetic around them, by
//! margins that each norm's module derives.
//!
//! Each [`QuantizedBlock`] rounds about an origin of its own, so the errors shrink with the block.
//! `tests.rs` holds the bounds to `f64` distances.
//!
//! # Symbols
//!
//! The derivations here and in the exact back ends of `nabe-search` share these symbols.
//!
//! | Symbol | Meaning |
//! |---|---|
//! | q, x | A query and a row, as coordinates |
//! | q̂, x̂ | The query and the row after quantization |
//! | `e_q`, `e_x` | Quantization errors: at least ‖q − q̂‖ and ‖x − x̂‖ |
//! | d | The true distance |
//! | r | The query's limit: no row of its answer is farther |
//! | n | The number of coordinates, padded to 16, and at most 32,768 |
//! | u | The unit roundoff of `f32`, 2⁻²⁴ ≈ 6 × 10⁻⁸. Rust's `f32::EPSILON` is 2u. |

mod byte_matrix;
pub mod bytes;
mod candidates;
pub mod edges;
mod euclidean;
mod hyperplane;
mod int16;
pub mod lists;
mod manhattan;
mod minkowski;
mod narrow;
mod nibble_matrix;
mod peak;
mod rerank;
mod rounded_vectors;
mod scan;
mod segments;
mod single;
pub mod stored;
#[cfg(test)]
mod tests;
mod tile;
pub mod two_bit;

pub use byte_matrix::ByteMatrix;
pub use candidates::Candidates;
pub use int16::Int16Matrix;
pub use nibble_matrix::NibbleMatrix;
pub use peak::peak;
pub use rerank::{RecordWriter, RerankCodes, RerankQuery};
pub use rounded_vectors::RoundedVectors;
pub use single::SingleRows;

use std::ops::{Deref, DerefMut};

use crate::Isa;
use crate::groups::set_bits;
use crate::lanes::{Lanes, WIDEST, dispatch};
use euclidean::Euclidean;
use manhattan::Manhattan;
use minkowski::Minkowski;
use tile::{Panel, Tile};

/// The largest size of a coordinate. Sums of squares then stay finite in `f32`.
pub const LARGEST: f64 = 1e12;
/// Bounds may be off by this much where `f32` underflows.
pub const SMALLEST: f64 = 1e-12;
/// The most coordinates of a point. Sums of bytes then fit 32 bits.
pub const MAX_WIDTH: usize = 1 << 15;

/// Rows are padded to a multiple of this, which every panel divides.
const PADDED_ROWS: usize = 64;
/// The number of rows that place a block's origin.
const SAMPLE: usize = 32;
/// The least step between codes, whose square is still a normal `f32`.
const MIN_STEP: f32 = 1e-17;
/// Adding 1.5 × 2²³ rounds a small number to a whole one, and leaves it in the lowest bits.
const ROUNDER: f32 = 12_582_912.0;

/// The length of the slice that holds a point of `width` coordinates, followed by zeros.
pub fn stride(width: usize) -> usize {
    width.next_multiple_of(WIDEST)
}

/// The norm in which a block bounds distances.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Norm {
    /// The 2-norm, bounded from both sides, by dot products of bytes.
    Euclidean,
    /// The 1-norm, bounded from both sides, by differences of bytes on one grid.
    Manhattan,
    /// A p-norm, bounded from below only, for any positive exponent or infinity. NaN coordinates
    /// are skipped.
    Minkowski(f64),
}

/// The factors that a rounded point has beside its bytes.
#[derive(Clone, Copy, Debug)]
struct CodeFactors<T> {
    /// The distance between neighbouring codes.
    step: T,
    /// The point's own term in the distance, which each quantizer defines.
    term: T,
    /// The greatest distance that rounding moved the point.
    error: T,
}

/// Values that begin on a cache line.
#[derive(Debug, Default)]
struct Aligned<T> {
    values: Vec<T>,
    start: usize,
}

impl<T: Clone> Aligned<T> {
    /// Allocates at least `count` copies of `value`.
    fn new(value: T, count: usize) -> Self {
        let values = vec![value; count + 64 / size_of::<T>()];
        Self { start: values.as_ptr().addr().wrapping_neg() % 64 / size_of::<T>(), values }
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.values[self.start..]
    }
}

impl<T> DerefMut for Aligned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values[self.start..]
    }
}

/// A way to round rows.
trait Quantizer {
    fn layout<V: Tile>() -> Panel;

    /// The number of rows in a panel.
    #[inline(always)]
    fn panel<V: Tile>() -> usize {
        Self::layout::<V>().rows
    }

    fn encode_row<V: Tile>(residual: &[f32], step: f32, codes: &mut [u8]) -> CodeFactors<f32>;
}

/// Rows that lie near each other, rounded and packed for scanning.
#[derive(Debug)]
pub struct QuantizedBlock {
    isa: Isa,
    norm: Norm,
    width: usize,
    origin: Vec<f64>,
    /// The step of the grid, where rows share one.
    step: f32,
    /// The row numbers as the bits of floats, as in [`Candidates`].
    rows: Vec<f32>,
    /// Each panel's steps, then its terms, then its errors. The padding's NaN fails every test.
    /// A [`narrow`] block has its coordinates here, and no codes.
    factors: Aligned<f32>,
    codes: Aligned<u8>,
}

/// Queries on their way through the blocks.
#[derive(Debug, Default)]
pub struct QueryBatch {
    /// Each query's coordinates, a [`stride`] apart.
    pub points: Vec<f64>,
    /// Each query's candidates.
    pub lists: Vec<Candidates>,
    residual: Vec<f32>,
    codes: Vec<u8>,
    encoded: Vec<tile::EncodedQuery>,
    totals: Aligned<f32>,
    projections: hyperplane::Projections,
}

/// A function that is called with a query's number and its list when that is crowded. It may lower
/// the limit.
pub type Prune<'a> = &'a mut dyn FnMut(usize, &mut Candidates);

impl QuantizedBlock {
    /// Packs `rows`, at least one. `point(i, out)` writes the `width` coordinates of `rows[i]`.
    pub fn new(
        isa: Isa,
        norm: Norm,
        width: usize,
        rows: &[u32],
        point: &dyn Fn(usize, &mut [f64]),
    ) -> Self {
        assert!((1..=MAX_WIDTH).contains(&width) && !rows.is_empty());
        let count = rows.len().min(SAMPLE);
        let mut sample = vec![0.0; count * stride(width)];
        for (i, out) in sample.chunks_exact_mut(stride(width)).enumerate() {
            point(i * rows.len() / count, out);
        }
        let centre = mean(&sample, stride(width));
        let (origin, step) = match norm {
            Norm::Manhattan => manhattan::grid(&sample, centre, width),
            _ => (centre, 0.0),
        };
        let padded = rows.len().next_multiple_of(PADDED_ROWS);
        let (factors, codes) = Default::default();
        let mut numbers = vec![0.0; padded];
        numbers.iter_mut().zip(rows).for_each(|(bits, &row)| *bits = f32::from_bits(row));
        let mut block = Self { isa, norm, width, origin, step, rows: numbers, factors, codes };
        if block.is_narrow() {
            narrow::pack(&mut block, rows.len(), point);
            return block;
        }
        dispatch!(isa, V => match norm {
            Norm::Euclidean => block.pack::<V, Euclidean>(rows.len(), point),
            Norm::Manhattan => block.pack::<V, Manhattan>(rows.len(), point),
            Norm::Minkowski(_) => block.pack::<V, Minkowski>(rows.len(), point),
        });
        block
    }

    fn is_narrow(&self) -> bool {
        self.norm == Norm::Euclidean && self.width <= narrow::MAX_WIDTH
    }

    /// The number of rows, with their padding.
    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    /// Adds, to the list of each of `queries`, every row that may be within its limit.
    pub fn scan(&self, batch: &mut QueryBatch, queries: &[u32], prune: Prune) {
        batch.residual.resize(self.origin.len(), 0.0);
        match self.norm {
            _ if self.is_narrow() => narrow::scan(self, batch, queries, prune),
            Norm::Euclidean => self.scan_euclidean(batch, queries, None, prune),
            Norm::Manhattan => {
                dispatch!(self.isa, V => scan::scan::<V, Manhattan>(self, batch, queries, None, prune));
            }
            Norm::Minkowski(p) => minkowski::scan(self, p, batch, queries, prune),
        }
    }

    /// Scans like [`Self::scan`], but faster for many queries that lie about `pivot`, away from the
    /// block. `pivot` is as long as a [`stride`].
    pub fn scan_from(&self, pivot: &[f64], batch: &mut QueryBatch, queries: &[u32], prune: Prune) {
        if self.norm != Norm::Euclidean || self.is_narrow() {
            return self.scan(batch, queries, prune);
        }
        batch.residual.resize(self.origin.len(), 0.0);
        let mut projections = std::mem::take(&mut batch.projections);
        dispatch!(self.isa, V => projections.set::<V>(self, pivot, batch, queries));
        self.scan_euclidean(batch, &projections.queries, Some(&projections), prune);
        batch.projections = projections;
    }

    fn scan_euclidean(
        &self,
        batch: &mut QueryBatch,
        queries: &[u32],
        projections: Option<&hyperplane::Projections>,
        prune: Prune,
    ) {
        dispatch!(self.isa, V => scan::scan::<V, Euclidean>(self, batch, queries, projections, prune));
    }

    #[inline(always)]
    fn pack<V: Tile, R: Quantizer>(&mut self, rows: usize, point: &dyn Fn(usize, &mut [f64])) {
        let (Panel { rows: panel, group }, bytes) = (R::layout::<V>(), self.row_bytes::<V, R>());
        self.factors = Aligned::new(f32::NAN, 3 * self.rows.len());
        self.codes = Aligned::new(0, self.rows.len() * bytes);
        let stride = self.origin.len();
        let (mut values, mut residual) = (vec![0.0; stride], vec![0.0; stride]);
        let mut codes = vec![0; stride];
        for row in 0..rows {
            point(row, &mut values);
            self.residual::<V>(&values, &mut residual);
            let CodeFactors { step, term, error } =
                R::encode_row::<V>(&residual, self.step, &mut codes);
            let factors = &mut self.factors[row / panel * 3 * panel + row % panel..];
            (factors[0], factors[panel], factors[2 * panel]) = (step, term, error);
            let home = &mut self.codes[row / panel * panel * bytes..];
            let lines = home.chunks_exact_mut(panel * group);
            for (line, codes) in lines.zip(codes[..bytes].chunks_exact(group)) {
                line[row % panel * group..][..group].copy_from_slice(codes);
            }
        }
    }

    fn row_bytes<V: Tile, R: Quantizer>(&self) -> usize {
        self.width.next_multiple_of(R::layout::<V>().group)
    }

    /// Subtracts before it narrows, so that a block far from zero keeps its detail.
    #[inline(always)]
    fn residual<V: Lanes>(&self, point: &[f64], residual: &mut [f32]) {
        let pairs = point.chunks_exact(V::COUNT).zip(self.origin.chunks_exact(V::COUNT));
        for ((point, origin), residual) in pairs.zip(residual.chunks_exact_mut(V::COUNT)) {
            V::difference(point, origin).store(residual);
        }
    }
}

/// The mean of points, with NaN as zero.
fn mean(points: &[f64], stride: usize) -> Vec<f64> {
    let fraction = stride as f64 / points.len() as f64;
    let mut mean = vec![0.0; stride];
    for point in points.chunks_exact(stride) {
        for (mean, value) in mean.iter_mut().zip(point) {
            *mean += if value.is_nan() { 0.0 } else { value * fraction };
        }
    }
    mean
}

/// Fills `bytes` with signed ones of at most `peak` in size, rounded from the vector of `values` at
/// each offset. Gives the step and the bytes' sum.
#[inline(always)]
fn round<V: Lanes>(values: impl Fn(usize) -> V, peak: f32, bytes: &mut [u8]) -> (f32, f32) {
    let (mut largest, mut sums) = (V::splat(1e-30), V::splat(0.0));
    let offsets = (0..bytes.len() / V::COUNT).map(|vector| vector * V::COUNT);
    for at in offsets.clone() {
        largest = values(at).abs().max(largest);
    }
    let (largest, rounder) = (largest.largest(), V::splat(ROUNDER));
    let inverse = V::splat(peak / largest);
    for at in offsets {
        let rounded = values(at) * inverse + rounder;
        rounded.store_low_bytes(&mut bytes[at..]);
        sums = sums + (rounded - rounder);
    }
    (largest * (1.0 / peak), sums.sum())
}
