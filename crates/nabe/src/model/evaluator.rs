//! Scoring a fitted model on labelled rows.

use super::Model;
use crate::data::{Labelled, Objective, Target};
use crate::eval::EvaluationAccumulator;
use crate::features::refuse_infinite;
use crate::table::Table;
use crate::{Error, Evaluation, Progress, Result, Roles, Settings, Warning};

/// Scores a model on labelled rows, one batch at a time.
pub struct Evaluator<'a> {
    model: &'a Model,
    roles: Roles,
    target: Target,
    objective: Objective,
    accumulator: EvaluationAccumulator,
    warnings: Vec<Warning>,
    unlabelled: usize,
}

impl<'a> Evaluator<'a> {
    /// The target and weight columns of `roles`, and the positive class and costs of `settings`,
    /// replace the model's own where they are given. They change the scores, not the decisions.
    pub fn new(model: &'a Model, roles: &Roles, settings: &Settings) -> Result<Self> {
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
        let roles = Roles {
            target: Some(roles.target.as_deref().unwrap_or(model.target()).to_owned()),
            weight: roles.weight.clone().or(model.roles().weight.clone()),
            ..Roles::default()
        };
        Ok(Self {
            model,
            roles,
            target: target.for_testing(),
            accumulator: EvaluationAccumulator::new(&objective),
            objective,
            warnings: Vec::new(),
            unlabelled: 0,
        })
    }

    /// Row numbers in an error count within this batch. Progress advances by rows.
    pub fn add(&mut self, table: Table, progress: &dyn Progress) -> Result<()> {
        let features = self.model.features();
        features
            .iter()
            .filter_map(|feature| table.column(&feature.name).ok())
            .try_for_each(refuse_infinite)?;
        self.unlabelled +=
            table.column(self.roles.target.as_deref().unwrap_or_default())?.cells.missing();
        let mut warnings = Vec::new();
        let rows = Labelled::read(table, &self.roles, &mut self.target, &mut warnings)?;
        let predicted = self.model.predict(&rows.table, progress)?;
        for (row, output) in
            predicted.outputs.chunks_exact(self.objective.classes.max(1)).enumerate()
        {
            let weight = rows.weights.as_ref().map_or(1.0, |weights| weights[row]);
            self.accumulator.add(
                &self.objective,
                output,
                predicted.classes.get(row).copied().unwrap_or(0),
                rows.answers[row],
                weight,
            );
        }
        for warning in warnings
            .into_iter()
            .chain(predicted.warnings)
            .filter(|warning| warning.code != "unlabelled")
        {
            if !self
                .warnings
                .iter()
                .any(|known| (known.code, &known.column) == (warning.code, &warning.column))
            {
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
        Ok((self.accumulator.finish(&self.objective, &self.target.classes), self.warnings))
    }
}
