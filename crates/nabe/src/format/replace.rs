//! Replacing a file all at once, so that a kill or a full disk leaves the old one whole.

use std::fs::{self, File};
use std::io::{self, Write};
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
            return Err(io::Error::other("it is not a regular file").into());
        }
        temporary.as_file().set_permissions(earlier.permissions())?;
    }
    write(temporary.as_file_mut())?;
    temporary.as_file().sync_all()?;
    rename_over(temporary.path(), &path)?;
    temporary.disable_cleanup(true);
    Ok(())
}

/// Renames `new` to `path`, even if the file there is open or mapped.
pub fn rename_over(new: &Path, path: &Path) -> io::Result<()> {
    match fs::rename(new, path) {
        // Windows may refuse to remove a mapped file, but it lets one be renamed.
        Err(error) if cfg!(windows) && path.is_file() => swap(new, path).map_err(|_| error),
        renamed => renamed,
    }
}

/// Moves the old file aside first, and puts it back if the new one cannot take its place.
fn swap(new: &Path, path: &Path) -> io::Result<()> {
    // The name is fixed, so that a file too busy to remove now goes at the next swap.
    let name = crc32fast::hash(path.file_name().unwrap_or_default().as_encoded_bytes());
    let aside = path.with_file_name(format!(".nabe-{name:08x}.old"));
    fs::rename(path, &aside)?;
    let renamed = fs::rename(new, path);
    let _ = if renamed.is_ok() { fs::remove_file(&aside) } else { fs::rename(&aside, path) };
    renamed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_swap_leaves_one_whole_file_whether_or_not_it_works() {
        let folder = tempfile::tempdir().unwrap();
        let [new, path] = ["new", "model"].map(|name| folder.path().join(name));
        let left =
            || (fs::read_to_string(&path).unwrap(), folder.path().read_dir().unwrap().count());
        fs::write(&path, "old").unwrap();
        assert!(swap(&new, &path).is_err());
        assert_eq!(left(), ("old".into(), 1));
        fs::write(&new, "new").unwrap();
        swap(&new, &path).unwrap();
        assert_eq!(left(), ("new".into(), 1));
    }
}
