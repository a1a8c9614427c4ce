//! Encoded rows with their targets, from which every estimator learns.

use std::sync::Arc;

use nabe_core::Result;
use nabe_core::error::ensure_valid;
use nabe_core::features::{Layout, Points, Renumbering};
use nabe_core::hash::hash_pair;
use nabe_core::stats::ColumnStats;
use nabe_core::table::{Arrays, MISSING, Matrix, SparseMatrix};
use nabe_kernels::Buffer;

use super::Redundancy;

/// Encoded training rows with their targets. Clones share the rows.
#[derive(Clone, Debug)]
pub struct Examples {
    pub points: Points,
    pub layout: Arc<Layout>,
    /// Each row's regression value or class index.
    pub targets: Buffer<f64>,
    /// The row weights, which are all above 0.
    pub weights: Option<Buffer<f64>>,
    /// Each row's position among all the rows that were read, ascending.
    pub origins: Buffer<usize>,
    /// Each row's group. Rows of one group are never used to validate each other.
    pub groups: Option<Buffer<u32>>,
    /// Each row's place in the order. A row is validated only by rows with a lower value.
    pub order: Option<Buffer<f64>>,
    /// The rows' redundancy, or `None` until related rows have been searched for.
    pub redundancy: Option<Redundancy>,
}

pub(super) fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}

impl Examples {
    #[inline]
    pub fn rows(&self) -> usize {
        self.targets.len()
    }

    /// Whether a few copies of the rows take little memory.
    pub fn is_small(&self) -> bool {
        self.rows() * self.layout.dense_columns() <= 1 << 22
    }

    /// Fails if this many copies of the rows would not fit in memory.
    pub fn require_copies(&self, copies: usize) -> Result<()> {
        let Points { numbers, category_columns, sparse, .. } = &self.points;
        let terms = sparse.as_ref().map_or(0, |it| it.columns.len().div_ceil(self.rows().max(1)));
        // Beside its cells, a row has an answer, a weight, an origin and its places in the folds.
        let row = numbers.row_bytes() + 4 * category_columns + 12 * terms + 48;
        nabe_core::memory::require_per_row("the folds of", self.rows(), copies * row)
    }

    #[inline]
    pub fn class(&self, row: usize) -> usize {
        self.targets[row] as usize
    }

    /// A row's class, or 0 for regression.
    pub fn stratum(&self, row: usize) -> usize {
        if self.layout.classes > 0 { self.class(row) } else { 0 }
    }

    /// Every row's [`stratum`](Self::stratum).
    fn strata(&self) -> impl Iterator<Item = usize> {
        let has_classes = self.layout.classes > 0;
        self.targets.iter().map(move |&answer| if has_classes { answer as u32 as usize } else { 0 })
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The weight of each class, or of all rows for regression.
    pub fn totals(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.layout.outputs()];
        match self.weights.as_deref() {
            Some(weights) => self.strata().zip(weights).for_each(|(at, it)| totals[at] += it),
            None => self.strata().for_each(|at| totals[at] += 1.0),
        }
        totals
    }

    /// Each row's target, its weight and its position among the rows that were read.
    pub fn targets_and_weights(&self) -> Arrays {
        let (shape, rows) = (&[self.rows()], 0..self.rows());
        Arrays::default()
            .with("targets", shape, self.targets.clone())
            .with("weights", shape, Vec::from_iter(rows.map(|row| self.weight(row))))
            .with("positions", shape, Vec::from_iter(self.origins.iter().map(|&it| it as f64)))
    }

    pub fn column_stats(&self) -> ColumnStats {
        ColumnStats::of(&self.points.numbers, self.weights.as_deref())
    }

    /// The rows of each class, or all rows for regression.
    pub fn by_class(&self) -> Vec<Vec<usize>> {
        let mut rows = vec![Vec::new(); self.layout.outputs()];
        self.strata().enumerate().for_each(|(row, stratum)| rows[stratum].push(row));
        rows
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            points: self.points.select(rows),
            layout: self.layout.clone(),
            targets: pick(&self.targets, rows).into(),
            weights: self.weights.as_ref().map(|weights| pick(weights, rows).into()),
            origins: pick(&self.origins, rows).into(),
            groups: self.groups.as_ref().map(|groups| pick(groups, rows).into()),
            order: self.order.as_ref().map(|order| pick(order, rows).into()),
            redundancy: self.redundancy,
        }
    }

    /// The rows that have a value in this number column, with that as their order.
    pub fn ordered_by(&self, column: usize) -> Self {
        let order = Vec::from_iter((0..self.rows()).map(|it| self.points.numbers.get(it, column)));
        let present = Vec::from_iter((0..self.rows()).filter(|&row| !order[row].is_nan()));
        Self { order: Some(order.into()), ..self.clone() }.select(&present)
    }

    /// The position of the number column that holds the order.
    pub fn time_column(&self) -> Option<usize> {
        let (order, numbers) = (self.order.as_deref()?, &self.points.numbers);
        (0..numbers.width())
            .find(|&at| order.iter().enumerate().all(|(row, &time)| numbers.get(row, at) == time))
    }

    /// How many leave-one-out queries tuning should run: `max_rows`, or fewer where a few rows hold
    /// nearly all the sample weight, since each query then needs many low-weight neighbours.
    pub fn affordable_queries(&self, max_rows: usize) -> usize {
        /// A value of k that is large in practice.
        const LARGE_K: f64 = 100.0;
        const MIN_QUERIES: usize = 300;
        let fractional = |weights: &&Buffer<f64>| weights.iter().any(|it| it.fract() != 0.0);
        let Some(weights) = self.weights.as_ref().filter(fractional) else { return max_rows };
        let total: f64 = weights.iter().sum();
        let weight_cap = LARGE_K * total / self.rows() as f64;
        let useful = weights.iter().map(|weight| weight.min(weight_cap)).sum::<f64>() / total;
        ((2.0 * useful * max_rows as f64) as usize).max(MIN_QUERIES).min(max_rows)
    }

    /// Samples up to `max_rows` rows, in ascending order. Whether a row is picked depends only on a
    /// hash of its origin, so sampling a sample together with later rows equals sampling them all.
    pub fn sample_rows(&self, max_rows: usize, seed: u64) -> Vec<usize> {
        self.sample_among((0..self.rows()).collect(), max_rows, seed)
    }

    pub fn sample_among(&self, mut rows: Vec<usize>, max_rows: usize, seed: u64) -> Vec<usize> {
        if max_rows < rows.len() {
            rows.select_nth_unstable_by_key(max_rows, |&row| {
                hash_pair(seed, self.origins[row] as u64)
            });
            rows.truncate(max_rows);
            rows.sort_unstable();
        }
        rows
    }

    pub fn sample(&self, max_rows: usize, seed: u64) -> Self {
        if self.rows() <= max_rows {
            self.clone()
        } else {
            self.select(&self.sample_rows(max_rows, seed))
        }
    }

    /// One blank row of this shape, for a model that must hold none of the real ones.
    pub fn placeholder(&self) -> Self {
        let Points { numbers, category_columns, sparse, .. } = &self.points;
        let points = Points {
            numbers: Matrix::owning(vec![0.0; numbers.width()], 1, numbers.width()),
            codes: vec![MISSING; *category_columns].into(),
            category_columns: *category_columns,
            sparse: sparse.as_ref().map(|sparse| SparseMatrix::from_rows(sparse.width(), [[]])),
        };
        Self { points, targets: vec![0.0].into(), ..self.select(&[0]) }
    }

    /// Returns these rows, renumbered for an extended encoder and target.
    pub fn renumbered(
        &self,
        layout: &Arc<Layout>,
        renumbering: &Renumbering,
        classes: &[usize],
    ) -> Self {
        let Points { codes, category_columns, sparse, .. } = &self.points;
        let recode = |(at, &code): (usize, &u32)| match code {
            MISSING => MISSING,
            code => renumbering.values[at % category_columns][code as usize] as u32,
        };
        let move_terms = |sparse: &SparseMatrix| {
            if renumbering.keeps_terms() {
                return sparse.widened(layout.terms.len());
            }
            let row = |row| {
                let moved = sparse.entries(row).map(|(at, value)| (renumbering.term(at), value));
                let mut entries: Vec<_> = moved.collect();
                entries.sort_unstable_by_key(|entry| entry.0);
                entries
            };
            SparseMatrix::from_rows(layout.terms.len(), (0..sparse.rows()).map(row))
        };
        let points = Points {
            codes: match renumbering.keeps_values() {
                true => codes.clone(),
                false => codes.iter().enumerate().map(recode).collect(),
            },
            sparse: sparse.as_ref().map(move_terms),
            ..self.points.clone()
        };
        let targets = match classes.iter().copied().eq(0..classes.len()) {
            true => self.targets.clone(),
            false => self.targets.iter().map(|&class| classes[class as usize] as f64).collect(),
        };
        Self { points, layout: layout.clone(), targets, ..self.clone() }
    }

    /// Returns these rows followed by those of `later`, whose origins move up by `offset`. It takes
    /// time for the later rows alone, amortised.
    pub fn followed_by(&self, later: &Self, offset: usize) -> Self {
        let (a, b) = (&self.points, &later.points);
        let weights =
            |part: &Self| part.weights.clone().unwrap_or_else(|| vec![1.0; part.rows()].into());
        let has_weights = self.weights.is_some() || later.weights.is_some();
        let origins = Vec::from_iter(later.origins.iter().map(|at| at + offset));
        // Later rows that state no group are each their own, and with no order they come last.
        let groups = self.groups.as_ref().map(|groups| match &later.groups {
            Some(more) => groups.followed_by(more),
            None => groups.followed_by(&Vec::from_iter(origins.iter().map(|&at| !(at as u32)))),
        });
        let order = self.order.as_ref().map(|order| match &later.order {
            Some(more) => order.followed_by(more),
            None => {
                let last = order.iter().copied().fold(f64::MIN, f64::max);
                order.followed_by(&Vec::from_iter((1..=later.rows()).map(|at| last + at as f64)))
            }
        });
        Self {
            points: Points {
                numbers: a.numbers.followed_by(&b.numbers),
                codes: a.codes.followed_by(&b.codes),
                category_columns: a.category_columns,
                sparse: a.sparse.as_ref().zip(b.sparse.as_ref()).map(|(a, b)| a.followed_by(b)),
            },
            layout: later.layout.clone(),
            targets: self.targets.followed_by(&later.targets),
            weights: has_weights.then(|| weights(self).followed_by(&weights(later))),
            origins: self.origins.followed_by(&origins),
            groups,
            order,
            redundancy: None,
        }
    }

    /// A row's values as integers, which are equal exactly when the rows are.
    pub fn cells(&self, row: usize) -> Vec<u64> {
        let bits = |x: f64| if x.is_nan() { u64::MAX } else { (x + 0.0).to_bits() };
        let Points { numbers, sparse, .. } = &self.points;
        let entries = sparse.iter().flat_map(|sparse| sparse.entries(row));
        let terms = entries.flat_map(|(term, value)| [term.into(), bits(value)]);
        let codes = self.points.codes_of(row).iter().map(|&code| code.into());
        let numbers = (0..numbers.width()).map(|column| bits(numbers.get(row, column)));
        numbers.chain(codes).chain(terms).collect()
    }

    /// A hash of a row's [`cells`](Self::cells).
    pub fn fingerprint(&self, row: usize) -> u64 {
        self.cells(row).into_iter().fold(0, hash_pair)
    }

    /// Whether there are rows, and all the dense arrays hold that many. It reads none of them.
    pub fn has_shape(&self) -> bool {
        let rows = self.points.rows();
        rows > 0
            && [self.rows(), self.origins.len()] == [rows; 2]
            && self.weights.as_ref().is_none_or(|weights| weights.len() == rows)
            && self.groups.as_ref().is_none_or(|groups| groups.len() == rows)
            && self.order.as_ref().is_none_or(|order| order.len() == rows)
            && self.redundancy.is_none_or(|it| it.evidence > 0.0 && it.copies >= 1.0)
            && self.points.sparse.is_some() == self.layout.has_sparse
            && self.layout.has_dense_shape(&self.points)
    }

    pub fn validate(&self) -> Result<()> {
        let classes = self.layout.classes;
        let is_answer = |&answer: &f64| {
            answer.is_finite() && (classes == 0 || (0.0..classes as f64).contains(&answer))
        };
        let is_weight = |&weight: &f64| weight.is_finite() && weight > 0.0;
        ensure_valid(
            self.has_shape()
                && self.weights.iter().all(|weights| weights.iter().all(is_weight))
                && self.targets.iter().all(is_answer)
                && self.order.iter().all(|order| order.iter().all(|time| !time.is_nan()))
                && self.origins.is_sorted()
                && self.layout.matches(&self.points),
            "training rows",
        )
    }
}
