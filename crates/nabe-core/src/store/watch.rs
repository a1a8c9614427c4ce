//! Noticing that another program has written over a mapped file.
//!
//! nabe replaces a file by renaming, and an update writes only where no reader looks, so neither
//! disturbs a mapping. `cp` writes into the file itself. So the file is looked at before and after
//! every answer, which costs one `fstat` for as long as nothing has touched it.

use std::fs::File;
use std::hash::BuildHasher;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use foldhash::quality::FixedState;
use nabe_kernels::Mapping;

use super::layout::{Head, ROOT_BYTES, Root};
use super::reading::{check_intact, settled};
use crate::{Error, Result};

/// The look after one answer also serves before the next, if that starts within this time. It is
/// about what an answer takes, during which the file goes unwatched anyway.
const JUST_NOW: Duration = Duration::from_micros(25);

/// A mapped file, as it was when it was opened.
pub struct Source {
    /// The file's head. Its checksums cover the catalog and, through that, every array.
    pub(super) head: Vec<u8>,
    /// The catalog's byte range. Later bytes are unused.
    pub(super) catalog: Range<usize>,
    catalog_checksum: u32,
    pub(super) mapping: Arc<Mapping>,
    file: File,
    /// The [`stamp`] at which the file was last found to hold what was opened.
    known: AtomicU64,
    is_overwritten: AtomicBool,
    opened: Instant,
    /// The microseconds from `opened` to the last check that passed.
    checked: AtomicU64,
}

/// A hash of the file's length, time and root, and the length itself. The root shows a change that
/// comes within one tick of the file system's clock.
pub(super) fn stamp(file: &File, root: &[u8]) -> Result<(u64, u64)> {
    let now = file.metadata()?;
    // Another program has cut the file, and its root must not be read.
    let root = if now.len() == 0 { &[] } else { root };
    Ok((FixedState::default().hash_one((now.len(), now.modified().ok(), root)), now.len()))
}

impl Source {
    /// Records a file that was just opened. `stamp` must have been taken before anything was read
    /// through the mapping.
    pub(super) fn new(
        (head, root): (Vec<u8>, Root),
        mapping: Arc<Mapping>,
        file: File,
        stamp: u64,
    ) -> Self {
        let Root { catalog, checksum: catalog_checksum, .. } = root;
        let (known, is_overwritten) = (stamp.into(), false.into());
        let (opened, checked) = (Instant::now(), 0.into());
        Self {
            head,
            catalog,
            catalog_checksum,
            mapping,
            file,
            known,
            is_overwritten,
            opened,
            checked,
        }
    }

    /// Fails, from then on, once the file no longer holds what was opened.
    pub fn check(&self) -> Result<()> {
        let root = self.mapping.bytes(self.head.len() - ROOT_BYTES..self.head.len());
        let (now, length) = stamp(&self.file, root)?;
        if now != self.known.load(SeqCst) && !self.is_overwritten.load(SeqCst) {
            match self.still_holds(length) {
                true => self.known.store(now, SeqCst),
                false => self.is_overwritten.store(true, SeqCst),
            }
        }
        let is_lost = self.is_overwritten.load(SeqCst) || self.mapping.has_faulted();
        if is_lost {
            return Err(Error::Overwritten);
        }
        self.checked.store(self.opened.elapsed().as_micros() as u64, Relaxed);
        Ok(())
    }

    fn was_just_checked(&self) -> bool {
        self.opened.elapsed() < Duration::from_micros(self.checked.load(Relaxed)) + JUST_NOW
    }

    /// Checks every block.
    pub fn read_all(&self) {
        self.mapping.check_all();
    }

    /// Fails if any block that has been read is damaged.
    pub fn check_blocks(&self) -> Result<()> {
        check_intact(Some(&self.mapping))
    }

    /// Whether a file that was written to, and is now this long, still holds what was opened.
    fn still_holds(&self, length: u64) -> bool {
        let (end, root) = (self.catalog.end, self.head.len() - ROOT_BYTES);
        if length < end as u64
            || crc32fast::hash(self.mapping.bytes(self.catalog.clone())) != self.catalog_checksum
        {
            return false;
        }
        let head = settled(|| Head::read(&mut self.mapping.bytes(0..self.head.len())));
        let Ok(Head { bytes, root: Some(Root { catalog, .. }) }) = head else { return false };
        if bytes == self.head {
            // An update first makes the file longer. Any other write may have gone anywhere.
            return length > end as u64 || self.mapping.recheck();
        }
        // An update writes its catalog after the old one, before it switches the root.
        let is_written = self.file.metadata().is_ok_and(|now| catalog.end as u64 <= now.len());
        bytes.starts_with(&self.head[..root]) && catalog.start >= end && is_written
    }
}

/// Runs `work`, which may read from `source`. If the file is overwritten meanwhile, whatever comes
/// of the bytes that it then reads gives way to that error, even a panic.
pub fn watching<T>(source: Option<&Source>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(source) = source else { return work() };
    if !source.was_just_checked() {
        source.check()?;
    }
    let outcome = catch_unwind(AssertUnwindSafe(work));
    source.check()?;
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}
