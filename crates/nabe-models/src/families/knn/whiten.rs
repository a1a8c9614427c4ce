//! The matrix that turns a covariance into the identity.

use nabe_core::error::ensure_valid;
use nabe_core::features::Layout;
use nabe_core::monitor::Monitor;
use nabe_core::stats::{Eigen, Moments};
use nabe_core::{Error, Result};

/// Directions with less than this fraction of the largest variance lie outside the span.
const RANK_TOLERANCE: f64 = 1e-11;

/// The symmetric inverse root of the correlations, after each column is divided by its deviation.
/// Of all whitenings it moves each column least, so a column's weight still means that column.
///
/// `within` uses the within-class covariance, and shrinks its correlations toward zero, the more so
/// the fewer rows there are per column, since the directions of least variance are then noise.
pub(super) fn matrix(
    classes: &[Moments],
    within: bool,
    layout: &Layout,
    progress: &dyn Monitor,
) -> Result<Vec<f64>> {
    ensure_valid(!classes.is_empty(), "covariances")?;
    let total = classes[1..].iter().fold(classes[0].clone(), |total, class| total.plus(class, 1.0));
    if let Some(column) = total.extreme_column() {
        return Err(Error::Magnitude(layout.number_names[column].clone()));
    }
    let moments = if within { Moments::pooled(classes.iter()) } else { total.clone() };
    let width = layout.numbers();
    let varying: Vec<usize> = (0..width).filter(|&column| total.variance(column) > 0.0).collect();
    let mut matrix = vec![0.0; width * width];
    if varying.is_empty() {
        return Ok(matrix);
    }
    let rows = total.weight.iter().copied().fold(0.0, f64::max);
    let kept = if within { rows / (rows + varying.len() as f64) } else { 1.0 };
    let unit = |column: usize| {
        moments.covariance(column, column).max(1e-9 * total.variance(column)).sqrt()
    };
    let correlation = |at: usize| match (varying[at / varying.len()], varying[at % varying.len()]) {
        (i, j) if i == j => 1.0,
        (i, j) => kept * moments.covariance(i, j) / (unit(i) * unit(j)),
    };
    let correlations = (0..varying.len().pow(2)).map(correlation).collect();
    let Eigen { values, vectors } = Eigen::of(correlations, varying.len(), progress)?;
    let min_eigenvalue = RANK_TOLERANCE * values.iter().copied().fold(0.0, f64::max);
    let mut root = vec![0.0; varying.len()];
    for (at, &from) in varying.iter().enumerate() {
        progress.check()?;
        root.fill(0.0);
        for (vector, &value) in vectors.chunks_exact(varying.len()).zip(&values) {
            let factor =
                if value > min_eigenvalue { vector[at] / value.sqrt() / unit(from) } else { 0.0 };
            root.iter_mut().zip(vector).for_each(|(sum, part)| *sum += factor * part);
        }
        varying.iter().zip(&root).for_each(|(&to, &entry)| matrix[from * width + to] = entry);
    }
    Ok(matrix)
}

/// A root of the layout's stated inverse covariance, taken in units where its diagonal is 1.
pub(super) fn stated(layout: &Layout, progress: &dyn Monitor) -> Result<Vec<f64>> {
    let (width, precision) = (layout.numbers(), &layout.precision);
    let unit =
        |at: usize| Some(precision[at * (width + 1)].sqrt()).filter(|&it| it > 0.0).unwrap_or(1.0);
    let scaled = |at: usize| {
        let (i, j) = (at / width, at % width);
        precision[at].midpoint(precision[j * width + i]) / unit(i) / unit(j)
    };
    let Eigen { values, vectors } =
        Eigen::of((0..width * width).map(scaled).collect(), width, progress)?;
    if !values.iter().all(|&value| value >= -1e-8) {
        return Err(Error::Setting(
            "the stated inverse covariance is not positive semi-definite".into(),
        ));
    }
    let mut matrix = vec![0.0; width * width];
    for (from, row) in matrix.chunks_exact_mut(width).enumerate() {
        progress.check()?;
        for (vector, value) in vectors.chunks_exact(width).zip(&values) {
            let factor = vector[from] * value.max(0.0).sqrt() * unit(from);
            row.iter_mut().zip(vector).for_each(|(sum, part)| *sum += factor * part);
        }
    }
    Ok(matrix)
}
