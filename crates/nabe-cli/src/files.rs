//! Model files, and the files that results are written to.

use std::path::Path;

use nabe::Model;
use nabe_io::Place;
use nabe_io::output::{Lock, Output, TableWriter};

use crate::failure::{About, Result};
use crate::signals;
use crate::terminal::Terminal;

pub fn load_model(path: &Path) -> Result<Model> {
    Model::load(path).about(&Place::file(path.display()))
}

/// Waits for any update of the earlier file, which would otherwise overwrite this model.
pub fn save_model(model: &Model, path: &Path, terminal: &Terminal) -> Result {
    terminal.working("waiting for another writer of the model");
    if !path.is_file() {
        return signals::deferred(|| model.save(path)).about(&Place::file(path.display()));
    }
    save_locked_model(model, path, &Lock::acquire(path)?)
}

pub fn save_locked_model(model: &Model, path: &Path, _held: &Lock) -> Result {
    signals::deferred(|| model.save(path)).about(&Place::file(path.display()))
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
