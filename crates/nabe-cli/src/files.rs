//! Model files, and the files that results are written to.

use std::path::Path;

use nabe::Model;
use nabe::writer::Audience;
use nabe_io::Place;
use nabe_io::output::{Output, TableWriter};

use crate::failure::{About, Result};
use crate::terminal::Terminal;

pub fn load_model(path: &Path) -> Result<Model> {
    Model::load(path).about(&Place::file(path.display()))
}

/// Who may read the `inputs`, and so the model at `path` that is made from them. It says so if
/// that closes a file that all could read.
pub fn audience(inputs: &[&Path], path: &Path, terminal: &Terminal) -> Audience {
    let audience = nabe_io::output::audience(inputs);
    if path.metadata().is_ok_and(|old| audience.narrows(&old)) {
        let path = path.display();
        terminal.tell(&format!("the data is private, so {path} will no longer be readable by all"));
    }
    audience
}

/// Waits for any update of the earlier file, which would otherwise overwrite this model.
pub fn save_model(model: Model, path: &Path, inputs: &[&Path], terminal: &Terminal) -> Result {
    terminal.working(&format!("saving {}", path.display()));
    Ok(nabe_io::output::save_model(&model.readable_by(audience(inputs, path, terminal)), path)?)
}

/// Turns a failure to print the summary of saved work into a note. The work is done, and a status
/// other than 0 would say that the file is as it was.
pub fn after_saving(reported: Result, terminal: &Terminal) -> Result {
    if reported.is_err_and(|failure| failure.status != 0) {
        terminal.tell("the model is saved, but its summary could not be written");
    }
    Ok(())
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

/// Moves the finished file into place, and warns of cells that a spreadsheet would take as
/// formulas.
pub fn finish_table(writer: TableWriter, terminal: &Terminal) -> Result {
    terminal.notes(writer.warning().as_slice());
    Ok(writer.finish()?)
}
