use std::path::PathBuf;

use clap::Args;
use nabe::{Model, Settings, Spec, Trainer, Warning};
use nabe_io::output::Output;
use serde_json::json;

use crate::failure::{About, Result};
use crate::files::{after_saving, save_model};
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
        let train = if streams { Self::in_batches } else { Self::at_once };
        let (model, labelled, mut warnings) = train(&self, &settings, terminal)?;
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

    fn at_once(&self, settings: &Settings, terminal: &Terminal) -> Result<Trained> {
        let (data, mut warnings) = self.training.dataset(terminal)?;
        warnings.extend_from_slice(data.warnings());
        warnings.extend(data.note_constrained_class(settings));
        terminal.notes(&warnings);
        terminal.working(&format!("fitting {}", self.model));
        let model =
            Model::fit(&data, &self.model, settings, terminal).about(&self.training.place())?;
        Ok((model, data.rows(), warnings))
    }

    fn in_batches(&self, settings: &Settings, terminal: &Terminal) -> Result<Trained> {
        let (file, options) = (self.training.place(), self.training.options());
        let (mut trainer, mut labelled, mut warnings) = (None, 0, Vec::new());
        each_batch(&self.training.data, &options, 0, terminal, |mut rows| {
            let trainer = match &mut trainer {
                Some(trainer) => trainer,
                None => {
                    let roles = rows.source.roles(&self.training.roles(), &options)?;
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
        })?;
        let finished =
            trainer.ok_or(nabe::Error::NoRows).and_then(|trainer| trainer.finish(terminal));
        let (model, later) = finished.about(&file)?;
        warnings.extend(later);
        Ok((model, labelled, warnings))
    }
}
