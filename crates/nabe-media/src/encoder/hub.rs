//! An encoder's files, from a folder or from the Hugging Face hub and its cache.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use hf_hub::api::sync::{ApiBuilder, ApiError};
use hf_hub::{Cache, Repo, RepoType};
use nabe_core::table::Pretrained;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Error, Listener, Result};

/// Hands out files, and hashes all that it has handed out.
pub struct Files<'a> {
    name: String,
    /// The folder, or the snapshot in the cache.
    folder: PathBuf,
    revision: Option<String>,
    hash: Sha256,
    listener: &'a dyn Listener,
}

struct Download<'a>(&'a dyn Listener);

impl hf_hub::api::Progress for Download<'_> {
    fn init(&mut self, size: usize, name: &str) {
        self.0.begin(&format!("downloading {name}"), size);
    }

    fn update(&mut self, size: usize) {
        self.0.advance(size);
    }

    fn finish(&mut self) {}
}

/// A name and a revision come from a model file too, and become parts of a path and of an address.
fn is_plain(part: &str) -> bool {
    part.starts_with(|it: char| it.is_ascii_alphanumeric())
        && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

impl<'a> Files<'a> {
    pub fn find(name: &str, revision: Option<&str>, listener: &'a dyn Listener) -> Result<Self> {
        let mut files = Self {
            name: name.into(),
            folder: name.into(),
            revision: None,
            hash: Sha256::new(),
            listener,
        };
        if files.folder.is_dir() {
            files.name = std::path::absolute(name)?.to_string_lossy().into();
            return Ok(files);
        }
        if !name.splitn(2, '/').chain(revision).all(is_plain) {
            return Err(Error::refused(
                format!(
                    "the encoder {name:?} is neither a folder nor a name on the Hugging Face hub"
                ),
                "give the encoder's folder, or a name such as sentence-transformers/all-MiniLM-L6-v2",
            ));
        }
        let cache = Cache::from_env();
        let snapshots = cache.path().join(Repo::model(name.into()).folder_name()).join("snapshots");
        let config = match revision {
            Some(revision) => snapshots.join(revision).join("config.json"),
            None => match cache.model(name.into()).get("config.json") {
                Some(path) => path,
                None => files.download("config.json")?.ok_or_else(|| files.lacks("config.json"))?,
            },
        };
        files.folder = config.parent().unwrap_or(Path::new("")).into();
        files.revision = files.folder.file_name().map(|commit| commit.to_string_lossy().into());
        Ok(files)
    }

    /// Nothing if the hub has no such file.
    fn download(&self, file: &str) -> Result<Option<PathBuf>> {
        let fetch = || {
            let revision = self.revision.clone().unwrap_or("main".into());
            let repo = Repo::with_revision(self.name.clone(), RepoType::Model, revision);
            ApiBuilder::from_env()
                .build()?
                .repo(repo)
                .download_with_progress(file, Download(self.listener))
        };
        self.listener.check()?;
        match fetch() {
            Ok(path) => Ok(Some(path)),
            Err(ApiError::RequestError(error)) if matches!(*error, ureq::Error::Status(404, _)) => {
                Ok(None)
            }
            Err(error) => Err(Error::refused(
                format!("the encoder {:?} could not be downloaded: {error}", self.name),
                "check its name and the network, or give the folder that holds it",
            )),
        }
    }

    fn lacks(&self, file: &str) -> Error {
        self.unfit(format!("has no {file}"))
    }

    pub fn unfit(&self, fault: impl std::fmt::Display) -> Error {
        Error::refused(
            format!("the encoder {:?} {fault}", self.name),
            "use a BERT or DINOv2 model with safetensors weights, such as \
             sentence-transformers/all-MiniLM-L6-v2 or facebook/dinov2-small",
        )
    }

    fn optional(&mut self, file: &str) -> Result<Option<Vec<u8>>> {
        let path = self.folder.join(file);
        if let Some(revision) = self.revision.as_ref().filter(|_| !path.exists()) {
            // The hub's own clients mark an absent file so, and then need no network to know it.
            let root = self.folder.ancestors().nth(2).unwrap_or(&self.folder);
            let mark = root.join(".no_exist").join(revision).join(file);
            if !mark.exists() && self.download(file)?.is_none() {
                mark.parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::write(mark, [])?;
            }
        }
        match fs::read(path) {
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
        self.optional(file)?.ok_or_else(|| self.lacks(file))
    }

    /// Null if there is no such file.
    pub fn settings(&mut self, file: &str) -> Result<Value> {
        let Some(bytes) = self.optional(file)? else { return Ok(Value::Null) };
        serde_json::from_slice(&bytes)
            .map_err(|error| self.unfit(format!("has a damaged {file}: {error}")))
    }

    pub fn identity(self) -> Pretrained {
        let checksum = self.hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Pretrained { name: self.name, revision: self.revision, checksum }
    }
}
