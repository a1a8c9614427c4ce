//! The choice of a recipe, and its use on many files at once.

use std::panic::{AssertUnwindSafe, catch_unwind};

use nabe_core::table::{Medium, Recipe};
#[cfg(any(feature = "audio", feature = "image"))]
use rayon::prelude::*;

use crate::{Error, Listener, MediaFile, Preview, Result};

/// The version of every recipe so far. A change to any feature must raise it, and keep the code of
/// the earlier ones, since saved models need their numbers.
const VERSION: u32 = 1;

/// The input that one row's features are extracted from.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// Sound or a picture.
    File(&'a MediaFile),
    /// A text.
    Text(&'a str),
}

/// The features of one input.
#[derive(Clone, Debug)]
pub struct Row {
    /// The feature values, as many as the recipe has names.
    pub numbers: Vec<f32>,
    /// The file's own sampling rate, if it is sound.
    pub rate: Option<u32>,
}

enum Method {
    #[cfg(feature = "audio")]
    Audio(Box<crate::audio::Analyser>),
    #[cfg(feature = "image")]
    Image(&'static crate::image::Dictionary),
    #[cfg(feature = "encoder")]
    Encoder(std::sync::Arc<crate::encoder::Encoder>),
}

/// An extractor of the features of one recipe.
pub struct Extractor {
    recipe: Recipe,
    method: Method,
}

#[cfg(not(all(feature = "audio", feature = "encoder")))]
fn not_built(what: &str, feature: &str) -> Error {
    Error::refused(
        format!("this build of nabe has no support for {what}"),
        format!(
            "build it with --features {feature}, or install the Python package, whose command has it"
        ),
    )
}

/// Runs a decoder, and turns a panic into an error. Decoders have the odd panic on a damaged file,
/// which must not end the reading of the others.
#[cfg_attr(not(any(feature = "audio", feature = "image")), expect(dead_code))]
pub(crate) fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode))
        .unwrap_or_else(|_| Err(Error::undecodable("it is damaged")))
}

impl Extractor {
    /// Creates an extractor of features that need no download. Sound is resampled to a rate that
    /// all of `files` reach.
    #[cfg_attr(not(feature = "audio"), expect(unused_variables))]
    pub fn new(medium: Medium, files: &[&MediaFile]) -> Result<Self> {
        #[cfg(feature = "audio")]
        if medium == Medium::Audio {
            let own = |file: &&MediaFile| guarded(|| crate::audio::rate_of(file)).ok();
            let lowest = files.par_iter().filter_map(own).min();
            return Self::built_in(
                medium,
                Some(crate::audio::common_rate(lowest.unwrap_or(u32::MAX))),
            );
        }
        Self::built_in(medium, None)
    }

    fn built_in(medium: Medium, rate: Option<u32>) -> Result<Self> {
        let found: Result<(Vec<(String, usize)>, Method)> = match (medium, rate) {
            #[cfg(feature = "audio")]
            (Medium::Audio, Some(rate)) if crate::audio::common_rate(rate) == rate => {
                let analyser = crate::audio::Analyser::new(rate);
                Ok((analyser.names(), Method::Audio(analyser.into())))
            }
            #[cfg(feature = "image")]
            (Medium::Image, _) => {
                let dictionary = crate::image::Dictionary::shared();
                Ok((dictionary.names(), Method::Image(dictionary)))
            }
            #[cfg(not(feature = "audio"))]
            (Medium::Audio, _) => Err(not_built("sound", "audio")),
            #[cfg(not(feature = "image"))]
            (Medium::Image, _) => Err(not_built("pictures", "image")),
            _ => Err(unknown_recipe()),
        };
        let (names, method) = found?;
        Ok(Self { recipe: Recipe { medium, version: VERSION, rate, encoder: None, names }, method })
    }

    /// Creates an extractor with the model in this folder, or else of this name on the Hugging Face
    /// hub, which is downloaded unless it is in the cache. The model says whether it takes text or
    /// pictures.
    pub fn pretrained(name: &str, listener: &dyn Listener) -> Result<Self> {
        Self::encoding(name, None, listener)
    }

    #[cfg_attr(not(feature = "encoder"), expect(unused_variables))]
    fn encoding(name: &str, known: Option<&Recipe>, listener: &dyn Listener) -> Result<Self> {
        #[cfg(feature = "encoder")]
        {
            let known = known.and_then(|recipe| recipe.encoder.as_ref());
            let encoder = crate::encoder::Encoder::load(name, known, listener)?;
            let recipe = Recipe {
                medium: encoder.medium(),
                version: VERSION,
                rate: None,
                encoder: Some(known.unwrap_or(&encoder.identity).clone()),
                names: vec![("embedding_#".into(), encoder.width())],
            };
            Ok(Self { recipe, method: Method::Encoder(encoder) })
        }
        #[cfg(not(feature = "encoder"))]
        Err(not_built("pretrained encoders", "encoder"))
    }

    /// Creates an extractor of the features that a model was trained on. `moved` says where its
    /// encoder is now.
    pub fn for_recipe(
        recipe: &Recipe,
        moved: Option<&str>,
        listener: &dyn Listener,
    ) -> Result<Self> {
        let extractor = match &recipe.encoder {
            Some(encoder) => {
                Self::encoding(moved.unwrap_or(&encoder.name), Some(recipe), listener)?
            }
            None => Self::built_in(recipe.medium, recipe.rate)?,
        };
        if extractor.recipe == *recipe { Ok(extractor) } else { Err(unknown_recipe()) }
    }

    /// The recipe that a model must keep to extract the same features again.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// Returns each input's features, or the reason that it has none. Progress advances by inputs.
    #[cfg_attr(not(any(feature = "audio", feature = "image")), expect(unused_variables))]
    pub fn extract(&self, inputs: &[Input], listener: &dyn Listener) -> Result<Vec<Result<Row>>> {
        #[cfg(any(feature = "audio", feature = "image"))]
        let each = |draw: &(dyn Fn(&MediaFile) -> Result<Row> + Sync)| {
            let one = |input: &Input| {
                listener.check()?;
                let Input::File(file) = input else {
                    return Ok(Err(Error::undecodable("it is text")));
                };
                match guarded(|| draw(file)) {
                    Err(Error::Core(error)) => Err(error.into()),
                    row => Ok(row).inspect(|_| listener.advance(1)),
                }
            };
            inputs.par_iter().with_max_len(1).map(one).collect::<Result<Vec<_>>>()
        };
        match self.method {
            #[cfg(feature = "audio")]
            Method::Audio(ref analyser) => each(&|file| analyser.row(file, listener)),
            #[cfg(feature = "image")]
            Method::Image(dictionary) => each(&|file| dictionary.row(file)),
            #[cfg(feature = "encoder")]
            Method::Encoder(ref encoder) => match &encoder.model {
                crate::encoder::Model::Text(model) => model.rows(inputs, listener),
                crate::encoder::Model::Image(model) => each(&|file| model.row(file)),
            },
        }
    }
}

fn unknown_recipe() -> Error {
    Error::refused(
        "the model's features follow a recipe that this version of nabe does not have",
        "use the version that trained it, or train it again",
    )
}

impl MediaFile {
    /// A thumbnail of a picture, or a spectrogram of the start of a sound.
    pub fn preview(&self, medium: Medium) -> Result<Preview> {
        match medium {
            #[cfg(feature = "audio")]
            Medium::Audio => guarded(|| crate::audio::spectrogram(self)),
            #[cfg(feature = "image")]
            Medium::Image => guarded(|| crate::image::thumbnail(self)),
            _ => Err(Error::undecodable("it has no picture")),
        }
    }
}
