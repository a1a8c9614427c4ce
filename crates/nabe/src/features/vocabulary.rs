//! The terms of every text column, and documents as sparse counts of them.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Dictionary, Sort, Term, Tokens};
use crate::table::{Labels, SparseMatrix};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Vocabulary {
    tokens: Tokens,
    /// Each is the position of a field, a colon and a term.
    keys: Dictionary,
}

type Counts = Vec<(u32, f64)>;

impl Vocabulary {
    pub fn new(tokens: Tokens) -> Self {
        Self { tokens, keys: Dictionary::default() }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// A term's field and spelling.
    pub fn term(&self, at: usize) -> (usize, &str) {
        self.keys.get(at).and_then(parts).unwrap_or_default()
    }

    pub fn bags(&self) -> impl Iterator<Item = Option<usize>> {
        self.keys.iter().map(|key| Some(parts(key)?.0))
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        let terms = (0..self.len()).map(|at| self.term(at));
        terms.map(|(bag, term)| Term { bag: bag as u32, sort: Sort::of(term) })
    }

    /// Counts the known terms of each document.
    pub fn count(&self, bag: usize, documents: &Labels) -> SparseMatrix {
        let count = |text: &String| {
            let (mut key, mut found) = (Key::new(bag), Vec::new());
            self.tokens
                .split(text, |term| found.extend(self.keys.code(key.of(term)).map(|at| at as u32)));
            tally(found)
        };
        match documents.values() {
            [only] => self.rows(documents, &[count(only)]),
            texts => self.rows(documents, &texts.par_iter().map(count).collect::<Vec<_>>()),
        }
    }

    /// Counts every term of each document. New terms are numbered in the order in which they
    /// first occur, however the documents are shared between threads.
    pub fn learn(&mut self, bag: usize, documents: &Labels) -> SparseMatrix {
        let texts = documents.values();
        let share = texts.len().div_ceil(2 * rayon::current_num_threads()).max(1);
        let shards: Vec<_> =
            texts.par_chunks(share).map(|texts| self.number_alone(texts)).collect();
        let mut counts = Vec::with_capacity(texts.len());
        for (terms, numbered) in shards {
            let mut key = Key::new(bag);
            let places: Vec<u32> =
                terms.iter().map(|term| self.keys.add(key.of(term)) as u32).collect();
            counts.par_extend(numbered.into_par_iter().map(|mut found| {
                found.iter_mut().for_each(|term| *term = places[*term as usize]);
                tally(found)
            }));
        }
        self.rows(documents, &counts)
    }

    fn number_alone(&self, texts: &[String]) -> (Dictionary, Vec<Vec<u32>>) {
        let mut terms = Dictionary::default();
        let number = |text: &String| {
            let mut found = Vec::with_capacity(text.len() / 4);
            self.tokens.split(text, |term| found.push(terms.add(term) as u32));
            found
        };
        let numbered = texts.iter().map(number).collect();
        (terms, numbered)
    }

    fn rows(&self, documents: &Labels, counts: &[Counts]) -> SparseMatrix {
        let row =
            |&code: &u32| counts.get(code as usize).map_or(&[][..], Vec::as_slice).iter().copied();
        SparseMatrix::from_rows(self.len(), documents.codes().iter().map(row))
    }

    /// Takes in another vocabulary's terms, and gives their positions here.
    pub fn absorb(&mut self, other: &Self) -> Vec<usize> {
        other.keys.iter().map(|key| self.keys.add(key)).collect()
    }
}

fn parts(key: &str) -> Option<(usize, &str)> {
    let (bag, term) = key.split_once(':')?;
    Some((bag.parse().ok()?, term))
}

/// A buffer that spells the keys of one field.
struct Key {
    text: String,
    prefix: usize,
}

impl Key {
    fn new(bag: usize) -> Self {
        let text = format!("{bag}:");
        Self { prefix: text.len(), text }
    }

    fn of(&mut self, term: &str) -> &str {
        self.text.truncate(self.prefix);
        self.text.push_str(term);
        &self.text
    }
}

fn tally(mut terms: Vec<u32>) -> Counts {
    terms.sort_unstable();
    terms.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f64)).collect()
}
