//! Updating a file in place. All that is new goes where no reader looks, and once that is on the
//! disk, one small write of the root switches to it.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use nabe_kernels::{Buffer, Extent};

use super::layout::{self, ALIGNMENT, MIN_MAPPED_BYTES, ROOT_BYTES};
use super::watch::Source;
use super::writing::{Addition, Contents};
use crate::Result;
use crate::writer::{commit, sync};

/// A file is written anew once more than one byte in this many would be dead.
const DEAD_RATIO: usize = 4;

fn write_at(mut file: &File, offset: usize, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset as u64))?;
    file.write_all(bytes)
}

/// A large file as it was when it was opened or written, with the memory that each array has.
pub struct Saved {
    head: Vec<u8>,
    /// Byte offset of the catalog's end.
    end: usize,
    /// The arrays, keyed by address and length. Holding a buffer keeps another from getting its
    /// address.
    arrays: HashMap<(usize, usize), (Buffer<u8>, Extent)>,
}

impl Saved {
    fn new(head: Vec<u8>, end: usize, arrays: impl Iterator<Item = (Buffer<u8>, Extent)>) -> Self {
        let whole =
            arrays.filter(|(bytes, extent)| extent.length > 0 && bytes.len() == extent.length);
        Self { head, end, arrays: whole.map(|it| ((it.0.address(), it.0.len()), it)).collect() }
    }

    /// Whether `file` is still the file that this describes.
    pub fn is_current(&self, mut file: &File) -> io::Result<bool> {
        let mut head = Vec::new();
        file.rewind()?;
        file.take(self.head.len() as u64).read_to_end(&mut head)?;
        Ok(head == self.head && file.metadata()?.len() >= self.end as u64)
    }
}

impl Source {
    pub fn saved(&self) -> Saved {
        Saved::new(self.head.clone(), self.catalog.end, self.mapping.arrays())
    }
}

impl Contents {
    /// The file that has this head and these extents. A small one is never changed in place.
    pub(super) fn saved(
        &self,
        head: Vec<u8>,
        end: usize,
        summed: &[(Extent, Vec<u8>)],
    ) -> Option<Saved> {
        let arrays =
            self.arrays.iter().zip(summed).map(|(it, summed)| (it.pieces[0].clone(), summed.0));
        (end >= MIN_MAPPED_BYTES).then(|| Saved::new(head, end, arrays))
    }

    /// Keeps the arrays that the file has already. Gives nothing, with nothing written, where it
    /// must be written anew. Nothing else may write to it meanwhile. `check` fails if the arrays
    /// that have been read are damaged.
    pub fn append(
        &self,
        source: &Saved,
        check: impl Fn() -> Result<()>,
        mut file: &File,
    ) -> Result<Option<Saved>> {
        let start = source.end.next_multiple_of(ALIGNMENT);
        let (mut end, mut kept, mut additions) = (start, HashSet::new(), Vec::new());
        for array in &self.arrays {
            let found = source.arrays.get(&(array.pieces[0].address(), array.pieces[0].len()));
            let fits = |old: &Extent| array.len() <= old.capacity && kept.insert(old.offset);
            additions.push(match found.map(|old| old.1).filter(fits) {
                Some(before) => Addition { before, pieces: &array.pieces[1..] },
                None => array.place(&mut end),
            });
        }
        let reserved = |it: &Addition| it.before.end() - it.before.offset;
        let dead = end - source.head.len() - additions.iter().map(reserved).sum::<usize>();
        let root = source.head.len() - ROOT_BYTES;
        if DEAD_RATIO * dead > end + self.catalog_length()
            || layout::head_length(self.header.len()) != source.head.len()
            || !source.is_current(file)?
        {
            return Ok(None);
        }
        let summed = Vec::from_iter(additions.iter().map(Addition::summed));
        let [head, catalog] = self.frame(&summed, end);
        if head[..root] != source.head[..root] {
            return Ok(None);
        }
        // Damaged bytes must not be copied under a new checksum.
        check()?;

        let (new, grown): (Vec<_>, Vec<_>) =
            additions.iter().zip(&summed).partition(|array| array.0.before.length == 0);
        let mut prepare = || {
            // The end comes first, since that is where a full disk fails.
            file.seek(SeekFrom::Start(source.end as u64))?;
            let mut tail = BufWriter::new(file);
            tail.write_all(&[0; ALIGNMENT][..start - source.end])?;
            new.iter().try_for_each(|(array, summed)| array.write(summed, &mut tail))?;
            tail.write_all(&catalog)?;
            tail.flush()?;
            for (Addition { before, pieces }, (_, table)) in &grown {
                write_at(file, before.values().end, &pieces[0])?;
                write_at(file, before.table().end, table)?;
            }
            sync(file)
        };
        let prepared = prepare();
        // Drops what an unfinished update wrote. Windows may refuse, and then it is only unused.
        let used = if prepared.is_ok() { end + catalog.len() } else { source.end };
        if file.metadata().is_ok_and(|now| now.len() > used as u64) {
            let _ = file.set_len(used as u64);
        }
        prepared?;
        let switch = |head: &[u8]| write_at(file, root, &head[root..]).and_then(|()| sync(file));
        // A failure must leave the earlier model, or trying again would add the rows twice.
        commit(|| switch(&head).inspect_err(|_| _ = switch(&source.head)))?;
        Ok(self.saved(head, end + catalog.len(), &summed))
    }
}
