//! Detects numbers that are codes, such as customer numbers and postcodes, whose magnitude means
//! nothing.

use std::collections::HashSet;

use nabe_core::advice::{Advice, OptionName};
use nabe_core::table::{Cells, Column, Notation};
use nabe_core::{Code, Warning};

/// Words that make a column a code wherever they appear in its name.
const CODES: [&str; 12] = [
    "zip",
    "zipcode",
    "postcode",
    "postal",
    "postalcode",
    "plz",
    "pincode",
    "fips",
    "sku",
    "isbn",
    "ean",
    "ssn",
];
/// Words that make a column a code at the end of its name.
const LAST_WORDS: [&str; 6] = ["id", "code", "key", "uid", "phone", "telephone"];
/// Words that make a column a code at the end of its name if the values hardly repeat; otherwise
/// they may be counts.
const NUMBERED: [&str; 5] = ["no", "nr", "num", "number", "#"];

/// The lower-case words of a name, which may be in camel case.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for letter in name.chars() {
        if letter == '#' || letter.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphabetic() || letter == '#' { letter } else { ' ' });
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether the values look like serial numbers: all of the same long length, and not rounded as
/// prices are.
fn are_serials(values: &[f64]) -> bool {
    const MIN_ROWS: usize = 50;
    const MIN_DIGITS: f64 = 6.0;
    let digits = |value: f64| value.log10().floor() + 1.0;
    let round = values.iter().filter(|&value| value % 10.0 == 0.0).count();
    values.len() >= MIN_ROWS
        && digits(values[0]) >= MIN_DIGITS
        && 2 * round < values.len()
        && values.iter().all(|&value| digits(value) == digits(values[0]))
}

/// Warns of a numeric column that looks like codes. The column stays a number, since its name and
/// digits are not proof.
pub(super) fn note(Column { name, cells, notation, .. }: &Column) -> Option<Warning> {
    let Cells::Numbers(values) = cells else { return None };
    let present = values.iter().copied().filter(|value| !value.is_nan());
    let mut plain = Notation::default();
    (plain.missing, plain.mostly_missing) = (notation.missing.clone(), notation.mostly_missing);
    if *notation != plain || !present.clone().all(|value| value >= 0.0 && value.fract() == 0.0) {
        return None;
    }
    let (words, present) = (words(name), Vec::from_iter(present));
    let ends_with = |list: &[&str]| words.last().is_some_and(|last| list.contains(&&**last));
    let is_named = ends_with(&LAST_WORDS) || words.iter().any(|word| CODES.contains(&&**word));
    if !(is_named || ends_with(&NUMBERED) || are_serials(&present)) {
        return None;
    }
    let distinct = HashSet::<u64>::from_iter(present.iter().map(|value| value.to_bits())).len();
    let said =
        |what: &str| Advice::new(format!("column {name:?} is used as an amount, but {what}; "));
    let advice = match distinct {
        ..=2 => return None,
        20.. if 20 * distinct >= 19 * present.len() => {
            said("its whole numbers hardly repeat, as those of customers or orders do")
                .text("if their size means nothing, leave it out with ")
                .option(OptionName::Ignore, name)
        }
        _ if is_named => said("its name suggests codes")
            .text("if their size means nothing, use ")
            .pair(OptionName::Type, name, "category"),
        _ => return None,
    };
    Some(Warning::advising(Some(name), Code::Code, advice))
}

/// Whether a name ends like that of a column of codes.
pub fn has_code_name(name: &str) -> bool {
    words(name)
        .last()
        .is_some_and(|last| LAST_WORDS.contains(&&**last) || NUMBERED.contains(&&**last))
}
