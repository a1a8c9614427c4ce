//! How a column's cells were written.

use serde::{Deserialize, Serialize};

/// How a column's cells were written. A model keeps it, so that later files are read alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notation {
    /// The `strftime` pattern of its dates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date_format: Option<String>,
    /// The spellings of a missing cell, where they are not the reader's usual ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<Vec<String>>,
    /// A word, such as `kg`, that followed its numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
}
