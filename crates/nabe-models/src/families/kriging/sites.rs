//! What kriging interpolates: the residuals of the trend, with identical rows merged into one site.

use nabe_core::Result;
use nabe_core::features::Points;
use nabe_core::monitor::Monitor;
use nabe_core::stats::{dot, median, proportions};
use rayon::prelude::*;

use crate::data::Examples;
use crate::families::additive::{Additive, Link, score_count};

/// This bounds, for classes, the residual of a row that the trend is sure about.
/// Halved or doubled, it changes the mean loss by +0.11% or -0.03%.
const MIN_SENSITIVITY: f64 = 0.05;
/// About a trend of medians, residuals are cut at this multiple of the median absolute one, or
/// their mean would pull the prediction back toward the mean.
const MAX_PULL: f64 = 3.0;
/// A residual is an outlier beyond this many standard deviations. On 13 tables, it lowers the mean
/// loss by 0.1%, and 1.5 raises it as much.
const OUTLIER_DEVIATIONS: f64 = 2.5;

/// The training rows, with identical ones merged into sites. The sites are sorted by their cells,
/// so the order of the rows does not matter.
pub(super) struct Sites {
    /// All the rows, ordered by site.
    rows: Vec<u32>,
    /// The start of each site in `rows`, and then the end of the last.
    starts: Vec<u32>,
    /// The inverse of each site's residual variance, relative to one typical row's.
    pub precisions: Vec<f64>,
    /// Each site's `width` residuals: the mean of target minus trend, over the trend's sensitivity.
    pub residuals: Vec<f64>,
    pub width: usize,
}

/// Returns how far the trend's output moves with its score. Dividing by this gives the working
/// residual of a Newton step, whose variance falls as it grows.
pub(super) fn sensitivity(trend: &Additive, output: &[f64]) -> f64 {
    match (trend.classes, trend.link) {
        (0, Link::Identity) => 1.0,
        (0, Link::Log) => output[0] + 1e-3 * trend.intercepts[0].exp() + f64::MIN_POSITIVE,
        _ => 1.0 - output.iter().map(|p| p * p).sum::<f64>() + MIN_SENSITIVITY,
    }
}

impl Sites {
    /// Merges the rows into sites, with the residuals of `trend`.
    pub fn new(
        examples: &Examples,
        trend: &Additive,
        is_robust: bool,
        progress: &dyn Monitor,
    ) -> Result<Self> {
        let (weights, outputs) = (examples.counts(), trend.predict(&examples.points, progress)?);
        let (classes, points, targets) =
            (trend.classes, &examples.points, examples.tamed_targets());
        let mut rows = Vec::from_iter(0..examples.rows() as u32);
        rows.par_sort_by(|&a, &b| compare(points, a as usize, b as usize));
        let (width, stride) = (score_count(classes), classes.max(1));
        let pearson = |row: usize| {
            (targets[row] - outputs[row]).abs() / sensitivity(trend, &outputs[row..=row])
        };
        let typical = || median(weights.iter().enumerate().map(|(row, &it)| (pearson(row), it)));
        let limit = trend.is_median.then(|| MAX_PULL * typical());
        let (mut starts, mut precisions, mut residuals) = (vec![0], Vec::new(), Vec::new());
        for site in rows.chunk_by(|&a, &b| compare(points, a as usize, b as usize).is_eq()) {
            let (first, mut precision) = (residuals.len(), 0.0);
            residuals.resize(first + width, 0.0);
            for row in site.iter().map(|&row| row as usize) {
                let output = &outputs[row * stride..][..stride];
                precision += weights[row] * sensitivity(trend, output);
                let pull = limit.map_or(1.0, |limit| (limit / pearson(row)).min(1.0));
                for (sum, at) in residuals[first..].iter_mut().zip(stride - width..) {
                    let is_class = || f64::from(examples.class(row) == at);
                    let answer = if classes == 0 { targets[row] } else { is_class() };
                    *sum += weights[row] * pull * (answer - output[at]);
                }
            }
            residuals[first..].iter_mut().for_each(|sum| *sum /= precision);
            precisions.push(precision);
            starts.push(starts[starts.len() - 1] + site.len() as u32);
        }
        let mut sites = Self { rows, starts, precisions, residuals, width };
        if is_robust {
            sites.discount_outliers(&weights);
        }
        let total: f64 = weights.iter().sum();
        let typical: f64 = sites.precisions.iter().map(|precision| precision / total).sum();
        sites.precisions.iter_mut().for_each(|precision| *precision /= typical);
        Ok(sites)
    }

    /// Takes a regression's site with a large residual to be as much noisier, as under Student's t.
    /// It then no longer drags the predictions around it.
    fn discount_outliers(&mut self, weights: &[f64]) {
        let masses = (0..self.len()).map(|site| self.rows_of(site).map(|row| weights[row]).sum());
        let masses: Vec<f64> = masses.collect();
        let size = |at: usize| self.residuals[at].abs() * (self.precisions[at] / masses[at]).sqrt();
        let sizes = Vec::from_iter((0..self.len()).map(size));
        let parts = sizes.iter().zip(proportions(&masses)).map(|(size, it)| size * it.sqrt());
        let limit = OUTLIER_DEVIATIONS * parts.fold(0.0, f64::hypot);
        let mean = |sites: &Self| dot(&sites.residuals, &proportions(&sites.precisions));
        let before = mean(self);
        for (precision, &size) in self.precisions.iter_mut().zip(&sizes).filter(|it| *it.1 > limit)
        {
            *precision *= (limit / size).powi(2);
        }
        // The outliers of a skewed target lie on one side, and its mean must not move without them.
        let shift = before - mean(self);
        self.residuals.iter_mut().for_each(|residual| *residual += shift);
    }

    pub fn len(&self) -> usize {
        self.precisions.len()
    }

    /// Iterates over a site's rows in ascending order.
    pub fn rows_of(&self, site: usize) -> impl Iterator<Item = usize> {
        let span = self.starts[site] as usize..self.starts[site + 1] as usize;
        self.rows[span].iter().map(|&row| row as usize)
    }

    pub fn first_row(&self, site: usize) -> usize {
        self.rows[self.starts[site] as usize] as usize
    }

    pub fn residuals_of(&self, site: usize) -> &[f64] {
        &self.residuals[site * self.width..][..self.width]
    }
}

fn compare(points: &Points, a: usize, b: usize) -> std::cmp::Ordering {
    let number = |row, column| {
        let value: f64 = points.numbers.get(row, column);
        if value.is_nan() { f64::INFINITY } else { value + 0.0 }
    };
    let mut orders = (0..points.numbers.width()).map(|at| number(a, at).total_cmp(&number(b, at)));
    orders.find(|order| order.is_ne()).unwrap_or_else(|| points.codes_of(a).cmp(points.codes_of(b)))
}
