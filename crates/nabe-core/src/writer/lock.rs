//! One writer at a time for a model or an index.
//!
//! The lock is on a hidden file beside the model. A lock on the model itself would, on Windows,
//! keep even its holder from reading the model through a second handle.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use super::hidden::{Hidden, claim};
use super::{Audience, Draft, replaceable, resolved};
use crate::monitor::Monitor;
use crate::{Error, Result};

/// The longest pause between tries for the lock. It is short beside a save, so that little time is
/// lost between two writers.
const MAX_PAUSE: Duration = Duration::from_millis(16);

/// A file's length and time of change, or `None` where there is no file.
type Version = Option<(u64, Option<SystemTime>)>;

/// Keeps others who ask for the same lock from reading, changing and replacing a file, until it is
/// dropped.
pub struct Lock {
    /// The lock file, or `None` if this thread held the lock already.
    held: Option<Hidden>,
    path: PathBuf,
    /// The file as this writer last knew it.
    version: Mutex<Version>,
}

fn version(path: &Path) -> Version {
    fs::metadata(path).ok().map(|file| (file.len(), file.modified().ok()))
}

impl Lock {
    /// Waits for its turn. The file need not exist yet.
    pub fn acquire(path: &Path) -> Result<Self> {
        Self::wait(path, &())
    }

    /// Waits for the lock like [`acquire`](Self::acquire), unless `progress` cancels first.
    #[doc(hidden)]
    pub fn wait(path: &Path, progress: &dyn Monitor) -> Result<Self> {
        let path = resolved(path)?;
        replaceable(&path)?;
        // Shortened to stay a valid name. Files that then share a lock only take turns.
        let name: String =
            path.file_name().unwrap_or_default().to_string_lossy().chars().take(50).collect();
        let name = path.with_file_name(format!(".nabe-{name}.lock"));
        let held = (!Hidden::is_ours(&name)).then(|| hold(&name, progress)).transpose()?;
        Ok(Self { held, version: version(&path).into(), path })
    }

    /// Waits for the file's lock, and replaces the file with what `write` writes. Once `progress`
    /// has cancelled, the file stays as it is.
    #[doc(hidden)]
    pub fn save(
        path: &Path,
        audience: Audience,
        progress: &dyn Monitor,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        Self::wait(path, progress)?.replace((audience, progress), write, || Ok(()))
    }

    fn replace(
        &self,
        (audience, progress): (Audience, &dyn Monitor),
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
        check: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let mut draft = Draft::new(&self.path, audience)?;
        let written = write(&mut Cancellable { file: draft.file(), progress });
        progress.check().and(written)?;
        draft.commit_if(|| progress.check().and_then(|()| check()))
    }

    /// Changes the file, which the holder has read. `append` may do that in place and give true.
    /// Otherwise the file is replaced with what `write` writes.
    #[doc(hidden)]
    pub fn update(
        &self,
        audience: Audience,
        progress: &dyn Monitor,
        append: impl FnOnce(&File) -> Result<bool>,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let mut known = self.version.lock().unwrap_or_else(PoisonError::into_inner);
        // `cp` and `mv` take no lock, and some file systems have none.
        let is_unchanged = || (version(&self.path) == *known).then_some(()).ok_or(Error::Replaced);
        is_unchanged()?;
        if !self.in_place(audience).map_or(Ok(false), |file| append(&file))? {
            self.replace((audience, progress), write, is_unchanged)?;
        }
        *known = version(&self.path);
        Ok(())
    }

    /// The file, if it is safe to change in place.
    fn in_place(&self, audience: Audience) -> Option<File> {
        self.held.as_ref().filter(|held| held.is_exclusive)?;
        let file = File::options().read(true).write(true).open(&self.path).ok()?;
        // Any other hard link keeps the earlier model, and has another lock.
        (hard_links(&file).ok()? == 1 && !audience.narrows(&file.metadata().ok()?)).then_some(file)
    }
}

fn hold(name: &Path, progress: &dyn Monitor) -> Result<Hidden> {
    let open = || {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(name);
        // Another user's lock file may be open only to reading.
        let file = file.or_else(|error| File::open(name).map_err(|_| error))?;
        claim(&file, name).map(|claim| (file, claim))
    };
    // Windows denies access to a file for the moment in which it is being removed.
    let (mut retries, mut pause) = (if cfg!(windows) { 50 } else { 0 }, MAX_PAUSE / 64);
    loop {
        match Hidden::new(name, open) {
            Ok(Some(held)) => return Ok(held),
            Ok(None) => {}
            Err(error) if error.kind() == ErrorKind::PermissionDenied && retries > 0 => {
                retries -= 1
            }
            Err(error) => return Err(error.into()),
        }
        progress.check()?;
        std::thread::sleep(pause);
        pause = MAX_PAUSE.min(2 * pause);
    }
}

struct Cancellable<'a> {
    file: &'a mut File,
    progress: &'a dyn Monitor,
}

impl Write for Cancellable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A few milliseconds of writing.
        const PIECE: usize = 8 << 20;
        self.progress.check().map_err(io::Error::other)?;
        self.file.write(&bytes[..bytes.len().min(PIECE)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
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
