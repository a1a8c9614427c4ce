use std::num::NonZero;

use clap::Args;
use nabe::advice::{Advice, OptionName};
use nabe::table::{Column, Kind, Table};
use nabe::{Code, ColumnUse, Dataset, Error, Model, Roles, Warning, Weights};
use nabe_io::Data;

use crate::failure::Result;
use crate::files::{note_marked, save_model};
use crate::flags::choice;
use crate::page::counted;
use crate::rows::read;
use crate::terminal::Terminal;
use crate::unlabelled::{Unlabelled, require_memory};

/// Names that mark a column as one to be predicted, wherever it stands.
const LABEL_NAMES: [&str; 4] = ["target", "label", "class", "outcome"];

const WEIGHTS: [(&str, Weights); 3] = [
    ("uniform", Weights::Uniform),
    ("inverse", Weights::Inverse),
    ("inverse-square", Weights::InverseSquare),
];

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.help(
    "Write to this file, in the data's own format or as .csv, .tsv, .parquet or .xlsx [default: text on standard output]"
)))]
pub struct Flags {
    /// The nearest rows that a cell is filled from
    #[arg(short, value_name = "N", default_value = "5")]
    k: NonZero<u32>,
    /// How much a row counts, by its distance
    #[arg(long, value_parser = choice(&WEIGHTS), default_value = "uniform", conflicts_with = "using")]
    weights: Weights,
    #[command(flatten)]
    rows: Unlabelled,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let output = self.rows.output.open(&self.rows.inputs(), terminal)?;
        let (roles, mut options) = self.rows.roles_and_options();
        options.keeps_original = true;
        self.rows.check_save()?;
        let mut model = self.rows.known("imputer", &mut options)?;
        let mut source = read(&self.rows.data, &options, terminal)?;
        let rewriter =
            std::mem::take(&mut source.original).rewriter(output, self.rows.output.verbatim)?;
        // A row that its file gives no weight must still be filled.
        source.weights = None;
        let is_wanted = |column: &&Column| {
            !roles.ignore.contains(&column.name) && roles.id.as_ref() != Some(&column.name)
        };
        let wanted = Vec::from_iter(source.table.columns().iter().filter(is_wanted));
        let has_gaps = wanted.iter().any(|column| can_fill(column) && column.cells.missing() > 0);
        let located = |error| source.locate(error);
        if model.is_none() && (has_gaps || self.rows.save.is_some()) {
            model =
                self.donors(&source, source.roles(&roles, &options)?, terminal).map_err(located)?;
        }
        let mut filled = Table::default();
        if let Some(model) = model.as_ref().filter(|_| has_gaps) {
            terminal.working("filling the gaps");
            let mut columns =
                model.impute(&source.table, terminal).map_err(located)?.into_columns();
            columns.retain(|column| wanted.iter().any(|it| it.name == column.name));
            filled = Table::new(columns).map_err(located)?;
        }
        if let Some(path) = &self.rows.save {
            let model = model.ok_or_else(|| located(Error::NoFeatures))?;
            save_model(model, path, &self.rows.inputs(), terminal)?;
        }
        note_unfilled(&wanted, &filled, terminal);
        let done = rewriter.write(&source.table, &filled)?;
        terminal.notes(&done.warnings);
        note_marked(done.marked.as_deref(), terminal);
        terminal.tell(&format!("filled {}", counted(done.filled, "cell")));
        Ok(())
    }

    /// A model of the columns that can be filled. A label is filled from the features, but never
    /// helps to fill them, since a later model would then find it there.
    fn donors(
        &self,
        source: &Data,
        mut roles: Roles,
        terminal: &Terminal,
    ) -> nabe::Result<Option<Model>> {
        /// A gap's place, its value and its text.
        const GAP_BYTES: f64 = 200.0;
        let table = &source.table;
        let gaps: usize = table.columns().iter().map(|column| column.cells.missing()).sum();
        require_memory(table, GAP_BYTES * gaps as f64 / table.rows() as f64, "filling the gaps")?;
        let others = table.columns().iter().filter(|column| !can_fill(column));
        roles.ignore.extend(others.map(|column| column.name.clone()));
        let Some(data) = dataset(table, &roles)? else { return Ok(None) };
        let with_code = |code| data.warnings().iter().filter(move |warning| warning.code == code);
        terminal.notes(&Vec::from_iter(with_code(Code::Identifier).cloned()));
        // The mean of two customer numbers is no customer.
        let codes =
            Vec::from_iter(with_code(Code::Code).filter_map(|warning| warning.column.clone()));
        let used = data.columns().iter().filter(|it| it.used && !codes.contains(&it.name));
        let labels = self.labels(source, &Vec::from_iter(used.map(|it| (&it.name, it.kind))));
        drop(data);
        roles.ignore.extend(codes);

        let Some(data) = dataset(table, &roles)? else { return Ok(None) };
        let is_feature = |it: &&ColumnUse| it.used && !labels.contains(&it.name);
        if data
            .columns()
            .iter()
            .filter(is_feature)
            .any(|it| it.missing > 0 || self.rows.save.is_some())
        {
            terminal.notes(&Vec::from_iter(labels.iter().map(|name| label_note(name))));
        }
        let mut settings = self.rows.settings();
        settings.column_weights.extend(labels.into_iter().map(|name| (name, 0.0)));
        let (k, weights, scale) =
            (data.rows().min(self.k.get() as usize), self.weights, self.rows.scale);
        let spec = format!("imputer:k={k},weights={weights},scale={scale}").parse()?;
        Model::fit(&data, &spec, &settings, terminal).map(Some)
    }

    /// The columns among `used` that another command may take as its target.
    fn labels(&self, source: &Data, used: &[(&String, Kind)]) -> Vec<String> {
        let is_label = |&&(name, kind): &&(&String, Kind)| {
            // Two columns of amounts have nothing to be filled from but each other.
            let is_all_there_is = used.len() <= 2 && kind != Kind::Category && name != "y";
            let is_last = source.default_target.as_ref() == Some(name) && kind != Kind::Vector;
            self.rows.reading.target.is_none()
                && self.rows.column_weight.iter().all(|(weighted, _)| weighted != name)
                && (is_last && !is_all_there_is
                    || LABEL_NAMES.iter().any(|word| word.eq_ignore_ascii_case(name)))
        };
        used.iter().filter(is_label).map(|&(name, _)| name.clone()).collect()
    }
}

fn can_fill(column: &Column) -> bool {
    !matches!(column.cells.kind(), Kind::Text | Kind::Sparse)
}

/// Builds a dataset, or returns `None` if the roles leave no column to compare.
fn dataset(table: &Table, roles: &Roles) -> nabe::Result<Option<Dataset>> {
    match Dataset::new(table.clone(), roles) {
        Err(Error::NoFeatures) => Ok(None),
        data => data.map(Some),
    }
}

fn label_note(name: &str) -> Warning {
    let advice = Advice::new(format!(
        "column {name:?} may be the target, so the others are filled without it; "
    ))
    .pair(OptionName::ColumnWeight, name, 1)
    .text(" uses it, and ")
    .name(OptionName::Target)
    .text(" names another");
    Warning::advising(Some(name), Code::Target, advice)
}

fn note_unfilled(columns: &[&Column], filled: &Table, terminal: &Terminal) {
    let left = |old: &Column| filled.column(&old.name).unwrap_or(old).cells.missing();
    let note = |old: &&Column| {
        let name = &old.name;
        let kept = format!("column {name:?} keeps {}, since ", counted(left(old), "gap"));
        let advice = match old.cells.kind() {
            _ if old.cells.missing() == old.cells.rows() => {
                (kept + "no row has a value there").into()
            }
            Kind::Text => (kept + "text is not filled").into(),
            _ => Advice::new(kept + "an identifier is not filled; ")
                .pair(OptionName::Type, name, Kind::Category)
                .text(" fills it"),
        };
        Warning::advising(Some(name), Code::Unfilled, advice)
    };
    terminal.notes(&Vec::from_iter(columns.iter().filter(|old| left(old) > 0).map(note)));
}
