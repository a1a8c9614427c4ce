//! Results as HTML. Templates escape whatever they are given, and no page has a script.

mod gallery;
mod page;
mod ranking;

use maud::{Markup, PreEscaped, html};
use nabe::table::printable;
use nabe::{Audit, BayesError, ColumnUse, Comparison, NoiseFloor, Severity, Warning};

pub use gallery::Previews;
pub use page::{report, report_with_previews};

use crate::draw::{Figure, text};
use crate::kinds::{Counts, confusion};

/// Longer lists are cut, with a count of the rest.
const MAX_LISTED: usize = 200;
const MAX_ROWS: usize = 20;

/// Renders a comparison as a fragment with its own style, for a notebook.
pub fn comparison_html(comparison: &Comparison) -> String {
    styled(html! { (summary(comparison)) (mistakes(comparison)) (notes(&comparison.warnings)) (columns(&comparison.columns)) }).0
}

/// Renders an audit as a fragment with its own style, for a notebook.
pub fn audit_html(audit: &Audit) -> String {
    let (rows, target) = (text::count(audit.rows), printable(&audit.target));
    let name = |index: usize, id: Option<&str>| {
        html! { td { (index + 1) " " span.aside { (printable(id.unwrap_or(""))) } } }
    };
    styled(html! {
        p.verdict { "Audit of " (rows) " rows, for predicting " b { (target) } "." }
        @if let Some(range) = &audit.bayes_error { (bayes_error(range)) }
        @if let Some(range) = &audit.noise_floor { (noise_floor(range)) }
        (warnings(&audit.warnings))
        (notes(&audit.warnings))
        @if audit.warnings.is_empty() { p { "Nothing else in the data calls for a warning." } }
        @if !audit.suspects.is_empty() {
            h2 { "Doubtful labels" }
            table {
                tr { th { "Row" } th { "Label" } th { "Looks like" } th.number { "Probability of its label" } }
                @for suspect in audit.suspects.iter().take(MAX_ROWS) {
                    tr {
                        (name(suspect.index, suspect.id.as_deref()))
                        td { (printable(&suspect.label)) }
                        td { (printable(&suspect.likely)) }
                        td.number { (text::percent(suspect.probability)) }
                    }
                }
            }
            (rest(audit.suspects.len(), MAX_ROWS))
        }
        @if !audit.outliers.is_empty() {
            h2 { "Strangest rows" }
            table {
                tr { th { "Row" } th { "Mostly in" } th.number { "Outlier factor" } }
                @for row in &audit.outliers {
                    tr {
                        (name(row.index, row.id.as_deref()))
                        td { (printable(row.column.as_deref().unwrap_or(""))) }
                        td.number { (format!("{:.1}", row.score)) }
                    }
                }
            }
        }
        (columns(&audit.columns))
    })
    .0
}

fn styled(content: Markup) -> Markup {
    html! { div.nabe { style { (PreEscaped(include_str!("style.css"))) } (content) } }
}

fn rest(count: usize, shown: usize) -> Markup {
    html! { @if count > shown { p.aside { "And " (text::count(count - shown)) " more." } } }
}

/// The verdict, the ranking, and what limits them.
fn summary(comparison: &Comparison) -> Markup {
    html! {
        (ranking::verdict(comparison))
        (ranking::table(comparison))
        @if let Some(range) = &comparison.bayes_error { (bayes_error(range)) }
        @if let Some(range) = &comparison.noise_floor { (noise_floor(range)) }
        (warnings(&comparison.warnings))
    }
}

fn bayes_error(range: &BayesError) -> Markup {
    html! {
        h2 { "Bayes error: " (range.range().in_words()) }
        p { (range.message) }
        p.aside {
            "This is the lowest error that any classifier can reach on these columns. The upper end "
            "is the best error seen. The lower end follows from the nearest neighbour's error of "
            (text::percent(range.nearest_neighbor_error)) ", and is 0 until that error has settled."
        }
    }
}

fn noise_floor(range: &NoiseFloor) -> Markup {
    let [lower, upper, nearest] = [range.lower, range.upper, range.nearest_neighbor_error]
        .map(|error| crate::kinds::written(nabe::Metric::Rmse, error, range.upper));
    html! {
        h2 { "Noise floor: " @if range.lower > 0.0 { (lower) " to " } @else { "at most " } (upper) }
        p { (range.message) }
        p.aside {
            "This is the lowest RMSE that any model can reach on these columns. The upper end is the "
            "best seen. The lower end follows from the nearest neighbour's RMSE of " (nearest)
            ", and is 0 until that error has settled."
        }
    }
}

fn warnings(all: &[Warning]) -> Markup {
    findings(all, Severity::Warning, "Warnings")
}

/// Guesses and suggestions, which call for no alarm.
fn notes(all: &[Warning]) -> Markup {
    findings(all, Severity::Note, "Notes")
}

fn findings(all: &[Warning], severity: Severity, title: &str) -> Markup {
    let mut found = Warning::merged(all);
    found.retain(|warning| warning.severity == severity);
    html! {
        @if !found.is_empty() {
            h2 { (title) }
            ul class=(title.to_lowercase()) {
                @for warning in found.iter().take(MAX_LISTED) {
                    li { b { (warning.code) } " " (printable(&warning.message)) }
                }
            }
            (rest(found.len(), MAX_LISTED))
        }
    }
}

fn mistakes(Comparison { target, best, evaluation, .. }: &Comparison) -> Markup {
    let matrix = [(best.clone(), Counts::of_matrix(&evaluation.confusion))];
    html! {
        @if !evaluation.classes.is_empty() {
            (section(&confusion(target, &evaluation.classes, &matrix)))
            table {
                tr { th { "Class" } @for name in ["Rows", "Precision", "Recall"] { th.number { (name) } } }
                @for class in evaluation.per_class.iter().take(MAX_ROWS) {
                    tr {
                        td { (printable(&class.class)) }
                        td.number { (text::count(class.rows.round() as usize)) }
                        @for share in [class.precision, class.recall] {
                            td.number { @if share.is_nan() { "–" } @else { (text::percent(share)) } }
                        }
                    }
                }
            }
            (rest(evaluation.per_class.len(), MAX_ROWS))
        }
    }
}

/// Renders a figure for the page. A narrow screen shrinks a picture only while its words stay
/// legible, and then scrolls it.
fn section(figure: &Figure) -> Markup {
    const MIN_SCALE: f64 = 0.65;
    html! {
        figure {
            h2 { (printable(&figure.title)) }
            div.picture {
                div style={ "min-width:" ((MIN_SCALE * figure.width()).round()) "px" } { (figure.bare()) }
            }
            figcaption.aside { (figure.caption()) }
        }
    }
}

fn columns(columns: &[ColumnUse]) -> Markup {
    let used = columns.iter().filter(|column| column.used).count();
    html! {
        details {
            summary { "Columns: " (text::count(used)) " of " (text::count(columns.len())) " are used" }
            table {
                tr { th { "Column" } th { "Kind" } th { "Used" } th.number { "Missing" } }
                @for column in columns.iter().take(MAX_LISTED) {
                    tr {
                        td { (printable(&column.name)) }
                        td { (column.kind) }
                        td { @if column.used { "yes" } @else { "no" } }
                        td.number { (text::count(column.missing)) }
                    }
                }
            }
            (rest(columns.len(), MAX_LISTED))
        }
    }
}
