//! Adding rows to a model, taking them out, and merging two models. Each gives a new model, so a
//! refusal leaves the old one as it was.

use std::collections::HashMap;
use std::sync::Arc;

use super::Model;
use crate::data::{Examples, Labelled, Objective};
use crate::features::{Layout, Renumbering, refuse_infinite};
use crate::models::{FitContext, ModelState, State};
use crate::monitor::{CancelOnly, Monitor};
use crate::spec::{Density, Distance, Family, Numeric};
use crate::table::Table;
use crate::{Error, Progress, Result, Warning};

/// What an update does with its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// Learns them, with any new classes, categories and words.
    Add,
    /// Unlearns them.
    Remove,
}

impl Model {
    /// Says why this model cannot be updated, if it cannot.
    pub fn check_updatable(&self) -> Result<()> {
        let reason = self.state.learned.members().iter().find_map(|member| match member.family {
            Family::Bayes(spec) if spec.density == Density::Gmm => {
                Some("its mixtures are fitted to all the rows at once; train it again")
            }
            Family::Bayes(spec) if spec.numeric == Numeric::Kernel => {
                Some("its kernels rest on the range of all the rows; train it again")
            }
            Family::Knn(spec) if spec.distance == Some(Distance::Precomputed) => {
                Some("its distances came ready-made")
            }
            _ => None,
        });
        reason.map_or(Ok(()), |reason| Err(Error::unsupported(self.spec(), "be updated", reason)))
    }

    /// The model with these labelled rows added or removed. Whatever was tuned stays as it is.
    /// `weight` names a column of row weights, in place of the one that training had.
    pub fn updated(
        &self,
        table: Table,
        change: Change,
        weight: Option<&str>,
        progress: &dyn Progress,
    ) -> Result<(Self, Vec<Warning>)> {
        self.check_updatable()?;
        let (mut state, mut warnings, cancel_only) =
            (self.state.clone(), Vec::new(), CancelOnly(&progress));
        state.update(table, change, weight, &mut warnings, &cancel_only)?;
        let has_transform =
            |state: &State| matches!(state, State::Bayes(summary) if summary.has_transform());
        if self.state.learned.family != Family::Auto && has_transform(&state.learned.state) {
            warnings.push(Warning::new("kept", "the bins and indicators stay as training chose them; train again to choose them afresh"));
        }
        Ok((Self::build(state, &cancel_only)?, warnings))
    }

    /// The model of both models' rows, which must have the same columns and stated settings.
    pub fn merged(&self, other: &Self) -> Result<Self> {
        let (mut mine, mut theirs) = (self.state.clone(), other.state.clone());
        mine.align(&mut theirs)?;
        mine.learned.add(&theirs.learned, 1.0)?;
        mine.totals.iter_mut().zip(&theirs.totals).for_each(|(total, more)| *total += more);
        match (mine.stats.take(), &theirs.stats) {
            (Some(stats), Some(more)) => mine.stats = Some(stats.merge(more)),
            _ => mine.append(theirs.rows.as_ref(), &theirs.names),
        }
        mine.rows_read += theirs.rows_read;
        Self::build(mine, &())
    }

    /// What these rows alone teach, under this model's settings and cut points, so that the
    /// results for several shards can be [`merged`](Self::merged). For `gmm` it is one round of
    /// EM from this model's components.
    pub fn of_shard(
        &self,
        table: Table,
        weight: Option<&str>,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let (mut state, cancel_only) = (self.state.clone(), CancelOnly(&progress));
        let (labelled, examples) = state.read(table, weight, &mut Vec::new())?;
        state.learned = state.learned.of_rows(
            &examples,
            FitContext::new(&self.objective, state.settings.seed, &cancel_only),
        )?;
        (state.totals, state.rows_read) = (examples.totals(), labelled.rows_read);
        if state.rows.is_some() {
            (state.rows, state.names) = (Some(examples), labelled.names);
        }
        Self::build(state, &cancel_only)
    }
}

impl ModelState {
    pub(super) fn update(
        &mut self,
        table: Table,
        change: Change,
        weight: Option<&str>,
        warnings: &mut Vec<Warning>,
        progress: &dyn Monitor,
    ) -> Result<()> {
        let (labelled, examples) = self.read(table, weight, warnings)?;
        let sign = if change == Change::Add { 1.0 } else { -1.0 };
        if change == Change::Add {
            self.append(Some(&examples), &labelled.names);
            self.rows_read += labelled.rows_read;
        } else if let Some(rows) = &self.rows {
            self.rows = Some(without(rows, &examples)?);
        }
        let objective = Objective::new(&self.settings, &self.target, &self.totals)?;
        let taught = self
            .learned
            .of_rows(&examples, FitContext::new(&objective, self.settings.seed, progress))?;
        self.learned.add(&taught, sign)?;
        for (total, more) in self.totals.iter_mut().zip(examples.totals()) {
            if sign < 0.0 && more > *total * (1.0 + 1e-12) {
                return Err(Error::NotLearned { row: None });
            }
            *total =
                Some(*total + sign * more).filter(|left| *left > 1e-12 * *total).unwrap_or(0.0);
        }
        if self.totals.iter().all(|&total| total == 0.0) {
            Err(none_left(&self.spec))
        } else {
            Ok(())
        }
    }

    /// Encodes labelled rows, and makes room for whatever is new in them.
    fn read(
        &mut self,
        table: Table,
        weight: Option<&str>,
        warnings: &mut Vec<Warning>,
    ) -> Result<(Labelled, Examples)> {
        let (mut roles, earlier, places) =
            (self.roles.clone(), self.target.clone(), Renumbering::none(&*self.layout()?));
        if let Some(weight) = weight {
            roles.weight = Some(table.column(weight)?.name.clone());
        }
        (roles.group, roles.order) = (None, None);
        let features =
            self.encoder.fields.iter().filter_map(|field| table.column(&field.name).ok());
        features.into_iter().try_for_each(refuse_infinite)?;
        let labelled = Labelled::read(table, &roles, &mut self.target, warnings)?;
        let points = self.encoder.learn(&labelled.table)?;
        let layout = self.layout()?;
        self.renumber(&layout, &places, &self.target.places_of(&earlier));
        let examples = labelled.examples(points, layout);
        Ok((labelled, examples))
    }

    /// Gives both models one encoder and one list of classes.
    pub(super) fn align(&mut self, other: &mut Self) -> Result<()> {
        if self.target.task != other.target.task {
            return Err(Error::Shape("the two models have different tasks".into()));
        }
        let (earlier, stay) = (self.target.clone(), Renumbering::none(&*self.layout()?));
        let places = self.encoder.absorb(&other.encoder)?;
        self.target.add(other.target.classes.iter().map(String::as_str))?;
        let layout = self.layout()?;
        self.renumber(&layout, &stay, &self.target.places_of(&earlier));
        other.renumber(&layout, &places, &self.target.places_of(&other.target));
        (other.encoder, other.target) = (self.encoder.clone(), self.target.clone());
        Ok(())
    }

    fn renumber(&mut self, layout: &Arc<Layout>, places: &Renumbering, classes: &[usize]) {
        self.learned.renumber(layout, places, classes);
        self.rows = self.rows.as_ref().map(|rows| rows.renumbered(layout, places, classes));
        self.stats = self.stats.as_ref().map(|stats| stats.renumbered(layout, places, classes));
        if layout.classes > 0 {
            self.totals = Renumbering::scatter(&self.totals, classes, layout.classes, 0.0);
        }
    }

    fn append(&mut self, later: Option<&Examples>, names: &[String]) {
        let (Some(rows), Some(later)) = (&self.rows, later) else { return };
        self.rows = Some(rows.followed_by(later, self.rows_read));
        if !names.is_empty() && self.learned.keeps_rows() {
            let all = Arc::make_mut(&mut self.names);
            all.resize(self.rows_read, String::new());
            all.extend_from_slice(names);
        }
    }
}

fn none_left(model: impl ToString) -> Error {
    Error::unsupported(model, "lose these rows", "it would have none left")
}

/// Takes each unwanted row's weight from the latest rows with the same cells and answer.
fn without(rows: &Examples, unwanted: &Examples) -> Result<Examples> {
    let key =
        |examples: &Examples, row: usize| (examples.cells(row), examples.answers[row].to_bits());
    let mut owed = HashMap::<_, (f64, usize)>::new();
    for row in 0..unwanted.rows() {
        owed.entry(key(unwanted, row)).or_insert((0.0, unwanted.origins[row])).0 +=
            unwanted.weight(row);
    }
    let mut weights: Vec<f64> = (0..rows.rows()).map(|row| rows.weight(row)).collect();
    for (row, weight) in weights.iter_mut().enumerate().rev() {
        if let Some((owed, _)) = owed.get_mut(&key(rows, row)) {
            let taken = owed.min(*weight);
            (*owed, *weight) = (*owed - taken, *weight - taken);
        }
    }
    if let Some(origin) = owed.values().filter(|owed| owed.0 > 1e-12).map(|owed| owed.1).min() {
        return Err(Error::NotLearned { row: Some(origin + 1) });
    }
    let kept: Vec<usize> =
        (0..rows.rows()).filter(|&row| weights[row] > 1e-12 * rows.weight(row)).collect();
    if kept.is_empty() {
        return Err(none_left("the model"));
    }
    let weights = kept.iter().any(|&row| weights[row] != 1.0).then(|| Arc::new(weights));
    Ok(Examples { weights, ..rows.clone() }.select(&kept))
}
