//! Every metric and the confusion matrix of one set of predictions.

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use strum::VariantArray;

use super::{Goal, Metric, Scorecard};
use crate::data::{Labelled, Target};
use crate::features::refuse_infinite;
use crate::inspection::{Count, count};
use crate::table::Table;
use crate::{Error, Model, Progress, Result, Roles, Settings, Task, Warning};

/// How predictions compare with the truth.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The labelled rows.
    pub rows: usize,
    /// Those of the task that these rows define.
    pub metrics: IndexMap<Metric, f64>,
    /// The model's classes, and then any that only these rows have.
    pub classes: Vec<String>,
    /// The class that `f1` and `auc` are about, unless they are means over all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positive: Option<String>,
    /// Rows are true classes and columns predicted ones.
    #[serde(serialize_with = "counts")]
    pub confusion: Vec<Vec<f64>>,
    /// One for each class.
    pub per_class: Vec<ClassScores>,
}

/// One class's scores. One that no row defines is NaN, and `null` in JSON.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ClassScores {
    /// Its label.
    pub class: String,
    /// The rows that have it, counted by their weights.
    #[serde(serialize_with = "count")]
    pub rows: f64,
    /// The share of its predictions that are right.
    pub precision: f64,
    /// The share of its rows that are found.
    pub recall: f64,
    /// The harmonic mean of the two.
    pub f1: f64,
}

fn counts<S: Serializer>(
    matrix: &[Vec<f64>],
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer
        .collect_seq(matrix.iter().map(|row| row.iter().copied().map(Count).collect::<Vec<_>>()))
}

/// Running sums for an [`Evaluation`].
pub(super) struct Ledger {
    card: Scorecard,
    confusion: Vec<Vec<f64>>,
    rows: usize,
}

impl Ledger {
    pub fn new(goal: &Goal) -> Self {
        Self { card: Scorecard::new(goal, true), confusion: Vec::new(), rows: 0 }
    }

    pub fn add(&mut self, goal: &Goal, output: &[f64], decided: usize, answer: f64, weight: f64) {
        self.card.add(goal, output, decided, answer, weight);
        self.rows += 1;
        if goal.classes > 0 {
            self.confusion.resize_with(self.card.actual.len(), || vec![0.0; goal.classes]);
            self.confusion[answer as usize][decided] += weight;
        }
    }

    pub fn close(mut self, goal: &Goal, classes: &[String]) -> Evaluation {
        let card = &self.card;
        let task = if goal.classes == 0 { Task::Regression } else { Task::Classification };
        let applies = |metric: &&Metric| {
            metric.task() == task && (**metric != Metric::Cost || goal.costs.is_some())
        };
        let metrics = Metric::VARIANTS
            .iter()
            .filter(applies)
            .map(|&metric| (metric, card.score(metric, goal.positive)));
        let classes = classes[..card.actual.len()].to_vec();
        let scores = |(at, class): (usize, &String)| ClassScores {
            class: class.clone(),
            rows: card.actual[at],
            precision: card.right[at] / card.predicted[at],
            recall: card.right[at] / card.actual[at],
            f1: card.f1(at),
        };
        self.confusion.iter_mut().for_each(|row| row.resize(classes.len(), 0.0));
        Evaluation {
            rows: self.rows,
            metrics: metrics.filter(|(_, score)| !score.is_nan()).collect(),
            positive: goal.positive.map(|class| classes[class].clone()),
            confusion: self.confusion,
            per_class: classes.iter().enumerate().map(scores).collect(),
            classes,
        }
    }
}

/// Scores a model on labelled rows, one batch at a time.
pub struct Evaluator<'a> {
    model: &'a Model,
    roles: Roles,
    target: Target,
    goal: Goal,
    ledger: Ledger,
    warnings: Vec<Warning>,
    unlabelled: usize,
}

impl<'a> Evaluator<'a> {
    /// The target and weight columns of `roles`, and the positive class and costs of `settings`,
    /// replace the model's own where they are given. They change the scores, not the decisions.
    pub fn new(model: &'a Model, roles: &Roles, settings: &Settings) -> Result<Self> {
        let ((target, own), mut measured) = (model.target_and_goal(), model.settings().clone());
        measured.positive =
            settings.positive.clone().or(own.positive.map(|class| target.classes[class].clone()));
        if !settings.costs.is_empty() {
            measured.costs.clone_from(&settings.costs);
        }
        let goal = Goal::new(&measured, target, &[0.0; 2])?;
        let roles = Roles {
            target: Some(roles.target.as_deref().unwrap_or(model.target()).to_owned()),
            weight: roles.weight.clone().or(model.roles().weight.clone()),
            ..Roles::default()
        };
        Ok(Self {
            model,
            roles,
            target: target.for_testing(),
            ledger: Ledger::new(&goal),
            goal,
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
        for (row, output) in predicted.outputs.chunks_exact(self.goal.classes.max(1)).enumerate() {
            let weight = rows.weights.as_ref().map_or(1.0, |weights| weights[row]);
            self.ledger.add(
                &self.goal,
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
        if self.ledger.rows == 0 {
            return Err(Error::NoRows);
        }
        self.warnings.extend(Warning::unlabelled(&self.target.name, self.unlabelled));
        self.warnings.extend(note_new_classes(&self.target, self.goal.classes));
        Ok((self.ledger.close(&self.goal, &self.target.classes), self.warnings))
    }
}

pub(super) fn note_new_classes(target: &Target, known: usize) -> Option<Warning> {
    let message = format!(
        "training never saw the class {:?}, so its rows count as mistakes",
        target.classes.get(known)?
    );
    Some(Warning::about(&target.name, "unseen", message))
}
