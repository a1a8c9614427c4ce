//! What can go wrong. Variants carry the details; a front end adds the file and words the fix.

use crate::advice::{Advice, OptionName, Wording};
use crate::kind::Kind;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error, with its cause. Rows count from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)] // each message says what its variant and fields mean
pub enum Error {
    #[error("there is no column {name:?}{}", suggestion(closest))]
    UnknownColumn { name: String, closest: Option<String> },
    #[error("two columns are named {0:?}")]
    RepeatedColumn(String),
    #[error("{0}")]
    Shape(String),
    #[error("{0}")]
    Spec(String),
    #[error("{0}")]
    Setting(String),
    #[error("{0}")]
    Options(Advice),
    #[error("{job} would need {} of memory, which is more than is free", readable_size(*bytes))]
    OutOfMemory { job: String, bytes: f64, fix: Advice },
    #[error("there is no class {name:?}{}", suggestion(closest))]
    UnknownClass { name: String, closest: Option<String> },
    #[error("column {name:?}, which the model needs, is missing{}", suggestion(closest))]
    MissingColumn { name: String, closest: Option<String> },
    #[error("column {column:?} holds {found} values, but {expected} values are needed")]
    WrongKind { column: String, expected: Kind, found: Kind },
    #[error("the model takes {expected} numbers a row, but these rows have {found}")]
    WidthMismatch { expected: usize, found: usize },
    #[error("column {column:?} holds {value:?} in row {row}, which is not a number")]
    NotANumber { column: String, row: usize, value: String },
    #[error("column {column:?} holds infinity in row {row}")]
    Infinite { column: String, row: usize },
    #[error("column {column:?} gives row {row} the weight {weight}; weights are 0 or more")]
    BadWeight { column: String, row: usize, weight: f64 },
    #[error("column {column:?} holds {value} in row {row}, but {rule}")]
    BadCount { column: String, row: usize, value: f64, rule: &'static str },
    #[error("column {column:?} is empty in row {row}, and every row needs a value there")]
    EmptyCell { column: String, row: usize },
    #[error("the values of column {0:?} are too large or too small to square; change its unit")]
    Magnitude(String),
    #[error("a sparse column holds negative values, which cannot be counts")]
    NegativeCount,
    #[error("row {row} holds a negative number, which cannot be a distance")]
    NegativeDistance { row: usize },
    #[error("there are no rows with a label and a weight above zero")]
    NoRows,
    #[error("there is no row {row} among {rows}")]
    NoSuchRow { row: usize, rows: usize },
    #[error("no column is left to learn from")]
    NoFeatures,
    #[error("every row has the class {0:?}, so there is nothing to tell apart")]
    OneClass(String),
    #[error("column {column:?} has {classes} classes, past the limit of {limit}")]
    TooManyClasses { column: String, classes: usize, limit: usize },
    #[error(
        "column {column:?} would be the target, but with {values} values in {rows} rows it looks like names or text"
    )]
    UnlikelyTarget { column: String, values: usize, rows: usize },
    #[error("column {0:?} began like classes, but later rows make it look like amounts")]
    TaskChanged(String),
    #[error("k is {k}, but there are only {rows} training rows")]
    TooFewRows { k: usize, rows: usize },
    #[error(
        "holding {coverage} of the rows needs {needed} independent held-out rows, and the model has {rows}"
    )]
    TooFewForCoverage { coverage: f64, needed: usize, rows: usize },
    #[error("the model was saved without its held-out errors, which intervals and sets need")]
    NoHeldOutErrors,
    #[error(
        "the model has no summary of its training rows: an earlier nabe saved it, or it has over 4,096 numbers"
    )]
    NoProfile,
    #[error("{model} cannot be exported as SQL")]
    NotExportable { model: String, reason: Advice },
    #[error("{0} cannot be split into folds")]
    TooFewToFold(String),
    #[error("{model} cannot {action}: {reason}")]
    Unsupported { model: String, action: &'static str, reason: String },
    #[error("the model never learned {}, so nothing was removed", which(row))]
    NotLearned { row: Option<usize> },
    #[error("this is not a nabe model file")]
    NotAModel,
    #[error("this file holds an index, not a model; open it as an Index")]
    HoldsIndex,
    #[error("this file holds a multi-label model, which only predict, evaluate and inspect take")]
    HoldsLabels,
    #[error("column {0:?} has several labels in a row, which only compare and train can learn")]
    SeveralLabels(String),
    #[error("this file holds a model, not an index; open it with load")]
    HoldsModel,
    #[error("the model file is damaged: {0}")]
    Damaged(String),
    #[error("the file was overwritten while it was open, so it gives no more answers")]
    Overwritten,
    #[error("another program changed the file during the update, so nothing was written")]
    Replaced,
    #[error("the array of training rows was changed after fitting, and the model shares it")]
    RowsChanged,
    #[error("the model file has format {found}, and this nabe reads up to format {supported}")]
    NewerFormat { found: u32, supported: u32 },
    #[error(transparent)]
    Index(IndexError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("interrupted")]
    Cancelled,
}

/// The reason that an index refused a call, which then changed nothing. Positions count from 0.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)] // each message says what its variant and fields mean
pub enum IndexError {
    #[error("the index holds vectors of {expected} numbers, but these have {found}")]
    Width { expected: usize, found: usize },
    #[error("the vector at position {position} holds NaN or infinity; fill it in or leave it out")]
    NotFinite { position: usize },
    #[error("the Hamming distance takes bits that are packed eight to a byte; give them as uint8")]
    NotBits,
    #[error(
        "the ids of this index are {kind}, and one index has one kind; give ids that are {kind}",
        kind = if *has_strings { "strings" } else { "integers" }
    )]
    MixedIds { has_strings: bool },
    #[error("the index has no id {0}; give only ids that were added and not removed")]
    UnknownId(String),
    #[error("the id {0} is in the index already; use upsert to replace its vector")]
    ExistingId(String),
    #[error("the id {0} is given twice; name each one once")]
    RepeatedId(String),
    #[error("the index has no field {name:?}, only {known:?}{}", suggestion(closest))]
    UnknownField { name: String, closest: Option<String>, known: Vec<String> },
    #[error("the filter has {name:?} where it needs one of {}", known.join(", "))]
    UnknownOperator { name: String, known: Vec<String> },
    #[error("the field {name:?} {fault}")]
    Field { name: String, fault: String },
    #[error("the filter {0}")]
    Filter(String),
    #[error("a compact index rounds its vectors, so it cannot be exact; state a recall below 1")]
    CompactIsInexact,
    #[error(
        "this index has rounded its vectors, which allows a recall of {highest} and not {asked}; \
         state less, or make an index with that recall"
    )]
    RecallOutOfReach { asked: f64, highest: f64 },
}

impl Error {
    /// The message, with any options that it names as `wording` writes them.
    pub fn worded(&self, wording: Wording) -> String {
        if let Self::Options(advice) = self { advice.worded(wording) } else { self.to_string() }
    }

    /// The next step, where the message does not give it.
    pub fn fix(&self) -> Option<Advice> {
        use OptionName::*;
        let say = Advice::new;
        Some(match self {
            Self::OutOfMemory { fix, .. } => fix.clone(),
            Self::UnknownColumn { .. } => {
                say("check the name; a file with no header has columns c1, c2, …")
            }
            Self::UnknownClass { .. } => say("write the class as it is in the target column"),
            Self::MissingColumn { .. } => say("add or rename the column, or check ")
                .name(Header)
                .text(" and ")
                .name(Delimiter)
                .text("; inspect lists the model's columns"),
            Self::WrongKind { .. } | Self::WidthMismatch { .. } => {
                say("give the model data of the form that it was trained on")
            }
            Self::NotANumber { value, .. } => {
                say("correct the cell, or count it as missing with ").option(Missing, value)
            }
            Self::Infinite { column, .. } => say("correct it, count it as missing with ")
                .option(Missing, "inf")
                .text(", or use ")
                .option(Ignore, column),
            Self::BadWeight { .. } | Self::BadCount { .. } | Self::EmptyCell { .. } => {
                say("correct the cell, or remove the row")
            }
            Self::NegativeCount => {
                say("use ").option(Model, "knn").text(", which takes any sparse numbers")
            }
            Self::NegativeDistance { .. } => {
                say("give distances, not similarities, and set rounding errors below 0 to 0")
            }
            Self::NoRows | Self::OneClass(_) => {
                say("check that ").name(Target).text(" names the column of labels")
            }
            Self::NoFeatures => {
                say("keep a column by stating its kind with ").name(Type).text(", or ignore fewer")
            }
            Self::TooManyClasses { .. } => say("name the labels' column with ")
                .name(Target)
                .text(", or use ")
                .option(Task, "regression"),
            Self::UnlikelyTarget { .. } => say("name the labels' column with ")
                .name(Target)
                .text(", even if it is this one; with no header, the first is c1"),
            Self::TaskChanged(_) => {
                say("state ").option(Task, "classification").text(" or ").option(Task, "regression")
            }
            Self::SeveralLabels(_) => {
                say("take each combination as one class with ").option(Task, "classification")
            }
            Self::HoldsLabels => say("for the rest, train a model on a column for one label"),
            Self::TooFewRows { .. } => say("choose a smaller k, or add rows"),
            Self::TooFewForCoverage { .. } => say(
                "ask for a lower coverage or a milder quantile, or train on more rows; groups, copies and very uneven weights count as fewer rows",
            ),
            Self::NoHeldOutErrors | Self::NoProfile => say("train the model again"),
            Self::NotExportable { reason, .. } => reason.clone(),
            Self::TooFewToFold(_) => {
                say("add rows or groups, or score on a second file with ").name(Test)
            }
            Self::Unsupported { .. } => {
                say("choose another model with ").name(Model).text(" when training")
            }
            Self::NotLearned { .. } => {
                say("remove only rows that were added, with the label that they had")
            }
            Self::Damaged(_) => say("copy the file again, or train the model again"),
            Self::Overwritten => {
                say("open it again; a file that is replaced by mv, not cp, stays usable")
            }
            Self::Replaced => say("run the update again"),
            Self::RowsChanged => say("fit again, and on a copy if the array is to change"),
            Self::NewerFormat { .. } => say("install a newer nabe"),
            _ => return None,
        })
    }

    /// The error for a column that is not among `known`, with the nearest spelling.
    pub fn unknown_column<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::UnknownColumn { name: name.to_owned(), closest: closest(name, known) }
    }

    #[doc(hidden)]
    pub fn unsupported(
        model: impl ToString,
        action: &'static str,
        reason: impl Into<String>,
    ) -> Self {
        Self::Unsupported { model: model.to_string(), action, reason: reason.into() }
    }
}

/// The candidate that `name` is most likely a misspelling of.
pub fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let wanted = name.to_lowercase();
    let similarity = |other: &str| strsim::jaro_winkler(&wanted, &other.to_lowercase());
    let scored = known.into_iter().map(|other| (similarity(other), other));
    let (score, best) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.8).then(|| best.to_owned())
}

pub fn suggestion(closest: &Option<String>) -> String {
    closest.as_ref().map(|name| format!("; did you mean {name:?}?")).unwrap_or_default()
}

fn which(row: &Option<usize>) -> String {
    row.map_or("some of these rows".into(), |row| format!("row {row}"))
}

/// Fails with [`Error::Damaged`] unless `holds`. Use it to check that a model file's parts are
/// consistent.
pub fn ensure_valid(holds: bool, part: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Damaged(format!("its {part} do not fit together"))) }
}

fn readable_size(bytes: f64) -> String {
    match bytes {
        ..1e9 => format!("{:.0} MB", bytes / 1e6),
        ..1e12 => format!("{:.1} GB", bytes / 1e9),
        _ => format!("{:.1} TB", bytes / 1e12),
    }
}
