//! Bounds from rows rounded only to single precision, for too few queries to repay 8-bit codes.

use super::{Candidates, Norm};
use crate::Isa;
use crate::lanes::{Lanes, WIDEST, dispatch};

/// Rows that are summed together, to hide the latency of an addition.
const ROWS: usize = 4;

/// Adds to `list` each of `rows` that may be within its limit. `values` holds their coordinates,
/// each as many as `query` has, which is a [`stride`](super::stride). A Minkowski norm counts as
/// the largest difference, which is below it.
pub fn scan_f32(
    isa: Isa,
    norm: Norm,
    query: &[f32],
    rows: &[u32],
    values: &[f32],
    list: &mut Candidates,
) {
    assert!(query.len().is_multiple_of(WIDEST) && values.len() >= rows.len() * query.len());
    dispatch!(isa, V => match norm {
        Norm::Euclidean => scan::<V, 2>(query, rows, values, list),
        Norm::Manhattan => scan::<V, 1>(query, rows, values, list),
        Norm::Minkowski(_) => scan::<V, 0>(query, rows, values, list),
    });
}

/// `P` is the exponent, or 0 for infinity.
#[inline(always)]
fn scan<V: Lanes, const P: u8>(query: &[f32], rows: &[u32], values: &[f32], list: &mut Candidates) {
    let stride = query.len();
    // Twice the relative error of a lane's sum and the few operations around it.
    let margin = (stride / V::COUNT + 16) as f32 * f32::EPSILON;
    let reach = list.limit / (1.0 - margin);
    let most = if P == 2 { reach * reach } else { reach };
    for first in (0..rows.len()).step_by(ROWS) {
        let mut group = [query; ROWS];
        for n in 0..ROWS {
            group[n] = &values[(first + n).min(rows.len() - 1) * stride..][..stride];
        }
        let mut sums = [V::splat(0.0); ROWS];
        for at in 0..stride / V::COUNT {
            let span = at * V::COUNT..(at + 1) * V::COUNT;
            let query = V::load(&query[span.clone()]);
            for n in 0..ROWS {
                // SAFETY: each of `group` is as long as the query, which has this span.
                let difference = query - V::load(unsafe { group[n].get_unchecked(span.clone()) });
                sums[n] = match P {
                    2 => difference.mul_add(difference, sums[n]),
                    1 => difference.abs() + sums[n],
                    _ => difference.abs().max(sums[n]),
                };
            }
        }
        for n in 0..ROWS {
            let total = if P == 0 { sums[n].largest() } else { sums[n].sum() };
            if total <= most && first + n < rows.len() {
                let distance = if P == 2 { total.sqrt() } else { total };
                list.push(rows[first + n], distance * (1.0 - margin), distance * (1.0 + margin));
            }
        }
    }
}
