//! The hidden files that this process has beside its outputs, so that it can remove them when it is
//! interrupted.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::ThreadId;
use std::time::Duration;

use nabe_kernels::{ForkSafeGuard, ForkSafeLock};
use same_file::Handle;

/// The hidden files that this process owns, each with the thread that made it.
static OWNED: Mutex<Vec<(PathBuf, ThreadId)>> = Mutex::new(Vec::new());
/// A lock that is held while a hidden file is made or removed and while a write is committed, so
/// that [`remove_drafts`] comes wholly before or after each.
static STEP: ForkSafeLock = ForkSafeLock::new();
static IS_STOPPING: AtomicBool = AtomicBool::new(false);
static HAS_COMMITTED: AtomicBool = AtomicBool::new(false);

fn owned() -> MutexGuard<'static, Vec<(PathBuf, ThreadId)>> {
    OWNED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn step() -> io::Result<ForkSafeGuard<'static>> {
    let guard = STEP.lock();
    if IS_STOPPING.load(SeqCst) { Err(io::Error::other("interrupted")) } else { Ok(guard) }
}

/// Removes this process's unfinished outputs and lock files, and lets no write start or commit. It
/// is for a process that is about to exit. Call it from an ordinary thread, not a signal handler.
pub fn remove_drafts() {
    // Bounded, since a caller that ran out of memory may be in the middle of a step itself.
    const PATIENCE_MS: usize = 5000;
    IS_STOPPING.store(true, SeqCst);
    for _ in 0..PATIENCE_MS {
        if let (Some(_step), Ok(mut owned)) = (STEP.try_lock(), OWNED.try_lock()) {
            return owned.drain(..).for_each(|(path, _)| _ = fs::remove_file(path));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Whether this process has committed any write. After [`remove_drafts`], that is final.
pub fn has_committed() -> bool {
    HAS_COMMITTED.load(SeqCst)
}

/// Runs the step that commits a write, unless the process has begun to stop.
pub fn commit(switch: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let _step = step()?;
    switch().map(|()| HAS_COMMITTED.store(true, SeqCst))
}

/// The outcome of asking for a hidden file's lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Claim {
    Exclusive,
    /// The file system has no locks, as NFS without its lock service.
    Unlocked,
    /// Another writer holds the file, or has removed it.
    Lost,
}

/// Locks `file`, which was opened at `path`, without waiting.
pub(super) fn claim(file: &File, path: &Path) -> io::Result<Claim> {
    let claim = match file.try_lock() {
        Ok(()) => Claim::Exclusive,
        Err(TryLockError::WouldBlock) => return Ok(Claim::Lost),
        Err(TryLockError::Error(_)) => Claim::Unlocked,
    };
    match Handle::from_path(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Claim::Lost),
        now if now.is_ok() && claim == Claim::Unlocked => Ok(claim),
        now => Ok(if now? == Handle::from_file(file.try_clone()?)? { claim } else { Claim::Lost }),
    }
}

/// An open hidden file, which is removed when this is dropped or by [`remove_drafts`].
pub(super) struct Hidden {
    pub file: File,
    pub path: PathBuf,
    pub is_exclusive: bool,
    /// Whether the file has been renamed, after which its hidden name may be another writer's.
    pub is_renamed: bool,
}

impl Hidden {
    /// Opens and claims the file. Nothing if another writer has it.
    pub fn new(
        path: &Path,
        open: impl FnOnce() -> io::Result<(File, Claim)>,
    ) -> io::Result<Option<Self>> {
        let _step = step()?;
        let (file, claim) = open()?;
        Ok((claim != Claim::Lost).then(|| {
            let entry = (path.to_owned(), std::thread::current().id());
            owned().push(entry);
            let is_exclusive = claim == Claim::Exclusive;
            Self { file, path: path.to_owned(), is_exclusive, is_renamed: false }
        }))
    }

    /// Whether the calling thread has the hidden file at this path.
    pub fn is_ours(path: &Path) -> bool {
        let thread = std::thread::current().id();
        owned().iter().any(|entry| entry.0 == path && entry.1 == thread)
    }

    /// Takes it off the list, within the step that renames or removes it.
    pub fn disown(&self) {
        owned().retain(|entry| entry.0 != self.path);
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        // After `remove_drafts`, a file of this name may be another process's.
        if let Some(_step) = (!self.is_renamed).then(step).and_then(Result::ok) {
            self.disown();
            let _ = fs::remove_file(&self.path);
        }
        // Closing is not enough, since a forked child may have the file open too.
        let _ = self.file.unlock();
    }
}
