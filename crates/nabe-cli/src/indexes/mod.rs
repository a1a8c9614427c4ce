//! What `index`, `neighbors`, `update` and `inspect` do with an index of vectors.

mod overview;
mod records;

use nabe::{FieldKind, Ids, Index, Matches, Query, Records};
use nabe_io::Options;
use nabe_io::output::Field;

pub use overview::Overview;
use records::Vectors;

use crate::failure::{Failure, Result};
use crate::flags::Reading;
use crate::rows::Rows;
use crate::terminal::Terminal;

/// Evaluates `$body` on the numbers of some [`Vectors`].
macro_rules! with_numbers {
    ($vectors:expr, |$values:ident| $body:expr) => {
        match (&$vectors.bytes, $vectors.matrix.values()) {
            (Some($values), _) => $body,
            (_, nabe::table::Values::F32($values)) => $body,
            (_, nabe::table::Values::F64($values)) => $body,
        }
    };
}

/// The options that read rows for an index. Their ids are the one column that is copied.
pub fn options(reading: &Reading, index: &Index, id: Option<&String>) -> Options {
    let mut options = reading.options();
    // A filter compares a field with what the user types, so values stay as they were written.
    (options.no_target, options.exact_spelling) =
        (options.labels.is_none() && options.label.is_none(), true);
    if !options.no_target {
        options.target.get_or_insert_with(|| "label".into());
    }
    (options.as_typed, options.copied) = (Vec::from_iter(id.cloned()), Vec::from_iter(id.cloned()));
    // In a few rows, a field of strings may well look like numbers.
    let strings = index.fields().into_iter().filter(|field| field.kind == FieldKind::String);
    options.as_typed.extend(strings.map(|field| field.name));
    options.drawn =
        index.state().source.as_deref().and_then(|source| serde_json::from_str(source).ok());
    // Beside a column of vectors, the paths of the files that they came from are a field.
    options.keeps_paths = options.drawn.is_none() && index.width().is_some();
    options
}

/// Adds rows, each of which replaces any that has its id. Gives the number that did.
pub fn write(
    index: &Index,
    mut rows: Rows,
    options: &Options,
    terminal: &Terminal,
) -> Result<usize> {
    let (vectors, ids) =
        (Vectors::of(&rows, index, options)?, records::ids(&rows, index, options)?);
    if ids.is_none() && index.state().has_string_ids {
        return Err(Failure::usage(
            "the ids of this index are strings; name their column with --id",
        ));
    }
    let (before, count) = (index.len(), rows.table.rows());
    let fields = records::fields(&rows, &vectors, index, options)?;
    records::refuse_new_fields(index, &fields, options, &rows.source.file)?;
    records::require_fields(index, (ids.as_ref(), &fields), options, &rows.source.file)?;
    with_numbers!(vectors, |values| {
        let mut records = Records::new(values, vectors.width);
        records.bits = vectors.bits;
        (records.ids, records.fields) = (ids.as_ref().map(Ids::list), fields);
        rows.with_table(|_| index.write(records, true, terminal))
    })?;
    if let Some(source) = &vectors.source {
        let source =
            serde_json::to_string(source).map_err(|error| Failure::bug(&error.to_string()))?;
        rows.with_table(|_| index.set_source(source))?;
    }
    if let Some(name) = options.copied.first() {
        rows.with_table(|_| index.set_id_column(name))?;
    }
    Ok(before + count - index.len())
}

/// Takes out the vectors with these rows' ids.
pub fn remove(index: &Index, mut rows: Rows, options: &Options) -> Result {
    match records::ids(&rows, index, options)? {
        Some(Ids::Integers(ids)) => rows.with_table(|_| index.remove(&ids)),
        Some(Ids::Strings(ids)) => rows.with_table(|_| index.remove(&ids)),
        None => Err(Failure::usage("vectors are removed by their ids; name that column with --id")),
    }
}

/// The columns `query`, `rank`, `id` and `distance`.
pub fn neighbors(
    index: &Index,
    mut rows: Rows,
    (query, options): (&Query, &Options),
    terminal: &Terminal,
) -> Result<Vec<(String, Field)>> {
    let vectors = Vectors::of(&rows, index, options)?;
    let width = vectors.width;
    let Matches { distances, ids, starts, .. } = with_numbers!(vectors, |values| rows
        .with_table(|_| index.find_cancellable(values, width, query, terminal)))?;
    let (queries, ranks) = numbered(&starts, rows.earlier);
    let ids = match ids {
        Ids::Integers(ids) => Field::Counts(ids),
        Ids::Strings(ids) => Field::Strings(ids.iter().map(Some).collect()),
    };
    let columns =
        [("query", queries), ("rank", ranks), ("id", ids), ("distance", Field::Numbers(distances))];
    Ok(columns.map(|(name, field)| (name.to_owned(), field)).into())
}

/// Each neighbour's query and its rank, both from 1, where `earlier` queries came before these.
pub fn numbered(starts: &[usize], earlier: usize) -> (Field, Field) {
    let lists = (earlier as i64 + 1..).zip(starts.windows(2));
    let entries = lists
        .flat_map(|(query, span)| (1..).take(span[1] - span[0]).map(move |rank| (query, rank)));
    let (queries, ranks) = entries.unzip();
    (Field::Counts(queries), Field::Counts(ranks))
}
