//! The spellings of a missing cell.

pub use nabe::table::USUAL_MISSING as USUAL;
use nabe::table::{Cells, Column};

use crate::block::{Block, count_rows};

/// Words that may be a category, but among numbers or dates can only mean a missing cell.
const AMONG_NUMBERS: [&str; 10] =
    ["-", "--", "–", "—", ".", "..", "n.a.", "nil", "missing", "unknown"];

/// Whether a column is missing in over nineteen of every twenty of these rows.
pub fn is_mostly_missing(blocks: &[Block], position: usize) -> bool {
    let rows = count_rows(blocks);
    let filled = blocks.iter().map(|block| block.columns[position].filled(rows / 20 + 1));
    rows >= 20 && 20 * filled.sum::<usize>() < rows
}

/// Whether a cell that is not a number or a date, in a column of them, is missing.
#[inline]
pub fn is_missing_marker(cell: &str) -> bool {
    let is_cell = |marker: &&str| marker.eq_ignore_ascii_case(cell);
    // No marker ends in a digit, which settles nearly every cell.
    cell.bytes().last().is_none_or(|last| {
        !last.is_ascii_digit() && USUAL.iter().chain(&AMONG_NUMBERS).any(is_cell)
    })
}

/// Where a usual spelling of a missing cell is one of the column's values, records that it is not
/// missing in later files either.
pub fn note_values(Column { cells, notation, .. }: &mut Column) {
    let Cells::Categories(labels) = cells else { return };
    let is_value = |word: &&str| labels.values().iter().any(|value| value == word);
    if notation.missing.is_none() && USUAL.iter().any(is_value) {
        let others = USUAL.into_iter().filter(|word| !is_value(word));
        notation.missing = Some(others.map(str::to_owned).collect());
    }
}
