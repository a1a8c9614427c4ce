//! Adding rows to a model, taking them out, and merging two models. Each gives a new model, so an
//! error leaves the old one as it was.

use std::collections::HashMap;
use std::sync::Arc;

use nabe_core::advice::{Advice, OptionName};
use nabe_core::features::{Layout, Renumbering, refuse_infinite};
use nabe_core::memory;
use nabe_core::monitor::{CancelOnly, Monitor};
use nabe_core::table::{StringBuffer, Table};
use nabe_models::conformal::HeldOutErrors;
use nabe_models::data::{Examples, Labelled, Objective, Twins, wild};
use nabe_models::families::{Fitted, Params};
use nabe_models::family::{FitContext, Prebuilt};

use super::Model;
use super::drift::profile_to_keep;
use crate::model::ModelState;
use crate::{Code, Error, Progress, Result, Warning};

/// The kind of change that an update makes with its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// Learns the rows, with any new classes, categories and words.
    Add,
    /// Unlearns the rows.
    Remove,
}

impl Model {
    /// Fails with the reason if this model cannot be updated.
    pub fn check_updatable(&self) -> Result<()> {
        let members = self.state.learned.members();
        let reason = members.iter().find_map(|member| member.params().properties().not_updatable);
        reason.map_or(Ok(()), |reason| Err(Error::unsupported(self.spec(), "be updated", reason)))
    }

    /// Returns the model with these labelled rows added or removed. Whatever was tuned stays as it
    /// is. `weight` names a column of row weights, in place of the one that training had.
    pub fn updated(
        &self,
        table: Table,
        change: Change,
        weight: Option<&str>,
        progress: &dyn Progress,
    ) -> Result<(Self, Vec<Warning>)> {
        self.check_updatable()?;
        self.check_unchanged()?;
        let (mut state, mut warnings, cancel_only) =
            (self.current_state(), Vec::new(), CancelOnly(&progress));
        // Rows that stay unread keep their checksums, so the new model goes on checking them.
        let stays_unread = change == Change::Add && self.is_mapped() && state.is_prebuilt();
        if !stays_unread {
            state = self.state_to_change()?;
        }
        self.guarded(|| state.update(table, change, weight, &mut warnings, &cancel_only))?;
        if matches!(&state.learned, Fitted::Bayes(_, stats) if stats.has_transform()) {
            warnings.push(Warning::new(Code::Kept, "the bins and indicators stay as training chose them; train again to choose them afresh"));
        }
        let can_wait = (change == Change::Add && state.rows.is_some() && state.roles.as_given)
            || (stays_unread && state.is_prebuilt());
        let file = self.file.clone().filter(|_| stays_unread);
        let model = Self::unbuilt(state, file)?.descended_from(self);
        let model =
            self.guarded(|| if can_wait { Ok(model) } else { model.built(&cancel_only) })?;
        Ok((model, warnings))
    }

    fn is_mapped(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.is_mapped())
    }

    /// Returns a copy of the state that shares its arrays, after checking all of them.
    pub(super) fn state_to_change(&self) -> Result<ModelState> {
        if self.file.is_some() {
            self.verify()?;
        }
        self.intact(self.state.check_lent_rows(true))?;
        Ok(self.current_state())
    }

    fn current_state(&self) -> ModelState {
        let mut state = self.state.clone();
        if let Some(estimator) = self.estimator.get() {
            state.prebuilt = estimator.members().iter().map(|it| it.prebuilt(false)).collect();
        }
        state
    }

    /// Merges two models into the model of all their rows. They must have the same columns and
    /// stated settings.
    pub fn merged(&self, other: &Self) -> Result<Self> {
        let (mut state, mut other_state) = (self.state_to_change()?, other.state_to_change()?);
        state.align(&mut other_state)?;
        state.outdate_errors();
        state.learned.add(&other_state.learned, 1.0)?;
        let layout = state.layout()?;
        state.profile = state.profile.zip(other_state.profile.as_ref()).map(|(mut own, more)| {
            own.add(more, 1.0, &layout);
            own
        });
        state.totals.iter_mut().zip(&other_state.totals).for_each(|(total, more)| *total += more);
        match (state.stats.take(), &other_state.stats) {
            (Some(stats), Some(more)) => state.stats = Some(stats.merge(more)),
            _ => state.append(other_state.rows.as_ref(), &other_state.names)?,
        }
        state.rows_read += other_state.rows_read;
        state.refit(&())?;
        other.intact(Ok(Self::build(state, &())?.descended_from(self).readable_by(other.audience)))
    }

    /// Fits a model to these rows alone, with this model's settings and cut points, so that the
    /// results for several shards can be [`merged`](Self::merged). For `gmm` it is one round of EM
    /// from this model's components.
    pub fn of_shard(
        &self,
        table: Table,
        weight: Option<&str>,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let (mut state, cancel_only) = (self.state_to_change()?, CancelOnly(&progress));
        state.prebuilt.clear();
        state.outdate_errors();
        let (labelled, examples) = state.read(table, weight, &mut Vec::new())?;
        let context = FitContext::new(&self.objective, state.settings.seed, &cancel_only);
        state.learned = state.learned.learn_more(&examples, context)?;
        if let Some(like) = state.profile.take() {
            state.profile = profile_to_keep(&examples, Some(&like), &cancel_only)?;
        }
        (state.totals, state.rows_read) = (examples.totals(), labelled.rows_read);
        if state.rows.is_some() {
            state.rows = Some(examples);
            state.names = state.names_to_keep(&labelled);
            state.refit(&cancel_only)?;
            return Ok(Self::unbuilt(state, None)?.descended_from(self));
        }
        Ok(Self::build(state, &cancel_only)?.descended_from(self))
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
        self.outdate_errors();
        if change == Change::Add {
            self.test_before_learning(&examples, progress)?;
            self.append(Some(&examples), &self.names_to_keep(&labelled))?;
            for (prebuilt, member) in self.prebuilt.iter_mut().zip(self.learned.members()) {
                if let (Params::Knn(spec), Some(stats)) = (member.params(), prebuilt.stats.take()) {
                    prebuilt.stats = stats.with_rows(&spec, &examples);
                }
            }
            self.rows_read += labelled.rows_read;
            let clips = self.learned.refits()
                && examples.layout.classes == 0
                && self.roles.exposure.is_none();
            if let Some(rows) = self.rows.as_ref().filter(|_| clips && !self.roles.as_given) {
                warnings.extend(wild::note(&self.target.name, &rows.targets, &labelled.origins));
            }
        } else if let Some(rows) = &self.rows {
            self.rows = Some(without((rows, &self.names), (&examples, &labelled.kept_names()))?);
            self.prebuilt.clear();
        }
        let objective = Objective::new(&self.settings, &self.target, &self.totals)?;
        let learned = self
            .learned
            .learn_more(&examples, FitContext::new(&objective, self.settings.seed, progress))?;
        self.learned.add(&learned, sign)?;
        if let Some(profile) = &mut self.profile
            && let Some(more) = profile_to_keep(&examples, Some(profile), progress)?
        {
            profile.add(&more, sign, &examples.layout);
        }
        for (total, more) in self.totals.iter_mut().zip(examples.totals()) {
            if sign < 0.0 && more > *total * (1.0 + 1e-12) {
                return Err(Error::NotLearned { row: None });
            }
            *total = Some(*total + sign * more)
                .filter(|remaining| *remaining > 1e-12 * *total)
                .unwrap_or(0.0);
        }
        if self.totals.iter().all(|&total| total == 0.0) {
            return Err(none_left(&self.spec));
        }
        if change == Change::Remove {
            self.forget(&examples)?;
        }
        self.refit(progress)
    }

    fn refit(&mut self, progress: &dyn Monitor) -> Result<()> {
        let refits = self.learned.refits();
        let Some(rows) = self.rows.as_mut().filter(|_| refits) else { return Ok(()) };
        rows.redundancy = Twins::find(rows, progress)?.apply(rows).redundancy;
        let objective = Objective::new(&self.settings, &self.target, &self.totals)?;
        let context = FitContext::new(&objective, self.settings.seed, progress);
        self.learned.refit(&mut None, rows, context)
    }

    /// Encodes labelled rows, extending the model with any new classes, categories and words.
    fn read(
        &mut self,
        table: Table,
        weight: Option<&str>,
        warnings: &mut Vec<Warning>,
    ) -> Result<(Labelled, Examples)> {
        let (mut roles, earlier, renumbering) =
            (self.roles.clone(), self.target.clone(), Renumbering::none(&*self.layout()?));
        if let Some(weight) = weight {
            roles.weight = Some(table.column(weight)?.name.clone());
        }
        let features =
            self.encoder.fields.iter().filter_map(|field| table.column(&field.name).ok());
        features.into_iter().try_for_each(refuse_infinite)?;
        let labelled = Labelled::read(table, &roles, &mut self.target, warnings)?;
        let points = self.encoder.learn(&labelled.table)?;
        let (layout, classes) = (self.layout()?, self.target.indices_of(&earlier));
        if !classes.iter().copied().eq(0..classes.len()) {
            // Renumbering reads every row's class, which may be unchecked so far.
            self.rows.as_ref().map_or(Ok(()), Examples::validate)?;
        }
        let stats = Vec::from_iter(self.prebuilt.iter_mut().map(|prebuilt| prebuilt.stats.take()));
        self.renumber(&layout, &renumbering, &classes);
        for (prebuilt, stats) in self.prebuilt.iter_mut().zip(stats) {
            prebuilt.stats = stats.map(|stats| stats.renumbered(&layout, &renumbering, &classes));
        }
        self.learned.params().check_rows(&layout, &points, &|row| labelled.origins[row])?;
        let groups = labelled.stored_groups(&roles, self.rows_read);
        let examples = Examples { groups, ..labelled.examples(points, layout) };
        Ok((labelled, examples))
    }

    /// Gives both models one encoder and one list of classes.
    pub(super) fn align(&mut self, other: &mut Self) -> Result<()> {
        if self.target.task != other.target.task {
            return Err(Error::Shape("the two models have different tasks".into()));
        }
        let (earlier, unchanged) = (self.target.clone(), Renumbering::none(&*self.layout()?));
        let renumbering = self.encoder.absorb(&other.encoder)?;
        self.target.add(other.target.classes.iter().map(String::as_str))?;
        let layout = self.layout()?;
        self.renumber(&layout, &unchanged, &self.target.indices_of(&earlier));
        other.renumber(&layout, &renumbering, &self.target.indices_of(&other.target));
        (other.encoder, other.target) = (self.encoder.clone(), self.target.clone());
        Ok(())
    }

    pub(super) fn renumber(
        &mut self,
        layout: &Arc<Layout>,
        renumbering: &Renumbering,
        classes: &[usize],
    ) {
        self.prebuilt.iter_mut().for_each(Prebuilt::keep_indexes);
        self.learned.renumber(layout, renumbering, classes);
        self.rows = self.rows.as_ref().map(|rows| rows.renumbered(layout, renumbering, classes));
        self.profile.iter_mut().for_each(|profile| profile.renumber(layout, renumbering));
        self.stats =
            self.stats.as_ref().map(|stats| stats.renumbered(layout, renumbering, classes));
        if let HeldOutErrors::Measured(errors) = &mut self.errors {
            errors.renumber(classes);
        }
        if layout.classes > 0 {
            self.totals = Renumbering::scatter(&self.totals, classes, layout.classes, 0.0);
        }
    }

    /// Returns the rows' names only if the model already has names. A column that was only guessed
    /// to hold them is not saved.
    fn names_to_keep(&self, rows: &Labelled) -> StringBuffer {
        if self.names.len() > 0 { rows.kept_names() } else { StringBuffer::default() }
    }

    fn append(&mut self, later: Option<&Examples>, names: &StringBuffer) -> Result<()> {
        let (Some(rows), Some(later)) = (&self.rows, later) else { return Ok(()) };
        memory::require(growth(rows, later) as f64, || {
            let fix = "save the model and open it again, which maps its rows";
            (format!("adding {} rows", later.rows()), fix.into())
        })?;
        self.rows = Some(rows.followed_by(later, self.rows_read));
        if names.len() > 0 && self.learned.keeps_rows() {
            let unnamed = std::iter::repeat_n("", self.rows_read.saturating_sub(self.names.len()));
            self.names.extend(unnamed.chain(names.iter()));
        }
        Ok(())
    }
}

/// Estimates the bytes that appending `later` to `rows` allocates.
fn growth(rows: &Examples, later: &Examples) -> usize {
    let (a, b) = (&rows.points, &later.points);
    let terms = a.sparse.iter().zip(&b.sparse).map(|(a, b)| {
        a.columns.growth(b.columns.len(), false) + a.values.growth(b.values.len(), false)
    });
    // The answers stand for the origins, the weights and the starts of sparse rows too.
    a.numbers.growth(&b.numbers)
        + a.codes.growth(b.codes.len(), false)
        + 4 * rows.targets.growth(later.rows(), false)
        + terms.sum::<usize>()
}

fn none_left(model: impl ToString) -> Error {
    Error::unsupported(model, "lose these rows", "it would have none left")
}

/// Builds the error that asks for a weight. Without a weight, removing could mean the whole row or
/// one of the copies that it stands for.
fn weight_needed(origin: usize, weight: f64) -> Error {
    let fault = format!("row {} was learned with the weight {weight}; remove it with ", origin + 1);
    Error::Options(Advice::new(fault).option(OptionName::Weight, weight))
}

/// Subtracts each unwanted row's weight from the latest rows with the same values and target, and
/// first from those that have its name too.
fn without(
    (rows, names): (&Examples, &StringBuffer),
    (unwanted, unwanted_names): (&Examples, &StringBuffer),
) -> Result<Examples> {
    let cells = rows.points.numbers.width() + rows.points.category_columns + 4;
    memory::require(8.0 * (rows.rows() + 2 * unwanted.rows()) as f64 * cells as f64, || {
        ("a copy of the rows that stay".into(), "train again without these rows".into())
    })?;
    let mut weights: Vec<f64> = (0..rows.rows()).map(|row| rows.weight(row)).collect();
    let mut pending: Vec<f64> = (0..unwanted.rows()).map(|row| unwanted.weight(row)).collect();
    let have_names = names.len() > 0 && unwanted_names.len() > 0;
    for by_name in have_names.then_some(true).into_iter().chain([false]) {
        let key = |examples: &Examples, names: &StringBuffer, row: usize| {
            let name = by_name.then(|| names.get(examples.origins[row]).map(str::to_owned));
            (examples.cells(row), examples.targets[row].to_bits(), name)
        };
        let mut waiting = HashMap::<_, Vec<usize>>::new();
        for row in (0..unwanted.rows()).rev().filter(|&row| pending[row] > 1e-12) {
            waiting.entry(key(unwanted, unwanted_names, row)).or_default().push(row);
        }
        for (row, weight) in weights.iter_mut().enumerate().rev() {
            let Some(alike) = waiting.get_mut(&key(rows, names, row)) else { continue };
            while let Some(&first) = alike.last().filter(|_| *weight > 0.0) {
                if unwanted.weights.is_none() && *weight != 1.0 {
                    return Err(weight_needed(unwanted.origins[first], *weight));
                }
                let taken = pending[first].min(*weight);
                (pending[first], *weight) = (pending[first] - taken, *weight - taken);
                alike.pop_if(|_| pending[first] == 0.0);
            }
        }
        if pending.iter().all(|&weight| weight <= 1e-12) {
            break;
        }
    }
    if let Some(row) = pending.iter().position(|&weight| weight > 1e-12) {
        return Err(Error::NotLearned { row: Some(unwanted.origins[row] + 1) });
    }
    let kept: Vec<usize> =
        (0..rows.rows()).filter(|&row| weights[row] > 1e-12 * rows.weight(row)).collect();
    if kept.is_empty() {
        return Err(none_left("the model"));
    }
    let weights = kept.iter().any(|&row| weights[row] != 1.0).then(|| weights.into());
    Ok(Examples { weights, ..rows.clone() }.select(&kept))
}
