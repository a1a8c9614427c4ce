//! Results on their way to disk. A file appears whole or not at all.

mod table;

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

pub use nabe::table::printable;
use tempfile::NamedTempFile;

pub use self::table::{Field, TableWriter};
use crate::error::At;
use crate::{Cause, Place, Result};

/// Where a result goes. Nothing at the path changes until [`Output::commit`].
pub struct Output {
    place: Place,
    extension: String,
    sink: Sink,
}

enum Sink {
    Stream { stream: Box<dyn Write + Send>, terminal: bool },
    Draft(NamedTempFile, PathBuf),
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
    /// cannot be written or is one of the `inputs`.
    pub fn create(path: &Path, inputs: &[&Path]) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::stdout());
        }
        let place = Place::file(path.display());
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        // Following links replaces the file that one points to, and not the link.
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let sink = match fs::metadata(&real) {
            Ok(old) if !old.is_file() => {
                Sink::stream(File::options().write(true).open(path).at(&place)?)
            }
            Ok(_) if inputs.iter().any(|input| is_read_from(&real, input)) => {
                return Err(Cause::OverwritesInput).at(&place);
            }
            Ok(old) if old.permissions().readonly() => {
                return Err(io::Error::from(io::ErrorKind::PermissionDenied)).at(&place);
            }
            old => Sink::Draft(draft(&real, old.ok()).at(&place)?, real),
        };
        Ok(Self { place, extension, sink })
    }

    /// Makes the checks of [`Output::create`] and leaves nothing behind.
    pub fn check(path: &Path, inputs: &[&Path]) -> Result<()> {
        // Opening and closing a named pipe would end its reader's input.
        if fs::metadata(path).is_ok_and(|old| !old.is_file() && !old.is_dir()) {
            return Ok(());
        }
        Self::create(path, inputs).map(drop)
    }

    /// Whether a person is watching it.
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
            Sink::Draft(draft, path) => {
                draft.as_file().sync_all().and_then(|()| Ok(draft.persist(path).map(drop)?))
            }
        }
        .at(&self.place)
    }

    fn writer(&mut self) -> &mut dyn Write {
        match &mut self.sink {
            Sink::Stream { stream, .. } => stream,
            Sink::Draft(draft, _) => draft.as_file_mut(),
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

/// A temporary file beside `path`, with the permissions of the old one or of any new one.
fn draft(path: &Path, old: Option<fs::Metadata>) -> io::Result<NamedTempFile> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let open = |path: &Path| File::options().write(true).create_new(true).open(path);
    let draft = tempfile::Builder::new().prefix(".nabe-").make_in(folder, open)?;
    old.map_or(Ok(()), |old| draft.as_file().set_permissions(old.permissions()))?;
    Ok(draft)
}

/// Keeps others who ask for the same lock from reading, changing and replacing a file, until it
/// is dropped.
pub struct Lock {
    _held: same_file::Handle,
}

impl Lock {
    /// Waits for its turn.
    pub fn acquire(path: &Path) -> Result<Self> {
        let attempt = || {
            let held = same_file::Handle::from_path(path)?;
            held.as_file().lock()?;
            // The last holder may have put a new file in this one's place.
            Ok((held == same_file::Handle::from_path(path)?).then_some(Self { _held: held }))
        };
        loop {
            if let Some(lock) = io::Result::at(attempt(), &Place::file(path.display()))? {
                return Ok(lock);
            }
        }
    }
}
