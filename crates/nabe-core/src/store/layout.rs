//! The fixed parts of a file: its head, and the entries of its catalog.
//! `docs/internals/file-format.md` has the layout of each version.

use std::io::Read;
use std::ops::Range;

use nabe_kernels::Extent;

use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"\x89NABE\r\n\x1a";
const VERSION: u32 = 3;
/// Every array begins on a cache line.
pub(super) const ALIGNMENT: usize = 64;
/// The end of the head, and the only bytes in use that an update changes. They lie in one sector,
/// which a disk writes whole or not at all.
pub(super) const ROOT_BYTES: usize = 32;
pub(super) const ENTRY_BYTES: usize = 28;
/// A smaller file is read and checked whole, which takes no longer than mapping it. It is never
/// changed in place, so its unused bytes must be zeros, and this size is a part of the format.
pub(super) const MIN_MAPPED_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Model = 0,
    Index = 1,
    MultiLabel = 2,
}

/// A pointer to the catalog, which is an entry for each array and then the body.
pub(super) struct Root {
    pub content: Content,
    pub arrays: usize,
    pub catalog: Range<usize>,
    pub checksum: u32,
}

pub(super) struct Head {
    pub bytes: Vec<u8>,
    /// The root. It is `None` in format 1, whose head ends with the header.
    pub root: Option<Root>,
}

pub(super) fn cut_short() -> Error {
    Error::Damaged("it is cut short".into())
}

pub(super) fn altered() -> Error {
    Error::Damaged("its checksum does not match, so it was cut short or altered".into())
}

pub(super) fn require_little_endian() -> Result<()> {
    let refuse =
        || Error::Shape("format 2 is mapped, which takes a little-endian processor".into());
    cfg!(target_endian = "little").then_some(()).ok_or_else(refuse)
}

/// The bytes before the CRC-32 that ends them, if it matches.
pub(super) fn checked(bytes: &[u8]) -> Result<&[u8]> {
    let (content, checksum) = bytes.split_last_chunk().ok_or_else(cut_short)?;
    (crc32fast::hash(content).to_le_bytes() == *checksum).then_some(content).ok_or_else(altered)
}

/// Reads a little-endian integer. One that is out of range saturates, and so lies outside any file.
fn integer(bytes: &[u8]) -> usize {
    let wide = bytes.iter().rev().fold(0, |sum: u64, &byte| sum << 8 | u64::from(byte));
    usize::try_from(wide).unwrap_or(usize::MAX)
}

fn wide(integer: usize) -> [u8; 8] {
    (integer as u64).to_le_bytes()
}

/// The length of a head whose header has this many bytes, from format 2 on.
pub(super) fn head_length(header: usize) -> usize {
    (MAGIC.len() + 8 + header + ROOT_BYTES).next_multiple_of(ALIGNMENT)
}

impl Root {
    /// The head that ends with this root.
    pub fn head(&self, header: &str) -> Vec<u8> {
        let [version, length] = [VERSION, header.len() as u32].map(u32::to_le_bytes);
        let mut head = [MAGIC, &version[..], &length, header.as_bytes()].concat();
        head.resize(head_length(header.len()) - ROOT_BYTES, 0);
        head.extend([self.content as u32, self.arrays as u32].map(u32::to_le_bytes).as_flattened());
        head.extend([self.catalog.start, self.catalog.len()].map(wide).as_flattened());
        head.extend(self.checksum.to_le_bytes());
        head.extend(crc32fast::hash(&head).to_le_bytes());
        head
    }

    fn parse(bytes: &[u8]) -> Self {
        let [content, arrays, start, length, checksum] =
            [0..4, 4..8, 8..16, 16..24, 24..28].map(|field| integer(&bytes[field]));
        let content = match content {
            0 => Content::Model,
            2 => Content::MultiLabel,
            _ => Content::Index,
        };
        let catalog = start..start.saturating_add(length);
        Self { content, arrays, catalog, checksum: checksum as u32 }
    }
}

impl Head {
    pub fn read(file: &mut dyn Read) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut read_to = |end: usize, bytes: &mut Vec<u8>| {
            (&mut *file).take((end - bytes.len()) as u64).read_to_end(bytes)?;
            match bytes.len() == end {
                _ if !bytes.starts_with(MAGIC) => Err(Error::NotAModel),
                true => Ok(()),
                false => Err(cut_short()),
            }
        };
        read_to(16, &mut bytes)?;
        let (found, header) = (integer(&bytes[8..12]) as u32, integer(&bytes[12..]));
        if found > VERSION {
            return Err(Error::NewerFormat { found, supported: VERSION });
        }
        // No file has so long a header, and the sums below must not overflow.
        let header = header.min(usize::MAX / 2);
        if found < 2 {
            return read_to(16 + header, &mut bytes).map(|()| Self { bytes, root: None });
        }
        require_little_endian()?;
        read_to(head_length(header), &mut bytes)?;
        let root = Root::parse(&checked(&bytes)?[bytes.len() - ROOT_BYTES..]);
        Ok(Self { bytes, root: Some(root) })
    }
}

pub(super) fn entry(extent: &Extent) -> Vec<u8> {
    let sizes = [extent.offset, extent.length, extent.capacity].map(wide);
    [sizes.as_flattened(), &extent.checksum.to_le_bytes()].concat()
}

pub(super) fn parse_entry(entry: &[u8; ENTRY_BYTES]) -> Extent {
    let [offset, length, capacity, checksum] =
        [0..8, 8..16, 16..24, 24..28].map(|field| integer(&entry[field]));
    Extent { offset, length, capacity, checksum: checksum as u32 }
}
