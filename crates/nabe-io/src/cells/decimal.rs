//! Decimal numerals, with a fast path for short ones such as `-12.5`.

use std::ops::Range;

const ONES: u64 = u64::from_le_bytes([1; 8]);
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const POWERS_OF_TEN: [i64; 9] =
    [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The cell at `span` as Rust would parse it, or NaN.
#[inline]
pub fn parse(text: &[u8], span: &Range<usize>) -> f64 {
    parse_short(text, span).unwrap_or_else(|| parse_any(&text[span.clone()]))
}

#[inline(never)]
fn parse_any(cell: &[u8]) -> f64 {
    fast_float2::parse(cell).unwrap_or(f64::NAN)
}

/// Reads any minus sign, one to seven digits, and up to eight more after any point, unless the
/// cell is at either end of `text`. Signs and lengths vary from cell to cell, so each part is
/// taken as one word, with no branch on them.
///
/// The digits and the power of ten are both exact in `f64`, so the quotient is correctly rounded.
#[inline]
fn parse_short(text: &[u8], span: &Range<usize>) -> Option<f64> {
    let head: &[u8; 9] = text.get(span.start..)?.first_chunk()?;
    let sign = usize::from(head[0] == b'-');
    let first = u64::from_le_bytes(*head[sign..].first_chunk()?) ^ ZEROS;
    let length = span.end.wrapping_sub(span.start + sign);
    let digits = (non_digits(first).trailing_zeros() as usize / 8).min(length);
    if !(1..8).contains(&digits) {
        return None;
    }
    let whole = eight_digits(first << (64 - 8 * digits));
    let size = if digits == length {
        whole as f64
    } else {
        let decimals = length - digits - 1;
        if !(1..=8).contains(&decimals) || head[sign + digits] != b'.' {
            return None;
        }
        let last = u64::from_le_bytes(*text.get(..span.end)?.last_chunk()?) ^ ZEROS;
        let (fraction, unit) = (last & u64::MAX << (64 - 8 * decimals), POWERS_OF_TEN[decimals]);
        if non_digits(fraction) != 0 {
            return None;
        }
        (whole * unit + eight_digits(fraction)) as f64 / unit as f64
    };
    Some(f64::from_bits(size.to_bits() | (sign as u64) << 63))
}

/// The top bit of the first byte that is over 9, and perhaps of later bytes.
#[inline]
fn non_digits(values: u64) -> u64 {
    (values.wrapping_add(ONES * (0x80 - 10)) | values) & (ONES * 0x80)
}

/// Joins digits into pairs, fours and then eight. The lowest byte is the first digit.
#[inline]
fn eight_digits(digits: u64) -> i64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Whether the fast path took the cell, after checking the value.
    fn check(before: &str, cell: &str, after: &str) -> bool {
        let (text, span) =
            ([before, cell, after].concat(), before.len()..before.len() + cell.len());
        let expected = cell.parse().unwrap_or(f64::NAN);
        assert_eq!(parse(text.as_bytes(), &span).to_bits(), expected.to_bits(), "{cell:?}");
        parse_short(text.as_bytes(), &span).is_some()
    }

    #[test]
    fn edge_cases_match_the_standard_parser() {
        let cells =
            "0 -0 1. .5 -.5 007 12345678 9999999.99999999 - . -. --1 1- 1.2.3 1/2 1:2 1é 1.é";
        for cell in cells.split(' ').chain([""]) {
            for beside in ["", "-", "-123456789", "1.23456789", ",,,,,,,,,"] {
                check(beside, cell, beside);
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn short_numerals_take_the_fast_path_and_nothing_is_misread(
            beside in "[-.,0-9é]{9}",
            numeral in r"-?[0-9]{1,7}(\.[0-9]{1,8})?",
            noise in r"([0-9]{1,6}|[-+.e/:]|.){0,5}",
        ) {
            prop_assert!(check(&beside, &numeral, &beside));
            check(&beside, &noise, &beside);
        }
    }
}
