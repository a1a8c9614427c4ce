//! A column of strings, each distinct one stored once.

use std::borrow::Cow;

use indexmap::IndexSet;

use crate::{Error, Result};

/// The code of a missing cell.
pub const MISSING: u32 = u32::MAX;

/// Strings as codes into a list of distinct values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    values: Vec<String>,
    codes: Vec<u32>,
    numbers: Option<Vec<f64>>,
}

impl Labels {
    /// Creates labels from distinct values and codes. Each code is a position in `values`, or
    /// [`MISSING`].
    pub fn new(values: Vec<String>, codes: Vec<u32>) -> Result<Self> {
        match codes.iter().find(|&&code| code != MISSING && code as usize >= values.len()) {
            Some(code) => Err(Error::Shape(format!("code {code} among {} values", values.len()))),
            None => Ok(Self { values, codes, numbers: None }),
        }
    }

    /// States the number that each value stands for (NaN for a word), for notations such as
    /// `1.234,5`. A target keeps both forms, since it may turn out to be classes or regression
    /// values.
    pub fn with_numbers(self, numbers: Vec<f64>) -> Result<Self> {
        if numbers.len() != self.values.len() {
            let counts = format!("{} numbers for {} values", numbers.len(), self.values.len());
            return Err(Error::Shape(counts));
        }
        Ok(Self { numbers: Some(numbers), ..self })
    }

    /// The distinct strings.
    pub fn values(&self) -> &[String] {
        &self.values
    }

    /// One code for each row.
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// The string in a row, unless it is missing.
    #[inline]
    pub fn get(&self, row: usize) -> Option<&str> {
        self.values.get(self.codes[row] as usize).map(String::as_str)
    }

    /// The number that each distinct value stands for, or NaN.
    pub fn numbers(&self) -> Vec<f64> {
        let parse = |value: &String| value.trim().parse().unwrap_or(f64::NAN);
        self.numbers.clone().unwrap_or_else(|| self.values.iter().map(parse).collect())
    }

    /// Keeps every value in its place, since a category's values may be declared ones.
    pub(super) fn select(&self, rows: &[usize]) -> Self {
        let codes = rows.iter().map(|&row| self.codes[row]).collect();
        Self { values: self.values.clone(), codes, numbers: self.numbers.clone() }
    }

    /// Keeps only the documents of these rows.
    pub(super) fn select_texts(&self, rows: &[usize]) -> Self {
        let mut kept = IndexSet::<u32, foldhash::fast::RandomState>::default();
        let recode = |&row: &usize| match self.codes[row] {
            MISSING => MISSING,
            code => kept.insert_full(code).0 as u32,
        };
        let codes = rows.iter().map(recode).collect();
        let kept = || kept.iter().map(|&code| code as usize);
        Self {
            values: kept().map(|code| self.values[code].clone()).collect(),
            codes,
            numbers: self.numbers.as_ref().map(|all| kept().map(|code| all[code]).collect()),
        }
    }

    /// Whether the strings look like text. Text has several words a cell and seldom repeats;
    /// categories do neither.
    pub(super) fn looks_like_text(&self) -> bool {
        const SAMPLE: usize = 1000;
        const MIN_WORDS: usize = 3;
        // Values this long are sentences even where templates make most of them repeat.
        const SENTENCE_WORDS: usize = 8;
        let sample = self.values.iter().step_by(self.values.len() / SAMPLE + 1);
        let cells = sample.len();
        let words: usize = sample.map(|value| rough_word_count(value)).sum();
        let present = self.codes.iter().filter(|&&code| code != MISSING).count();
        let seldom_repeats = 2 * self.values.len() > present;
        let many_sentences = self.values.len() > 50 && words >= SENTENCE_WORDS * cells;
        cells > 0 && (many_sentences || seldom_repeats && words >= MIN_WORDS * cells)
    }
}

/// Counts two characters of a script without spaces as a word.
fn rough_word_count(value: &str) -> usize {
    let unspaced = |c: &char| matches!(c, '\u{0e00}'..='\u{0eff}' | '\u{3040}'..='\u{9fff}');
    let spaced = value.split_whitespace().filter(|word| word.contains(char::is_alphabetic));
    spaced.count().max(value.chars().filter(unspaced).count() / 2)
}

impl<S: AsRef<str>> FromIterator<Option<S>> for Labels {
    fn from_iter<I: IntoIterator<Item = Option<S>>>(cells: I) -> Self {
        let mut values = IndexSet::<String, foldhash::fast::RandomState>::default();
        let mut code = |cell: &str| match values.get_index_of(cell) {
            Some(code) => code as u32,
            None => values.insert_full(cell.to_owned()).0 as u32,
        };
        let codes =
            cells.into_iter().map(|cell| cell.map_or(MISSING, |c| code(c.as_ref()))).collect();
        Self { values: values.into_iter().collect(), codes, numbers: None }
    }
}

/// The text with control and direction codes spelled out, so that it cannot control a terminal or
/// break an XML document.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}
