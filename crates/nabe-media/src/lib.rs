//! Sound, pictures and sentences as rows of named numbers.
//!
//! An [`Extractor`] is made from the training files, or from the [`Recipe`] that a model kept of
//! them. The features `audio` and `image` are on by default, and `encoder` adds pretrained models.

#[cfg(feature = "audio")]
mod audio;
#[cfg(feature = "encoder")]
mod encoder;
mod extractor;
mod file;
#[cfg(feature = "image")]
mod image;
#[cfg(any(feature = "audio", feature = "image"))]
mod series;

pub use extractor::{Extractor, Input, Row};
pub use file::{MediaFile, medium_of_bytes, medium_of_name};
#[cfg(doc)]
use nabe_core::table::Recipe;

/// The highest rate, in hertz, that sound is brought to. Above its band, lossy formats and their bit
/// rates differ more than sounds do.
pub const MAX_RATE: u32 = 16_000;
/// The longest recording that is read.
pub const MAX_HOURS: u64 = 24;
/// The most pixels in a picture: 16,384 a side.
pub const MAX_PIXELS: u64 = 1 << 28;

/// The reason that no features could be extracted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be opened.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// One file is damaged, of a format that is not read, or past a limit.
    #[error("{0}")]
    Undecodable(String),
    /// No file can be read in this way.
    #[error("{reason}")]
    Refused {
        /// The cause.
        reason: String,
        /// The next step.
        fix: String,
    },
    /// Cancellation, or a lack of memory.
    #[error(transparent)]
    Core(#[from] nabe_core::Error),
}

impl Error {
    fn refused(reason: impl ToString, fix: impl ToString) -> Self {
        Self::Refused { reason: reason.to_string(), fix: fix.to_string() }
    }

    fn undecodable(reason: impl ToString) -> Self {
        Self::Undecodable(reason.to_string())
    }
}

/// The result of drawing numbers.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A small picture of a file: a thumbnail, or a spectrogram.
pub struct Preview {
    /// The width in pixels.
    pub width: usize,
    /// The red, green and blue of each pixel, from the top row down.
    pub rgb: Vec<u8>,
}

/// A receiver of progress reports. `&()` ignores everything.
pub trait Listener: Sync {
    /// A piece of work of `steps` steps starts.
    fn begin(&self, _work: &str, _steps: usize) {}

    /// Reports that this many more steps are done.
    fn advance(&self, _steps: usize) {}

    /// Fails once the caller wants to stop.
    fn check(&self) -> nabe_core::Result<()> {
        Ok(())
    }
}

impl Listener for () {}
