//! Weka's Attribute-Relation File Format.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexSet;
use nabe::table::{Cells, SparseMatrix, Table};
use nabe::{Code, Warning};

use super::text::{Chunk, Text, after_last_line};
use crate::block::{BLOCK_BYTES, Block, ColumnHeader, Declared, Grid, Raw, Source};
use crate::error::{At, excerpt, some_of};
use crate::original::Form;
use crate::{Cause, Options, Place, Result, limits};

/// A file of sparse rows with more attributes than this has its numbers read as one sparse column.
const WIDEST_DENSE: usize = 2000;

/// Takes each cell of a row, with the rest of the row before and after it.
type Visit<'a> = &'a mut dyn FnMut(&Attribute, Option<Cow<str>>, [&str; 2]) -> Result<(), Cause>;

struct Attribute {
    head: ColumnHeader,
    /// The values of a nominal attribute.
    values: IndexSet<String, foldhash::fast::RandomState>,
    /// The attribute's column among the plain ones, or within the sparse one.
    slot: Slot,
}

#[derive(Clone, Copy)]
enum Slot {
    Plain(usize),
    Sparse(u32),
}

pub struct Relation {
    file: Place,
    attributes: Vec<Attribute>,
    /// The value, for each plain column, of a cell that a sparse row leaves out.
    zeros: Vec<String>,
}

fn invalid<T>(detail: impl std::fmt::Display) -> Result<T, Cause> {
    Err(Cause::malformed("ARFF", detail))
}

fn has_keyword(line: &[u8], keyword: &str) -> bool {
    line.trim_ascii_start()
        .get(..keyword.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(keyword.as_bytes()))
}

fn content(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('%'))
}

/// The names after KEEL's `@inputs` or `@outputs`.
fn listed_names(line: &str) -> impl Iterator<Item = &str> {
    let names = line.split_once(char::is_whitespace).map_or("", |(_, names)| names);
    names.split(',').map(|name| name.trim().trim_matches(['\'', '"']))
}

pub fn is_arff(head: &str) -> bool {
    content(head).next().is_none_or(|(_, line)| has_keyword(line.as_bytes(), "@relation"))
}

pub fn open(mut text: Text, options: &Options) -> Result<Source> {
    let file = text.file.clone();
    let header = text.take_lines(|_, line| has_keyword(line, "@data"))?;
    let (mut attributes, mut inputs, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
    for (number, line) in content(&header) {
        let (is, place) = (|keyword| has_keyword(line.as_bytes(), keyword), file.line(number));
        if is("@attribute") {
            attributes.push(Attribute::parse(&line["@attribute".len()..]).at(&place)?);
            limits::COLUMNS.check(attributes.len()).at(&place)?;
        } else if is("@input") {
            inputs.extend(listed_names(line));
        } else if is("@output") {
            outputs.extend(listed_names(line));
        } else if !is("@relation") && !is("@data") {
            return invalid(format!("{:?} is no declaration", excerpt(line))).at(&place);
        }
    }
    let Some(last) = attributes.len().checked_sub(1) else { return Err(Cause::Empty).at(&file) };

    let output =
        attributes.iter().position(|attribute| outputs.contains(&attribute.head.name.as_str()));
    let class = output.unwrap_or(last);

    let mut chunks =
        text.chunks(BLOCK_BYTES / (1 + last.min(WIDEST_DENSE) / 32), after_last_line).peekable();
    let sparse = matches!(chunks.peek(), Some(Ok(chunk)) if chunk.has_line_starting(b'{'));
    let gathers = options.expected.as_ref().map_or(sparse && last >= WIDEST_DENSE, |expected| {
        expected.iter().any(|column| column.kind == nabe::table::Kind::Sparse)
    });
    let is_named = options.name_test();
    let (mut heads, mut zeros, mut gathered) = (Vec::new(), Vec::new(), 0);
    let inputs: foldhash::HashSet<&str> = inputs.into_iter().collect();
    let lists_inputs =
        attributes.iter().any(|attribute| inputs.contains(attribute.head.name.as_str()));
    let is_unused = |name: &str| lists_inputs && !inputs.contains(name) && !is_named(name);
    let (mut target, mut unused) = (None, Vec::new());
    for (position, attribute) in attributes.iter_mut().enumerate() {
        let ColumnHeader { name, declared } = &attribute.head;
        if gathers
            && *declared == Declared::Number
            && position != class
            && (name == Table::ARRAY || !is_named(name))
        {
            attribute.slot = Slot::Sparse(gathered);
            gathered += 1;
        } else {
            attribute.slot = Slot::Plain(heads.len());
            let mut head = attribute.head.clone();
            if position != class && is_unused(&head.name) {
                head.declared = Declared::Hidden;
                unused.push(head.name.clone());
            }
            target = target.or((position == class).then_some(heads.len()));
            heads.push(head);
            zeros.push(attribute.zero());
        }
    }

    heads.extend((gathered > 0).then(|| ColumnHeader::new(Table::ARRAY, Declared::Sparse)));
    let (width, place, mut cells, mut bytes) = (zeros.len(), file.clone(), 0, 0);
    let chunks = chunks.map(move |chunk| {
        let chunk = chunk?;
        let (lines, length) = chunk.size();
        (cells, bytes) = (cells + lines * width, bytes + length);
        limits::SPARSE_CELLS.check(if cells > 1 << 23 { cells / bytes } else { 0 }).at(&place)?;
        Ok(chunk)
    });
    let relation = Arc::new(Relation { file, attributes, zeros });
    // Any row may be the first to have a weight.
    let must_read_whole = options.expected.is_none();
    let left_out = format!("left out {}, which @inputs does not list", some_of(&unused));
    let notes = Vec::from_iter((!unused.is_empty()).then(|| Warning::new(Code::Skipped, left_out)));
    Ok(Source {
        target,
        must_read_whole,
        notes,
        form: Form::Arff(relation.clone()),
        ..Source::new(heads, chunks, move |chunk| relation.block(chunk))
    })
}

impl Attribute {
    fn parse(declaration: &str) -> Result<Self, Cause> {
        let mut words = Words(declaration);
        let name = words.word(|c| c.is_whitespace() || c == '{')?.unwrap_or("?".into());
        let mut values = IndexSet::default();
        let declared = if words.take('{') {
            // Weka parts values at spaces too, but other writers leave spaces unquoted between
            // commas. Both readings are declared, and each row picks one.
            let mut lenient = Words(words.0);
            let commas = words.0.contains(',');
            if commas {
                values.extend(lenient.values(|c| matches!(c, ',' | '}'))?);
            }
            match words.values(|c| is_separator(c) || c == '}') {
                Err(_) if commas => {}
                strict => values.extend(strict?),
            }
            Declared::Nominal
        } else {
            let kind = words.word(|c| !c.is_alphabetic())?.unwrap_or_default();
            match kind.to_ascii_lowercase().as_str() {
                "numeric" | "real" | "integer" => Declared::Number,
                "string" => Declared::Strings,
                "date" => {
                    let pattern =
                        words.word(char::is_whitespace)?.filter(|pattern| !pattern.is_empty());
                    Declared::Date(pattern.map(|pattern| strftime(&pattern)))
                }
                "relational" => {
                    let found = format!("attribute {name:?} is relational");
                    return Err(Cause::unsupported(
                        found,
                        "flatten it to one row for each instance",
                    ));
                }
                _ => return invalid(format!("attribute {name:?} has the unknown type {kind:?}")),
            }
        };
        Ok(Self { head: ColumnHeader::new(name, declared), values, slot: Slot::Plain(0) })
    }

    /// The value of a cell that a sparse row leaves out. Weka stores a nominal value as its
    /// position, so the first is zero. Strings and dates have no zero that a file's author could
    /// have meant, and are missing.
    fn zero(&self) -> String {
        let number = (self.head.declared == Declared::Number).then(|| "0".to_owned());
        self.values.first().cloned().or(number).unwrap_or_default()
    }
}

/// Translates a pattern of Java's `SimpleDateFormat`.
fn strftime(java: &str) -> String {
    let (mut pattern, mut quoted) = (String::new(), false);
    let letters: Vec<char> = java.chars().collect();
    for run in letters.chunk_by(|a, b| a == b && a.is_ascii_alphabetic()) {
        let literal = String::from_iter(run).replace('%', "%%");
        quoted ^= run == ['\''];
        let field = match (run[0], run.len()) {
            ('\'', _) => "",
            _ if quoted => &literal,
            ('y', 2) => "%y",
            ('y', _) => "%Y",
            ('M', 1 | 2) => "%m",
            ('M', _) => "%B",
            ('d', _) => "%d",
            ('D', _) => "%j",
            ('E', _) => "%A",
            ('H' | 'k', _) => "%H",
            ('h', _) => "%I",
            ('a', _) => "%p",
            ('m', _) => "%M",
            ('s', _) => "%S",
            ('S', _) if pattern.ends_with('.') => {
                pattern.pop();
                "%.f"
            }
            ('S', _) => "%3f",
            ('z' | 'Z' | 'X', _) => "%#z",
            _ => &literal,
        };
        pattern += field;
    }
    pattern
}

fn is_separator(c: char) -> bool {
    c == ',' || c.is_ascii_whitespace()
}

/// The rest of a line.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    /// Takes this character, if it is next after any spaces.
    fn take(&mut self, mark: char) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(mark).map(|rest| self.0 = rest).is_some()
    }

    /// The values of a list, up to its closing brace.
    fn values(&mut self, end: impl Fn(char) -> bool) -> Result<Vec<String>, Cause> {
        let mut values = Vec::new();
        while !self.take('}') {
            let before = self.0.len();
            values.extend(self.word(&end)?.map(Cow::into_owned));
            if !self.take(',') && self.0.len() == before {
                return invalid("the list of values is not closed");
            }
        }
        Ok(values)
    }

    /// The number of values before any weight, if spaces part them as commas do.
    fn count(mut self) -> Option<usize> {
        let mut count = 0;
        while !self.is_done() && !self.take('{') {
            self.word(|c| is_separator(c) || c == '{').ok()?;
            self.take(',');
            count += 1;
        }
        Some(count)
    }

    fn is_done(&self) -> bool {
        matches!(self.0.trim_start().chars().next(), None | Some('%'))
    }

    /// A quoted string, or the text before an `end`. A bare `?`, or KEEL's `<null>`, is `None`.
    fn word(&mut self, end: impl Fn(char) -> bool) -> Result<Option<Cow<'a, str>>, Cause> {
        let Some(quote) = ['\'', '"'].into_iter().find(|&quote| self.take(quote)) else {
            let (word, rest) =
                self.0.split_at(self.0.find(|c| c == '%' || end(c)).unwrap_or(self.0.len()));
            self.0 = rest;
            return Ok(Some(word.trim_end())
                .filter(|word| !matches!(*word, "?" | "<null>"))
                .map(Cow::Borrowed));
        };
        let (mut word, mut letters) = (String::new(), self.0.chars());
        while let Some(letter) = letters.next() {
            word.push(match letter {
                '\\' => match letters.next() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('t') => '\t',
                    other => other.unwrap_or('\\'),
                },
                _ if letter == quote => {
                    self.0 = letters.as_str();
                    return Ok(Some(word.into()));
                }
                _ => letter,
            });
        }
        Err(Cause::OpenQuote)
    }
}

/// A block that is being built.
#[derive(Default)]
struct Rows {
    grid: Grid,
    zeros: Vec<Range<usize>>,
    starts: Vec<usize>,
    entries: (Vec<u32>, Vec<f64>),
}

impl Relation {
    fn block(&self, chunk: Chunk) -> Result<Block> {
        let (mut block, mut rows) = (Block::default(), Rows::default());
        rows.zeros = self.zeros.iter().map(|zero| rows.grid.store(zero)).collect();
        chunk.each_line(&self.file, |line, text| {
            if !text.starts_with('%') {
                if let Some(weight) = self.row(text, &mut rows)? {
                    block.weights.resize(block.places.rows(), 1.0);
                    block.weights.push(weight);
                }
                block.places.push_line(&self.file, line);
            }
            Ok(())
        })?;
        let Rows { grid, mut starts, entries: (columns, values), .. } = rows;
        block.columns = grid.into_columns(self.zeros.len());
        starts.push(columns.len());
        let width = self.attributes.len() - self.zeros.len();
        if width > 0 {
            let matrix = SparseMatrix::new(width, starts, columns, values).at(&self.file)?;
            block.columns.push(Raw::Ready(Cells::Sparse(matrix)));
        }
        Ok(block)
    }

    /// Adds a row, and returns its weight if it states one.
    fn row(&self, text: &str, rows: &mut Rows) -> Result<Option<f64>, Cause> {
        let mut words = Words(text);
        rows.starts.push(rows.entries.0.len());
        rows.grid.spans.extend_from_slice(&rows.zeros);
        limits::CELLS.check(rows.grid.spans.len())?;
        self.cells(&mut words, &mut |attribute, word, _| self.set(attribute, word, rows))?;
        words.take(',');
        if words.is_done() {
            return Ok(None);
        }
        if !words.take('{') {
            return Err(self.ragged(self.attributes.len() + words.0.split(',').count(), text));
        }
        match words.word(|c| c == '}')?.and_then(|weight| weight.parse().ok()) {
            Some(weight) if words.take('}') && words.is_done() => Ok(Some(weight)),
            _ => invalid("a row's weight must be a number in braces"),
        }
    }

    /// The span of each plain column's cell in a row, unless the row is sparse and leaves it out.
    pub fn written_row(&self, text: &str) -> Result<Vec<Option<Range<usize>>>, Cause> {
        let mut spans = vec![None; self.zeros.len()];
        self.cells(&mut Words(text), &mut |attribute, _, [before, after]| {
            if let Slot::Plain(column) = attribute.slot {
                let cell = before[..before.len() - after.len()].trim_start();
                let start = text.len() - after.len() - cell.len();
                spans[column] = Some(start..start + cell.trim_end().len());
            }
            Ok(())
        })?;
        Ok(spans)
    }

    fn cells(&self, words: &mut Words, visit: Visit) -> Result<(), Cause> {
        if words.take('{') { self.sparse(words, visit) } else { self.dense(words, visit) }
    }

    fn ragged(&self, found: usize, text: &str) -> Cause {
        Cause::Ragged { expected: self.attributes.len(), found, text: excerpt(text) }
    }

    fn dense(&self, words: &mut Words, visit: Visit) -> Result<(), Cause> {
        // Weka parts values at spaces too. Where that gives a wrong count, a space between commas
        // is kept as part of a value.
        let text = words.0;
        let spaces = !text.contains(',')
            || text.contains(' ') && Words(text).count() == Some(self.attributes.len());
        for (found, attribute) in self.attributes.iter().enumerate() {
            let parted = found > 0 && words.take(',');
            if !parted && words.is_done() {
                return Err(self.ragged(found, text));
            }
            let before = words.0;
            let word = words.word(|c| matches!(c, ',' | '\t' | '{') || c == ' ' && spaces)?;
            visit(attribute, word, [before, words.0])?;
        }
        Ok(())
    }

    fn sparse(&self, words: &mut Words, visit: Visit) -> Result<(), Cause> {
        let (mut least, width) = (0, self.attributes.len());
        while !words.take('}') {
            let index = words.word(char::is_whitespace)?.and_then(|index| index.parse().ok());
            let Some(index) = index.filter(|index| (least..width).contains(index)) else {
                return invalid(format!(
                    "a sparse row's indices must ascend and stay below {width}"
                ));
            };
            let before = words.0;
            let word = words.word(|c| matches!(c, ',' | '}'))?;
            visit(&self.attributes[index], word, [before, words.0])?;
            words.take(',');
            least = index + 1;
        }
        Ok(())
    }

    fn set(
        &self,
        attribute: &Attribute,
        word: Option<Cow<str>>,
        rows: &mut Rows,
    ) -> Result<(), Cause> {
        let stray = |value: &str, wanted: &str| Cause::Stray {
            column: attribute.head.name.clone(),
            value: excerpt(value),
            wanted: wanted.to_owned(),
        };
        let cell = word.as_deref().unwrap_or("");
        if attribute.head.declared == Declared::Nominal
            && !cell.is_empty()
            && !attribute.values.contains(cell)
        {
            return invalid(stray(cell, "among its declared values"));
        }
        match attribute.slot {
            Slot::Plain(column) => {
                let row = rows.grid.spans.len() - self.zeros.len();
                rows.grid.spans[row + column] = rows.grid.store(cell);
            }
            Slot::Sparse(column) => {
                let value = if cell.is_empty() { Ok(f64::NAN) } else { cell.parse() };
                rows.entries.extend([(column, value.map_err(|_| stray(cell, "a number"))?)]);
            }
        }
        Ok(())
    }
}
