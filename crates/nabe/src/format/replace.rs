//! Replacing a file all at once, so that a kill or a full disk leaves the old one whole.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::Result;

/// Writes a temporary file beside `path`, and renames it.
pub(crate) fn replace(path: &Path, write: &dyn Fn(&mut dyn Write) -> Result<()>) -> Result<()> {
    // Through a link, the file that it points to is the one to replace.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let mut temporary = tempfile::Builder::new()
        .prefix(".nabe-")
        .make_in(folder.unwrap_or(Path::new(".")), |path| File::create_new(path))?;
    if let Ok(earlier) = fs::metadata(&path) {
        if !earlier.is_file() {
            return Err(std::io::Error::other("it is not a regular file").into());
        }
        temporary.as_file().set_permissions(earlier.permissions())?;
    }
    write(temporary.as_file_mut())?;
    temporary.as_file().sync_all()?;
    // Unlike `persist`, this can replace a file that is open on Windows.
    fs::rename(temporary.path(), path)?;
    temporary.disable_cleanup(true);
    Ok(())
}
