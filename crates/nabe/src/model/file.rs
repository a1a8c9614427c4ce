//! Saving and opening a model.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use super::Model;
use crate::format::{self, MAGIC};
use crate::{Error, Result};

/// The largest file that is opened.
const MAX_BYTES: u64 = 64 << 30;

impl Model {
    /// The bytes of its model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let header = serde_json::json!({
            "spec": self.tuned_spec(),
            "target": self.target(),
            "task": self.task(),
            "classes": self.classes(),
            "columns": self.features(),
        });
        format::write(&header.to_string(), &self.state)
    }

    /// Runs no code from the bytes, and checks that all their parts fit together.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::build(format::read(bytes)?, &())
    }

    /// Writes a temporary file beside `path` and renames it, so that an existing file is replaced
    /// atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        // Through a link, the file that it points to is the one to replace.
        let path = fs::canonicalize(&path).unwrap_or_else(|_| path.as_ref().to_owned());
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut temporary = tempfile::Builder::new()
            .prefix(".nabe-")
            .make_in(folder, |path| File::create_new(path))?;
        if let Ok(earlier) = fs::metadata(&path) {
            if !earlier.is_file() {
                return Err(std::io::Error::other("it is not a regular file").into());
            }
            temporary.as_file().set_permissions(earlier.permissions())?;
        }
        temporary.write_all(&self.to_bytes()?)?;
        temporary.as_file().sync_all()?;
        temporary.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    }

    /// Opens a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        (&file).take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
        if bytes != MAGIC {
            return Err(Error::NotAModel);
        }
        if file.metadata()?.len() > MAX_BYTES {
            return Err(Error::Damaged(format!("it is past the limit of {} GiB", MAX_BYTES >> 30)));
        }
        (&file).read_to_end(&mut bytes)?;
        Self::from_bytes(&bytes)
    }
}
