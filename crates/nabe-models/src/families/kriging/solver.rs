//! Finds a query's nearest sites, and solves their kernel system.

use nabe_core::Result;
use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_kernels::Isa;
use nabe_kernels::dense::{eliminate, matern, padded_width};
use nabe_search::{Filter, Hit, SearchResult, Searcher, Selection};

use super::kernel::{Kernel, add_mismatches, squared_distances};
use super::sites::Sites;
use crate::conformal::Doubt;

pub(super) struct Solver {
    pub sites: Sites,
    pub index: Searcher,
    mismatches: Vec<f64>,
    smoothness: f64,
    nugget: f64,
}

/// The rows `[Lᵀ | L⁻¹k | L⁻¹r]`, for the neighbours' covariance `L Lᵀ`, their covariances `k` with
/// the query and their residuals `r`. The first rows alone solve the system of the first neighbours.
pub(super) struct Solution<'a> {
    /// The neighbouring sites, nearest first.
    pub hits: &'a [Hit],
    rows: Vec<f64>,
    size: usize,
    stride: usize,
    nugget: f64,
}

impl Solution<'_> {
    /// Writes the residuals at the query, as its first `k` neighbours estimate them.
    pub fn estimate(&self, k: usize, residuals: &mut [f64]) {
        residuals.fill(0.0);
        for row in self.rows.chunks_exact(self.stride).take(k.min(self.hits.len())) {
            let (share, solved) = (row[self.size], &row[self.size + 1..]);
            residuals.iter_mut().zip(solved).for_each(|(sum, it)| *sum += share * it);
        }
    }

    /// The doubt of a regression's estimate, in the unit of the residuals. Each neighbour's row holds
    /// its error from the nearer ones, over the kernel's deviation there.
    pub fn doubt(&self) -> Doubt {
        /// The neighbours that are read, which every tuned k has.
        const NEIGHBORS: usize = 16;
        /// A neighbour's weight is 1 over its rank plus this, so that the nearest count most.
        const FIRST_RANK: u32 = 6;
        let (mut variance, mut sum, mut total) = (1.0, 0.0, f64::MIN_POSITIVE);
        let rows = self.rows.chunks_exact(self.stride).take(NEIGHBORS.min(self.hits.len()));
        for (rank, row) in (FIRST_RANK..).zip(rows) {
            variance -= row[self.size].powi(2);
            sum += row[self.size + 1].abs() / f64::from(rank);
            total += 1.0 / f64::from(rank);
        }
        // Alone, the kernel's deviation would mislead, since each fold's kernel has its own scale.
        let deviation = (f64::max(variance, 0.0) + self.nugget).sqrt() * sum / total;
        Doubt { deviation, disagreement: 0.0 }
    }

    /// Returns the multiplier of each neighbour's residual.
    pub fn weights(&self) -> Vec<f64> {
        let mut weights = vec![0.0; self.hits.len()];
        for i in (0..weights.len()).rev() {
            let row = &self.rows[i * self.stride..];
            let later: f64 = (i + 1..weights.len()).map(|j| row[j] * weights[j]).sum();
            weights[i] = (row[self.size] - later) / row[i];
        }
        weights
    }
}

impl Solver {
    pub fn new(
        kernel: &Kernel,
        sites: Sites,
        points: &Points,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let firsts = Vec::from_iter((0..sites.len()).map(|site| sites.first_row(site)));
        let embedded = kernel.embed(&points.select(&firsts));
        let distance = kernel.distance(&embedded);
        Ok(Self {
            sites,
            index: Searcher::new(embedded, distance, progress)?,
            mismatches: kernel.mismatches.iter().map(|it| it.1).collect(),
            smoothness: kernel.smoothness,
            nugget: kernel.nugget,
        })
    }

    /// Calls `visit` with each embedded query's position, its solution and its item of `slots`.
    pub fn solve_each<S: Send>(
        &self,
        queries: &Points,
        k: usize,
        filter: Filter,
        slots: Vec<S>,
        visit: &(dyn Fn(usize, Solution, S) + Sync),
        progress: &dyn Monitor,
    ) -> Result<()> {
        let solve = |query: usize, found: SearchResult, slot: S| {
            let mut hits = found.rows(k).into_owned();
            hits.retain(|hit| filter.is_none_or(|allows| allows(query, hit.row)));
            visit(query, self.solve(queries, query, &hits), slot);
        };
        self.index.search(queries, Selection::Nearest(k), filter, slots, &solve, progress)
    }

    fn solve<'a>(&self, queries: &Points, query: usize, hits: &'a [Hit]) -> Solution<'a> {
        let (isa, points, size) =
            (Isa::current(), self.index.points(), padded_width(hits.len().max(1)));
        let stride = size + padded_width(1 + self.sites.width);
        let (mut own, mut scratch) = (Vec::new(), Vec::new());
        let own = queries.numbers.block(query..query + 1, &mut own);
        // With the query as the origin, little cancels in the products.
        let mut numbers = vec![0.0; own.len() * size];
        let mut codes = vec![0.0; self.mismatches.len() * size];
        let mut toward = vec![0.0; size];
        for (at, hit) in hits.iter().enumerate() {
            let site = hit.row as usize;
            let row = points.numbers.block(site..site + 1, &mut scratch);
            for (column, (value, own)) in numbers.chunks_exact_mut(size).zip(row.iter().zip(own)) {
                column[at] = value - own;
            }
            for (column, &code) in codes.chunks_exact_mut(size).zip(points.codes_of(site)) {
                column[at] = code.into();
            }
        }
        for column in numbers.chunks_exact(size) {
            toward.iter_mut().zip(column).for_each(|(sum, it)| *sum += it * it);
        }
        let columns = codes.chunks_exact(size).zip(queries.codes_of(query));
        for ((column, &own), &mismatch) in columns.zip(&self.mismatches) {
            add_mismatches(&mut toward, column, own.into(), mismatch);
        }
        matern(isa, self.smoothness, &mut toward);
        let mut rows = vec![0.0; size * stride];
        squared_distances(&numbers, &codes, &self.mismatches, size, (&mut rows, stride));
        // The rows that only fill the last block come last, so they change none of the others.
        for (i, (row, hit)) in rows.chunks_exact_mut(stride).zip(hits).enumerate() {
            let site = hit.row as usize;
            matern(isa, self.smoothness, &mut row[i - i % 8..size]);
            row[hits.len()..size].fill(0.0);
            (row[i], row[size]) = (1.0 + self.nugget / self.sites.precisions[site], toward[i]);
            row[size + 1..][..self.sites.width].copy_from_slice(self.sites.residuals_of(site));
        }
        eliminate(isa, &mut rows, stride, 1e-9);
        Solution { hits, rows, size, stride, nugget: self.nugget }
    }
}
