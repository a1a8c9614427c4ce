//! Getting bytes and names onto the disk.

use std::fs::File;
use std::io;
use std::path::Path;

/// Waits until the file is on the disk, as far as its file system can tell.
#[cfg(unix)]
pub fn sync(file: &File) -> io::Result<()> {
    with_fallback(file.sync_all(), || Ok(rustix::fs::fsync(file)?))
}

#[cfg(not(unix))]
pub fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// Falls back to `plain` if the full sync was refused. On macOS `sync_all` is `F_FULLFSYNC`, which
/// SMB and WebDAV shares refuse though they take `fsync`. A file system that refuses both has
/// nothing to wait for.
#[cfg(unix)]
fn with_fallback(full: io::Result<()>, plain: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    use rustix::io::Errno;
    let is_refusal = |error: &io::Error| {
        let refusals = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::INVAL, Errno::NOTTY, Errno::NOSYS];
        Errno::from_io_error(error).is_some_and(|errno| refusals.contains(&errno))
    };
    full.or_else(|error| if is_refusal(&error) { plain() } else { Err(error) })
        .or_else(|error| if is_refusal(&error) { Ok(()) } else { Err(error) })
}

/// Syncs a folder. Without this, a power cut can undo a rename. It cannot fail the write, which is
/// committed by now: a caller who tried again would apply an update twice. Windows has no such
/// call.
pub(super) fn sync_folder(folder: &Path) {
    if cfg!(unix) {
        let _ = File::open(folder).and_then(|folder| sync(&folder));
    }
}

#[cfg(all(test, unix))]
mod tests {
    use rustix::io::Errno;

    use super::*;

    #[test]
    fn a_refused_full_sync_falls_back_but_a_failed_one_is_an_error() {
        let outcome = |full: Errno, plain: Result<(), Errno>| {
            let synced = with_fallback(Err(full.into()), || Ok(plain?));
            synced.map_err(|error| Errno::from_io_error(&error))
        };
        assert_eq!(outcome(Errno::NOTSUP, Ok(())), Ok(()));
        assert_eq!(outcome(Errno::NOTTY, Err(Errno::INVAL)), Ok(()));
        assert_eq!(outcome(Errno::NOTSUP, Err(Errno::NOSPC)), Err(Some(Errno::NOSPC)));
        assert_eq!(outcome(Errno::IO, Ok(())), Err(Some(Errno::IO)));
    }
}
