//! The labelled rows that a command learns from.

use std::path::{Path, PathBuf};

use clap::Args;
use nabe::{Dataset, Roles, Warning};
use nabe_io::{FILE_WEIGHTS, Options, Place};

use crate::failure::{Failure, Result};
use crate::flags::{Learning, Reading};
use crate::rows::Rows;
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

    pub fn options(&self) -> Options {
        let (roles, mut options) = (self.learning.roles(&self.reading), self.reading.options());
        options.as_typed.extend(roles.group);
        options.reserved.extend(roles.weight.into_iter().chain(roles.order));
        options
    }

    /// The roles of the columns of a file that begins with these rows.
    pub fn roles(&self, rows: &Rows, terminal: &Terminal) -> Result<Roles> {
        let mut roles = self.learning.roles(&self.reading);
        let fix = "give --labels FILE, or put documents in one folder for each class";
        let target = rows.target.clone();
        let target = target
            .ok_or_else(|| Failure::data(format!("{}: there are no labels", self.place()), fix))?;
        if self.reading.target.is_none() && rows.table.columns().len() > 2 {
            terminal.tell(&format!("the target is {target:?}; --target overrides"));
        }
        roles.target = Some(target);
        roles.target_is_guess = self.reading.target.is_none() && self.reading.labels.is_none();
        roles.weight = roles
            .weight
            .or_else(|| rows.table.column(FILE_WEIGHTS).ok().map(|column| column.name.clone()));
        Ok(roles)
    }

    /// All the rows, and the reader's notes, which have been shown.
    pub fn dataset(&self, terminal: &Terminal) -> Result<(Dataset, Vec<Warning>)> {
        let mut rows = Rows::read(&self.data, &self.options(), terminal)?;
        let roles = self.roles(&rows, terminal)?;
        let dataset = rows.with_table(|table| Dataset::new(table, &roles))?;
        Ok((dataset, rows.warnings))
    }
}
