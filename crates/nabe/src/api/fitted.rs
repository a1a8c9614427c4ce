//! Fitted models that take rows and predict in the caller's own types.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use nabe_core::table::{Cells, Column, Labels, Table};
use nabe_models::explanation::Explanation;

use super::Rows;
use crate::drift::Drift;
use crate::{Dataset, Error, Model, Reason, Result, Roles, Settings, Spec, Task};

/// A fitted model that predicts labels of type `L`. It never changes, so threads can share it.
///
/// ```
/// use nabe::{Classifier, Model, NaiveBayesParams};
///
/// let fitted = NaiveBayesParams::gaussian().fit(&[[1.0], [2.0], [8.0], [9.0]], &[0, 0, 7, 7])?;
/// let bytes = fitted.model().to_bytes()?;
/// let loaded = Classifier::<u8>::from_model(Model::from_bytes(&bytes)?)?;
/// assert_eq!(loaded.predict(&[[8.5]])?, [7]);
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Debug)]
pub struct Classifier<L> {
    model: Model,
    classes: Vec<L>,
}

/// A fitted model that predicts a number.
#[derive(Debug)]
pub struct Regressor {
    model: Model,
}

/// Fits on `rows`, with `target` and any `weights` as further columns.
fn fit(
    spec: &Spec,
    settings: &Settings,
    rows: Table,
    target: Cells,
    weights: Option<&[f64]>,
) -> Result<Model> {
    let counts = [("targets", target.rows()), ("weights", weights.map_or(rows.rows(), <[_]>::len))];
    if let Some((what, count)) = counts.into_iter().find(|it| it.1 != rows.rows()) {
        return Err(Error::Shape(format!("there are {} rows, but {count} {what}", rows.rows())));
    }
    let is_numeric = matches!(target, Cells::Numbers(_));
    let mut columns = rows.into_columns();
    let mut add = |name: &str, cells| {
        let mut name = name.to_owned();
        while columns.iter().any(|column| column.name == name) {
            name.push('_');
        }
        columns.push(Column::new(&name, cells));
        name
    };
    let mut roles = Roles::default();
    roles.target = Some(add("y", target));
    roles.task = Some(if is_numeric { Task::Regression } else { Task::Classification });
    roles.weight = weights.map(|weights| add("weight", Cells::Numbers(weights.into())));
    roles.as_given = true;
    let model = Model::fit(&Dataset::new(Table::new(columns)?, &roles)?, spec, settings, &())?;
    if matches!(spec.params, nabe_models::families::Params::Knn(_)) {
        model.knn()?.check_k()?;
    }
    Ok(model)
}

/// Converts query rows to a table. A model accepts sparse rows of any width, as files require, but
/// a caller's rows must have the training width.
pub(super) fn queries(model: &Model, rows: &(impl Rows + ?Sized)) -> Result<Table> {
    let table = rows.to_table()?;
    if let ([feature], [Column { cells: Cells::Sparse(matrix), .. }]) =
        (&model.features()[..], table.columns())
        && matrix.width() != feature.width
    {
        return Err(Error::WidthMismatch { expected: feature.width, found: matrix.width() });
    }
    Ok(table)
}

/// The methods that a classifier and a regressor both have.
macro_rules! shared_methods {
    () => {
        /// Explains the prediction for the row at `index`.
        pub fn explain(&self, rows: &(impl Rows + ?Sized), index: usize) -> Result<Explanation> {
            let rows = queries(&self.model, rows)?;
            if index >= rows.rows() {
                let fault = format!("there is no index {index} among {} rows", rows.rows());
                return Err(Error::Shape(fault));
            }
            self.model.explain(&rows, index)
        }

        /// Returns, for each row, up to `count` columns that move its prediction furthest from that
        /// of the typical row.
        pub fn reasons(
            &self,
            rows: &(impl Rows + ?Sized),
            count: usize,
        ) -> Result<Vec<Vec<Reason>>> {
            let rows = queries(&self.model, rows)?;
            self.model.reasons(&rows, &self.model.predict(&rows, &())?, count, &())
        }

        /// Measures how these rows differ from the training rows.
        pub fn drift(&self, rows: &(impl Rows + ?Sized)) -> Result<Drift> {
            self.model.drift(&queries(&self.model, rows)?, &())
        }

        /// Returns the underlying model, which can be inspected or updated.
        pub fn model(&self) -> &Model {
            &self.model
        }

        /// Returns the underlying model by value.
        pub fn into_model(self) -> Model {
            self.model
        }

        /// Writes a model file, which the command and Python read too.
        pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
            self.model.save(path)
        }
    };
}

/// Returns the model's outputs. An empty slice of rows has no width to check, and gives no outputs.
fn outputs(model: &Model, rows: Table) -> Result<Vec<f64>> {
    if rows.rows() == 0 { Ok(Vec::new()) } else { model.outputs(&rows, &()) }
}

impl<L: Clone + Ord + Display> Classifier<L> {
    pub(super) fn fit(
        spec: &Spec,
        settings: &Settings,
        rows: Table,
        labels: &[L],
        weights: Option<&[f64]>,
    ) -> Result<Self> {
        let classes = Vec::from_iter(BTreeSet::from_iter(labels).into_iter().cloned());
        let names = Vec::from_iter(classes.iter().map(L::to_string));
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
            return Err(Error::Shape(format!("two different labels both display as {name:?}")));
        }
        let code = |label| classes.partition_point(|class| class < label) as u32;
        let target = Cells::Categories(Labels::new(names, labels.iter().map(code).collect())?);
        Ok(Self { model: fit(spec, settings, rows, target, weights)?, classes })
    }
}

impl<L: FromStr> Classifier<L> {
    /// Parses a model's classes as `L`. The model may come from the command or from Python.
    pub fn from_model(model: Model) -> Result<Self> {
        if model.task() != Task::Classification {
            return Err(Error::unsupported(model.spec(), "classify", "it is a regression"));
        }
        let parse = |class: &String| {
            let wanted = std::any::type_name::<L>();
            class
                .parse()
                .map_err(|_| Error::Shape(format!("the class {class:?} is not a {wanted}")))
        };
        Ok(Self { classes: model.classes().iter().map(parse).collect::<Result<_>>()?, model })
    }
}

impl<L: Clone> Classifier<L> {
    /// Predicts each row's label: the most probable one, or the cheapest under a cost matrix.
    pub fn predict(&self, rows: &(impl Rows + ?Sized)) -> Result<Vec<L>> {
        let decided =
            self.model.decide(outputs(&self.model, queries(&self.model, rows)?)?, Vec::new());
        Ok(decided.classes.iter().map(|&class| self.classes[class].clone()).collect())
    }

    /// Predicts each row's label, choosing `class` exactly where its probability is at least
    /// `threshold`.
    pub fn predict_with_threshold(
        &self,
        rows: &(impl Rows + ?Sized),
        class: &L,
        threshold: f64,
    ) -> Result<Vec<L>>
    where
        L: Display,
    {
        let threshold = self.model.threshold(&class.to_string(), threshold)?;
        let mut found = self.model.predict(&queries(&self.model, rows)?, &())?;
        threshold.apply(&mut found);
        Ok(found.classes.iter().map(|&class| self.classes[class].clone()).collect())
    }

    /// Returns a prediction set for each row. The sets contain the true label for the fraction
    /// `coverage` of rows.
    pub fn predict_set(&self, rows: &(impl Rows + ?Sized), coverage: f64) -> Result<Vec<Vec<L>>> {
        let found = self.model.predict_covering(&queries(&self.model, rows)?, coverage, &())?;
        let labels = |set: &[bool]| {
            self.classes.iter().zip(set).filter(|it| *it.1).map(|it| it.0.clone()).collect()
        };
        Ok(found.sets.chunks_exact(self.classes.len()).map(labels).collect())
    }
}

impl<L> Classifier<L> {
    /// Returns the labels in the order of the probabilities. After fitting, that order is
    /// ascending.
    pub fn classes(&self) -> &[L] {
        &self.classes
    }

    /// Returns each row's probability of each of [`classes`](Self::classes).
    pub fn predict_proba(&self, rows: &(impl Rows + ?Sized)) -> Result<Vec<Vec<f64>>> {
        let outputs = outputs(&self.model, queries(&self.model, rows)?)?;
        Ok(outputs.chunks_exact(self.classes.len()).map(Vec::from).collect())
    }

    shared_methods!();
}

impl Regressor {
    pub(super) fn fit(
        spec: &Spec,
        settings: &Settings,
        rows: Table,
        targets: &[f64],
        weights: Option<&[f64]>,
    ) -> Result<Self> {
        if let Some(at) = targets.iter().position(|target| !target.is_finite()) {
            return Err(Error::Shape(format!("the target at index {at} is {}", targets[at])));
        }
        Ok(Self { model: fit(spec, settings, rows, Cells::Numbers(targets.into()), weights)? })
    }

    /// Wraps a regression model, which may come from the command or from Python.
    pub fn from_model(model: Model) -> Result<Self> {
        match model.task() {
            _ if model.roles().unlabelled => {
                Err(Error::unsupported(model.spec(), "predict numbers", "its rows have no target"))
            }
            Task::Regression => Ok(Self { model }),
            _ => Err(Error::unsupported(model.spec(), "predict numbers", "it is a classifier")),
        }
    }

    /// Predicts a number for each row.
    pub fn predict(&self, rows: &(impl Rows + ?Sized)) -> Result<Vec<f64>> {
        outputs(&self.model, queries(&self.model, rows)?)
    }

    /// Predicts each row's quantiles of the target at these levels.
    pub fn predict_quantiles(
        &self,
        rows: &(impl Rows + ?Sized),
        levels: &[f64],
    ) -> Result<Vec<Vec<f64>>> {
        self.model.check_quantiles(levels)?;
        let rows = queries(&self.model, rows)?;
        let found = self.model.quantiles(&rows, &self.model.predict(&rows, &())?, levels, &())?;
        Ok(found.chunks_exact(levels.len()).map(Vec::from).collect())
    }

    /// Returns the ends of a prediction interval for each row. The intervals contain the true value
    /// for the fraction `coverage` of rows.
    pub fn predict_interval(
        &self,
        rows: &(impl Rows + ?Sized),
        coverage: f64,
    ) -> Result<Vec<[f64; 2]>> {
        Ok(self.model.predict_covering(&queries(&self.model, rows)?, coverage, &())?.intervals)
    }

    shared_methods!();
}
