//! Model files, and the files that results are written to.

use std::path::{Path, PathBuf};

use clap::Args;
use nabe::writer::Audience;
use nabe::{Index, Model, MultiLabel};
use nabe_io::Place;
use nabe_io::output::{Output, TableWriter};
use nabe_report::Picture;

use crate::failure::{About, Failure, Result};
use crate::terminal::Terminal;

pub fn load_model(path: &Path) -> Result<Model> {
    Model::load(path).about(&Place::file(path.display()))
}

/// The contents of a saved file, for a command that takes either kind.
pub enum Saved {
    Model(Box<Model>),
    Labels(MultiLabel),
    Index(Index),
}

pub fn load(path: &Path) -> Result<Saved> {
    match Model::load(path) {
        Err(nabe::Error::HoldsIndex) => Index::open(path).map(Saved::Index),
        Err(nabe::Error::HoldsLabels) => MultiLabel::load(path).map(Saved::Labels),
        model => model.map(|model| Saved::Model(model.into())),
    }
    .about(&Place::file(path.display()))
}

impl Saved {
    /// The model, or that of the first label, which reads rows as the others do.
    pub fn model(&self, path: &Path) -> Result<&Model> {
        match self {
            Self::Model(model) => Ok(model),
            Self::Labels(all) => Ok(&all.models()[0]),
            Self::Index(_) => Err(nabe::Error::HoldsIndex).about(&Place::file(path.display())),
        }
    }
}

/// The users who may read the `inputs`, and so the model at `path` that is made from them. It says
/// so if that closes a file that all could read.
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

/// Where a command writes its rows.
#[derive(Args)]
pub struct Destination {
    /// Write to this .csv, .tsv, .parquet or .xlsx file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Put no ' before a CSV cell that a spreadsheet would run as a formula
    #[arg(long)]
    pub verbatim: bool,
}

impl Destination {
    pub fn path(&self) -> Option<&Path> {
        self.output.as_deref()
    }

    pub fn open(&self, inputs: &[&Path], terminal: &Terminal) -> Result<Output> {
        let output = Output::create(self.output.as_deref().unwrap_or(Path::new("-")), inputs)?;
        if output.is_terminal() {
            terminal.stop_progress();
        }
        Ok(output)
    }

    pub fn writer(&self, inputs: &[&Path], terminal: &Terminal) -> Result<TableWriter> {
        Ok(TableWriter::new(self.open(inputs, terminal)?)?.verbatim(self.verbatim))
    }
}

/// The file to which a command writes a picture.
pub struct PictureFile<'a> {
    path: &'a Path,
    inputs: Vec<&'a Path>,
    is_png: bool,
}

impl<'a> PictureFile<'a> {
    /// Fails before any work if the picture could not be written there.
    pub fn new(path: &'a Path, inputs: Vec<&'a Path>) -> Result<Self> {
        let is_png = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("png") if cfg!(feature = "png") => true,
            Some("png") => {
                return Err(Failure::usage("this build lacks the feature png; write .svg"));
            }
            Some("svg" | "") => false,
            _ => {
                let fault = format!("{}: a picture is written as .svg or .png", path.display());
                return Err(Failure::usage(fault));
            }
        };
        Output::check(path, &inputs)?;
        Ok(Self { path, inputs, is_png })
    }

    pub fn save(&self, picture: &Picture, terminal: &Terminal) -> Result {
        terminal.working("drawing");
        let bytes = match self.is_png {
            #[cfg(feature = "png")]
            true => picture.png(),
            _ => Vec::from(picture.svg()),
        };
        if self.is_png && !picture.is_in_own_font() {
            terminal
                .tell("some letters need this system's fonts; if they show as boxes, write .svg");
        }
        terminal.stop_progress();
        Ok(Output::create(self.path, &self.inputs)?.save(&bytes)?)
    }
}

/// Moves the finished file into place.
pub fn finish_table(writer: TableWriter, terminal: &Terminal) -> Result {
    note_marked(writer.marked(), terminal);
    Ok(writer.finish()?)
}

pub fn note_marked(cell: Option<&str>, terminal: &Terminal) {
    if let Some(cell) = cell {
        terminal.tell(&format!(
            "put a ' before cells such as {cell:?}, which a spreadsheet would run as formulas; --verbatim turns that off"
        ));
    }
}
