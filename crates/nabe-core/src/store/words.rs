//! Strings, and the counts of words.

use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::arrays::{Array, ListOrMap, Positions};
use crate::deferred::Deferred;
use crate::error::ensure_valid;
use crate::features::{self, Dictionary, HashedKeys};
use crate::store::{Opened, Sections, Stored};
use crate::{Error, Result, stored_structs, table};

/// Concatenated strings, and the length of each in bytes.
#[derive(Default, Serialize, Deserialize)]
pub struct Strings {
    text: String,
    lengths: Vec<u32>,
}

impl Stored<Dictionary> for Strings {
    fn store(live: &Dictionary, _: &mut Sections) -> Self {
        let lengths = live.iter().map(|value| value.len() as u32).collect();
        Self { text: live.joined().to_owned(), lengths }
    }

    fn load(self, _: &Opened) -> Result<Dictionary> {
        let mut end = 0_usize;
        let advance = |&length: &u32| {
            end = end.saturating_add(length as usize);
            end
        };
        Dictionary::from_joined(self.text, self.lengths.iter().map(advance).collect())
            .ok_or_else(|| Error::Damaged("a string is cut short".into()))
    }
}

stored_structs! {
    pub struct StringBuffer <=> table::StringBuffer {
        text: Array<u8>,
        ends: Positions,
    }
}

/// Names in a file: a [`StringBuffer`], or in format 1 a list.
pub type Names = ListOrMap<String, StringBuffer>;

impl Stored<table::StringBuffer> for Names {
    fn store(live: &table::StringBuffer, sections: &mut Sections) -> Self {
        Self::Map(Stored::store(live, sections))
    }

    fn load(self, file: &Opened) -> Result<table::StringBuffer> {
        match self {
            Self::List(names) => Ok(names.iter().map(String::as_str).collect()),
            Self::Map(names) => names.load(file),
        }
    }
}

/// A vocabulary. Format 1 has the first two fields, and format 2 the last.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Keys {
    #[serde(skip_serializing)]
    text: String,
    #[serde(skip_serializing)]
    lengths: Vec<u32>,
    hashed: Option<(StringBuffer, Array<u64>)>,
}

impl Stored<features::Keys> for Keys {
    fn store(live: &features::Keys, sections: &mut Sections) -> Self {
        let HashedKeys { strings, hashes, .. } = &live.hashed();
        let hashed = Some((Stored::store(strings, sections), Stored::store(hashes, sections)));
        Self { hashed, ..Self::default() }
    }

    fn load(self, file: &Opened) -> Result<features::Keys> {
        let Self { text, lengths, hashed } = self;
        Ok(match hashed {
            Some((strings, hashes)) => {
                features::Keys::Mapped(HashedKeys::new(strings.load(file)?, hashes.load(file)?))
            }
            None => features::Keys::Owned(Arc::new(Strings { text, lengths }.load(file)?)),
        })
    }
}

/// A stored count. Most counts are small and whole, and are then written in one byte in place of
/// nine.
#[derive(Clone, Copy, Deserialize)]
#[serde(transparent)]
pub struct Count(f64);

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match f64::from(self.0 as u32) == self.0 {
            true => serializer.serialize_u32(self.0 as u32),
            false => serializer.serialize_f64(self.0),
        }
    }
}

impl Stored<f64> for Count {
    fn store(live: &f64, _: &mut Sections) -> Self {
        Self(*live)
    }

    fn load(self, _: &Opened) -> Result<f64> {
        Ok(self.0)
    }
}

/// Stored term counts. Format 1 has a list with a count for every term, unless nearly all of them
/// are zero.
pub type TermCounts = ListOrMap<Count, SparseCounts>;

/// The term counts that are not zero. Format 1 has `entries`, and format 2 has `arrays`.
#[derive(Serialize, Deserialize)]
pub struct SparseCounts {
    width: usize,
    #[serde(default, skip_serializing)]
    entries: Vec<(u32, Count)>,
    #[serde(default)]
    arrays: Option<(Array<u32>, Array<f64>)>,
}

impl Stored<features::TermCounts> for TermCounts {
    fn store(live: &features::TermCounts, sections: &mut Sections) -> Self {
        let (terms, counts): (Vec<_>, Vec<_>) = live.entries().iter().copied().unzip();
        let arrays = (!terms.is_empty()).then(|| {
            (Array::store(&terms.into(), sections), Array::store(&counts.into(), sections))
        });
        Self::Map(SparseCounts { width: live.width(), entries: Vec::new(), arrays })
    }

    fn load(self, file: &Opened) -> Result<features::TermCounts> {
        let entry = |(term, Count(count))| (term, count);
        let are_valid = |entries: &[(u32, f64)], width: usize| {
            entries.last().is_none_or(|last| (last.0 as usize) < width)
                && entries.is_sorted_by(|a, b| a.0 < b.0)
        };
        Ok(match self {
            Self::List(counts) => {
                features::TermCounts::of_entries(counts.len(), (0..).zip(counts).map(entry))
            }
            Self::Map(SparseCounts { width, entries, arrays: None }) => {
                let entries = Vec::from_iter(entries.into_iter().map(entry));
                ensure_valid(are_valid(&entries, width), "counted terms")?;
                features::TermCounts::of_entries(width, entries.into_iter())
            }
            Self::Map(SparseCounts { width, arrays: Some((terms, counts)), .. }) => {
                let (terms, counts, mapping) =
                    (terms.load(file)?, counts.load(file)?, file.mapping());
                let decode = move || {
                    let mut entries =
                        Vec::from_iter(terms.iter().copied().zip(counts.iter().copied()));
                    if !are_valid(&entries, width) {
                        mapping.iter().for_each(|mapping| mapping.mark_damaged());
                        entries.clear();
                    }
                    entries
                };
                features::TermCounts::new(width, Deferred::new(decode))
            }
        })
    }
}
