//! Dates as days since 1970, in UTC where an offset is given.

use chrono::format::{Item, Parsed, StrftimeItems, parse, parse_and_remainder};
use chrono::{NaiveDate, Timelike};

pub const ISO: &str = "%Y-%m-%d";
pub const SECONDS_A_DAY: f64 = 86_400.0;

/// The patterns that are recognised unasked. Any of them may be followed by a time of day.
const DAYS: [&str; 20] = [
    ISO,
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%d-%B-%y",
    "%B %d, %Y",
    "%B %d %Y",
    "%d%B%Y",
    "%Y年%m月%d日",
    "%Y-%m",
    "%B %Y",
];
const TIMES: [&str; 6] =
    ["%H:%M:%S%.f", "%H:%M", "%H:%M:%S%.f %#z", "%H:%M %#z", "%I:%M:%S %p", "%I:%M %p"];

/// A `strftime` pattern, ready to use.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: String,
    items: Vec<Item<'static>>,
}

impl Pattern {
    /// A pattern that is not valid matches nothing.
    pub fn new(text: &str) -> Self {
        let items = StrftimeItems::new(text).parse_to_owned().unwrap_or_else(|_| vec![Item::Error]);
        Self { text: text.to_owned(), items }
    }

    pub fn usual() -> impl Iterator<Item = Self> {
        DAYS.into_iter().map(Self::new)
    }

    pub fn parse(&self, cell: &str) -> Option<f64> {
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, cell, self.items.iter()).ok()?;
        // `%Y` would take the 12 of 12/1/24, and `%y` a version such as 1.2.3.
        if parsed.year().is_some_and(|year| year < 1000)
            || self.text == "%d.%m.%y" && cell.len() < 8
        {
            return None;
        }
        if !rest.is_empty() {
            let time = rest.strip_prefix(['T', ' '])?.trim_end_matches(" UTC");
            parsed = TIMES.iter().find_map(|pattern| {
                let mut timed = parsed.clone();
                parse(&mut timed, time, StrftimeItems::new(pattern)).ok().map(|()| timed)
            })?;
        }
        days(parsed)
    }
}

fn days(mut parsed: Parsed) -> Option<f64> {
    // A setter fails when its field is already set, which leaves these as defaults.
    if parsed.year().is_none() && parsed.year_mod_100().is_none() {
        let _ = parsed.set_year(1970);
    }
    if parsed.ordinal().is_none() {
        let _ = (parsed.set_month(1), parsed.set_day(1));
    }
    if parsed.hour_mod_12().is_none() {
        let _ = parsed.set_hour(0);
    }
    let _ = (parsed.set_ampm(false), parsed.set_minute(0));
    let (date, time) = (parsed.to_naive_date().ok()?, parsed.to_naive_time().ok()?);
    let seconds = (date - NaiveDate::default()).num_seconds()
        + i64::from(time.num_seconds_from_midnight())
        - i64::from(parsed.offset().unwrap_or(0));
    Some((seconds as f64 + f64::from(time.nanosecond()) / 1e9) / SECONDS_A_DAY)
}

/// Whether a cell is a date in any usual pattern.
pub fn is_date(cell: &str) -> bool {
    may_be_date(cell) && Pattern::usual().any(|pattern| pattern.parse(cell).is_some())
}

/// A quick test that rules out most words before the patterns are tried.
pub fn may_be_date(cell: &str) -> bool {
    (6..48).contains(&cell.len()) && cell.bytes().filter(u8::is_ascii_digit).count() >= 3
}

/// As in ISO 8601, to the second, and without a time at midnight.
pub fn written(days: f64) -> Option<String> {
    let seconds = Some((days * SECONDS_A_DAY).round()).filter(|seconds| seconds.is_finite())?;
    let moment = chrono::DateTime::from_timestamp(seconds as i64, 0)?.naive_utc();
    Some(moment.to_string().trim_end_matches(" 00:00:00").to_owned())
}
