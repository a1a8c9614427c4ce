//! Numbers as people write them: `1.234,5`, `12%`, `$1,200`, `(3.50)`, `7 kg`.

use super::clock;
use crate::Decimal;
use crate::error::excerpt;

const CURRENCIES: [char; 10] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺', '₪', '¢'];
const GROUP_MARKS: [char; 8] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// How a column writes its numbers.
#[derive(Clone, Debug, Default)]
pub struct Style {
    pub decimal: Decimal,
    /// A word that may follow each number.
    pub unit: Option<String>,
    pub percent: bool,
    pub currency: Option<char>,
    /// Whether clock times are numbers, of seconds.
    pub clock: bool,
    /// Whether `true` and `false` are 1 and 0.
    pub booleans: bool,
}

impl Style {
    #[inline]
    pub fn parse(&self, cell: &str) -> Option<f64> {
        if self.decimal == Decimal::Point
            && let Ok(value) = fast_float2::parse(cell)
        {
            return Some(value);
        }
        let number = self.unit.as_ref().and_then(|unit| cell.strip_suffix(unit)).unwrap_or(cell);
        formatted(number, self.decimal).or_else(|| self.parse_other(cell))
    }

    /// Whether its numbers are bare, with no unit of any kind.
    pub fn is_plain(&self) -> bool {
        !self.percent && !self.clock && self.currency.is_none() && self.unit.is_none()
    }

    fn parse_other(&self, cell: &str) -> Option<f64> {
        let boolean = ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(cell));
        let boolean = boolean.filter(|_| self.booleans).map(|value| value as f64);
        boolean.or_else(|| clock::parse(cell).filter(|_| self.clock))
    }

    /// A warning if the cell, which was read as `value`, may be in another unit than its column.
    #[inline]
    pub fn mismatch(&self, cell: &str, value: f64) -> Option<String> {
        let ends_in_digit = cell.as_bytes().last().is_some_and(u8::is_ascii_digit);
        if self.is_plain() && ends_in_digit { None } else { self.explain_mismatch(cell, value) }
    }

    fn explain_mismatch(&self, cell: &str, value: f64) -> Option<String> {
        let other_currency = |usual: &char| currency(cell).is_some_and(|sign| sign != *usual);
        let what = if value == 0.0 || !value.is_finite() {
            return None;
        } else if self.percent && !cell.contains('%') {
            let percent = (100.0 * value) as f32;
            format!(
                "lacks the column's percent sign, so it is taken as {percent}%; if that is wrong, add the sign"
            )
        } else if !self.percent && cell.contains('%') {
            format!(
                "is taken as {value}, but the column is not known to hold percentages; if its other values are not fractions, remove the sign"
            )
        } else if self.clock && clock::parse(cell).is_none() {
            "is among clock times, so it is taken as seconds; if that is wrong, write it as HH:MM"
                .into()
        } else if let Some(usual) = self.currency.filter(other_currency) {
            format!("is not in the column's currency, {usual}, and is not converted")
        } else {
            let unit = self.unit.as_ref().filter(|unit| !cell.ends_with(*unit))?;
            format!("lacks the column's unit, and is taken to be in {unit:?}")
        };
        Some(format!("{:?} {what}", excerpt(cell)))
    }
}

fn currency(cell: &str) -> Option<char> {
    cell.chars().find(|c| CURRENCIES.contains(c))
}

/// A number that its format stored as one, which always has a decimal point.
#[inline]
pub fn literal(cell: &str, is_literal: bool) -> Option<f64> {
    if is_literal { fast_float2::parse(cell).ok() } else { None }
}

/// Whether a cell is a number under either decimal mark.
pub fn is_number(cell: &str) -> bool {
    [Decimal::Point, Decimal::Comma].into_iter().any(|decimal| formatted(cell, decimal).is_some())
}

/// A number with any sign, currency, percent sign and thousands marks.
fn formatted(cell: &str, decimal: Decimal) -> Option<f64> {
    fn bare(text: &str) -> &str {
        text.trim_matches(|c: char| c.is_whitespace() || CURRENCIES.contains(&c))
    }
    // The accounting format writes zero as a dash beside the currency sign.
    if matches!(bare(cell), "-" | "–" | "—") {
        return currency(cell).map(|_| 0.0);
    }
    if cell.contains(is_full_width) {
        let ascii = |c| if is_full_width(c) { char::from((c as u32 - 0xfee0) as u8) } else { c };
        return formatted(&String::from_iter(cell.chars().map(ascii)), decimal);
    }
    let cell = bare(cell);
    let negated = (cell.strip_prefix(['-', '−', '–']))
        .or_else(|| cell.strip_suffix('-'))
        .or_else(|| cell.strip_prefix('(')?.strip_suffix(')'));
    let cell = bare(negated.or_else(|| cell.strip_prefix('+')).unwrap_or(cell));
    let percent = cell.strip_suffix('%').map(str::trim_end);
    let cell = percent.unwrap_or(cell);
    let mark = if decimal == Decimal::Point { '.' } else { ',' };
    if !cell.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let (whole, fraction) = cell.split_once(mark).unwrap_or((cell, ""));
    let mut plain = ungrouped(whole)?;
    if cell.len() > whole.len() {
        plain.push('.');
        plain.push_str(fraction);
    }
    if percent.is_some() {
        plain.push_str("e-2"); // rounds once, where dividing would round twice
    }
    let value: f64 = fast_float2::parse(plain).ok()?;
    Some(if negated.is_some() { -value } else { value })
}

/// The forms of digits and signs that East Asian keyboards type.
fn is_full_width(c: char) -> bool {
    matches!(c, '\u{ff01}'..='\u{ff5e}')
}

/// The whole part without its thousands marks, if they stand where such marks do.
fn ungrouped(whole: &str) -> Option<String> {
    let mut plain = String::with_capacity(32);
    let Some(mark) = whole.chars().find(|c| GROUP_MARKS.contains(c)) else {
        return Some(plain + whole);
    };
    let last = whole.matches(mark).count();
    for (position, group) in whole.split(mark).enumerate() {
        let fits = match position {
            0 => (1..=3).contains(&group.len()) && !group.starts_with('0'),
            _ => group.len() == 3 || group.len() == 2 && position < last, // India: 12,34,567
        };
        if !fits || !group.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        plain.push_str(group);
    }
    Some(plain)
}

/// The word after a number, as in `12 kg`.
pub fn unit(cell: &str) -> Option<&str> {
    let (number, unit) = cell.split_at(cell.rfind(|c: char| c.is_ascii_digit())? + 1);
    let unit = unit.trim_start();
    (!unit.is_empty() && unit.len() <= 12 && is_number(number)).then_some(unit)
}

/// Counts of a column's numeric cells and of how they are written.
#[derive(Clone, Debug, Default)]
pub struct NumberStats {
    pub cells: usize,
    pub numbers: usize,
    /// The cells that are numbers only with a decimal point, and only with a decimal comma.
    pub point: usize,
    pub comma: usize,
    /// A cell whose value depends on the decimal mark.
    pub ambiguous: Option<String>,
    /// A cell with more to it than digits, a sign and a decimal mark.
    pub formatted: Option<String>,
    pub unit: Option<String>,
    /// The numbers with a percent sign.
    pub percents: usize,
    /// The first currency sign.
    pub currency: Option<char>,
    /// Whether the numbers are clock times.
    pub clock: bool,
}

impl NumberStats {
    /// Each cell comes with whether it is a [`literal`].
    pub fn new<'a>(cells: impl Iterator<Item = (&'a str, bool)>, unit: Option<&str>) -> Self {
        let mut stats = Self { unit: unit.map(str::to_owned), ..Self::default() };
        for (cell, is_literal) in cells {
            stats.cells += 1;
            if literal(cell, is_literal).is_some() {
                stats.numbers += 1;
            } else {
                stats.add(unit.and_then(|unit| cell.strip_suffix(unit)).unwrap_or(cell));
            }
        }
        stats
    }

    pub fn of_clock_times<'a>(cells: impl Iterator<Item = (&'a str, bool)>) -> Self {
        let mut stats = Self { clock: true, ..Self::default() };
        for (cell, is_literal) in cells {
            stats.cells += 1;
            stats.numbers +=
                usize::from(literal(cell, is_literal).or(clock::parse(cell)).is_some());
        }
        stats
    }

    fn add(&mut self, cell: &str) {
        let plain = fast_float2::parse::<f64, _>(cell).is_ok();
        let decimals = || cell.bytes().rev().position(|byte| byte == b'.');
        if plain && (self.point > 0 || decimals() != Some(3)) {
            self.numbers += 1;
            self.point += usize::from(decimals().is_some());
            return;
        }
        match (formatted(cell, Decimal::Point), formatted(cell, Decimal::Comma)) {
            (None, None) => return,
            (Some(_), None) => self.point += 1,
            (None, Some(_)) => self.comma += 1,
            (Some(one), Some(other)) if one != other => {
                self.ambiguous.get_or_insert_with(|| cell.to_owned());
            }
            _ => {}
        }
        self.numbers += 1;
        self.percents += usize::from(cell.contains('%'));
        self.currency = self.currency.or_else(|| currency(cell));
        if self.formatted.is_none() && cell.replacen(',', ".", 1).parse::<f64>().is_err() {
            self.formatted = Some(cell.to_owned());
        }
    }
}

/// The decimal mark that more cells need.
pub fn majority(point: usize, comma: usize) -> Option<Decimal> {
    (point + comma > 0).then_some(if comma > point { Decimal::Comma } else { Decimal::Point })
}

/// Appends the numbers of a list such as `[0.5, 1]`, and returns their count.
pub fn parse_list(cell: &str, values: &mut Vec<f64>) -> Option<usize> {
    let inside = cell.strip_prefix('[')?.strip_suffix(']')?;
    let before = values.len();
    for item in inside.split([',', ' ', '\n', '\r']).filter(|item| !item.is_empty()) {
        values.push(if item == "null" { f64::NAN } else { fast_float2::parse(item).ok()? });
    }
    Some(values.len() - before)
}
