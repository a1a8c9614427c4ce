use clap::Args;
use nabe::Change;
use nabe::table::Table;
use nabe_io::Place;
use nabe_io::output::{Lock, Output};
use serde_json::json;

use crate::data::{Query, Rows, load_model, save_model};
use crate::failure::{About, Failure, Result};
use crate::page::counted;
use crate::terminal::Terminal;
use nabe_io::FILE_WEIGHTS;

#[derive(Args)]
pub struct Flags {
    /// Take the rows out of the model
    #[arg(long)]
    remove: bool,
    /// Count each row as many times as this column says [default: as in training]
    #[arg(long, value_name = "COL")]
    weight: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    query: Query,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let Query { model: path, data, .. } = &self.query;
        terminal.working("waiting for another update");
        let _lock = Lock::acquire(path)?;
        let model = load_model(path)?;
        model.check_updatable().about(&Place::of(path))?;
        Output::check(path, &[])?;

        let mut options = self.query.options(&model, model.training_features());
        options.reserved.extend(self.weight.iter().chain(&model.roles().weight).cloned());
        options.as_typed.extend(model.roles().id.clone());
        let mut rows = Rows::read(data, &options, terminal)?;
        let Some(target) = rows.target.take() else {
            let message = format!(
                "{}: there is no column {:?} of labels",
                Place::of(data),
                options.target.unwrap_or_default()
            );
            return Err(Failure::data(
                message,
                "name the column with --target, or label every row with --label CLASS",
            ));
        };
        let count = rows.table.rows()
            - rows.table.column(&target).map_or(0, |column| column.cells.missing());
        let weight =
            self.weight.as_deref().or(rows.table.column(FILE_WEIGHTS).ok().map(|_| FILE_WEIGHTS));
        let change = if self.remove { Change::Remove } else { Change::Add };
        terminal.working("updating");
        let (updated, later) = rows.give(|table| {
            model.updated(renamed(table, &target, model.target())?, change, weight, terminal)
        })?;
        terminal.notes(&later);
        save_model(&updated, path)?;

        let (key, verb) = if self.remove { ("removed", "Removed") } else { ("added", "Added") };
        let warnings = [rows.warnings, later].concat();
        let summary = json!({ "model": path.to_string_lossy(), key: count, "classes": updated.classes(), "warnings": warnings });
        for class in updated.classes().iter().filter(|class| !model.classes().contains(class)) {
            terminal.tell(&format!("{class:?} is a new class"));
        }
        terminal.report(self.json, &summary, |page, _| {
            page.line(format!("{verb} {}.", counted(count, "row")))
        })
    }
}

fn renamed(table: Table, from: &str, to: &str) -> nabe::Result<Table> {
    let mut columns = table.into_columns();
    columns
        .iter_mut()
        .filter(|column| column.name == from)
        .for_each(|column| column.name = to.to_owned());
    Table::new(columns)
}
