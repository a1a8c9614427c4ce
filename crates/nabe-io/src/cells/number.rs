//! Numbers as people write them: `1.234,5`, `12%`, `$1,200`, `(3.50)`, `7 kg`.

use foldhash::HashSet;
use nabe::table::ClockForm;

use super::{MOST_CLASSES, MOST_STRAY_WORDS, clock, commonest};
use crate::Decimal;

const CURRENCIES: [char; 10] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺', '₪', '¢'];
const GROUP_MARKS: [char; 8] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
/// Units that may multiply the number, so that one without them is on another scale.
const MAGNITUDES: [&str; 10] =
    ["k", "m", "b", "mn", "bn", "thousand", "million", "billion", "lakh", "crore"];
/// Currencies that are written as a word before the amount. Any other word there makes a code.
const PREFIXES: [&str; 20] = [
    "USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD", "BRL", "SEK", "NOK", "DKK",
    "PLN", "US$", "R$", "Rs.", "Rs", "Rp", "kr",
];

/// The way that a column writes its numbers.
#[derive(Clone, Debug, Default)]
pub struct Style {
    pub decimal: Decimal,
    /// A word that may stand beside each number.
    pub unit: Option<String>,
    pub percent: bool,
    pub currency: Option<char>,
    /// Whether clock times are numbers, of seconds.
    pub clock: bool,
    pub clock_form: Option<ClockForm>,
    /// Whether a typed number may stand for a percentage, as a spreadsheet stores one.
    pub typed_fractions: bool,
    /// Whether `true` and `false` are 1 and 0.
    pub booleans: bool,
}

impl Style {
    /// The cell's value, whether or not it [`fits`](Self::fits).
    #[inline]
    pub fn parse(&self, cell: &str) -> Option<f64> {
        if self.decimal == Decimal::Point
            && let Ok(value) = fast_float2::parse(cell)
        {
            return Some(value);
        }
        let number = self.unit.as_ref().and_then(|unit| without_unit(cell, unit)).unwrap_or(cell);
        formatted(number, self.decimal).or_else(|| self.parse_other(cell))
    }

    /// The value of a cell that is in the column's unit.
    #[inline]
    pub fn read(&self, cell: &str, is_literal: bool) -> Option<f64> {
        let value = literal(cell, is_literal).or_else(|| self.parse(cell))?;
        let is_bare = self.is_plain() && cell.as_bytes().last().is_some_and(u8::is_ascii_digit);
        (is_bare || self.fits(cell, value, is_literal)).then_some(value)
    }

    /// Whether the numbers are bare, with no unit of any kind.
    pub fn is_plain(&self) -> bool {
        !self.percent && !self.clock && self.currency.is_none() && self.unit.is_none()
    }

    fn parse_other(&self, cell: &str) -> Option<f64> {
        let boolean = ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(cell));
        let boolean = boolean.filter(|_| self.booleans).map(|value| value as f64);
        boolean.or_else(|| clock::read(cell, self.clock_form).filter(|_| self.clock))
    }

    /// Whether the cell, which was read as `value`, is on its column's scale. Zero is on all.
    pub fn fits(&self, cell: &str, value: f64, is_literal: bool) -> bool {
        let is_fraction = is_literal && self.typed_fractions && value.abs() <= 1.0;
        let is_lost = |unit: &String| {
            MAGNITUDES.iter().any(|word| word.eq_ignore_ascii_case(unit))
                && without_unit(cell, unit).is_none()
        };
        value == 0.0
            || !value.is_finite()
            || (self.percent == cell.contains(['%', '％']) || self.percent && is_fraction)
                && (!self.clock || clock::parse(cell).is_some())
                && self.currency.zip(currency(cell)).is_none_or(|(usual, sign)| usual == sign)
                && !self.unit.as_ref().is_some_and(is_lost)
    }

    /// Describes the column's cells, for a message about `cell`, which does not fit.
    pub fn wanted(&self, cell: &str) -> String {
        let like_others = |what: &str| format!("{what}, as this column's values are");
        match (&self.unit, self.currency) {
            _ if self.clock => like_others(match self.clock_form {
                Some(ClockForm::TwoFields) => "a time of two fields, such as 59:30",
                Some(ClockForm::Explicit | ClockForm::Minutes) => "a duration such as 0:59:30",
                _ => "a time of day",
            }),
            _ if self.percent => like_others("a number with a percent sign"),
            (Some(unit), _) => format!("a number in {unit:?}"),
            (_, Some(sign)) => format!("an amount in {sign}"),
            _ if is_number(cell) => like_others("a number with no percent sign"),
            _ => "a number".to_owned(),
        }
    }
}

/// Strips the unit from a cell. A word may be singular in one cell and plural in another.
fn without_unit<'a>(cell: &'a str, unit: &str) -> Option<&'a str> {
    let stem = unit.strip_suffix('s').unwrap_or(unit);
    let other = || cell.strip_suffix('s').unwrap_or(cell).strip_suffix(stem);
    let leading = || cell.strip_prefix(unit).filter(|_| PREFIXES.contains(&unit));
    cell.strip_suffix(unit).or_else(leading).or_else(|| other().filter(|_| stem.len() > 2))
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

/// The word after a number, as in `12 kg`, or the currency before it.
pub fn unit(cell: &str) -> Option<&str> {
    if let Some(prefix) = PREFIXES.iter().find(|&it| cell.strip_prefix(it).is_some_and(is_number)) {
        return Some(prefix);
    }
    let (number, unit) = cell.split_at(cell.rfind(|c: char| c.is_ascii_digit())? + 1);
    let unit = unit.trim_start();
    (!unit.is_empty() && unit.len() <= 12 && is_number(number)).then_some(unit)
}

/// The unit that most of these cells have.
pub fn usual_unit<'a>(cells: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    Some(commonest(cells.filter(|cell| !is_number(cell)).filter_map(unit))?.0)
}

/// Whether the cells are measurements, however many of them are bounds such as `<1`, are in another
/// unit, or are one of a few words. As categories, their order and their size would be lost.
pub fn are_measurements<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    /// The number of distinct cells that is enough to judge by.
    const SAMPLE: usize = 1000;
    /// With fewer distinct fractions than this, the cells may be versions or the names of ranges.
    const FEWEST_FRACTIONS: usize = 6;
    // A seat such as `12A` and a rank such as `2nd` are not amounts of anything.
    let is_unit = |unit: &&str| match unit.len() {
        1 => "kKMBmgshlL+".contains(unit),
        _ => !["st", "nd", "rd", "th"].contains(unit),
    };
    let (mut seen, mut words) = (HashSet::default(), HashSet::default());
    let (mut values, mut has_fraction) = (0, false);
    for cell in cells.filter(|&cell| seen.insert(cell)).take(SAMPLE) {
        let bound = cell.trim_start_matches(['<', '>', '=', '≤', '≥', '~', ' ']);
        let unit = unit(bound).filter(is_unit);
        let number = unit.and_then(|unit| without_unit(bound, unit)).unwrap_or(bound);
        if is_number(number) {
            values += 1;
            has_fraction |= number.contains(['.', ',']);
            words.extend(unit);
        } else if clock::parse(cell).is_some() {
            values += 1;
        } else {
            words.insert(cell);
        }
        if words.len() > MOST_STRAY_WORDS {
            return false;
        }
    }
    values > MOST_CLASSES || has_fraction && values >= FEWEST_FRACTIONS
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
    /// Zeros and literals, which need no such sign.
    pub unsigned: usize,
    /// The first currency sign.
    pub currency: Option<char>,
    /// Whether the numbers are clock times.
    pub clock: bool,
}

impl NumberStats {
    /// Counts the cells. Each comes with whether it is a [`literal`].
    pub fn new<'a>(cells: impl Iterator<Item = (&'a str, bool)>, unit: Option<&str>) -> Self {
        let mut stats = Self { unit: unit.map(str::to_owned), ..Self::default() };
        for (cell, is_literal) in cells {
            stats.cells += 1;
            if literal(cell, is_literal).is_some() {
                stats.numbers += 1;
                stats.unsigned += 1;
            } else {
                stats.unsigned += usize::from(cell.bytes().all(|byte| b"0.,".contains(&byte)));
                stats.add(unit.and_then(|unit| without_unit(cell, unit)).unwrap_or(cell));
            }
        }
        stats
    }

    pub fn of_clock_times<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let mut stats = Self { clock: true, ..Self::default() };
        for cell in cells {
            stats.cells += 1;
            stats.numbers += usize::from(cell == "0" || clock::parse(cell).is_some());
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
        let is_null = matches!(item, "null" | "\"\"");
        values.push(if is_null { f64::NAN } else { fast_float2::parse(item).ok()? });
    }
    Some(values.len() - before)
}
