//! The sites that the metric is learned from, and the blocks that are drawn from them.

use nabe_core::features::Points;
use nabe_core::stats::magnitude;
use nabe_kernels::Isa;
use nabe_kernels::dense::padded_width;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::block::Block;
use super::coordinates::Candidates;
use super::kernel::add_mismatches;
use super::sites::Sites;

/// A sample of the sites in random order, with residuals of mean square 1.
pub(super) struct Pool {
    pub count: usize,
    pub all: Block,
    /// For each site and one more, the sum of the trend's absolute errors at the sites before it.
    errors_before: Vec<f64>,
}

impl Pool {
    pub fn new(candidates: &Candidates, points: &Points, sites: &Sites, chosen: &[usize]) -> Self {
        /// Standard deviations at which a residual is cut, so that one cannot steer the metric.
        /// Halved or doubled, it changes the mean loss by -0.13% or -0.00%.
        const LIMIT: f64 = 6.0;
        let (count, size) = (chosen.len(), padded_width(chosen.len()));
        let columns = |columns: usize, cell: &(dyn Fn(usize, usize) -> f64 + Sync)| {
            let mut cells = vec![0.0; columns * size];
            cells.par_chunks_mut(size).enumerate().for_each(|(column, cells)| {
                cells.iter_mut().zip(chosen).for_each(|(it, &site)| *it = cell(column, site));
            });
            cells
        };
        let Candidates { coordinates, categories, .. } = candidates;
        let precisions = columns(1, &|_, site| sites.precisions[site]);
        let mut residuals = columns(sites.width, &|at, site| sites.residuals_of(site)[at]);
        let largest = magnitude(&residuals);
        let squares = residuals.iter().zip(precisions.iter().cycle());
        let squares: f64 = squares.map(|(it, by)| (it / largest).powi(2) * by.min(1.0)).sum();
        let unit = (squares / (count * sites.width) as f64).sqrt().max(1e-12);
        residuals.iter_mut().for_each(|residual| *residual = *residual / largest / unit);
        for (residual, precision) in residuals.iter_mut().zip(precisions.iter().cycle()) {
            let bound = LIMIT / precision.clamp(1e-12, 1.0).sqrt();
            *residual = residual.clamp(-bound, bound);
        }
        let all = Block {
            size,
            coordinates: columns(coordinates.len(), &|at, site| {
                coordinates[at].at(points, sites.first_row(site))
            }),
            codes: columns(categories.len(), &|at, site| {
                points.codes_of(sites.first_row(site))[categories[at].0].into()
            }),
            residuals,
            precisions,
        };
        let mut errors_before = vec![0.0];
        for at in 0..count {
            let error: f64 = all.residuals[at..].iter().step_by(size).map(|it| it.abs()).sum();
            errors_before.push(errors_before[at] + 1e-9 + error * all.precisions[at]);
        }
        Self { count, all, errors_before }
    }

    /// Draws a site in proportion to the trend's error there. Where classes seldom mix, most blocks
    /// about random sites hold one class, and say nothing of the boundary.
    pub fn draw_by_error(&self, among: std::ops::Range<usize>, rng: &mut ChaCha8Rng) -> usize {
        let [first, last] = [among.start, among.end].map(|at| self.errors_before[at]);
        let drawn = first + rng.random::<f64>() * (last - first);
        let after = self.errors_before.partition_point(|&sum| sum <= drawn);
        after.clamp(among.start + 1, among.end) - 1
    }

    pub fn nearest(
        &self,
        embedded: &[f64],
        mismatches: &[f64],
        among: std::ops::Range<usize>,
        centre: usize,
        count: usize,
    ) -> Vec<usize> {
        let (mut squares, size) = (vec![0.0; among.len()], self.all.size);
        Isa::current().vectorise(
            #[inline(always)]
            || {
                for column in embedded.chunks_exact(size) {
                    let own = column[centre];
                    for (sum, value) in squares.iter_mut().zip(&column[among.clone()]) {
                        *sum += (value - own) * (value - own);
                    }
                }
                for (column, &mismatch) in self.all.codes.chunks_exact(size).zip(mismatches) {
                    add_mismatches(&mut squares, &column[among.clone()], column[centre], mismatch);
                }
            },
        );
        let key =
            |(square, at): (f64, usize)| u64::from((square as f32).to_bits()) << 32 | at as u64;
        let mut keys = Vec::from_iter(squares.into_iter().zip(among).map(key));
        keys.select_nth_unstable(count - 1);
        let mut nearest = Vec::from_iter(keys[..count].iter().map(|&key| key as u32 as usize));
        nearest.sort_unstable();
        nearest
    }

    pub fn block(&self, sites: &[usize]) -> Block {
        let size = padded_width(sites.len());
        let pick = |columns: &[f64]| {
            let mut picked = vec![0.0; columns.len() / self.all.size * size];
            for (picked, column) in
                picked.chunks_exact_mut(size).zip(columns.chunks_exact(self.all.size))
            {
                picked.iter_mut().zip(sites).for_each(|(cell, &site)| *cell = column[site]);
            }
            picked
        };
        let Block { coordinates, codes, residuals, precisions, .. } = &self.all;
        Block {
            size,
            coordinates: pick(coordinates),
            codes: pick(codes),
            residuals: pick(residuals),
            precisions: pick(precisions),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn sites_are_drawn_by_their_errors_within_the_range() {
        let [coordinates, codes, residuals, precisions] = Default::default();
        let all = Block { size: 8, coordinates, codes, residuals, precisions };
        let pool = Pool { count: 5, all, errors_before: vec![0.0, 9.0, 10.0, 10.0, 13.0, 20.0] };
        let (mut rng, mut counts) = (ChaCha8Rng::seed_from_u64(0), [0; 5]);
        (0..4000).for_each(|_| counts[pool.draw_by_error(1..4, &mut rng)] += 1);
        assert!(counts[1] + counts[3] == 4000 && (900..1100).contains(&counts[1]), "{counts:?}");
    }
}
