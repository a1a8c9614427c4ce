//! A number spelt as its column's others are.

use super::fills::Example;
use crate::Decimal;
use crate::cells::number::Style;

/// Splits a cell into its prefix, its digits with their marks, and its suffix.
fn parts(cell: &str) -> Option<[&str; 3]> {
    let first = cell.find(|c: char| c.is_ascii_digit())?;
    let end = cell.rfind(|c: char| c.is_ascii_digit())? + 1;
    let before = cell[..first].trim_end_matches(['.', ',']);
    Some([before, &cell[before.len()..end], cell[end..].trim_start_matches(['.', ','])])
}

/// Formats a value with at most this many significant digits. Fifteen digits hide the rounding of a
/// mean, and thirteen that of a percentage too.
fn shortest(value: f64, digits: usize) -> String {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value).to_string()
}

pub fn like<'a>(examples: &'a [Example], style: &'a Style) -> Box<dyn Fn(f64) -> String + 'a> {
    if examples.first().is_some_and(|cell| cell.is_literal) {
        return Box::new(|value| shortest(value, 15));
    }
    let mark = if style.decimal == Decimal::Comma { ',' } else { '.' };
    let cells = examples.iter().filter(|cell| !cell.is_literal && cell.value != 0.0);
    let cells = cells.filter_map(|cell| Some((cell.value, parts(&cell.text)?)));
    let affixes = |negative: bool| {
        let mut cells = cells.clone().filter(|(value, _)| (*value < 0.0) == negative);
        let is_full = |(_, [before, _, after]): &(f64, [&str; 3])| {
            style.is_plain() || !after.is_empty() || !matches!(*before, "" | "-" | "+")
        };
        cells.find(is_full).map(|(_, [before, _, after])| [before, after])
    };
    let negative = affixes(true);
    // Where all the cells are negative, a positive one is what remains without the sign.
    let unsigned = |text: &str| text.replace(['-', '−', '–', '(', ')'], "");
    let positive = affixes(false).map(|pair| pair.map(str::to_owned));
    let positive = positive.or(negative.map(|pair| pair.map(unsigned))).unwrap_or_default();

    let numerals = cells.map(|(_, [_, digits, _])| digits).filter(|it| !it.contains(['e', 'E']));
    let numerals = Vec::from_iter(numerals.map(|it| it.split_once(mark).unwrap_or((it, ""))));
    let group = numerals.iter().find_map(|(whole, _)| whole.chars().find(|c| !c.is_ascii_digit()));
    let decimals = || numerals.iter().map(|(_, fraction)| fraction.len());
    let (fewest, most) = (decimals().min().unwrap_or(0), decimals().max().unwrap_or(0));
    // One decimal that is zero is only how many programs write a whole float.
    let is_padded = numerals.iter().any(|(_, fraction)| fraction.ends_with('0'));
    let is_fixed = fewest == most && most > 1 && (is_padded || style.currency.is_some());

    Box::new(move |value| {
        let size = value.abs() * if style.percent { 100.0 } else { 1.0 };
        let digits = match is_fixed {
            true => format!("{size:.most$}"),
            false => shortest(size, if style.percent { 13 } else { 15 }),
        };
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        let mut text = String::new();
        for (at, digit) in whole.char_indices() {
            text.extend(group.filter(|_| at > 0 && (whole.len() - at) % 3 == 0));
            text.push(digit);
        }
        // With no other fraction to show the mark, `1.875` could be read as thousands.
        let width = if fraction.len() == 3 && most == 0 { 4 } else { fewest.min(1) };
        if !fraction.is_empty() || width > 0 {
            text += &format!("{mark}{fraction:0<width$}");
        }
        match (value < 0.0 && digits.contains(|c| matches!(c, '1'..='9')), negative) {
            (true, Some([before, after])) => [before, &text, after].concat(),
            (true, None) => {
                ["-", positive[0].trim_start_matches('+'), &text, &positive[1]].concat()
            }
            (false, _) => [&*positive[0], &text, &positive[1]].concat(),
        }
    })
}
