//! New rows from a generative model, in the data's own units and labels.

use nabe_core::features::FieldType;
use nabe_core::table::{Cells, Column, Labels, Matrix, Table};
use nabe_models::families::bayes::Bayes;
use nabe_models::family::FitContext;

use super::Model;
use crate::{Error, Result};

impl Model {
    /// Rows of one class, or of classes drawn by their priors, with the target last.
    pub fn sample(&self, count: usize, class: Option<&str>, seed: u64) -> Result<Table> {
        let Some(bayes) = self.estimator(&())?.downcast::<Bayes>() else {
            let reason =
                "that takes a density for each class, as naive-bayes, aode, lda, qda and gmm have";
            return Err(Error::unsupported(self.spec(), "generate rows", reason));
        };
        let class = class.map(|name| self.state.target.find(name)).transpose()?;
        // Each row is drawn by itself, gathered, and then split into columns.
        nabe_core::memory::require_per_row(
            "drawing",
            count,
            24 * self.layout.dense_columns() + 96,
        )?;
        let training = self.state.training_info(&self.layout, self.prior_ratios.as_deref());
        let (points, classes) = bayes.sample(
            count,
            class,
            training,
            &mut FitContext::new(&self.objective, seed, &()).rng(0),
        )?;
        let (mut number, mut category, mut columns) = (0, 0, Vec::new());
        for field in &self.state.encoder.fields {
            let width = field.numbers();
            let numbers = (0..count * width)
                .map(|at| points.numbers.get(at / width, number + at % width))
                .collect();
            number += width;
            let cells = match &field.shape {
                FieldType::Number => Cells::Numbers(numbers),
                FieldType::Date => Cells::Dates(numbers),
                FieldType::Vector(_) => Cells::Vectors(Matrix::owning(numbers, count, width)),
                FieldType::Category(values) => {
                    category += 1;
                    Cells::Categories(
                        (0..count)
                            .map(|row| values.get(points.codes_of(row)[category - 1] as usize))
                            .collect(),
                    )
                }
                FieldType::Text | FieldType::Sparse(_) | FieldType::Count => continue,
            };
            let mut column = Column::new(&field.name, cells);
            column.notation = field.feature().notation;
            columns.push(column);
        }
        let labels = Labels::new(
            self.classes().to_vec(),
            classes.into_iter().map(|class| class as u32).collect(),
        )?;
        columns.push(Column::new(self.target(), Cells::Categories(labels)));
        self.intact(Table::new(columns))
    }
}
