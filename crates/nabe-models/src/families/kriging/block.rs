//! The loss of a block of nearby sites, and its gradient by the kernel's parameters.
//!
//! The loss mixes the Gaussian likelihood with the squared error of leaving each site out. The
//! likelihood alone is efficient, but it chases clusters of residuals near 0 when the noise is uneven.

use nabe_kernels::Isa;
use nabe_kernels::dense::{Panel, dot, invert, matern_slopes, padded_width, product};

use super::kernel::squared_distances;

/// The leave-one-out error has this share of the loss.
/// Halved or doubled, it changes the mean loss by +0.12% or +0.11%.
const LEFT_OUT_SHARE: f64 = 0.6;

/// The parameters of a kernel, or a gradient by them. In a gradient, the entries for the positive
/// ones are by their logarithms, and that for the smoothness is by its log odds.
#[derive(Clone)]
pub(super) struct Parameters {
    pub scales: Vec<f64>,
    /// The directions' entries, with `rank` for each coordinate.
    pub directions: Vec<f64>,
    /// The number of directions, which is a multiple of eight.
    pub rank: usize,
    pub mismatches: Vec<f64>,
    pub smoothness: f64,
    pub signal: f64,
    pub noise: f64,
}

/// A block of sites, stored column by column. Each column has `size` entries, a multiple of eight.
/// Padding entries have precision 0.
pub(super) struct Block {
    pub size: usize,
    pub coordinates: Vec<f64>,
    pub codes: Vec<f64>,
    pub residuals: Vec<f64>,
    pub precisions: Vec<f64>,
}

impl Parameters {
    /// The scaled coordinates and then the directions, for `size` sites.
    pub fn embed(&self, coordinates: &[f64], size: usize) -> Vec<f64> {
        let mut embedded = Vec::with_capacity(coordinates.len() + self.rank * size);
        for (column, scale) in coordinates.chunks_exact(size).zip(&self.scales) {
            embedded.extend(column.iter().map(|value| value * scale));
        }
        embedded.resize(coordinates.len() + self.rank * size, 0.0);
        let (left, right) =
            (Panel::new(&self.directions, self.rank), Panel::new(coordinates, size));
        product(Isa::current(), left, right, false, &mut embedded[coordinates.len()..], size);
        embedded
    }
}

fn mirror(matrix: &mut [f64], size: usize) {
    for i in 0..size {
        (0..i).for_each(|j| matrix[i * size + j] = matrix[j * size + i]);
    }
}

/// Transposes columns of `size` entries into rows of a padded width, which is returned too.
fn transposed(columns: &[f64], size: usize) -> (Vec<f64>, usize) {
    let width = padded_width(columns.len() / size);
    let mut rows = vec![0.0; size * width];
    for (at, column) in columns.chunks_exact(size).enumerate() {
        rows[at..].iter_mut().step_by(width).zip(column).for_each(|(cell, value)| *cell = *value);
    }
    (rows, width)
}

impl Block {
    /// Returns the gradient of the loss, and the mean squared leave-one-out error, which the loss
    /// divides by `typical_error`.
    pub fn gradient(&self, kernel: &Parameters, typical_error: f64) -> (Parameters, f64) {
        let (isa, size) = (Isa::current(), self.size);
        let embedded = kernel.embed(&self.coordinates, size);
        let [mut correlations, mut by_square, mut by_smoothness] =
            [(); 3].map(|()| vec![0.0; size * size]);
        let out = (&mut correlations[..], size);
        squared_distances(&embedded, &self.codes, &kernel.mismatches, size, out);
        for i in 0..size {
            let span = i * size + i - i % 8..(i + 1) * size;
            let (squares, slopes) = (&mut correlations[span.clone()], &mut by_square[span.clone()]);
            matern_slopes(isa, kernel.smoothness, squares, slopes, &mut by_smoothness[span]);
        }
        let noises = Vec::from_iter(self.precisions.iter().map(|it| kernel.noise / it.max(1e-12)));
        let mix = [1.0 - LEFT_OUT_SHARE, LEFT_OUT_SHARE / typical_error];
        let (sensitivities, error) = self.sensitivities(&correlations, kernel.signal, &noises, mix);

        let [mut signal, mut noise, mut smoothness] = [0.0; 3];
        for (i, own_noise) in noises.iter().enumerate() {
            let (diagonal, span) = (i * size + i, i * size + i + 1..(i + 1) * size);
            let row = &sensitivities[span.clone()];
            signal += sensitivities[diagonal] + 2.0 * dot(isa, row, &correlations[span.clone()]);
            noise += sensitivities[diagonal] * own_noise;
            smoothness += 2.0 * dot(isa, row, &by_smoothness[span.clone()]);
            by_square[span].iter_mut().zip(row).for_each(|(it, by)| *it *= by * kernel.signal);
            by_square[diagonal] = 0.0;
        }
        mirror(&mut by_square, size);
        let columns = self.codes.chunks_exact(size).zip(&kernel.mismatches);
        let mismatches =
            columns.map(|(codes, it)| it * sum_where_unequal(&by_square, codes)).collect();
        let (scales, directions) = self.by_map(kernel, &embedded, by_square);
        let smoothness = smoothness * kernel.signal * kernel.smoothness * (1.0 - kernel.smoothness);
        let (signal, rank) = (signal * kernel.signal, kernel.rank);
        (Parameters { scales, directions, rank, mismatches, smoothness, signal, noise }, error)
    }

    /// The upper triangle of the derivative by the covariance, and the mean squared error. With the
    /// inverse covariance P and α = P r, the errors are eᵢ = αᵢ / Pᵢᵢ. The likelihood gives P − α
    /// αᵀ. The errors give 2 P diag(e² / Pᵢᵢ) P − α uᵀ − u αᵀ, where u = P (e / Pᵢᵢ).
    fn sensitivities(
        &self,
        correlations: &[f64],
        signal: f64,
        noises: &[f64],
        mix: [f64; 2],
    ) -> (Vec<f64>, f64) {
        let (isa, size) = (Isa::current(), self.size);
        let mut system = vec![0.0; 2 * size * size];
        for (i, row) in system.chunks_exact_mut(2 * size).enumerate() {
            let known = &correlations[i * size..][i..size];
            row[i..].iter_mut().zip(known).for_each(|(cell, it)| *cell = signal * it);
            (row[i], row[size + i]) = (signal + noises[i], 1.0);
        }
        let mut inverse = vec![0.0; size * size];
        invert(isa, &mut system, size, 1e-9 * signal, &mut inverse);
        mirror(&mut inverse, size);
        let solve = |residuals: &[f64]| {
            Vec::from_iter(inverse.chunks_exact(size).map(|row| dot(isa, row, residuals)))
        };
        let solved = Vec::from_iter(self.residuals.chunks_exact(size).flat_map(solve));
        let (share, scale) = (size as f64 / solved.len() as f64, 0.5 / size as f64);
        // Stacked in two panels, all the outer products take one multiplication.
        let (mut left, mut right, mut squares) = (Vec::new(), Vec::new(), vec![0.0; size]);
        for solved in solved.chunks_exact(size) {
            let mut pulls = vec![0.0; size];
            for i in 0..size {
                let (own, error) = (inverse[i * size + i], solved[i] / inverse[i * size + i]);
                pulls[i] = share * self.precisions[i] * error / own;
                squares[i] += share * self.precisions[i] * error * error;
            }
            let pulled = solve(&pulls);
            left.extend(solved.iter().zip(&pulled).map(|(a, b)| -mix[0] * share * a - mix[1] * b));
            right.extend_from_slice(solved);
            left.extend(solved.iter().map(|it| -mix[1] * it));
            right.extend(pulled);
        }
        for (i, row) in inverse.chunks_exact(size).enumerate() {
            let factor = 2.0 * mix[1] * squares[i] / row[i];
            left.extend(row.iter().map(|it| factor * it));
            right.extend_from_slice(row);
        }
        let outer = &mut system[..size * size];
        product(isa, Panel::new(&left, size), Panel::new(&right, size), true, outer, size);
        inverse.iter_mut().zip(outer).for_each(|(it, outer)| *it = scale * (mix[0] * *it + *outer));
        (inverse, squares.iter().sum::<f64>() / size as f64)
    }

    /// The gradients by the scales and the directions, from that by each squared distance.
    fn by_map(
        &self,
        kernel: &Parameters,
        embedded: &[f64],
        mut by_square: Vec<f64>,
    ) -> (Vec<f64>, Vec<f64>) {
        let (isa, size, count) = (Isa::current(), self.size, kernel.scales.len());
        // With the row sums taken off its diagonal, this gives sums over differences of sites.
        for (i, row) in by_square.chunks_exact_mut(size).enumerate() {
            row[i] = -row.iter().sum::<f64>();
        }
        let (rows, width) = transposed(embedded, size);
        let mut pulls = vec![0.0; width * size];
        let (left, right) = (Panel::new(&rows, width), Panel::new(&by_square, size));
        product(isa, left, right, false, &mut pulls, size);
        let columns = pulls.chunks_exact(size).zip(embedded.chunks_exact(size)).take(count);
        let scales = columns.map(|(pulls, values)| -4.0 * dot(isa, pulls, values)).collect();
        let along = &pulls[count * size..][..kernel.rank * size];
        let directions = self.coordinates.chunks_exact(size).flat_map(|values| {
            along.chunks_exact(size).map(move |pulls| -4.0 * dot(isa, pulls, values))
        });
        (scales, directions.collect())
    }
}

/// The sum of a square matrix's entries whose row and column have different codes.
fn sum_where_unequal(matrix: &[f64], codes: &[f64]) -> f64 {
    let mut sums = vec![0.0; codes.len()];
    Isa::current().vectorise(
        #[inline(always)]
        || {
            for (row, &own) in matrix.chunks_exact(codes.len()).zip(codes) {
                for ((sum, &value), &code) in sums.iter_mut().zip(row).zip(codes) {
                    *sum += if code == own { 0.0 } else { value };
                }
            }
        },
    );
    sums.iter().sum()
}
