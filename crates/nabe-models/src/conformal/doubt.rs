//! What a model can tell of its own error, which the spread takes as inputs.

/// The signs that one row's prediction is unsure. Each is 0 where a model has no such sign.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Doubt {
    /// Kriging's standard deviation, scaled by the errors of the nearest rows. It is in the
    /// target's unit.
    pub deviation: f64,
    /// The standard deviation of a blend's members about the blend.
    pub disagreement: f64,
}

impl Doubt {
    pub(super) const COUNT: usize = 2;

    /// The doubts of a blend. Each member comes with its weight, outputs and any doubts.
    pub fn of_blend(members: &[(f64, &[f64], &[Self])], blended: &[f64]) -> Vec<Self> {
        let mut found = vec![Self::default(); blended.len()];
        for &(weight, outputs, doubts) in members.iter().filter(|it| it.0 > 0.0) {
            for (sum, (output, mean)) in found.iter_mut().zip(outputs.iter().zip(blended)) {
                sum.disagreement = sum.disagreement.hypot(weight.sqrt() * (output - mean));
            }
            for (sum, doubt) in found.iter_mut().zip(doubts) {
                sum.deviation += weight * doubt.deviation;
            }
        }
        found
    }

    /// The logarithms, in which a spread that is proportional to a sign is a straight line. `floor`
    /// is a size of error that is too small to matter.
    pub(super) fn inputs(self, floor: f64) -> [f64; Self::COUNT] {
        [self.deviation, self.disagreement].map(|sign| (sign / floor).min(f64::MAX).ln_1p())
    }
}
