//! Notes about the data that do not stop the work.

use serde::Serialize;

/// Something that was guessed, left out or found wanting, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// A stable name for this kind of finding, such as `identifier` or `leak`.
    pub code: &'static str,
    /// The column that it concerns, if just one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// The finding and the next step, for a person.
    pub message: String,
}

impl Warning {
    /// A finding about the data as a whole.
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, column: None, message: message.into() }
    }

    /// A finding about one column.
    pub fn about(column: &str, code: &'static str, message: impl Into<String>) -> Self {
        Self { code, column: Some(column.to_owned()), message: message.into() }
    }

    pub(crate) fn unlabelled(target: &str, count: usize) -> Option<Self> {
        let rows =
            if count == 1 { "row has no label and is" } else { "rows have no label and are" };
        (count > 0).then(|| Self::about(target, "unlabelled", format!("{count} {rows} left out")))
    }
}
