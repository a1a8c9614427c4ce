use std::path::PathBuf;

use clap::Args;
use nabe::advice::{Advice, OptionName};
use nabe::{Dataset, Model, Settings, Spec, Trainer, Warning};
use nabe_io::output::Output;
use serde_json::json;

use crate::failure::{About, Failure, Result};
use crate::files::{after_saving, save_model};
use crate::multi_label;
use crate::page::counted;
use crate::rows::each_batch;
use crate::terminal::Terminal;
use crate::training::{Training, note_target_findings};
use crate::wording::quoted_path;

#[derive(Args)]
pub struct Flags {
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// The model, such as knn:k=5 or naive-bayes
    #[arg(long, value_name = "SPEC", default_value = "auto")]
    model: Spec,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    training: Training,
}

/// A model, the count of labelled rows, and the notes about them.
type Trained = (Model, usize, Vec<Warning>);

impl Flags {
    pub fn run(mut self, terminal: &Terminal) -> Result {
        self.training.is_unlabelled = !self.model.has_target();
        Output::check(&self.output, &self.training.inputs())?;
        let settings = self.training.learning.settings()?;
        let roles = self.training.roles();
        // Groups and order affect tuning, which then needs all the rows in memory.
        let streams = self.model.streams() && roles.group.is_none() && roles.order.is_none();
        let streamed = match streams && roles.separator.is_none() {
            true => self.in_batches(&settings, terminal)?,
            false => None,
        };
        let (model, labelled, mut warnings) = match streamed {
            Some(trained) => trained,
            None => {
                let (data, mut warnings) = self.training.dataset(terminal)?;
                warnings.extend_from_slice(data.warnings());
                warnings.extend(
                    data.note_constrained_class(&settings)
                        .filter(|_| data.roles().separator.is_none()),
                );
                terminal.notes(&warnings);
                if data.roles().separator.is_some() {
                    return self.multi_label(&data, &settings, warnings, terminal);
                }
                terminal.working(&format!("fitting {}", self.model));
                let model = Model::fit(&data, &self.model, &settings, terminal);
                (model.about(&self.training.place())?, data.rows(), warnings)
            }
        };
        terminal.notes(&warnings);
        terminal.reword(&mut warnings);

        let (path, spec) = (self.output.to_string_lossy(), model.tuned_spec());
        let summary = json!({
            "model": path, "name": self.model, "spec": spec, "rows": labelled, "target": model.target(),
            "task": model.task(), "classes": model.classes(), "warnings": warnings,
        });
        let (target, rows) = (model.target().to_owned(), counted(labelled, "row"));
        save_model(model, &self.output, &self.training.inputs(), terminal)?;
        let reported = terminal.report(self.json, &summary, |page| {
            let path = quoted_path(&self.output);
            if self.model.has_target() {
                page.line(format!("Trained {spec} to predict {target} from {rows}."));
                page.line(format!("Next: nabe predict {path} DATA"));
            } else {
                page.line(format!("Fitted {spec} to {rows}."));
                page.line(format!("Next: nabe inspect {path}"));
            }
        });
        after_saving(reported, terminal)
    }

    fn multi_label(
        &self,
        data: &Dataset,
        settings: &Settings,
        mut warnings: Vec<Warning>,
        terminal: &Terminal,
    ) -> Result {
        let model = multi_label::train(
            (&self.training, data),
            (&self.model, settings),
            &self.output,
            terminal,
        )?;
        terminal.reword(&mut warnings);
        let summary = json!({
            "model": self.output.to_string_lossy(), "name": self.model, "rows": data.rows(),
            "target": data.target(), "task": data.task(), "labels": model.labels(), "warnings": warnings,
        });
        let reported = terminal.report(self.json, &summary, |page| {
            let (labels, rows) =
                (counted(model.labels().len(), "label"), counted(data.rows(), "row"));
            page.line(format!(
                "Trained {} to predict {labels} of {} from {rows}.",
                self.model,
                data.target()
            ));
            page.line(format!("Next: nabe predict {} DATA", quoted_path(&self.output)));
        });
        after_saving(reported, terminal)
    }

    /// Trains batch by batch. Returns `None` if the first batch shows several labels in a row,
    /// which need the whole table.
    fn in_batches(&self, settings: &Settings, terminal: &Terminal) -> Result<Option<Trained>> {
        let (file, options) = (self.training.place(), self.training.options());
        let (mut trainer, mut labelled, mut warnings) = (None, 0, Vec::new());
        let mut separator = None;
        let read = each_batch(&self.training.data, &options, 0, terminal, |mut rows| {
            let trainer = match &mut trainer {
                Some(trainer) => trainer,
                None => {
                    let roles = rows.source.roles(&self.training.roles(), &options)?;
                    separator = roles.separator_in(&rows.table);
                    if let Some(separator) = separator {
                        let advice =
                            Advice::new("state it with ").option(OptionName::Separator, separator);
                        return Err(Failure::data(
                            format!("{file}: the target has several labels in a row"),
                            advice,
                        ));
                    }
                    self.training.note_target(&rows.source, rows.table.columns().len(), terminal);
                    trainer.insert(Trainer::new(&self.model, &roles, settings).about(&file)?)
                }
            };
            let target = rows.target.as_ref().and_then(|name| rows.table.column(name).ok());
            labelled += rows.table.rows() - target.map_or(0, |column| column.cells.missing());
            warnings.append(&mut rows.warnings);
            rows.with_table(|table| trainer.add(table, terminal))?;
            // Later batches may still make other notes untrue.
            note_target_findings(trainer.warnings(), terminal);
            Ok(())
        });
        // A pipe cannot be read again.
        if separator.is_some() && self.training.data.is_file() {
            return Ok(None);
        }
        read?;
        let finished =
            trainer.ok_or(nabe::Error::NoRows).and_then(|trainer| trainer.finish(terminal));
        let (model, later) = finished.about(&file)?;
        warnings.extend(later);
        Ok(Some((model, labelled, warnings)))
    }
}
