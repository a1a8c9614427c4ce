//! The shapes that a density estimate puts on each row.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use statrs::function::gamma::ln_gamma;
use strum::{Display, EnumString};

/// A kernel, as a function of `u`, the distance in bandwidths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Kernel {
    /// The kernel e^(−u²/2).
    #[default]
    Gaussian,
    /// The kernel e^(−u).
    Exponential,
    /// The kernel that is 1 for u < 1.
    Tophat,
    /// The kernel 1 − u² for u < 1.
    Epanechnikov,
    /// The kernel 1 − u for u < 1.
    Linear,
    /// The kernel cos(πu/2) for u < 1.
    Cosine,
}

impl Kernel {
    /// Returns the logarithm of the kernel's value at `u`.
    pub fn log_at(self, u: f64) -> f64 {
        match self {
            Self::Gaussian => -0.5 * u * u,
            Self::Exponential => -u,
            _ if u >= 1.0 => f64::NEG_INFINITY,
            Self::Tophat => 0.0,
            Self::Epanechnikov => ((1.0 - u) * (1.0 + u)).ln(),
            Self::Linear => (1.0 - u).ln(),
            Self::Cosine => (FRAC_PI_2 * (1.0 - u)).sin().ln(),
        }
    }

    /// Returns the logarithm of the kernel's integral over Euclidean space.
    pub fn log_integral(self, dimensions: usize, bandwidth: f64) -> f64 {
        if dimensions == 0 {
            return 0.0;
        }
        let d = dimensions as f64;
        let ball = d / 2.0 * PI.ln() - ln_gamma(d / 2.0 + 1.0);
        let unit = match self {
            Self::Gaussian => d / 2.0 * TAU.ln(),
            Self::Exponential => ball + ln_gamma(d + 1.0),
            Self::Tophat => ball,
            Self::Epanechnikov => ball + (2.0 / (d + 2.0)).ln(),
            Self::Linear => ball - (d + 1.0).ln(),
            Self::Cosine => {
                // The series of sin(π(1 − u)/2), term by term against d·u^(d − 1).
                let next = |&(term, at): &(f64, f64)| {
                    Some((-term * FRAC_PI_2 * FRAC_PI_2 / ((at + 1.0) * (at + 2.0)), at + 2.0))
                };
                let terms = std::iter::successors(Some((FRAC_PI_2 / (d + 1.0), d + 1.0)), next);
                ball + terms.take(12).map(|term| term.0).sum::<f64>().ln()
            }
        };
        unit + d * bandwidth.ln()
    }
}

#[cfg(test)]
mod tests {
    use super::Kernel::*;

    #[test]
    fn each_integral_matches_a_sum_over_shells() {
        for kernel in [Gaussian, Exponential, Tophat, Epanechnikov, Linear, Cosine] {
            for d in 1..7 {
                let radii = (0..60_000).map(|step| (f64::from(step) + 0.5) / 1000.0);
                let shell = |r: f64| f64::from(d) * r.powi(d - 1) * kernel.log_at(r).exp() / 1000.0;
                let sum = radii.map(shell).sum::<f64>().ln() + Tophat.log_integral(d as usize, 2.0);
                assert!((sum - kernel.log_integral(d as usize, 2.0)).abs() < 1e-4, "{kernel}, {d}");
            }
        }
    }
}
