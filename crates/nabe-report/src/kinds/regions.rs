//! The rows, over what a model predicts at every pixel.

use nabe::{Model, Progress, Result, Spec};
use rayon::prelude::*;

use super::plane::{Grid, Plane};
use super::{Context, Kind, Plot, require_knn, square};
use crate::draw::palette::{Colour, INK};
use crate::draw::{Figure, Panel, Pen};

const PIXELS: usize = 600;
/// Cells have thin borders, which need a finer grid.
const CELL_PIXELS: usize = 1000;
/// More cells than this are too small to see.
const MAX_CELLS: usize = 1000;
/// The number of probabilities that are held at once.
const BATCH: usize = 1 << 22;
const MARGIN: f64 = 0.06;

pub fn regions(context: Context, plot: &Plot, models: &[Spec]) -> Result<Figure> {
    let plane = Plane::new(context, plot, 2, MARGIN)?;
    let grid = plane.grid(PIXELS)?;
    let has_classes = !context.data.classes().is_empty();
    let draw = |spec| {
        let (model, mut panel) = plane.fit(spec, plane.panel_size(models.len()))?;
        if plane.is_line() && !has_classes {
            panel = panel.ruled();
            plane.draw_rows(&mut panel);
            let predictions = model.outputs(&grid.table, context.progress)?;
            let curve = grid.across.iter().zip(predictions).map(|(&x, y)| [x, y]);
            panel.line(curve, Pen { colour: INK, ..Pen::nth(0) });
        } else {
            shade(&plane, &model, &grid, None, &mut panel)?;
        }
        Ok(panel)
    };
    let reading = match has_classes {
        true => {
            "The background is the predicted class: deeper where the model is surer, and faded where there are no rows."
        }
        false if plane.is_line() => "The line is the prediction.",
        false => "The background is the prediction, faded where there are no rows.",
    };
    let title = if has_classes { "Decision regions for" } else { "Predictions of" };
    Ok(plane.figure(title, models.iter().map(draw).collect::<Result<_>>()?, reading))
}

pub fn voronoi(context: Context, plot: &Plot, models: &[Spec]) -> Result<Figure> {
    require_knn(Kind::Voronoi, models)?;
    let sample = context.sample(MAX_CELLS, 0)?;
    let plane = Plane::new(Context { data: &sample, ..context }, plot, 2, MARGIN)?;
    let grid = plane.grid(CELL_PIXELS)?;
    let draw = |spec| {
        let (model, mut panel) = plane.fit(spec, square(models.len()))?;
        let nearest = model.neighbors(&grid.table, 1, context.progress)?;
        shade(&plane, &model, &grid, Some(&nearest.rows), &mut panel)?;
        Ok(panel)
    };
    let reading = "Each cell holds the points that are nearest to one row, and its colour is the prediction there.";
    let panels = models.iter().map(draw).collect::<Result<_>>()?;
    let mut figure = plane.figure("Nearest-neighbour cells for", panels, reading);
    figure.notes.extend(context.note_sample(&sample));
    Ok(figure)
}

/// Each grid point's class and that class's probability; for regression, just its predicted value.
fn predict(model: &Model, grid: &Grid, progress: &dyn Progress) -> Result<(Vec<usize>, Vec<f64>)> {
    let (points, classes) = (Vec::from_iter(0..grid.table.rows()), model.classes().len());
    progress.begin(model.spec().name(), points.len());
    let (mut decisions, mut outputs) = (Vec::new(), Vec::new());
    for batch in points.chunks(BATCH / classes.max(1)) {
        let predicted = model.predict(&grid.table.select(batch), progress)?;
        let output = |at: usize| match predicted.classes.get(at) {
            Some(class) => predicted.outputs[at * classes + class],
            None => predicted.outputs[at],
        };
        outputs.extend((0..batch.len()).map(output));
        decisions.extend(predicted.classes);
    }
    Ok((decisions, outputs))
}

/// Shades a panel by the model's predictions. Borders run between predicted classes, and between
/// `cells` if there are any.
fn shade(
    plane: &Plane,
    model: &Model,
    grid: &Grid,
    cells: Option<&[usize]>,
    panel: &mut Panel,
) -> Result<()> {
    let (decisions, outputs) = predict(model, grid, plane.context.progress)?;
    let chance = 1.0 / model.classes().len() as f64;
    let paint = |at: usize| -> (Colour, f64) {
        let Some(&class) = decisions.get(at) else {
            return (plane.colour(outputs[at]), 0.62);
        };
        let confidence = (outputs[at] - chance) / (1.0 - chance);
        // Quantised to steps too fine to see, which makes the image far smaller.
        (Colour::nth(class), 0.1 + 0.3 * (24.0 * confidence.max(0.0)).round() / 24.0)
    };
    let pixel = |pixel: usize| {
        let (x, y) = (pixel % grid.pixels, pixel / grid.pixels);
        let here = grid.at(x, y);
        let beside = [grid.at(x.saturating_sub(1), y), grid.at(x, y.saturating_sub(1))];
        let differs = |of: &[usize]| beside.iter().any(|&other| of.get(other) != of.get(here));
        let (colour, strength) = paint(here);
        match () {
            () if differs(&decisions) => colour.tint(strength).toward(INK, 0.45),
            () if cells.is_some_and(differs) => colour.tint(strength + 0.35),
            () => colour.tint(strength),
        }
        .rgba(1.0)
    };
    let pixels: Vec<_> = (0..grid.pixels.pow(2)).into_par_iter().map(pixel).collect();
    panel.image(&pixels, grid.pixels);
    plane.fade(panel);
    plane.draw_rows(panel);
    Ok(())
}
