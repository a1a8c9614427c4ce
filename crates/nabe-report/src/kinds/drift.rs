//! The columns that moved most, in the training rows and in new ones.

use nabe::drift::{ColumnDrift, Distribution, Drift};

use super::largest;
use crate::Picture;
use crate::draw::palette::Marker;
use crate::draw::{Axis, Figure, Key, Legend, Panel, Pen};

const MAX_PANELS: usize = 6;
const MAX_VALUES: usize = 10;
const SIZE: [f64; 2] = [250.0, 170.0];

/// Draws the columns that changed most, with the distribution of each in training and now.
pub fn drift_picture(drift: &Drift) -> Picture {
    let mut panels = Vec::from_iter(drift.columns.iter().take(MAX_PANELS).map(panel));
    if panels.is_empty() {
        panels.push(values(&[]));
    }
    let legend = Legend::of(["training", "new"], Key::Series, None);
    let reading = "A curve gives the share of rows under each number. A size of 0.2 is small, and 0.8 is large.";
    let mut figure = Figure::new(drift.verdict(), legend, panels, reading);
    if drift.columns.len() > MAX_PANELS {
        figure
            .notes
            .push(format!("These are the first {MAX_PANELS} of {} columns.", drift.columns.len()));
    }
    Picture::new(&figure)
}

fn panel(column: &ColumnDrift) -> Panel {
    let panel = match &column.distribution {
        Distribution::Cumulative(curve) => cumulative(curve),
        Distribution::Values(shares) => values(shares),
    };
    let verdict = if column.drifted { "drifted" } else { "steady" };
    panel.titled(&column.name, format!("{verdict}, size {:.2}", column.size))
}

fn cumulative(curve: &[(f64, [f64; 2])]) -> Panel {
    /// The share at each end that may lie off the picture, so that a wild value does not fill it.
    const TAIL: f64 = 0.02;
    let first = curve.iter().rposition(|it| it.1[0].max(it.1[1]) <= TAIL).unwrap_or(0);
    let last =
        curve.iter().position(|it| it.1[0].min(it.1[1]) >= 1.0 - TAIL).unwrap_or(curve.len() - 1);
    let x = Axis::numbers("", Axis::span([curve[first].0, curve[last].0], 0.04));
    let mut panel = Panel::new(x, Axis::percentages("rows under", [-0.03, 1.03]), SIZE).ruled();
    let [low, high] = panel.x.range;
    for side in 0..2 {
        // A bin's rows are drawn at its lower edge, where a whole number lies.
        let steps = curve
            .windows(2)
            .flat_map(|bin| [0, 1].map(|end| [bin[0].0.clamp(low, high), bin[end].1[side]]));
        panel.line([[low, 0.0]].into_iter().chain(steps).chain([[high, 1.0]]), Pen::nth(side));
    }
    panel
}

fn values(shares: &[(String, [f64; 2])]) -> Panel {
    let shown = largest(shares.len(), MAX_VALUES, |at| (shares[at].1[0] - shares[at].1[1]).abs());
    let x = Axis::names("", &Vec::from_iter(shown.iter().map(|&at| shares[at].0.clone())));
    let top = shown.iter().flat_map(|&at| shares[at].1).fold(0.01, f64::max);
    let mut panel =
        Panel::new(x, Axis::percentages("rows", [-0.05 * top, 1.1 * top]), SIZE).ruled();
    for side in 0..2 {
        let point = |(x, &at): (usize, &usize)| ([x as f64, shares[at].1[side]], Marker::nth(side));
        panel.points(shown.iter().enumerate().map(point), 4.2);
    }
    panel
}
