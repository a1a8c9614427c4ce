//! Numbers as short text for a person.

/// To five significant digits.
pub fn rounded(value: f64) -> String {
    rounded_to(value, 5)
}

pub fn rounded_to(value: f64, digits: usize) -> String {
    let short = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    if short == 0.0 || (1e-4..1e9).contains(&f64::abs(short)) {
        short.to_string()
    } else {
        format!("{short:e}")
    }
}
