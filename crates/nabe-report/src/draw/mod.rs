//! SVG drawing. Nothing here knows of models.

mod axis;
mod figure;
mod legend;
pub mod palette;
mod panel;
pub mod text;

pub use axis::Axis;
pub use figure::Figure;
pub use legend::{Key, Legend};
pub use panel::{Panel, Pen};

/// Rounds a length to a tenth of a pixel, which keeps files small.
fn px(length: f64) -> f64 {
    (length * 10.0).round() / 10.0
}

/// Encodes RGBA pixels, given from the top row down.
pub fn png(pixels: &[u8], width: usize) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, (pixels.len() / 4 / width) as u32);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_deflate_compression(png::DeflateCompression::Level(3));
    encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(pixels))
        .expect("whole rows can be written to memory");
    file
}
