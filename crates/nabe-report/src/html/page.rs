//! The report: one page that needs no other file.

use maud::{DOCTYPE, html};
use nabe::table::printable;
use nabe::{Comparison, Dataset, Error, Progress, Result, Settings};

use super::gallery::{Previews, worst_mistakes};
use super::{columns, mistakes, notes, section, styled, summary};
use crate::draw::Figure;
use crate::kinds::{self, Context};
use crate::{Kind, Plot};

/// Pictures that fit their own models do so on a sample, so a report adds little to the wait.
const MAX_ROWS: usize = 25_000;
const MAX_CURVES: usize = 3;
/// A content security policy, so that the browser loads and runs nothing that might be injected.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// Renders a whole page about a comparison of the data called `name`, ending with the `command`
/// that reproduces it.
pub fn report(
    data: &Dataset,
    comparison: &Comparison,
    name: &str,
    command: &str,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<String> {
    report_with_previews((data, &|_| None), comparison, name, command, settings, progress)
}

/// Renders a page like [`report`], with pictures of the files on which the best model was most
/// wrong.
pub fn report_with_previews(
    (data, previews): (&Dataset, Previews),
    comparison: &Comparison,
    name: &str,
    command: &str,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<String> {
    data.require_one_label()?;
    let [leading, later] = figures(Context { data, settings, progress }, comparison)?;
    let title = format!("Predicting {} in {}", printable(&comparison.target), printable(name));
    let content = html! {
        h1 { (title) }
        (summary(comparison))
        @for figure in &leading { (section(figure)) }
        (mistakes(comparison))
        (worst_mistakes(data, comparison, previews))
        @for figure in &later { (section(figure)) }
        (notes(&comparison.warnings))
        h2 { "Reproduce this" }
        pre { (printable(command)) }
        (columns(&comparison.columns))
        p.aside { "Made by nabe " (env!("CARGO_PKG_VERSION")) "." }
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (title) }
            }
            body style="margin: 0 auto; max-width: 50rem" { (styled(content)) }
        }
    };
    Ok(page.into_string())
}

/// Returns `None` for a picture that cannot be drawn, so that the report is still written.
fn if_drawn(figure: Result<Figure>) -> Result<Option<Figure>> {
    match figure {
        Err(
            Error::Setting(_)
            | Error::Options(_)
            | Error::OutOfMemory { .. }
            | Error::TooFewRows { .. }
            | Error::TooFewToFold(_)
            | Error::Unsupported { .. },
        ) => Ok(None),
        figure => figure.map(Some),
    }
}

/// The pictures that suit this data: those that a decision needs, and then the rest.
fn figures(context: Context, comparison: &Comparison) -> Result<[Vec<Figure>; 2]> {
    let learners = comparison.models.iter().filter(|model| !model.baseline);
    let (data, sample) = (context.data, context.sample(MAX_ROWS, 0)?);
    let of_family = |kind, suits: fn(&str) -> bool| {
        let best = learners.clone().find(|model| !model.external && suits(model.spec.name()));
        let models = best.map(|model| model.name.parse()).into_iter().collect::<Result<_>>()?;
        let plot = Plot { kind, models, ..Plot::default() };
        let mut figure = if_drawn(Context { data: &sample, ..context }.figure(&plot))?;
        figure.iter_mut().for_each(|it| it.notes.extend(context.note_sample(&sample)));
        Ok::<_, Error>(figure)
    };
    let has = |names: &[&str]| learners.clone().any(|model| names.contains(&model.spec.name()));
    let (mut leading, mut later) = (Vec::new(), Vec::new());
    if data.features().len() > 1 && learners.clone().any(|model| !model.external) {
        leading.extend(of_family(Kind::Importance, |_| true)?);
    }
    if has(&["additive", "kriging"]) {
        // Without pairs, each curve holds all that its column says.
        leading.extend(of_family(Kind::Curves, |_| false)?);
    }
    let curves = if data.classes().is_empty() { 1 } else { MAX_CURVES };
    let leaders = learners.clone().take(curves).map(|model| (model.name.clone(), &model.held_out));
    let leaders = Vec::from_iter(leaders);
    if let Some(best) = leaders.first() {
        if comparison.folds.is_some() {
            leading.extend(if_drawn(kinds::forecast(data, best))?);
        }
        leading.extend(if_drawn(kinds::precision_and_recall(data, best))?);
        leading.extend(if_drawn(kinds::cost(data, best, context.settings))?);
        later.extend(best.1.positive.map(|_| kinds::roc(data, &leaders)));
        later.push(kinds::calibration(data, &leaders));
        later.extend(data.classes().is_empty().then(|| kinds::errors(data, best)));
    }
    later.extend(of_family(Kind::Regions, |name| name != "auto")?);
    if has(&["knn"]) {
        later.extend(of_family(Kind::K, |name| name == "knn")?);
    }
    Ok([leading, later])
}
