//! The objective of neighbourhood components analysis.
//!
//! Each row picks a neighbour with a probability that falls with its squared distance after the
//! projection, and the objective is the expected count of picks from the row's own class. One
//! row's probabilities are held at a time, so memory grows in step with the rows.

use std::ops::Range;

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_core::parallel::sum_halves;
use nabe_core::table::Matrix;
use nabe_kernels::Isa;
use nabe_kernels::dense::{add_scaled, dot, exponentiate};

/// A pick this much less likely than the likeliest changes no digit of the sums.
const NEGLIGIBLE_LOG: f64 = -100.0;

/// The objective and its gradient, for rows with no missing cell.
pub(super) fn objective(
    numbers: &Matrix,
    classes: &[usize],
    components: &[f64],
    progress: &dyn Monitor,
) -> Result<(f64, Vec<f64>)> {
    let (isa, rows, width) = (Isa::current(), numbers.rows(), numbers.width());
    // Only differences matter, and measuring from the first row keeps a large offset out.
    let mut cells = numbers.block(0..rows, &mut Vec::new()).to_vec();
    (0..cells.len()).rev().for_each(|at| cells[at] -= cells[at % width]);
    let along = |axis| cells.chunks_exact(width).map(move |row| dot(isa, axis, row));
    let projected = Vec::from_iter(components.chunks_exact(width).flat_map(along));
    let leaf = |anchors| pulls(&projected, classes, anchors, progress);
    let (value, pulls) = sum_halves(0..rows, (rows / 64).max(64), &leaf, &|first, second| {
        let (mut first, second) = (first?, second?);
        add_scaled(isa, &mut first.1, 1.0, &second.1);
        Ok((first.0 + second.0, first.1))
    })?;
    let mut gradient = vec![0.0; components.len()];
    for (axis, pulls) in gradient.chunks_exact_mut(width).zip(pulls.chunks_exact(rows)) {
        cells
            .chunks_exact(width)
            .zip(pulls)
            .for_each(|(row, pull)| add_scaled(isa, axis, 2.0 * pull, row));
    }
    Ok((value, gradient))
}

/// These rows' part of the objective, and half its derivative by each projected coordinate. Both
/// that and `projected` hold one dimension after another.
fn pulls(
    projected: &[f64],
    classes: &[usize],
    anchors: Range<usize>,
    progress: &dyn Monitor,
) -> Result<(f64, Vec<f64>)> {
    let (isa, rows) = (Isa::current(), classes.len());
    let (mut value, mut pulls) = (0.0, vec![0.0; projected.len()]);
    let (mut picks, mut same, mut moves, ones) =
        (vec![0.0; rows], vec![0.0; rows], vec![0.0; rows], vec![1.0; rows]);
    for anchor in anchors.filter(|_| rows > 1) {
        progress.check()?;
        isa.vectorise(
            #[inline(always)]
            || {
                picks.fill(0.0);
                for axis in projected.chunks_exact(rows) {
                    let own = axis[anchor];
                    picks
                        .iter_mut()
                        .zip(axis)
                        .for_each(|(log, at)| *log -= (at - own) * (at - own));
                }
                picks[anchor] = f64::NEG_INFINITY;
                let top = largest(&picks);
                for log in &mut picks {
                    *log = if *log - top > NEGLIGIBLE_LOG { *log - top } else { f64::NEG_INFINITY };
                }
                exponentiate(isa, &mut picks);
                let own = classes[anchor];
                same.iter_mut()
                    .zip(classes)
                    .for_each(|(same, &class)| *same = if class == own { 1.0 } else { 0.0 });
                let share = dot(isa, &picks, &ones).max(1.0).recip();
                let right = dot(isa, &picks, &same) * share;
                value += right;
                picks
                    .iter_mut()
                    .zip(&same)
                    .for_each(|(pick, same)| *pick *= share * (right - same));
                for (axis, pulls) in projected.chunks_exact(rows).zip(pulls.chunks_exact_mut(rows))
                {
                    let own = axis[anchor];
                    for (((step, pull), pick), at) in
                        moves.iter_mut().zip(&mut *pulls).zip(&picks).zip(axis)
                    {
                        *step = pick * (at - own);
                        *pull += *step;
                    }
                    pulls[anchor] -= dot(isa, &moves, &ones);
                }
            },
        );
    }
    Ok((value, pulls))
}

#[inline(always)]
fn largest(values: &[f64]) -> f64 {
    let (chunks, tail) = values.as_chunks::<8>();
    let larger = |a: f64, b: f64| if b > a { b } else { a };
    let lanes = chunks
        .iter()
        .fold([f64::MIN; 8], |top, chunk| std::array::from_fn(|at| larger(top[at], chunk[at])));
    lanes.iter().chain(tail).copied().fold(f64::MIN, larger)
}
