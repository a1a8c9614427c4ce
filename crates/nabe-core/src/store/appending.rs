//! Updating a file in place. All that is new goes where no reader looks, and once that is on the
//! disk, one small write of the root switches to it.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use nabe_kernels::Extent;

use super::layout::{self, ALIGNMENT, ROOT_BYTES};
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

impl Source {
    /// Whether `file` holds just what was opened.
    fn is_current(&self, mut file: &File) -> io::Result<bool> {
        let mut head = Vec::new();
        file.rewind()?;
        file.take(self.head.len() as u64).read_to_end(&mut head)?;
        Ok(head == self.head && file.metadata()?.len() >= self.catalog.end as u64)
    }
}

impl Contents {
    /// Keeps the arrays that lie in `source` already. False, with nothing written, where the file
    /// must be written anew. Nothing else may write to it meanwhile.
    pub fn append(&self, source: &Source, mut file: &File) -> Result<bool> {
        let start = source.catalog.end.next_multiple_of(ALIGNMENT);
        let (mut end, mut kept, mut additions) = (start, HashSet::new(), Vec::new());
        for array in &self.arrays {
            let found = array.pieces[0].extent_in(&source.mapping);
            let fits = |old: &Extent| array.len() <= old.capacity && kept.insert(old.offset);
            additions.push(match found.filter(|old| old.length > 0).filter(fits) {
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
            return Ok(false);
        }
        let summed = Vec::from_iter(additions.iter().map(Addition::summed));
        let [head, catalog] = self.frame(&summed, end);
        if head[..root] != source.head[..root] {
            return Ok(false);
        }
        // Damaged bytes must not be copied under a new checksum.
        source.check()?;
        source.check_blocks()?;

        let (new, grown): (Vec<_>, Vec<_>) =
            additions.iter().zip(&summed).partition(|array| array.0.before.length == 0);
        let mut prepare = || {
            // The end comes first, since that is where a full disk fails.
            file.seek(SeekFrom::Start(source.catalog.end as u64))?;
            let mut tail = BufWriter::new(file);
            tail.write_all(&[0; ALIGNMENT][..start - source.catalog.end])?;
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
        let used = if prepared.is_ok() { end + catalog.len() } else { source.catalog.end };
        if file.metadata().is_ok_and(|now| now.len() > used as u64) {
            let _ = file.set_len(used as u64);
        }
        prepared?;
        let switch = |head: &[u8]| write_at(file, root, &head[root..]).and_then(|()| sync(file));
        // A failure must leave the earlier model, or trying again would add the rows twice.
        commit(|| switch(&head).inspect_err(|_| _ = switch(&source.head)))?;
        Ok(true)
    }
}
