//! How a column's cells were written.

use std::fmt::Write;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::{Kind, Recipe};

/// The spellings that R, pandas, Weka, databases and spreadsheets use for a missing cell.
pub const USUAL_MISSING: [&str; 21] = [
    "NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "null", "NULL", "None", "?", "\\N", "#N/A",
    "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "-nan",
];

/// The way that a column's cells were written. A model keeps it, so that later files are read
/// alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notation {
    /// The `strftime` pattern of the column's dates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date_format: Option<String>,
    /// The spellings of a missing cell, where they are not the reader's defaults.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<Vec<String>>,
    /// A word, such as `kg`, that followed the numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Whether the numbers had a percent sign. `12%` is held as 0.12.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub percent: bool,
    /// The currency sign beside the numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<char>,
    /// Whether the numbers were clock times or durations, which are held as seconds.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub clock: bool,
    /// The form of the column's times, which decides what a time of two fields means. Without it,
    /// `06:30` counts hours.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_form: Option<ClockForm>,
    /// The earliest year that two digits stood for. Without it, that is 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_year: Option<i64>,
    /// Whether the timestamps had a time zone, if any had a time of day.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zoned: Option<bool>,
    /// Whether nearly all of the cells were missing, so that a later file may leave the column out.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub mostly_missing: bool,
    /// The recipe by which the column's sound, pictures or text became numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<Recipe>,
}

/// The form in which a column wrote its times. `59:30` may count hours or minutes, and only its
/// column can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ClockForm {
    /// Times of day, in which two fields are hours and minutes.
    TimeOfDay,
    /// Durations of two fields in an unknown unit, which cannot be compared with any other form.
    TwoFields,
    /// Durations that all state their units or have three fields.
    Explicit,
    /// Durations in which two fields are minutes and seconds, as in `59:30` beside `1:02:10`.
    Minutes,
}

impl Notation {
    /// Formats a value as its column was typed, such as `17.7%`, `$1,200.50`, `06:30` or
    /// `31/01/2024`. A plain number and a missing one give `None`.
    pub fn spell(&self, kind: Kind, value: f64) -> Option<String> {
        let sign = if value < 0.0 { "-" } else { "" };
        match kind {
            _ if !value.is_finite() => None,
            Kind::Date => date(value, self.date_format.as_deref(), self.zoned == Some(true)),
            Kind::Number if self.clock => {
                Some(format!("{sign}{}", clock(value.abs(), self.clock_form)))
            }
            Kind::Number if self.percent => Some(format!("{}%", rounded(100.0 * value))),
            Kind::Number => {
                let number = match self.currency {
                    Some(currency) => format!("{sign}{currency}{}", money(value.abs())),
                    None => self.unit.as_ref().map(|_| rounded(value).to_string())?,
                };
                Some(self.unit.iter().fold(number, |number, unit| number + " " + unit))
            }
            _ => None,
        }
    }
}

/// Rounds to twelve significant digits, which hides the error of scaling by 100.
fn rounded(value: f64) -> f64 {
    crate::stats::significant(value, 12)
}

fn money(amount: f64) -> String {
    let digits = rounded(amount).to_string();
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let mut text = String::new();
    for (at, digit) in whole.char_indices() {
        text.extend((at > 0 && (whole.len() - at) % 3 == 0).then_some(','));
        text.push(digit);
    }
    if fraction.is_empty() { text } else { format!("{text}.{fraction:0<2}") }
}

fn clock(seconds: f64, form: Option<ClockForm>) -> String {
    let step = if form == Some(ClockForm::TwoFields) { 60_000 } else { 1 };
    let millis = ((seconds * 1000.0 / step as f64).round() as u64).saturating_mul(step);
    let minutes = format!("{:02}:{:02}", millis / 3_600_000, millis / 60_000 % 60);
    let two_fields_count_hours = match form {
        None | Some(ClockForm::TwoFields) => true,
        Some(ClockForm::TimeOfDay) => seconds <= 86_400.0,
        Some(ClockForm::Explicit | ClockForm::Minutes) => false,
    };
    match (millis / 1000 % 60, millis % 1000) {
        (0, 0) if two_fields_count_hours => minutes,
        (seconds, 0) => format!("{minutes}:{seconds:02}"),
        (seconds, millis) => format!("{minutes}:{seconds:02}.{millis:03}"),
    }
}

/// Formats days since 1970 as a date. The time of day is added where there is one and the pattern
/// leaves it out.
fn date(days: f64, pattern: Option<&str>, zoned: bool) -> Option<String> {
    let seconds = (days * 86_400.0).round() as i64;
    let datetime = chrono::DateTime::from_timestamp(seconds, 0)?;
    let pattern = pattern.unwrap_or("%Y-%m-%d");
    let mut text = String::new();
    // Some patterns that can be parsed cannot be formatted.
    if write!(text, "{}", datetime.format(pattern)).is_err() {
        return date(days, None, zoned);
    }
    let has_time = ["%H", "%I", "%T", "%R"].iter().any(|field| pattern.contains(field));
    let zone = if zoned { " UTC" } else { "" };
    Some(match seconds.rem_euclid(86_400) {
        time if time > 0 && !has_time => format!("{text} {}{zone}", clock(time as f64, None)),
        _ => text,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_spelt_as_their_column_was_typed() {
        let spelt = |json: &str, kind, value| {
            serde_json::from_str::<Notation>(json).unwrap().spell(kind, value)
        };
        for (json, kind, value, typed) in [
            (r#"{"percent": true}"#, Kind::Number, 0.177, "17.7%"),
            (r#"{"percent": true}"#, Kind::Number, 0.07, "7%"),
            (r#"{"currency": "$"}"#, Kind::Number, -1200.5, "-$1,200.50"),
            (r#"{"currency": "£"}"#, Kind::Number, 400_000.0, "£400,000"),
            (r#"{"unit": "kg"}"#, Kind::Number, 7.0, "7 kg"),
            (r#"{"clock": true}"#, Kind::Number, 23_400.0, "06:30"),
            (r#"{"clock": true}"#, Kind::Number, 90_001.5, "25:00:01.500"),
            (r#"{"date_format": "%d/%m/%Y"}"#, Kind::Date, 19_753.5, "31/01/2024 12:00"),
            (r#"{"clock": true, "clock_form": "minutes"}"#, Kind::Number, 3540.0, "00:59:00"),
            (r#"{"zoned": true}"#, Kind::Date, 0.5, "1970-01-01 12:00 UTC"),
            (r#"{"date_format": "%Q"}"#, Kind::Date, -1.0, "1969-12-31"),
        ] {
            assert_eq!(spelt(json, kind, value).as_deref(), Some(typed));
        }
        assert_eq!(spelt("{}", Kind::Number, 1.5), None);
        assert_eq!(spelt("{}", Kind::Date, f64::NAN), None);
    }
}
