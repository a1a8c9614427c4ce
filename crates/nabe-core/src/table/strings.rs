//! Many strings in two buffers, which may be mapped from a file.

use nabe_kernels::Buffer;

/// Strings that are concatenated in one buffer. Clones share the strings.
#[derive(Clone, Debug, Default)]
pub struct StringBuffer {
    pub text: Buffer<u8>,
    /// The offset in the text at which each string ends.
    pub ends: Buffer<usize>,
}

impl StringBuffer {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Returns the string at this position, or `None` past the last one or where a file's text and
    /// ends do not fit together.
    pub fn get(&self, at: usize) -> Option<&str> {
        let ends = (at < self.len()).then(|| self.ends.part(at.saturating_sub(1)..at + 1))?;
        let span = if at == 0 { 0..ends[0] } else { ends[0]..ends[1] };
        let is_inside = span.start <= span.end && span.end <= self.text.len();
        str::from_utf8(is_inside.then(|| self.text.part(span))?).ok()
    }

    pub fn extend<'a>(&mut self, strings: impl IntoIterator<Item = &'a str>) {
        let (mut text, mut ends) = (Vec::new(), Vec::new());
        for string in strings {
            text.extend_from_slice(string.as_bytes());
            ends.push(self.text.len() + text.len());
        }
        self.text.extend_from_slice(&text);
        self.ends.extend_from_slice(&ends);
    }

    /// Returns a copy with every string blank but those at these positions, which ascend.
    pub fn only(&self, kept: &[usize]) -> Self {
        let mut kept = kept.iter().copied().peekable();
        let string = |(at, string)| kept.next_if_eq(&at).map_or("", |_| string);
        self.iter().enumerate().map(string).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|at| self.get(at).unwrap_or_default())
    }
}

impl<'a> FromIterator<&'a str> for StringBuffer {
    fn from_iter<I: IntoIterator<Item = &'a str>>(strings: I) -> Self {
        let mut all = Self::default();
        all.extend(strings);
        all
    }
}
