//! Lower bounds for any exponent p, in `f32`. The symbols are those of [`super`].
//!
//! Invariant: any p-norm of a row's gaps is at most its distance.
//!
//! Proof: rounding moves a coordinate by at most half a step. So its gap, which is `|q_i − x̂_i|`
//! less that half, is at most `|q_i − x_i|`. A missing coordinate has no gap.
//!
//! The margins are these.
//!
//! - The half step is taken as 0.501 steps, which covers a few u of up to 127 steps.
//! - A gap also loses 10⁻⁶ of the query's residual and 10⁻¹⁵ of its coordinate, for narrowing to
//!   `f32` and for the last bits of the `f64` values.
//! - For p = 1 the sum is multiplied by 0.998, since one `f32` sum of n terms is off by at most n
//!   u < 0.002.
//! - Powers come from cubics for log₂ and 2ˣ. The logarithm is lowered by 0.002, which exceeds its
//!   error. The exponent is lowered by 0.004, a factor of 0.9972, for the exponential and the sum.
//!   A test holds the result below 0.998 of the true power.

use super::euclidean::{ZERO_POINT, encode_full_row};
use super::tile::{Panel, Tile};
use super::{
    CodeFactors, PADDED_ROWS as PANEL, Prune, QuantizedBlock, Quantizer, QueryBatch, set_bits,
};
use crate::lanes::dispatch;

pub(super) struct Minkowski;

/// The code of NaN, which rounding never gives.
const ABSENT: u8 = 0;

impl Quantizer for Minkowski {
    #[inline(always)]
    fn layout<V: Tile>() -> Panel {
        Panel { rows: PANEL, group: 1 }
    }

    #[inline(always)]
    fn encode_row<V: Tile>(residual: &[f32], _: f32, codes: &mut [u8]) -> CodeFactors<f32> {
        let factors = encode_full_row::<V>(residual, codes);
        for (code, offset) in codes.iter_mut().zip(residual) {
            *code = if offset.is_nan() { ABSENT } else { *code };
        }
        factors
    }
}

pub(super) fn scan(
    block: &QuantizedBlock,
    p: f64,
    batch: &mut QueryBatch,
    queries: &[u32],
    prune: Prune,
) {
    let stride = block.origin.len();
    let mut columns = Vec::with_capacity(stride);
    for &query in queries {
        let point = &batch.points[query as usize * stride..][..stride];
        dispatch!(block.isa, V => block.residual::<V>(point, &mut batch.residual));
        // The slack covers narrowing the offset, and the last bits of the coordinates themselves.
        let slack = |offset: f32, value: f64| 1e-6 * offset.abs() + 1e-15 * value.abs() as f32;
        columns.clear();
        columns
            .extend(batch.residual.iter().zip(point).map(|(&at, &value)| (at, slack(at, value))));
        let list = &mut batch.lists[query as usize];
        for first in (0..block.rows.len()).step_by(PANEL) {
            // Powers are taken of gaps as shares of the limit, where they matter most.
            let unit = if list.limit.is_finite() { list.limit } else { 1.0 };
            let (totals, within) = block.isa.vectorise(
                #[inline(always)]
                || totals(block, first, &columns, p, (unit, list.limit)),
            );
            for at in set_bits(within) {
                let plain = p == 1.0 || p.is_infinite();
                let total = f64::from(totals[at]);
                let low = if plain { total } else { f64::from(unit) * total.powf(1.0 / p) } as f32;
                list.push(block.rows[first + at].to_bits(), low, low);
            }
            if list.len() >= list.crowded {
                prune(query as usize, list);
            }
        }
    }
}

/// The total of the gaps for each of a panel's rows, and which rows that leaves within the limit.
#[inline(always)]
fn totals(
    block: &QuantizedBlock,
    first: usize,
    columns: &[(f32, f32)],
    p: f64,
    (unit, limit): (f32, f32),
) -> ([f32; PANEL], u64) {
    let panel = &block.codes[first * block.width..][..PANEL * block.width];
    let steps = &block.factors[3 * first..].as_chunks().0[0];
    let (totals, most) = if p.is_infinite() {
        (gather(panel, steps, columns, larger), limit)
    } else if p == 1.0 {
        (gather(panel, steps, columns, |sum, gap| sum + 0.998 * larger(0.0, gap)), limit)
    } else {
        let (p, log_unit) = (p.min(1e30) as f32, unit.log2());
        let sums = gather(
            panel,
            steps,
            columns,
            #[inline(always)]
            |sum, gap| sum + power_below(gap, log_unit, p),
        );
        (sums, limit / unit)
    };
    let mut within = 0;
    for row in 0..PANEL {
        within |= u64::from((totals[row] <= most) & !steps[row].is_nan()) << row;
    }
    (totals, within)
}

#[inline(always)]
fn gather(
    panel: &[u8],
    steps: &[f32; PANEL],
    columns: &[(f32, f32)],
    join: impl Fn(f32, f32) -> f32,
) -> [f32; PANEL] {
    let mut totals = [0.0; PANEL];
    for (codes, &(offset, slack)) in panel.as_chunks::<PANEL>().0.iter().zip(columns) {
        for row in 0..PANEL {
            let code = f32::from(codes[row]) - ZERO_POINT;
            let gap = (offset - code * steps[row]).abs() - 0.501 * steps[row] - slack;
            totals[row] = join(totals[row], if codes[row] == ABSENT { 0.0 } else { gap });
        }
    }
    totals
}

/// Ignores a NaN on the right.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if b > a { b } else { a }
}

/// A little less than (gap / unit)ᵖ, or zero for a gap that is not positive. Cubics stand in for
/// the logarithm and the exponential; what is subtracted outweighs their errors and the sum's.
#[inline(always)]
pub(super) fn power_below(gap: f32, log_unit: f32, p: f32) -> f32 {
    const ONE: u32 = 127 << 23;
    let bits = gap.to_bits();
    let f = f32::from_bits(bits & 0x7f_ffff | ONE) - 1.0;
    let log = bits as i32 as f32 / (1 << 23) as f32 + f * (1.0 - f) * (0.4229 - 0.1565 * f);
    let exponent = p * (log - (127.002 + log_unit)) - 0.004;
    let capped = if exponent < 100.0 { exponent } else { 100.0 };
    let whole = capped + super::ROUNDER;
    let g = capped - (whole - super::ROUNDER);
    let near_one = 1.0 + g * (0.69328 + g * (0.24221 + g * 0.055));
    let power = f32::from_bits(near_one.to_bits().wrapping_add(whole.to_bits() << 23));
    if (gap > 1e-30) & (exponent > -100.0) { power } else { 0.0 }
}
