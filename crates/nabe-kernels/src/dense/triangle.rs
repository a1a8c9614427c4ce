//! The Cholesky factor of a covariance, and Mahalanobis lengths by forward substitution.

use std::cmp::Ordering;
use std::convert::Infallible;

use super::vector::inline_dot as dot;
use super::{LANES, Lanes, Line};
use crate::Isa;
use crate::lanes::{Doubles, dispatch};

/// The number of outputs solved at once: with two vectors of rows each, they fill eight registers.
const BLOCK: usize = 4;

/// The lower triangle `L` with `L Lᵀ` equal to a covariance.
#[derive(Clone, Debug)]
pub struct Cholesky {
    size: usize,
    /// The factor's rows, each up to and including the diagonal.
    lower: Vec<f64>,
    /// The factor in the order that a solve reads it: each `BLOCK` rows column by column, with
    /// reciprocals on the diagonal.
    panels: Vec<[f64; BLOCK]>,
}

impl Cholesky {
    /// Factors the matrix whose lower triangle `entry` gives. A pivot that rounding or
    /// collinearity takes below a tiny fraction of its diagonal entry is held there.
    pub fn new(isa: Isa, size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let Ok(factor) = Self::checked(isa, size, entry, || Ok::<_, Infallible>(()));
        factor
    }

    /// Factors like [`new`](Self::new), but calls `check` every few rows, and stops at its error.
    pub fn checked<E>(
        isa: Isa,
        size: usize,
        entry: impl Fn(usize, usize) -> f64,
        check: impl Fn() -> Result<(), E>,
    ) -> Result<Self, E> {
        const MIN_PIVOT_RATIO: f64 = 1e-13;
        let mut lower = vec![0.0; row_start(size)];
        let mut reciprocals = vec![0.0; size];
        isa.vectorise(
            #[inline(always)]
            || {
                for i in 0..size {
                    if i % 8 == 0 {
                        check()?;
                    }
                    let (above, row) = lower.split_at_mut(row_start(i));
                    for j in 0..i {
                        let known = dot(&row[..j], &above[row_start(j)..][..j]);
                        row[j] = (entry(i, j) - known) * reciprocals[j];
                    }
                    let pivot = entry(i, i) - dot(&row[..i], &row[..i]);
                    row[i] = pivot.max(MIN_PIVOT_RATIO * entry(i, i)).max(f64::MIN_POSITIVE).sqrt();
                    reciprocals[i] = row[i].recip();
                }
                Ok(())
            },
        )?;
        Ok(Self { size, panels: panels(size, &lower), lower })
    }

    /// Up to [`LANES`] columns of `L⁻¹` from column `first` on, one after another.
    pub fn inverse_columns(&self, isa: Isa, first: usize) -> Vec<f64> {
        let unit = |i: usize| Line(std::array::from_fn(|lane| f64::from(i == first + lane)));
        let (tile, mut solved) = ((0..self.size).map(unit).collect::<Vec<_>>(), Vec::new());
        self.solve(isa, &tile, &vec![0.0; self.size], &mut solved);
        let lanes = 0..LANES.min(self.size - first);
        lanes.flat_map(|lane| solved.iter().map(move |lanes| lanes[lane])).collect()
    }

    /// Row `i` of `L`, up to and including the diagonal.
    pub fn row(&self, i: usize) -> &[f64] {
        &self.lower[row_start(i)..][..=i]
    }

    /// The logarithm of the covariance's determinant.
    pub fn log_determinant(&self) -> f64 {
        -2.0 * (0..self.size).map(|i| self.row(i)[i].recip().ln()).sum::<f64>()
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
        let (squares, lengths) = (self.panels.as_chunks().0, Line([0.0; LANES]));
        let mut system = System { squares, tile, centre, solved, lengths };
        dispatch!(isa, V => system.solve::<<V as crate::lanes::Lanes>::Doubles>())
    }
}

/// The offset of row `i` in a packed triangle.
fn row_start(i: usize) -> usize {
    i * (i + 1) / 2
}

fn panels(size: usize, lower: &[f64]) -> Vec<[f64; BLOCK]> {
    let cell = |i: usize, j: usize| match i.cmp(&j) {
        Ordering::Greater if i < size => lower[row_start(i) + j],
        Ordering::Equal if i < size => lower[row_start(i) + j].recip(),
        _ => 0.0,
    };
    let mut panels = Vec::with_capacity(BLOCK * row_start(size.div_ceil(BLOCK)));
    for first in (0..size).step_by(BLOCK) {
        panels.extend((0..first + BLOCK).map(|j| std::array::from_fn(|i| cell(first + i, j))));
    }
    panels
}

struct System<'a> {
    /// The panels that are not yet used, as squares of `BLOCK` columns.
    squares: &'a [[[f64; BLOCK]; BLOCK]],
    tile: &'a [Lanes],
    centre: &'a [f64],
    solved: &'a mut [Lanes],
    lengths: Lanes,
}

impl System<'_> {
    #[inline(always)]
    fn solve<D: Doubles>(&mut self) -> [f64; LANES] {
        let whole = self.tile.len() / BLOCK;
        for block in 0..whole {
            self.solve_block::<D, BLOCK>(block);
        }
        match self.tile.len() % BLOCK {
            1 => self.solve_block::<D, 1>(whole),
            2 => self.solve_block::<D, 2>(whole),
            3 => self.solve_block::<D, 3>(whole),
            _ => {}
        }
        self.lengths.0
    }

    /// Solves the first `N` outputs of a block. Its pairs of vectors do not depend on each other,
    /// so the processor starts one while the last waits on the chain of its corner.
    #[inline(always)]
    fn solve_block<D: Doubles, const N: usize>(&mut self, block: usize) {
        let first = block * BLOCK;
        let (panel, rest) = self.squares.split_at(block);
        let (corner, later) = (&rest[0], &rest[1..]);
        self.squares = later;
        let (known, unknown) = self.solved.split_at_mut(first);
        let unknown = &mut unknown[..N];
        let (cells, centre) = (&self.tile[first..][..N], &self.centre[first..][..N]);
        for pair in 0..LANES / D::COUNT / 2 {
            let lanes = [2 * pair * D::COUNT, (2 * pair + 1) * D::COUNT];
            let mut rest = [[D::splat(0.0); 2]; N];
            for i in 0..N {
                let ([low, high], centre) = (load::<D>(&cells[i], lanes), D::splat(centre[i]));
                rest[i] = [low.minus(centre), high.minus(centre)];
            }
            for (column, z) in panel.as_flattened().iter().zip(&*known) {
                let z = load(z, lanes);
                for i in 0..N {
                    subtract_scaled(&mut rest[i], column[i], z);
                }
            }
            let mut lengths: [D; 2] = load(&self.lengths, lanes);
            for j in 0..N {
                let reciprocal = D::splat(corner[j][j]);
                let z = [rest[j][0].times(reciprocal), rest[j][1].times(reciprocal)];
                for i in j + 1..N {
                    subtract_scaled(&mut rest[i], corner[j][i], z);
                }
                for half in 0..2 {
                    z[half].store(&mut unknown[j][lanes[half]..]);
                    lengths[half] = lengths[half].plus(z[half].times(z[half]));
                }
            }
            lengths[0].store(&mut self.lengths[lanes[0]..]);
            lengths[1].store(&mut self.lengths[lanes[1]..]);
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
