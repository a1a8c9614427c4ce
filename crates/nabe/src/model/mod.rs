//! A fitted model: the one thing that the command, Python and the pictures all call.

mod describe;
mod file;
mod neighbors;
mod sample;
pub mod shards;
mod stream;
mod update;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use describe::ClassStatistics;
pub use neighbors::Neighbors;
pub use stream::Trainer;
pub use update::Change;

use crate::data::{Examples, Prepared, Target};
use crate::error::intact;
use crate::estimator::{Estimator, Ground, Learned};
use crate::eval::Goal;
use crate::features::{Encoder, Field, Layout};
use crate::job::Job;
use crate::neighbors::Census;
use crate::progress::Muted;
use crate::table::{Matrix, Table};
use crate::{Dataset, Error, Feature, Progress, Result, Roles, Settings, Spec, Task, Warning};

/// A fitted classifier or regressor. It never changes, so threads can share it.
pub struct Model {
    saved: Saved,
    layout: Arc<Layout>,
    goal: Goal,
    boost: Option<Vec<f64>>,
    estimator: Estimator,
}

/// All that a model file holds. The rest of a model is built from it.
#[derive(Clone, Serialize, Deserialize)]
struct Saved {
    spec: Spec,
    roles: Roles,
    settings: Settings,
    target: Target,
    encoder: Encoder,
    /// The weight of each class, or of all rows.
    totals: Vec<f64>,
    /// The rows of every table that it has read, so that later ones are numbered on from there.
    rows_read: usize,
    learned: Learned,
    /// For neighbour models.
    rows: Option<Examples>,
    /// By origin; empty unless rows are kept and have names.
    names: Arc<Vec<String>>,
    /// For a model that is one shard of many.
    census: Option<Census>,
}

/// A model's answers for the rows of a table, in order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Predictions {
    /// Row by row: a probability for each of [`Model::classes`], or one amount.
    pub outputs: Vec<f64>,
    /// Each row's decision, as a position in [`Model::classes`]; empty for regression.
    pub classes: Vec<usize>,
    /// Notes on values that training never saw or spelt otherwise.
    pub warnings: Vec<Warning>,
}

impl Model {
    /// Tunes what the spec leaves open, and learns from every row.
    pub fn fit(
        data: &Dataset,
        spec: &Spec,
        settings: &Settings,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let Prepared { mut encoder, mut examples, goal } =
            data.prepare(spec.family.tokens(), settings)?;
        let muted = Muted(progress);
        let job = Job::new(&goal, settings.seed, &muted).within(settings.time_limit);
        let mut learned = Learned::new(spec.family, &examples, job)?;
        if data.has_text() && learned.tokens() != spec.family.tokens() {
            // Tuning tried sorts of term that the result has no use for.
            Prepared { encoder, examples, .. } = data.prepare(learned.tokens(), settings)?;
            learned = learned.of_rows(&examples, job)?;
        }
        let keeps_rows = learned.keeps_rows();
        let saved = Saved {
            spec: spec.clone(),
            roles: data.roles.clone(),
            settings: settings.clone(),
            target: data.target.clone(),
            encoder,
            totals: examples.totals(),
            rows_read: data.labelled.rows_read,
            learned,
            names: if keeps_rows { data.labelled.names.clone() } else { Arc::default() },
            rows: keeps_rows.then_some(examples),
            census: None,
        };
        Self::build(saved, &muted)
    }

    fn build(mut saved: Saved, progress: &dyn Progress) -> Result<Self> {
        let layout = saved.layout()?;
        let totals = &saved.totals;
        intact(
            totals.len() == layout.outputs()
                && totals.iter().all(|total| *total >= 0.0 && total.is_finite()),
            "classes",
        )?;
        intact(saved.census.as_ref().is_none_or(|census| census.fits(&layout)), "shards")?;
        if let Some(rows) = &mut saved.rows {
            rows.layout = layout.clone();
            rows.validate()?;
        }
        let goal = Goal::new(&saved.settings, &saved.target, totals)?;
        let boost = goal.boost(totals);
        let estimator = saved.learned.build(saved.ground(&layout, boost.as_deref()), progress)?;
        // Rows that are taken as given may be the first of many, so k is checked when predicting.
        if let (Estimator::Knn(knn), false) = (&estimator, saved.roles.as_given) {
            knn.check_k()?;
        }
        Ok(Self { saved, layout, goal, boost, estimator })
    }

    /// The spec as it was asked for.
    pub fn spec(&self) -> &Spec {
        &self.saved.spec
    }

    /// The spec with everything that was tuned stated.
    pub fn tuned_spec(&self) -> Spec {
        self.saved.learned.family.into()
    }

    /// The jobs that columns had in training, with the target and any row names filled in.
    pub fn roles(&self) -> &Roles {
        &self.saved.roles
    }

    /// The settings that it was fitted with.
    pub fn settings(&self) -> &Settings {
        &self.saved.settings
    }

    /// The target column's name.
    pub fn target(&self) -> &str {
        &self.saved.target.name
    }

    /// What is predicted.
    pub fn task(&self) -> Task {
        self.saved.target.task
    }

    /// The classes, in the order of the probabilities; none for regression.
    pub fn classes(&self) -> &[String] {
        &self.saved.target.classes
    }

    /// The columns that a prediction needs.
    pub fn features(&self) -> Vec<Feature> {
        self.saved.encoder.features()
    }

    /// The columns that an update reads: also those that have been constant so far, which it
    /// can do without.
    pub fn training_features(&self) -> Vec<Feature> {
        self.saved.encoder.fields.iter().map(Field::feature).collect()
    }

    /// Columns are matched by name, and others are ignored. Progress advances by rows.
    pub fn predict(&self, table: &Table, progress: &dyn Progress) -> Result<Predictions> {
        self.layout.require_outputs(self.estimator.members().len() * table.rows())?;
        let mut warnings = Vec::new();
        let outputs =
            self.estimator.predict(&self.saved.encoder.encode(table, &mut warnings)?, progress)?;
        Ok(self.decide(outputs, warnings))
    }

    /// Just [`Predictions::outputs`].
    pub fn outputs(&self, table: &Table, progress: &dyn Progress) -> Result<Vec<f64>> {
        self.layout.require_outputs(self.estimator.members().len() * table.rows())?;
        self.estimator.predict(&self.saved.encoder.encode(table, &mut Vec::new())?, progress)
    }

    /// For a Bayes classifier, ln P(class) + ln p(row | class) for each class of each row.
    pub fn log_joint(&self, table: &Table, progress: &dyn Progress) -> Result<Vec<f64>> {
        let Estimator::Bayes(bayes) = &self.estimator else {
            return Err(Error::unsupported(
                self.spec(),
                "give densities",
                "only the Bayes classifiers have them",
            ));
        };
        self.layout.require_outputs(table.rows())?;
        bayes.log_joint(&self.saved.encoder.encode(table, &mut Vec::new())?, progress)
    }

    /// The number columns as it reads them, in the order of [`ClassStatistics::means`].
    pub fn numbers(&self, table: &Table) -> Result<Matrix> {
        Ok(self.saved.encoder.encode(table, &mut Vec::new())?.numbers)
    }

    fn decide(&self, outputs: Vec<f64>, warnings: Vec<Warning>) -> Predictions {
        let rule = self.saved.learned.rule(&self.goal);
        let classes = match self.layout.classes {
            0 => Vec::new(),
            classes => outputs.chunks_exact(classes).map(|output| rule.decide(output)).collect(),
        };
        Predictions { outputs, classes, warnings }
    }

    pub(crate) fn target_and_goal(&self) -> (&Target, &Goal) {
        (&self.saved.target, &self.goal)
    }
}

impl Saved {
    fn layout(&self) -> Result<Arc<Layout>> {
        Ok(Layout::new(&self.encoder, self.target.classes.len(), &self.settings.column_weights)?
            .into())
    }

    fn ground<'a>(&'a self, layout: &'a Layout, boost: Option<&'a [f64]>) -> Ground<'a> {
        Ground {
            layout,
            rows: self.rows.as_ref(),
            census: self.census.as_ref(),
            totals: &self.totals,
            boost,
            seed: self.settings.seed,
        }
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Model({})", self.tuned_spec())
    }
}
