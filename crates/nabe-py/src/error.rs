//! The library's errors as Python's exceptions.

use std::io;

use nabe::advice::{Advice, Suggestion};
use nabe_io::Cause;
use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyValueError};

use crate::advice::Caller;

pub type Result<T> = std::result::Result<T, Failure>;

/// An error that is not yet formatted, since its wording depends on what the user called.
pub enum Failure {
    Python(PyErr),
    Library(Box<nabe::Error>),
    Reader(nabe_io::Error),
}

impl Failure {
    /// A file error is an `OSError`, an allocation that would not fit is a `MemoryError`, and bad
    /// data or settings are a `ValueError`.
    pub fn into_exception(self, caller: Caller) -> PyErr {
        let wording = |suggestion: &Suggestion| caller.word(suggestion);
        let (message, fix, is_memory) = match self {
            Self::Python(error) => return error,
            Self::Library(error) => match *error {
                nabe::Error::Io(error) => return error.into(),
                error => {
                    let is_memory = matches!(error, nabe::Error::OutOfMemory { .. });
                    (error.worded(&wording), fix(&error, caller), is_memory)
                }
            },
            Self::Reader(error) => {
                let fix = match &*error.cause {
                    Cause::Io(cause) if !error.cause.is_out_of_memory() => {
                        return io::Error::new(cause.kind(), error.to_string()).into();
                    }
                    Cause::Table(error) => fix(error, caller),
                    cause => cause.advice(),
                };
                (error.worded(&wording), fix, error.cause.is_out_of_memory())
            }
        };
        let message = match fix.filter(|fix| is_memory || caller.can_follow(fix)) {
            Some(fix) => format!("{message}\n  fix: {}", fix.worded(&wording)),
            None => message,
        };
        if is_memory { PyMemoryError::new_err(message) } else { PyValueError::new_err(message) }
    }
}

/// The library's fix, replaced where it only applies to files.
fn fix(error: &nabe::Error, caller: Caller) -> Option<Advice> {
    use nabe::Error::*;
    match error {
        _ if caller.reads_file() => error.fix(),
        NotANumber { .. } | Infinite { .. } => {
            Some("correct the cell, or make it NaN, which is a missing cell".into())
        }
        MissingColumn { .. } => Some("add or rename the column".into()),
        UnknownColumn { .. } => None,
        _ => error.fix(),
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.into_exception(Caller::Estimator)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<nabe::Error> for Failure {
    fn from(error: nabe::Error) -> Self {
        Self::Library(error.into())
    }
}

impl From<nabe_io::Error> for Failure {
    fn from(error: nabe_io::Error) -> Self {
        Self::Reader(error)
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        value_error(error)
    }
}

pub fn value_error(cause: impl ToString) -> Failure {
    PyValueError::new_err(cause.to_string()).into()
}

/// Fails if this many 8-byte cells would not fit in memory, since a failed allocation aborts.
pub fn require_cells(rows: usize, width: usize, what: &str) -> Result<()> {
    let describe = || (format!("{what} of {rows} rows"), Advice::new("take fewer rows at a time"));
    Ok(nabe::memory::require(8.0 * rows as f64 * width as f64, describe)?)
}
