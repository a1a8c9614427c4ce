use std::num::NonZero;

use clap::Args;
use nabe::{Index, Model, Neighbors};
use nabe_io::Place;
use nabe_io::output::{Field, TableWriter};

use crate::failure::{About, Failure, Result};
use crate::files::{Destination, Saved, finish_table, load};
use crate::indexes;
use crate::query::Query;
use crate::rows::{Rows, each_batch, read};
use crate::terminal::Terminal;

#[derive(Args)]
pub struct Flags {
    /// The number of neighbours [default: the model's, or 10 in an index]
    #[arg(short, value_name = "N")]
    k: Option<NonZero<usize>>,
    /// In an index, find only vectors whose fields pass this, such as '{"year": {"$gte": 2020}}'
    #[arg(long = "where", value_name = "JSON")]
    filter: Option<String>,
    /// In an index, find this share of the true neighbours [default: as it was built]
    #[arg(long, value_name = "P")]
    recall: Option<f64>,
    /// For a model, add 1 / (1 + distance)
    #[arg(long)]
    similarity: bool,
    /// For a model, add each neighbour's name, from the column that was --id in training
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
        let model = match load(&self.query.model)? {
            Saved::Model(_) if self.filter.is_some() || self.recall.is_some() => {
                return Err(Failure::usage(
                    "--where and --recall take an index; nabe index makes one",
                ));
            }
            Saved::Model(model) => model,
            Saved::Labels(_) => {
                return Err(nabe::Error::HoldsLabels).about(&Place::of(&self.query.model));
            }
            Saved::Index(index) => {
                self.in_index(&index, &mut writer, terminal)?;
                return finish_table(writer, terminal);
            }
        };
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

    fn in_index(&self, index: &Index, writer: &mut TableWriter, terminal: &Terminal) -> Result {
        if self.names || self.similarity {
            return Err(Failure::usage(
                "--names and --similarity take a model; an index gives ids and distances",
            ));
        }
        let (k, file) = (self.k.map_or(10, NonZero::get), self.query.file()?);
        let filter =
            self.filter.as_deref().map(str::parse).transpose().about(&self.query.place())?;
        let mut query = nabe::Query::nearest(k);
        (query.filter, query.recall) = (filter.as_ref(), self.recall);
        // A fault in these is the index's to report, and comes before any row is read.
        index.find::<u8>(&[], &query).about(&Place::of(&self.query.model))?;
        let id = self.query.reading.id.clone().or(index
            .state()
            .id_column
            .clone()
            .filter(|_| self.only.is_some()));
        let options = indexes::options(&self.query.reading, index, id.as_ref());
        let mut answer = |rows| {
            Ok(writer.write(&indexes::neighbors(index, rows, (&query, &options), terminal)?)?)
        };
        match &self.only {
            Some(_) if id.is_none() => {
                Err(Failure::usage("--query needs the column of names; give --id COL"))
            }
            Some(name) => {
                let rows = Rows::new(read(file, &options, terminal)?, 0)?;
                answer(rows.part(rows.named(name)?, 1))
            }
            None => {
                each_batch(file, &options, k.min(index.len()).saturating_mul(8), terminal, answer)
            }
        }
    }

    fn fields(&self, model: &Model, found: Neighbors, earlier: usize) -> Vec<(String, Field)> {
        let from_one = |position: usize| position as i64 + 1;
        let (queries, ranks) = indexes::numbered(&found.starts, earlier);
        let labels =
            found.rows.iter().map(|&row| model.row_label(row).map(|label| label.to_string()));
        let mut fields = vec![
            ("query", queries),
            ("rank", ranks),
            ("row", Field::Counts(found.rows.iter().copied().map(from_one).collect())),
            ("distance", Field::Numbers(found.distances.clone())),
            ("label", Field::Strings(labels.collect())),
        ];
        if self.similarity {
            let similarities = found.distances.iter().map(|distance| 1.0 / (1.0 + distance));
            fields.push(("similarity", Field::Numbers(similarities.collect())));
        }
        if self.names || model.roles().id.as_deref() == Some(nabe_io::FILE_NAMES) {
            let names = found.rows.iter().map(|&row| model.row_name(row));
            fields.push(("name", Field::Strings(names.collect())));
        }
        fields.into_iter().map(|(name, field)| (name.to_owned(), field)).collect()
    }
}
