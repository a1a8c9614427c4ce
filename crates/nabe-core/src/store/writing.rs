//! Writing a whole file: placing its arrays, and summing their blocks.

use std::collections::HashMap;
use std::io::{self, BufWriter, Read, Write};

use nabe_kernels::{Buffer, Extent, HUGE_PAGE};
use serde::Serialize;

use super::layout::{self, ALIGNMENT, Content, ENTRY_BYTES, Root};
use super::{Saved, Stored};
use crate::{Result, memory};

/// An array that can grow gets one spare byte for every this many.
const ROOM_RATIO: usize = 16;

pub(super) struct Array {
    /// The array's bytes, as the two runs of [`Buffer::pieces`].
    pub pieces: [Buffer<u8>; 2],
    grows: bool,
}

/// The arrays of a file that is being written.
#[derive(Default)]
pub struct Sections {
    arrays: Vec<Array>,
    /// The arrays' numbers, keyed by their memory so that a shared array is written once.
    numbers: HashMap<[(usize, usize); 2], usize>,
    /// Whether the arrays that are being added get longer when rows are.
    pub grows: bool,
}

impl Sections {
    /// Gives the array's number.
    pub fn add(&mut self, bytes: Buffer<u8>) -> usize {
        let pieces = bytes.pieces();
        let memory = |piece: &Buffer<u8>| match piece.len() {
            0 => (0, 0),
            length => (piece.address(), length),
        };
        *self.numbers.entry(pieces.each_ref().map(memory)).or_insert_with(|| {
            self.arrays.push(Array { pieces, grows: self.grows });
            self.arrays.len() - 1
        })
    }
}

/// Bytes that are to be written at the end of an array.
pub(super) struct Addition<'a> {
    /// The array's extent before the addition, which is empty if the array is new.
    pub before: Extent,
    pub pieces: &'a [Buffer<u8>],
}

impl Array {
    pub fn len(&self) -> usize {
        self.pieces.iter().map(Buffer::len).sum()
    }

    /// Reserves the array's place at `end`, and moves `end` past it.
    pub fn place(&self, end: &mut usize) -> Addition<'_> {
        let length = self.len();
        // A short array is cheap to write again.
        let room = if self.grows && length >= Extent::BLOCK { length / ROOM_RATIO } else { 0 };
        let before = Extent { offset: *end, length: 0, capacity: length + room, checksum: 0 };
        *end = before.end().next_multiple_of(ALIGNMENT);
        Addition { before, pieces: &self.pieces }
    }
}

impl Addition<'_> {
    /// The array's extent after the addition, and the entries that its table of checksums gains.
    pub fn summed(&self) -> (Extent, Vec<u8>) {
        let (mut length, mut table) = (self.before.length, Vec::new());
        let mut sum = crc32fast::Hasher::new_with_initial(self.before.checksum);
        for piece in self.pieces {
            let mut bytes = &piece[..];
            while let Some(rest) = bytes.split_off(..Extent::BLOCK - length % Extent::BLOCK) {
                sum.update(rest);
                length += rest.len();
                table.extend(sum.clone().finalize().to_le_bytes());
            }
            sum.update(bytes);
            length += bytes.len();
        }
        (Extent { length, checksum: sum.finalize(), ..self.before }, table)
    }

    /// Writes a new array with all its padding, given what [`summed`](Self::summed) found.
    pub fn write(
        &self,
        (extent, table): &(Extent, Vec<u8>),
        file: &mut dyn Write,
    ) -> io::Result<()> {
        let zeros = |count: usize, file: &mut dyn Write| {
            io::copy(&mut io::repeat(0).take(count as u64), file).map(drop)
        };
        self.pieces.iter().try_for_each(|piece| file.write_all(piece))?;
        zeros(extent.capacity - extent.length, file)?;
        file.write_all(table)?;
        zeros(extent.end().next_multiple_of(ALIGNMENT) - extent.table().end, file)
    }
}

/// Writes a file one huge page at a time. Only then does Linux cache it in huge pages, which a search
/// of the mapped file needs as much as one in memory.
struct PageWriter<'a> {
    file: BufWriter<&'a mut dyn Write>,
    written: usize,
}

impl Write for PageWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let left = HUGE_PAGE - self.written % HUGE_PAGE;
        self.file.write(&bytes[..bytes.len().min(left)]).inspect(|count| self.written += count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Everything that a file is to hold. It shares the arrays, and has not read them.
pub struct Contents {
    content: Content,
    pub(super) header: String,
    pub(super) arrays: Vec<Array>,
    body: Vec<u8>,
}

impl Contents {
    pub fn new<S: Stored<T> + Serialize, T>(
        content: Content,
        header: String,
        live: &T,
    ) -> Result<Self> {
        layout::require_little_endian()?;
        let mut sections = Sections::default();
        let body =
            rmp_serde::to_vec_named(&S::store(live, &mut sections)).map_err(io::Error::other)?;
        Ok(Self { content, header, arrays: sections.arrays, body })
    }

    pub(super) fn catalog_length(&self) -> usize {
        ENTRY_BYTES * self.arrays.len() + self.body.len()
    }

    /// The bytes of the head and of the catalog, for a catalog that begins at `start`.
    pub(super) fn frame(&self, summed: &[(Extent, Vec<u8>)], start: usize) -> [Vec<u8>; 2] {
        let mut catalog = Vec::from_iter(summed.iter().flat_map(|array| layout::entry(&array.0)));
        catalog.extend(&self.body);
        let root = Root {
            content: self.content,
            arrays: summed.len(),
            catalog: start..start + catalog.len(),
            checksum: crc32fast::hash(&catalog),
        };
        [root.head(&self.header), catalog]
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut end = layout::head_length(self.header.len());
        self.arrays.iter().for_each(|array| _ = array.place(&mut end));
        let length = end + self.catalog_length();
        memory::require(length as f64, || {
            ("a copy of its file".into(), "save it to a path, which makes no copy".into())
        })?;
        let mut bytes = Vec::with_capacity(length);
        self.write(&mut bytes).map(|_| bytes)
    }

    /// Gives what [`append`](Self::append) would need to add to the file.
    pub fn write(&self, file: &mut dyn Write) -> Result<Option<Saved>> {
        let mut end = layout::head_length(self.header.len());
        let additions = Vec::from_iter(self.arrays.iter().map(|array| array.place(&mut end)));
        let summed = Vec::from_iter(additions.iter().map(Addition::summed));
        let [head, catalog] = self.frame(&summed, end);
        let mut file = PageWriter { file: BufWriter::with_capacity(HUGE_PAGE, file), written: 0 };
        file.write_all(&head)?;
        for (addition, summed) in additions.iter().zip(&summed) {
            addition.write(summed, &mut file)?;
        }
        file.write_all(&catalog)?;
        file.flush()?;
        Ok(self.saved(head, end + catalog.len(), &summed))
    }
}
