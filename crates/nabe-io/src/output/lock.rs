//! One writer at a time for a model file.
//!
//! The lock is on a hidden file beside the model. A lock on the model itself would, on Windows,
//! keep even its holder from reading the model through a second handle.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nabe::Model;
use same_file::Handle;

use super::draft::{Cleanup, Draft};
use super::resolved;
use crate::error::At;
use crate::{Place, Result};

/// Saves a model, after waiting for any other writer of that file. The holder of its [`Lock`] must
/// call [`Lock::save`] instead.
pub fn save_model(model: &Model, path: &Path) -> Result<()> {
    Lock::acquire(path)?.save(model)
}

/// Keeps others who ask for the same lock from reading, changing and replacing a file, until it
/// is dropped.
pub struct Lock {
    // Fields drop in order, and the lock file must be removed while it is still held.
    _cleanup: Cleanup,
    _held: Handle,
    /// False on a file system that has no locks.
    is_exclusive: bool,
    path: PathBuf,
    place: Place,
}

impl Lock {
    /// Waits for its turn. The file need not exist yet.
    pub fn acquire(path: &Path) -> Result<Self> {
        let (place, path) = (Place::file(path.display()), resolved(path));
        if fs::metadata(&path).is_ok_and(|old| !old.is_file()) {
            return Err(io::Error::other("it is not a regular file")).at(&place);
        }
        // Shortened to stay a valid name. Files that then share a lock only take turns.
        let name: String =
            path.file_name().unwrap_or_default().to_string_lossy().chars().take(50).collect();
        let hidden = path.with_file_name(format!(".nabe-{name}.lock"));
        let (_held, is_exclusive) = hold(&hidden).at(&place)?;
        let ((), _cleanup) = Cleanup::new(|| Ok(((), hidden))).at(&place)?;
        Ok(Self { _cleanup, _held, is_exclusive, path, place })
    }

    /// Replaces the locked file with this model.
    pub fn save(&self, model: &Model) -> Result<()> {
        let mut draft = Draft::new(self.path.clone()).at(&self.place)?;
        self.located(model.write_to(draft.file()))?;
        draft.commit().at(&self.place)
    }

    /// As [`save`](Self::save), for a model that was opened from the locked file and has gained
    /// rows. Where that is safe, only what is new is written.
    pub fn append(&self, model: &Model) -> Result<()> {
        // Any other hard link keeps the earlier model, and has another lock.
        if let Ok(file) = File::options().read(true).write(true).open(&self.path)
            && self.is_exclusive
            && hard_links(&file).is_ok_and(|links| links == 1)
            && self.located(model.append_to(&file))?
        {
            return Ok(());
        }
        self.save(model)
    }

    fn located<T>(&self, written: nabe::Result<T>) -> Result<T> {
        match written {
            Err(nabe::Error::Io(error)) => Err(error).at(&self.place),
            written => written.at(&self.place),
        }
    }
}

#[cfg(unix)]
fn hard_links(file: &File) -> io::Result<u64> {
    Ok(std::os::unix::fs::MetadataExt::nlink(&file.metadata()?))
}

#[cfg(windows)]
fn hard_links(file: &File) -> io::Result<u64> {
    Ok(winapi_util::file::information(file)?.number_of_links())
}

#[cfg(not(any(unix, windows)))]
fn hard_links(_: &File) -> io::Result<u64> {
    Err(ErrorKind::Unsupported.into())
}

/// The lock file, and whether it is locked.
fn hold(path: &Path) -> io::Result<(Handle, bool)> {
    // Windows denies access to a file for the moment in which it is being removed.
    let mut retries = if cfg!(windows) { 50 } else { 0 };
    loop {
        match try_hold(path) {
            Ok(Some(held)) => return Ok(held),
            Ok(None) => {}
            Err(error) if error.kind() == ErrorKind::PermissionDenied && retries > 0 => {
                retries -= 1;
                std::thread::sleep(Duration::from_millis(10));
            }
            Err(error) => return Err(error),
        }
    }
}

/// `None` if the last holder removed the file while this one waited for it.
fn try_hold(path: &Path) -> io::Result<Option<(Handle, bool)>> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path);
    // Another user's lock file may be open only to reading.
    let file = file.or_else(|error| File::open(path).map_err(|_| error))?;
    let is_exclusive = match file.lock() {
        // Some network file systems have no locks, and a model must still be saved there.
        Err(error) if error.kind() == ErrorKind::Unsupported => false,
        locked => locked.map(|()| true)?,
    };
    let held = Handle::from_file(file)?;
    match Handle::from_path(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        current => Ok((current? == held).then_some((held, is_exclusive))),
    }
}
