use std::path::PathBuf;

use clap::Args;
use nabe_io::Place;
use nabe_io::output::Field;

use crate::failure::{About, Result};
use crate::files::{Destination, finish_table, load_model};
use crate::terminal::Terminal;

/// The cells that are drawn at once.
const BATCH_CELLS: usize = 1 << 22;

#[derive(Args)]
pub struct Flags {
    /// A model file
    model: PathBuf,
    /// The number of rows
    #[arg(short, value_name = "N", default_value_t = 10)]
    n: usize,
    /// Draw from this class alone [default: all, by their priors]
    #[arg(long, allow_hyphen_values = true)]
    class: Option<String>,
    /// Fixes what is drawn
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    output: Destination,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let mut writer = self.output.writer(&[&self.model], terminal)?;
        let (model, file) = (load_model(&self.model)?, Place::of(&self.model));
        let width: usize = model.training_features().iter().map(|feature| feature.width).sum();
        let step = (BATCH_CELLS / (width + 1)).max(1);
        for (batch, start) in (0u64..).zip((0..self.n.max(1)).step_by(step)) {
            // The batch number goes in the high bits, so that consecutive seeds never share a
            // batch.
            let seed = self.seed ^ batch << 32;
            let rows =
                model.sample(step.min(self.n - start), self.class.as_deref(), seed).about(&file)?;
            let columns = rows.into_columns().into_iter();
            writer.write(&Vec::from_iter(columns.flat_map(Field::from_column)))?;
        }
        finish_table(writer, terminal)
    }
}
