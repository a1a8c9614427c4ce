use std::path::{Path, PathBuf};

use clap::Args;
use console::Style;
use nabe::{Comparison, Dataset, Metric, Model, Ranked, Spec};
use nabe_io::output::Output;

use crate::failure::{About, Failure, Result};
use crate::files::save_model;
use crate::multi_label;
use crate::page::{
    Page, counted, decimal_places, limits, percent, seconds, significant, used_columns,
};
use crate::rows::{Rows, read};
use crate::terminal::Terminal;
use crate::training::Training;
use crate::wording::{quoted, quoted_path};

/// The options, each with a value, that `train` does not share.
const COMPARE_ONLY_OPTIONS: [&str; 5] =
    ["--model", "--test", "--test-labels", "--save", "--report"];

#[derive(Args)]
pub struct Flags {
    /// A model to score, such as knn:k=5; repeat it for more [default: all that suit the data]
    #[arg(long, value_name = "SPEC")]
    model: Vec<Spec>,
    /// Score on this file, in place of folds
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,
    /// The labels of the test file, where they are kept apart
    #[arg(long, value_name = "FILE", requires = "test")]
    test_labels: Option<PathBuf>,
    /// Fit the best model on all the rows, and save it
    #[arg(long, value_name = "MODEL")]
    save: Option<PathBuf>,
    /// Write the result, with pictures, as one HTML page
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    training: Training,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let (file, mut inputs) = (self.training.place(), self.training.inputs());
        inputs.extend(self.test.iter().chain(&self.test_labels).map(PathBuf::as_path));
        self.save.iter().chain(&self.report).try_for_each(|path| Output::check(path, &inputs))?;
        if self.report.is_some() && self.report == self.save {
            return Err(Failure::usage("--save and --report need different files"));
        }
        let settings = self.training.learning.settings()?;
        let (data, source) = self.training.dataset_and_source(terminal)?;
        let (mut notes, mut files) = (source.warnings, source.files);
        terminal.notes(data.warnings());
        let has_labels = data.roles().separator.is_some();
        multi_label::refuse(&[("--report", has_labels && self.report.is_some())])?;

        let compare = |test| nabe::compare(&data, &self.model, test, &settings, terminal);
        let mut comparison = match self.test_rows(&data, terminal)? {
            Some(mut test) => {
                notes.append(&mut test.warnings);
                files.clone_from(&test.source.files);
                test.with_table(|table| compare(Some(table)))?
            }
            None => compare(None).about(&file)?,
        };
        comparison.warnings.splice(..0, notes);
        terminal.notes(&comparison.warnings);
        terminal.reword(&mut comparison.warnings);

        if let (Some(path), true) = (&self.save, has_labels) {
            let best = (&comparison.models[0].spec, &settings);
            multi_label::train((&self.training, &data), best, path, terminal)?;
        } else if let Some(path) = &self.save {
            terminal.working(&format!("fitting {}", comparison.best));
            let best = Model::fit(&data, &comparison.models[0].spec, &settings, terminal);
            save_model(best.about(&file)?, path, &inputs, terminal)?;
        }
        if let Some(path) = &self.report {
            let words = terminal.arguments[1..].iter().map(|word| quoted(&word.to_string_lossy()));
            let command = format!("nabe {}", Vec::from_iter(words).join(" "));
            let name = self.training.data.file_name().filter(|name| *name != "-");
            let name = name.map_or(file.to_string(), |name| name.display().to_string());
            let previews = |row| files.as_ref()?.preview(row);
            let page = nabe_report::report_with_previews(
                (&data, &previews),
                &comparison,
                &name,
                &command,
                &settings,
                terminal,
            );
            Output::create(path, &inputs)?.save(page.about(&file)?.as_bytes())?;
        }
        terminal.report(self.json, &comparison, |page| {
            self.introduce(page, &comparison, &data);
            rank(page, &comparison);
            page.blank_line();
            page.line(&comparison.verdict);
            comparison.cost_of_export().iter().for_each(|cost| page.line(cost));
            if let Some(scores) = &comparison.evaluation.multi_label {
                page.line(format!(
                    "Each score pools the decisions for all labels. For {}:",
                    comparison.best
                ));
                multi_label::render(page, scores);
            }
            limits(page, comparison.bayes_error.as_ref(), comparison.noise_floor.as_ref());
            page.blank_line();
            page.styled(Style::new().cyan(), self.next_step(&comparison.models[0], terminal));
        })
    }

    fn test_rows(&self, data: &Dataset, terminal: &Terminal) -> Result<Option<Rows>> {
        let Some(path) = &self.test else { return Ok(None) };
        let mut options = self.training.options().for_test(data);
        options.labels.clone_from(&self.test_labels);
        Rows::new(read(path, &options, terminal)?, 0).map(Some)
    }

    fn introduce(&self, page: &mut Page, comparison: &Comparison, data: &Dataset) {
        let (rows, columns) = (counted(comparison.rows, "row"), used_columns(data));
        let task = match (&comparison.evaluation.multi_label, data.classes().len()) {
            (Some(scores), _) => counted(scores.per_label.len(), "label"),
            (_, 0) => "regression".to_owned(),
            (_, classes) => counted(classes, "class"),
        };
        let scored_on = match &self.test {
            Some(test) => format!("scored on {}", test.display()),
            None => counted(comparison.folds.unwrap_or(0), "fold"),
        };
        page.heading(format!(
            "Predicting {} ({task}) from {columns}; {rows}, {scored_on}",
            data.quantity()
        ));
        page.blank_line();
    }

    /// The command to type next, with the options that this one was given.
    fn next_step(&self, best: &Ranked, terminal: &Terminal) -> String {
        if let Some(path) = &self.save {
            return format!("Saved {}. Next: nabe predict {} DATA", best.name, quoted_path(path));
        }
        let mut arguments = terminal.arguments[1..].iter().map(|word| word.to_string_lossy());
        let mut words: Vec<String> = arguments
            .by_ref()
            .take_while(|word| word != "compare")
            .map(|word| quoted(&word))
            .collect();
        words.push(if best.baseline { "audit" } else { "train" }.to_owned());
        while let Some(word) = arguments.next().filter(|word| word != "--") {
            match word.split_once('=') {
                Some((option, _)) if COMPARE_ONLY_OPTIONS.contains(&option) => {}
                None if COMPARE_ONLY_OPTIONS.contains(&&*word) => drop(arguments.next()),
                _ => words.push(quoted(&word)),
            }
        }
        words.extend(arguments.map(|data| quoted_path(Path::new(&*data))));
        if !best.baseline {
            words.push(format!("--model {} -o model.nabe", quoted(&best.spec.to_string())));
        }
        format!("Next: nabe {}", words.join(" "))
    }
}

fn rank(page: &mut Page, comparison: &Comparison) {
    let metric = comparison.metric;
    // Scores are aligned at the decimal point, with as many digits as are significant for the best.
    let sizes = comparison.models.iter().map(|model| model.score.abs());
    let largest = sizes.clone().fold(0.0, f64::max);
    let best = sizes.clone().find(|&size| size > 1e-3 * largest).unwrap_or(largest);
    let decimals = if metric.higher_is_better() { 3 } else { decimal_places(best, 4) };
    let shown = |model: &Ranked| match metric {
        Metric::Accuracy | Metric::BalancedAccuracy => {
            [percent(model.score), format!("{:.1}", 100.0 * model.stderr)]
        }
        _ if decimals > 8 || largest > 1e12 => {
            [model.score, model.stderr].map(|value| significant(value, 3))
        }
        _ => [model.score, model.stderr].map(|value| format!("{value:.decimals$}")),
    };
    let width = comparison.models.iter().map(|model| shown(model)[1].len()).max().unwrap_or(0);
    let row = |(rank, model): (usize, &Ranked)| {
        let style = match rank {
            0 => Style::new().green().bold(),
            _ if model.baseline => Style::new().dim(),
            _ => Style::new(),
        };
        let [score, error] = shown(model);
        let score = format!("{score} ± {error:>width$}");
        (style, vec![model.name.clone(), score, seconds(model.seconds), chosen(model)])
    };
    page.styled_table(
        ["model", &metric.to_string(), "time", "settings chosen"],
        comparison.models.iter().enumerate().map(row),
    );
}

/// The settings that tuning added to the requested spec.
fn chosen(model: &Ranked) -> String {
    if model.baseline {
        return "(baseline)".to_owned();
    }
    if !model.members.is_empty() {
        let mut names: Vec<_> = model.members.iter().map(Spec::name).collect();
        names.sort_unstable();
        let family = |same: &[&str]| match same.len() {
            1 => same[0].to_owned(),
            count => format!("{} ×{count}", same[0]),
        };
        return names.chunk_by(|a, b| a == b).map(family).collect::<Vec<_>>().join(" + ");
    }
    let spec = model.spec.to_string();
    let tuned = spec
        .split([':', ','])
        .skip(1)
        .filter(|key| model.name.split([':', ',']).all(|asked| asked != *key));
    tuned.collect::<Vec<_>>().join(", ")
}
