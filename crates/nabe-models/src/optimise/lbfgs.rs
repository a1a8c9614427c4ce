//! Limited-memory BFGS, with a line search that halves its step.

use std::collections::VecDeque;

use nabe_core::Result;
use nabe_kernels::Isa;
use nabe_kernels::dense::{add_scaled, dot};

/// The earlier steps that shape the next.
const MEMORY: usize = 10;
/// A step must gain this fraction of what its slope promised.
const SUFFICIENT: f64 = 1e-4;
const HALVINGS: i32 = 30;

/// A value, and its gradient.
type Objective<'a> = &'a dyn Fn(&[f64]) -> Result<(f64, Vec<f64>)>;

/// Climbs from `point` until a round gains less than `tolerance` times the value.
pub fn maximise(
    objective: Objective,
    mut point: Vec<f64>,
    rounds: usize,
    tolerance: f64,
) -> Result<Vec<f64>> {
    let (isa, mut history) = (Isa::current(), VecDeque::<(Vec<f64>, Vec<f64>, f64)>::new());
    let (mut value, mut gradient) = objective(&point)?;
    for _ in 0..rounds {
        let (mut direction, mut shares) = (gradient.clone(), Vec::new());
        for (step, change, curvature) in history.iter().rev() {
            let share = dot(isa, step, &direction) / curvature;
            add_scaled(isa, &mut direction, -share, change);
            shares.push(share);
        }
        let scale = match history.back() {
            Some((_, change, curvature)) => curvature / dot(isa, change, change),
            None => dot(isa, &gradient, &gradient).sqrt().max(f64::MIN_POSITIVE).recip(),
        };
        direction.iter_mut().for_each(|part| *part *= scale);
        for ((step, change, curvature), share) in history.iter().zip(shares.iter().rev()) {
            let correction = share - dot(isa, change, &direction) / curvature;
            add_scaled(isa, &mut direction, correction, step);
        }
        let (slope, mut accepted) = (dot(isa, &gradient, &direction), None);
        for length in (0..HALVINGS).map(|halvings| 0.5_f64.powi(halvings)) {
            let mut next = point.clone();
            add_scaled(isa, &mut next, length, &direction);
            let found = objective(&next)?;
            if found.0 >= value + SUFFICIENT * length * slope {
                accepted = Some((next, found));
                break;
            }
        }
        let Some((next, (next_value, next_gradient))) = accepted else { break };
        let less = |a: &[f64], b: &[f64]| Vec::from_iter(a.iter().zip(b).map(|(a, b)| a - b));
        let (step, change, gain) =
            (less(&next, &point), less(&gradient, &next_gradient), next_value - value);
        (point, value, gradient) = (next, next_value, next_gradient);
        if gain <= tolerance * value.abs() {
            break;
        }
        let curvature = dot(isa, &step, &change);
        history.extend((curvature > 0.0).then_some((step, change, curvature)));
        history.drain(..history.len().saturating_sub(MEMORY));
    }
    Ok(point)
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_climbs_a_narrow_ridge() {
        let ridge = |p: &[f64]| {
            let (along, across) = (p[0] + p[1] - 3.0, p[0] - p[1] - 1.0);
            let gradient = vec![-2.0 * along - 2e3 * across, -2.0 * along + 2e3 * across];
            Ok((-along * along - 1e3 * across * across, gradient))
        };
        let top = super::maximise(&ridge, vec![-5.0, 7.0], 30, 0.0).unwrap();
        assert!((top[0] - 2.0).abs() < 1e-6 && (top[1] - 1.0).abs() < 1e-6, "{top:?}");
    }
}
