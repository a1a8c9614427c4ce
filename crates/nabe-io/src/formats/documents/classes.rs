//! Which class a document belongs to, going by the folders above it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

/// The rule for one collection of files.
pub struct Classes {
    /// The folders, such as an archive's own name, that stand above those of the classes.
    depth: usize,
    maildirs: HashSet<PathBuf>,
    pub labelled: bool,
}

/// The role of a file in a collection.
pub enum Role {
    /// A document with its class, which is empty if the collection has none.
    Document(String),
    /// A file beside the classes' folders.
    Stray,
    /// A mail program's own file.
    Bookkeeping,
}

fn is_delivered(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with("cur") || folder.ends_with("new"))
}

impl Classes {
    pub fn new(paths: &[PathBuf]) -> Self {
        let above = |path: &PathBuf| Some(path.parent()?.parent()?.to_owned());
        let mut maildirs: HashSet<_> =
            paths.iter().filter(|path| is_delivered(path)).filter_map(above).collect();
        // Beside a folder such as `old`, `new` is a class.
        let is_own = |folder: &Path| {
            let name = folder.file_name().unwrap_or_default();
            name == "tmp" || name.as_encoded_bytes().starts_with(b".")
        };
        let is_foreign =
            |path: &&PathBuf| !is_delivered(path) && !path.parent().is_some_and(is_own);
        for folder in paths.iter().filter(is_foreign).filter_map(above) {
            maildirs.remove(&folder);
        }
        Self::with_maildirs(paths, maildirs)
    }

    /// The rule for files that are not mail, to which `new` and `cur` are names like any other.
    pub fn of_files(paths: &[PathBuf]) -> Self {
        Self::with_maildirs(paths, HashSet::default())
    }

    fn with_maildirs(paths: &[PathBuf], maildirs: HashSet<PathBuf>) -> Self {
        let mut classes = Self { depth: 0, maildirs, labelled: false };
        let folders: HashSet<Vec<&OsStr>> =
            paths.iter().filter_map(|path| classes.folders(path)).collect();
        loop {
            let at = |depth: usize| {
                folders.iter().filter_map(|names| names.get(depth)).collect::<HashSet<_>>().len()
            };
            if at(classes.depth) != 1 || at(classes.depth + 1) == 0 {
                classes.labelled = at(classes.depth) > 0;
                return classes;
            }
            classes.depth += 1;
        }
    }

    /// The names above a document, where a mailbox such as `spam.mbox` counts as a folder.
    fn folders<'a>(&self, path: &'a Path) -> Option<Vec<&'a OsStr>> {
        let names =
            |folder: &'a Path| folder.iter().filter(|name| *name != ".").collect::<Vec<_>>();
        let folder = path.parent()?;
        match folder.parent().filter(|maildir| self.maildirs.contains(*maildir)) {
            Some(maildir) if is_delivered(path) => return Some(names(maildir)),
            Some(_) if folder.ends_with("tmp") => return None,
            _ if self.maildirs.contains(folder) => return None,
            _ => {}
        }
        let mailbox =
            path.file_stem().filter(|_| path.extension().is_some_and(|ending| ending == "mbox"));
        Some(names(folder).into_iter().chain(mailbox).collect())
    }

    pub fn role(&self, path: &Path) -> Role {
        let Some(folders) = self.folders(path) else { return Role::Bookkeeping };
        match folders.get(self.depth) {
            Some(class) => {
                Role::Document(class.to_string_lossy().trim_start_matches('.').to_owned())
            }
            None if !self.labelled => Role::Document(String::new()),
            None if is_delivered(path) => Role::Document("inbox".to_owned()),
            None => Role::Stray,
        }
    }
}
