//! A mixture of the Matérn correlations of orders 1/2, 3/2 and 5/2.
//!
//! At distance d it is (1 + s·d + s²·d²/3)·e⁻ᵈ. The three have the shares 1 − s, s − s² and s², so
//! it is positive definite for any smoothness s from 0 to 1.

use super::exp::exp;
use crate::Isa;

/// Keeps the slope finite where two rows coincide.
const MIN_SQUARE: f64 = 1e-12;

/// Replaces each squared distance by its correlation.
pub fn matern(isa: Isa, smoothness: f64, squares: &mut [f64]) {
    let curvature = smoothness * smoothness / 3.0;
    isa.vectorise(
        #[inline(always)]
        || {
            for value in squares {
                let d = distance(*value);
                *value = (1.0 + d * (smoothness + d * curvature)) * exp(-d);
            }
        },
    );
}

/// Evaluates [`matern`], and writes the derivatives by the squared distance and by the smoothness.
pub fn matern_slopes(
    isa: Isa,
    smoothness: f64,
    squares: &mut [f64],
    by_square: &mut [f64],
    by_smoothness: &mut [f64],
) {
    let (s, curvature) = (smoothness, smoothness * smoothness / 3.0);
    isa.vectorise(
        #[inline(always)]
        || {
            for ((value, by_square), by_s) in squares.iter_mut().zip(by_square).zip(by_smoothness) {
                let d = distance(*value);
                let decay = exp(-d);
                *value = (1.0 + d * (s + d * curvature)) * decay;
                *by_square = -0.5 * decay * ((1.0 - s) / d + s + curvature * (d - 2.0));
                *by_s = decay * d * (1.0 + d * s * (2.0 / 3.0));
            }
        },
    );
}

#[inline(always)]
fn distance(square: f64) -> f64 {
    (if square > MIN_SQUARE { square } else { MIN_SQUARE }).sqrt()
}
