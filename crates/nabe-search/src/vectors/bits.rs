//! The Hamming distance between packed bits, by a scan.

use nabe_kernels::Isa;

use super::{Chunks, Elements};
use crate::Hit;
use crate::approximate::keep_nearest;

/// The first `k` rows within `reach`, in order, among those that `allows` passes.
pub(super) fn nearest(
    rows: &Chunks,
    query: &[u8],
    (k, reach): (usize, f64),
    allows: impl Fn(u32) -> bool,
) -> Vec<Hit> {
    let (mut hits, mut first, mut beyond) = (Vec::new(), 0, (reach as u32).saturating_add(1));
    let (words, rest) = query.as_chunks::<8>();
    for run in &rows.runs {
        let Elements::U8(bytes) = run else { continue };
        Isa::current().vectorise(
            #[inline(always)]
            || {
                for (row, bytes) in (first..).zip(bytes.chunks_exact(query.len())) {
                    let (own, own_rest) = bytes.as_chunks::<8>();
                    let mut count = 0;
                    for (a, b) in own.iter().zip(words) {
                        count += (u64::from_ne_bytes(*a) ^ u64::from_ne_bytes(*b)).count_ones();
                    }
                    own_rest.iter().zip(rest).for_each(|(a, b)| count += (a ^ b).count_ones());
                    if count < beyond && allows(row) {
                        hits.push(Hit { distance: count.into(), row });
                        if hits.len() / 2 >= k {
                            keep_nearest(&mut hits, k);
                            hits.truncate(k);
                            // Between equals the oldest wins, so a later row must be nearer.
                            beyond = hits[k - 1].distance as u32;
                        }
                    }
                }
            },
        );
        first += (bytes.len() / query.len()) as u32;
    }
    keep_nearest(&mut hits, k);
    hits
}
