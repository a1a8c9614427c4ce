//! A date, a time of day or a duration, spelt as its column's others are.

use std::collections::BTreeMap;
use std::fmt::Write;

use chrono::{DateTime, FixedOffset};

use super::fills::Example;
use crate::cells::clock::{self, Shape};
use crate::cells::date::{self, Pattern, SECONDS_A_DAY};

type Spell<'a> = Box<dyn Fn(f64) -> String + 'a>;

/// Parts of a pattern that read cells which they would not write, with what does write those.
const VARIANTS: [(&str, &[&str]); 7] = [
    ("%d", &["%-d"]),
    ("%m", &["%-m"]),
    ("%B", &["%b"]),
    ("%A", &["%a"]),
    ("%.f", &["", "%.3f", "%.6f", "%.9f"]),
    ("%#z", &["%:z", "%z", "Z", "UTC", "GMT"]),
    ("%Z", &["%:z", "UTC", "GMT"]),
];
/// The ways to write a time of day after a date, and its zone after that.
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
const HOURS: [(&str, &[&str]); 3] = [("%H", &["%-H"]), ("%I", &["%-I"]), ("%p", &["%P"])];
/// The number of cells that each pattern is tried on.
const TRIALS: usize = 12;

fn variants(pattern: String, choices: &[(&str, &[&str])]) -> Vec<String> {
    let mut all = vec![pattern];
    for (part, others) in choices {
        let having = all.iter().filter(|pattern| pattern.contains(part));
        let more = having.flat_map(|pattern| others.iter().map(|it| pattern.replace(part, it)));
        all.extend(Vec::from_iter(more));
    }
    all
}

/// Formats a date. Returns `None` for a pattern that can be parsed but not formatted.
fn format(days: f64, offset: i32, pattern: &str) -> Option<String> {
    let micros = (days * SECONDS_A_DAY * 1e6).round() as i64;
    let moment = DateTime::from_timestamp_micros(micros)?;
    let mut text = String::new();
    write!(text, "{}", moment.with_timezone(&FixedOffset::east_opt(offset)?).format(pattern))
        .ok()?;
    Some(text)
}

/// Returns a formatter of dates. Of the patterns that could have written the examples, the one that
/// comes closest is used.
pub fn date<'a>(examples: &'a [Example], pattern: &'a Pattern, column: &[f64]) -> Spell<'a> {
    let cells = examples.iter().filter_map(|cell| Some((&*cell.text, pattern.moment(&cell.text)?)));
    let mut cells = Vec::from_iter(cells);
    let has_time = cells.iter().any(|(_, moment)| moment.zoned.is_some());
    cells.retain(|(_, moment)| moment.zoned.is_some() == has_time);
    let cells = Vec::from_iter(cells.iter().step_by(cells.len() / TRIALS + 1));
    let best = |patterns: Vec<String>| {
        let score = |pattern: &String| {
            let shared = |(cell, moment): &&(&str, date::Moment)| {
                let text = format(moment.days, moment.offset, pattern)?;
                let same =
                    text.bytes().zip(cell.bytes()).take_while(|(a, b)| a.eq_ignore_ascii_case(b));
                Some(
                    same.count()
                        + usize::from(text.len() == cell.len())
                        + usize::from(text == *cell),
                )
            };
            cells.iter().map(shared).sum::<Option<usize>>()
        };
        patterns.into_iter().rev().max_by_key(score).unwrap_or_default()
    };
    let all =
        |pattern| variants(pattern, &VARIANTS).into_iter().flat_map(|it| variants(it, &HOURS));
    let mut chosen = best(all(pattern.text.clone()).collect());
    let offset = cells.first().map_or(0, |(_, moment)| moment.offset);
    if has_time && !["%H", "%I", "%T", "%R"].iter().any(|hour| pattern.text.contains(hour)) {
        let is_zoned = cells.iter().any(|(_, moment)| moment.zoned == Some(true));
        let zones: &[&str] = if is_zoned { &["%#z", " %#z"] } else { &[""] };
        let times =
            ["T", " "].iter().flat_map(|gap| TIMES.map(|time| format!("{chosen}{gap}{time}")));
        let times = times.flat_map(|time| zones.iter().map(move |zone| format!("{time}{zone}")));
        chosen = best(times.flat_map(all).collect());
    }
    let offset = if chosen.contains('z') { offset } else { 0 };
    // A new cell is no finer than the others: whole days, minutes, seconds or milliseconds.
    let is_multiple = |step: f64, days: &f64| {
        let steps = days * SECONDS_A_DAY / step;
        days.is_nan() || (steps - steps.round()).abs() * step < 1e-4
    };
    let has_seconds = chosen.contains("%S") || chosen.contains("%T");
    let mut steps = [SECONDS_A_DAY, if has_seconds { 1.0 } else { 60.0 }].into_iter();
    let step =
        steps.find(|&step| column.iter().all(|days| is_multiple(step, days))).unwrap_or(1e-3);
    let is_upper = cells.iter().all(|(cell, _)| !cell.contains(char::is_lowercase));
    Box::new(move |days| {
        let days = (days * SECONDS_A_DAY / step).round() * step / SECONDS_A_DAY;
        let text =
            format(days, offset, &chosen).or_else(|| date::written(days)).unwrap_or_default();
        if is_upper { text.to_uppercase() } else { text }
    })
}

pub fn clock(examples: &[Example]) -> Spell<'_> {
    let cells = examples.iter().filter_map(|cell| Some((cell, clock::parse(&cell.text)?)));
    let cells = Vec::from_iter(cells.map(|(cell, (seconds, shape))| (cell, seconds, shape)));
    let has = |wanted: Shape| cells.iter().any(|&(_, _, shape)| shape == wanted);
    let texts = || cells.iter().map(|(cell, ..)| cell.text.as_str());
    let size: Spell = if texts().any(|cell| cell.trim_start_matches('-').starts_with('P')) {
        Box::new(|seconds| format!("PT{}S", (seconds * 1e3).round() / 1e3))
    } else if has(Shape::Units) && !texts().any(|cell| cell.contains(':')) {
        in_units(texts())
    } else {
        let fraction = |cell: &str| {
            Some(cell.split_once('.')?.1.bytes().take_while(u8::is_ascii_digit).count())
        };
        let meridiem = cells.iter().find(|&&(.., shape)| shape == Shape::Meridiem);
        let form = Fields {
            days: has(Shape::Units),
            counts_minutes: has(Shape::Lap)
                || cells.iter().any(|(cell, seconds, _)| cell.value.abs() < seconds.abs()),
            seconds: texts().any(|cell| cell.matches(':').count() == 2),
            decimals: texts().filter_map(fraction).max().unwrap_or(0).min(6),
            padded: !texts().any(|cell| cell.find(':') == Some(1)),
            meridiem: meridiem
                .and_then(|(cell, ..)| cell.text.rsplit(|c: char| c.is_ascii_digit()).next()),
        };
        Box::new(move |seconds| form.spell(seconds))
    };
    Box::new(move |seconds| {
        format!("{}{}", if seconds < 0.0 { "-" } else { "" }, size(seconds.abs()))
    })
}

/// Returns a formatter of durations such as `2h 50m` or `2h50`, with the names and the spacing of
/// the examples.
fn in_units<'a>(examples: impl Iterator<Item = &'a str> + Clone) -> Spell<'a> {
    if examples.clone().any(|cell| cell.ends_with(|c: char| c.is_ascii_digit()) && cell != "0") {
        return Box::new(|seconds| {
            let minutes = (seconds / 60.0).round() as u64;
            format!("{}h{:02}", minutes / 60, minutes % 60)
        });
    }
    let (mut names, mut gap) = (BTreeMap::new(), "");
    for name in examples.flat_map(|cell| cell.split(|c: char| c.is_ascii_digit() || c == '.')) {
        let bare = name.trim_end_matches([' ', ',']);
        if let Some(seconds) = clock::unit(bare.trim_start()) {
            names.entry(seconds as u64).or_insert(bare);
            gap = gap.max(&name[bare.len()..]);
        }
    }
    Box::new(move |seconds| {
        let least = names.keys().next().copied().unwrap_or(1);
        let (mut left, mut parts) =
            (((seconds / least as f64).round() as u64).saturating_mul(least), Vec::new());
        for (&size, name) in names.iter().rev() {
            if left >= size || size == least && parts.is_empty() {
                parts.push(format!("{}{name}", left / size));
            }
            left %= size;
        }
        parts.join(gap)
    })
}

/// A time whose fields are parted by colons.
struct Fields<'a> {
    /// Whether a count of days comes first, as pandas writes a duration.
    days: bool,
    /// Whether two fields are minutes and seconds.
    counts_minutes: bool,
    seconds: bool,
    decimals: usize,
    /// Whether the first field has two digits at least.
    padded: bool,
    /// The AM or PM of an example, with any space before it.
    meridiem: Option<&'a str>,
}

impl Fields<'_> {
    fn spell(&self, seconds: f64) -> String {
        let has_seconds = self.seconds || self.counts_minutes;
        let per_minute = if has_seconds { 60 * 10u64.pow(self.decimals as u32) } else { 1 };
        let ticks = (seconds / 60.0 * per_minute as f64).round() as u64;
        let (minutes, width) = (ticks / per_minute, 1 + usize::from(self.padded));
        let (mut hours, decimals) = (minutes / 60, self.decimals);
        let rest = (ticks % per_minute) as f64 * 60.0 / per_minute as f64;
        let rest_width = if decimals > 0 { 3 + decimals } else { 2 };
        let rest =
            if has_seconds { format!(":{rest:0rest_width$.decimals$}") } else { String::new() };
        if self.counts_minutes && (hours == 0 || !self.seconds) {
            return format!("{minutes:0width$}{rest}");
        }
        let (mut before, mut after) = (String::new(), String::new());
        if self.days {
            (before, hours) = (format!("{} days ", hours / 24), hours % 24);
        }
        if let Some(example) = self.meridiem {
            let letters =
                if hours % 24 < 12 { [["p", "a"], ["P", "A"]] } else { [["a", "p"], ["A", "P"]] };
            after =
                letters.iter().fold(example.to_owned(), |text, [from, to]| text.replace(from, to));
            hours = (hours + 11) % 12 + 1;
        }
        format!("{before}{hours:0width$}:{:02}{rest}{after}", minutes % 60)
    }
}
