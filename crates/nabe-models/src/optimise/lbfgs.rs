//! Limited-memory BFGS.

use std::collections::VecDeque;

use nabe_core::Result;
use nabe_kernels::Isa;
use nabe_kernels::dense::{add_scaled, dot};

use super::line_search::{Trial, search};

/// The number of earlier steps that shape the next.
const MEMORY: usize = 10;

/// A value, and its gradient.
type Objective<'a> = &'a dyn Fn(&[f64]) -> Result<(f64, Vec<f64>)>;

/// Descends from `point` until an iteration gains under `tolerance` times the value, or no slope
/// is above it. `visit` gets each new point and its value. Also returns whether it converged.
pub fn minimise(
    objective: Objective,
    mut point: Vec<f64>,
    (iterations, tolerance): (usize, f64),
    visit: &mut dyn FnMut(&[f64], f64),
) -> Result<(Vec<f64>, bool)> {
    let (isa, mut history) = (Isa::current(), VecDeque::<(Vec<f64>, Vec<f64>, f64)>::new());
    let (mut value, mut gradient) = objective(&point)?;
    for _ in 0..iterations {
        if gradient.iter().all(|slope| slope.abs() <= tolerance) {
            return Ok((point, true));
        }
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
        direction.iter_mut().for_each(|part| *part *= -scale);
        for ((step, change, curvature), share) in history.iter().zip(shares.iter().rev()) {
            let correction = -share - dot(isa, change, &direction) / curvature;
            add_scaled(isa, &mut direction, correction, step);
        }
        let start = Trial { step: 0.0, value, slope: dot(isa, &gradient, &direction) };
        let (mut next, mut found) = (Vec::new(), (value, Vec::new()));
        let mut evaluate = |step| {
            next.clone_from(&point);
            add_scaled(isa, &mut next, step, &direction);
            found = objective(&next)?;
            Ok(Trial { step, value: found.0, slope: dot(isa, &found.1, &direction) })
        };
        if !search(start, 1.0, &mut evaluate)? {
            break;
        }
        let less = |a: &[f64], b: &[f64]| Vec::from_iter(a.iter().zip(b).map(|(a, b)| a - b));
        let (step, change) = (less(&next, &point), less(&found.1, &gradient));
        (point, (value, gradient)) = (next, found);
        visit(&point, value);
        if start.value - value <= tolerance * value.abs().max(start.value.abs()).max(1.0) {
            return Ok((point, true));
        }
        let curvature = dot(isa, &step, &change);
        history.extend((curvature > 0.0).then_some((step, change, curvature)));
        history.drain(..history.len().saturating_sub(MEMORY));
    }
    Ok((point, false))
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_descends_a_narrow_valley() {
        let ridge = |p: &[f64]| {
            let (along, across) = (p[0] + p[1] - 3.0, p[0] - p[1] - 1.0);
            let gradient = vec![2.0 * along + 2e3 * across, 2.0 * along - 2e3 * across];
            Ok((along * along + 1e3 * across * across, gradient))
        };
        let top = super::minimise(&ridge, vec![-5.0, 7.0], (30, 0.0), &mut |_, _| ()).unwrap().0;
        assert!((top[0] - 2.0).abs() < 1e-6 && (top[1] - 1.0).abs() < 1e-6, "{top:?}");
    }
}
