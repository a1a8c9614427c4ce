//! Sums over short lists, taken in order so that they are the same on every processor.

#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The largest absolute value, and never 0, so that it can divide the values.
pub fn magnitude(values: &[f64]) -> f64 {
    values.iter().fold(f64::MIN_POSITIVE, |top, it| it.abs().max(top))
}

/// The mean and the standard deviation of values whose masses add up to 1.
pub fn moments(values: &[f64], masses: &[f64]) -> (f64, f64) {
    let mean = dot(values, masses);
    let squares = values.iter().zip(masses).map(|(value, mass)| (value - mean).powi(2) * mass);
    (mean, squares.sum::<f64>().sqrt())
}
