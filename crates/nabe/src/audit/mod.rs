//! Finds problems in the data that limit any model or make its score misleading.

mod columns;
mod leak;
mod outliers;
mod rows;
mod splits;
mod suspects;

use nabe_core::advice::{Advice, OptionName};
use nabe_core::monitor::CancelOnly;
use nabe_models::data::{Prepared, Twins};
use nabe_models::families::Params;
use nabe_models::families::knn::{KnnSpec, Relevance};
use nabe_models::family::FitContext;
use nabe_models::inspection::Names;
use serde::Serialize;

use crate::validation::{NearestError, NoiseFloor, out_of_fold, required_folds, score};
use crate::{
    BayesError, Code, ColumnUse, Dataset, Metric, Progress, Result, Settings, Task, Warning,
};

pub use outliers::{Outlier, outliers};
pub(crate) use rows::shared_rows;
pub(crate) use splits::{candidates as split_candidates, other_scores};
pub use suspects::Suspect;

/// The checks of single columns and of pairs see a sample of this size.
const MAX_ROWS: usize = 10_000;

/// The findings of an audit of a dataset.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// The number of rows that were examined.
    pub rows: usize,
    /// The name of the target column.
    pub target: String,
    /// The task: classification or regression.
    pub task: Task,
    /// How each column other than the target is used.
    pub columns: Vec<ColumnUse>,
    /// The estimated Bayes error, or `None` for regression.
    pub bayes_error: Option<BayesError>,
    /// The estimated noise floor, or `None` for classification.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noise_floor: Option<NoiseFloor>,
    /// The findings, each with advice.
    pub warnings: Vec<Warning>,
    /// Rows whose labels may be wrong, the most doubtful first.
    pub suspects: Vec<Suspect>,
    /// Rows whose features are far from their neighbours', the most anomalous first.
    pub outliers: Vec<Outlier>,
}

/// Looks for leaks, duplicates, doubtful labels, outliers, imbalance, and useless or dependent
/// columns.
pub fn audit(data: &Dataset, settings: &Settings, progress: &dyn Progress) -> Result<Audit> {
    data.require_one_label()?;
    data.require_two_classes()?;
    // The findings are about the data, whatever a model may be held to.
    let (cancel_only, settings) = (CancelOnly(&progress), &mut settings.clone());
    settings.monotone.clear();
    let (prepared, twins) =
        data.prepare_for_folds(Params::AUTO.tokens(), settings, &cancel_only)?;
    let Prepared { examples, encoder, objective } = &prepared;
    let context = FitContext::under(settings, objective, &cancel_only);
    let names = Names::new(encoder, &examples.layout, data.classes());
    let sample = examples.sample(MAX_ROWS, settings.seed);
    let mut warnings = data.warnings().to_vec();
    warnings.extend(leak::find(&sample, &names, encoder));
    warnings.extend(rows::duplicates((data, examples), &twins, 0.0));
    warnings.extend(rows::class_sizes(data, examples, settings.folds, true));
    let briefly = context.with_time_fraction(0.1);
    warnings.extend(columns::irrelevant(&sample, &names, encoder, briefly)?);
    warnings.extend(columns::dependent(&sample, &names, encoder));
    warnings.extend(columns::low_contrast(&sample, context)?);
    let outliers = outliers::strangest(data, &prepared, settings.seed, &cancel_only)?;
    let (mut bayes_error, mut noise_floor, mut suspects) = (None, None, Vec::new());
    let held_out = required_folds(examples, settings).and_then(|folds| {
        progress.begin("auto", folds.len());
        out_of_fold(Params::AUTO, examples, &folds, context.with_time_fraction(0.9), &progress)
    });
    let candidates = split_candidates(data, examples);
    if held_out.is_ok() && !candidates.is_empty() && !context.is_past_deadline() {
        // Neighbours are quick, and gain most from rows that belong together.
        let spec =
            Params::Knn(KnnSpec { relevance: Relevance::Learn, ..KnnSpec::default() }).into();
        let usual = score(data, &spec, settings, progress)?;
        warnings.extend(other_scores(data, &candidates, (&spec, &usual), settings, progress)?);
    }
    if data.task() == Task::Regression {
        // The other findings need no folds.
        if !matches!(held_out, Err(nabe_core::Error::TooFewToFold(_))) {
            noise_floor = Some(NoiseFloor::measure(examples, [&held_out?], context)?);
        }
    } else {
        let held_out = held_out?;
        bayes_error =
            Some(NearestError::measure(examples, context)?.with_best([&held_out], objective));
        suspects =
            suspects::find(data, &held_out, &objective.priors(&examples.totals()), &mut warnings);
    }
    let (rows, task) = (data.rows(), data.task());
    let (target, columns) = (data.target().to_owned(), data.columns().to_vec());
    Ok(Audit {
        rows,
        target,
        task,
        columns,
        bayes_error,
        noise_floor,
        warnings,
        suspects,
        outliers,
    })
}

/// The cheap checks for problems that would make a comparison's scores misleading.
pub(crate) fn score_warnings(
    data: &Dataset,
    prepared: &Prepared,
    twins: &Twins,
    settings: &Settings,
) -> Vec<Warning> {
    let Prepared { examples, encoder, objective } = prepared;
    let names = Names::new(encoder, &examples.layout, data.classes());
    let mut warnings = leak::find(&examples.sample(MAX_ROWS, settings.seed), &names, encoder);
    warnings.extend(rows::duplicates((data, examples), twins, 0.01));
    let hides_rare = objective.metric == Metric::Accuracy && objective.costs.is_none();
    warnings.extend(rows::class_sizes(data, examples, settings.folds, hides_rare));
    if objective.costs.is_some() && objective.metric == Metric::Accuracy {
        let advice = Advice::new("decisions follow the costs, but models are ranked by accuracy; ")
            .option(OptionName::Metric, Metric::Cost)
            .text(" ranks by them");
        warnings.push(Warning::advising(None, Code::Cost, advice));
    }
    warnings
}

/// The indices of the dense columns that vary and are not part of a vector column.
fn scalar_columns(encoder: &nabe_core::features::Encoder) -> Vec<usize> {
    use nabe_core::features::FieldType;
    let numbers = encoder.fields.iter().flat_map(|field| {
        vec![!field.is_constant() && !matches!(field.shape, FieldType::Vector(_)); field.numbers()]
    });
    let categories = encoder.categories().map(|(field, _)| !field.is_constant());
    numbers.chain(categories).enumerate().filter(|column| column.1).map(|column| column.0).collect()
}

/// A dense column's cell as a number: for a category, its code.
fn cell(examples: &nabe_models::data::Examples, row: usize, column: usize) -> f64 {
    match column.checked_sub(examples.layout.numbers()) {
        None => examples.points.numbers.get(row, column),
        Some(category) => examples.points.codes_of(row)[category].into(),
    }
}
