//! Numbers as short text for a person.

/// Formats a value to five significant digits.
pub fn rounded(value: f64) -> String {
    rounded_to(value, 5)
}

pub(crate) fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

pub fn rounded_to(value: f64, digits: usize) -> String {
    let short = significant(value, digits);
    if short == 0.0 || (1e-4..1e9).contains(&short.abs()) {
        short.to_string()
    } else {
        format!("{short:e}")
    }
}
