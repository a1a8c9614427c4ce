//! The rows' own codes, and their projections while a graph is built.

use nabe_core::Result;
use nabe_core::monitor::Monitor;
use nabe_kernels::quantized::ByteMatrix;
use nabe_kernels::quantized::stored;
use nabe_kernels::quantized::two_bit::Line;
use rayon::prelude::*;

use super::{Coding, Layout};
use crate::approximate::calibration::{MIN_NOISY_SHARE, MISSED_RATIO};
use crate::approximate::ivf::draw;
use crate::approximate::kmeans::BATCH;
use crate::approximate::{Corpus, Ivf};
use crate::floats::{finite_median, quantile};

/// The number of rows whose edges give the deviations.
const DEVIATION_ROWS: usize = 512;

/// The projections of the row at each position, and of the centroids.
pub(super) struct Projected {
    rows: Vec<f32>,
    pub centroids: Vec<f32>,
    pub width: usize,
    /// Under an inner product each row's squared norm before it was centred, and otherwise 0.
    pub squares: Vec<f32>,
    /// The squared norm of the part of each row's residual that the projection misses.
    missed: Vec<f32>,
}

impl Projected {
    pub fn get(&self, position: usize) -> &[f32] {
        &self.rows[position * self.width..][..self.width]
    }

    /// What a row adds to a squared distance outside the projection, less a constant: the part that
    /// is missed, and its lift.
    pub fn unseen(&self, position: usize) -> f32 {
        self.missed[position] - self.squares[position]
    }

    pub fn centroid(&self, list: usize) -> &[f32] {
        &self.centroids[list * self.width..][..self.width]
    }

    /// The typical size along each direction of the differences between rows and their `near` ones.
    pub fn deviations(&self, near: &[Vec<u32>]) -> Vec<f32> {
        let (mut variances, mut count) = (vec![0.0; self.width], 0.0);
        for position in draw(0..near.len(), 0..DEVIATION_ROWS).into_iter().map(|at| at as usize) {
            for &other in &near[position] {
                let pairs = || self.get(position).iter().zip(self.get(other as usize));
                let squares = || pairs().map(|(a, b)| (a - b) * (a - b));
                // At unit length, a wild row counts no more than another.
                let whole = squares().sum::<f32>() + 1e-30;
                variances
                    .iter_mut()
                    .zip(squares())
                    .for_each(|(sum, square)| *sum += square / whole);
                count += 1.0;
            }
        }
        variances.iter().map(|variance| (variance / count).sqrt().max(1e-4)).collect()
    }

    /// The lists of whose rows the projection misses far more than is usual, such as a large group of
    /// noisy copies. Edges neither join nor tell apart their neighbours, and walks found 0.90 of those.
    pub fn noisy_lists(&self, ivf: &Ivf) -> Vec<u32> {
        let codes = ivf.codes.all();
        let share = |at| f64::from(self.missed[at] / codes.rounded(at).squared_norm);
        let median = |list| finite_median(ivf.occupied(list).map(share)).unwrap_or(0.0) as f32;
        let shares = Vec::from_iter((0..ivf.lists()).map(median));
        let most = (MISSED_RATIO * quantile(shares.iter().copied(), 0.5)).max(MIN_NOISY_SHARE);
        (0..).zip(shares).filter(|it| it.1 > most).map(|it| it.0).collect()
    }

    pub fn of_list(&self, ivf: &Ivf, list: usize) -> &[f32] {
        let positions = ivf.occupied(list);
        &self.rows[positions.start * self.width..positions.end * self.width]
    }
}

/// Gives each node its row's own code, and returns the projections.
pub(super) fn write_codes(
    (ivf, corpus): (&Ivf, Corpus),
    (directions, coding): (&ByteMatrix, &Coding),
    nodes: &mut [Line],
    progress: &dyn Monitor,
) -> Result<Projected> {
    let (isa, width, stride) = (corpus.space.isa, directions.rows(), ivf.stride());
    let (layout, mut rows) = (Layout::new(ivf, width), vec![0.0; ivf.members.len() * width]);
    let outputs =
        nodes.par_chunks_mut(BATCH * layout.lines()).zip(rows.par_chunks_mut(BATCH * width));
    let (mut squares, is_inner_product) =
        (vec![0.0; ivf.members.len()], corpus.space.is_inner_product);
    let origin =
        Vec::from_iter(ivf.frame.centre.iter().map(|centre| (-centre * ivf.frame.unit) as f32));
    ivf.members.par_chunks(BATCH).zip(outputs).zip(squares.par_chunks_mut(BATCH)).try_for_each(
        |((rows, (nodes, projected)), squares)| {
            let rows = Vec::from_iter(rows.iter().map(|&row| ivf.existing(row)));
            let points = corpus.coordinates(&rows, &ivf.frame);
            projected.copy_from_slice(&corpus.project(&points, directions));
            for (point, node) in points.chunks(stride).zip(nodes.chunks_mut(layout.lines())) {
                coding.write((isa, ivf), layout, point, node);
            }
            for (point, square) in points.chunks(stride).zip(squares).filter(|_| is_inner_product) {
                *square = stored::score(isa, (point, false), &origin, (&[], 0.0));
            }
            progress.check()
        },
    )?;
    let (centroids, missed) = (corpus.project(&ivf.centroids, directions), Vec::new());
    let mut points = Projected { rows, centroids, width, squares, missed };
    let of_list = |list: usize| {
        let (points, codes) = (&points, ivf.codes.all());
        ivf.span(list).map(move |position| {
            let seen = stored::score(
                isa,
                (points.centroid(list), false),
                points.get(position),
                (&[], 0.0),
            );
            (codes.rounded(position).squared_norm - seen).max(0.0)
        })
    };
    points.missed = (0..ivf.lists()).flat_map(of_list).collect();
    // A damaged file's lists may leave gaps.
    points.missed.resize(ivf.members.len(), 0.0);
    Ok(points)
}
