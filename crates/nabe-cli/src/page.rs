//! Text for a person: lines and aligned tables.

use std::collections::HashSet;

use console::{Alignment, Style, measure_text_width, pad_str};
use nabe::table::{Cells, Column};
use nabe::{BayesError, Dataset, NoiseFloor};
use nabe_io::output::printable;

/// Text that is built for the terminal. Control characters are escaped in everything that is added.
#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.styled(Style::new(), text);
    }

    pub fn styled(&mut self, style: Style, text: impl AsRef<str>) {
        self.0 += &format!("{}\n", style.apply_to(printable(text.as_ref())));
    }

    /// A blank line, unless one is there or the page is empty.
    pub fn blank_line(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    pub fn heading(&mut self, text: impl AsRef<str>) {
        self.blank_line();
        self.styled(Style::new().bold(), text);
    }

    /// A table whose columns of numbers are aligned to the right.
    pub fn table<H: ToString>(
        &mut self,
        header: impl IntoIterator<Item = H>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) {
        self.styled_table(header, rows.into_iter().map(|row| (Style::new(), row)));
    }

    pub fn styled_table<H: ToString>(
        &mut self,
        header: impl IntoIterator<Item = H>,
        rows: impl IntoIterator<Item = (Style, Vec<String>)>,
    ) {
        let header = header.into_iter().map(|name| name.to_string()).collect();
        let mut rows: Vec<(Style, Vec<String>)> =
            std::iter::once((Style::new().dim(), header)).chain(rows).collect();
        rows.iter_mut()
            .flat_map(|(_, row)| row)
            .for_each(|cell| *cell = printable(cell).into_owned());
        let layout = |column: usize| {
            let cells = rows.iter().filter_map(|(_, row)| row.get(column));
            let numeric = column > 0
                && cells.clone().skip(1).all(|cell| {
                    cell.is_empty()
                        || cell.starts_with(|c: char| c.is_ascii_digit() || "-–<".contains(c))
                });
            let width = cells.map(|cell| measure_text_width(cell)).max().unwrap_or(0);
            (width, if numeric { Alignment::Right } else { Alignment::Left })
        };
        let columns: Vec<_> = (0..rows[0].1.len()).map(layout).collect();
        for (style, row) in rows {
            let cells = row
                .iter()
                .zip(&columns)
                .map(|(cell, &(width, side))| pad_str(cell, width, side, None));
            self.styled(style, format!("  {}", cells.collect::<Vec<_>>().join("   ").trim_end()));
        }
    }

    /// A table of the first `limit` rows, and a count of the other `things`.
    pub fn first_rows<H: ToString>(
        &mut self,
        header: impl IntoIterator<Item = H>,
        rows: impl ExactSizeIterator<Item = Vec<String>>,
        limit: usize,
        things: &str,
    ) {
        let all = rows.len();
        self.table(header, rows.take(limit));
        self.rest(all, limit, things);
    }

    /// Says how many of `all` things were left off after `shown`.
    pub fn rest(&mut self, all: usize, shown: usize, things: &str) {
        if all > shown {
            let text = format!("  … and {} more {things}; --json has them all", all - shown);
            self.styled(Style::new().dim(), text);
        }
    }

    pub fn into_text(self) -> String {
        self.0
    }
}

/// A count with its noun, such as `1 row` and `32,561 rows`.
pub fn counted(count: usize, thing: &str) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let plural = if thing.ends_with('s') { "es" } else { "s" };
    let ending = if count == 1 { "" } else { plural };
    format!("{} {thing}{ending}", groups.join(","))
}

/// The decimal places that show `value` to that many digits.
pub fn decimal_places(value: f64, digits: i32) -> usize {
    if value.is_normal() {
        (digits - 1 - value.abs().log10().floor() as i32).max(0) as usize
    } else {
        0
    }
}

pub fn significant(value: f64, digits: i32) -> String {
    match value.abs() {
        _ if value.is_nan() => "–".to_owned(),
        0.0 | 1e-4..1e9 => format!("{value:.*}", decimal_places(value, digits)),
        _ => format!("{value:.*e}", digits as usize - 1),
    }
}

pub fn percent(fraction: f64) -> String {
    if fraction.is_nan() {
        "–".to_owned()
    } else {
        format!("{:.1}%", 100.0 * fraction).replace("-0.0%", "0.0%")
    }
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..0.001 => "<1 ms".to_owned(),
        ..1.0 => format!("{:.0} ms", 1000.0 * seconds),
        _ => format!("{seconds:.1} s"),
    }
}

/// The cells of a confusion matrix that count mistakes: true class, predicted class, and rows.
pub fn mistakes(confusion: &[Vec<f64>]) -> impl Iterator<Item = (usize, usize, f64)> {
    let cells = confusion.iter().enumerate().flat_map(|(truth, row)| {
        row.iter().enumerate().map(move |(guess, &rows)| (truth, guess, rows))
    });
    cells.filter(|&(truth, guess, rows)| truth != guess && rows > 0.0)
}

/// The columns that models see. An array counts as its numbers, and sparse rows as the indices
/// that occur in them.
pub fn used_columns(data: &Dataset) -> String {
    let used = data.columns().iter().filter(|column| column.used);
    let used = HashSet::<&String>::from_iter(used.map(|column| &column.name));
    let width = |column: &Column| match &column.cells {
        Cells::Vectors(matrix) => matrix.width(),
        Cells::Sparse(matrix) => {
            HashSet::<&u32>::from_iter((0..matrix.rows()).flat_map(|row| matrix.row(row).0)).len()
        }
        _ => 1,
    };
    let columns = data.table().columns().iter().filter(|column| used.contains(&column.name));
    counted(columns.map(width).sum(), "column")
}

/// A count of rows, which weights may have made a fraction.
pub fn amount(rows: f64) -> String {
    if rows.fract() == 0.0 { rows.to_string() } else { significant(rows, 4) }
}

/// A row's number, with its name if it has one.
pub fn row_name(index: usize, id: Option<&str>) -> String {
    format!("{}{}", index + 1, id.map(|id| format!(" ({id})")).unwrap_or_default())
}

/// Says what limits any model.
pub fn limits(page: &mut Page, bayes: Option<&BayesError>, noise: Option<&NoiseFloor>) {
    if let Some(range) = bayes {
        let span = range.range().in_words();
        page.line(format!("The least possible error is {span}. {}", range.message));
    }
    let Some(range) = noise else { return };
    let [lower, upper] = [range.lower, range.upper].map(|end| significant(end, 3));
    let span = match range.lower {
        _ if lower == upper => format!("about {upper}"),
        0.0 => format!("at most {upper}"),
        _ => format!("about {lower} to {upper}"),
    };
    page.line(format!("The least possible RMSE is {span}. {}", range.message));
}
