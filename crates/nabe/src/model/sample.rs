//! New rows from a generative model, in the data's own units and labels.

use nabe_core::table::{Cells, Column, Labels, Table};
use nabe_models::families::bayes::Bayes;
use nabe_models::family::FitContext;

use super::Model;
use crate::{Error, Result};

impl Model {
    /// Generates rows of one class, or of classes drawn by their priors. The target is the last
    /// column.
    pub fn sample(&self, count: usize, class: Option<&str>, seed: u64) -> Result<Table> {
        let Some(bayes) = self.estimator(&())?.downcast::<Bayes>() else {
            let reason =
                "that takes a density for each class, as naive-bayes, aode, lda, qda and gmm have";
            return Err(Error::unsupported(self.spec(), "generate rows", reason));
        };
        let class = class.map(|name| self.state.target.find(name)).transpose()?;
        // Each row is drawn by itself, gathered, and then split into columns.
        let row_bytes = 24 * self.layout.dense_columns() + 96;
        nabe_core::memory::require_per_row("drawing", count, row_bytes)?;
        let training = self.state.training_info(&self.layout, self.prior_ratios.as_deref());
        let mut rng = FitContext::new(&self.objective, seed, &()).rng(0);
        let (points, classes) = bayes.sample(count, class, training, &mut rng)?;
        let mut columns = self.columns_of(&points, &Table::default())?;
        let codes = classes.into_iter().map(|class| class as u32).collect();
        let labels = Labels::new(self.classes().to_vec(), codes)?;
        columns.push(Column::new(self.target(), Cells::Categories(labels)));
        self.intact(Table::new(columns))
    }
}
