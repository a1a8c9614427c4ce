use std::path::PathBuf;

use clap::Args;
use nabe_io::Place;
use nabe_io::output::Output;

use crate::failure::{About, Result};
use crate::files::load_model;
use crate::flags::List;

#[derive(Args)]
pub struct Flags {
    /// A model file of additive, naive-bayes or lda
    model: PathBuf,
    /// The .sql file to write, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// The table or view that the query reads
    #[arg(long, value_name = "NAME", default_value = "data")]
    table: String,
    /// Copy these columns of the table, such as its key
    #[arg(long, value_name = "COLS")]
    keep: Vec<List>,
}

impl Flags {
    pub fn run(self) -> Result {
        let inputs = [self.model.as_path()];
        Output::check(&self.output, &inputs)?;
        let query = load_model(&self.model)?.to_sql(&self.table, &List::flatten(&self.keep));
        let query = query.about(&Place::of(&self.model))?;
        Ok(Output::create(&self.output, &inputs)?.save(query.as_bytes())?)
    }
}
