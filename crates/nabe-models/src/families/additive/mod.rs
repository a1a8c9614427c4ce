//! A generalised additive model: a curve or table for each column and for a few pairs, all fitted
//! together by penalised likelihood.
//!
//! The losses beside the constants are from `benchmarks/constants.py`, where 0.3% is noise.

mod axis;
mod backfit;
mod band;
mod cache;
mod curve;
mod describe;
mod family;
mod isotonic;
mod likelihood;
mod pairs;
mod prior;
mod spec;
mod sql;
pub mod stored;
mod surface;
mod words;

use nabe_core::Result;
use nabe_core::error::ensure_valid;
use nabe_core::features::{Layout, Points};
use nabe_core::monitor::Monitor;
use nabe_core::parallel::for_blocks;
use nabe_core::stats::moments;
use nabe_kernels::Isa;
use nabe_kernels::dense::softmax_rows;

pub use axis::{Axis, Reading};
pub use backfit::{check_link, constant, fit, fit_sizes, suitable_link};
pub use cache::{Cache, fit_cached};
pub use spec::{AdditiveSpec, Link};
pub use words::Words;

/// A trend goes on past the outer knots for this fraction of their range, so that a wild cell
/// cannot make a wild prediction.
pub const MAX_EXTRAPOLATION: f64 = 0.5;

/// A fitted additive model. Its *scores* are the sums of its terms: one for each of three or more
/// classes, the log odds of the second of two classes, or a regression value or its logarithm.
#[derive(Clone, Debug)]
pub struct Additive {
    /// The number of classes, or 0 for regression.
    pub classes: usize,
    pub link: Link,
    /// The intercept of each score.
    pub intercepts: Vec<f64>,
    /// The terms of single columns, and then those of pairs.
    pub terms: Vec<Term>,
    pub words: Words,
    /// The largest score under the log link.
    pub ceiling: f64,
    /// Whether a regression predicts the median in place of the mean.
    pub is_median: bool,
}

/// The curve or table of one column, or of two.
#[derive(Clone, Debug)]
pub struct Term {
    pub axes: Vec<Axis>,
    /// The values, indexed by score and then by cell.
    pub values: Vec<f64>,
    /// The rise of a curve's straight part over the range of its knots, for each score.
    pub slopes: Vec<f64>,
    /// The standard deviation of the term's values over the training rows, and over all scores.
    pub size: f64,
}

pub fn score_count(classes: usize) -> usize {
    if classes > 2 { classes } else { 1 }
}

/// Returns whether `auto` and `compare` fit an additive model by default. Its time grows with the
/// cells times the classes.
pub fn is_worth_trying(examples: &crate::data::Examples) -> bool {
    let layout = &examples.layout;
    let work = layout.dense_columns() * score_count(layout.classes);
    !layout.is_only_sparse()
        && !layout.has_media
        && (work <= 1000 || (layout.classes <= 50 && work * examples.rows() <= 20_000_000))
}

impl Term {
    fn zeros(axes: Vec<Axis>, scores: usize) -> Self {
        let cells: usize = axes.iter().map(Axis::cells).product();
        Self { axes, values: vec![0.0; scores * cells], slopes: vec![0.0; scores], size: 0.0 }
    }

    pub fn cells(&self) -> usize {
        self.axes.iter().map(Axis::cells).product()
    }

    /// Computes [`size`](Self::size), given each cell's share of the rows.
    fn size_over(&self, masses: &[f64]) -> f64 {
        let tables = self.values.chunks_exact(masses.len());
        tables.map(|table| moments(table, masses).1).fold(0.0, f64::hypot)
    }

    fn add_to(&self, scores: &mut [f64], points: &Points, row: usize) {
        let (axis, tables) = (&self.axes[0], self.values.chunks_exact(self.cells()));
        let value = axis.read(points, row);
        let Some(first) = axis.locate(value) else { return };
        if let Some(other) = self.axes.get(1) {
            let Some(second) = other.locate(other.read(points, row)) else { return };
            for (score, table) in scores.iter_mut().zip(tables) {
                *score += first.interpolate_with(second, table, other.cells());
            }
            return;
        }
        let relative = if axis.reading == Reading::Number { axis.relative(value) } else { 0.0 };
        let beyond =
            (relative - relative.clamp(0.0, 1.0)).clamp(-MAX_EXTRAPOLATION, MAX_EXTRAPOLATION);
        for ((score, curve), slope) in scores.iter_mut().zip(tables).zip(&self.slopes) {
            *score += first.interpolate(curve) + beyond * slope;
        }
    }
}

impl Additive {
    /// The fraction of the terms' variance that lies in terms of these columns.
    pub fn share_of(&self, columns: &[usize]) -> f64 {
        let length = |keep: &dyn Fn(&&Term) -> bool| {
            self.terms.iter().filter(keep).map(|term| term.size).fold(0.0, f64::hypot)
        };
        let own = length(&|term| term.axes.iter().any(|axis| columns.contains(&axis.column)));
        (own / length(&|_| true).max(f64::MIN_POSITIVE)).powi(2)
    }

    /// Returns each row's class probabilities or regression value.
    pub fn predict(&self, points: &Points, progress: &dyn Monitor) -> Result<Vec<f64>> {
        let width = self.classes.max(1);
        let mut outputs = vec![0.0; points.rows() * width];
        for_blocks(&mut outputs, width, 512, |first, block| {
            progress.check()?;
            for (row, output) in (first..).zip(block.chunks_exact_mut(width)) {
                // The first of two classes keeps the score 0.
                let scores = &mut output[width - self.intercepts.len()..];
                scores.copy_from_slice(&self.intercepts);
                self.terms.iter().for_each(|term| term.add_to(scores, points, row));
                self.words.each(points, row, scores.len(), |_, value, weights| {
                    scores.iter_mut().zip(weights).for_each(|(sum, it)| *sum += value * it);
                });
            }
            match (self.classes, self.link) {
                (0, Link::Identity) => {}
                (0, Link::Log) => block.iter_mut().for_each(|it| *it = it.min(self.ceiling).exp()),
                _ => softmax_rows(Isa::current(), block, width, |_, _, _| {}),
            }
            progress.advance(block.len() / width);
            Ok::<_, nabe_core::Error>(())
        })?;
        Ok(outputs)
    }

    pub fn validate(&self, layout: &Layout) -> Result<()> {
        let scores = score_count(layout.classes);
        let is_term = |term: &Term| {
            (1..=2).contains(&term.axes.len())
                && term.axes.iter().all(|axis| axis.is_valid_for(layout))
                && Some(term.values.len()) == term.cells().checked_mul(scores)
                && term.slopes.len() == scores
        };
        ensure_valid(
            self.classes == layout.classes
                && (self.classes == 0 || self.link == Link::Identity)
                && self.intercepts.len() == scores
                && self.terms.iter().all(is_term)
                && self.words.is_valid_for(layout, scores),
            "curves",
        )
    }
}
