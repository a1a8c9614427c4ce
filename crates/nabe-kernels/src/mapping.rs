//! A file's bytes, mapped into memory and checked a block at a time when they are first used.

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Buffer;

/// All the bytes of a file, aligned for any number.
pub struct FileBytes(Source);

enum Source {
    Mapped(memmap2::Mmap),
    Copied { words: Vec<u64>, len: usize },
}

impl FileBytes {
    /// Maps the file, which nothing may change in place while the bytes are in use.
    pub fn map(file: &File) -> io::Result<Self> {
        // SAFETY: nabe replaces a file only by renaming, which leaves a mapping as it was. Another
        // program's write cannot be ruled out, but these bytes are only ever read as plain numbers.
        unsafe { memmap2::Mmap::map(file) }.map(|map| Self(Source::Mapped(map)))
    }

    /// Copies bytes that are already in memory.
    pub fn copy(bytes: &[u8]) -> Self {
        let mut words = vec![0; bytes.len().div_ceil(8)];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Self(Source::Copied { words, len: bytes.len() })
    }
}

impl Deref for FileBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Source::Mapped(map) => map,
            Source::Copied { words, len } => &bytemuck::cast_slice(words)[..*len],
        }
    }
}

/// The part of a file that holds arrays, followed by a CRC-32 for each of its blocks.
///
/// Reading through a [`Buffer`] never fails. A bad block marks the whole mapping as damaged, so
/// whoever read from it must ask [`is_damaged`](Self::is_damaged) before giving an answer.
pub struct Mapping {
    file: FileBytes,
    data: Range<usize>,
    checked: Vec<AtomicBool>,
    damaged: AtomicBool,
}

impl Mapping {
    /// The bytes that share a checksum.
    pub const BLOCK: usize = 1 << 16;

    /// Nothing unless the checksums of `data` fill the rest of the file.
    pub fn new(file: FileBytes, data: Range<usize>) -> Option<Self> {
        let blocks = data.end.checked_sub(data.start)?.div_ceil(Self::BLOCK);
        (file.len().checked_sub(data.end)? == 4 * blocks).then(|| {
            let checked = (0..blocks).map(|_| AtomicBool::new(false)).collect();
            Self { file, data, checked, damaged: AtomicBool::new(false) }
        })
    }

    /// `count` values from `offset` on. Nothing unless they are inside the data, and aligned.
    pub fn buffer<T: bytemuck::Pod + Send + Sync>(
        self: &std::sync::Arc<Self>,
        offset: usize,
        count: usize,
    ) -> Option<Buffer<T>> {
        let bytes = self.data().get(offset..)?.get(..count.checked_mul(size_of::<T>())?)?;
        let values = bytemuck::try_cast_slice(bytes).ok()?;
        // SAFETY: the values lie in this mapping, which neither moves nor frees them.
        Some(unsafe { Buffer::mapped(values, self.clone()) })
    }

    fn data(&self) -> &[u8] {
        &self.file[self.data.clone()]
    }

    /// Whether it is a view of the file, and not a copy.
    pub fn is_mapped(&self) -> bool {
        matches!(self.file.0, Source::Mapped(_))
    }

    /// Whether anything that was read so far is wrong.
    pub fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::Acquire)
    }

    /// For a reader that finds that values with a good checksum do not fit together.
    pub fn mark_damaged(&self) {
        self.damaged.store(true, Ordering::Release);
    }

    /// Checks every block.
    pub fn check_all(&self) {
        self.check(self.data());
    }

    /// Checks the blocks that hold these of its bytes.
    pub(crate) fn check(&self, bytes: &[u8]) {
        let data = self.data();
        let start = bytes.as_ptr().addr() - data.as_ptr().addr();
        let blocks = start / Self::BLOCK..(start + bytes.len()).div_ceil(Self::BLOCK);
        for block in blocks.filter(|&block| !self.checked[block].load(Ordering::Acquire)) {
            let content = &data[block * Self::BLOCK..data.len().min((block + 1) * Self::BLOCK)];
            if crc32fast::hash(content).to_le_bytes() != self.file[self.data.end + 4 * block..][..4]
            {
                self.mark_damaged();
            }
            self.checked[block].store(true, Ordering::Release);
        }
    }
}
