//! Making probabilities mean what they say: each becomes (p + floor)^power, over their sum. This
//! never changes which class is likeliest.

use nabe_kernels::Isa;
use nabe_kernels::dense::softmax_rows;
use serde::{Deserialize, Serialize};

use crate::data::Examples;

/// The small floors suit naive Bayes on words, whose log odds run into the hundreds.
const FLOORS: [f64; 6] = [1e-2, 1e-3, 1e-4, 1e-8, 1e-20, 1e-80];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Calibration {
    floor: f64,
    power: f64,
}

impl Calibration {
    /// The least log loss. One row's worth of doubt is spread over all the labels, as Platt does,
    /// so that rows that are all right do not teach certainty.
    pub fn fit(outputs: &[f64], tested: &Examples) -> Self {
        let doubt = 1.0 / (tested.rows() as f64 + 2.0);
        let fit = |floor: f64| {
            let logs: Vec<f64> = outputs.iter().map(|p| (p + floor).ln()).collect();
            let (mut power, mut best) =
                (1f64.min(-8.0 / floor.ln()), (f64::INFINITY, Self { floor, power: 1.0 }));
            for _ in 0..8 {
                let [loss, slope, curve] = loss_along_power(&logs, power, doubt, tested);
                best = if loss < best.0 { (loss, Self { floor, power }) } else { best };
                let next =
                    (power - slope / curve.max(1e-12)).max(power / 3.0).min(power * 2.0).min(4.0);
                if (std::mem::replace(&mut power, next) - next).abs() < 0.01 * next {
                    break;
                }
            }
            best
        };
        FLOORS[1..]
            .iter()
            .map(|&floor| fit(floor))
            .fold(fit(FLOORS[0]), |a, b| if b.0 < a.0 { b } else { a })
            .1
    }

    pub fn apply(self, outputs: &mut [f64], classes: usize) {
        outputs.iter_mut().for_each(|p| *p = self.power * (*p + self.floor).ln());
        softmax_rows(Isa::current(), outputs, classes, |_, _, _| {});
    }
}

/// The log loss, and its first two derivatives.
fn loss_along_power(logs: &[f64], power: f64, doubt: f64, tested: &Examples) -> [f64; 3] {
    let (classes, mut sums) = (tested.layout.classes, [0.0; 3]);
    let mut shares: Vec<f64> = logs.iter().map(|log| power * log).collect();
    softmax_rows(Isa::current(), &mut shares, classes, |row, top, sum| {
        sums[0] += tested.weight(row) * (top + sum.ln())
    });
    for (row, (logs, shares)) in
        logs.chunks_exact(classes).zip(shares.chunks_exact(classes)).enumerate()
    {
        let truth = (1.0 - doubt) * logs[tested.class(row)]
            + doubt * logs.iter().sum::<f64>() / classes as f64;
        let mean: f64 = logs.iter().zip(shares).map(|(log, share)| log * share).sum();
        let variance: f64 =
            logs.iter().zip(shares).map(|(log, share)| (log - mean).powi(2) * share).sum();
        for (sum, term) in sums.iter_mut().zip([-power * truth, mean - truth, variance]) {
            *sum += tested.weight(row) * term;
        }
    }
    sums
}
