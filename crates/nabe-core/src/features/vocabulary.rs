//! The terms of every text column, and documents as sparse counts of them.

use rayon::prelude::*;

use super::{Dictionary, Keys, TokenizerOptions};
use crate::table::{Labels, SparseMatrix};

/// Documents are learned in rounds of about this many bytes for each thread. Within a round the
/// vocabulary is only read, so the shorter the round, the fewer words are new to it.
const ROUND_BYTES: usize = 1 << 20;

/// The terms of the text columns. The columns are numbered from 0, and each has terms of its own.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    pub tokens: TokenizerOptions,
    /// The terms' keys. The first column's terms are stored as they are, and others' after their
    /// column's number and a tab.
    pub keys: Keys,
}

/// The terms that occur in one document.
type Occurrences = Vec<u32>;

impl Vocabulary {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// A term's column and spelling.
    pub fn term(&self, at: usize) -> (usize, &str) {
        let key = self.keys.get(at).unwrap_or_default();
        let digits = key.bytes().take_while(u8::is_ascii_digit).count();
        match key[digits..].strip_prefix('\t') {
            Some(term) => (key[..digits].parse().unwrap_or(usize::MAX), term),
            None => (0, key),
        }
    }

    fn each_key(&self, column: usize, text: &str, mut found: impl FnMut(&str)) {
        if column == 0 {
            return self.tokens.split(text, found);
        }
        let mut key = format!("{column}\t");
        let prefix = key.len();
        self.tokens.split(text, |term| {
            key.replace_range(prefix.., term);
            found(&key);
        });
    }

    /// Counts the known terms of each document.
    pub fn count(&self, column: usize, documents: &Labels) -> SparseMatrix {
        // A few lookups in a file cost less than making its dictionary.
        let is_short = || documents.values().iter().map(String::len).sum::<usize>() < self.len();
        let code = |key: &str| self.keys.dictionary().code(key);
        let in_place = match &self.keys {
            Keys::Mapped(keys) if is_short() => Some(keys),
            Keys::Mapped(_) | Keys::Owned(_) => None,
        };
        let known = |text: &String| {
            let mut found = Vec::with_capacity(text.len() / 4);
            self.each_key(column, text, |key| {
                let code = in_place.map_or_else(|| code(key), |keys| keys.code(key));
                found.extend(code.map(|at| at as u32))
            });
            found.sort_unstable();
            found
        };
        match documents.values() {
            [only] => self.rows(documents, &[known(only)]),
            texts => self.rows(documents, &texts.par_iter().map(known).collect::<Vec<_>>()),
        }
    }

    /// Counts every term of each document. New terms are numbered in the order in which they
    /// first occur, however the documents are shared between threads.
    pub fn learn(&mut self, column: usize, documents: &Labels) -> SparseMatrix {
        let (texts, chunks) = (documents.values(), 4 * rayon::current_num_threads());
        let bytes: usize = texts.iter().map(String::len).sum();
        let chunk_size = (ROUND_BYTES / 4 / (bytes / texts.len().max(1)).max(1)).max(1);
        let mut all = Vec::with_capacity(texts.len());
        self.keys.to_mut();
        for round in texts.chunks(chunk_size * chunks) {
            let known = self.len() as u32;
            let (new, numbered): (Vec<_>, Vec<_>) =
                round.par_chunks(chunk_size).map(|texts| self.number(column, texts)).unzip();
            let keys = self.keys.to_mut();
            let mut insert = |new: &Dictionary| new.iter().map(|key| keys.add(key)).collect();
            let new_terms: Vec<Vec<usize>> = new.iter().map(&mut insert).collect();
            all.par_extend(numbered.into_par_iter().zip(new_terms).flat_map_iter(
                |(texts, new_terms)| {
                    texts.into_iter().map(move |mut found| {
                        let fresh = found.iter_mut().filter(|term| **term >= known);
                        fresh.for_each(|term| *term = new_terms[(*term - known) as usize] as u32);
                        found.sort_unstable();
                        found
                    })
                },
            ));
        }
        self.rows(documents, &all)
    }

    /// The new keys, numbered after the known ones, and the terms in each text.
    fn number(&self, column: usize, texts: &[String]) -> (Dictionary, Vec<Occurrences>) {
        let (keys, mut new) = (self.keys.dictionary(), Dictionary::default());
        let number = |text: &String| {
            let mut found = Vec::with_capacity(text.len() / 4);
            self.each_key(column, text, |key| {
                found.push(keys.code(key).unwrap_or_else(|| keys.len() + new.add(key)) as u32);
            });
            found
        };
        let numbered = texts.iter().map(number).collect();
        (new, numbered)
    }

    /// Builds the documents' matrix of term counts. `sorted` has an entry for each distinct
    /// document.
    fn rows(&self, documents: &Labels, sorted: &[Occurrences]) -> SparseMatrix {
        let terms = |&code: &u32| sorted.get(code as usize).map_or(&[][..], Vec::as_slice);
        SparseMatrix::counting(self.len(), documents.codes().iter().map(terms))
    }

    /// Adds another vocabulary's terms, and returns their indices in this one.
    pub fn absorb(&mut self, other: &Self) -> Vec<usize> {
        let keys = self.keys.to_mut();
        other.keys.dictionary().iter().map(|key| keys.add(key)).collect()
    }
}
