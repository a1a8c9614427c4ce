use std::collections::HashSet;

use clap::Args;
use nabe::table::Table;
use nabe::{Change, Code, Index, Model, Warning};
use nabe_io::output::{Lock, Output};
use nabe_io::{FILE_WEIGHTS, Place};
use serde_json::json;

use crate::correction::{STATED_WEIGHT, Uncorrected, with_weight};
use crate::failure::{About, Failure, Result};
use crate::files::{Saved, after_saving, audience, load};
use crate::indexes;
use crate::page::counted;
use crate::query::Query;
use crate::rows::{Rows, read};
use crate::signals::succeed_once_saved;
use crate::terminal::Terminal;

/// An update of up to this many rows is taken for a correction, and its effect is checked. Among
/// more, some mistakes are to be expected.
const MAX_CORRECTED: usize = 20;
/// An update of up to this many rows is taken for a correction if `--label` gives them all one
/// class.
const MAX_RELABELLED: usize = 1000;
/// Up to this many rows, a neighbour model is checked even if that alone makes it read them.
const MAX_READ_TO_CHECK: usize = 50_000;

#[derive(Args)]
pub struct Flags {
    /// Take the rows out of the model, or their ids out of the index
    #[arg(long)]
    remove: bool,
    /// Count each row N times, or as many times as a column says [default: as in training]
    #[arg(long, value_name = "N|COL", allow_negative_numbers = true)]
    weight: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    query: Query,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let path = &self.query.model;
        terminal.working("waiting for another writer of the model");
        let lock = Lock::acquire(path)?;
        let model = match load(path)? {
            Saved::Model(model) => model,
            Saved::Labels(_) => return Err(nabe::Error::HoldsLabels).about(&Place::of(path)),
            Saved::Index(index) => return self.update_index(&index, lock, terminal),
        };
        model.check_updatable().about(&Place::of(path))?;
        Output::check(path, &[])?;

        let mut rows = self.labelled_rows(&model, terminal)?;
        let weight = self.weight_column(&model, &mut rows)?;
        let unlabelled = rows.table.column(model.target()).map_or(0, |found| found.cells.missing());
        let count = rows.table.rows() - unlabelled;
        let limit = if self.query.reading.label.is_some() { MAX_RELABELLED } else { MAX_CORRECTED };
        let is_correction = !self.remove && !model.classes().is_empty() && count <= limit;
        let mut corrections = is_correction.then(|| rows.table.clone());

        let change = if self.remove { Change::Remove } else { Change::Add };
        terminal.working("updating");
        let (updated, mut later) =
            rows.with_table(|table| model.updated(table, change, weight, terminal))?;
        let is_unread = !updated.is_built() && updated.kept_count() > MAX_READ_TO_CHECK;
        if corrections.take_if(|_| is_unread).is_some() {
            let message = "the model is too large to check at once whether it now predicts these \
                           labels; nabe evaluate shows that";
            later.push(Warning::new(Code::Unchecked, message));
        }
        terminal.notes(&later);
        // This is only advice, so a check that cannot be made must not fail the update.
        let uncorrected =
            corrections.and_then(|table| Uncorrected::find(&model, &updated, &table).ok()?);

        // Rows that are taken out leave nothing of theirs in the file.
        let added = if self.remove { Vec::new() } else { self.query.inputs() };
        let updated = updated.readable_by(audience(&added, path, terminal));
        succeed_once_saved();
        // Appending would leave removed rows in the file.
        if self.remove { lock.save(&updated) } else { lock.append(&updated) }?;
        drop(lock);
        note_new_classes(&model, &updated, terminal);

        let mut warnings = [rows.warnings, later].concat();
        warnings.extend(uncorrected.as_ref().map(|found| found.warning(count)));
        terminal.reword(&mut warnings);
        let (key, verb) = if self.remove { ("removed", "Removed") } else { ("added", "Added") };
        let summary = json!({
            "model": path.to_string_lossy(), key: count, "classes": updated.classes(),
            "uncorrected": uncorrected, "warnings": warnings,
        });
        let reported = terminal.report(self.json, &summary, |page| {
            page.line(format!("{verb} {}.", counted(count, "row")));
            if let (Some(_), Some(warning)) = (&uncorrected, warnings.last()) {
                page.line(&warning.message);
            }
        });
        after_saving(reported, terminal)
    }

    fn update_index(&self, index: &Index, lock: Lock, terminal: &Terminal) -> Result {
        if self.weight.is_some() {
            return Err(Failure::usage("an index has no weights; leave --weight out"));
        }
        let (path, id) =
            (&self.query.model, self.query.reading.id.clone().or(index.state().id_column.clone()));
        Output::check(path, &[])?;
        let options = indexes::options(&self.query.reading, index, id.as_ref());
        let mut rows = Rows::new(read(self.query.file()?, &options, terminal)?, 0)?;
        let (count, mut warnings) = (rows.table.rows(), std::mem::take(&mut rows.warnings));
        terminal.working("updating");
        let (removed, replaced) = match self.remove {
            true => indexes::remove(index, rows, &options).map(|()| (count, 0))?,
            false => (0, indexes::write(index, rows, &options, terminal)?),
        };
        succeed_once_saved();
        let inputs = if self.remove { Vec::new() } else { self.query.inputs() };
        lock.save_index(index, audience(&inputs, path, terminal))?;
        drop(lock);
        terminal.reword(&mut warnings);
        let added = count - removed - replaced;
        let summary = json!({
            "index": path.to_string_lossy(), "added": added, "replaced": replaced, "removed": removed,
            "rows": index.len(), "warnings": warnings,
        });
        let reported = terminal.report(self.json, &summary, |page| match self.remove {
            true => page.line(format!("Removed {}.", counted(removed, "vector"))),
            false => {
                page.line(format!("Added {}, and replaced {replaced}.", counted(added, "vector")))
            }
        });
        after_saving(reported, terminal)
    }

    /// The rows, with their labels in a column of the name that the model knows.
    fn labelled_rows(&self, model: &Model, terminal: &Terminal) -> Result<Rows> {
        let mut options = self.query.options(model, model.training_features());
        options.reserved.extend(self.weight.iter().chain(&model.roles().weight).cloned());
        options.reserved.extend(model.roles().order.clone());
        options.as_typed.extend(model.roles().id.iter().chain(&model.roles().group).cloned());
        let mut rows = self.query.read(model, &options, terminal)?;
        if model.roles().unlabelled {
            return Ok(rows);
        }
        let Some(target) = rows.target.take() else {
            let (place, name) = (self.query.place(), options.target.unwrap_or_default());
            return Err(Failure::data(
                format!("{place}: there is no column {name:?} of labels"),
                "name the column with --target, or label every row with --label CLASS",
            ));
        };
        rows.table = rows.with_table(|table| {
            let mut columns = table.into_columns();
            for column in columns.iter_mut().filter(|column| column.name == target) {
                column.name = model.target().to_owned();
            }
            Table::new(columns)
        })?;
        Ok(rows)
    }

    /// A number that names no column is every row's weight, and is added as a column.
    fn weight_column(&self, model: &Model, rows: &mut Rows) -> Result<Option<&str>> {
        let Some(stated) = &self.weight else {
            let has = |name: &str| rows.table.column(name).is_ok();
            // A format's own weights and those that Python passes are no column of the user's.
            let is_column = |name: &&str| *name != FILE_WEIGHTS && model.settings().note.is_none();
            let trained = model.roles().weight.as_deref().filter(is_column);
            return match trained.filter(|name| !has(name)) {
                _ if has(FILE_WEIGHTS) => Ok(Some(FILE_WEIGHTS)),
                None => Ok(None),
                Some(name) => Err(Failure::data(
                    format!(
                        "{}: there is no column {name:?} of weights, as there was in training",
                        self.query.place()
                    ),
                    "add that column, or give every row one weight, as with --weight 1",
                )),
            };
        };
        match stated.parse::<f64>().ok().filter(|_| rows.table.column(stated).is_err()) {
            None => Ok(Some(stated)),
            Some(weight) if weight > 0.0 && weight.is_finite() => {
                rows.table = rows.with_table(|table| with_weight(table, weight))?;
                Ok(Some(STATED_WEIGHT))
            }
            Some(_) => Err(Failure::usage("--weight takes a number above 0, or a column")),
        }
    }
}

fn note_new_classes(before: &Model, after: &Model, terminal: &Terminal) {
    let known = HashSet::<&String>::from_iter(before.classes());
    match Vec::from_iter(after.classes().iter().filter(|class| !known.contains(class)))[..] {
        [] => {}
        [class] => terminal.tell(&format!("{class:?} is a new class")),
        [first, ref others @ ..] => terminal
            .tell(&format!("{first:?} and {} are new classes", counted(others.len(), "other"))),
    }
}
