//! Dual coordinate descent, after Hsieh et al. (2008), for all the outputs in one pass over the
//! rows.

use nabe_core::Result;
use nabe_core::stats::{magnitude, moments, proportions};
use rand::seq::SliceRandom;

use super::{Kernel, SvmSpec};
use crate::data::Examples;
use crate::family::FitContext;

/// The solver stops once no margin is off by more than this. LIBLINEAR's default is ten times as
/// much.
const TOLERANCE: f32 = 0.01;
/// The tolerance for regression, in standard deviations of the target.
const AMOUNT_TOLERANCE: f32 = 0.002;
/// Rows that contradict each other under a large `c` converge slowly, and gain nothing by it.
const MAX_EPOCHS: usize = 40;

/// The training rows' scores under the coefficients so far.
pub trait Machine {
    /// A row's kernel with itself.
    fn diagonal(&self, row: usize) -> f32;
    fn scores(&self, row: usize, scores: &mut [f32]);
    /// Raises a row's coefficient for one output.
    fn add(&mut self, row: usize, output: usize, change: f32);
}

/// A regression's targets in deviations from their mean, and that mean and deviation.
pub fn amounts(examples: &Examples) -> (Vec<f64>, [f64; 2]) {
    if examples.layout.classes > 0 {
        return (Vec::new(), [0.0, 1.0]);
    }
    let (targets, counts) = (examples.tamed_targets(), examples.counts());
    // In units of the largest, no square overflows.
    let largest = magnitude(&targets);
    let scaled = Vec::from_iter(targets.iter().map(|target| target / largest));
    let (mean, deviation) = moments(&scaled, &proportions(&counts));
    let (mean, deviation) = (mean * largest, deviation * largest);
    let unit = if deviation > 0.0 { deviation } else { 1.0 };
    (targets.iter().map(|target| (target - mean) / unit).collect(), [mean, unit])
}

/// Each row's coefficient for each output.
pub fn solve(
    machine: &mut impl Machine,
    examples: &Examples,
    spec: SvmSpec,
    context: FitContext,
) -> Result<Vec<f32>> {
    let (classes, outputs) = (examples.layout.classes, examples.layout.outputs());
    let (targets, counts) = (amounts(examples).0, examples.counts());
    // On small tables, the squared error gives the Laplacian kernel better probabilities.
    let (c, has_hinge) =
        (spec.c.unwrap_or(1.0), classes > 0 && spec.kernel != Some(Kernel::Laplacian));
    // Under the hinge, scores start from "not this one", so that most rows need no coefficient.
    let start = match classes {
        0..=2 => 0.0,
        _ if has_hinge => -1.0,
        _ => 2.0 / classes as f32 - 1.0,
    };
    let tolerance = if classes > 0 { TOLERANCE } else { AMOUNT_TOLERANCE };
    let (mut coefficients, mut scores) = (vec![0.0; examples.rows() * outputs], vec![0.0; outputs]);
    let (mut order, mut rng) = (Vec::from_iter(0..examples.rows()), context.rng(2));
    // Of two classes, the first one's coefficients are the second's negated.
    let mirrored = usize::from(classes == 2);
    for _ in 0..MAX_EPOCHS {
        let mut worst = 0.0_f32;
        order.shuffle(&mut rng);
        for (turn, &row) in order.iter().enumerate() {
            if turn % 256 == 0 {
                context.progress.check()?;
            }
            machine.scores(row, &mut scores);
            let ridge = (0.5 / (c * counts[row])) as f32;
            let curvature = machine.diagonal(row) + ridge;
            let own = coefficients[row * outputs..].iter_mut().zip(&scores);
            for (output, (coefficient, score)) in own.enumerate().skip(mirrored) {
                let target = match targets.get(row) {
                    Some(&amount) => amount as f32,
                    None => 2.0 * f32::from(examples.class(row) == output) - 1.0,
                };
                let best =
                    *coefficient + (target - start - score - ridge * *coefficient) / curvature;
                let best = if has_hinge && best * target < 0.0 { 0.0 } else { best };
                let violation = (best - *coefficient).abs() * curvature;
                if violation > tolerance / 2.0 {
                    machine.add(row, output, best - *coefficient);
                    (*coefficient, worst) = (best, worst.max(violation));
                }
            }
        }
        if worst < tolerance {
            break;
        }
    }
    if classes == 2 {
        for (row, pair) in coefficients.chunks_exact_mut(2).enumerate().filter(|it| it.1[1] != 0.0)
        {
            pair[0] = -pair[1];
            machine.add(row, 0, pair[0]);
        }
    }
    Ok(coefficients)
}
