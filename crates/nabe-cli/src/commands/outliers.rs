use std::num::NonZero;

use clap::Args;
use nabe::Outlier;
use nabe_io::output::Field;

use crate::failure::{About, Result};
use crate::files::finish_table;
use crate::rows::read;
use crate::terminal::Terminal;
use crate::unlabelled::{Unlabelled, require_memory};

#[derive(Args)]
pub struct Flags {
    /// The neighbours that each row is compared with
    #[arg(short, value_name = "N", default_value = "20")]
    k: NonZero<u32>,
    /// List only this many rows [default: all]
    #[arg(short, value_name = "N")]
    n: Option<usize>,
    #[command(flatten)]
    rows: Unlabelled,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let mut writer = self.rows.output.writer(&self.rows.inputs(), terminal)?;
        let (roles, options) = self.rows.roles_and_options();
        let mut source = read(&self.rows.data, &options, terminal)?;
        // Each row has its neighbours, their distances, and its line of the result.
        let row_bytes = 16.0 * source.table.rows().min(self.k.get() as usize) as f64 + 160.0;
        require_memory(&source.table, row_bytes, "comparing the rows").about(&source.file)?;
        let data = source.dataset(&roles, &options)?;
        terminal.notes(data.warnings());
        terminal.working("comparing the rows");
        let (k, settings) = (self.k.get() as usize, self.rows.settings());
        let mut found =
            nabe::outliers(&data, k, self.rows.scale, &settings, terminal).about(&source.file)?;
        found.truncate(self.n.unwrap_or(usize::MAX));
        let strings = |part: fn(&Outlier) -> &Option<String>| {
            Field::Strings(found.iter().map(|row| part(row).as_ref()).collect())
        };
        let mut fields = vec![
            (
                "row".to_owned(),
                Field::Counts(found.iter().map(|row| row.index as i64 + 1).collect()),
            ),
            ("score".to_owned(), Field::Numbers(found.iter().map(|row| row.score).collect())),
            ("column".to_owned(), strings(|row| &row.column)),
        ];
        fields.extend(roles.id.map(|_| ("name".to_owned(), strings(|row| &row.id))));
        writer.write(&fields)?;
        finish_table(writer, terminal)
    }
}
