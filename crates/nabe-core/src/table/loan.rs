//! Rows that their owner can still change, such as a NumPy array's.
//!
//! A model copies them if they are small. A copy of large ones would double their memory, and take
//! longer than fitting and a few queries together. So those are shared, with a fingerprint that
//! shows a change.

use std::sync::{Arc, OnceLock};

use nabe_kernels::Isa;
use rayon::prelude::*;

use super::{Matrix, Storage, Values};
use crate::hash::hash_pair;
use crate::{Error, Result};

/// The most lent bytes that are copied. Copying them takes a few milliseconds.
const MAX_COPIED_BYTES: usize = 16 << 20;
/// The number of cells that a quick check compares, beside one whole row. They cost a microsecond
/// or so.
const SAMPLED_CELLS: usize = 64;
/// The number of 32-bit words in the widest vector.
const LANES: usize = 16;

#[derive(Clone)]
pub(super) enum Loan {
    /// The numbers cannot change.
    None,
    Small,
    Large(Arc<Fingerprint>),
}

pub(super) struct Fingerprint {
    sample: Vec<u32>,
    /// The cells' checksum. It is taken by the pass that looks for infinite cells, which all
    /// training rows go through.
    checksum: OnceLock<u64>,
}

impl Matrix {
    /// Marks the numbers as ones that their owner may change after a model was fitted on them.
    #[doc(hidden)]
    pub fn lent(mut self) -> Self {
        self.loan = match size_of_val(self.words()) {
            ..=MAX_COPIED_BYTES => Loan::Small,
            _ => {
                let (sample, checksum) = (self.sample().collect(), OnceLock::new());
                Loan::Large(Fingerprint { sample, checksum }.into())
            }
        };
        self
    }

    /// Copies the numbers if they were lent and are small, so that the matrix owns them.
    #[doc(hidden)]
    pub fn kept(mut self) -> Self {
        if let Loan::Small = self.loan {
            self.storage = match self.values() {
                Values::F32(values) => Storage::F32(values.to_vec().into()),
                Values::F64(values) => Storage::F64(values.to_vec().into()),
            };
            self.loan = Loan::None;
        }
        self
    }

    /// Fails if lent numbers have changed. Unless it is `thorough`, it looks only at a sample, which
    /// shows a shuffle, a refill, and a change to any whole column.
    #[doc(hidden)]
    pub fn check_loan(&self, thorough: bool) -> Result<()> {
        let Loan::Large(known) = &self.loan else { return Ok(()) };
        let is_same = self.sample().eq(known.sample.iter().copied())
            && (!thorough || known.checksum.get().is_none_or(|&sum| sum == self.scan().1));
        if is_same { Ok(()) } else { Err(Error::RowsChanged) }
    }

    /// Takes the checksum of a large loan, and gives whether all its cells are finite.
    pub(super) fn scan_loan(&self) -> Option<bool> {
        let Loan::Large(known) = &self.loan else { return None };
        let (is_finite, checksum) = self.scan();
        known.checksum.get_or_init(|| checksum);
        Some(is_finite)
    }

    fn words(&self) -> &[u32] {
        match self.values() {
            Values::F32(values) => bytemuck::cast_slice(values),
            Values::F64(values) => bytemuck::cast_slice(values),
        }
    }

    fn sample(&self) -> impl Iterator<Item = u32> {
        let words = self.words();
        let spread = (0..SAMPLED_CELLS as u64).map(|at| hash_pair(at, 0) as usize % words.len());
        // Of a double, the second word is the one with the sign and the exponent.
        let spread = spread.map(|at| words[(at | 1).min(words.len() - 1)]);
        words[..words.len() / self.rows()].iter().copied().chain(spread)
    }

    /// Whether every cell is finite, and a checksum that depends on the cells' order.
    fn scan(&self) -> (bool, u64) {
        // Enough to amortise handing work to another thread.
        const CHUNK: usize = 1 << 16;
        // By lane, the least magnitude bits that mean infinity or NaN.
        let infinite = match self.values() {
            Values::F32(_) => [f32::INFINITY.to_bits(); 2],
            Values::F64(_) => bytemuck::cast(f64::INFINITY.to_bits() | u64::from(u32::MAX)),
        };
        let of_chunk = |(at, words): (usize, &[u32])| {
            let (sums, largest) = Isa::current().vectorise(
                #[inline(always)]
                || sums_and_largest(words),
            );
            let is_finite = largest.iter().zip(infinite.iter().cycle()).all(|(it, end)| it < end);
            (is_finite, sums.iter().fold(at as u64, |all, &sum| hash_pair(all, sum.into())))
        };
        let chunks = self.words().par_chunks(CHUNK).enumerate().map(of_chunk);
        chunks.reduce(|| (true, 0), |a, b| (a.0 && b.0, a.1 ^ b.1))
    }
}

/// Returns, for each lane, a rolling sum and the largest word without its sign bit.
#[inline(always)]
fn sums_and_largest(words: &[u32]) -> ([u32; LANES], [u32; LANES]) {
    let (mut sums, mut largest, mut last) = ([0_u32; LANES], [0; LANES], [0; LANES]);
    let (vectors, rest) = words.as_chunks::<LANES>();
    last[..rest.len()].copy_from_slice(rest);
    for vectors in [vectors, &[last]] {
        for vector in vectors {
            for ((sum, largest), &word) in sums.iter_mut().zip(&mut largest).zip(vector) {
                *sum = sum.rotate_left(7).wrapping_add(word);
                *largest = (word & u32::MAX >> 1).max(*largest);
            }
        }
    }
    (sums, largest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_finds_each_kind_of_cell_and_any_one_change() {
        let scan = |values: &[f64]| {
            let singles = Vec::from_iter(values.iter().map(|&value| value as f32));
            let doubles = Matrix::from_f64(values.to_vec(), values.len(), 1).unwrap().scan();
            [doubles, Matrix::from_f32(singles, values.len(), 1).unwrap().scan()]
        };
        let values = Vec::from_iter((0..37).map(|at| f64::from(at) / -3.0));
        let plain = scan(&values);
        assert_eq!(plain.map(|it| it.0), [true; 2]);
        for at in 0..values.len() {
            for cell in [f64::NAN, f64::NEG_INFINITY, 3e38] {
                let mut changed = values.clone();
                changed[at] = cell;
                for (found, plain) in scan(&changed).iter().zip(plain) {
                    assert!(found.0 == cell.is_finite() && found.1 != plain.1, "{cell} at {at}");
                }
            }
        }
    }
}
