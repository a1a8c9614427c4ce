use std::path::PathBuf;

use clap::Args;
use console::Style;
use nabe::drift::{ColumnDrift, Drift};

use crate::failure::Result;
use crate::files::{PictureFile, load_model};
use crate::page::{Page, percent};
use crate::query::Query;
use crate::terminal::Terminal;

const MAX_LISTED: usize = 20;
const MAX_PAIRS: usize = 5;

#[derive(Args)]
#[command(mut_arg("target", |flag| flag.hide(true)))]
pub struct Flags {
    /// Draw the columns that moved most, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    query: Query,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let file = self.plot.as_deref().map(|path| PictureFile::new(path, self.query.inputs()));
        let (file, model) = (file.transpose()?, load_model(&self.query.model)?);
        let (mut options, roles) = (self.query.unlabelled(&model), model.roles());
        options
            .reserved
            .extend([&roles.weight, &roles.group, &roles.order].into_iter().flatten().cloned());
        let mut rows = self.query.read(&model, &options, terminal)?;
        terminal.working("comparing");
        let mut drift = rows.with_table(|table| model.drift(&table, terminal))?;
        // An ignored column was blanked, which is no change in the data.
        drift.leave_out(&options.ignored);
        drift.warnings.splice(..0, rows.warnings);
        terminal.notes(&drift.warnings);
        terminal.reword(&mut drift.warnings);
        if let Some(file) = file {
            file.save(&nabe_report::drift_picture(&drift), terminal)?;
        }
        terminal.report(self.json, &drift, |page| render(page, &drift))
    }
}

fn render(page: &mut Page, drift: &Drift) {
    page.heading(drift.verdict());
    let line = |column: &ColumnDrift| {
        let mut cells = vec![column.name.clone(), if column.drifted { "yes" } else { "no" }.into()];
        cells.push(format!("{:.2}", column.size));
        cells.extend(
            column
                .change
                .iter()
                .flat_map(|it| [it.rows.clone(), percent(it.training), percent(it.new)]),
        );
        (if column.drifted { Style::new().yellow().bold() } else { Style::new() }, cells)
    };
    let pairs = drift.pairs.iter().take(MAX_PAIRS);
    let (moved, steady): (Vec<_>, Vec<_>) =
        drift.columns.iter().take(MAX_LISTED).partition(|it| it.drifted);
    page.blank_line();
    page.styled_table(
        ["column", "drifted", "size", "rows", "training", "new"],
        moved.into_iter().chain(pairs).chain(steady).map(line),
    );
    page.rest(drift.columns.len(), MAX_LISTED, "columns");
    page.rest(drift.pairs.len(), MAX_PAIRS, "pairs");
    page.blank_line();
    page.line(match drift.neighbors {
        Some(test) if test.drifted => {
            "As whole rows, the new ones lie apart from the training rows."
        }
        Some(_) => "As whole rows, the new ones mix with the training rows.",
        None => "Whole rows were not compared with their neighbours.",
    });
}
