//! The few principal directions in which rows are clustered and first compared.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::quantized::Int16Matrix;

use super::{Corpus, Frame};
use crate::floats::median;
use crate::pca::Subspace;

/// Past this many directions, projecting a query would cost more than it saves.
pub(super) const MAX_DIRECTIONS: usize = 512;
/// The numbers of rows that the directions are fitted on, and of rows that validate them.
pub(super) const FITTING_ROWS: usize = 2048;
pub(super) const JUDGING_ROWS: usize = 128;
/// The number of directions that are found together.
const BLOCK: usize = 64;

/// Adds sixteen at a time, until they miss less than the fraction of the squared difference between
/// nearby rows that `max_missed` gives for their number. `sample` has at least 512 rows, of which the
/// first `lists` stand in for the centroids.
pub(super) fn principal_directions(
    (corpus, frame): (Corpus, &Frame),
    (sample, lists): (&[u32], usize),
    max_missed: &dyn Fn(usize) -> f64,
    progress: &dyn Monitor,
) -> Result<Vec<f32>> {
    let (isa, width) = (corpus.space.isa, corpus.space.stride());
    let (fitting, judging) = sample.split_at(sample.len() - JUDGING_ROWS);
    let fitting = &fitting[..fitting.len().min(FITTING_ROWS) / 16 * 16];
    let [fitting, mut differences] = [fitting, judging].map(|rows| corpus.coordinates(rows, frame));
    let seeds = &fitting[..fitting.len().min(lists * width)];
    let (rounded, mut products) = (Int16Matrix::from_rows(isa, width, seeds), Vec::new());
    let norms = Vec::from_iter((0..rounded.rows()).map(|seed| rounded.squared_norm(seed)));
    Int16Matrix::from_rows(isa, width, &differences).products(&rounded, &mut products);
    for (row, products) in differences.chunks_exact_mut(width).zip(products.chunks(norms.len())) {
        let distance = |&seed: &usize| norms[seed] - 2.0 * products[seed];
        let nearest = (0..norms.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
        row.iter_mut().zip(&seeds[nearest.unwrap_or(0) * width..]).for_each(|(x, seed)| *x -= seed);
    }
    let differences = Int16Matrix::from_rows(isa, width, &differences);
    let whole = Vec::from_iter((0..JUDGING_ROWS).map(|row| differences.squared_norm(row)));
    let (mut subspace, mut missed) = (Subspace::new(isa, &fitting, width), whole.clone());
    let (mut directions, most) = (Vec::new(), MAX_DIRECTIONS.min(width).min(fitting.len() / width));
    while directions.len() < most * width {
        progress.check()?;
        let block = subspace.grow(BLOCK.min(most - directions.len() / width));
        let block = Vec::from_iter(block.iter().map(|&value| value as f32));
        for sixteen in block.chunks(16 * width) {
            directions.extend_from_slice(sixteen);
            differences.products(&Int16Matrix::from_rows(isa, width, sixteen), &mut products);
            for (missed, products) in missed.iter_mut().zip(products.chunks(16)) {
                *missed -= products.iter().map(|product| product * product).sum::<f64>();
            }
            let fractions = missed.iter().zip(&whole).filter(|it| *it.1 > 0.0).map(|(a, b)| a / b);
            if median(fractions)
                .is_none_or(|fraction| fraction < max_missed(directions.len() / width))
            {
                return Ok(directions);
            }
        }
    }
    Ok(directions)
}
