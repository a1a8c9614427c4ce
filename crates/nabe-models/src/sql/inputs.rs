//! The first steps of a query, which turn a table's cells into a model's numbers and codes.
//!
//! Every cell goes through its text, so that its column may have any type.

use nabe_core::features::{Constant, Dictionary, Encoder, Field, FieldType, Layout};
use nabe_core::table::{USUAL_MISSING, is_same_value};

use super::{Query, case, column, identifier, number, string};

/// A query in which each dense column has its [`column`] name. `kept` columns are passed through.
pub fn read_columns(table: &str, kept: &[String], (encoder, layout): (&Encoder, &Layout)) -> Query {
    let numbers =
        encoder.fields.iter().flat_map(|field| std::iter::repeat_n(field, field.numbers()));
    let numbers = numbers.zip(&layout.number_names);
    let fields = Vec::from_iter(numbers.chain(encoder.categories().map(|it| (it.0, &it.0.name))));
    let copies =
        kept.iter().enumerate().map(|(at, it)| (format!("k{at}"), format!("t.{}", identifier(it))));
    let texts =
        fields.iter().enumerate().map(|(at, it)| (column(at), text(it.0, it.1, encoder.strict)));
    let mut query = Query::new(table, copies.chain(texts).collect());
    (query.numbers, query.categories) = (layout.numbers(), layout.cardinalities.len());
    let (mut values, mut faults) = (Vec::new(), Vec::new());
    for (at, (field, _)) in fields.iter().enumerate() {
        let cell = column(at);
        let (fault, value) = match &field.shape {
            FieldType::Category(values) => (None, code(&cell, values, encoder.strict)),
            FieldType::Date => (Some(is_no_date(&cell)), days(&cell)),
            _ => (Some(is_no_number(&cell)), amount(&cell, field)),
        };
        let guard = fault.iter().map(|fault| (fault.clone(), "NULL".to_owned()));
        values.push((cell, case("", guard, &value)));
        faults.extend(fault.map(|fault| (fault, "1".to_owned())));
    }
    // SQLite would read such a cell as 0 without a word.
    query.set(values.into_iter().chain([("unreadable".into(), case("", faults, "0"))]));
    query.refusals.push("unreadable = 1".into());
    query
}

/// A cell as text, or NULL if it is missing. A constant column is not read.
fn text(field: &Field, name: &str, strict: bool) -> String {
    let cell = match &field.constant {
        None => format!("t.{}", identifier(name)),
        Some(Constant::Number(value)) if field.shape == FieldType::Number => number(*value),
        Some(Constant::Category(value)) => string(value),
        Some(_) => "NULL".into(),
    };
    let text = format!("CAST({cell} AS VARCHAR)");
    if strict && field.values().is_some() {
        return text;
    }
    let stated =
        field.notation.missing.as_ref().map(|all| Vec::from_iter(all.iter().map(String::as_str)));
    let words = stated.unwrap_or_else(|| USUAL_MISSING.to_vec());
    let words = Vec::from_iter([""].into_iter().chain(words).map(string)).join(", ");
    format!("CASE WHEN TRIM({text}) IN ({words}) THEN NULL ELSE TRIM({text}) END")
}

fn is_no_number(cell: &str) -> String {
    format!("LTRIM({cell}, '0123456789.eE+-') <> '' AND LOWER({cell}) NOT IN ('true', 'false')")
}

fn amount(cell: &str, field: &Field) -> String {
    let flags = [("'true'", "1e0"), ("'false'", "0e0")].map(|it| (it.0.into(), it.1.into()));
    let value =
        case(&format!("LOWER({cell})"), flags, &format!("CAST({cell} AS DOUBLE PRECISION)"));
    // A code such as -999 may be written -999.0.
    let codes = field.notation.missing.iter().flatten().filter_map(|word| word.parse::<f64>().ok());
    codes
        .filter(|code| code.is_finite())
        .fold(value, |value, code| format!("NULLIF({value}, {})", number(code)))
}

/// Returns a SQL test for anything but `YYYY-MM-DD`, with or without a time of day.
fn is_no_date(cell: &str) -> String {
    format!("{cell} NOT LIKE '____-__-__' AND {cell} NOT LIKE '____-__-_____:__%'")
}

/// The days since 1970 in UTC, by arithmetic, since no two databases share a function for that.
fn days(cell: &str) -> String {
    let part = |start: &str, length: usize| {
        format!("CAST(SUBSTR({cell}, {start}, {length}) AS DOUBLE PRECISION)")
    };
    let (month, day) = (part("6", 2), part("9", 2));
    // A year is counted from March, so that the leap day is its last.
    let early = format!("CASE WHEN {month} < 3 THEN 1 ELSE 0 END");
    let year = format!("({} - {early})", part("1", 4));
    let leap_days = format!("FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400)");
    let of_year = format!("FLOOR((153 * ({month} + 12 * {early} - 3) + 2) / 5) + {day}");
    let when = |pattern: &str, value: String| {
        format!("CASE WHEN {cell} LIKE '{pattern}' THEN {value} ELSE 0 END")
    };
    let minutes = when("%:%", format!("{} * 3600 + {} * 60", part("12", 2), part("15", 2)));
    let seconds = when("________________:__%", part("18", 2));
    let from_end = |places: usize| part(&format!("LENGTH({cell}) - {places}"), 2);
    let offset = |sign: &str| {
        let long = when(
            &format!("%:%{sign}__:__"),
            format!("{} * 3600 + {} * 60", from_end(4), from_end(1)),
        );
        format!("({long} + {})", when(&format!("%:%{sign}__"), format!("{} * 3600", from_end(1))))
    };
    let time = format!("{minutes} + {seconds} - {} + {}", offset("+"), offset("-"));
    format!("365 * {year} + {leap_days} + {of_year} - 719469 + ({time}) / 864e2")
}

/// A category's code. As in a file, case does not count, and nor does the way a number is written.
fn code(cell: &str, values: &Dictionary, strict: bool) -> String {
    let known = || values.iter().enumerate().filter(|it| !it.1.contains('\0'));
    let mut spellings = Vec::from_iter(known().map(|it| it.1.to_owned()));
    for (_, value) in known() {
        let whole = value.strip_suffix(".0").unwrap_or(value);
        let others = [whole, &format!("{whole}.0"), "true", "false", "1", "0"].map(String::from);
        spellings.extend(
            others.into_iter().filter(|it| is_same_value(it, value) && values.code(it).is_none()),
        );
    }
    let branches = |spellings: &[String]| {
        let found = spellings.iter().zip(values.find_all(spellings, strict));
        Vec::from_iter(found.filter_map(|(text, code)| Some((string(text), code?.to_string()))))
    };
    // Only words of the usual case, since `mW` is not `MW`.
    let is_folded = |lower: &String| {
        let both = values.find_all(&[lower, &lower.to_uppercase()], strict);
        both[0] == both[1]
    };
    let lower =
        Vec::from_iter(known().map(|it| it.1.to_lowercase()).filter(|it| !strict && is_folded(it)));
    let loosely = case(&format!("LOWER({cell})"), branches(&lower), "-1");
    format!("CASE WHEN {cell} IS NOT NULL THEN {} END", case(cell, branches(&spellings), &loosely))
}

/// The kept column at this position as a number, or NULL if it is none.
pub fn kept_number(position: usize) -> String {
    let cell = format!("NULLIF(TRIM(CAST(k{position} AS VARCHAR)), '')");
    format!(
        "CASE WHEN LTRIM({cell}, '0123456789.eE+-') = '' THEN CAST({cell} AS DOUBLE PRECISION) END"
    )
}
