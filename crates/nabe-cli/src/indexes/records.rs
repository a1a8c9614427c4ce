//! A table's columns as vectors, ids and fields.

use nabe::table::{Cells, Column, Labels, Matrix, Recipe, Values};
use nabe::{Code, FieldKind, FieldValues, Ids, Index, IndexMetric, Warning};
use nabe_io::{FILE_NAMES, Options, Place};

use crate::failure::{About, Failure, Result};
use crate::rows::Rows;

const MICROSECONDS_A_DAY: f64 = 86_400e6;
/// Every whole number up to this size is a double.
const MAX_EXACT: f64 = (1_u64 << 53) as f64;

pub struct Vectors {
    pub matrix: Matrix,
    /// The vectors as bytes, where every number is a byte.
    pub bytes: Option<Vec<u8>>,
    /// The numbers in a vector, after any packing.
    pub width: usize,
    /// The bits in a vector, if they were packed.
    pub bits: Option<usize>,
    /// The columns that they come from.
    names: Vec<String>,
    /// The column's name and recipe, if they were drawn from sound, pictures or text.
    pub source: Option<(String, Recipe)>,
}

fn used<'a>(rows: &'a Rows, options: &'a Options) -> impl Iterator<Item = &'a Column> {
    let is_named = |name: &String| options.ignored.contains(name) || options.copied.contains(name);
    let is_used = move |column: &&Column| {
        column.notation.recipe.is_some() || !is_named(&column.name) && column.name != FILE_NAMES
    };
    rows.table.columns().iter().filter(is_used)
}

impl Vectors {
    /// The one column of vectors, or else the longest run of numbered columns, as in `x0, x1, x2`.
    pub fn of(rows: &Rows, index: &Index, options: &Options) -> Result<Self> {
        let refuse =
            |fault: String, fix: &str| Failure::data(format!("{}: {fault}", rows.source.file), fix);
        let lists = used(rows, options).filter_map(|column| match &column.cells {
            Cells::Vectors(matrix) => Some((&column.name, matrix)),
            _ => None,
        });
        let (names, matrix) = match Vec::from_iter(lists)[..] {
            [(name, matrix)] => (vec![name.clone()], matrix.clone()),
            [(first, _), (second, _), ..] => {
                return Err(refuse(
                    format!("both {first:?} and {second:?} hold vectors"),
                    "leave one out with --ignore",
                ));
            }
            [] => {
                let columns = numbered_run(used(rows, options));
                if columns.len() < 2 {
                    let fix =
                        "give a column of lists, a .npy file, or columns named as in x0, x1, x2";
                    return Err(refuse("there is no column of vectors".into(), fix));
                }
                let count = rows.table.rows();
                let values = Vec::from_iter(
                    (0..count).flat_map(|row| columns.iter().map(move |it| it.1[row])),
                );
                let matrix =
                    Matrix::from_f64(values, count, columns.len()).about(&rows.source.file)?;
                (columns.into_iter().map(|it| it.0.clone()).collect(), matrix)
            }
        };
        let byte = |value: f64| (f64::from(value as u8) == value).then_some(value as u8);
        let bytes: Option<Vec<u8>> = match matrix.values() {
            Values::F32(values) => values.iter().map(|&value| byte(value.into())).collect(),
            Values::F64(values) => values.iter().map(|&value| byte(value)).collect(),
        };
        if bytes.is_none() && index.metric() == IndexMetric::Hamming {
            let fix = "pack the bits eight to a number, as numpy.packbits does";
            return Err(refuse(
                "the Hamming distance takes whole numbers from 0 to 255".into(),
                fix,
            ));
        }
        let (mut bytes, mut width, mut unpacked) = (bytes, matrix.width(), None);
        let packs = index.metric() == IndexMetric::Hamming
            && index.width().is_none_or(|it| it == width.div_ceil(8));
        if let Some(bits) = bytes.as_mut().filter(|it| packs && it.iter().all(|&bit| bit <= 1)) {
            *bits = bits.chunks(width.max(1)).flat_map(|row| row.chunks(8).map(packed)).collect();
            index.state().check_bits(width).about(&rows.source.file)?;
            (unpacked, width) = (Some(width), width.div_ceil(8));
        }
        let recipe = rows.table.column(&names[0]).ok().and_then(|it| it.notation.recipe.clone());
        if recipe.is_some() && options.drawn.is_none() && index.width().is_some() {
            let fault = "the index was made from vectors, and not from sound, pictures or text";
            return Err(refuse(fault.into(), "give vectors that were made as its own were"));
        }
        Ok(Self {
            matrix,
            bytes,
            width,
            bits: unpacked,
            source: recipe.map(|recipe| (names[0].clone(), recipe)),
            names,
        })
    }
}

/// Up to eight bits as a byte, the first highest, as `numpy.packbits` has them.
fn packed(bits: &[u8]) -> u8 {
    bits.iter().zip((0..8).rev()).map(|(bit, place)| bit << place).sum()
}

/// The most columns of numbers whose names differ only in a number that counts up, in that order.
fn numbered_run<'a>(columns: impl Iterator<Item = &'a Column>) -> Vec<(&'a String, &'a [f64])> {
    let parts = |name: &'a String| {
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        Some((stem, name[stem.len()..].parse::<u64>().ok()?))
    };
    let mut numbered = Vec::from_iter(columns.filter_map(|column| match &column.cells {
        Cells::Numbers(values) => Some((parts(&column.name)?, (&column.name, &values[..]))),
        _ => None,
    }));
    numbered.sort_by_key(|column| column.0);
    let runs = numbered.chunk_by(|(a, _), (b, _)| a.0 == b.0 && a.1.checked_add(1) == Some(b.1));
    runs.max_by_key(|run| run.len()).unwrap_or_default().iter().map(|it| it.1).collect()
}

/// Parses each cell with `parse`. Returns `None` unless all of them parse.
fn parsed<T: Clone>(labels: &Labels, parse: impl Fn(&str) -> Option<T>) -> Option<Vec<Option<T>>> {
    let values: Vec<T> = labels.values().iter().map(|value| parse(value)).collect::<Option<_>>()?;
    Some(labels.codes().iter().map(|&code| values.get(code as usize).cloned()).collect())
}

/// Parses an integer only if it is written back in the same way, so `007` stays a string.
fn integer(cell: &str) -> Option<i64> {
    cell.parse().ok().filter(|whole: &i64| whole.to_string() == cell)
}

fn flag(cell: &str) -> Option<bool> {
    cell.to_ascii_lowercase().parse().ok()
}

fn is_stated(name: &str, options: &Options) -> bool {
    options.types.iter().any(|(typed, _)| typed == name)
}

/// A file's id is its name, unless a column is named. The ids are integers if all are written as
/// such, unless the index or `--type` says otherwise.
pub fn ids(rows: &Rows, index: &Index, options: &Options) -> Result<Option<Ids>> {
    let Some(Column { name, cells: Cells::Categories(labels) | Cells::Text(labels), .. }) =
        rows.copies.columns().first().or(rows.table.column(FILE_NAMES).ok())
    else {
        return Ok(None);
    };
    let cells =
        (0..labels.codes().len()).map(|row| labels.get(row).filter(|cell| !cell.is_empty()));
    if let Some(row) = cells.clone().position(|cell| cell.is_none()) {
        return Err(rows.locate(nabe::Error::EmptyCell { column: name.clone(), row: row + 1 }));
    }
    let are_strings =
        index.state().has_string_ids || index.width().is_none() && is_stated(name, options);
    Ok(Some(
        match cells
            .clone()
            .map(|cell| integer(cell?))
            .collect::<Option<_>>()
            .filter(|_| !are_strings)
        {
            Some(ids) => Ids::Integers(ids),
            None => Ids::Strings(cells.flatten().map(String::from).collect()),
        },
    ))
}

/// Fails if these rows would replace vectors and empty a field of theirs unasked.
pub fn require_fields(
    index: &Index,
    (ids, given): (Option<&Ids>, &[(String, FieldValues)]),
    options: &Options,
    file: &Place,
) -> Result {
    let is_stated =
        |name: &String| options.ignored.contains(name) || given.iter().any(|it| it.0 == *name);
    let mut names = index.fields().into_iter().map(|field| field.name);
    let Some(name) = names.find(|name| !is_stated(name)) else { return Ok(()) };
    let replaces = match ids {
        Some(Ids::Integers(ids)) => ids.iter().any(|&id| index.contains(id).unwrap_or(false)),
        Some(Ids::Strings(ids)) => ids.iter().any(|id| index.contains(&**id).unwrap_or(false)),
        None => false,
    };
    let fault = format!("{file}: these rows replace vectors, and lack their field {name:?}");
    let or_label = if name == "label" { " or give --label" } else { "" };
    let fix = format!("add that column{or_label}, or first take the vectors out with --remove");
    if replaces { Err(Failure::data(fault, fix)) } else { Ok(()) }
}

/// Fails if these rows would give an index a new field unasked. It may be misspelt, or be a column that
/// was left out of the index on purpose.
pub fn refuse_new_fields(
    index: &Index,
    given: &[(String, FieldValues)],
    options: &Options,
    file: &Place,
) -> Result {
    let known = index.fields();
    let is_new = |name: &&String| {
        let is_asked = is_stated(name, options) || options.target.as_ref() == Some(name);
        index.width().is_some() && !is_asked && known.iter().all(|field| field.name != **name)
    };
    let Some(name) = given.iter().map(|it| &it.0).find(is_new) else { return Ok(()) };
    Err(Failure::data(
        format!("{file}: column {name:?} is not a field of the index"),
        "rename it, leave it out with --ignore, or add it by stating its kind with --type",
    ))
}

/// Every column that is not the vectors, the ids or ignored.
pub fn fields(
    rows: &Rows,
    vectors: &Vectors,
    index: &Index,
    options: &Options,
) -> Result<Vec<(String, FieldValues)>> {
    let known = index.fields();
    let field = |Column { name, cells, .. }: &Column| {
        let present = |values: &[f64]| {
            Vec::from_iter(values.iter().map(|&it| Some(it).filter(|it| !it.is_nan())))
        };
        let is_whole =
            |value: &f64| value.is_nan() || value.fract() == 0.0 && value.abs() <= MAX_EXACT;
        let whole = |values: &[f64], unit: f64| {
            present(values).into_iter().map(|it| Some((it? * unit).round() as i64)).collect()
        };
        let values = match cells {
            Cells::Numbers(values) if values.iter().all(is_whole) => {
                FieldValues::Integers(whole(values, 1.0))
            }
            Cells::Numbers(values) => FieldValues::Numbers(present(values)),
            Cells::Dates(days) => FieldValues::Dates(whole(days, MICROSECONDS_A_DAY)),
            Cells::Categories(labels) | Cells::Text(labels) => {
                // The reader has told the user that such a column stays words.
                let is_mixed =
                    |it: &Warning| it.code == Code::Mixed && it.column.as_ref() == Some(name);
                let is_string = is_stated(name, options)
                    || rows.warnings.iter().any(is_mixed)
                    || known.iter().any(|it| it.name == *name && it.kind == FieldKind::String);
                let typed = || {
                    parsed(labels, integer)
                        .map(FieldValues::Integers)
                        .or_else(|| parsed(labels, flag).map(FieldValues::Flags))
                };
                let strings = || {
                    FieldValues::Strings(
                        parsed(labels, |cell| Some(cell.into())).unwrap_or_default(),
                    )
                };
                (!is_string).then(typed).flatten().unwrap_or_else(strings)
            }
            _ => {
                let fault = format!(
                    "{}: column {name:?} is sparse, and cannot be a field",
                    rows.source.file
                );
                return Err(Failure::data(fault, "leave it out with --ignore"));
            }
        };
        Ok((name.clone(), values))
    };
    used(rows, options).filter(|column| !vectors.names.contains(&column.name)).map(field).collect()
}
