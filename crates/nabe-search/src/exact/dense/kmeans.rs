//! k-means clusters, which part the rows better than a k-d tree where they lie in groups.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::quantized::{Int16Matrix, Norm};
use nabe_kernels::{Isa, nearest_centroids};
use rayon::prelude::*;

use super::embedding::EmbeddedRows;
use super::sample::Sample;
use crate::pca::Scratch;

/// Below this width, a k-d tree skips most leaves by itself.
const MIN_WIDTH: usize = 12;
const ROWS_PER_CLUSTER: usize = 2000;
/// A large batch repays smaller clusters, which more of its queries can skip.
const QUERIES_PER_CLUSTER: usize = 140;
const MIN_ROWS_PER_CLUSTER: usize = 700;
const MIN_CLUSTERS: usize = 16;
/// Every row is compared with every centroid. Larger clusters are split by k-d trees.
const MAX_CLUSTERS: usize = 128;
/// The numbers of rows for each cluster that train the centroids, and then that validate them.
const TRAINING_ROWS: usize = 32;
const VALIDATION_ROWS: usize = 16;
const ITERATIONS: usize = 5;
/// Clusters are used if they leave at most this share of the variance that a k-d tree leaves.
const MAX_VARIANCE_RATIO: f64 = 0.8;
/// The number of rows that are assigned in one matrix product.
const BATCH: usize = 48;
/// Up to this stride, products in `f32` with the rows side by side beat those in 16 bits.
const MAX_NARROW: usize = 128;
/// The batch size for narrow rows. Each call of their kernel first measures the centroids.
const NARROW_BATCH: usize = 512;

pub(super) struct Centroids {
    isa: Isa,
    centre: Vec<f64>,
    /// The centroids less the centre.
    means: Vec<f32>,
    /// The rounded centroids, only for rows wider than [`MAX_NARROW`].
    rounded: Option<RoundedMeans>,
}

struct RoundedMeans {
    matrix: Int16Matrix,
    half_squared_norms: Vec<f64>,
}

/// A row's nearest centroid.
#[derive(Clone, Copy)]
pub(super) struct Assignment {
    pub cluster: u32,
    /// The product of the row and that centroid, both less the centre. It is least for the rows
    /// that lie toward the other clusters.
    pub product: f32,
}

impl Centroids {
    /// Trains centroids. Returns `None` unless the rows lie in clusters, or `is_forced`. `queries`
    /// are about to be answered.
    pub fn train(
        embedded: &EmbeddedRows,
        rows: &[u32],
        queries: usize,
        is_forced: bool,
    ) -> Option<Self> {
        let embedding = embedded.embedding;
        let (isa, stride) = (embedding.isa, embedding.stride());
        let repaid = (queries / QUERIES_PER_CLUSTER).min(rows.len() / MIN_ROWS_PER_CLUSTER);
        let count = (rows.len() / ROWS_PER_CLUSTER).max(repaid);
        let may_pay = embedding.width() >= MIN_WIDTH && count >= MIN_CLUSTERS;
        if embedding.norm != Norm::Euclidean || !(may_pay || is_forced) {
            return None;
        }
        let count = count.clamp(3, MAX_CLUSTERS);
        let Sample { centre, residuals } =
            Sample::new(embedded, rows, count * (TRAINING_ROWS + VALIDATION_ROWS));
        let (training, validation) = residuals.split_at(count * TRAINING_ROWS * stride);
        let mut centroids = Self::new(isa, centre, training[..count * stride].to_vec());
        for _ in 0..ITERATIONS {
            let nearest = centroids.assign_residuals(training);
            update_means(&mut centroids.means, training, &nearest, stride);
            centroids = Self::new(isa, centroids.centre, centroids.means);
        }
        let (nearest, means) = (centroids.assign_residuals(validation), &centroids.means);
        let mut points = Vec::from_iter(validation.chunks_exact(stride));
        let errors = points.iter().zip(nearest).map(|(point, Assignment { cluster, .. })| {
            squared_distance(point, &means[cluster as usize * stride..][..stride])
        });
        let variance: f64 = errors.sum();
        (is_forced || variance < MAX_VARIANCE_RATIO * kd_variance(&mut points, count))
            .then_some(centroids)
    }

    fn new(isa: Isa, centre: Vec<f64>, means: Vec<f32>) -> Self {
        let rounded = (centre.len() > MAX_NARROW).then(|| {
            let matrix = Int16Matrix::from_rows(isa, centre.len(), &means);
            let halves = (0..matrix.rows()).map(|row| matrix.squared_norm(row) / 2.0);
            RoundedMeans { half_squared_norms: halves.collect(), matrix }
        });
        Self { isa, centre, means, rounded }
    }

    pub fn count(&self) -> usize {
        self.means.len() / self.centre.len()
    }

    /// Finds each row's nearest centroid, to the precision of `f32`, or of 16 bits for wide rows.
    pub fn assign(
        &self,
        embedded: &EmbeddedRows,
        rows: &[u32],
        progress: &dyn Monitor,
    ) -> Result<Vec<Assignment>> {
        let mut assignments = vec![Assignment { cluster: 0, product: 0.0 }; rows.len()];
        let parts = rows.par_chunks(64 * BATCH).zip(assignments.par_chunks_mut(64 * BATCH));
        parts.try_for_each(|(rows, assignments)| {
            let (mut residuals, mut scratch, batch) = (Vec::new(), self.scratch(), self.batch());
            for (rows, assignments) in rows.chunks(batch).zip(assignments.chunks_mut(batch)) {
                embedded.write_residuals(rows, &self.centre, &mut residuals);
                assignments.copy_from_slice(&self.nearest(&residuals, &mut scratch));
            }
            progress.check()
        })?;
        Ok(assignments)
    }

    fn assign_residuals(&self, residuals: &[f32]) -> Vec<Assignment> {
        let batches = residuals.par_chunks(self.batch() * self.centre.len());
        let nearest = |scratch: &mut Scratch, batch| self.nearest(batch, scratch);
        batches.map_init(|| self.scratch(), nearest).flatten_iter().collect()
    }

    fn batch(&self) -> usize {
        if self.rounded.is_some() { BATCH } else { NARROW_BATCH }
    }

    fn scratch(&self) -> Scratch {
        Scratch::new(self.isa, self.centre.len())
    }

    fn nearest(&self, residuals: &[f32], scratch: &mut Scratch) -> Vec<Assignment> {
        let Some(RoundedMeans { matrix, half_squared_norms }) = &self.rounded else {
            let nearest = nearest_centroids(self.isa, self.centre.len(), residuals, &self.means);
            let assignment = |(cluster, product)| Assignment { cluster, product };
            return nearest.into_iter().map(assignment).collect();
        };
        let Scratch { rounded: rows, products } = scratch;
        rows.set_rows(residuals);
        // With the rows side by side, the loop over them is the one that vectorises.
        matrix.products(rows, products);
        let (mut least, mut clusters) = (vec![f64::INFINITY; rows.rows()], vec![0; rows.rows()]);
        self.isa.vectorise(
            #[inline(always)]
            || {
                let lines = products.chunks_exact(rows.rows()).zip(half_squared_norms);
                for (cluster, (products, half)) in (0_u64..).zip(lines) {
                    for ((least, best), product) in
                        least.iter_mut().zip(&mut clusters).zip(products)
                    {
                        let is_nearer = half - product < *least;
                        *best = std::hint::select_unpredictable(is_nearer, cluster, *best);
                        *least = std::hint::select_unpredictable(is_nearer, half - product, *least);
                    }
                }
            },
        );
        let assignment = |(row, cluster): (usize, u64)| Assignment {
            cluster: cluster as u32,
            product: products[cluster as usize * rows.rows() + row] as f32,
        };
        clusters.into_iter().enumerate().map(assignment).collect()
    }
}

/// An empty cluster keeps its mean.
fn update_means(means: &mut [f32], points: &[f32], assignments: &[Assignment], stride: usize) {
    let mut counts = vec![0.0_f32; means.len() / stride];
    for (point, &Assignment { cluster, .. }) in points.chunks_exact(stride).zip(assignments) {
        counts[cluster as usize] += 1.0;
        let (mean, share) =
            (&mut means[cluster as usize * stride..], counts[cluster as usize].recip());
        mean.iter_mut().zip(point).for_each(|(mean, value)| *mean += (value - *mean) * share);
    }
}

fn squared_distance(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(a, b)| f64::from(a - b).powi(2)).sum()
}

/// The sum of squares that a k-d tree of so many `cells` leaves within them.
fn kd_variance(points: &mut [&[f32]], cells: usize) -> f64 {
    let (count, stride) = (points.len() as f64, points[0].len());
    let (mut means, mut squares) = (vec![0.0; stride], vec![0.0; stride]);
    for point in &*points {
        means
            .iter_mut()
            .zip(*point)
            .for_each(|(mean, &value)| *mean += f64::from(value) * count.recip());
    }
    for point in &*points {
        let deviations = point.iter().zip(&means).map(|(&value, mean)| f64::from(value) - mean);
        squares.iter_mut().zip(deviations).for_each(|(sum, it)| *sum += it * it);
    }
    if cells == 1 {
        return squares.iter().sum::<f64>() * count / (count - 1.0);
    }
    let axis = (0..stride).max_by(|&a, &b| squares[a].total_cmp(&squares[b])).unwrap_or(0);
    let middle = points.len() * (cells / 2) / cells;
    points.select_nth_unstable_by(middle, |a, b| a[axis].total_cmp(&b[axis]));
    let (left, right) = points.split_at_mut(middle);
    kd_variance(left, cells / 2) + kd_variance(right, cells - cells / 2)
}
