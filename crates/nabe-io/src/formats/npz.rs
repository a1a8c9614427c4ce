//! NumPy's `.npz`: which of its arrays holds the rows, and which their labels.

use std::fs::File;
use std::io::Cursor;

use nabe::Code;
use nabe::advice::{Advice, OptionName};
use zip::ZipArchive;

use super::array::{Array, read};
use super::labels::with_labels;
use crate::block::{ColumnHeader, Source};
use crate::error::{At, guessed};
use crate::{Cause, Options, Place, Result, limits};

/// An array's name, and the array unless it is of a type that is not read.
type Entry = (String, Result<Array, Cause>);

/// Opens an `.npz` file. The rows are the array that `sheet` names, or `x`, or the only one with
/// several axes.
pub fn open(mut archive: ZipArchive<File>, file: &Place, options: &Options) -> Result<Source> {
    let mut arrays: Vec<Entry> = Vec::new();
    for index in 0..archive.len() {
        let mut entry =
            archive.by_index(index).map_err(|error| Cause::malformed("npz", error)).at(file)?;
        let name = String::from_utf8_lossy(entry.name_raw()).trim_end_matches(".npy").to_owned();
        let size = entry.size() as usize;
        limits::check_memory(size).at(file)?;
        let bytes = read(&mut entry, size).at(file)?;
        arrays.push((name, Array::npy(Box::new(Cursor::new(bytes)))));
    }
    let matrices = || positions(&arrays, |entry| entry.1.is_ok() && !is_flat(entry));
    let found = match &options.sheet {
        Some(name) => named(&arrays, name),
        None => named(&arrays, "x").or_else(|| only(&matrices())),
    };
    let Some(found) = found else {
        arrays.sort_by_key(is_flat);
        let known = arrays.into_iter().map(|(name, _)| name).collect();
        return Err(Cause::UnknownPart { what: "array", known }).at(file);
    };
    let (rows_name, rows) = arrays.remove(found);
    let mut source = rows.at(file)?.source(file, options)?;
    if options.no_target || options.labels.is_some() || options.label.is_some() {
        return Ok(source);
    }
    let Some(found) = find_labels(&arrays, &rows_name, options).at(file)? else {
        return Ok(source);
    };
    let has_choice = positions(&arrays, is_flat).len() > 1;
    let (name, labels) = arrays.remove(found);
    if has_choice && (options.expected.is_some() || options.target.is_none()) {
        let guess = format!("took {name:?} as the labels of {rows_name:?}");
        source.notes.push(guessed(Code::Sheet, guess, OptionName::Target));
    }
    let (declared, labels) = labels.and_then(Array::labels).at(file)?;
    with_labels(source, ColumnHeader::new(options.target_or(&name), declared), file, |_| labels)
}

/// The array that `target` names, or `y`, or the only flat one: each only if it is of the same
/// split as the rows. A model's target is `y_train` even when the rows are `x_test`.
fn find_labels(arrays: &[Entry], rows: &str, options: &Options) -> Result<Option<usize>, Cause> {
    let of_rows =
        |entry: &Entry| split(&entry.0).unwrap_or("train") == split(rows).unwrap_or("train");
    let stated = named(arrays, &options.target_or("y"));
    if options.target.is_none() || options.expected.is_some() {
        let is_column = |(_, array): &Entry| {
            array.as_ref().is_ok_and(|array| matches!(array.shape[..], [_] | [_, 1]))
        };
        let fitting = positions(arrays, |entry| is_column(entry) && of_rows(entry));
        let is_y = |&at: &usize| {
            arrays[at].0.to_lowercase().split('_').any(|word| matches!(word, "y" | "labels"))
        };
        let by_name = only(&Vec::from_iter(fitting.iter().copied().filter(is_y)));
        return Ok(stated.filter(|&at| of_rows(&arrays[at])).or(only(&fitting)).or(by_name));
    }
    match stated.map(|at| &arrays[at]) {
        Some(entry @ (name, _)) if !of_rows(entry) && split(name).and(split(rows)).is_some() => {
            let fix = Advice::new("name rows and labels of one split with ")
                .name(OptionName::Sheet)
                .text(" and ")
                .name(OptionName::Target);
            Err(Cause::refused(format!("{name:?} cannot be the labels of {rows:?}"), fix))
        }
        _ => Ok(stated),
    }
}

/// The part of a data set that a name such as `x_test` or `trainLabels` speaks of.
fn split(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase().replace("value", "");
    ["train", "test", "val", "dev"].into_iter().find(|word| name.contains(word))
}

fn is_flat((_, array): &Entry) -> bool {
    array.as_ref().is_ok_and(|array| array.shape.len() == 1)
}

fn named(arrays: &[Entry], name: &str) -> Option<usize> {
    arrays.iter().position(|(known, _)| known.eq_ignore_ascii_case(name))
}

fn positions(arrays: &[Entry], fits: impl Fn(&Entry) -> bool) -> Vec<usize> {
    (0..arrays.len()).filter(|&at| fits(&arrays[at])).collect()
}

fn only(positions: &[usize]) -> Option<usize> {
    if let [only] = positions { Some(*only) } else { None }
}
