//! The line search of Moré and Thuente (1994), which finds a step that meets Wolfe's conditions.
//! Its constants are those of L-BFGS-B, so that a fit takes the same steps as under SciPy.

use nabe_core::Result;

/// A step must gain this fraction of what its slope promised, and cut the slope to this fraction.
const DECREASE: f64 = 1e-3;
const CURVATURE: f64 = 0.9;
const MAX_TRIALS: usize = 20;

#[derive(Clone, Copy)]
pub(super) struct Trial {
    pub step: f64,
    pub value: f64,
    pub slope: f64,
}

impl Trial {
    /// Returns the trial with a line through the origin subtracted.
    fn tilted(self, slope: f64) -> Self {
        Self { value: self.value - self.step * slope, slope: self.slope - slope, ..self }
    }

    /// The minimum of the cubic through both, if it has one.
    fn cubic(self, other: Self) -> Option<f64> {
        let span = other.step - self.step;
        let theta = 3.0 * (self.value - other.value) / span + self.slope + other.slope;
        let gamma = (theta * theta - self.slope * other.slope).max(0.0).sqrt().copysign(span);
        let fraction = (gamma - self.slope + theta) / (2.0 * gamma - self.slope + other.slope);
        (gamma != 0.0).then_some(self.step + fraction * span)
    }
}

/// Returns whether it found a step, which is then the last that `evaluate` was given.
pub(super) fn search(
    start: Trial,
    mut step: f64,
    evaluate: &mut dyn FnMut(f64) -> Result<Trial>,
) -> Result<bool> {
    let (mut best, mut other, mut is_bracketed) = (start, start, false);
    let (promised, mut widths) = (DECREASE * start.slope, [f64::INFINITY; 2]);
    let (mut limits, mut has_gained) = ([0.0, 5.0 * step], false);
    for _ in 0..MAX_TRIALS {
        let trial = evaluate(step)?;
        let is_sufficient = trial.value <= start.value + step * promised;
        let is_stuck = is_bracketed && limits[1] - limits[0] <= 0.1 * limits[1];
        if is_stuck || is_sufficient && trial.slope.abs() <= -CURVATURE * start.slope {
            return Ok(trial.value <= start.value);
        }
        has_gained |= is_sufficient && trial.slope >= 0.0;
        let is_short = !has_gained && !is_sufficient && trial.value <= best.value;
        let tilt = if is_short { promised } else { 0.0 };
        let [low, high, new] = [best, other, trial].map(|it| it.tilted(tilt));
        step = next_step(low, is_bracketed.then_some(high), new, limits);
        if new.value > low.value || new.value.is_nan() {
            (other, is_bracketed) = (trial, true);
        } else if new.slope * low.slope < 0.0 {
            (other, best, is_bracketed) = (best, trial, true);
        } else {
            best = trial;
        }
        limits = [1.1, 4.0].map(|factor| step + factor * (step - best.step));
        if is_bracketed {
            let width = (other.step - best.step).abs();
            limits = [best.step.min(other.step), best.step.max(other.step)];
            if width >= 0.66 * widths[0] || !(limits[0] < step && step < limits[1]) {
                step = best.step.midpoint(other.step);
            }
            widths = [widths[1], width];
        }
    }
    Ok(false)
}

/// Returns the next step to try. `far` is the other end of the interval, once that holds a minimum.
fn next_step(best: Trial, far: Option<Trial>, new: Trial, limits: [f64; 2]) -> f64 {
    let span = new.step - best.step;
    let limit = limits[usize::from(span > 0.0)];
    let secant = new.step - new.slope / (new.slope - best.slope) * span;
    let is_nearer = |a: f64, b: f64, to: Trial| (a - to.step).abs() < (b - to.step).abs();
    if new.value > best.value {
        let secant_slope = (best.value - new.value) / span;
        let quadratic = best.step + best.slope / (secant_slope + best.slope) / 2.0 * span;
        let cubic = best.cubic(new).unwrap_or(quadratic);
        return if is_nearer(cubic, quadratic, best) { cubic } else { cubic.midpoint(quadratic) };
    }
    if new.slope * best.slope < 0.0 {
        return new.cubic(best).filter(|&cubic| is_nearer(secant, cubic, new)).unwrap_or(secant);
    }
    if new.slope.abs() >= best.slope.abs() {
        return far.and_then(|far| new.cubic(far)).unwrap_or(limit);
    }
    let cubic = new.cubic(best).filter(|cubic| (cubic - new.step) * span > 0.0).unwrap_or(limit);
    let [near, further] =
        if is_nearer(cubic, secant, new) { [cubic, secant] } else { [secant, cubic] };
    match far.map(|far| new.step + 0.66 * (far.step - new.step)) {
        Some(end) if span > 0.0 => near.min(end),
        Some(end) => near.max(end),
        None => further.min(limits[1]).max(limits[0]),
    }
}
