//! Files of sound or pictures as a table of their names and classes.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use nabe::table::Medium;
use nabe::{Code, Warning};
use nabe_media::{MediaFile, medium_of_name};

use super::Input;
use super::documents::{Classes, Collection, Role};
use super::folder::{is_hidden, is_readme};
use crate::block::{Block, ColumnHeader, Declared, Raw, Source};
use crate::error::At;
use crate::media::named;
use crate::{Cause, Options, Place, Places, Result};

/// The model's column of sound or pictures, if it has just one such.
fn expected(options: &Options) -> Option<(&str, Medium)> {
    let mut media = options.recipes().map(|(name, recipe)| (name, recipe.medium));
    media.next().filter(|first| first.1 != Medium::Text && media.next().is_none())
}

/// The medium of a collection, if at least half of its files are sound or pictures. The other half
/// may be each one's notes, and sound counts before pictures, which may be its covers.
pub fn medium(paths: &[PathBuf], options: &Options) -> Option<Medium> {
    let count = |medium| paths.iter().filter(|path| medium_of_name(path) == Some(medium)).count();
    let (sounds, pictures) = (count(Medium::Audio), count(Medium::Image));
    let wanted = expected(options).map(|it| it.1).filter(|&medium| count(medium) > 0);
    let commonest = if sounds >= pictures { Medium::Audio } else { Medium::Image };
    let are_most = 2 * (sounds + pictures) + 1 >= paths.len().max(2) && options.format.is_none();
    wanted.or(are_most.then_some(commonest))
}

/// Makes a source of media files. `rows` has each file's name, its class and its bytes.
fn source(
    (medium, is_labelled): (Medium, bool),
    rows: Vec<(String, String, MediaFile)>,
    place: &Place,
    options: &Options,
) -> Result<Source> {
    let name = match expected(options) {
        Some((name, wanted)) if wanted == medium => name,
        None if options.expected.is_none() => "file",
        _ => {
            let found = if medium == Medium::Audio { "sound" } else { "a picture" };
            let reason =
                format!("this is {found}, but the model does not read one column of that kind");
            return Err(Cause::refused(reason, "give it rows like those that it was trained on"))
                .at(place);
        }
    };
    let names = || Raw::Strings(rows.iter().map(|row| &row.0).collect());
    let (mut heads, mut columns) =
        (vec![ColumnHeader::new(name, Declared::Files(medium))], vec![names()]);
    if name != "file" {
        heads.push(ColumnHeader::new("file", Declared::Hidden));
        columns.push(names());
    }
    let target = is_labelled.then_some(heads.len());
    if is_labelled {
        heads.push(ColumnHeader::new(options.target_or("label"), Declared::Nominal));
        columns.push(Raw::Strings(rows.iter().map(|row| &row.1).collect()));
    }
    let mut places = Places::default();
    rows.iter().for_each(|row| places.append(Places::run(Place::file(&row.0), 1)));
    let files = HashMap::from_iter(rows.into_iter().map(|(name, _, file)| (name, file)));
    Ok(Source {
        target,
        files,
        ..Source::new(heads, [Ok(Block::new(columns, places))].into_iter(), Ok)
    })
}

pub fn single(input: Input, medium: Medium, options: &Options) -> Result<Source> {
    let (place, bytes) = (input.file.clone(), input.into_file()?);
    let size = bytes.metadata().at(&place)?.len();
    let file = MediaFile::Part(Arc::new(bytes.into()), 0..size);
    let name = name_of(Path::new(&place.to_string()));
    source((medium, false), vec![(name, String::new(), file)], &place, options)
}

/// A file's canonical name, with no leading `./`. A byte that is not UTF-8 is written as `\xe9`.
pub fn name_of(path: &Path) -> String {
    let bytes = path.strip_prefix(".").unwrap_or(path).as_os_str().as_encoded_bytes();
    bytes.utf8_chunks().map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii())).collect()
}

/// The files of this medium among `paths`, which are the collection's own. An archive's are unpacked
/// into one nameless file, so that they can be read in any order.
pub fn collected(
    mut files: impl Collection,
    (paths, medium): (&[PathBuf], Medium),
    root: &Place,
    options: &Options,
) -> Result<Source> {
    let is_wanted = |path: &Path| !is_hidden(path) && medium_of_name(path) == Some(medium);
    let (wanted, others): (Vec<_>, Vec<_>) =
        paths.iter().filter(|path| !is_readme(path)).cloned().partition(|path| is_wanted(path));
    let mut found = Vec::new();
    if let Some(folder) = files.folder() {
        found.extend(wanted.iter().map(|path| (path.clone(), MediaFile::Path(folder.join(path)))));
    } else {
        let unpacked = Arc::new(Mutex::new(tempfile::tempfile().at(root)?));
        let unpack = &mut |path: &Path, bytes: &mut dyn io::Read| {
            let mut file = unpacked.lock().unwrap_or_else(PoisonError::into_inner);
            let start = file.stream_position()?;
            let span = start..start + io::copy(bytes, &mut *file)?;
            found.push((path.to_owned(), MediaFile::Part(unpacked.clone(), span)));
            Ok(())
        };
        files.each(&is_wanted, unpack).at(root)?;
        // As in a folder, so that both give the same folds.
        found.sort_by(|a, b| a.0.cmp(&b.0));
    }
    let (classes, name) = (Classes::of_files(&wanted), PathBuf::from(root.to_string()));
    let (mut rows, mut strays) = (Vec::new(), Vec::new());
    for (path, file) in found {
        match classes.role(&path) {
            Role::Document(class) => rows.push((name_of(&name.join(path)), class, file)),
            _ if options.no_target || options.label.is_some() => {
                rows.push((name_of(&name.join(path)), String::new(), file));
            }
            _ => strays.push(path),
        }
    }
    let mut source = source((medium, classes.labelled), rows, root, options)?;
    let why =
        if medium == Medium::Audio { "not named as sound is" } else { "not named as pictures are" };
    for (paths, why) in [(strays, "not in any class's folder"), (others, why)] {
        let names = Vec::from_iter(paths.iter().map(|path| path.to_string_lossy()));
        let note = || Warning::new(Code::Skipped, format!("skipped {}: {why}", named(&names)));
        source.notes.extend((!names.is_empty()).then(note));
    }
    Ok(source)
}
