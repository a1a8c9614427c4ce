//! An exponential that vectorises, and probabilities from their logarithms.

use std::f64::consts::LOG2_E;

use crate::Isa;

/// Adding this leaves the nearest whole number in the low bits of the sum.
pub(crate) const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// The coefficients of the series for `eˣ`.
pub(crate) const TAYLOR: [f64; 14] = {
    let (mut terms, mut n) = ([1.0; 14], 1);
    while n < terms.len() {
        terms[n] = terms[n - 1] / n as f64;
        n += 1;
    }
    terms
};

/// `eˣ` for `x ≤ 0`, within two units in the last place. Results below the normal range are 0.
#[inline(always)]
pub(super) fn exp(x: f64) -> f64 {
    // ln 2 in two parts; the first has so few bits that its multiples are exact.
    const LN2_HIGH: f64 = 0.693_145_751_953_125;
    const LN2_LOW: f64 = 1.428_606_820_309_417_3e-6;
    let shifted = x * LOG2_E + ROUNDER;
    let exponent = shifted - ROUNDER;
    let rest = x - exponent * LN2_HIGH - exponent * LN2_LOW;
    let mut series = 0.0;
    for term in TAYLOR.iter().rev() {
        series = series * rest + term;
    }
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    if x > -708.0 { series * power } else { 0.0 }
}

/// Replaces each value, which must not be positive, by its exponential.
pub fn exponentiate(isa: Isa, values: &mut [f64]) {
    isa.vectorise(
        #[inline(always)]
        || {
            for value in values {
                *value = exp(*value);
            }
        },
    );
}

/// Turns each row of logarithms into shares of their sum, and tells `summed` the row's number,
/// its largest logarithm and the sum relative to that. A row of −∞ becomes zeros, with sum 0.
pub fn softmax_rows(
    isa: Isa,
    rows: &mut [f64],
    width: usize,
    mut summed: impl FnMut(usize, f64, f64),
) {
    const GROUP: usize = 64;
    for (group, rows) in rows.chunks_mut(GROUP * width).enumerate() {
        let mut maxima = [0.0; GROUP];
        for (row, max) in rows.chunks_exact_mut(width).zip(&mut maxima) {
            *max = row.iter().fold(f64::MIN, |max, &value| if value > max { value } else { max });
            row.iter_mut().for_each(|value| *value -= *max);
        }
        exponentiate(isa, rows);
        for (offset, (row, max)) in rows.chunks_exact_mut(width).zip(maxima).enumerate() {
            let sum: f64 = row.iter().sum();
            let share = if sum > 0.0 { sum.recip() } else { 0.0 };
            row.iter_mut().for_each(|value| *value *= share);
            summed(group * GROUP + offset, max, sum);
        }
    }
}
