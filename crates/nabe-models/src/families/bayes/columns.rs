//! The statistics of each number column over all classes. They set a variance floor that does not
//! depend on units, and are the fallback where a class has too little data.

use nabe_core::stats::{Moments, proportions};

use super::class_stats::overall;
use super::{BayesSpec, BayesStats, ClassStats};
use crate::sql;

/// A class is constant in a column where its variance is no more than this fraction of the
/// column's.
const CONSTANT_FRACTION: f64 = 1e-12;

pub(super) struct PooledVariances<'a> {
    pub spec: &'a BayesSpec,
    pub classes: &'a [ClassStats],
    /// The columns that a Gaussian covers.
    pub columns: Vec<usize>,
    pub overall: Moments,
    /// The pooled within-class moments, without the sums of products.
    pub pooled: Moments,
    /// Whether a class that is constant in a column takes the pooled variance there. The floor
    /// alone would make its density a spike that outweighs every other column.
    pub pools_constants: bool,
}

impl<'a> PooledVariances<'a> {
    pub fn of(spec: &'a BayesSpec, stats: &'a BayesStats) -> Self {
        let (classes, overall) = (&stats.classes, overall(&stats.classes));
        let by_class: Vec<_> =
            classes.iter().map(|class| class.moments.without_products()).collect();
        // scikit-learn's regularisers give a variance to every column, even a constant one.
        let is_regularised = spec.adds_variance();
        let is_used = |&column: &usize| {
            overall.variance(column) > 0.0 || is_regularised && overall.weight[column] > 0.0
        };
        Self {
            spec,
            classes,
            columns: (0..overall.mean.len()).filter(is_used).collect(),
            pooled: Moments::pooled(by_class.iter()),
            overall,
            pools_constants: stats.pools_constants && !is_regularised,
        }
    }

    pub fn floor(&self, column: usize) -> f64 {
        let variance = self.overall.variance(column);
        self.spec.floor.max(1e-14) * if variance > 0.0 { variance } else { 1.0 }
    }

    pub fn floors(&self) -> Vec<f64> {
        self.columns.iter().map(|&column| self.floor(column)).collect()
    }

    /// The mean of each column. Where all of a class's values are missing, it is the overall mean.
    pub fn mean(&self, moments: &Moments) -> Vec<f64> {
        let source = |c: usize| if moments.weight[c] > 0.0 { moments } else { &self.overall };
        self.columns.iter().map(|&c| source(c).mean[c]).collect()
    }

    pub fn class_means(&self) -> Vec<Vec<f64>> {
        self.classes.iter().map(|class| self.mean(&class.moments)).collect()
    }

    /// Each class's share of the weight.
    pub fn frequencies(&self) -> Vec<f64> {
        proportions(&Vec::from_iter(self.classes.iter().map(|class| class.weight)))
    }

    /// Whether the pooled variance replaces the variance in `moments`.
    pub fn is_pooled(&self, moments: &Moments, column: usize) -> bool {
        self.pools_constants
            && moments.weight[column] > 0.0
            && moments.variance(column) <= CONSTANT_FRACTION * self.overall.variance(column)
    }

    pub fn variance(&self, moments: &Moments, column: usize) -> f64 {
        if self.is_pooled(moments, column) {
            self.pooled.covariance(column, column)
        } else if moments.weight[column] > 0.0 {
            moments.variance(column)
        } else {
            self.overall.variance(column)
        }
    }

    /// A symmetric matrix over the columns, from its diagonal and its entries by column number.
    pub fn matrix(&self, variances: &[f64], covariance: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let size = self.columns.len();
        let mut matrix = vec![0.0; size * size];
        for (i, &later) in self.columns.iter().enumerate() {
            matrix[i * size + i] = variances[i];
            for (j, &earlier) in self.columns[..i].iter().enumerate() {
                matrix[i * size + j] = covariance(later, earlier);
                matrix[j * size + i] = matrix[i * size + j];
            }
        }
        matrix
    }
}

/// A penalty that restores the evidence lost by pooling a variance. If all n rows of a class have
/// one value in a column, a row with another value is about n times less likely there.
pub(super) struct ConstantColumns(Vec<Constant>);

struct Constant {
    class: usize,
    column: usize,
    value: f64,
    tolerance: f64,
    penalty: f64,
}

impl ConstantColumns {
    /// Finds the columns in which a class is constant. `strength` is the fraction of a class's
    /// covariance that is not pooled.
    pub fn new(statistics: &PooledVariances, strength: f64) -> Self {
        let mut found = Vec::new();
        for (class, ClassStats { moments, .. }) in statistics.classes.iter().enumerate() {
            let constant = statistics.columns.iter().filter(|&&c| statistics.is_pooled(moments, c));
            found.extend(constant.map(|&column| Constant {
                class,
                column,
                value: moments.mean[column],
                tolerance: 100.0 * (CONSTANT_FRACTION * statistics.overall.variance(column)).sqrt(),
                penalty: strength * moments.weight[column].ln(),
            }));
        }
        found.retain(|constant| constant.penalty > 0.0);
        Self(found)
    }

    pub fn add_sql(&self, numbers: &[String], terms: &mut [Vec<String>]) {
        for &Constant { class, column, value, tolerance, penalty } in &self.0 {
            let [value, tolerance, loss] = [value, tolerance, -penalty].map(sql::number);
            let differs = format!("ABS({} - {value}) > {tolerance}", numbers[column]);
            terms[class].push(sql::case("", [(differs, loss)], &sql::number(0.0)));
        }
    }

    pub fn add<'a>(&self, rows: impl Iterator<Item = (&'a [f64], &'a mut [f64])>) {
        for (cells, logs) in rows.take_while(|_| !self.0.is_empty()) {
            for Constant { class, column, value, tolerance, penalty } in &self.0 {
                logs[*class] -= f64::from((cells[*column] - value).abs() > *tolerance) * penalty;
            }
        }
    }
}
