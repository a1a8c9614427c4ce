//! Targets that are kept apart from their rows.

use std::path::Path;

use nabe::table::Cells;

use crate::block::{Block, Declared, Head, Raw, Source};
use crate::error::At;
use crate::{Cause, Options, Place, Result};

/// Adds the target that `options` supply, if they do.
pub fn attach(mut source: Source, options: &Options, file: &Place) -> Result<Source> {
    let name = options.target_or("label");
    if options.label.is_some() || options.labels.is_some() {
        // The source's own column of that name gives way.
        for head in source.heads.iter_mut().filter(|head| head.name == name) {
            *head = Head::new(format!("{name} (replaced)"), Declared::Hidden);
        }
    }
    if let Some(label) = &options.label {
        let target = Some(source.heads.len());
        return Ok(Source {
            target,
            ..source.with_constant(Head::new(name, Declared::Nominal), label.clone())
        });
    }
    let Some(path) = &options.labels else { return Ok(source) };
    let labels = read(path, options)?;
    beside(source, Head::new(name, Declared::Nothing), labels.iter().map(String::as_str), file)
}

/// The last column of a file, with its first row, which only the count of rows tells from a header.
fn read(path: &Path, options: &Options) -> Result<Vec<String>> {
    let encoding = options.encoding.clone();
    let plain = Options {
        encoding,
        header: Some(false),
        holds_labels: true,
        exact_spelling: true,
        ..Options::default()
    };
    let data = crate::read(path, &plain)?;
    let column = data.target.and_then(|name| data.table.column(&name).ok());
    match column.map(|column| &column.cells) {
        Some(Cells::Categories(labels)) => Ok((0..labels.codes().len())
            .map(|row| labels.get(row).unwrap_or("").to_owned())
            .collect()),
        _ => Err(Cause::Unsupported {
            found: "these labels are several numbers a row".into(),
            fix: "save one label for each row, as with argmax(axis=1)",
        })
        .at(&Place::of(path)),
    }
}

/// Makes `labels` the target. The rows are all read first, so that a wrong count is found before
/// any row is used. One label too many is taken for a header if it is a word that never recurs.
pub fn beside<'a>(
    source: Source,
    head: Head,
    labels: impl ExactSizeIterator<Item = &'a str> + Clone,
    file: &Place,
) -> Result<Source> {
    let Source { mut heads, jobs, decimal, doubts_point, indivisible, notes, .. } = source;
    let mut blocks = jobs.map(|job| job?()).collect::<Result<Vec<Block>>>()?;
    let rows = blocks.iter().map(|block| block.places.rows()).sum();
    let (count, mut rest) = (labels.len(), labels.clone());
    let is_name = |first: &str| {
        first.parse::<f64>().is_err() && labels.clone().skip(1).all(|label| label != first)
    };
    if count != rows && !(count == rows + 1 && rest.next().is_some_and(is_name)) {
        return Err(Cause::LabelCount { labels: count, rows }).at(file);
    }
    for block in &mut blocks {
        block.columns.push(Raw::Strings(rest.by_ref().take(block.places.rows()).collect()));
    }
    heads.push(head);
    Ok(Source {
        decimal,
        doubts_point,
        indivisible,
        notes,
        ..Source::new(heads, blocks.into_iter().map(Ok), Ok)
    })
}
