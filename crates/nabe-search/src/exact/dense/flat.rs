//! A flat scan in single precision, before an index exists. Threads share out the rows, not the
//! queries, so that the rows are read once. The symbols are those of [`nabe_kernels::quantized`].
//!
//! Invariant: the bounds hold within the query's tolerance. [`SingleRows`] allows for the rounding
//! of its sums, which leaves the error of the `f32` coordinates.
//!
//! - Rows are centred in `f64` and narrowed to `f32`, which moves the two points by u (2 ‖q‖ + d).
//!   That counts for the upper and the lower bound, and is then doubled, so the tolerance gains
//!   8u ‖q‖₁.
//! - Rows and queries that are already in `f32`, with one weight for all columns, are read where
//!   they lie, and need no tolerance for narrowing. Their common factor is applied to the sum, and
//!   must be between 10⁻⁶ and 10⁶. Then a sum that overflows is beyond `LARGEST`, and one that
//!   underflows is under `SMALLEST`.

use std::borrow::Cow;

use nabe_core::Result;
use nabe_kernels::quantized::{Norm, SingleRows};
use rayon::prelude::*;

use super::collector::Collector;
use super::embedding::EmbeddedRows;
use super::sample;
use super::tree::Visitor;
use crate::backend::{Plan, Request};
use crate::exact::scan;
use crate::refine::BoundQuality;

/// All queries pass over this many numbers before the next, which then stay in the L1 cache.
const CHUNK_NUMBERS: usize = 3 << 10;
/// The least that is worth a task of its own.
const MIN_PART_ROWS: usize = 512;

/// Whether a flat scan bounds this norm tightly. Other norms get valid bounds that rule out little.
pub(super) fn has_tight_bounds(norm: Norm) -> bool {
    matches!(norm, Norm::Euclidean | Norm::Manhattan | Norm::Minkowski(f64::INFINITY))
}

pub(super) fn plan<'a>(
    rows: &EmbeddedRows,
    queries: &EmbeddedRows,
    request: &'a Request<'a>,
) -> Result<Plan<'a>> {
    let all = request.data.rows;
    if !has_tight_bounds(rows.embedding.norm) {
        return Ok(scan::plan(request, move |_, visit| visit(all)));
    }
    let flat = FlatScan::new(rows, queries, request);
    let size = all.len().div_ceil(2 * rayon::current_num_threads()).max(MIN_PART_ROWS);
    let parts = all.par_chunks(size).map(|part| Ok((part, flat.search(part)?)));
    let parts: Vec<_> = parts.collect::<Result<_>>()?;
    Ok(scan::plan(request, move |query, visit| {
        parts.iter().for_each(|(part, found)| visit(found[query].as_deref().unwrap_or(part)));
    }))
}

struct FlatScan<'a> {
    rows: &'a EmbeddedRows<'a>,
    request: &'a Request<'a>,
    source: Source<'a>,
    /// The queries, in the form of the source's rows.
    points: Cow<'a, [f32]>,
    qualities: Vec<BoundQuality>,
}

/// The source of the rows' coordinates.
enum Source<'a> {
    /// The table's own numbers, and the factor that makes them coordinates.
    InPlace(&'a [f32], f32),
    /// Residuals from this centre, worked out a chunk at a time.
    Centred(Vec<f64>),
}

impl<'a> FlatScan<'a> {
    fn new(rows: &'a EmbeddedRows, queries: &'a EmbeddedRows, request: &'a Request<'a>) -> Self {
        let mut point = vec![0.0; rows.embedding.stride()];
        let mut qualities =
            Vec::from_iter((0..queries.rows()).map(|query| queries.write_query(query, &mut point)));
        if let (Some((values, scale)), Some((points, _))) = (rows.in_place(), queries.in_place())
            && rows.embedding.width() >= SingleRows::MIN_WIDTH
            && rows.rows() == request.data.rows.len()
        {
            let source = Source::InPlace(values, scale);
            return Self { rows, request, source, points: points.into(), qualities };
        }
        let (centre, mut residuals) = (sample::centre(rows, request.data.rows), Vec::new());
        queries.write_residuals(&Vec::from_iter(0..queries.rows() as u32), &centre, &mut residuals);
        for (quality, residual) in qualities.iter_mut().zip(residuals.chunks_exact(centre.len())) {
            // For narrowing the query and a row near it, on both the upper and the lower bound.
            let size: f64 = residual.iter().map(|&value| f64::from(value.abs())).sum();
            quality.tolerance += 4.0 * f64::from(f32::EPSILON) * size;
        }
        Self { rows, request, source: Source::Centred(centre), points: residuals.into(), qualities }
    }

    /// Each query's answer among `part`, unless it is too long to keep.
    fn search(&self, part: &[u32]) -> Result<Vec<Option<Vec<u32>>>> {
        let (embedding, stride) = (self.rows.embedding, self.rows.embedding.stride());
        let (mut collector, mut lists) = (Collector::new(self.request, embedding), Vec::new());
        collector.begin(self.qualities.len(), &mut lists);
        for (query, (&quality, list)) in self.qualities.iter().zip(&mut lists).enumerate() {
            collector.start(query, query, quality, list);
        }
        let (size, mut values) = ((CHUNK_NUMBERS / stride).max(1).next_multiple_of(4), Vec::new());
        for (number, chunk) in part.chunks(size).enumerate() {
            if number % 256 == 0 {
                self.request.progress.check()?;
            }
            let next = part.get((number + 1) * size..).unwrap_or_default();
            let upcoming = self.rows.bytes_of_run(&next[..size.min(next.len())]);
            let (values, width, scale) = match &self.source {
                &Source::InPlace(values, scale) => {
                    (&values[chunk[0] as usize * embedding.width()..], embedding.width(), scale)
                }
                Source::Centred(centre) => {
                    self.rows.write_residuals(chunk, centre, &mut values);
                    (&values[..], stride, 1.0)
                }
            };
            let rows = SingleRows { numbers: chunk, values, upcoming, width, scale };
            rows.scan(embedding.isa, embedding.norm, &self.points, &mut lists);
            for (at, list) in lists.iter_mut().enumerate() {
                if list.len() >= list.crowded {
                    collector.prune(at, list);
                }
            }
        }
        let mut found = vec![None; lists.len()];
        collector.finish(&mut lists, &mut |query, hits| {
            found[query] = Some(hits.iter().map(|hit| hit.row).collect());
        });
        Ok(found)
    }
}
