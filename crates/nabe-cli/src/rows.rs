//! A file's rows, whole or in batches, with each error traced back to its file and line.

use std::mem::take;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::sync_channel;

use nabe::table::{Cells, Column, Table};
use nabe::{Progress, Warning};
use nabe_io::{Data, Options, Place, Reader};

use crate::failure::{About, Failure, Result};
use crate::signals;
use crate::terminal::Terminal;

/// The maximum number of results, such as probabilities, that are held at once.
const MAX_RESULTS: usize = 1 << 22;

/// A file's rows, or a batch of them.
pub struct Rows {
    pub table: Table,
    pub target: Option<String>,
    pub copies: Table,
    pub warnings: Vec<Warning>,
    /// The count of rows before these.
    pub earlier: usize,
    /// The rest of what the reader returned, such as the file and line of each row.
    pub source: Arc<Data>,
    /// The position at which these rows start among those of `source`.
    start: usize,
}

impl Rows {
    /// Wraps the rows of `data`, which follow `earlier` others.
    pub fn new(mut data: Data, earlier: usize) -> Result<Self> {
        let (table, target) = (data.take_table()?, data.target.clone());
        let copies = Table::new(take(&mut data.copies)).about(&data.file)?;
        let warnings = take(&mut data.warnings);
        Ok(Self { table, target, copies, warnings, earlier, source: data.into(), start: 0 })
    }

    /// Moves the table into `work`, and gives any error its file and line.
    pub fn with_table<T>(&mut self, work: impl FnOnce(Table) -> nabe::Result<T>) -> Result<T> {
        work(take(&mut self.table)).map_err(|error| self.locate(error))
    }

    /// Gives the library's error about these rows its file and line.
    pub fn locate(&self, mut error: nabe::Error) -> Failure {
        let place = self.source.place_of(&mut error, self.start, self.earlier);
        Failure::in_file(error, &place)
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
        let message = format!("{}: {fault} {name:?} in column {column:?}", self.source.file);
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
            source: self.source.clone(),
            start,
        }
    }
}

/// Reads a whole file, and shows the reader's notes.
pub fn read(path: &Path, options: &Options, terminal: &Terminal) -> Result<Data> {
    terminal.working(&format!("reading {}", Place::of(path)));
    let data = Reader::open(path, options).and_then(|reader| reader.whole(terminal));
    signals::wait_if_stopping();
    Ok(data.inspect(|data| terminal.notes(&data.warnings))?)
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
    let (name, max_rows) = (Place::of(path), (MAX_RESULTS / results_per_row.max(1)).max(1));
    match size {
        Some(_) => terminal.begin(&name.to_string(), 1),
        None => terminal.working(&name.to_string()),
    }
    let mut earlier = 0;
    for (batch, consumed) in batches {
        let rows = Rows::new(batch?, earlier)?;
        terminal.notes(&rows.warnings);
        let count = rows.table.rows();
        let fraction_read = size.map_or(1.0, |size| consumed as f64 / size as f64).clamp(1e-6, 1.0);
        terminal.reach(earlier, ((earlier + count) as f64 / fraction_read) as usize);
        if count <= max_rows {
            work(rows)?;
        } else {
            (0..count).step_by(max_rows).try_for_each(|start| work(rows.part(start, max_rows)))?;
        }
        earlier += count;
    }
    signals::wait_if_stopping();
    // A reader that panicked has not reached the end of the file.
    reading.join().map(drop).map_err(|panic| std::panic::resume_unwind(panic))
}
