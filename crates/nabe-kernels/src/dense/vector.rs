//! Operations on pairs of vectors.

use crate::Isa;

/// The inner product of two vectors of one length.
#[inline]
pub fn dot(isa: Isa, a: &[f64], b: &[f64]) -> f64 {
    isa.vectorise(
        #[inline(always)]
        || inline_dot(a, b),
    )
}

/// Adds `factor · more` to `sums`.
#[inline]
pub fn add_scaled(isa: Isa, sums: &mut [f64], factor: f64, more: &[f64]) {
    isa.vectorise(
        #[inline(always)]
        || sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += factor * more),
    );
}

#[inline(always)]
pub(super) fn inline_dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_tail.iter().zip(b_tail).map(|(a, b)| a * b).sum::<f64>()
}
