//! Where in its source a row came from.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A file, and perhaps a line of it or, in a format without lines, a row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub(crate) file: Arc<str>,
    pub(crate) position: Option<Position>,
}

/// A line or row number, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Position {
    Line(usize),
    Row(usize),
}

impl Place {
    /// A file as a whole.
    pub fn file(name: impl fmt::Display) -> Self {
        Self { file: name.to_string().into(), position: None }
    }

    /// The place of a path, or of standard input for `-`.
    pub fn of(path: &Path) -> Self {
        if path == Path::new("-") { Self::file("stdin") } else { Self::file(path.display()) }
    }

    /// A path that is written in this file, and so starts from its folder.
    pub(crate) fn beside(&self, path: &str) -> PathBuf {
        Path::new(&*self.file).parent().unwrap_or(Path::new("")).join(path)
    }

    pub(crate) fn line(&self, line: usize) -> Self {
        Self { file: self.file.clone(), position: Some(Position::Line(line)) }
    }

    pub(crate) fn row(&self, row: usize) -> Self {
        Self { file: self.file.clone(), position: Some(Position::Row(row)) }
    }

    fn later(&self, steps: usize) -> Self {
        match self.position {
            Some(Position::Line(line)) => self.line(line + steps),
            Some(Position::Row(row)) => self.row(row + steps),
            None => self.clone(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some(Position::Line(line)) => write!(f, "{}:{line}", self.file),
            Some(Position::Row(row)) => write!(f, "{}, row {row}", self.file),
            None => f.write_str(&self.file),
        }
    }
}

/// The place of every row of a table, stored as runs of consecutive lines.
#[derive(Clone, Debug, Default)]
pub struct Places {
    runs: Vec<(usize, Place)>,
    rows: usize,
}

impl Places {
    /// The place of a row, counted from 0.
    pub fn get(&self, row: usize) -> Place {
        let begun = self.runs.partition_point(|(start, _)| *start <= row);
        let run = self.runs[..begun].last();
        run.map(|(start, place)| place.later(row - start)).unwrap_or_default()
    }

    pub(crate) fn run(first: Place, rows: usize) -> Self {
        Self { runs: vec![(0, first)], rows }
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    /// The line or row number of a row, counted from 1.
    pub(crate) fn number(&self, row: usize) -> usize {
        match self.get(row).position {
            Some(Position::Line(number) | Position::Row(number)) => number,
            None => row + 1,
        }
    }

    /// Adds a row from a later line of the file that the earlier rows came from.
    pub(crate) fn push_line(&mut self, file: &Place, line: usize) {
        let continues = self.runs.last().is_some_and(|(start, place)| {
            matches!(place.position, Some(Position::Line(first)) if first + self.rows - start == line)
        });
        if !continues {
            self.runs.push((self.rows, file.line(line)));
        }
        self.rows += 1;
    }

    pub(crate) fn append(&mut self, later: Self) {
        self.runs.extend(later.runs.into_iter().map(|(start, place)| (self.rows + start, place)));
        self.rows += later.rows;
    }
}
