//! The types that a column can have.

use serde::{Deserialize, Serialize};

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// One number a row.
    Number,
    /// A date and time, as days since 1970.
    Date,
    /// One of a set of values.
    Category,
    /// Words.
    Text,
    /// The same count of numbers in every row, such as an embedding.
    Vector,
    /// Many numbers a row, nearly all of them zero.
    Sparse,
    /// A file of sound a row, which models see as numbers.
    Audio,
    /// A picture a row, which models see as numbers.
    Image,
}
