//! Principal axes for a tree over correlated columns.
//!
//! Where columns move together, as pixels do, no single one separates the rows, but a few principal
//! directions do. They are orthonormal, so differences along them still bound Euclidean distance
//! from below. They need not be accurate for that, and come from a sample.

use nabe_kernels::dense::dot;
use nabe_kernels::quantized::Norm;
use nabe_kernels::{Floats, Isa, Pairs, Reduction};

use super::embedding::EmbeddedRows;
use super::sample::Sample;
use crate::pca::Subspace;

/// The number of directions.
pub(super) const COUNT: usize = 8;
/// This many rows find the directions, and as many again validate them.
const SAMPLE: usize = 128;
/// With fewer rows, a tree has too few leaves to skip any.
const MIN_ROWS: usize = 8192;

pub(super) struct PrincipalAxes {
    isa: Isa,
    ones: Vec<f64>,
    directions: Vec<f64>,
}

impl PrincipalAxes {
    /// Finds the axes. Returns `None` unless the directions hold a quarter of the variance, and
    /// twice what as many columns hold. Short of that, a tree gains less than the extra pass over
    /// the rows costs.
    pub fn find(embedded: &EmbeddedRows, rows: &[u32]) -> Option<Self> {
        let embedding = embedded.embedding;
        let (isa, width, stride) = (embedding.isa, embedding.width(), embedding.stride());
        if embedding.norm != Norm::Euclidean || width <= 2 * COUNT || rows.len() < MIN_ROWS {
            return None;
        }
        let sample = Sample::new(embedded, rows, 2 * SAMPLE);
        let (fitting, validation) = sample.residuals.split_at(SAMPLE * stride);
        let directions = Subspace::new(isa, fitting, stride).grow(COUNT).to_vec();
        let directions = directions.chunks_exact(stride).flat_map(|it| &it[..width]).copied();
        let axes = Self { isa, ones: vec![1.0; width], directions: directions.collect() };
        let (mut explained, mut columns) = (0.0, vec![0.0; width]);
        for row in validation.chunks_exact(stride) {
            let row = Vec::from_iter(row.iter().map(|&value| f64::from(value)));
            explained += axes.project(&row).iter().map(|value| value * value).sum::<f64>();
            columns.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
        }
        columns.sort_unstable_by(|a, b| b.total_cmp(a));
        let (total, best): (f64, f64) = (columns.iter().sum(), columns.iter().take(COUNT).sum());
        (explained > total / 4.0 && explained > 2.0 * best && axes.are_orthonormal())
            .then_some(axes)
    }

    pub fn project(&self, point: &[f64]) -> [f64; COUNT] {
        let (query, weights) = (&point[..self.ones.len()], &self.ones[..]);
        let rows: [u32; COUNT] = std::array::from_fn(|row| row as u32);
        let mut projection = [0.0; COUNT];
        Pairs { query, weights, matrix: Floats::F64(&self.directions), rows: &rows }.reduce(
            self.isa,
            Reduction::Products,
            &mut projection,
        );
        projection
    }

    /// A direction of zeros is allowed.
    fn are_orthonormal(&self) -> bool {
        let directions = || self.directions.chunks_exact(self.ones.len()).enumerate();
        directions().all(|(i, a)| {
            directions().all(|(j, b)| dot(self.isa, a, b).abs() < f64::from(i == j) + 1e-9)
        })
    }
}
