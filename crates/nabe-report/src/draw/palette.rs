//! Colours and marker shapes. Their counts share no factor, so 110 classes all look different.

use std::f64::consts::{PI, TAU};
use std::fmt::Write;

use maud::{Markup, Render, html};

use super::px;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Colour(u32);

pub const WHITE: Colour = Colour(0xffffff);
pub const INK: Colour = Colour(0x1b2129);
pub const GREY: Colour = Colour(0x8b95a1);
pub const RULE: Colour = Colour(0xe4e8ec);

/// Six of Okabe and Ito's colours for colour-blind readers, and five that differ in lightness.
const COLOURS: [u32; 11] = [
    0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00, 0x332288, 0xb5bd1e, 0x882255,
    0x4d4d4d, 0x8c6239,
];

/// Each marker shape's corners, turn in half circles, radius, and the radius between corners for a
/// star.
const SHAPES: [(usize, f64, f64, Option<f64>); 10] = [
    (0, 0.0, 1.0, None),
    (3, 0.0, 1.4, None),
    (4, 0.25, 1.25, None),
    (4, 0.0, 1.3, None),
    (3, 1.0, 1.4, None),
    (5, 0.0, 1.6, Some(0.75)),
    (4, 0.25, 1.7, Some(0.65)),
    (3, 0.5, 1.4, None),
    (4, 0.0, 1.7, Some(0.65)),
    (3, 1.5, 1.4, None),
];

impl Colour {
    /// The colour of a class or a series.
    pub fn nth(position: usize) -> Self {
        Self(COLOURS[position % COLOURS.len()])
    }

    /// The colour scale at a position from 0 to 1.
    pub fn amount(fraction: f64) -> Self {
        let colorous::Color { r, g, b } = colorous::VIRIDIS.eval_continuous(fraction);
        Self(u32::from_be_bytes([0, r, g, b]))
    }

    /// Interpolates this fraction of the way to another colour.
    pub fn toward(self, other: Self, fraction: f64) -> Self {
        let (from, to) = (self.0.to_be_bytes(), other.0.to_be_bytes());
        let mix = |at: usize| f64::from(from[at]) * (1.0 - fraction) + f64::from(to[at]) * fraction;
        Self(u32::from_be_bytes(std::array::from_fn(|at| (mix(at) + 0.5) as u8)))
    }

    /// This colour mixed with white.
    pub fn tint(self, strength: f64) -> Self {
        WHITE.toward(self, strength)
    }

    pub fn rgba(self, opacity: f64) -> [u8; 4] {
        (self.0 << 8 | u32::from((255.0 * opacity) as u8)).to_be_bytes()
    }
}

impl Render for Colour {
    fn render_to(&self, markup: &mut String) {
        let _ = write!(markup, "#{:06x}", self.0);
    }
}

#[derive(Clone, Copy)]
pub struct Marker {
    pub colour: Colour,
    pub shape: usize,
}

impl Marker {
    /// The marker of a class or a series.
    pub fn nth(position: usize) -> Self {
        Self { colour: Colour::nth(position), shape: position % SHAPES.len() }
    }

    pub fn draw(self, [x, y]: [f64; 2], size: f64) -> Markup {
        let (corners, turn, radius, waist) = SHAPES[self.shape];
        if corners == 0 {
            return html! { circle cx=(px(x)) cy=(px(y)) r=(px(size)) fill=(self.colour) {} };
        }
        let radii = [Some(radius), waist].into_iter().flatten().cycle();
        let points = if waist.is_some() { 2 * corners } else { corners };
        html! {
            polygon fill=(self.colour) points={
                @for (at, radius) in radii.take(points).enumerate() {
                    @let (sin, cos) = (PI * turn + TAU * at as f64 / points as f64).sin_cos();
                    (px(x + size * radius * sin)) "," (px(y - size * radius * cos)) " "
                }
            } {}
        }
    }
}
