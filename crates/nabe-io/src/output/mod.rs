//! Output files, which are written atomically.

mod lock;
mod npy;
#[cfg(feature = "arrow")]
mod parquet;
mod table;
#[cfg(feature = "workbooks")]
mod workbook;

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

pub use nabe::table::printable;
pub use nabe::writer::remove_drafts;
use nabe::writer::{Audience, Draft, resolved};

pub use self::lock::{Lock, save_model, save_multi_label};
pub use self::table::{Field, TableWriter};
use crate::error::At;
use crate::{Cause, Place, Result};

/// The destination of a result. Nothing at the path changes until [`Output::commit`].
pub struct Output {
    pub(crate) place: Place,
    /// The file's extension, in lower case. It is empty for standard output.
    pub(crate) extension: String,
    sink: Sink,
}

enum Sink {
    Stream { stream: Box<dyn Write + Send>, terminal: bool },
    Draft(Draft),
}

impl Sink {
    fn stream(stream: impl Write + IsTerminal + Send + 'static) -> Self {
        Self::Stream { terminal: stream.is_terminal(), stream: Box::new(stream) }
    }
}

impl Output {
    /// Standard output.
    pub fn stdout() -> Self {
        let sink = Sink::stream(io::stdout());
        Self { place: Place::file("stdout"), extension: String::new(), sink }
    }

    /// Starts a file, or standard output for `-`. It fails now, before any long work, if the path
    /// cannot be written or is one of the `inputs`. Only those who may read all of them may read it.
    pub fn create(path: &Path, inputs: &[&Path]) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::stdout());
        }
        let place = Place::file(path.display());
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if is_device(path) || path.is_dir() {
            let sink = Sink::stream(File::options().write(true).open(path).at(&place)?);
            return Ok(Self { place, extension, sink });
        }
        let real = resolved(path).at(&place)?;
        if real.exists() && inputs.iter().any(|input| is_read_from(&real, input)) {
            let reason = "this is an input, and would be overwritten";
            return Err(Cause::refused(reason, "choose another name for the output")).at(&place);
        }
        let sink = Sink::Draft(Draft::new(&real, audience(inputs)).at(&place)?);
        Ok(Self { place, extension, sink })
    }

    /// Makes the checks of [`Output::create`] and leaves nothing behind.
    pub fn check(path: &Path, inputs: &[&Path]) -> Result<()> {
        // Opening and closing a named pipe would end its reader's input.
        if is_device(path) {
            return Ok(());
        }
        Self::create(path, inputs).map(drop)
    }

    /// Whether the output is a terminal.
    pub fn is_terminal(&self) -> bool {
        matches!(self.sink, Sink::Stream { terminal: true, .. })
    }

    /// Writes a whole file.
    pub fn save(mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).at(&self.place)?;
        self.commit()
    }

    /// Puts the file in its place, once it is safely on disk.
    pub fn commit(self) -> Result<()> {
        match self.sink {
            Sink::Stream { mut stream, .. } => stream.flush(),
            Sink::Draft(draft) => draft.commit(),
        }
        .at(&self.place)
    }

    fn writer(&mut self) -> &mut dyn Write {
        match &mut self.sink {
            Sink::Stream { stream, .. } => stream,
            Sink::Draft(draft) => draft.file(),
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

/// Whether the path is a device or a named pipe, which is written to and never replaced.
fn is_device(path: &Path) -> bool {
    // On Windows these have no metadata, and `NUL` is short for `\\.\NUL`.
    let is_named_so = |full: PathBuf| full.to_string_lossy().starts_with(r"\\.\");
    cfg!(windows) && std::path::absolute(path).is_ok_and(is_named_so)
        || fs::metadata(path).is_ok_and(|old| !old.is_file() && !old.is_dir())
}

/// Whether `file` is the input, or lies in it.
fn is_read_from(file: &Path, input: &Path) -> bool {
    if input == Path::new("-") {
        let handles = same_file::Handle::stdin()
            .and_then(|stdin| Ok(stdin == same_file::Handle::from_path(file)?));
        return handles.unwrap_or(false);
    }
    let within = fs::canonicalize(input).is_ok_and(|input| file.starts_with(input));
    within || input.is_file() && same_file::is_same_file(file, input).unwrap_or(false)
}

/// The users who may read all of these files, and all that is in these folders. `-` is standard
/// input.
#[doc(hidden)]
pub fn audience(inputs: &[&Path]) -> Audience {
    let mut audience = Audience::Everyone;
    for &input in inputs.iter().filter(|_| cfg!(unix)) {
        if input == Path::new("-") {
            let stdin = same_file::Handle::stdin().and_then(|stdin| stdin.as_file().metadata());
            audience = stdin.map_or(audience, |stdin| audience.and(Audience::of(&stdin)));
            continue;
        }
        for entry in walkdir::WalkDir::new(input).follow_links(true).into_iter().flatten() {
            audience = entry.metadata().map_or(audience, |it| audience.and(Audience::of(&it)));
            if audience == Audience::Owner {
                return audience;
            }
        }
    }
    audience
}
