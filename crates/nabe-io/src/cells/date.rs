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
/// The zones of RFC 2822, and those of central Europe. Other names are ambiguous or need a database.
const ZONES: [(&str, &str); 12] = [
    ("UTC", "+00:00"),
    ("GMT", "+00:00"),
    ("EST", "-05:00"),
    ("EDT", "-04:00"),
    ("CST", "-06:00"),
    ("CDT", "-05:00"),
    ("MST", "-07:00"),
    ("MDT", "-06:00"),
    ("PST", "-08:00"),
    ("PDT", "-07:00"),
    ("CET", "+01:00"),
    ("CEST", "+02:00"),
];

/// A `strftime` pattern, ready to use.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: String,
    /// The earliest year that two digits stand for, if that is not 1970.
    pub first_year: Option<i64>,
    items: Vec<Item<'static>>,
}

/// The date and time in a cell.
pub struct Moment {
    pub days: f64,
    /// Whether the time of day has a zone, if the cell has a time.
    pub zoned: Option<bool>,
    /// The zone's offset, in seconds east of UTC.
    pub offset: i32,
    /// The year, if it has only two digits.
    pub short_year: Option<i64>,
}

impl Pattern {
    /// Compiles a pattern. An invalid one matches nothing.
    pub fn new(text: &str) -> Self {
        // Under `%Z` the library would skip the zone, and so misread the time.
        let items = StrftimeItems::new(&text.replace("%Z", "%#z")).parse_to_owned();
        let items = items.unwrap_or_else(|_| vec![Item::Error]);
        Self { text: text.to_owned(), first_year: None, items }
    }

    pub fn usual() -> impl Iterator<Item = Self> {
        DAYS.into_iter().map(Self::new)
    }

    pub fn parse(&self, cell: &str) -> Option<f64> {
        Some(self.moment(cell)?.days)
    }

    pub fn moment(&self, cell: &str) -> Option<Moment> {
        let mut parsed = self.fields(cell).or_else(|| self.fields(&with_offset(cell)?))?;
        let short_year = parsed.year_mod_100().filter(|_| parsed.year().is_none()).map(i64::from);
        if let (Some(year), Some(first)) = (short_year, self.first_year) {
            parsed.set_year(first.checked_add(year.checked_sub(first)?.rem_euclid(100))?).ok()?;
        }
        let (has_time, offset) = (parsed.hour_mod_12().is_some(), parsed.offset());
        let zoned = has_time.then_some(offset.is_some());
        Some(Moment { days: days(parsed)?, zoned, offset: offset.unwrap_or(0), short_year })
    }

    fn fields(&self, cell: &str) -> Option<Parsed> {
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, cell, self.items.iter()).ok()?;
        // `%Y` would take the 12 of 12/1/24, and `%y` a version such as 1.2.3.
        if parsed.year().is_some_and(|year| year < 1000)
            || self.text == "%d.%m.%y" && cell.len() < 8
        {
            return None;
        }
        if rest.is_empty() {
            return Some(parsed);
        }
        let time = rest.strip_prefix(['T', ' '])?;
        TIMES.iter().find_map(|pattern| {
            let mut timed = parsed.clone();
            parse(&mut timed, time, StrftimeItems::new(pattern)).ok().map(|()| timed)
        })
    }
}

/// The cell with an offset in place of its zone's name, if it has one.
fn with_offset(cell: &str) -> Option<String> {
    let (name, offset) = ZONES.iter().find(|(name, _)| cell.contains(&format!(" {name}")))?;
    let (before, after) = cell.split_once(name)?;
    let offset = if after.starts_with(['+', '-']) && *offset == "+00:00" { "" } else { offset };
    Some([before, offset, after].concat())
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

/// The earliest year that two digits stand for in a column of these, unless that cannot be told.
///
/// Years run from 1940 to 2039. A column that runs across that cut is moved back if it reaches the
/// 1970s, as dates of birth do, and may otherwise lie in either century.
pub fn first_year(short_years: impl Iterator<Item = i64>) -> Option<i64> {
    /// A run of this many years with no date shows that the dates on either side are a century
    /// apart.
    const GAP: i64 = 10;
    const CUT: i64 = 40;
    let years = std::collections::BTreeSet::from_iter(short_years);
    let mut start = years.range(CUT..).next().copied().unwrap_or(100);
    let mut moved = false;
    while let Some(&earlier) = years.range(..start).next_back().filter(|&&it| start - it < GAP) {
        (start, moved) = (earlier, true);
    }
    let spare = start + 100 - years.last().copied().unwrap_or(0);
    match moved {
        false => Some(1900 + CUT),
        true => (years.last() >= Some(&70) && spare >= GAP).then_some(1900 + start),
    }
}

/// Whether a cell is a date in any usual pattern.
pub fn is_date(cell: &str) -> bool {
    may_be_date(cell) && Pattern::usual().any(|pattern| pattern.parse(cell).is_some())
}

/// A quick test that rules out most words before the patterns are tried.
pub fn may_be_date(cell: &str) -> bool {
    (6..48).contains(&cell.len()) && cell.bytes().filter(u8::is_ascii_digit).count() >= 3
}

/// Formats days since 1970 as in ISO 8601, to the second, and without a time at midnight.
pub fn written(days: f64) -> Option<String> {
    let seconds = Some((days * SECONDS_A_DAY).round()).filter(|seconds| seconds.is_finite())?;
    Some(iso(chrono::DateTime::from_timestamp(seconds as i64, 0)?.naive_utc()))
}

pub fn iso(moment: chrono::NaiveDateTime) -> String {
    moment.to_string().trim_end_matches(" 00:00:00").to_owned()
}

/// Converts days since 1970 to a spreadsheet's count of days, which is right only from March 1900
/// on.
#[cfg(feature = "workbooks")]
pub fn serial(days: f64) -> Option<f64> {
    Some(days + 25_569.0).filter(|&serial| serial >= 61.0)
}
