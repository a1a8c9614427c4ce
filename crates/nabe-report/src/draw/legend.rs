//! What the colours and shapes stand for.

use maud::{Markup, html};

use super::palette::{Colour, Marker};
use super::text::{LABEL, SMALL};
use super::{Axis, Pen, px};

const LINE: f64 = 23.0;
const SAMPLE: f64 = 24.0;
const MAX_NAME_WIDTH: f64 = 330.0;

#[derive(Clone, Copy)]
pub enum Key {
    Marker(Marker),
    Line(Pen),
    /// The line of the series at this position, with its marker.
    Series(usize),
    Area(Colour),
}

pub enum Legend {
    Keys(Vec<(Key, String)>),
    /// The colour scale for regression values.
    Scale(Axis),
}

impl Legend {
    pub const NONE: Self = Self::Keys(Vec::new());

    /// A legend of the names, each with the key for its position, and then any `guide`.
    pub fn of(
        names: impl IntoIterator<Item = impl ToString>,
        key: impl Fn(usize) -> Key,
        guide: Option<(Key, String)>,
    ) -> Self {
        let keys = names.into_iter().enumerate().map(|(at, name)| (key(at), name.to_string()));
        Self::Keys(keys.chain(guide).collect())
    }

    /// Draws the legend, and returns the markup and its height.
    pub(super) fn draw(&self, max_width: f64) -> (Markup, f64) {
        match self {
            Self::Keys(keys) if keys.is_empty() => (html! {}, 0.0),
            Self::Keys(keys) => flowed(keys, max_width),
            Self::Scale(axis) => (scale(axis, max_width), 2.0 * LINE),
        }
    }
}

/// Lays the keys out in one line if they fit, or else in columns.
fn flowed(keys: &[(Key, String)], max_width: f64) -> (Markup, f64) {
    let name_limit = MAX_NAME_WIDTH.min(max_width - SAMPLE - 6.0);
    let names = Vec::from_iter(keys.iter().map(|key| LABEL.shortened(&key.1, name_limit)));
    let needs = |name_width: f64| SAMPLE + name_width + 22.0;
    let fits = names.iter().map(|name| needs(LABEL.width(name))).sum::<f64>() <= max_width + 16.0;
    let (mut x, mut y, mut markup) = (0.0, LINE / 2.0, Vec::new());
    for ((key, _), name) in keys.iter().zip(&names) {
        let width = needs(if fits { LABEL.width(name) } else { LABEL.widest(&names) });
        if x > 0.0 && x + width > max_width + 17.0 {
            (x, y) = (0.0, y + LINE);
        }
        markup.extend([key.draw(x, y), LABEL.write(name, [x + SAMPLE + 6.0, y], "start")]);
        x += width;
    }
    (html! { @for part in markup { (part) } }, y + LINE / 2.0)
}

impl Key {
    fn draw(self, x: f64, y: f64) -> Markup {
        let line = |pen: Pen| pen.draw([[x, y], [x + SAMPLE, y]]);
        match self {
            Self::Marker(marker) => marker.draw([x + SAMPLE - 8.0, y], 5.5),
            Self::Line(pen) => line(pen),
            Self::Series(at) => {
                html! { (line(Pen::nth(at))) (Marker::nth(at).draw([x + SAMPLE / 2.0, y], 4.0)) }
            }
            Self::Area(fill) => {
                html! { rect x=(px(x)) y=(px(y - 6.0)) width=(SAMPLE) height="12" fill=(fill) {} }
            }
        }
    }
}

fn scale(axis: &Axis, max_width: f64) -> Markup {
    const STEPS: u8 = 64;
    let title = LABEL.shortened(&axis.title, max_width / 3.0);
    let (left, widest) =
        (LABEL.width(&title) + 14.0, SMALL.widest(axis.ticks.iter().map(|tick| &tick.1)));
    let width = (max_width - left - widest / 2.0).min(440.0);
    let stride = ((widest + 12.0) * (axis.ticks.len() + 1) as f64 / width).ceil().max(1.0);
    html! {
        (LABEL.write(&title, [0.0, 12.0], "start"))
        @for fraction in (0..STEPS).map(|step| f64::from(step) / f64::from(STEPS)) {
            rect x=(px(left + fraction * width)) y="5" width=(px((1.0 - fraction) * width)) height="14"
                fill=(Colour::amount(fraction + 0.5 / f64::from(STEPS))) {}
        }
        @for (value, label) in axis.ticks.iter().step_by(stride as usize) {
            @let x = left + width * axis.position(*value);
            (Pen { dashes: None, ..Pen::GUIDE }.draw([[x, 19.0], [x, 23.0]]))
            (SMALL.write(label, [x, 32.0], "middle"))
        }
    }
}
