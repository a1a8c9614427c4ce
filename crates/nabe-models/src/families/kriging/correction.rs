//! Applies the residuals that kriging estimates to the trend's prediction.

use nabe_core::stats::{log_sum, normalise};

use super::sites::sensitivity;
use crate::families::additive::{Additive, Link};

/// A corrected probability is kept above 0 by a bend of this width.
const SOFTNESS: f64 = 0.02;

/// The multipliers of two corrections for classification. A residual may correct the log odds or
/// the probability, and the best mix of the two depends on how far the trend is off.
#[derive(Clone, Copy, Debug, Default)]
pub struct Correction {
    pub multipliers: [f64; 2],
}

/// The logarithm of the trend's probability of one class, and the two changes to it.
type Terms = [f64; 3];

fn terms(trend: &Additive, output: &[f64], residuals: &[f64]) -> Vec<Terms> {
    let sensitivity = sensitivity(trend, output);
    let of_class = |(class, &p): (usize, &f64)| {
        let residual = match output.len() {
            2 => residuals[0] * if class == 0 { -1.0 } else { 1.0 },
            _ => residuals[class],
        };
        let positive = |p: f64| (p + p.hypot(SOFTNESS)).max(1e-12);
        [p.max(1e-300).ln(), residual, (positive(p + sensitivity * residual) / positive(p)).ln()]
    };
    output.iter().enumerate().map(of_class).collect()
}

/// A row whose residuals were estimated without it.
pub(super) struct LeftOut<'a> {
    pub output: &'a [f64],
    pub residuals: &'a [f64],
    pub answer: f64,
    pub weight: f64,
}

impl Correction {
    pub fn apply(self, trend: &Additive, output: &mut [f64], residuals: &[f64]) {
        if trend.classes == 0 {
            output[0] += sensitivity(trend, output) * residuals[0];
            if trend.link == Link::Log {
                output[0] = output[0].max(0.0);
            }
        } else {
            self.probabilities(&terms(trend, output, residuals), output);
        }
    }

    fn probabilities(self, terms: &[Terms], output: &mut [f64]) {
        for (score, [log, first, second]) in output.iter_mut().zip(terms) {
            *score = log + self.multipliers[0] * first + self.multipliers[1] * second;
        }
        let total = log_sum(output);
        output.iter_mut().for_each(|score| *score = (*score - total).exp());
        normalise(output);
    }

    /// The best correction, and its loss: the log loss, or the root of the squared error. One that
    /// `is_monotone` only shifts the log odds, and so keeps the order of the trend's probabilities.
    pub(super) fn fit(trend: &Additive, rows: &[LeftOut], is_monotone: bool) -> (Self, f64) {
        /// The precision of a prior about the start.
        const RIDGE: f64 = 2.0;
        let start = [0.5, if is_monotone { 0.0 } else { 0.5 }];
        if trend.classes == 0 {
            let error = |row: &LeftOut| {
                let mut output = [row.output[0]];
                Self::default().apply(trend, &mut output, row.residuals);
                (output[0] - row.answer) * row.weight.sqrt()
            };
            return (Self::default(), rows.iter().map(error).fold(0.0, f64::hypot));
        }
        let mut all =
            Vec::from_iter(rows.iter().map(|row| terms(trend, row.output, row.residuals)));
        all.iter_mut().flatten().filter(|_| is_monotone).for_each(|terms| terms[2] = 0.0);
        let (mut trial, mut best) = (start, (Self { multipliers: start }, f64::INFINITY));
        let mut p = vec![0.0; trend.classes];
        for _ in 0..6 {
            let mut slope = [0, 1].map(|at| RIDGE * (trial[at] - start[at]));
            let mut loss = (slope[0].powi(2) + slope[1].powi(2)) / (2.0 * RIDGE);
            let [mut aa, mut ab, mut bb] = [RIDGE, 0.0, RIDGE];
            for (row, terms) in rows.iter().zip(&all) {
                Self { multipliers: trial }.probabilities(terms, &mut p);
                let class = row.answer as usize;
                let means =
                    [1, 2].map(|at| terms.iter().zip(&p).map(|(it, p)| it[at] * p).sum::<f64>());
                loss -= row.weight * p[class].max(1e-15).ln();
                (0..2).for_each(|at| slope[at] += row.weight * (means[at] - terms[class][at + 1]));
                for (terms, p) in terms.iter().zip(&p) {
                    let (a, b, mass) = (terms[1] - means[0], terms[2] - means[1], row.weight * p);
                    (aa, ab, bb) = (aa + mass * a * a, ab + mass * a * b, bb + mass * b * b);
                }
            }
            if loss > best.1 * (1.0 + 1e-9) {
                trial = [0, 1].map(|at| (trial[at] + best.0.multipliers[at]) / 2.0);
                continue;
            }
            best = (Self { multipliers: trial }, loss);
            let steps = [bb * slope[0] - ab * slope[1], aa * slope[1] - ab * slope[0]];
            trial = [0, 1].map(|at| trial[at] - steps[at] / (aa * bb - ab * ab));
        }
        best
    }
}
