//! Fisher's discriminants: the two mixes of columns along which classes lie farthest apart.

use nabe::Dataset;
use nalgebra::{DMatrix, DVector};

use super::Source;

/// Two classes have one discriminant. This much of the spread within them is added to the spread
/// between them, so that the second axis is then the direction in which rows differ most.
const TIE_BREAK: f64 = 1e-6;

pub struct Projection<'a> {
    columns: Vec<Standard<'a>>,
    axes: [DVector<f64>; 2],
}

struct Standard<'a> {
    source: Source<'a>,
    mean: f64,
    deviation: f64,
}

impl<'a> Standard<'a> {
    fn new(source: Source<'a>, rows: &[usize]) -> Option<Self> {
        let values =
            DVector::from_vec(source.at(rows).into_iter().filter(|x| !x.is_nan()).collect());
        let (mean, deviation) = (values.mean(), values.variance().sqrt());
        deviation.is_normal().then_some(Self { source, mean, deviation })
    }

    /// A missing number stands at the mean.
    fn get(&self, row: usize) -> f64 {
        let value = (self.source.get(row) - self.mean) / self.deviation;
        if value.is_nan() { 0.0 } else { value }
    }
}

impl<'a> Projection<'a> {
    /// None unless there are classes and over two columns of numbers that vary.
    pub fn learn(data: &Dataset, sources: &[Source<'a>], rows: &[usize]) -> Option<Self> {
        let numbers = sources.iter().filter(|source| !source.is_category());
        let columns = Vec::from_iter(numbers.filter_map(|&source| Standard::new(source, rows)));
        let (width, count) = (columns.len(), rows.len() as f64);
        if width < 3 || data.classes().is_empty() {
            return None;
        }
        let points = DMatrix::from_fn(width, rows.len(), |at, row| columns[at].get(rows[row]));
        let mut sums = vec![(0.0, DVector::zeros(width)); data.classes().len()];
        for (point, &row) in points.column_iter().zip(rows) {
            let (size, sum) = &mut sums[data.answers()[row] as usize];
            *size += 1.0;
            *sum += point;
        }
        let mut between = DMatrix::zeros(width, width);
        for (size, sum) in sums.iter().filter(|class| class.0 > 0.0) {
            between.ger(1.0 / (size * count), sum, sum, 1.0);
        }
        let mut within = &points * points.transpose() / count - &between;
        // The fewer the rows for each column, the less their correlations are trusted.
        within.set_diagonal(&within.diagonal().add_scalar(1e-3 + width as f64 / count));
        between += TIE_BREAK * &within * &within;

        let whiten =
            within.cholesky()?.l().solve_lower_triangular(&DMatrix::identity(width, width))?;
        let spread =
            (&whiten * between * whiten.transpose()).try_symmetric_eigen(1e-12, 100_000)?;
        let mut order = Vec::from_iter(0..width);
        order.sort_by(|&a, &b| spread.eigenvalues[b].total_cmp(&spread.eigenvalues[a]));
        let axes = [0, 1].map(|at| whiten.tr_mul(&spread.eigenvectors.column(order[at])));
        Some(Self { columns, axes })
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn apply(&self, rows: &[usize]) -> [Vec<f64>; 2] {
        let place = |&row: &usize| {
            let point = DVector::from_fn(self.width(), |at, _| self.columns[at].get(row));
            (self.axes[0].dot(&point), self.axes[1].dot(&point))
        };
        let (across, up) = rows.iter().map(place).unzip();
        [across, up]
    }
}
