//! Hidden files beside an output, which the process can remove when it is interrupted.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

/// The hidden files that this process owns, or `None` once it has begun to stop.
static OWNED: Mutex<Option<Vec<PathBuf>>> = Mutex::new(Some(Vec::new()));

fn owned() -> MutexGuard<'static, Option<Vec<PathBuf>>> {
    OWNED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes this process's unfinished outputs and lock files, and lets no new one start. It is for
/// a process that is about to exit on a signal. Call it from an ordinary thread, not a handler.
pub fn remove_drafts() {
    for path in owned().take().into_iter().flatten() {
        let _ = fs::remove_file(path);
    }
}

/// A hidden file that is removed when this is dropped, or by [`remove_drafts`].
pub struct Cleanup(PathBuf);

impl Cleanup {
    /// `create` makes the file, and cannot race with [`remove_drafts`].
    pub fn new<T>(create: impl FnOnce() -> io::Result<(T, PathBuf)>) -> io::Result<(T, Self)> {
        let mut owned = owned();
        let paths = owned.as_mut().ok_or_else(|| io::Error::other("interrupted"))?;
        let (file, path) = create()?;
        paths.push(path.clone());
        Ok((file, Self(path)))
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        // After `remove_drafts`, a lock file of this name may be another process's.
        if let Some(paths) = &mut *owned() {
            paths.retain(|path| *path != self.0);
            let _ = fs::remove_file(&self.0);
        }
    }
}

/// A temporary file that replaces the one at `path` once it is complete.
pub struct Draft {
    file: NamedTempFile,
    path: PathBuf,
    _cleanup: Cleanup,
}

impl Draft {
    /// It has the permissions of the old file, or of any new one.
    pub fn new(path: PathBuf) -> io::Result<Self> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let (file, _cleanup) = Cleanup::new(|| {
            let file = tempfile::Builder::new()
                .prefix(".nabe-")
                .make_in(folder.unwrap_or(Path::new(".")), |path| File::create_new(path))?;
            let hidden = file.path().to_owned();
            Ok((file, hidden))
        })?;
        if let Ok(old) = fs::metadata(&path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { file, path, _cleanup })
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    pub fn commit(self) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        nabe::rename_over(self.file.path(), &self.path)
    }
}
