//! Rows that a command compares with each other, with no target.

use std::path::{Path, PathBuf};

use clap::Args;
use nabe::table::{Cells, Table};
use nabe::{Model, Roles, Scale, Settings};
use nabe_io::Options;
use nabe_io::output::Output;

use crate::failure::{Failure, Result};
use crate::files::{Destination, load_model};
use crate::flags::{Reading, amount, choice};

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
    #[command(flatten)]
    pub output: Destination,
    /// How numbers are scaled before distances are taken
    #[arg(long, value_parser = choice(&SCALES), default_value = "robust")]
    pub scale: Scale,
    /// Multiply a column's differences in every distance, after scaling
    #[arg(long, value_name = "COL=W", value_parser = amount)]
    pub column_weight: Vec<(String, f64)>,
    /// Also save these rows as a model, for --using
    #[arg(long, value_name = "MODEL")]
    pub save: Option<PathBuf>,
    /// Compare with the rows of a model from --save, under its settings, in place of DATA's own
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["save", "k", "scale", "column_weight"])]
    pub using: Option<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
}

impl Unlabelled {
    /// The files that no output may replace.
    pub fn inputs(&self) -> Vec<&Path> {
        self.reading
            .labels
            .iter()
            .chain(&self.using)
            .chain([&self.data])
            .map(PathBuf::as_path)
            .collect()
    }

    pub fn roles_and_options(&self) -> (Roles, Options) {
        let (mut roles, mut options) = (Roles::default(), self.reading.options());
        roles.unlabelled = true;
        roles.id.clone_from(&self.reading.id);
        roles.ignore = options.ignored.iter().cloned().chain(options.target.take()).collect();
        let options = options.with_roles(&roles);
        (roles, options)
    }

    /// The model of `--using`, which must be of this family. It then says how its columns are read.
    pub fn known(&self, family: &str, options: &mut Options) -> Result<Option<Model>> {
        let Some(path) = &self.using else { return Ok(None) };
        let model = load_model(path)?;
        if model.spec().name() != family {
            let (path, found) = (path.display(), model.spec().name());
            return Err(Failure::usage(format!(
                "--using takes a model that this command wrote with --save, but {path} is {found}"
            )));
        }
        options.expected = Some(model.features().into_iter().map(Into::into).collect());
        Ok(Some(model))
    }

    /// Refuses, before any work, a `--save` that would replace an input or the output.
    pub fn check_save(&self) -> Result {
        let Some(path) = &self.save else { return Ok(()) };
        let absolute = |path: &PathBuf| std::path::absolute(path).ok();
        if self.output.output.as_ref().is_some_and(|table| absolute(table) == absolute(path)) {
            return Err(Failure::usage("--save and --output name one file; give each its own"));
        }
        Ok(Output::check(path, &self.inputs())?)
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.column_weights.clone_from(&self.column_weight);
        settings
    }
}

/// Refuses a search of the table's rows among themselves that would not fit in memory. The job holds
/// `row_bytes` for each row, beside the search's own.
pub fn require_memory(table: &Table, row_bytes: f64, job: &str) -> nabe::Result<()> {
    /// The rows are held as a dataset, encoded, scaled, indexed and as queries. With 3 to 30
    /// columns, peak memory was 55 to 60 bytes a cell.
    const CELL_BYTES: f64 = 64.0;
    /// A row's place in the index and among its duplicates.
    const ROW_BYTES: f64 = 64.0;
    let width = |cells: &Cells| if let Cells::Vectors(matrix) = cells { matrix.width() } else { 1 };
    let width: usize = table.columns().iter().map(|column| width(&column.cells)).sum();
    let bytes = table.rows() as f64 * (CELL_BYTES * width as f64 + ROW_BYTES + row_bytes);
    nabe::memory::require(bytes, || (job.to_owned(), "take fewer rows or columns at a time".into()))
}
