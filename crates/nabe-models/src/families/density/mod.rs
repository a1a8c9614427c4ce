//! Kernel density estimates.
//!
//! The sum over the rows is kept relative to its largest term, and a box of rows is skipped only
//! when it could not change that sum's last digit. So the logarithm is right however far out a
//! query lies.

mod bandwidth;
mod family;
mod kernel;
mod sum;

use nabe_core::features::{Layout, Points};
use nabe_core::monitor::Monitor;
use nabe_core::table::MISSING;
use nabe_core::{Error, Result};
use nabe_kernels::groups::{GROUP, Group, transposed};
use nabe_search::distance::{Bounds, WeightedDistance};
use nabe_search::{BoxBuilder, BoxTree};
use rayon::prelude::*;

pub use family::{DensityEstimate, DensitySpec};
pub use kernel::Kernel;

/// The kernel, bandwidth and tolerances of a density estimate. Start from [`Smoothing::new`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Smoothing {
    /// The kernel's shape.
    pub kernel: Kernel,
    /// The kernel's width, in the rows' own unit.
    pub bandwidth: f64,
    /// The absolute error that a density may have, beside the relative one.
    pub absolute_tolerance: f64,
    /// The error that a density may have, as a fraction of itself.
    pub relative_tolerance: f64,
}

impl Smoothing {
    /// Creates a smoothing with both tolerances at 0, so that the only error is rounding.
    pub fn new(kernel: Kernel, bandwidth: f64) -> Self {
        Self { kernel, bandwidth, absolute_tolerance: 0.0, relative_tolerance: 0.0 }
    }
}

pub struct Density {
    rows: Points,
    metric: WeightedDistance,
    /// The number of numeric columns before any transform, plus the sparse columns.
    dimensions: usize,
    /// How many values each category has, a missing one included.
    cardinalities: Vec<usize>,
    /// The row weights, which add up to 1.
    weights: Vec<f64>,
    /// The search tree, or `None` if the distance is not a norm of dense rows.
    tree: Option<BoxTree<Leaf>>,
}

struct Leaf {
    numbers: Vec<Group<f64>>,
    codes: Vec<Group<u32>>,
    /// The log weights of each group's rows, with −∞ in spare lanes.
    log_weights: Vec<Group<f64>>,
}

impl Density {
    /// Builds the density. `rows` have been through their preprocessor, and so lack no number that
    /// `metric` needs.
    pub fn new(
        (rows, metric): (&Points, &WeightedDistance),
        layout: &Layout,
        weights: Option<&[f64]>,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        // The tree is built from a copy of the rows, and then holds another.
        let row_bytes = 16 * layout.dense_columns() + 64;
        nabe_core::memory::require_per_row("a density of", rows.rows(), row_bytes)?;
        let mut weights = weights.map_or_else(|| vec![1.0; rows.rows()], <[f64]>::to_vec);
        let total: f64 = weights.iter().sum();
        if weights.len() != rows.rows() || !total.is_normal() || weights.iter().any(|&it| it < 0.0)
        {
            let needs = "a density needs one weight for each row, none negative and not all zero";
            return Err(Error::Shape(needs.into()));
        }
        weights.iter_mut().for_each(|weight| *weight /= total);
        let values = |(column, count): (usize, &usize)| {
            count + usize::from((0..rows.rows()).any(|row| rows.codes_of(row)[column] == MISSING))
        };
        let mut density = Self {
            rows: rows.clone(),
            metric: metric.clone(),
            dimensions: layout.numbers() + layout.terms.len(),
            cardinalities: layout.cardinalities.iter().enumerate().map(values).collect(),
            weights,
            tree: None,
        };
        if rows.sparse.is_none()
            && matches!(metric.distance.bounds(), Bounds::Norm(_) | Bounds::Arc)
        {
            density.tree = Some(density.build_tree(progress)?);
        }
        Ok(density)
    }

    fn point(&self, points: &Points, row: usize) -> impl Iterator<Item = f64> {
        let weights = self.metric.number_weights.iter().enumerate();
        weights.map(move |(column, weight)| points.numbers.get(row, column) * weight)
    }

    fn build_tree(&self, progress: &dyn Monitor) -> Result<BoxTree<Leaf>> {
        let (count, width) = (self.rows.rows(), self.rows.numbers.width());
        let cells = Vec::from_iter((0..count).flat_map(|row| self.point(&self.rows, row)));
        let leaf = |rows: &[u32]| {
            let numbers = transposed(rows, width, |row, column| cells[row * width + column]);
            let codes =
                transposed(rows, self.cardinalities.len(), |row, at| self.rows.codes_of(row)[at]);
            let mut log_weights = transposed(rows, 1, |row, _| self.weights[row].ln());
            log_weights[(rows.len() - 1) / GROUP][(rows.len() - 1) % GROUP + 1..]
                .fill(f64::NEG_INFINITY);
            (
                Leaf { numbers, codes, log_weights },
                rows.iter().map(|&row| self.weights[row as usize]).sum(),
            )
        };
        // The more columns, the less a small box rules out, and the more its bound costs.
        let leaf_rows = GROUP * (2 * width).clamp(4, 8);
        let builder = BoxBuilder { cells: &cells, width, leaf_rows, leaf: &leaf, progress };
        builder.build(&mut Vec::from_iter(0..count as u32))
    }

    /// Returns each query's log density. Under a norm, a query's missing cells and unseen values
    /// are left out of its density.
    pub fn log_densities(
        &self,
        queries: &Points,
        smoothing: Smoothing,
        progress: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        let Smoothing { bandwidth, absolute_tolerance, relative_tolerance, .. } = smoothing;
        if !(bandwidth.is_normal() && bandwidth > 0.0) {
            return Err(Error::Setting(format!(
                "a bandwidth is a number above 0, not {bandwidth}"
            )));
        }
        if !(absolute_tolerance >= 0.0 && relative_tolerance >= 0.0) {
            return Err(Error::Setting("a tolerance is 0 or more".into()));
        }
        self.sums(queries, smoothing, false, progress)
    }

    /// Sums the kernels for each query. With `skips_copies`, rows at distance 0 from a query add
    /// nothing to it.
    fn sums(
        &self,
        queries: &Points,
        smoothing: Smoothing,
        skips_copies: bool,
        progress: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        // Queries in the order of their leaves find the same rows in the cache.
        let leaf = |query| {
            let point = Vec::from_iter(self.point(queries, query));
            self.tree.as_ref().map_or(0, |tree| tree.leaf_of(&point).start)
        };
        let mut logs = vec![0.0; queries.rows()];
        let mut queue = Vec::from_iter(
            logs.iter_mut().enumerate().map(|(query, log)| (leaf(query), query, log)),
        );
        queue.sort_unstable_by_key(|entry| entry.0);
        queue.par_chunks_mut(8).try_for_each(|block| {
            progress.check()?;
            for (_, query, log) in &mut *block {
                **log = sum::log_density(self, (queries, *query), smoothing, skips_copies);
            }
            progress.advance(block.len());
            Result::<()>::Ok(())
        })?;
        Ok(logs)
    }
}
