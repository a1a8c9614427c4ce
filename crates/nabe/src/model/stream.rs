//! Training from batches, in memory that does not grow with the rows.

use nabe_core::monitor::CancelOnly;
use nabe_core::table::Table;
use nabe_models::data::Objective;
use nabe_models::families::bayes::{BayesSpec, CrossValidation, tune_bayes};
use nabe_models::families::{Fitted, Params};
use nabe_models::family::FitContext;

use super::{Change, Model};
use crate::model::ModelState;
use crate::{Code, Dataset, Error, Progress, Result, Roles, Settings, Spec, Task, Warning};

/// Fits a model whose spec [`streams`](Spec::streams) one batch at a time, with the result of
/// fitting at once. Identifiers and the task are guessed from the first batch.
pub struct Trainer {
    spec: Spec,
    roles: Roles,
    settings: Settings,
    /// The model so far. If settings are still to be tuned, its rows are the sample that tuning
    /// would draw.
    state: Option<ModelState>,
    warnings: Vec<Warning>,
    rows_read: usize,
    unlabelled: usize,
}

impl Trainer {
    /// Creates a trainer. Fails if the spec needs all the rows at once.
    pub fn new(spec: &Spec, roles: &Roles, settings: &Settings) -> Result<Self> {
        if !spec.streams() {
            let reason = "it needs all the rows at once";
            return Err(Error::unsupported(spec, "learn in batches", reason));
        }
        spec.params.check_constraints(settings)?;
        let (spec, roles, settings) = (spec.clone(), roles.clone(), settings.clone());
        let (state, warnings) = (None, Vec::new());
        Ok(Self { spec, roles, settings, state, warnings, rows_read: 0, unlabelled: 0 })
    }

    /// Learns one more batch. Row numbers in an error count within this batch.
    pub fn add(&mut self, table: Table, progress: &dyn Progress) -> Result<()> {
        let (rows, cancel_only) = (table.rows(), CancelOnly(&progress));
        let target =
            self.roles.target.as_deref().or(self.state.as_ref().map(|state| &*state.target.name));
        let target = target.map_or(table.columns().last(), |name| table.column(name).ok());
        self.unlabelled += target.map_or(0, |column| column.cells.missing());
        match &mut self.state {
            Some(state) => {
                state.update(table, Change::Add, None, &mut self.warnings, &cancel_only)?
            }
            None => self.start(table, progress)?,
        }
        self.rows_read += rows;
        let Some(state) = &mut self.state else { return Ok(()) };
        let seed = self.settings.seed;
        state.rows = state.rows.take().map(|rows| rows.sample(CrossValidation::MAX_ROWS, seed));
        if self.roles.task.is_none()
            && state.target.task == Task::Classification
            && state.target.looks_continuous()
        {
            return Err(Error::TaskChanged(state.target.name.clone()));
        }
        Ok(())
    }

    /// Returns warnings about what has been guessed or left out so far. [`finish`](Self::finish)
    /// gives the final list.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    fn open_spec(&self) -> Option<BayesSpec> {
        let Params::Bayes(spec) = self.spec.params else { return None };
        (spec.shrinkage.is_none() || spec.diagonal.is_none()).then_some(spec)
    }

    fn start(&mut self, table: Table, progress: &dyn Progress) -> Result<()> {
        let data = match Dataset::new(table, &self.roles) {
            Err(Error::NoRows) => return Ok(()),
            data => data?,
        };
        self.warnings.extend_from_slice(data.warnings());
        let stated = self.open_spec().map(|spec| {
            Params::Bayes(BayesSpec { shrinkage: Some(1.0), diagonal: Some(1.0), ..spec }).into()
        });
        // The classes that settings name may not be in the first batch.
        let plain = Settings::default().with_seed(self.settings.seed);
        let mut state =
            Model::fit(&data, stated.as_ref().unwrap_or(&self.spec), &plain, progress)?.state;
        state.rows_read += self.rows_read;
        if stated.is_some() {
            let mut sample = data.prepare(self.spec.params.tokens(), &plain)?.examples;
            sample.origins = sample.origins.iter().map(|origin| origin + self.rows_read).collect();
            state.rows = Some(sample);
        }
        self.state = Some(state);
        Ok(())
    }

    /// Returns the model, and warnings about what was guessed or left out.
    pub fn finish(mut self, progress: &dyn Progress) -> Result<(Model, Vec<Warning>)> {
        let (mut state, cancel_only) =
            (self.state.take().ok_or(Error::NoRows)?, CancelOnly(&progress));
        (state.spec, state.settings) = (self.spec.clone(), self.settings.clone());
        let objective = Objective::new(&self.settings, &state.target, &state.totals)?;
        objective.require_costs(&self.settings, &state.target)?;
        if let (Some(spec), Some(sample)) = (self.open_spec(), state.rows.take()) {
            let context = FitContext::under(&self.settings, &objective, &cancel_only);
            if let Fitted::Bayes(stated, _) = &mut state.learned {
                *stated = tune_bayes(spec, &sample, context)?;
            }
        }
        let still_constant = |name: &String| {
            state.encoder.fields.iter().any(|field| field.name == *name && field.is_constant())
        };
        let mut warnings = Vec::from_iter(Warning::unlabelled(&state.target.name, self.unlabelled));
        for warning in self.warnings {
            let stale = warning.code == Code::Unlabelled
                || warning.code == Code::ManyClasses
                    && !state.target.looks_like_names(self.rows_read)
                || warning.code == Code::Constant
                    && !warning.column.as_ref().is_some_and(still_constant);
            if !stale && !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        Ok((Model::build(state, &cancel_only)?, warnings))
    }
}
