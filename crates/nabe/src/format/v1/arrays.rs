//! The compact forms of large arrays.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

use crate::error::ensure_valid;
use crate::features::{self, Dictionary};
use crate::format::convert::Stored;
use crate::table::{self, Values};
use crate::{Error, Result};

/// Row-major, as little-endian floats.
#[derive(Serialize, Deserialize)]
pub(super) struct Matrix {
    rows: usize,
    width: usize,
    bits: u8,
    bytes: ByteBuf,
}

impl Stored<table::Matrix> for Matrix {
    fn store(live: &table::Matrix) -> Self {
        let (bits, bytes): (u8, Vec<u8>) = match live.values() {
            Values::F32(values) => (32, values.iter().flat_map(|v| v.to_le_bytes()).collect()),
            Values::F64(values) => (64, values.iter().flat_map(|v| v.to_le_bytes()).collect()),
        };
        Self { rows: live.rows(), width: live.width(), bits, bytes: bytes.into() }
    }

    fn load(self) -> Result<table::Matrix> {
        fn decode<T, const N: usize>(bytes: &[u8], number: fn([u8; N]) -> T) -> Vec<T> {
            bytes.as_chunks().0.iter().map(|&chunk| number(chunk)).collect()
        }
        let Self { rows, width, bits, bytes } = self;
        match bits {
            32 => table::Matrix::from_f32(decode(&bytes, f32::from_le_bytes), rows, width),
            64 => table::Matrix::from_f64(decode(&bytes, f64::from_le_bytes), rows, width),
            _ => Err(Error::Shape(format!("numbers of {bits} bits"))),
        }
    }
}

// The public matrix has the same serialized form, which is frozen too.
impl Serialize for table::Matrix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Matrix::store(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for table::Matrix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Matrix::deserialize(deserializer)?.load().map_err(de::Error::custom)
    }
}

/// Compressed sparse rows.
#[derive(Serialize, Deserialize)]
pub(super) struct SparseMatrix {
    width: usize,
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Stored<table::SparseMatrix> for SparseMatrix {
    fn store(live: &table::SparseMatrix) -> Self {
        let (width, (starts, columns, values)) = (live.width(), live.parts());
        Self { width, starts: starts.into(), columns: columns.into(), values: values.into() }
    }

    fn load(self) -> Result<table::SparseMatrix> {
        table::SparseMatrix::new(self.width, self.starts, self.columns, self.values)
    }
}

/// Strings run together, and the length of each in bytes.
#[derive(Serialize, Deserialize)]
pub(super) struct Strings {
    text: String,
    lengths: Vec<u32>,
}

impl Stored<Dictionary> for Strings {
    fn store(live: &Dictionary) -> Self {
        let lengths = live.iter().map(|value| value.len() as u32).collect();
        Self { text: live.joined().to_owned(), lengths }
    }

    fn load(self) -> Result<Dictionary> {
        let mut end = 0_usize;
        let advance = |&length: &u32| {
            end = end.saturating_add(length as usize);
            end
        };
        Dictionary::from_joined(self.text, self.lengths.iter().map(advance).collect())
            .ok_or_else(|| Error::Damaged("a string is cut short".into()))
    }
}

/// Most counts are small and whole, and are then written in one byte in place of nine.
#[derive(Clone, Copy, Deserialize)]
#[serde(transparent)]
pub(super) struct Count(f64);

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match f64::from(self.0 as u32) == self.0 {
            true => serializer.serialize_u32(self.0 as u32),
            false => serializer.serialize_f64(self.0),
        }
    }
}

impl Stored<f64> for Count {
    fn store(live: &f64) -> Self {
        Self(*live)
    }

    fn load(self) -> Result<f64> {
        Ok(self.0)
    }
}

/// A list with a count for every term, or a map where nearly all of them are zero.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum TermCounts {
    Dense(Vec<Count>),
    Sparse(SparseCounts),
}

#[derive(Serialize, Deserialize)]
pub(super) struct SparseCounts {
    width: usize,
    entries: Vec<(u32, Count)>,
}

impl Stored<features::TermCounts> for TermCounts {
    fn store(live: &features::TermCounts) -> Self {
        if live.width() <= (1 << 16) + 8 * live.entries().len() {
            return Self::Dense(live.dense().map(Count).collect());
        }
        let entries = live.entries().iter().map(|&(term, count)| (term, Count(count))).collect();
        Self::Sparse(SparseCounts { width: live.width(), entries })
    }

    fn load(self) -> Result<features::TermCounts> {
        let entry = |(term, Count(count))| (term, count);
        Ok(match self {
            Self::Dense(counts) => {
                features::TermCounts::of_entries(counts.len(), (0..).zip(counts).map(entry))
            }
            Self::Sparse(SparseCounts { width, entries }) => {
                let inside = entries.last().is_none_or(|last| (last.0 as usize) < width);
                ensure_valid(inside && entries.is_sorted_by(|a, b| a.0 < b.0), "counted terms")?;
                features::TermCounts::of_entries(width, entries.into_iter().map(entry))
            }
        })
    }
}

// Deriving this would buffer every count once more, which slows the start of a mail filter.
impl<'de> Deserialize<'de> for TermCounts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListOrMap)
    }
}

struct ListOrMap;

impl<'de> Visitor<'de> for ListOrMap {
    type Value = TermCounts;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("counts of terms")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<TermCounts, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(TermCounts::Dense)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<TermCounts, A::Error> {
        SparseCounts::deserialize(MapAccessDeserializer::new(map)).map(TermCounts::Sparse)
    }
}
