//! The matrix that turns a covariance into the identity.

use crate::error::intact;
use crate::features::Layout;
use crate::monitor::Monitor;
use crate::stats::{Eigen, Moments};
use crate::{Error, Result};

/// Directions with less than this share of the largest variance lie outside the span.
const FLAT: f64 = 1e-11;

/// The symmetric inverse root of the correlations, after each column is divided by its deviation.
/// Of all whitenings it moves each column least, so a column's weight still means that column.
///
/// `within` takes the covariance inside the classes, and pulls its correlations toward zero as
/// far as the rows are few beside the columns, since the thinnest directions are then noise.
pub(super) fn matrix(
    classes: &[Moments],
    within: bool,
    layout: &Layout,
    progress: &dyn Monitor,
) -> Result<Vec<f64>> {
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
    let correlation = |at: usize| match (live[at / live.len()], live[at % live.len()]) {
        (i, j) if i == j => 1.0,
        (i, j) => kept * moments.covariance(i, j) / (unit(i) * unit(j)),
    };
    let correlations = (0..live.len().pow(2)).map(correlation).collect();
    let Eigen { values, vectors } = Eigen::of(correlations, live.len(), progress)?;
    let least = FLAT * values.iter().copied().fold(0.0, f64::max);
    let mut root = vec![0.0; live.len()];
    for (at, &from) in live.iter().enumerate() {
        progress.check()?;
        root.fill(0.0);
        for (vector, &value) in vectors.chunks_exact(live.len()).zip(&values) {
            let factor = if value > least { vector[at] / value.sqrt() / unit(from) } else { 0.0 };
            root.iter_mut().zip(vector).for_each(|(sum, part)| *sum += factor * part);
        }
        live.iter().zip(&root).for_each(|(&to, &entry)| matrix[from * width + to] = entry);
    }
    Ok(matrix)
}
