//! Arrow in memory, in its IPC formats, and in Parquet.

use std::io::BufReader;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, LargeListArray, RecordBatch};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, DataType, Field, Schema, TimeUnit};
use nabe::table::{Cells, Matrix};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};

use super::Input;
use crate::block::{BLOCK_BYTES, Block, ColumnHeader, Declared, Raw, Source, Strings};
use crate::cells::codes::EXACT_DIGITS;
use crate::cells::date::SECONDS_A_DAY;
use crate::error::At;
use crate::original::Form;
use crate::{Cause, Options, Place, Places, Result, limits};

fn invalid<E: std::fmt::Display>(format: &'static str, file: &Place) -> impl Fn(E) -> crate::Error {
    move |error| Cause::malformed(format, error).at(file)
}

pub fn parquet(input: Input, _: &Options) -> Result<Source> {
    let (file, bytes) = (input.file.clone(), input.into_file()?);
    let metadata = ArrowReaderMetadata::load(&bytes, ArrowReaderOptions::new());
    let metadata = metadata.and_then(widen_int96).map_err(invalid("Parquet", &file))?;
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, metadata);
    let (schema, groups) = (builder.schema().clone(), builder.metadata().row_groups());
    let columns = groups.iter().flat_map(|group| group.columns());
    let bytes: f64 = columns
        .map(|column| (8.0 * column.num_values() as f64).max(column.uncompressed_size() as f64))
        .sum();
    let rows: f64 = groups.iter().map(|group| group.num_rows() as f64).sum();
    let block_rows = (BLOCK_BYTES as f64 * rows / bytes) as usize;
    let batches = builder.with_batch_size(block_rows.clamp(64, 1 << 16)).build();
    Ok(source(&schema, batches.map_err(invalid("Parquet", &file))?, &file))
}

/// Reads INT96 timestamps as microseconds. As nanoseconds, those outside 1677 to 2262 would wrap.
fn widen_int96(metadata: ArrowReaderMetadata) -> parquet::errors::Result<ArrowReaderMetadata> {
    let roots = metadata.parquet_schema().root_schema().get_fields();
    let mut fields = metadata.schema().fields().to_vec();
    let mut widened = false;
    for (field, root) in fields.iter_mut().zip(roots) {
        if let DataType::Timestamp(TimeUnit::Nanosecond, zone) = field.data_type()
            && root.is_primitive()
            && root.get_physical_type() == parquet::basic::Type::INT96
        {
            let kind = DataType::Timestamp(TimeUnit::Microsecond, zone.clone());
            (*field, widened) = (Field::clone(field).with_data_type(kind).into(), true);
        }
    }
    if !widened {
        return Ok(metadata);
    }
    let schema = Schema::new_with_metadata(fields, metadata.schema().metadata().clone());
    let options = ArrowReaderOptions::new().with_schema(schema.into());
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)
}

pub fn ipc_file(input: Input, _: &Options) -> Result<Source> {
    let file = input.file.clone();
    let batches =
        FileReader::try_new_buffered(input.into_file()?, None).map_err(invalid("Arrow", &file))?;
    Ok(source(&batches.schema(), batches, &file))
}

pub fn ipc_stream(input: Input, _: &Options) -> Result<Source> {
    let file = input.file.clone();
    let batches =
        StreamReader::try_new(BufReader::new(input), None).map_err(invalid("Arrow", &file))?;
    Ok(source(&batches.schema(), batches, &file))
}

pub fn source(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static,
    file: &Place,
) -> Source {
    let mut notes = Vec::new();
    let names: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
    let mut heads: Vec<ColumnHeader> = super::delimited::heads(&names, &mut notes);
    for (head, field) in heads.iter_mut().zip(schema.fields()) {
        let index = head.name.starts_with("__index_level_") || head.declared == Declared::Index;
        head.declared = if index { Declared::Index } else { declared(field.data_type()) };
    }
    let index = pandas_index(schema).unwrap_or_default();
    let is_column = |head: &ColumnHeader| {
        head.declared != Declared::Index && !index.iter().any(|name| *name == *head.name)
    };
    let target = heads.iter().rposition(is_column);
    let block_rows = (BLOCK_BYTES / 8 / names.len().max(1)).max(1024);
    let (file, mut rows) = (file.clone(), 0);
    let mut slices = move |batch: Result<RecordBatch, ArrowError>| -> Result<Vec<_>> {
        let batch = batch.map_err(invalid("Arrow or Parquet", &file))?;
        let (count, first) = (batch.num_rows(), rows + 1);
        limits::check_memory(count.saturating_mul(batch.num_columns())).at(&file)?;
        rows += count;
        let slice = |start: usize| {
            let slice = batch.slice(start, block_rows.min(count - start));
            let columns = slice.columns().iter().cloned().map(Raw::Arrow).collect();
            Ok(Block::new(columns, Places::run(file.row(first + start), slice.num_rows())))
        };
        Ok((0..count).step_by(block_rows).map(slice).collect())
    };
    let blocks = batches.flat_map(move |batch| slices(batch).unwrap_or_else(|it| vec![Err(it)]));
    let form = Form::Arrow(schema.clone().into());
    Source { target, notes, form, ..Source::new(heads, blocks, Ok) }
}

/// The names of the columns that hold a pandas index, which is stored after the frame's own.
fn pandas_index(schema: &Schema) -> Option<Vec<serde_json::Value>> {
    let described: serde_json::Value =
        serde_json::from_str(schema.metadata().get("pandas")?).ok()?;
    described.get("index_columns")?.as_array().cloned()
}

pub fn item(kind: &DataType) -> Option<&DataType> {
    match kind {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Some(item.data_type())
        }
        _ => None,
    }
}

fn declared(kind: &DataType) -> Declared {
    use DataType::*;
    match kind {
        Null => Declared::Number,
        Duration(_) | Time32(_) | Time64(_) => Declared::Clock,
        _ if kind.is_numeric() => Declared::Number,
        Date32 | Date64 | Timestamp(..) => Declared::Date(None),
        Boolean | Dictionary(..) => Declared::Nominal,
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => Declared::Strings,
        _ if item(kind).is_some_and(DataType::is_numeric) => Declared::Vector,
        _ => Declared::Unusable(format!("values of type {kind}")),
    }
}

/// Maps each value through `convert`, with NaN for null.
fn converted<T: ArrowPrimitiveType>(
    array: &dyn Array,
    convert: impl Fn(T::Native) -> f64,
) -> Vec<f64> {
    let array = array.as_primitive::<T>();
    match array.null_count() {
        0 => array.values().iter().map(|&value| convert(value)).collect(),
        _ => array.iter().map(|value| value.map_or(f64::NAN, &convert)).collect(),
    }
}

/// Converts an array to doubles. The common types skip `cast`, which copies, and is built without
/// optimisation.
fn doubles(array: &dyn Array) -> Option<Vec<f64>> {
    Some(match array.data_type() {
        DataType::Float32 => converted::<Float32Type>(array, f64::from),
        DataType::Int64 => converted::<Int64Type>(array, |value| value as f64),
        DataType::Int32 => converted::<Int32Type>(array, f64::from),
        DataType::Int16 => converted::<Int16Type>(array, f64::from),
        DataType::Int8 => converted::<Int8Type>(array, f64::from),
        DataType::UInt8 => converted::<UInt8Type>(array, f64::from),
        _ => converted::<Float64Type>(&cast(array, &DataType::Float64).ok()?, f64::from),
    })
}

/// The number of cells that are neither null nor NaN, counted no further than `most`.
pub fn filled(array: &ArrayRef, most: usize) -> usize {
    match array.as_primitive_opt::<Float64Type>() {
        Some(values) => values.iter().flatten().filter(|value| !value.is_nan()).take(most).count(),
        None => most.min(array.len() - array.logical_null_count()),
    }
}

pub fn has_long_integers(array: &ArrayRef) -> bool {
    use DataType::{Decimal128, Int64, UInt64};
    let is_long = |value: &f64| value.abs() >= 10f64.powi(EXACT_DIGITS as i32);
    matches!(array.data_type(), Int64 | UInt64 | Decimal128(_, 0))
        && doubles(array).is_some_and(|values| values.iter().any(is_long))
}

pub fn is_zoned(array: &ArrayRef) -> Option<bool> {
    if let DataType::Timestamp(_, zone) = array.data_type() { Some(zone.is_some()) } else { None }
}

/// Whether the array holds times of day or durations.
pub fn is_time(array: &ArrayRef) -> bool {
    declared(array.data_type()) == Declared::Clock
}

pub fn per_second(unit: &TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// A count of time units, as seconds.
fn seconds(array: &ArrayRef, unit: &TimeUnit) -> Option<Vec<f64>> {
    let per_second = per_second(unit);
    let seconds =
        |count: i64| (count / per_second) as f64 + (count % per_second) as f64 / per_second as f64;
    Some(converted::<Int64Type>(&cast(array, &DataType::Int64).ok()?, seconds))
}

/// The cells, if their type is a kind of number. Times and durations count seconds.
pub fn numbers(array: &ArrayRef) -> Option<Vec<f64>> {
    match array.data_type() {
        DataType::Duration(unit) | DataType::Time32(unit) | DataType::Time64(unit) => {
            seconds(array, unit)
        }
        kind if kind.is_numeric() || matches!(kind, DataType::Null | DataType::Boolean) => {
            doubles(array)
        }
        _ => None,
    }
}

/// The cells as days since 1970, if their type is a kind of date.
pub fn dates(array: &ArrayRef) -> Option<Vec<f64>> {
    let seconds = match array.data_type() {
        DataType::Date32 => return doubles(&cast(array, &DataType::Int32).ok()?),
        DataType::Date64 => seconds(array, &TimeUnit::Millisecond)?,
        DataType::Timestamp(unit, _) => seconds(array, unit)?,
        _ => return None,
    };
    Some(seconds.into_iter().map(|seconds| seconds / SECONDS_A_DAY).collect())
}

/// Casts any kind of list to one kind, with numbers of single precision where they have no more.
fn lists(array: &ArrayRef) -> Option<LargeListArray> {
    let single = matches!(item(array.data_type())?, DataType::Float16 | DataType::Float32);
    let item =
        Field::new_list_field(if single { DataType::Float32 } else { DataType::Float64 }, true);
    Some(cast(array, &DataType::LargeList(item.into())).ok()?.as_list().clone())
}

/// The length of the first list that is not null.
pub fn list_width(array: &ArrayRef) -> Option<usize> {
    lists(array)?.iter().flatten().next().map(|list| list.len())
}

/// The cells, if they are lists of numbers, or the row of a list that has not `width` of them. A
/// null list is a row of missing numbers.
pub fn vectors(array: &ArrayRef, width: usize) -> Option<Result<Cells, usize>> {
    fn flat<T: ArrowPrimitiveType>(
        lists: &LargeListArray,
        width: usize,
        missing: T::Native,
    ) -> Vec<T::Native> {
        let mut values = Vec::with_capacity(lists.len() * width);
        for list in lists.iter() {
            match list {
                Some(list) => values
                    .extend(list.as_primitive::<T>().iter().map(|value| value.unwrap_or(missing))),
                None => values.resize(values.len() + width, missing),
            }
        }
        values
    }
    let (lists, rows) = (lists(array)?, array.len());
    if let Some(row) =
        (0..rows).find(|&row| lists.is_valid(row) && lists.value_length(row) != width as i64)
    {
        return Some(Err(row));
    }
    limits::check_memory(rows.saturating_mul(width).saturating_mul(8)).ok()?;
    let matrix = match lists.value_type() {
        DataType::Float32 => {
            Matrix::from_f32(flat::<Float32Type>(&lists, width, f32::NAN), rows, width)
        }
        _ => Matrix::from_f64(flat::<Float64Type>(&lists, width, f64::NAN), rows, width),
    };
    matrix.ok().map(Cells::Vectors).map(Ok)
}

/// The cells as they would be written. The error describes what they are instead.
pub fn strings(array: &ArrayRef) -> Result<Strings, String> {
    let unusable = |_| format!("values of type {}", array.data_type());
    let array = match array.data_type() {
        DataType::Utf8 => {
            return Ok(array.as_string::<i32>().iter().map(Option::unwrap_or_default).collect());
        }
        DataType::Utf8View => {
            return Ok(array.as_string_view().iter().map(Option::unwrap_or_default).collect());
        }
        // An offset needs no database of zones, as a zone's name would.
        DataType::Timestamp(unit, Some(_)) => {
            &cast(array, &DataType::Timestamp(*unit, Some("+00:00".into()))).map_err(unusable)?
        }
        kind if kind.is_nested() && !matches!(kind, DataType::Dictionary(..)) => {
            let cells = ArrayFormatter::try_new(array, &FormatOptions::new()).map_err(unusable)?;
            let cells = (0..array.len()).map(|row| cells.value(row).try_to_string());
            return cells.collect::<Result<_, _>>().map_err(unusable);
        }
        _ => array,
    };
    let written = cast(array, &DataType::LargeUtf8).map_err(unusable)?;
    if written.logical_null_count() > array.logical_null_count() {
        return Err("bytes that are not text".into());
    }
    let is_value = |cell: &&str| !(array.data_type().is_floating() && *cell == "NaN");
    Ok(written.as_string::<i64>().iter().map(|cell| cell.filter(is_value).unwrap_or("")).collect())
}
