//! Decoded text, cut into chunks that end where a row ends.

use std::io::{Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr_iter, memrchr};

use super::Input;
use crate::block::BLOCK_BYTES;
use crate::error::At;
use crate::{Cause, Options, Place, Result, limits};

/// The bytes at the end of a file that are never split between chunks, so that a footer is whole.
const TAIL: usize = 1 << 12;

pub struct Text {
    pub file: Place,
    bytes: Box<dyn Read + Send>,
    /// Bytes that are read and not yet handed out. They start at `line`.
    buffer: Vec<u8>,
    line: usize,
    /// Whether the whole file has been read. At first, that means that [`Self::head`] is the whole
    /// file.
    pub ended: bool,
    head: String,
    /// The encoding, unless the bytes pass as they are.
    encoding: Option<&'static Encoding>,
    /// Whether lines end in a bare carriage return, which is read as a line feed.
    pub returns: bool,
}

/// Whole rows, and the number of their first line.
pub struct Chunk {
    bytes: Vec<u8>,
    pub line: usize,
    /// Whether the chunk ends the file. It then holds at least the last [`TAIL`] bytes.
    pub is_last: bool,
    encoding: Option<&'static Encoding>,
}

impl Text {
    pub fn new(mut input: Input, options: &Options) -> Result<Self> {
        let file = input.file.clone();
        let stated = stated_encoding(options).at(&file)?;
        let marked = Encoding::for_bom(input.peek()?).map(|(encoding, _)| encoding);
        let encoding = marked.or(stated).filter(|&encoding| encoding != UTF_8);
        let bytes = Box::new(decoded(input, encoding));
        let (buffer, head) = Default::default();
        let mut text =
            Self { file, bytes, buffer, line: 1, ended: false, head, encoding, returns: false };
        text.read_head()?;
        Ok(text)
    }

    /// Reads enough lines to judge the layout by, however long they are.
    fn read_head(&mut self) -> Result<()> {
        self.fill(1 << 17)?;
        let (mut feeds, mut returns, mut counted) = (0, 0, 0);
        loop {
            let new = &self.buffer[std::mem::replace(&mut counted, self.buffer.len())..];
            feeds += memchr_iter(b'\n', new).count();
            returns += memchr_iter(b'\r', new).count();
            let lines = feeds.max(returns);
            if self.ended || lines >= 30 || lines >= 3 && self.buffer.len() >= 1 << 22 {
                self.returns = returns > 2 * feeds;
                break;
            }
            limits::LINE.check(self.buffer.len() / (lines + 1)).at(&self.file.line(lines + 1))?;
            self.fill(self.buffer.len() + (self.buffer.len() / 4).max(1 << 20))?;
        }
        self.convert_line_ends(0);
        let end = if self.ended { None } else { after_last_line(&self.buffer) };
        self.head =
            String::from_utf8_lossy(&self.buffer[..end.unwrap_or(self.buffer.len())]).into();
        Ok(())
    }

    fn fill(&mut self, length: usize) -> Result<()> {
        let (before, wanted) = (self.buffer.len(), length.saturating_sub(self.buffer.len()));
        if !self.ended {
            self.buffer.reserve_exact(wanted);
            let count = (&mut self.bytes).take(wanted as u64).read_to_end(&mut self.buffer);
            self.ended = count.at(&self.file)? < wanted;
            self.convert_line_ends(before);
        }
        Ok(())
    }

    fn convert_line_ends(&mut self, from: usize) {
        if self.returns {
            self.buffer[from..]
                .iter_mut()
                .filter(|byte| **byte == b'\r')
                .for_each(|byte| *byte = b'\n');
        }
    }

    /// The file's first lines, with any bytes that do not decode replaced.
    pub fn head(&self) -> &str {
        &self.head
    }

    /// Whether NUL bytes abound, as in UTF-16 without its mark, or in something that is not text.
    pub fn is_binary(&self) -> bool {
        self.head.bytes().take(16).filter(|&byte| byte == 0).count() >= 4
    }

    /// The next chunk of at least `length` bytes, or else as many as `last_end` needs to find the
    /// end of a row.
    fn chunk(
        &mut self,
        mut length: usize,
        last_end: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Option<Chunk>> {
        let end = loop {
            self.fill(length + TAIL)?;
            if self.ended && self.buffer.len() <= length + TAIL {
                break self.buffer.len();
            }
            if let Some(end) = last_end(&self.buffer[..length]) {
                break end;
            }
            limits::LINE.check(length + 1).at(&self.file.line(self.line))?;
            length = (2 * length).min(limits::LINE.most());
        };
        Ok((end > 0).then(|| self.cut(end)))
    }

    /// Hands out the buffer up to `end`.
    fn cut(&mut self, end: usize) -> Chunk {
        let bytes = if 2 * end > self.buffer.len() {
            let rest = self.buffer.split_off(end);
            std::mem::replace(&mut self.buffer, rest)
        } else {
            self.buffer.drain(..end).collect()
        };
        let (line, is_last) = (self.line, self.ended && self.buffer.is_empty());
        self.line += memchr_iter(b'\n', &bytes).count();
        Chunk { bytes, line, is_last, encoding: self.encoding }
    }

    /// Takes lines from the start, up to the first that `is_last` accepts, or all of them.
    pub fn take_lines(&mut self, is_last: impl Fn(usize, &[u8]) -> bool) -> Result<String> {
        let first = self.line;
        let end = |bytes: &[u8]| {
            let mut start = 0;
            let mut lines = memchr_iter(b'\n', bytes).zip(first..);
            let (end, _) = lines.find(|&(end, line)| {
                is_last(line, &bytes[std::mem::replace(&mut start, end + 1)..end])
            })?;
            Some(end + 1)
        };
        let mut length = 1 << 12;
        let found = loop {
            self.fill(length)?;
            match end(&self.buffer) {
                Some(end) => break end,
                None if self.ended => break self.buffer.len(),
                None => limits::LINE.check(self.buffer.len()).at(&self.file.line(first))?,
            }
            length = 2 * self.buffer.len();
        };
        self.cut(found).into_string(&self.file)
    }

    /// The rest of the text, in chunks of about `length` bytes. `last_end` finds the end of the
    /// last whole row.
    pub fn chunks(
        mut self,
        length: usize,
        last_end: impl Fn(&[u8]) -> Option<usize> + Send,
    ) -> impl Iterator<Item = Result<Chunk>> + Send {
        self.head = String::new();
        std::iter::from_fn(move || self.chunk(length, &last_end).transpose())
    }

    /// The rest of the text, for a format with a row on each line.
    pub fn lines(self) -> impl Iterator<Item = Result<Chunk>> + Send {
        self.chunks(BLOCK_BYTES, after_last_line)
    }

    /// The rest of the text, as bytes that need not be valid.
    pub fn into_reader(self) -> impl Read + Send {
        Cursor::new(self.buffer).chain(self.bytes)
    }
}

pub fn stated_encoding(options: &Options) -> Result<Option<&'static Encoding>, Cause> {
    let named = |label: &String| {
        Encoding::for_label(label.replace("latin-", "latin").as_bytes())
            .ok_or_else(|| Cause::UnknownEncoding(label.clone()))
    };
    options.encoding.as_ref().map(named).transpose()
}

/// The bytes as UTF-8. A byte-order mark overrides `encoding`, and with neither they pass
/// unchanged.
pub fn decoded<R: Read>(bytes: R, encoding: Option<&'static Encoding>) -> impl Read + use<R> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(bytes)
}

pub fn after_last_line(bytes: &[u8]) -> Option<usize> {
    memrchr(b'\n', bytes).map(|end| end + 1)
}

impl Chunk {
    /// The chunk's counts of lines and of bytes.
    pub fn size(&self) -> (usize, usize) {
        (memchr_iter(b'\n', &self.bytes).count(), self.bytes.len())
    }

    pub fn has_line_starting(&self, mark: u8) -> bool {
        self.bytes
            .split(|&byte| byte == b'\n')
            .any(|line| line.trim_ascii_start().first() == Some(&mark))
    }

    pub fn into_string(self, file: &Place) -> Result<String> {
        let refuse = |valid: &[u8]| {
            let line = self.line + memchr_iter(b'\n', valid).count();
            Cause::Undecodable(self.encoding.unwrap_or(UTF_8).name()).at(&file.line(line))
        };
        let text = String::from_utf8(self.bytes)
            .map_err(|error| refuse(&error.as_bytes()[..error.utf8_error().valid_up_to()]))?;
        // A decoder leaves this character where it failed.
        match self.encoding.and_then(|_| text.find(char::REPLACEMENT_CHARACTER)) {
            Some(valid) => Err(refuse(&text.as_bytes()[..valid])),
            None => Ok(text),
        }
    }

    /// Calls `row` with the place and the trimmed text of each line that is not blank.
    pub fn each_line(
        self,
        file: &Place,
        mut row: impl FnMut(usize, &str) -> Result<(), Cause>,
    ) -> Result<()> {
        let first = self.line;
        let text = self.into_string(file)?;
        let mut lines =
            (first..).zip(text.lines().map(str::trim)).filter(|(_, text)| !text.is_empty());
        lines.try_for_each(|(line, text)| {
            row(line, text).map_err(|cause| cause.at(&file.line(line)))
        })
    }
}
