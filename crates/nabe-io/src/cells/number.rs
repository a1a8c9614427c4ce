//! Numbers as people write them: `1.234,5`, `12%`, `$1,200`, `(3.50)`, `7 kg`.

use crate::Decimal;

const CURRENCIES: [char; 10] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺', '₪', '¢'];
const GROUP_MARKS: [char; 8] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// How a column writes its numbers.
#[derive(Clone, Debug, Default)]
pub struct Style {
    pub decimal: Decimal,
    /// A word that may follow each number.
    pub unit: Option<String>,
}

impl Style {
    #[inline]
    pub fn parse(&self, cell: &str) -> Option<f64> {
        if self.decimal == Decimal::Point
            && let Ok(value) = fast_float2::parse(cell)
        {
            return Some(value);
        }
        dressed(
            self.unit.as_ref().and_then(|unit| cell.strip_suffix(unit)).unwrap_or(cell),
            self.decimal,
        )
    }
}

/// Whether a cell is a number under either decimal mark.
pub fn is_number(cell: &str) -> bool {
    [Decimal::Point, Decimal::Comma].into_iter().any(|decimal| dressed(cell, decimal).is_some())
}

/// A number with any sign, currency, percent sign and thousands marks.
fn dressed(cell: &str, decimal: Decimal) -> Option<f64> {
    fn bare(text: &str) -> &str {
        text.trim_matches(|c: char| c.is_whitespace() || CURRENCIES.contains(&c))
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

/// What a column's cells say about being numbers.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub cells: usize,
    pub numbers: usize,
    /// The cells that are numbers only with a decimal point, and only with a decimal comma.
    pub point: usize,
    pub comma: usize,
    /// A cell whose value depends on the decimal mark.
    pub doubtful: Option<String>,
    /// A cell with more to it than digits, a sign and a decimal mark.
    pub dressed: Option<String>,
    pub unit: Option<String>,
}

impl Tally {
    pub fn new<'a>(cells: impl Iterator<Item = &'a str>, unit: Option<&str>) -> Self {
        let mut tally = Self { unit: unit.map(str::to_owned), ..Self::default() };
        for cell in cells {
            tally.add(unit.and_then(|unit| cell.strip_suffix(unit)).unwrap_or(cell));
        }
        tally
    }

    fn add(&mut self, cell: &str) {
        self.cells += 1;
        let plain = fast_float2::parse::<f64, _>(cell).is_ok();
        let decimals = || cell.bytes().rev().position(|byte| byte == b'.');
        if plain && (self.point > 0 || decimals() != Some(3)) {
            self.numbers += 1;
            self.point += usize::from(decimals().is_some());
            return;
        }
        match (dressed(cell, Decimal::Point), dressed(cell, Decimal::Comma)) {
            (None, None) => return,
            (Some(_), None) => self.point += 1,
            (None, Some(_)) => self.comma += 1,
            (Some(one), Some(other)) if one != other => {
                self.doubtful.get_or_insert_with(|| cell.to_owned());
            }
            _ => {}
        }
        self.numbers += 1;
        if self.dressed.is_none() && cell.replacen(',', ".", 1).parse::<f64>().is_err() {
            self.dressed = Some(cell.to_owned());
        }
    }
}

/// The mark that more cells speak for.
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
