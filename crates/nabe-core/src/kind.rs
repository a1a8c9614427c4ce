//! The types that a column can have.

use serde::{Deserialize, Serialize};

/// The kind of data that a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// One number for each row.
    Number,
    /// A date and time, as days since 1970.
    Date,
    /// One of a set of values.
    Category,
    /// Free text.
    Text,
    /// A vector of fixed length for each row, such as an embedding.
    Vector,
    /// A sparse vector for each row, in which nearly all numbers are zero.
    Sparse,
    /// A sound file for each row, which models see as numbers.
    Audio,
    /// A picture for each row, which models see as numbers.
    Image,
}
