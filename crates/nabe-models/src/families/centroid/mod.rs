//! The nearest centroid classifier, with the shrinkage of Tibshirani et al. (2002).

use std::fmt;

use nabe_core::parallel::for_blocks;
use nabe_core::stats::proportions;
use nabe_kernels::Isa;
use nabe_kernels::dense::softmax_rows;
use nabe_search::distance::power;
use strum::{Display, EnumString, VariantNames};

use crate::family::prelude::*;

mod fit;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CentroidSpec {
    /// The distance. Under Manhattan distance, centroids are medians in place of means.
    distance: Norm,
    /// The number of standard errors by which each centroid moves toward the mean of all rows.
    shrink: f64,
    scale: Scaling,
    /// This fraction of the variance between the classes is added to that within them, so that a
    /// column that parts them perfectly still counts.
    floor: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Norm {
    Euclidean,
    Manhattan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Scaling {
    /// Scales each column by its within-class standard deviation.
    Standard,
    /// Scales no column, unless the priors are unequal, since those need a unit to be weighed in.
    None,
}

struct Centroids {
    spec: CentroidSpec,
    layout: Layout,
    centroids: Vec<f64>,
    spreads: Vec<f64>,
    priors: Vec<f64>,
}

impl fmt::Display for CentroidSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spec = SpecWriter::new("centroid", f);
        spec.changed("distance", self.distance, Norm::Euclidean);
        spec.changed("shrink", self.shrink, 0.0).changed("scale", self.scale, Scaling::Standard);
        spec.changed("floor", self.floor, 0.001).finish(f)
    }
}

impl Family for CentroidSpec {
    const NAMES: &'static [&'static str] = &["centroid"];
    type Learned = Arrays;
    type Stored = NamedArrays;

    fn read(_: &str, keys: &mut Keys) -> Result<Self> {
        Ok(Self {
            distance: keys.word("distance")?.unwrap_or(Norm::Euclidean),
            shrink: keys.non_negative("shrink")?.unwrap_or(0.0),
            scale: keys.word("scale")?.unwrap_or(Scaling::Standard),
            floor: keys.non_negative("floor")?.unwrap_or(0.001),
        })
    }

    fn file_defaults(_: &str, _: &str) -> Vec<&'static str> {
        vec!["distance=euclidean,shrink=0,scale=standard,floor=0.001"]
    }

    fn properties(self) -> Properties {
        Properties::whole(Targets::Classes)
    }

    fn fit(self, examples: &Examples, context: FitContext) -> Result<(Self, Arrays)> {
        let totals = examples.totals();
        let priors = match (self.scale, context.objective.prior_ratios(&totals)) {
            (Scaling::None, None) => {
                proportions(&Vec::from_iter(totals.iter().map(|&it| f64::from(it > 0.0))))
            }
            _ => context.objective.priors(&totals),
        };
        Ok((self, fit::centroids(self, examples)?.with("priors", &[totals.len()], priors)))
    }

    fn build(self, learned: &Arrays, training: TrainingInfo, _: &dyn Monitor) -> Built {
        let (layout, classes) = (training.layout.clone(), training.layout.classes);
        let read = |name, shape: &[usize]| learned.required(name, shape).map(<[f64]>::to_vec);
        Ok(Box::new(Centroids {
            spec: self,
            centroids: read("centroids", &[classes, layout.flat_width()])?,
            spreads: read("spreads", &[layout.flat_width()])?,
            priors: read("priors", &[classes])?,
            layout,
        }))
    }
}

impl Centroids {
    /// Returns the multiplier of each column's differences.
    fn weights(&self, is_scaled: bool) -> Vec<f64> {
        let layout = &self.layout;
        let categories = layout.category_weights.iter().zip(&layout.cardinalities);
        let indicators =
            categories.flat_map(|(&weight, &count)| std::iter::repeat_n(weight, count));
        let terms = layout.terms.iter().map(|term| layout.field_weights[term.field_index as usize]);
        let stated = layout.number_weights.iter().copied().chain(indicators).chain(terms);
        let scaled = |(weight, &spread): (f64, &f64)| match spread {
            _ if !is_scaled => weight,
            0.0 => 0.0,
            _ => weight / spread,
        };
        stated.zip(&self.spreads).map(scaled).collect()
    }

    /// Returns ln prior − distance² / 2 for each class of each row. Missing cells are left out.
    fn scores(&self, points: &Points, weights: &[f64], progress: &dyn Monitor) -> Result<Vec<f64>> {
        let (classes, width) = (self.priors.len(), weights.len().max(1));
        let p = if self.spec.distance == Norm::Manhattan { 1.0 } else { 2.0 };
        let term = |difference: f64, at: usize| power((difference * weights[at]).abs(), p).max(0.0);
        // A row starts from the distance of zeros in the columns that it need not store.
        let of_zero =
            |centre: f64, at| if at < self.layout.numbers() { 0.0 } else { term(centre, at) };
        let base = |centroid: &[f64]| (0..).zip(centroid).map(|(at, &it)| of_zero(it, at)).sum();
        let bases: Vec<f64> = self.centroids.chunks_exact(width).map(base).collect();
        let mut scores = vec![0.0; points.rows() * classes];
        for_blocks(&mut scores, classes, 256, |first, block| {
            let mut cells = Vec::new();
            for (row, scores) in (first..).zip(block.chunks_exact_mut(classes)) {
                cells.clear();
                cells.extend(self.layout.flat_cells(points, row));
                for (class, centroid) in self.centroids.chunks_exact(width).enumerate() {
                    let terms = cells
                        .iter()
                        .map(|&(at, it)| term(it - centroid[at], at) - of_zero(centroid[at], at));
                    let sum = (bases[class] + terms.sum::<f64>()).clamp(0.0, 1e150);
                    scores[class] =
                        self.priors[class].ln() - if p == 1.0 { sum * sum } else { sum } / 2.0;
                }
            }
            progress.advance(block.len() / classes);
            progress.check()
        })?;
        Ok(scores)
    }
}

impl Estimator for Centroids {
    fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        let mut priors = self.priors.iter().filter(|&&prior| prior > 0.0).peekable();
        let first = priors.peek().map_or(0.0, |prior| **prior);
        let is_scaled = self.spec.scale == Scaling::Standard
            || priors.any(|it| (it - first).abs() > 1e-5 * first);
        let mut weights = self.weights(is_scaled);
        // One unit for all columns changes no decision, and gives the probabilities a scale.
        let unit = self.spreads.iter().copied().fold(0.0, f64::max);
        if !is_scaled && unit > 0.0 {
            weights.iter_mut().for_each(|weight| *weight /= unit);
        }
        let mut scores = self.scores(points, &weights, progress)?;
        softmax_rows(Isa::current(), &mut scores, self.priors.len(), |_, _, _| ());
        Ok(scores)
    }

    /// Returns the log joint density up to a constant, on standardised columns.
    fn log_joint(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        self.scores(points, &self.weights(true), progress)
    }
}
