//! Error against the number of training rows.

use nabe::{Metric, Result, Spec};

use super::series::{self, Measure};
use super::{Context, as_error, error_axis, if_rows_suffice, oblong};
use crate::draw::palette::INK;
use crate::draw::{Axis, Figure, Key, Legend, Panel, text};

/// The number of training sizes. Each is half of the next.
const SIZES: usize = 8;
/// Small samples are drawn several times, since one alone is too noisy.
const MAX_DRAWS: usize = 12;

pub fn learning(context: Context, models: &[Spec]) -> Result<Figure> {
    let Context { data, settings, progress } = context;
    let fewest = (3 * data.classes().len()).max(10).min(data.rows());
    let sizes =
        (0..SIZES).rev().map(|halvings| data.rows() >> halvings).filter(|&size| size >= fewest);
    let curve =
        |spec| sizes.clone().filter_map(|size| measure(context, spec, size).transpose()).collect();
    let curves: Vec<Vec<Measure>> = models.iter().map(curve).collect::<Result<_>>()?;
    let floor = (context.metric() == Metric::Accuracy)
        .then(|| {
            nabe::bayes_error(data, settings, progress).map(|range| [range.lower, range.upper])
        })
        .transpose()?;

    let points = curves.iter().flatten();
    let x = Axis::counts("rows", Axis::span(points.clone().map(|point| point.x), 0.0));
    let y = error_axis(
        context.metric(),
        points.flat_map(Measure::ends).chain(floor.into_iter().flatten()),
    );
    let mut panel = Panel::new(x, y, oblong(1)).ruled();
    if let Some([lower, upper]) = floor {
        let [left, right] = panel.x.range;
        panel.area([[left, lower], [right, lower], [right, upper], [left, upper]], INK, 0.14);
    }
    series::draw(&mut panel, &curves);
    let band = floor.map(|ends| {
        let [lower, upper] = ends.map(text::percent);
        (Key::Area(INK.tint(0.14)), format!("Bayes error, {lower} to {upper}"))
    });
    let reading = "Each point is cross-validated on that many random rows, and bands are one standard error. A curve that still improves at the right would gain from more rows.";
    let title = format!("Learning curves for predicting {}", data.target());
    Ok(Figure::new(title, Legend::of(models, Key::Series, band), vec![panel], reading))
}

fn measure(context: Context, spec: &Spec, size: usize) -> Result<Option<Measure>> {
    let mut scores = Vec::new();
    for draw in 0..(context.data.rows() / size).min(MAX_DRAWS) {
        let sample = context.sample(size, draw as u64)?;
        let held_out = if_rows_suffice(Context { data: &sample, ..context }.score(spec))?;
        scores.extend(held_out.filter(|found| !found.score.is_nan()));
    }
    let draws = scores.len() as f64;
    Ok((!scores.is_empty()).then(|| Measure {
        x: size as f64,
        y: as_error(context.metric(), scores.iter().map(|found| found.score).sum::<f64>() / draws),
        stderr: scores.iter().map(|found| found.stderr.powi(2)).sum::<f64>().sqrt() / draws,
    }))
}
