//! Rows under a header that describe the columns: types, units, and Orange's roles.

use super::layout::{Row, column, is_value};
use crate::block::{ColumnHeader, Declared};

const TYPES: [&str; 26] = [
    "c",
    "d",
    "s",
    "t",
    "continuous",
    "discrete",
    "string",
    "time",
    "text",
    "basket",
    "numeric",
    "number",
    "nominal",
    "categorical",
    "category",
    "real",
    "float",
    "float64",
    "double",
    "int",
    "int64",
    "integer",
    "object",
    "str",
    "bool",
    "date",
];
const ROLES: [&str; 8] = ["class", "meta", "ignore", "weight", "c", "m", "i", "w"];

/// The rows that describe the columns.
#[derive(Default)]
pub struct Annotations<'a> {
    pub types: Option<&'a Row>,
    roles: Option<&'a Row>,
}

fn is_type(cell: &str) -> bool {
    TYPES.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

fn is_roles(row: &Row) -> bool {
    let mut words = row.cells.iter().flat_map(|cell| cell.split_whitespace());
    // A full row of single letters is more likely data.
    words.clone().all(|word| ROLES.contains(&word) || word.contains('='))
        && (row.filled() < row.cells.len() || words.clone().any(|word| word.len() > 1))
        && words.any(|word| ROLES.contains(&word))
}

impl<'a> Annotations<'a> {
    /// Finds the annotations among `rows`, which follow the header.
    pub fn find(rows: &'a [Row]) -> Self {
        let [first, second, body @ ..] = rows else { return Self::default() };
        // Orange also takes a list of the column's values as its type.
        let are_types =
            first.cells.iter().all(|cell| cell.is_empty() || is_type(cell) || cell.contains(' '));
        let is_unique = |row: &Row| body.iter().all(|other| other.cells != row.cells);
        if are_types && is_roles(second) && is_unique(second) && !body.is_empty() {
            return Self { types: Some(first), roles: Some(second) };
        }
        // A row of types that is wholly blank has been dropped.
        if is_roles(first)
            && first.cells.iter().any(|cell| cell == "class")
            && describes(first, &rows[1..])
        {
            return Self { types: None, roles: Some(first) };
        }
        let is_description =
            first.cells.iter().all(|cell| !is_value(cell)) && describes(first, &rows[1..]);
        Self { types: is_description.then_some(first), roles: None }
    }

    pub fn last(&self) -> Option<&'a Row> {
        self.roles.or(self.types)
    }

    /// Declares the columns as Orange would, and returns the position of its class.
    pub fn apply(&self, heads: &mut [ColumnHeader]) -> Option<usize> {
        let mut class = None;
        for (position, head) in heads.iter_mut().enumerate() {
            let cell = |row: Option<&'a Row>| {
                row.and_then(|row| row.cells.get(position)).map_or("", String::as_str)
            };
            let has_role = |names: &[&str]| {
                cell(self.roles).split_whitespace().any(|word| names.contains(&word))
            };
            let kind = cell(self.types);
            if has_role(&["meta", "m", "ignore", "i", "weight", "w"]) {
                head.declared = Declared::Hidden;
            } else if kind == "discrete"
                || self.roles.is_some() && (kind == "d" || kind.contains(' '))
            {
                head.declared = Declared::Category;
            }
            class = class.or(has_role(&["class", "c"]).then_some(position));
        }
        class
    }
}

/// Whether a row of words describes those below it, and is not one of them with a slip in it.
fn describes(row: &Row, body: &[Row]) -> bool {
    let (mut units, mut types, mut others) = (0, 0, 0);
    for (at, cell) in row.present() {
        let mut below = column(body.iter(), at);
        let mut first = below.clone().take(30).peekable();
        let numeric = first.peek().is_some() && first.all(is_value);
        if below.any(|other| other == cell) {
            return false;
        }
        match cell.as_str() {
            "class" => types += 1,
            word if is_type(word) && (numeric || word.len() > 1) => types += 1,
            word if is_type(word) => {}
            word if numeric && !word.starts_with(|c: char| c.is_ascii_digit() || c == '<') => {
                units += 1
            }
            _ => others += 1,
        }
    }
    others == 0 && units + types > 0 && row.cells.len() > 1
}
