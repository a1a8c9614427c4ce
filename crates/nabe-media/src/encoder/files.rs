//! An encoder's files, from a folder or from the hub, and their checksum.

use std::io::ErrorKind;
use std::path::Path;

use nabe_core::table::Pretrained;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::hub::Snapshot;
use crate::{Error, Listener, Result};

/// Hands out files, and hashes all that it has handed out.
pub struct Files<'a> {
    /// The model's name on the hub, or else its folder.
    name: String,
    snapshot: Option<Snapshot>,
    hash: Sha256,
    listener: &'a dyn Listener,
}

impl<'a> Files<'a> {
    pub fn find(name: &str, revision: Option<&str>, listener: &'a dyn Listener) -> Result<Self> {
        let (name, snapshot) = match Path::new(name).is_dir() {
            true => (std::path::absolute(name)?.to_string_lossy().into(), None),
            false => (name.into(), Some(Snapshot::find(name, revision)?)),
        };
        Ok(Self { name, snapshot, hash: Sha256::new(), listener })
    }

    pub fn unfit(&self, fault: impl std::fmt::Display) -> Error {
        Error::refused(
            format!("the encoder {:?} {fault}", self.name),
            "use a BERT or DINOv2 model with safetensors weights, such as \
             sentence-transformers/all-MiniLM-L6-v2 or facebook/dinov2-small",
        )
    }

    fn optional(&mut self, file: &str) -> Result<Option<Vec<u8>>> {
        let path = match &self.snapshot {
            Some(snapshot) => snapshot.fetch(file, self.listener)?,
            None => Path::new(&self.name).join(file),
        };
        match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.unfit(format!("has a {file} that cannot be read: {error}"))),
            Ok(bytes) => {
                self.hash.update((bytes.len() as u64).to_le_bytes());
                self.hash.update(&bytes);
                Ok(Some(bytes))
            }
        }
    }

    pub fn bytes(&mut self, file: &str) -> Result<Vec<u8>> {
        self.optional(file)?.ok_or_else(|| self.unfit(format!("has no {file}")))
    }

    /// Reads a JSON file of settings. Returns null if there is no such file.
    pub fn settings(&mut self, file: &str) -> Result<Value> {
        let Some(bytes) = self.optional(file)? else { return Ok(Value::Null) };
        serde_json::from_slice(&bytes)
            .map_err(|error| self.unfit(format!("has a damaged {file}: {error}")))
    }

    pub fn identity(self) -> Pretrained {
        let checksum = self.hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Pretrained { name: self.name, revision: self.snapshot.map(|it| it.revision), checksum }
    }
}
