//! Reading cells as the kind that a model expects, and gathering numbers into rows.

use std::borrow::Cow;

use super::{Field, FieldType};
use crate::parallel::any;
use crate::table::{Cells, Column, Kind, Labels, Matrix, SparseMatrix, Values, truth};
use crate::{Error, Result};

pub(super) fn wrong_kind(column: &Column, expected: Kind) -> Error {
    Error::WrongKind { column: column.name.clone(), expected, found: column.cells.kind() }
}

/// Returns one number for each row, or NaN. Strings must spell numbers or truth values.
pub fn as_numbers(column: &Column) -> Result<Cow<'_, [f64]>> {
    let labels = match &column.cells {
        Cells::Numbers(values) | Cells::Dates(values) => return Ok(values.into()),
        Cells::Categories(labels) | Cells::Text(labels) => labels,
        _ => return Err(wrong_kind(column, Kind::Number)),
    };
    let mut numbers = labels.numbers();
    for (number, value) in numbers.iter_mut().zip(labels.values()) {
        *number = truth(value).map_or(*number, f64::from);
    }
    let read = |(at, &code): (usize, &u32)| {
        let (name, row) = (|| column.name.clone(), at + 1);
        match numbers.get(code as usize) {
            None => Ok(f64::NAN),
            Some(&number) if number.is_finite() => Ok(number),
            Some(number) if number.is_infinite() => Err(Error::Infinite { column: name(), row }),
            Some(_) => {
                let value = labels.values()[code as usize].clone();
                Err(Error::NotANumber { column: name(), row, value })
            }
        }
    };
    labels.codes().iter().enumerate().map(read).collect()
}

/// Returns one string for each row. Numbers are spelt the shortest way.
pub fn as_labels(column: &Column) -> Result<Cow<'_, Labels>> {
    match &column.cells {
        Cells::Categories(labels) | Cells::Text(labels) => Ok(Cow::Borrowed(labels)),
        Cells::Numbers(values) | Cells::Dates(values) => {
            // Adding zero turns −0 into 0.
            let spell = |value: &f64| (!value.is_nan()).then(|| (value + 0.0).to_string());
            Ok(Cow::Owned(values.iter().map(spell).collect()))
        }
        _ => Err(wrong_kind(column, Kind::Category)),
    }
}

pub fn refuse_infinite(column: &Column) -> Result<()> {
    let row = match &column.cells {
        Cells::Numbers(values) | Cells::Dates(values) => first_infinite(values),
        Cells::Vectors(matrix) if matrix.is_finite() => None,
        Cells::Vectors(matrix) => match matrix.values() {
            Values::F32(values) => first_infinite(values),
            Values::F64(values) => first_infinite(values),
        }
        .map(|at| at / matrix.width()),
        Cells::Sparse(matrix) => (0..matrix.rows())
            .find(|&row| matrix.row(row).1.iter().any(|value| value.is_infinite())),
        Cells::Categories(_) | Cells::Text(_) => None,
    };
    row.map_or(Ok(()), |row| Err(Error::Infinite { column: column.name.clone(), row: row + 1 }))
}

fn first_infinite<T: Copy + Sync + Into<f64>>(values: &[T]) -> Option<usize> {
    let infinite = |value: T| value.into().abs() == f64::INFINITY;
    any(values, infinite).then(|| values.iter().copied().position(infinite))?
}

enum Source<'a> {
    Constant(f64),
    Column(Cow<'a, [f64]>),
    Rows(&'a Matrix),
    Sparse(&'a SparseMatrix, usize),
}

impl<'a> Source<'a> {
    fn new(field: &Field, column: Option<&'a Column>) -> Result<Self> {
        let Some(column) = column else { return Ok(Self::Constant(field.constant_number())) };
        if let (Some(own), Some(given)) = (&field.notation.recipe, &column.notation.recipe)
            && own != given
        {
            let name = &field.name;
            return Err(Error::Shape(format!(
                "the numbers of column {name:?} were not drawn as they were in training"
            )));
        }
        match (&field.shape, &column.cells) {
            (&FieldType::Vector(width), Cells::Vectors(matrix)) if matrix.width() != width => {
                Err(Error::WidthMismatch { expected: width, found: matrix.width() })
            }
            (FieldType::Vector(_), Cells::Vectors(matrix)) => Ok(Self::Rows(matrix)),
            (&FieldType::Vector(width), Cells::Sparse(matrix)) => Ok(Self::Sparse(matrix, width)),
            (FieldType::Vector(2..), _) => Err(wrong_kind(column, Kind::Vector)),
            (FieldType::Number, Cells::Dates(_)) => Err(wrong_kind(column, Kind::Number)),
            (FieldType::Number, Cells::Vectors(matrix)) if matrix.width() == 1 => {
                Ok(Self::Rows(matrix))
            }
            _ => as_numbers(column).map(Self::Column),
        }
    }

    fn width(&self) -> usize {
        match self {
            Self::Constant(_) | Self::Column(_) => 1,
            Self::Rows(matrix) => matrix.width(),
            Self::Sparse(_, width) => *width,
        }
    }

    fn write(&self, row: usize, cells: &mut [f64]) {
        match self {
            Self::Constant(value) => cells[0] = *value,
            Self::Column(values) => cells[0] = values[row],
            Self::Rows(matrix) => {
                cells.iter_mut().enumerate().for_each(|(at, cell)| *cell = matrix.get(row, at))
            }
            Self::Sparse(matrix, width) => {
                let known = matrix.entries(row).filter(|entry| (entry.0 as usize) < *width);
                known.for_each(|(at, value)| cells[at as usize] = value);
            }
        }
    }
}

/// Gathers the fields' numbers into rows. A lone array is shared and not copied.
pub(super) fn gather<'a>(
    fields: impl Iterator<Item = (&'a Field, Option<&'a Column>)>,
    rows: usize,
) -> Result<Matrix> {
    let sources =
        fields.map(|(field, column)| Source::new(field, column)).collect::<Result<Vec<_>>>()?;
    if let [Source::Rows(matrix)] = sources[..] {
        Ok(matrix.clone())
    } else {
        interleave(&sources, rows)
    }
}

/// Packs columns of numbers into rows.
pub(super) fn pack(columns: &[&Column], rows: usize) -> Result<Matrix> {
    let sources = columns.iter().map(|column| as_numbers(column).map(Source::Column));
    interleave(&sources.collect::<Result<Vec<_>>>()?, rows)
}

fn interleave(sources: &[Source], rows: usize) -> Result<Matrix> {
    let width = sources.iter().map(Source::width).sum();
    super::require_cells(rows, width)?;
    Ok(Matrix::filled(rows, width, |first, block| {
        let mut offset = 0;
        for source in sources {
            let span = offset..offset + source.width();
            for (at, row) in block.chunks_exact_mut(width).enumerate() {
                source.write(first + at, &mut row[span.clone()]);
            }
            offset = span.end;
        }
    }))
}
