//! Comma-separated values and other delimited text.

mod annotations;
mod footer;
mod layout;
pub mod split;
mod totals;

use std::ops::Range;

use foldhash::HashSet;
use nabe::advice::OptionName;
use nabe::{Code, Warning};

use self::annotations::Annotations;
use self::footer::FirstColumn;
use self::layout::{Layout, is_value};
use self::split::{Dialect, SPACES, Splitter};
use super::text::{Chunk, Text};
use crate::block::{BLOCK_BYTES, Block, ColumnHeader, Declared, Grid, Source};
use crate::cells::is_positional;
use crate::cells::number::is_number;
use crate::error::{At, excerpt, guessed, some_of};
use crate::original::Form;
use crate::{Cause, Decimal, Options, Place, Result, limits};

/// The rules for splitting one file's rows into cells.
struct Rows {
    file: Place,
    dialect: Dialect,
    width: usize,
    /// The number of cells that a row must have. Columns past the last name may be left off.
    fewest: usize,
    /// Whether a row of bare delimiters is a row of missing cells, and not a blank one.
    keeps_empty: bool,
    /// Whether rows of bare delimiters are also kept at the end of the file, where spreadsheets
    /// leave them behind.
    keeps_last_empty: bool,
    /// The line at which the first block starts.
    first_line: usize,
    /// The header's cells, by which it is known if it comes again.
    header: Vec<String>,
    names: HashSet<String>,
    first_column: FirstColumn,
    /// Whether only strings are quoted, as in the text that stands for a workbook's sheet.
    typed: bool,
}

/// Opens delimited text. In `typed` text, strings are quoted, and numbers are bare and have a
/// decimal point.
pub fn open(mut text: Text, options: &Options, typed: bool) -> Result<Source> {
    let file = text.file.clone();
    let skip = options.skip.unwrap_or(0);
    let skipped: usize = text.head().split_inclusive('\n').take(skip).map(str::len).sum();
    // Judging the layout would go over a runaway line many times before it is refused.
    for (line, cells) in (skip + 1..).zip(text.head()[skipped..].lines()) {
        limits::LINE.check(cells.len()).at(&file.line(line))?;
    }
    let layout = Layout::guess(&text.head()[skipped..], skip + 1, options);
    let Some(first) = layout.rows.first() else {
        let cause =
            if text.head()[skipped..].contains('"') { Cause::OpenQuote } else { Cause::Empty };
        return Err(cause).at(&file.line(skip + 1));
    };
    limits::COLUMNS.check(first.cells.len()).at(&file.line(first.first_line))?;
    let header = options.header.unwrap_or_else(|| layout.has_header(options));
    let annotations =
        if header { Annotations::find(&layout.rows[1..]) } else { Annotations::default() };
    let above =
        if header { annotations.last().unwrap_or(first).last_line } else { first.first_line - 1 };
    if above > 0 {
        text.take_lines(|line, _| line == above)?;
    }

    let mut notes = layout_notes(&layout, header, options);
    let body = &layout.rows[layout.rows.partition_point(|row| row.first_line <= above)..];
    let leading = if header { leading_column(first, body) } else { None };
    let names = match header {
        true => [Vec::from_iter(leading.map(|_| String::new())), first.cells.clone()].concat(),
        false => vec![String::new(); first.cells.len()],
    };
    let used =
        |cells: &[String]| cells.iter().rposition(|it| !it.is_empty()).map_or(0, |at| at + 1);
    let named = used(&names);
    let width = layout.rows.iter().map(|row| used(&row.cells)).fold(named, usize::max);
    let width = width.min(names.len());
    let mut heads =
        if header { heads(&names[..width], &mut notes) } else { positional(width, options) };
    let class = annotations.apply(&mut heads);
    notes.extend(annotations.last().map(|last| annotation_note(first, last, &heads)));
    if leading == Some(Leading::Labels) {
        let message = "the header is one name short, so the first column is taken to be the one with no name, c1";
        notes.push(Warning::new(Code::Header, message));
    }
    let labels_first = leading == Some(Leading::Labels)
        && body.iter().take(20).all(|row| row.cells.last().is_some_and(|cell| is_number(cell)));
    let has_target = heads.iter().any(|head| Some(&head.name) == options.target.as_ref());
    let keeps_last_empty = options.expected.is_some() && !has_target && width > 1;
    // Where each row gets an answer, none may be dropped, or the later answers would slide up.
    let is_answered = options.no_target && !options.all_as_typed;
    // In a sheet of labelled rows, an empty one is a spacer.
    let is_spacer = typed && has_target && width > 1;
    let keeps_empty = options.expected.is_some() && !has_target || is_answered && !is_spacer;
    let (dialect, fewest) = (layout.dialect, if header { named } else { width });
    let last = heads[..fewest].iter().rposition(|head| head.declared != Declared::Hidden);
    let target = class.or(labels_first.then_some(0)).or(last);
    let is_distinctive =
        header && width > 1 && !names.iter().all(|name| name.is_empty() || is_number(name));
    let header = if is_distinctive { first.cells.clone() } else { Vec::new() };
    let first_column = FirstColumn::new(body, names.len());
    let names = header.iter().cloned().collect();
    let rows = Rows {
        file,
        dialect,
        width,
        fewest,
        keeps_empty,
        keeps_last_empty,
        first_line: above + 1,
        header,
        names,
        first_column,
        typed,
    };

    let chunks = text.chunks(BLOCK_BYTES, move |bytes| dialect.after_last_row(bytes));
    Ok(Source {
        target,
        decimal: (dialect.delimiter == b',').then_some(Decimal::Point),
        point_is_ambiguous: dialect.delimiter == b';',
        notes,
        form: Form::Delimited(dialect),
        ..Source::new(heads, chunks, move |chunk| rows.block(chunk))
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
        let guess = format!("split cells at {delimiter}");
        notes.push(guessed(Code::Delimiter, guess, OptionName::Delimiter));
    }
    if let Some(title) = layout.titles.first() {
        let (title, line) = (excerpt(&title.cells.concat()), layout.rows[0].first_line);
        let guess = format!("skipped {title:?} and started the table at line {line}");
        notes.push(guessed(Code::Title, guess, OptionName::Skip));
    }
    if !header && options.header.is_none() {
        let guess = "the first row looks like data, so the columns are c1, c2, …";
        notes.push(guessed(Code::Header, guess, OptionName::Header));
    }
    notes
}

fn annotation_note(header: &layout::Row, last: &layout::Row, heads: &[ColumnHeader]) -> Warning {
    let lines = match header.last_line + 1 {
        line if line == last.last_line => format!("line {line} as a description"),
        line => format!("lines {line} to {} as descriptions", last.last_line),
    };
    let hidden = heads.iter().filter(|head| head.declared == Declared::Hidden);
    let left_out = match &Vec::from_iter(hidden.map(|head| &head.name))[..] {
        [] => String::new(),
        names => format!(", and left out {} as they say", some_of(names)),
    };
    Warning::new(Code::Title, format!("took {lines} of the columns and not as data{left_out}"))
}

/// A first column that the header has no cell for.
#[derive(Clone, Copy, PartialEq)]
enum Leading {
    /// Row names that are distinct in each row, as R writes them.
    RowNames,
    /// Words that repeat.
    Labels,
}

fn leading_column(header: &layout::Row, body: &[layout::Row]) -> Option<Leading> {
    let longer =
        Vec::from_iter(body.iter().filter(|row| row.cells.len() == header.cells.len() + 1));
    if 10 * longer.len() < 9 * body.len()
        || longer.iter().all(|row| row.cells[header.cells.len()].is_empty())
    {
        return None;
    }
    let mut cells = longer.iter().map(|row| &row.cells[0]);
    let distinct = cells.clone().collect::<HashSet<_>>().len() == longer.len();
    let words = longer.len() > 1 && cells.clone().all(|cell| !is_value(cell));
    let counts =
        longer.len() > 2 && (1..).zip(&mut cells).all(|(row, cell)| cell.parse() == Ok(row));
    match distinct {
        true => (header.starts_quoted || words || counts).then_some(Leading::RowNames),
        false => words.then_some(Leading::Labels),
    }
}

/// Distinct names for the columns of a header.
pub fn heads(names: &[String], notes: &mut Vec<Warning>) -> Vec<ColumnHeader> {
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
        let declared = match name.is_empty() || name.starts_with("Unnamed: ") {
            true if position == 0 && names.len() > 1 => Declared::Index,
            true => Declared::Unnamed,
            false => Declared::Nothing,
        };
        ColumnHeader::new(unique, declared)
    };
    let heads = names.iter().enumerate().map(head).collect();
    if let Some((name, unique)) = renamed {
        let message =
            format!("repeated names carry their position: a later {name:?} is {unique:?}");
        notes.push(Warning::about(&unique, Code::Renamed, message));
    }
    heads
}

/// The names `c1`, `c2`, …, or else a model's own such names, if the file has just its columns.
fn positional(width: usize, options: &Options) -> Vec<ColumnHeader> {
    let mut names: Vec<String> = (1..=width).map(|position| format!("c{position}")).collect();
    if let Some(expected) = &options.expected
        && expected.len() == width
        && expected.iter().all(|column| is_positional(&column.name))
    {
        names = expected.iter().map(|column| column.name.clone()).collect();
        names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    }
    names.into_iter().map(|name| ColumnHeader::new(name, Declared::Nothing)).collect()
}

impl Rows {
    fn block(&self, chunk: Chunk) -> Result<Block> {
        let (first_line, is_last) = (chunk.line, chunk.is_last);
        let (mut text, mut block) = (chunk.into_string(&self.file)?, Block::default());
        if is_last
            && let Some((start, row)) = self.first_column.footer(&text, first_line, self.dialect)
        {
            let (place, words) =
                (self.file.line(row.first_line), excerpt(row.cells.join(" ").trim()));
            let message = format!("skipped the footer that starts with {words:?} at {place}");
            block.notes.push(Warning::new(Code::Footer, message));
            text.truncate(start);
        }
        let mut splitter = Splitter::new(&text, self.dialect, first_line);
        let mut spans = Vec::with_capacity(text.len() / 6);
        let (mut lines, mut labelled, mut has_header) = (Vec::new(), Vec::new(), false);
        // The rows up to the last that was written as more than a blank.
        let mut written = 0;
        loop {
            let (line, start) = (splitter.line, spans.len());
            let Some(row) = splitter.row(&mut spans, limits::COLUMNS.most()) else { break };
            let row = row.map_err(|_| Cause::OpenQuote.at(&self.file.line(splitter.line)))?;
            let at_line = |cause: Cause| cause.at(&self.file.line(line));
            let cells = &spans[start..];
            let found = cells.len();
            let blank = found <= 1 && row.trim().is_empty();
            let empty = cells.iter().all(|span| span.is_empty());
            // In a table of one column, a blank line is how a spreadsheet writes an empty cell.
            if blank && self.width > 1 || empty && !self.keeps_empty {
                spans.truncate(start);
                continue;
            }
            if self.repeats_header(cells, &splitter).map_err(at_line)? {
                has_header = true;
                spans.truncate(start);
                continue;
            }
            if found < self.fewest && !empty
                || cells.iter().skip(self.width).any(|span| !span.is_empty())
            {
                let text = excerpt(row.trim());
                return Err(at_line(Cause::Ragged { expected: self.width, found, text }));
            }
            let mut first = cells.iter().take(totals::LABEL_CELLS);
            if first.any(|span| totals::is_total(splitter.cell(span))) {
                labelled.push(lines.len());
            }
            spans.resize(start + self.width, 0..0);
            limits::CELLS.check(spans.len().saturating_sub(text.len())).at(&self.file)?;
            lines.push(line);
            if !empty || !blank && (self.keeps_last_empty || self.width == 1) {
                written = lines.len();
            }
        }
        if is_last {
            lines.truncate(written);
            spans.truncate(written * self.width);
        }
        let rows = spans.chunks_exact(self.width.max(1));
        let rows = rows.map(|row| row.iter().map(|span| splitter.cell(span)));
        let totals = totals::find(rows, self.width, &labelled, first_line == self.first_line)
            .map_err(|row| {
                let reason =
                    "this row is named and sized like a total, but is no sum of those above";
                let fix = "remove it if it is a total, or rename it if it is data";
                Cause::refused(reason, fix).at(&self.file.line(lines[row]))
            })?;
        let kept = (0..lines.len()).filter(|row| totals.binary_search(row).is_err());
        kept.clone().for_each(|row| block.places.push_line(&self.file, lines[row]));
        if let Some(&first) = totals.first() {
            let place = self.file.line(lines[first]);
            let message = format!("skipped rows that sum those above them, such as {place}");
            block.notes.push(Warning::new(Code::Total, message));
            spans =
                kept.flat_map(|row| &spans[row * self.width..][..self.width]).cloned().collect();
        }
        if has_header {
            block.notes.push(Warning::new(Code::Header, "skipped rows that repeat the header"));
        }
        let is_bare =
            |span: &Range<usize>| span.start < text.len() && !text[..span.start].ends_with('"');
        let literals = if self.typed { spans.iter().map(is_bare).collect() } else { Vec::new() };
        let rewritten = splitter.rewritten;
        text.push_str(&rewritten);
        block.columns = Grid { text, spans, literals }.into_columns(self.width);
        Ok(block)
    }

    /// Whether a row is the header again, as where files were joined. If it has the names in
    /// another order, the rows after it cannot be trusted.
    #[inline]
    fn repeats_header(&self, cells: &[Range<usize>], splitter: &Splitter) -> Result<bool, Cause> {
        if cells.len() != self.header.len() || cells.is_empty() {
            return Ok(false);
        }
        // The first cell is tested last, since it may hold the joined file's byte-order mark.
        let name = |span| splitter.cell(span).trim_start_matches('\u{feff}').trim_matches('"');
        let is_name = |span: &Range<usize>| self.names.contains(splitter.cell(span));
        if !cells[1..].iter().all(is_name) {
            return Ok(false);
        }
        let mut found = Vec::from_iter(cells.iter().map(name));
        let mut known = Vec::from_iter(self.header.iter().map(String::as_str));
        if found == known {
            return Ok(true);
        }
        found.sort_unstable();
        known.sort_unstable();
        if found != known {
            return Ok(false);
        }
        let fix = "put the files that were joined in one folder, where columns are matched by name";
        Err(Cause::refused("the header comes again here, with its columns in another order", fix))
    }
}
