//! A few rows, transposed so that one vector holds one column of them all.

use super::Line;
use crate::Isa;
use crate::lanes::{Doubles, dispatch};

/// The number of rows in a tile.
pub const LANES: usize = 16;

/// One number for each row of a tile.
pub type Lanes = Line<[f64; LANES]>;

/// Fills `tile` with the chosen columns of up to [`LANES`] rows. Spare lanes keep old values.
pub fn load_tile<'a>(
    rows: impl Iterator<Item = &'a [f64]>,
    columns: &[usize],
    tile: &mut Vec<Lanes>,
) {
    tile.resize(columns.len(), Line([0.0; LANES]));
    let (mut all, mut count) = ([&[][..]; LANES], 0);
    all.iter_mut().zip(rows).for_each(|(slot, row)| (*slot, count) = (row, count + 1));
    let rows = &all[..count];
    dispatch!(Isa::current(), V => load::<<V as crate::lanes::Lanes>::Doubles>(rows, columns, tile));
}

#[inline(always)]
fn load<D: Doubles>(rows: &[&[f64]], columns: &[usize], tile: &mut [Lanes]) {
    // The first columns, as far as they are consecutive, move in squares of four.
    let start = columns.first().copied().unwrap_or(0);
    let run = columns.iter().zip(start..).take_while(|(a, b)| *a == b).count() / 4 * 4;
    let (fours, rest) = rows.as_chunks::<4>();
    for (first, four) in (0..LANES).step_by(4).zip(fours) {
        let [a, b, c, d] = four.map(|row| row[start..start + run].as_chunks().0);
        let squares = tile.as_chunks_mut::<4>().0.iter_mut().zip(a).zip(b).zip(c).zip(d);
        for ((((lanes, a), b), c), d) in squares {
            let columns = D::transpose([a, b, c, d]);
            for n in 0..4 {
                lanes[n][first..first + 4].copy_from_slice(&columns[n]);
            }
        }
        // Four rows at a time share each column's index and bounds check.
        let four = four.map(|row| &row[..four[0].len()]);
        for (lanes, &column) in tile[run..].iter_mut().zip(&columns[run..]) {
            lanes[first..first + 4].copy_from_slice(&four.map(|row| row[column]));
        }
    }
    for (lane, row) in (4 * fours.len()..).zip(rest) {
        tile.iter_mut().zip(columns).for_each(|(lanes, &column)| lanes[lane] = row[column]);
    }
}

/// Returns, for each row, the sum of `((x − centre) · scale)² + offset` over its cells that are not
/// NaN. `terms` holds `[centre, scale, offset]` for each column.
pub fn diagonal_squares(isa: Isa, tile: &[Lanes], terms: &[[f64; 3]]) -> [f64; LANES] {
    isa.vectorise(
        #[inline(always)]
        || {
            let (mut sums, mut offsets) = ([0.0; LANES], 0.0);
            for (lanes, &[centre, scale, offset]) in tile.iter().zip(terms) {
                for (sum, &x) in sums.iter_mut().zip(&lanes.0) {
                    *sum += ((x - centre) * scale) * ((x - centre) * scale);
                }
                offsets += offset;
            }
            let complete = sums.map(|sum| sum + offsets);
            if !complete.iter().fold(false, |found, sum| found | sum.is_nan()) {
                return complete;
            }
            sums = [0.0; LANES];
            for (lanes, &[centre, scale, offset]) in tile.iter().zip(terms) {
                for (sum, &x) in sums.iter_mut().zip(&lanes.0) {
                    let z = (x - centre) * scale;
                    *sum += if x.is_nan() { 0.0 } else { z * z + offset };
                }
            }
            // A complete row gets the same bits, whatever the other rows of its tile lack.
            std::array::from_fn(
                |lane| if complete[lane].is_nan() { sums[lane] } else { complete[lane] },
            )
        },
    )
}
