//! The class densities of a Bayes classifier.

use std::f64::consts::TAU;

use nabe::inspection::Gaussian;
use nabe::{Error, Model, Result, Spec};

use super::plane::{Grid, Plane};
use super::{Context, Plot, highest};
use crate::draw::palette::{Colour, INK};
use crate::draw::{Axis, Figure, Key, Legend, Panel, Pen, text};

const PIXELS: usize = 400;

/// Draws each class's density. `x` alone asks for the curves of that column.
pub fn density(context: Context, plot: &Plot, models: &[Spec]) -> Result<Figure> {
    let (wanted, margin) = if plot.x.is_some() && plot.y.is_none() { (1, 0.2) } else { (2, 0.1) };
    let plane = Plane::new(context, plot, wanted, margin)?;
    let grid = plane.grid(PIXELS)?;
    // On one column, naive Bayes and a full Gaussian are the same.
    let models = if plane.is_line() && plot.models.is_empty() { &models[..1] } else { models };
    let draw = |spec| {
        let (model, panel) = plane.fit(spec, plane.panel_size(models.len()))?;
        let logs = model.log_joint(&grid.table, context.progress).map_err(|error| match error {
            Error::Unsupported { .. } => Error::Setting(format!(
                "the density picture needs a Bayes classifier, such as qda, not {spec}"
            )),
            other => other,
        })?;
        let top = logs.iter().copied().filter(|log| log.is_finite()).fold(f64::MIN, f64::max);
        let joint = Vec::from_iter(logs.iter().map(|log| (log - top).exp().min(1.0)));
        Ok(if plane.is_line() {
            curves(&grid, &joint, panel)
        } else {
            density_map(&plane, &model, &grid, &joint, panel)
        })
    };
    let reading = match plane.is_line() {
        true => {
            "Each curve is a class's density times its prior, and the highest one wins. The grey area is what the others lose: the Bayes error, if these curves are the true ones."
        }
        false => {
            "Colour is the density of the likeliest class. Each Gaussian has an ellipse at one standard deviation and a dashed one at two."
        }
    };
    let panels = models.iter().map(draw).collect::<Result<_>>()?;
    let mut figure = plane.figure("Class densities of", panels, reading);
    if plane.is_line() {
        let overlap = Some((Key::Area(INK.tint(0.35)), "overlap".into()));
        figure.legend = Legend::of(context.data.classes(), |at| Key::Line(Pen::nth(at)), overlap);
        figure.notes.retain(|note| !note.contains("drawn"));
    }
    Ok(figure)
}

fn curves(grid: &Grid, joint: &[f64], mut panel: Panel) -> Panel {
    let classes = joint.len() / grid.across.len();
    let ([left, right], total) = (panel.x.range, joint.iter().sum::<f64>());
    let step = (right - left) / grid.across.len() as f64;
    let losers = |row: &[f64]| row.iter().sum::<f64>() - row.iter().copied().fold(0.0, f64::max);
    let lost = Vec::from_iter(joint.chunks_exact(classes).map(losers));
    let peak = lost.iter().copied().fold(1.0, f64::max) / (total * step);
    // A category's probability is level across its band.
    let half = if panel.x.is_named { 0.5 } else { 0.0 };
    let curve = |heights: Vec<f64>| {
        let steps = grid
            .across
            .iter()
            .zip(heights)
            .flat_map(|(x, height)| [x - half, x + half].map(|x| [x, height / (total * step)]));
        Vec::from_iter(steps)
    };
    let closed = |curve: &[[f64; 2]]| [&[[left, 0.0]], curve, &[[right, 0.0]]].concat();

    let title = if panel.x.is_named { "prior × probability" } else { "prior × density" };
    panel.y = Axis::numbers(title, [0.0, 1.08 * peak]);
    panel.subtitle += &format!(", overlap {}", text::percent(lost.iter().sum::<f64>() / total));
    let of_class = |class| curve(joint.iter().skip(class).step_by(classes).copied().collect());
    let curves = Vec::from_iter((0..classes).map(of_class));
    for (class, curve) in curves.iter().enumerate() {
        panel.area(closed(curve), Colour::nth(class), 0.3 / classes as f64);
    }
    panel.area(closed(&curve(lost)), INK, 0.3);
    for (class, curve) in curves.into_iter().enumerate() {
        panel.line(curve, Pen::nth(class));
    }
    panel
}

fn density_map(
    plane: &Plane,
    model: &Model,
    grid: &Grid,
    joint: &[f64],
    mut panel: Panel,
) -> Panel {
    let classes = model.classes();
    let peak = |class| joint.iter().skip(class).step_by(classes.len()).copied().fold(0.0, f64::max);
    let peaks = Vec::from_iter((0..classes.len()).map(peak));
    let pixel = |pixel: usize| {
        let row = &joint[grid.at(pixel % PIXELS, pixel / PIXELS) * classes.len()..];
        let class = highest(classes.len(), |at| row[at]);
        let density = (row[class] / peaks[class]).max(0.0);
        Colour::nth(class).tint(0.45 * density.sqrt()).rgba(1.0)
    };
    panel.image(&Vec::from_iter((0..PIXELS * PIXELS).map(pixel)), PIXELS);
    for gaussian in model.inspect().learned.gaussians {
        let class = classes.iter().position(|class| *class == gaussian.class).unwrap_or(0);
        let pen = Pen { colour: Colour::nth(class).toward(INK, 0.15), width: 1.8, dashes: None };
        panel.line(ellipse(&gaussian, 1.0), pen);
        panel.line(ellipse(&gaussian, 2.0), Pen { width: 1.1, dashes: Some("5 3"), ..pen });
    }
    plane.draw_rows(&mut panel);
    panel
}

/// The points at a Mahalanobis distance from the mean; none unless both axes are numbers.
fn ellipse(gaussian: &Gaussian, distance: f64) -> Vec<[f64; 2]> {
    let (&[x, y], &[wide, high]) = (&gaussian.means[..], &gaussian.deviations[..]) else {
        return Vec::new();
    };
    let correlation = gaussian.covariance.first().map_or(0.0, |row| row[1] / wide / high);
    let lag = correlation.clamp(-1.0, 1.0).acos();
    let point =
        |angle: f64| [x + distance * wide * angle.cos(), y + distance * high * (angle - lag).cos()];
    (0..=96).map(|step| point(TAU * f64::from(step) / 96.0)).collect()
}
