//! Numbers that are really codes, such as postcodes.

use super::number::is_number;

/// The digits that a double always keeps.
pub const EXACT_DIGITS: u32 = 15;

/// The evidence that a column of numbers holds codes, if there is any. One fraction or sign makes
/// them amounts.
pub fn evidence<'a>(name: &str, cells: impl Iterator<Item = &'a str> + Clone) -> Option<String> {
    // pandas writes whole numbers with a point in a column that has gaps.
    let is_whole = |cell: &str| is_digits(cell.strip_suffix(".0").unwrap_or(cell));
    if cells.clone().any(|cell| !is_whole(cell) && is_number(cell)) {
        return None;
    }
    let by_cell = cells.filter(|cell| is_digits(cell)).find_map(|cell| {
        let reason = match cell.as_bytes() {
            // Two digits are more often a month or an hour.
            [b'0', _, _, ..] => "has a leading zero",
            digits if digits.len() > EXACT_DIGITS as usize && is_rounded(cell) => {
                "has more digits than a number keeps"
            }
            _ => return None,
        };
        Some(format!("{cell:?} {reason}"))
    });
    by_cell.or_else(|| is_named_as_code(name).then(|| "its name says so".to_owned()))
}

/// Whether cells that their format stored as strings are codes: bare digits, either few or all of
/// one length of at least a postcode's.
pub fn are_digit_strings<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> bool {
    let length = cells.clone().next().map_or(0, str::len);
    cells.clone().all(is_digits)
        && (length >= 5 && cells.clone().all(|cell| cell.len() == length)
            || !super::are_many(cells))
}

pub fn is_digits(cell: &str) -> bool {
    cell.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_rounded(cell: &str) -> bool {
    !cell.parse::<u128>().is_ok_and(|whole| whole as f64 as u128 == whole)
}

pub fn is_named_as_code(name: &str) -> bool {
    const ENDINGS: [&str; 7] = ["zip", "zipcode", "postcode", "postalcode", "plz", "fips", "code"];
    let name = name.to_lowercase();
    let words: Vec<&str> =
        name.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    words.last().is_some_and(|last| ENDINGS.contains(last)) && !words.contains(&"of")
}
