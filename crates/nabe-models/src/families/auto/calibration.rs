//! Probability calibration. Each p becomes (p + floor)^power · e^(slope p) / (1 − ln p)^tail, over
//! their sum. That rises strictly with p, so the likeliest class stays the likeliest.
//!
//! The slope sharpens the middle of the range apart from its ends, where a mean of models errs
//! differently.
//!
//! The floor limits the loss of a confident mistake, but it would give every p far below it the
//! same value. The tail keeps those apart, and so preserves the ranking of rows however confident
//! the members are: naive Bayes on words has log odds in the thousands.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_core::stats::dot;
use nabe_kernels::Isa;
use nabe_kernels::dense::softmax_rows;

use crate::data::Examples;

const FLOORS: [f64; 6] = [1e-2, 1e-3, 1e-4, 1e-8, 1e-20, 1e-80];
const TAILS: [f64; 2] = [0.1, 1.0];
/// The largest log odds that the power may give. Past about 37 a probability rounds to 1, and the
/// tail needs room below that.
const MAX_LOG_ODDS: f64 = 18.0;
/// The precision of a Gaussian prior on the slope, which keeps it near 0 on few rows.
const SLOPE_PRIOR: f64 = 1.0;
/// The most that the slope may add to the log odds.
const MAX_SLOPE: f64 = 6.0;
/// Used for ln 0: just below the logarithm of the smallest positive double.
const LOG_ZERO: f64 = -745.0;

#[derive(Clone, Copy, Debug)]
pub struct Calibration {
    pub floor: f64,
    pub power: f64,
    pub slope: f64,
    pub tail: f64,
}

/// Returns ln(1 − ln p), given ln p.
fn tail_term(log: f64) -> f64 {
    (1.0 - if log.is_finite() { log.min(0.0) } else { LOG_ZERO }).ln()
}

impl Calibration {
    /// Minimises the log loss: the floor is chosen first, and then the tail.
    pub fn fit(outputs: &[f64], tested: &Examples, progress: &dyn Monitor) -> Result<Self> {
        let tails: Vec<f64> = outputs.iter().map(|p| tail_term(p.ln())).collect();
        let fit = |floor: f64, tail: f64| {
            let logs: Vec<f64> = outputs.iter().map(|p| (p + floor).ln()).collect();
            let max_power = -MAX_LOG_ODDS / floor.ln();
            let mut trial = Self { floor, power: 1f64.min(-8.0 / floor.ln()), slope: 0.0, tail };
            let mut best = (f64::INFINITY, trial);
            for _ in 0..8 {
                progress.check()?;
                let Loss { loss, gradient: [a, b], hessian: [aa, ab, bb] } =
                    trial.loss([&logs, outputs, &tails], tested);
                best = if loss < best.0 { (loss, trial) } else { best };
                let Self { power, slope, .. } = trial;
                let step = (bb * a - ab * b) / (aa * bb - ab * ab).max(1e-12);
                trial.power = (power - step).max(power / 3.0).min(power * 2.0).min(max_power);
                // The slope is the best for that power. A lower one would turn the order of rows.
                let step = ((b + ab * (trial.power - power)) / bb).clamp(-1.0, 1.0);
                trial.slope = (slope - step).max(-0.9 * trial.power).min(MAX_SLOPE);
                if (power - trial.power).abs() + (slope - trial.slope).abs() / 4.0
                    < 0.01 * trial.power
                {
                    break;
                }
            }
            Ok::<_, nabe_core::Error>(best)
        };
        let better = |a: (f64, Self), b: (f64, Self)| if b.0 < a.0 { b } else { a };
        let mut best = fit(FLOORS[0], TAILS[0])?;
        for &floor in &FLOORS[1..] {
            best = better(best, fit(floor, TAILS[0])?);
        }
        Ok(better(best, fit(best.1.floor, TAILS[1])?).1)
    }

    /// Returns whether the calibration tells apart probabilities that are too small for a double.
    pub fn has_tail(self) -> bool {
        self.tail > 0.0
    }

    pub fn apply(self, outputs: &mut [f64], classes: usize) {
        outputs.iter_mut().for_each(|p| *p = self.score(*p, p.ln()));
        softmax_rows(Isa::current(), outputs, classes, |_, _, _| {});
    }

    /// Turns the logarithms of probabilities into calibrated probabilities.
    pub fn apply_to_logs(self, logs: &mut [f64], classes: usize) {
        logs.iter_mut().for_each(|log| *log = self.score(log.exp(), *log));
        softmax_rows(Isa::current(), logs, classes, |_, _, _| {});
    }

    fn score(self, p: f64, log: f64) -> f64 {
        self.power * (p + self.floor).ln() + self.slope * p - self.tail * tail_term(log)
    }

    /// As in Platt scaling, the labels are smoothed by one row's worth, so that perfect predictions
    /// do not push the probabilities to 0 and 1. `terms` has what the power, the slope and the tail
    /// multiply.
    fn loss(self, terms: [&[f64]; 3], tested: &Examples) -> Loss {
        let (classes, smoothing) = (tested.layout.classes, 1.0 / (tested.rows() as f64 + 2.0));
        let unit = tested.totals().iter().sum::<f64>() / tested.counts().iter().sum::<f64>();
        let prior = SLOPE_PRIOR * unit;
        let mut found = Loss {
            loss: prior * self.slope * self.slope / 2.0,
            gradient: [0.0, prior * self.slope],
            hessian: [0.0, 0.0, prior],
        };
        let score = |[log, p, tail]: [f64; 3]| self.power * log + self.slope * p - self.tail * tail;
        let mut calibrated =
            Vec::from_iter((0..terms[0].len()).map(|at| score(terms.map(|it| it[at]))));
        softmax_rows(Isa::current(), &mut calibrated, classes, |row, top, sum| {
            found.loss += tested.weight(row) * (top + sum.ln())
        });
        for (row, calibrated) in calibrated.chunks_exact(classes).enumerate() {
            let (weight, own) =
                (tested.weight(row), terms.map(|all| &all[row * classes..][..classes]));
            let truths = own.map(|terms| {
                (1.0 - smoothing) * terms[tested.class(row)]
                    + smoothing * terms.iter().sum::<f64>() / classes as f64
            });
            let means = [0, 1].map(|at| dot(own[at], calibrated));
            found.loss -= weight * score(truths);
            (0..2).for_each(|at| found.gradient[at] += weight * (means[at] - truths[at]));
            for (class, p) in calibrated.iter().enumerate() {
                let [a, b] = [0, 1].map(|at| own[at][class] - means[at]);
                for (sum, term) in found.hessian.iter_mut().zip([a * a, a * b, b * b]) {
                    *sum += weight * p * term;
                }
            }
        }
        found
    }
}

/// The log loss, with its derivatives by the power and the slope.
struct Loss {
    loss: f64,
    gradient: [f64; 2],
    /// The upper triangle.
    hessian: [f64; 3],
}
