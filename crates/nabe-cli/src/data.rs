//! From files to what the library takes, with each error traced back to its file and line.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::mpsc::sync_channel;

use clap::Args;
use nabe::table::{Cells, Column, Table};
use nabe::{Dataset, Feature, Model, Progress, Roles, Warning};
use nabe_io::output::{Output, TableWriter};
use nabe_io::{Data, FILE_WEIGHTS, Options, Place, Places, Reader};

use crate::failure::{About, Failure, Result};
use crate::flags::{Learning, Reading};
use crate::terminal::Terminal;

/// The most results, such as probabilities, that are held at once.
const MOST_RESULTS: usize = 1 << 22;

/// Labelled rows to learn from.
#[derive(Args)]
pub struct Training {
    /// A file, a folder, or - for standard input
    pub data: PathBuf,
    #[command(flatten)]
    pub learning: Learning,
    #[command(flatten)]
    pub reading: Reading,
}

impl Training {
    pub fn place(&self) -> Place {
        Place::of(&self.data)
    }

    /// The files that no output may replace.
    pub fn inputs(&self) -> Vec<&Path> {
        let others = [&self.reading.labels, &self.learning.scoring.cost].into_iter().flatten();
        others.chain([&self.data]).map(PathBuf::as_path).collect()
    }

    pub fn options(&self) -> Options {
        let (roles, mut options) = (self.learning.roles(&self.reading), self.reading.options());
        options.as_typed.extend(roles.group);
        options.reserved.extend(roles.weight.into_iter().chain(roles.order));
        options
    }

    /// The roles of the columns of a file that begins with these rows.
    pub fn roles(&self, rows: &Rows, terminal: &Terminal) -> Result<Roles> {
        let mut roles = self.learning.roles(&self.reading);
        let fix = "give --labels FILE, or put documents in one folder for each class";
        let target = rows.target.clone();
        let target = target
            .ok_or_else(|| Failure::data(format!("{}: there are no labels", self.place()), fix))?;
        if self.reading.target.is_none() && rows.table.columns().len() > 2 {
            terminal.tell(&format!("the target is {target:?}; --target overrides"));
        }
        roles.target = Some(target);
        roles.target_is_guess = self.reading.target.is_none() && self.reading.labels.is_none();
        roles.weight = roles
            .weight
            .or_else(|| rows.table.column(FILE_WEIGHTS).ok().map(|column| column.name.clone()));
        Ok(roles)
    }

    /// All the rows, and the reader's notes, which have been shown.
    pub fn dataset(&self, terminal: &Terminal) -> Result<(Dataset, Vec<Warning>)> {
        let mut rows = Rows::read(&self.data, &self.options(), terminal)?;
        let roles = self.roles(&rows, terminal)?;
        let dataset = rows.give(|table| Dataset::new(table, &roles))?;
        Ok((dataset, rows.warnings))
    }
}

/// A model, and rows for it.
#[derive(Args)]
pub struct Query {
    /// A model file, from train or compare --save
    pub model: PathBuf,
    /// A file, a folder, or - for standard input
    pub data: PathBuf,
    #[command(flatten)]
    pub reading: Reading,
}

impl Query {
    /// The options that read `features`, and any labels, as the model's training data was read.
    pub fn options(&self, model: &Model, features: Vec<Feature>) -> Options {
        let mut options = self.reading.options();
        options.expected = Some(features.into_iter().map(Into::into).collect());
        options.target.get_or_insert_with(|| model.target().to_owned());
        options
    }

    /// The same for rows whose labels do not matter.
    pub fn unlabelled(&self, model: &Model) -> Options {
        let mut options = self.options(model, model.features());
        options.no_target = true;
        options
    }
}

pub fn load_model(path: &Path) -> Result<Model> {
    Model::load(path).about(&Place::file(path.display()))
}

/// The column in which a row's name is looked up. `option` states one.
pub fn name_column(model: &Model, stated: Option<&String>, option: &str) -> Result<String> {
    let column = stated.or(model.roles().id.as_ref()).cloned();
    column.ok_or_else(|| Failure::usage(format!("the training rows had no names; give {option}")))
}

pub fn save_model(model: &Model, path: &Path) -> Result {
    model.save(path).about(&Place::file(path.display()))
}

/// Opens the output of a command that writes rows.
pub fn table_writer(
    path: Option<&Path>,
    inputs: &[&Path],
    terminal: &Terminal,
) -> Result<TableWriter> {
    let output = Output::create(path.unwrap_or(Path::new("-")), inputs)?;
    if output.is_terminal() {
        terminal.stop_progress();
    }
    Ok(TableWriter::new(output)?)
}

/// A file's rows, or a batch of them.
pub struct Rows {
    pub table: Table,
    pub target: Option<String>,
    pub copies: Table,
    pub warnings: Vec<Warning>,
    /// The count of rows before these.
    pub earlier: usize,
    file: Place,
    places: Places,
    /// Where these rows start among `places`.
    start: usize,
}

impl Rows {
    fn new(data: Data, file: Place, earlier: usize) -> Result<Self> {
        let Data { table, target, weights, copies, warnings, places, .. } = data;
        let mut columns = table.into_columns();
        columns.extend(weights.map(|weights| Column::new(FILE_WEIGHTS, Cells::Numbers(weights))));
        let (table, copies) = (Table::new(columns).about(&file)?, Table::new(copies).about(&file)?);
        Ok(Self { table, target, copies, warnings, earlier, file, places, start: 0 })
    }

    /// Reads a whole file, and shows the reader's notes.
    pub fn read(path: &Path, options: &Options, terminal: &Terminal) -> Result<Self> {
        terminal.working(&format!("reading {}", Place::of(path)));
        let rows = Self::new(nabe_io::read(path, options)?, Place::of(path), 0)?;
        terminal.notes(&rows.warnings);
        Ok(rows)
    }

    /// Hands the table to the library.
    pub fn give<T>(&mut self, work: impl FnOnce(Table) -> nabe::Result<T>) -> Result<T> {
        let place = |row: usize| self.places.get(self.start + row);
        work(std::mem::take(&mut self.table))
            .map_err(|error| Failure::in_rows(error, &self.file, place, self.earlier))
    }

    /// The position of the one row that has this name in the first of the copied columns.
    pub fn named(&self, name: &str) -> Result<usize> {
        let Column { name: column, cells, .. } = &self.copies.columns()[0];
        let has_name = |&row: &usize| match cells {
            Cells::Categories(labels) | Cells::Text(labels) => labels.get(row) == Some(name),
            Cells::Numbers(numbers) => name.parse() == Ok(numbers[row]),
            _ => false,
        };
        let fault = match Vec::from_iter((0..self.copies.rows()).filter(has_name).take(2))[..] {
            [row] => return Ok(row),
            [first, second] => format!("rows {} and {} both have", first + 1, second + 1),
            _ => "no row has".to_owned(),
        };
        let message = format!("{}: {fault} {name:?} in column {column:?}", self.file);
        Err(Failure::data(message, "give a name that just one row has"))
    }

    pub fn part(&self, start: usize, count: usize) -> Self {
        let rows = Vec::from_iter(start..self.table.rows().min(start + count));
        Self {
            table: self.table.select(&rows),
            target: self.target.clone(),
            copies: self.copies.select(&rows),
            warnings: Vec::new(),
            earlier: self.earlier + start,
            file: self.file.clone(),
            places: self.places.clone(),
            start,
        }
    }
}

/// Calls `work` with one batch after another while the next is being read. A batch is small enough
/// for `results_per_row` numbers to be held for each of its rows.
pub fn each_batch(
    path: &Path,
    options: &Options,
    results_per_row: usize,
    terminal: &Terminal,
    mut work: impl FnMut(Rows) -> Result,
) -> Result {
    let mut reader = Reader::open(path, options)?;
    let (size, consumed) = reader.progress();
    let (sender, batches) = sync_channel(0);
    let reading = std::thread::spawn(move || {
        reader.try_for_each(|batch| sender.send((batch, consumed.load(Ordering::Relaxed))).ok())
    });
    let (name, most) = (Place::of(path), (MOST_RESULTS / results_per_row.max(1)).max(1));
    match size {
        Some(_) => terminal.begin(&name.to_string(), 1),
        None => terminal.working(&name.to_string()),
    }
    let mut earlier = 0;
    for (batch, consumed) in batches {
        let rows = Rows::new(batch?, name.clone(), earlier)?;
        terminal.notes(&rows.warnings);
        let count = rows.table.rows();
        let share = size.map_or(1.0, |size| consumed as f64 / size as f64).clamp(1e-6, 1.0);
        terminal.reach(earlier, ((earlier + count) as f64 / share) as usize);
        if count <= most {
            work(rows)?;
        } else {
            (0..count).step_by(most).try_for_each(|start| work(rows.part(start, most)))?;
        }
        earlier += count;
    }
    // A reader that panicked has not reached the end of the file.
    reading.join().map(drop).map_err(|panic| std::panic::resume_unwind(panic))
}
