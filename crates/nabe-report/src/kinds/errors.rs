//! A regression's held-out errors: how large they are, and where.

use nabe::Dataset;

use super::Scored;
use crate::draw::palette::{Colour, Marker};
use crate::draw::{Axis, Figure, Legend, Panel, Pen, text};
use crate::view::{self, Dimension};

const BARS: usize = 41;
const MAX_DRAWN: usize = 1500;
const SIZE: [f64; 2] = [320.0, 280.0];

pub fn errors(data: &Dataset, (name, found): &Scored) -> Figure {
    let errors = Vec::from_iter(found.targets.iter().zip(&found.outputs).map(|(a, b)| a - b));
    let sizes = view::sorted(&Vec::from_iter(errors.iter().map(|error| error.abs())));
    let within =
        |share: f64| sizes.get((share * sizes.len() as f64) as usize).copied().unwrap_or(0.0);
    let reach = Some(1.2 * within(0.99)).filter(|it| it.is_normal()).unwrap_or(1.0);
    let scale = Axis::numbers("true − predicted", [-reach, reach]);

    let predicted = Dimension::numbers("", found.outputs.clone()).axis(0.04);
    let predicted = predicted.titled(format!("predicted {}", data.quantity()));
    let mut scatter =
        Panel::new(predicted, scale.clone(), SIZE).titled("By prediction", "").ruled();
    let rows = view::sample(errors.len(), MAX_DRAWN, 0);
    let points = rows.iter().map(|&row| ([found.outputs[row], errors[row]], Marker::nth(0)));
    scatter.points(points, if rows.len() > 500 { 2.2 } else { 3.5 });
    scatter.line(scatter.x.range.map(|x| [x, 0.0]), Pen::GUIDE);

    let (mut shares, total) = ([0.0; BARS], found.weights.iter().sum::<f64>());
    let width = 2.0 * reach / BARS as f64;
    for (error, weight) in errors.iter().zip(&found.weights) {
        shares[(((error + reach) / width) as usize).min(BARS - 1)] += weight / total;
    }
    let y = Axis::percentages("rows", [0.0, 1.08 * shares.into_iter().fold(0.01, f64::max)]);
    let mut histogram = Panel::new(scale, y, SIZE).titled("By size", "").ruled();
    for (at, share) in shares.into_iter().enumerate() {
        let left = at as f64 * width - reach;
        histogram.block([left, left + 0.9 * width], [0.0, share], Colour::nth(0));
    }
    let [half, most] = [0.5, 0.9].map(|share| text::number(within(share), reach / 1000.0));
    let reading = format!(
        "Half of the held-out errors are within {half}, and nine in ten within {most}. The outer bars hold all that lie beyond them."
    );
    Figure::new(format!("The errors of {name}"), Legend::NONE, vec![scatter, histogram], &reading)
}
