//! Rows that a command compares with each other, with no target.

use std::path::PathBuf;

use clap::Args;
use nabe::{Roles, Scale, Settings};
use nabe_io::Options;
use nabe_io::output::TableWriter;

use crate::failure::Result;
use crate::files::table_writer;
use crate::flags::{Reading, amount, choice};
use crate::terminal::Terminal;

const SCALES: [(&str, Scale); 5] = [
    ("standard", Scale::Standard),
    ("robust", Scale::Robust),
    ("range", Scale::Range),
    ("quantile", Scale::Quantile),
    ("none", Scale::None),
];

#[derive(Args)]
#[command(mut_arg("target", |flag| flag.help("A column to be predicted later, which is left out")))]
pub struct Unlabelled {
    /// A file, a folder, or - for standard input
    pub data: PathBuf,
    /// Write to this .csv, .tsv, .parquet or .xlsx file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// How numbers are scaled before distances are taken
    #[arg(long, value_parser = choice(&SCALES), default_value = "robust")]
    pub scale: Scale,
    /// Multiply a column's differences in every distance, after scaling
    #[arg(long, value_name = "COL=W", value_parser = amount)]
    column_weight: Vec<(String, f64)>,
    #[command(flatten)]
    pub reading: Reading,
}

impl Unlabelled {
    pub fn writer(&self, terminal: &Terminal) -> Result<TableWriter> {
        let inputs =
            Vec::from_iter(self.reading.labels.iter().chain([&self.data]).map(PathBuf::as_path));
        table_writer(self.output.as_deref(), &inputs, terminal)
    }

    pub fn roles_and_options(&self) -> (Roles, Options) {
        let (mut roles, mut options) = (Roles::default(), self.reading.options());
        roles.unlabelled = true;
        roles.id.clone_from(&self.reading.id);
        roles.ignore = options.ignored.iter().cloned().chain(options.target.take()).collect();
        let options = options.with_roles(&roles);
        (roles, options)
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.column_weights.clone_from(&self.column_weight);
        settings
    }
}
