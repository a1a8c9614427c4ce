//! Finding a model's columns in a table: by name, or by position where one side is a bare array.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Field, FieldType, numbers};
use crate::error::closest;
use crate::table::{Cells, Column, Matrix, Table};
use crate::{Error, Result};

/// A field's column, unless the field is constant and needs none.
pub(super) type MatchedColumn<'a> = Option<Cow<'a, Column>>;

/// Matches each field to a column of the table. Constant fields are looked for only when
/// `learning`.
pub(super) fn find<'a>(
    fields: &[Field],
    table: &'a Table,
    reserved: &[String],
    learning: bool,
) -> Result<Vec<MatchedColumn<'a>>> {
    let named: HashMap<&str, &Column> =
        table.columns().iter().map(|column| (column.name.as_str(), column)).collect();
    let Some(absent) =
        fields.iter().find(|field| !field.is_constant() && !named.contains_key(&*field.name))
    else {
        let wanted = |field: &&Field| learning || !field.is_constant();
        let column = |field| named.get(&*Some(field).filter(wanted)?.name).copied();
        return Ok(fields.iter().map(|field| column(field).map(Cow::Borrowed)).collect());
    };
    let free: Vec<&Column> =
        table.columns().iter().filter(|column| !reserved.contains(&column.name)).collect();
    match (fields, &free[..]) {
        ([Field { shape: FieldType::Vector(width) | FieldType::Sparse(width), name, .. }], _)
            if name == Table::ARRAY && free.len() == *width =>
        {
            let packed = Cells::Vectors(numbers::pack(&free, table.rows())?);
            Ok(vec![Some(Cow::Owned(Column::new(name, packed)))])
        }
        (_, [Column { cells: Cells::Vectors(matrix), name, .. }]) if name == Table::ARRAY => {
            unpack(fields, matrix)
        }
        _ => {
            let unclaimed =
                free.iter().filter(|column| fields.iter().all(|field| field.name != column.name));
            let closest = closest(&absent.name, unclaimed.map(|column| column.name.as_str()));
            Err(Error::MissingColumn { name: absent.name.clone(), closest })
        }
    }
}

fn unpack<'a>(fields: &[Field], matrix: &Matrix) -> Result<Vec<MatchedColumn<'a>>> {
    if fields.len() != matrix.width() {
        return Err(Error::WidthMismatch { expected: fields.len(), found: matrix.width() });
    }
    super::require_cells(matrix.rows(), matrix.width())?;
    let column = |(at, field): (usize, &Field)| {
        let values = (0..matrix.rows()).map(|row| matrix.get(row, at)).collect();
        Some(Cow::Owned(Column::new(&field.name, Cells::Numbers(values))))
    };
    Ok(fields.iter().enumerate().map(column).collect())
}
