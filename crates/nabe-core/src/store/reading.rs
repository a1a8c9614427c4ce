//! Opening a file: checking its head and its catalog, and mapping its arrays.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use nabe_kernels::{Extent, FileBytes, Mapping};
use serde::de::DeserializeOwned;

use super::Stored;
use super::layout::{
    self, Content, ENTRY_BYTES, Head, MIN_MAPPED_BYTES, ROOT_BYTES, Root, altered, cut_short,
};
use super::watch::{self, Source};
use crate::error::ensure_valid;
use crate::writer::Audience;
use crate::{Error, Result, memory};

/// A file whose head and catalog are sound.
pub struct Opened {
    pub content: Content,
    body: Vec<u8>,
    size: usize,
    /// The file's arrays. It is `None` in format 1, whose arrays are all in the body.
    mapping: Option<Arc<Mapping>>,
    /// The file as it was opened, if it is mapped.
    pub source: Option<Arc<Source>>,
    pub audience: Audience,
}

/// Fails if any block that has been read from this file is damaged.
pub fn check_intact(file: Option<&Mapping>) -> Result<()> {
    if file.is_some_and(Mapping::is_damaged) { Err(altered()) } else { Ok(()) }
}

/// Reads the head. A read that meets an update's write of the root can see a part of each, so it is
/// tried again.
pub(super) fn settled(read: impl Fn() -> Result<Head>) -> Result<Head> {
    for wait in [0, 1, 20] {
        match read() {
            Err(Error::Damaged(_)) => std::thread::sleep(std::time::Duration::from_millis(wait)),
            other => return other,
        }
    }
    read()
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
        // Format 1 is copied once as bytes and once more as it is decoded.
        memory::require(bytes.len() as f64 * if head.root.is_some() { 1.0 } else { 2.0 }, || {
            ("reading the file into memory".into(), "open it from a path, which maps it".into())
        })?;
        let Some(root) = head.root else {
            let body = layout::checked(bytes)?.get(head.bytes.len()..).ok_or_else(cut_short)?;
            let (body, size, (mapping, source, audience)) =
                (body.to_vec(), bytes.len(), Default::default());
            return Ok(Self { content: Content::Model, body, size, mapping, source, audience });
        };
        Self::new(&head.bytes, &root, FileBytes::copy(bytes), bytes.len())
    }

    pub fn from_path(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        let (is_large, audience) =
            (metadata.len() >= MIN_MAPPED_BYTES as u64, Audience::of(&metadata));
        let from_the_start = || Head::read(&mut (&file).rewind().map(|()| &file)?);
        let Head { mut bytes, root } =
            if is_large { settled(from_the_start) } else { Head::read(&mut file) }?;
        let Some(root) = root.filter(|root| is_large && root.catalog.end >= MIN_MAPPED_BYTES)
        else {
            file.read_to_end(&mut bytes)?;
            return Ok(Self { audience, ..Self::from_bytes(&bytes)? });
        };
        let (stamp, _) = watch::stamp(&file, &bytes[bytes.len() - ROOT_BYTES..])?;
        // The file may have grown since its head was read, but it is never cut shorter than this.
        let size = root.catalog.end;
        let opened = match FileBytes::map(&file, size) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(cut_short()),
            mapped => Self::new(&bytes, &root, mapped?, size),
        }?;
        let watched = |mapping| Source::new((bytes, root), mapping, file, stamp).into();
        Ok(Self { source: opened.mapping().map(watched), audience, ..opened })
    }

    fn new(head: &[u8], root: &Root, bytes: FileBytes, size: usize) -> Result<Self> {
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
        let (mapping, (source, audience)) = (Some(mapping), Default::default());
        Ok(Self { content: root.content, body, size: end, mapping, source, audience })
    }

    pub fn mapping(&self) -> Option<Arc<Mapping>> {
        self.mapping.clone()
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn body<S: Stored<T> + DeserializeOwned, T>(&self) -> Result<T> {
        let mut body = rmp_serde::Deserializer::from_read_ref(&self.body);
        body.set_max_depth(32);
        let body = S::deserialize(&mut body).map_err(|error| Error::Damaged(error.to_string()))?;
        watch::watching(self.source.as_deref(), || body.load(self)).map_err(|error| match error {
            Error::Damaged(_) | Error::Overwritten => error,
            _ => Error::Damaged(error.to_string()),
        })
    }
}
