//! Several multivariate normal distributions over the same columns. Missing cells are integrated
//! out exactly, by taking the distribution of the columns that a row has.

use std::f64::consts::TAU;

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_core::stats::dot;
use nabe_kernels::dense::{Cholesky, LANES, Lanes, Line, diagonal_squares, load_tile};
use nabe_kernels::{Floats, Isa};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::low_rank::{LowRank, Woodbury};
use super::missing::{Factor, Pattern, Projection, has_missing, patterns};

pub(crate) struct Normals {
    /// The columns that are modelled. All else here is indexed by position in this list.
    pub columns: Vec<usize>,
    pub means: Vec<Vec<f64>>,
    pub covariances: Covariances,
    /// The scorer for rows with no missing cell, or for all rows if the covariances are diagonal.
    complete: Scorer,
}

#[derive(Clone)]
pub(crate) enum Covariances {
    /// Each Gaussian's variances.
    Diagonal(Vec<Vec<f64>>),
    /// Each Gaussian's matrix, or a single one for all.
    Full(Vec<Vec<f64>>),
    /// Each Gaussian's low-rank matrix, or a single one for all, where there are far fewer rows
    /// than columns.
    LowRank(Vec<LowRank>),
}

/// A column's `[mean, 1 / σ, ln 2πσ²]`.
pub(super) type DiagonalTerm = [f64; 3];

/// Gives −2 ln p for one set of columns.
enum Scorer {
    Diagonal(Vec<Vec<DiagonalTerm>>),
    /// Rows are whitened once, and then measured against each whitened mean.
    Shared(Factored, Vec<Vec<DiagonalTerm>>),
    PerGaussian(Vec<Factored>),
    LowRank(Vec<Woodbury>),
}

struct Factored {
    factor: Factor,
    mean: Vec<f64>,
    /// ln det 2πΣ.
    constant: f64,
}

/// Rows of numbers, one after another.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub cells: &'a [f64],
    pub width: usize,
}

impl<'a> Block<'a> {
    pub fn row(self, row: usize) -> &'a [f64] {
        &self.cells[row * self.width..][..self.width]
    }

    pub fn rows(self) -> usize {
        self.cells.len() / self.width
    }
}

impl Normals {
    pub fn new(
        columns: Vec<usize>,
        means: Vec<Vec<f64>>,
        covariances: Covariances,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let complete =
            Scorer::new(&means, &covariances, &Vec::from_iter(0..columns.len()), progress)?;
        Ok(Self { columns, means, covariances, complete })
    }

    pub fn covariance(&self, normal: usize, i: usize, j: usize) -> f64 {
        self.covariances.entry(normal, self.columns.len(), i, j)
    }

    /// Returns a factor for each Gaussian, or a single one for all, if the covariances are full.
    fn factors(&self) -> &[Factored] {
        match &self.complete {
            Scorer::Diagonal(_) | Scorer::LowRank(_) => &[],
            Scorer::Shared(factored, _) => std::slice::from_ref(factored),
            Scorer::PerGaussian(normals) => normals,
        }
    }

    fn factored(&self, normal: usize) -> Option<&Factored> {
        self.factors().get(normal).or(self.factors().first())
    }

    /// The factor of a full covariance.
    pub(super) fn factor(&self, normal: usize) -> Option<&Factor> {
        self.factored(normal).map(|factored| &factored.factor)
    }

    /// Adds each Gaussian's log density for each row to `logs`.
    pub fn add(&self, block: Block, logs: &mut [f64], progress: &dyn Monitor) -> Result<()> {
        if matches!(self.covariances, Covariances::Diagonal(_)) || !has_missing(block.cells) {
            let rows = Vec::from_iter(0..block.rows());
            return self.add_rows(&self.complete, block, &self.columns, &rows, logs, progress);
        }
        let (size, mut projected) = (self.columns.len(), Vec::new());
        for pattern in patterns(block.cells, block.width, &self.columns) {
            if pattern.missing.is_empty() {
                self.add_rows(&self.complete, block, &self.columns, &pattern.rows, logs, progress)?;
            } else if self.factor(0).is_some() && pattern.suits_projection(size) {
                projected.push(pattern);
            } else {
                let present = pattern.present(size);
                let marginal = Scorer::new(&self.means, &self.covariances, &present, progress)?;
                let columns: Vec<usize> = present.iter().map(|&at| self.columns[at]).collect();
                self.add_rows(&marginal, block, &columns, &pattern.rows, logs, progress)?;
            }
        }

        let (isa, count, mut offset) = (Isa::current(), self.means.len(), Vec::new());
        for (normal, Factored { constant, .. }) in self.factors().iter().enumerate() {
            self.project(normal, block, &projected, progress, |row, projection, whitened| {
                let missing = projection.missing.len() as f64;
                let constant = constant + projection.log_determinant - missing * TAU.ln();
                let logs = &mut logs[row * count..][..count];
                let Scorer::Shared(_, means) = &self.complete else {
                    logs[normal] -= 0.5 * (projection.squared_length(isa, whitened) + constant);
                    return;
                };
                for (log, mean) in logs.iter_mut().zip(means) {
                    offset.clear();
                    offset.extend(whitened.iter().zip(mean).map(|(z, mean)| z - mean[0]));
                    *log -= 0.5 * (projection.squared_length(isa, &mut offset) + constant);
                }
            })?;
        }
        Ok(())
    }

    /// Whitens the patterns' rows under one full covariance, with missing cells at the mean.
    /// `visit` gets each row's number, the projection for its missing cells and the result.
    pub(super) fn project(
        &self,
        normal: usize,
        block: Block,
        patterns: &[Pattern],
        progress: &dyn Monitor,
        mut visit: impl FnMut(usize, &Projection, &mut [f64]),
    ) -> Result<()> {
        let Some(Factored { factor, mean, .. }) = self.factored(normal) else { return Ok(()) };
        let rows: Vec<(usize, &[usize])> = patterns
            .iter()
            .flat_map(|pattern| pattern.rows.iter().map(|&row| (row, &pattern.missing[..])))
            .collect();
        let (isa, mut projection) = (Isa::current(), Projection::default());
        let (mut tile, mut solved, mut whitened) = (Vec::new(), Vec::new(), Vec::new());
        for rows in rows.chunks(LANES) {
            load_tile(rows.iter().map(|row| block.row(row.0)), &self.columns, &mut tile);
            for (lane, (_, missing)) in rows.iter().enumerate() {
                missing.iter().for_each(|&at| tile[at][lane] = mean[at]);
            }
            factor.cholesky.solve(isa, &tile, mean, &mut solved);
            for (lane, &(row, missing)) in rows.iter().enumerate() {
                progress.check()?;
                projection.set(isa, factor, missing);
                whitened.clear();
                whitened.extend(solved.iter().map(|lanes: &Lanes| lanes[lane]));
                visit(row, &projection, &mut whitened);
            }
        }
        Ok(())
    }

    fn add_rows(
        &self,
        scorer: &Scorer,
        block: Block,
        columns: &[usize],
        rows: &[usize],
        logs: &mut [f64],
        progress: &dyn Monitor,
    ) -> Result<()> {
        let (isa, count) = (Isa::current(), self.means.len());
        let (mut tile, mut solved) = (Vec::new(), Vec::new());
        // A small block is quick, and its caller has just checked for cancellation.
        let is_slow = columns.len() * count > 1024;
        let mut later = rows.chunks(LANES).skip(1);
        for rows in rows.chunks(LANES) {
            if is_slow {
                progress.check()?;
            }
            load_tile(rows.iter().map(|&row| block.row(row)), columns, &mut tile);
            // Each Gaussian asks for a share of the next tile, so that memory works while it does.
            let upcoming = later.next().filter(|_| !is_slow).unwrap_or_default();
            let mut shares = upcoming.chunks(LANES.div_ceil(count));
            let mut subtract = |normal: usize, squares: [f64; LANES], constant: f64| {
                for row in shares.next().unwrap_or_default() {
                    Floats::F64(block.cells).prefetch(row * block.width, block.width);
                }
                for (row, square) in rows.iter().zip(squares) {
                    logs[row * count + normal] -= 0.5 * (square + constant);
                }
            };
            match scorer {
                Scorer::Diagonal(terms) => {
                    for (normal, terms) in terms.iter().enumerate() {
                        subtract(normal, diagonal_squares(isa, &tile, terms), 0.0);
                    }
                }
                Scorer::Shared(Factored { factor, mean, constant }, means) => {
                    factor.cholesky.solve(isa, &tile, mean, &mut solved);
                    for (normal, terms) in means.iter().enumerate() {
                        subtract(normal, diagonal_squares(isa, &solved, terms), *constant);
                    }
                }
                Scorer::PerGaussian(normals) => {
                    for (normal, Factored { factor, mean, constant }) in normals.iter().enumerate()
                    {
                        let squares = factor.cholesky.solve(isa, &tile, mean, &mut solved);
                        subtract(normal, squares, *constant);
                    }
                }
                Scorer::LowRank(scorers) => {
                    let covariances = scorers.iter().zip(self.covariances.low_rank());
                    covariances
                        .flat_map(|(scorer, low)| scorer.deviances(low, &tile, rows.len()))
                        .enumerate()
                        .for_each(|(normal, deviances)| subtract(normal, deviances, 0.0));
                }
            }
        }
        Ok(())
    }

    pub fn draw(&self, normal: usize, rng: &mut ChaCha8Rng, row: &mut [f64]) {
        let low_rank = self.covariances.low_rank().iter().cycle().nth(normal);
        let mut noise =
            |count: usize| -> Vec<f64> { (0..count).map(|_| rng.sample(StandardNormal)).collect() };
        let (independent, latent) =
            (noise(self.columns.len()), noise(low_rank.map_or(0, |low| low.rank)));
        for (i, &column) in self.columns.iter().enumerate() {
            let offset = match (self.factor(normal), low_rank) {
                (Some(factor), _) => dot(factor.cholesky.row(i), &independent),
                (None, Some(low)) => {
                    low.diagonal[i].sqrt() * independent[i] + dot(low.column(i), &latent)
                }
                (None, None) => self.covariance(normal, i, i).sqrt() * independent[i],
            };
            row[column] = self.means[normal][i] + offset;
        }
    }
}

impl Covariances {
    pub(super) fn count(&self) -> usize {
        match self {
            Self::Diagonal(all) | Self::Full(all) => all.len(),
            Self::LowRank(all) => all.len(),
        }
    }

    /// Returns entry (i, j) of one Gaussian's covariance, which has `size` columns.
    #[inline]
    pub(super) fn entry(&self, normal: usize, size: usize, i: usize, j: usize) -> f64 {
        match self {
            Self::Diagonal(variances) => f64::from(i == j) * variances[normal][i],
            Self::Full(all) => all[normal % all.len()][i * size + j],
            Self::LowRank(all) => all[normal % all.len()].covariance(i, j),
        }
    }

    fn low_rank(&self) -> &[LowRank] {
        if let Self::LowRank(all) = self { all } else { &[] }
    }

    /// Adds to the variances of every Gaussian.
    pub fn plus_diagonal(mut self, amounts: &[f64]) -> Self {
        let add = |entries: &mut Vec<f64>, step: usize| {
            entries.iter_mut().step_by(step).zip(amounts).for_each(|(entry, more)| *entry += more)
        };
        match &mut self {
            Self::Diagonal(all) => all.iter_mut().for_each(|variances| add(variances, 1)),
            Self::Full(all) => all.iter_mut().for_each(|matrix| add(matrix, amounts.len() + 1)),
            Self::LowRank(all) => all.iter_mut().for_each(|low| add(&mut low.diagonal, 1)),
        }
        self
    }
}

impl Scorer {
    /// Creates a scorer for the columns at the positions `kept`.
    fn new(
        means: &[Vec<f64>],
        covariances: &Covariances,
        kept: &[usize],
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let isa = Isa::current();
        let mean = |normal: usize| kept.iter().map(|&at| means[normal][at]).collect::<Vec<_>>();
        let factored = |(normal, matrix): (usize, &Vec<f64>)| {
            let entry = |i: usize, j: usize| matrix[kept[i] * means[normal].len() + kept[j]];
            let cholesky = Cholesky::checked(isa, kept.len(), entry, || progress.check())?;
            let constant = cholesky.log_determinant() + kept.len() as f64 * TAU.ln();
            Ok(Factored { factor: Factor::new(cholesky, kept.len()), mean: mean(normal), constant })
        };
        Ok(match covariances {
            Covariances::Diagonal(variances) => {
                let term = |(&mean, variance): (&f64, &f64)| {
                    [mean, variance.sqrt().recip(), (TAU * variance).ln()]
                };
                let terms = |(mean, variances): (&Vec<f64>, &Vec<f64>)| {
                    mean.iter().zip(variances).map(term).collect()
                };
                Self::Diagonal(means.iter().zip(variances).map(terms).collect())
            }
            Covariances::Full(matrices) if matrices.len() < means.len() => {
                let (shared, mut whitened) = (factored((0, &matrices[0]))?, Vec::new());
                let (mut tile, mut solved) = (Vec::<Lanes>::new(), Vec::new());
                for means in means.chunks(LANES) {
                    load_tile(means.iter().map(Vec::as_slice), kept, &mut tile);
                    shared.factor.cholesky.solve(isa, &tile, &shared.mean, &mut solved);
                    let terms = |lane| solved.iter().map(|Line(z)| [z[lane], 1.0, 0.0]).collect();
                    whitened.extend((0..means.len()).map(|lane: usize| terms(lane)));
                }
                Self::Shared(shared, whitened)
            }
            // A small factor costs less than handing it to another thread.
            Covariances::Full(matrices) if kept.len() < 100 => {
                Self::PerGaussian(matrices.iter().enumerate().map(factored).collect::<Result<_>>()?)
            }
            Covariances::Full(matrices) => Self::PerGaussian(
                matrices.par_iter().enumerate().map(factored).collect::<Result<_>>()?,
            ),
            Covariances::LowRank(all) => {
                let served = all.iter().zip(means.chunks(means.len() / all.len()));
                let scorers = served.map(|(low, means)| Woodbury::new(low, means, kept, progress));
                Self::LowRank(scorers.collect::<Result<_>>()?)
            }
        })
    }
}
