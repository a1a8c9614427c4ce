//! ROC curves and calibration plots of held-out predictions.

use nabe::{Dataset, HeldOut};

use super::series::{self, Measure};
use super::{Scored, highest};
use crate::draw::palette::Marker;
use crate::draw::{Axis, Figure, Key, Legend, Panel, Pen, text};
use crate::view::{self, Dimension};

const SIZE: [f64; 2] = [420.0; 2];
/// A range slightly wider than 0 to 1, so that a line along an edge is not cut in half.
const UNIT_RANGE: [f64; 2] = [-0.02, 1.02];
/// A bin (a tenth of the scale) with fewer rows than this is merged with the next.
const MIN_BIN_ROWS: usize = 15;
const MAX_DRAWN: usize = 2500;

/// A probability that was given to a class, and whether the row had that class.
pub(super) struct Forecast {
    pub probability: f64,
    pub came_true: bool,
    pub weight: f64,
}

/// The forecasts by ascending probability: of one class, or else of whichever is likeliest in each
/// row.
pub(super) fn forecasts(found: &HeldOut, class: Option<usize>) -> Vec<Forecast> {
    let outputs = found.outputs.chunks_exact(found.outputs.len() / found.targets.len());
    let forecast = |((output, &answer), &weight): ((&[f64], &f64), &f64)| {
        let class = class.unwrap_or_else(|| highest(output.len(), |at| output[at]));
        Forecast { probability: output[class], came_true: answer == class as f64, weight }
    };
    let mut all = Vec::from_iter(outputs.zip(&found.targets).zip(&found.weights).map(forecast));
    all.sort_by(|a, b| a.probability.total_cmp(&b.probability));
    all
}

fn with_diagonal(x: Axis, y: Axis) -> Panel {
    let mut panel = Panel::new(x, y, SIZE).ruled();
    panel.line(panel.x.range.map(|end| [end, end]), Pen::GUIDE);
    panel
}

/// The corners of the curve, and the area under it. Both are NaN for a class without rows.
fn roc_curve(found: &HeldOut, class: usize) -> (Vec<[f64; 2]>, f64) {
    let (mut sums, mut corners) = ([0.0; 2], vec![[0.0; 2]]);
    for tied in forecasts(found, Some(class)).chunk_by(|a, b| a.probability == b.probability).rev()
    {
        tied.iter().for_each(|row| sums[usize::from(row.came_true)] += row.weight);
        corners.push(sums);
    }
    corners.iter_mut().for_each(|corner| *corner = [corner[0] / sums[0], corner[1] / sums[1]]);
    let strip = |pair: &[[f64; 2]]| (pair[1][0] - pair[0][0]) * (pair[0][1] + pair[1][1]) / 2.0;
    let area = corners.windows(2).map(strip).sum();
    (corners, area)
}

/// Draws ROC curves. With a positive class, models share a panel. Without, each has a curve for
/// every class.
pub fn roc(data: &Dataset, scored: &[Scored]) -> Figure {
    let blank = || {
        with_diagonal(
            Axis::percentages("false positive rate", UNIT_RANGE),
            Axis::percentages("true positive rate", UNIT_RANGE),
        )
    };
    let (mut keys, mut panels, classes) = (Vec::new(), Vec::new(), data.classes());
    let subject = if let Some(class) = scored[0].1.positive {
        panels.push(blank());
        for (at, (name, found)) in scored.iter().enumerate() {
            let (corners, area) = roc_curve(found, class);
            panels[0].line(corners, Pen::nth(at));
            keys.push(format!("{name}, AUC {}", text::number(area, 0.001)));
        }
        format!("{} = {}", data.target(), classes[class])
    } else {
        for (name, found) in scored {
            let curves = Vec::from_iter((0..classes.len()).map(|class| roc_curve(found, class)));
            let areas = view::sorted(&Vec::from_iter(curves.iter().map(|curve| curve.1)));
            let mean = text::number(areas.iter().sum::<f64>() / areas.len() as f64, 0.001);
            let mut panel =
                blank().titled(name, format!("each class against the rest, mean AUC {mean}"));
            curves
                .into_iter()
                .enumerate()
                .for_each(|(at, curve)| panel.line(curve.0, Pen::nth(at)));
            panels.push(panel);
        }
        keys = classes.to_vec();
        data.target().to_owned()
    };
    let reading = "A curve pools the held-out rows and tries every threshold on their probabilities. The dashed line is guessing, and the top left corner is perfect.";
    let legend = Legend::of(keys, |at| Key::Line(Pen::nth(at)), None);
    Figure::new(format!("ROC curves for {subject}"), legend, panels, reading)
}

fn reliability(found: &HeldOut) -> Vec<Measure> {
    let all = forecasts(found, found.positive);
    let tenth = |row: &Forecast| ((10.0 * row.probability) as usize).min(9);
    let (mut cuts, mut passed) = (vec![0], 0);
    for rows in all.chunk_by(|a, b| tenth(a) == tenth(b)) {
        passed += rows.len();
        if (passed - cuts[cuts.len() - 1]).min(all.len() - passed) >= MIN_BIN_ROWS {
            cuts.push(passed);
        }
    }
    cuts.push(all.len());
    let measure = |bin: &[Forecast]| {
        let total: f64 = bin.iter().map(|row| row.weight).sum();
        let mean = |of: fn(&Forecast) -> f64| {
            bin.iter().map(|row| row.weight * of(row)).sum::<f64>() / total
        };
        let y = mean(|row| row.came_true.into());
        Measure {
            x: mean(|row| row.probability),
            y,
            stderr: (y * (1.0 - y).max(0.0) / bin.len() as f64).sqrt(),
        }
    };
    cuts.windows(2).map(|ends| measure(&all[ends[0]..ends[1]])).collect()
}

pub fn calibration(data: &Dataset, scored: &[Scored]) -> Figure {
    if data.classes().is_empty() {
        return against_truth(data, scored);
    }
    let (x, y) = match scored[0].1.positive.map(|class| &data.classes()[class]) {
        Some(class) => {
            (format!("predicted probability of {class}"), format!("share that are {class}"))
        }
        None => ("probability of the likeliest class".into(), "share that are right".into()),
    };
    let mut panel =
        with_diagonal(Axis::percentages(&x, UNIT_RANGE), Axis::percentages(&y, UNIT_RANGE));
    series::draw(&mut panel, &Vec::from_iter(scored.iter().map(|model| reliability(model.1))));
    let reading = "Held-out rows are grouped by their probability. On the dashed line, probabilities mean what they say. Bands are one standard error.";
    let legend = Legend::of(scored.iter().map(|model| &model.0), Key::Series, None);
    let class = scored[0].1.positive.map(|class| format!(" = {}", data.classes()[class]));
    let title = format!("Calibration for {}{}", data.target(), class.unwrap_or_default());
    Figure::new(title, legend, vec![panel], reading)
}

fn against_truth(data: &Dataset, scored: &[Scored]) -> Figure {
    let values = scored.iter().flat_map(|(_, found)| found.targets.iter().chain(&found.outputs));
    let scale = Dimension::numbers("", values.copied().collect()).axis(0.04);
    let axis = |word: &str| scale.clone().titled(format!("{word} {}", data.quantity()));
    let rows = view::sample(scored[0].1.targets.len(), MAX_DRAWN, 0);
    let draw = |(name, found): &Scored| {
        let mut panel = with_diagonal(axis("predicted"), axis("true")).titled(name, "");
        let points =
            rows.iter().map(|&row| ([found.outputs[row], found.targets[row]], Marker::nth(0)));
        panel.points(points, if rows.len() > 500 { 2.2 } else { 3.5 });
        panel
    };
    let drawn = text::count(rows.len());
    let reading =
        format!("The points are {drawn} held-out rows. On the dashed line, a prediction is exact.");
    let title = format!("Predicted and true {}", data.quantity());
    Figure::new(title, Legend::NONE, scored.iter().map(draw).collect(), &reading)
}
