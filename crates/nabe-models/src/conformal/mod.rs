//! Conformal intervals and sets.
//!
//! Each held-out row gets a *score* for how badly it was predicted. A new row of the same kind is as
//! likely to take any rank among those scores, so the answers that would score within their
//! quantiles hold its truth for the stated share of rows.

mod doubt;
mod horizon;
mod quantiles;
mod sets;
mod shape;
mod spread;
pub mod stored;

pub use doubt::Doubt;
pub use horizon::Horizon;
pub use quantiles::Predicted;
pub use shape::Shape;
pub use spread::Spread;

use nabe_core::error::ensure_valid;
use nabe_core::features::{Layout, Renumbering};
use nabe_core::stats::{Ranks, effective_size};
use nabe_core::{Error, Result};

use crate::data::{Examples, Fold, Metric};
use crate::family::FitContext;

/// Errors that are close in time are alike, so a forecast's are counted in this many runs.
const RUNS: usize = 16;
/// A forecast's errors count as at least this many rows, which supports a coverage of 0.95.
const MIN_FORECAST_ROWS: f64 = 19.0;

/// A model's record of its errors on held-out rows.
#[derive(Clone, Debug, Default)]
#[expect(clippy::large_enum_variant, reason = "a model has only one")]
pub enum HeldOutErrors {
    /// The file has neither the errors nor what it would take to measure them.
    #[default]
    Absent,
    /// The errors are measured on the stored rows when they are first needed.
    Deferred,
    Measured(Conformal),
}

#[derive(Clone, Debug, Default)]
pub struct Conformal {
    /// The nonconformity scores. For regression, each is the error divided by its spread and
    /// adjusted for skew. For classification, it is 0 if the true class was the likeliest, and
    /// otherwise −ln of its probability.
    pub scores: Vec<f64>,
    /// How many independent rows each score counts for.
    pub weights: Vec<f64>,
    /// The true class behind each score. If this is empty, all classes are pooled.
    pub classes: Vec<u32>,
    /// The model of the errors' size, or `None` for classification.
    pub spread: Option<Spread>,
}

/// Scores with their weights, in ascending order.
struct Sample(Vec<(f64, f64)>);

impl Sample {
    fn new(scores: impl Iterator<Item = (f64, f64)>) -> Self {
        let mut scores = Vec::from_iter(scores);
        scores.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self(scores)
    }

    fn rows(&self) -> f64 {
        self.0.iter().map(|score| score.1).sum()
    }

    /// The score that a new row stays within for the share `level` of rows.
    fn quantile(&self, level: f64) -> Result<f64> {
        let (wanted, mut below) = (level * (self.rows() + 1.0) * (1.0 - 1e-9), 0.0);
        let reached = self.0.iter().find(|score| {
            below += score.1;
            below >= wanted
        });
        reached.map(|score| score.0).ok_or_else(|| Error::TooFewForCoverage {
            coverage: level,
            needed: (level / (1.0 - level) - 1e-6).ceil() as usize,
            rows: (self.rows() + 1e-6) as usize,
        })
    }
}

impl Conformal {
    /// Scores the `outputs` for the folds' test rows, which come one fold after another.
    /// `doubts` is empty where the model has none.
    pub fn fit(
        (outputs, doubts): (&[f64], &[Doubt]),
        (rows, folds): (&Examples, &[Fold]),
        context: FitContext,
    ) -> Result<Self> {
        if context.objective.has_exposure {
            // An interval is for a count, whose spread depends on its exposure.
            let exposures = Fold::tested(folds).into_iter().map(|row| rows.weight(row));
            let counts = Vec::from_iter(outputs.iter().zip(exposures).map(|(a, b)| a * b));
            let mut objective = context.objective.measuring(Metric::PoissonDeviance);
            objective.has_exposure = false;
            let context = FitContext { objective: &objective, ..context };
            return Self::fit((&counts, doubts), (&rows.as_counts(), folds), context);
        }
        let tested = rows.select(&Fold::tested(folds));
        let mut found = match rows.layout.classes {
            0 => {
                let (spread, scores) =
                    Spread::fit((outputs, doubts), (rows, folds), &tested, context)?;
                Self { scores, spread: Some(spread), ..Self::default() }
            }
            _ => Self::of_classes(outputs, &tested),
        };
        found.weights = independent_rows(&found.scores, &tested);
        Ok(found)
    }

    /// Whether intervals and quantiles need the model's [`Doubt`] of each row.
    pub fn takes_doubts(&self) -> bool {
        self.spread.as_ref().is_some_and(|it| it.takes_doubts)
    }

    pub fn validate(&self, layout: &Layout) -> Result<()> {
        let fits = self.scores.len() == self.weights.len()
            && [0, self.scores.len()].contains(&self.classes.len())
            && self.classes.iter().all(|&class| (class as usize) < layout.classes)
            && (self.scores.is_empty() || self.spread.is_some() == (layout.classes == 0));
        ensure_valid(fits, "held-out errors")?;
        self.spread.iter().try_for_each(|spread| spread.validate(layout))
    }

    /// Renumbers the classes, and discards the scores of any class that is dropped.
    pub fn renumber(&mut self, classes: &[usize]) {
        let stays = |at: &usize| classes[self.classes[*at] as usize] != Renumbering::DROPPED;
        if !self.classes.is_empty() {
            let kept = Vec::from_iter((0..self.classes.len()).filter(stays));
            self.scores = kept.iter().map(|&at| self.scores[at]).collect();
            self.weights = kept.iter().map(|&at| self.weights[at]).collect();
            self.classes =
                kept.iter().map(|&at| classes[self.classes[at] as usize] as u32).collect();
        }
    }

    fn weighted(&self) -> impl Iterator<Item = (f64, f64)> {
        self.scores.iter().copied().zip(self.weights.iter().copied())
    }
}

/// Scales the weights of each class to add up to its effective number of rows. So neither heavy
/// weights nor related rows stand in for rows that were never held out.
fn independent_rows(scores: &[f64], tested: &Examples) -> Vec<f64> {
    let runs = tested.order.as_ref().map(|order| Fold::periods(order, RUNS));
    let mut found = vec![0.0; scores.len()];
    for rows in tested.by_class().iter().filter(|rows| !rows.is_empty()) {
        let largest = rows.iter().map(|&row| tested.weight(row)).fold(0.0, f64::max);
        let weights = Vec::from_iter(rows.iter().map(|&row| tested.weight(row) / largest));
        let ranks = Ranks::of(rows.iter().map(|&row| (scores[row], 1.0)));
        let ranks = Vec::from_iter(rows.iter().map(|&row| ranks.rank(scores[row])));
        let size_by = |label: &dyn Fn(usize) -> u32| {
            effective_size(
                &ranks,
                &weights,
                Some(&Vec::from_iter(rows.iter().map(|&it| label(it)))),
            )
        };
        let mut size = match &tested.groups {
            Some(groups) => size_by(&|row| groups[row]),
            None => effective_size(&ranks, &weights, None),
        };
        if let Some(runs) = &runs {
            size = size.min(size_by(&|row| runs[row] as u32).max(MIN_FORECAST_ROWS));
        }
        let factor = size / weights.iter().sum::<f64>();
        rows.iter().zip(&weights).for_each(|(&row, weight)| found[row] = factor * weight);
    }
    found
}
