//! Which model won, and by how much.

use maud::{Markup, html};
use nabe::table::printable;
use nabe::{Comparison, Ranked};

use crate::draw::{Axis, text};
use crate::kinds::written;

fn score(comparison: &Comparison, model: &Ranked) -> Markup {
    let [score, stderr] =
        [model.score, model.stderr].map(|x| written(comparison.metric, x, model.score));
    html! { (score) span.aside { "\u{a0}±\u{a0}" (stderr) } }
}

pub fn verdict(comparison: &Comparison) -> Markup {
    html! {
        div.verdict {
            p.headline {
                b { (printable(&comparison.best)) } " is first, with " (comparison.metric) " "
                b { (score(comparison, &comparison.models[0])) }
            }
            p { (printable(&comparison.verdict)) }
            @if let Some(cost) = comparison.cost_of_export() { p { (printable(&cost)) } }
        }
    }
}

pub fn table(comparison: &Comparison) -> Markup {
    let ends = |model: &Ranked| [model.score - model.stderr, model.score + model.stderr];
    let scale = Axis::numbers("", Axis::span(comparison.models.iter().flat_map(ends), 0.05));
    let offset = |score: f64| text::percent(scale.position(score));
    let better = if comparison.metric.higher_is_better() { "Higher" } else { "Lower" };
    html! {
        h2 { "Ranking" }
        table.ranking {
            tr { th { "Model" } th.number { (comparison.metric) } th {} }
            @for (rank, model) in comparison.models.iter().enumerate() {
                @let [low, high] = ends(model).map(offset);
                tr.best[rank == 0].baseline[model.baseline] {
                    td { (printable(&model.name)) (detail(model)) }
                    td.number { (score(comparison, model)) }
                    td.bar {
                        @if (model.score + model.stderr).is_finite() {
                            svg width="100%" height="16" aria-hidden="true" {
                                line.track x1="0" x2="100%" y1="8" y2="8" {}
                                line x1=(low) x2=(high) y1="8" y2="8" {}
                                @for end in [&low, &high] { line x1=(end) x2=(end) y1="2" y2="14" {} }
                                circle cx=(offset(model.score)) cy="8" r="3.5" {}
                            }
                        }
                    }
                }
            }
        }
        p.aside {
            (better) " is better, and bars are one standard error. Scores are of "
            @match comparison.folds {
                Some(folds) => { (folds) "-fold cross-validation on " (text::count(comparison.rows)) " rows" }
                None => { (text::count(comparison.evaluation.rows)) " test rows" }
            }
            ", and no model saw the rows that it is scored on."
        }
    }
}

/// The settings that tuning chose.
fn detail(model: &Ranked) -> Markup {
    let spec = model.spec.to_string();
    let members = Vec::from_iter(model.members.iter().map(nabe::Spec::name));
    let detail = match spec.split_once(':') {
        _ if model.baseline => "baseline".to_owned(),
        Some((_, settings)) if spec != model.name => settings.replace(',', ", "),
        _ => members.join(" + "),
    };
    html! { div.aside { (printable(&detail)) } }
}
