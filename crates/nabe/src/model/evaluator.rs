//! Scoring a fitted model on labelled rows.

use nabe_core::features::refuse_infinite;
use nabe_core::table::Table;
use nabe_models::data::{Labelled, Objective, Target};
use nabe_models::scoring::EvaluationAccumulator;

use super::{Model, Predictions};
use crate::{Code, Coverage, Error, Evaluation, Progress, Result, Roles, Settings, Warning};

/// Scores a model on labelled rows, one batch at a time.
pub struct Evaluator<'a> {
    model: &'a Model,
    roles: Roles,
    target: Target,
    objective: Objective,
    accumulator: EvaluationAccumulator,
    warnings: Vec<Warning>,
    unlabelled: usize,
    coverage: Option<f64>,
    /// The weighted sums of rows, of those that were held, and of widths.
    covered: [f64; 3],
}

impl<'a> Evaluator<'a> {
    /// The target and weight columns of `roles`, and the positive class and costs of `settings`,
    /// replace the model's own where they are given. They change the scores, not the decisions.
    pub fn new(model: &'a Model, roles: &Roles, settings: &Settings) -> Result<Self> {
        model.require_target("be scored")?;
        let (target, trained, mut scoring) =
            (&model.state.target, &model.objective, model.settings().clone());
        scoring.positive = settings
            .positive
            .clone()
            .or(trained.positive.map(|class| target.classes[class].clone()));
        if !settings.costs.is_empty() {
            scoring.costs.clone_from(&settings.costs);
        }
        let objective = Objective::new(&scoring, target, &[0.0; 2])?;
        let weight = roles.weight.clone().or(model.roles().weight.clone());
        let mut roles = Roles::with_target(roles.target.as_deref().unwrap_or(model.target()));
        roles.weight = weight;
        Ok(Self {
            model,
            roles,
            target: target.for_testing(),
            accumulator: EvaluationAccumulator::new(&objective),
            objective,
            warnings: Vec::new(),
            unlabelled: 0,
            coverage: None,
            covered: [0.0; 3],
        })
    }

    /// Also scores the intervals or sets of [`Model::predict_covering`].
    #[must_use]
    pub fn with_coverage(self, coverage: impl Into<Option<f64>>) -> Self {
        Self { coverage: coverage.into(), ..self }
    }

    /// Row numbers in an error count within this batch. Progress advances by rows.
    pub fn add(&mut self, table: Table, progress: &dyn Progress) -> Result<()> {
        let features = self.model.features();
        let mut columns = features.iter().filter_map(|feature| table.column(&feature.name).ok());
        columns.try_for_each(refuse_infinite)?;
        self.unlabelled +=
            table.column(self.roles.target.as_deref().unwrap_or_default())?.cells.missing();
        let mut warnings = Vec::new();
        let rows = Labelled::read(table, &self.roles, &mut self.target, &mut warnings)?;
        let predicted = match self.coverage {
            Some(coverage) => self.model.predict_covering(&rows.table, coverage, progress)?,
            None => self.model.predict(&rows.table, progress)?,
        };
        let outputs = predicted.outputs.chunks_exact(self.objective.classes.max(1));
        for (row, output) in outputs.enumerate() {
            let weight = rows.weights.as_ref().map_or(1.0, |weights| weights[row]);
            let (is_held, width) = covers(&predicted, row, output.len(), rows.targets[row]);
            for (sum, value) in self.covered.iter_mut().zip([1.0, f64::from(is_held), width]) {
                *sum += weight * value;
            }
            let decision = predicted.classes.get(row).copied().unwrap_or(0);
            self.accumulator.add(&self.objective, output, decision, rows.targets[row], weight);
        }
        for warning in warnings.into_iter().chain(predicted.warnings) {
            let is_alike = |it: &Warning| (it.code, &it.column) == (warning.code, &warning.column);
            if warning.code != Code::Unlabelled && !self.warnings.iter().any(is_alike) {
                self.warnings.push(warning);
            }
        }
        Ok(())
    }

    /// The scores, and notes on the rows.
    pub fn finish(mut self) -> Result<(Evaluation, Vec<Warning>)> {
        if self.accumulator.rows == 0 {
            return Err(Error::NoRows);
        }
        self.warnings.extend(Warning::unlabelled(&self.target.name, self.unlabelled));
        self.warnings.extend(self.target.note_new_classes(self.objective.classes));
        let mut scores = self.accumulator.finish(&self.objective, &self.target.classes);
        scores.coverage = self.coverage.map(|stated| Coverage::new(stated, self.covered));
        Ok((scores, self.warnings))
    }
}

/// Whether a row's interval or set holds its answer, and its width.
fn covers(predicted: &Predictions, row: usize, classes: usize, answer: f64) -> (bool, f64) {
    if let Some(&[lower, upper]) = predicted.intervals.get(row) {
        return ((lower..=upper).contains(&answer), upper - lower);
    }
    let set = predicted.sets.get(row * classes..(row + 1) * classes).unwrap_or_default();
    (set.get(answer as usize) == Some(&true), set.iter().map(|&it| f64::from(it)).sum())
}
