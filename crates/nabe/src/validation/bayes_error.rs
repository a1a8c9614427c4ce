//! The lowest error that any classifier can reach on these columns, as a range.

use serde::Serialize;

use super::{HeldOut, out_of_fold, required_folds};
use crate::data::{Examples, Objective, Prepared};
use crate::eval::tuning::LeaveOneOut;
use crate::eval::{MetricAccumulator, sampled_folds};
use crate::models::FitContext;
use crate::models::knn::with_distance;
use crate::monitor::CancelOnly;
use crate::spec::{Distance, Family, KnnSpec, Relevance, Scale, Weights};
use crate::stats::{is_imbalanced, proportions};
use crate::{Dataset, Error, Metric, Progress, Result, Settings, Task};

/// Enough leave-one-out queries to estimate an error within about half a point, or within one where
/// the table is large and each costs more.
fn queries(examples: &Examples) -> usize {
    if examples.is_small() { 8000 } else { 2500 }
}

/// Where the Bayes error lies. The lower end holds only as the rows grow without limit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BayesError {
    /// Cover and Hart's bound from the error of the nearest neighbour.
    pub lower: f64,
    /// The lowest held-out error that was seen.
    pub upper: f64,
    /// The error of the nearest neighbour under the best distance found.
    pub nearest_neighbor_error: f64,
    /// Whether that error is still falling with more rows, so that the true floor may be lower.
    pub still_falling: bool,
    /// The range with every class counting equally, where their sizes are far apart or the metric
    /// is balanced accuracy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balanced: Option<ErrorRange>,
    /// What the range means.
    pub message: String,
}

/// The ends of a range of error rates.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct ErrorRange {
    /// See [`BayesError::lower`].
    pub lower: f64,
    /// See [`BayesError::upper`].
    pub upper: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Errors {
    /// The fraction of the rows that are misclassified.
    pub plain: f64,
    /// The mean of that fraction over the classes.
    pub balanced: f64,
}

pub(crate) struct NearestError {
    error: f64,
    /// On an equal number of rows from each class, where that is called for.
    balanced: Option<f64>,
    still_falling: bool,
    totals: Vec<f64>,
}

impl NearestError {
    pub fn measure(examples: &Examples, context: FitContext) -> Result<Self> {
        let plain = with_distance(KnnSpec::default(), &examples.layout);
        let learned = KnnSpec { relevance: Relevance::Learn, ..plain };
        let ranked =
            KnnSpec { scale: Scale::Quantile, distance: Some(Distance::Manhattan), ..learned };
        let layout = &examples.layout;
        let learns = layout.dense_columns() > 1;
        let ranks = learns && layout.numbers() > 0 && !layout.has_sparse && examples.is_small();
        let quarter = examples.sample(examples.rows().div_ceil(4), context.seed.wrapping_add(1));
        // On a large table the distance is chosen on a quarter of the rows, and only the best is
        // run on all.
        let on_quarter = examples.rows() > 2 * queries(examples);
        let (trial, other) = if on_quarter { (&quarter, examples) } else { (examples, &quarter) };
        let mut best = (plain, errors_of(&plain, trial, context)?.plain);
        for (spec, applies) in [(learned, learns), (ranked, ranks)] {
            if applies && !context.is_past_deadline() {
                let error = errors_of(&spec, trial, context)?.plain;
                best = if error < best.1 { (spec, error) } else { best };
            }
        }
        let second = errors_of(&best.0, other, context)?.plain;
        let (error, earlier) = if on_quarter { (second, best.1) } else { (best.1, second) };
        let variance =
            |error: f64, rows: usize| error * (1.0 - error) / rows.min(queries(examples)) as f64;
        let noise = (variance(error, examples.rows()) + variance(earlier, quarter.rows())).sqrt();
        let totals = examples.totals();
        let balanced = (is_imbalanced(&totals)
            || context.objective.metric == Metric::BalancedAccuracy)
            .then(|| errors_of(&best.0, &balanced_sample(examples, context.seed), context))
            .transpose()?
            .map(|errors| errors.balanced);
        Ok(Self { error, balanced, still_falling: earlier - error > 2.0 * noise, totals })
    }

    /// Cover and Hart's bound, and the least error seen.
    fn range(&self, nearest: f64, upper: f64) -> ErrorRange {
        let classes = self.totals.iter().filter(|&&total| total > 0.0).count() as f64;
        let max_error = (classes - 1.0) / classes;
        let lower = max_error * (1.0 - (1.0 - nearest.min(max_error) / max_error).sqrt());
        ErrorRange { lower: lower.min(upper), upper }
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
        let plain = self.range(self.error, lowest(|errors| errors.plain));
        let balanced = self.balanced.map(|error| self.range(error, lowest(|it| it.balanced)));
        BayesError {
            lower: plain.lower,
            upper: plain.upper,
            nearest_neighbor_error: self.error,
            still_falling: self.still_falling,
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
        sentences.extend(balanced.map(|ErrorRange { lower, upper }| {
            let (lower, upper) = (100.0 * lower, 100.0 * upper);
            format!("With every class counting equally, it is about {lower:.1}% to {upper:.1}%.")
        }));
        let ErrorRange { lower, upper } = balanced.unwrap_or(plain);
        let measure = if balanced.is_some() { " of balanced accuracy" } else { "" };
        sentences.push(match metric {
            _ if upper.max(plain.upper) < 0.01 => "These columns all but settle the class.".into(),
            Metric::Accuracy if balanced.is_none() && lower > 0.8 * upper => {
                "A better model has little room here: only better columns will help much.".into()
            }
            Metric::Accuracy | Metric::BalancedAccuracy => format!(
                "A better model could gain up to {:.1} points{measure}; past that, only better columns help.",
                100.0 * (upper - lower)
            ),
            _ => format!("This counts wrong decisions, and does not say how far {metric} could improve."),
        });
        sentences.extend(self.still_falling.then(|| {
            "The nearest neighbour's error is still falling with more rows, so more data may lower both ends.".into()
        }));
        sentences.join(" ")
    }
}

/// As many rows of each class as the smallest has, each counting once. A tiny class would leave
/// too few of the others, so it stays smaller.
fn balanced_sample(examples: &Examples, seed: u64) -> Examples {
    const MIN_ROWS: usize = 20;
    let classes = examples.by_class();
    let per_class =
        classes.iter().map(Vec::len).filter(|&rows| rows > 0).min().unwrap_or(0).max(MIN_ROWS);
    let sample = |rows| examples.sample_among(rows, per_class, seed);
    let mut rows = Vec::from_iter(classes.into_iter().flat_map(sample));
    rows.sort_unstable();
    Examples { weights: None, ..examples.select(&rows) }
}

/// Tied neighbours count fractionally, as if one were drawn. NaN if no row can be left out.
fn errors_of(spec: &KnnSpec, examples: &Examples, context: FitContext) -> Result<Errors> {
    let (left_out, _) = LeaveOneOut::by_folds(
        spec,
        examples,
        &sampled_folds(examples, queries(examples), 2, context.seed),
        1,
        context,
    )?;
    let outputs = left_out.outputs(1, Weights::Uniform);
    let tested = left_out.rows.iter().zip(outputs.chunks_exact(examples.layout.classes));
    let mut accumulator =
        MetricAccumulator::new(&context.objective.measuring(Metric::Accuracy), false);
    for (&row, output) in tested {
        let (class, weight) = (examples.class(row), examples.weight(row));
        accumulator.actual[class] += weight;
        accumulator.right[class] += weight * output[class].min(1.0);
    }
    let plain =
        1.0 - accumulator.right.iter().sum::<f64>() / accumulator.actual.iter().sum::<f64>();
    Ok(Errors { plain, balanced: 1.0 - accumulator.score(Metric::BalancedAccuracy, None) })
}

/// The range, with `auto` cross-validated for its upper end.
pub fn bayes_error(
    data: &Dataset,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<BayesError> {
    if data.task() == Task::Regression {
        return Err(Error::Setting(
            "the Bayes error is about classes, and this is regression".into(),
        ));
    }
    data.require_two_classes()?;
    let (Prepared { examples, objective, .. }, cancel_only) =
        (data.prepare(Family::Auto.tokens(), settings)?, CancelOnly(&progress));
    let (folds, context) = (
        required_folds(&examples, settings)?,
        FitContext::new(&objective, settings.seed, &cancel_only).within(settings.time_limit),
    );
    progress.begin("auto", folds.len());
    let best =
        out_of_fold(Family::Auto, &examples, &folds, context.with_time_fraction(0.9), &progress)?;
    Ok(NearestError::measure(&examples, context)?.with_best([&best], &objective))
}
