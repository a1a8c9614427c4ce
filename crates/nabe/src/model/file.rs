//! Saving and opening a model.

use std::io::Write;
use std::path::Path;

use super::Model;
use crate::Result;
use crate::format::{self, Opened};
use crate::models::ModelState;

impl Model {
    /// The bytes of its model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes).map(|()| bytes)
    }

    /// Writes its model file, without making a copy of its rows.
    pub fn write_to(&self, file: &mut dyn Write) -> Result<()> {
        let header = serde_json::json!({
            "spec": self.tuned_spec(),
            "target": self.target(),
            "task": self.task(),
            "classes": self.classes(),
            "columns": self.features(),
        });
        let state =
            ModelState { prebuilt: self.estimator(&())?.prebuilt(true), ..self.state.clone() };
        self.intact(format::write_model(&header.to_string(), &state, file))
    }

    /// Runs no code from the bytes, and checks that all their parts fit together.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::open(Opened::from_bytes(bytes)?)
    }

    /// Writes a temporary file beside `path` and renames it, so that an existing file is replaced
    /// atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        format::replace(path.as_ref(), &|file| self.write_to(file))
    }

    /// Opens a model file. A large one is mapped, and each block is checked when it is first used.
    /// Such a file may be replaced or removed while the model lives, but not rewritten in place.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(Opened::from_path(path.as_ref())?)
    }

    fn open(file: Opened) -> Result<Self> {
        let model = Self::unbuilt(file.model()?, file.mapping())?;
        let can_wait = model.file.as_ref().is_some_and(|file| file.is_mapped());
        if can_wait && model.state.rows.is_some() { Ok(model) } else { model.built(&()) }
    }

    /// Reads all of the file that it was opened from, and fails if any part is damaged.
    pub fn verify(&self) -> Result<()> {
        self.file.iter().for_each(|file| file.check_all());
        self.intact(self.estimator(&()).map(drop))
    }
}
