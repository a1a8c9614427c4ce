//! The report: one page that needs no other file.

use maud::{DOCTYPE, html};
use nabe::table::printable;
use nabe::{Comparison, Dataset, Error, Progress, Result, Settings};

use super::gallery::{Previews, worst_mistakes};
use super::{columns, mistakes, section, styled, summary};
use crate::draw::Figure;
use crate::kinds::{self, Context};
use crate::{Kind, Plot};

/// Pictures that fit their own models do so on a sample, so a report adds little to the wait.
const MAX_ROWS: usize = 25_000;
const MAX_CURVES: usize = 3;
/// A content security policy, so that the browser loads and runs nothing that might be injected.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// A whole page about a comparison of the data called `name`, ending with the `command` that
/// reproduces it.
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

/// As [`report`], with pictures of the files on which the best model was most wrong.
pub fn report_with_previews(
    (data, previews): (&Dataset, Previews),
    comparison: &Comparison,
    name: &str,
    command: &str,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<String> {
    let figures = figures(Context { data, settings, progress }, comparison)?;
    let title = format!("Predicting {} in {}", printable(&comparison.target), printable(name));
    let content = html! {
        h1 { (title) }
        (summary(comparison))
        (mistakes(comparison))
        (worst_mistakes(data, comparison, previews))
        @for figure in &figures { (section(figure)) }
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

/// The pictures that suit this data.
fn figures(context: Context, comparison: &Comparison) -> Result<Vec<Figure>> {
    let learners = comparison.models.iter().filter(|model| !model.baseline);
    let sample = context.sample(MAX_ROWS, 0)?;
    let of_family = |kind, suits: fn(&str) -> bool| {
        let best = learners.clone().find(|model| !model.external && suits(model.spec.name()));
        let models = best.map(|model| model.name.parse()).into_iter().collect::<Result<_>>()?;
        let plot = Plot { kind, models, ..Plot::default() };
        match (Context { data: &sample, ..context }).figure(&plot) {
            Ok(mut figure) => {
                figure.notes.extend(context.note_sample(&sample));
                Ok(Some(figure))
            }
            // A picture that cannot be drawn is left out, so that the report is still written.
            Err(
                Error::Setting(_)
                | Error::Options(_)
                | Error::OutOfMemory { .. }
                | Error::TooFewRows { .. }
                | Error::Unsupported { .. },
            ) => Ok(None),
            Err(error) => Err(error),
        }
    };
    let mut figures = Vec::from_iter(of_family(Kind::Regions, |name| name != "auto")?);

    let curves = if context.data.classes().is_empty() { 1 } else { MAX_CURVES };
    let leaders = learners.clone().take(curves).map(|model| (model.name.clone(), &model.held_out));
    let leaders = Vec::from_iter(leaders);
    if let Some((_, best)) = leaders.first() {
        figures.extend(best.positive.map(|_| kinds::roc(context.data, &leaders)));
        figures.push(kinds::calibration(context.data, &leaders));
        figures.extend(
            context.data.classes().is_empty().then(|| kinds::errors(context.data, &leaders[0])),
        );
    }
    if learners.clone().any(|model| ["additive", "kriging"].contains(&model.spec.name())) {
        // Without pairs, each curve holds all that its column says.
        figures.extend(of_family(Kind::Curves, |_| false)?);
    }
    if learners.clone().any(|model| model.spec.name() == "knn") {
        figures.extend(of_family(Kind::K, |name| name == "knn")?);
    }
    Ok(figures)
}
