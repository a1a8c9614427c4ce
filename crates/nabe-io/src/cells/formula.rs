//! Cells of delimited text that a spreadsheet would run. A leading [`MARK`] keeps one as text.

use super::{clock, number};

pub const MARK: char = '\'';

/// Whether a spreadsheet would take the cell as a formula. Amounts and lone signs are not.
pub fn is_formula(cell: &str) -> bool {
    let cell = cell.trim_start();
    let is_amount = || {
        number::is_number(cell)
            || cell.parse::<f64>().is_ok()
            || clock::parse(cell).is_some()
            || number::unit(cell).is_some_and(|unit| unit.chars().all(char::is_alphabetic))
    };
    match cell.as_bytes() {
        [b'=' | b'@', _, ..] => true,
        [b'+' | b'-', ..] => !cell.trim_start_matches(['+', '-']).is_empty() && !is_amount(),
        _ => false,
    }
}

/// Whether a cell that is copied from delimited text is a formula that could act. Such a cell
/// should change only for good reason. `@name` and `+44 20 7946 0000` call no function and name no
/// other sheet or program.
pub fn is_active(cell: &str) -> bool {
    let calls = |pair: &[u8]| pair[0].is_ascii_alphabetic() && b"(|!".contains(&pair[1]);
    is_formula(cell)
        && (cell.trim_start().starts_with('=') || cell.as_bytes().windows(2).any(calls))
}
