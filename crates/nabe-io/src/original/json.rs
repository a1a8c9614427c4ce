//! A JSON object with its gaps filled, whether they are nulls or keys that it leaves out.

use std::ops::Range;

use serde_json::Value;

use super::text::{Edit, RowFills};
use crate::Cause;
use crate::formats::json_lines::{members, span, standardized};

/// The edits that fill the gaps in JSON text. `names` are the source's columns as it spells them.
pub fn edits<'a>(
    names: &[String],
    text: &str,
    fills: &RowFills,
    row: &impl Fn(usize) -> &'a str,
) -> Result<Vec<Edit>, Cause> {
    let mut object = text.trim().to_owned();
    let space = if object.contains("\": ") { " " } else { "" };
    for (plan, fill) in fills {
        let unknown = || Cause::malformed("JSON", format!("no row has the key {:?}", plan.name));
        let (path, example) = find(row(fill.like), &names[plan.position])?.ok_or_else(unknown)?;
        let value = match serde_json::from_str::<Value>(&fill.text) {
            _ if fill.is_copy => example.to_owned(),
            Ok(_) if !example.starts_with('"') => fill.text.clone(),
            _ => Value::from(&*fill.text).to_string(),
        };
        object = with_value(&object, &path, &value, space)?;
    }
    Ok(vec![(span(text.trim(), text), object)])
}

/// Each key of an object, and where its value lies.
fn places(object: &str) -> Result<Vec<(String, Range<usize>)>, Cause> {
    let valid = standardized(object);
    let members = members(&valid).map_err(|error| Cause::malformed("JSON", error))?;
    let place = |value: &str| match span(value, &valid) {
        Range { start, .. } if object[start..].starts_with("NaN") => start..start + 3,
        span => span,
    };
    Ok(members.into_iter().map(|(key, value)| (key.into_owned(), place(value.get()))).collect())
}

/// The keys that lead to a column, such as `user.age`, and its value as it is written.
fn find<'a>(object: &'a str, name: &str) -> Result<Option<(Vec<String>, &'a str)>, Cause> {
    for (key, span) in places(object)? {
        let value = &object[span];
        if key == name {
            return Ok(Some((vec![key], value)));
        }
        if let Some(rest) = name.strip_prefix(&key).and_then(|rest| rest.strip_prefix('.'))
            && value.starts_with('{')
            && let Some((mut path, value)) = find(value, rest)?
        {
            path.insert(0, key);
            return Ok(Some((path, value)));
        }
    }
    Ok(None)
}

/// Returns the object with `value` set at `path`. `space` follows the comma and the colon of a new
/// key.
fn with_value(object: &str, path: &[String], value: &str, space: &str) -> Result<String, Cause> {
    let [key, inner @ ..] = path else { return Ok(value.to_owned()) };
    let object = if object.starts_with('{') { object } else { "{}" };
    let places = places(object)?;
    let (span, new) = match places.iter().rfind(|(known, _)| known == key) {
        Some((_, span)) => (span.clone(), with_value(&object[span.clone()], inner, value, space)?),
        None => {
            let end = places.iter().map(|(_, span)| span.end).max();
            let comma = end.map_or(String::new(), |_| format!(",{space}"));
            let (key, value) = (Value::from(&**key), with_value("", inner, value, space)?);
            (end.unwrap_or(1)..end.unwrap_or(1), format!("{comma}{key}:{space}{value}"))
        }
    };
    Ok([&object[..span.start], &new, &object[span.end..]].concat())
}
