//! The model file: its container, and one folder of frozen structs for each version of the body.
//!
//! | Bytes | Content, with integers little-endian |
//! |---|---|
//! | 8 | `\x89NABE\r\n\x1a` |
//! | 4 | format version |
//! | 4 | length of the header |
//! | | header: JSON with the spec, target and columns, for people and other tools |
//! | | body: MessagePack with named fields, which is all that loading uses |
//! | 4 | CRC-32 of everything before |

mod convert;
mod v1;

use serde::Deserialize;

use crate::error::ensure_valid;
use crate::models::ModelState;
use crate::{Error, Result};
use convert::Stored;

pub(crate) const MAGIC: &[u8; 8] = b"\x89NABE\r\n\x1a";
const VERSION: u32 = 1;

pub(crate) fn write(header: &str, state: &ModelState) -> Result<Vec<u8>> {
    let [version, length] = [VERSION, header.len() as u32].map(u32::to_le_bytes);
    let mut bytes = [MAGIC, &version[..], &length, header.as_bytes()].concat();
    rmp_serde::encode::write_named(&mut bytes, &v1::Body::store(state))
        .map_err(std::io::Error::other)?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Ok(bytes)
}

pub(crate) fn read(bytes: &[u8]) -> Result<ModelState> {
    let cut_short = || Error::Damaged("it is cut short".into());
    let rest = bytes.strip_prefix(MAGIC).ok_or(Error::NotAModel)?;
    let (version, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
    let found = u32::from_le_bytes(*version);
    if found > VERSION {
        return Err(Error::NewerFormat { found, supported: VERSION });
    }
    let (content, checksum) = rest.split_last_chunk().ok_or_else(cut_short)?;
    if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
        let cause = "its checksum does not match, so it was cut short or altered";
        return Err(Error::Damaged(cause.into()));
    }
    let (header, rest) = content.split_first_chunk().ok_or_else(cut_short)?;
    let body = rest.get(u32::from_le_bytes(*header) as usize..).ok_or_else(cut_short)?;
    let mut body = rmp_serde::Deserializer::from_read_ref(body);
    body.set_max_depth(32);
    let body =
        v1::Body::deserialize(&mut body).map_err(|error| Error::Damaged(error.to_string()))?;
    let state = body.into_state().map_err(|error| match error {
        Error::Damaged(_) => error,
        _ => Error::Damaged(error.to_string()),
    })?;
    ensure_valid(state.target.is_valid(), "classes")?;
    state.encoder.validate(bytes.len())?;
    Ok(state)
}
