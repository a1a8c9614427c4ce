use std::path::PathBuf;

use clap::Args;
use nabe::table::{Cells, Column};
use nabe_io::output::{Field, Output};

use crate::failure::{Failure, Result};
use crate::files::{Destination, finish_table};
use crate::flags::Reading;
use crate::rows::read;
use crate::terminal::Terminal;

#[derive(Args)]
#[command(mut_arg("target", |flag| flag.hide(true)))]
#[command(mut_arg("output", |flag| flag.help("The file to write: .csv, .tsv, .parquet or .xlsx, or .npy for the numbers alone")))]
pub struct Flags {
    /// A folder, an archive or a file of sound or pictures, or a table with their paths or with text
    data: PathBuf,
    #[command(flatten)]
    output: Destination,
    #[command(flatten)]
    reading: Reading,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let inputs =
            Vec::from_iter(self.reading.labels.iter().chain([&self.data]).map(PathBuf::as_path));
        let array = self
            .output
            .path()
            .map(|path| Output::create(path, &inputs))
            .transpose()?
            .filter(Output::is_array);
        let writer = array.is_none().then(|| self.output.writer(&inputs, terminal)).transpose()?;
        let mut options = self.reading.options();
        (options.no_target, options.exact_spelling) = (true, true);
        let data = read(&self.data, &options, terminal)?;
        let mut columns = data.table.into_columns();
        columns.retain(|column| !options.ignored.contains(&column.name));
        let drawn = Vec::from_iter(columns.iter().filter_map(|column| match &column.cells {
            Cells::Vectors(matrix) if column.notation.recipe.is_some() => Some(matrix),
            _ => None,
        }));
        if drawn.is_empty() {
            return Err(Failure::data(
                format!("{}: no column holds sound, pictures or encoded text", data.file),
                "name a column of paths with --type COL=audio or COL=image, or give --encoder NAME for text",
            ));
        }
        let Some(mut writer) = writer else {
            return Ok(array.map_or(Ok(()), |output| output.save_array(&drawn))?);
        };
        let (has_several, mut fields) = (drawn.len() > 1, Vec::new());
        for column in columns {
            let Some(recipe) = column.notation.recipe.clone() else {
                fields.extend(Field::from_column(column));
                continue;
            };
            let Column { name, cells, .. } = column;
            let written = data.written.iter().filter(|it| it.name == name);
            fields.extend(written.cloned().flat_map(Field::from_column));
            let own = recipe
                .number_names()
                .map(|it| if has_several { format!("{name}.{it}") } else { it });
            fields.extend(
                own.zip(Field::from_cells(&name, cells)).map(|(name, field)| (name, field.1)),
            );
        }
        writer.write(&fields)?;
        finish_table(writer, terminal)
    }
}
