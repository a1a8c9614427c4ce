//! Model files, and the files that results are written to.

use std::path::Path;

use nabe::Model;
use nabe_io::Place;
use nabe_io::output::{Output, TableWriter};

use crate::failure::{About, Result};
use crate::terminal::Terminal;

pub fn load_model(path: &Path) -> Result<Model> {
    Model::load(path).about(&Place::file(path.display()))
}

/// Waits for any update of the earlier file, which would otherwise overwrite this model.
pub fn save_model(model: &Model, path: &Path, terminal: &Terminal) -> Result {
    terminal.working(&format!("saving {}", path.display()));
    Ok(nabe_io::output::save_model(model, path)?)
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
