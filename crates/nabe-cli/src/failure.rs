//! Why a run stops: the place and cause, the fix, and the exit status.

use std::fmt::Display;
use std::io;

use nabe::Error;
use nabe_io::{Cause, Place};

pub type Result<T = ()> = std::result::Result<T, Failure>;

const BAD_DATA: u8 = 1;
const BAD_USAGE: u8 = 2;
const BUG: u8 = 70;

pub struct Failure {
    pub message: String,
    pub fix: Option<String>,
    /// 0 if the only trouble is that nobody is reading any more.
    pub status: u8,
}

impl Failure {
    pub fn data(message: impl Display, fix: impl Display) -> Self {
        Self { message: message.to_string(), fix: Some(fix.to_string()), status: BAD_DATA }
    }

    pub fn usage(message: impl Display) -> Self {
        Self { message: message.to_string(), fix: None, status: BAD_USAGE }
    }

    pub fn bug(panic: &str) -> Self {
        let fix = "this is a fault in nabe; please report it, with the command that led to it";
        Self { status: BUG, ..Self::data(panic, fix) }
    }

    /// The library's error about a file, or about one of its rows. `place` finds a row of a batch
    /// that follows `earlier` rows.
    pub fn in_rows(
        mut error: Error,
        file: &Place,
        place: impl Fn(usize) -> Place,
        earlier: usize,
    ) -> Self {
        let place = match &mut error {
            Error::NotANumber { row, .. }
            | Error::Infinite { row, .. }
            | Error::BadWeight { row, .. }
            | Error::EmptyCell { row, .. }
            | Error::NotLearned { row: Some(row) } => {
                *row += earlier;
                place(*row - earlier - 1)
            }
            _ => file.clone(),
        };
        Self::in_file(error, &place)
    }

    pub fn in_file(error: Error, file: &Place) -> Self {
        let message = format!("{file}: {error}");
        match error {
            Error::Spec(_) | Error::Setting(_) => Self::usage(error),
            Error::Io(error) => Self { message, fix: Cause::Io(error).fix(), status: BAD_DATA },
            _ => Self { message, fix: fix(&error), status: BAD_DATA },
        }
    }
}

fn fix(error: &Error) -> Option<String> {
    let fix = match error {
        Error::UnknownColumn { .. } => {
            "check the name; a file with no header has columns c1, c2, …"
        }
        Error::UnknownClass { .. } => "write the class as it is in the target column",
        Error::MissingColumn { .. } => {
            "add or rename the column, or check --header and --delimiter; nabe inspect lists the model's columns"
        }
        Error::WrongKind { .. } | Error::WidthMismatch { .. } => {
            "give the model data of the form that it was trained on"
        }
        Error::NotANumber { .. } => "correct the cell, or count it as missing with --missing",
        Error::Infinite { column, .. } => {
            return Some(format!(
                "correct it, count it as missing with --missing inf, or use --ignore {column:?}"
            ));
        }
        Error::BadWeight { .. } | Error::EmptyCell { .. } => "correct the cell, or remove the row",
        Error::NegativeCount => "use --model knn, which takes any sparse numbers",
        Error::NoRows | Error::OneClass(_) => "check that --target names the column of labels",
        Error::NoFeatures => {
            "keep a column with --type COL=number or --type COL=category, or ignore fewer"
        }
        Error::TooManyClasses { .. } => {
            "name the labels' column with --target, or use --task regression"
        }
        Error::UnlikelyTarget { .. } => {
            "name the labels' column with --target, even if it is this one; with no header, the first is c1"
        }
        Error::TaskChanged(_) => "state --task classification or --task regression",
        Error::TooFewRows { .. } => "choose a smaller k, or add rows",
        Error::TooFewToFold(_) => "add rows, lower --folds, or score on a second file with --test",
        Error::Unsupported { .. } => "choose another model with --model when training",
        Error::NotLearned { .. } => {
            "remove only rows that were added, with the label that they had"
        }
        Error::NotAModel => "name the model first and the data second; nabe train makes a model",
        Error::Damaged(_) => "copy the file again, or train the model again",
        Error::NewerFormat { .. } => "install a newer nabe",
        _ => return None,
    };
    Some(fix.to_owned())
}

impl From<nabe_io::Error> for Failure {
    fn from(error: nabe_io::Error) -> Self {
        let closed =
            matches!(&*error.cause, Cause::Io(error) if error.kind() == io::ErrorKind::BrokenPipe);
        Self {
            message: error.to_string(),
            fix: error.cause.fix(),
            status: if closed { 0 } else { BAD_DATA },
        }
    }
}

/// Names the file that a library error is about.
pub trait About<T> {
    fn about(self, file: &Place) -> Result<T>;
}

impl<T> About<T> for nabe::Result<T> {
    fn about(self, file: &Place) -> Result<T> {
        self.map_err(|error| Failure::in_file(error, file))
    }
}
