//! A hash that is the same on every platform and in every release.

/// Hashes two numbers, for pseudo-random draws that must not depend on batches or threads.
#[inline]
pub fn hash_pair(a: u64, b: u64) -> u64 {
    let fold = |x: u64, odd: u64| {
        let product = u128::from(x) * u128::from(odd);
        (product >> 64) as u64 ^ product as u64
    };
    let first = fold(a ^ 0x243f_6a88_85a3_08d3, 0x9e37_79b9_7f4a_7c15);
    fold(first ^ b, 0xb7e1_5162_8aed_2a6b)
}
