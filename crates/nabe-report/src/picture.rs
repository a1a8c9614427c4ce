//! A finished picture, as SVG or PNG.

use crate::draw::{Figure, text};

/// A picture that [`plot`](crate::plot) has drawn.
#[derive(Clone, Debug)]
pub struct Picture {
    svg: String,
    caption: String,
}

impl Picture {
    pub(crate) fn new(figure: &Figure) -> Self {
        Self { svg: figure.titled().into_string(), caption: figure.caption() }
    }

    /// The picture as a whole SVG document. It can also stand inside a page, since it has no ids
    /// and loads nothing.
    pub fn svg(&self) -> &str {
        &self.svg
    }

    /// The text under the picture: how to read it, and what was chosen or left out.
    pub fn caption(&self) -> &str {
        &self.caption
    }

    /// Whether the built-in font has every character: it covers Latin, Greek, Cyrillic and Hebrew.
    pub fn is_in_own_font(&self) -> bool {
        text::is_covered(&self.svg)
    }

    /// The picture as a PNG, at twice the size of the SVG. The system's fonts are opened only for
    /// characters that the built-in one lacks.
    #[cfg(feature = "png")]
    pub fn png(&self) -> Vec<u8> {
        use resvg::tiny_skia::{Pixmap, Transform};
        use resvg::usvg::{Options, Tree, fontdb};

        /// The pixels for each unit of the SVG, enough to be sharp on a slide or a dense screen.
        const PNG_SCALE: f32 = 2.0;

        let mut fonts = fontdb::Database::new();
        text::FONTS.iter().for_each(|font| fonts.load_font_data(font.to_vec()));
        if !self.is_in_own_font() {
            fonts.load_system_fonts();
        }
        let tree =
            Tree::from_str(&self.svg, &Options { fontdb: fonts.into(), ..Options::default() })
                .expect("figures are well-formed, with all their text escaped");
        let pixels = |length: f32| (PNG_SCALE * length).ceil() as u32;
        let mut canvas = Pixmap::new(pixels(tree.size().width()), pixels(tree.size().height()))
            .expect("figures have a width and a height");
        resvg::render(&tree, Transform::from_scale(PNG_SCALE, PNG_SCALE), &mut canvas.as_mut());
        crate::draw::png(canvas.data(), canvas.width() as usize)
    }
}
