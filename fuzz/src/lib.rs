//! What the fuzz targets share.

/// The bytes of data that share a checksum.
const BLOCK: usize = 1 << 16;

/// A model or index file with its checksums put right, so that damage reaches the checks behind
/// them. Nothing if its lengths do not fit.
pub fn resealed(bytes: &[u8]) -> Option<Vec<u8>> {
    let seal = |content: &[u8]| [content, &crc32fast::hash(content).to_le_bytes()].concat();
    let integer = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    if integer(8)? < 2 {
        return Some(seal(&bytes[..bytes.len() - 4]));
    }
    let sizes = 16 + integer(12)?;
    let start = (sizes + 24 + integer(sizes + 8)? + 4).next_multiple_of(64);
    let data = bytes.get(start..start + integer(sizes + 16)?)?;
    let checksums = data.chunks(BLOCK).flat_map(|block| crc32fast::hash(block).to_le_bytes());
    Some(
        seal(&bytes[..start - 4])
            .into_iter()
            .chain(data.iter().copied())
            .chain(checksums)
            .collect(),
    )
}
