//! Eigenvalues and eigenvectors of a symmetric matrix: Householder reduction to a tridiagonal
//! matrix, then implicit QR steps with Wilkinson's shift.
//!
//! It is plain arithmetic in a fixed order, so every processor gives the same bits, and it can be
//! cancelled. Entries must be of moderate size, as correlations are.

use crate::Result;
use crate::monitor::Monitor;

pub struct Eigen {
    /// In no order.
    pub values: Vec<f64>,
    /// One row of unit length for each value.
    pub vectors: Vec<f64>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_multiple(sum: &mut [f64], factor: f64, row: &[f64]) {
    sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += factor * value);
}

impl Eigen {
    /// `matrix` is row-major, with `size` rows, and at least one.
    pub fn of(mut matrix: Vec<f64>, size: usize, progress: &dyn Monitor) -> Result<Self> {
        let mut vectors = vec![0.0; size * size];
        vectors.iter_mut().step_by(size + 1).for_each(|diagonal| *diagonal = 1.0);
        let mut off_diagonal = Vec::with_capacity(size);
        for column in 0..size - 1 {
            progress.check()?;
            off_diagonal.push(reflect(&mut matrix, &mut vectors, size, column));
        }
        let values = matrix.into_iter().step_by(size + 1).collect();
        let mut eigen = Self { values, vectors };
        let scale = eigen.values.iter().chain(&off_diagonal).fold(0.0, |max, it| it.abs().max(max));
        let is_significant = |value: &f64| value.abs() > f64::EPSILON * scale;
        // A step converges cubically, so each value takes two or three.
        for _ in 0..30 * size {
            progress.check()?;
            let Some(last) = off_diagonal.iter().rposition(is_significant) else { break };
            let first = off_diagonal[..last]
                .iter()
                .rposition(|it| !is_significant(it))
                .map_or(0, |at| at + 1);
            eigen.step(&mut off_diagonal, first, last);
        }
        Ok(eigen)
    }

    /// One QR step on the block whose off-diagonal entries run from `first` to `last`.
    fn step(&mut self, off_diagonal: &mut [f64], first: usize, last: usize) {
        let (size, diagonal) = (self.values.len(), &mut self.values);
        let (half, square) =
            ((diagonal[last] - diagonal[last + 1]) / 2.0, off_diagonal[last].powi(2));
        let shift =
            diagonal[last + 1] - square / (half + (half * half + square).sqrt().copysign(half));
        let (mut kept, mut bulge) = (diagonal[first] - shift, off_diagonal[first]);
        for at in first..=last {
            let length = (kept * kept + bulge * bulge).sqrt();
            let (cos, sin) =
                if length > 0.0 { (kept / length, bulge / length) } else { (1.0, 0.0) };
            if at > first {
                off_diagonal[at - 1] = length;
            }
            let (upper, lower, between) = (diagonal[at], diagonal[at + 1], off_diagonal[at]);
            let moved = sin * (sin * (lower - upper) + 2.0 * cos * between);
            (diagonal[at], diagonal[at + 1]) = (upper + moved, lower - moved);
            off_diagonal[at] = cos * sin * (lower - upper) + (cos * cos - sin * sin) * between;
            if at < last {
                (kept, bulge) = (off_diagonal[at], sin * off_diagonal[at + 1]);
                off_diagonal[at + 1] *= cos;
            }
            let (one, other) = self.vectors[at * size..][..2 * size].split_at_mut(size);
            for (a, b) in one.iter_mut().zip(other) {
                (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
            }
        }
    }
}

/// Reflects the rows and columns past `column` so that it has one entry off the diagonal, which
/// is returned. The rows of `vectors` are reflected alike.
fn reflect(matrix: &mut [f64], vectors: &mut [f64], size: usize, column: usize) -> f64 {
    let next = column + 1;
    let mut normal = matrix[column * size..][next..size].to_vec();
    if dot(&normal[1..], &normal[1..]) < 1e-280 {
        return normal[0];
    }
    let entry = -dot(&normal, &normal).sqrt().copysign(normal[0]);
    normal[0] -= entry;
    let factor = 2.0 / dot(&normal, &normal);
    let block = &mut matrix[next * size..];
    let mut image =
        Vec::from_iter(block.chunks_exact(size).map(|row| factor * dot(&row[next..], &normal)));
    let along = factor / 2.0 * dot(&image, &normal);
    add_multiple(&mut image, -along, &normal);
    for (at, row) in block.chunks_exact_mut(size).enumerate() {
        add_multiple(&mut row[next..], -normal[at], &image);
        add_multiple(&mut row[next..], -image[at], &normal);
    }
    let (rows, mut mix) = (&mut vectors[next * size..], vec![0.0; size]);
    rows.chunks_exact(size).zip(&normal).for_each(|(row, &it)| add_multiple(&mut mix, it, row));
    for (row, &component) in rows.chunks_exact_mut(size).zip(&normal) {
        add_multiple(row, -factor * component, &mix);
    }
    entry
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vectors_are_orthonormal_and_the_matrix_only_stretches_them() {
        let entries: [fn(usize, usize) -> f64; 4] = [
            |i, j| ((i * j + i + j) as f64).sin(),
            |i, j| f64::from(i == j),
            |i, j| f64::from(i % 3 == j % 3),
            |i, j| f64::from(i.abs_diff(j) == 1),
        ];
        for (size, entry) in [1, 2, 3, 40].into_iter().flat_map(|n| entries.map(|it| (n, it))) {
            let matrix = Vec::from_iter((0..size * size).map(|at| entry(at / size, at % size)));
            let Eigen { values, vectors } = Eigen::of(matrix.clone(), size, &()).unwrap();
            for (at, vector) in vectors.chunks(size).enumerate() {
                for (other, (row, second)) in
                    matrix.chunks(size).zip(vectors.chunks(size)).enumerate()
                {
                    assert!((dot(row, vector) - values[at] * vector[other]).abs() < 1e-12);
                    assert!((dot(vector, second) - f64::from(at == other)).abs() < 1e-12);
                }
            }
        }
    }
}
