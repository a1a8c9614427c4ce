//! A Parquet file in which some columns are replaced. The others are copied as they are encoded, and
//! so keep their physical types, their compression and the order of their categories.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::cast;
use arrow_schema::DataType;
use bytes::Bytes;
use indexmap::IndexSet;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageReader, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::properties::WriterProperties;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, Type};

pub fn whole(batch: &RecordBatch) -> Result<Vec<u8>> {
    const GROUP_ROWS: usize = 1 << 20;
    let starts = (0..batch.num_rows()).step_by(GROUP_ROWS);
    grouped(batch, starts.map(|start| GROUP_ROWS.min(batch.num_rows() - start)))
}

/// A file with row groups of these sizes.
fn grouped(batch: &RecordBatch, sizes: impl Iterator<Item = usize>) -> Result<Vec<u8>> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
    let properties = properties.set_max_row_group_row_count(None).build();
    let (mut writer, mut start) =
        (ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties))?, 0);
    for size in sizes {
        writer.write(&batch.slice(start, size))?;
        writer.flush()?;
        start += size;
    }
    writer.into_inner()
}

/// Returns a Parquet file with some columns replaced. `batch` has all the file's columns, of which
/// those at `changed` are new.
pub fn patched(old: Bytes, batch: &RecordBatch, changed: &[usize]) -> Result<Vec<u8>> {
    if changed.is_empty() {
        return Ok(old.into());
    }
    let layout = ParquetMetaDataReader::new().parse_and_finish(&old)?;
    let groups = Vec::from_iter(layout.row_groups().iter().filter(|group| group.num_rows() > 0));
    let sizes = groups.iter().map(|group| group.num_rows() as usize);
    let new = Bytes::from(grouped(&batch.project(changed)?, sizes)?);
    let new_layout = ParquetMetaDataReader::new().parse_and_finish(&new)?;

    let roots = |layout: &ParquetMetaData| layout.file_metadata().schema().get_fields().to_vec();
    let mut fields = roots(&layout);
    changed.iter().zip(roots(&new_layout)).for_each(|(&at, field)| fields[at] = field);
    let about = layout.file_metadata();
    let schema = Type::group_type_builder(about.schema().name()).with_fields(fields).build()?;
    let properties =
        WriterProperties::builder().set_key_value_metadata(about.key_value_metadata().cloned());
    let mut writer =
        SerializedFileWriter::new(Vec::new(), schema.into(), properties.build().into())?;
    let mut start = 0;
    for (old_group, new_group) in groups.iter().zip(new_layout.row_groups()) {
        let (mut group, rows) = (writer.next_row_group()?, old_group.num_rows() as usize);
        for (position, array) in batch.columns().iter().enumerate() {
            let (bytes, source, root) = match changed.iter().position(|&at| at == position) {
                Some(root) => (&new, new_group, root),
                None => (&old, *old_group, position),
            };
            for chunk in leaves(source, root) {
                let is_categorical = matches!(array.data_type(), DataType::Dictionary(..))
                    && chunk.column_type() == Physical::BYTE_ARRAY;
                let (bytes, metadata) = match is_categorical && changed.contains(&position) {
                    true => {
                        let listed = dictionary(&old, leaves(old_group, position).next())?;
                        categorical(&array.slice(start, rows), listed, chunk.column_descr_ptr())?
                    }
                    false => (bytes.clone(), chunk.clone()),
                };
                let closed = ColumnCloseResult {
                    bytes_written: metadata.compressed_size() as u64,
                    rows_written: rows as u64,
                    metadata,
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                group.append_column(&bytes, closed)?;
            }
        }
        group.close()?;
        start += rows;
    }
    writer.into_inner()
}

/// The chunks of a column, of which a nested one has several.
fn leaves(group: &RowGroupMetaData, root: usize) -> impl Iterator<Item = &ColumnChunkMetaData> {
    let is_leaf = move |&at: &usize| group.schema_descr().get_column_root_idx(at) == root;
    (0..group.num_columns()).filter(is_leaf).map(|at| group.column(at))
}

/// The values in a chunk's dictionary page. Arrays that span row groups no longer have their order.
fn dictionary(file: &Bytes, chunk: Option<&ColumnChunkMetaData>) -> Result<IndexSet<Vec<u8>>> {
    let mut listed = IndexSet::new();
    let Some(chunk) = chunk else { return Ok(listed) };
    let mut pages = SerializedPageReader::new(file.clone().into(), chunk, 0, None)?;
    if let Some(Page::DictionaryPage { buf, .. }) = pages.get_next_page()? {
        let mut rest = &buf[..];
        while let Some((&length, tail)) = rest.split_first_chunk()
            && let Some((value, tail)) = tail.split_at_checked(u32::from_le_bytes(length) as usize)
        {
            listed.insert(value.to_vec());
            rest = tail;
        }
    }
    Ok(listed)
}

/// A column chunk whose dictionary starts with `listed`. The library's writer lists values as they first
/// appear, which would reorder ordered categories and drop those that no row has.
fn categorical(
    array: &ArrayRef,
    mut listed: IndexSet<Vec<u8>>,
    column: ColumnDescPtr,
) -> Result<(Bytes, ColumnChunkMetaData)> {
    let cells = cast(array, &DataType::LargeBinary)?;
    let code = |cell: &[u8]| {
        listed.get_index_of(cell).unwrap_or_else(|| listed.insert_full(cell.to_vec()).0)
    };
    let present = Vec::from_iter(cells.as_binary::<i64>().iter().flatten().map(code));
    let mut plain = Vec::new();
    for value in &listed {
        plain.extend((value.len() as u32).to_le_bytes().iter().chain(value));
    }

    let mut data = Vec::new();
    if column.max_def_level() > 0 {
        let levels =
            runs(&Vec::from_iter((0..array.len()).map(|row| usize::from(cells.is_valid(row)))), 1);
        data.extend((levels.len() as u32).to_le_bytes().into_iter().chain(levels));
    }
    let bits = listed.len().max(1).ilog2() as usize + 1;
    data.push(bits as u8);
    data.extend(runs(&present, bits));

    let mut sink = TrackedWrite::new(Vec::new());
    let mut pages = SerializedPageWriter::new(&mut sink);
    let mut write = |page: Page| {
        let size = page.buffer().len();
        pages.write_page(CompressedPage::new(page, size))
    };
    write(Page::DictionaryPage {
        buf: plain.into(),
        num_values: listed.len() as u32,
        encoding: Encoding::PLAIN,
        is_sorted: false,
    })?;
    let written = write(Page::DataPage {
        buf: data.into(),
        num_values: array.len() as u32,
        encoding: Encoding::RLE_DICTIONARY,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    })?;
    let bytes = sink.into_inner()?;
    let metadata = ColumnChunkMetaData::builder(column)
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
        .set_num_values(array.len() as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(bytes.len() as i64)
        .set_dictionary_page_offset(Some(0))
        .set_data_page_offset(written.offset as i64);
    Ok((bytes.into(), metadata.build()?))
}

/// Parquet's run-length encoding, in runs short enough for a header of one byte.
fn runs(values: &[usize], bits: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    for run in values.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(63)) {
        bytes.push((run.len() << 1) as u8);
        bytes.extend(&(run[0] as u64).to_le_bytes()[..bits.div_ceil(8)]);
    }
    bytes
}
