use std::path::PathBuf;

use clap::Args;
use nabe::{Index, IndexMetric};
use nabe_io::Place;
use nabe_io::output::{Lock, Output};

use crate::failure::{About, Result};
use crate::files::{after_saving, audience};
use crate::flags::{Reading, choice};
use crate::indexes::{self, Overview};
use crate::page::counted;
use crate::rows::{Rows, read};
use crate::signals::succeed_once_saved;
use crate::terminal::Terminal;

const DISTANCES: [(&str, IndexMetric); 4] = [
    ("euclidean", IndexMetric::Euclidean),
    ("cosine", IndexMetric::Cosine),
    ("dot", IndexMetric::Dot),
    ("hamming", IndexMetric::Hamming),
];

#[derive(Args)]
#[command(mut_arg("id", |flag| flag.help("The column of ids [default: the rows' positions, from 0]")))]
#[command(mut_arg("target", |flag| flag.hide(true)))]
pub struct Flags {
    /// Sound or pictures, or a table with a column of them, of vectors or of text; the other columns become fields
    data: PathBuf,
    /// The index file to write
    #[arg(short, long, value_name = "INDEX")]
    output: PathBuf,
    /// How vectors are compared; hamming takes bits, plain or packed eight to a number
    #[arg(long, value_parser = choice(&DISTANCES), default_value = "euclidean")]
    distance: IndexMetric,
    /// The share of the true neighbours that a search must find
    #[arg(long, value_name = "P", default_value_t = 1.0)]
    recall: f64,
    /// Round the vectors to about a byte for each number; needs a recall below 1
    #[arg(long, requires = "recall")]
    compact: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let (path, place) = (&self.output, Place::of(&self.output));
        let inputs =
            Vec::from_iter(self.reading.labels.iter().chain([&self.data]).map(PathBuf::as_path));
        let new = if self.compact { Index::compact } else { Index::with_recall };
        let index = new(self.distance, self.recall).about(&place)?;
        Output::check(path, &inputs)?;
        let options = indexes::options(&self.reading, &index, self.reading.id.as_ref());
        let rows = Rows::new(read(&self.data, &options, terminal)?, 0)?;
        terminal.working("indexing");
        indexes::write(&index, rows, &options, terminal)?;
        terminal.working(&format!("saving {}", path.display()));
        succeed_once_saved();
        Lock::acquire(path)?.save_index(&index, audience(&inputs, path, terminal))?;
        let overview = Overview::of(&index, terminal).about(&place)?;
        let reported = terminal.report(self.json, &overview, |page| {
            page.line(format!("Indexed {}.", counted(index.len(), "vector")));
            page.line(format!("Next: nabe neighbors {} QUERIES", path.display()));
        });
        after_saving(reported, terminal)
    }
}
