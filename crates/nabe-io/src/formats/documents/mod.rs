//! Documents and mail: one row for each, with its words, its class and the name of its file.

mod classes;
mod mail;
#[cfg(feature = "mail")]
mod mime;

use std::cell::RefCell;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};

use encoding_rs::Encoding;
use nabe::advice::{Advice, OptionName};
use nabe::table::Kind;
use nabe::{Code, Warning};

pub use self::classes::{Classes, Role};
pub use self::mail::is_mail;
use super::folder::is_hidden;
use super::text::{Chunk, Text, decoded, stated_encoding};
use crate::block::{BLOCK_BYTES, Block, ColumnHeader, Declared, Grid, Source};
use crate::error::{At, some_of};
use crate::limits::LINE;
use crate::{Format, Options, Place, Places, Result};

pub type Visit<'a> = &'a mut dyn FnMut(&Path, &mut dyn Read) -> io::Result<()>;

/// A folder or an archive.
pub trait Collection: Send + 'static {
    /// Visits each file that is `wanted`, always in the same order.
    fn each(&mut self, wanted: &dyn Fn(&Path) -> bool, visit: Visit) -> io::Result<()>;

    /// The folder, unless the collection is an archive.
    fn folder(&self) -> Option<&Path> {
        None
    }

    /// The files that are not hidden.
    fn paths(&mut self) -> io::Result<Vec<PathBuf>> {
        let paths = RefCell::new(Vec::new());
        let list = |path: &Path| {
            paths.borrow_mut().extend((!is_hidden(path)).then(|| path.to_owned()));
            false
        };
        self.each(&list, &mut |_, _| Ok(()))?;
        Ok(paths.into_inner())
    }
}

struct Document {
    bytes: Vec<u8>,
    class: String,
    place: Place,
}

/// The options that apply to each file of a collection.
#[derive(Clone, Copy)]
struct Reading {
    encoding: Option<&'static Encoding>,
    by_line: bool,
}

/// A block's worth of documents.
#[derive(Default)]
struct DocumentBatch {
    documents: Vec<Document>,
    bytes: usize,
    notes: Vec<Warning>,
}

/// Gathers documents on a thread of its own, since an archive is read one entry at a time.
struct Collector {
    batch: DocumentBatch,
    sender: SyncSender<Result<DocumentBatch>>,
}

impl Collector {
    fn add(
        &mut self,
        bytes: Vec<u8>,
        class: &str,
        file: &Place,
        line: Option<usize>,
    ) -> io::Result<()> {
        let place = line.map_or_else(|| file.clone(), |line| file.line(line));
        self.batch.bytes += bytes.len() + size_of::<Document>();
        self.batch.documents.push(Document { bytes, class: class.to_owned(), place });
        if self.batch.bytes < BLOCK_BYTES {
            return Ok(());
        }
        self.sender
            .send(Ok(std::mem::take(&mut self.batch)))
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// Adds a document or the messages of a mailbox, and tells whether all of it was text.
    fn add_file(
        &mut self,
        bytes: &mut dyn Read,
        class: &str,
        file: &Place,
        reading: Reading,
    ) -> io::Result<bool> {
        let mut sound = true;
        let bytes = BufReader::new(decoded(bytes, reading.encoding));
        let read = mail::each_message(bytes, |line, bytes| {
            if bytes.iter().take(64).any(|&byte| byte == 0) {
                sound = false;
                return Ok(());
            }
            if !reading.by_line {
                return self.add(bytes, class, file, line);
            }
            let lines = (line.unwrap_or(1)..).zip(bytes.split(|&byte| byte == b'\n'));
            let mut lines = lines.filter(|(_, text)| !text.trim_ascii().is_empty());
            lines.try_for_each(|(line, text)| self.add(text.to_vec(), class, file, Some(line)))
        });
        match read {
            Err(error) if error.get_ref().and_then(|error| error.downcast_ref()) == Some(&LINE) => {
                Ok(false)
            }
            read => read.map(|()| sound),
        }
    }

    fn skipped(&mut self, files: &[String], why: &str) {
        if !files.is_empty() {
            let message = format!("skipped {}: {why}", some_of(files));
            self.batch.notes.push(Warning::new(Code::Skipped, message));
        }
    }
}

fn source(
    file: &Place,
    labelled: bool,
    options: &Options,
    gather: impl FnOnce(&mut Collector) -> io::Result<()> + Send + 'static,
) -> Source {
    let (sender, batches) = sync_channel(2);
    let file = file.clone();
    std::thread::spawn(move || {
        let mut collector = Collector { batch: DocumentBatch::default(), sender };
        let gathered = super::catch_panic(&file, || gather(&mut collector).at(&file));
        // Sending fails only if the reader has been dropped.
        let _ = collector.sender.send(gathered.map(|()| collector.batch));
    });
    let text = text_name(options);
    let mut heads =
        vec![ColumnHeader::new("file", Declared::Hidden), ColumnHeader::new(text, Declared::Text)];
    heads
        .extend(labelled.then(|| ColumnHeader::new(options.target_or("label"), Declared::Nominal)));
    let source = Source::new(heads, batches.into_iter(), move |batch| block(batch, labelled));
    Source { target: labelled.then_some(2), ..source }
}

fn block(DocumentBatch { documents, notes, .. }: DocumentBatch, labelled: bool) -> Result<Block> {
    let (mut grid, mut places) = (Grid::default(), Places::default());
    for Document { bytes, class, place } in documents {
        grid.push(&place.to_string());
        if is_mail(&bytes) {
            #[cfg(feature = "mail")]
            grid.push(mime::words(&bytes).trim());
            #[cfg(not(feature = "mail"))]
            return Err(crate::Cause::not_built("mail", "mail")).at(&place);
        } else {
            grid.push(String::from_utf8_lossy(&bytes).trim());
        }
        if labelled {
            grid.push(&class);
        }
        places.append(Places::run(place, 1));
    }
    let columns = grid.into_columns(2 + usize::from(labelled));
    Ok(Block { columns, places, notes, ..Block::default() })
}

/// Opens one document, or the messages of one mailbox.
pub fn single(text: Text, options: &Options) -> Result<Source> {
    let file = text.file.clone();
    if text.head().trim().is_empty() {
        return Err(crate::Cause::Empty).at(&file);
    }
    let guessed = options.format.is_none() && !is_mail(text.head().as_bytes());
    let mut source = source(&file.clone(), false, options, move |collector| {
        mail::each_message(BufReader::new(text.into_reader()), |line, bytes| {
            collector.add(bytes, "", &file, line)
        })
    });
    if guessed {
        let advice = Advice::new("read as one document; ")
            .option(OptionName::Format, "lines")
            .text(" reads one from each line, and ")
            .option(OptionName::Format, "csv")
            .text(" a table");
        source.notes.push(Warning::advising(None, Code::Format, advice));
    }
    Ok(source)
}

/// Opens text with one document on each line. A blank line is a row too, so that results line up
/// with the file.
pub fn lines(text: Text, options: &Options) -> Source {
    let (file, keeps_blank) = (text.file.clone(), options.label.is_none());
    let heads = vec![ColumnHeader::new(text_name(options), Declared::Text)];
    let block = move |chunk: Chunk| {
        let (mut grid, mut places, first) = (Grid::default(), Places::default(), chunk.line);
        for (line, text) in (first..).zip(chunk.into_string(&file)?.lines().map(str::trim)) {
            if keeps_blank || !text.is_empty() {
                grid.push(text);
                places.push_line(&file, line);
            }
        }
        Ok(Block::new(grid.into_columns(1), places))
    };
    Source { target: None, ..Source::new(heads, text.lines(), block) }
}

fn text_name(options: &Options) -> &str {
    options.sole(Kind::Text).map_or("text", |column| &column.name)
}

/// The documents, or else the sound or the pictures, among `paths`, which are the collection's own.
pub fn collected(
    mut files: impl Collection,
    paths: &[PathBuf],
    root: &Place,
    options: &Options,
) -> Result<Source> {
    if let Some(medium) = super::media::medium(paths, options) {
        return super::media::collected(files, (paths, medium), root, options);
    }
    let by_line = options.format == Some(Format::Lines);
    let reading = Reading { encoding: stated_encoding(options).at(root)?, by_line };
    let (classes, name) = (Classes::new(paths), PathBuf::from(root.to_string()));
    Ok(source(root, classes.labelled, options, move |collector| {
        let (mut strays, mut unreadable) = (Vec::new(), Vec::new());
        files.each(&|path| !is_hidden(path), &mut |path, bytes| {
            match classes.role(path) {
                Role::Document(class) => {
                    let file = Place::file(name.join(path).display());
                    if !collector.add_file(bytes, &class, &file, reading)? {
                        unreadable.push(path.display().to_string());
                    }
                }
                Role::Stray => strays.push(path.display().to_string()),
                Role::Bookkeeping => {}
            }
            Ok(())
        })?;
        collector.skipped(&strays, "not in any class's folder");
        collector
            .skipped(&unreadable, &format!("unreadable, not text, or past the limit of {LINE}"));
        Ok(())
    }))
}
