//! Uninformative columns: identifiers and constants.

use std::collections::HashSet;

use nabe_core::advice::{Advice, OptionName};
use nabe_core::features::Field;
use nabe_core::table::{Cells, Column, Kind, Labels, Table};
use nabe_core::{Code, Error, Result, Warning};
use serde::Serialize;

use super::Roles;

/// In a smaller table, a real column may well differ in every row.
const MIN_ROWS: usize = 20;

/// A column of the data, and whether models see it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnUse {
    /// The column's name.
    pub name: String,
    /// The kind of values that the column holds.
    pub kind: Kind,
    /// Whether the column is a feature.
    pub used: bool,
    /// The number of missing cells.
    pub missing: usize,
}

pub(super) fn identifiers(
    table: &Table,
    roles: &Roles,
    warnings: &mut Vec<Warning>,
) -> Vec<String> {
    if roles.as_given || table.rows() < MIN_ROWS {
        return Vec::new();
    }
    let excluded = [roles.reserved(), roles.stated.clone()].concat();
    let mut found = Vec::new();
    for column @ Column { name, cells, .. } in
        table.columns().iter().filter(|column| !excluded.contains(&column.name))
    {
        let (reason, kind) = match cells {
            Cells::Numbers(values) if is_row_number(name, values) => ("numbers the rows", "number"),
            Cells::Categories(labels) if is_row_name(labels) => {
                ("differs from row to row", "category")
            }
            _ => {
                warnings.extend(super::codes::note(column));
                continue;
            }
        };
        let advice =
            Advice::new(format!("column {name:?} {reason}, so it is left out as an identifier; "))
                .pair(OptionName::Type, name, kind)
                .text(" keeps it");
        warnings.push(Warning::advising(Some(name), Code::Identifier, advice));
        found.push(name.clone());
    }
    found
}

/// A text column that defines the groups stays a feature: its words are shared between groups, and
/// grouping by it is how duplicates of a message are kept in one fold.
pub(super) fn grouping_text(
    table: &Table,
    roles: &Roles,
    warnings: &mut Vec<Warning>,
) -> Option<String> {
    let name = roles.group.as_ref()?;
    let has_other_role = roles.reserved().iter().filter(|other| *other == name).count() > 1;
    if has_other_role || table.column(name).ok()?.cells.kind() != Kind::Text {
        return None;
    }
    let advice = Advice::new(format!(
        "column {name:?} names the groups, and its words are learned from too; "
    ))
    .option(OptionName::Ignore, name)
    .text(" leaves them out");
    warnings.push(Warning::advising(Some(name), Code::Group, advice));
    Some(name.clone())
}

pub(super) fn holds_words(table: &Table, name: &str) -> bool {
    table.column(name).is_ok_and(|column| column.cells.kind() == Kind::Category)
}

/// Whether the values are distinct integers that have an identifier's name, or that count the rows.
/// A run of years, ages or doses is consecutive too, and is told by its name or where it starts.
fn is_row_number(name: &str, values: &[f64]) -> bool {
    const COUNTERS: [&str; 8] = ["no", "nr", "num", "number", "#", "row", "idx", "key"];
    const TIMES: [&str; 14] = [
        "year", "yr", "quarter", "month", "week", "day", "hour", "minute", "second", "time", "t",
        "period", "season", "age",
    ];
    const YEARS: std::ops::Range<f64> = 1500.0..2200.0;
    let mut seen = HashSet::new();
    if !values.iter().all(|value| value.fract() == 0.0 && seen.insert(value.to_bits())) {
        return false;
    }
    let (low, high) =
        values.iter().fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
    let last_word = name.rsplit(['_', ' ', '.', '-']).next().unwrap_or(name).to_lowercase();
    let has_id_name =
        matches!(&*last_word, "id" | "index") || name.ends_with("Id") || name.ends_with("ID");
    let name = name.to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphanumeric());
    let is_time = words.any(|word| TIMES.contains(&word.strip_suffix('s').unwrap_or(word)));
    // Serial numbers start at 0, at 1, or with at least three digits.
    let starts_as_serials = low == 0.0 || low == 1.0 || low >= 100.0 && !YEARS.contains(&low);
    let counts = !is_time && (starts_as_serials || COUNTERS.contains(&&*last_word));
    has_id_name || counts && high - low + 1.0 == values.len() as f64
}

/// Returns whether nearly every row has its own label. A few repeats are allowed, since real tables
/// hold some rows twice.
fn is_row_name(labels: &Labels) -> bool {
    let rows = labels.codes().len();
    let is_varied = |distinct: usize| 20 * distinct >= 19 * rows;
    is_varied(labels.values().len())
        && is_varied(labels.codes().iter().collect::<HashSet<_>>().len())
}

/// Warns of constant columns. If no column varies, they are all kept.
pub(super) fn note_constants(fields: &mut [Field], warnings: &mut Vec<Warning>) -> Result<()> {
    if fields.is_empty() {
        return Err(Error::NoFeatures);
    }
    if fields.iter().all(Field::is_constant) {
        fields.iter_mut().for_each(Field::forget_constant);
        warnings.push(Warning::new(
            Code::Constant,
            "no column varies, so no model can beat the baselines",
        ));
    }
    for Field { name, .. } in fields.iter().filter(|field| field.is_constant()) {
        warnings.push(Warning::about(
            name,
            Code::Constant,
            format!("column {name:?} never varies, so it is left out"),
        ));
    }
    Ok(())
}

pub(super) fn uses(table: &Table, fields: &[Field], roles: &Roles) -> Vec<ColumnUse> {
    let used: HashSet<&String> =
        fields.iter().filter(|field| !field.is_constant()).map(|field| &field.name).collect();
    let describe = |column @ Column { name, cells, .. }: &Column| {
        // An array that is taken as given may be huge, and its missing values are never reported.
        let missing =
            if roles.as_given && cells.kind() == Kind::Vector { 0 } else { cells.missing() };
        let missing = missing / column.notation.recipe.as_ref().map_or(1, |it| it.width().max(1));
        ColumnUse { name: name.clone(), kind: column.kind(), used: used.contains(name), missing }
    };
    table
        .columns()
        .iter()
        .filter(|column| Some(&column.name) != roles.target.as_ref())
        .map(describe)
        .collect()
}
