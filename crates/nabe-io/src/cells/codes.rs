//! Numbers that are really codes, such as postcodes.

/// Why a column of numbers may hold codes, if anything suggests it.
pub fn evidence<'a>(name: &str, mut cells: impl Iterator<Item = &'a str>) -> Option<String> {
    let by_cell = cells.find_map(|cell| {
        let reason = match cell.as_bytes() {
            // Two digits are more often a month or an hour.
            [b'0', b'0'..=b'9', _, ..] => "has a leading zero",
            digits if digits.len() > 15 && is_rounded(cell) => {
                "has more digits than a number keeps"
            }
            _ => return None,
        };
        is_digits(cell).then(|| format!("{cell:?} {reason}"))
    });
    by_cell.or_else(|| is_named_as_code(name).then(|| "its name suggests codes".to_owned()))
}

pub fn is_digits(cell: &str) -> bool {
    cell.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_rounded(cell: &str) -> bool {
    is_digits(cell) && cell.parse::<u128>().is_ok_and(|whole| whole as f64 as u128 != whole)
}

fn is_named_as_code(name: &str) -> bool {
    const ENDINGS: [&str; 7] = ["zip", "zipcode", "postcode", "postalcode", "plz", "fips", "code"];
    let name = name.to_lowercase();
    let words: Vec<&str> =
        name.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    words.last().is_some_and(|last| ENDINGS.contains(last)) && !words.contains(&"of")
}
