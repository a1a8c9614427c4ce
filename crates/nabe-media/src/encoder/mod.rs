//! Pretrained transformers: BERT for sentences, and DINOv2 for pictures.

mod files;
mod hub;
mod text;
mod transformer;
mod vision;
mod weights;

use std::sync::{Arc, Mutex};

use nabe_core::table::{Medium, Pretrained};

use crate::{Error, Listener, Result};
use files::Files;

pub enum Model {
    Text(Box<text::Bert>),
    Image(Box<vision::Dino>),
}

pub struct Encoder {
    pub identity: Pretrained,
    pub model: Model,
}

/// The last that was loaded, so that a program which predicts row by row loads it once. The lock is
/// never waited for, since a fork may have left it held.
static LAST: Mutex<Option<Arc<Encoder>>> = Mutex::new(None);

impl Encoder {
    /// Loads an encoder. It fails if `known` is given and the files differ from it.
    pub fn load(
        name: &str,
        known: Option<&Pretrained>,
        listener: &dyn Listener,
    ) -> Result<Arc<Self>> {
        let last = LAST.try_lock().ok().and_then(|last| last.clone());
        if let Some(last) =
            last.filter(|it| known.is_some_and(|known| known.checksum == it.identity.checksum))
        {
            return Ok(last);
        }
        let revision =
            known.filter(|known| known.name == name).map(|known| known.revision.as_deref());
        if revision == Some(None) && !std::path::Path::new(name).is_dir() {
            let reason = format!("the model's encoder is no longer in {name:?}");
            return Err(Error::refused(
                reason,
                "put it back, or name its new folder as the encoder",
            ));
        }
        let mut files = Files::find(name, revision.flatten(), listener)?;
        let config = files.settings("config.json")?;
        let model = match config["model_type"].as_str() {
            Some("bert") => Model::Text(text::Bert::load(&config, &mut files)?.into()),
            Some("dinov2") => Model::Image(vision::Dino::load(&config, &mut files)?.into()),
            Some(other) => {
                return Err(
                    files.unfit(format!("is of the type {other:?}, which nabe does not run"))
                );
            }
            None => return Err(files.unfit("has no config.json that names its type")),
        };
        let encoder = Arc::new(Self { identity: files.identity(), model });
        if known.is_some_and(|known| known.checksum != encoder.identity.checksum) {
            return Err(Error::refused(
                format!("the encoder {name:?} is not the one that the model was trained with"),
                "restore the encoder's files as they were, or train the model again",
            ));
        }
        LAST.try_lock().into_iter().for_each(|mut last| *last = Some(encoder.clone()));
        Ok(encoder)
    }

    pub fn medium(&self) -> Medium {
        if matches!(self.model, Model::Text(_)) { Medium::Text } else { Medium::Image }
    }

    pub fn width(&self) -> usize {
        match &self.model {
            Model::Text(model) => model.transformer.width,
            Model::Image(model) => model.transformer.width,
        }
    }
}
