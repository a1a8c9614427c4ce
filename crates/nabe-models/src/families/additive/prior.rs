//! Prior variances, estimated from the rows by MacKay's fixed point for the marginal likelihood.

/// What the fitted coefficients of one kind say about their variance.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spread {
    /// The sum of the coefficients' squares.
    pub squares: f64,
    /// The coefficients' effective degrees of freedom: how many of them the rows determine.
    pub freedom: f64,
}

impl Spread {
    /// Adds a coefficient with this posterior mean, of whose prior variance the rows have removed
    /// the fraction `determined`.
    pub fn add(&mut self, mean: f64, determined: f64) {
        self.squares += mean * mean;
        self.freedom += determined;
    }

    pub fn merge(self, other: Self) -> Self {
        Self { squares: self.squares + other.squares, freedom: self.freedom + other.freedom }
    }

    /// The variance, pulled toward `typical` as if by `strength` more coefficients.
    pub fn variance(self, typical: f64, strength: f64) -> f64 {
        ((self.squares + strength * typical) / (self.freedom + strength)).clamp(1e-12, 1e3)
    }
}

/// The parts of a term that each have a variance.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Slope,
    /// The increments of a curve about its straight line.
    Walk,
    /// The values of categories, and of a missing number.
    Cells,
    Surface,
    Words,
}

impl Part {
    pub const COUNT: usize = Self::Words as usize + 1;
}

/// In units of the log odds, or of the target's variance.
pub(super) const INITIAL_VARIANCE: f64 = 0.1;

#[derive(Clone)]
pub(super) struct Prior {
    pub variances: [f64; Part::COUNT],
    /// Each part's spread, summed over the scores of one sweep.
    pub spreads: [Spread; Part::COUNT],
}

impl Prior {
    pub fn new() -> Self {
        Self { variances: [INITIAL_VARIANCE; Part::COUNT], spreads: Default::default() }
    }

    pub fn variance(&self, part: Part) -> f64 {
        self.variances[part as usize]
    }

    pub fn spread(&mut self, part: Part) -> &mut Spread {
        &mut self.spreads[part as usize]
    }

    /// Ends a sweep, and returns its degrees of freedom. Each variance is pulled toward that of
    /// the same part in the other terms, since few rows cannot tell which columns matter.
    pub fn update_all(priors: &mut [&mut Self]) -> f64 {
        let mut freedom = 0.0;
        for part in 0..Part::COUNT {
            let all = priors.iter().fold(Spread::default(), |all, it| all.merge(it.spreads[part]));
            let typical = all.variance(INITIAL_VARIANCE, 0.05);
            let strength = if part == Part::Slope as usize { 1.0 } else { 0.3 };
            for prior in priors.iter_mut() {
                let spread = std::mem::take(&mut prior.spreads[part]);
                prior.variances[part] = spread.variance(typical, strength);
            }
            freedom += all.freedom;
        }
        freedom
    }
}
