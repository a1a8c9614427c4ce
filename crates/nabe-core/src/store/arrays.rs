//! Large arrays. Format 1 has them in the body, and format 2 in sections that are mapped.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use nabe_kernels::Buffer;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

use crate::error::ensure_valid;
use crate::store::{Opened, Sections, Stored};
use crate::table::{self, Storage, Values};
use crate::{Error, Result};

#[derive(Serialize)]
#[serde(untagged)]
pub enum ListOrMap<T, M> {
    List(Vec<T>),
    Map(M),
}

// Deriving this would buffer every item once more.
impl<'de, T: Deserialize<'de>, M: Deserialize<'de>> Deserialize<'de> for ListOrMap<T, M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherForm(PhantomData))
    }
}

struct EitherForm<T, M>(PhantomData<(T, M)>);

impl<'de, T: Deserialize<'de>, M: Deserialize<'de>> Visitor<'de> for EitherForm<T, M> {
    type Value = ListOrMap<T, M>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(ListOrMap::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        M::deserialize(MapAccessDeserializer::new(map)).map(ListOrMap::Map)
    }
}

/// A reference to an array of little-endian values, by the number of its entry in the file's
/// catalog.
#[derive(Serialize, Deserialize)]
pub struct Section {
    array: usize,
}

impl<T: Pod + Send + Sync> Stored<Buffer<T>> for Section {
    fn store(live: &Buffer<T>, sections: &mut Sections) -> Self {
        Self { array: sections.add(live.cast().unwrap_or_default()) }
    }

    fn load(self, file: &Opened) -> Result<Buffer<T>> {
        let found = file.mapping().and_then(|mapping| mapping.buffer(self.array));
        found.ok_or_else(|| Error::Damaged("an array is missing or cut short".into()))
    }
}

crate::stored_structs! {
    pub struct NibbleMatrix <=> nabe_kernels::quantized::NibbleMatrix {
        lines: Section,
        steps: Section,
    }

    pub struct ByteMatrix <=> nabe_kernels::quantized::ByteMatrix {
        codes: Section,
        steps: Section,
    }
}

/// A value whose arrays get longer when rows are added, and so have room after them.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Growing<S>(S);

impl<T, S: Stored<T>> Stored<T> for Growing<S> {
    fn store(live: &T, sections: &mut Sections) -> Self {
        sections.grows = true;
        let stored = S::store(live, sections);
        sections.grows = false;
        Self(stored)
    }

    fn load(self, file: &Opened) -> Result<T> {
        self.0.load(file)
    }
}

/// An array in a file: a [`Section`], or in format 1 the values themselves.
pub type Array<T> = ListOrMap<T, Section>;

impl<T: Pod + Send + Sync> Stored<Buffer<T>> for Array<T> {
    fn store(live: &Buffer<T>, sections: &mut Sections) -> Self {
        Self::Map(Section::store(live, sections))
    }

    fn load(self, file: &Opened) -> Result<Buffer<T>> {
        match self {
            Self::List(values) => Ok(values.into()),
            Self::Map(section) => section.load(file),
        }
    }
}

/// An array of positions, which take 64 bits in a file, whatever they take in memory.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Positions(Array<u64>);

impl Stored<Buffer<usize>> for Positions {
    fn store(live: &Buffer<usize>, sections: &mut Sections) -> Self {
        let same = live.cast().filter(|_| usize::BITS == 64);
        Self(Array::store(
            &same.unwrap_or_else(|| live.iter().map(|&at| at as u64).collect()),
            sections,
        ))
    }

    fn load(self, file: &Opened) -> Result<Buffer<usize>> {
        let wide = self.0.load(file)?;
        let same = wide.cast().filter(|_| usize::BITS == 64);
        Ok(same.unwrap_or_else(|| wide.iter().map(|&at| at as usize).collect()))
    }
}

/// Row-major floats: little-endian `bytes` in format 1, and a `section` in format 2.
#[derive(Serialize, Deserialize)]
pub struct Matrix {
    rows: usize,
    width: usize,
    bits: u8,
    bytes: ByteBuf,
    #[serde(default)]
    section: Option<Section>,
}

impl Matrix {
    fn decode(self) -> Result<table::Matrix> {
        fn decode<T, const N: usize>(bytes: &[u8], number: fn([u8; N]) -> T) -> Buffer<T> {
            bytes.as_chunks().0.iter().map(|&chunk| number(chunk)).collect()
        }
        let storage = match self.bits {
            32 => Storage::F32(decode(&self.bytes, f32::from_le_bytes)),
            64 => Storage::F64(decode(&self.bytes, f64::from_le_bytes)),
            bits => return Err(Error::Shape(format!("numbers of {bits} bits"))),
        };
        table::Matrix::new(storage, self.rows, self.width)
    }
}

impl Stored<table::Matrix> for Matrix {
    fn store(live: &table::Matrix, sections: &mut Sections) -> Self {
        let (bits, section) = match &live.storage {
            Storage::F32(values) => (32, Some(Section::store(values, sections))),
            Storage::F64(values) => (64, Some(Section::store(values, sections))),
        };
        Self { rows: live.rows(), width: live.width(), bits, bytes: ByteBuf::new(), section }
    }

    fn load(mut self, file: &Opened) -> Result<table::Matrix> {
        let storage = match (self.section.take(), self.bits) {
            (Some(section), 32) => Storage::F32(section.load(file)?),
            (Some(section), 64) => Storage::F64(section.load(file)?),
            _ => return self.decode(),
        };
        table::Matrix::new(storage, self.rows, self.width)
    }
}

/// The public matrix is serialized as format 1 has it, which is frozen too.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Matrix")]
struct InlineMatrix {
    rows: usize,
    width: usize,
    bits: u8,
    bytes: ByteBuf,
}

impl Serialize for table::Matrix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (bits, bytes): (u8, Vec<u8>) = match self.values() {
            Values::F32(values) => (32, values.iter().flat_map(|v| v.to_le_bytes()).collect()),
            Values::F64(values) => (64, values.iter().flat_map(|v| v.to_le_bytes()).collect()),
        };
        InlineMatrix { rows: self.rows(), width: self.width(), bits, bytes: bytes.into() }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for table::Matrix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let InlineMatrix { rows, width, bits, bytes } = InlineMatrix::deserialize(deserializer)?;
        Matrix { rows, width, bits, bytes, section: None }.decode().map_err(de::Error::custom)
    }
}

/// Compressed sparse rows. They are validated with the other training rows.
#[derive(Serialize, Deserialize)]
pub struct SparseMatrix {
    width: usize,
    starts: Positions,
    columns: Array<u32>,
    values: Array<f64>,
}

impl Stored<table::SparseMatrix> for SparseMatrix {
    fn store(live: &table::SparseMatrix, sections: &mut Sections) -> Self {
        Self {
            width: live.width(),
            starts: Stored::store(&live.starts, sections),
            columns: Stored::store(&live.columns, sections),
            values: Stored::store(&live.values, sections),
        }
    }

    fn load(self, file: &Opened) -> Result<table::SparseMatrix> {
        let (starts, columns) = (self.starts.load(file)?, self.columns.load(file)?);
        ensure_valid(!starts.is_empty(), "sparse rows")?;
        Ok(table::SparseMatrix::unchecked(self.width, starts, columns, self.values.load(file)?))
    }
}

/// Each array's name, shape and values.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct NamedArrays(Vec<(String, Vec<usize>, Section)>);

impl Stored<table::Arrays> for NamedArrays {
    fn store(live: &table::Arrays, sections: &mut Sections) -> Self {
        let store = |(name, shape, values): (&str, &[usize], _)| {
            (name.to_owned(), shape.to_vec(), Section::store(values, sections))
        };
        Self(live.iter().map(store).collect())
    }

    fn load(self, file: &Opened) -> Result<table::Arrays> {
        self.0.into_iter().try_fold(table::Arrays::default(), |all, (name, shape, values)| {
            let values: Buffer<f64> = values.load(file)?;
            let length = shape.iter().try_fold(1, |length: usize, &it| length.checked_mul(it));
            ensure_valid(length == Some(values.len()), "arrays")?;
            Ok(all.with(&name, &shape, values))
        })
    }
}
