//! The matrix that turns a covariance into the identity.

use nalgebra::DMatrix;

use crate::error::intact;
use crate::features::Layout;
use crate::stats::Moments;
use crate::{Error, Result};

/// Directions with less than this share of the largest variance lie outside the span.
const FLAT: f64 = 1e-11;

/// The symmetric inverse root of the correlations, after each column is divided by its deviation.
/// Of all whitenings it moves each column least, so a column's weight still means that column.
///
/// `within` takes the covariance inside the classes, and pulls its correlations toward zero as
/// far as the rows are few beside the columns, since the thinnest directions are then noise.
pub(super) fn matrix(classes: &[Moments], within: bool, layout: &Layout) -> Result<Vec<f64>> {
    intact(!classes.is_empty(), "covariances")?;
    let total = classes[1..].iter().fold(classes[0].clone(), |total, class| total.plus(class, 1.0));
    if let Some(column) = total.extreme_column() {
        return Err(Error::Magnitude(layout.number_names[column].clone()));
    }
    let moments = if within { Moments::pooled(classes.iter()) } else { total.clone() };
    let width = layout.numbers();
    let live: Vec<usize> = (0..width).filter(|&column| total.variance(column) > 0.0).collect();
    let mut matrix = vec![0.0; width * width];
    if live.is_empty() {
        return Ok(matrix);
    }
    let rows = total.weight.iter().copied().fold(0.0, f64::max);
    let kept = if within { rows / (rows + live.len() as f64) } else { 1.0 };
    let unit = |column: usize| {
        moments.covariance(column, column).max(1e-9 * total.variance(column)).sqrt()
    };
    let correlations = DMatrix::from_fn(live.len(), live.len(), |i, j| match (live[i], live[j]) {
        (i, j) if i == j => 1.0,
        (i, j) => kept * moments.covariance(i, j) / (unit(i) * unit(j)),
    });
    let mut eigen = correlations.symmetric_eigen();
    let least = FLAT * eigen.eigenvalues.max();
    eigen
        .eigenvalues
        .apply(|value| *value = if *value > least { value.sqrt().recip() } else { 0.0 });
    let root = eigen.recompose();
    for (i, &from) in live.iter().enumerate() {
        for (j, &to) in live.iter().enumerate() {
            matrix[from * width + to] = root[(i, j)] / unit(from);
        }
    }
    Ok(matrix)
}
