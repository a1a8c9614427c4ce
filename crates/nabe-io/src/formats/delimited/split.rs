//! Cuts delimited text into cells, without copying any but those that hold doubled quotes.

use std::ops::Range;

use memchr::{memchr, memchr_iter};

use crate::formats::text::after_last_line;

/// The delimiter that stands for any run of spaces and tabs.
pub const SPACES: u8 = b' ';

#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    /// The delimiter, which is an ASCII character.
    pub delimiter: u8,
    /// Whether a quotation mark is just a character, unless a pair encloses a whole cell on one
    /// line. Otherwise quoting is as in RFC 4180.
    pub bare_quotes: bool,
}

impl Dialect {
    /// The end of the last whole row in `bytes`, which start at a row.
    pub fn after_last_row(self, bytes: &[u8]) -> Option<usize> {
        let (mut at, mut last) = (0, None);
        loop {
            let quote =
                memchr(b'"', &bytes[at..]).filter(|_| !self.bare_quotes).map(|found| at + found);
            last = after_last_line(&bytes[at..quote.unwrap_or(bytes.len())])
                .map(|end| at + end)
                .or(last);
            let Some(quote) = quote else { return last };
            let before = bytes[..quote].iter().rfind(|&&byte| byte != b' ');
            at = if before.is_none_or(|&byte| byte == self.delimiter || byte == b'\n') {
                let Some(close) = closing_quote(bytes, quote) else { return last };
                close + 1
            } else {
                quote + 1
            };
        }
    }
}

fn closing_quote(bytes: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// A quotation mark that is not closed where a cell ends.
pub struct OpenQuote;

pub struct Splitter<'a> {
    text: &'a str,
    dialect: Dialect,
    at: usize,
    /// The line that the next row starts on.
    pub line: usize,
    /// Cells that had to be rewritten. Their spans count as if this followed the text.
    pub rewritten: String,
}

impl<'a> Splitter<'a> {
    pub fn new(text: &'a str, dialect: Dialect, line: usize) -> Self {
        Self { text, dialect, at: 0, line, rewritten: String::new() }
    }

    pub fn cell(&self, span: &Range<usize>) -> &str {
        match span.start.checked_sub(self.text.len()) {
            Some(start) => &self.rewritten[start..start + span.len()],
            None => &self.text[span.clone()],
        }
    }

    /// Appends the spans of the next row's cells, but no more than `most`, and returns the row's
    /// text.
    pub fn row(
        &mut self,
        spans: &mut Vec<Range<usize>>,
        most: usize,
    ) -> Option<Result<&'a str, OpenQuote>> {
        let (bytes, start, delimiter) = (self.text.as_bytes(), self.at, self.dialect.delimiter);
        if start >= bytes.len() {
            return None;
        }
        let (first, spaces) = (spans.len(), delimiter == SPACES);
        loop {
            if !spaces {
                self.simple_cells(spans, first.saturating_add(most));
            }
            let span = match self.next_cell() {
                Ok((_, span)) => span,
                Err(error) => return Some(Err(error)),
            };
            let padding = spaces && span.is_empty() && !bytes[..self.at].ends_with(b"\"");
            if spans.len() - first < most && !padding {
                spans.push(span);
            }
            self.at += 1;
            if bytes.get(self.at - 1).is_none_or(|&byte| byte == b'\n') {
                self.line += 1;
                return Some(Ok(&self.text[start..self.at - 1]));
            }
        }
    }

    /// The start of the next cell, and the span of its value.
    #[inline]
    fn next_cell(&mut self) -> Result<(usize, Range<usize>), OpenQuote> {
        let (bytes, spaces) = (self.text.as_bytes(), self.dialect.delimiter == SPACES);
        while bytes.get(self.at).is_some_and(|&byte| byte == b' ' || spaces && byte == b'\t') {
            self.at += 1;
        }
        let start = self.at;
        Ok((start, if bytes.get(start) == Some(&b'"') { self.quoted()? } else { self.plain() }))
    }

    /// The spans of the next row's cells in the text, with their quotation marks.
    pub fn written_row(&mut self) -> Vec<Range<usize>> {
        let mut cells = Vec::new();
        while let Ok((start, _)) = self.next_cell() {
            let span = self.trimmed(start..self.at);
            cells.extend((self.dialect.delimiter != SPACES || !span.is_empty()).then_some(span));
            if self.text.as_bytes().get(self.at).is_none_or(|&byte| byte == b'\n') {
                break;
            }
            self.at += 1;
        }
        self.at = find(self.text.as_bytes(), self.at, [b'\n'; 3]) + 1;
        cells
    }

    pub fn has_rows(&self) -> bool {
        self.at < self.text.len()
    }

    /// Takes cells for as long as they end at a delimiter, and have no quotes or padding to remove.
    /// Finding the ends of many at once spares a mispredicted branch for each.
    #[inline]
    fn simple_cells(&mut self, spans: &mut Vec<Range<usize>>, most: usize) {
        let (bytes, delimiter) = (self.text.as_bytes(), self.dialect.delimiter);
        let starts_simply = |at: usize| bytes.get(at).is_some_and(|&byte| byte > b'"');
        let (mut start, mut window_start) = (self.at, self.at);
        'row: while starts_simply(start)
            && let Some(window) = bytes[window_start..].first_chunk()
        {
            let mut ends = cell_ends(window, delimiter);
            while ends != 0 {
                let end = window_start + ends.trailing_zeros() as usize;
                let is_simple = starts_simply(start) && (end == start || bytes[end - 1] > b' ');
                if !is_simple || bytes[end] == b'\n' || spans.len() >= most {
                    break 'row;
                }
                spans.push(start..end);
                (start, ends) = (end + 1, ends & (ends - 1));
            }
            if start <= window_start {
                break; // a long cell, which would be searched twice
            }
            window_start += window.len();
        }
        self.at = start;
    }

    #[inline]
    fn plain(&mut self) -> Range<usize> {
        let start = self.at;
        self.at = self.cell_end(start);
        self.trimmed(start..self.at)
    }

    fn quoted(&mut self) -> Result<Range<usize>, OpenQuote> {
        let (bytes, open) = (self.text.as_bytes(), self.at);
        let reach = match self.dialect {
            Dialect { bare_quotes: false, .. } => bytes.len(),
            Dialect { delimiter: SPACES, .. } => find(bytes, open, [b'\n'; 3]),
            _ => self.cell_end(open),
        };
        let close = closing_quote(&bytes[..reach], open);
        let tail = close.map(|close| self.trimmed(close + 1..self.cell_end(close)));
        if self.dialect.bare_quotes && tail.as_ref().is_none_or(|tail| !tail.is_empty()) {
            return Ok(self.plain());
        }
        let (close, tail) = close.zip(tail).ok_or(OpenQuote)?;
        let lines = memchr_iter(b'\n', &bytes[open..close]).count();
        if lines > 0 && !tail.is_empty() {
            return Err(OpenQuote); // it has swallowed rows, up to some other cell's opening mark
        }
        (self.line, self.at) = (self.line + lines, self.cell_end(close));
        let inside = &self.text[open + 1..close];
        if tail.is_empty() && !inside.contains('"') {
            return Ok(self.trimmed(open + 1..close));
        }
        let start = self.text.len() + self.rewritten.len();
        let cell = inside.replace("\"\"", "\"") + &self.text[close + 1..self.at];
        self.rewritten.push_str(cell.trim());
        Ok(start..self.text.len() + self.rewritten.len())
    }

    #[inline]
    fn cell_end(&self, from: usize) -> usize {
        let delimiter = self.dialect.delimiter;
        find(
            self.text.as_bytes(),
            from,
            [b'\n', delimiter, if delimiter == SPACES { b'\t' } else { delimiter }],
        )
    }

    /// Trims a span of spaces, carriage returns and the NUL bytes that pad fixed-width exports.
    #[inline]
    fn trimmed(&self, mut span: Range<usize>) -> Range<usize> {
        let blank = |at: usize| {
            self.text.as_bytes()[at] <= b' '
                && matches!(self.text.as_bytes()[at], 0 | 9..=13 | b' ')
        };
        while !span.is_empty() && blank(span.end - 1) {
            span.end -= 1;
        }
        while !span.is_empty() && blank(span.start) {
            span.start += 1;
        }
        span
    }
}

/// A mask with one bit for each byte that is `delimiter` or a line feed.
#[inline]
fn cell_ends(bytes: &[u8; 64], delimiter: u8) -> u64 {
    // The compiler vectorises the comparisons, and a multiplication gathers eight results.
    let mut flags = [0; 64];
    for (flag, &byte) in flags.iter_mut().zip(bytes) {
        *flag = u8::from((byte == delimiter) | (byte == b'\n'));
    }
    flags.as_chunks().0.iter().rfold(0, |bits, &eight| {
        bits << 8 | u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

/// The position of the first of `wanted` at or after `from`, or else the end. Cells are too short
/// to repay a call to `memchr`, so this tests eight bytes at a time in a register.
#[inline]
fn find(bytes: &[u8], mut from: usize, wanted: [u8; 3]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    while let Some(&word) = bytes[from..].first_chunk() {
        let hits = wanted.iter().fold(0, |hits, &byte| {
            let differences = u64::from_le_bytes(word) ^ (ONES * u64::from(byte));
            hits | (differences.wrapping_sub(ONES) & !differences & (ONES << 7))
        });
        if hits != 0 {
            return from + hits.trailing_zeros() as usize / 8;
        }
        from += 8;
    }
    from + bytes[from..].iter().take_while(|byte| !wanted.contains(byte)).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The first row's cells and text, and the line after it.
    fn first_row(text: &str, dialect: Dialect, most: usize) -> Option<(Vec<String>, &str, usize)> {
        let (mut splitter, mut spans) = (Splitter::new(text, dialect, 1), Vec::new());
        let row = splitter.row(&mut spans, most)?.ok()?;
        Some((spans.iter().map(|span| splitter.cell(span).into()).collect(), row, splitter.line))
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        /// A text of under 64 bytes is split one cell at a time, and a longer one many at once.
        #[test]
        fn later_rows_do_not_change_how_a_row_is_split(
            row in "([a1é]{0,2}[,;\t]|[ \"\r\n\0!]){0,12}\n",
            delimiter in prop::sample::select(&b",;\t\n"[..]),
            (bare_quotes, most) in (any::<bool>(), 1..15_usize),
        ) {
            let (dialect, longer) = (Dialect { delimiter, bare_quotes }, row.clone() + &"x\n".repeat(64));
            prop_assert_eq!(first_row(&longer, dialect, most), first_row(&row, dialect, most));
        }

        #[test]
        fn long_rows_split_at_every_delimiter(cells in prop::collection::vec("[a1 ]{0,9}|a{60,140}", 1..40)) {
            let (text, dialect) = (cells.join(",") + "\n", Dialect { delimiter: b',', bare_quotes: false });
            let trimmed = Vec::from_iter(cells.iter().map(|cell| cell.trim()));
            prop_assert_eq!(first_row(&text, dialect, usize::MAX).unwrap().0, trimmed);
        }
    }
}
