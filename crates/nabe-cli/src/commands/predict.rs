use std::path::PathBuf;

use clap::Args;
use nabe::table::Labels;
use nabe::{Model, Predictions};
use nabe_io::output::Field;

use crate::failure::{Failure, Result};
use crate::files::{finish_table, load_model, table_writer};
use crate::flags::List;
use crate::query::Query;
use crate::terminal::Terminal;

#[derive(Args)]
pub struct Flags {
    /// Write to this .csv, .tsv, .parquet or .xlsx file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add each class's probability, as p_CLASS
    #[arg(long)]
    proba: bool,
    /// Copy these columns of the data; for documents, `file` is their name, and for --text, `text`
    /// is the message
    #[arg(long, value_name = "COLS")]
    keep: Vec<List>,
    #[command(flatten)]
    query: Query,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let mut writer = table_writer(self.output.as_deref(), &self.query.inputs(), terminal)?;
        let model = load_model(&self.query.model)?;
        if self.proba && model.classes().is_empty() {
            return Err(Failure::usage("--proba needs classes, and this model predicts amounts"));
        }
        let mut options = self.query.unlabelled(&model);
        for name in self.query.reading.id.iter().chain(&List::flatten(&self.keep)) {
            options.copied.extend((!options.copied.contains(name)).then(|| name.clone()));
        }
        self.query.each_batch(&model, &options, model.classes().len(), terminal, |mut rows| {
            let predictions = rows.with_table(|table| model.predict(&table, terminal))?;
            terminal.notes(&predictions.warnings);
            let answers = self.answers(&model, predictions)?;
            let mut fields = Vec::new();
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

    fn answers(&self, model: &Model, predictions: Predictions) -> Result<Vec<(String, Field)>> {
        let (classes, name) = (model.classes(), "prediction".to_owned());
        if classes.is_empty() {
            return Ok(vec![(name, Field::Numbers(predictions.outputs))]);
        }
        let codes = predictions.classes.iter().map(|&class| class as u32).collect();
        let labels = Labels::new(classes.to_vec(), codes)
            .map_err(|error| Failure::bug(&error.to_string()))?;
        let probabilities =
            classes.iter().enumerate().filter(|_| self.proba).map(|(position, class)| {
                let column =
                    predictions.outputs.chunks_exact(classes.len()).map(|row| row[position]);
                (format!("p_{class}"), Field::Numbers(column.collect()))
            });
        Ok([(name, Field::Strings(labels))].into_iter().chain(probabilities).collect())
    }
}
