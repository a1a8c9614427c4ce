//! Bytes from a file or a pipe, with any compression taken off.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use crate::error::At;
use crate::limits::{Bounded, Counted};
use crate::{Cause, Place, Result};

/// The number of bytes to peek at, which is enough to reach the mark of a tar archive.
const PEEK: u64 = 512;

pub struct Input {
    pub file: Place,
    /// The regular file that the input came from, which can be read again.
    pub path: Option<PathBuf>,
    compressed: bool,
    head: Cursor<Vec<u8>>,
    rest: Box<dyn Read + Send>,
}

impl Input {
    pub fn new(bytes: impl Read + Send + 'static, file: &Place) -> Self {
        let (file, head, rest) = (file.clone(), Cursor::default(), Box::new(bytes));
        Self { file, path: None, compressed: false, head, rest }
    }

    /// Opens a file, or standard input for `-`, and counts its bytes in `read`.
    pub fn open(path: &Path, read: &Arc<AtomicU64>) -> Result<Self> {
        let file = Place::of(path);
        if path == Path::new("-") {
            return Ok(Self::new(Counted(io::stdin(), read.clone()), &file));
        }
        let bytes = Counted(File::open(path).at(&file)?, read.clone());
        Ok(Self { path: path.is_file().then(|| path.to_owned()), ..Self::new(bytes, &file) })
    }

    /// The first bytes, which stay to be read.
    pub fn peek(&mut self) -> Result<&[u8]> {
        if self.head.get_ref().is_empty() {
            (&mut self.rest).take(PEEK).read_to_end(self.head.get_mut()).at(&self.file)?;
        }
        Ok(self.head.get_ref())
    }

    /// Takes off one layer of gzip, zstd or bzip2.
    pub fn unpacked(mut self) -> Result<Self> {
        let (file, path, packed) = (self.file.clone(), self.path.clone(), Arc::default());
        let counted = |input| Counted(input, Arc::clone(&packed));
        let unpacker: Box<dyn Read + Send> = match self.peek()? {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(counted(self))),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::new(counted(self)).at(&file)?),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] => {
                Box::new(bzip2::read::MultiBzDecoder::new(counted(self)))
            }
            [0xfd, b'7', b'z', b'X', b'Z', ..] => {
                return Err(Cause::unsupported("this is xz data", "unpack it first, with unxz"))
                    .at(&file);
            }
            _ => return Ok(self),
        };
        Ok(Self {
            path,
            compressed: true,
            ..Self::new(Bounded { unpacker, packed, unpacked: 0 }, &file)
        })
    }

    /// The bytes as a file that can seek: the original if it is that, or else a nameless copy.
    pub fn into_file(mut self) -> Result<File> {
        let stored = self.path.as_ref().filter(|_| !self.compressed).map(File::open);
        stored.unwrap_or_else(|| spool(&mut self)).at(&self.file)
    }
}

pub fn spool(bytes: &mut dyn Read) -> io::Result<File> {
    let mut copy = tempfile::tempfile()?;
    io::copy(bytes, &mut copy)?;
    copy.rewind()?;
    Ok(copy)
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.head.read(buffer)? {
            0 => self.rest.read(buffer),
            count => Ok(count),
        }
    }
}
