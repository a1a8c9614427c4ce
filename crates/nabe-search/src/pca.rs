//! Rough principal directions, by subspace iteration. No bound rests on their accuracy.

use nabe_kernels::Isa;
use nabe_kernels::dense::{add_scaled, dot};
use nabe_kernels::quantized::Int16Matrix;

const ITERATIONS: usize = 2;

/// Buffers for the products of a batch of rows with some directions.
pub(crate) struct Scratch {
    pub rounded: Int16Matrix,
    pub products: Vec<f64>,
}

impl Scratch {
    pub fn new(isa: Isa, stride: usize) -> Self {
        Self { rounded: Int16Matrix::new(isa, stride), products: Vec::new() }
    }
}

/// Orthonormal directions, or zeros where the sample has no more, strongest first.
pub(crate) struct Subspace {
    isa: Isa,
    stride: usize,
    /// The sample at unit length, so that no outlier takes a direction for itself.
    sample: Vec<f32>,
    rows: Int16Matrix,
    columns: Int16Matrix,
    directions: Vec<f64>,
}

impl Subspace {
    /// Creates a subspace with no directions yet. The sample is a multiple of 16 centred rows, each
    /// `stride` long.
    pub fn new(isa: Isa, sample: &[f32], stride: usize) -> Self {
        let mut sample = sample.to_vec();
        sample.chunks_exact_mut(stride).for_each(|row| normalize(isa, row));
        let height = sample.len() / stride;
        let columns = Int16Matrix::from_rows(isa, height, &transpose(&sample, height, stride));
        let rows = Int16Matrix::from_rows(isa, stride, &sample);
        Self { isa, stride, sample, rows, columns, directions: Vec::new() }
    }

    /// Finds `count` more, up to as many in all as the sample has rows.
    pub fn grow(&mut self, count: usize) -> &[f64] {
        let (isa, stride, start) = (self.isa, self.stride, self.directions.len());
        let first = self.sample[start..][..count * stride].iter();
        self.directions.extend(first.map(|&value| f64::from(value)));
        let (mut scores, mut images) = (Vec::new(), Vec::new());
        for _ in 0..ITERATIONS {
            rounded(isa, stride, &self.directions[start..]).products(&self.rows, &mut scores);
            rounded(isa, self.rows.rows(), &scores).products(&self.columns, &mut images);
            self.directions[start..].copy_from_slice(&images);
            orthonormalize(isa, &mut self.directions, start, stride);
        }
        &self.directions[start..]
    }
}

pub(crate) fn rounded(isa: Isa, stride: usize, values: &[f64]) -> Int16Matrix {
    Int16Matrix::from_rows(isa, stride, &Vec::from_iter(values.iter().map(|&value| value as f32)))
}

fn normalize(isa: Isa, row: &mut [f32]) {
    let wide = Vec::from_iter(row.iter().map(|&value| f64::from(value)));
    let inverse = (dot(isa, &wide, &wide).sqrt() + 1e-30).recip() as f32;
    row.iter_mut().for_each(|value| *value *= inverse);
}

fn transpose(rows: &[f32], height: usize, stride: usize) -> Vec<f32> {
    let mut columns = vec![0.0; rows.len()];
    // Sixteen rows at a time fill whole cache lines.
    for (band, rows) in rows.chunks_exact(16 * stride).enumerate() {
        for (at, column) in columns.chunks_exact_mut(height).enumerate() {
            let cells = column[16 * band..][..16].iter_mut();
            cells.enumerate().for_each(|(row, cell)| *cell = rows[row * stride + at]);
        }
    }
    columns
}

/// Applies Gram–Schmidt to the directions from number `first` on.
fn orthonormalize(isa: Isa, directions: &mut [f64], first: usize, stride: usize) {
    for start in (first..directions.len()).step_by(stride) {
        let (earlier, rest) = directions.split_at_mut(start);
        let direction = &mut rest[..stride];
        let before = dot(isa, direction, direction).sqrt();
        // The second round removes what rounding left of the first.
        for other in earlier.chunks_exact(stride).chain(earlier.chunks_exact(stride)) {
            add_scaled(isa, direction, -dot(isa, direction, other), other);
        }
        let length = dot(isa, direction, direction).sqrt();
        let factor = if length > 1e-9 * before { length.recip() } else { 0.0 };
        direction.iter_mut().for_each(|value| *value *= factor);
    }
}
