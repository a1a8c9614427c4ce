//! Covariances of fewer rows than columns, as Σ = D + FᵀF with D diagonal and one row of F for
//! each training row. By Woodbury's identity only a matrix of rows × rows is ever factored.

use std::f64::consts::TAU;

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_core::stats::dot;
use nabe_kernels::Isa;
use nabe_kernels::dense::{Cholesky, LANES, Lanes, Line, add_gram, add_scaled, padded_width};

use super::normals::DiagonalTerm;

#[derive(Clone)]
pub(crate) struct LowRank {
    /// The diagonal of D.
    pub diagonal: Vec<f64>,
    /// The columns of F, one after another.
    pub factor: Vec<f64>,
    pub rank: usize,
}

impl LowRank {
    pub fn column(&self, column: usize) -> &[f64] {
        &self.factor[column * self.rank..][..self.rank]
    }

    pub fn covariance(&self, i: usize, j: usize) -> f64 {
        let product = dot(self.column(i), self.column(j));
        if i == j { product + self.diagonal[i] } else { product }
    }

    /// The inner products of the rows of F, over some columns, each times its scale.
    pub fn gram(&self, scales: &[(usize, f64)], progress: &dyn Monitor) -> Result<Vec<f64>> {
        const CHUNK: usize = 64;
        let (rank, stride) = (self.rank, padded_width(self.rank.max(1)));
        let (mut gram, mut block) = (vec![0.0; stride * stride], Vec::new());
        for scales in scales.chunks(CHUNK) {
            progress.check()?;
            block.clear();
            for &(column, scale) in scales {
                block.extend(self.column(column).iter().map(|entry| entry * scale));
                block.resize(block.len() + stride - rank, 0.0);
            }
            add_gram(Isa::current(), &block, stride, &mut gram);
        }
        let entry = |(i, j): (usize, usize)| gram[i.max(j) * stride + i.min(j)];
        Ok((0..rank * rank).map(|at| entry((at / rank, at % rank))).collect())
    }
}

/// Gives −2 ln p over some of the columns, for Gaussians that share one [`LowRank`].
pub(super) struct Woodbury {
    /// Each column's position, and 1/√D.
    scales: Vec<(usize, f64)>,
    /// The Cholesky factor of I + F D⁻¹ Fᵀ.
    capacitance: Cholesky,
    constant: f64,
    /// Each Gaussian's mean, and F D⁻¹ times its offset from the first mean.
    means: Vec<(Vec<DiagonalTerm>, Vec<f64>)>,
}

impl Woodbury {
    pub fn new(
        covariance: &LowRank,
        means: &[Vec<f64>],
        kept: &[usize],
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let (isa, rank) = (Isa::current(), covariance.rank);
        let scales: Vec<_> =
            kept.iter().map(|&at| (at, covariance.diagonal[at].sqrt().recip())).collect();
        let gram = covariance.gram(&scales, progress)?;
        let entry = |i, j| gram[i * rank + j] + f64::from(i == j);
        let capacitance = Cholesky::checked(isa, rank, entry, || progress.check())?;
        let constant = capacitance.log_determinant()
            + kept.iter().map(|&at| (TAU * covariance.diagonal[at]).ln()).sum::<f64>();
        let of_mean = |mean: &Vec<f64>| {
            let offsets = kept.iter().map(|&at| mean[at] - means[0][at]);
            let terms = scales.iter().map(|&(at, scale)| [mean[at], scale, 0.0]).collect();
            (terms, project(covariance, &scales, offsets))
        };
        Ok(Self { means: means.iter().map(of_mean).collect(), scales, capacitance, constant })
    }

    /// Returns each Gaussian's −2 ln p for the first `rows` rows of a tile.
    pub fn deviances(
        &self,
        covariance: &LowRank,
        tile: &[Lanes],
        rows: usize,
    ) -> Vec<[f64; LANES]> {
        let (isa, mut solved) = (Isa::current(), Vec::new());
        let mut projected = vec![Line([0.0; LANES]); covariance.rank];
        for lane in 0..rows {
            let offsets = tile.iter().zip(&self.means[0].0).map(|(x, mean)| x[lane] - mean[0]);
            let entries = project(covariance, &self.scales, offsets);
            projected.iter_mut().zip(entries).for_each(|(lanes, entry)| lanes[lane] = entry);
        }
        let deviance = |(terms, centre): &(Vec<DiagonalTerm>, Vec<f64>)| {
            let whole = nabe_kernels::dense::diagonal_squares(isa, tile, terms);
            let explained = self.capacitance.solve(isa, &projected, centre, &mut solved);
            std::array::from_fn(|lane| (whole[lane] - explained[lane]).abs() + self.constant)
        };
        self.means.iter().map(deviance).collect()
    }
}

/// Multiplies a vector by F D⁻¹.
fn project(
    covariance: &LowRank,
    scales: &[(usize, f64)],
    vector: impl Iterator<Item = f64>,
) -> Vec<f64> {
    let (isa, mut sums) = (Isa::current(), vec![0.0; covariance.rank]);
    for (&(column, scale), entry) in scales.iter().zip(vector) {
        add_scaled(isa, &mut sums, entry * scale * scale, covariance.column(column));
    }
    sums
}
