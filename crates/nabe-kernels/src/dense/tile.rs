//! A few rows, transposed so that one vector holds one column of them all.

use super::Line;
use crate::Isa;

/// The rows in a tile.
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
    for (lane, row) in (0..LANES).zip(rows) {
        for (lanes, &column) in tile.iter_mut().zip(columns) {
            lanes[lane] = row[column];
        }
    }
}

/// For each row, the sum of `((x − centre) · scale)² + offset` over its cells that are not NaN.
/// `terms` holds `[centre, scale, offset]` for each column.
pub fn diagonal_squares(isa: Isa, tile: &[Lanes], terms: &[[f64; 3]]) -> [f64; LANES] {
    isa.vectorise(
        #[inline(always)]
        || {
            let mut sums = [0.0; LANES];
            for (lanes, &[centre, scale, offset]) in tile.iter().zip(terms) {
                for (sum, &x) in sums.iter_mut().zip(&lanes.0) {
                    let z = (x - centre) * scale;
                    *sum += if x.is_nan() { 0.0 } else { z * z + offset };
                }
            }
            sums
        },
    )
}
