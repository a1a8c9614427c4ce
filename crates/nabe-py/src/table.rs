//! Tables in and out, in the forms that `nabe/_table.py` describes.

use std::sync::Arc;

use arrow_array::types::Float64Type;
use arrow_array::{
    ArrayRef, DurationMicrosecondArray, FixedSizeListArray, Float64Array, Int64Array,
    LargeStringArray, RecordBatch, TimestampMicrosecondArray,
};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use nabe::table::{Cells, Column, Labels, Matrix, Notation, SparseMatrix, Table};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyUntypedArray};
use pyo3::buffer::{self, PyBuffer};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3_arrow::buffer::AnyBufferProtocol;

use crate::Object;
use crate::error::{Result, require_cells, value_error};

/// A matrix, or a dict of columns.
pub fn read(data: &Object) -> Result<Table> {
    let Ok(columns) = data.cast::<PyDict>() else {
        return Ok(Table::new(vec![Column::new(Table::ARRAY, cells(data)?)])?);
    };
    let column = |(name, data): (Object, Object)| {
        if let Some(recipe) = data.getattr_opt("recipe")? {
            let mut column = Column::new(name.to_string(), cells(&data.getattr("numbers")?)?);
            column.notation.recipe = Some(serde_json::from_str(&recipe.extract::<String>()?)?);
            return Ok(column);
        }
        let mut column = Column::new(name.to_string(), cells(&data)?);
        match column.cells {
            Cells::Dates(_) => column.notation.zoned = data.getattr("zoned")?.extract()?,
            Cells::Numbers(_) => column.notation.clock = data.hasattr("clock")?,
            _ => {}
        }
        Ok(column)
    };
    Ok(Table::new(columns.iter().map(column).collect::<Result<_>>()?)?)
}

/// Reads like [`read`], for rows that a model may keep. Their owner can still write to them.
pub fn read_lent(data: &Object) -> Result<Table> {
    read_matrices_as(data, Matrix::lent)
}

/// Reads like [`read_lent`], for rows that are held until a later call fits a model on them.
pub fn read_kept(data: &Object) -> Result<Table> {
    read_matrices_as(data, |matrix| matrix.lent().kept())
}

fn read_matrices_as(data: &Object, change: fn(Matrix) -> Matrix) -> Result<Table> {
    let changed = |mut column: Column| {
        if let Cells::Vectors(matrix) = column.cells {
            column.cells = Cells::Vectors(change(matrix));
        }
        column
    };
    Ok(Table::new(read(data)?.into_columns().into_iter().map(changed).collect())?)
}

/// Copies an array that is not aligned, as one received over the network may be.
fn aligned<'py>(data: &Object<'py>) -> PyResult<Object<'py>> {
    if data.cast::<PyUntypedArray>()?.is_aligned() {
        Ok(data.clone())
    } else {
        data.call_method0("copy")
    }
}

pub fn cells(data: &Object) -> Result<Cells> {
    if let Ok(array) = data.cast::<PyUntypedArray>() {
        return Ok(match *array.shape() {
            [rows, width] => Cells::Vectors(matrix(&aligned(data)?, rows, width)?),
            _ => Cells::Numbers(copied(data)?),
        });
    }
    let field = |name: &str| data.getattr(name);
    if let Some(days) = data.getattr_opt("days")? {
        return Ok(Cells::Dates(copied(&days)?));
    }
    if let Some(codes) = data.getattr_opt("codes")? {
        let labels = Labels::new(field("values")?.extract()?, copied(&codes)?)?;
        let nominal = field("nominal")?.is_truthy()?;
        return Ok(if nominal { Cells::Categories(labels) } else { Cells::from_strings(labels) });
    }
    let (_, width): (usize, usize) = field("shape")?.extract()?;
    if u32::try_from(width).is_err() {
        return Err(value_error(format!(
            "{width} sparse columns are past the limit of {}",
            u32::MAX
        )));
    }
    let cast = |name, dtype| field(name)?.call_method1("astype", (dtype,));
    let (starts, columns) = (cast("indptr", "uintp")?, cast("indices", "uint32")?);
    let values = copied(&field("data")?)?;
    Ok(Cells::Sparse(SparseMatrix::new(width, copied(&starts)?, copied(&columns)?, values)?))
}

fn copied<T: Element + Copy>(data: &Object) -> Result<Vec<T>> {
    let array = aligned(data)?.cast_into::<PyArray1<T>>().map_err(PyErr::from)?;
    require_cells(array.len(), 1, "a copy")?;
    Ok(array.try_readonly().map_err(PyErr::from)?.as_array().to_vec())
}

fn matrix(data: &Object, rows: usize, width: usize) -> Result<Matrix> {
    Ok(if data.is_instance_of::<PyArray2<f32>>() {
        Matrix::from_f32(in_place(data, AnyBufferProtocol::Float32)?, rows, width)?
    } else {
        Matrix::from_f64(in_place(data, AnyBufferProtocol::Float64)?, rows, width)?
    })
}

/// The array's own memory, in a buffer that keeps the array alive.
fn in_place<T: buffer::Element + ArrowNativeType>(
    data: &Object,
    tag: fn(PyBuffer<T>) -> AnyBufferProtocol,
) -> Result<ScalarBuffer<T>> {
    let view = PyBuffer::get(data)?;
    if !view.is_c_contiguous() {
        return Err(value_error("the array's rows are not contiguous"));
    }
    Ok(tag(view).into_arrow_buffer().map_err(PyErr::from)?.into())
}

pub fn copy_out<'py>(py: Python<'py>, matrix: &Matrix) -> Result<Object<'py>> {
    require_cells(matrix.rows(), 2 * matrix.width(), "the numbers")?;
    let cells = matrix.block(0..matrix.rows(), &mut Vec::new()).to_pyarray(py);
    Ok(cells.reshape([matrix.rows(), matrix.width()])?.into_any())
}

/// A column as its name, its kind, and an array, with the values that any codes stand for.
pub type Written<'py> = (String, String, Object<'py>, Vec<String>);

pub fn write(py: Python<'_>, table: Table) -> Result<Vec<Written<'_>>> {
    table.into_columns().into_iter().map(|column| write_column(py, column)).collect()
}

/// Converts a column for Python. A sparse column's array is a tuple of what SciPy makes it from.
pub fn write_column(py: Python<'_>, Column { name, cells, .. }: Column) -> Result<Written<'_>> {
    let kind = cells.kind().to_string();
    let (array, values) = match cells {
        Cells::Numbers(values) | Cells::Dates(values) => {
            (values.into_pyarray(py).into_any(), Vec::new())
        }
        Cells::Categories(labels) | Cells::Text(labels) => {
            (labels.codes().to_pyarray(py).into_any(), labels.values().to_vec())
        }
        Cells::Vectors(matrix) => (copy_out(py, &matrix)?, Vec::new()),
        Cells::Sparse(matrix) => (sparse_out(py, &matrix)?, Vec::new()),
        _ => return Err(value_error(format!("column {name:?} has no form as an array"))),
    };
    Ok((name, kind, array, values))
}

fn sparse_out<'py>(py: Python<'py>, matrix: &SparseMatrix) -> Result<Object<'py>> {
    let rows = || (0..matrix.rows()).map(|row| matrix.row(row));
    let lengths = Vec::from_iter(rows().map(|row| row.0.len() as i64));
    require_cells(lengths.iter().sum::<i64>() as usize, 2, "a copy")?;
    let columns = PyArray1::from_iter(py, rows().flat_map(|row| row.0).copied());
    let values = PyArray1::from_iter(py, rows().flat_map(|row| row.1).copied());
    Ok((values, columns, lengths.into_pyarray(py), matrix.width()).into_pyobject(py)?.into_any())
}

/// The table as the command would read it from a file, so that strings may turn out to be dates,
/// numbers or missing cells.
pub fn reread(
    table: Table,
    options: &nabe_io::Options,
    progress: &dyn nabe::Progress,
) -> Result<nabe_io::Data> {
    let bytes: f64 = table.columns().iter().map(|column| arrow_bytes(&column.cells)).sum();
    let describe = || ("reading the frame".into(), "take fewer rows at a time".into());
    // Arrow's copy, and then the reader's.
    nabe::memory::require(2.0 * bytes, describe)?;
    let named = |column: Column| Ok((column.name, arrow(column.cells, &column.notation)?));
    let columns = table.into_columns().into_iter().map(named).collect::<Result<Vec<_>>>()?;
    let batch = RecordBatch::try_from_iter(columns).map_err(value_error)?;
    Ok(nabe_io::Reader::of_arrow(vec![batch], options)?.whole(progress)?)
}

fn arrow_bytes(cells: &Cells) -> f64 {
    let rows = cells.rows() as f64;
    match cells {
        Cells::Categories(labels) | Cells::Text(labels) => {
            let length = |row| labels.get(row).map_or(0.0, |cell| cell.len() as f64);
            8.0 * rows + (0..cells.rows()).map(length).sum::<f64>()
        }
        Cells::Vectors(matrix) => 8.0 * rows * matrix.width() as f64,
        _ => 8.0 * rows,
    }
}

fn arrow(cells: Cells, notation: &Notation) -> Result<ArrayRef> {
    const MICROSECONDS_A_DAY: f64 = 86_400e6;
    let present = |value: f64| (!value.is_nan()).then_some(value);
    let is_whole = |&value: &f64| value.is_nan() || value as i64 as f64 == value;
    Ok(match cells {
        Cells::Numbers(values) if notation.clock => {
            let micros = |seconds| present(seconds).map(|seconds| (seconds * 1e6).round() as i64);
            Arc::new(DurationMicrosecondArray::from_iter(values.into_iter().map(micros)))
        }
        // As integers, so that labels are spelt without a point.
        Cells::Numbers(values) if values.iter().all(is_whole) => {
            let whole = |value| present(value).map(|value| value as i64);
            Arc::new(Int64Array::from_iter(values.into_iter().map(whole)))
        }
        Cells::Numbers(values) => {
            Arc::new(Float64Array::from_iter(values.into_iter().map(present)))
        }
        Cells::Dates(days) => {
            let timestamp =
                |days| present(days).map(|days| (days * MICROSECONDS_A_DAY).round() as i64);
            let moments = TimestampMicrosecondArray::from_iter(days.into_iter().map(timestamp));
            Arc::new(moments.with_timezone_opt((notation.zoned == Some(true)).then_some("+00:00")))
        }
        Cells::Categories(labels) | Cells::Text(labels) => {
            let rows = 0..labels.codes().len();
            Arc::new(LargeStringArray::from_iter(rows.map(|row| labels.get(row))))
        }
        Cells::Vectors(matrix) => {
            let (width, matrix) = (matrix.width(), &matrix);
            let cells = |row| Some((0..width).map(move |at| Some(matrix.get(row, at))));
            let rows = (0..matrix.rows()).map(cells);
            Arc::new(FixedSizeListArray::from_iter_primitive::<Float64Type, _, _>(
                rows,
                width as i32,
            ))
        }
        _ => return Err(value_error("a sparse matrix cannot be a column of a frame")),
    })
}
