//! Bounds, set well above real use, that turn a runaway file into a quick refusal.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Cause;

/// A bound on a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{most} {what}")]
pub struct Limit {
    most: usize,
    what: &'static str,
    pub(crate) fix: &'static str,
}

/// The limit on the length of a line, a quoted row or a document.
pub const LINE: Limit = Limit {
    most: 64 << 20,
    what: "bytes in a line or document",
    fix: "check that the file is a table, and that its quotation marks close",
};
/// The limit on the columns of a table. An array or a list of numbers counts as one.
pub const COLUMNS: Limit = Limit {
    most: 1_000_000,
    what: "columns",
    fix: "check the delimiter, or store wide data as an array or as LIBSVM",
};
/// The limit on the largest index of a sparse row, and the width of an array.
pub const INDEX: Limit = Limit {
    most: 1 << 26,
    what: "for an index within a row",
    fix: "number the features from 1 without large gaps",
};
/// The limit on the cells that half a megabyte of text may stand for, when it leaves most of them
/// out.
pub const CELLS: Limit = Limit {
    most: 1 << 22,
    what: "cells in one block of a file",
    fix: "store data that is nearly all empty as LIBSVM",
};
/// The limit on the cells that a byte of sparse ARFF may stand for, once they number 2²³ in all.
pub const SPARSE_CELLS: Limit = Limit {
    most: 100,
    what: "cells for each byte of sparse rows",
    fix: "declare the attributes as numeric, or store the data as LIBSVM",
};
/// The limit on how far compressed data may expand, once it is past 256 MiB.
pub const EXPANSION: Limit = Limit {
    most: 1000,
    what: "bytes unpacked for each byte read",
    fix: "if the file is sound, unpack it first",
};
/// The limit on the unpacked size of a workbook, which is held in memory.
pub const WORKBOOK: Limit =
    Limit { most: 1 << 30, what: "bytes in an unpacked workbook", fix: "save the sheet as CSV" };
/// The limit on the size of a JSON array, which is held in memory. It may be one line.
pub const JSON_ARRAY: Limit = Limit {
    most: LINE.most,
    what: "bytes in a JSON array",
    fix: "write one object a line: jq -c '.[]' FILE",
};
/// The limit on the rows of a workbook that is written, header included: the most that a sheet can
/// hold.
pub const SHEET_ROWS: Limit =
    Limit { most: 1 << 20, what: "rows in a sheet", fix: "write a .csv or .parquet file" };

impl Limit {
    pub(crate) fn check(self, count: usize) -> Result<(), Cause> {
        if count > self.most { Err(Cause::Limit(self)) } else { Ok(()) }
    }

    pub(crate) const fn most(self) -> usize {
        self.most
    }
}

/// A reader that counts the bytes that pass through it.
pub(crate) struct Counted<R>(pub R, pub Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

/// A reader that holds a decompressor to [`EXPANSION`].
pub(crate) struct Bounded<R> {
    pub unpacker: R,
    pub packed: Arc<AtomicU64>,
    pub unpacked: u64,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.unpacker.read(buffer)?;
        self.unpacked += count as u64;
        if expands_too_far(self.packed.load(Ordering::Relaxed), self.unpacked) {
            return Err(io::Error::other(EXPANSION));
        }
        Ok(count)
    }
}

pub(crate) fn expands_too_far(packed: u64, unpacked: u64) -> bool {
    unpacked > packed.saturating_mul(EXPANSION.most as u64).max(256 << 20)
}

/// Refuses a table of more than half the memory that this process may use, since a model needs
/// as much again. Where the system does not tell, there is no limit.
pub(crate) fn check_memory(bytes: usize) -> Result<(), Cause> {
    const ALWAYS_FITS: usize = 32 << 20;
    if bytes < ALWAYS_FITS {
        return Ok(());
    }
    match nabe::memory::limit() {
        Some(cap) if bytes as u64 > cap / 2 => Err(Cause::Memory { megabytes: cap / 2_000_000 }),
        _ => Ok(()),
    }
}

/// Fails unless there is memory for a table that holds this much and is still growing. Its columns
/// may double at any time, and a failed allocation would abort the process.
pub(crate) fn check_growth(bytes: usize) -> Result<(), Cause> {
    /// The text, spans and cells of the blocks that are parsed at once.
    const BATCH_BYTES: usize = 96 << 20;
    check_memory(bytes)?;
    let needed = if bytes < BATCH_BYTES / 8 { 0 } else { bytes + BATCH_BYTES };
    nabe::memory::require(needed as f64, Default::default)
        .map_err(|_| Cause::Memory { megabytes: bytes as u64 / 1_000_000 })
}
