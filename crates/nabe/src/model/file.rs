//! The model file. All integers are little-endian.
//!
//! | Bytes | Content |
//! |---|---|
//! | 8 | `\x89NABE\r\n\x1a` |
//! | 4 | format version |
//! | 4 | length of the header |
//! | | header: JSON with the spec, target and columns, for people and other tools |
//! | | body: MessagePack with named fields, which is all that loading uses |
//! | 4 | CRC-32 of everything before |

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use super::{Model, Saved};
use crate::error::intact;
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"\x89NABE\r\n\x1a";
const FORMAT: u32 = 1;
/// The largest file that is opened.
const MOST_BYTES: u64 = 64 << 30;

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
        let header = header.to_string();
        let mut bytes = [
            MAGIC,
            &FORMAT.to_le_bytes()[..],
            &(header.len() as u32).to_le_bytes(),
            header.as_bytes(),
        ]
        .concat();
        rmp_serde::encode::write_named(&mut bytes, &self.saved).map_err(std::io::Error::other)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// Runs no code from the bytes, and checks that all their parts fit together.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let cut_short = || Error::Damaged("it is cut short".into());
        let (version, rest) = bytes
            .strip_prefix(MAGIC)
            .ok_or(Error::NotAModel)?
            .split_first_chunk()
            .ok_or_else(cut_short)?;
        if let found @ 2.. = u32::from_le_bytes(*version) {
            return Err(Error::NewerFormat { found, supported: FORMAT });
        }
        let (content, checksum) = rest.split_last_chunk().ok_or_else(cut_short)?;
        if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(*checksum)
        {
            return Err(Error::Damaged(
                "its checksum does not match, so it was cut short or altered".into(),
            ));
        }
        let (header, rest) = content.split_first_chunk().ok_or_else(cut_short)?;
        let mut body = rmp_serde::Deserializer::from_read_ref(
            rest.get(u32::from_le_bytes(*header) as usize..).ok_or_else(cut_short)?,
        );
        body.set_max_depth(32);
        let saved: Saved = serde::Deserialize::deserialize(&mut body)
            .map_err(|error| Error::Damaged(error.to_string()))?;
        intact(saved.target.is_sound(), "classes")?;
        saved.encoder.validate(bytes.len())?;
        Self::build(saved, &())
    }

    /// Writes beside `path` and then renames, so that an earlier file is whole until this one is.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        // Through a link, the file that it points to is the one to replace.
        let path = fs::canonicalize(&path).unwrap_or_else(|_| path.as_ref().to_owned());
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut draft = tempfile::Builder::new()
            .prefix(".nabe-")
            .make_in(folder, |path| File::create_new(path))?;
        if let Ok(earlier) = fs::metadata(&path) {
            if !earlier.is_file() {
                return Err(std::io::Error::other("it is not a regular file").into());
            }
            draft.as_file().set_permissions(earlier.permissions())?;
        }
        draft.write_all(&self.to_bytes()?)?;
        draft.as_file().sync_all()?;
        draft.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    }

    /// Opens a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        (&file).take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
        if bytes != MAGIC {
            return Err(Error::NotAModel);
        }
        if file.metadata()?.len() > MOST_BYTES {
            return Err(Error::Damaged(format!(
                "it is past the limit of {} GiB",
                MOST_BYTES >> 30
            )));
        }
        (&file).read_to_end(&mut bytes)?;
        Self::from_bytes(&bytes)
    }
}
