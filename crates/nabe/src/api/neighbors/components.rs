//! Neighbourhood components analysis (Goldberger et al. 2004).
//!
//! Each row picks a neighbour with a probability that falls with its squared distance after the
//! projection, and the objective is the expected count of picks from the row's own class. One
//! row's probabilities are held at a time, so memory grows in step with the rows.

use std::ops::Range;

use nabe_core::monitor::Monitor;
use nabe_core::parallel::sum_halves;
use nabe_core::stats::{ColumnStats, Eigen, Moments};
use nabe_core::table::{Matrix, Table};
use nabe_kernels::Isa;
use nabe_kernels::dense::{add_scaled, dot, exponentiate};
use nabe_models::optimise::lbfgs;

use super::{class_count, numbers};
use crate::{Error, Progress, Result, Rows};

const ROUNDS: usize = 50;
const TOLERANCE: f64 = 1e-5;
/// A pick this much less likely than the likeliest changes no digit of the sums.
const NEGLIGIBLE_LOG: f64 = -100.0;

/// A linear projection under which the nearest rows share a class. A missing number stands at its
/// column's mean.
///
/// ```
/// use nabe::neighbors::NeighborhoodComponents;
///
/// let rows = [[0.0, 0.0], [0.1, 2.0], [0.0, 4.0], [1.0, 1.0], [1.1, 3.0], [1.0, 5.0]];
/// let learned = NeighborhoodComponents::new(&rows, &[0, 0, 0, 1, 1, 1], 1)?;
/// assert!(learned.components[0].abs() > 5.0 * learned.components[1].abs());
/// # Ok::<(), nabe::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NeighborhoodComponents {
    /// A row of the data's width for each dimension of the projection.
    pub components: Vec<f64>,
    means: Vec<f64>,
}

fn dense(table: &Table) -> Result<Matrix> {
    let points = numbers(table)?;
    if points.numbers.width() == 0 {
        return Err(Error::Shape("neighbourhood components need dense numbers".into()));
    }
    Ok(points.numbers)
}

fn filled(numbers: &Matrix, means: &[f64]) -> Vec<f64> {
    let mut scratch = Vec::new();
    let cells = numbers.block(0..numbers.rows(), &mut scratch).iter().zip(means.iter().cycle());
    cells.map(|(&cell, &mean)| if cell.is_nan() { mean } else { cell }).collect()
}

impl NeighborhoodComponents {
    /// Starts from the leading principal axes. `classes` numbers each row's class from 0.
    pub fn new(rows: &(impl Rows + ?Sized), classes: &[usize], dimensions: usize) -> Result<Self> {
        Self::of_matrix(&dense(&rows.to_table()?)?, classes, dimensions)
    }

    fn of_matrix(numbers: &Matrix, classes: &[usize], dimensions: usize) -> Result<Self> {
        let (rows, width, means) =
            (numbers.rows(), numbers.width(), ColumnStats::of(numbers, None).mean);
        class_count(classes, rows)?;
        if !(1..=width).contains(&dimensions) {
            return Err(Error::Setting(format!(
                "a projection has 1 to {width} dimensions, not {dimensions}"
            )));
        }
        let numbers = Matrix::owning(filled(numbers, &means), rows, width);
        let moments = Moments::of(&numbers, &Vec::from_iter(0..rows), &|_| 1.0, true);
        let covariance = (0..width * width).map(|at| moments.covariance(at / width, at % width));
        let Eigen { values, vectors } = Eigen::of(covariance.collect(), width, &())?;
        let mut axes = Vec::from_iter(values.iter().zip(vectors.chunks_exact(width)));
        axes.sort_by(|a, b| b.0.total_cmp(a.0));
        // At unit spread the picks are neither certain nor even, whatever the rows' unit.
        let unit = if *axes[0].0 > 0.0 { axes[0].0.sqrt() } else { 1.0 };
        let start = axes[..dimensions].iter().flat_map(|axis| axis.1).copied().collect();
        let scaled = Vec::from_iter(filled(&numbers, &means).iter().map(|cell| cell / unit));
        let scaled = Matrix::owning(scaled, rows, width);
        let objective = |components: &[f64]| Self::objective(&scaled, classes, components, &());
        let components = lbfgs::maximise(&objective, start, ROUNDS, TOLERANCE)?;
        Ok(Self { components: components.iter().map(|entry| entry / unit).collect(), means })
    }

    /// The rows after the projection.
    pub fn transform(&self, rows: &(impl Rows + ?Sized)) -> Result<Matrix> {
        let (numbers, width) = (dense(&rows.to_table()?)?, self.means.len());
        if numbers.width() != width {
            return Err(Error::WidthMismatch { expected: width, found: numbers.width() });
        }
        let (cells, axes) = (filled(&numbers, &self.means), self.components.chunks_exact(width));
        let project = |row| axes.clone().map(move |axis| dot(Isa::current(), axis, row));
        Ok(Matrix::owning(
            cells.chunks_exact(width).flat_map(project).collect(),
            numbers.rows(),
            axes.len(),
        ))
    }

    /// The objective and its gradient, for rows with no missing cell.
    #[doc(hidden)]
    pub fn objective(
        numbers: &Matrix,
        classes: &[usize],
        components: &[f64],
        progress: &dyn Progress,
    ) -> Result<(f64, Vec<f64>)> {
        let (isa, rows, width) = (Isa::current(), numbers.rows(), numbers.width());
        class_count(classes, rows)?;
        if width == 0 || components.is_empty() || !components.len().is_multiple_of(width) {
            return Err(Error::WidthMismatch { expected: components.len(), found: width });
        }
        // Only differences matter, and measuring from the first row keeps a large offset out.
        let mut cells = numbers.block(0..rows, &mut Vec::new()).to_vec();
        (0..cells.len()).rev().for_each(|at| cells[at] -= cells[at % width]);
        let along = |axis| cells.chunks_exact(width).map(move |row| dot(isa, axis, row));
        let projected = Vec::from_iter(components.chunks_exact(width).flat_map(along));
        let leaf = |anchors| pulls(&projected, classes, anchors, &progress);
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
