//! The rows that a saved model is given: those of a file, or messages from `--text`.

use std::path::{Path, PathBuf};

use clap::Args;
use nabe::table::{Cells, Column, Kind, Matrix, Table};
use nabe::{Feature, Model};
use nabe_io::{Data, FILE_NAMES, Options, Place};

use crate::failure::{About, Failure, Result};
use crate::flags::Reading;
use crate::rows::{Rows, each_batch, read};
use crate::terminal::Terminal;

/// A model, and rows for it.
#[derive(Args)]
pub struct Query {
    /// A model file, from train or compare --save
    pub model: PathBuf,
    /// A file, a folder, or - for standard input
    #[arg(required_unless_present = "text", conflicts_with = "text")]
    data: Option<PathBuf>,
    /// A message, in place of DATA, for a model that reads text; repeat it for more
    #[arg(long, value_name = "STRING", allow_hyphen_values = true, conflicts_with = "labels")]
    text: Vec<String>,
    #[command(flatten)]
    pub reading: Reading,
}

impl Query {
    pub fn place(&self) -> Place {
        self.data.as_deref().map_or(Place::file("--text"), Place::of)
    }

    /// The file of rows for an index, which has no use for `--text`.
    pub fn file(&self) -> Result<&Path> {
        self.data.as_deref().ok_or_else(|| {
            Failure::usage("an index takes vectors; give a file of them in place of --text")
        })
    }

    /// The files that no output may replace.
    pub fn inputs(&self) -> Vec<&Path> {
        let files = self.data.iter().chain(&self.reading.labels).chain([&self.model]);
        files.map(PathBuf::as_path).collect()
    }

    /// The options that read `features`, and any labels, as the model's training data was read.
    pub fn options(&self, model: &Model, features: Vec<Feature>) -> Options {
        let mut options = self.reading.options();
        let wanted = features.into_iter().filter(|column| !options.ignored.contains(&column.name));
        options.expected = Some(wanted.map(Into::into).collect());
        options.classes = model.classes().to_vec();
        options.target_notation = model.target_notation().cloned();
        options.target.get_or_insert_with(|| model.target().to_owned());
        options
    }

    /// The options for reading rows whose labels do not matter.
    pub fn unlabelled(&self, model: &Model) -> Options {
        let mut options = self.options(model, model.features());
        options.no_target = true;
        options
    }

    /// The column in which a row's name is looked up. `option` states one.
    pub fn name_column(model: &Model, stated: Option<&String>, option: &str) -> Result<String> {
        let is_files = |it: &Feature| matches!(it.kind, Kind::Audio | Kind::Image);
        let column = match stated.or(model.roles().id.as_ref()) {
            Some(name) if name == FILE_NAMES => {
                model.features().into_iter().find(is_files).map(|it| it.name)
            }
            name => name.cloned(),
        };
        column
            .ok_or_else(|| Failure::usage(format!("the training rows had no names; give {option}")))
    }

    /// Reads all the rows at once.
    pub fn read(&self, model: &Model, options: &Options, terminal: &Terminal) -> Result<Rows> {
        let data = match &self.data {
            Some(path) => read(path, options, terminal)?,
            None => self.messages(model, options, terminal)?,
        };
        blank_ignored(Rows::new(data, 0)?, model, options)
    }

    /// Calls `work` on each batch of the query's rows. See [`each_batch`].
    pub fn each_batch(
        &self,
        model: &Model,
        options: &Options,
        results_per_row: usize,
        terminal: &Terminal,
        mut work: impl FnMut(Rows) -> Result,
    ) -> Result {
        let Some(path) = &self.data else { return work(self.read(model, options, terminal)?) };
        each_batch(path, options, results_per_row, terminal, |rows| {
            work(blank_ignored(rows, model, options)?)
        })
    }

    /// A row for each `--text`, whose other cells are missing.
    fn messages(&self, model: &Model, options: &Options, terminal: &Terminal) -> Result<Data> {
        let (texts, others): (Vec<_>, Vec<_>) =
            model.features().into_iter().partition(|feature| feature.kind == Kind::Text);
        let [text] = &texts[..] else {
            return Err(Failure::usage(format!(
                "--text needs a model with one column of text, and this one has {}; give the rows as DATA",
                texts.len()
            )));
        };
        let (count, place) = (self.text.len(), self.place());
        let cells = Cells::Text(self.text.iter().map(Some).collect());
        let mut columns =
            vec![nabe_io::read_texts(text.clone().into(), &self.text, options, terminal)?];
        columns.extend(others.iter().filter_map(|feature| blank(feature, count)));
        let target = options.target.clone().filter(|_| !options.no_target);
        if let Some(target) = &target {
            let label = options.label.as_ref();
            let label = label.ok_or_else(|| Failure::usage("--text needs --label CLASS here"))?;
            let labels = std::iter::repeat_n(Some(label), count).collect();
            columns.push(Column::new(target, Cells::Categories(labels)));
        }
        let table = Table::new(columns).about(&place)?;
        let copy = |name: &String| match table.column(name) {
            Err(_) if name == "text" => Ok(Column::new(name, cells.clone())),
            column => column.cloned(),
        };
        let mut data = Data::default();
        data.copies = options.copied.iter().map(copy).collect::<nabe::Result<_>>().about(&place)?;
        (data.table, data.target, data.file) = (table, target, place);
        Ok(data)
    }
}

/// A column of missing cells. An array cannot be missing.
fn blank(feature: &Feature, rows: usize) -> Option<Column> {
    let labels = || std::iter::repeat_n(None::<&str>, rows).collect();
    let cells = match feature.kind {
        _ if feature.notation.recipe.is_some() => Cells::Vectors(
            Matrix::from_f32(vec![f32::NAN; rows * feature.width], rows, feature.width).ok()?,
        ),
        Kind::Number => Cells::Numbers(vec![f64::NAN; rows]),
        Kind::Date => Cells::Dates(vec![f64::NAN; rows]),
        Kind::Category => Cells::Categories(labels()),
        Kind::Text => Cells::Text(labels()),
        _ => return None,
    };
    Some(Column::new(&feature.name, cells))
}

/// The model's columns that `--ignore` names count as missing.
fn blank_ignored(mut rows: Rows, model: &Model, options: &Options) -> Result<Rows> {
    if options.ignored.is_empty() {
        return Ok(rows);
    }
    let mut ignored = model.features();
    ignored.retain(|feature| options.ignored.contains(&feature.name));
    rows.table = rows.with_table(|table| {
        let (count, mut columns) = (table.rows(), table.into_columns());
        columns.retain(|column| ignored.iter().all(|feature| feature.name != column.name));
        columns.extend(ignored.iter().filter_map(|feature| blank(feature, count)));
        Table::new(columns)
    })?;
    Ok(rows)
}
