//! Rough principal directions, by subspace iteration. No bound rests on their accuracy.

use nabe_kernels::Isa;
use nabe_kernels::dense::{add_scaled, dot};
use nabe_kernels::quantized::Int16Matrix;

const ITERATIONS: usize = 2;

/// Buffers for the products of a batch of rows with some directions.
pub(super) struct Scratch {
    pub rounded: Int16Matrix,
    pub products: Vec<f64>,
}

impl Scratch {
    pub fn new(isa: Isa, stride: usize) -> Self {
        Self { rounded: Int16Matrix::new(isa, stride), products: Vec::new() }
    }
}

/// `count` orthonormal directions, or zeros where the sample has no more, strongest first.
/// The sample is a multiple of 16 centred rows, each `stride` long, and at least `count`.
pub(super) fn principal_directions(
    isa: Isa,
    sample: &[f32],
    stride: usize,
    count: usize,
) -> Vec<f64> {
    // At unit length, no outlier takes a direction for itself.
    let mut rows = sample.to_vec();
    rows.chunks_exact_mut(stride).for_each(|row| normalize(isa, row));
    let height = rows.len() / stride;
    let columns = Int16Matrix::from_rows(isa, height, &transpose(&rows, height, stride));
    let mut directions = Vec::from_iter(rows[..count * stride].iter().map(|&it| f64::from(it)));
    let rows = Int16Matrix::from_rows(isa, stride, &rows);
    let mut scores = Vec::new();
    for _ in 0..ITERATIONS {
        rounded(isa, stride, &directions).products(&rows, &mut scores);
        rounded(isa, height, &scores).products(&columns, &mut directions);
        orthonormalize(isa, &mut directions, stride);
    }
    directions
}

pub(super) fn rounded(isa: Isa, stride: usize, values: &[f64]) -> Int16Matrix {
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

/// Gram–Schmidt.
fn orthonormalize(isa: Isa, directions: &mut [f64], stride: usize) {
    for start in (0..directions.len()).step_by(stride) {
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
