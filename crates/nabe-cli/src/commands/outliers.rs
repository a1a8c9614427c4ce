use std::num::NonZero;

use clap::Args;
use nabe::table::Cells;
use nabe::{Dataset, Model, Outlier};
use nabe_io::Place;
use nabe_io::output::Field;

use crate::failure::{About, Result};
use crate::files::{finish_table, save_model};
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
        self.rows.check_save()?;
        let (roles, mut options) = self.rows.roles_and_options();
        let known = self.rows.known("outlier-factor", &mut options)?;
        options.copied.extend(roles.id.clone().filter(|_| known.is_some()));
        let mut source = read(&self.rows.data, &options, terminal)?;
        // Each row has its neighbours, their distances, and its line of the result.
        let row_bytes = 16.0 * source.table.rows().min(self.k.get() as usize) as f64 + 160.0;
        require_memory(&source.table, row_bytes, "comparing the rows").about(&source.file)?;
        terminal.working("comparing the rows");
        let mut found = match known {
            Some(model) => {
                model.outliers(&source.table, terminal).map_err(|it| source.locate(it))?
            }
            None => {
                self.among_themselves(&source.dataset(&roles, &options)?, &source.file, terminal)?
            }
        };
        if let Some(Cells::Categories(ids) | Cells::Text(ids)) =
            source.copies.first().map(|it| &it.cells)
        {
            found.iter_mut().for_each(|row| row.id = ids.get(row.index).map(String::from));
        }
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

    fn among_themselves(
        &self,
        data: &Dataset,
        file: &Place,
        terminal: &Terminal,
    ) -> Result<Vec<Outlier>> {
        terminal.notes(data.warnings());
        let (k, scale, settings) = (self.k.get() as usize, self.rows.scale, self.rows.settings());
        let found = nabe::outliers(data, k, scale, &settings, terminal).about(file)?;
        if let Some(path) = &self.rows.save {
            let spec =
                format!("outlier-factor:k={k},scale={scale},fill=true").parse().about(file)?;
            let model = Model::fit(data, &spec, &settings, terminal).about(file)?;
            save_model(model, path, &self.rows.inputs(), terminal)?;
        }
        Ok(found)
    }
}
