//! Blending predictions with non-negative shares that minimise the squared error.

use serde::{Deserialize, Serialize};

use crate::data::Examples;
use crate::stats::normalise;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Calibration {
    power: f64,
    floor: f64,
}

impl Default for Calibration {
    fn default() -> Self {
        Self { power: 1.0, floor: 0.0 }
    }
}

pub(super) fn apply(
    outputs: &[&[f64]],
    shares: &[f64],
    calibration: &Calibration,
    classes: usize,
) -> Vec<f64> {
    let mut blended: Vec<f64> = (0..outputs[0].len())
        .map(|at| outputs.iter().zip(shares).map(|(output, share)| share * output[at]).sum())
        .collect();
    for row in blended.chunks_exact_mut(classes.max(1)).filter(|_| classes > 0) {
        row.iter_mut().for_each(|p| *p = (*p + calibration.floor).powf(calibration.power));
        normalise(row);
    }
    blended
}

pub(super) fn fit(outputs: &[&[f64]], tested: &Examples) -> (Vec<f64>, Calibration, Vec<f64>) {
    let (classes, width, count) = (tested.layout.classes, tested.layout.outputs(), outputs.len());
    let truth = |at: usize| {
        if classes == 0 {
            tested.answers[at]
        } else {
            f64::from(tested.class(at / width) == at % width)
        }
    };
    let product = |a: &[f64], b: &[f64]| {
        (0..a.len())
            .map(|at| tested.weight(at / width) * (a[at] - truth(at)) * (b[at] - truth(at)))
            .sum::<f64>()
    };
    let gram: Vec<Vec<f64>> =
        outputs.iter().map(|a| outputs.iter().map(|b| product(a, b)).collect()).collect();
    let mut shares = vec![1.0 / count as f64; count];
    for _ in 0..100 {
        for (a, b) in (0..count).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let slope: f64 = (0..count).map(|m| shares[m] * (gram[a][m] - gram[b][m])).sum();
            let step = (-slope
                / (gram[a][a] + gram[b][b] - 2.0 * gram[a][b]).max(f64::MIN_POSITIVE))
            .clamp(-shares[a], shares[b]);
            (shares[a], shares[b]) = (shares[a] + step, shares[b] - step);
        }
    }
    let calibration = Calibration::default();
    let blended = apply(outputs, &shares, &calibration, classes);
    (shares, calibration, blended)
}
