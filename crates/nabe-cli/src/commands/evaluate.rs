use clap::Args;
use nabe::{Coverage, Evaluation, Evaluator, Metric, Roles, Warning};
use nabe_io::{FILE_WEIGHTS, Place};
use serde::Serialize;

use crate::failure::{About, Result};
use crate::files::{Saved, load};
use crate::flags::{Scoring, share, threshold};
use crate::multi_label;
use crate::page::{Page, amount, counted, mistakes, percent, significant};
use crate::query::Query;
use crate::terminal::Terminal;

/// A larger confusion matrix is listed by its commonest mistakes.
const MAX_CLASSES: usize = 15;
const MAX_GROUPS: usize = 40;

#[derive(Args)]
pub struct Flags {
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Also score the intervals or sets that should hold the truth for this share of rows
    #[arg(long, value_name = "P", value_parser = share)]
    coverage: Option<f64>,
    /// Predict this class from this probability up
    #[arg(long, value_name = "CLASS=P", value_parser = threshold, allow_hyphen_values = true)]
    threshold: Option<(String, f64)>,
    /// Also score each value of this column on its own
    #[arg(long, value_name = "COL")]
    by: Option<String>,
    #[command(flatten)]
    scoring: Scoring,
    #[command(flatten)]
    query: Query,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    evaluation: Evaluation,
    warnings: Vec<Warning>,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let (saved, file) = (load(&self.query.model)?, self.query.place());
        let model = saved.model(&self.query.model)?;
        let mut options = self.query.options(model, model.features());
        let mut roles = Roles::default();
        roles.target.clone_from(&options.target);
        let stated = self.scoring.weight.clone();
        roles.weight =
            stated.clone().or(model.roles().weight.clone()).or(Some(FILE_WEIGHTS.into()));
        options.reserved.extend(roles.weight.clone());
        options.types.extend(stated.map(|name| (name, nabe::table::Kind::Number)));
        options.copied.extend(self.by.clone());

        let (settings, mut warnings) = (self.scoring.settings()?, Vec::new());
        let (evaluation, later) = if let Saved::Labels(all) = &saved {
            multi_label::refuse(&[
                ("--coverage", self.coverage.is_some()),
                ("--threshold", self.threshold.is_some()),
                ("--by", self.by.is_some()),
                ("--positive", settings.positive.is_some()),
                ("--cost", !settings.costs.is_empty()),
            ])?;
            options.classes.clear();
            options.as_typed.extend(options.target.clone());
            let mut rows = self.query.read(model, &options, terminal)?;
            warnings.append(&mut rows.warnings);
            rows.with_table(|table| all.evaluate(table, &roles, terminal))?
        } else {
            let threshold =
                self.threshold.as_ref().map(|(class, level)| model.threshold(class, *level));
            let mut evaluator = Evaluator::new(model, &roles, &settings)
                .about(&file)?
                .with_coverage(self.coverage)
                .with_threshold(threshold.transpose().about(&Place::of(&self.query.model))?);
            self.query.each_batch(
                model,
                &options,
                model.classes().len(),
                terminal,
                |mut rows| {
                    warnings.append(&mut rows.warnings);
                    let by = rows.copies.columns().first().cloned();
                    rows.with_table(|table| evaluator.add_by(table, by.as_ref(), terminal))
                },
            )?;
            evaluator.finish().about(&file)?
        };
        warnings.extend(later);
        terminal.notes(&warnings);
        terminal.reword(&mut warnings);
        let report = Report { evaluation, warnings };
        terminal.report(self.json, &report, |page| {
            let rows = counted(report.evaluation.rows, "row");
            if let Some(scores) = &report.evaluation.multi_label {
                page.heading(format!("{} on {rows}", model.spec()));
                return multi_label::render(page, scores);
            }
            page.heading(format!("{} on {rows}", model.tuned_spec()));
            render(page, &report.evaluation);
            self.by.iter().for_each(|by| subgroups(page, by, &report.evaluation));
        })
    }
}

/// One line for each subgroup, with the chief metrics, its calibration and any coverage.
fn subgroups(page: &mut Page, by: &str, all: &Evaluation) {
    use Metric::*;
    let is_chief =
        |it: &Metric| matches!(it, Accuracy | Auc | LogLoss | Cost | Rmse | Mae | PoissonDeviance);
    let metrics = Vec::from_iter(all.metrics.keys().copied().filter(is_chief));
    let mean =
        |value: f64| if all.classes.is_empty() { significant(value, 4) } else { percent(value) };
    let line = |(name, own): (&String, &Evaluation)| {
        let score = |metric| significant(own.metrics.get(metric).copied().unwrap_or(f64::NAN), 3);
        let mut cells = vec![name.clone(), own.rows.to_string()];
        cells.extend(metrics.iter().map(score));
        cells.extend([own.calibration.predicted, own.calibration.observed].map(mean));
        cells.extend(
            own.coverage.iter().flat_map(|it| [percent(it.held), significant(it.mean_width, 3)]),
        );
        cells
    };
    let mut header = vec![by.to_owned(), "rows".into()];
    header.extend(
        metrics.iter().map(Metric::to_string).chain(["predicted".into(), "observed".into()]),
    );
    header.extend(all.coverage.iter().flat_map(|_| ["held".into(), "width".into()]));
    page.heading(format!("By {by}"));
    page.first_rows(header, all.groups.iter().map(line), MAX_GROUPS, "values");
    page.line(match (&all.positive, all.classes.is_empty()) {
        (_, true) => "  (predicted and observed are mean amounts)".into(),
        (Some(class), _) => format!("  (predicted and observed are shares of the class {class})"),
        (None, _) => "  (predicted and observed are shares of right answers)".into(),
    });
}

fn render(page: &mut Page, evaluation: &Evaluation) {
    let Evaluation { metrics, classes, positive, confusion, per_class, .. } = evaluation;
    page.blank_line();
    page.table(
        ["metric", "score"],
        metrics.iter().map(|(metric, &score)| vec![metric.to_string(), significant(score, 4)]),
    );
    if let Some(positive) = positive {
        page.line(format!("  (f1 and auc are for the class {positive})"));
    }
    if let Some(Coverage { stated, held, mean_width, .. }) = evaluation.coverage {
        let (stated, held, width) = (percent(stated), percent(held), significant(mean_width, 4));
        page.blank_line();
        page.line(match classes.is_empty() {
            true => format!(
                "The {stated} intervals hold {held} of the rows, and have a mean width of {width}."
            ),
            false => format!(
                "The {stated} sets hold {held} of the rows, and have {width} classes on average."
            ),
        });
    }
    if classes.is_empty() {
        return;
    }
    page.blank_line();
    page.table(
        ["class", "rows", "precision", "recall", "f1"],
        per_class.iter().map(|scores| {
            let percentages = [scores.precision, scores.recall, scores.f1].map(percent);
            [scores.class.clone(), amount(scores.rows)].into_iter().chain(percentages).collect()
        }),
    );
    page.blank_line();
    if classes.len() <= MAX_CLASSES {
        let rows = classes.iter().zip(confusion).map(|(class, row)| {
            [class.clone()].into_iter().chain(row.iter().copied().map(amount)).collect()
        });
        return page.table(
            ["true \\ predicted"].into_iter().chain(classes.iter().map(String::as_str)),
            rows,
        );
    }
    let mut mistakes = Vec::from_iter(mistakes(confusion));
    mistakes.sort_by(|a, b| b.2.total_cmp(&a.2));
    let rows = mistakes.iter().map(|&(truth, guess, rows)| {
        vec![classes[truth].clone(), classes[guess].clone(), amount(rows)]
    });
    page.first_rows(["true", "predicted", "rows"], rows, MAX_CLASSES, "kinds of mistake");
}
