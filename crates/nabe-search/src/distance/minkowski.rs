//! The p-norms: Manhattan, Euclidean, Chebyshev and any other exponent.

use nabe_core::features::UNSEEN;
use nabe_kernels::Reduction;

use super::computer::{DistanceComputer, SAFE, difference};

impl DistanceComputer<'_> {
    pub(super) fn norms(&mut self, p: f64, query: usize, rows: &[u32], distances: &mut [f64]) {
        self.dense_powers(p, query, rows, distances);
        for (distance, &row) in distances.iter_mut().zip(rows) {
            let mut sum = *distance;
            if self.rows.sparse.is_some() {
                let terms = self.entries(query, row).map(|pair| power(difference(pair), p));
                sum = terms.fold(sum, |sum, term| join(sum, term, p));
            }
            *distance = match SAFE.contains(&sum) {
                true => root(sum, p),
                // Every row finds itself where the rows are the queries.
                false if sum == 0.0 && self.are_equal(query, row) => 0.0,
                false => scaled_norm(self.coordinates(query, row).map(difference), p),
            };
        }
    }

    /// The sums of |difference|ᵖ over the numbers and categories.
    pub fn dense_powers(&mut self, p: f64, query: usize, rows: &[u32], sums: &mut [f64]) {
        match p {
            2.0 => self.reduce(Reduction::SquaredDifferences, query, rows, sums),
            1.0 => self.reduce(Reduction::Differences, query, rows, sums),
            f64::INFINITY => self.reduce(Reduction::LargestDifference, query, rows, sums),
            _ => sums.iter_mut().zip(rows).for_each(|(sum, &row)| {
                *sum = self.numbers(query, row).map(|pair| power(difference(pair), p)).sum();
            }),
        }
        let columns = self.queries.codes_of(query).iter().zip(&self.metric.category_weights);
        for (column, (&query_code, &weight)) in columns.enumerate() {
            let term = power(weight, p);
            for (sum, &row) in sums.iter_mut().zip(rows) {
                let row_code = self.rows.codes_of(row as usize)[column];
                let set = u8::from(query_code != UNSEEN) + u8::from(row_code != UNSEEN);
                let unequal = u8::from(query_code != row_code) * set;
                let count = if p.is_infinite() { unequal.min(1) } else { unequal };
                *sum = join(*sum, term * f64::from(count), p);
            }
        }
    }
}

/// Returns `size`ᵖ. At an infinite exponent, sizes stay as they are and [`join`] takes the largest.
#[inline]
pub fn power(size: f64, p: f64) -> f64 {
    match p {
        2.0 => size * size,
        1.0 | f64::INFINITY => size,
        _ => size.powf(p),
    }
}

#[inline]
pub fn root(sum: f64, p: f64) -> f64 {
    match p {
        2.0 => sum.sqrt(),
        1.0 | f64::INFINITY => sum,
        _ => sum.powf(1.0 / p),
    }
}

fn join(sum: f64, term: f64, p: f64) -> f64 {
    if p.is_infinite() { sum.max(term) } else { sum + term }
}

/// The norm, summed in units of the largest size so that it neither overflows nor underflows.
pub(super) fn scaled_norm(sizes: impl Iterator<Item = f64> + Clone, p: f64) -> f64 {
    let largest =
        sizes.clone().fold(0.0, |largest, size| if size > largest { size } else { largest });
    if largest == 0.0 || largest.is_infinite() || p.is_infinite() {
        return largest;
    }
    largest * root(sizes.map(|size| power(size / largest, p)).sum(), p)
}
