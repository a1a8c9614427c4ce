use std::num::NonZero;

use clap::Args;
use nabe::{Model, Neighbors};
use nabe_io::Place;
use nabe_io::output::Field;

use crate::failure::{About, Failure, Result};
use crate::files::{Destination, finish_table, load_model};
use crate::query::Query;
use crate::rows::Rows;
use crate::terminal::Terminal;

#[derive(Args)]
pub struct Flags {
    /// The number of neighbours [default: the model's]
    #[arg(short, value_name = "N")]
    k: Option<NonZero<usize>>,
    /// Add 1 / (1 + distance)
    #[arg(long)]
    similarity: bool,
    /// Add each neighbour's name, from the column that was --id in training
    #[arg(long)]
    names: bool,
    /// Ask only about the row of this name
    #[arg(
        long = "query",
        value_name = "NAME",
        allow_hyphen_values = true,
        conflicts_with = "text"
    )]
    only: Option<String>,
    #[command(flatten)]
    output: Destination,
    #[command(flatten)]
    query: Query,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let mut writer = self.output.writer(&self.query.inputs(), terminal)?;
        let model = load_model(&self.query.model)?;
        if let Some(column) = model.roles().id.as_ref().filter(|_| self.names)
            && model.k().is_some()
            && !model.has_row_names()
        {
            return Err(Failure::data(
                format!(
                    "the model does not keep the names in column {column:?}, which it left out"
                ),
                "train it again, and name that column with --id",
            ));
        }
        let k = self.k.map(NonZero::get).or(model.k()).unwrap_or(1);
        let mut options = self.query.unlabelled(&model);
        let mut answer = |mut rows: Rows| {
            let found = rows.with_table(|table| model.neighbors(&table, k, terminal))?;
            let fields = self.fields(&model, found, rows.earlier);
            model.check_unchanged().about(&Place::of(&self.query.model))?;
            Ok(writer.write(&fields)?)
        };
        if let Some(name) = &self.only {
            let stated = self.query.reading.id.as_ref();
            options.copied.push(Query::name_column(&model, stated, "--id COL")?);
            let rows = self.query.read(&model, &options, terminal)?;
            answer(rows.part(rows.named(name)?, 1))?;
        } else {
            self.query.each_batch(&model, &options, k.saturating_mul(8), terminal, answer)?;
        }
        finish_table(writer, terminal)
    }

    fn fields(&self, model: &Model, found: Neighbors, earlier: usize) -> Vec<(String, Field)> {
        let from_one = |position: usize| position as i64 + 1;
        let lists = found.starts.windows(2).map(|span| 0..span[1] - span[0]);
        let entries = (earlier..)
            .zip(lists)
            .flat_map(|(query, ranks)| ranks.map(move |rank| (from_one(query), from_one(rank))));
        let (queries, ranks) = entries.unzip();
        let labels =
            found.rows.iter().map(|&row| model.row_label(row).map(|label| label.to_string()));
        let mut fields = vec![
            ("query", Field::Counts(queries)),
            ("rank", Field::Counts(ranks)),
            ("row", Field::Counts(found.rows.iter().copied().map(from_one).collect())),
            ("distance", Field::Numbers(found.distances.clone())),
            ("label", Field::Strings(labels.collect())),
        ];
        if self.similarity {
            let similarities = found.distances.iter().map(|distance| 1.0 / (1.0 + distance));
            fields.push(("similarity", Field::Numbers(similarities.collect())));
        }
        if self.names {
            let names = found.rows.iter().map(|&row| model.row_name(row));
            fields.push(("name", Field::Strings(names.collect())));
        }
        fields.into_iter().map(|(name, field)| (name.to_owned(), field)).collect()
    }
}
