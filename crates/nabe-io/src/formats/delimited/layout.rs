//! Works out the delimiter, where the table starts, and whether its first row holds names.

use foldhash::HashSet;

use super::split::{Dialect, SPACES, Splitter};
use crate::cells::date::is_date;
use crate::cells::missing::is_missing_marker;
use crate::cells::number::is_number;
use crate::cells::{commonest, is_positional};
use crate::{Options, limits};

/// The number of rows that the layout is judged by.
const SAMPLE: usize = 400;

/// The first rows of a text under one dialect.
pub struct Layout {
    pub dialect: Dialect,
    /// The rows that are not blank, from the table's first row on.
    pub rows: Vec<Row>,
    /// The rows above the table.
    pub titles: Vec<Row>,
}

pub struct Row {
    pub cells: Vec<String>,
    pub first_line: usize,
    pub last_line: usize,
    pub starts_quoted: bool,
}

impl Row {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// The row's first cells that are not missing, with their positions. They are enough to judge
    /// it by.
    pub fn present(&self) -> impl Iterator<Item = (usize, &String)> {
        self.cells.iter().enumerate().filter(|(_, cell)| !is_missing_marker(cell)).take(1000)
    }
}

pub fn is_value(cell: &str) -> bool {
    is_number(cell) || is_date(cell)
}

impl Layout {
    /// Guesses the layout of `head`, which starts at `line`.
    pub fn guess(head: &str, line: usize, options: &Options) -> Self {
        let is_known = options.name_test();
        let under = |delimiter| Self::under(delimiter, head, line, options, &is_known);
        if let Some(delimiter) = options.delimiter {
            return under(delimiter);
        }
        let score = |layout: &Self| {
            let cut = layout.dialect.delimiter != b'\n';
            let names = layout
                .rows
                .first()
                .filter(|row| !cut || row.cells.len() > 1)
                .map_or(0, |row| row.cells.iter().filter(|cell| is_known(cell)).count());
            (names, layout.agreement())
        };
        // In a tie the last wins. A comma is the likeliest of these to be part of a cell.
        let delimiters = [SPACES, b',', b'|', b';', b'\t'].into_iter();
        let layouts =
            delimiters.filter(|&mark| head.contains(char::from(mark)) || mark == SPACES).map(under);
        let plausible =
            layouts.filter(|layout| layout.dialect.delimiter != SPACES || layout.is_aligned());
        // A line feed never stands within a line, so it leaves each line one cell.
        let column = under(b'\n');
        let best = plausible.filter(|layout| layout.agreement() > 0).max_by_key(score);
        best.filter(|best| score(best) > score(&column)).unwrap_or(column)
    }

    fn under(
        delimiter: u8,
        head: &str,
        line: usize,
        options: &Options,
        is_known: &impl Fn(&str) -> bool,
    ) -> Self {
        let mut dialect = Dialect { delimiter, bare_quotes: matches!(delimiter, b'\t' | SPACES) };
        let mut rows = sample(head, line, dialect);
        if delimiter == b'\t' && head.contains('"') {
            let quoting = Dialect { bare_quotes: false, ..dialect };
            let quoted = sample(head, line, quoting);
            let odd = |rows: &[Row]| rows.len() - usual_width(rows).1;
            if odd(&quoted) < odd(&rows) && 2 * quoted.len() > odd(&rows).min(rows.len() / 20) {
                (dialect, rows) = (quoting, quoted);
            }
        }
        let start = if options.skip.is_some() { 0 } else { table_start(&rows, is_known) };
        let titles = rows.drain(..start).collect();
        Self { dialect, rows, titles }
    }

    /// The share of rows, in thousandths, that have the usual count of cells, if that is several.
    fn agreement(&self) -> usize {
        let (width, rows) = usual_width(&self.rows);
        if width < 2 { 0 } else { 1000 * rows / (self.rows.len() + self.titles.len()) }
    }

    /// Whether spaces serve as the delimiter. They separate words too, so they do only in a regular
    /// table with numbers in it.
    fn is_aligned(&self) -> bool {
        let (width, body) = (usual_width(&self.rows).0, self.rows.get(1..).unwrap_or_default());
        let is_numeric = |cell: &&String| is_number(cell) && !cell.ends_with(',');
        let numeric =
            |at: usize| body.iter().filter_map(|row| row.cells.get(at)).filter(is_numeric).count();
        let regular = body.iter().filter(|row| row.cells.len() == width).count();
        10 * regular >= 9 * body.len() && (0..width).any(|column| 2 * numeric(column) >= body.len())
    }

    /// Whether the first row holds names.
    pub fn has_header(&self, options: &Options) -> bool {
        let Some((first, body)) = self.rows.split_first() else { return false };
        let is_known = options.name_test();
        if first.cells.iter().any(|cell| is_known(cell) && !is_number(cell))
            || counts_columns(&first.cells)
        {
            return true;
        }
        let mut votes = Votes::default();
        let others = body.iter().filter(|row| row.cells != first.cells);
        for (at, name) in first.present() {
            votes.add(name, &Vec::from_iter(column(others.clone(), at)));
        }
        let wants_positions = options.expected.iter().flatten().any(|it| is_positional(&it.name));
        let Votes { word_above_values, value_above_values, recurring, singular } = votes;
        if word_above_values > 0 {
            // One typo in a first row of data does not make it a header.
            word_above_values >= value_above_values || recurring == 0
        } else if value_above_values > 0 {
            let mut seen = HashSet::default();
            singular > 0
                && recurring == 0
                && first.cells.iter().all(|name| !name.contains('.') && seen.insert(name))
        } else {
            !wants_positions
                && recurring <= singular
                && !(body.is_empty() && first.cells.iter().any(|cell| is_number(cell)))
        }
    }
}

/// A comparison of the first row's cells with those below them.
#[derive(Default)]
struct Votes {
    word_above_values: usize,
    value_above_values: usize,
    /// Words that come again in their column.
    recurring: usize,
    /// Words that do not recur in their column, though all the others do.
    singular: usize,
}

impl Votes {
    fn add(&mut self, name: &str, below: &[&str]) {
        let preview = &below[..below.len().min(30)];
        if 2 * preview.iter().filter(|cell| is_value(cell)).count() > preview.len() {
            self.value_above_values += usize::from(is_value(name));
            self.word_above_values += usize::from(!is_value(name));
        } else if below.contains(&name) {
            self.recurring += 1;
        } else if 10 * below.iter().collect::<HashSet<_>>().len() <= below.len()
            && !below.is_empty()
        {
            self.singular += 1;
        }
    }
}

/// Whether the cells are 0, 1, 2, …, as pandas names the columns of an array.
fn counts_columns(cells: &[String]) -> bool {
    let cells = cells.strip_prefix(&[String::new()]).unwrap_or(cells);
    let counted =
        (0..).zip(cells).take_while(|(position, cell)| position.to_string() == **cell).count();
    counted >= 3 && cells[counted..].iter().all(|cell| !is_number(cell))
}

pub fn sample(head: &str, line: usize, dialect: Dialect) -> Vec<Row> {
    let (mut splitter, mut rows) = (Splitter::new(head, dialect, line), Vec::new());
    let mut cells_seen = 0;
    while rows.len() < SAMPLE && (cells_seen < 200_000 || rows.len() < 4) {
        let (first_line, mut spans) = (splitter.line, Vec::new());
        let Some(Ok(text)) = splitter.row(&mut spans, limits::COLUMNS.most() + 1) else { break };
        let cells = spans.iter().map(|span| splitter.cell(span).to_owned()).collect();
        let (last_line, starts_quoted) = (splitter.line - 1, text.starts_with('"'));
        let row = Row { cells, first_line, last_line, starts_quoted };
        if row.filled() > 0 {
            cells_seen += spans.len();
            rows.push(row);
        }
    }
    rows
}

/// The number of rows above the table: titles, comments and notes, which are far emptier than it.
fn table_start(rows: &[Row], is_known: &impl Fn(&str) -> bool) -> usize {
    let (width, _) = usual_width(rows);
    let (usual, _) = commonest(rows.iter().map(Row::filled)).unwrap_or_default();
    let sparse = |row: &Row| {
        let comment = row.cells[0].starts_with(['#', '%']) && row.cells.len() != width;
        let index_header = row.cells.len() == 2 && width == 2 && row.cells[0].is_empty();
        (comment || 2 * row.filled() <= usual) && !index_header
    };
    let names = |row: &Row| !row.cells.iter().any(|cell| is_number(cell));
    let mut start = rows.iter().take_while(|row| sparse(row)).count();
    // Rows of another width, set off by a blank line from a header, are notes however full.
    if let Some(header) = rows.iter().position(|row| row.cells.len() == width && !sparse(row))
        && header > start
        && rows[header].first_line > rows[header - 1].last_line + 1
        && names(&rows[header])
    {
        start = header;
    }
    // Of a few rows of words above the numbers, the fullest is the header.
    let wordy = rows[start..].iter().take_while(|row| names(row)).count();
    if (2..10).contains(&wordy) && start + wordy < rows.len() {
        let fullness = |&at: &usize| {
            rows[at].cells[1..].iter().filter(|cell| !is_missing_marker(cell)).count()
        };
        let fullest = (start..start + wordy).rev().max_by_key(fullness).unwrap_or(start);
        if rows[start].cells.len() == width && fullest + 1 == start + wordy {
            start = fullest;
        }
    }
    let Some(first) = rows.get(start) else { return 0 };
    // A row of full width, with no header after it, is a header or data with many missing cells.
    let is_header = names(first) || first.cells.iter().any(|cell| is_known(cell));
    let lost = |row: &Row| row.cells.len() == width || row.cells.iter().all(|cell| is_known(cell));
    if is_header { start } else { rows[..start].iter().position(lost).unwrap_or(start) }
}

/// The commonest count of cells in a row, and the rows that have it.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    commonest(rows.iter().map(|row| row.cells.len())).unwrap_or_default()
}

/// The cells of one column that are not missing.
pub fn column<'a>(
    rows: impl Iterator<Item = &'a Row> + Clone,
    at: usize,
) -> impl Iterator<Item = &'a str> + Clone {
    rows.filter_map(move |row| Some(row.cells.get(at)?.as_str()))
        .filter(|it| !is_missing_marker(it))
}
