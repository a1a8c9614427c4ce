//! A sum of exponentials that neither underflows nor overflows.

use std::f64::consts::{LN_2, LOG2_E};

use super::GROUP;
use crate::Isa;
use crate::dense::TAYLOR;

/// The number of partial sums that are kept side by side.
const LANES: usize = 16;

/// `eˣ` for `x ≤ 0`, to within 10⁻¹⁵ of the largest term, which is 1.
#[inline(always)]
fn exponential(log: f64) -> f64 {
    // Adding this leaves the nearest whole number, plus the exponent's bias, in the low bits.
    const ROUNDER: f64 = crate::dense::ROUNDER + 1023.0;
    let shifted = log * LOG2_E + ROUNDER;
    let x = log - (shifted - ROUNDER) * LN_2;
    // Estrin's scheme. By Horner's, each step would wait for the one before.
    let (square, fourth) = (x * x, (x * x) * (x * x));
    let four =
        |n: usize| (TAYLOR[n] + TAYLOR[n + 1] * x) + (TAYLOR[n + 2] + TAYLOR[n + 3] * x) * square;
    let series = 1.0 + x * (four(1) + fourth * (four(5) + fourth * four(9)));
    if log > -700.0 { series * f64::from_bits(shifted.to_bits() << 52) } else { 0.0 }
}

/// A sum, kept relative to its largest term.
#[derive(Clone, Copy, Debug)]
pub struct LogSum {
    /// The logarithm of the largest term.
    top: f64,
    sums: [f64; LANES],
}

impl Default for LogSum {
    fn default() -> Self {
        Self { top: f64::MIN, sums: [0.0; LANES] }
    }
}

impl LogSum {
    /// The logarithm of the sum, which is −∞ for no terms.
    pub fn log(&self) -> f64 {
        self.top + self.sums.iter().sum::<f64>().ln()
    }

    /// Adds `e^log`.
    pub fn add(&mut self, log: f64) {
        self.raise(log);
        self.sums[0] += (log - self.top).exp();
    }

    /// Adds `e^(factor · value + offset)` for each lane.
    pub fn add_group(
        &mut self,
        isa: Isa,
        factor: f64,
        values: &[f64; GROUP],
        offsets: &[f64; GROUP],
    ) {
        isa.vectorise(
            #[inline(always)]
            || {
                let mut terms = [0.0; GROUP];
                (0..GROUP).for_each(|lane| terms[lane] = factor * values[lane] + offsets[lane]);
                let top = self.top;
                if terms.iter().fold(false, |any, &log| any | (log > top)) {
                    self.raise(terms.iter().copied().fold(top, f64::max));
                }
                let (top, mut sums) = (self.top, self.sums);
                for term in &mut terms {
                    *term = exponential(*term - top);
                }
                for terms in terms.as_chunks::<LANES>().0 {
                    (0..LANES).for_each(|lane| sums[lane] += terms[lane]);
                }
                self.sums = sums;
            },
        );
    }

    fn raise(&mut self, top: f64) {
        if top > self.top {
            let factor = (self.top - top).exp();
            (self.top, self.sums) = (top, self.sums.map(|sum| sum * factor));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponentials_are_right_to_rounding() {
        for log in (0..6400).map(|step| -0.0173 * f64::from(step)) {
            assert!((exponential(log) - log.exp()).abs() < 1e-15);
        }
    }

    #[test]
    fn terms_far_below_the_range_of_a_double_still_add_up() {
        let mut offsets = [-5000.0; GROUP];
        offsets[7] = f64::NEG_INFINITY;
        for isa in Isa::available() {
            let mut sum = LogSum::default();
            assert_eq!(sum.log(), f64::NEG_INFINITY);
            sum.add(-9000.0);
            sum.add_group(isa, -0.5, &[2.0; GROUP], &offsets);
            assert!((sum.log() - (63_f64.ln() - 5001.0)).abs() < 1e-11);
        }
    }
}
