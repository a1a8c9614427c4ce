//! What can go wrong. Variants carry the facts; a front end adds the file and its own fix.

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// A refusal, with its cause. Rows count from 1.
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
    #[error("interrupted")]
    Cancelled,
}

impl Error {
    /// The error for a column that is not among `known`, with the nearest spelling.
    pub fn unknown_column<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::UnknownColumn { name: name.to_owned(), closest: closest(name, known) }
    }
}

/// The candidate that `name` is most likely a misspelling of.
pub(crate) fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let wanted = name.to_lowercase();
    let likeness = |other: &str| strsim::jaro_winkler(&wanted, &other.to_lowercase());
    let scored = known.into_iter().map(|other| (likeness(other), other));
    let (score, best) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.8).then(|| best.to_owned())
}

pub(crate) fn suggestion(closest: &Option<String>) -> String {
    closest.as_ref().map(|name| format!("; did you mean {name:?}?")).unwrap_or_default()
}
