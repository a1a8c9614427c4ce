//! Conditions on fields, written as in MongoDB.

use std::ops::Range;
use std::str::FromStr;

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime};
use nabe_core::error::{IndexError, closest};
use nabe_core::{Error, Result};
use nabe_kernels::Isa;
use serde_json::Value;
use strum::{EnumString, VariantNames};

use super::fields::{Field, FieldColumn, FieldKind, MISSING, number_key};

/// `$and` and `$or` may nest this deep, which bounds the stack.
const MAX_DEPTH: usize = 32;

/// A condition on the fields of an [`Index`](nabe::Index). Parse it from JSON text, or make it from
/// a `serde_json::Value`, such as `{"lang": "en", "year": {"$gte": 2020}}`.
#[derive(Clone, Debug, PartialEq)]
pub struct Filter(Node);

#[derive(Clone, Debug, PartialEq)]
enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Test { field: String, operator: Operator, operand: Value },
}

#[derive(Clone, Copy, Debug, PartialEq, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
enum Operator {
    Eq,
    Ne,
    Lt,
    Lte,
    Gt,
    Gte,
    In,
    Nin,
}

fn malformed(fault: impl Into<String>) -> Error {
    Error::Index(IndexError::Filter(fault.into()))
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(json: &str) -> Result<Self> {
        let example = "write it as in {\"year\": {\"$gte\": 2020}}";
        let refuse = |error| malformed(format!("is not JSON ({error}); {example}"));
        let value = serde_json::from_str::<Value>(json).map_err(refuse)?;
        // Of equal keys only the last is kept, and each entry that is lost takes a colon with it.
        if value.to_string().matches(':').count() < json.matches(':').count() {
            return Err(malformed(
                "repeats a key; write a range as in {\"year\": {\"$gt\": 1, \"$lt\": 9}}",
            ));
        }
        value.try_into()
    }
}

impl TryFrom<Value> for Filter {
    type Error = Error;

    fn try_from(json: Value) -> Result<Self> {
        Node::parse(json, 0).map(Self)
    }
}

impl Node {
    fn parse(json: Value, depth: usize) -> Result<Self> {
        let Value::Object(entries) = json else {
            return Err(malformed(format!("maps fields to conditions, as {json} does not")));
        };
        let mut all = Vec::new();
        for (key, value) in entries {
            match (key.as_str(), value) {
                _ if depth > MAX_DEPTH => {
                    return Err(malformed(format!("nests over {MAX_DEPTH} deep")));
                }
                ("$and" | "$or", Value::Array(parts)) if !parts.is_empty() => {
                    let parts = parts.into_iter().map(|part| Self::parse(part, depth + 1));
                    all.push(if key == "$and" { Self::All } else { Self::Any }(
                        parts.collect::<Result<_>>()?,
                    ));
                }
                ("$and" | "$or", _) => {
                    return Err(malformed(format!("needs a list of conditions after {key}")));
                }
                _ if key.starts_with('$') => return Err(unknown_operator(key, &["and", "or"])),
                (_, Value::Object(tests)) if !tests.is_empty() => {
                    for (name, operand) in tests {
                        let operator = name.strip_prefix('$').and_then(|name| name.parse().ok());
                        let operator =
                            operator.ok_or_else(|| unknown_operator(name, Operator::VARIANTS))?;
                        all.push(Self::test(key.clone(), operator, operand)?);
                    }
                }
                (_, operand) => all.push(Self::test(key, Operator::Eq, operand)?),
            }
        }
        Ok(Self::All(all))
    }

    fn test(field: String, operator: Operator, operand: Value) -> Result<Self> {
        let needed = match (operator, &operand) {
            (Operator::In | Operator::Nin, Value::Array(_))
            | (Operator::Eq | Operator::Ne, Value::Null) => None,
            (Operator::In | Operator::Nin, _) => Some("a list"),
            (_, Value::Array(_)) => Some("one value, or $in before the list"),
            (_, Value::Null | Value::Object(_)) => Some("a value"),
            _ => None,
        };
        match needed {
            Some(needed) => {
                Err(malformed(format!("has {operand} for {field:?}, where it needs {needed}")))
            }
            None => Ok(Self::Test { field, operator, operand }),
        }
    }

    /// A bit for each of `rows` rows, and anything in the rest of the last word.
    fn evaluate(&self, fields: &[Field], columns: &[FieldColumn], rows: usize) -> Result<Vec<u64>> {
        let joined = |parts: &[Self], start: u64, join: fn(u64, u64) -> u64| {
            parts.iter().try_fold(vec![start; rows.div_ceil(64)], |mut all, part| {
                let words = part.evaluate(fields, columns, rows)?;
                all.iter_mut().zip(words).for_each(|(all, word)| *all = join(*all, word));
                Ok(all)
            })
        };
        let (name, operator, operand) = match self {
            Self::All(parts) => return joined(parts, !0, |a, b| a & b),
            Self::Any(parts) => return joined(parts, 0, |a, b| a | b),
            Self::Test { field, operator, operand } => (field, *operator, operand),
        };
        let Some(at) = fields.iter().position(|field| field.name == *name) else {
            let known = Vec::from_iter(fields.iter().map(|field| field.name.clone()));
            let closest = closest(name, known.iter().map(String::as_str));
            return Err(Error::Index(IndexError::UnknownField {
                name: name.clone(),
                closest,
                known,
            }));
        };
        let column = columns.get(at).filter(|column| column.kind != FieldKind::Empty);
        let equal = |value| equal_keys(value, &fields[at], column);
        let keys = column.map(|column| &column.keys[..]);
        let (present, end) = (i128::from(MISSING) + 1, i128::from(i64::MAX) + 1);
        let mut words = match (operator, operand) {
            (_, Value::Array(values)) => {
                let ranges = values.iter().map(equal).collect::<Result<Vec<_>>>()?;
                let mut wanted = Vec::from_iter(ranges.into_iter().flatten().map(|key| key as i64));
                wanted.sort_unstable();
                passing(keys, rows, |key| wanted.binary_search(&key).is_ok())
            }
            (Operator::Lt, value) => within(keys, rows, present..equal(value)?.start),
            (Operator::Lte, value) => within(keys, rows, present..equal(value)?.end),
            (Operator::Gt, value) => within(keys, rows, equal(value)?.end..end),
            (Operator::Gte, value) => within(keys, rows, equal(value)?.start..end),
            (_, value) => within(keys, rows, equal(value)?),
        };
        if matches!(operator, Operator::Ne | Operator::Nin) {
            words.iter_mut().for_each(|word| *word = !*word);
        }
        Ok(words)
    }
}

fn unknown_operator(name: String, known: &[&str]) -> Error {
    let known = known.iter().map(|name| format!("${name}")).collect();
    Error::Index(IndexError::UnknownOperator { name, known })
}

/// The keys that equal a value. Where none can, the range is empty and lies where the value would.
fn equal_keys(value: &Value, field: &Field, column: Option<&FieldColumn>) -> Result<Range<i128>> {
    let only = |key: i64| i128::from(key)..i128::from(key) + 1;
    let refuse = |example: &str| {
        let fault =
            format!("holds {}s, which cannot be compared with {value}{example}", field.kind);
        Error::Index(IndexError::Field { name: field.name.clone(), fault })
    };
    let range = match (column.map_or(field.kind, |column| column.kind), value) {
        (_, Value::Null) => return Ok(only(MISSING)),
        (FieldKind::Empty, _) => 0..0,
        (FieldKind::Flag, &Value::Bool(flag)) => only(flag.into()),
        (FieldKind::Integer, Value::Number(number)) => match (number.as_i128(), number.as_f64()) {
            (Some(whole), _) => whole..whole + 1,
            (_, number) => {
                let number = number.unwrap_or_default().clamp(-1e19, 1e19);
                number.ceil() as i128..number.floor() as i128 + 1
            }
        },
        (FieldKind::Number, Value::Number(number)) => {
            // JSON has no infinity, so the largest double stands for it too.
            let number = number.as_f64().unwrap_or_default();
            let beyond = if number.abs() == f64::MAX { 2.0 * number } else { number };
            only(number_key(number.min(beyond))).start..only(number_key(number.max(beyond))).end
        }
        (FieldKind::Date, value) => {
            let time = value.as_str().and_then(microseconds);
            only(time.ok_or_else(|| refuse("; write \"2024-01-31\" or \"2024-01-31T09:30:00\""))?)
        }
        (FieldKind::String, Value::String(text)) => column.map_or(0..0, |column| {
            let (mut low, mut high) = (0, column.words.len());
            while low < high {
                let middle = low.midpoint(high);
                let is_before = column.words.get(middle) < Some(text);
                (low, high) = if is_before { (middle + 1, high) } else { (low, middle) };
            }
            low as i128..low as i128 + i128::from(column.words.get(low) == Some(text))
        }),
        _ => return Err(refuse("")),
    };
    let present = |key: i128| key.clamp(i128::from(MISSING) + 1, i128::from(i64::MAX) + 1);
    Ok(present(range.start)..present(range.end))
}

/// An ISO 8601 date or time, which is in UTC unless it says otherwise.
fn microseconds(text: &str) -> Option<i64> {
    let mut text = text.replacen(' ', "T", 1);
    // ISO 8601 lets a time end at its minutes.
    if text.get(13..14) == Some(":") && text.get(16..).is_some_and(|rest| !rest.starts_with(':')) {
        text.insert_str(16, ":00");
    }
    let zoned = text.parse::<DateTime<FixedOffset>>().map(|time| time.naive_utc());
    let time = zoned.or_else(|_| text.parse::<NaiveDateTime>()).ok();
    let time = time.or_else(|| text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0))?;
    Some(time.and_utc().timestamp_micros())
}

fn within(keys: Option<&[i64]>, rows: usize, range: Range<i128>) -> Vec<u64> {
    let (first, last) =
        if range.is_empty() { (1, 0) } else { (range.start as i64, (range.end - 1) as i64) };
    passing(keys, rows, |key| (first <= key) & (key <= last))
}

/// Returns a bit for each row, set if its key passes `test`. Without keys, every value is missing.
fn passing(keys: Option<&[i64]>, rows: usize, test: impl Fn(i64) -> bool) -> Vec<u64> {
    let mut words = vec![if test(MISSING) { !0 } else { 0 }; rows.div_ceil(64)];
    Isa::current().vectorise(
        #[inline(always)]
        || {
            for (word, keys) in words.iter_mut().zip(keys.unwrap_or_default().chunks(64)) {
                *word = (0..)
                    .zip(keys)
                    .fold(0, |word, (bit, &key): (u64, _)| word | u64::from(test(key)) << bit);
            }
        },
    );
    words
}

impl Filter {
    /// A bit for each row that passes. `columns` has some of the first of `fields`.
    pub(super) fn rows(
        &self,
        fields: &[Field],
        columns: &[FieldColumn],
        rows: usize,
    ) -> Result<Vec<u64>> {
        let mut words = self.0.evaluate(fields, columns, rows)?;
        words.last_mut().into_iter().for_each(|last| *last &= !0 >> (rows.wrapping_neg() % 64));
        Ok(words)
    }
}
