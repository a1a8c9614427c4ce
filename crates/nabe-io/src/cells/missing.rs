//! The spellings of a missing cell.

/// What R, pandas, Weka, databases and spreadsheets write.
pub const USUAL: [&str; 21] = [
    "NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "null", "NULL", "None", "?", "\\N", "#N/A",
    "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "-nan",
];

/// Words that may be a category, but among numbers or dates can only be a gap.
const AMONG_NUMBERS: [&str; 10] =
    ["-", "--", "–", "—", ".", "..", "n.a.", "nil", "missing", "unknown"];

/// Whether a cell that is not a number or a date, in a column of them, is a gap.
pub fn is_gap(cell: &str) -> bool {
    cell.is_empty() || USUAL.iter().chain(&AMONG_NUMBERS).any(|gap| gap.eq_ignore_ascii_case(cell))
}
