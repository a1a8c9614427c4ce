//! Why a run stops: the place and cause, the fix, and the exit status.

use std::fmt::Display;
use std::io;

use nabe::advice::{Advice, Wording};
use nabe::{Error, IndexError};
use nabe_io::{Cause, Place};

pub type Result<T = ()> = std::result::Result<T, Failure>;

const BAD_DATA: u8 = 1;
const BAD_USAGE: u8 = 2;
const BUG: u8 = 70;

pub struct Failure {
    /// The message. Any options in it are formatted when it is shown.
    pub message: Box<dyn FnOnce(Wording) -> String>,
    pub fix: Option<Advice>,
    /// The exit status, which is 0 if the only problem is a closed pipe.
    pub status: u8,
}

impl Failure {
    pub fn data(message: impl Display, fix: impl Into<Advice>) -> Self {
        Self { fix: Some(fix.into()), status: BAD_DATA, ..Self::usage(message) }
    }

    pub fn usage(message: impl Display) -> Self {
        let message = message.to_string();
        Self { message: Box::new(|_| message), fix: None, status: BAD_USAGE }
    }

    pub fn bug(panic: &str) -> Self {
        let fix = "this is a fault in nabe; please report it, with the command that led to it";
        Self { status: BUG, ..Self::data(panic, fix) }
    }

    /// The library's error about a file, or about one of its rows.
    pub fn in_file(error: Error, file: &Place) -> Self {
        let (prefix, status) = match is_usage(&error) {
            true => (String::new(), BAD_USAGE),
            false => (format!("{file}: "), BAD_DATA),
        };
        let fix = match &error {
            Error::Io(error) => Cause::Io(error.kind().into()).advice(),
            Error::NotAModel => {
                Some("name the model first and the data second; nabe train makes a model".into())
            }
            Error::HoldsIndex => {
                let fix = "give it to neighbors, update or inspect; nabe train makes a model";
                return Self::data(format!("{file}: this file holds an index, not a model"), fix);
            }
            _ => error.fix(),
        };
        Self { message: Box::new(move |wording| prefix + &error.worded(wording)), fix, status }
    }
}

fn is_usage(error: &Error) -> bool {
    matches!(
        error,
        Error::Spec(_)
            | Error::Setting(_)
            | Error::Options(_)
            | Error::Index(
                IndexError::Filter(_)
                    | IndexError::UnknownOperator { .. }
                    | IndexError::CompactIsInexact
            )
    )
}

impl From<nabe_io::Error> for Failure {
    fn from(error: nabe_io::Error) -> Self {
        let error = match *error.cause {
            Cause::Table(cause) if is_usage(&cause) => return Self::in_file(cause, &error.place),
            _ => error,
        };
        let closed =
            matches!(&*error.cause, Cause::Io(error) if error.kind() == io::ErrorKind::BrokenPipe);
        Self {
            fix: error.cause.advice(),
            message: Box::new(move |wording| error.worded(wording)),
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
