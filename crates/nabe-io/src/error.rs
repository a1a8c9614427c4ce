//! Refusals: the place, the cause and the fix.

use std::fmt::Display;
use std::io;

use crate::Place;
use crate::limits::Limit;

/// The result of reading or writing.
pub type Result<T> = std::result::Result<T, Error>;

/// A refusal. It displays as `file:line: cause`.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
#[non_exhaustive]
pub struct Error {
    /// Where it happened.
    pub place: Place,
    /// What happened.
    pub cause: Box<Cause>,
}

/// Why a source was refused or an output failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)] // each message says what its variant and fields mean
pub enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Table(#[from] nabe::Error),
    #[error("{error}")]
    UnknownColumn { error: nabe::Error, known: Vec<String> },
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
    #[error("column {column:?} holds {value:?}, whose mark may be for decimals or for thousands")]
    AmbiguousNumber { column: String, value: String },
    #[error("column {column:?} holds {value:?}, and no date in it tells the day from the month")]
    AmbiguousDate { column: String, value: String, patterns: [String; 2] },
    #[error("column {column:?} holds {found}, which nabe cannot use")]
    UnusableColumn { column: String, found: String },
    #[error("no {what} fits; the file has {}", listed(known, 30))]
    UnknownPart { what: &'static str, known: Vec<String> },
    #[error("there are {labels} labels for {rows} rows")]
    LabelCount { labels: usize, rows: usize },
    #[error("this is not valid {format}: {detail}")]
    Malformed { format: &'static str, detail: String },
    #[error("{found}, which nabe does not read")]
    Unsupported { found: String, fix: &'static str },
    #[error("past the limit of {0}")]
    Limit(Limit),
    #[error("the table needs more than the {megabytes} MB of memory that it can have")]
    Memory { megabytes: u64 },
    #[error("this is an input, and would be overwritten")]
    OverwritesInput,
}

impl Cause {
    /// The next step, for a person at the command line.
    pub fn fix(&self) -> Option<String> {
        let fix = match self {
            Self::Io(error) => match error.kind() {
                io::ErrorKind::NotFound => "check the path",
                io::ErrorKind::PermissionDenied => "check the permissions, or choose another path",
                io::ErrorKind::StorageFull => "free some space, or choose another disk",
                io::ErrorKind::IsADirectory => "name a file",
                io::ErrorKind::UnexpectedEof
                | io::ErrorKind::InvalidData
                | io::ErrorKind::InvalidInput => "the file is cut short or damaged; copy it again",
                _ => return None,
            },
            Self::Table(_) => "give every file the same columns",
            Self::UnknownColumn { known, .. } => {
                return Some(format!(
                    "choose among {}, or set --header, --skip or --sheet",
                    listed(known, 30)
                ));
            }
            Self::Empty => "check the file; if its only line is data, pass --no-header",
            Self::Undecodable(_) | Self::UnknownEncoding(_) => {
                "name its encoding, as in --encoding windows-1252, shift_jis or utf-16le"
            }
            Self::Ragged { .. } => {
                "mend or remove the row, quote cells that hold the delimiter, or set --delimiter \
                 or --skip"
            }
            Self::OpenQuote => "close it, or quote the whole cell and double the marks inside",
            Self::Stray { column, value, .. } => {
                return Some(format!(
                    "correct it, count it as missing with --missing {value:?}, or use \
                     --type {:?} or --ignore {column:?}",
                    format!("{column}=category")
                ));
            }
            Self::AmbiguousNumber { .. } => "name the decimal mark: --decimal . or --decimal ,",
            Self::AmbiguousDate { patterns: [one, other], .. } => {
                return Some(format!("pass --date-format '{one}' or --date-format '{other}'"));
            }
            Self::UnusableColumn { column, .. } => {
                return Some(format!("leave it out with --ignore {column:?}"));
            }
            Self::UnknownPart { .. } => "choose one with --sheet",
            Self::LabelCount { .. } => "give --labels a file with one label for each row",
            Self::Malformed { .. } => "mend it or export it again; --format names a text format",
            Self::Unsupported { fix, .. } => fix,
            Self::Limit(limit) => limit.fix,
            Self::Memory { .. } => {
                "use a sample of the rows, or train naive-bayes, lda or qda, which read in batches"
            }
            Self::OverwritesInput => "choose another name for the output",
        };
        Some(fix.to_owned())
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

/// Gives a failure its place.
pub(crate) trait At<T> {
    fn at(self, place: &Place) -> Result<T>;
}

impl<T, E: Into<Cause>> At<T> for std::result::Result<T, E> {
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
