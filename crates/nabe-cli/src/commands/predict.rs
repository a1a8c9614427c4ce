use std::mem::take;

use clap::Args;
use nabe::table::{Labels, Table};
use nabe::{Model, Predictions};
use nabe_io::output::Field;
use nabe_io::{FILE_NAMES, Place};

use crate::failure::{About, Failure, Result};
use crate::files::{Destination, Saved, finish_table, load};
use crate::flags::{List, share, threshold};
use crate::multi_label;
use crate::query::Query;
use crate::terminal::Terminal;

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    output: Destination,
    /// Add each class's probability, as p_CLASS
    #[arg(long)]
    proba: bool,
    /// Add `lower` and `upper`, or a `set` of classes, that hold the truth for this share of rows
    #[arg(long, value_name = "P", value_parser = share)]
    coverage: Option<f64>,
    /// Add q_P for each P: the amount that the truth lies under for that share of rows
    #[arg(long, value_name = "P,P", value_parser = share, value_delimiter = ',')]
    quantiles: Vec<f64>,
    /// Predict this class from this probability up
    #[arg(long, value_name = "CLASS=P", value_parser = threshold, allow_hyphen_values = true)]
    threshold: Option<(String, f64)>,
    /// Add reason_1, effect_1, …: the N columns that move each row furthest from the typical one
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    reasons: Option<u16>,
    /// Copy these columns of the data; for documents, sound and pictures, `file` is their name, and
    /// for --text, `text` is the message
    #[arg(long, value_name = "COLS")]
    keep: Vec<List>,
    #[command(flatten)]
    query: Query,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let mut writer = self.output.writer(&self.query.inputs(), terminal)?;
        let saved = load(&self.query.model)?;
        let model = saved.model(&self.query.model)?;
        if let Saved::Labels(_) = saved {
            multi_label::refuse(&[
                ("--coverage", self.coverage.is_some()),
                ("--threshold", self.threshold.is_some()),
                ("--reasons", self.reasons.is_some()),
            ])?;
        }
        model.check_predicts().about(&Place::of(&self.query.model))?;
        if self.proba && model.classes().is_empty() {
            return Err(Failure::usage("--proba needs classes, and this model predicts amounts"));
        }
        let place = Place::of(&self.query.model);
        let threshold =
            self.threshold.as_ref().map(|(class, level)| model.threshold(class, *level));
        let threshold = threshold.transpose().about(&place)?;
        if (1..self.quantiles.len()).any(|at| self.quantiles[..at].contains(&self.quantiles[at])) {
            return Err(Failure::usage("--quantiles names a share twice"));
        } else if !self.quantiles.is_empty() {
            model.check_quantiles(&self.quantiles).about(&place)?;
        }
        let mut options = self.query.unlabelled(model);
        for name in self.query.reading.id.iter().chain(&List::flatten(&self.keep)) {
            options.copied.extend((!options.copied.contains(name)).then(|| name.clone()));
        }
        let reasons = usize::from(self.reasons.unwrap_or(0));
        let models = if let Saved::Labels(all) = &saved { all.models().len() } else { 1 };
        let width = models * model.classes().len() + self.quantiles.len() + 8 * reasons;
        self.query.each_batch(model, &options, width, terminal, |mut rows| {
            let names = rows.table.column(FILE_NAMES).ok().map(|column| column.cells.clone());
            let (answers, warnings) = rows.with_table(|table| {
                if let Saved::Labels(all) = &saved {
                    let mut found = all.predict(&table, terminal)?;
                    let warnings = take(&mut found[0].warnings);
                    return Ok((multi_label::answers(all, &found, self.proba), warnings));
                }
                let mut found = match self.coverage {
                    Some(coverage) => model.predict_covering(&table, coverage, terminal),
                    None => model.predict(&table, terminal),
                }?;
                threshold.inspect(|threshold| threshold.apply(&mut found));
                let details = self.details(model, (&table, &found), terminal)?;
                let warnings = take(&mut found.warnings);
                Ok((self.answers(model, found)?.into_iter().chain(details).collect(), warnings))
            })?;
            terminal.notes(&warnings);
            // Nothing else would tell which answer is for which of a folder's files.
            let is_listed = rows.source.files.as_ref().is_some_and(|files| files.are_listed);
            let names = names.filter(|_| is_listed && options.copied.is_empty());
            let mut fields =
                names.map(|names| Field::from_cells("file", names)).unwrap_or_default();
            for column in rows.copies.into_columns() {
                let clashes = answers.iter().any(|(name, _)| *name == column.name);
                let name = if clashes { format!("input_{}", column.name) } else { column.name };
                fields.extend(Field::from_cells(&name, column.cells));
            }
            fields.extend(answers);
            Ok(writer.write(&fields)?)
        })?;
        finish_table(writer, terminal)
    }

    /// The columns of `--quantiles` and `--reasons`.
    fn details(
        &self,
        model: &Model,
        (table, predicted): (&Table, &Predictions),
        terminal: &Terminal,
    ) -> nabe::Result<Vec<(String, Field)>> {
        let (levels, mut fields) = (&self.quantiles, Vec::new());
        if !levels.is_empty() {
            let all = model.quantiles(table, predicted, levels, terminal)?;
            fields.extend(levels.iter().enumerate().map(|(at, level)| {
                let column = all.iter().skip(at).step_by(levels.len());
                (format!("q_{level}"), Field::Numbers(column.copied().collect()))
            }));
        }
        let Some(count) = self.reasons.map(usize::from) else { return Ok(fields) };
        let all = model.reasons(table, predicted, count, terminal)?;
        for rank in 1..=count {
            let reasons = || all.iter().map(|row| row.get(rank - 1));
            let columns = reasons().map(|reason| reason.map(|it| &it.column));
            let effects = reasons().map(|reason| reason.map_or(f64::NAN, |it| it.effect));
            fields.push((format!("reason_{rank}"), Field::Strings(columns.collect())));
            fields.push((format!("effect_{rank}"), Field::Numbers(effects.collect())));
        }
        Ok(fields)
    }

    fn answers(
        &self,
        model: &Model,
        predictions: Predictions,
    ) -> nabe::Result<Vec<(String, Field)>> {
        let (classes, name) = (model.classes(), "prediction".to_owned());
        if classes.is_empty() {
            let end = |(at, name): (usize, &str)| {
                let ends = predictions.intervals.iter().map(|ends| ends[at]);
                (name.to_owned(), Field::Numbers(ends.collect()))
            };
            let ends =
                ["lower", "upper"].into_iter().enumerate().filter(|_| self.coverage.is_some());
            let amounts = (name, Field::Numbers(predictions.outputs));
            return Ok([amounts].into_iter().chain(ends.map(end)).collect());
        }
        let codes = predictions.classes.iter().map(|&class| class as u32).collect();
        let labels = Labels::new(classes.to_vec(), codes)?;
        let probabilities =
            classes.iter().enumerate().filter(|_| self.proba).map(|(position, class)| {
                let column =
                    predictions.outputs.chunks_exact(classes.len()).map(|row| row[position]);
                (format!("p_{class}"), Field::Numbers(column.collect()))
            });
        let sets = self.coverage.map(|_| ("set".to_owned(), sets(classes, &predictions)));
        Ok([(name, Field::Strings(labels))].into_iter().chain(sets).chain(probabilities).collect())
    }
}

/// Each row's set as a JSON list, with the likeliest class first.
fn sets(classes: &[String], Predictions { outputs, sets, .. }: &Predictions) -> Field {
    let list = |(set, output): (&[bool], &[f64])| {
        let mut members = Vec::from_iter((0..classes.len()).filter(|&class| set[class]));
        members.sort_by(|&a, &b| output[b].total_cmp(&output[a]));
        Some(serde_json::Value::from_iter(members.iter().map(|&at| &*classes[at])).to_string())
    };
    let rows = sets.chunks_exact(classes.len()).zip(outputs.chunks_exact(classes.len()));
    Field::Strings(rows.map(list).collect())
}
