//! Opening a file: checking its head and its catalog, and mapping its arrays.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use nabe_kernels::{Extent, FileBytes, Mapping};
use serde::de::DeserializeOwned;

use super::convert::Stored;
use super::layout::{self, Content, ENTRY_BYTES, Head, MIN_MAPPED_BYTES, Root, altered, cut_short};
use crate::error::ensure_valid;
use crate::{Error, Result};

/// A file whose head and catalog are sound.
pub(crate) struct Opened {
    pub(super) content: Content,
    body: Vec<u8>,
    size: usize,
    /// None in format 1, whose arrays are all in the body.
    source: Option<Arc<Source>>,
}

/// A file of format 2, as it was when it was opened.
pub(crate) struct Source {
    /// Its checksums cover the catalog and, through that, every array.
    pub(super) head: Vec<u8>,
    /// Of the catalog, after which nothing is in use.
    pub(super) end: usize,
    pub(super) mapping: Arc<Mapping>,
}

/// Fails if any block that has been read from this file is damaged.
pub(crate) fn check_intact(file: Option<&Mapping>) -> Result<()> {
    if file.is_some_and(Mapping::is_damaged) { Err(altered()) } else { Ok(()) }
}

/// A read that meets an update's write of the root can see a part of each, so it is tried again.
fn settled_head(mut file: &File) -> Result<Head> {
    for wait in [0, 1, 20] {
        match Head::read(&mut file) {
            Err(Error::Damaged(_)) => std::thread::sleep(std::time::Duration::from_millis(wait)),
            other => return other,
        }
        file.rewind()?;
    }
    Head::read(&mut file)
}

/// The parts of `data` that are not in use. Fails unless the arrays lie inside it, and apart.
fn gaps(extents: &[Extent], data: Range<usize>) -> Result<Vec<Range<usize>>> {
    let mut extents = extents.to_vec();
    extents.sort_unstable_by_key(|extent| (extent.offset, extent.capacity));
    let (mut gaps, mut used, mut reserved) = (Vec::new(), data.start, data.start);
    for extent in extents {
        let is_inside = reserved <= extent.offset && extent.end() <= data.end;
        ensure_valid(is_inside && extent.length <= extent.capacity, "arrays")?;
        gaps.extend([used..extent.offset, extent.values().end..extent.table().start]);
        (used, reserved) = (extent.table().end, extent.end());
    }
    gaps.push(used..data.end);
    Ok(gaps)
}

impl Opened {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let head = Head::read(&mut &*bytes)?;
        let Some(root) = head.root else {
            let body = layout::checked(bytes)?.get(head.bytes.len()..).ok_or_else(cut_short)?;
            let (body, size) = (body.to_vec(), bytes.len());
            return Ok(Self { content: Content::Model, body, size, source: None });
        };
        Self::new(head.bytes, root, FileBytes::copy(bytes), bytes.len())
    }

    pub fn from_path(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let is_large = file.metadata()?.len() >= MIN_MAPPED_BYTES as u64;
        let Head { mut bytes, root } =
            if is_large { settled_head(&file) } else { Head::read(&mut file) }?;
        let Some(root) = root.filter(|root| is_large && root.catalog.end >= MIN_MAPPED_BYTES)
        else {
            file.read_to_end(&mut bytes)?;
            return Self::from_bytes(&bytes);
        };
        // The file may have grown since its head was read, but it is never cut shorter than this.
        let size = root.catalog.end;
        match FileBytes::map(&file, size) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(cut_short()),
            mapped => Self::new(bytes, root, mapped?, size),
        }
    }

    fn new(head: Vec<u8>, root: Root, bytes: FileBytes, size: usize) -> Result<Self> {
        let Range { start, end } = root.catalog;
        let catalog = bytes.get(start..end).ok_or_else(cut_short)?;
        if crc32fast::hash(catalog) != root.checksum {
            return Err(altered());
        }
        let (entries, body) = catalog
            .split_at_checked(root.arrays.saturating_mul(ENTRY_BYTES))
            .ok_or_else(altered)?;
        let extents = Vec::from_iter(entries.as_chunks().0.iter().map(layout::parse_entry));
        let (body, gaps) = (body.to_vec(), gaps(&extents, head.len()..start)?);
        // Only in a large file can an update have left anything in the gaps, or after the end.
        let is_blank = |gap| bytes.get(gap).is_some_and(|gap| gap.iter().all(|&byte| byte == 0));
        if end < MIN_MAPPED_BYTES && !(size == end && gaps.into_iter().all(is_blank)) {
            return Err(altered());
        }
        let mapping = Arc::new(Mapping::new(bytes, &extents).ok_or_else(altered)?);
        if !mapping.is_mapped() {
            mapping.check_all();
        }
        check_intact(Some(&mapping))?;
        let source = Some(Arc::new(Source { head, end, mapping }));
        Ok(Self { content: root.content, body, size: end, source })
    }

    pub fn mapping(&self) -> Option<Arc<Mapping>> {
        self.source.as_ref().map(|source| source.mapping.clone())
    }

    /// None unless the file is mapped.
    pub fn source(&self) -> Option<Arc<Source>> {
        self.source.clone().filter(|source| source.mapping.is_mapped())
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
