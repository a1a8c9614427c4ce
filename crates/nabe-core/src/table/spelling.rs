//! Which spellings stand for one value.

use unicode_normalization::UnicodeNormalization;

/// The degree to which a column's spellings may differ and still be one value. Spacing, a final
/// full stop and the way that a whole number is written never count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Folding {
    /// Case always counts.
    Spacing,
    /// The case of words does not count. That of symbols such as `Aa` does, and `1.10` is not `1.1`.
    Words,
    /// Only unusual case counts, as in `mW` beside `MW`.
    Symbols,
}

impl Folding {
    /// Returns a key that is equal for all spellings of one value.
    pub fn key(self, value: &str) -> String {
        if let Some(key) = number_key(value) {
            let is_whole = !key.contains("e-");
            return if is_whole || self == Self::Symbols { key } else { value.trim().to_owned() };
        }
        let words = value.split(|c: char| !c.is_alphabetic());
        let is_word = |word: &str| word.chars().nth(2).is_some() || word.eq_ignore_ascii_case("no");
        let folds = self == Self::Symbols || self == Self::Words && words.clone().any(is_word);
        let mut key = loose_key(value) + "\0";
        for word in words.filter(|word| !(folds && has_usual_case(word))) {
            let cased = word.chars().filter(|c| c.is_uppercase() || c.is_lowercase());
            key.extend(cased.map(|c| if c.is_uppercase() { 'A' } else { 'a' }));
        }
        key
    }
}

/// Whether a word is in lower case, upper case or title case, or is a name such as `PayPal`.
fn has_usual_case(word: &str) -> bool {
    let inner_capitals = word.chars().skip(1).filter(|c| c.is_uppercase()).count();
    inner_capitals == 0
        || !word.contains(char::is_lowercase)
        || inner_capitals == 1 && word.chars().count() > 4
}

/// The form in which values that differ only in case, spacing or a final full stop are equal.
pub fn loose_key(value: &str) -> String {
    let value = value.trim();
    let value = value.strip_suffix('.').filter(|rest| !rest.is_empty()).unwrap_or(value);
    let key = value.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    // An accent may be stored as part of its letter or after it, and a letter may be full-width.
    if key.is_ascii() { key } else { key.nfkc().collect() }
}

/// The form in which labels and categories that mean the same are equal: as [`loose_key`], and also
/// the spellings of one number or truth value, such as `1`, `1.0`, `+1` and `True`.
///
/// Numbers are compared digit by digit, so large integers stay distinct. One with leading zeros,
/// such as `007`, is a code and equals only itself.
pub fn value_key(value: &str) -> String {
    number_key(value).unwrap_or_else(|| loose_key(value))
}

/// The [`value_key`] of a number or truth value.
pub fn number_key(value: &str) -> Option<String> {
    let key = loose_key(value);
    normal_numeral(truth(&key).map_or(&key, |truth| if truth { "1" } else { "0" }))
}

/// Whether two values are spelt alike, or are the same number or truth value.
pub fn is_same_value(a: &str, b: &str) -> bool {
    a == b || number_key(a).is_some_and(|key| Some(key) == number_key(b))
}

pub fn truth(value: &str) -> Option<bool> {
    let is = |word: &str| value.trim().eq_ignore_ascii_case(word);
    (is("true") || is("false")).then(|| is("true"))
}

/// A decimal numeral as its significant digits and a power of ten.
fn normal_numeral(text: &str) -> Option<String> {
    let sign = if text.starts_with('-') { "-" } else { "" };
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let is_code = whole.len() > 1 && whole.starts_with('0');
    if is_code || digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let significant = digits.trim_end_matches('0');
    let zeros = (digits.len() - significant.len()) as i64;
    let exponent = i64::from(exponent.parse::<i16>().ok()?) + zeros - fraction.len() as i64;
    Some(match significant.trim_start_matches('0') {
        "" => "0".into(),
        significant => format!("{sign}{significant}e{exponent}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_counts_in_symbols_and_not_in_words() {
        let least = |a: &str, b: &str| {
            let all = [Folding::Spacing, Folding::Words, Folding::Symbols];
            all.into_iter().find(|folding| folding.key(a) == folding.key(b))
        };
        assert_eq!(least("New York", "New  York."), Some(Folding::Spacing));
        assert_eq!(least("1", "1.0"), Some(Folding::Spacing));
        for (a, b) in [("Isle of Man", "ISLE OF MAN"), ("No", "no"), ("PayPal", "paypal")] {
            assert_eq!(least(a, b), Some(Folding::Words), "{a}");
        }
        for (a, b) in [("AA", "Aa"), ("m", "M"), ("1.1", "1.10")] {
            assert_eq!(least(a, b), Some(Folding::Symbols), "{a}");
        }
        for (a, b) in [("mW", "MW"), ("mPa", "MPa"), ("5 mW laser", "5 MW laser")] {
            assert_eq!(least(a, b), None, "{a}");
        }
    }

    #[test]
    fn spellings_of_one_value_share_a_key_that_no_other_value_has() {
        let values: [&[&str]; 9] = [
            &["1", "1.0", "+1", "1.", "1.000", "1e0", "10E-1", "True", " true ", "TRUE"],
            &["0", "-0", "0.0", ".0", "False"],
            &["-1", "-1.0"],
            &["0.5", ".5", "0.50", "5e-1"],
            &["1000", "1e3", "1000.0", "1e+03"],
            &["9007199254740992"],
            &["9007199254740993", "9007199254740993.0"],
            &["001"],
            &["e", "E."],
        ];
        let keys = values.map(|spellings| value_key(spellings[0]));
        for (at, spellings) in values.iter().enumerate() {
            assert!(
                spellings.iter().all(|spelling| value_key(spelling) == keys[at]),
                "{spellings:?}"
            );
            assert!(!keys[..at].contains(&keys[at]), "{spellings:?}");
        }
    }
}
