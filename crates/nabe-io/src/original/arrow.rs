//! Parquet and Arrow with their gaps filled. Every column keeps its type.

use std::io;
use std::sync::Arc;

use arrow_array::types::Float64Type;
use arrow_array::{
    Array, ArrayRef, Float64Array, Int64Array, ListArray, RecordBatch, StringArray, UInt64Array,
};
use arrow_cast::cast;
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use arrow_select::concat::concat;
use arrow_select::interleave::interleave;
use arrow_select::take::take;
use nabe::table::{Cells, Table};

use super::converted::Carried;
use super::fills::{Fill, Filled};
use super::{Form, Original, Part, parquet};
use crate::block::Raw;
use crate::cells::date::SECONDS_A_DAY;
use crate::error::At;
use crate::formats::arrow::{item, per_second};
use crate::output::Output;
use crate::{Cause, Result, limits};

type Built<T> = Result<T, ArrowError>;

/// The schema that all the parts have.
fn schema(parts: &[Part]) -> Option<&SchemaRef> {
    let Form::Arrow(first) = &parts.first()?.form else { return None };
    let is_alike =
        |part: &Part| matches!(&part.form, Form::Arrow(it) if it.fields() == first.fields());
    parts.iter().all(is_alike).then_some(first)
}

/// Whether the parts can be written with their own types to a file with this ending.
pub fn fits(parts: &[Part], ending: &str) -> bool {
    matches!(ending, "parquet" | "pq" | "arrow" | "feather") && schema(parts).is_some()
}

pub fn write(original: &Original, table: &Table, filled: &[Filled], output: Output) -> Result<()> {
    let place = output.place.clone();
    let schema = schema(&original.parts).ok_or(Cause::Empty).at(&place)?;
    let (mut pieces, mut bytes) = (vec![Vec::new(); schema.fields().len()], 0);
    for part in &original.parts {
        for block in part.blocks()?.1 {
            for (pieces, raw) in pieces.iter_mut().zip(block?.columns) {
                if let Raw::Arrow(array) = raw {
                    bytes += array.to_data().get_slice_memory_size().unwrap_or(0);
                    pieces.push(array);
                }
            }
            // The pieces, and then the whole columns.
            limits::check_growth(2 * bytes).at(&part.file)?;
        }
    }
    let build = || -> Built<Vec<u8>> {
        let (mut fields, mut arrays) = (schema.fields().to_vec(), Vec::new());
        for (position, pieces) in pieces.into_iter().enumerate() {
            let array = concat(&Vec::from_iter(pieces.iter().map(AsRef::as_ref)))?;
            let column = filled.iter().find(|column| column.plan.position == position);
            arrays.push(column.map_or(Ok(array.clone()), |column| patched(&array, column))?);
        }
        // Columns that came from the names of folders.
        let added = original.plans.iter().filter(|plan| plan.position >= schema.fields().len());
        for name in added.map(|plan| &plan.name) {
            let column = Carried::new(name, name, original, table, filled, true);
            for (name, field) in column.of_table(0..table.rows()) {
                let array = field.array();
                fields.push(Field::new(name, array.data_type().clone(), true).into());
                arrays.push(array);
            }
        }
        let whole = Schema::new_with_metadata(fields, schema.metadata().clone());
        let batch = RecordBatch::try_new(whole.into(), arrays)?;
        if matches!(&*output.extension, "arrow" | "feather") {
            let mut writer = FileWriter::try_new(Vec::new(), &batch.schema())?;
            writer.write(&batch)?;
            return writer.into_inner();
        }
        let changed = Vec::from_iter(filled.iter().map(|column| column.plan.position));
        Ok(match &original.parts[..] {
            [part] if part.bytes.as_ref().starts_with(b"PAR1") && batch.schema() == *schema => {
                parquet::patched(bytes::Bytes::from_owner(part.bytes.clone()), &batch, &changed)?
            }
            _ => parquet::whole(&batch)?,
        })
    };
    let bytes = build().map_err(io::Error::other).at(&place)?;
    output.save(&bytes)
}

fn patched(array: &ArrayRef, Filled { column, fills, .. }: &Filled) -> Built<ArrayRef> {
    let kind = array.data_type();
    if fills.iter().all(|fill| fill.is_copy) {
        let mut rows = Vec::from_iter(0..array.len() as u64);
        fills.iter().for_each(|fill| rows[fill.row] = fill.like as u64);
        return take(array, &UInt64Array::from(rows), None);
    }
    let whole = |kind: &DataType, value: f64| if kind.is_integer() { value.round() } else { value };
    // To the microsecond, past which a double of days or seconds has only noise.
    let counts = |seconds: f64, per_second: i64| -> ArrayRef {
        let ticks = per_second.min(1_000_000);
        let count = |fill: &Fill| {
            ((fill.value * seconds * ticks as f64).round() as i64)
                .saturating_mul(per_second / ticks)
        };
        Arc::new(Int64Array::from_iter_values(fills.iter().map(count)))
    };
    let new: ArrayRef = match (&column.cells, kind) {
        (Cells::Dates(_), DataType::Timestamp(unit, _)) => counts(SECONDS_A_DAY, per_second(unit)),
        (Cells::Dates(_), DataType::Date64) => counts(SECONDS_A_DAY, 1000),
        (Cells::Dates(_), DataType::Date32) => cast(&counts(1.0, 1), &DataType::Int32)?,
        (_, DataType::Duration(unit) | DataType::Time64(unit)) => counts(1.0, per_second(unit)),
        (_, DataType::Time32(unit)) => cast(&counts(1.0, per_second(unit)), &DataType::Int32)?,
        (Cells::Vectors(matrix), _) if let Some(item) = item(kind) => {
            let list = |fill: &Fill| {
                let values = (0..matrix.width()).map(|at| whole(item, matrix.get(fill.row, at)));
                Some(Vec::from_iter(values.map(|value| Some(value).filter(|it| !it.is_nan()))))
            };
            Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(fills.iter().map(list)))
        }
        (Cells::Numbers(_), _) if kind.is_numeric() => {
            Arc::new(Float64Array::from_iter_values(fills.iter().map(|it| whole(kind, it.value))))
        }
        _ => Arc::new(StringArray::from_iter_values(fills.iter().map(|fill| &fill.text))),
    };
    let mut sources = Vec::from_iter((0..array.len()).map(|row| (0, row)));
    fills.iter().enumerate().for_each(|(at, fill)| sources[fill.row] = (1, at));
    interleave(&[array, &cast(&new, kind)?], &sources)
}
