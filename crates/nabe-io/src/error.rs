//! Refusals: the place, the cause and the fix.

use std::fmt::Display;
use std::io;

use nabe::advice::{Advice, OptionName, Wording};
use nabe::{Code, Warning};

use crate::Place;
use crate::limits::Limit;

/// The result of reading or writing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error in reading or writing. It displays as `file:line: cause`.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
#[non_exhaustive]
pub struct Error {
    /// The place where the error happened.
    pub place: Place,
    /// The cause of the error.
    pub cause: Box<Cause>,
}

impl Error {
    /// The place and the cause, with any options that it names as `wording` writes them.
    pub fn worded(&self, wording: Wording) -> String {
        match &*self.cause {
            Cause::Table(error) => format!("{}: {}", self.place, error.worded(wording)),
            _ => self.to_string(),
        }
    }
}

/// The reason that a source was refused or an output failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)] // each message says what its variant and fields mean
pub enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Table(#[from] nabe::Error),
    #[error("there are no rows of data")]
    Empty,
    #[error("this is not {0} text")]
    Undecodable(&'static str),
    #[error("there is no encoding called {0:?}")]
    UnknownEncoding(String),
    #[error("this row has {found} cells, but the table has {expected} columns: {text:?}")]
    Ragged { expected: usize, found: usize, text: String },
    #[error("a quotation mark opens a cell here and does not close it")]
    OpenQuote,
    #[error("column {column:?} holds {value:?}, which is not {wanted}")]
    Stray { column: String, value: String, wanted: String },
    #[error("column {column:?} holds {found}, which nabe cannot use")]
    UnusableColumn { column: String, found: String },
    #[error("no {what} fits; the file has {}", listed(known, 30))]
    UnknownPart { what: &'static str, known: Vec<String> },
    #[error("this is not valid {format}: {detail}")]
    Malformed { format: &'static str, detail: String },
    #[error("past the limit of {0}")]
    Limit(Limit),
    #[error("the table needs more than the {megabytes} MB of memory that it can have")]
    Memory { megabytes: u64 },
    #[error("{reason}")]
    Refused { reason: String, fix: Advice },
}

impl Cause {
    /// The next step, with its options as structured data for a front end to format.
    pub fn advice(&self) -> Option<Advice> {
        use OptionName::*;
        let say = |text: &str| Advice::new(text);
        Some(match self {
            Self::Io(error) => say(match error.kind() {
                io::ErrorKind::NotFound => "check the path",
                io::ErrorKind::PermissionDenied => "check the permissions, or choose another path",
                io::ErrorKind::StorageFull
                | io::ErrorKind::QuotaExceeded
                | io::ErrorKind::FileTooLarge => "free some space, or choose another disk",
                io::ErrorKind::IsADirectory => "name a file",
                io::ErrorKind::UnexpectedEof
                | io::ErrorKind::InvalidData
                | io::ErrorKind::InvalidInput => "the file is cut short or damaged; copy it again",
                _ => return None,
            }),
            Self::Table(error) => return error.fix(),
            Self::Refused { fix, .. } => fix.clone(),
            Self::Empty => say("check the file; if its only line is data, use ").name(NoHeader),
            Self::Undecodable(_) | Self::UnknownEncoding(_) => say("name its encoding, as in ")
                .option(Encoding, "windows-1252")
                .text(" (others are shift_jis and utf-16le)"),
            Self::Ragged { .. } => {
                say("mend or remove the row, quote cells that hold the delimiter, or set ")
                    .name(Delimiter)
                    .text(" or ")
                    .name(Skip)
            }
            Self::OpenQuote => say("close it, or quote the whole cell and double the marks inside"),
            Self::Stray { column, value, .. } => correct_or_blank(value)
                .text(", or use ")
                .pair(Type, column, "category")
                .text(" or ")
                .option(Ignore, column),
            Self::UnusableColumn { column, .. } => say("leave it out with ").option(Ignore, column),
            Self::UnknownPart { known, .. } => {
                say("choose one, as in ").option(Sheet, known.first()?)
            }
            Self::Malformed { format: "ARFF" | "LIBSVM" | "JSON Lines", .. } => {
                say("mend the line, or if the file has another format, name it with ").name(Format)
            }
            Self::Malformed { .. } => say("copy or export the file again"),
            Self::Limit(limit) => say(limit.fix),
            Self::Memory { .. } => say(
                "use a sample of the rows, or train naive-bayes, lda or qda, which read in batches",
            ),
        })
    }

    /// Whether the job was refused because it would not fit in memory.
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Memory { .. } | Self::Table(nabe::Error::OutOfMemory { .. }))
    }

    /// The refusal of a format whose cargo feature is off.
    #[cfg(not(all(feature = "arrow", feature = "mail", feature = "workbooks")))]
    pub(crate) fn not_built(format: &str, feature: &str) -> Self {
        let fix = format!("use a build with the {feature:?} feature, or another format");
        Self::refused(format!("this build of nabe has no support for {format}"), fix)
    }

    pub(crate) fn refused(reason: impl Display, fix: impl Into<Advice>) -> Self {
        Self::Refused { reason: reason.to_string(), fix: fix.into() }
    }

    pub(crate) fn unsupported(found: impl Display, fix: &str) -> Self {
        Self::refused(format!("{found}, which nabe does not read"), fix)
    }

    pub(crate) fn unknown_column(name: &str, known: &[&str]) -> Self {
        use OptionName::{Header, Sheet, Skip};
        let fix = Advice::new(format!("choose among {}, or set ", listed(known, 30)));
        let fix = fix.name(Header).text(", ").name(Skip).text(" or ").name(Sheet);
        Self::refused(nabe::Error::unknown_column(name, known.iter().copied()), fix)
    }

    pub(crate) fn vector_target(column: &str) -> Self {
        let fix = Advice::new("name the column to predict with ")
            .name(OptionName::Target)
            .text(", or give a file of labels with ")
            .name(OptionName::Labels);
        Self::refused(format!("column {column:?} holds vectors, so it cannot be the target"), fix)
    }

    pub(crate) fn malformed(format: &'static str, detail: impl Display) -> Self {
        Self::Malformed { format, detail: detail.to_string() }
    }

    pub(crate) fn at(self, place: &Place) -> Error {
        // A limit met inside a `Read` has to travel as an `io::Error`.
        let cause = match self {
            Self::Io(error) => error.downcast().map_or_else(Self::Io, Self::Limit),
            other => other,
        };
        Error { place: place.clone(), cause: Box::new(cause) }
    }
}

/// The advice for a cell that does not fit. An [`excerpt`] cannot be named as missing.
pub(crate) fn correct_or_blank(value: &str) -> Advice {
    if value.ends_with('…') {
        return Advice::new("correct it or empty the cell");
    }
    Advice::new("correct it, or count it as missing with ").option(OptionName::Missing, value)
}

/// A guess, followed by the option that overrides it.
pub(crate) fn guessed(code: Code, guess: impl Display, option: OptionName) -> Warning {
    Warning::advising(None, code, Advice::new(format!("{guess}; ")).name(option).text(" overrides"))
}

/// Gives a failure its place.
pub(crate) trait At<T> {
    fn at(self, place: &Place) -> Result<T>;
}

impl<T, E: Into<Cause>> At<T> for Result<T, E> {
    fn at(self, place: &Place) -> Result<T> {
        self.map_err(|cause| cause.into().at(place))
    }
}

/// The start of a value that may be too long for a message.
pub(crate) fn excerpt(value: &str) -> String {
    match value.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &value[..end]),
        None => value.to_owned(),
    }
}

/// The first few of many names, for a message.
pub(crate) fn some_of<S: AsRef<str>>(names: &[S]) -> String {
    listed(names, 4)
}

fn listed<S: AsRef<str>>(names: &[S], most: usize) -> String {
    let quote = |name: &S| format!("{:?}", excerpt(name.as_ref()));
    let shown = names.iter().take(most).map(quote).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(most) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
