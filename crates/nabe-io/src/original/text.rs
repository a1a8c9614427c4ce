//! Delimited text, ARFF and JSON, copied byte for byte but for the gaps.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use memchr::memchr_iter;

use super::fills::{self, Fill, Filled};
use super::{Form, Original, json};
use crate::cells::Plan;
use crate::cells::formula::{MARK, is_active};
use crate::error::{At, excerpt};
use crate::formats::arff::Relation;
use crate::formats::delimited::split::{Dialect, SPACES, Splitter};
use crate::formats::json_lines::{document_rows, standardized};
use crate::formats::text::{Text, stated_encoding};
use crate::output::Output;
use crate::{Cause, Result, limits};

/// A span of text, and what replaces it.
pub type Edit = (Range<usize>, String);
pub type RowFills<'a> = [(&'a Plan, &'a Fill)];

/// Returns the first cell that was marked as no formula.
pub fn write(
    original: &Original,
    columns: &[Filled],
    output: Output,
    verbatim: bool,
) -> Result<Option<String>> {
    let part = &original.parts[0];
    let bytes = part.bytes.as_ref();
    let stated = stated_encoding(&part.options).at(&part.file)?;
    limits::check_growth(bytes.len()).at(&part.file)?;
    let (text, encoding, _) = stated.unwrap_or(UTF_8).decode(bytes);
    let lines = match Text::new(part.input(), &part.options)?.returns {
        true => Cow::Owned(text.replace('\r', "\n")),
        false => Cow::Borrowed(&*text),
    };
    let rows = rows(original, &lines)?;
    let row = |row: usize| &lines[rows[row].clone()];
    let (([names, _], _), mut edits) = (part.blocks()?, Vec::new());
    for (at, fills) in fills::by_row(columns) {
        let found = match &part.form {
            Form::Delimited(dialect) => Ok(delimited(*dialect, row(at), &fills, &row, verbatim)),
            Form::Arff(relation) => arff(relation, row(at), &fills, &row),
            _ => json::edits(&names, row(at), &fills, &row),
        };
        edits.extend(moved(found.at(&original.places.get(at))?, rows[at].start));
    }
    let mut marked = None;
    if let (Form::Delimited(dialect), false) = (&part.form, verbatim) {
        let marks = formula_marks(&lines, *dialect);
        marked = marks.first().map(|cell| excerpt(lines[cell.clone()].trim_end_matches('"')));
        edits.extend(marks.into_iter().map(|cell| (cell.start..cell.start, MARK.to_string())));
    }
    // Standard output is always plain UTF-8.
    let is_file = !output.extension.is_empty();
    let has_mark = is_file && Encoding::for_bom(bytes).is_some();
    let pieces = has_mark.then_some("\u{feff}").into_iter().chain(edited(&text, &mut edits));
    let (place, mut output) = (output.place.clone(), BufWriter::new(output));
    let encoding = if is_file { encoding } else { UTF_8 };
    pieces.into_iter().try_for_each(|piece| encode(piece, encoding, &mut output)).at(&place)?;
    output.into_inner().map_err(io::IntoInnerError::into_error).at(&place)?.commit()?;
    Ok(marked)
}

fn moved(edits: Vec<Edit>, by: usize) -> impl Iterator<Item = Edit> {
    edits.into_iter().map(move |(span, text)| (span.start + by..span.end + by, text))
}

/// The pieces of the text once it is edited. An edit within an earlier one is void.
pub fn edited<'a>(text: &'a str, edits: &'a mut [Edit]) -> Vec<&'a str> {
    edits.sort_by_key(|(span, _)| span.start);
    let (mut pieces, mut copied) = (Vec::new(), 0);
    for (span, new) in &*edits {
        if span.start >= copied {
            pieces.extend([&text[copied..span.start], new]);
            copied = span.end;
        }
    }
    pieces.push(&text[copied..]);
    pieces
}

fn encode(text: &str, encoding: &'static Encoding, output: &mut impl Write) -> io::Result<()> {
    // The library decodes UTF-16, but does not encode it.
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return text.encode_utf16().try_for_each(|unit| output.write_all(&bytes(unit)));
    }
    output.write_all(&encoding.encode(text).0)
}

/// The span of each row. A row of delimited text may span lines, so it is given the rest of the
/// text.
fn rows(original: &Original, text: &str) -> Result<Vec<Range<usize>>> {
    let (part, places) = (&original.parts[0], &original.places);
    if let Form::JsonDocument = part.form {
        return Ok(document_rows(&standardized(text), &part.options).at(&part.file)?.0);
    }
    let mut ends = memchr_iter(b'\n', text.as_bytes());
    let (mut line, mut start, mut end) = (1, 0, ends.next().unwrap_or(text.len()));
    let span = |row| {
        while line < places.number(row) {
            (line, start, end) =
                (line + 1, text.len().min(end + 1), ends.next().unwrap_or(text.len()));
        }
        start..if let Form::Delimited(_) = part.form { text.len() } else { end }
    };
    Ok((0..places.rows()).map(span).collect())
}

fn delimited<'a>(
    dialect: Dialect,
    text: &str,
    fills: &RowFills,
    row: &impl Fn(usize) -> &'a str,
    verbatim: bool,
) -> Vec<Edit> {
    let cells = |text: &str| Splitter::new(text, dialect, 1).written_row();
    let (spans, delimiter) = (cells(text), char::from(dialect.delimiter));
    let end = spans.last().map_or(0, |last| last.end);
    let (mut edits, mut count) = (Vec::new(), spans.len().max(1));
    for &(plan, fill) in fills {
        let like = row(fill.like);
        let is_quoted = |span: &Range<usize>| like[span.clone()].starts_with('"');
        let needs_quotes = fill.text.contains([delimiter, '\n', '\r'])
            || fill.text.contains('"') && !dialect.bare_quotes
            || dialect.delimiter == SPACES && fill.text.contains('\t');
        let mut cell = fill.text.clone();
        if !verbatim && is_active(&cell) {
            cell.insert(0, MARK);
        }
        if needs_quotes || cells(like).get(plan.position).is_some_and(is_quoted) {
            cell = format!("\"{}\"", cell.replace('"', "\"\""));
        }
        // A row may stop short of columns that have no name.
        edits.push(match spans.get(plan.position) {
            Some(span) => (span.clone(), cell),
            None => {
                let added = plan.position + 1 - std::mem::replace(&mut count, plan.position + 1);
                (end..end, delimiter.to_string().repeat(added) + &cell)
            }
        });
    }
    edits
}

/// The cells that a spreadsheet would run, less any opening quotation mark.
fn formula_marks(text: &str, dialect: Dialect) -> Vec<Range<usize>> {
    let mut marks = Vec::new();
    if !text.contains(['=', '(', '|', '!']) {
        return marks;
    }
    let mut splitter = Splitter::new(text, dialect, 1);
    while splitter.has_rows() {
        for mut cell in splitter.written_row() {
            cell.start += usize::from(text[cell.clone()].starts_with('"'));
            marks.extend(is_active(text[cell.clone()].trim_end_matches('"')).then_some(cell));
        }
    }
    marks
}

fn arff<'a>(
    relation: &Relation,
    text: &str,
    fills: &RowFills,
    row: &impl Fn(usize) -> &'a str,
) -> Result<Vec<Edit>, Cause> {
    let spans = relation.written_row(text)?;
    let edit = |&(plan, fill): &(&Plan, &Fill)| {
        let Some(Some(span)) = spans.get(plan.position) else {
            let reason = format!("this sparse row has no place for a value of {:?}", plan.name);
            return Err(Cause::refused(reason, "write a .csv or .parquet file"));
        };
        let like = row(fill.like);
        let example = relation.written_row(like)?[plan.position].clone().map_or("", |it| &like[it]);
        let is_bare = |c: char| c.is_alphanumeric() || "+-._:/".contains(c);
        let cell = match fill.is_copy {
            true if !example.is_empty() => example.to_owned(),
            _ if fill.text.chars().all(is_bare) && !example.starts_with(['"', '\'']) => {
                fill.text.clone()
            }
            _ => {
                let quote = if example.starts_with('"') { '"' } else { '\'' };
                let escaped = fill.text.replace('\\', "\\\\").replace(quote, &format!("\\{quote}"));
                format!("{quote}{escaped}{quote}")
            }
        };
        Ok((span.clone(), cell))
    };
    fills.iter().map(edit).collect()
}
