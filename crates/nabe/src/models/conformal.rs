//! Conformal intervals and sets.
//!
//! Each held-out row gets a *score* for how badly it was predicted. A new row of the same kind is as
//! likely to take any rank among those scores, so the answers that would score no more than their
//! quantile hold its truth for the stated share of rows.

use std::sync::Arc;

use super::FitContext;
use super::additive::{self, Additive, counts};
use crate::data::Examples;
use crate::error::ensure_valid;
use crate::features::{Layout, Points, Terms};
use crate::monitor::Monitor;
use crate::spec::{AdditiveSpec, Link};
use crate::stats::argmax;
use crate::table::Matrix;
use crate::{Error, Result};

/// What a model knows of its errors on rows that it had not seen.
#[derive(Clone, Debug, Default)]
pub(crate) enum HeldOutErrors {
    /// Its file is from before errors were stored.
    #[default]
    Absent,
    /// They are measured on its stored rows when they are first needed.
    Deferred,
    Measured(Conformal),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Conformal {
    /// Ascending. For an amount, its error over its spread. For a class, 0 if it was the likeliest,
    /// and else the negated logarithm of its probability.
    pub scores: Vec<f64>,
    /// How many rows each score counts for.
    pub weights: Vec<f64>,
    /// None for classes.
    pub spread: Option<Spread>,
}

/// The size of error to expect, from a row's columns and its prediction.
#[derive(Clone, Debug)]
pub(crate) struct Spread {
    pub model: Additive,
    /// The least that it gives.
    pub floor: f64,
    /// Whether no amount was negative, so that intervals stop at 0.
    pub is_non_negative: bool,
}

fn class_score(output: &[f64], class: usize, likeliest: usize) -> f64 {
    if class == likeliest { 0.0 } else { -output[class].max(f64::MIN_POSITIVE).ln() }
}

/// The dense columns, with the prediction as one more number.
fn with_predictions(points: &Points, predictions: &[f64]) -> Points {
    let width = points.numbers.width();
    let numbers = Matrix::filled(points.rows(), width + 1, |first, block| {
        for (row, cells) in (first..).zip(block.chunks_exact_mut(width + 1)) {
            (0..width).for_each(|column| cells[column] = points.numbers.get(row, column));
            cells[width] = predictions[row].clamp(f64::MIN, f64::MAX);
        }
    });
    Points { numbers, sparse: None, ..points.clone() }
}

fn widened(layout: &Layout) -> Layout {
    let mut layout = Layout { terms: Terms::default(), has_sparse: false, ..layout.clone() };
    layout.number_weights.push(1.0);
    layout
}

impl Spread {
    /// Also returns each row's score, under a spread that was fitted to the other half of the rows.
    fn fit(outputs: &[f64], tested: &Examples, context: FitContext) -> Result<(Self, Vec<f64>)> {
        const SPEC: AdditiveSpec = AdditiveSpec { pairs: Some(2), link: Link::Log };
        let errors = tested.answers.iter().zip(outputs).map(|(a, b)| (a - b).abs().min(f64::MAX));
        let errors = Examples {
            points: with_predictions(&tested.points, outputs),
            layout: Arc::new(widened(&tested.layout)),
            answers: Vec::from_iter(errors).into(),
            ..tested.clone()
        };
        let mean: f64 = errors.answers.iter().map(|error| error / errors.rows() as f64).sum();
        let floor = (0.02 * mean).max(f64::MIN_POSITIVE);
        let half_of = |row: usize| tested.groups.as_ref().map_or(row, |it| it[row] as usize) % 2;
        let (even, odd): (Vec<_>, Vec<_>) = (0..errors.rows()).partition(|&row| half_of(row) == 0);
        let (model, mut scores) =
            (additive::fit(SPEC, &errors, context)?, vec![0.0; errors.rows()]);
        for (train, test) in [(&even, &odd), (&odd, &even)] {
            let other =
                (!train.is_empty()).then(|| additive::fit(SPEC, &errors.select(train), context));
            let other = other.transpose()?;
            let spreads =
                other.as_ref().unwrap_or(&model).predict(&errors.points.select(test), &())?;
            for (&row, spread) in test.iter().zip(spreads) {
                scores[row] = errors.answers[row] / spread.max(floor);
            }
        }
        let is_non_negative = tested.answers.iter().all(|&answer| answer >= 0.0);
        Ok((Self { model, floor, is_non_negative }, scores))
    }
}

impl Conformal {
    /// From the `outputs` for rows that the model had not seen.
    pub fn fit(outputs: &[f64], tested: &Examples, context: FitContext) -> Result<Self> {
        let (spread, scores) = match tested.layout.classes {
            0 => Spread::fit(outputs, tested, context).map(|(it, scores)| (Some(it), scores))?,
            classes => {
                let score = |(row, output)| class_score(output, tested.class(row), argmax(output));
                (None, outputs.chunks_exact(classes).enumerate().map(score).collect())
            }
        };
        let mut scored = Vec::from_iter(scores.into_iter().zip(counts(tested)));
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (scores, weights) = scored.into_iter().unzip();
        Ok(Self { scores, weights, spread })
    }

    pub fn validate(&self, layout: &Layout) -> Result<()> {
        let fits = self.scores.len() == self.weights.len()
            && (self.scores.is_empty() || self.spread.is_some() == (layout.classes == 0));
        ensure_valid(fits, "held-out errors")?;
        self.spread.iter().try_for_each(|spread| spread.model.validate(&widened(layout)))
    }

    /// The score that a new row stays within for the share `coverage` of rows.
    pub fn threshold(&self, coverage: f64) -> Result<f64> {
        let rows: f64 = self.weights.iter().sum();
        let (wanted, mut below) = (coverage * (rows + 1.0) * (1.0 - 1e-12), 0.0);
        let reached = self.weights.iter().position(|weight| {
            below += weight;
            below >= wanted
        });
        let needed = (coverage / (1.0 - coverage) - 1e-6).ceil() as usize;
        let rows = rows.round() as usize;
        reached.map(|at| self.scores[at]).ok_or(Error::TooFewForCoverage { coverage, needed, rows })
    }

    /// The ends for each prediction; none for classes.
    pub fn intervals(
        &self,
        threshold: f64,
        points: &Points,
        outputs: &[f64],
        progress: &dyn Monitor,
    ) -> Result<Vec<[f64; 2]>> {
        let Some(Spread { model, floor, is_non_negative }) = &self.spread else {
            return Ok(Vec::new());
        };
        let ends = |(spread, &output): (f64, &f64)| {
            let half = threshold * spread.max(*floor);
            let least = if *is_non_negative { output.min(0.0) } else { f64::MIN };
            [(output - half).max(least), output + half]
        };
        let spreads = model.predict(&with_predictions(points, outputs), progress)?;
        Ok(spreads.into_iter().zip(outputs).map(ends).collect())
    }

    /// For each row and class, whether it is in the set. The decision always is.
    pub fn sets(threshold: f64, outputs: &[f64], decisions: &[usize]) -> Vec<bool> {
        let classes = (outputs.len() / decisions.len().max(1)).max(1);
        let rows = outputs.chunks_exact(classes).zip(decisions);
        let sets = rows.flat_map(|(output, &decided)| {
            let likeliest = argmax(output);
            (0..classes)
                .map(move |it| it == decided || class_score(output, it, likeliest) <= threshold)
        });
        sets.collect()
    }
}
