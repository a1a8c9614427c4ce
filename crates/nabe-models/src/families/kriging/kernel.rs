//! The learned metric, and the covariance that it gives to two rows.

use nabe_core::features::{Layout, Points};
use nabe_core::table::Matrix;
use nabe_kernels::Isa;
use nabe_kernels::dense::{Panel, dot, product};
use nabe_search::distance::{Distance, WeightedDistance};

use super::coordinates::Coordinate;

/// The squared distance is the sum of three parts: the scaled coordinates' squared differences,
/// those along each direction, and a mismatch for each category that differs.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub coordinates: Vec<Coordinate>,
    /// Each coordinate's scale, which is 0 for one that only the directions use.
    pub scales: Vec<f64>,
    /// Linear combinations of the coordinates, one after another.
    pub directions: Vec<f64>,
    /// The position of a category column, and what a mismatch in it adds.
    pub mismatches: Vec<(usize, f64)>,
    /// The Matérn smoothness, from 0 to 1. See [`nabe_kernels::dense::matern`].
    pub smoothness: f64,
    /// The variance of one row's noise, over that of the signal.
    pub nugget: f64,
}

impl Kernel {
    fn each_direction(&self) -> std::slice::ChunksExact<'_, f64> {
        self.directions.chunks_exact(self.coordinates.len().max(1))
    }

    /// Maps points to rows whose distance under [`Self::distance`] is the learned one.
    pub fn embed(&self, points: &Points) -> Points {
        let scaled = Vec::from_iter((0..self.scales.len()).filter(|&at| self.scales[at] > 0.0));
        // A search needs at least one column.
        let width = (scaled.len() + self.each_direction().len()).max(1);
        let by_axis = Vec::from_iter(self.coordinates.chunk_by(|a, b| a.axis == b.axis));
        let numbers = Matrix::filled(points.rows(), width, |first, block| {
            let mut values = Vec::new();
            for (row, cells) in (first..).zip(block.chunks_exact_mut(width)) {
                values.clear();
                for group in &by_axis {
                    let axis = &group[0].axis;
                    let at = axis.locate(axis.read(points, row));
                    values.extend(
                        group.iter().map(|it| at.map_or(0.0, |at| at.interpolate(&it.values))),
                    );
                }
                let own = scaled.iter().map(|&at| values[at] * self.scales[at]);
                let along = self.each_direction().map(|it| dot(Isa::current(), it, &values));
                cells.iter_mut().zip(own.chain(along)).for_each(|(cell, value)| *cell = value);
            }
        });
        let codes = (0..points.rows())
            .flat_map(|row| self.mismatches.iter().map(move |it| points.codes_of(row)[it.0]));
        let codes = Vec::from_iter(codes).into();
        Points { numbers, codes, category_columns: self.mismatches.len(), sparse: None }
    }

    pub fn distance(&self, embedded: &Points) -> WeightedDistance {
        let number_weights = vec![1.0; embedded.numbers.width()];
        // Two different values have two different indicators.
        let category_weights = Vec::from_iter(self.mismatches.iter().map(|it| (it.1 / 2.0).sqrt()));
        let column_weights = [&number_weights[..], &category_weights].concat();
        let distance = Distance::Euclidean;
        WeightedDistance { distance, number_weights, category_weights, column_weights }
    }

    /// Returns what each dense column alone would add to the squared distance, where `difference`
    /// gives that of a coordinate and `differs` how far a category column does.
    pub fn by_column(
        &self,
        layout: &Layout,
        difference: &dyn Fn(&Coordinate) -> f64,
        differs: &dyn Fn(usize) -> f64,
    ) -> Vec<f64> {
        let mut squares = vec![0.0; layout.dense_columns()];
        for (at, coordinate) in self.coordinates.iter().enumerate() {
            let along: f64 = self.each_direction().map(|it| it[at] * it[at]).sum();
            squares[coordinate.axis.column] +=
                (self.scales[at].powi(2) + along) * difference(coordinate).powi(2);
        }
        for &(column, mismatch) in &self.mismatches {
            squares[layout.numbers() + column] += mismatch * differs(column);
        }
        squares
    }

    pub fn is_valid_for(&self, layout: &Layout) -> bool {
        let is_moderate = |value: &f64| value.abs() < 1e100;
        let is_coordinate = |it: &Coordinate| {
            it.axis.is_valid_for(layout)
                && it.values.len() == it.axis.cells()
                && it.values.iter().all(is_moderate)
        };
        let is_mismatch = |it: &(usize, f64)| {
            it.0 < layout.cardinalities.len() && it.1 >= 0.0 && is_moderate(&it.1)
        };
        self.coordinates.iter().all(is_coordinate)
            && self.scales.len() == self.coordinates.len()
            && self.directions.len().is_multiple_of(self.coordinates.len())
            && self.scales.iter().chain(&self.directions).all(is_moderate)
            && self.mismatches.iter().all(is_mismatch)
            && (0.0..=1.0).contains(&self.smoothness)
            && self.nugget > 0.0
    }
}

/// Writes the squared distances among `size` rows, from the diagonal's block of eight rightward.
/// `numbers` and `codes` hold one column after another, and `out` has rows `stride` apart.
pub(super) fn squared_distances(
    numbers: &[f64],
    codes: &[f64],
    mismatches: &[f64],
    size: usize,
    (out, stride): (&mut [f64], usize),
) {
    let (isa, panel) = (Isa::current(), Panel::new(numbers, size));
    product(isa, panel, panel, true, out, stride);
    let lengths = Vec::from_iter((0..size).map(|at| out[at * stride + at]));
    isa.vectorise(
        #[inline(always)]
        || {
            for i in 0..size {
                let first = i - i % 8;
                let row = &mut out[i * stride..][first..size];
                for (cell, length) in row.iter_mut().zip(&lengths[first..]) {
                    *cell = lengths[i] + length - 2.0 * *cell;
                }
                for (column, &mismatch) in codes.chunks_exact(size).zip(mismatches) {
                    add_mismatches(row, &column[first..], column[i], mismatch);
                }
            }
        },
    );
}

/// Adds `mismatch` to each squared distance whose code differs from `own`.
#[inline(always)]
pub(super) fn add_mismatches(squares: &mut [f64], codes: &[f64], own: f64, mismatch: f64) {
    for (square, &code) in squares.iter_mut().zip(codes) {
        *square += if code == own { 0.0 } else { mismatch };
    }
}
