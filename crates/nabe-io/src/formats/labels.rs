//! Targets that are kept apart from their rows.

use std::path::Path;

use nabe::table::Cells;

use crate::block::{Block, ColumnHeader, Declared, Raw, Source};
use crate::error::At;
use crate::{Cause, Options, Place, Result};

/// Adds the target that `options` supply, if they do. `shared` holds the labels that are left, if
/// the source is one of several parts.
pub fn attach(
    mut source: Source,
    options: &Options,
    file: &Place,
    shared: Option<&mut std::vec::IntoIter<String>>,
) -> Result<Source> {
    let name = options.target_or("label");
    if options.label.is_some() || options.labels.is_some() {
        // The source's own column of that name is replaced.
        for head in source.heads.iter_mut().filter(|head| head.name == name) {
            *head = ColumnHeader::new(format!("{name} (replaced)"), Declared::Hidden);
        }
    }
    if let Some(label) = &options.label {
        source.target = Some(source.heads.len());
        source.add_constant(ColumnHeader::new(name, Declared::Nominal), label.clone());
        return Ok(source);
    }
    let Some(path) = &options.labels else { return Ok(source) };
    let head = ColumnHeader::new(name, Declared::Nothing);
    match shared {
        Some(shared) => {
            with_labels(source, head, file, |rows| fitted(shared.take(rows).collect(), rows))
        }
        None => {
            let labels = read(path, options)?;
            with_labels(source, head, file, |rows| fitted(labels, rows))
        }
    }
}

/// The last column of a file. Its first row is kept, since only the row count shows it to be a
/// header.
pub fn read(path: &Path, options: &Options) -> Result<Vec<String>> {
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

/// One label for each row. One too many is taken for a header if it is a word that never recurs.
pub fn fitted(mut labels: Vec<String>, rows: usize) -> std::result::Result<Vec<String>, Cause> {
    if labels.len() == rows + 1
        && labels[0].parse::<f64>().is_err()
        && !labels[1..].contains(&labels[0])
    {
        labels.remove(0);
    }
    if labels.len() == rows {
        Ok(labels)
    } else {
        Err(Cause::LabelCount { labels: labels.len(), rows })
    }
}

/// Adds a target, whose cells `labels` gives for a count of rows. The rows are all read first, so
/// that a wrong count is found before any row is used.
pub fn with_labels(
    source: Source,
    head: ColumnHeader,
    file: &Place,
    labels: impl FnOnce(usize) -> std::result::Result<Vec<String>, Cause>,
) -> Result<Source> {
    let Source {
        mut heads,
        tasks,
        at_end,
        decimal,
        point_is_ambiguous,
        must_read_whole,
        notes,
        original,
        ..
    } = source;
    let mut blocks = tasks.map(|task| task?()).collect::<Result<Vec<Block>>>()?;
    let rows = blocks.iter().map(|block| block.places.rows()).sum();
    let mut rest = labels(rows).at(file)?.into_iter();
    for block in &mut blocks {
        block.columns.push(Raw::Strings(rest.by_ref().take(block.places.rows()).collect()));
    }
    heads.push(head);
    Ok(Source {
        decimal,
        point_is_ambiguous,
        must_read_whole,
        notes,
        at_end,
        original,
        ..Source::new(heads, blocks.into_iter().map(Ok), Ok)
    })
}
