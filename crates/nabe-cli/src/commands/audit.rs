use clap::Args;
use nabe::{Audit, Dataset, Warning};

use crate::failure::{About, Result};
use crate::page::{Page, counted, limits, percent, row_name, used_columns};
use crate::terminal::Terminal;
use crate::training::{Training, note_target_findings};

const MAX_FINDINGS: usize = 8;
const MAX_SUSPECTS: usize = 10;
const MAX_OUTLIERS: usize = 5;

#[derive(Args)]
pub struct Flags {
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    training: Training,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let settings = self.training.learning.settings()?;
        let (data, notes) = self.training.dataset(terminal)?;
        // The other findings are part of the result.
        note_target_findings(data.warnings(), terminal);
        terminal.working("auditing");
        let mut audit = nabe::audit(&data, &settings, terminal).about(&self.training.place())?;
        if self.json {
            audit.warnings.splice(..0, notes);
        }
        terminal.reword(&mut audit.warnings);
        terminal.report(self.json, &audit, |page| render(page, &audit, &data))
    }
}

fn render(page: &mut Page, audit: &Audit, data: &Dataset) {
    let (rows, columns) = (counted(audit.rows, "row"), used_columns(data));
    page.heading(format!("Audit of {} against {columns}; {rows}", audit.target));
    page.blank_line();
    limits(page, audit.bayes_error.as_ref(), audit.noise_floor.as_ref());
    if audit.warnings.is_empty() && audit.suspects.is_empty() && audit.outliers.is_empty() {
        page.line("Nothing in the data stands out.");
    }
    for kind in audit.warnings.chunk_by(|a, b| a.code == b.code) {
        page.heading(kind[0].code.name());
        let kind = if kind.len() > MAX_FINDINGS { &Warning::merged(kind) } else { kind };
        kind.iter()
            .take(MAX_FINDINGS)
            .for_each(|finding| page.line(format!("  {}", finding.message)));
        page.rest(kind.len(), MAX_FINDINGS, "like these");
    }
    if !audit.suspects.is_empty() {
        page.heading("doubtful labels");
        let rows = audit.suspects.iter().map(|it| {
            let name = row_name(it.index, it.id.as_deref());
            vec![name, it.label.clone(), it.likely.clone(), percent(it.probability)]
        });
        page.first_rows(["row", "label", "looks like", "P(label)"], rows, MAX_SUSPECTS, "rows");
    }
    if !audit.outliers.is_empty() {
        page.heading("strangest rows");
        let rows = audit.outliers.iter().map(|row| {
            let column = row.column.clone().unwrap_or_default();
            vec![row_name(row.index, row.id.as_deref()), column, format!("{:.1}", row.score)]
        });
        page.first_rows(["row", "mostly in", "outlier factor"], rows, MAX_OUTLIERS, "rows");
    }
}
