//! Bounds for sparse rows, from the columns that a query shares with each.
//!
//! Σ |q − x|ᵖ is Σ |q|ᵖ + Σ |x|ᵖ but for those columns. That form cancels, so it gives only
//! bounds, which allow for its rounding; the reference distance still decides.

use foldhash::HashMap;
use nabe_kernels::Isa;
use nabe_kernels::screen::{Candidates, SMALLEST};

use super::shortlist::{Gauge, Judge, Shortlist, Sight};
use super::space::{Ruler, power, root};
use super::{Metric, Points, Space};
use crate::table::SparseMatrix;

/// The relative error of a sum of up to a million terms.
const ROUNDING: f64 = 1e-9;

struct Posting {
    /// A position among the indexed rows.
    at: u32,
    value: f64,
}

pub(super) struct Inverted {
    isa: Isa,
    metric: Metric,
    columns: HashMap<u32, Vec<Posting>>,
    /// Each row's Σ |x|ᵖ over its entries; under cosine, its whole length.
    sizes: Vec<f64>,
}

impl Inverted {
    pub const SIGHT: Sight = Sight { slack: SMALLEST, faithful: true };

    pub fn new(
        points: &Points,
        sparse: &SparseMatrix,
        rows: &[u32],
        space: &Space,
        isa: Isa,
    ) -> Self {
        let mut index =
            Self { isa, metric: space.metric, columns: HashMap::default(), sizes: Vec::new() };
        for (at, &row) in (0..).zip(rows) {
            for (column, value) in sparse.entries(row as usize) {
                index.columns.entry(column).or_default().push(Posting { at, value });
            }
            index.sizes.push(index.size(points, row as usize, space));
        }
        index
    }

    pub fn gauge(&self) -> Gauge {
        if self.metric == Metric::Cosine { Gauge::Chord } else { Gauge::Times(1.0) }
    }

    pub fn size(&self, points: &Points, row: usize, space: &Space) -> f64 {
        if self.metric == Metric::Cosine {
            return Ruler::length(space, self.isa, points, row);
        }
        entries(points, row).map(|(_, value)| power(value.abs(), self.metric.exponent())).sum()
    }

    /// Adds what the shared columns contribute to `sums`, which has a place for each row.
    pub fn add_shared(&self, queries: &Points, query: usize, sums: &mut [f64]) {
        let p = self.metric.exponent();
        for (column, q) in entries(queries, query) {
            let Some(postings) = self.columns.get(&column) else { continue };
            let (alone, factor) =
                (power(q.abs(), p), if self.metric == Metric::Cosine { q } else { -2.0 * q });
            for &Posting { at, value: x } in postings {
                sums[at as usize] += match p {
                    2.0 => factor * x,
                    _ => power((q - x).abs(), p) - alone - power(x.abs(), p),
                };
            }
        }
    }

    /// Lists the rows that may be within reach of a query of this `size`, given its `sums`.
    pub fn screen(
        &self,
        (size, sums): (f64, &[f64]),
        rows: &[u32],
        judge: &mut Judge,
        short: &mut Shortlist,
        list: &mut Candidates,
    ) {
        let p = self.metric.exponent();
        let mut most = power(list.limit.into(), p);
        for ((&row, &sum), &theirs) in rows.iter().zip(sums).zip(&self.sizes) {
            let (estimate, scale) = match self.metric {
                Metric::Cosine if size * theirs > 1e-290 && (size * theirs).is_finite() => {
                    (2.0 - 2.0 * sum / (size * theirs), 1.0)
                }
                Metric::Cosine => (f64::NAN, 1.0),
                _ => (size + theirs + sum, size + theirs + sum.abs()),
            };
            let error = ROUNDING * scale + 1e-290;
            // Overflow leaves NaN, which fails this test and then gets the widest bounds.
            if estimate - error > most {
                continue;
            }
            let (low, high) = ((estimate - error).max(0.0), (estimate + error).min(f64::INFINITY));
            list.push(row, root(low, p) as f32, root(high, p) as f32);
            if list.len() >= list.crowded {
                judge.thin(short, list);
                most = power(list.limit.into(), p);
            }
        }
    }
}

fn entries(points: &Points, row: usize) -> impl Iterator<Item = (u32, f64)> {
    points.sparse.iter().flat_map(move |sparse| sparse.entries(row))
}
