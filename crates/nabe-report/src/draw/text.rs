//! Words and numbers, made to fit.

use std::sync::LazyLock;

use maud::{Markup, html};
use nabe::table::printable;
use ttf_parser::Face;

use super::px;

/// The regular and bold fonts. They have Arial's widths, so an SVG keeps its layout where they are
/// absent.
pub static FONTS: [&[u8]; 2] = [
    include_bytes!("../../fonts/LiberationSans-Regular.ttf"),
    include_bytes!("../../fonts/LiberationSans-Bold.ttf"),
];
pub const FAMILY: &str = "'Liberation Sans',Arial,Helvetica,sans-serif";

static FACES: LazyLock<[Face; 2]> =
    LazyLock::new(|| FONTS.map(|font| Face::parse(font, 0).expect("the built-in fonts are sound")));

/// Whether the built-in font has every character.
pub fn is_covered(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii() || FACES[0].glyph_index(c).is_some())
}

#[derive(Clone, Copy)]
pub struct Style {
    pub size: f64,
    pub bold: bool,
    pub fill: &'static str,
}

pub const TITLE: Style = Style { size: 20.0, bold: true, fill: "#1b2129" };
pub const HEADING: Style = Style { size: 15.0, ..TITLE };
pub const LABEL: Style = Style { size: 14.0, bold: false, ..TITLE };
pub const SMALL: Style = Style { size: 13.0, bold: false, fill: "#515b67" };

impl Style {
    /// The width of the text. A character from another font is taken to be as wide as it is high.
    pub fn width(self, text: &str) -> f64 {
        let face = &FACES[usize::from(self.bold)];
        let advance = |c| face.glyph_hor_advance(face.glyph_index(c)?);
        let em = face.units_per_em();
        let units: f64 = printable(text).chars().map(|c| f64::from(advance(c).unwrap_or(em))).sum();
        self.size * units / f64::from(em)
    }

    pub fn widest<'a>(self, texts: impl IntoIterator<Item = &'a String>) -> f64 {
        texts.into_iter().map(|text| self.width(text)).fold(0.0, f64::max)
    }

    /// Shortens text to `max_width`. It cuts out the middle, since long names often differ only at
    /// their ends.
    pub fn shortened(self, text: &str, max_width: f64) -> String {
        if self.width(text) <= max_width {
            return text.to_owned();
        }
        let chars: Vec<char> = text.chars().collect();
        let cut = |kept: usize| -> String {
            let tail = &chars[chars.len() - kept / 3..];
            chars[..kept - kept / 3].iter().chain(&['…']).chain(tail).collect()
        };
        let counts = Vec::from_iter(1..chars.len().min(max_width as usize));
        cut(counts.partition_point(|&kept| self.width(&cut(kept)) <= max_width))
    }

    /// Wraps text to `max_width`, with breaks after spaces and commas.
    pub fn wrapped(self, text: &str, max_width: f64) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        let words = text.split_inclusive(' ').flat_map(|word| {
            let too_long = self.width(word) > max_width / 2.0;
            word.split_inclusive(move |c| too_long && c == ',')
        });
        for word in words {
            match lines.last_mut() {
                Some(line) if self.width(line) + self.width(word.trim_end()) <= max_width => {
                    line.push_str(word)
                }
                _ => lines.push(self.shortened(word, max_width)),
            }
        }
        lines
    }

    /// Writes text whose vertical middle is at `y`, with its `start`, `middle` or `end` at `x`.
    pub fn write(self, text: &str, [x, y]: [f64; 2], anchor: &str) -> Markup {
        html! {
            text x=(px(x)) y=(px(y + 0.35 * self.size)) font-size=(px(self.size)) fill=(self.fill)
                font-weight=[self.bold.then_some("bold")] text-anchor=(anchor) { (printable(text)) }
        }
    }

    /// Writes text like [`Self::write`], turned anticlockwise about its anchor.
    pub fn write_turned(self, text: &str, [x, y]: [f64; 2], anchor: &str, degrees: u8) -> Markup {
        html! {
            g transform={ "translate(" (px(x)) " " (px(y)) ") rotate(-" (degrees) ")" } {
                (self.write(text, [0.0, 0.0], anchor))
            }
        }
    }
}

/// Formats a value with the digits that tell it from a number one `step` away.
pub fn number(value: f64, step: f64) -> String {
    let last = (step.log10() + 1e-9).floor();
    let text = match value.abs() {
        size if size.is_nan() => "undefined".to_owned(),
        size if size < step / 2.0 || size == 0.0 => "0".to_owned(),
        size if (-5.0..7.0).contains(&last) && size < 1e16 => {
            let digits = format!("{size:.*}", (-last) as usize);
            let point = digits.find('.').unwrap_or(digits.len());
            let mut grouped = digits;
            for at in (1..point).rev().filter(|at| point > 4 && (point - at) % 3 == 0) {
                grouped.insert(at, ',');
            }
            grouped
        }
        size => format!("{size:.*e}", (((size.log10() + 1e-9).floor() - last) as usize).min(16)),
    };
    let sign = if value < 0.0 && text != "0" { "-" } else { "" };
    format!("{sign}{text}").replace('-', "−")
}

pub fn count(rows: usize) -> String {
    number(rows as f64, 1.0)
}

pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_the_digits_of_their_step() {
        let cases = [
            (0.30000000000000004, 0.1, "0.3"),
            (-1e-17, 0.1, "0"),
            (2008.0, 1.0, "2008"),
            (-250_000.0, 50_000.0, "−250,000"),
            (1_000_000.002, 0.002, "1,000,000.002"),
            (2.5e12, 5e11, "2.5e12"),
            (4e-9, 2e-9, "4e−9"),
        ];
        for (value, step, written) in cases {
            assert_eq!(number(value, step), written);
        }
    }

    #[test]
    fn long_names_keep_both_ends() {
        let short = LABEL.shortened("the mean of the spectral centroid, channel 17", 150.0);
        assert!(short.starts_with("the mean") && short.ends_with("17"), "{short}");
        assert!((135.0..=150.0).contains(&LABEL.width(&short)));
    }
}
