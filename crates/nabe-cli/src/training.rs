//! The labelled rows that a command learns from.

use std::path::{Path, PathBuf};

use clap::Args;
use nabe::{Code, Dataset, Roles, Warning};
use nabe_io::{Data, Options, Place};

use crate::failure::Result;
use crate::flags::{Learning, Reading};
use crate::rows::read;
use crate::terminal::Terminal;

/// Labelled rows to learn from.
#[derive(Args)]
pub struct Training {
    /// A file, a folder, or - for standard input
    pub data: PathBuf,
    #[command(flatten)]
    pub learning: Learning,
    #[command(flatten)]
    pub reading: Reading,
    /// Whether the model takes no target. One that is named is then left out.
    #[arg(skip)]
    pub is_unlabelled: bool,
}

impl Training {
    pub fn place(&self) -> Place {
        Place::of(&self.data)
    }

    /// The files that no output may replace.
    pub fn inputs(&self) -> Vec<&Path> {
        let others = [&self.reading.labels, &self.learning.scoring.cost].into_iter().flatten();
        others.chain([&self.data]).map(PathBuf::as_path).collect()
    }

    /// The roles that the flags state.
    pub fn roles(&self) -> Roles {
        let mut roles = self.learning.roles(&self.reading);
        roles.unlabelled = self.is_unlabelled;
        roles.ignore.extend(roles.target.take_if(|_| self.is_unlabelled));
        roles
    }

    pub fn options(&self) -> Options {
        let mut options = self.reading.options();
        options.target.take_if(|_| self.is_unlabelled);
        options.with_roles(&self.roles())
    }

    /// Says which column was taken as the target, where there was a choice among `columns`.
    pub fn note_target(&self, data: &Data, columns: usize, terminal: &Terminal) {
        if let (Some(target), None, 3..) = (&data.target, &self.reading.target, columns) {
            terminal.tell(&format!("the target is {target:?}; --target overrides"));
        }
    }

    /// Reads all the rows, and the reader's notes, which have been shown.
    pub fn dataset(&self, terminal: &Terminal) -> Result<(Dataset, Vec<Warning>)> {
        self.dataset_and_source(terminal).map(|(dataset, source)| (dataset, source.warnings))
    }

    /// Reads all the rows, and the rest of what the reader returned.
    pub fn dataset_and_source(&self, terminal: &Terminal) -> Result<(Dataset, Data)> {
        let options = self.options();
        let mut data = read(&self.data, &options, terminal)?;
        self.note_target(&data, data.table.columns().len(), terminal);
        Ok((data.dataset(&self.roles(), &options)?, data))
    }
}

/// Shows the notes about the target, so that a wrong one is known before any long work.
pub fn note_target_findings(warnings: &[Warning], terminal: &Terminal) {
    let findings = warnings.iter().filter(|warning| warning.code == Code::ManyClasses);
    terminal.notes(&Vec::from_iter(findings.cloned()));
}
