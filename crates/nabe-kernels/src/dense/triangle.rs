//! The Cholesky factor of a covariance, and Mahalanobis lengths by forward substitution.

use super::{LANES, Lanes};
use crate::Isa;

/// Outputs solved at once: with [`LANES`] rows they fill eight AVX-512 registers.
const STRIDE: usize = 4;

/// The lower triangle `L` with `L Lᵀ` equal to a covariance.
#[derive(Clone, Debug)]
pub struct Cholesky {
    size: usize,
    lower: Vec<f64>,
    reciprocals: Vec<f64>,
}

impl Cholesky {
    /// Factors the matrix whose lower triangle `entry` gives. A pivot that rounding or
    /// collinearity takes below a sliver of its diagonal entry is held there.
    pub fn new(isa: Isa, size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        const SLIVER: f64 = 1e-13;
        let mut lower = vec![0.0; size * size];
        let mut reciprocals = vec![0.0; size];
        isa.vectorise(
            #[inline(always)]
            || {
                for i in 0..size {
                    let (above, row) = lower.split_at_mut(i * size);
                    for j in 0..i {
                        let known = dot(&row[..j], &above[j * size..][..j]);
                        row[j] = (entry(i, j) - known) * reciprocals[j];
                    }
                    let pivot = entry(i, i) - dot(&row[..i], &row[..i]);
                    row[i] = pivot.max(SLIVER * entry(i, i)).max(f64::MIN_POSITIVE).sqrt();
                    reciprocals[i] = row[i].recip();
                }
            },
        );
        Self { size, lower, reciprocals }
    }

    /// Row `i` of `L`, up to and with the diagonal.
    pub fn row(&self, i: usize) -> &[f64] {
        &self.lower[i * self.size..][..=i]
    }

    /// The logarithm of the covariance's determinant.
    pub fn log_determinant(&self) -> f64 {
        -2.0 * self.reciprocals.iter().map(|value| value.ln()).sum::<f64>()
    }

    /// Solves `L z = x − centre` for each row of a tile, into `solved`, and returns each `‖z‖²`.
    /// A tile with fewer columns than `L` is solved against its leading block.
    pub fn solve(
        &self,
        isa: Isa,
        tile: &[Lanes],
        centre: &[f64],
        solved: &mut Vec<Lanes>,
    ) -> Lanes {
        assert!(tile.len() <= self.size && tile.len() <= centre.len());
        solved.resize(tile.len(), [0.0; LANES]);
        isa.vectorise(
            #[inline(always)]
            || {
                let whole = tile.len() - tile.len() % STRIDE;
                for first in (0..whole).step_by(STRIDE) {
                    self.solve_from::<STRIDE>(first, tile, centre, solved);
                }
                for first in whole..tile.len() {
                    self.solve_from::<1>(first, tile, centre, solved);
                }
                let mut squares = [0.0; LANES];
                for z in solved.iter() {
                    (0..LANES).for_each(|lane| squares[lane] += z[lane] * z[lane]);
                }
                squares
            },
        )
    }

    #[inline(always)]
    fn solve_from<const N: usize>(
        &self,
        first: usize,
        tile: &[Lanes],
        centre: &[f64],
        solved: &mut [Lanes],
    ) {
        let (known, unknown) = solved.split_at_mut(first);
        let mut rows = [&self.lower[..first]; N];
        let mut rest = [[0.0; LANES]; N];
        for i in 0..N {
            rows[i] = &self.lower[(first + i) * self.size..][..first];
            rest[i] = tile[first + i];
            subtract_scaled(&mut rest[i], centre[first + i], &[1.0; LANES]);
        }
        for (j, z) in known.iter().enumerate() {
            for i in 0..N {
                subtract_scaled(&mut rest[i], rows[i][j], z);
            }
        }
        unknown[..N].copy_from_slice(&rest);
        for i in 0..N {
            let mut z = unknown[i];
            for (&factor, earlier) in self.row(first + i)[first..].iter().zip(&unknown[..i]) {
                subtract_scaled(&mut z, factor, earlier);
            }
            let reciprocal = self.reciprocals[first + i];
            z.iter_mut().for_each(|value| *value *= reciprocal);
            unknown[i] = z;
        }
    }
}

#[inline(always)]
fn subtract_scaled(from: &mut Lanes, factor: f64, lanes: &Lanes) {
    for lane in 0..LANES {
        from[lane] -= factor * lanes[lane];
    }
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_tail.iter().zip(b_tail).map(|(a, b)| a * b).sum::<f64>()
}
