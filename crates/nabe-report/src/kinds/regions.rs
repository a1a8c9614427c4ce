//! The rows, over what a model predicts at every pixel.

use nabe::{Model, Result, Spec};
use rayon::prelude::*;

use super::plane::{Grid, Plane};
use super::{Kind, Plot, Study, oblong, require_knn, square};
use crate::draw::palette::{Colour, INK};
use crate::draw::{Figure, Panel, Pen};

const PIXELS: usize = 600;
/// Cells have thin walls, which need a finer grid.
const CELL_PIXELS: usize = 1000;
/// More cells than this are too small to see.
const MOST_CELLS: usize = 1000;
const MARGIN: f64 = 0.06;

pub fn regions(study: Study, plot: &Plot, models: &[Spec]) -> Result<Figure> {
    let plane = Plane::new(study, plot, 2, MARGIN)?;
    let grid = plane.grid(PIXELS)?;
    let has_classes = !study.data.classes().is_empty();
    let size = if plane.is_line() { oblong(models.len()) } else { square(models.len()) };
    let draw = |spec| {
        let (model, mut panel) = plane.fit(spec, size)?;
        if plane.is_line() && !has_classes {
            panel = panel.ruled();
            plane.draw_rows(&mut panel);
            let amounts = model.outputs(&grid.table, study.progress)?;
            let curve = grid.across.iter().zip(amounts).map(|(&x, y)| [x, y]);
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

pub fn voronoi(study: Study, plot: &Plot, models: &[Spec]) -> Result<Figure> {
    require_knn(Kind::Voronoi, models)?;
    let sample = study.sample(MOST_CELLS, 0)?;
    let plane = Plane::new(Study { data: &sample, ..study }, plot, 2, MARGIN)?;
    let grid = plane.grid(CELL_PIXELS)?;
    let draw = |spec| {
        let (model, mut panel) = plane.fit(spec, square(models.len()))?;
        let nearest = model.neighbors(&grid.table, 1, study.progress)?;
        shade(&plane, &model, &grid, Some(&nearest.rows), &mut panel)?;
        Ok(panel)
    };
    let reading = "Each cell holds the points that are nearest to one row, and its colour is the prediction there.";
    let panels = models.iter().map(draw).collect::<Result<_>>()?;
    let mut figure = plane.figure("Nearest-neighbour cells for", panels, reading);
    figure.notes.extend(study.note_sample(&sample));
    Ok(figure)
}

/// Walls run between predicted classes, and between `cells` if there are any.
fn shade(
    plane: &Plane,
    model: &Model,
    grid: &Grid,
    cells: Option<&[usize]>,
    panel: &mut Panel,
) -> Result<()> {
    let progress = plane.study.progress;
    progress.begin(model.spec().name(), grid.table.rows());
    let (predicted, classes) = (model.predict(&grid.table, progress)?, model.classes().len());
    let chance = 1.0 / classes as f64;
    let paint = |at: usize| -> (Colour, f64) {
        let Some(&class) = predicted.classes.get(at) else {
            return (plane.colour(predicted.outputs[at]), 0.62);
        };
        let sureness = (predicted.outputs[at * classes + class] - chance) / (1.0 - chance);
        // Steps too fine to see, which leave the image far smaller.
        (Colour::nth(class), 0.1 + 0.3 * (24.0 * sureness.max(0.0)).round() / 24.0)
    };
    let pixel = |pixel: usize| {
        let (x, y) = (pixel % grid.pixels, pixel / grid.pixels);
        let here = grid.at(x, y);
        let beside = [grid.at(x.saturating_sub(1), y), grid.at(x, y.saturating_sub(1))];
        let parts = |of: &[usize]| beside.iter().any(|&other| of.get(other) != of.get(here));
        let (colour, strength) = paint(here);
        match () {
            () if parts(&predicted.classes) => colour.tint(strength).toward(INK, 0.45),
            () if cells.is_some_and(parts) => colour.tint(strength + 0.35),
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
