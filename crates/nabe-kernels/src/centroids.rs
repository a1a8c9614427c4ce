//! The nearest centroid to each row, in `f32`. The rows lie side by side in the lanes, so no sum
//! crosses a vector, which is most of what a narrow row costs otherwise.

use std::hint::select_unpredictable;

use crate::Isa;
use crate::lanes::{Lanes, WIDEST, dispatch};

/// The numbers of rows and centroids that are multiplied at once.
const ROWS: usize = 2 * WIDEST;
const CENTROIDS: usize = 4;

/// Returns, for each row, the number of its nearest centroid and their dot product. Rows and
/// centroids have `width` numbers each. Rounding differs between levels, and so may a near tie.
pub fn nearest_centroids(
    isa: Isa,
    width: usize,
    rows: &[f32],
    centroids: &[f32],
) -> Vec<(u32, f32)> {
    dispatch!(isa, V => assign::<V>(width, rows, centroids))
}

#[inline(always)]
fn assign<V: Lanes>(width: usize, rows: &[f32], centroids: &[f32]) -> Vec<(u32, f32)> {
    let centroids = Vec::from_iter(centroids.chunks_exact(width));
    let half_square = |it: &&[f32]| it.iter().map(|value| value * value).sum::<f32>() / 2.0;
    let halves = Vec::from_iter(centroids.iter().map(half_square));
    let (mut columns, mut nearest) = (vec![[0.0; ROWS]; width], Vec::new());
    for rows in rows.chunks(ROWS * width) {
        for (lane, row) in (0..ROWS).zip(rows.chunks_exact(width)) {
            columns.iter_mut().zip(row).for_each(|(column, &value)| column[lane] = value);
        }
        let (mut least, mut best, mut kept) = ([f32::INFINITY; ROWS], [0; ROWS], [0.0; ROWS]);
        for (first, some) in (0..).step_by(CENTROIDS).zip(centroids.chunks(CENTROIDS)) {
            for (number, products) in (first..first + some.len()).zip(&dots::<V>(&columns, some)) {
                let half = halves[number];
                for lane in 0..ROWS {
                    let score = half - products[lane];
                    let is_nearer = score < least[lane];
                    least[lane] = select_unpredictable(is_nearer, score, least[lane]);
                    best[lane] = select_unpredictable(is_nearer, number as u32, best[lane]);
                    kept[lane] = select_unpredictable(is_nearer, products[lane], kept[lane]);
                }
            }
        }
        nearest.extend(best.into_iter().zip(kept).take(rows.len() / width));
    }
    nearest
}

/// The dot products of a tile of rows with some centroids. With too few centroids, the last is
/// repeated.
#[inline(always)]
fn dots<V: Lanes>(columns: &[[f32; ROWS]], centroids: &[&[f32]]) -> [[f32; ROWS]; CENTROIDS] {
    let centroid = |n: usize| &centroids[n.min(centroids.len() - 1)][..columns.len()];
    let centroids = [centroid(0), centroid(1), centroid(2), centroid(3)];
    let mut products = [[0.0; ROWS]; CENTROIDS];
    for pair in 0..ROWS / V::COUNT / 2 {
        let lanes = [2 * pair * V::COUNT, (2 * pair + 1) * V::COUNT];
        let mut sums = [[V::splat(0.0); 2]; CENTROIDS];
        for (at, column) in columns.iter().enumerate() {
            let [low, high] = [V::load(&column[lanes[0]..]), V::load(&column[lanes[1]..])];
            for n in 0..CENTROIDS {
                let value = V::splat(centroids[n][at]);
                sums[n] = [low.mul_add(value, sums[n][0]), high.mul_add(value, sums[n][1])];
            }
        }
        for n in 0..CENTROIDS {
            sums[n][0].store(&mut products[n][lanes[0]..]);
            sums[n][1].store(&mut products[n][lanes[1]..]);
        }
    }
    products
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_gets_the_first_of_its_nearest_centroids() {
        // Small whole numbers, whose sums are exact at every level.
        let value = |at: usize| ((at as f64).sin() * 1e4 % 9.0).round() as f32;
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
        for (width, rows, count) in [(1, 5, 1), (3, 64, 4), (16, 33, 7), (48, 100, 21)] {
            let values = Vec::from_iter((0..(rows + count) * width).map(value));
            let (rows, centroids) = values.split_at(rows * width);
            let nearest = |row: &[f32]| {
                let distance = |to: &[f32]| (dot(to, to) - 2.0 * dot(to, row)) as i32;
                let best = (0..).zip(centroids.chunks(width)).min_by_key(|it| distance(it.1));
                best.map(|(number, centroid)| (number, dot(row, centroid))).unwrap()
            };
            let expected = Vec::from_iter(rows.chunks(width).map(nearest));
            for isa in Isa::available() {
                let found = nearest_centroids(isa, width, rows, centroids);
                assert_eq!(found, expected, "{}", isa.name());
            }
        }
    }
}
