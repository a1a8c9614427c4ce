//! Where a file's bytes are, and what its name or its first bytes say that it holds.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use nabe_core::table::Medium;

// Formats that are not read are listed too, so that such a file is named and not taken for text.
const AUDIO: [&str; 16] = [
    "wav", "wave", "flac", "ogg", "oga", "mp3", "aif", "aiff", "aifc", "m4a", "m4b", "aac", "opus",
    "wma", "au", "amr",
];
const IMAGE: [&str; 12] =
    ["png", "jpg", "jpeg", "jfif", "webp", "gif", "bmp", "tif", "tiff", "heic", "heif", "avif"];

/// The medium, sound or pictures, that a file name's extension shows.
pub fn medium_of_name(name: &Path) -> Option<Medium> {
    let ending = name.extension()?;
    let is_among = |all: &[&str]| all.iter().any(|known| ending.eq_ignore_ascii_case(known));
    is_among(&AUDIO).then_some(Medium::Audio).or(is_among(&IMAGE).then_some(Medium::Image))
}

/// The medium, sound or pictures, that a file's first bytes show. Bytes that could start a text
/// show none.
pub fn medium_of_bytes(head: &[u8]) -> Option<Medium> {
    match (head, head.get(8..12).unwrap_or_default()) {
        ([b'R', b'I', b'F', b'F', ..], b"WEBP")
        | ([0x89, b'P', b'N', b'G', ..] | [0xff, 0xd8, 0xff, ..], _)
        | ([0, 0, _, _, b'f', b't', b'y', b'p', ..], b"heic" | b"mif1" | b"avif") => {
            Some(Medium::Image)
        }
        ([b'R', b'I', b'F', b'F', ..], b"WAVE")
        | ([b'F', b'O', b'R', b'M', ..], b"AIFF" | b"AIFC")
        | ([0, 0, _, _, b'f', b't', b'y', b'p', ..], _)
        | ([b'f', b'L', b'a', b'C', 0 | 0x80, ..] | [b'O', b'g', b'g', b'S', 0, ..], _)
        | (
            [b'I', b'D', b'3', 2..=4, ..] | [0xff, 0xe2 | 0xe3 | 0xf2 | 0xf3 | 0xfa | 0xfb, ..],
            _,
        ) => Some(Medium::Audio),
        _ => None,
    }
}

/// A file of sound or a picture, which may be read any number of times and from any thread.
#[derive(Clone, Debug)]
pub enum MediaFile {
    /// A file of its own.
    Path(PathBuf),
    /// A byte range of a larger file, into which an archive was unpacked.
    Part(Arc<Mutex<File>>, Range<u64>),
}

impl MediaFile {
    #[cfg_attr(not(any(feature = "audio", feature = "image")), expect(dead_code))]
    pub(crate) fn open(&self) -> io::Result<Bytes> {
        let (file, span) = match self {
            Self::Part(file, span) => (file.clone(), span.clone()),
            Self::Path(path) => {
                // Opening a pipe would wait for a writer.
                let size = Some(path.metadata()?).filter(|it| it.is_file()).map(|it| it.len());
                let size = size.ok_or_else(|| io::Error::other("it is not a regular file"))?;
                (Mutex::new(File::open(path)?).into(), 0..size)
            }
        };
        Ok(Bytes { file, at: span.start, span })
    }
}

pub(crate) struct Bytes {
    file: Arc<Mutex<File>>,
    span: Range<u64>,
    at: u64,
}

impl Bytes {
    pub fn size(&self) -> u64 {
        self.span.end - self.span.start
    }
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.at.min(self.span.end)))?;
        let count = (&mut *file).take(self.span.end.saturating_sub(self.at)).read(buffer)?;
        self.at += count as u64;
        Ok(count)
    }
}

impl Seek for Bytes {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.size().checked_add_signed(step),
            SeekFrom::Current(step) => (self.at - self.span.start).checked_add_signed(step),
        };
        let offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        self.at = self.span.start.saturating_add(offset);
        Ok(offset)
    }
}
