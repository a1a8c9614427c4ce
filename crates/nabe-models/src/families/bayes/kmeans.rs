//! Initialises a mixture: k-means on standardised columns, from greedy k-means++ seeds.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_core::stats::Moments;
use nabe_kernels::Isa;
use nabe_kernels::dense::{LANES, Lanes, diagonal_squares, load_tile};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::columns::PooledVariances;
use super::pick;
use crate::data::Examples;

const ROUNDS: usize = 10;
/// Rows tried for each seed.
const TRIES: usize = 4;

/// The rows of each cluster. There are fewer clusters than asked where the rows allow no more.
pub(super) fn clusters(
    rows: &Examples,
    statistics: &PooledVariances,
    count: usize,
    rng: &mut ChaCha8Rng,
    progress: &dyn Monitor,
) -> Result<Vec<Vec<usize>>> {
    let (numbers, mut scratch) = (&rows.points.numbers, Vec::new());
    let (cells, width) = (numbers.block(0..rows.rows(), &mut scratch), numbers.width());
    let tile = |cells: &[f64]| {
        let mut tile = Vec::new();
        load_tile(cells.chunks_exact(width), &statistics.columns, &mut tile);
        tile
    };
    let tiles: Vec<Vec<Lanes>> = cells.chunks(LANES * width).map(tile).collect();
    let squares_from = |members: &[usize]| -> Vec<f64> {
        let centre = statistics.mean(&Moments::of_block(
            &Vec::from_iter(members.iter().map(|row| (&cells[row * width..][..width], 1.0))),
            width,
            false,
        ));
        let term = |(centre, &column): (f64, &usize)| {
            [centre, statistics.overall.variance(column).sqrt().recip(), 0.0]
        };
        let terms: Vec<_> = centre.into_iter().zip(&statistics.columns).map(term).collect();
        tiles
            .iter()
            .flat_map(|tile| diagonal_squares(Isa::current(), tile, &terms))
            .take(rows.rows())
            .collect()
    };

    let mut clusters = vec![vec![rng.random_range(0..rows.rows())]];
    let mut nearest = squares_from(&clusters[0]);
    while clusters.len() < count && nearest.iter().any(|&square| square > 0.0) {
        progress.check()?;
        let seeds = [(); TRIES].map(|()| pick(&nearest, rng));
        let with = |seed: usize| {
            (
                seed,
                squares_from(&[seed])
                    .iter()
                    .zip(&nearest)
                    .map(|(a, b)| a.min(*b))
                    .collect::<Vec<_>>(),
            )
        };
        let tighter = |a: (usize, Vec<f64>), b: (usize, Vec<f64>)| {
            if b.1.iter().sum::<f64>() < a.1.iter().sum::<f64>() * (1.0 - 1e-9) { b } else { a }
        };
        let (seed, squares) =
            seeds[1..].iter().map(|&seed| with(seed)).fold(with(seeds[0]), tighter);
        clusters.push(vec![seed]);
        nearest = squares;
    }
    for _ in 0..ROUNDS {
        progress.check()?;
        let squares: Vec<Vec<f64>> = clusters.iter().map(|members| squares_from(members)).collect();
        let mut next = vec![Vec::new(); clusters.len()];
        for row in 0..rows.rows() {
            next[(1..squares.len()).fold(0, |best, at| {
                if squares[at][row] < squares[best][row] * (1.0 - 1e-9) { at } else { best }
            })]
            .push(row);
        }
        next.retain(|members| !members.is_empty());
        if next == std::mem::replace(&mut clusters, next.clone()) {
            break;
        }
    }
    Ok(clusters)
}
