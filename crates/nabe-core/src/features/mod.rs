//! From a table to points. The encoder is only a dictionary of columns, values and words: all that
//! is estimated from rows belongs to a model, so one encoding serves every fold without leakage.

mod dictionary;
mod field;
mod flat;
mod keys;
mod layout;
mod matching;
mod numbers;
mod points;
mod term_counts;
mod tokens;
mod vocabulary;

pub use dictionary::Dictionary;
pub use field::{Constant, Feature, Field, FieldType};
pub use keys::{HashedKeys, Keys};
pub use layout::{Layout, Renumbering, Term, Terms, WordTerms};
pub use numbers::{as_labels, as_numbers, refuse_infinite};
pub use points::{Points, UNSEEN};
pub use term_counts::{TermCounts, is_dense};
pub use tokens::{TermKind, TokenizerOptions};
pub use vocabulary::Vocabulary;

use std::collections::BTreeSet;

use crate::deferred::Deferred;
use crate::error::ensure_valid;
use crate::table::{Cells, Column, SparseMatrix, Table};
use crate::{Error, Result, Warning, memory};

#[derive(Clone, Debug)]
pub struct Encoder {
    pub fields: Vec<Field>,
    pub vocabulary: Vocabulary,
    /// Columns with another role, such as the target, which are never matched to a feature.
    pub reserved: Vec<String>,
    /// Whether values match only as spelt.
    pub strict: bool,
}

impl Encoder {
    pub fn new(fields: Vec<Field>, reserved: Vec<String>, strict: bool) -> Self {
        Self { fields, vocabulary: Vocabulary::default(), reserved, strict }
    }

    pub fn with_tokens(self, tokens: TokenizerOptions) -> Self {
        Self { vocabulary: Vocabulary { tokens, keys: Keys::default() }, ..self }
    }

    /// Encodes training rows, adding their new values and words.
    pub fn learn(&mut self, table: &Table) -> Result<Points> {
        let columns = matching::find(&self.fields, table, &self.reserved, true)?;
        let mut words = Vec::new();
        for (field, column) in self.fields.iter_mut().zip(&columns) {
            let Some(column) = column else { continue };
            field.learn(column, self.strict)?;
            if field.shape == FieldType::Text {
                words.push(self.vocabulary.learn(words.len(), &*as_labels(column)?));
            }
        }
        self.assemble(&columns, table.rows(), &words, &mut Vec::new())
    }

    /// Encodes query rows, with a note on each column that holds values never seen.
    pub fn encode(&self, table: &Table, warnings: &mut Vec<Warning>) -> Result<Points> {
        let columns = matching::find(&self.fields, table, &self.reserved, false)?;
        let mut words = Vec::new();
        for (field, column) in self.fields.iter().zip(&columns) {
            let Some(column) = column else { continue };
            refuse_infinite(column)?;
            if field.shape == FieldType::Text {
                words.push(self.vocabulary.count(words.len(), &*as_labels(column)?));
            }
        }
        self.assemble(&columns, table.rows(), &words, warnings)
    }

    fn assemble(
        &self,
        columns: &[matching::MatchedColumn],
        rows: usize,
        words: &[SparseMatrix],
        warnings: &mut Vec<Warning>,
    ) -> Result<Points> {
        let pairs = || self.fields.iter().zip(columns.iter().map(Option::as_deref));
        let category_columns = self.categories().count();
        require_cells(rows, category_columns)?;
        let mut codes = vec![0; rows * category_columns];
        for (at, (field, column)) in
            pairs().filter(|(field, _)| field.values().is_some()).enumerate()
        {
            let found = field.codes(column, rows, self.strict, warnings)?;
            codes
                .chunks_exact_mut(category_columns)
                .zip(found)
                .for_each(|(row, code)| row[at] = code);
        }
        let mut given = Vec::new();
        for (field, column) in pairs() {
            if let (FieldType::Sparse(width), Some(column)) = (&field.shape, column) {
                given.push(as_sparse(column, *width)?);
            } else if let (FieldType::Count, Some(column)) = (&field.shape, column) {
                let counts = as_numbers(column)?;
                let entry = |&count: &f64| Vec::from_iter((count != 0.0).then_some((0, count)));
                given.push(SparseMatrix::from_rows(1, counts.iter().map(entry)));
            }
        }
        Ok(Points {
            numbers: numbers::gather(pairs().filter(|(field, _)| field.numbers() > 0), rows)?,
            codes: codes.into(),
            category_columns,
            sparse: self.join(&given, words, rows),
        })
    }

    /// Joins the sparse columns side by side and then the words, so that new words only ever add
    /// columns.
    fn join(
        &self,
        given: &[SparseMatrix],
        words: &[SparseMatrix],
        rows: usize,
    ) -> Option<SparseMatrix> {
        match (given, words) {
            ([], []) => return None,
            ([only], []) | ([], [only]) => return Some(only.clone()),
            _ => {}
        }
        let row = |row| {
            let (mut entries, mut offset) = (Vec::new(), 0);
            for matrix in given {
                entries.extend(matrix.entries(row).map(|(at, value)| (at + offset, value)));
                offset += matrix.width() as u32;
            }
            let counts = words.iter().flat_map(|matrix| matrix.entries(row));
            entries.extend(counts.map(|(at, count)| (at + offset, count)));
            entries.sort_unstable_by_key(|entry| entry.0);
            entries
        };
        Some(SparseMatrix::from_rows(
            self.sparse_input_width() + self.vocabulary.len(),
            (0..rows).map(row),
        ))
    }

    fn sparse_input_width(&self) -> usize {
        self.fields.iter().map(Field::terms).sum()
    }

    /// The columns that a query needs.
    pub fn features(&self) -> Vec<Feature> {
        self.fields.iter().filter(|field| !field.is_constant()).map(Field::feature).collect()
    }

    /// The category fields with their values, in the order of the codes.
    pub fn categories(&self) -> impl Iterator<Item = (&Field, &Dictionary)> {
        self.fields.iter().filter_map(|field| Some((field, field.values()?)))
    }

    /// A sparse column's display name: a word, or a position.
    pub fn term_name(&self, mut term: usize) -> String {
        for field in &self.fields {
            if term == 0 && field.shape == FieldType::Count {
                return field.name.clone();
            } else if term < field.terms() {
                return format!("{}[{}]", field.name, term + 1);
            }
            term -= field.terms();
        }
        let (column, word) = self.vocabulary.term(term);
        match &self.text_fields()[..] {
            [_] => word.to_owned(),
            fields => format!("{}: {word}", self.fields[fields[column]].name),
        }
    }

    fn text_fields(&self) -> Vec<usize> {
        (0..self.fields.len()).filter(|&at| self.fields[at].shape == FieldType::Text).collect()
    }

    /// Lists the origin of each word.
    fn list_words(&self) -> Result<WordTerms> {
        let (fields, vocabulary) = (self.text_fields(), self.vocabulary.clone());
        let count = vocabulary.len();
        ensure_valid(count == 0 || !fields.is_empty(), "words")?;
        let is_mapped = matches!(vocabulary.keys, Keys::Mapped(_));
        let list = move || {
            let term = |(column, word): (usize, &str)| Term {
                field_index: fields[column.min(fields.len() - 1)] as u32,
                kind: TermKind::of(word),
            };
            Vec::from_iter((0..count).map(|at| term(vocabulary.term(at))))
        };
        // Waiting keeps the vocabulary shared, which costs a copy if it then grows.
        Ok(WordTerms::new(count, if is_mapped { Deferred::new(list) } else { list().into() }))
    }

    /// Adds another encoder's values and words, and returns their new numbers.
    pub fn absorb(&mut self, other: &Self) -> Result<Renumbering> {
        let alike = |(a, b): (&Field, &Field)| a.feature() == b.feature();
        if self.fields.len() != other.fields.len()
            || !self.fields.iter().zip(&other.fields).all(alike)
        {
            return Err(Error::Shape("the two models have different columns".into()));
        }
        let pairs = self.fields.iter_mut().zip(&other.fields);
        let values = pairs.filter_map(|(field, other_field)| field.absorb(other_field)).collect();
        let given = self.sparse_input_width();
        let words = self.vocabulary.absorb(&other.vocabulary).into_iter().map(|word| given + word);
        Ok(Renumbering { values, first_word: given, words: words.collect() })
    }

    /// Erases the spelling of category values, each a column and a code, and of terms. The others
    /// keep their numbers, so nothing that was learned has to move.
    pub fn erase(&mut self, values: &BTreeSet<(usize, u32)>, terms: &BTreeSet<u32>) {
        let dictionaries = self.fields.iter_mut().filter_map(|field| match &mut field.shape {
            FieldType::Category(dictionary) => Some(dictionary),
            _ => None,
        });
        for (column, dictionary) in dictionaries.enumerate() {
            *dictionary = dictionary.erasing(|code| values.contains(&(column, code)));
        }
        if !terms.is_empty() {
            let (first_word, keys) = (self.sparse_input_width() as u32, &mut self.vocabulary.keys);
            let words = keys.dictionary().erasing(|word| terms.contains(&(first_word + word)));
            *keys = Keys::Owned(words.into());
        }
    }

    /// Refuses widths that would let a small file of this many bytes claim much memory.
    pub fn validate(&self, bytes: usize) -> Result<()> {
        let total = |width: fn(&Field) -> usize| {
            self.fields.iter().map(width).fold(0, usize::saturating_add)
        };
        let (numbers, terms) = (total(Field::numbers), total(Field::terms));
        ensure_valid(numbers <= bytes.max(1 << 21) && terms <= bytes.max(1 << 27), "columns")
    }
}

/// Fails if this many encoded cells would not fit in memory.
fn require_cells(rows: usize, columns: usize) -> Result<()> {
    memory::require(8.0 * rows as f64 * columns as f64, || {
        (format!("encoding {rows} rows of {columns} columns"), "take fewer rows at a time".into())
    })
}

/// Converts a column to a sparse matrix of this width. A file of sparse rows is only as wide as its
/// last used column, so its width may differ.
fn as_sparse(column: &Column, width: usize) -> Result<SparseMatrix> {
    match &column.cells {
        Cells::Sparse(matrix) if matrix.width() == width => Ok(matrix.clone()),
        Cells::Sparse(matrix) => {
            let known = |row| matrix.entries(row).filter(|entry| (entry.0 as usize) < width);
            Ok(SparseMatrix::from_rows(width, (0..matrix.rows()).map(known)))
        }
        Cells::Vectors(matrix) if matrix.width() == width => Ok(SparseMatrix::from_dense(matrix)),
        Cells::Vectors(matrix) => {
            Err(Error::WidthMismatch { expected: width, found: matrix.width() })
        }
        _ => Err(numbers::wrong_kind(column, crate::table::Kind::Sparse)),
    }
}
