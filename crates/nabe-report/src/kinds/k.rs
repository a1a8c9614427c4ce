//! Training and validation error against k.

use nabe::{Result, Spec};

use super::{Context, Kind, as_error, error_axis, highest, oblong, require_knn, written};
use crate::draw::palette::Marker;
use crate::draw::{Axis, Figure, Key, Legend, Panel, Pen};

pub fn against_k(context: Context, models: &[Spec]) -> Result<Figure> {
    require_knn(Kind::K, models)?;
    let metric = context.metric();
    let curves = models
        .iter()
        .map(|spec| nabe::k_curve(context.data, spec, context.settings, context.progress));
    let curves = curves.collect::<Result<Vec<_>>>()?;
    let scores = curves.iter().flat_map(|curve| curve.training.iter().chain(&curve.validation));
    let y = error_axis(metric, scores.map(|&score| as_error(metric, score)));
    let pens = [Pen::nth(0), Pen { dashes: Some("7 4"), ..Pen::nth(1) }];

    let draw = |(spec, curve): (&Spec, &nabe::KCurve)| {
        let points = |scores: &[f64]| {
            Vec::from_iter(
                curve.k.iter().zip(scores).map(|(&k, &score)| [k as f64, as_error(metric, score)]),
            )
        };
        let gain =
            |at: usize| curve.validation[at] * if metric.higher_is_better() { 1.0 } else { -1.0 };
        let best = highest(curve.k.len(), gain);
        let ([k, best_error], name) = (points(&curve.validation)[best], &y.title);
        let subtitle =
            format!("best at k={k}, with {name} {}", written(metric, best_error, best_error));
        let x = Axis::counts(
            "k, the number of neighbours",
            [curve.k[0], curve.k[curve.k.len() - 1]].map(|k| k as f64),
        );
        let mut panel =
            Panel::new(x, y.clone(), oblong(models.len())).titled(spec, subtitle).ruled();
        panel.line(points(&curve.training), pens[1]);
        panel.line(points(&curve.validation), pens[0]);
        panel.points([([k, best_error], Marker::nth(0))], 6.0);
        panel.tag(&format!("k={k}"), [k, best_error], 22.0, pens[0].colour);
        panel
    };
    let reading = "A training row is its own nearest neighbour, so only validation, which leaves each row out of its own vote, shows how new rows fare.";
    let title = format!("Choosing k for predicting {}", context.data.target());
    let legend = Legend::of(["validation", "training"], |at| Key::Line(pens[at]), None);
    Ok(Figure::new(title, legend, models.iter().zip(&curves).map(draw).collect(), reading))
}
