//! Rows at the end of a file that are not data: sources, notes, row counts and statistics.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::layout::{Row, column, is_value, sample};
use super::split::{Dialect, Splitter};
use super::totals::is_total;
use crate::cells::missing::is_missing_marker;

/// A footer has no more lines than this.
const MOST_LINES: usize = 30;

/// A profile of the first cells of a table's rows, from which a footer differs.
pub struct FirstColumn {
    numeric: bool,
    phrases: bool,
    values: HashSet<String>,
    width: usize,
}

fn is_phrase(cell: &str) -> bool {
    cell.contains(' ') || cell.ends_with(':')
}

fn is_statistic(cell: &str) -> bool {
    let word = cell.trim_end_matches(':');
    ["sum", "mean", "average", "median", "min", "max", "count"]
        .iter()
        .any(|name| name.eq_ignore_ascii_case(word))
}

impl FirstColumn {
    /// Profiles the first column. `body` is the table's first rows, which in a short file include
    /// the footer.
    pub fn new(body: &[Row], width: usize) -> Self {
        let early = &body[..body.len().div_ceil(2)];
        let mut cells = column(early.iter(), 0);
        Self {
            numeric: cells.clone().next().is_some() && cells.clone().all(is_value),
            values: cells.clone().map(str::to_owned).collect(),
            phrases: cells.any(|cell| is_phrase(cell) && !is_value(cell)),
            width,
        }
    }

    /// The offset at which the footer starts in the file's last chunk, and its first row. `text`
    /// starts at `line`.
    pub fn footer(&self, text: &str, line: usize, dialect: Dialect) -> Option<(usize, Row)> {
        let (mut splitter, mut spans) = (Splitter::new(text, dialect, line), Vec::new());
        let (mut starts, mut offset) = (VecDeque::new(), 0);
        while let (line, Some(row)) = (splitter.line, splitter.row(&mut spans, 0)) {
            starts.push_back((line, offset));
            offset += row.ok()?.len() + 1;
            if starts.len() > MOST_LINES {
                starts.pop_front();
            }
        }
        let &(line, offset) = starts.front()?;
        let mut rows = sample(&text[offset..], line, dialect);
        let after_blank = |at: usize| rows[at].first_line > rows[at - 1].last_line + 1;
        // Where blank lines part all the rows, one more marks nothing.
        let set_off = (1..rows.len()).find(|&at| {
            after_blank(at)
                && (at < 2 || !after_blank(at - 1))
                && rows[at..].iter().all(|row| self.is_note(row, true))
        });
        let mut start = set_off.unwrap_or(rows.len());
        while start > 1
            && (self.is_note(&rows[start - 1], false) || self.is_summary(&rows[..start]))
        {
            start -= 1;
        }
        let first = rows.drain(start..).next()?;
        let (_, offset) = starts.iter().find(|(line, _)| *line == first.first_line)?;
        Some((*offset, first))
    }

    /// Whether a row is a note. A row that was cut short is not a note, and stays an error.
    fn is_note(&self, row: &Row, set_off: bool) -> bool {
        let first = row.cells[0].as_str();
        if is_missing_marker(first) || is_value(first) || self.values.contains(first) {
            return false;
        }
        let (misfit, alone) = (row.cells.len() != self.width, row.filled() == 1 && self.width > 1);
        let lower = first.to_lowercase();
        let marked = ["#", "*", "©", "```", "---", "===", "\x1a", "source:", "note:", "notes:"]
            .iter()
            .any(|mark| lower.starts_with(mark));
        let foreign = is_phrase(first) && !self.phrases;
        marked && (misfit || alone || self.numeric)
            || foreign && (alone || set_off && self.numeric)
            || set_off && (misfit || alone && self.numeric || is_total(first))
    }

    /// Whether the last of these rows sums up the others, and cannot be data. A total that could be
    /// is judged by its numbers, in `totals`.
    fn is_summary(&self, rows: &[Row]) -> bool {
        let [above @ .., row] = rows else { return false };
        let Some(word) = row.cells.iter().find(|cell| !cell.is_empty()) else { return false };
        let unlike_data = self.numeric || row.filled() < self.width;
        (is_total(word) && self.numeric || is_statistic(word) && unlike_data)
            && above.len() > 1
            && row.cells.iter().any(|cell| is_value(cell))
            && !self.values.contains(word)
            && above.iter().all(|other| !other.cells.contains(word))
    }
}
