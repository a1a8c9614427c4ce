//! One JSON object a line, or a document that lists them. Nested objects become columns such as `user.age`.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::{IndexMap, IndexSet};
use nabe::{Code, Warning};
use serde_json::value::RawValue;

use super::text::{Chunk, Text, after_last_line};
use crate::block::{BLOCK_BYTES, Block, ColumnHeader, Declared, Grid, Source};
use crate::cells::name_key;
use crate::error::{At, excerpt, some_of};
use crate::original::Form;
use crate::{Cause, Options, Place, Places, Result, limits};

/// Objects nested deeper than this stay as text.
const DEPTH: usize = 4;

type Keys = IndexSet<String, foldhash::fast::RandomState>;
type Counts = IndexMap<String, usize, foldhash::fast::RandomState>;

/// Whether the text starts like JSON objects. The first line may be a comment or a code fence, and
/// is then refused as that.
pub fn is_json(head: &str) -> bool {
    let opens_object = |text: &str| {
        let rest = text.trim_start().trim_start_matches('[').trim_start();
        rest.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with(['"', '}']))
    };
    let second = head.split_once('\n').filter(|_| head.starts_with(['#', '/', '`']));
    opens_object(second.map_or(head, |(_, rest)| rest))
}

/// Replaces `NaN` and `Infinity`, which Python writes and JSON does not have. They become an empty
/// string and an overflow, of the same lengths, so that every value keeps its place.
pub fn standardized(object: &str) -> Cow<'_, str> {
    if !object.contains("NaN") && !object.contains("Infinity") {
        return object.into();
    }
    let (mut standardized, mut in_string, mut escaped) = (String::new(), false, false);
    for part in object.split_inclusive('"') {
        if in_string {
            standardized += part;
            escaped = part.bytes().rev().skip(1).take_while(|&byte| byte == b'\\').count() % 2 == 1;
        } else {
            standardized += &part.replace("NaN", "\"\" ").replace("Infinity", "1e999999");
        }
        in_string = !in_string || escaped;
    }
    standardized.into()
}

pub fn open(text: Text, options: &Options) -> Result<Source> {
    if is_document(&text, options) {
        return open_document(text, options);
    }
    let file = text.file.clone();
    let lines = (1..).zip(text.head().lines()).filter(|(_, line)| !line.trim().is_empty());
    let sample = lines.map(|(line, object)| (file.line(line), object));
    let schema = Schema::new(sample, text.ended, &file, options)?;
    let chunks = text.chunks(BLOCK_BYTES / (1 + schema.keys.len() / 64).min(64), after_last_line);
    Ok(schema.source(Form::JsonLines, chunks, move |chunk: Chunk, rows| {
        let mut places = Places::default();
        chunk.each_line(&file, |line, object| {
            places.push_line(&file, line);
            rows.add(object)
        })?;
        Ok(places)
    }))
}

/// Whether the text is an array, objects that span lines, or one object with the rows inside it.
fn is_document(text: &Text, options: &Options) -> bool {
    let head = text.head().trim();
    let (first, is_alone) = head.split_once('\n').map_or((head, true), |(first, _)| (first, false));
    let first = standardized(first);
    let is_open = || serde_json::from_str::<&RawValue>(&first).is_err_and(|error| error.is_eof());
    head.starts_with('[')
        || !is_alone && head.starts_with('{') && is_open()
        || is_alone && !lists_of_rows(&first, "", DEPTH, &options.name_test()).is_empty()
}

pub fn members(object: &str) -> serde_json::Result<IndexMap<Cow<'_, str>, &RawValue>> {
    serde_json::from_str(object)
}

/// The span of `part` within `whole`, of which it is a slice.
pub fn span(part: &str, whole: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// The arrays of objects within an object, by key. One that has a wanted column is itself a row.
fn lists_of_rows<'a>(
    object: &'a str,
    prefix: &str,
    depth: usize,
    is_known: &dyn Fn(&str) -> bool,
) -> Vec<(String, &'a str)> {
    let mut lists = Vec::new();
    for (key, value) in members(object).unwrap_or_default() {
        let (key, value) = (format!("{prefix}{key}"), value.get());
        if value.strip_prefix('[').is_some_and(|items| items.trim_start().starts_with('{')) {
            lists.push((key, value));
        } else if value.starts_with('{') && depth > 0 {
            lists.extend(lists_of_rows(value, &format!("{key}."), depth - 1, is_known));
        } else if is_known(&key) {
            return Vec::new();
        }
    }
    lists
}

/// The spans of the rows of a [`standardized`] document, and the key that they are under, if any.
pub fn document_rows(
    text: &str,
    options: &Options,
) -> Result<(Vec<Range<usize>>, Option<String>), Cause> {
    let invalid = |error: serde_json::Error| Cause::malformed("JSON", error);
    let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut rows = values.collect::<serde_json::Result<Vec<_>>>().map_err(invalid)?;
    let mut key = None;
    if let [whole] = rows[..] {
        let lists = lists_of_rows(whole.get(), "", DEPTH, &options.name_test());
        let is_wanted = |(key, _): &&(String, _)| options.sheet.as_ref().is_none_or(|it| it == key);
        match Vec::from_iter(lists.iter().filter(is_wanted))[..] {
            _ if whole.get().starts_with('[') => {
                rows = serde_json::from_str(whole.get()).map_err(invalid)?;
            }
            _ if lists.is_empty() => {}
            [(name, list)] => {
                (rows, key) = (serde_json::from_str(list).map_err(invalid)?, Some(name.clone()));
            }
            _ => {
                let known = lists.into_iter().map(|(key, _)| key).collect();
                return Err(Cause::UnknownPart { what: "single list of rows", known });
            }
        }
    }
    Ok((rows.iter().map(|row| span(row.get(), text)).collect(), key))
}

/// Opens a JSON document, which is parsed whole. It may be all one line, so its places are rows.
fn open_document(text: Text, options: &Options) -> Result<Source> {
    let (file, mut whole) = (text.file.clone(), String::new());
    for chunk in text.lines() {
        whole += &chunk?.into_string(&file)?;
        limits::JSON_ARRAY.check(whole.len()).at(&file)?;
    }
    let whole = standardized(&whole).into_owned();
    let (objects, key) = document_rows(&whole, options).at(&file)?;
    let sample = (1..).zip(&objects).map(|(row, span)| (file.row(row), &whole[span.clone()]));
    let schema = Schema::new(sample, true, &file, options)?;
    let size = (BLOCK_BYTES / 8 / schema.keys.len()).max(1);
    let firsts = (0..objects.len()).step_by(size).map(Ok);
    let mut source = schema.source(Form::JsonDocument, firsts, move |first: usize, rows| {
        let objects = &objects[first..objects.len().min(first + size)];
        for (row, span) in (first + 1..).zip(objects) {
            rows.add(&whole[span.clone()]).at(&file.row(row))?;
        }
        Ok(Places::run(file.row(first + 1), objects.len()))
    });
    let note = |key| Warning::new(Code::Sheet, format!("read the rows under {key:?}"));
    source.notes.extend(key.map(note));
    Ok(source)
}

/// The columns, as a sample of the objects shows them.
struct Schema {
    file: Place,
    keys: Keys,
    /// A flag for each key: whether a row has had it, or a model can do without it.
    found: Vec<AtomicBool>,
    /// The keys that a model needs.
    needed: Vec<usize>,
    /// A flag for each key: whether it is a model's or the fullest row's, and so no misspelling.
    usual: Vec<bool>,
    /// Whether a new key is an error.
    closed: bool,
    target: Option<usize>,
    note: Option<Warning>,
}

impl Schema {
    fn new<'a>(
        sample: impl Iterator<Item = (Place, &'a str)>,
        is_whole_file: bool,
        file: &Place,
        options: &Options,
    ) -> Result<Self> {
        let (mut counts, mut rows, mut fullest) = (Counts::default(), 0, Vec::new());
        for (place, object) in sample {
            let mut row = Vec::new();
            let mut add = |key: &str, _: &str, _| {
                row.push(key.to_owned());
                *counts.entry(key.to_owned()).or_default() += 1;
                limits::COLUMNS.check(counts.len())
            };
            each_cell(&standardized(object), "", DEPTH, &mut add).at(&place)?;
            rows += 1;
            if row.len() > fullest.len() {
                fullest = row;
            }
        }
        let is_known = options.name_test();
        let rare = rare_keys(&mut counts, rows, &is_known);
        let mut keys: Keys = counts.into_keys().collect();
        // A row may leave out any key, so the first rows need not show all of a model's.
        let mut found = vec![true; keys.len()];
        let closed = options.expected.is_none() && rare.is_empty();
        if !is_whole_file && keys.iter().any(|key| is_known(key)) {
            let seen: foldhash::HashSet<_> = keys.iter().map(|key| name_key(key)).collect();
            let expected = options.expected.iter().flatten();
            for column in expected.filter(|column| !seen.contains(&name_key(&column.name))) {
                keys.insert(column.name.clone());
                found.push(column.notation.mostly_missing);
            }
        }
        if keys.is_empty() {
            let fix = "use the same keys in every row, or store sparse data as LIBSVM";
            let cause = if rare.is_empty() {
                Cause::Empty
            } else {
                Cause::refused("no key is in more than a few rows", fix)
            };
            return Err(cause).at(file);
        }
        // A key that the first row leaves out is listed last, but is not the last of a full row.
        let target = fullest.iter().rev().find_map(|key| keys.get_index_of(key));
        let note = (!rare.is_empty() && options.expected.is_none()).then(|| {
            let message = format!(
                "left out the keys that few rows have, such as {}, and any that first appear after row {rows}",
                some_of(&rare)
            );
            Warning::new(Code::Stray, message)
        });
        let is_needed = |&at: &usize| options.expected.is_some() && is_known(&keys[at]);
        let needed = Vec::from_iter((0..keys.len()).filter(is_needed));
        let mut usual = vec![needed.is_empty(); keys.len()];
        let in_fullest = fullest.iter().filter_map(|key| keys.get_index_of(key));
        in_fullest.chain(needed.iter().copied()).for_each(|at| usual[at] = true);
        let found = found.into_iter().map(AtomicBool::new).collect();
        Ok(Self { file: file.clone(), keys, found, needed, usual, closed, target, note })
    }

    /// Refuses a file in which no row had one of a model's columns.
    fn require_keys(&self) -> Result<()> {
        let keys = || self.keys.iter().zip(&self.found);
        let Some((name, _)) = keys().find(|(_, found)| !found.load(Ordering::Relaxed)) else {
            return Ok(());
        };
        let others = keys().map(|(key, _)| key.as_str()).filter(|key| key != name);
        Err(nabe::Error::unknown_column(name, others)).at(&self.file)
    }

    /// Makes a source with this schema. `fill` adds the objects of one of the `parts`, and gives
    /// their places.
    fn source<P: Send + 'static>(
        mut self,
        form: Form,
        parts: impl Iterator<Item = Result<P>> + Send + 'static,
        fill: impl Fn(P, &mut Rows) -> Result<Places> + Send + Sync + 'static,
    ) -> Source {
        let heads = self.keys.iter().map(|key| ColumnHeader::new(key, Declared::Json)).collect();
        let (target, note) = (self.target, self.note.take());
        let schema = Arc::new(self);
        let checked = Arc::clone(&schema);
        let mut source = Source::new(heads, parts, move |part| {
            let mut rows = Rows { schema: &schema, grid: Grid::default() };
            let places = fill(part, &mut rows)?;
            if !rows.grid.literals.contains(&true) {
                rows.grid.literals.clear();
            }
            Ok(Block::new(rows.grid.into_columns(schema.keys.len()), places))
        });
        source.target = target.or(source.target);
        source.notes.extend(note);
        source.form = form;
        source.at_end = Some(Box::new(move || checked.require_keys()));
        source
    }
}

/// Takes out the keys that hardly any row has, if they are most of many. Each would be a column,
/// so a file whose rows keep bringing new keys would cost the square of its size.
fn rare_keys(counts: &mut Counts, rows: usize, is_known: impl Fn(&str) -> bool) -> Vec<String> {
    const MANY: usize = 200;
    let is_rare = |key: &str, count: usize| {
        rows >= 20 && (count == 1 || 100 * count < rows) && !is_known(key)
    };
    let rare =
        counts.iter().filter(|&(key, &count)| is_rare(key, count)).map(|(key, _)| key.clone());
    let rare: Vec<String> = rare.collect();
    if rare.len() < MANY.max(counts.len() / 2) {
        return Vec::new();
    }
    counts.retain(|key, count| !is_rare(key, *count));
    rare
}

/// The cells of a block.
struct Rows<'a> {
    schema: &'a Schema,
    grid: Grid,
}

impl Rows<'_> {
    fn add(&mut self, object: &str) -> Result<(), Cause> {
        let (Schema { keys, found, needed, usual, closed, .. }, grid) =
            (self.schema, &mut self.grid);
        let row = grid.spans.len();
        limits::CELLS.check(row + keys.len())?;
        grid.spans.resize(row + keys.len(), 0..0);
        grid.literals.resize(row + keys.len(), false);
        let mut strays = Vec::new();
        each_cell(&standardized(object), "", DEPTH, &mut |key, cell, is_literal| {
            let column = keys.get_index_of(key);
            if !(needed.is_empty() || cell.is_empty() || column.is_some_and(|at| usual[at])) {
                strays.push(key.to_owned());
            }
            match column {
                Some(column) => {
                    if !found[column].load(Ordering::Relaxed) {
                        found[column].store(true, Ordering::Relaxed);
                    }
                    grid.spans[row + column] = grid.store(cell.trim());
                    grid.literals[row + column] = is_literal;
                }
                None if *closed && !cell.is_empty() => {
                    let found = format!("the key {:?} first appears this late", excerpt(key));
                    let fix = "add the key to the first row, with the value null";
                    return Err(Cause::unsupported(found, fix));
                }
                None => {}
            }
            Ok(())
        })?;
        // A row may leave a key out, but not have a misspelling of it in its place.
        for &at in needed.iter().filter(|&&at| !strays.is_empty() && grid.spans[row + at] == (0..0))
        {
            let error = nabe::Error::unknown_column(&keys[at], strays.iter().map(String::as_str));
            if let nabe::Error::UnknownColumn { closest: Some(_), .. } = error {
                return Err(Cause::refused(error, "spell the key alike in every row"));
            }
        }
        Ok(())
    }
}

/// Calls `cell` with each key, its value, and whether that is a number or a list.
fn each_cell(
    object: &str,
    prefix: &str,
    depth: usize,
    cell: &mut dyn FnMut(&str, &str, bool) -> Result<(), Cause>,
) -> Result<(), Cause> {
    let invalid = |error: serde_json::Error| {
        let text = error.to_string();
        Cause::malformed("JSON Lines", text.replace(" at line 1 column", " at column"))
    };
    for (key, value) in members(object).map_err(invalid)? {
        let (key, value) = (format!("{prefix}{key}"), value.get());
        match value.as_bytes()[0] {
            b'n' => cell(&key, "", false)?,
            b'"' => cell(&key, &serde_json::from_str::<String>(value).map_err(invalid)?, false)?,
            b'{' if depth > 0 => each_cell(value, &format!("{key}."), depth - 1, cell)?,
            b't' | b'f' => cell(&key, value, false)?,
            _ => cell(&key, value, true)?,
        }
    }
    Ok(())
}
