//! The one way in which nabe writes a file, from the command, Python and Rust alike.
//!
//! Invariant: until a write returns `Ok`, the path holds what it held before. A write has one step
//! that commits it, a rename or an update's new root, and nothing after that step can fail it.

mod access;
mod draft;
mod hidden;
mod lock;
mod sync;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub use access::Audience;
pub use draft::Draft;
pub use hidden::{commit, has_committed, remove_drafts};
pub use lock::Lock;
pub use sync::sync;

/// The file that writing to `path` replaces or creates. Links are followed, even to a file that
/// does not exist yet.
pub fn resolved(path: &Path) -> io::Result<PathBuf> {
    // As many as Linux follows.
    const MAX_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if let Ok(real) = fs::canonicalize(&path) {
            return Ok(real);
        }
        match (fs::read_link(&path), path.file_name()) {
            (Ok(target), _) => path = folder_of(&path).join(target),
            // Made absolute, since the working folder may change before the write is done.
            (Err(_), Some(name)) if !path.to_string_lossy().ends_with(std::path::is_separator) => {
                let folder = folder_of(&path);
                return fs::canonicalize(folder)
                    .or_else(|_| std::path::absolute(folder))
                    .map(|folder| folder.join(name));
            }
            (Err(error), _) => return Err(error),
        }
    }
    Err(io::Error::other("its links form a loop"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The file that is at `path` now, if any. Fails unless it may be replaced.
fn replaceable(path: &Path) -> io::Result<Option<fs::Metadata>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(old) if !old.is_file() => Err(io::Error::other("it is not a regular file")),
        // A rename would get past a file's protection, so the system is asked whether that applies.
        old => access::check_writable(path).and(old).map(Some),
    }
}
