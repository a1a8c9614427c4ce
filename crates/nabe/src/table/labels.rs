//! A column of strings, each distinct one stored once.

use std::borrow::Cow;

use indexmap::IndexSet;
use unicode_normalization::UnicodeNormalization;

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
    /// Each code is a position in `values`, or [`MISSING`].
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

    /// Text has several words a cell and seldom repeats; categories do neither.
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

/// The form in which values that differ only in case, spacing or a final full stop are equal.
pub fn loose_key(value: &str) -> String {
    let value = value.trim();
    let value = value.strip_suffix('.').filter(|rest| !rest.is_empty()).unwrap_or(value);
    let key = value.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    // An accent may be stored as part of its letter or after it, and a letter may be full-width.
    if key.is_ascii() { key } else { key.nfkc().collect() }
}

/// The form in which labels and categories that mean the same are equal: as [`loose_key`], and also
/// the spellings of one number or truth value, such as `1`, `1.0`, `+1` and `True`.
///
/// Numbers are compared digit by digit, so large integers stay distinct. One with leading zeros,
/// such as `007`, is a code and equals only itself.
pub fn value_key(value: &str) -> String {
    number_key(value).unwrap_or_else(|| loose_key(value))
}

/// The [`value_key`] of a number or truth value.
pub(crate) fn number_key(value: &str) -> Option<String> {
    let key = loose_key(value);
    normal_numeral(truth(&key).map_or(&key, |truth| if truth { "1" } else { "0" }))
}

/// Whether two values are spelt alike, or are the same number or truth value.
pub(crate) fn is_same_value(a: &str, b: &str) -> bool {
    a == b || number_key(a).is_some_and(|key| Some(key) == number_key(b))
}

pub(crate) fn truth(value: &str) -> Option<bool> {
    let is = |word: &str| value.trim().eq_ignore_ascii_case(word);
    (is("true") || is("false")).then(|| is("true"))
}

/// A decimal numeral as its significant digits and a power of ten.
fn normal_numeral(text: &str) -> Option<String> {
    let sign = if text.starts_with('-') { "-" } else { "" };
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let is_code = whole.len() > 1 && whole.starts_with('0');
    if is_code || digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let significant = digits.trim_end_matches('0');
    let zeros = (digits.len() - significant.len()) as i64;
    let exponent = i64::from(exponent.parse::<i16>().ok()?) + zeros - fraction.len() as i64;
    Some(match significant.trim_start_matches('0') {
        "" => "0".into(),
        significant => format!("{sign}{significant}e{exponent}"),
    })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_value_share_a_key_that_no_other_value_has() {
        let values: [&[&str]; 9] = [
            &["1", "1.0", "+1", "1.", "1.000", "1e0", "10E-1", "True", " true ", "TRUE"],
            &["0", "-0", "0.0", ".0", "False"],
            &["-1", "-1.0"],
            &["0.5", ".5", "0.50", "5e-1"],
            &["1000", "1e3", "1000.0", "1e+03"],
            &["9007199254740992"],
            &["9007199254740993", "9007199254740993.0"],
            &["001"],
            &["e", "E."],
        ];
        let keys = values.map(|spellings| value_key(spellings[0]));
        for (at, spellings) in values.iter().enumerate() {
            assert!(
                spellings.iter().all(|spelling| value_key(spelling) == keys[at]),
                "{spellings:?}"
            );
            assert!(!keys[..at].contains(&keys[at]), "{spellings:?}");
        }
    }
}
