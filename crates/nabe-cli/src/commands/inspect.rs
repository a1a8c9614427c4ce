use std::iter::once;
use std::path::PathBuf;

use clap::Args;
use nabe::inspection::{Class, Curve, Gaussian, Inspection, Overview, ProbabilityTable};
use nabe_io::Place;

use crate::failure::{About, Result};
use crate::files::{Saved, load};
use crate::indexes;
use crate::page::{Page, amount, percent, significant};
use crate::terminal::Terminal;

/// A page shows this many of any list, and this many classes side by side.
const MAX_ITEMS: usize = 40;
const MAX_CLASSES: usize = 10;

#[derive(Args)]
pub struct Flags {
    /// A model or index file
    model: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let place = Place::of(&self.model);
        let model = match load(&self.model)? {
            Saved::Labels(all) => {
                let overviews = Vec::from_iter(all.models().iter().map(|model| model.inspect()));
                let document = serde_json::json!({ "labels": all.labels(), "models": overviews });
                return terminal.report(self.json, &document, |page| {
                    for (label, overview) in all.labels().iter().zip(&overviews) {
                        page.heading(format!("The label {label}"));
                        render(page, overview);
                        page.blank_line();
                    }
                });
            }
            Saved::Model(model) => model,
            Saved::Index(index) => {
                let overview = index
                    .verify()
                    .and_then(|()| indexes::Overview::of(&index, terminal))
                    .about(&place)?;
                return terminal.report(self.json, &overview, |page| overview.render(page));
            }
        };
        model.verify().about(&place)?;
        let overview = model.inspect();
        terminal.report(self.json, &overview, |page| render(page, &overview))
    }
}

/// A table of the first rows of a list.
fn list<T>(page: &mut Page, header: &[&str], items: &[T], row: impl Fn(&T) -> Vec<String>) {
    if !items.is_empty() {
        page.blank_line();
        page.first_rows(header, items.iter().map(row), MAX_ITEMS, "rows");
    }
}

fn render(page: &mut Page, model: &Overview) {
    let Overview { target, task, rows, columns, classes, learned, .. } = model;
    let job = task.zip(target.as_ref()).map(|(task, target)| format!(" {task} of {target},"));
    let job = job.unwrap_or_default();
    let unit =
        model.exposure.as_ref().map_or("rows".into(), |it| format!("units of the exposure {it}"));
    page.heading(format!("{}:{job} from {} {unit}", learned.spec, amount(*rows)));
    let subject = model
        .constrained_class
        .as_ref()
        .map_or("The prediction".into(), |it| format!("The probability of {it}"));
    for (column, direction) in &model.monotone {
        page.line(format!("{subject} only goes {direction} as {column} rises."));
    }
    list(page, &["column", "kind"], columns, |column| {
        let width = if column.width > 1 { format!(" of {}", column.width) } else { String::new() };
        vec![column.name.clone(), format!("{}{width}", column.kind)]
    });
    list(page, &["class", "rows", "prior"], classes, |class| {
        vec![class.name.clone(), amount(class.rows), percent(class.prior)]
    });
    estimator(page, learned, classes);
}

fn estimator(page: &mut Page, learned: &Inspection, classes: &[Class]) {
    list(page, &["parameter", "shape", "values"], &learned.parameters, |it| {
        let first = it.values.iter().take(MAX_CLASSES).map(|&value| significant(value, 4));
        let values = first.chain((it.values.len() > MAX_CLASSES).then(|| "…".into()));
        let shape = Vec::from_iter(it.shape.iter().map(usize::to_string)).join(" × ");
        vec![it.name.clone(), shape, Vec::from_iter(values).join(", ")]
    });
    let optional =
        |value: Option<f64>| value.map(|value| significant(value, 4)).unwrap_or_default();
    list(page, &["column", "weight in distance", "mean", "deviation"], &learned.weights, |it| {
        vec![
            it.column.clone(),
            significant(it.weight, 3),
            optional(it.mean),
            optional(it.deviation),
        ]
    });
    let header = ["curve", "size", "lowest at", "value", "highest at", "value"];
    list(page, &header, &learned.curves, |curve| extremes(curve, classes));
    learned.tables.iter().take(MAX_ITEMS).for_each(|table| probabilities(page, table, classes));
    page.rest(learned.tables.len(), MAX_ITEMS, "tables");
    learned.gaussians.iter().take(MAX_ITEMS).for_each(|component| gaussian(page, component));
    page.rest(learned.gaussians.len(), MAX_ITEMS, "Gaussians");
    for words in learned.words.chunk_by(|a, b| a.class == b.class).take(MAX_ITEMS) {
        let title = format!("words for {}", words[0].class);
        list(page, &[&title, "count", "log odds"], words, |word| {
            vec![word.word.clone(), amount(word.count), format!("{:.2}", word.log_odds)]
        });
    }
    if learned.search.is_some() || learned.log_likelihood.is_some() {
        page.blank_line();
    }
    learned.search.iter().for_each(|search| page.line(format!("Search: {search}")));
    learned.recall.iter().for_each(|&recall| page.line(format!("Recall: {}", percent(recall))));
    if let Some(sum) = learned.log_likelihood {
        page.line(format!("Log-likelihood: {}", significant(sum, 6)));
    }
    if let Some(weights) = &learned.lean {
        let factors: Vec<_> = classes.iter().zip(weights).collect();
        list(page, &["class", "factor in the decision"], &factors, |(class, factor)| {
            vec![class.name.clone(), significant(**factor, 3)]
        });
    }
    for member in &learned.members {
        page.heading(format!("{} of the blend: {}", percent(member.share), member.learned.spec));
        estimator(page, &member.learned, classes);
    }
}

/// A curve's name and size, and where it is lowest and highest.
fn extremes(curve: &Curve, classes: &[Class]) -> Vec<String> {
    let cells = curve.values.iter().enumerate().flat_map(|(class, values)| {
        values.iter().enumerate().map(move |(cell, &value)| (class, cell, value))
    });
    let describe = |(class, mut cell, value): (usize, usize, f64)| {
        let mut labels = Vec::new();
        for axis in curve.axes.iter().rev() {
            labels.insert(0, &*axis.labels[cell % axis.labels.len()]);
            cell /= axis.labels.len();
        }
        // Of two classes, the curve is the second's.
        let class = classes.get(class + usize::from(classes.len() == 2));
        let class = class.map(|class| format!(" for {}", class.name)).unwrap_or_default();
        [labels.join(" × "), format!("{}{class}", significant(value, 3))]
    };
    let ends = [
        cells.clone().min_by(|a, b| a.2.total_cmp(&b.2)),
        cells.max_by(|a, b| a.2.total_cmp(&b.2)),
    ];
    let name = Vec::from_iter(curve.axes.iter().map(|axis| &*axis.name)).join(" × ");
    let ends = ends.into_iter().flatten().flat_map(describe);
    [name, significant(curve.size, 3)].into_iter().chain(ends).collect()
}

fn probabilities(page: &mut Page, table: &ProbabilityTable, classes: &[Class]) {
    let title = format!("P({} | class)", table.column);
    let header: Vec<&str> = once(&title)
        .chain(classes.iter().take(MAX_CLASSES).map(|class| &class.name))
        .map(String::as_str)
        .collect();
    list(page, &header, &Vec::from_iter(table.values.iter().enumerate()), |&(position, value)| {
        let shown = table.probabilities.iter().take(MAX_CLASSES);
        once(value.clone()).chain(shown.map(|class| format!("{:.3}", class[position]))).collect()
    });
    page.rest(classes.len(), MAX_CLASSES, "classes");
}

fn gaussian(page: &mut Page, gaussian: &Gaussian) {
    let Gaussian { class, share, columns, means, deviations, correlations, .. } = gaussian;
    let title =
        if *share < 1.0 { format!("{class} ({} of it)", percent(*share)) } else { class.clone() };
    list(page, &[&title, "mean", "deviation"], &Vec::from_iter(0..columns.len()), |&at| {
        vec![columns[at].clone(), significant(means[at], 4), significant(deviations[at], 4)]
    });
    for correlation in correlations {
        let [one, other] = &correlation.columns;
        page.line(format!("  correlation {:+.2}: {one} with {other}", correlation.value));
    }
}
