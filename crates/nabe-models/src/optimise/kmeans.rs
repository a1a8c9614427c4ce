//! Lloyd's k-means from greedy k-means++ seeds, which starts a mixture.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_core::stats::{Moments, pick};
use nabe_kernels::Isa;
use nabe_kernels::dense::{LANES, Lanes, diagonal_squares, load_tile};
use rayon::prelude::*;

/// A gain below this fraction is rounding, which must not decide between equals.
const MIN_GAIN: f64 = 1e-9;

pub struct KMeans<'a> {
    cells: &'a [f64],
    width: usize,
    /// The columns that are measured, each with its overall mean and its scale.
    columns: Vec<(usize, f64, f64)>,
    tiles: Vec<Vec<Lanes>>,
}

impl<'a> KMeans<'a> {
    pub fn new(cells: &'a [f64], width: usize, columns: Vec<(usize, f64, f64)>) -> Self {
        let used = Vec::from_iter(columns.iter().map(|column| column.0));
        let tile = |cells: &[f64]| {
            let mut tile = Vec::new();
            load_tile(cells.chunks_exact(width), &used, &mut tile);
            tile
        };
        Self { cells, width, columns, tiles: cells.chunks(LANES * width).map(tile).collect() }
    }

    /// Returns each column's mean over these rows and its scale, as the kernel takes them.
    fn centre(&self, members: &[usize]) -> Vec<[f64; 3]> {
        let rows = members.iter().map(|row| (&self.cells[row * self.width..][..self.width], 1.0));
        let own = Moments::of_block(&Vec::from_iter(rows), self.width, false);
        let term = |&(at, mean, scale): &(usize, f64, f64)| {
            [if own.weight[at] > 0.0 { own.mean[at] } else { mean }, scale, 0.0]
        };
        self.columns.iter().map(term).collect()
    }

    fn squares(&self, centre: &[[f64; 3]]) -> Vec<f64> {
        let all = self.tiles.iter().flat_map(|tile| diagonal_squares(Isa::current(), tile, centre));
        all.take(self.cells.len() / self.width).collect()
    }

    /// Picks up to `count` rows, from `first` on. Each is the best of `tries`, which `draw` picks
    /// with uniform numbers from 0 to 1.
    pub fn seeds(
        &self,
        first: usize,
        (count, tries): (usize, usize),
        draw: &mut dyn FnMut() -> f64,
        progress: &dyn Monitor,
    ) -> Result<Vec<usize>> {
        let (mut seeds, mut nearest) = (vec![first], self.squares(&self.centre(&[first])));
        while seeds.len() < count && nearest.iter().any(|&square| square > 0.0) {
            progress.check()?;
            let mut best = (f64::INFINITY, first, nearest.clone());
            for seed in (0..tries).map(|_| pick(&nearest, draw())) {
                let mut squares = self.squares(&self.centre(&[seed]));
                squares.iter_mut().zip(&nearest).for_each(|(own, other)| *own = own.min(*other));
                let total: f64 = squares.iter().sum();
                if total < best.0 * (1.0 - MIN_GAIN) {
                    best = (total, seed, squares);
                }
            }
            seeds.push(best.1);
            nearest = best.2;
        }
        Ok(seeds)
    }

    /// The rows of each cluster that has any. It stops once the squares of the centres' moves add
    /// up to `tolerance` or less.
    pub fn clusters(
        &self,
        seeds: &[usize],
        (iterations, tolerance): (usize, f64),
        progress: &dyn Monitor,
    ) -> Result<Vec<Vec<usize>>> {
        let (mut clusters, mut earlier) =
            (Vec::from_iter(seeds.iter().map(|&it| vec![it])), vec![]);
        for _ in 0..iterations {
            progress.check()?;
            let centres: Vec<_> = clusters.par_iter().map(|rows| self.centre(rows)).collect();
            let squares: Vec<_> = centres.par_iter().map(|centre| self.squares(centre)).collect();
            let mut next = vec![Vec::new(); clusters.len()];
            for row in 0..squares[0].len() {
                let nearer = |best: usize, at: usize| {
                    if squares[at][row] < squares[best][row] * (1.0 - MIN_GAIN) { at } else { best }
                };
                next[(1..squares.len()).fold(0, nearer)].push(row);
            }
            next.retain(|members| !members.is_empty());
            let centres = Vec::from_iter(centres.iter().flatten().map(|term| term[0]));
            let moved: f64 = centres.iter().zip(&earlier).map(|(a, b)| (a - b) * (a - b)).sum();
            let is_settled =
                next == clusters || centres.len() == earlier.len() && moved <= tolerance;
            (clusters, earlier) = (next, centres);
            if is_settled {
                break;
            }
        }
        Ok(clusters)
    }
}
