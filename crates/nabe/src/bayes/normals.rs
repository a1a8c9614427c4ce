//! Several Gaussians over the same columns. Missing cells are integrated out exactly, by taking
//! the Gaussian of the columns that a row has.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use nabe_kernels::Isa;
use nabe_kernels::dense::{Cholesky, LANES, Line, diagonal_squares, load_tile};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use rayon::prelude::*;

pub(super) struct Normals {
    /// The columns that vary. All else here is indexed by position in this list.
    pub columns: Vec<usize>,
    pub means: Vec<Vec<f64>>,
    spreads: Spreads,
    /// For rows with no gap, or for all rows if the spreads are diagonal.
    complete: Scorer,
}

pub(super) enum Spreads {
    /// Each Gaussian's variances.
    Diagonal(Vec<Vec<f64>>),
    /// Each Gaussian's covariance matrix, or a single one for all.
    Full(Vec<Vec<f64>>),
}

/// Gives −2 ln p for one set of columns.
enum Scorer {
    Diagonal(Vec<Vec<[f64; 3]>>),
    /// Rows are whitened once, and then measured against each whitened mean.
    Shared {
        factor: Cholesky,
        centre: Vec<f64>,
        constant: f64,
        means: Vec<Vec<[f64; 3]>>,
    },
    Own(Vec<(Cholesky, Vec<f64>, f64)>),
}

impl Normals {
    pub fn new(columns: Vec<usize>, means: Vec<Vec<f64>>, spreads: Spreads) -> Self {
        let complete = Scorer::new(&means, &spreads, &(0..columns.len()).collect::<Vec<_>>());
        Self { columns, means, spreads, complete }
    }

    pub fn is_full(&self) -> bool {
        matches!(self.spreads, Spreads::Full(_))
    }

    pub fn covariance(&self, normal: usize, i: usize, j: usize) -> f64 {
        match &self.spreads {
            Spreads::Diagonal(variances) => {
                if i == j {
                    variances[normal][i]
                } else {
                    0.0
                }
            }
            Spreads::Full(matrices) => {
                matrices[normal % matrices.len()][i * self.columns.len() + j]
            }
        }
    }

    /// The factor of a full covariance.
    pub fn factor(&self, normal: usize) -> Option<&Cholesky> {
        match &self.complete {
            Scorer::Diagonal(_) => None,
            Scorer::Shared { factor, .. } => Some(factor),
            Scorer::Own(normals) => Some(&normals[normal].0),
        }
    }

    /// Adds each Gaussian's log density for each row of `cells` to `logs`.
    pub fn add(&self, cells: &[f64], width: usize, logs: &mut [f64]) {
        if !self.is_full() || !has_gaps(cells) {
            return self.complete.add(
                cells,
                width,
                &self.columns,
                &(0..cells.len() / width).collect::<Vec<_>>(),
                logs,
            );
        }
        for (present, rows) in patterns(cells, width, &self.columns) {
            let columns: Vec<usize> = present.iter().map(|&at| self.columns[at]).collect();
            let marginal = (present.len() < self.columns.len())
                .then(|| Scorer::new(&self.means, &self.spreads, &present));
            marginal.as_ref().unwrap_or(&self.complete).add(cells, width, &columns, &rows, logs);
        }
    }

    pub fn draw(&self, normal: usize, rng: &mut ChaCha8Rng, row: &mut [f64]) {
        let noise: Vec<f64> = self.columns.iter().map(|_| rng.sample(StandardNormal)).collect();
        for (i, &column) in self.columns.iter().enumerate() {
            let mixed = self
                .factor(normal)
                .map(|factor| factor.row(i).iter().zip(&noise).map(|(a, b)| a * b).sum());
            row[column] = self.means[normal][i]
                + mixed.unwrap_or_else(|| self.covariance(normal, i, i).sqrt() * noise[i]);
        }
    }
}

pub(super) fn has_gaps(cells: &[f64]) -> bool {
    crate::parallel::any(cells, f64::is_nan)
}

/// The rows that have each set of the columns, which is given by positions in `columns`.
pub(super) fn patterns(
    cells: &[f64],
    width: usize,
    columns: &[usize],
) -> BTreeMap<Vec<usize>, Vec<usize>> {
    let mut patterns = BTreeMap::<_, Vec<_>>::new();
    for (row, cells) in cells.chunks_exact(width).enumerate() {
        let present = (0..columns.len()).filter(|&at| !cells[columns[at]].is_nan()).collect();
        patterns.entry(present).or_default().push(row);
    }
    patterns
}

impl Scorer {
    fn new(means: &[Vec<f64>], spreads: &Spreads, kept: &[usize]) -> Self {
        let isa = Isa::current();
        let mean = |normal: usize| kept.iter().map(|&at| means[normal][at]).collect::<Vec<_>>();
        let factored = |(normal, matrix): (usize, &Vec<f64>)| {
            let factor = Cholesky::new(isa, kept.len(), |i, j| {
                matrix[kept[i] * means[normal].len() + kept[j]]
            });
            let constant = factor.log_determinant() + kept.len() as f64 * TAU.ln();
            (factor, mean(normal), constant)
        };
        match spreads {
            Spreads::Diagonal(variances) => {
                let term = |(&mean, variance): (&f64, &f64)| {
                    [mean, variance.sqrt().recip(), (TAU * variance).ln()]
                };
                Self::Diagonal(
                    means
                        .iter()
                        .zip(variances)
                        .map(|(mean, variances)| mean.iter().zip(variances).map(term).collect())
                        .collect(),
                )
            }
            Spreads::Full(matrices) if matrices.len() < means.len() => {
                let (factor, centre, constant) = factored((0, &matrices[0]));
                let whitened = |normal: usize| {
                    let (tile, mut solved) = (
                        mean(normal).iter().map(|&x| Line([x; LANES])).collect::<Vec<_>>(),
                        Vec::new(),
                    );
                    factor.solve(isa, &tile, &centre, &mut solved);
                    solved.iter().map(|z| [z[0], 1.0, 0.0]).collect()
                };
                Self::Shared {
                    means: (0..means.len()).map(whitened).collect(),
                    factor,
                    centre,
                    constant,
                }
            }
            // A small factor costs less than handing it to another thread.
            Spreads::Full(matrices) if kept.len() < 100 => {
                Self::Own(matrices.iter().enumerate().map(factored).collect())
            }
            Spreads::Full(matrices) => {
                Self::Own(matrices.par_iter().enumerate().map(factored).collect())
            }
        }
    }

    fn add(
        &self,
        cells: &[f64],
        width: usize,
        columns: &[usize],
        rows: &[usize],
        logs: &mut [f64],
    ) {
        let (isa, count) = (Isa::current(), logs.len() / (cells.len() / width));
        let (mut tile, mut solved) = (Vec::new(), Vec::new());
        for rows in rows.chunks(LANES) {
            load_tile(rows.iter().map(|row| &cells[row * width..][..width]), columns, &mut tile);
            if let Self::Shared { factor, centre, .. } = self {
                factor.solve(isa, &tile, centre, &mut solved);
            }
            for normal in 0..count {
                let (squares, constant) = match self {
                    Self::Diagonal(terms) => (diagonal_squares(isa, &tile, &terms[normal]), 0.0),
                    Self::Shared { means, constant, .. } => {
                        (diagonal_squares(isa, &solved, &means[normal]), *constant)
                    }
                    Self::Own(normals) => {
                        let (factor, mean, constant) = &normals[normal];
                        (factor.solve(isa, &tile, mean, &mut solved), *constant)
                    }
                };
                rows.iter().zip(squares).for_each(|(row, square)| {
                    logs[row * count + normal] -= 0.5 * (square + constant)
                });
            }
        }
    }
}
