//! Folders: the parts of one table, or documents with a subfolder for each class.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use nabe::{Code, Warning};
use walkdir::WalkDir;

use super::Input;
use super::documents::{self, Collection, Visit};
use crate::block::{ColumnHeader, Declared, Source};
use crate::cells::name_key;
use crate::error::{At, some_of};
use crate::{Cause, Format, Options, Place, Result};

const TABLES: [&str; 16] = [
    "csv", "tsv", "parquet", "pq", "arrow", "feather", "jsonl", "ndjson", "arff", "xlsx", "xlsm",
    "xlsb", "xls", "ods", "npy", "libsvm",
];

/// Whether a file is named as a table is, with or without a compression's ending.
pub fn is_table(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = [".gz", ".zst", ".bz2", ".zip"]
        .iter()
        .fold(&*name, |name, packed| name.trim_end_matches(packed));
    // Spark names its JSON Lines so.
    name.starts_with("part-") && name.ends_with(".json")
        || name.rsplit_once('.').is_some_and(|(_, extension)| TABLES.contains(&extension))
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

/// Whether a path is a job's scratch or log, such as `_temporary/…`, which Spark, Hive and Arrow
/// all pass over. A partition such as `_id=1` is not.
fn is_leftover(path: &Path) -> bool {
    path.iter()
        .map(|name| name.to_string_lossy())
        .any(|name| name.starts_with('_') && !name.contains('=') || name.ends_with("_$folder$"))
}

/// The tables among some files, unless most of the files are something else. An option that only
/// tables have makes tables of them whatever their names.
pub fn tables(paths: &[PathBuf], options: &Options) -> Vec<PathBuf> {
    if matches!(options.format, Some(Format::Message | Format::Lines)) {
        return Vec::new();
    }
    let mut files: Vec<&PathBuf> = paths.iter().filter(|path| !is_leftover(path)).collect();
    if files.is_empty() {
        files.extend(paths);
    }
    let tables: Vec<PathBuf> =
        files.iter().copied().filter(|path| is_table(path)).cloned().collect();
    if !tables.is_empty() && files.len() - tables.len() <= tables.len().max(3) {
        return tables;
    }
    let stated = options.format.is_some() || options.delimiter.is_some();
    files.into_iter().filter(|path| stated && !is_readme(path)).cloned().collect()
}

pub fn is_readme(path: &Path) -> bool {
    path.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("readme"))
}

struct Folder(PathBuf);

impl Collection for Folder {
    fn folder(&self) -> Option<&Path> {
        Some(&self.0)
    }

    fn each(&mut self, wanted: &dyn Fn(&Path) -> bool, visit: Visit) -> io::Result<()> {
        // A dangling link or a loop of links holds no file.
        let is_void = |error: &walkdir::Error| {
            error.io_error().is_none_or(|error| error.kind() == io::ErrorKind::NotFound)
        };
        let walk = WalkDir::new(&self.0).follow_links(true);
        let walk = walk.sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()));
        for entry in walk.into_iter().filter(|entry| !entry.as_ref().is_err_and(is_void)) {
            let entry = entry?;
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
pub fn parts(path: &Path, options: &Options) -> Result<(Vec<PathBuf>, Vec<Warning>)> {
    let paths = path.is_dir().then(|| Folder(path.to_owned()).paths());
    let paths = paths.transpose().at(&Place::of(path))?.unwrap_or_default();
    let parts = tables(&paths, options);
    if parts.is_empty() {
        return Ok((vec![path.to_owned()], Vec::new()));
    }
    let log = |file: &Path| {
        let is_delta = file.iter().any(|name| name == "_delta_log");
        let is_iceberg = file.to_string_lossy().ends_with(".metadata.json")
            && file.parent().is_some_and(|folder| folder.ends_with("metadata"));
        is_delta.then_some("a Delta").or(is_iceberg.then_some("an Iceberg"))
    };
    let hudi = path.join(".hoodie").is_dir().then_some("a Hudi");
    if let Some(kind) = paths.iter().find_map(|file| log(file)).or(hudi) {
        let reason =
            format!("this is {kind} table, whose files may hold deleted and replaced rows");
        let fix = "export its current version to Parquet, and read that";
        return Err(Cause::refused(reason, fix)).at(&Place::of(path));
    }
    let read: HashSet<&PathBuf> = parts.iter().collect();
    let skipped = paths.iter().filter(|file| !read.contains(file) && !is_readme(file));
    let is_scratch = |file: &&PathBuf| file.parent().is_some_and(is_leftover);
    let others = Vec::from_iter(skipped.clone().filter(|file| !is_scratch(file)));
    if let Some(file) = lost_part(path, &parts, &others, options) {
        let reason = "this seems to be a part of the folder's table, but is not named as one";
        let fix = "unpack it or name it like the other parts, or move it out of the folder";
        return Err(Cause::refused(reason, fix)).at(&Place::of(&path.join(file)));
    }
    let skipped = Vec::from_iter(skipped.map(|file| file.to_string_lossy()));
    let message = format!("skipped {}, as no parts of the table", some_of(&skipped));
    let notes = Vec::from_iter((!skipped.is_empty()).then(|| Warning::new(Code::Skipped, message)));
    Ok((parts.iter().map(|part| path.join(part)).collect(), notes))
}

/// A file that is not among the `parts`, though it has their columns or is packed in a way that hides
/// them.
fn lost_part<'a>(
    root: &Path,
    parts: &[PathBuf],
    others: &[&'a PathBuf],
    options: &Options,
) -> Option<&'a PathBuf> {
    let options = Options { keeps_original: false, ..options.clone() };
    let names = |file: &PathBuf| {
        let input = Input::open(&root.join(file), &Default::default()).ok()?;
        let heads = super::recognise(input, &options).ok()?.heads;
        Some(heads.iter().map(|head| name_key(&head.name)).collect::<HashSet<_>>())
    };
    let wanted = std::cell::LazyCell::new(|| parts.iter().find_map(names));
    let is_packed = |file: &Path| {
        let packings = ["xz", "lzma", "lz4", "br", "7z", "rar", "tar", "tgz", "z"];
        file.extension()
            .is_some_and(|ending| packings.iter().any(|it| ending.eq_ignore_ascii_case(it)))
    };
    let has_columns = |file| names(file).is_some_and(|names| Some(&names) == (*wanted).as_ref());
    others.iter().copied().find(|file| is_packed(file) || has_columns(file))
}

/// Adds the columns that folders such as `year=2024` stand for.
pub fn with_partition(mut source: Source, path: &Path, root: &Path) -> Source {
    let folders = path.strip_prefix(root).ok().and_then(Path::parent).unwrap_or(Path::new(""));
    for (name, value) in folders.iter().filter_map(|folder| folder.to_str()?.split_once('=')) {
        if source.heads.iter().all(|head| head.name != name) {
            let value = if value == "__HIVE_DEFAULT_PARTITION__" { "" } else { value };
            let value = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
            source.add_constant(ColumnHeader::new(name, Declared::Nothing), value.into_owned());
        }
    }
    source
}

pub fn documents(path: &Path, options: &Options) -> Result<Source> {
    let (mut folder, place) = (Folder(path.to_owned()), Place::of(path));
    let paths = folder.paths().at(&place)?;
    documents::collected(folder, &paths, &place, options)
}
