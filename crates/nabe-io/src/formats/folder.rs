//! Folders: the parts of one table, or documents with a subfolder for each class.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::documents::{self, Collection, Visit};
use crate::block::{Declared, Head, Source};
use crate::error::At;
use crate::{Options, Place, Result};

const TABLES: [&str; 13] = [
    "csv", "tsv", "parquet", "pq", "arrow", "feather", "jsonl", "ndjson", "arff", "xlsx", "ods",
    "npy", "libsvm",
];

/// Whether a file is named as a table is, with or without a compression's ending.
pub fn is_table(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name =
        [".gz", ".zst", ".bz2"].iter().fold(&*name, |name, packed| name.trim_end_matches(packed));
    name.rsplit_once('.').is_some_and(|(_, extension)| TABLES.contains(&extension))
}

/// Whether a path is bookkeeping, such as `.DS_Store`, `__MACOSX/…` or `_SUCCESS`.
pub fn is_hidden(path: &Path) -> bool {
    let names: Vec<_> =
        path.iter().map(|name| name.to_string_lossy()).filter(|name| name != ".").collect();
    let is_maildir =
        |at: usize| matches!(names.get(at + 1).map(|name| &**name), Some("cur" | "new"));
    let marker = |name: &str| {
        ["__MACOSX", "_SUCCESS", "_metadata", "_common_metadata", "Thumbs.db"].contains(&name)
    };
    names
        .iter()
        .enumerate()
        .any(|(at, name)| name.starts_with('.') && !is_maildir(at) || marker(name))
}

/// The tables among some files, unless most of the files are something else.
pub fn tables(paths: &[PathBuf]) -> Vec<PathBuf> {
    let tables: Vec<PathBuf> = paths.iter().filter(|path| is_table(path)).cloned().collect();
    let few_others = paths.len() - tables.len() <= tables.len().max(3);
    if few_others { tables } else { Vec::new() }
}

struct Folder(PathBuf);

impl Collection for Folder {
    fn each(&mut self, wanted: &dyn Fn(&Path) -> bool, visit: Visit) -> io::Result<()> {
        for entry in WalkDir::new(&self.0)
            .follow_links(true)
            .sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()))
        {
            // A dangling link or a loop of links holds no file.
            let entry = match entry {
                Err(error)
                    if error
                        .io_error()
                        .is_none_or(|error| error.kind() == io::ErrorKind::NotFound) =>
                {
                    continue;
                }
                entry => entry?,
            };
            let path = entry.path().strip_prefix(&self.0).unwrap_or(entry.path());
            if entry.file_type().is_file() && wanted(path) {
                match File::open(entry.path()) {
                    Ok(mut file) => visit(path, &mut file)?,
                    Err(_) => visit(path, &mut &b"\0"[..])?, // noted and skipped, as any binary file is
                }
            }
        }
        Ok(())
    }
}

/// The files that make up a table, in the order of their names. Documents, and anything but a
/// folder, are one part.
pub fn parts(path: &Path) -> Result<Vec<PathBuf>> {
    let paths = if path.is_dir() {
        Folder(path.to_owned()).paths().at(&Place::of(path))?
    } else {
        Vec::new()
    };
    let parts: Vec<PathBuf> = tables(&paths).iter().map(|part| path.join(part)).collect();
    Ok(if parts.is_empty() { vec![path.to_owned()] } else { parts })
}

/// Adds the columns that folders such as `year=2024` stand for.
pub fn with_partition(mut source: Source, path: &Path, root: &Path) -> Source {
    let folders = path.strip_prefix(root).ok().and_then(Path::parent).unwrap_or(Path::new(""));
    for (name, value) in folders.iter().filter_map(|folder| folder.to_str()?.split_once('=')) {
        if source.heads.iter().all(|head| head.name != name) {
            let value = if value == "__HIVE_DEFAULT_PARTITION__" {
                String::new()
            } else {
                unescaped(value)
            };
            source = source.with_constant(Head::new(name, Declared::Nothing), value);
        }
    }
    source
}

fn unescaped(value: &str) -> String {
    percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned()
}

pub fn documents(path: &Path, options: &Options) -> Result<Source> {
    let (mut folder, place) = (Folder(path.to_owned()), Place::of(path));
    let paths = folder.paths().at(&place)?;
    Ok(documents::collected(folder, &paths, &place, options))
}
