//! One file for each command: its flags, its call to the library, and its page.

mod audit;
mod compare;
mod drift;
mod evaluate;
mod explain;
mod export;
mod features;
mod impute;
mod index;
mod inspect;
mod manual;
mod neighbors;
mod outliers;
mod plot;
mod predict;
mod sample;
mod train;
mod update;

use clap::Subcommand;

use crate::failure::Result;
use crate::terminal::Terminal;

#[derive(Subcommand)]
pub enum Command {
    /// Score baselines and models honestly, and rank them
    Compare(compare::Flags),
    /// Fit one model on all the rows, and save it
    Train(train::Flags),
    /// Write one row of predictions for each row of data
    Predict(predict::Flags),
    /// Score a model on labelled rows
    Evaluate(evaluate::Flags),
    /// List each row's nearest training rows, or nearest vectors in an index
    Neighbors(neighbors::Flags),
    /// Show why a row gets its prediction
    Explain(explain::Flags),
    /// Show what a model learned, or what an index holds
    Inspect(inspect::Flags),
    /// Find what in the data limits any model
    Audit(audit::Flags),
    /// Draw decision regions, densities and curves, as SVG or PNG
    Plot(plot::Flags),
    /// Draw new rows from a generative model
    Sample(sample::Flags),
    /// Add rows to a model or an index, or take them out
    Update(update::Flags),
    /// Say whether new rows differ from the training rows, and in which columns
    Drift(drift::Flags),
    /// Write a model as one SQL query
    Export(export::Flags),
    /// Fill missing numbers and categories from the nearest rows
    Impute(impute::Flags),
    /// List the rows, the strangest first, with the column that makes each so
    Outliers(outliers::Flags),
    /// Write the numbers that are drawn from sound, pictures and encoded text
    Features(features::Flags),
    /// Index vectors, sound, pictures or encoded text for search, with the other columns as fields
    Index(index::Flags),
    /// Print the script that completes nabe's commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page of nabe or of one command, for `man -l -`
    Man {
        /// The command
        command: Option<String>,
    },
}

impl Command {
    pub fn run(self, terminal: &Terminal) -> Result {
        match self {
            Self::Compare(flags) => flags.run(terminal),
            Self::Train(flags) => flags.run(terminal),
            Self::Predict(flags) => flags.run(terminal),
            Self::Evaluate(flags) => flags.run(terminal),
            Self::Neighbors(flags) => flags.run(terminal),
            Self::Explain(flags) => flags.run(terminal),
            Self::Plot(flags) => flags.run(terminal),
            Self::Inspect(flags) => flags.run(terminal),
            Self::Audit(flags) => flags.run(terminal),
            Self::Sample(flags) => flags.run(terminal),
            Self::Update(flags) => flags.run(terminal),
            Self::Drift(flags) => flags.run(terminal),
            Self::Export(flags) => flags.run(),
            Self::Impute(flags) => flags.run(terminal),
            Self::Outliers(flags) => flags.run(terminal),
            Self::Features(flags) => flags.run(terminal),
            Self::Index(flags) => flags.run(terminal),
            Self::Completions { shell } => manual::completions(shell),
            Self::Man { command } => manual::page(command.as_deref()),
        }
    }
}
