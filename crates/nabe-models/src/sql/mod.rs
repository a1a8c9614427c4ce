//! Writes a model as one SQL query, in the part of the standard that SQLite, DuckDB and PostgreSQL
//! share.
//!
//! The query is a chain of steps, each of which names some values for the next.

mod inputs;

use std::fmt::Write;

pub use inputs::{kept_number, read_columns};

/// The name of a dense column in every step: a number, a date's days, or a category's code, which
/// is −1 if it is unseen. It is NULL where the cell is missing.
pub fn column(position: usize) -> String {
    format!("x{position}")
}

/// Writes a numeric literal. The exponent makes it a double, and not a decimal. Magnitudes below
/// 1e-300 become 0, since no database takes them.
pub fn number(value: f64) -> String {
    let value = if value.abs() < 1e-300 { 0.0 } else { value.clamp(-1e300, 1e300) };
    if value < 0.0 { format!("({value:e})") } else { format!("{value:e}") }
}

pub fn string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Sums the terms in nested groups, since databases limit the depth of an expression.
pub fn sum(terms: &[String]) -> String {
    const GROUP: usize = 50;
    match terms.len() {
        0 => number(0.0),
        1..=GROUP => format!("({})", terms.join("\n    + ")),
        _ => sum(&Vec::from_iter(terms.chunks(GROUP).map(sum))),
    }
}

/// The value that goes with the whole number `key`, or else `otherwise`.
pub fn lookup(
    key: &str,
    values: impl IntoIterator<Item = (usize, String)>,
    otherwise: &str,
) -> String {
    case(key, values.into_iter().map(|(at, value)| (at.to_string(), value)), otherwise)
}

/// The value of the first branch that holds, or that equals `subject` if there is one.
pub fn case(
    subject: &str,
    branches: impl IntoIterator<Item = (String, String)>,
    otherwise: &str,
) -> String {
    let mut text = String::new();
    branches.into_iter().for_each(|(test, value)| _ = write!(text, " WHEN {test} THEN {value}"));
    let start = if subject.is_empty() { "CASE" } else { "CASE " };
    if text.is_empty() {
        otherwise.to_owned()
    } else {
        format!("{start}{subject}{text} ELSE {otherwise} END")
    }
}

/// The result that goes with the first of the largest `scores`.
pub fn at_largest(scores: &[String], results: &[String]) -> String {
    let is_largest = |at: usize| {
        let later = scores[at + 1..].iter().map(|other| format!("{} >= {other}", scores[at]));
        (Vec::from_iter(later).join(" AND "), results[at].clone())
    };
    case("", (0..scores.len() - 1).map(is_largest), &results[scores.len() - 1])
}

/// Returns SQL for e^score, with a guard because PostgreSQL's EXP fails where it would underflow.
pub fn exp(score: &str) -> String {
    format!("CASE WHEN {score} < -7e2 THEN 0e0 ELSE EXP({score}) END")
}

#[derive(Default)]
pub struct Query {
    /// How many of the dense columns are numbers, and how many categories.
    pub numbers: usize,
    pub categories: usize,
    steps: Vec<String>,
    /// The values that each step passes on.
    live: Vec<String>,
    /// Conditions on the dense columns under which a row gets no answer.
    pub refusals: Vec<String>,
    named: usize,
    /// The most values that any step has.
    pub width: usize,
}

impl Query {
    /// The first step selects these names and expressions from `table`, which they call `t`.
    fn new(table: &str, values: Vec<(String, String)>) -> Self {
        let mut query = Self::default();
        query.select(values, &format!("{} AS t", identifier(table)));
        query
    }

    fn source(&self) -> String {
        format!("nabe_{}", self.steps.len())
    }

    fn select(&mut self, values: Vec<(String, String)>, source: &str) {
        self.live.retain(|name| values.iter().all(|it| it.0 != *name));
        let mut lines = Vec::from_iter((!self.live.is_empty()).then(|| self.live.join(", ")));
        lines.extend(values.iter().map(|(name, value)| format!("{value} AS {name}")));
        // A window keeps a database from copying each value's expression into every use of it.
        lines.push("ROW_NUMBER() OVER () AS n".into());
        self.live.extend(values.into_iter().map(|it| it.0));
        self.width = self.width.max(self.live.len());
        let number = self.steps.len() + 1;
        self.steps
            .push(format!("nabe_{number} AS (SELECT\n  {}\nFROM {source})", lines.join(",\n  ")));
    }

    /// Adds a step that sets these names. A name that was in use gets its new value.
    pub fn set(&mut self, values: impl IntoIterator<Item = (String, String)>) {
        let values = Vec::from_iter(values);
        if !values.is_empty() {
            self.select(values, &self.source());
        }
    }

    /// Adds a step that names these numbers.
    pub fn name(&mut self, values: impl IntoIterator<Item = String>) -> Vec<String> {
        let values =
            Vec::from_iter(values.into_iter().map(|it| format!("CAST({it} AS DOUBLE PRECISION)")));
        let names = Vec::from_iter((self.named..).take(values.len()).map(|at| format!("v{at}")));
        self.named += names.len();
        self.set(names.iter().cloned().zip(values));
        names
    }

    /// Stops passing these values on.
    pub fn forget(&mut self, names: &[String]) {
        self.live.retain(|name| !names.contains(name));
    }

    /// The whole text. Each of `answers` is a column's name and its value, which is NULL in a row
    /// that is refused. The `kept` columns come before them.
    pub fn finish(self, kept: &[String], answers: Vec<(String, String)>) -> String {
        let refused = self.refusals.join(" OR ");
        let guarded = |value: String| match self.refusals.is_empty() {
            true => value,
            false => format!("CASE WHEN {refused} THEN NULL ELSE {value} END"),
        };
        let kept =
            kept.iter().enumerate().map(|(at, name)| format!("k{at} AS {}", identifier(name)));
        let answers = answers
            .into_iter()
            .map(|(name, it)| format!("{} AS {}", guarded(it), identifier(&name)));
        let columns = Vec::from_iter(kept.chain(answers)).join(",\n  ");
        format!("WITH {}\nSELECT\n  {columns}\nFROM {}\n", self.steps.join(",\n"), self.source())
    }
}
