//! Tables as Parquet.

use std::io;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::Field;

/// A Parquet writer. It starts with the first batch, whose fields give the schema.
pub type Writer = Option<Box<ArrowWriter<Vec<u8>>>>;

/// Adds a batch, and returns the bytes that are ready.
pub fn write(writer: &mut Writer, fields: &[(String, Field)]) -> io::Result<Vec<u8>> {
    let arrays = fields.iter().map(|(name, field)| (name, field.array(), true));
    let batch = RecordBatch::try_from_iter_with_nullable(arrays).map_err(io::Error::other)?;
    let writer = match writer {
        Some(writer) => writer,
        None => {
            let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
            let started =
                ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build()));
            writer.insert(Box::new(started?))
        }
    };
    writer.write(&batch)?;
    if writer.memory_size() > 32 << 20 {
        writer.flush()?;
    }
    Ok(std::mem::take(writer.inner_mut()))
}

impl Field {
    pub(crate) fn array(&self) -> ArrayRef {
        let present = |&value: &f64| Some(value).filter(|value| !value.is_nan());
        let micros = |days: f64| {
            let time = (days.fract() * 86_400e6).round() as i64;
            (days.trunc() as i64).saturating_mul(86_400_000_000).saturating_add(time)
        };
        match self {
            Self::Numbers(values) => Arc::new(Float64Array::from_iter(values.iter().map(present))),
            Self::Counts(values) => Arc::new(Int64Array::from(values.clone())),
            Self::Strings(labels) => {
                Arc::new(StringArray::from_iter((0..self.rows()).map(|row| labels.get(row))))
            }
            Self::Dates(days) => Arc::new(TimestampMicrosecondArray::from_iter(
                days.iter().map(|days| present(days).map(micros)),
            )),
            Self::Flags(flags) => Arc::new(BooleanArray::from(flags.clone())),
        }
    }
}
