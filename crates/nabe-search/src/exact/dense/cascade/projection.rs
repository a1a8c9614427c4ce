//! A map to few coordinates that never lengthens a distance. The symbols are those of
//! [`nabe_kernels::quantized`].
//!
//! A point x becomes φ(x) = (Px, ρ(x)): its leading principal components, and the norm of the rest,
//! ρ(x) = √(‖x‖² − ‖Px‖²).
//!
//! Invariant: the distance between two images is at most that between the points.
//!
//! Proof: take any matrix P whose spectral norm is at most 1. Then I − PᵀP is positive
//! semidefinite, so ρ is a seminorm, and `|ρ(q) − ρ(x)| ≤ ρ(q − x)`. Hence
//!
//! ```text
//! ‖φ(q) − φ(x)‖²  ≤  ‖P(q − x)‖² + ρ(q − x)²  =  d²
//! ```
//!
//! P holds rough principal directions, which need be neither accurate nor orthogonal for this. P
//! and the centred points are rounded to 16 bits, so that Px̂ and ‖x̂‖² come from exact integers. P
//! is then divided by the root of Gershgorin's bound on PPᵀ.
//!
//! # Margins
//!
//! - An image is off by at most γ ‖x‖, where γ = 0.51 √n / 32,600 + 2 × 10⁻⁶. Most of that is the
//!   rounding to 16 bits, which φ does not enlarge. The rest covers narrowing the point and its
//!   image, and the 10⁻⁷ ‖x‖ that ρ loses to cancellation in `f64`.
//! - Gershgorin's bound is multiplied by 1 + 10⁻⁹, for its own `f64` sum.

use nabe_kernels::Isa;
use nabe_kernels::quantized::Int16Matrix;
use rayon::prelude::*;

use crate::exact::dense::embedding::EmbeddedRows;
use crate::exact::dense::sample::Sample;
use crate::pca::{Scratch, Subspace, rounded};

/// The images' width is a multiple of this, up to a twelfth of the rows' width.
const WIDTH_STEP: usize = 16;
const MAX_WIDTH: usize = 128;
/// The numbers of rows that find the directions, that validate them, and that act as queries among
/// the latter.
const TRAINING_ROWS: usize = 1024;
const VALIDATION_ROWS: usize = 512;
const VALIDATION_QUERIES: usize = 48;
/// A product in reranking costs as much as this many in a tile.
const RERANK_COST: f64 = 4.5;
/// The approximate amount that 8-bit codes add to a query's limit, as a share of its distance from
/// the centre.
const CODE_ERROR: f64 = 0.02;
/// A cascade is used if it is likely to cost at most this share of scanning whole rows.
const MAX_COST: f64 = 0.5;

pub(super) struct Projection {
    isa: Isa,
    pub centre: Vec<f64>,
    directions: Int16Matrix,
    /// Brings the spectral norm of the rounded directions to 1 or less.
    shrink: f64,
}

impl Projection {
    /// Trains a projection. Returns `None` unless the images of a sample rule out enough rows, or
    /// `is_forced`.
    pub fn train(embedded: &EmbeddedRows, rows: &[u32], is_forced: bool) -> Option<Self> {
        let embedding = embedded.embedding;
        let (isa, stride) = (embedding.isa, embedding.stride());
        let widest = (embedding.width() / 12 / WIDTH_STEP * WIDTH_STEP).clamp(32, MAX_WIDTH);
        let training_rows = TRAINING_ROWS.min(rows.len().next_multiple_of(MAX_WIDTH));
        let Sample { centre, residuals } =
            Sample::new(embedded, rows, training_rows + VALIDATION_ROWS);
        let (training, validation) = residuals.split_at(training_rows * stride);
        let (directions, radii) = rayon::join(
            || Subspace::new(isa, training, stride).grow(widest - 1).to_vec(),
            || radii(isa, validation, stride),
        );
        let of_width =
            |width: usize| Self::new(isa, centre.clone(), &directions[..(width - 1) * stride]);
        let cost = |width: usize| {
            let kept = of_width(width).share_within(validation, &radii);
            (width, width as f64 / stride as f64 + RERANK_COST * kept)
        };
        let costs = (1..=widest / WIDTH_STEP).into_par_iter().map(|steps| cost(steps * WIDTH_STEP));
        let (width, cost) = costs.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (is_forced || cost <= MAX_COST).then(|| of_width(width))
    }

    fn new(isa: Isa, centre: Vec<f64>, directions: &[f64]) -> Self {
        let (directions, mut gram) = (rounded(isa, centre.len(), directions), Vec::new());
        directions.products(&directions, &mut gram);
        // By Gershgorin's theorem, no eigenvalue of P Pᵀ exceeds the largest sum of a row's sizes.
        let sums =
            gram.chunks_exact(directions.rows()).map(|row| row.iter().map(|it| it.abs()).sum());
        let shrink = (sums.fold(1.0, f64::max) * (1.0 + 1e-9)).sqrt().recip();
        Self { isa, centre, directions, shrink }
    }

    /// The number of coordinates in an image.
    pub fn width(&self) -> usize {
        self.directions.rows() + 1
    }

    /// The greatest distance of an image from the exact one, as a share of the residual's norm.
    pub fn relative_error(&self) -> f64 {
        self.directions.relative_error() + 1e-6
    }

    pub fn scratch(&self) -> Scratch {
        Scratch::new(self.isa, self.centre.len())
    }

    /// Writes the images of rows, given their residuals from the centre.
    pub fn apply(&self, residuals: &[f32], images: &mut [f32], scratch: &mut Scratch) {
        let Scratch { rounded, products } = scratch;
        rounded.set_rows(residuals);
        rounded.products(&self.directions, products);
        let rows =
            products.chunks_exact(self.width() - 1).zip(images.chunks_exact_mut(self.width()));
        for (row, (products, image)) in rows.enumerate() {
            image.iter_mut().zip(products).for_each(|(to, it)| *to = (it * self.shrink) as f32);
            let leading =
                nabe_kernels::dense::dot(self.isa, products, products) * self.shrink.powi(2);
            image[products.len()] = (rounded.squared_norm(row) - leading).max(0.0).sqrt() as f32;
        }
    }

    /// The share of a sample whose images are within the `radii` of those of its first rows.
    fn share_within(&self, sample: &[f32], radii: &[f64]) -> f64 {
        let mut images = vec![0.0; VALIDATION_ROWS * self.width()];
        self.apply(sample, &mut images, &mut self.scratch());
        let distances = distances(self.isa, &images, self.width());
        let within =
            distances.chunks_exact(VALIDATION_ROWS).zip(radii).map(|(distances, radius)| {
                distances.iter().filter(|&distance| distance <= radius).count()
            });
        within.sum::<usize>() as f64 / distances.len() as f64
    }
}

/// The distance from each of the first rows of a sample to the nearest other, with the codes'
/// error.
fn radii(isa: Isa, sample: &[f32], stride: usize) -> Vec<f64> {
    let distances = distances(isa, sample, stride);
    let radius = |(distances, query): (&[f64], &[f32])| {
        let norm = query.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
        distances.iter().fold(f64::INFINITY, |least, &it| least.min(it)) + CODE_ERROR * norm
    };
    distances.chunks_exact(VALIDATION_ROWS).zip(sample.chunks_exact(stride)).map(radius).collect()
}

/// The distances from each of the first rows of a sample to all of them, with infinity for itself.
fn distances(isa: Isa, sample: &[f32], stride: usize) -> Vec<f64> {
    let (rows, mut products) = (Int16Matrix::from_rows(isa, stride, sample), Vec::new());
    Int16Matrix::from_rows(isa, stride, &sample[..VALIDATION_QUERIES * stride])
        .products(&rows, &mut products);
    let norms = Vec::from_iter((0..rows.rows()).map(|row| rows.squared_norm(row)));
    for (query, line) in products.chunks_exact_mut(rows.rows()).enumerate() {
        for (product, norm) in line.iter_mut().zip(&norms) {
            *product = (norms[query] + norm - 2.0 * *product).max(0.0).sqrt();
        }
        line[query] = f64::INFINITY;
    }
    products
}
