//! The lowest error that any classifier can reach on these columns, as a range.

use serde::Serialize;

use super::held_out::required_folds;
use super::{out_of_fold, sampled_folds};
use crate::data::{Examples, Prepared};
use crate::job::Job;
use crate::neighbors::{LeftOut, with_distance};
use crate::progress::Muted;
use crate::spec::{Distance, Family, KnnSpec, Relevance, Scale, Weights};
use crate::{Dataset, Error, Progress, Result, Settings, Task};

/// Enough rows left out to know an error within about half a point, or within one where the table
/// is large and each costs more.
fn queries(examples: &Examples) -> usize {
    if examples.is_small() { 8000 } else { 2500 }
}

/// Where the Bayes error lies. The lower end holds only as the rows grow without limit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BayesError {
    /// Cover and Hart's bound from the error of the nearest neighbour.
    pub lower: f64,
    /// The best honest error that was seen.
    pub upper: f64,
    /// The error of the nearest neighbour under the best distance found.
    pub nearest_neighbor_error: f64,
    /// Whether that error is still falling with more rows, so that the true floor may be lower.
    pub still_falling: bool,
    /// What the range means.
    pub message: String,
}

pub(crate) struct NearestError {
    error: f64,
    still_falling: bool,
    classes: f64,
}

impl NearestError {
    pub fn measure(examples: &Examples, job: Job) -> Result<Self> {
        let plain = with_distance(KnnSpec::default(), &examples.layout);
        let learned = KnnSpec { relevance: Relevance::Learn, ..plain };
        let ranked =
            KnnSpec { scale: Scale::Quantile, distance: Some(Distance::Manhattan), ..learned };
        let layout = &examples.layout;
        let learns = layout.dense_columns() > 1;
        let ranks = learns && layout.numbers() > 0 && !layout.has_sparse && examples.is_small();
        let quarter = examples.sample(examples.rows().div_ceil(4), job.seed.wrapping_add(1));
        // On a large table the distance is chosen on the quarter, and only the best sees it all.
        let on_quarter = examples.rows() > 2 * queries(examples);
        let (trial, other) = if on_quarter { (&quarter, examples) } else { (examples, &quarter) };
        let mut best = (plain, error_of(&plain, trial, job)?);
        for (spec, suits) in [(learned, learns), (ranked, ranks)] {
            if suits && !job.is_late() {
                let error = error_of(&spec, trial, job)?;
                best = if error < best.1 { (spec, error) } else { best };
            }
        }
        let second = error_of(&best.0, other, job)?;
        let (error, earlier) = if on_quarter { (second, best.1) } else { (best.1, second) };
        let variance =
            |error: f64, rows: usize| error * (1.0 - error) / rows.min(queries(examples)) as f64;
        let noise = (variance(error, examples.rows()) + variance(earlier, quarter.rows())).sqrt();
        let classes = examples.totals().iter().filter(|&&total| total > 0.0).count() as f64;
        Ok(Self { error, still_falling: earlier - error > 2.0 * noise, classes })
    }

    pub fn with_best(&self, upper: f64) -> BayesError {
        let most = (self.classes - 1.0) / self.classes;
        let lower = (most * (1.0 - (1.0 - self.error.min(most) / most).sqrt())).min(upper);
        let room = 100.0 * (upper - lower);
        let meaning = match room {
            _ if upper < 0.01 => "These columns all but settle the class.".to_owned(),
            _ if lower > 0.8 * upper => {
                "A better model has little room here: only better columns will help much."
                    .to_owned()
            }
            _ => format!(
                "A better model could gain up to {room:.1} points; past that, only better columns help."
            ),
        };
        let caveat = " The nearest neighbour's error is still falling with more rows, so more data may lower both ends.";
        let message = format!("{meaning}{}", if self.still_falling { caveat } else { "" });
        BayesError {
            lower,
            upper,
            nearest_neighbor_error: self.error,
            still_falling: self.still_falling,
            message,
        }
    }
}

/// Tied neighbours count by their shares, as if one were drawn. NaN if no row can be left out.
fn error_of(spec: &KnnSpec, examples: &Examples, job: Job) -> Result<f64> {
    let (left_out, _) = LeftOut::by_folds(
        spec,
        examples,
        &sampled_folds(examples, queries(examples), 2, job.seed),
        1,
        job,
    )?;
    let outputs = left_out.outputs(1, Weights::Uniform);
    let tested = left_out.rows.iter().zip(outputs.chunks_exact(examples.layout.classes));
    let wrong: f64 = tested
        .map(|(&row, output)| examples.weight(row) * (1.0 - output[examples.class(row)]).max(0.0))
        .sum();
    Ok(wrong / left_out.rows.iter().map(|&row| examples.weight(row)).sum::<f64>())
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
    let (Prepared { examples, goal, .. }, muted) =
        (data.prepare(Family::Auto.tokens(), settings)?, Muted(progress));
    let (folds, job) = (
        required_folds(&examples, settings)?,
        Job::new(&goal, settings.seed, &muted).within(settings.time_limit),
    );
    progress.begin("auto", folds.len());
    let best =
        out_of_fold(Family::Auto, &examples, &folds, job.hurried(0.9), progress)?.error(&goal);
    Ok(NearestError::measure(&examples, job)?.with_best(best))
}
