//! Measurements joined by a line, one line for each model.

use crate::draw::palette::{Colour, Marker};
use crate::draw::{Panel, Pen};

/// A value with its standard error.
#[derive(Clone, Copy)]
pub struct Measure {
    pub x: f64,
    pub y: f64,
    pub stderr: f64,
}

impl Measure {
    pub fn ends(&self) -> [f64; 2] {
        [self.y - self.stderr, self.y + self.stderr]
    }
}

pub fn draw(panel: &mut Panel, all: &[Vec<Measure>]) {
    for (at, series) in all.iter().enumerate() {
        let edge = |end: usize| series.iter().map(move |point| [point.x, point.ends()[end]]);
        panel.area(edge(0).chain(edge(1).rev()), Colour::nth(at), 0.14);
    }
    for (at, series) in all.iter().enumerate() {
        let points = series.iter().map(|point| [point.x, point.y]);
        panel.line(points.clone(), Pen::nth(at));
        panel.points(points.map(|point| (point, Marker::nth(at))), 4.2);
    }
}
