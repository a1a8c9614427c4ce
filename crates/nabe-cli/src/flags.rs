//! The options that several commands share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use nabe::table::{Cells, Kind};
use nabe::{Direction, Metric, Roles, Settings, Task};
use nabe_io::{Decimal, Format, Options};

use crate::failure::{Failure, Result};

type Parsed<T> = std::result::Result<T, String>;

/// What the columns mean, and how the file is laid out.
#[derive(Args)]
pub struct Reading {
    /// The column to predict [default: the last]
    #[arg(long, value_name = "COL", help_heading = "Columns")]
    pub target: Option<String>,
    /// Leave these columns out
    #[arg(long, value_name = "COLS", help_heading = "Columns")]
    ignore: Vec<List>,
    /// The column of row names
    #[arg(long, value_name = "COL", help_heading = "Columns")]
    pub id: Option<String>,
    /// Read a column as number, category, text or date, or as paths of audio or image files
    #[arg(long = "type", value_name = "COL=KIND", value_parser = kind, help_heading = "Columns")]
    types: Vec<(String, Kind)>,
    /// A pretrained model for the text or the pictures: a Hugging Face name, or a folder
    #[arg(long, value_name = "NAME", help_heading = "Columns")]
    encoder: Option<String>,
    /// Take the target from this file, one label for each row
    #[arg(long, value_name = "FILE", help_heading = "Columns")]
    pub labels: Option<PathBuf>,
    /// Give every row this label
    #[arg(long, value_name = "CLASS", conflicts_with = "labels", allow_negative_numbers = true)]
    #[arg(help_heading = "Columns")]
    pub label: Option<String>,
    #[command(flatten)]
    layout: Layout,
}

#[derive(Args)]
#[command(next_help_heading = "Reading (each is guessed unless given)")]
struct Layout {
    /// The text format
    #[arg(long, value_parser = choice(&Format::NAMED))]
    format: Option<Format>,
    /// Each line is one message; short for --format lines
    #[arg(long, conflicts_with = "format")]
    lines: bool,
    /// The character between cells, or tab, or space for aligned columns
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The decimal mark
    #[arg(long, value_name = "MARK", value_parser = choice(&MARKS), hide_possible_values = true)]
    decimal: Option<Decimal>,
    /// The first row holds names
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first row is data, and the columns are c1, c2, …
    #[arg(long)]
    no_header: bool,
    /// Skip this many lines above the table
    #[arg(long, value_name = "N")]
    skip: Option<u32>,
    /// A workbook's sheet, or the array or table to take from an archive
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The spellings of a missing cell, in place of the usual ones; '' for none
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    missing: Option<Vec<List>>,
    /// The text encoding [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The pattern of dates, such as %d/%m/%Y
    #[arg(long, value_name = "PATTERN")]
    date_format: Option<String>,
    /// Keep apart categories that differ only in case, spacing or a final full stop
    #[arg(long)]
    exact_spelling: bool,
}

const MARKS: [(&str, Decimal); 4] = [
    (".", Decimal::Point),
    (",", Decimal::Comma),
    ("point", Decimal::Point),
    ("comma", Decimal::Comma),
];
const TASKS: [(&str, Task); 2] =
    [("classification", Task::Classification), ("regression", Task::Regression)];

impl Reading {
    pub fn options(&self) -> Options {
        let (layout, mut options) = (&self.layout, Options::default());
        options.target.clone_from(&self.target);
        options.ignored = List::flatten(&self.ignore);
        options.as_typed.extend(self.id.clone());
        options.types.clone_from(&self.types);
        options.encoder.clone_from(&self.encoder);
        options.labels.clone_from(&self.labels);
        options.label.clone_from(&self.label);
        options.format = layout.lines.then_some(Format::Lines).or(layout.format);
        (options.delimiter, options.decimal) = (layout.delimiter, layout.decimal);
        options.header = (layout.header || layout.no_header).then_some(layout.header);
        options.skip = layout.skip.map(|lines| lines as usize);
        options.sheet.clone_from(&layout.sheet);
        options.missing = layout.missing.as_deref().map(List::flatten);
        options.encoding.clone_from(&layout.encoding);
        options.date_format.clone_from(&layout.date_format);
        options.exact_spelling = layout.exact_spelling;
        options
    }
}

/// How to learn from labelled rows, and how to measure the result.
#[derive(Args)]
#[command(next_help_heading = "Learning")]
pub struct Learning {
    /// [default: regression if the target is numeric, with fractions or over 20 values]
    #[arg(long, value_parser = choice(&TASKS))]
    task: Option<Task>,
    /// The target is a count, proportional to this column
    #[arg(long, value_name = "COL")]
    exposure: Option<String>,
    /// The character between a row's several labels [default: | or ; where the cells show it]
    #[arg(long, value_name = "CHAR")]
    separator: Option<char>,
    /// What is tuned and ranked [default: accuracy, rmse, or with an exposure poisson-deviance]
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(Metric::NAMES).try_map(|name| name.parse::<Metric>()))]
    metric: Option<Metric>,
    #[command(flatten)]
    pub scoring: Scoring,
    /// A class's prior probability [default: its share of the rows]
    #[arg(long, value_name = "CLASS=P", value_parser = amount, allow_hyphen_values = true)]
    prior: Vec<(String, f64)>,
    /// Multiply a column's differences in every distance, after scaling
    #[arg(long, value_name = "COL=W", value_parser = amount)]
    column_weight: Vec<(String, f64)>,
    /// The amount, or the probability of --positive, may only rise or only fall with this column
    #[arg(long, value_name = "COL=up|down", value_parser = direction)]
    monotone: Vec<(String, Direction)>,
    /// The number of cross-validation folds
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(2..))]
    folds: u32,
    /// Fixes everything that is drawn at random
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Keep rows that agree in this column in one fold
    #[arg(long, value_name = "COL")]
    group: Option<String>,
    /// Train on earlier values of this column, and test on later ones
    #[arg(long, value_name = "COL")]
    order: Option<String>,
    /// Settle for what tuning has found after this long
    #[arg(long, value_name = "SECONDS", value_parser = duration)]
    time_limit: Option<Duration>,
}

/// What a row and a mistake count for.
#[derive(Args)]
pub struct Scoring {
    /// Count each row as many times as this column says
    #[arg(long, value_name = "COL")]
    pub weight: Option<String>,
    /// The class that f1, auc and --monotone are about [default: the rarer of two]
    #[arg(long, value_name = "CLASS", allow_hyphen_values = true)]
    positive: Option<String>,
    /// A CSV matrix of costs: a row for each true class, a column for each predicted one
    #[arg(long, value_name = "FILE")]
    pub cost: Option<PathBuf>,
}

impl Scoring {
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::default();
        settings.positive.clone_from(&self.positive);
        settings.costs = self.cost.as_deref().map(costs).transpose()?.unwrap_or_default();
        Ok(settings)
    }
}

impl Learning {
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = self.scoring.settings()?;
        (settings.metric, settings.time_limit) = (self.metric, self.time_limit);
        (settings.folds, settings.seed) = (self.folds as usize, self.seed);
        settings.priors.clone_from(&self.prior);
        settings.column_weights.clone_from(&self.column_weight);
        settings.monotone.clone_from(&self.monotone);
        Ok(settings)
    }

    pub fn roles(&self, reading: &Reading) -> Roles {
        let mut roles = Roles::default();
        (roles.task, roles.separator) = (self.task, self.separator);
        roles.exposure.clone_from(&self.exposure);
        roles.ignore = List::flatten(&reading.ignore);
        roles.id.clone_from(&reading.id);
        roles.weight.clone_from(&self.scoring.weight);
        roles.group.clone_from(&self.group);
        roles.order.clone_from(&self.order);
        roles
    }
}

/// Each cell of the matrix as its true class, its predicted class and its cost.
fn costs(path: &Path) -> Result<Vec<(String, String, f64)>> {
    let mut options = Options::default();
    (options.all_as_typed, options.no_target) = (true, true);
    (options.header, options.skip, options.missing) = (Some(false), Some(0), Some(Vec::new()));
    let matrix = nabe_io::read(path, &options)?;
    let cell = |row: usize, column: usize| match &matrix.table.columns()[column].cells {
        Cells::Categories(labels) => labels.get(row).unwrap_or("").to_owned(),
        _ => String::new(),
    };
    let form = "write a header of predicted classes, then each true class and its costs";
    let mut costs = Vec::new();
    for row in 1..matrix.table.rows() {
        for column in 1..matrix.table.columns().len() {
            let cost = cell(row, column);
            let refusal = || {
                Failure::data(format!("{}: {cost:?} is not a cost", matrix.places.get(row)), form)
            };
            let cost =
                cost.parse().ok().filter(|cost: &f64| cost.is_finite()).ok_or_else(refusal)?;
            costs.push((cell(row, 0), cell(0, column), cost));
        }
    }
    if costs.is_empty() {
        return Err(Failure::data(format!("{}: there are no costs", path.display()), form));
    }
    Ok(costs)
}

/// Values separated by commas. A comma within a value is written `\,`.
#[derive(Clone)]
pub struct List(Vec<String>);

impl List {
    pub fn flatten(lists: &[Self]) -> Vec<String> {
        lists.iter().flat_map(|list| list.0.clone()).collect()
    }

    pub fn join(values: &[String]) -> String {
        Vec::from_iter(values.iter().map(|value| value.replace(',', r"\,"))).join(",")
    }
}

impl From<&str> for List {
    fn from(text: &str) -> Self {
        let mut values: Vec<String> = Vec::new();
        for piece in text.split(',') {
            match values.last_mut() {
                Some(value) if value.ends_with('\\') => {
                    value.pop();
                    value.extend([",", piece]);
                }
                _ => values.push(piece.to_owned()),
            }
        }
        Self(values)
    }
}

/// A parser for one of a few names.
pub fn choice<T: Copy + Send + Sync>(
    named: &'static [(&str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(named.iter().map(|(name, _)| name)).try_map(|given| {
        named.iter().find(|(name, _)| *name == given).map(|&(_, value)| value).ok_or("no such name")
    })
}

/// A name may hold `=`, as `<=50K` does, so the last one counts.
fn pair(text: &str) -> Parsed<(String, &str)> {
    let (name, value) = text.rsplit_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value))
}

fn kind(text: &str) -> Parsed<(String, Kind)> {
    let (name, word) = pair(text)?;
    let mut kinds =
        [Kind::Number, Kind::Category, Kind::Text, Kind::Date, Kind::Audio, Kind::Image]
            .into_iter();
    let kind = kinds.find(|kind| kind.to_string() == word);
    Ok((name, kind.ok_or("the kinds are number, category, text, date, audio and image")?))
}

fn direction(text: &str) -> Parsed<(String, Direction)> {
    let (name, word) = pair(text)?;
    Ok((name, word.parse().map_err(|_| "the directions are up and down")?))
}

/// Reads the value of `--threshold`.
pub fn threshold(text: &str) -> Parsed<(String, f64)> {
    let (class, value) = pair(text)?;
    let probability = value.parse().ok().filter(|it| (0.0..=1.0).contains(it));
    Ok((class, probability.ok_or("write a probability from 0 to 1, such as 0.15")?))
}

pub fn amount(text: &str) -> Parsed<(String, f64)> {
    let (name, value) = pair(text)?;
    let value = value.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0);
    Ok((name, value.ok_or("the value must be a number, 0 or more")?))
}

fn delimiter(text: &str) -> Parsed<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[mark] if !b"\"\n\r".contains(&mark) => Ok(mark),
        _ => Err("give one ASCII character, or tab, or space".into()),
    }
}

fn duration(text: &str) -> Parsed<Duration> {
    let seconds = text.parse().ok().filter(|seconds: &f64| (0.0..1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds".into())
}

/// Reads a coverage or a quantile.
pub fn share(text: &str) -> std::result::Result<f64, &'static str> {
    let share = text.parse().ok().filter(|&share| share > 0.0 && share < 1.0);
    share.ok_or("write a share between 0 and 1, such as 0.9")
}
