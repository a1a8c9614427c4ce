//! Tables as Parquet.

use std::io;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::Field;

/// It starts with the first batch, whose fields give the schema.
pub type Writer = Option<Box<ArrowWriter<Vec<u8>>>>;

/// Adds a batch, and returns the bytes that are ready.
pub fn write(writer: &mut Writer, fields: &[(String, Field)]) -> io::Result<Vec<u8>> {
    let arrays = fields.iter().map(|(name, field)| (name, array(field), true));
    let batch = RecordBatch::try_from_iter_with_nullable(arrays).map_err(io::Error::other)?;
    let writer = match writer {
        Some(writer) => writer,
        None => {
            let properties =
                WriterProperties::builder().set_compression(Compression::SNAPPY).build();
            writer.insert(Box::new(ArrowWriter::try_new(
                Vec::new(),
                batch.schema(),
                Some(properties),
            )?))
        }
    };
    writer.write(&batch)?;
    if writer.memory_size() > 32 << 20 {
        writer.flush()?;
    }
    Ok(std::mem::take(writer.inner_mut()))
}

fn array(field: &Field) -> ArrayRef {
    match field {
        Field::Numbers(values) => Arc::new(Float64Array::from_iter(
            values.iter().map(|&value| Some(value).filter(|value| !value.is_nan())),
        )),
        Field::Counts(values) => Arc::new(Int64Array::from(values.clone())),
        Field::Strings(labels) => {
            Arc::new(StringArray::from_iter((0..field.rows()).map(|row| labels.get(row))))
        }
    }
}
