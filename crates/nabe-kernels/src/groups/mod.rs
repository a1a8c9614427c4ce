//! One query against a group of rows that are stored column by column, with a row in each lane.
//!
//! Each lane's sum runs over the columns in order, so every instruction set gives the same bits.

mod log_sum;

pub use log_sum::LogSum;

use crate::Isa;
use crate::dense::Line;

/// The number of rows in a group.
pub const GROUP: usize = 64;

/// One cell for each row of a group.
pub type Group<T> = Line<[T; GROUP]>;

/// A cell that a query has.
#[derive(Clone, Copy, Debug)]
pub struct Cell<T> {
    /// The cell's position in the row.
    pub column: usize,
    /// The cell's number, or its category's code.
    pub value: T,
}

/// The lanes whose value is at most `limit`, as bits.
#[inline(always)]
fn lanes_within(values: &[f32; GROUP], limit: f32) -> u64 {
    // Most groups have no such lane, and that test vectorises.
    if !values.iter().fold(false, |any, &value| any | (value <= limit)) {
        return 0;
    }
    let mut flags = [0; GROUP];
    (0..GROUP).for_each(|lane| flags[lane] = u8::from(values[lane] <= limit));
    // The product gathers the low bit of each of eight bytes into the top byte.
    let byte =
        |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |lanes, flags| lanes << 8 | byte(flags))
}

/// Sums the squared differences in `numbers`, and the cost of each of `categories` that differs.
/// A row's NaN adds nothing. Returns the lanes whose sum is at most `limit`.
pub fn present_squares(
    isa: Isa,
    columns: &[Group<f32>],
    numbers: &[Cell<f32>],
    categories: &[(Cell<f32>, f32)],
    limit: f32,
    out: &mut [f32; GROUP],
) -> u64 {
    isa.vectorise(
        #[inline(always)]
        || {
            let mut sums = [0.0; GROUP];
            for &Cell { column, value } in numbers {
                let cells = &columns[column];
                for lane in 0..GROUP {
                    let square = (cells[lane] - value) * (cells[lane] - value);
                    sums[lane] += if square > 0.0 { square } else { 0.0 };
                }
            }
            for &(Cell { column, value }, cost) in categories {
                let cells = &columns[column];
                for lane in 0..GROUP {
                    sums[lane] += if (cells[lane] - value).abs() > 0.0 { cost } else { 0.0 };
                }
            }
            *out = sums;
            lanes_within(out, limit)
        },
    )
}

/// Sums `|difference · factor|ᵖ` over the query's cells, or takes the largest at an infinite `p`.
pub fn difference_powers(
    isa: Isa,
    columns: &[Group<f64>],
    query: &[Cell<f64>],
    (factor, p): (f64, f64),
    out: &mut [f64; GROUP],
) {
    #[inline(always)]
    fn fold(
        columns: &[Group<f64>],
        query: &[Cell<f64>],
        out: &mut [f64; GROUP],
        add: impl Fn(f64, f64) -> f64,
    ) {
        // Half a group of sums fits in the registers.
        const HALF: usize = GROUP / 2;
        for (half, out) in out.as_chunks_mut::<HALF>().0.iter_mut().enumerate() {
            let mut sums = [0.0; HALF];
            for &Cell { column, value } in query {
                let cells = &columns[column].as_chunks::<HALF>().0[half];
                for lane in 0..HALF {
                    sums[lane] = add(sums[lane], cells[lane] - value);
                }
            }
            *out = sums;
        }
    }
    let size = |difference: f64| (difference * factor).abs();
    isa.vectorise(
        #[inline(always)]
        || match p {
            2.0 => fold(columns, query, out, |sum, it| sum + (it * factor) * (it * factor)),
            1.0 => fold(columns, query, out, |sum, it| sum + size(it)),
            f64::INFINITY => fold(columns, query, out, |most, it| most.max(size(it))),
            _ => fold(columns, query, out, |sum, it| sum + size(it).powf(p)),
        },
    );
}

/// Counts the columns in which each row differs from the query. A column is one bit in each of
/// `planes` consecutive words, and differs if any of them does or if it is set in `unequal`.
/// Returns the lanes whose count is at most `limit`.
pub fn unequal_columns(
    isa: Isa,
    words: &[Group<u64>],
    planes: usize,
    (query, unequal): (&[u64], &[u64]),
    limit: f32,
    out: &mut [f32; GROUP],
) -> u64 {
    isa.vectorise(
        #[inline(always)]
        || {
            let mut counts = [0; GROUP];
            let pairs = words.chunks_exact(planes).zip(query.chunks_exact(planes));
            for ((words, query), &unequal) in pairs.zip(unequal) {
                let mut differs = [unequal; GROUP];
                for (words, &word) in words.iter().zip(query) {
                    (0..GROUP).for_each(|lane| differs[lane] |= words[lane] ^ word);
                }
                (0..GROUP).for_each(|lane| counts[lane] += u64::from(differs[lane].count_ones()));
            }
            (0..GROUP).for_each(|lane| out[lane] = counts[lane] as i32 as f32);
            lanes_within(out, limit)
        },
    )
}

/// The Jaccard distance from the query's set of bits to each row's, given each row's count of
/// bits. Returns the lanes where it is at most `limit`.
pub fn jaccard_distances(
    isa: Isa,
    (words, sizes): (&[Group<u64>], &Group<f32>),
    (query, size): (&[u64], f32),
    limit: f32,
    out: &mut [f32; GROUP],
) -> u64 {
    isa.vectorise(
        #[inline(always)]
        || {
            let mut counts = [0; GROUP];
            for (words, &word) in words.iter().zip(query).filter(|pair| *pair.1 != 0) {
                (0..GROUP)
                    .for_each(|lane| counts[lane] += u64::from((words[lane] & word).count_ones()));
            }
            for lane in 0..GROUP {
                let shared = counts[lane] as i32 as f32;
                let either = sizes[lane] + size - shared;
                out[lane] = (either - shared) / if either > 1.0 { either } else { 1.0 };
            }
            lanes_within(out, limit)
        },
    )
}

/// The positions of the set bits, ascending.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lane
    })
}

/// Lays `rows` out in groups of `width` columns each. Spare lanes repeat the last row.
pub fn transposed<T>(
    rows: &[u32],
    width: usize,
    cell: impl Fn(usize, usize) -> T,
) -> Vec<Group<T>> {
    let column = |rows: &[u32], column| {
        Line(std::array::from_fn(|lane| cell(rows[lane.min(rows.len() - 1)] as usize, column)))
    };
    let mut groups = Vec::with_capacity(rows.len().div_ceil(GROUP) * width);
    rows.chunks(GROUP).for_each(|rows| groups.extend((0..width).map(|at| column(rows, at))));
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows() -> Vec<u32> {
        (0..GROUP as u32).collect()
    }

    #[test]
    fn a_missing_cell_adds_nothing() {
        let cell = |row: usize, _| if row.is_multiple_of(3) { f32::NAN } else { row as f32 };
        let (columns, mut out) = (transposed(&rows(), 2, cell), [0.0; GROUP]);
        let [number, category] = [0, 1].map(|column| Cell { column, value: 2.0 });
        for isa in Isa::available() {
            let lanes =
                present_squares(isa, &columns, &[number], &[(category, 0.5)], 2.0, &mut out);
            assert_eq!(out[..5], [0.0, 1.5, 0.0, 0.0, 4.5]);
            assert!(set_bits(lanes).eq((0..GROUP).filter(|&lane| out[lane] <= 2.0)));
        }
    }

    #[test]
    fn each_exponent_gives_its_sum() {
        let (columns, mut out) =
            (transposed(&rows(), 2, |row, at| (row + at) as f64), [0.0; GROUP]);
        let query = [0, 1].map(|column| Cell { column, value: 61.0 });
        for isa in Isa::available() {
            for (p, sum) in [(1.0, 10.0), (2.0, 52.0), (3.0, 280.0), (f64::INFINITY, 6.0)] {
                difference_powers(isa, &columns, &query, (2.0, p), &mut out);
                assert_eq!(out[63], sum);
            }
        }
    }

    #[test]
    fn bits_are_counted_once_for_each_column() {
        let (words, mut out) = (transposed(&rows(), 2, |row, _| row as u64), [0.0; GROUP]);
        let sizes = transposed(&rows(), 1, |row, _| 2.0 * row.count_ones() as f32);
        for isa in Isa::available() {
            unequal_columns(isa, &words, 2, (&[0b01, 0b10], &[0b100]), 0.0, &mut out);
            assert_eq!([out[0], out[4], out[8]], [3.0, 3.0, 4.0]);
            let lanes = jaccard_distances(isa, (&words, &sizes[0]), (&[3, 1], 3.0), 0.3, &mut out);
            assert_eq!((lanes, out[0], out[3]), (1 << 3, 1.0, 0.25));
        }
    }
}
