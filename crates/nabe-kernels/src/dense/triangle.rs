//! The Cholesky factor of a covariance, and Mahalanobis lengths by forward substitution.

use std::convert::Infallible;

use super::vector::inline_dot as dot;
use super::{LANES, Lanes, Line};
use crate::Isa;
use crate::lanes::{Doubles, dispatch};

/// Outputs solved at once: with two vectors of rows each, they fill eight registers.
const BLOCK: usize = 4;

/// The lower triangle `L` with `L Lᵀ` equal to a covariance.
#[derive(Clone, Debug)]
pub struct Cholesky {
    size: usize,
    lower: Vec<f64>,
    reciprocals: Vec<f64>,
}

impl Cholesky {
    /// Factors the matrix whose lower triangle `entry` gives. A pivot that rounding or
    /// collinearity takes below a tiny fraction of its diagonal entry is held there.
    pub fn new(isa: Isa, size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let Ok(factor) = Self::checked(isa, size, entry, || Ok::<_, Infallible>(()));
        factor
    }

    /// As [`new`](Self::new), but calls `check` every few rows, and stops at its error.
    pub fn checked<E>(
        isa: Isa,
        size: usize,
        entry: impl Fn(usize, usize) -> f64,
        check: impl Fn() -> Result<(), E>,
    ) -> Result<Self, E> {
        const MIN_PIVOT_RATIO: f64 = 1e-13;
        let mut lower = vec![0.0; size * size];
        let mut reciprocals = vec![0.0; size];
        isa.vectorise(
            #[inline(always)]
            || {
                for i in 0..size {
                    if i % 8 == 0 {
                        check()?;
                    }
                    let (above, row) = lower.split_at_mut(i * size);
                    for j in 0..i {
                        let known = dot(&row[..j], &above[j * size..][..j]);
                        row[j] = (entry(i, j) - known) * reciprocals[j];
                    }
                    let pivot = entry(i, i) - dot(&row[..i], &row[..i]);
                    row[i] = pivot.max(MIN_PIVOT_RATIO * entry(i, i)).max(f64::MIN_POSITIVE).sqrt();
                    reciprocals[i] = row[i].recip();
                }
                Ok(())
            },
        )?;
        Ok(Self { size, lower, reciprocals })
    }

    /// Up to [`LANES`] columns of `L⁻¹` from column `first` on, one after another.
    pub fn inverse_columns(&self, isa: Isa, first: usize) -> Vec<f64> {
        let unit = |i: usize| Line(std::array::from_fn(|lane| f64::from(i == first + lane)));
        let (tile, mut solved) = ((0..self.size).map(unit).collect::<Vec<_>>(), Vec::new());
        self.solve(isa, &tile, &vec![0.0; self.size], &mut solved);
        let lanes = 0..LANES.min(self.size - first);
        lanes.flat_map(|lane| solved.iter().map(move |lanes| lanes[lane])).collect()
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
    ) -> [f64; LANES] {
        assert!(tile.len() <= self.size && tile.len() <= centre.len());
        solved.resize(tile.len(), Line([0.0; LANES]));
        let mut system = System { factor: self, tile, centre, solved };
        dispatch!(isa, V => system.solve::<<V as crate::lanes::Lanes>::Doubles>())
    }
}

struct System<'a> {
    factor: &'a Cholesky,
    tile: &'a [Lanes],
    centre: &'a [f64],
    solved: &'a mut [Lanes],
}

impl System<'_> {
    #[inline(always)]
    fn solve<D: Doubles>(&mut self) -> [f64; LANES] {
        let (mut totals, size) = ([0.0; LANES], self.tile.len());
        for pair in 0..LANES / D::COUNT / 2 {
            let lanes = [2 * pair * D::COUNT, (2 * pair + 1) * D::COUNT];
            let (mut squares, whole) = ([D::splat(0.0); 2], size - size % BLOCK);
            for first in (0..whole).step_by(BLOCK) {
                self.solve_from::<D, BLOCK>(first, lanes, &mut squares);
            }
            match size - whole {
                1 => self.solve_from::<D, 1>(whole, lanes, &mut squares),
                2 => self.solve_from::<D, 2>(whole, lanes, &mut squares),
                3 => self.solve_from::<D, 3>(whole, lanes, &mut squares),
                _ => {}
            }
            squares[0].store(&mut totals[lanes[0]..]);
            squares[1].store(&mut totals[lanes[1]..]);
        }
        totals
    }

    /// Solves `N` outputs for the two vectors of rows that start at `lanes`.
    #[inline(always)]
    fn solve_from<D: Doubles, const N: usize>(
        &mut self,
        first: usize,
        lanes: [usize; 2],
        squares: &mut [D; 2],
    ) {
        let Cholesky { size, lower, reciprocals } = self.factor;
        let (known, unknown) = self.solved.split_at_mut(first);
        let (mut rows, mut corners) = ([&lower[..first]; N], [&lower[..N]; N]);
        let mut rest = [[D::splat(0.0); 2]; N];
        for i in 0..N {
            (rows[i], corners[i]) = lower[(first + i) * size..][..first + N].split_at(first);
            let (cells, centre) = (&self.tile[first + i], D::splat(self.centre[first + i]));
            rest[i] = load(cells, lanes);
            rest[i] = [rest[i][0].minus(centre), rest[i][1].minus(centre)];
        }
        for (j, z) in known.iter().enumerate() {
            let z = load(z, lanes);
            for i in 0..N {
                subtract_scaled(&mut rest[i], rows[i][j], z);
            }
        }
        for j in 0..N {
            let reciprocal = D::splat(reciprocals[first + j]);
            let z = [rest[j][0].times(reciprocal), rest[j][1].times(reciprocal)];
            for i in j + 1..N {
                subtract_scaled(&mut rest[i], corners[i][j], z);
            }
            for half in 0..2 {
                z[half].store(&mut unknown[j][lanes[half]..]);
                squares[half] = squares[half].plus(z[half].times(z[half]));
            }
        }
    }
}

#[inline(always)]
fn load<D: Doubles>(cells: &Lanes, lanes: [usize; 2]) -> [D; 2] {
    [D::load(&cells[lanes[0]..]), D::load(&cells[lanes[1]..])]
}

#[inline(always)]
fn subtract_scaled<D: Doubles>(from: &mut [D; 2], factor: f64, z: [D; 2]) {
    let factor = D::splat(factor);
    *from = [from[0].minus(factor.times(z[0])), from[1].minus(factor.times(z[1]))];
}
