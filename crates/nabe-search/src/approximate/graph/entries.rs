//! The edges by which a walk enters a list.
//!
//! A list's rows are sorted into panels of near ones, and its header has an edge to the mean of each
//! panel. A walk then reads only the nearest few, where a whole list would be a third of its work.

use nabe_kernels::Isa;
use nabe_kernels::quantized::stored::PANEL;

use super::projected::Projected;
use crate::approximate::kmeans::{set_mean, sort_along};

/// The rounds of 2-means that find where to cut.
const ITERATIONS: usize = 3;

/// Halves the positions again and again by 2-means, until each panel's rows are near each other.
pub(super) fn sort_into_panels(isa: Isa, points: &Projected, positions: &mut [u32]) {
    if positions.len() <= PANEL {
        return;
    }
    let cut = positions.len().div_ceil(PANEL) / 2 * PANEL;
    for iteration in 0..ITERATIONS {
        let halves = <[_; 2]>::from(positions.split_at(cut));
        let [a, b] =
            halves.map(|half| mean(points, if iteration == 0 { &half[..1] } else { half }));
        sort_along(isa, [&a, &b], positions, |at| points.get(at as usize));
    }
    let (near, far) = positions.split_at_mut(cut);
    [near, far].into_iter().for_each(|half| sort_into_panels(isa, points, half));
}

pub(super) fn mean(points: &Projected, positions: &[u32]) -> Vec<f32> {
    let mut mean = vec![0.0; points.width];
    set_mean(&mut mean, positions.iter().map(|&at| points.get(at as usize)));
    mean
}
