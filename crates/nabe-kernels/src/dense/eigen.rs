//! Eigenvalues and eigenvectors of a symmetric matrix, by Householder reduction to tridiagonal
//! form and implicit QR steps. A library's routine could be neither interrupted nor held to the
//! same bits on every instruction set.

use super::vector::{add_scaled, dot};
use crate::Isa;

/// The eigenvalues of a symmetric row-major matrix in no particular order, and a matrix whose rows
/// are their unit eigenvectors. `check` is called often, and its error ends the work.
pub fn symmetric_eigen<E>(
    isa: Isa,
    mut matrix: Vec<f64>,
    size: usize,
    check: impl Fn() -> Result<(), E>,
) -> Result<(Vec<f64>, Vec<f64>), E> {
    assert_eq!(matrix.len(), size * size);
    // With entries of at most 1, no square overflows.
    let scale = matrix.iter().fold(f64::MIN_POSITIVE, |most, entry| most.max(entry.abs()));
    matrix.iter_mut().for_each(|entry| *entry /= scale);
    let mut subdiagonal = vec![0.0; size.saturating_sub(1)];
    for (k, entry) in subdiagonal.iter_mut().enumerate() {
        check()?;
        *entry = reflect(isa, &mut matrix[k * size..], size, k);
    }
    let mut diagonal: Vec<f64> = (0..size).map(|i| matrix[i * size + i]).collect();
    let mut vectors = vec![0.0; size * size];
    vectors.iter_mut().step_by(size + 1).for_each(|entry| *entry = 1.0);
    for k in (0..subdiagonal.len()).rev() {
        check()?;
        let normal = &matrix[k * size..][k + 1..size];
        for row in vectors.chunks_exact_mut(size).skip(k + 1) {
            let projection = dot(isa, &row[k + 1..], normal);
            add_scaled(isa, &mut row[k + 1..], -2.0 * projection, normal);
        }
    }
    let norm =
        diagonal.iter().chain(&subdiagonal).fold(0.0, |most: f64, entry| most.max(entry.abs()));
    let is_coupled = |entry: &f64| entry.abs() > f64::EPSILON * norm;
    while let Some(last) = subdiagonal.iter().rposition(is_coupled) {
        check()?;
        let first = subdiagonal[..last].iter().rposition(|e| !is_coupled(e)).map_or(0, |at| at + 1);
        let (diagonal, subdiagonal) =
            (&mut diagonal[first..last + 2], &mut subdiagonal[first..=last]);
        isa.vectorise(
            #[inline(always)]
            || qr_step(diagonal, subdiagonal, &mut vectors[first * size..], size),
        );
    }
    diagonal.iter_mut().for_each(|value| *value *= scale);
    Ok((diagonal, vectors))
}

/// Clears row and column `k` past the entry next to the diagonal, and returns that entry. `rows`
/// starts at row `k`, where the unit normal of the reflection is left.
fn reflect(isa: Isa, rows: &mut [f64], size: usize, k: usize) -> f64 {
    let (normal, below) = rows[k + 1..].split_at_mut(size - k - 1);
    let length = dot(isa, normal, normal).sqrt().copysign(normal[0]);
    if length.abs() < 1e-100 {
        normal.fill(0.0);
        return 0.0;
    }
    normal[0] += length;
    let unit = dot(isa, normal, normal).sqrt().recip();
    normal.iter_mut().for_each(|entry| *entry *= unit);
    let mut image: Vec<f64> =
        below.chunks_exact(size).map(|row| dot(isa, &row[k + 1..], normal)).collect();
    let projection = dot(isa, &image, normal);
    add_scaled(isa, &mut image, -projection, normal);
    for (i, row) in below.chunks_exact_mut(size).enumerate() {
        add_scaled(isa, &mut row[k + 1..], -2.0 * normal[i], &image);
        add_scaled(isa, &mut row[k + 1..], -2.0 * image[i], normal);
    }
    -length
}

/// One step with Wilkinson's shift on an unreduced tridiagonal block.
#[inline(always)]
fn qr_step(diagonal: &mut [f64], subdiagonal: &mut [f64], vectors: &mut [f64], size: usize) {
    let end = subdiagonal.len();
    let (half, square) = ((diagonal[end - 1] - diagonal[end]) / 2.0, subdiagonal[end - 1].powi(2));
    let shift = diagonal[end] - square / (half + (half * half + square).sqrt().copysign(half));
    let (mut kept, mut bulge) = (diagonal[0] - shift, subdiagonal[0]);
    for k in 0..end {
        let length = (kept * kept + bulge * bulge).sqrt();
        let (cos, sin) = if length > 0.0 { (kept / length, bulge / length) } else { (1.0, 0.0) };
        if k > 0 {
            subdiagonal[k - 1] = length;
        }
        let (a, b, c) = (diagonal[k], subdiagonal[k], diagonal[k + 1]);
        diagonal[k] = cos * cos * a + 2.0 * cos * sin * b + sin * sin * c;
        diagonal[k + 1] = sin * sin * a - 2.0 * cos * sin * b + cos * cos * c;
        subdiagonal[k] = cos * sin * (c - a) + (cos * cos - sin * sin) * b;
        if k + 1 < end {
            (kept, bulge) = (subdiagonal[k], sin * subdiagonal[k + 1]);
            subdiagonal[k + 1] *= cos;
        }
        let (upper, lower) = vectors[k * size..][..2 * size].split_at_mut(size);
        for (u, v) in upper.iter_mut().zip(lower) {
            (*u, *v) = (cos * *u + sin * *v, cos * *v - sin * *u);
        }
    }
}
