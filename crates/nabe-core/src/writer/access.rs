//! Who may read and write a file that is made from others, or that replaces one.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

/// The users who may read some data, by the permissions of the files that it came from. Windows has
/// no such bits, and there a new file inherits its folder's access list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Audience {
    /// All users. The data came from no file, or from files that all may read.
    #[default]
    Everyone,
    /// The owner, and the group with this id.
    Group(u32),
    /// The owner alone.
    Owner,
}

impl Audience {
    /// The audience of a file or a folder. The permissions of a pipe or a device say nothing about
    /// its data.
    pub fn of(source: &Metadata) -> Self {
        #[cfg(unix)]
        if (source.is_file() || source.is_dir()) && source.mode() & 0o004 == 0 {
            return if source.mode() & 0o040 == 0 {
                Self::Owner
            } else {
                Self::Group(source.gid())
            };
        }
        let _ = source;
        Self::Everyone
    }

    /// The intersection of two audiences.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Everyone, only) | (only, Self::Everyone) => only,
            _ if self == other => self,
            _ => Self::Owner,
        }
    }

    /// Whether writing this data over `old` takes access away. A file that is closed to others
    /// keeps its permissions, since somebody chose them.
    pub fn narrows(self, old: &Metadata) -> bool {
        self != Self::Everyone && Self::of(old) == Self::Everyone
    }
}

/// Creates a file that nobody outside `audience` can open, even for a moment.
#[cfg(unix)]
pub(super) fn create(path: &Path, audience: Audience) -> io::Result<File> {
    let mode = if audience == Audience::Everyone { 0o666 } else { 0o600 };
    std::os::unix::fs::OpenOptionsExt::mode(&mut File::options(), mode)
        .write(true)
        .create_new(true)
        .open(path)
}

#[cfg(not(unix))]
pub(super) fn create(path: &Path, _: Audience) -> io::Result<File> {
    File::create_new(path)
}

/// Gives a draft the owner and permissions of the file that it replaces, less whatever `audience`
/// rules out. A step that the system refuses leaves the draft closed, which is the safe side.
#[cfg(unix)]
pub(super) fn grant(draft: &File, audience: Audience, old: Option<(&Path, &Metadata)>) {
    let (mode, group) = match (old, audience) {
        (None, Audience::Everyone | Audience::Owner) => return,
        (None, Audience::Group(group)) => (0o640, group),
        (Some((_, old)), _) if !audience.narrows(old) => (old.mode() & 0o777, old.gid()),
        (Some((_, old)), Audience::Group(group)) => (old.mode() & 0o740, group),
        (Some((_, old)), _) => (old.mode() & 0o700, old.gid()),
    };
    // Another group must not get the rights of this one, so it gets what everyone else has.
    let has_group = fchown(draft, None, Some(group)).is_ok()
        || draft.metadata().is_ok_and(|draft| draft.gid() == group);
    let mode = if has_group { mode } else { mode & 0o707 | (mode & 0o007) << 3 };
    #[cfg(target_os = "linux")]
    copy_access_list(draft, old.filter(|old| !audience.narrows(old.1)).map(|old| old.0));
    let _ = draft.set_permissions(PermissionsExt::from_mode(mode));
    // Only root can give a file away.
    let _ = fchown(draft, old.map(|old| old.1.uid()), None);
}

#[cfg(not(unix))]
pub(super) fn grant(_: &File, _: Audience, _: Option<(&Path, &Metadata)>) {}

/// Copies the old file's access list to the draft. Where a file has an access list, its group bits
/// are that list's mask. Without the list they would open the file to its whole group, and close it
/// to the users that the list names.
#[cfg(target_os = "linux")]
fn copy_access_list(draft: &File, old: Option<&Path>) {
    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};
    const NAME: &str = "system.posix_acl_access";
    // The most that an extended attribute holds.
    let mut list = vec![0; 1 << 16];
    let _ = match old.and_then(|old| getxattr(old, NAME, &mut list[..]).ok()) {
        Some(length) => fsetxattr(draft, NAME, &list[..length], XattrFlags::empty()),
        // The draft may have inherited one from its folder.
        None => fremovexattr(draft, NAME),
    };
}

/// Fails if the file's protection keeps this process from writing to it.
pub(super) fn check_writable(path: &Path) -> io::Result<()> {
    // Opening it to write would look like a change to programs that watch it.
    #[cfg(unix)]
    {
        use rustix::fs::{Access, AtFlags, CWD, accessat};
        if accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS).is_ok() {
            return Ok(());
        }
    }
    match File::options().write(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(error),
        _ => Ok(()),
    }
}
