//! Row-major 8-bit codes, which bound the Euclidean distance to rows picked one by one.
//!
//! The bounds are those of [`super::euclidean`], and the symbols those of [`super`]. The query has
//! 16-bit codes, whose error is taken as (1.01 γ + 10⁻³) ‖q̂‖, where γ is the relative error of
//! [`super::int16`]. A sum of products fits 32 bits, since 255 × √n × 32,700 < 2³¹.

use super::euclidean::{Euclidean, encode_full_row};
use super::scan::splat;
use super::tile::{EncodedQuery, Tile, TileKernel};
use super::{Aligned, Candidates, CodeFactors, MAX_WIDTH, int16, stride};
use crate::Isa;
use crate::lanes::{WIDEST, dispatch, prefetch};

const CACHE_LINE: usize = 64;
/// A record ends with the row's step, term, error and number, so that they need no other fetch.
const TRAILER: usize = 16;
/// The number of rows that share the loads of a query. The next as many are prefetched meanwhile.
const GROUP: usize = 4;

/// One record for each row: its codes, and its trailer.
#[derive(Debug)]
pub struct RerankCodes {
    isa: Isa,
    stride: usize,
    records: Aligned<u8>,
    rows: usize,
}

/// Writes some consecutive records.
#[derive(Debug)]
pub struct RecordWriter<'a> {
    isa: Isa,
    stride: usize,
    records: std::slice::ChunksExactMut<'a, u8>,
}

/// A query, encoded for [`RerankCodes::rerank`]. Loading the rows sets the pace there, so 16 bits
/// cost little.
#[derive(Debug)]
pub struct RerankQuery {
    /// The query's codes, which are zero where a record has its trailer.
    codes: Aligned<i16>,
    encoded: EncodedQuery,
}

fn record_bytes(stride: usize) -> usize {
    (stride + TRAILER).next_multiple_of(CACHE_LINE)
}

impl RerankCodes {
    /// Allocates room for `rows` records, which [`Self::writers`] fill.
    pub fn new(isa: Isa, width: usize, rows: usize) -> Self {
        assert!((1..=MAX_WIDTH).contains(&width));
        let stride = stride(width);
        Self { isa, stride, records: Aligned::new(0, rows * record_bytes(stride)), rows }
    }

    /// One writer for each run of `rows` records.
    pub fn writers(&mut self, rows: usize) -> Vec<RecordWriter<'_>> {
        let (isa, stride, bytes) = (self.isa, self.stride, record_bytes(self.stride));
        let runs = self.records[..self.rows * bytes].chunks_mut(rows * bytes);
        runs.map(|run| RecordWriter { isa, stride, records: run.chunks_exact_mut(bytes) }).collect()
    }

    /// Encodes a query's residual from the origin that the rows have.
    pub fn encode_query(&self, residual: &[f32]) -> RerankQuery {
        let (residual, mut codes) =
            (&residual[..self.stride], Aligned::new(0, record_bytes(self.stride)));
        let step = dispatch!(self.isa, V => int16::encode::<V>(residual, &mut codes));
        let wide = codes.iter().map(|&code| i32::from(code));
        let (sum, squares): (i32, i32) = (wide.clone().sum(), wide.map(|code| code * code).sum());
        let norm = step * (squares as f32).sqrt();
        // The second share is for the `f32` arithmetic of the bounds, as for any other code.
        let error = norm * (1.01 * int16::relative_error(self.stride) as f32 + 1e-3);
        let factors = CodeFactors { step: 2.0 * step, term: norm * norm, error };
        dispatch!(self.isa, V => for line in codes.as_chunks_mut().0 {
            V::pack_query(line);
        });
        RerankQuery { codes, encoded: EncodedQuery { factors, bias: Euclidean::bias(sum) } }
    }

    /// Asks for what [`Self::rerank`] will read first to be brought into the cache.
    pub fn prefetch(&self, query: &RerankQuery, positions: &[u32]) {
        prefetch(&query.codes[..self.stride]);
        positions.iter().take(GROUP).for_each(|&at| prefetch(self.record(at)));
    }

    /// Adds to `list`, under their row numbers, those of the records that may be within its limit.
    pub fn rerank(&self, query: &RerankQuery, positions: &[u32], list: &mut Candidates) {
        dispatch!(self.isa, V => self.bound::<V>(query, positions, list));
    }

    #[inline(always)]
    fn bound<V: Tile>(&self, query: &RerankQuery, positions: &[u32], list: &mut Candidates) {
        let lines = self.stride.div_ceil(CACHE_LINE);
        let codes = &query.codes.as_chunks().0[..lines];
        let mut upcoming = positions.chunks(GROUP).skip(1);
        let (mut dots, mut trailers) = ([0.0; WIDEST], [[0.0; WIDEST]; 4]);
        for group in positions.chunks(V::COUNT) {
            for (first, some) in (0..).step_by(GROUP).zip(group.chunks(GROUP)) {
                let later = upcoming.next().unwrap_or(some);
                let [mut rows, mut next] = [[&[][..]; GROUP]; 2];
                for n in 0..GROUP {
                    // At the end the last row is repeated.
                    let record = self.record(some[n.min(some.len() - 1)]);
                    let trailer = record[record.len() - TRAILER..].as_chunks().0;
                    for field in 0..4 {
                        trailers[field][first + n] = f32::from_le_bytes(trailer[field]);
                    }
                    rows[n] = &record.as_chunks().0[..lines];
                    let record = self.record(later[n.min(later.len() - 1)]);
                    prefetch(&record[record.len() - CACHE_LINE..]);
                    next[n] = &record.as_chunks().0[..lines];
                }
                let sums = V::row_dots(rows, next, codes);
                for n in 0..GROUP {
                    dots[first + n] = (sums[n] + query.encoded.bias) as f32;
                }
            }
            let [step, term, error, numbers] = &trailers;
            let rows =
                CodeFactors { step: V::load(step), term: V::load(term), error: V::load(error) };
            let (lower, upper) =
                Euclidean::bounds(V::load(&dots), splat(query.encoded.factors), rows);
            let within = lower.at_most(V::splat(list.limit)) & ((1 << group.len()) - 1);
            list.reserve(V::COUNT);
            list.extend(within, V::load(numbers), lower, upper);
        }
    }

    #[inline(always)]
    fn record(&self, position: u32) -> &[u8] {
        let bytes = record_bytes(self.stride);
        &self.records[position as usize * bytes..][..bytes]
    }
}

impl RecordWriter<'_> {
    /// Writes the next records, from rows' numbers and their residuals, a [`stride`] apart.
    pub fn write(&mut self, rows: &[u32], residuals: &[f32]) {
        let rows = rows.iter().zip(residuals.chunks_exact(self.stride));
        dispatch!(self.isa, V => for ((&row, residual), record) in rows.zip(&mut self.records) {
            let CodeFactors { step, term, error } = encode_full_row::<V>(residual, record);
            let trailer = [step.to_bits(), term.to_bits(), error.to_bits(), row];
            let start = record.len() - TRAILER;
            record[start..].copy_from_slice(trailer.map(u32::to_le_bytes).as_flattened());
        });
    }
}
