//! The lowest error that any classifier can reach on these columns, as a range.

use nabe_core::stats::{is_imbalanced, proportions};
use nabe_models::data::{Examples, Objective, Redundancy};
use nabe_models::families::Params;
use nabe_models::family::FitContext;
use serde::Serialize;

use super::held_out::with_folds;
use super::nearest_loss::NearestLoss;
use super::{HeldOut, out_of_fold};
use crate::{Dataset, Error, Metric, Progress, Result, Settings, Task};

/// An estimated range for the Bayes error.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BayesError {
    /// Cover and Hart's bound from the error of the nearest neighbour, or 0 where the rows are too
    /// few to show that this error has settled.
    pub lower: f64,
    /// The lowest held-out error that was seen.
    pub upper: f64,
    /// The error of the nearest neighbour under the best distance found.
    pub nearest_neighbor_error: f64,
    /// Whether the nearest neighbour's error is still falling with more rows.
    pub still_falling: bool,
    /// The range with every class counting equally, where their sizes are far apart or the metric
    /// is balanced accuracy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balanced: Option<ErrorRange>,
    /// An interpretation of the range in words.
    pub message: String,
}

/// The ends of a range of error rates.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct ErrorRange {
    /// The lower end. See [`BayesError::lower`].
    pub lower: f64,
    /// The upper end. See [`BayesError::upper`].
    pub upper: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Errors {
    /// The fraction of the rows that are misclassified.
    pub plain: f64,
    /// The mean of the classes' error rates.
    pub balanced: f64,
}

impl ErrorRange {
    /// Formats the range in words, such as "about 17.0% to 29.0%" or "at most 2.5%".
    pub fn in_words(self) -> String {
        match [self.lower, self.upper].map(|end| format!("{:.1}%", 100.0 * end)) {
            [_, upper] if self.lower == 0.0 && self.upper > 0.0 => format!("at most {upper}"),
            [lower, upper] if lower == upper => format!("about {upper}"),
            [lower, upper] => format!("about {lower} to {upper}"),
        }
    }
}

impl BayesError {
    /// Returns the lower and upper ends.
    pub fn range(&self) -> ErrorRange {
        ErrorRange { lower: self.lower, upper: self.upper }
    }
}

pub(crate) struct NearestError {
    plain: NearestLoss,
    /// The loss on an equal number of rows from each class, if a balanced range is wanted.
    balanced: Option<NearestLoss>,
    totals: Vec<f64>,
}

impl NearestError {
    pub fn measure(examples: &Examples, context: FitContext) -> Result<Self> {
        let ((plain, spec), totals) = (NearestLoss::best(examples, context)?, examples.totals());
        let balanced = || {
            let sample = balanced_sample(examples, context.seed);
            let sizes = sample.totals();
            NearestLoss::of(&spec, &sample, &|row| sizes[sample.class(row)].recip(), context)
        };
        let is_wanted =
            is_imbalanced(&totals) || context.objective.metric == Metric::BalancedAccuracy;
        Ok(Self { plain, balanced: is_wanted.then(balanced).transpose()?, totals })
    }

    /// Returns the range from Cover and Hart's bound to the least error seen. A model that beats
    /// the bound shows that the neighbours miss something, and so that it does not hold.
    fn range(&self, nearest: NearestLoss, upper: f64) -> ErrorRange {
        let classes = self.totals.iter().filter(|&&total| total > 0.0).count() as f64;
        let max_error = (classes - 1.0) / classes;
        let bound =
            |error: f64| max_error * (1.0 - (1.0 - error.min(max_error) / max_error).sqrt());
        let lower = nearest.limit.map(bound).filter(|&lower| lower <= upper);
        ErrorRange { lower: lower.unwrap_or(0.0), upper }
    }

    /// The range, with the best of these models at its upper end.
    pub fn with_best<'a>(
        &self,
        models: impl IntoIterator<Item = &'a HeldOut>,
        objective: &Objective,
    ) -> BayesError {
        let priors = objective.priors(&self.totals);
        let errors =
            Vec::from_iter(models.into_iter().map(|model| model.errors(objective, &priors)));
        let lowest = |error: fn(&Errors) -> f64| errors.iter().map(error).fold(1.0, f64::min);
        let plain = self.range(self.plain, lowest(|errors| errors.plain));
        let balanced = self.balanced.map(|error| self.range(error, lowest(|it| it.balanced)));
        BayesError {
            lower: plain.lower,
            upper: plain.upper,
            nearest_neighbor_error: self.plain.loss,
            still_falling: self.plain.is_falling,
            balanced,
            message: self.message(plain, balanced, objective.metric),
        }
    }

    fn message(&self, plain: ErrorRange, balanced: Option<ErrorRange>, metric: Metric) -> String {
        let mut sentences = Vec::new();
        if is_imbalanced(&self.totals) {
            let majority_error =
                100.0 * (1.0 - proportions(&self.totals).into_iter().fold(0.0, f64::max));
            sentences.push(format!(
                "Always answering the commonest class errs on {majority_error:.1}% of the rows, and that range hides the rare classes."
            ));
        }
        sentences.extend(balanced.map(|range| {
            format!("With every class counting equally, it is {}.", range.in_words())
        }));
        let ErrorRange { lower, upper } = balanced.unwrap_or(plain);
        let measure = if balanced.is_some() { " of balanced accuracy" } else { "" };
        sentences.push(match metric {
            _ if upper.max(plain.upper) < 0.01 => "These columns all but settle the class.".into(),
            _ if lower == 0.0 => {
                "The rows are too few for their columns to show how much lower it may be, so a better model may help.".into()
            }
            Metric::Accuracy if balanced.is_none() && lower > 0.8 * upper => {
                "A better model has little room here: only better columns will help much.".into()
            }
            Metric::Accuracy | Metric::BalancedAccuracy => format!(
                "A better model could gain up to {:.1} points{measure}; past that, only better columns help.",
                100.0 * (upper - lower)
            ),
            _ => format!("This counts wrong decisions, and does not say how far {metric} could improve."),
        });
        sentences.extend(self.plain.is_falling.then(|| {
            "The nearest neighbour's error is still falling with more rows, so more data should help.".into()
        }));
        sentences.join(" ")
    }
}

/// Samples as many rows of each class as the smallest class has, each with weight 1. A tiny class
/// would leave too few of the others, so it stays smaller.
fn balanced_sample(examples: &Examples, seed: u64) -> Examples {
    const MIN_ROWS: usize = 20;
    let mut classes = examples.by_class();
    // A copy that stayed would be no neighbour of its twin, but would crowd out those of others.
    if let Some(groups) =
        examples.groups.as_ref().filter(|_| examples.distinct_rows() < examples.rows())
    {
        let mut seen = foldhash::HashSet::default();
        let mut is_new = |&row: &usize| seen.insert((groups[row], examples.fingerprint(row)));
        classes.iter_mut().for_each(|rows| rows.retain(&mut is_new));
    }
    let per_class =
        classes.iter().map(Vec::len).filter(|&rows| rows > 0).min().unwrap_or(0).max(MIN_ROWS);
    let sample = |rows| examples.sample_among(rows, per_class, seed);
    let mut rows = Vec::from_iter(classes.into_iter().flat_map(sample));
    rows.sort_unstable();
    let redundancy = Some(Redundancy { evidence: 1.0, copies: 1.0 });
    Examples { weights: None, redundancy, ..examples.select(&rows) }
}

/// Estimates a range for the Bayes error. The upper end is the cross-validated error of `auto`.
pub fn bayes_error(
    data: &Dataset,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<BayesError> {
    data.require_one_label()?;
    if data.task() == Task::Regression {
        return Err(Error::Setting(
            "the Bayes error is about classes, and this is regression".into(),
        ));
    }
    data.require_two_classes()?;
    with_folds((data, &Params::AUTO.into(), settings), progress, |examples, folds, context| {
        let best =
            out_of_fold(Params::AUTO, examples, folds, context.with_time_fraction(0.9), &progress)?;
        Ok(NearestError::measure(examples, context)?.with_best([&best], context.objective))
    })
}
