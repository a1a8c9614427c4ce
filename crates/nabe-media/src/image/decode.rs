//! A picture's pixels, upright and on white.

use std::io::{Cursor, Read};

use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbImage};

use crate::{Error, MAX_PIXELS, MediaFile, Result};

/// No picture within the limit of pixels needs more, at 16 bits for each of four channels.
const MAX_BYTES: u64 = 8 * MAX_PIXELS;

fn undecodable(error: ImageError) -> Error {
    match error {
        ImageError::Unsupported(_) => Error::undecodable("it is not a PNG, JPEG or WebP picture"),
        ImageError::IoError(_) => Error::undecodable("it is cut short"),
        error => Error::undecodable(error.to_string().trim()),
    }
}

pub fn decode(file: &MediaFile) -> Result<RgbImage> {
    let too_large = || {
        Error::undecodable(format!("it is past the limit of {} megapixels", MAX_PIXELS / 1_000_000))
    };
    let (mut source, mut bytes) = (file.open()?, Vec::new());
    if source.size() > MAX_BYTES {
        return Err(too_large());
    }
    source.read_to_end(&mut bytes)?;
    let mut reader = ImageReader::new(Cursor::new(&bytes)).with_guessed_format()?;
    if reader.format() == Some(ImageFormat::Jpeg) && !has_jpeg_end(&bytes) {
        return Err(Error::undecodable("it is cut short"));
    }
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(MAX_BYTES);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(undecodable)?;
    let (width, height) = decoder.dimensions();
    match u64::from(width) * u64::from(height) {
        0 => return Err(Error::undecodable("it has no pixels")),
        pixels if pixels > MAX_PIXELS => return Err(too_large()),
        // The pixels as they are stored, then in colour, and then turned.
        pixels => nabe_core::memory::require((decoder.total_bytes() + 7 * pixels) as f64, || {
            (format!("a picture of {width} × {height} pixels"), "scale it down first".into())
        })?,
    }
    let orientation = decoder.orientation().map_err(undecodable)?;
    let mut picture = DynamicImage::from_decoder(decoder).map_err(undecodable)?;
    picture.apply_orientation(orientation);
    if !picture.color().has_alpha() {
        return Ok(picture.into_rgb8());
    }
    let picture = picture.into_rgba8();
    Ok(RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let [red, green, blue, alpha] = picture.get_pixel(x, y).0.map(u32::from);
        [red, green, blue].map(|value| (255 - ((255 - value) * alpha + 127) / 255) as u8).into()
    }))
}

/// The decoder fills what a short file lacks with grey, and says nothing. This steps over the
/// segments before the first scan, which may hold a whole thumbnail, and looks for the end after it.
fn has_jpeg_end(bytes: &[u8]) -> bool {
    let mut rest = &bytes[2..];
    while let [0xff, marker, high, low, ..] = *rest
        && !matches!(marker, 0xda | 0xff)
    {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).rev().any(|pair| pair == [0xff, 0xd9])
}
