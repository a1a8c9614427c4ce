//! Filling a table's missing cells from the training rows.

use nabe_core::features::{FieldType, Points, as_labels};
use nabe_core::table::{Cells, Column, Matrix, Table};

use super::Model;
use crate::{Distance, Error, Progress, Result};

impl Model {
    /// Returns the model's columns, with each missing number or category filled by the vote of the
    /// k nearest training rows that have it. The model must be a `knn` with
    /// [`Distance::NanEuclidean`].
    ///
    /// A row that shares no column with those gets the mean or the commonest value, and a column
    /// that no training row has stays missing. Progress advances by rows.
    pub fn impute(&self, table: &Table, progress: &dyn Progress) -> Result<Table> {
        let knn = self.knn()?;
        if knn.neighbor_index.preprocessor.metric.distance != Distance::NanEuclidean {
            let reason = "that needs distance=nan-euclidean";
            return Err(Error::unsupported(self.spec(), "fill missing cells", reason));
        }
        let points =
            knn.neighbor_index.impute(&self.encode(table)?, knn.k, knn.weights, &progress)?;
        self.intact(Table::new(self.columns_of(&points, table)?))
    }

    /// Returns the number and category columns of these points. A value that training never saw has
    /// no code, so a cell that `given` has stays as it came.
    pub(super) fn columns_of(&self, points: &Points, given: &Table) -> Result<Vec<Column>> {
        let (rows, mut number, mut category) = (0..points.rows(), 0, 0);
        let mut columns = Vec::new();
        for field in &self.state.encoder.fields {
            let span = number..number + field.numbers();
            let of_row = |row| span.clone().map(move |at| (row, at));
            let cells = rows.clone().flat_map(of_row).map(|(row, at)| points.numbers.get(row, at));
            let cells = match &field.shape {
                FieldType::Number => Cells::Numbers(cells.collect()),
                FieldType::Date => Cells::Dates(cells.collect()),
                FieldType::Vector(width) => {
                    Cells::Vectors(Matrix::owning(cells.collect(), rows.end, *width))
                }
                FieldType::Category(values) => {
                    let given = given.column(&field.name).ok().map(as_labels).transpose()?;
                    let value = |row| {
                        let known = || values.get(points.codes_of(row)[category] as usize);
                        given.as_ref().and_then(|labels| labels.get(row)).or_else(known)
                    };
                    let labels = rows.clone().map(value).collect();
                    category += 1;
                    Cells::Categories(labels)
                }
                FieldType::Text | FieldType::Sparse(_) | FieldType::Count => continue,
            };
            number = span.end;
            let mut column = Column::new(&field.name, cells);
            column.notation = field.notation.clone();
            columns.push(column);
        }
        Ok(columns)
    }
}
