//! The back end for sparse rows: an inverted index gives the columns that a query shares with each.
//!
//! Σ |q − x|ᵖ is Σ |q|ᵖ + Σ |x|ᵖ, corrected in those columns. That form cancels, so it gives only
//! bounds, and the reference distance still decides. The Jaccard distance follows from the number
//! of those columns.
//!
//! Invariant: the true sum lies between the bounds. They allow 10⁻⁹ of the terms' total size, where
//! an `f64` sum of a million terms is off by about 10⁻¹⁰, and add 10⁻²⁹⁰ for underflow. A sum that
//! overflows gets the widest bounds.

use foldhash::HashMap;
use nabe_core::features::Points;
use nabe_core::{Error, Result};
use nabe_kernels::Buffer;
use nabe_kernels::quantized::{Candidates, SMALLEST};

use crate::backend::{Backend, IndexedRows, Plan, Request};
use crate::distance::{Bounds, DistanceComputer, power, root};
use crate::refine::{BoundQuality, BoundUnit, Refiner, Shortlist};

/// The relative error of a sum of up to a million terms.
const ROUNDING: f64 = 1e-9;
const QUALITY: BoundQuality = BoundQuality { tolerance: SMALLEST, has_upper_bounds: true };

/// The rows that have an entry in each column. These postings are saved with a model.
#[derive(Clone, Debug, Default)]
pub struct Postings {
    /// The indexed rows.
    pub rows: Buffer<u32>,
    /// Each row's size: Σ |x|ᵖ over its entries; under cosine, its whole length; for sets, their
    /// number.
    pub sizes: Buffer<f64>,
    /// The columns that have any entry, in ascending order.
    pub columns: Buffer<u32>,
    /// The offset of each column's first entry, and then the end of the last column.
    pub starts: Buffer<usize>,
    /// Each entry's position among `rows`.
    pub positions: Buffer<u32>,
    pub values: Buffer<f64>,
}

impl Postings {
    fn new(data: IndexedRows, sizes: Buffer<f64>) -> Self {
        let entries_of = |&row: &u32| data.points.entries(row as usize);
        // First each column's count, and then the place of its next entry.
        let mut next = HashMap::<u32, usize>::default();
        data.rows.iter().flat_map(entries_of).for_each(|it| *next.entry(it.0).or_default() += 1);
        let mut counts = Vec::from_iter(next.iter_mut());
        counts.sort_unstable_by_key(|it| *it.0);
        let (columns, mut starts, mut end) = (counts.iter().map(|it| *it.0).collect(), vec![0], 0);
        for (_, count) in counts {
            end += std::mem::replace(count, end);
            starts.push(end);
        }
        let (mut positions, mut values) = (vec![0; end], vec![0.0; end]);
        for (at, row) in (0..).zip(data.rows) {
            for (column, value) in entries_of(row) {
                let place = next.entry(column).or_default();
                (positions[*place], values[*place]) = (at, value);
                *place += 1;
            }
        }
        let (rows, starts) = (data.rows.to_vec().into(), starts.into());
        Self { rows, sizes, columns, starts, positions: positions.into(), values: values.into() }
    }

    /// Whether postings from a file have the shape for these rows. Entries are checked as they are
    /// read.
    fn fits(&self, rows: &[u32]) -> bool {
        *self.rows == *rows
            && self.sizes.len() == rows.len()
            && self.starts.len() == self.columns.len() + 1
            && self.positions.len() == self.values.len()
    }

    /// One column's positions and values. In a file, only their own blocks are read.
    fn of(&self, column: u32) -> Result<(&[u32], &[f64])> {
        let Ok(at) = self.columns.binary_search(&column) else { return Ok((&[], &[])) };
        match *self.starts.part(at..at + 2) {
            [start, end] if start <= end && end <= self.values.len() => {
                Ok((self.positions.part(start..end), self.values.part(start..end)))
            }
            _ => Err(misfit()),
        }
    }
}

fn misfit() -> Error {
    Error::Damaged("its inverted index does not fit its rows".into())
}

pub(crate) struct InvertedIndex {
    exponent: f64,
    is_cosine: bool,
    is_jaccard: bool,
    postings: Postings,
}

impl InvertedIndex {
    /// Creates the index, or returns `None` unless the distance is a sum over columns.
    pub fn new(data: IndexedRows, stored: Option<&Postings>) -> Option<Self> {
        let Points { numbers, category_columns, sparse, .. } = data.points;
        let is_jaccard = data.metric.distance.bounds() == Bounds::Sets;
        let (exponent, is_cosine) = match data.metric.distance.bounds() {
            Bounds::Norm(p) if p != f64::INFINITY => (p, false),
            Bounds::Cosine => (2.0, true),
            Bounds::Sets if sparse.is_some() && numbers.width() + category_columns == 0 => {
                (1.0, false)
            }
            _ => return None,
        };
        let mut index = Self { exponent, is_cosine, is_jaccard, postings: Postings::default() };
        let size = |&row: &u32| index.size(data, data.points, row as usize);
        index.postings = match stored.filter(|stored| stored.fits(data.rows)) {
            Some(stored) => stored.clone(),
            None => Postings::new(data, data.rows.iter().map(size).collect()),
        };
        Some(index)
    }

    fn size(&self, data: IndexedRows, points: &Points, row: usize) -> f64 {
        if self.is_cosine {
            return DistanceComputer::length(data.metric, data.isa, points, row);
        }
        if self.is_jaccard {
            return points.entries(row).filter(|entry| entry.1.abs() > 0.0).count() as f64;
        }
        points.entries(row).map(|(_, value)| power(value.abs(), self.exponent)).sum()
    }

    /// Writes, for each row, what its dense columns and the sparse ones shared with the query
    /// contribute.
    fn sums(
        &self,
        request: &Request,
        query: usize,
        refiner: &mut Refiner,
        sums: &mut [f64],
    ) -> Result<()> {
        let (queries, rows, p) = (request.queries, request.data.rows, self.exponent);
        match queries.numbers.width() + queries.category_columns {
            0 => sums.fill(0.0),
            _ if self.is_cosine => refiner.computer.dense_products(query, rows, sums),
            _ => refiner.computer.dense_powers(p, query, rows, sums),
        }
        for (column, q) in queries.entries(query) {
            let (positions, values) = self.postings.of(column)?;
            let (alone, factor) = (power(q.abs(), p), if self.is_cosine { q } else { -2.0 * q });
            for (&at, &x) in positions.iter().zip(values) {
                *sums.get_mut(at as usize).ok_or_else(misfit)? += match p {
                    _ if self.is_jaccard => f64::from(q.abs() > 0.0 && x.abs() > 0.0),
                    2.0 => factor * x,
                    _ => power((q - x).abs(), p) - alone - power(x.abs(), p),
                };
            }
        }
        Ok(())
    }

    /// Lists the rows that may be within the limit of a query of this `size`, given its `sums`.
    fn collect(
        &self,
        (size, sums): (f64, &[f64]),
        rows: &[u32],
        refiner: &mut Refiner,
        shortlist: &mut Shortlist,
        list: &mut Candidates,
    ) {
        let p = self.exponent;
        let mut most = power(list.limit.into(), p);
        for ((&row, &sum), &theirs) in rows.iter().zip(sums).zip(&*self.postings.sizes) {
            let (estimate, scale) = match self.is_cosine {
                true if size * theirs > 1e-290 && (size * theirs).is_finite() => {
                    (2.0 - 2.0 * sum / (size * theirs), 1.0)
                }
                true => (f64::NAN, 1.0),
                false if self.is_jaccard => {
                    ((size + theirs - 2.0 * sum) / (size + theirs - sum).max(1.0), 1.0)
                }
                false => (size + theirs + sum, size + theirs + sum.abs()),
            };
            let error = ROUNDING * scale + 1e-290;
            // Overflow leaves NaN, which fails this test and then gets the widest bounds.
            if estimate - error > most {
                continue;
            }
            let (low, high) = ((estimate - error).max(0.0), (estimate + error).min(f64::INFINITY));
            list.push(row, root(low, p) as f32, root(high.max(low), p) as f32);
            if list.len() >= list.crowded {
                refiner.prune(shortlist, list);
                most = power(list.limit.into(), p);
            }
        }
    }
}

impl Backend for InvertedIndex {
    fn name(&self) -> &'static str {
        "inverted"
    }

    fn postings(&self) -> Option<&Postings> {
        Some(&self.postings)
    }

    fn plan<'a>(&'a self, request: &'a Request<'a>) -> Result<Plan<'a>> {
        let unit = if self.is_cosine { BoundUnit::Chord } else { BoundUnit::Scaled(1.0) };
        Ok(Plan::unordered(move || {
            let (mut refiner, rows) = (Refiner::new(request, unit), request.data.rows);
            let (mut sums, (mut shortlist, mut list)) = (vec![0.0; rows.len()], Default::default());
            Box::new(move |block, deliver| {
                for (at, queued) in block.iter().enumerate() {
                    request.progress.check()?;
                    refiner.start(queued.query, QUALITY, &mut shortlist, &mut list);
                    self.sums(request, queued.query, &mut refiner, &mut sums)?;
                    let size = self.size(request.data, request.queries, queued.query);
                    self.collect((size, &sums), rows, &mut refiner, &mut shortlist, &mut list);
                    deliver(at, refiner.finish(&mut shortlist, &mut list));
                }
                Ok(())
            })
        }))
    }
}
