//! The bytes around a body: magic, version, header, arrays and checksums. `docs/model-file.md`
//! has the layout of each version.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use nabe_kernels::{Buffer, FileBytes, Mapping};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::convert::Stored;
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"\x89NABE\r\n\x1a";
const VERSION: u32 = 2;
/// Every array begins on a cache line.
const ALIGNMENT: usize = 64;
/// A smaller file is read and checked whole, which takes no longer than mapping it.
const MIN_MAPPED_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Model = 0,
    Index = 1,
}

/// The arrays of a file that is being written.
#[derive(Default)]
pub(super) struct Sections {
    arrays: Vec<Buffer<u8>>,
    end: usize,
}

impl Sections {
    /// Gives the array's offset.
    pub fn add(&mut self, bytes: Buffer<u8>) -> usize {
        let offset = self.end;
        self.end += bytes.len().next_multiple_of(ALIGNMENT);
        self.arrays.push(bytes);
        offset
    }
}

pub(super) fn write<S: Stored<T> + Serialize, T>(
    content: Content,
    header: &str,
    live: &T,
    file: &mut dyn Write,
) -> Result<()> {
    require_little_endian()?;
    let mut sections = Sections::default();
    let body =
        rmp_serde::to_vec_named(&S::store(live, &mut sections)).map_err(std::io::Error::other)?;
    let [version, length] = [VERSION, header.len() as u32].map(u32::to_le_bytes);
    let sizes = [content as usize, body.len(), sections.end].map(|it| (it as u64).to_le_bytes());
    let mut head =
        [MAGIC, &version[..], &length, header.as_bytes(), sizes.as_flattened(), &body].concat();
    head.resize((head.len() + 4).next_multiple_of(ALIGNMENT) - 4, 0);
    head.extend(crc32fast::hash(&head).to_le_bytes());
    let (mut file, mut checksums) = (BufWriter::new(file), Vec::new());
    file.write_all(&head)?;
    let (mut block, mut room) = (crc32fast::Hasher::new(), Mapping::BLOCK);
    for array in &sections.arrays {
        for mut bytes in [array, &[0; ALIGNMENT][..array.len().wrapping_neg() % ALIGNMENT]] {
            file.write_all(bytes)?;
            while let Some(rest_of_block) = bytes.split_off(..room) {
                block.update(rest_of_block);
                checksums.extend(std::mem::take(&mut block).finalize().to_le_bytes());
                room = Mapping::BLOCK;
            }
            block.update(bytes);
            room -= bytes.len();
        }
    }
    if room < Mapping::BLOCK {
        checksums.extend(block.finalize().to_le_bytes());
    }
    file.write_all(&checksums)?;
    Ok(file.flush()?)
}

/// A file whose head is sound.
pub(crate) struct Opened {
    pub(super) content: Content,
    body: Vec<u8>,
    size: usize,
    /// None in format 1, whose arrays are all in the body.
    mapping: Option<Arc<Mapping>>,
}

fn cut_short() -> Error {
    Error::Damaged("it is cut short".into())
}

fn altered() -> Error {
    Error::Damaged("its checksum does not match, so it was cut short or altered".into())
}

fn require_little_endian() -> Result<()> {
    let refuse =
        || Error::Shape("format 2 is mapped, which takes a little-endian processor".into());
    cfg!(target_endian = "little").then_some(()).ok_or_else(refuse)
}

/// Fails if any block that has been read from this file is damaged.
pub(crate) fn check_intact(file: Option<&Mapping>) -> Result<()> {
    if file.is_some_and(Mapping::is_damaged) { Err(altered()) } else { Ok(()) }
}

/// Checks the CRC-32 that ends the first `end` bytes.
fn check_sum(bytes: &[u8], end: usize) -> Result<()> {
    let (content, checksum) =
        bytes.get(..end).and_then(<[u8]>::split_last_chunk).ok_or_else(cut_short)?;
    if crc32fast::hash(content) == u32::from_le_bytes(*checksum) { Ok(()) } else { Err(altered()) }
}

/// Reads an integer of `N` bytes, and moves past it.
fn integer<const N: usize>(bytes: &[u8], at: &mut usize) -> Result<usize> {
    let mut wide = [0; 8];
    wide[..N].copy_from_slice(bytes.get(span(at, N)?).ok_or_else(cut_short)?);
    usize::try_from(u64::from_le_bytes(wide)).map_err(|_| cut_short())
}

fn span(at: &mut usize, length: usize) -> Result<Range<usize>> {
    let end = at.checked_add(length).filter(|&end| isize::try_from(end).is_ok());
    Ok(std::mem::replace(at, end.ok_or_else(cut_short)?)..*at)
}

impl Opened {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::new(FileBytes::copy(bytes))
    }

    pub fn from_path(path: &Path) -> Result<Self> {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        (&file).take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
        if bytes != MAGIC {
            return Err(Error::NotAModel);
        }
        if file.metadata()?.len() >= MIN_MAPPED_BYTES {
            return Self::new(FileBytes::map(&file)?);
        }
        (&file).read_to_end(&mut bytes)?;
        Self::from_bytes(&bytes)
    }

    fn new(bytes: FileBytes) -> Result<Self> {
        let (size, mut at) = (bytes.len(), MAGIC.len());
        if !bytes.starts_with(MAGIC) {
            return Err(Error::NotAModel);
        }
        let found = integer::<4>(&bytes, &mut at)? as u32;
        if found > VERSION {
            return Err(Error::NewerFormat { found, supported: VERSION });
        }
        let header = integer::<4>(&bytes, &mut at)?;
        span(&mut at, header)?;
        if found < 2 {
            check_sum(&bytes, size)?;
            let body = bytes.get(at..size - 4).ok_or_else(cut_short)?.to_vec();
            return Ok(Self { content: Content::Model, body, size, mapping: None });
        }
        require_little_endian()?;
        let content =
            if integer::<8>(&bytes, &mut at)? == 0 { Content::Model } else { Content::Index };
        let (body, data) = (integer::<8>(&bytes, &mut at)?, integer::<8>(&bytes, &mut at)?);
        let body = span(&mut at, body)?;
        at = (at + 4).next_multiple_of(ALIGNMENT);
        check_sum(&bytes, at)?;
        let (body, data) = (bytes[body].to_vec(), span(&mut at, data)?);
        let mapping = Mapping::new(bytes, data).ok_or_else(altered)?;
        if !mapping.is_mapped() {
            mapping.check_all();
        }
        check_intact(Some(&mapping))?;
        Ok(Self { content, body, size, mapping: Some(mapping.into()) })
    }

    pub fn mapping(&self) -> Option<Arc<Mapping>> {
        self.mapping.clone()
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn body<S: Stored<T> + DeserializeOwned, T>(&self) -> Result<T> {
        let mut body = rmp_serde::Deserializer::from_read_ref(&self.body);
        body.set_max_depth(32);
        let body = S::deserialize(&mut body).map_err(|error| Error::Damaged(error.to_string()))?;
        body.load(self).map_err(|error| match error {
            Error::Damaged(_) => error,
            _ => Error::Damaged(error.to_string()),
        })
    }
}
