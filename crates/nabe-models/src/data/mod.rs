//! A table made ready for learning: a target, features, and the reason for each guess.

mod codes;
mod examples;
mod exposure;
mod fold;
mod label_sets;
mod labelled;
mod monotone;
mod objective;
mod selection;
mod settings;
pub mod stored;
mod target;
mod twins;
pub mod wild;

use std::collections::HashSet;

use nabe_core::advice::{Advice, OptionName};
use nabe_core::features::{
    Encoder, Feature, Field, FieldType, TokenizerOptions, as_labels, as_numbers, refuse_infinite,
};
use nabe_core::monitor::Monitor;
use nabe_core::table::{Cells, Column, Table};
use nabe_core::{Code, Error, Result, Warning};
use serde::{Deserialize, Serialize};

pub use codes::has_code_name;
pub use examples::Examples;
pub use fold::Fold;
pub use label_sets::LabelSets;
pub use labelled::Labelled;
pub use monotone::Direction;
pub use objective::{DecisionRule, Metric, Objective};
pub use selection::ColumnUse;
pub use settings::Settings;
pub use target::{Target, Task};
pub use twins::{Partition, Redundancy, Twins};

/// The role of each column. Start from `Roles::default()`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Roles {
    /// The column to predict. The default is the last one that has no other role.
    pub target: Option<String>,
    /// Whether `target` was guessed. A guessed target is rejected if it looks like names or free
    /// text.
    #[serde(skip)]
    pub target_is_guess: bool,
    /// The task. The default is regression for numbers with fractions or over 20 values.
    pub task: Option<Task>,
    /// Whether there is no target, so that the rows are only to be searched.
    pub unlabelled: bool,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// The column of row names. The default is the first identifier that is left out.
    pub id: Option<String>,
    /// Whether `id` was guessed. A model does not keep the names in a guessed column.
    #[serde(skip)]
    pub id_is_guess: bool,
    /// The column of sample weights.
    pub weight: Option<String>,
    /// The column of exposures, such as years insured. The target is then a count, whose
    /// prediction is proportional to the exposure.
    pub exposure: Option<String>,
    /// The character between the labels of a multi-label target. Unless the task is stated, `|` and
    /// `;` are recognised.
    pub separator: Option<char>,
    /// The column of groups. Rows that agree in it stay in one fold.
    pub group: Option<String>,
    /// The column that orders the rows. Folds train on its earlier values and test on later ones.
    /// It stays a feature unless it has another role too.
    pub order: Option<String>,
    /// Columns whose kind the user stated, which are never taken for identifiers.
    pub stated: Vec<String>,
    /// Whether to guess nothing: use every column, match values only as spelt, and take the
    /// target's values as the classes, in their order, whether or not rows have them.
    pub as_given: bool,
    /// Whether the numeric columns count the terms of one bag of words.
    pub counts: bool,
}

impl Roles {
    /// Creates roles with this column as the target and the rest as features.
    pub fn with_target(target: impl Into<String>) -> Self {
        Self { target: Some(target.into()), ..Self::default() }
    }

    /// Creates roles with no target, in which every column is a feature just as it is given.
    pub fn without_target() -> Self {
        Self { unlabelled: true, as_given: true, ..Self::default() }
    }

    /// The columns that are not features.
    fn reserved(&self) -> Vec<String> {
        let named =
            [&self.target, &self.id, &self.weight, &self.exposure, &self.group, &self.order];
        named.into_iter().flatten().chain(&self.ignore).cloned().collect()
    }
}

/// Labelled rows, from which models are fitted and compared.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// The roles, with every default filled in.
    #[doc(hidden)]
    pub roles: Roles,
    #[doc(hidden)]
    pub target: Target,
    #[doc(hidden)]
    pub labelled: Labelled,
    encoder: Encoder,
    columns: Vec<ColumnUse>,
    warnings: Vec<Warning>,
}

/// A dataset in the form that estimators take.
pub struct Prepared {
    pub encoder: Encoder,
    pub examples: Examples,
    pub objective: Objective,
}

impl Dataset {
    /// Creates a dataset. It leaves out unlabelled rows, identifiers and constant columns, each
    /// with a warning.
    pub fn new(table: Table, roles: &Roles) -> Result<Self> {
        let mut roles = roles.clone();
        roles.reserved().iter().try_for_each(|name| table.column(name).map(drop))?;
        if roles.target.is_none() && !roles.unlabelled {
            let reserved = roles.reserved();
            let last = table.columns().iter().rfind(|column| !reserved.contains(&column.name));
            roles.target = Some(last.ok_or(Error::NoRows)?.name.clone());
            roles.target_is_guess = !roles.as_given;
        }
        if let Some(target) = &roles.target
            && roles.reserved().iter().filter(|name| *name == target).count() > 1
        {
            return Err(Error::Setting(format!(
                "column {target:?} is the target, and can have no other job"
            )));
        }
        let mut warnings = Vec::new();
        roles.check_exposure()?;
        label_sets::settle_separator(&table, &mut roles, &mut warnings)?;
        let mut target = Target::guess(&table, &roles, &mut warnings)?;
        let identifiers = selection::identifiers(&table, &roles, &mut warnings);
        roles.id_is_guess |= roles.id.is_none();
        roles.id = roles.id.or_else(|| {
            identifiers.iter().find(|name| selection::holds_words(&table, name)).cloned()
        });
        let mut left_out: HashSet<String> =
            roles.reserved().into_iter().chain(identifiers).collect();
        selection::grouping_text(&table, &roles, &mut warnings)
            .inspect(|text| _ = left_out.remove(text));
        let has_one_role =
            |name: &&String| roles.reserved().iter().filter(|other| other == name).count() == 1;
        roles.order.as_ref().filter(has_one_role).inspect(|&order| _ = left_out.remove(order));
        let is_feature = |column: &&Column| !left_out.contains(&column.name);
        table.columns().iter().filter(is_feature).try_for_each(refuse_infinite)?;

        let labelled = Labelled::read(table, &roles, &mut target, &mut warnings)?;
        if labelled.targets.is_empty() {
            return Err(Error::NoRows);
        }
        if roles.separator.is_none() {
            if roles.target_is_guess {
                target.require_repeats(labelled.targets.len())?;
            }
            warnings.extend(target.note_names(labelled.targets.len()));
        }
        if let Some(exposure) = &roles.exposure {
            for name in [&target.name, exposure] {
                let values = as_numbers(labelled.table.column(name)?)?;
                warnings.extend(wild::note_unclipped(name, &values, &labelled.origins));
            }
        } else if target.task == Task::Regression && !roles.as_given {
            warnings.extend(wild::note(&target.name, &labelled.targets, &labelled.origins));
        }
        let features = labelled.table.columns().iter().filter(is_feature);
        let mut fields: Vec<Field> =
            features.map(|column| Field::new(column, roles.as_given)).collect();
        for field in fields.iter_mut().filter(|it| roles.counts && it.shape == FieldType::Number) {
            (field.shape, field.constant) = (FieldType::Count, None);
        }
        selection::note_constants(&mut fields, &mut warnings)?;
        let columns = selection::uses(&labelled.table, &fields, &roles);
        let mut reserved = Vec::from_iter(left_out);
        reserved.sort();
        let encoder = Encoder::new(fields, reserved, roles.as_given);
        Ok(Self { roles, target, labelled, encoder, columns, warnings })
    }

    /// Returns the number of training rows.
    pub fn rows(&self) -> usize {
        self.labelled.targets.len()
    }

    /// Returns the training rows, with all their columns.
    pub fn table(&self) -> &Table {
        &self.labelled.table
    }

    /// Returns the roles, with the target and any row names filled in.
    pub fn roles(&self) -> &Roles {
        &self.roles
    }

    /// Returns the target column's name.
    pub fn target(&self) -> &str {
        &self.target.name
    }

    /// Names the quantity that [`targets`](Self::targets) measure: the target, or its rate per unit
    /// of exposure.
    pub fn quantity(&self) -> String {
        self.target.quantity()
    }

    /// Returns the task: classification or regression.
    pub fn task(&self) -> Task {
        self.target.task
    }

    /// Returns the classes in order. The list is empty for regression.
    pub fn classes(&self) -> &[String] {
        &self.target.classes
    }

    /// Returns each row's regression value or class index.
    pub fn targets(&self) -> &[f64] {
        &self.labelled.targets
    }

    /// Returns each row's weight, if rows have any.
    pub fn weights(&self) -> Option<&[f64]> {
        self.labelled.weights.as_deref()
    }

    /// Returns each row's position in the table that was given.
    pub fn origins(&self) -> &[usize] {
        &self.labelled.origins
    }

    /// Returns how each column other than the target is used.
    pub fn columns(&self) -> &[ColumnUse] {
        &self.columns
    }

    /// Returns the columns that a table of test rows needs.
    pub fn features(&self) -> Vec<Feature> {
        self.encoder.features().into_iter().chain(self.roles.exposure_feature()).collect()
    }

    /// Returns the features, including the constant columns.
    #[doc(hidden)]
    pub fn fields(&self) -> &[Field] {
        &self.encoder.fields
    }

    /// Returns warnings about what was guessed or left out.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Returns the same rows, target, weights and folds, with other columns as the features.
    pub fn with_features(&self, features: Vec<Column>) -> Result<Self> {
        features.iter().try_for_each(refuse_infinite)?;
        let table = Table::new(features)?;
        let (found, labels) = (table.rows(), self.rows());
        if found != labels {
            return Err(Error::Shape(format!("{found} rows of features for {labels} labels")));
        }
        let fields: Vec<_> =
            table.columns().iter().map(|column| Field::new(column, true)).collect();
        let columns = selection::uses(&table, &fields, &self.roles);
        let encoder = Encoder::new(fields, self.roles.reserved(), self.roles.as_given);
        let labelled = self.labelled.with_table(table);
        // The new table lacks any exposure, so a model of it predicts rates.
        let roles = Roles { exposure: None, ..self.roles.clone() };
        Ok(Self { roles, labelled, encoder, columns, warnings: Vec::new(), ..self.clone() })
    }

    /// Returns the rows at these positions, with the same columns and classes.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        if let Some(row) = rows.iter().find(|&&row| row >= self.rows()) {
            return Err(Error::NoSuchRow { row: row + 1, rows: self.rows() });
        }
        if rows.is_empty() {
            return Err(Error::NoRows);
        }
        Ok(Self {
            roles: self.roles.clone(),
            target: self.target.clone(),
            labelled: self.labelled.select(rows),
            encoder: self.encoder.clone(),
            columns: self.columns.clone(),
            warnings: Vec::new(),
        })
    }

    #[doc(hidden)]
    pub fn require_two_classes(&self) -> Result<()> {
        let first = self.targets()[0];
        match self.classes().get(first as usize) {
            Some(only) if self.targets().iter().all(|&answer| answer == first) => {
                Err(Error::OneClass(only.clone()))
            }
            _ => Ok(()),
        }
    }

    /// Returns the position of the positive class for scores and constraints: the stated one, or
    /// the rarer of two.
    pub fn positive(&self, settings: &Settings) -> Option<usize> {
        let mut totals = vec![0.0; self.classes().len()];
        for (row, &class) in
            self.targets().iter().enumerate().filter(|_| !self.classes().is_empty())
        {
            totals[class as usize] += self.weights().map_or(1.0, |weights| weights[row]);
        }
        Objective::new(settings, &self.target, &totals).ok()?.positive
    }

    /// Says which class monotone constraints are about, where that is a guess.
    #[doc(hidden)]
    pub fn note_constrained_class(&self, settings: &Settings) -> Option<Warning> {
        if settings.monotone.is_empty() || settings.positive.is_some() || self.classes().len() != 2
        {
            return None;
        }
        let class = &self.classes()[self.positive(settings)?];
        let message = format!("the monotone constraints are about the probability of {class:?}; ");
        let advice = Advice::new(message).name(OptionName::Positive).text(" overrides that");
        Some(Warning::advising(None, Code::Target, advice))
    }

    #[doc(hidden)]
    pub fn has_text(&self) -> bool {
        self.table().columns().iter().any(|column| matches!(column.cells, Cells::Text(_)))
    }

    #[doc(hidden)]
    pub fn prepare(&self, tokens: TokenizerOptions, settings: &Settings) -> Result<Prepared> {
        let mut encoder = self.encoder.clone().with_tokens(tokens);
        let points = encoder.learn(self.table())?;
        let layout = settings.layout(&encoder, &self.target)?;
        let examples = self.labelled.examples(points, layout);
        let objective = Objective::new(settings, &self.target, &examples.totals())?;
        objective.require_costs(settings, &self.target)?;
        if objective.metric == Metric::PoissonDeviance {
            exposure::require_counts(self.target(), self.targets(), self.origins())?;
        }
        Ok(Prepared { encoder, examples, objective })
    }

    /// Runs [`prepare`](Self::prepare), and makes each set of related rows a group. Also returns
    /// those sets.
    #[doc(hidden)]
    pub fn prepare_for_folds(
        &self,
        tokens: TokenizerOptions,
        settings: &Settings,
        progress: &dyn Monitor,
    ) -> Result<(Prepared, Twins)> {
        let prepared = self.prepare(tokens, settings)?;
        let mut twins = Twins::find(&prepared.examples, progress)?;
        // Ignoring the column that names near copies says that new rows may be more of them.
        twins.near.take_if(|near| {
            let columns = self.roles.ignore.iter().filter_map(|it| self.table().column(it).ok());
            columns.filter_map(|it| as_labels(it).ok()).any(|it| near.is_named_by(it.codes()))
        });
        Ok((Prepared { examples: twins.apply(&prepared.examples), ..prepared }, twins))
    }
}
