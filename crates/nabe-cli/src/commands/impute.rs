use std::num::NonZero;

use clap::Args;
use nabe::table::{Cells, Column, Kind, Labels, Table};
use nabe::{Dataset, Distance, KnnParams, Model, Warning, Weights};
use nabe_io::output::Field;

use crate::failure::{About, Result};
use crate::files::finish_table;
use crate::flags::choice;
use crate::page::counted;
use crate::rows::read;
use crate::terminal::Terminal;
use crate::unlabelled::Unlabelled;

const WEIGHTS: [(&str, Weights); 3] = [
    ("uniform", Weights::Uniform),
    ("inverse", Weights::Inverse),
    ("inverse-square", Weights::InverseSquare),
];

#[derive(Args)]
pub struct Flags {
    /// The nearest rows that a cell is filled from
    #[arg(short, value_name = "N", default_value = "5")]
    k: NonZero<u32>,
    /// How much a row counts, by its distance
    #[arg(long, value_parser = choice(&WEIGHTS), default_value = "uniform")]
    weights: Weights,
    #[command(flatten)]
    rows: Unlabelled,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let mut writer = self.rows.writer(terminal)?;
        let (mut roles, mut options) = self.rows.roles_and_options();
        options.copies_all = true;
        let mut source = read(&self.rows.data, &options, terminal)?;
        // A row that its file gives no weight must still be written.
        source.weights = None;
        let (table, stated) = (source.table.clone(), roles.ignore.clone());
        let is_wanted = |column: &&Column| {
            !stated.contains(&column.name) && roles.id.as_ref() != Some(&column.name)
        };
        let wanted = Vec::from_iter(table.columns().iter().filter(is_wanted));
        let (words, others): (Vec<&Column>, Vec<_>) = wanted
            .iter()
            .partition(|column| matches!(column.cells.kind(), Kind::Text | Kind::Sparse));
        roles.ignore.extend(words.iter().map(|column| column.name.clone()));
        let mut filled = Table::default();
        if others.iter().any(|column| column.cells.missing() > 0) {
            let data = source.dataset(&roles, &options)?;
            terminal.notes(data.warnings());
            filled = self.fill(&data, terminal).about(&source.file)?;
        }
        report(&wanted, &filled, terminal);
        writer.write(&self.fields(&table, &filled, source.copies))?;
        finish_table(writer, terminal)
    }

    fn fill(&self, data: &Dataset, terminal: &Terminal) -> nabe::Result<Table> {
        let params = KnnParams::new(data.rows().min(self.k.get() as usize)).weights(self.weights);
        let spec = params.distance(Distance::NanEuclidean).scale(self.rows.scale).spec()?;
        terminal.working("filling the gaps");
        Model::fit(data, &spec, &self.rows.settings(), terminal)?.impute(data.table(), terminal)
    }

    /// `copies` has the columns as they were typed, except arrays.
    fn fields(&self, table: &Table, filled: &Table, copies: Vec<Column>) -> Vec<(String, Field)> {
        let ending =
            self.rows.output.as_ref().and_then(|path| path.extension()).unwrap_or_default();
        let has_types =
            ["parquet", "pq", "xlsx"].iter().any(|known| ending.eq_ignore_ascii_case(known));
        let has_comma = copies.iter().any(|copy| has_decimal_comma(copy, table));
        let mut columns = Vec::new();
        for Column { name, cells, .. } in copies {
            let cells = match (cells, table.column(&name), filled.column(&name)) {
                (_, _, Ok(new)) if has_types && new.cells.kind() == Kind::Number => {
                    new.cells.clone()
                }
                (Cells::Categories(typed), Ok(old), Ok(new)) => {
                    Cells::Categories(with_gaps_filled(&typed, old, new, has_comma))
                }
                (typed, ..) => typed,
            };
            columns.push((name, cells));
        }
        for (at, old) in table.columns().iter().enumerate() {
            if columns.iter().all(|column| column.0 != old.name) {
                let cells = filled.column(&old.name).unwrap_or(old).cells.clone();
                columns.insert(at.min(columns.len()), (old.name.clone(), cells));
            }
        }
        columns.into_iter().flat_map(|(name, cells)| Field::from_cells(&name, cells)).collect()
    }
}

fn report(columns: &[&Column], filled: &Table, terminal: &Terminal) {
    let left = |old: &Column| filled.column(&old.name).unwrap_or(old).cells.missing();
    let note = |old: &&Column| {
        let reason = match old.cells.kind() {
            _ if old.cells.missing() == old.cells.rows() => "no row has a value there",
            Kind::Text => "text is not filled",
            _ => "an identifier is not filled",
        };
        let message =
            format!("column {:?} keeps {}, since {reason}", old.name, counted(left(old), "gap"));
        Warning::about(&old.name, "unfilled", message)
    };
    terminal.notes(&Vec::from_iter(columns.iter().filter(|old| left(old) > 0).map(note)));
    let count = columns.iter().map(|old| old.cells.missing() - left(old)).sum();
    terminal.tell(&format!("filled {}", counted(count, "cell")));
}

/// Whether a column's first fraction was typed with a comma as its last mark.
fn has_decimal_comma(copy: &Column, table: &Table) -> bool {
    let (Cells::Categories(typed), Ok(Column { cells: Cells::Numbers(numbers), notation, .. })) =
        (&copy.cells, table.column(&copy.name))
    else {
        return false;
    };
    let has_fraction = |number: &f64| number.fract().abs() > 0.0 && !notation.clock;
    let cell = numbers.iter().position(has_fraction).and_then(|row| typed.get(row));
    cell.is_some_and(|cell| cell.rfind(',') > cell.rfind('.'))
}

/// New cells are spelt as the column's others are, so that the result reads back alike.
fn with_gaps_filled(typed: &Labels, old: &Column, new: &Column, has_comma: bool) -> Labels {
    let has_times =
        matches!(&old.cells, Cells::Dates(days) if days.iter().any(|day| day.fract().abs() > 0.0));
    let number = |value: f64| {
        // Fifteen digits hide the rounding of a mean.
        let plain = || format!("{value:.14e}").parse().unwrap_or(value).to_string();
        let text = old.notation.spell(Kind::Number, value).unwrap_or_else(plain);
        if has_comma { text.replace(',', "").replacen('.', ",", 1) } else { text }
    };
    let filling = |row: usize| match (&old.cells, &new.cells) {
        (Cells::Numbers(old), Cells::Numbers(new)) if old[row].is_nan() => {
            new[row].is_finite().then(|| number(new[row]))
        }
        (Cells::Dates(days), Cells::Dates(new)) if days[row].is_nan() => {
            old.notation.spell(Kind::Date, if has_times { new[row] } else { new[row].round() })
        }
        (Cells::Categories(old), Cells::Categories(new)) if old.get(row).is_none() => {
            new.get(row).map(str::to_owned)
        }
        _ => None,
    };
    let cell = |row| filling(row).map(std::borrow::Cow::from).or(typed.get(row).map(Into::into));
    (0..typed.codes().len()).map(cell).collect()
}
