//! A source written in another format, or several files as one.
//!
//! A cell is carried over as it was typed. Where the output has types, plain numbers, dates and
//! truth values get theirs.

use std::ops::Range;

use nabe::table::{Cells, Column, Table};

use super::Original;
use super::fills::{Fill, Filled, is_gap};
use crate::block::{Block, Raw, Strings};
use crate::cells::missing::is_missing_marker;
use crate::cells::{Plan, Reading};
use crate::error::{At, excerpt};
use crate::output::{Field, TableWriter};
use crate::{Cause, Result};

/// The rows in a batch of a source that is written from its table alone.
const BATCH: usize = 1 << 14;

/// A column of the output.
pub struct Carried<'a> {
    written_name: String,
    name: String,
    /// The column's plan and its cells as read, unless it was left out of the table.
    read: Option<(&'a Plan, &'a Column)>,
    filled: Option<&'a Filled<'a>>,
    kind: Type,
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    String,
    Whole,
    Number,
    Date,
    Flag,
}

pub fn write(
    original: &Original,
    table: &Table,
    filled: &[Filled],
    writer: &mut TableWriter,
) -> Result<()> {
    let [written, names] =
        original.parts.first().map(|part| Ok(part.blocks()?.0)).transpose()?.unwrap_or_default();
    let added = table.columns().iter().map(|it| &it.name).filter(|name| !names.contains(name));
    let carried = |(written, name): (&String, &String)| {
        Carried::new(written, name, original, table, filled, writer.has_types())
    };
    let columns =
        Vec::from_iter(written.iter().zip(&names).chain(added.map(|it| (it, it))).map(carried));
    let mut start = 0;
    for part in &original.parts {
        let ([_, names], blocks) = part.blocks()?;
        if let Some(name) = names.iter().find(|name| columns.iter().all(|it| it.name != **name)) {
            let reason = format!("column {name:?} is not in the first file, and would be lost");
            return Err(Cause::refused(reason, "give every file the same columns")).at(&part.file);
        }
        let positions =
            Vec::from_iter(columns.iter().map(|it| names.iter().position(|name| *name == it.name)));
        for block in blocks {
            let Block { columns: raw, places, .. } = block?;
            let (rows, mut fields) = (start..start + places.rows(), Vec::new());
            for (column, position) in columns.iter().zip(&positions) {
                let found =
                    column.fields(position.map(|at| &raw[at]), rows.clone(), writer.has_types());
                fields.extend(found.map_err(|(row, cause)| cause.at(&places.get(row)))?);
            }
            writer.write(&fields)?;
            start = rows.end;
        }
    }
    // A folder of documents has no parts.
    for start in (start..table.rows()).step_by(BATCH) {
        let rows = start..table.rows().min(start + BATCH);
        writer.write(&Vec::from_iter(columns.iter().flat_map(|it| it.of_table(rows.clone()))))?;
    }
    Ok(())
}

impl<'a> Carried<'a> {
    pub fn new(
        written_name: &str,
        name: &str,
        original: &'a Original,
        table: &'a Table,
        filled: &'a [Filled<'a>],
        has_types: bool,
    ) -> Self {
        let read = original.plans.iter().zip(table.columns()).find(|(plan, _)| plan.name == name);
        let filled = filled.iter().find(|column| column.plan.name == name);
        let cells = filled.map(|it| &it.column.cells).or(read.map(|(_, column)| &column.cells));
        let is_flag = |value: &String| value.to_lowercase().parse::<bool>().is_ok();
        let kind = match read.map(|(plan, _)| plan).zip(cells).filter(|_| has_types) {
            Some((Plan { reading: Reading::Number(style), .. }, Cells::Numbers(values)))
                if style.is_plain() =>
            {
                let is_whole = |&value: &f64| value as i64 as f64 == value;
                let gaps = read.map_or(0, |(_, column)| column.cells.missing());
                let is_full = gaps == filled.map_or(0, |column| column.fills.len());
                if is_full && values.iter().all(is_whole) { Type::Whole } else { Type::Number }
            }
            Some((plan, Cells::Dates(_))) if plan.notation.zoned != Some(true) => Type::Date,
            Some((_, Cells::Categories(labels))) if labels.values().iter().all(is_flag) => {
                Type::Flag
            }
            _ => Type::String,
        };
        Self { written_name: written_name.to_owned(), name: name.to_owned(), read, filled, kind }
    }

    /// Takes the fields from the table, for arrays, and for a column that is not in the source's
    /// bytes.
    pub fn of_table(&self, rows: Range<usize>) -> Vec<(String, Field)> {
        let named = |field| vec![(self.written_name.clone(), field)];
        let column = self.filled.map(|it| it.column).or(self.read.map(|(_, column)| column));
        match column.map(|column| column.cells.select(&Vec::from_iter(rows.clone()))) {
            Some(Cells::Numbers(values)) if self.kind == Type::Whole => {
                named(Field::Counts(values.into_iter().map(|value| value as i64).collect()))
            }
            Some(cells) => Field::from_cells(&self.written_name, cells),
            None => named(Field::Strings(rows.map(|_| None::<&str>).collect())),
        }
    }

    /// Converts a block's rows to output fields. An error comes with its row in the block.
    fn fields(
        &self,
        raw: Option<&Raw>,
        rows: Range<usize>,
        has_types: bool,
    ) -> Result<Vec<(String, Field)>, (usize, Cause)> {
        let old = self.read.map(|(_, column)| &column.cells);
        let is_array = matches!(old, Some(Cells::Vectors(_) | Cells::Sparse(_)));
        let Some(raw) = raw.filter(|raw| !is_array || matches!(raw, Raw::Strings(_))) else {
            return Ok(self.of_table(rows));
        };
        let strings = raw.strings(&self.name).map_err(|cause| {
            (0, Cause::refused(cause, "write the result in the format of the source"))
        })?;
        let fills = self.filled.map_or(&[][..], |column| &column.fills);
        let fill = |row: usize| Some(&fills[fills.binary_search_by_key(&row, |it| it.row).ok()?]);
        let cells = rows.clone().zip(strings.iter()).map(|(row, cell)| match fill(row) {
            Some(Fill { text, .. }) => Some(text.as_str()),
            // A format with types has nulls of its own.
            None if has_types
                && old.is_some_and(|old| is_gap(old, row))
                && is_missing_marker(cell) =>
            {
                None
            }
            None => Some(cell).filter(|cell| !cell.is_empty()),
        });
        let field = match (self.kind, old) {
            (Type::Flag, _) => {
                Field::Flags(cells.map(|cell| cell?.to_lowercase().parse().ok()).collect())
            }
            (
                Type::Whole | Type::Number | Type::Date,
                Some(Cells::Numbers(old) | Cells::Dates(old)),
            ) => {
                self.require_values(&strings, &old[rows.clone()])?;
                let values = rows.map(|row| fill(row).map_or(old[row], |fill| fill.value));
                match self.kind {
                    Type::Whole => Field::Counts(values.map(|value| value as i64).collect()),
                    Type::Number => Field::Numbers(values.collect()),
                    _ => Field::Dates(values.collect()),
                }
            }
            _ => Field::Strings(cells.collect()),
        };
        Ok(vec![(self.written_name.clone(), field)])
    }

    /// Fails if converting the cells would lose one. A word in an ignored column is no error when
    /// it is read, but must not be lost.
    fn require_values(&self, cells: &Strings, values: &[f64]) -> Result<(), (usize, Cause)> {
        let Some((plan, _)) = self.read.filter(|(plan, _)| plan.lenient) else { return Ok(()) };
        let is_gap = |cell: &str| is_missing_marker(cell) || plan.is_missing(cell);
        let mut cells = cells.iter().zip(values).enumerate();
        let Some((row, (cell, _))) =
            cells.find(|(_, (cell, value))| value.is_nan() && !is_gap(cell))
        else {
            return Ok(());
        };
        let (column, value) = (self.name.clone(), excerpt(cell));
        Err((row, Cause::Stray { column, value, wanted: "of its column's type".into() }))
    }
}
