//! Zip and tar files, read in place. One may hold a workbook, arrays, one table or documents.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zip::ZipArchive;

use super::documents::{self, Collection, Visit};
use super::input::spool;
use super::{Input, folder, npz, workbook};
use crate::block::Source;
use crate::error::At;
use crate::{Cause, Options, Place, Result, limits};

/// The entries by which a zip file is known to be a workbook.
const WORKBOOK_ENTRIES: [&str; 3] = ["xl/workbook.xml", "xl/workbook.bin", "content.xml"];

struct Zip(ZipArchive<File>);

impl Collection for Zip {
    fn each(&mut self, wanted: &dyn Fn(&Path) -> bool, visit: Visit) -> io::Result<()> {
        for index in 0..self.0.len() {
            let mut entry = self.0.by_index(index)?;
            let path = PathBuf::from(entry.name()?.replace('\\', "/"));
            if entry.is_file() && wanted(&path) {
                let size = entry.size();
                visit(&path, &mut (&mut entry).take(size))?;
            }
        }
        Ok(())
    }
}

pub fn zip(input: Input, options: &Options) -> Result<Source> {
    let (file, mut bytes) = (input.file.clone(), input.into_file()?);
    let invalid = |error| Cause::malformed("zip", error).at(&file);
    let archive = ZipArchive::new(bytes.try_clone().at(&file)?).map_err(invalid)?;
    let unpacked = archive.decompressed_size().unwrap_or(0).try_into().unwrap_or(u64::MAX);
    if limits::expands_too_far(bytes.metadata().at(&file)?.len(), unpacked) {
        return Err(Cause::Limit(limits::EXPANSION)).at(&file);
    }
    if let Some(mark) = WORKBOOK_ENTRIES.iter().find(|mark| archive.index_for_name(mark).is_some())
    {
        limits::WORKBOOK.check(unpacked as usize).at(&file)?;
        let is_stale = is_uncalculated(archive);
        bytes.rewind().at(&file)?;
        return workbook::zipped(bytes, mark, is_stale, &file, options);
    }
    let is_array =
        |index| matches!(archive.name_for_index(index), Some(Ok(name)) if name.ends_with(".npy"));
    if !archive.is_empty() && (0..archive.len()).all(is_array) {
        return npz::open(archive, &file, options);
    }
    open(Zip(archive), &file, options)
}

/// Whether a workbook asks to be calculated when it is opened, as those that scripts write do.
fn is_uncalculated(mut archive: ZipArchive<File>) -> bool {
    let book = archive.by_name(WORKBOOK_ENTRIES[0]).ok();
    let book = book.and_then(|entry| io::read_to_string(entry).ok());
    book.is_some_and(|book| book.contains("fullCalcOnLoad=\"1\""))
}

/// A tar file has no index, so it is read twice: for its names, then for their contents.
enum Tar {
    Stored(PathBuf),
    Spooled(File),
}

impl Collection for Tar {
    fn each(&mut self, wanted: &dyn Fn(&Path) -> bool, visit: Visit) -> io::Result<()> {
        let bytes: Box<dyn Read> = match self {
            Self::Stored(path) => {
                let input = Input::open(path, &Arc::default()).and_then(Input::unpacked);
                Box::new(input.map_err(io::Error::other)?)
            }
            Self::Spooled(file) => Box::new(file.rewind().map(|()| file)?),
        };
        for entry in tar::Archive::new(io::BufReader::with_capacity(1 << 16, bytes)).entries()? {
            let mut entry = entry?;
            let path = entry.path()?.into_owned();
            if entry.header().entry_type().is_file() && wanted(&path) {
                visit(&path, &mut entry)?;
            }
        }
        Ok(())
    }
}

pub fn tar(input: Input, options: &Options) -> Result<Source> {
    let file = input.file.clone();
    let archive = match input.path.clone() {
        Some(path) => Tar::Stored(path),
        None => Tar::Spooled(input.into_file()?),
    };
    open(archive, &file, options)
}

fn open(mut archive: impl Collection, file: &Place, options: &Options) -> Result<Source> {
    if options.in_archive {
        let found = "this is an archive within an archive";
        return Err(Cause::unsupported(found, "unpack the outer one")).at(file);
    }
    let paths = archive.paths().at(file)?;
    let tables = folder::tables(&paths, options);
    let wanted = |path: &&PathBuf| options.sheet.as_ref().is_none_or(|name| path.ends_with(name));
    let table = match tables.iter().filter(wanted).collect::<Vec<_>>()[..] {
        _ if tables.is_empty() => return documents::collected(archive, &paths, file, options),
        [table] => table,
        _ => {
            let known = tables.iter().map(|path| path.display().to_string()).collect();
            return Err(Cause::UnknownPart { what: "single table", known }).at(file);
        }
    };
    let mut copy = None;
    archive
        .each(&|path| path == table, &mut |_, bytes| spool(bytes).map(|file| copy = Some(file)))
        .at(file)?;
    let place = Place::file(format!("{file}/{}", table.display()));
    let input = Input::new(copy.ok_or(Cause::Empty).at(file)?, &place);
    super::recognise(input, &Options { sheet: None, in_archive: true, ..options.clone() })
}
