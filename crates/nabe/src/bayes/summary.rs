//! What a Bayes classifier learns from each class: sums over rows, which add up and subtract.

use rayon::prelude::*;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};

use super::lens::Lens;
use super::mixture::{self, Mixture};
use super::{aode, kernel, slot};
use crate::data::Examples;
use crate::error::intact;
use crate::features::{Layout, Renumbering};
use crate::job::Job;
use crate::search::Points;
use crate::spec::{BayesSpec, Density, Numeric, TextModel};
use crate::stats::Moments;
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(super) lens: Lens,
    /// For kernel densities, the points of each number column on which mass is kept.
    pub(super) nodes: Vec<Vec<f64>>,
    pub classes: Vec<ClassSummary>,
}

/// Parts that a density has no use for are empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ClassSummary {
    pub weight: f64,
    pub moments: Moments,
    /// By category column and [`slot`].
    pub values: Vec<Vec<f64>>,
    /// The lower triangle over the slots of all the columns, one after another.
    #[serde(serialize_with = "compactly")]
    pub(super) pairs: Vec<f64>,
    #[serde(serialize_with = "compactly")]
    pub terms: Vec<f64>,
    /// By number column and node.
    pub(super) masses: Vec<Vec<f64>>,
    pub(super) mixture: Mixture,
}

/// Most counts are small and whole, and then take one byte in place of nine.
fn compactly<S: Serializer>(counts: &[f64], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    let mut list = serializer.serialize_seq(Some(counts.len()))?;
    for &count in counts {
        match f64::from(count as u32) == count {
            true => list.serialize_element(&(count as u32))?,
            false => list.serialize_element(&count)?,
        }
    }
    list.end()
}

impl Summary {
    pub fn new(spec: &BayesSpec, examples: &Examples, job: Job) -> Result<Self> {
        let nodes =
            if spec.numeric == Numeric::Kernel { kernel::nodes(examples) } else { Vec::new() };
        let mut summary = Self { lens: Lens::new(spec, examples), nodes, classes: Vec::new() };
        summary.classes = summary.sums(spec, examples, job)?;
        if spec.density == Density::Gmm {
            mixture::fit_classes(spec, &mut summary.classes, examples, job)?;
        }
        Ok(summary)
    }

    /// The sums of other rows through the same lens. For mixtures, this is a round of EM.
    pub fn of_rows(&self, spec: &BayesSpec, examples: &Examples, job: Job) -> Result<Self> {
        let mut classes = self.sums(spec, examples, job)?;
        if spec.density == Density::Gmm {
            let mixtures = mixture::next_round(spec, &self.classes, examples);
            classes.iter_mut().zip(mixtures).for_each(|(class, mixture)| class.mixture = mixture);
        }
        Ok(Self { lens: self.lens.clone(), nodes: self.nodes.clone(), classes })
    }

    fn sums(&self, spec: &BayesSpec, examples: &Examples, job: Job) -> Result<Vec<ClassSummary>> {
        let (points, sizes) =
            (self.lens.view(&examples.points), self.lens.values(&examples.layout));
        if spec.density == Density::Aode && !aode::has_room(&sizes, examples.layout.classes) {
            return Err(Error::unsupported(
                spec,
                "hold these columns",
                "their pairs of values are past its limit; leave out columns with many values",
            ));
        }
        let weight = |row| examples.weight(row);
        let summarise = |rows: Vec<usize>| {
            job.progress.check()?;
            let mut values: Vec<_> = sizes.iter().map(|size| vec![0.0; size + 1]).collect();
            for &row in if sizes.is_empty() { &[][..] } else { &rows } {
                values
                    .iter_mut()
                    .zip(points.codes_of(row))
                    .for_each(|(counts, &code)| counts[slot(code)] += weight(row));
            }
            Ok(ClassSummary {
                weight: rows.iter().map(|&row| weight(row)).sum(),
                moments: Moments::of(&points.numbers, &rows, &weight, keeps_products(spec)),
                values,
                pairs: if spec.density == Density::Aode {
                    aode::count_pairs(&points, &sizes, &rows, weight)
                } else {
                    Vec::new()
                },
                terms: count_terms(spec, &points, &rows, weight)?,
                masses: kernel::masses(&self.nodes, &points.numbers, &rows, weight),
                mixture: Mixture::default(),
            })
        };
        let classes: Vec<ClassSummary> =
            examples.by_class().into_par_iter().map(summarise).collect::<Result<_>>()?;
        match overall(&classes)
            .extreme_column()
            .and_then(|column| examples.layout.number_names.get(column))
        {
            Some(name) => Err(Error::Magnitude(name.clone())),
            None => Ok(classes),
        }
    }

    /// Whether cut points or indicators were fixed by the rows that came first.
    pub fn has_fixed_lens(&self) -> bool {
        !self.lens.is_clear()
    }

    pub fn renumber(&mut self, layout: &Layout, places: &Renumbering, classes: &[usize]) {
        let sizes = self.lens.values(layout);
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
                *counts = Renumbering::spread(counts, moves, size + 1, 0.0);
            }
            class.terms = Renumbering::spread(&class.terms, &places.terms, layout.terms.len(), 0.0);
        }
        if layout.classes > self.classes.len() || !classes.is_sorted() {
            self.classes = Renumbering::spread(
                &self.classes,
                classes,
                layout.classes,
                self.classes[0].emptied(),
            );
        }
    }

    pub fn can_add(&self, other: &Self) -> bool {
        let mut classes = self.classes.iter().zip(&other.classes);
        self.lens == other.lens
            && self.nodes == other.nodes
            && classes.all(|(a, b)| a.mixture.can_add(&b.mixture))
    }

    pub fn add(&mut self, other: &Self, sign: f64) -> Result<()> {
        for (mine, theirs) in self.classes.iter_mut().zip(&other.classes) {
            add_counts(&mut mine.moments.weight.clone(), &theirs.moments.weight, sign)?;
            add_counts(std::slice::from_mut(&mut mine.weight), &[theirs.weight], sign)?;
            add_counts(&mut mine.pairs, &theirs.pairs, sign)?;
            add_counts(&mut mine.terms, &theirs.terms, sign)?;
            let tables = mine
                .values
                .iter_mut()
                .zip(&theirs.values)
                .chain(mine.masses.iter_mut().zip(&theirs.masses));
            tables.into_iter().try_for_each(|(mine, theirs)| add_counts(mine, theirs, sign))?;
            if sign < 0.0 && !mine.moments.could_hold(&theirs.moments) {
                return Err(Error::NotLearned { row: None });
            }
            mine.moments = std::mem::take(&mut mine.moments).plus(&theirs.moments, sign);
            mine.mixture.add(&theirs.mixture);
        }
        Ok(())
    }

    pub(super) fn validate(&self, spec: &BayesSpec, layout: &Layout) -> Result<()> {
        intact(
            self.lens.fits(layout) && self.classes.len() == layout.classes,
            "classes and cut points",
        )?;
        let (numbers, sizes) = (self.lens.numbers(layout), self.lens.values(layout));
        let pairs = if spec.density == Density::Aode { aode::cells(&sizes) } else { 0 };
        let columns_with_nodes = if spec.numeric == Numeric::Kernel { numbers } else { 0 };
        let fits = |class: &ClassSummary| {
            class.moments.has_shape(numbers, keeps_products(spec))
                && class.values.iter().map(Vec::len).eq(sizes.iter().map(|size| size + 1))
                && (class.pairs.len(), class.terms.len()) == (pairs, layout.terms.len())
                && class.masses.iter().map(Vec::len).eq(self.nodes.iter().map(Vec::len))
                && class.mixture.has_shape(spec, numbers)
        };
        intact(self.nodes.len() == columns_with_nodes && self.classes.iter().all(fits), "counts")
    }
}

impl ClassSummary {
    fn emptied(&self) -> Self {
        let zeros = |counts: &Vec<f64>| vec![0.0; counts.len()];
        Self {
            weight: 0.0,
            moments: self.moments.emptied(),
            values: self.values.iter().map(zeros).collect(),
            pairs: zeros(&self.pairs),
            terms: zeros(&self.terms),
            masses: self.masses.iter().map(zeros).collect(),
            mixture: Mixture::default(),
        }
    }
}

/// The means and variances of all the classes' rows together.
pub(super) fn overall(classes: &[ClassSummary]) -> Moments {
    let moments = classes.iter().map(|class| class.moments.clone_columns());
    moments.reduce(|sum, class| sum.plus(&class, 1.0)).unwrap_or_default()
}

fn keeps_products(spec: &BayesSpec) -> bool {
    matches!(spec.density, Density::Lda | Density::Qda)
}

fn count_terms(
    spec: &BayesSpec,
    points: &Points,
    rows: &[usize],
    weight: impl Fn(usize) -> f64,
) -> Result<Vec<f64>> {
    let Some(sparse) = &points.sparse else { return Ok(Vec::new()) };
    let once = spec.presence || spec.text == TextModel::Bernoulli;
    let mut counts = vec![0.0; sparse.width()];
    for &row in rows {
        for (term, count) in sparse.entries(row) {
            if count < 0.0 && !once {
                return Err(Error::NegativeCount);
            }
            counts[term as usize] +=
                weight(row) * if once { f64::from(count > 0.0) } else { count };
        }
    }
    Ok(counts)
}

/// Fails if a count would fall below zero by more than rounding.
fn add_counts(counts: &mut [f64], more: &[f64], sign: f64) -> Result<()> {
    for (count, more) in counts.iter_mut().zip(more) {
        let (sum, rounding) = (*count + sign * more, 1e-12 * *count);
        if sum < -rounding {
            return Err(Error::NotLearned { row: None });
        }
        *count = if sum > rounding { sum } else { 0.0 };
    }
    Ok(())
}
