//! Whole numbers that a byte holds exactly, once the lowest is taken from them.

use crate::dense::ROUNDER;
use crate::{Floats, Isa};

/// Each value less `lowest`, if all of those are bytes.
pub fn encode(isa: Isa, values: Floats, lowest: f64) -> Option<Vec<u8>> {
    #[inline(always)]
    fn narrow<T: Copy + Into<f64>>(values: &[T], lowest: f64) -> Option<Vec<u8>> {
        let (mut bytes, mut is_exact) = (vec![0; values.len()], true);
        for (byte, &value) in bytes.iter_mut().zip(values) {
            *byte = (value.into() - lowest + ROUNDER).to_bits() as u8;
            is_exact &= f64::from(*byte) + lowest == value.into();
        }
        is_exact.then_some(bytes)
    }
    isa.vectorise(
        #[inline(always)]
        || match values {
            Floats::F32(values) => narrow(values, lowest),
            Floats::F64(values) => narrow(values, lowest),
        },
    )
}

/// The Euclidean distance from a query to the start of a row. Sums of whole numbers are exact, so it
/// has the bits of the reference distance.
pub fn distance(isa: Isa, query: &[u8], row: &[u8]) -> f64 {
    // The sum of 2¹⁵ squares of bytes, for the widest row, just fits.
    let sum = isa.vectorise(
        #[inline(always)]
        || {
            let mut sum = 0;
            for (&q, &x) in query.iter().zip(&row[..query.len()]) {
                let difference = i32::from(q) - i32::from(x);
                sum += difference * difference;
            }
            sum
        },
    );
    f64::from(sum).sqrt()
}
