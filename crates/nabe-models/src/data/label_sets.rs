//! Targets with several labels in a cell, such as `Action|Comedy`.
//!
//! A dataset holds each combination as a class, which keeps its folds stratified. Each label is then
//! learned as a target of two classes.

use std::collections::BTreeSet;

use foldhash::HashMap;
use nabe_core::advice::{Advice, OptionName};
use nabe_core::table::{Cells, Labels, Table};
use nabe_core::{Code, Error, Result, Warning};

use super::{Dataset, Roles, Settings, Target, Task};

/// Commas are left out, because they occur in the names of single classes.
const GUESSED_SEPARATORS: [char; 2] = ['|', ';'];
/// The limit on labels, each of which needs a model of its own.
const MAX_LABELS: usize = 1000;

/// Returns the inside of a list such as `[a, b]`, which is how a reader spells a column of lists.
fn list_items(cell: &str) -> Option<&str> {
    cell.strip_prefix('[')?.strip_suffix(']')
}

fn split(cell: &str, separator: char) -> impl Iterator<Item = &str> {
    let items = list_items(cell).filter(|_| separator == ',');
    let is_padding = move |it: char| it.is_whitespace() || items.is_some() && "\"'".contains(it);
    let parts = items.unwrap_or(cell).split(separator);
    parts.map(move |part| part.trim_matches(is_padding)).filter(|label| !label.is_empty())
}

/// Labels that differ only in case are one, unless they are as short as `mW` and `MW`.
fn key(label: &str) -> String {
    if label.chars().count() > 2 { label.to_lowercase() } else { label.to_owned() }
}

/// Whether the cells are sets. Paths such as `food|fruit` are not, since each of their parts keeps
/// to one position.
fn are_sets(labels: &Labels, separator: char) -> bool {
    let mut positions = HashMap::default();
    let parts = labels.values().iter().flat_map(|cell| split(cell, separator).enumerate());
    let moved = parts.filter(|&(at, part)| *positions.entry(part).or_insert(at) != at).count();
    // Free text has separators too, but its parts do not repeat.
    moved > 0 && 2 * positions.len() <= labels.codes().len()
}

impl Roles {
    /// The separator that is stated, or that the target's cells show.
    pub fn separator_in(&self, table: &Table) -> Option<char> {
        if self.separator.is_some() || self.task.is_some() || self.as_given {
            return self.separator;
        }
        let labels = self.target_labels(table)?;
        // Intervals such as [5, 10] are classes.
        let is_list = |cell: &String| {
            list_items(cell).is_some() && split(cell, ',').all(|it| it.parse::<f64>().is_err())
        };
        if !labels.values().is_empty() && labels.values().iter().all(is_list) {
            return Some(',');
        }
        GUESSED_SEPARATORS.into_iter().find(|&it| are_sets(labels, it))
    }

    fn target_labels<'a>(&self, table: &'a Table) -> Option<&'a Labels> {
        let cells = &table.column(self.target.as_deref()?).ok()?.cells;
        let (Cells::Categories(labels) | Cells::Text(labels)) = cells else { return None };
        Some(labels)
    }
}

pub(super) fn settle_separator(
    table: &Table,
    roles: &mut Roles,
    warnings: &mut Vec<Warning>,
) -> Result<()> {
    let found = roles.separator_in(table).filter(|_| roles.exposure.is_none());
    let Some(name) = &roles.target else { return Ok(()) };
    let Some(separator) = found else {
        let is_open = roles.task.is_none() && !roles.as_given;
        if is_open && roles.target_labels(table).is_some_and(|labels| are_sets(labels, ',')) {
            let finding = format!(
                "each combination in {name:?} is one class; if it holds several labels, use "
            );
            let advice = Advice::new(finding).option(OptionName::Separator, ',');
            warnings.push(Warning::advising(Some(name), Code::Task, advice));
        }
        return Ok(());
    };
    if roles.task == Some(Task::Regression) {
        return Err(Error::Setting("a separator is for labels, and this is regression".into()));
    } else if roles.separator.is_none() {
        let finding = format!("{name:?} holds several labels in a row, between {separator:?}; ");
        let advice = Advice::new(finding).option(OptionName::Task, Task::Classification);
        let advice = advice.text(" takes each combination as one class");
        warnings.push(Warning::advising(Some(name), Code::Task, advice));
    }
    (roles.separator, roles.task) = (found, Some(Task::Classification));
    Ok(())
}

/// The labels of a multi-label target.
#[derive(Clone, Debug)]
pub struct LabelSets {
    pub separator: char,
    pub labels: Vec<String>,
}

impl LabelSets {
    /// The target of one label.
    pub fn binary_target(name: &str) -> Target {
        let (task, classes) = (Task::Classification, vec!["0".into(), "1".into()]);
        let (name, notation, exposure) = (name.to_owned(), None, None);
        Target { name, task, classes, as_given: true, notation, exposure, appends: false }
    }

    /// The settings for one label's model. Those that name a class are refused.
    pub fn binary_settings(settings: &Settings) -> Result<Settings> {
        let names_class = settings.positive.is_some() || !settings.priors.is_empty();
        if names_class || !settings.costs.is_empty() {
            let fault = "priors, costs and a positive class need one class in each row";
            return Err(Error::Setting(fault.into()));
        }
        Ok(Settings { positive: Some("1".into()), ..settings.clone() })
    }

    /// Appends the labels in these combinations that are new, in order of name.
    pub fn extend(&mut self, combinations: &[String]) {
        let all = combinations.iter().flat_map(|cell| split(cell, self.separator));
        let mut known = BTreeSet::from_iter(self.labels.iter().map(|label| key(label)));
        let new = BTreeSet::from_iter(all).into_iter().filter(|label| known.insert(key(label)));
        self.labels.extend(new.map(String::from));
    }

    /// Returns 1 for each of `targets` that has the label, and 0 otherwise. Each target is a
    /// position in `combinations`.
    pub fn indicator(&self, label: &str, combinations: &[String], targets: &[f64]) -> Vec<f64> {
        let has =
            |cell: &String| f64::from(split(cell, self.separator).any(|it| key(it) == key(label)));
        let by_class = Vec::from_iter(combinations.iter().map(has));
        targets.iter().map(|&class| by_class[class as usize]).collect()
    }
}

impl Dataset {
    /// The labels, if the target has several in a row.
    #[doc(hidden)]
    pub fn label_sets(&self) -> Result<Option<LabelSets>> {
        let Some(separator) = self.roles.separator else { return Ok(None) };
        let mut sets = LabelSets { separator, labels: Vec::new() };
        sets.extend(self.classes());
        match sets.labels.len() {
            0 => Err(Error::NoRows),
            1..=MAX_LABELS => Ok(Some(sets)),
            classes => {
                let column = self.target().to_owned();
                Err(Error::TooManyClasses { column, classes, limit: MAX_LABELS })
            }
        }
    }

    /// Returns the same rows, with the presence of one label as the target.
    #[doc(hidden)]
    pub fn for_label(&self, sets: &LabelSets, label: &str) -> Self {
        let mut data = self.clone();
        data.labelled.targets = sets.indicator(label, self.classes(), self.targets()).into();
        (data.target, data.roles.separator) = (LabelSets::binary_target(self.target()), None);
        data
    }

    /// Fails if the target has several labels in a row.
    #[doc(hidden)]
    pub fn require_one_label(&self) -> Result<()> {
        self.roles.separator.map_or(Ok(()), |_| Err(Error::SeveralLabels(self.target().into())))
    }
}
