//! The sufficient statistics of each class: sums over rows, which can be added and subtracted.

use std::borrow::Cow;

use nabe_core::error::ensure_valid;
use nabe_core::features::{Layout, Points, Renumbering, TermCounts};
use nabe_core::monitor::Monitor;
use nabe_core::stats::Moments;
use nabe_core::{Error, Result, memory};
use rayon::prelude::*;

use super::class_rows::{ClassRows, is_wide};
use super::covariance::{ledoit_wolf, require_matrices};
use super::mixture::{self, Mixture};
use super::transform::Transform;
use super::{TextModel, aode, kernel, slot};
use crate::data::Examples;
use crate::families::bayes::{BayesSpec, Density, Numeric};
use crate::family::FitContext;

#[derive(Clone, Debug)]
pub struct BayesStats {
    pub transform: Transform,
    /// The grid of each numeric column, used by kernel densities.
    pub nodes: Vec<Vec<f64>>,
    pub classes: Vec<ClassStats>,
    /// Whether a class that is constant in a column takes the pooled variance there. False only in
    /// files from before that rule.
    pub pools_constants: bool,
}

/// The sufficient statistics of one class. Parts that a density has no use for are empty.
#[derive(Clone, Debug)]
pub struct ClassStats {
    pub weight: f64,
    pub moments: Moments,
    /// The class's rows, which replace the sums of products in `moments` when there are far fewer
    /// rows than columns.
    pub rows: Option<ClassRows>,
    /// The Ledoit-Wolf shrinkage intensity, fixed by the class's first batch of rows.
    pub ledoit_wolf: f64,
    /// The count of each category value, by column and [`slot`].
    pub values: Vec<Vec<f64>>,
    /// The count of each pair of values for `aode`, as a lower triangle over all the columns'
    /// slots.
    pub pairs: Vec<f64>,
    pub terms: TermCounts,
    /// The weight of the rows in which each term is missing.
    pub missing_terms: TermCounts,
    /// The sample weight at each grid node of each numeric column, used by kernel densities.
    pub masses: Vec<Vec<f64>>,
    pub mixture: Mixture,
}

impl BayesStats {
    pub fn new(spec: &BayesSpec, examples: &Examples, context: FitContext) -> Result<Self> {
        if spec.numeric != Numeric::Gaussian && examples.layout.numbers() > 0 {
            memory::require_column_sorts(examples.rows())?;
        }
        let nodes =
            if spec.numeric == Numeric::Kernel { kernel::nodes(examples) } else { Vec::new() };
        let transform = Transform::new(spec, examples, context.progress)?;
        let mut stats = Self { transform, nodes, classes: Vec::new(), pools_constants: true };
        stats.classes = stats.sums(spec, examples, context.progress)?;
        if spec.is_mixture() {
            let mixtures = mixture::fit_classes(spec, &stats, examples, context)?;
            stats.classes.iter_mut().zip(mixtures).for_each(|(class, it)| class.mixture = it);
        }
        Ok(stats)
    }

    /// The statistics of other rows under the same transform. For mixtures, this is a round of EM.
    pub fn refit_on(
        &self,
        spec: &BayesSpec,
        examples: &Examples,
        context: FitContext,
    ) -> Result<Self> {
        let mut classes = self.sums(spec, examples, context.progress)?;
        if spec.is_mixture() {
            let mixtures = mixture::next_round(spec, self, examples, context.progress)?;
            classes.iter_mut().zip(mixtures).for_each(|(class, mixture)| class.mixture = mixture);
        }
        let (transform, nodes) = (self.transform.clone(), self.nodes.clone());
        Ok(Self { transform, nodes, classes, pools_constants: self.pools_constants })
    }

    fn sums(
        &self,
        spec: &BayesSpec,
        examples: &Examples,
        progress: &dyn Monitor,
    ) -> Result<Vec<ClassStats>> {
        let sizes = self.transform.values(&examples.layout);
        self.require_memory(examples, &sizes)?;
        let points = self.transform.apply(&examples.points);
        if spec.density == Density::Aode && !aode::within_limit(&sizes, examples.layout.classes) {
            let reason =
                "their pairs of values are past its limit; leave out columns with many values";
            return Err(Error::unsupported(spec, "hold these columns", reason));
        }
        let (numbers, by_class) = (&points.numbers, examples.by_class());
        let has_products =
            |rows: &[usize]| spec.needs_covariance() && !is_wide(rows.len(), numbers.width());
        if let count @ 1.. = by_class.iter().filter(|rows| has_products(rows)).count() {
            // One triangular matrix for each class and a few temporary square ones. Missing values
            // quadruple both.
            let multiplier = if numbers.width() > 256 && numbers.has_missing() { 4.0 } else { 1.0 };
            require_matrices(spec, multiplier * (count as f64 / 2.0 + 4.0), numbers.width())?;
        }
        let weight = |row| examples.weight(row);
        let summarise = |(at, rows): (usize, Vec<usize>)| {
            progress.check()?;
            let mut values: Vec<_> = sizes.iter().map(|size| vec![0.0; size + 1]).collect();
            for &row in if sizes.is_empty() { &[][..] } else { &rows } {
                for (counts, &code) in values.iter_mut().zip(points.codes_of(row)) {
                    counts[slot(code)] += weight(row);
                }
            }
            let full = has_products(&rows);
            let keeps_rows = spec.needs_covariance() && !full;
            let [terms, missing_terms] = count_terms(spec, &points, &rows, weight)?;
            let mut class = ClassStats {
                weight: rows.iter().map(|&row| weight(row)).sum(),
                moments: Moments::cancellable(numbers, &rows, &weight, full, progress)?,
                rows: keeps_rows.then(|| ClassRows::of(numbers, &rows, weight)),
                ledoit_wolf: 0.0,
                values,
                pairs: match spec.density {
                    Density::Aode => aode::count_pairs(&points, &sizes, &rows, weight, progress)?,
                    _ => Vec::new(),
                },
                terms,
                missing_terms,
                masses: kernel::masses(&self.nodes, numbers, &rows, weight),
                mixture: Mixture::default(),
            };
            class.ledoit_wolf = match self.classes.get(at).filter(|known| known.weight > 0.0) {
                _ if !spec.ledoit_wolf => 0.0,
                Some(known) => known.ledoit_wolf,
                None => ledoit_wolf(&class, numbers, &rows, weight, progress)?,
            };
            Ok(class)
        };
        let classes: Vec<ClassStats> =
            by_class.into_par_iter().enumerate().map(summarise).collect::<Result<_>>()?;
        let extreme = overall(&classes).extreme_column();
        match extreme.and_then(|column| examples.layout.number_names.get(column)) {
            Some(name) => Err(Error::Magnitude(name.clone())),
            None => Ok(classes),
        }
    }

    /// Fails if the transformed rows, or the classes' counts and moments, would not fit in memory.
    fn require_memory(&self, examples: &Examples, sizes: &[usize]) -> Result<()> {
        let (layout, numbers) = (&examples.layout, self.transform.numbers(&examples.layout));
        let copied = if self.has_transform() { 8 * numbers + 4 * sizes.len() } else { 0 };
        memory::require_per_row("counting", examples.rows(), copied + 16)?;
        // A number has a weight, a mean and a scatter. The estimator adds a table as large as these
        // sums, and an update or a save a copy of them.
        let cells = 3 * numbers
            + sizes.iter().sum::<usize>()
            + self.nodes.iter().map(Vec::len).sum::<usize>();
        memory::require(3.0 * 8.0 * cells as f64 * layout.classes as f64, || {
            let job = format!("the statistics of {} classes", layout.classes);
            (job, "use fewer classes, columns or category values".into())
        })
    }

    /// Whether cut points or indicators were fixed by the first batch of rows.
    pub fn has_transform(&self) -> bool {
        self.transform != Transform::Identity
    }

    /// Returns false if no learned row has this value of a categorical column.
    pub fn may_have_value(&self, column: usize, code: u32) -> bool {
        let Transform::Indicators(indicators) = &self.transform else {
            let has_count = |class: &ClassStats| class.values[column].get(slot(code)) > Some(&0.0);
            return self.classes.iter().any(has_count);
        };
        // The rows with an indicator set are its mean times their number, give or take rounding.
        let rows_with = |at: usize| {
            let of_class = |Moments { mean, weight, .. }: &Moments| {
                let at = mean.len() - indicators.len() + at;
                mean[at] * weight[at]
            };
            self.classes.iter().map(|class| of_class(&class.moments)).sum::<f64>()
        };
        let total: f64 = self.classes.iter().map(|class| class.weight).sum();
        let own = Vec::from_iter((0..indicators.len()).filter(|&at| indicators[at].0 == column));
        let rows = match (own.iter().find(|&&at| indicators[at].1 == code), &own[..]) {
            (Some(&at), _) => rows_with(at),
            // Of two values, one has no indicator. Any other without one was never learned.
            (None, &[other]) => total - rows_with(other),
            (None, _) => 0.0,
        };
        rows > 1e-9 * total
    }

    pub fn renumber(&mut self, layout: &Layout, renumbering: &Renumbering, classes: &[usize]) {
        let sizes = self.transform.values(layout);
        // Slot 0 and the columns of bins stay as they are.
        let slot_map = |(column, counts): (usize, &Vec<f64>)| match renumbering.values.get(column) {
            Some(codes) => [0].into_iter().chain(codes.iter().map(|code| code + 1)).collect(),
            None => Vec::from_iter(0..counts.len()),
        };
        for class in &mut self.classes {
            let ClassStats {
                values,
                pairs,
                terms,
                missing_terms,
                weight: _,
                moments: _,
                rows: _,
                ledoit_wolf: _,
                masses: _,
                mixture: _,
            } = class;
            let slot_map = Vec::from_iter(values.iter().enumerate().map(slot_map));
            *pairs = aode::renumber_pairs(pairs, values, &slot_map, &sizes);
            for ((counts, slot_map), size) in values.iter_mut().zip(&slot_map).zip(&sizes) {
                *counts = Renumbering::scatter(counts, slot_map, size + 1, 0.0);
            }
            *terms = terms.renumbered(renumbering, layout.terms.len());
            *missing_terms = missing_terms.renumbered(renumbering, layout.terms.len());
        }
        if layout.classes != self.classes.len() || !classes.is_sorted() {
            let empty = self.classes[0].emptied();
            self.classes = Renumbering::scatter(&self.classes, classes, layout.classes, empty);
        }
    }

    pub fn can_add(&self, other: &Self) -> bool {
        let mut classes = self.classes.iter().zip(&other.classes);
        self.transform == other.transform
            && self.nodes == other.nodes
            && classes.all(|(a, b)| a.mixture.can_add(&b.mixture))
    }

    pub fn add(&mut self, other: &Self, sign: f64) -> Result<()> {
        for (class, other_class) in self.classes.iter_mut().zip(&other.classes) {
            // Every field is named, so that a new one does not compile until it is added too.
            let ClassStats {
                weight,
                moments,
                rows: _,
                ledoit_wolf,
                values,
                pairs,
                terms,
                missing_terms,
                masses,
                mixture,
            } = other_class;
            if class.weight == 0.0 {
                class.ledoit_wolf = *ledoit_wolf;
            }
            add_counts(&mut class.moments.weight.clone(), &moments.weight, sign)?;
            class.weight = add_count(class.weight, sign * weight)?;
            add_counts(&mut class.pairs, pairs, sign)?;
            let add = |count, more: f64| add_count(count, sign * more);
            class.terms.merge(terms, add)?;
            class.missing_terms.merge(missing_terms, add)?;
            let tables = class.values.iter_mut().zip(values);
            for (counts, more) in tables.chain(class.masses.iter_mut().zip(masses)) {
                add_counts(counts, more, sign)?;
            }
            if sign < 0.0 && !class.moments.could_hold(moments) {
                return Err(Error::NotLearned { row: None });
            }
            class.add_moments(other_class, sign)?;
            class.mixture.add(mixture);
        }
        Ok(())
    }

    pub(super) fn validate(&self, spec: &BayesSpec, layout: &Layout) -> Result<()> {
        ensure_valid(
            self.transform.is_valid_for(layout) && self.classes.len() == layout.classes,
            "classes and cut points",
        )?;
        let (numbers, sizes) = (self.transform.numbers(layout), self.transform.values(layout));
        let cells = if spec.density == Density::Aode { aode::cells(&sizes) } else { 0 };
        let columns_with_nodes = if spec.numeric == Numeric::Kernel { numbers } else { 0 };
        let has_shape = |class: &ClassStats| {
            let ClassStats {
                weight: _,
                moments,
                rows,
                ledoit_wolf,
                values,
                pairs,
                terms,
                missing_terms,
                masses,
                mixture,
            } = class;
            moments.has_shape(numbers, spec.needs_covariance() && rows.is_none())
                && rows.iter().all(|rows| spec.needs_covariance() && rows.has_shape(numbers))
                && (0.0..=1.0).contains(ledoit_wolf)
                && values.iter().map(Vec::len).eq(sizes.iter().map(|size| size + 1))
                && (pairs.len(), terms.width()) == (cells, layout.terms.len())
                && missing_terms.width() <= terms.width()
                && masses.iter().map(Vec::len).eq(self.nodes.iter().map(Vec::len))
                && mixture.has_shape(spec, numbers)
        };
        ensure_valid(
            self.nodes.len() == columns_with_nodes && self.classes.iter().all(has_shape),
            "counts",
        )
    }
}

impl ClassStats {
    /// The moments including the sums of products, for `lda` and `qda`.
    pub(super) fn full_moments(&self, progress: &dyn Monitor) -> Result<Cow<'_, Moments>> {
        progress.check()?;
        Ok(match &self.rows {
            Some(rows) => Cow::Owned(rows.moments(self.moments.mean.len(), progress)?),
            None => Cow::Borrowed(&self.moments),
        })
    }

    fn add_moments(&mut self, other: &Self, sign: f64) -> Result<()> {
        let width = self.moments.mean.len();
        let more = match (&mut self.rows, &other.rows) {
            (Some(rows), Some(more)) if sign < 0.0 => {
                rows.remove(more, width)?;
                self.moments = Moments::of_block(&Vec::from_iter(rows.iter(width)), width, false);
                return Ok(());
            }
            (Some(rows), Some(more)) if is_wide(rows.len() + more.len(), width) => {
                rows.append(more);
                Cow::Borrowed(&other.moments)
            }
            _ => {
                if let Some(rows) = self.rows.take() {
                    self.moments = rows.moments(width, &())?;
                }
                other.full_moments(&())?
            }
        };
        self.moments = std::mem::take(&mut self.moments).plus(&more, sign);
        Ok(())
    }

    fn emptied(&self) -> Self {
        let zeros = |counts: &Vec<f64>| vec![0.0; counts.len()];
        Self {
            weight: 0.0,
            moments: self.moments.emptied(),
            rows: self.rows.as_ref().map(|_| ClassRows::default()),
            ledoit_wolf: 0.0,
            values: self.values.iter().map(zeros).collect(),
            pairs: zeros(&self.pairs),
            terms: TermCounts::zeros(self.terms.width()),
            missing_terms: TermCounts::zeros(self.terms.width()),
            masses: self.masses.iter().map(zeros).collect(),
            mixture: Mixture::default(),
        }
    }
}

/// The means and variances of all the classes' rows together.
pub(super) fn overall(classes: &[ClassStats]) -> Moments {
    let moments = classes.iter().map(|class| class.moments.without_products());
    moments.reduce(|sum, class| sum.plus(&class, 1.0)).unwrap_or_default()
}

/// The terms' counts, and the weight of the rows in which each is missing.
fn count_terms(
    spec: &BayesSpec,
    points: &Points,
    rows: &[usize],
    weight: impl Fn(usize) -> f64,
) -> Result<[TermCounts; 2]> {
    let Some(sparse) = &points.sparse else { return Ok(Default::default()) };
    let (binary, amounts) = (spec.counts_once(), || rows.iter().map(|&row| sparse.row(row).1));
    if !binary && amounts().any(|row| row.iter().fold(false, |found, &count| found | (count < 0.0)))
    {
        return Err(Error::NegativeCount);
    }
    let counted = rows.iter().flat_map(|&row| {
        let weight = weight(row);
        // A missing cell, which is NaN, counts for nothing.
        let amount = move |count: f64| {
            if binary { f64::from(count > spec.threshold) } else { count.max(0.0) }
        };
        sparse.entries(row).map(move |(term, count)| (term, weight * amount(count)))
    });
    let counts = TermCounts::sum(sparse.width(), amounts().map(<[f64]>::len).sum(), counted);
    // Only Bernoulli's model needs the missing ones, since it counts the rows that lack a term.
    let rows = if spec.text == TextModel::Bernoulli { rows } else { &[] };
    let of_row =
        |&row: &usize| sparse.entries(row).filter(|it| it.1.is_nan()).map(move |it| (it.0, row));
    let missing =
        Vec::from_iter(rows.iter().flat_map(of_row).map(|(term, row)| (term, weight(row))));
    Ok([counts, TermCounts::sum(sparse.width(), missing.len(), missing.into_iter())])
}

fn add_counts(counts: &mut [f64], more: &[f64], sign: f64) -> Result<()> {
    for (count, more) in counts.iter_mut().zip(more) {
        *count = add_count(*count, sign * more)?;
    }
    Ok(())
}

/// Fails if the count would fall below zero by more than rounding.
fn add_count(count: f64, more: f64) -> Result<f64> {
    match (count + more, 1e-12 * count) {
        (sum, rounding) if sum < -rounding => Err(Error::NotLearned { row: None }),
        (sum, rounding) => Ok(if sum > rounding { sum } else { 0.0 }),
    }
}
