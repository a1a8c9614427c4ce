//! One module for each format, and the choice among them, which goes by content and not by name.

mod archive;
pub mod arff;
mod array;
#[cfg(feature = "arrow")]
pub mod arrow;
pub mod delimited;
mod documents;
mod folder;
mod input;
pub mod json_lines;
pub mod labels;
mod libsvm;
pub(crate) mod media;
#[cfg(not(all(feature = "arrow", feature = "workbooks")))]
mod not_built;
mod npz;
pub mod text;
#[cfg(feature = "workbooks")]
mod workbook;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use nabe::table::Kind;

pub use folder::parts;
pub use input::Input;
#[cfg(not(feature = "arrow"))]
use not_built::arrow;
#[cfg(not(feature = "workbooks"))]
use not_built::workbook;
use text::Text;

use crate::block::Source;
use crate::cells::is_positional;
use crate::error::At;
use crate::original::Part;
use crate::{Cause, Format, Options, Place, Result};

/// Opens `path`, which is `root` or one of its [`parts`].
pub fn open(path: &Path, root: &Path, options: &Options, read: &Arc<AtomicU64>) -> Result<Source> {
    if path.is_dir() {
        return folder::documents(path, options);
    }
    Ok(folder::with_partition(recognise(Input::open(path, read)?, options)?, path, root))
}

/// Turns a panic into a refusal. The libraries that read binary formats have some on damaged files.
pub fn catch_panic<T>(file: &Place, read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let detail = text.or_else(|| panic.downcast_ref().copied()).unwrap_or("it is damaged");
        Err(Cause::malformed("data", detail).at(file))
    })
}

pub fn recognise(input: Input, options: &Options) -> Result<Source> {
    let input = input.unpacked()?;
    if !options.keeps_original {
        return by_content(input, options);
    }
    let mut part = Part::read(input, options)?;
    let mut source = by_content(part.input(), options)?;
    part.form = source.form.clone();
    // The table in an archive has kept its own bytes.
    source.original.get_or_insert(part);
    Ok(source)
}

pub fn by_content(mut input: Input, options: &Options) -> Result<Source> {
    let file = input.file.clone();
    let named = nabe_media::medium_of_name(Path::new(&*file.file));
    let medium = nabe_media::medium_of_bytes(input.peek()?).or(named);
    if let Some(medium) = medium.filter(|_| options.format.is_none()) {
        return media::single(input, medium, options);
    }
    let open = match input.peek()? {
        [b'P', b'A', b'R', b'1', 0x15, ..] => arrow::parquet,
        head if head.starts_with(b"ARROW1\0\0") => arrow::ipc_file,
        [0xff, 0xff, 0xff, 0xff, ..] => arrow::ipc_stream,
        head if head.starts_with(array::NPY_MAGIC) => array::npy,
        [0, 0, 8..=14, 1..=8, ..] => array::idx,
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => archive::zip,
        [0xd0, 0xcf, 0x11, 0xe0, ..] => workbook::xls,
        head if matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")) => archive::tar,
        _ => return text(input, options),
    };
    catch_panic(&file, || open(input, options))
}

fn text(input: Input, options: &Options) -> Result<Source> {
    let text = Text::new(input, options)?;
    match options.format.unwrap_or_else(|| guess_format(&text, options)) {
        Format::Message => documents::single(text, options),
        _ if text.head().trim().is_empty() => Err(Cause::Empty).at(&text.file),
        _ if text.is_binary() => Err(Cause::Undecodable("UTF-8")).at(&text.file),
        Format::Lines => Ok(documents::lines(text, options)),
        Format::Arff => arff::open(text, options),
        Format::Libsvm => Ok(libsvm::open(text, options)),
        Format::JsonLines => json_lines::open(text, options),
        Format::Delimited => delimited::open(text, options, false),
    }
}

fn guess_format(text: &Text, options: &Options) -> Format {
    let head = text.head();
    if options.delimiter.is_some() {
        Format::Delimited
    } else if documents::is_mail(head.as_bytes()) {
        Format::Message
    } else if arff::is_arff(head) {
        Format::Arff
    } else if json_lines::is_json(head) {
        Format::JsonLines
    } else if libsvm::is_libsvm(head) || options.sole(Kind::Sparse).is_some() {
        Format::Libsvm
    } else if options
        .sole(Kind::Text)
        .is_some_and(|column| is_document(text, &column.name, options))
    {
        Format::Message
    } else {
        Format::Delimited
    }
}

/// Whether the text is one document. For a model that reads nothing but text, whatever is not
/// plainly a table is one.
fn is_document(text: &Text, column: &str, options: &Options) -> bool {
    let mut lines = text.head().lines().filter(|line| !line.trim().is_empty()).take(20);
    let is_column = |cell: &str| cell.trim_matches([' ', '"']).eq_ignore_ascii_case(column);
    let headed = lines.clone().take(5).any(|line| line.split([',', ';', '\t', '|']).any(is_column));
    let unheaded = is_positional(column) && lines.all(|line| line.contains('\t'));
    let named_as_table = folder::is_table(Path::new(&*text.file.file));
    !(headed || unheaded || named_as_table || options.header.is_some())
}
