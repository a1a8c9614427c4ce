//! What the fuzz targets share.

/// The bytes of an array that share a checksum.
const BLOCK: usize = 1 << 16;

/// A model or index file with its checksums put right, so that damage reaches the checks behind
/// them. Nothing if its lengths do not fit.
pub fn resealed(bytes: &[u8]) -> Option<Vec<u8>> {
    let integer = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let mut sealed = bytes.to_vec();
    let mut seal = |content: std::ops::Range<usize>, at: usize| {
        let checksum = crc32fast::hash(sealed.get(content)?);
        sealed.get_mut(at..at + 4).map(|place| place.copy_from_slice(&checksum.to_le_bytes()))
    };
    if integer(8)? < 2 {
        return seal(0..bytes.len() - 4, bytes.len() - 4).map(|()| sealed);
    }
    let root = (16 + integer(12)? + 32).next_multiple_of(64) - 32;
    let catalog = integer(root + 8)?;
    for entry in (0..integer(root + 4)?).map(|array| catalog + 28 * array) {
        let (start, length) = (integer(entry)?, integer(entry + 8)?);
        let table = start + integer(entry + 16)?;
        for block in 0..length / BLOCK {
            seal(start..start + (block + 1) * BLOCK, table + 4 * block)?;
        }
        seal(start..start + length, entry + 24)?;
    }
    seal(catalog..catalog + integer(root + 16)?, root + 24)?;
    seal(0..root + 28, root + 28)?;
    Some(sealed)
}
