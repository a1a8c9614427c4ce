//! Replacing a file all at once, so that a kill or a full disk leaves the old one whole.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::hidden::{self, Claim, Hidden};
use super::sync::{sync, sync_folder};
use super::{Audience, access, folder_of, replaceable, resolved};

/// A file's drafts are numbered from 0, and this many numbers are searched for drafts that killed
/// writers left. That finds them without listing a folder that may be huge.
const SWEPT_NUMBERS: usize = 8;

/// A hidden file beside a path, which takes that path's place once it is complete.
pub struct Draft {
    hidden: Hidden,
    path: PathBuf,
}

impl Draft {
    /// Creates a draft for data that only `audience` may read. It fails now if the path cannot be
    /// replaced.
    pub fn new(path: &Path, audience: Audience) -> io::Result<Self> {
        let path = resolved(path)?;
        let old = replaceable(&path)?;
        let name = |number: usize| hidden_name(&path, &number.to_string());
        (0..SWEPT_NUMBERS).for_each(|number| remove_if_abandoned(&name(number)));
        let first_audience = if old.is_some() { Audience::Owner } else { audience };
        let mut number = 0;
        let hidden = loop {
            let name = name(number);
            if number >= SWEPT_NUMBERS {
                remove_if_abandoned(&name);
            }
            match Hidden::new(&name, || create(&name, first_audience)) {
                Ok(Some(hidden)) => break hidden,
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => number += 1,
            }
        };
        access::grant(&hidden.file, audience, old.as_ref().map(|old| (&*path, old)));
        Ok(Self { hidden, path })
    }

    /// The file to write to.
    pub fn file(&mut self) -> &mut File {
        &mut self.hidden.file
    }

    /// Puts it in its place, once it is on the disk.
    pub fn commit(self) -> io::Result<()> {
        self.commit_if(|| Ok(()))
    }

    /// Commits like [`commit`](Self::commit), but lets `check` refuse after the wait for the disk.
    pub(super) fn commit_if<E: From<io::Error>>(
        mut self,
        check: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        sync(&self.hidden.file)?;
        check()?;
        Ok(hidden::commit(|| {
            rename_over(&self.hidden.path, &self.path)?;
            self.hidden.is_renamed = true;
            self.hidden.disown();
            sync_folder(folder_of(&self.path));
            Ok(())
        })?)
    }
}

fn hidden_name(path: &Path, ending: &str) -> PathBuf {
    let name = crc32fast::hash(path.file_name().unwrap_or_default().as_encoded_bytes());
    path.with_file_name(format!(".nabe-{name:08x}.{ending}"))
}

/// Creates a draft's file. A draft is locked for as long as its writer lives. On Windows that would
/// keep readers out just after the rename, and there an open handle shows the same.
fn create(name: &Path, audience: Audience) -> io::Result<(File, Claim)> {
    let file = access::create(name, audience)?;
    let claim = if cfg!(windows) { Claim::Unlocked } else { hidden::claim(&file, name)? };
    Ok((file, claim))
}

fn remove_if_abandoned(name: &Path) {
    if fs::symlink_metadata(name).is_ok_and(|draft| draft.is_file())
        && let Some(_held) = abandoned(name)
    {
        let _ = fs::remove_file(name);
    }
}

#[cfg(not(windows))]
fn abandoned(name: &Path) -> Option<File> {
    // NFS locks only a file that is open to writing.
    let file = File::options().write(true).open(name).or_else(|_| File::open(name)).ok()?;
    (hidden::claim(&file, name).ok()? == Claim::Exclusive).then_some(file)
}

#[cfg(windows)]
fn abandoned(name: &Path) -> Option<File> {
    use std::os::windows::fs::OpenOptionsExt;
    // Sharing nothing else fails while another handle can read or write.
    const FILE_SHARE_DELETE: u32 = 4;
    File::options().read(true).share_mode(FILE_SHARE_DELETE).open(name).ok()
}

/// Renames `new` to `path`, even if the file there is open or mapped.
fn rename_over(new: &Path, path: &Path) -> io::Result<()> {
    match fs::rename(new, path) {
        // Windows may refuse to remove a mapped file, but it lets one be renamed.
        Err(error) if cfg!(windows) && path.is_file() => swap(new, path).map_err(|_| error),
        renamed => renamed,
    }
}

/// Moves the old file aside first, and puts it back if the new one cannot take its place.
fn swap(new: &Path, path: &Path) -> io::Result<()> {
    // The name is fixed, so that a file too busy to remove now goes at the next swap.
    let aside = hidden_name(path, "old");
    fs::rename(path, &aside)?;
    let renamed = fs::rename(new, path);
    let _ = if renamed.is_ok() { fs::remove_file(&aside) } else { fs::rename(&aside, path) };
    renamed
}

#[cfg(test)]
mod tests {
    use std::io::Write;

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

    #[test]
    fn a_dead_writers_draft_is_removed_and_a_live_ones_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let mut slow = Draft::new(&path, Audience::Everyone).unwrap();
        fs::write(hidden_name(&path, "3"), "left by a kill").unwrap();
        Draft::new(&path, Audience::Everyone).unwrap().commit().unwrap();
        slow.file().write_all(b"slow").unwrap();
        slow.commit().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"slow");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
