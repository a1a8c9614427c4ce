//! Scoring a fitted model on labelled rows.

use indexmap::IndexMap;
use nabe_core::features::{as_labels, refuse_infinite};
use nabe_core::table::{Column, Table};
use nabe_models::data::{Labelled, Objective, Target};
use nabe_models::inspection::Names;
use nabe_models::scoring::EvaluationAccumulator;

use super::{Model, Predictions, Threshold};
use crate::{Code, Coverage, Error, Evaluation, Progress, Result, Roles, Settings, Warning};

/// Scores a model on labelled rows, one batch at a time.
pub struct Evaluator<'a> {
    model: &'a Model,
    roles: Roles,
    target: Target,
    objective: Objective,
    all: Sums,
    groups: IndexMap<String, Sums>,
    warnings: Vec<Warning>,
    unlabelled: usize,
    coverage: Option<f64>,
    threshold: Option<Threshold<'a>>,
}

/// A column with more values than this holds row names or measurements, not subgroups.
const MAX_GROUPS: usize = 1000;

struct Sums {
    scores: EvaluationAccumulator,
    /// The weighted sums of rows, of covered rows, and of widths.
    covered: [f64; 3],
}

impl Sums {
    fn new(objective: &Objective) -> Self {
        Self { scores: EvaluationAccumulator::new(objective), covered: [0.0; 3] }
    }
}

impl<'a> Evaluator<'a> {
    /// Creates an evaluator. The target and weight columns of `roles`, and the positive class and
    /// costs of `settings`, replace the model's own where they are given. They change the scores,
    /// not the decisions.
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
            all: Sums::new(&objective),
            groups: IndexMap::new(),
            objective,
            warnings: Vec::new(),
            unlabelled: 0,
            coverage: None,
            threshold: None,
        })
    }

    /// Makes the evaluator also score the intervals or sets of [`Model::predict_covering`].
    #[must_use]
    pub fn with_coverage(self, coverage: impl Into<Option<f64>>) -> Self {
        Self { coverage: coverage.into(), ..self }
    }

    /// Scores the decisions of this threshold in place of the model's own.
    #[must_use]
    pub fn with_threshold(self, threshold: impl Into<Option<Threshold<'a>>>) -> Self {
        Self { threshold: threshold.into(), ..self }
    }

    /// Scores one batch. Row numbers in an error count within this batch. Progress advances by
    /// rows.
    pub fn add(&mut self, table: Table, progress: &dyn Progress) -> Result<()> {
        self.add_by(table, None, progress)
    }

    /// Scores one batch like [`add`](Self::add). Each value of the column `by`, which has a cell
    /// for each row, gets its own scores in [`Evaluation::groups`].
    pub fn add_by(
        &mut self,
        table: Table,
        by: Option<&Column>,
        progress: &dyn Progress,
    ) -> Result<()> {
        if let Some(by) = by.filter(|by| by.cells.rows() != table.rows()) {
            let fault =
                format!("there are {} rows, but {} subgroups", table.rows(), by.cells.rows());
            return Err(Error::Shape(fault));
        }
        let labels = by.map(as_labels).transpose()?;
        let features = self.model.features();
        let mut columns = features.iter().filter_map(|feature| table.column(&feature.name).ok());
        columns.try_for_each(refuse_infinite)?;
        self.unlabelled +=
            table.column(self.roles.target.as_deref().unwrap_or_default())?.cells.missing();
        let mut warnings = Vec::new();
        let rows = Labelled::read(table, &self.roles, &mut self.target, &mut warnings)?;
        let mut predicted = match self.coverage {
            Some(coverage) => self.model.predict_covering(&rows.table, coverage, progress)?,
            None => self.model.predict(&rows.table, progress)?,
        };
        self.threshold.inspect(|threshold| threshold.apply(&mut predicted));
        // Scores are of rates, and intervals are of counts.
        let exposures = self.target.exposures(&rows.table)?;
        let rates = predicted.outputs.iter_mut().zip(exposures.iter().flatten());
        rates.for_each(|(output, exposure)| *output /= exposure);
        let outputs = predicted.outputs.chunks_exact(self.objective.classes.max(1));
        for (row, output) in outputs.enumerate() {
            let weight = rows.weights.as_ref().map_or(1.0, |weights| weights[row]);
            let exposure = exposures.as_ref().map_or(1.0, |exposures| exposures[row]);
            let answer = rows.targets[row] * exposure;
            let (is_held, width) = covers(&predicted, row, output.len(), answer);
            let decision = predicted.classes.get(row).copied().unwrap_or(0);
            let name =
                labels.as_ref().map(|it| it.get(rows.origins[row]).filter(|it| !it.is_empty()));
            let name = name.map(|name| name.unwrap_or(Names::MISSING).to_owned());
            let group =
                name.map(|it| self.groups.entry(it).or_insert_with(|| Sums::new(&self.objective)));
            for sums in group.into_iter().chain([&mut self.all]) {
                let terms = [1.0, f64::from(is_held), width].map(|it| it / exposure);
                sums.covered.iter_mut().zip(terms).for_each(|(sum, it)| *sum += weight * it);
                sums.scores.add(&self.objective, output, decision, rows.targets[row], weight);
            }
            if let Some(by) = by.filter(|_| self.groups.len() > MAX_GROUPS) {
                return Err(Error::Setting(format!(
                    "column {:?} has over {MAX_GROUPS} values, too many for subgroups; cut it into bands",
                    by.name
                )));
            }
        }
        for warning in warnings.into_iter().chain(predicted.warnings) {
            let is_alike = |it: &Warning| (it.code, &it.column) == (warning.code, &warning.column);
            if warning.code != Code::Unlabelled && !self.warnings.iter().any(is_alike) {
                self.warnings.push(warning);
            }
        }
        Ok(())
    }

    /// Returns the scores, and warnings about the rows.
    pub fn finish(mut self) -> Result<(Evaluation, Vec<Warning>)> {
        if self.all.scores.rows == 0 {
            return Err(Error::NoRows);
        }
        self.warnings.extend(Warning::unlabelled(&self.target.name, self.unlabelled));
        self.warnings.extend(self.target.note_new_classes(self.objective.classes));
        let finish = |sums: Sums| {
            let mut scores = sums.scores.finish(&self.objective, &self.target.classes);
            scores.coverage = self.coverage.map(|stated| Coverage::new(stated, sums.covered));
            scores
        };
        let number = |name: &str| name.parse::<f64>().unwrap_or(f64::INFINITY);
        self.groups.sort_by(|a, _, b, _| number(a).total_cmp(&number(b)).then(a.cmp(b)));
        let mut scores = finish(self.all);
        scores.groups = self.groups.into_iter().map(|(name, sums)| (name, finish(sums))).collect();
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
