//! Panels in a grid, with a title, a legend and a caption.

use maud::{Markup, html};
use nabe::table::printable;

use super::palette::WHITE;
use super::text::{FAMILY, SMALL, Style, TITLE};
use super::{Legend, Panel, px};

const GAP: f64 = 22.0;

pub struct Figure {
    pub title: String,
    pub legend: Legend,
    pub panels: Vec<Panel>,
    /// The sentences of the caption.
    pub notes: Vec<String>,
}

/// The grid of a figure's panels. Every panel has a cell of one size, with its axes at the same
/// corner, so that they line up.
struct Layout {
    corner: [f64; 2],
    cell: [f64; 2],
    columns: usize,
}

impl Figure {
    /// Creates a figure. `reading` says how to read it, and starts the caption.
    pub fn new(title: String, legend: Legend, panels: Vec<Panel>, reading: &str) -> Self {
        Self { title, legend, panels, notes: vec![reading.to_owned()] }
    }

    pub fn caption(&self) -> String {
        printable(&self.notes.join(" ")).into_owned()
    }

    pub fn titled(&self) -> Markup {
        self.draw(&self.title, &self.caption(), GAP)
    }

    /// Draws the figure alone, for a page, which sets the title and the caption itself.
    pub fn bare(&self) -> Markup {
        self.draw("", "", 2.0)
    }

    /// The figure's width, without the border.
    pub fn width(&self) -> f64 {
        let Layout { cell, columns, .. } = self.layout();
        cell[0] * columns as f64 - GAP
    }

    fn layout(&self) -> Layout {
        let largest = |of: &dyn Fn(&Panel) -> f64| self.panels.iter().map(of).fold(0.0, f64::max);
        let [left, top, right, bottom] =
            [0, 1, 2, 3].map(|at| largest(&|panel| panel.margins()[at]));
        let [width, height] = [0, 1].map(|side| largest(&|panel| panel.size[side]));
        Layout {
            corner: [left, top],
            cell: [left + width + right + GAP, top + height + bottom + GAP],
            columns: if self.panels.len() == 4 { 2 } else { self.panels.len().min(3) },
        }
    }

    fn draw(&self, title: &str, caption: &str, border: f64) -> Markup {
        let (Layout { corner: [left, top], cell, columns }, max_width) =
            (self.layout(), self.width());
        let mut stack = Stack { parts: Vec::new(), left: border, top: border };
        stack.paragraph(title, TITLE, max_width);
        let (legend, height) = self.legend.draw(max_width);
        stack.push(legend, [0.0, 0.0], height + if height > 0.0 { 10.0 } else { 0.0 });
        for row in self.panels.chunks(columns) {
            for (at, panel) in row.iter().enumerate() {
                stack.push(panel.draw(), [left + cell[0] * at as f64, top], 0.0);
            }
            stack.top += cell[1];
        }
        stack.top -= if caption.is_empty() { GAP } else { GAP / 2.0 };
        stack.paragraph(caption, SMALL, max_width);

        let (width, height) =
            ((max_width + 2.0 * border).ceil(), (stack.top + border / 2.0).ceil());
        html! {
            svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"
                width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) }
                font-family=(FAMILY) role="img" aria-label=(printable(&self.title)) {
                rect width=(width) height=(height) fill=(WHITE) {}
                @for part in stack.parts { (part) }
            }
        }
    }
}

/// Parts that are set from the top down.
struct Stack {
    parts: Vec<Markup>,
    left: f64,
    top: f64,
}

impl Stack {
    fn push(&mut self, part: Markup, offset: [f64; 2], height: f64) {
        let (x, y) = (px(self.left + offset[0]), px(self.top + offset[1]));
        self.parts.push(html! { g transform={ "translate(" (x) " " (y) ")" } { (part) } });
        self.top += height;
    }

    fn paragraph(&mut self, text: &str, style: Style, max_width: f64) {
        for line in style.wrapped(text, max_width) {
            let line = style.write(&line, [0.0, 0.6 * style.size], "start");
            self.push(line, [0.0, 0.0], (1.4 * style.size).round());
        }
        self.top += if text.is_empty() { 0.0 } else { 4.0 };
    }
}
