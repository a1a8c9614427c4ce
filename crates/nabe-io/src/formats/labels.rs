//! Targets that are kept apart from their rows.

use std::path::Path;

use nabe::table::Cells;

use crate::block::{Block, ColumnHeader, Declared, Raw, Source, count_rows};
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
    let own = if shared.is_some() { Vec::new() } else { read(path, options)? };
    let labels = |rows| shared.map_or(own, |shared| shared.take(rows).collect());
    with_labels(source, ColumnHeader::new(name, Declared::Nothing), file, labels)
}

/// The last column of a file. Its first row is kept, since only the row count shows it to be a
/// header.
pub fn read(path: &Path, options: &Options) -> Result<Vec<String>> {
    let plain = Options {
        encoding: options.encoding.clone(),
        header: Some(false),
        holds_labels: true,
        exact_spelling: true,
        ..Options::default()
    };
    let data = crate::read(path, &plain)?;
    let column = data.target.and_then(|name| data.table.column(&name).ok());
    let Some(Cells::Categories(labels)) = column.map(|column| &column.cells) else {
        let fix = "save one label for each row, as with argmax(axis=1)";
        let cause = Cause::unsupported("these labels are several numbers a row", fix);
        return Err(cause).at(&Place::of(path));
    };
    Ok((0..labels.codes().len()).map(|row| labels.get(row).unwrap_or("").to_owned()).collect())
}

/// Returns one label for each row. One too many is taken for a header if it is a word that never
/// recurs.
pub fn fitted(mut labels: Vec<String>, rows: usize) -> Result<Vec<String>, Cause> {
    if labels.len() == rows + 1
        && labels[0].parse::<f64>().is_err()
        && !labels[1..].contains(&labels[0])
    {
        labels.remove(0);
    }
    if labels.len() != rows {
        let reason = format!("there are {} labels for {rows} rows", labels.len());
        return Err(Cause::refused(reason, "give a file of labels with one for each row"));
    }
    Ok(labels)
}

/// Adds a target, whose cells `labels` gives for a count of rows. The rows are all read first, so
/// that a wrong count is found before any row is used.
pub fn with_labels(
    mut source: Source,
    head: ColumnHeader,
    file: &Place,
    labels: impl FnOnce(usize) -> Vec<String>,
) -> Result<Source> {
    let mut blocks = source.tasks.map(|task| task?()).collect::<Result<Vec<Block>>>()?;
    let rows = count_rows(&blocks);
    let mut rest = fitted(labels(rows), rows).at(file)?.into_iter();
    for block in &mut blocks {
        block.columns.push(Raw::Strings(rest.by_ref().take(block.places.rows()).collect()));
    }
    source.heads.push(head);
    let Source { heads, target, tasks, form, .. } =
        Source::new(source.heads, blocks.into_iter().map(Ok), Ok);
    Ok(Source { heads, target, tasks, form, ..source })
}
