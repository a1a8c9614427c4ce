//! The column that is predicted: its task and its classes.

use std::collections::HashSet;

use nabe_core::advice::{Advice, OptionName};
use nabe_core::error::closest;
use nabe_core::features::{Dictionary, as_labels, as_numbers, refuse_infinite};
use nabe_core::table::{Cells, Column, Labels, Notation, Table, is_same_value};
use nabe_core::{Code, Error, Result, Warning};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::Roles;

/// An integer target with more distinct values than this means regression.
const MAX_INTEGER_CLASSES: usize = 20;
/// Every prediction holds a probability for each class.
const MAX_CLASSES: usize = 10_000;

/// The kind of target that a model predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Task {
    /// The target is one of a set of classes.
    Classification,
    /// The target is a number.
    Regression,
}

#[derive(Clone, Debug)]
pub struct Target {
    /// The column's name, which is empty when the rows have no labels.
    pub name: String,
    pub task: Task,
    /// The classes, sorted by name, or by value if all are numbers, unless they were given in an
    /// order.
    pub classes: Vec<String>,
    pub as_given: bool,
    /// The target's notation, if it is numeric or has its own spellings of missing values.
    pub notation: Option<Notation>,
    /// The column of exposures, if the target holds counts that are learned as rates.
    pub exposure: Option<String>,
    /// Whether new classes go last, so that a fitted model's positions stay as they are.
    pub appends: bool,
}

impl Target {
    pub(super) fn guess(table: &Table, roles: &Roles, warnings: &mut Vec<Warning>) -> Result<Self> {
        let target =
            |name: &str, task| Self {
                name: name.into(),
                task,
                classes: Vec::new(),
                as_given: roles.as_given,
                notation: table.column(name).ok().map(|column| column.notation.clone()).filter(
                    |it| !roles.as_given && (task == Task::Regression || it.missing.is_some()),
                ),
                exposure: roles.exposure.clone(),
                appends: false,
            };
        let Some(name) = roles.target.as_deref() else { return Ok(target("", Task::Regression)) };
        if let Some(task) = roles.task.or(roles.exposure.as_ref().map(|_| Task::Regression)) {
            return Ok(target(name, task));
        }
        let is_continuous = match &table.column(name)?.cells {
            Cells::Numbers(values) | Cells::Dates(values) => are_continuous(values),
            Cells::Categories(labels) | Cells::Text(labels) => are_continuous_labels(labels),
            _ => false,
        };
        if is_continuous {
            let advice = Advice::new(format!("{name:?} holds amounts, so this is regression; "))
                .option(OptionName::Task, Task::Classification)
                .text(" overrides that");
            warnings.push(Warning::advising(Some(name), Code::Task, advice));
        }
        Ok(target(name, if is_continuous { Task::Regression } else { Task::Classification }))
    }

    /// Returns a copy for reading test rows, whose classes may be ones that training never saw.
    pub fn for_testing(&self) -> Self {
        Self { appends: true, ..self.clone() }
    }

    /// Whether these classes would have been taken for regression values, had they all come at
    /// once.
    pub fn looks_continuous(&self) -> bool {
        are_continuous_labels(&self.classes.iter().map(Some).collect())
    }

    /// Returns whether the classes look like names or free text, which have about as many values as
    /// rows.
    pub fn looks_like_names(&self, rows: usize) -> bool {
        self.classes.len() > MAX_INTEGER_CLASSES.max(rows / 2)
    }

    /// Warns if a target that the user chose looks like names.
    pub(super) fn note_names(&self, rows: usize) -> Option<Warning> {
        self.looks_like_names(rows).then(|| {
            let advice = Advice::new(format!(
                "the target {:?} has {} values in {rows} rows, so it looks like names; \
                 a class of one row cannot be tested, and so many make the work slow; check ",
                self.name,
                self.classes.len()
            ));
            Warning::advising(Some(&self.name), Code::ManyClasses, advice.name(OptionName::Target))
        })
    }

    /// Warns of a class in the test rows beyond the first `known`, which training had.
    pub fn note_new_classes(&self, known: usize) -> Option<Warning> {
        let message = format!(
            "training never saw the class {:?}, so its rows count as mistakes",
            self.classes.get(known)?
        );
        Some(Warning::about(&self.name, Code::Unseen, message))
    }

    /// Fails if a guessed target looks like names.
    pub(super) fn require_repeats(&self, rows: usize) -> Result<()> {
        let values = self.classes.len();
        if self.looks_like_names(rows) {
            return Err(Error::UnlikelyTarget { column: self.name.clone(), values, rows });
        }
        Ok(())
    }

    /// Each row's regression value or class index, or NaN. Classes that are new are added.
    pub(super) fn read(
        &mut self,
        column: &Column,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<f64>> {
        refuse_infinite(column)?;
        if self.task == Task::Regression {
            return Ok(as_numbers(column)?.into_owned());
        }
        let labels = as_labels(column)?;
        let mut used = vec![self.as_given; labels.values().len()];
        labels.codes().iter().for_each(|&code| {
            used.get_mut(code as usize).into_iter().for_each(|used| *used = true)
        });
        self.add(
            labels.values().iter().zip(used).filter(|pair| pair.1).map(|pair| pair.0.as_str()),
        )?;
        let found = self.find_all(labels.values());
        let respelt = labels.values().iter().zip(&found).find_map(|(value, class)| {
            let known =
                Some(&self.classes[(*class)?]).filter(|known| !is_same_value(known, value))?;
            Some(format!("the label {value:?} is taken as {known:?}"))
        });
        warnings.extend(respelt.map(|message| Warning::about(&self.name, Code::Spelling, message)));
        let position = |&code: &u32| found.get(code as usize).copied().flatten();
        Ok(labels
            .codes()
            .iter()
            .map(|code| position(code).map_or(f64::NAN, |class| class as f64))
            .collect())
    }

    pub fn add<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> Result<()> {
        let names: Vec<&str> = names.collect();
        let found = self.find_all(&names);
        // Python lists every class, so a new one takes the place that it has there.
        let lists_all = self.as_given && found.iter().flatten().copied().eq(0..self.classes.len());
        for (at, (name, _)) in names.iter().zip(found).enumerate().filter(|it| it.1.1.is_none()) {
            self.classes.insert(if lists_all { at } else { self.classes.len() }, name.to_string());
        }
        if self.classes.len() > MAX_CLASSES {
            let (column, classes) = (self.name.clone(), self.classes.len());
            return Err(Error::TooManyClasses { column, classes, limit: MAX_CLASSES });
        }
        if !self.as_given && !self.appends {
            self.classes.sort();
            let value = |class: &String| class.trim().parse::<f64>().unwrap_or(f64::NAN);
            if self.classes.iter().all(|class| value(class).is_finite()) {
                self.classes.sort_by(|a, b| value(a).total_cmp(&value(b)));
            }
        }
        Ok(())
    }

    fn find_all(&self, names: &[impl AsRef<str>]) -> Vec<Option<usize>> {
        self.classes
            .iter()
            .map(String::as_str)
            .collect::<Dictionary>()
            .find_all(names, self.as_given)
    }

    pub fn find(&self, name: &str) -> Result<usize> {
        self.find_all(&[name])[0].ok_or_else(|| {
            let closest = closest(name, self.classes.iter().map(String::as_str));
            Error::UnknownClass { name: name.to_owned(), closest }
        })
    }

    /// The current index of each class of an earlier or smaller target.
    pub fn indices_of(&self, earlier: &Self) -> Vec<usize> {
        self.find_all(&earlier.classes).into_iter().flatten().collect()
    }

    pub fn is_valid(&self) -> bool {
        let distinct = self.classes.iter().collect::<HashSet<_>>().len() == self.classes.len();
        distinct
            && self.classes.is_empty() == (self.task == Task::Regression)
            && (self.exposure.is_none() || self.classes.is_empty())
    }
}

fn are_continuous(numbers: &[f64]) -> bool {
    let mut distinct = HashSet::new();
    numbers.iter().filter(|number| !number.is_nan()).any(|number| {
        distinct.insert(number.to_bits());
        number.fract() != 0.0 || distinct.len() > MAX_INTEGER_CLASSES
    })
}

/// Whether the labels are regression values. A few stray words are allowed, so that they are
/// reported and not learned as classes.
fn are_continuous_labels(labels: &Labels) -> bool {
    let numbers = labels.numbers();
    let cells = labels.codes().iter().filter_map(|&code| numbers.get(code as usize));
    let (words, all) =
        cells.fold((0, 0), |(words, all), number| (words + usize::from(number.is_nan()), all + 1));
    20 * words <= all && are_continuous(&numbers)
}
