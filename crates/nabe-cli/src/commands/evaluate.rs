use clap::Args;
use nabe::{Coverage, Evaluation, Evaluator, Roles, Warning};
use nabe_io::FILE_WEIGHTS;
use serde::Serialize;

use crate::failure::{About, Result};
use crate::files::load_model;
use crate::flags::{Scoring, coverage};
use crate::page::{Page, amount, counted, mistakes, percent, significant};
use crate::query::Query;
use crate::terminal::Terminal;

/// A larger confusion matrix is listed by its commonest mistakes.
const MAX_CLASSES: usize = 15;

#[derive(Args)]
pub struct Flags {
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Also score the intervals or sets that should hold the truth for this share of rows
    #[arg(long, value_name = "P", value_parser = coverage)]
    coverage: Option<f64>,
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
        let (model, file) = (load_model(&self.query.model)?, self.query.place());
        let mut options = self.query.options(&model, model.features());
        let mut roles = Roles::default();
        roles.target.clone_from(&options.target);
        let stated = self.scoring.weight.clone();
        roles.weight =
            stated.clone().or(model.roles().weight.clone()).or(Some(FILE_WEIGHTS.into()));
        options.reserved.extend(roles.weight.clone());
        options.types.extend(stated.map(|name| (name, nabe::table::Kind::Number)));

        let mut evaluator = Evaluator::new(&model, &roles, &self.scoring.settings()?)
            .about(&file)?
            .with_coverage(self.coverage);
        let mut warnings = Vec::new();
        self.query.each_batch(&model, &options, model.classes().len(), terminal, |mut rows| {
            warnings.append(&mut rows.warnings);
            rows.with_table(|table| evaluator.add(table, terminal))
        })?;
        let (evaluation, later) = evaluator.finish().about(&file)?;
        warnings.extend(later);
        terminal.notes(&warnings);
        terminal.reword(&mut warnings);
        let report = Report { evaluation, warnings };
        terminal.report(self.json, &report, |page| {
            let rows = counted(report.evaluation.rows, "row");
            page.heading(format!("{} on {rows}", model.tuned_spec()));
            render(page, &report.evaluation);
        })
    }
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
