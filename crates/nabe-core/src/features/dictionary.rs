//! Distinct strings, numbered in the order in which they came.
//!
//! Lookups and loading are both hot for text models. So the strings share one buffer, and the hash
//! table holds a short string whole, which saves a cache miss.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::table::{Folding, loose_key, number_key};

/// A fingerprint holds all of a string of up to this many bytes.
const SHORT: usize = 11;
/// The placeholder for an erased string, which lets the others keep their codes. No lookup finds
/// it. It is a noncharacter and a NUL, which no text has. Files hold it, so it never changes.
const ERASED: &str = "\u{ffff}\0";

#[derive(Clone, Debug, Default)]
pub struct Dictionary {
    strings: Strings,
    slots: HashTable<Slot>,
    hasher: RandomState,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Strings {
    text: String,
    ends: Vec<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Slot {
    fingerprint: Fingerprint,
    code: u32,
}

/// A string's first eight bytes, its last three, and its length.
type Fingerprint = [u32; 3];

#[inline]
fn fingerprint(value: &str) -> Fingerprint {
    let (bytes, length) = (value.as_bytes(), value.len().min(255) as u32);
    let four = |at: usize| u32::from_le_bytes(bytes[at..].as_chunks().0[0]);
    match bytes.len() {
        0 => [0; 3],
        count @ ..4 => {
            [u32::from_le_bytes([bytes[0], bytes[count / 2], bytes[count - 1], 0]), 0, length]
        }
        count => [four(0), four((count - 4).min(4)), four(count - 4) & !0xff | length],
    }
}

impl Strings {
    #[inline]
    fn at(&self, code: usize) -> &str {
        &self.text[code.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[code]]
    }
}

#[inline]
fn hash(hasher: &RandomState, value: &str, [a, b, c]: Fingerprint) -> u64 {
    match value.len() {
        ..=SHORT => hasher.hash_one((u64::from(a) << 32 | u64::from(b), c)),
        _ => hasher.hash_one(value),
    }
}

impl Dictionary {
    /// Builds a dictionary from concatenated strings and their end offsets. Returns `None` unless
    /// the offsets ascend and fall between characters.
    pub fn from_joined(mut text: String, ends: Vec<usize>) -> Option<Self> {
        if !ends.is_sorted() || !ends.iter().all(|&end| text.is_char_boundary(end)) {
            return None;
        }
        text.truncate(ends.last().copied().unwrap_or(0));
        let slots = HashTable::with_capacity(ends.len());
        let mut dictionary = Self { strings: Strings { text, ends }, slots, ..Self::default() };
        dictionary.index_from(0);
        Some(dictionary)
    }

    /// Numbers the strings in turn, whether or not any repeats.
    pub fn listing<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        let mut text = String::new();
        let append = |value| {
            text.push_str(value);
            text.len()
        };
        let ends = values.map(append).collect();
        Self::from_joined(text, ends).unwrap_or_default()
    }

    /// Returns a copy in which the strings with these codes are erased.
    pub fn erasing(&self, is_erased: impl Fn(u32) -> bool) -> Self {
        Self::listing(
            (0..).zip(self.iter()).map(|(code, it)| if is_erased(code) { ERASED } else { it }),
        )
    }

    /// The strings for display, with `(removed)` for an erased one.
    pub fn shown(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|value| if value == ERASED { "(removed)" } else { value })
    }

    /// All the strings, concatenated.
    pub fn joined(&self) -> &str {
        &self.strings.text
    }

    pub fn len(&self) -> usize {
        self.strings.ends.len()
    }

    pub fn get(&self, code: usize) -> Option<&str> {
        (code < self.len()).then(|| self.strings.at(code))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator + Clone {
        (0..self.len()).map(|code| self.strings.at(code))
    }

    #[inline]
    pub fn code(&self, value: &str) -> Option<usize> {
        let fingerprint = fingerprint(value);
        let is_it = |slot: &Slot| {
            slot.fingerprint == fingerprint
                && (value.len() <= SHORT || self.strings.at(slot.code as usize) == value)
        };
        self.slots
            .find(hash(&self.hasher, value, fingerprint), is_it)
            .map(|slot| slot.code as usize)
    }

    #[inline]
    pub fn add(&mut self, value: &str) -> usize {
        self.code(value).unwrap_or_else(|| self.push(value))
    }

    fn push(&mut self, value: &str) -> usize {
        let code = self.len();
        self.strings.text.push_str(value);
        self.strings.ends.push(self.strings.text.len());
        self.index_from(code);
        code
    }

    /// Gives a slot to each string from `first` on.
    fn index_from(&mut self, first: usize) {
        let Self { strings, slots, hasher } = self;
        let hash_of = |slot: &Slot| hash(hasher, strings.at(slot.code as usize), slot.fingerprint);
        let mut run = [(0, Slot { fingerprint: [0; 3], code: 0 }); 16];
        for start in (first..strings.ends.len()).step_by(run.len()) {
            // Hashes are computed first, so that their branch mispredictions do not serialise the
            // cache misses.
            let run = &mut run[..(strings.ends.len() - start).min(16)];
            for (code, entry) in (start..).zip(run.iter_mut()) {
                let value = strings.at(code);
                let slot = Slot { fingerprint: fingerprint(value), code: code as u32 };
                *entry = (hash(hasher, value, slot.fingerprint), slot);
            }
            for &(hash, slot) in run.iter().filter(|it| it.1.fingerprint != fingerprint(ERASED)) {
                slots.insert_unique(hash, slot, hash_of);
            }
        }
    }

    /// Returns each value's code. A value that is not here as spelt takes the code of one that
    /// differs only in case, spacing or a final full stop, unless `strict`, or else that of the
    /// same number or truth value. Unusual case counts, so `mW` is never taken for `MW`.
    pub fn find_all(&self, values: &[impl AsRef<str>], strict: bool) -> Vec<Option<usize>> {
        let mut codes: Vec<_> = values.iter().map(|value| self.code(value.as_ref())).collect();
        let keys: [fn(&str) -> Option<String>; 2] = [|value| Some(loose_key(value)), number_key];
        for key in &keys[usize::from(strict)..] {
            let known = LazyCell::new(|| {
                let known = self.iter().enumerate().rev().filter(|known| known.1 != ERASED);
                HashMap::<_, _>::from_iter(known.filter_map(|(code, it)| Some((key(it)?, code))))
            });
            for (code, value) in codes.iter_mut().zip(values) {
                let value = value.as_ref();
                let means_the_same = |&code: &usize| {
                    let spelling = |value| Folding::Symbols.key(value);
                    !value.contains(char::is_uppercase)
                        || spelling(value) == spelling(self.strings.at(code))
                };
                *code = code.or_else(|| known.get(&key(value)?).copied().filter(means_the_same));
            }
        }
        codes
    }

    /// Returns each value's code, and adds the values that [`find_all`](Self::find_all) misses.
    pub fn add_all(&mut self, values: &[impl AsRef<str>], strict: bool) -> Vec<usize> {
        let found = self.find_all(values, strict).into_iter().zip(values);
        found.map(|(code, value)| code.unwrap_or_else(|| self.add(value.as_ref()))).collect()
    }
}

impl PartialEq for Dictionary {
    fn eq(&self, other: &Self) -> bool {
        self.strings == other.strings
    }
}

impl<'a> FromIterator<&'a str> for Dictionary {
    fn from_iter<I: IntoIterator<Item = &'a str>>(values: I) -> Self {
        let mut dictionary = Self::default();
        for value in values {
            dictionary.add(value);
        }
        dictionary
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_matches_in_any_case_and_a_symbol_does_not() {
        let known: Dictionary = ["Male", "MW"].into_iter().collect();
        assert_eq!(known.find_all(&["MALE", "mw", "mW"], false), [Some(0), Some(1), None]);
    }

    #[test]
    fn strings_that_differ_in_any_one_byte_or_in_length_stay_apart() {
        let variants = |length: usize| {
            let changed = move |at| format!("{}b{}", "a".repeat(at), "a".repeat(length - at - 1));
            (0..length).map(changed).chain(["a".repeat(length), "\0".repeat(length + 1)])
        };
        let values: Vec<String> = (0..20).chain(255..258).flat_map(variants).collect();
        let dictionary: Dictionary = values.iter().map(String::as_str).collect();
        let loaded =
            Dictionary::from_joined(values.concat(), dictionary.strings.ends.clone()).unwrap();
        for (code, value) in values.iter().enumerate() {
            assert_eq!((dictionary.code(value), loaded.code(value)), (Some(code), Some(code)));
        }
        assert_eq!(dictionary.code("c"), None);
    }
}
