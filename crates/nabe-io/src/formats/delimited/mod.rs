//! Comma-separated values and their kin.

mod layout;
mod split;

use foldhash::HashSet;
use nabe::Warning;
use nabe::advice::OptionName;

use self::layout::Layout;
use self::split::{Dialect, SPACES, Splitter};
use super::text::{Piece, Text};
use crate::block::{BLOCK_BYTES, Block, Declared, Grid, Head, Source};
use crate::cells::is_positional;
use crate::error::{At, excerpt, overridden_by};
use crate::{Cause, Decimal, Options, Place, Result, limits};

/// How to cut one file's rows into cells.
struct Rows {
    file: Place,
    dialect: Dialect,
    width: usize,
    /// The cells that a row must have. Columns past the last name may be left off.
    fewest: usize,
    /// Whether a row of bare delimiters is a row of missing cells, and not a blank one.
    keeps_empty: bool,
}

pub fn open(mut text: Text, options: &Options) -> Result<Source> {
    let file = text.file.clone();
    let skip = options.skip.unwrap_or(0);
    let skipped: usize = text.head().split_inclusive('\n').take(skip).map(str::len).sum();
    let layout = Layout::guess(&text.head()[skipped..], skip + 1, options);
    let Some(first) = layout.rows.first() else {
        let cause =
            if text.head()[skipped..].contains('"') { Cause::OpenQuote } else { Cause::Empty };
        return Err(cause).at(&file.line(skip + 1));
    };
    limits::COLUMNS.check(first.cells.len()).at(&file.line(first.first_line))?;
    let header = options.header.unwrap_or_else(|| layout.has_header(options));
    let above = if header { first.last_line } else { first.first_line - 1 };
    if above > 0 {
        text.take_lines(|line, _| line == above)?;
    }

    let mut notes = layout_notes(&layout, header, options);
    let names = if header { header_names(&layout) } else { vec![String::new(); first.cells.len()] };
    let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let used = |row: &layout::Row| {
        row.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    };
    let width = layout.rows.iter().map(used).fold(named, usize::max).min(names.len());
    let heads =
        if header { heads(&names[..width], &mut notes) } else { positional(width, options) };
    let has_target = heads.iter().any(|head| Some(&head.name) == options.target.as_ref());
    let keeps_empty = options.expected.is_some() && !has_target;
    let (dialect, fewest) = (layout.dialect, if header { named } else { width });
    let rows = Rows { file, dialect, width, fewest, keeps_empty };

    let pieces = text.pieces(BLOCK_BYTES, move |bytes| dialect.after_last_row(bytes));
    Ok(Source {
        target: fewest.checked_sub(1),
        decimal: (dialect.delimiter == b',').then_some(Decimal::Point),
        doubts_point: dialect.delimiter == b';',
        notes,
        ..Source::new(heads, pieces, move |piece| rows.block(piece))
    })
}

fn layout_notes(layout: &Layout, header: bool, options: &Options) -> Vec<Warning> {
    let mut notes = Vec::new();
    let delimiter = match layout.dialect.delimiter {
        b',' | b'\n' => None,
        b'\t' => Some("tabs".to_owned()),
        SPACES => Some("spaces".to_owned()),
        other => Some(format!("{:?}", char::from(other))),
    };
    if let (Some(delimiter), None) = (delimiter, options.delimiter) {
        let advice = overridden_by(format!("split cells at {delimiter}"), OptionName::Delimiter);
        notes.push(Warning::advising(None, "delimiter", advice));
    }
    if let Some(title) = layout.titles.first() {
        let (title, line) = (excerpt(&title.cells.concat()), layout.rows[0].first_line);
        let guess = format!("skipped {title:?} and started the table at line {line}");
        notes.push(Warning::advising(None, "title", overridden_by(guess, OptionName::Skip)));
    }
    if !header && options.header.is_none() {
        let guess = "the first row looks like data, so the columns are c1, c2, …";
        notes.push(Warning::advising(None, "header", overridden_by(guess, OptionName::Header)));
    }
    notes
}

/// R writes no name above its column of row names, and quotes those that it does write.
fn header_names(layout: &Layout) -> Vec<String> {
    let (header, body) = (&layout.rows[0], &layout.rows[1..]);
    let mut seen = HashSet::default();
    let row_names = header.starts_quoted
        && body
            .iter()
            .all(|row| row.cells.len() == header.cells.len() + 1 && seen.insert(&row.cells[0]))
        && body.iter().any(|row| row.cells.last().is_some_and(|cell| !cell.is_empty()));
    row_names.then(String::new).into_iter().chain(header.cells.iter().cloned()).collect()
}

/// Distinct names for the columns of a header.
pub fn heads(names: &[String], notes: &mut Vec<Warning>) -> Vec<Head> {
    let given: HashSet<&String> = names.iter().collect();
    let mut taken = HashSet::default();
    let mut renamed = None;
    let head = |(position, name): (usize, &String)| {
        let mut unique = if name.is_empty() { format!("c{}", position + 1) } else { name.clone() };
        while taken.contains(&unique) || unique != *name && given.contains(&unique) {
            unique = format!("{unique}_{}", position + 1);
            renamed.get_or_insert_with(|| (name.clone(), unique.clone()));
        }
        taken.insert(unique.clone());
        let index = position == 0 && names.len() > 1 && matches!(name.as_str(), "" | "Unnamed: 0");
        Head::new(unique, if index { Declared::Index } else { Declared::Nothing })
    };
    let heads = names.iter().enumerate().map(head).collect();
    if let Some((name, unique)) = renamed {
        let message =
            format!("repeated names carry their position: a later {name:?} is {unique:?}");
        notes.push(Warning::about(&unique, "renamed", message));
    }
    heads
}

/// `c1`, `c2`, …, or else a model's own such names, if the file has just its columns.
fn positional(width: usize, options: &Options) -> Vec<Head> {
    let mut names: Vec<String> = (1..=width).map(|position| format!("c{position}")).collect();
    if let Some(expected) = &options.expected
        && expected.len() == width
        && expected.iter().all(|column| is_positional(&column.name))
    {
        names = expected.iter().map(|column| column.name.clone()).collect();
        names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    }
    names.into_iter().map(|name| Head::new(name, Declared::Nothing)).collect()
}

impl Rows {
    fn block(&self, piece: Piece) -> Result<Block> {
        let first_line = piece.line;
        let mut text = piece.into_string(&self.file)?;
        let mut splitter = Splitter::new(&text, self.dialect, first_line);
        let (mut block, mut spans) = (Block::default(), Vec::with_capacity(text.len() / 6));
        loop {
            let (line, start) = (splitter.line, spans.len());
            let row = match splitter.row(&mut spans, limits::COLUMNS.most()) {
                None => break,
                Some(Ok(row)) => row,
                Some(Err(_)) => return Err(Cause::OpenQuote.at(&self.file.line(splitter.line))),
            };
            let cells = &spans[start..];
            let found = cells.len();
            let blank = found <= 1 && row.trim().is_empty();
            if blank || !self.keeps_empty && cells.iter().all(|span| span.is_empty()) {
                spans.truncate(start);
                continue;
            }
            if found < self.fewest || cells.iter().skip(self.width).any(|span| !span.is_empty()) {
                return Err(Cause::Ragged {
                    expected: self.width,
                    found,
                    text: excerpt(row.trim()),
                }
                .at(&self.file.line(line)));
            }
            if cells[0].len() <= 12 && is_total(splitter.cell(&cells[0])) && block.notes.is_empty()
            {
                block.notes.push(Warning::new(
                    "total",
                    "a row starts with \"Total\"; remove it if it sums the others",
                ));
            }
            spans.resize(start + self.width, 0..0);
            limits::CELLS.check(spans.len().saturating_sub(text.len())).at(&self.file)?;
            block.places.push_line(&self.file, line);
        }
        let rewritten = splitter.rewritten;
        text.push_str(&rewritten);
        block.columns = Grid { text, spans }.into_columns(self.width);
        Ok(block)
    }
}

fn is_total(cell: &str) -> bool {
    ["total", "totals", "total:", "grand total"].iter().any(|word| word.eq_ignore_ascii_case(cell))
}
