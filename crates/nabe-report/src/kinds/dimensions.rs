//! The effect of noise columns on scores and on distances.

use nabe::table::{Cells, Column, Kind};
use nabe::{Dataset, Error, Model, Result, Spec};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::series::{self, Measure};
use super::{Context, oblong, score_axis};
use crate::draw::palette::{INK, Marker};
use crate::draw::{Axis, Figure, Key, Legend, Panel, Pen};
use crate::view;

const ADDED: [usize; 8] = [0, 2, 5, 10, 20, 50, 100, 200];
const MAX_ROWS: usize = 1000;

pub fn dimensions(context: Context, models: &[Spec]) -> Result<Figure> {
    if view::features(context.data)
        .any(|column| matches!(column.cells.kind(), Kind::Text | Kind::Sparse))
    {
        return Err(Error::Setting(
            "the dimensions picture adds columns of numbers, which do not compare with words; \
             ignore the columns of text"
                .into(),
        ));
    }
    let sample = context.sample(MAX_ROWS, 0)?;
    let (mut scores, mut contrasts) = (vec![Vec::new(); models.len()], Vec::new());
    for (at, &added) in ADDED.iter().enumerate() {
        let noisy = with_noise(&sample, added, context.settings.seed)?;
        let (context, x) = (Context { data: &noisy, ..context }, at as f64);
        for (spec, curve) in models.iter().zip(&mut scores) {
            let found = context.score(spec)?;
            curve.push(Measure { x, y: found.score, stderr: found.stderr });
        }
        contrasts.push([x, contrast(context)?]);
    }

    let x = Axis::names("columns of noise added", &ADDED.map(|added| added.to_string()));
    let range = Axis::span(scores.iter().flatten().flat_map(Measure::ends), 0.06);
    let mut left = Panel::new(x.clone(), score_axis(context.metric(), range), oblong(2)).ruled();
    series::draw(&mut left, &scores);
    let y = Axis::percentages("1 − nearest distance ÷ mean distance", [0.0, 1.0]);
    let mut right = Panel::new(x, y, oblong(2)).ruled();
    right.line(contrasts.clone(), Pen { colour: INK, ..Pen::nth(0) });
    right.points(contrasts.into_iter().map(|point| (point, Marker { colour: INK, shape: 0 })), 4.2);

    let reading = "Bands are one standard error. As noise is added, contrast falls: a row's nearest neighbour comes to be almost as far away as any other row.";
    let title = format!("Predicting {} as useless columns are added", context.data.target());
    let panels =
        vec![left.titled("Cross-validated score", ""), right.titled("Distance contrast", "")];
    let mut figure = Figure::new(title, Legend::of(models, Key::Series, None), panels, reading);
    figure.notes.extend(context.note_sample(&sample));
    Ok(figure)
}

/// Adds columns of uniform noise with a variance of 1. A larger `added` repeats the columns of a
/// smaller.
fn with_noise(data: &Dataset, added: usize, seed: u64) -> Result<Dataset> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let names =
        (1..).map(|at| format!("noise {at}")).filter(|name| data.table().column(name).is_err());
    let noise = names.take(added).map(|name| {
        let values = (0..data.rows()).map(|_| rng.random_range(-1.0..1.0) * 3_f64.sqrt());
        Column::new(name, Cells::Numbers(values.collect()))
    });
    data.with_features(view::features(data).cloned().chain(noise).collect())
}

/// The fraction by which a row's nearest neighbour is nearer than the average row.
fn contrast(Context { data, settings, progress }: Context) -> Result<f64> {
    let model = Model::fit(data, &"knn:k=1".parse()?, settings, progress)?;
    let queries = data.table().select(&view::sample(data.rows(), 100, settings.seed));
    let found = model.neighbors(&queries, data.rows(), progress)?;
    // Each query is a training row, and so its own first neighbour.
    let others = found.distances.chunks_exact(data.rows()).map(|all| &all[1..]);
    let nearest: f64 = others.clone().filter_map(|distances| distances.first()).sum();
    Ok(1.0 - nearest * (data.rows() - 1) as f64 / others.flatten().sum::<f64>())
}
