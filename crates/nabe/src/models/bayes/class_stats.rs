//! What a Bayes classifier learns from each class: sums over rows, which add up and subtract.

use std::borrow::Cow;

use rayon::prelude::*;

use super::class_rows::{ClassRows, is_wide};
use super::covariance::{ledoit_wolf, require_matrices};
use super::mixture::{self, Mixture};
use super::transform::Transform;
use super::{aode, kernel, slot};
use crate::data::Examples;
use crate::error::intact;
use crate::features::{Layout, Points, Renumbering, TermCounts};
use crate::models::FitContext;
use crate::monitor::Monitor;
use crate::spec::{BayesSpec, Density, Numeric};
use crate::stats::Moments;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) struct BayesStats {
    pub transform: Transform,
    /// For kernel densities, the points of each number column on which mass is kept.
    pub nodes: Vec<Vec<f64>>,
    pub classes: Vec<ClassStats>,
    /// Whether a class that is constant in a column takes the pooled variance there. False only in
    /// files from before that rule.
    pub pools_constants: bool,
}

/// Parts that a density has no use for are empty.
#[derive(Clone, Debug)]
pub(crate) struct ClassStats {
    pub weight: f64,
    pub moments: Moments,
    /// Kept in place of the sums of products in `moments`, where they are far fewer than the columns.
    pub rows: Option<ClassRows>,
    /// The shrinkage intensity, which the class's first rows settle.
    pub ledoit_wolf: f64,
    /// By category column and [`slot`].
    pub values: Vec<Vec<f64>>,
    /// The lower triangle over the slots of all the columns, one after another.
    pub pairs: Vec<f64>,
    pub terms: TermCounts,
    /// By number column and node.
    pub masses: Vec<Vec<f64>>,
    pub mixture: Mixture,
}

impl BayesStats {
    pub fn new(spec: &BayesSpec, examples: &Examples, context: FitContext) -> Result<Self> {
        let nodes =
            if spec.numeric == Numeric::Kernel { kernel::nodes(examples) } else { Vec::new() };
        let transform = Transform::new(spec, examples, context.progress)?;
        let mut summary = Self { transform, nodes, classes: Vec::new(), pools_constants: true };
        summary.classes = summary.sums(spec, examples, context.progress)?;
        if spec.density == Density::Gmm {
            mixture::fit_classes(spec, &mut summary, examples, context)?;
        }
        Ok(summary)
    }

    /// The sums of other rows under the same transform. For mixtures, this is a round of EM.
    pub fn of_rows(
        &self,
        spec: &BayesSpec,
        examples: &Examples,
        context: FitContext,
    ) -> Result<Self> {
        let mut classes = self.sums(spec, examples, context.progress)?;
        if spec.density == Density::Gmm {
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
        let (points, sizes) =
            (self.transform.apply(&examples.points), self.transform.values(&examples.layout));
        if spec.density == Density::Aode && !aode::has_room(&sizes, examples.layout.classes) {
            return Err(Error::unsupported(
                spec,
                "hold these columns",
                "their pairs of values are past its limit; leave out columns with many values",
            ));
        }
        let (numbers, by_class) = (&points.numbers, examples.by_class());
        let has_products =
            |rows: &[usize]| spec.needs_covariance() && !is_wide(rows.len(), numbers.width());
        if let count @ 1.. = by_class.iter().filter(|rows| has_products(rows)).count() {
            // A triangle for each class and a few squares on the way; missing cells quadruple both.
            let each = if numbers.width() > 256 && numbers.has_missing() { 4.0 } else { 1.0 };
            require_matrices(spec, each * (count as f64 / 2.0 + 4.0), numbers.width())?;
        }
        let weight = |row| examples.weight(row);
        let summarise = |(at, rows): (usize, Vec<usize>)| {
            progress.check()?;
            let mut values: Vec<_> = sizes.iter().map(|size| vec![0.0; size + 1]).collect();
            for &row in if sizes.is_empty() { &[][..] } else { &rows } {
                values
                    .iter_mut()
                    .zip(points.codes_of(row))
                    .for_each(|(counts, &code)| counts[slot(code)] += weight(row));
            }
            let keeps_rows = spec.needs_covariance() && !has_products(&rows);
            let mut class = ClassStats {
                weight: rows.iter().map(|&row| weight(row)).sum(),
                moments: Moments::checked(numbers, &rows, &weight, has_products(&rows), progress)?,
                rows: keeps_rows.then(|| ClassRows::of(numbers, &rows, weight)),
                ledoit_wolf: 0.0,
                values,
                pairs: if spec.density == Density::Aode {
                    aode::count_pairs(&points, &sizes, &rows, weight, progress)?
                } else {
                    Vec::new()
                },
                terms: count_terms(spec, &points, &rows, weight)?,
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
        match overall(&classes)
            .extreme_column()
            .and_then(|column| examples.layout.number_names.get(column))
        {
            Some(name) => Err(Error::Magnitude(name.clone())),
            None => Ok(classes),
        }
    }

    /// Whether cut points or indicators were fixed by the rows that came first.
    pub fn has_transform(&self) -> bool {
        !self.transform.is_identity()
    }

    pub fn renumber(&mut self, layout: &Layout, places: &Renumbering, classes: &[usize]) {
        let sizes = self.transform.values(layout);
        // Slot 0 and the columns of bins stay as they are.
        let moves = |column: usize, old: usize| -> Vec<usize> {
            let moved =
                places.values.get(column).map(|places| places.iter().map(|place| place + 1));
            moved.map_or_else(|| (0..old).collect(), |moved| [0].into_iter().chain(moved).collect())
        };
        for class in &mut self.classes {
            let moves: Vec<_> = class
                .values
                .iter()
                .enumerate()
                .map(|(column, counts)| moves(column, counts.len()))
                .collect();
            class.pairs = aode::move_pairs(&class.pairs, &class.values, &moves, &sizes);
            for ((counts, moves), size) in class.values.iter_mut().zip(&moves).zip(&sizes) {
                *counts = Renumbering::scatter(counts, moves, size + 1, 0.0);
            }
            class.terms = class.terms.renumbered(places, layout.terms.len());
        }
        if layout.classes > self.classes.len() || !classes.is_sorted() {
            self.classes = Renumbering::scatter(
                &self.classes,
                classes,
                layout.classes,
                self.classes[0].emptied(),
            );
        }
    }

    pub fn can_add(&self, other: &Self) -> bool {
        let mut classes = self.classes.iter().zip(&other.classes);
        self.transform == other.transform
            && self.nodes == other.nodes
            && classes.all(|(a, b)| a.mixture.can_add(&b.mixture))
    }

    pub fn add(&mut self, other: &Self, sign: f64) -> Result<()> {
        for (mine, theirs) in self.classes.iter_mut().zip(&other.classes) {
            if mine.weight == 0.0 {
                mine.ledoit_wolf = theirs.ledoit_wolf;
            }
            add_counts(&mut mine.moments.weight.clone(), &theirs.moments.weight, sign)?;
            add_counts(std::slice::from_mut(&mut mine.weight), &[theirs.weight], sign)?;
            add_counts(&mut mine.pairs, &theirs.pairs, sign)?;
            mine.terms.merge(&theirs.terms, |count, more| add_count(count, sign * more))?;
            let tables = mine
                .values
                .iter_mut()
                .zip(&theirs.values)
                .chain(mine.masses.iter_mut().zip(&theirs.masses));
            tables.into_iter().try_for_each(|(mine, theirs)| add_counts(mine, theirs, sign))?;
            if sign < 0.0 && !mine.moments.could_hold(&theirs.moments) {
                return Err(Error::NotLearned { row: None });
            }
            mine.add_moments(theirs, sign)?;
            mine.mixture.add(&theirs.mixture);
        }
        Ok(())
    }

    pub(super) fn validate(&self, spec: &BayesSpec, layout: &Layout) -> Result<()> {
        intact(
            self.transform.fits(layout) && self.classes.len() == layout.classes,
            "classes and cut points",
        )?;
        let (numbers, sizes) = (self.transform.numbers(layout), self.transform.values(layout));
        let pairs = if spec.density == Density::Aode { aode::cells(&sizes) } else { 0 };
        let columns_with_nodes = if spec.numeric == Numeric::Kernel { numbers } else { 0 };
        let fits = |class: &ClassStats| {
            class.moments.has_shape(numbers, spec.needs_covariance() && class.rows.is_none())
                && class
                    .rows
                    .as_ref()
                    .is_none_or(|rows| spec.needs_covariance() && rows.has_shape(numbers))
                && (0.0..=1.0).contains(&class.ledoit_wolf)
                && class.values.iter().map(Vec::len).eq(sizes.iter().map(|size| size + 1))
                && (class.pairs.len(), class.terms.width()) == (pairs, layout.terms.len())
                && class.masses.iter().map(Vec::len).eq(self.nodes.iter().map(Vec::len))
                && class.mixture.has_shape(spec, numbers)
        };
        intact(self.nodes.len() == columns_with_nodes && self.classes.iter().all(fits), "counts")
    }
}

impl ClassStats {
    /// With the sums of products, for `lda` and `qda`.
    pub(super) fn full_moments(&self, progress: &dyn Monitor) -> Result<Cow<'_, Moments>> {
        progress.check()?;
        Ok(match &self.rows {
            Some(rows) => Cow::Owned(rows.moments(self.moments.mean.len(), progress)?),
            None => Cow::Borrowed(&self.moments),
        })
    }

    /// See [`ClassStatistics::covariance`](crate::ClassStatistics::covariance).
    pub fn covariance(&self, classes: usize) -> Vec<f64> {
        let width = self.moments.mean.len();
        if self.rows.is_some() && (classes * width).saturating_mul(width) > 1 << 25 {
            return Vec::new();
        }
        let moments = self.full_moments(&()).ok().filter(|own| own.has_shape(width, true));
        moments.map_or_else(Vec::new, |own| {
            (0..width * width).map(|at| own.covariance(at / width, at % width)).collect()
        })
    }

    /// See [`ClassStatistics::covariance_factor`](crate::ClassStatistics::covariance_factor).
    pub fn covariance_factor(&self) -> Vec<f64> {
        let (Some(rows), own) = (&self.rows, &self.moments) else { return Vec::new() };
        let width = own.mean.len();
        let mut factor = vec![0.0; rows.len() * width];
        for column in (0..width).filter(|&column| own.weight[column] > 0.0) {
            for (row, deviation) in rows.deviations(own, column).enumerate() {
                factor[row * width + column] = deviation / own.weight[column].sqrt();
            }
        }
        factor
    }

    fn add_moments(&mut self, other: &Self, sign: f64) -> Result<()> {
        let width = self.moments.mean.len();
        let more = match (&mut self.rows, &other.rows) {
            (Some(rows), Some(more)) if sign < 0.0 => {
                rows.remove(more, width)?;
                self.moments = Moments::of_block(rows.iter(width), width, false);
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
            masses: self.masses.iter().map(zeros).collect(),
            mixture: Mixture::default(),
        }
    }
}

/// The means and variances of all the classes' rows together.
pub(super) fn overall(classes: &[ClassStats]) -> Moments {
    let moments = classes.iter().map(|class| class.moments.clone_columns());
    moments.reduce(|sum, class| sum.plus(&class, 1.0)).unwrap_or_default()
}

fn count_terms(
    spec: &BayesSpec,
    points: &Points,
    rows: &[usize],
    weight: impl Fn(usize) -> f64,
) -> Result<TermCounts> {
    let Some(sparse) = &points.sparse else { return Ok(TermCounts::default()) };
    let (once, amounts) = (spec.counts_once(), || rows.iter().map(|&row| sparse.row(row).1));
    if !once && amounts().any(|row| row.iter().fold(false, |found, &count| found | (count < 0.0))) {
        return Err(Error::NegativeCount);
    }
    let counted = rows.iter().flat_map(|&row| {
        let weight = weight(row);
        // A missing cell, which is NaN, counts for nothing.
        let amount = move |count: f64| if once { f64::from(count > 0.0) } else { count.max(0.0) };
        sparse.entries(row).map(move |(term, count)| (term, weight * amount(count)))
    });
    Ok(TermCounts::sum(sparse.width(), amounts().map(<[f64]>::len).sum(), counted))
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
