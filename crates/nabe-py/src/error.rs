//! The library's errors as Python's exceptions.

use std::io;

use pyo3::PyErr;
use pyo3::exceptions::PyValueError;

pub type Result<T> = std::result::Result<T, Failure>;

/// Bad data and bad settings are a `ValueError`, and trouble with a file is an `OSError`.
pub struct Failure(PyErr);

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<nabe::Error> for Failure {
    fn from(error: nabe::Error) -> Self {
        match error {
            nabe::Error::Io(error) => Self(error.into()),
            _ => refusal(error),
        }
    }
}

impl From<nabe_io::Error> for Failure {
    fn from(error: nabe_io::Error) -> Self {
        match (&*error.cause, error.cause.fix()) {
            (nabe_io::Cause::Io(cause), _) => {
                Self(io::Error::new(cause.kind(), error.to_string()).into())
            }
            (_, Some(fix)) => refusal(format!("{error}\n  fix: {fix}")),
            (_, None) => refusal(error),
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        refusal(error)
    }
}

pub fn refusal(cause: impl ToString) -> Failure {
    Failure(PyValueError::new_err(cause.to_string()))
}
