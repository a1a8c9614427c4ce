//! A file's arrays, mapped into memory and checked a block at a time when they are first used.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Buffer;

/// The bytes of a file, aligned for any number.
pub struct FileBytes(Source);

enum Source {
    /// A mapped file. The map is raw, because parts that are not in use may change while it is
    /// mapped.
    Mapped {
        // Fields drop in order, and this one must go first.
        #[cfg(unix)]
        listing: crate::bus_error::Listing,
        map: memmap2::MmapRaw,
    },
    Copied {
        words: Vec<u64>,
        len: usize,
    },
}

/// The bytes of a huge page on x86-64, and on ARM64 with small pages of 4 KB.
pub const HUGE_PAGE: usize = 2 << 20;

/// Asks for large pages. A search reads rows from all over, and with small ones each costs a walk
/// of the page tables.
pub(crate) fn prefer_huge_pages(start: *const u8, bytes: usize) {
    let before = start.addr().wrapping_neg() % HUGE_PAGE;
    let whole = bytes.saturating_sub(before) / HUGE_PAGE * HUGE_PAGE;
    #[cfg(target_os = "linux")]
    if whole > 0 {
        // SAFETY: this advice changes no byte, and a refusal only leaves the pages small.
        unsafe {
            libc::madvise(start.wrapping_add(before).cast_mut().cast(), whole, libc::MADV_HUGEPAGE)
        };
    }
    let _ = whole;
}

impl FileBytes {
    /// Maps the first `len` bytes of the file. If it is later cut shorter, they read as zeros.
    pub fn map(file: &File, len: usize) -> io::Result<Self> {
        if file.metadata()?.len() < len as u64 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let map = memmap2::MmapOptions::new().len(len).map_raw_read_only(file)?;
        prefer_huge_pages(map.as_ptr(), len);
        Ok(Self(Source::Mapped {
            // SAFETY: the listing is dropped before the map, by the order of the fields.
            #[cfg(unix)]
            listing: unsafe { crate::bus_error::Listing::new(&map) },
            map,
        }))
    }

    /// Copies bytes that are already in memory.
    pub fn copy(bytes: &[u8]) -> Self {
        let mut words = vec![0; bytes.len().div_ceil(8)];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Self(Source::Copied { words, len: bytes.len() })
    }

    /// Returns these bytes, or `None` unless the range is inside the file.
    pub fn get(&self, range: Range<usize>) -> Option<&[u8]> {
        match &self.0 {
            Source::Mapped { map, .. } => {
                (range.start <= range.end && range.end <= map.len()).then(|| {
                    // SAFETY: the range is mapped for as long as `self` lives. nabe replaces a file by
                    // renaming, or writes where no reader looks. Another program's write cannot be
                    // ruled out, but these bytes are only ever read as plain numbers.
                    unsafe {
                        std::slice::from_raw_parts(map.as_ptr().add(range.start), range.len())
                    }
                })
            }
            Source::Copied { words, len } => bytemuck::cast_slice(words)[..*len].get(range),
        }
    }
}

/// The place of an array in a file. Its capacity is followed by a table that has, for each whole
/// block, the CRC-32 of the array up to that block's end. So growing it changes no earlier byte.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// The offset of the array's first byte.
    pub offset: usize,
    /// The array's length in bytes.
    pub length: usize,
    /// The length that it can grow to.
    pub capacity: usize,
    /// The CRC-32 of the whole array.
    pub checksum: u32,
}

impl Extent {
    /// The bytes that share a checksum.
    pub const BLOCK: usize = 1 << 16;

    /// The byte range of the array's values.
    pub fn values(&self) -> Range<usize> {
        self.offset..self.offset + self.length
    }

    /// The byte range of the checksums of the array's whole blocks.
    pub fn table(&self) -> Range<usize> {
        let start = self.offset + self.capacity;
        start..start + 4 * (self.length / Self::BLOCK)
    }

    /// The offset past all that is reserved for the array, or `usize::MAX` if that is out of range.
    pub fn end(&self) -> usize {
        self.offset.saturating_add(self.capacity).saturating_add(4 * (self.capacity / Self::BLOCK))
    }
}

/// The arrays of a file.
///
/// Reading through a [`Buffer`] never fails. A bad block marks the whole mapping as damaged, so
/// whoever read from it must ask [`is_damaged`](Self::is_damaged) before giving an answer.
pub struct Mapping {
    file: FileBytes,
    /// Each array's extent, and whether each of its blocks has been checked.
    arrays: Vec<(Extent, Vec<AtomicBool>)>,
    /// The address of the file's first byte.
    address: usize,
    damaged: AtomicBool,
}

impl Mapping {
    /// Wraps a file's arrays, or returns `None` unless every extent is inside the file.
    pub fn new(file: FileBytes, extents: &[Extent]) -> Option<Self> {
        let array = |extent: &Extent| {
            file.get(extent.end()..extent.end()).filter(|_| extent.length <= extent.capacity)?;
            let blocks = 0..extent.length.div_ceil(Extent::BLOCK);
            Some((*extent, blocks.map(|_| AtomicBool::new(false)).collect()))
        };
        let arrays = extents.iter().map(array).collect::<Option<_>>()?;
        let address = file.get(0..0)?.as_ptr().addr();
        Some(Self { file, arrays, address, damaged: AtomicBool::new(false) })
    }

    /// Returns one array's values, or `None` unless it exists and has their size and alignment.
    pub fn buffer<T: bytemuck::Pod + Send + Sync>(
        self: &Arc<Self>,
        array: usize,
    ) -> Option<Buffer<T>> {
        let bytes = self.file.get(self.arrays.get(array)?.0.values())?;
        let values = bytemuck::try_cast_slice(bytes).ok()?;
        // SAFETY: the values lie in this mapping, which neither moves nor frees them.
        Some(unsafe { Buffer::mapped(values, self.clone(), array) })
    }

    /// Each array's bytes, unread, and where they lie.
    pub fn arrays(self: &Arc<Self>) -> impl Iterator<Item = (Buffer<u8>, Extent)> {
        (0..self.arrays.len()).filter_map(|array| Some((self.buffer(array)?, self.arrays[array].0)))
    }

    /// Returns a range of the file as it is now, unchecked. The slice is empty unless the range is
    /// inside the file.
    pub fn bytes(&self, range: Range<usize>) -> &[u8] {
        self.file.get(range).unwrap_or_default()
    }

    /// Whether the mapping is a view of the file, and not a copy.
    pub fn is_mapped(&self) -> bool {
        matches!(self.file.0, Source::Mapped { .. })
    }

    /// Whether anything that was read so far is wrong.
    pub fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::Acquire)
    }

    /// Whether a read met a page that the file no longer has, or that the disk could not give.
    pub fn has_faulted(&self) -> bool {
        match &self.file.0 {
            #[cfg(unix)]
            Source::Mapped { listing, .. } => listing.has_faulted(),
            _ => false,
        }
    }

    /// Marks the file as damaged, for a reader that finds that values with a good checksum do not
    /// fit together.
    pub fn mark_damaged(&self) {
        self.damaged.store(true, Ordering::Release);
    }

    /// Checks every block.
    pub fn check_all(&self) {
        for (array, (extent, _)) in self.arrays.iter().enumerate() {
            self.check(array, self.bytes(extent.values()));
        }
    }

    /// Whether every block that has been checked still has its checksum.
    pub fn recheck(&self) -> bool {
        self.arrays.iter().all(|(extent, checked)| {
            let mut blocks = (0..checked.len()).filter(|&at| checked[at].load(Ordering::Acquire));
            // Another array's table would agree with that array's blocks, but not with the catalog.
            let is_own_table = || self.matches(extent, checked.len() - 1);
            checked.is_empty() || is_own_table() && blocks.all(|block| self.matches(extent, block))
        })
    }

    /// Checks the blocks that hold these bytes of an array.
    #[inline(always)]
    pub(crate) fn check(&self, array: usize, bytes: &[u8]) {
        let (extent, checked) = &self.arrays[array];
        let start = bytes.as_ptr().addr() - self.address - extent.offset;
        let is_checked = |at: usize| {
            checked.get(at / Extent::BLOCK).is_some_and(|it| it.load(Ordering::Acquire))
        };
        // Most reads are short, and so lie in the blocks of their ends.
        if !(bytes.len() <= Extent::BLOCK && is_checked(start) && is_checked(start + bytes.len())) {
            self.check_blocks(array, start..start + bytes.len());
        }
    }

    #[inline(never)]
    fn check_blocks(&self, array: usize, bytes: Range<usize>) {
        let (extent, checked) = &self.arrays[array];
        for block in bytes.start / Extent::BLOCK..bytes.end.div_ceil(Extent::BLOCK) {
            if !checked[block].load(Ordering::Acquire) {
                if !self.matches(extent, block) {
                    self.mark_damaged();
                }
                checked[block].store(true, Ordering::Release);
            }
        }
    }

    /// Whether a block has its checksum. That of the last is the whole array's.
    fn matches(&self, extent: &Extent, block: usize) -> bool {
        const BLOCK: usize = Extent::BLOCK;
        let (values, table) =
            (self.bytes(extent.values()), self.bytes(extent.table()).as_chunks().0);
        let through = |block: usize| table.get(block).map(|&sum| u32::from_le_bytes(sum));
        let end = values.len().min((block + 1) * BLOCK);
        let before = block.checked_sub(1).and_then(through).unwrap_or(0);
        let mut sum = crc32fast::Hasher::new_with_initial(before);
        sum.update(&values[block * BLOCK..end]);
        let sum = sum.finalize();
        through(block).is_none_or(|stored| stored == sum)
            && (end < values.len() || sum == extent.checksum)
    }
}
