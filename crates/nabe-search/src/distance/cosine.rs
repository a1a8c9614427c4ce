//! Cosine distance, and the lengths and dot products behind it.

use nabe_core::features::{Points, UNSEEN};
use nabe_kernels::{Isa, Pairs, Reduction};

use super::WeightedDistance;
use super::computer::{DistanceComputer, SAFE};
use super::minkowski::scaled_norm;

/// Below this, 1 − cos has cancelled, and is taken from the difference of the unit vectors.
const NEARLY_PARALLEL: f64 = 1e-4;

impl<'a> DistanceComputer<'a> {
    pub(super) fn cosines(&mut self, query: usize, rows: &[u32], distances: &mut [f64]) {
        let mut query_square = [0.0];
        Self::new(self.metric, self.isa, self.queries, self.queries)
            .squared_lengths(&[query as u32], &mut query_square);
        let mut squares = std::mem::take(&mut self.squares);
        squares.resize(rows.len(), 0.0);
        self.squared_lengths(rows, &mut squares);
        self.dense_products(query, rows, distances);
        for ((distance, &row), row_square) in distances.iter_mut().zip(rows).zip(&squares) {
            let dot = self.entries(query, row).fold(*distance, |dot, (q, x, _)| dot + q * x);
            *distance = (1.0 - dot / (query_square[0] * row_square).sqrt()).min(2.0);
            if !(SAFE.contains(&query_square[0])
                && SAFE.contains(row_square)
                && *distance >= NEARLY_PARALLEL)
            {
                *distance =
                    from_chord(self.coordinates(query, row).map(|(q, x, w)| (q * w, x * w)));
            }
        }
        self.squares = squares;
    }

    /// The dot products over the numbers and categories.
    pub fn dense_products(&mut self, query: usize, rows: &[u32], sums: &mut [f64]) {
        self.reduce(Reduction::Products, query, rows, sums);
        let columns = self.queries.codes_of(query).iter().zip(&self.metric.category_weights);
        for (column, (&query_code, &weight)) in columns.enumerate().filter(|it| *it.1.0 != UNSEEN) {
            for (sum, &row) in sums.iter_mut().zip(rows) {
                *sum += weight
                    * weight
                    * f64::from(query_code == self.rows.codes_of(row as usize)[column]);
            }
        }
    }

    /// The Euclidean length of a weighted row.
    pub fn length(metric: &'a WeightedDistance, isa: Isa, points: &'a Points, row: usize) -> f64 {
        let (computer, mut squares) = (Self::new(metric, isa, points, points), [0.0]);
        computer.squared_lengths(&[row as u32], &mut squares);
        if SAFE.contains(&squares[0]) {
            return squares[0].sqrt();
        }
        scaled_norm(computer.coordinates(row, row as u32).map(|(x, _, w)| (x * w).abs()), 2.0)
    }

    fn squared_lengths(&self, rows: &[u32], squares: &mut [f64]) {
        let weights = &self.metric.number_weights;
        let pairs = Pairs { query: weights, weights, matrix: self.matrix, rows };
        pairs.reduce(self.isa, Reduction::Squares, squares);
        for (sum, &row) in squares.iter_mut().zip(rows) {
            let codes = self.rows.codes_of(row as usize).iter().zip(&self.metric.category_weights);
            let set = codes.filter(|&(&code, _)| code != UNSEEN).map(|(_, weight)| weight);
            let entries = self.rows.sparse.iter().flat_map(|sparse| sparse.row(row as usize).1);
            *sum = set.chain(entries).fold(*sum, |sum, value| sum + value * value);
        }
    }
}

/// Half the squared distance between the unit vectors, which does not cancel.
fn from_chord(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let query_norm = scaled_norm(pairs.clone().map(|(q, _)| q.abs()), 2.0);
    let row_norm = scaled_norm(pairs.clone().map(|(_, x)| x.abs()), 2.0);
    if query_norm == 0.0 || row_norm == 0.0 {
        return 1.0;
    }
    pairs.map(|(q, x)| (q / query_norm - x / row_norm).powi(2)).sum::<f64>() / 2.0
}
