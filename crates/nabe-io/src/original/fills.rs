//! The cells that go into a table's gaps, each spelt like its column.

use nabe::table::{Cells, Column, Labels, Matrix, Table};

use super::{Original, Part, numerals, times};
use crate::Result;
use crate::block::{Block, Raw};
use crate::cells::{Plan, Reading, adopt_names};

/// The number of a column's cells that its spelling is judged by.
const EXAMPLES: usize = 500;

/// One column's new cells, in the order of their rows.
pub struct Filled<'a> {
    pub plan: &'a Plan,
    pub column: &'a Column,
    pub fills: Vec<Fill>,
}

pub struct Fill {
    pub row: usize,
    pub text: String,
    /// The number or the days that the text stands for.
    pub value: f64,
    /// A row whose cell has the type and the quoting that this one should.
    pub like: usize,
    /// Whether that cell has the same value too, and so can be copied.
    pub is_copy: bool,
}

/// A cell that was not a gap.
pub struct Example {
    pub text: String,
    pub value: f64,
    pub is_literal: bool,
}

impl Part {
    /// The part's column names, first as they are written and then as the table has them, and its
    /// rows.
    pub(super) fn blocks(
        &self,
    ) -> Result<([Vec<String>; 2], impl Iterator<Item = Result<Block>> + use<>)> {
        let mut source = self.open()?;
        let written = source.heads.iter().map(|head| head.name.clone()).collect();
        adopt_names(&mut source.heads, &self.options);
        let names = source.heads.into_iter().map(|head| head.name).collect();
        Ok(([written, names], source.tasks.map(|task| task?())))
    }
}

pub fn find<'a>(
    original: &'a Original,
    table: &Table,
    filled: &'a Table,
) -> Result<Vec<Filled<'a>>> {
    let changed = original.plans.iter().zip(table.columns()).filter_map(|(plan, old)| {
        let new = filled.column(&plan.name).ok()?;
        (new.cells.missing() < old.cells.missing()).then_some((old, (plan, new)))
    });
    let (olds, changed): (Vec<_>, Vec<_>) = changed.unzip();
    let mut columns = Vec::new();
    for ((old, (plan, column)), examples) in
        olds.iter().zip(changed).zip(examples(original, &olds)?)
    {
        let mut fills = fills(&plan.reading, &old.cells, &column.cells, &examples);
        fills.retain(|fill| !is_spacer(original, table, fill.row));
        columns.push(Filled { plan, column, fills });
    }
    Ok(columns)
}

fn fills(reading: &Reading, old: &Cells, new: &Cells, examples: &[Example]) -> Vec<Fill> {
    match (reading, old, new) {
        (Reading::Number(style), Cells::Numbers(old), Cells::Numbers(new)) => {
            let spell =
                if style.clock { times::clock(examples) } else { numerals::like(examples, style) };
            let is_literal = examples.first().is_some_and(|cell| cell.is_literal);
            scalars(old, new, spell, |text| style.read(text, is_literal))
        }
        (Reading::Date(pattern), Cells::Dates(old), Cells::Dates(new)) => {
            scalars(old, new, times::date(examples, pattern, old), |text| pattern.parse(text))
        }
        (_, Cells::Categories(old), Cells::Categories(new)) => categories(old, new),
        (_, Cells::Vectors(old), Cells::Vectors(new)) => vectors(old, new),
        _ => Vec::new(),
    }
}

/// Whether a row of a sheet is wholly empty, and so parts two blocks of rows and lacks nothing.
fn is_spacer(original: &Original, table: &Table, row: usize) -> bool {
    let is_empty = |column: &Column| is_gap(&column.cells, row);
    original.is_sheet() && table.columns().len() > 1 && table.columns().iter().all(is_empty)
}

pub fn is_gap(cells: &Cells, row: usize) -> bool {
    match cells {
        Cells::Numbers(values) | Cells::Dates(values) => values[row].is_nan(),
        Cells::Categories(labels) | Cells::Text(labels) => labels.get(row).is_none(),
        _ => false,
    }
}

/// The first cells of each column of numbers or dates.
fn examples(original: &Original, columns: &[&Column]) -> Result<Vec<Vec<Example>>> {
    let mut examples = Vec::from_iter(columns.iter().map(|_| Vec::new()));
    let values = |column: &'_ Column| match &column.cells {
        Cells::Numbers(values) | Cells::Dates(values) => {
            values.iter().filter(|value| !value.is_nan()).take(EXAMPLES).count()
        }
        _ => 0,
    };
    let (wanted, mut start) = (Vec::from_iter(columns.iter().map(|&column| values(column))), 0);
    for part in &original.parts {
        let ([_, names], mut blocks) = part.blocks()?;
        while examples.iter().zip(&wanted).any(|(found, &wanted)| found.len() < wanted) {
            let Some(block) = blocks.next().transpose()? else { break };
            for ((Column { name, cells, .. }, found), &wanted) in
                columns.iter().zip(&mut examples).zip(&wanted)
            {
                let raw: Option<&Raw> =
                    names.iter().position(|known| known == name).map(|at| &block.columns[at]);
                if let Cells::Numbers(values) | Cells::Dates(values) = cells
                    && found.len() < wanted
                    && let Some(Ok(strings)) = raw.map(|raw| raw.strings(name))
                {
                    let cells = strings.tagged().zip(values.iter().skip(start));
                    let present =
                        cells.filter(|(_, value)| !value.is_nan()).take(wanted - found.len());
                    found.extend(present.map(|((text, is_literal), &value)| Example {
                        text: text.to_owned(),
                        value,
                        is_literal,
                    }));
                }
            }
            start += block.places.rows();
        }
    }
    Ok(examples)
}

fn scalars(
    old: &[f64],
    new: &[f64],
    spell: Box<dyn Fn(f64) -> String + '_>,
    read: impl Fn(&str) -> Option<f64>,
) -> Vec<Fill> {
    let like = old.iter().position(|value| !value.is_nan()).unwrap_or(0);
    let fill = |row: usize| {
        let text = spell(new[row]);
        Fill { row, value: read(&text).unwrap_or(new[row]), text, like, is_copy: false }
    };
    (0..old.len()).filter(|&row| old[row].is_nan() && new[row].is_finite()).map(fill).collect()
}

fn categories(old: &Labels, new: &Labels) -> Vec<Fill> {
    let rows = 0..old.codes().len();
    let mut first_rows = foldhash::HashMap::default();
    for (row, value) in rows.clone().filter_map(|row| Some((row, old.get(row)?))) {
        first_rows.entry(value).or_insert(row);
    }
    // A saved imputer may give a value that no row here has.
    let any = first_rows.values().min().unwrap_or(&0);
    let fill = |row| {
        let (text, same) = (new.get(row)?.to_owned(), first_rows.get(new.get(row)?));
        let (like, is_copy) = (*same.unwrap_or(any), same.is_some());
        Some(Fill { row, text, value: f64::NAN, like, is_copy })
    };
    rows.filter(|&row| old.get(row).is_none()).filter_map(fill).collect()
}

/// The fills for a column of vectors. A vector with any gap is written again as a whole.
fn vectors(old: &Matrix, new: &Matrix) -> Vec<Fill> {
    let gaps = |matrix: &Matrix, row| {
        (0..matrix.width()).filter(|&at| matrix.get(row, at).is_nan()).count()
    };
    let like = (0..old.rows()).find(|&row| gaps(old, row) < old.width()).unwrap_or(0);
    let fill = |row| {
        let number = |at| serde_json::Value::from(new.get(row, at)).to_string();
        let text = format!("[{}]", Vec::from_iter((0..new.width()).map(number)).join(", "));
        Fill { row, text, value: f64::NAN, like, is_copy: false }
    };
    (0..old.rows()).filter(|&row| gaps(new, row) < gaps(old, row)).map(fill).collect()
}

/// The fills of each row that has any.
pub fn by_row<'a>(
    columns: &'a [Filled<'a>],
) -> std::collections::BTreeMap<usize, Vec<(&'a Plan, &'a Fill)>> {
    let mut rows = std::collections::BTreeMap::<_, Vec<_>>::new();
    for Filled { plan, fills, .. } in columns {
        fills.iter().for_each(|fill| rows.entry(fill.row).or_default().push((*plan, fill)));
    }
    rows
}
