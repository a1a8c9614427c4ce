//! One plot: its axes, and marks that are placed in the data's units.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};

use super::palette::{Colour, GREY, Marker, RULE, WHITE};
use super::text::{HEADING, LABEL, SMALL, Style};
use super::{Axis, px};

const LINE: f64 = 19.0;

#[derive(Clone, Copy)]
pub struct Pen {
    pub colour: Colour,
    pub width: f64,
    pub dashes: Option<&'static str>,
}

impl Pen {
    /// The pen for a reference line, which others are measured against.
    pub const GUIDE: Self = Self { colour: GREY, width: 1.2, dashes: Some("5 4") };

    /// The pen of a class or a series. From the seventh on, dashes help the colours.
    pub fn nth(position: usize) -> Self {
        let dashes = [None, Some("7 3"), Some("2 3"), Some("9 3 2 3")][position / 6 % 4];
        Self { colour: Colour::nth(position), width: 2.2, dashes }
    }

    pub(super) fn draw(self, points: impl IntoIterator<Item = [f64; 2]>) -> Markup {
        html! {
            polyline points=(listed(points)) fill="none" stroke=(self.colour)
                stroke-width=(self.width) stroke-dasharray=[self.dashes] stroke-linejoin="round" {}
        }
    }
}

/// Formats points for SVG. It leaves out points that are undefined, or that would add nothing to be
/// seen.
fn listed(points: impl IntoIterator<Item = [f64; 2]>) -> Markup {
    let mut points = Vec::from_iter(points.into_iter().filter(|[x, y]| (x + y).is_finite()));
    points.dedup_by(|a, b| (a[0] - b[0]).hypot(a[1] - b[1]) < 0.5);
    html! { @for [x, y] in points { (px(x)) "," (px(y)) " " } }
}

pub struct Panel {
    pub title: String,
    pub subtitle: String,
    pub x: Axis,
    pub y: Axis,
    /// The width and height of the area inside the axes.
    pub size: [f64; 2],
    marks: Vec<Markup>,
    /// The middle and the width of each tag.
    tags: Vec<([f64; 2], f64)>,
}

impl Panel {
    pub fn new(x: Axis, y: Axis, size: [f64; 2]) -> Self {
        let (title, subtitle) = Default::default();
        Self { title, subtitle, x, y, size, marks: Vec::new(), tags: Vec::new() }
    }

    pub fn titled(self, title: impl ToString, subtitle: impl ToString) -> Self {
        Self { title: title.to_string(), subtitle: subtitle.to_string(), ..self }
    }

    /// Adds a faint grid line at each tick.
    pub fn ruled(mut self) -> Self {
        let pen = Pen { colour: RULE, width: 1.0, dashes: None };
        for (x, _) in self.x.ticks.clone() {
            self.line(self.y.range.map(|y| [x, y]), pen);
        }
        for (y, _) in self.y.ticks.clone() {
            self.line(self.x.range.map(|x| [x, y]), pen);
        }
        self
    }

    fn to_pixels(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        [self.size[0] * self.x.position(x), self.size[1] * (1.0 - self.y.position(y))]
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = [f64; 2]>, pen: Pen) {
        self.marks.push(pen.draw(points.into_iter().map(|point| self.to_pixels(point))));
    }

    pub fn area(&mut self, edge: impl IntoIterator<Item = [f64; 2]>, fill: Colour, opacity: f64) {
        let points = listed(edge.into_iter().map(|point| self.to_pixels(point)));
        self.marks.push(html! { polygon points=(points) fill=(fill) fill-opacity=(opacity) {} });
    }

    pub fn block(&mut self, [left, right]: [f64; 2], [low, high]: [f64; 2], fill: Colour) {
        self.area([[left, low], [right, low], [right, high], [left, high]], fill, 1.0);
    }

    pub fn points(&mut self, points: impl IntoIterator<Item = ([f64; 2], Marker)>, size: f64) {
        let placed = points.into_iter().map(|(point, marker)| (self.to_pixels(point), marker));
        self.marks.push(html! {
            g stroke=(WHITE) stroke-width=(px(size / 5.0)) stroke-linejoin="round" {
                @for (at, marker) in placed.filter(|([x, y], _)| (x + y).is_finite()) {
                    (marker.draw(at, size))
                }
            }
        });
    }

    /// Stretches rows of pixels, the top one first, over the whole area.
    pub fn image(&mut self, pixels: &[[u8; 4]], width: usize) {
        let file = BASE64_STANDARD.encode(super::png(pixels.as_flattened(), width));
        self.marks.push(html! {
            image width=(self.size[0]) height=(self.size[1]) preserveAspectRatio="none"
                xlink:href={ "data:image/png;base64," (file) } {}
        });
    }

    pub fn text(&mut self, text: &str, point: [f64; 2], style: Style) {
        self.marks.push(style.write(text, self.to_pixels(point), "middle"));
    }

    /// Draws a name in a box, `rise` pixels above a point, unless it would cover another.
    pub fn tag(&mut self, text: &str, point: [f64; 2], rise: f64, colour: Colour) {
        let style = Style { size: 13.0, ..LABEL };
        let text = style.shortened(text, self.size[0] / 2.5);
        let ([x, y], width) = (self.to_pixels(point), style.width(&text) + 10.0);
        let inside = |at: f64, half: f64, length: f64| at.min(length - half).max(half);
        let [x, y] =
            [inside(x, width / 2.0 + 3.0, self.size[0]), inside(y - rise, 13.0, self.size[1])];
        let is_clear = |&y: &f64| {
            self.tags.iter().all(|(other, wide)| {
                (other[0] - x).abs() > (width + wide) / 2.0 + 1.0 || (other[1] - y).abs() > LINE
            })
        };
        let Some(y) = [y, y - 10.0, y + 10.0, y - 20.0, y + 20.0].into_iter().find(is_clear) else {
            return;
        };
        self.tags.push(([x, y], width));
        self.marks.push(html! {
            rect x=(px(x - width / 2.0)) y=(px(y - 9.0)) width=(px(width)) height="18" rx="4"
                fill=(WHITE) fill-opacity="0.9" stroke=(colour) {}
            (style.write(&text, [x, y], "middle"))
        });
    }

    fn headings(&self) -> Vec<(Style, String)> {
        let lines = |style: Style, text| {
            style.wrapped(text, self.size[0]).into_iter().map(move |line| (style, line))
        };
        lines(HEADING, &self.title).chain(lines(SMALL, &self.subtitle)).collect()
    }

    /// The stride between labelled ticks on the x axis, so that labels do not overlap.
    fn stride(&self) -> usize {
        let positions = Vec::from_iter(self.x.ticks.iter().map(|tick| self.x.position(tick.0)));
        let gap = positions.windows(2).map(|pair| pair[1] - pair[0]).fold(1.0, f64::min);
        ((widest_tick(&self.x) + 8.0) / (gap * self.size[0])).ceil().max(1.0) as usize
    }

    fn is_slanted(&self) -> bool {
        self.x.is_named && self.stride() > 1
    }

    /// The space that text takes at the left, top, right and bottom.
    pub(super) fn margins(&self) -> [f64; 4] {
        let widest = widest_tick(&self.x);
        let overhang = |at: &(f64, String)| {
            let along = self.size[0] * self.x.position(at.0);
            let width = SMALL.width(&at.1);
            match self.is_slanted() {
                true => [0.71 * width - along, 0.0],
                false => [width / 2.0 - along, width / 2.0 + along - self.size[0]],
            }
        };
        let ends = self.x.ticks.iter().map(overhang);
        let minimum = [widest_tick(&self.y) + 34.0, 0.0];
        let [left, right] = ends.fold(minimum, |a, b| [a[0].max(b[0]), a[1].max(b[1])]);
        let ticks = if self.is_slanted() { 0.71 * widest + 8.0 } else { 14.0 };
        [left, LINE * self.headings().len() as f64 + 8.0, right, ticks + 34.0].map(f64::ceil)
    }

    /// Draws the panel with the top left corner of the area at the origin.
    pub(super) fn draw(&self) -> Markup {
        let ([width, height], [_, top, _, bottom]) = (self.size, self.margins());
        let tick = Pen { dashes: None, width: 1.0, ..Pen::GUIDE };
        let stride = if self.x.is_named { 1 } else { self.stride() };
        let side = [-widest_tick(&self.y) - 26.0, height / 2.0];
        html! {
            @for (at, (style, line)) in self.headings().iter().enumerate() {
                (style.write(line, [0.0, 9.0 + LINE * at as f64 - top], "start"))
            }
            svg width=(width) height=(height) overflow="hidden" {
                @for mark in &self.marks { (mark) }
            }
            rect width=(width) height=(height) fill="none" stroke=(GREY) {}
            @for (value, label) in self.x.ticks.iter().step_by(stride) {
                @let x = width * self.x.position(*value);
                (tick.draw([[x, height], [x, height + 4.0]]))
                @if self.is_slanted() {
                    (SMALL.write_turned(label, [x + 1.0, height + 10.0], "end", 45))
                } @else {
                    (SMALL.write(label, [x, height + 15.0], "middle"))
                }
            }
            @for (value, label) in &self.y.ticks {
                @let y = height * (1.0 - self.y.position(*value));
                (tick.draw([[-4.0, y], [0.0, y]]))
                (SMALL.write(label, [-8.0, y], "end"))
            }
            @let title = LABEL.shortened(&self.x.title, width);
            (LABEL.write(&title, [width / 2.0, height + bottom - 10.0], "middle"))
            (LABEL.write_turned(&LABEL.shortened(&self.y.title, height), side, "middle", 90))
        }
    }
}

fn widest_tick(axis: &Axis) -> f64 {
    SMALL.widest(axis.ticks.iter().map(|tick| &tick.1))
}
